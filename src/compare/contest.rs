//! One question, put to the optimizers of one problem.

use super::row::{Place, Row};
use super::verdict::{Pair, Scores};

/// The optimizers, the best first, and their pairs.
pub struct Contest<'a> {
    pub rows: Vec<&'a Row>,
    pub pairs: Vec<Pair>,
    /// The one that the others are compared with, if that is not the leader.
    pub baseline: Option<&'a Row>,
}

impl<'a> Contest<'a> {
    pub fn new(problem: &str, entries: Vec<(&'a Row, Scores)>, baseline: Option<&'a Row>) -> Self {
        let (rows, scores): (Vec<&Row>, Vec<Scores>) = entries.into_iter().unzip();
        let place =
            baseline.and_then(|baseline| rows.iter().position(|row| row.optim == baseline.optim));
        let pairs = match place {
            Some(place) => Pair::with_baseline(problem, &scores, place),
            None => Pair::all(problem, &scores),
        };
        let mut order = Vec::from_iter(0..rows.len());
        order.sort_by(|&a, &b| scores[b].mean().total_cmp(&scores[a].mean()));
        Self { rows: order.into_iter().map(|place| rows[place]).collect(), pairs, baseline }
    }

    /// The baseline, or else the leader.
    pub fn reference(&self) -> &'a Row {
        self.baseline.unwrap_or(self.rows[0])
    }

    /// The pairs that decide the places.
    pub fn deciding(&self) -> impl Iterator<Item = &Pair> + Clone {
        let own = &self.reference().optim;
        self.pairs
            .iter()
            .filter(move |pair| pair.verdict.is_some() && [&pair.a, &pair.b].contains(&own))
    }

    /// `None` if it has no verdict against the reference.
    pub fn place(&self, row: &Row) -> Option<Place> {
        let verdict = self
            .deciding()
            .find(|pair| [&pair.a, &pair.b].contains(&&row.optim))?
            .verdict
            .as_deref()?;
        Some(match self.baseline {
            Some(baseline) if baseline.optim == row.optim => Place::Baseline,
            None if self.rows[0].optim == row.optim => Place::Leads,
            _ if verdict == Pair::TIE => Place::Tied,
            _ if verdict == row.optim => Place::Ahead,
            _ => Place::Behind,
        })
    }

    /// Of those in `place`, the best first.
    pub fn names(&self, place: Option<Place>) -> Vec<&'a str> {
        self.rows.iter().filter(|row| self.place(row) == place).map(|row| &*row.name).collect()
    }

    /// The leader, if all the others are behind it.
    pub fn winner(&self) -> Option<&'a Row> {
        let is_alone = self.names(Some(Place::Behind)).len() + 1 == self.rows.len();
        (is_alone && self.rows.len() > 1).then(|| self.reference())
    }
}
