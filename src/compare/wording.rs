//! Verdicts as sentences, which stay short however many optimizers there are.

use super::row::{Place, Row};
use super::verdict::{Pair, Scores};
use crate::train::Metric;

/// The most optimizers that a list names.
const NAMED: usize = 3;

/// One question's optimizers, the best first, and their pairs.
pub struct Contest<'a> {
    pub rows: Vec<&'a Row>,
    pub pairs: Vec<Pair>,
}

impl<'a> Contest<'a> {
    pub fn new(problem: &str, mut entries: Vec<(&'a Row, Scores)>) -> Self {
        entries.retain(|(_, scores)| scores.mean().is_finite());
        let pairs = Pair::all(problem, &Vec::from_iter(entries.iter().map(|own| own.1.clone())));
        entries.sort_by(|a, b| b.1.mean().total_cmp(&a.1.mean()));
        Self { rows: entries.into_iter().map(|(row, _)| row).collect(), pairs }
    }

    /// `None` if it has no verdict against the leader.
    pub fn place(&self, row: &Row) -> Option<Place> {
        let leader = &self.rows[0].optim;
        if row.optim == *leader {
            return self.pairs.iter().any(|pair| pair.verdict.is_some()).then_some(Place::Leads);
        }
        let is_behind = self.pairs.iter().find_map(|pair| pair.favours(leader, &row.optim))?;
        Some(if is_behind { Place::Behind } else { Place::Tied })
    }

    fn names(&self, place: Place) -> Vec<&str> {
        let those = self.rows.iter().filter(|row| self.place(row) == Some(place));
        those.map(|row| &*row.name).collect()
    }

    fn has_winner(&self) -> bool {
        self.names(Place::Behind).len() + 1 == self.rows.len()
    }
}

/// Why there can be no verdict. `seeds` is the most that any pair shares.
pub fn obstacle(rows: &[Row], seeds: Option<usize>) -> Option<String> {
    let why = match seeds {
        _ if rows.iter().all(|row| row.diverged == row.runs) => {
            "every run diverged. Try lower learning rates"
        }
        _ if rows.iter().all(|row| row.failed == row.runs) => {
            "every run diverged or ended at chance. Try other learning rates"
        }
        None => "it takes two optimizers to compare",
        Some(0) => "no two of these optimizers ran with the same seed",
        Some(1) => "one seed cannot tell a real difference from the noise between seeds. Use 10",
        Some(_) => return None,
    };
    Some(format!("No verdict: {why}."))
}

pub fn ending(contest: &Contest, metric: Metric, scored_on: &str, seeds: usize) -> String {
    let (behind, tied) = (contest.names(Place::Behind), contest.names(Place::Tied));
    let (name, basis) =
        (&contest.rows[0].name, format!("{} over {seeds} seeds", metric.on(scored_on)));
    let score = format!("{} {basis}", metric.format(contest.rows[0].score.mean));
    let or_count = |names: &[&str], which: &str| match names.len() {
        count if count > NAMED => format!("{which} {count}"),
        _ => listed(names),
    };
    let mut verdicts = contest.pairs.iter().filter_map(|pair| pair.verdict.as_deref());
    if verdicts.all(|verdict| verdict == Pair::TIE) {
        let all: Vec<&str> = contest.rows.iter().map(|row| &*row.name).collect();
        return format!(
            "There is no clear difference between {} in {basis}.",
            or_count(&all, "the")
        );
    }
    let beaten = or_count(&behind, if tied.is_empty() { "the other" } else { "another" });
    match (&tied[..], &behind[..]) {
        ([], []) => format!("{name} leads with {score}, but shares no two seeds with the others."),
        ([], _) => format!("{name} is better than {beaten}, with {score}."),
        (_, []) => {
            format!("{name} leads with {score}, with no clear difference from {}.", listed(&tied))
        }
        _ => format!(
            "{name} leads with {score}: better than {beaten}, with no clear difference from {}.",
            listed(&tied)
        ),
    }
}

pub fn speed(contest: &Contest, metric: Metric, target: f64) -> String {
    let goal = format!("{} {}", metric.format_round(target), metric.on("validation"));
    let mut rows = contest.rows.clone();
    let median = |row: &Row| row.median_epochs_to_target.unwrap_or(f64::INFINITY);
    rows.sort_by(|a, b| median(a).total_cmp(&median(b)));
    let epochs = |count: f64| format!("{count} epoch{}", if count == 1.0 { "" } else { "s" });
    let takes = |(index, row): (usize, &&Row)| match (&row.name, row.median_epochs_to_target) {
        (name, Some(count)) if index == 0 => format!("{name} takes {}", epochs(count)),
        (name, Some(count)) => format!("{name} takes {count}"),
        (name, None) => format!("{name} misses it"),
    };
    let from = |first| joined(rows.iter().take(NAMED).enumerate().skip(first).map(takes).collect());
    match (&rows[0].name, rows[0].median_epochs_to_target) {
        (_, None) => format!("None gets to {goal} in most of its runs."),
        (name, Some(count)) if contest.has_winner() && *name == contest.rows[0].name => {
            format!("{name} gets to {goal} first, in {}; {}.", epochs(count), from(1))
        }
        _ => format!("None is clearly first to {goal}: {}.", from(0)),
    }
}

pub fn tuning(contest: &Contest, metric: Metric) -> String {
    let gain = |row: &&Row| match &row.untuned {
        Some(untuned) if row.failed < row.runs => {
            let gain = metric.format_gap(metric.merit(row.score.mean - untuned.score.mean));
            format!("{} gains {gain}{}", row.name, metric.gap_unit())
        }
        _ => format!("{} fails even so", row.name),
    };
    let who = if contest.has_winner() { &contest.rows[0].name } else { "None clearly" };
    format!(
        "{who} needs least tuning: {}.",
        joined(contest.rows.iter().take(NAMED).map(gain).collect())
    )
}

pub fn caveat(seeds: usize, gap: Option<f64>, metric: Metric, scored_on: &str) -> String {
    let power = gap.map_or(String::new(), |gap| {
        let gap = metric.format_gap(gap) + metric.gap_unit();
        format!("With {seeds} seeds, differences under about {gap} may be missed. ")
    });
    format!("{power}Intervals cover the seeds, and not the choice of {scored_on} images.")
}

/// Sums up several problems, from the one that was clearly best in each, if any.
pub fn overview(winners: &[Option<&str>]) -> String {
    let mut wins: Vec<(&str, usize)> = Vec::new();
    for &winner in winners.iter().flatten() {
        match wins.iter_mut().find(|(name, _)| *name == winner) {
            Some((_, count)) => *count += 1,
            None => wins.push((winner, 1)),
        }
    }
    wins.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let (count, open) = (winners.len(), winners.iter().filter(|winner| winner.is_none()).count());
    match wins[..] {
        [] => format!("No optimizer is clearly best in any of the {count} problems."),
        [(name, won)] if won == count => format!("{name} is best in each of the {count} problems."),
        _ => {
            let wins = wins.iter().map(|(name, won)| format!("{name} is best in {won}"));
            let open = (open > 0).then(|| format!("none is clearly best in {open}"));
            format!("Of {count} problems, {}.", joined(wins.chain(open).collect()))
        }
    }
}

/// `a, b and c`, or `a, b and 5 more`.
pub fn listed(names: &[&str]) -> String {
    let named = if names.len() > NAMED { NAMED - 1 } else { names.len() };
    let more = (named < names.len()).then(|| format!("{} more", names.len() - named));
    joined(names[..named].iter().map(|&name| name.into()).chain(more).collect())
}

fn joined(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
