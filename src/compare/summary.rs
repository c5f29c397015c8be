//! `summary.json`: the numbers behind every table and verdict.

use super::cell::Cell;
use super::finding::{Details, Finding};
use super::overall::Overall;
use super::results::Results;
use super::row::{self, Row};
use super::search::Search;
use super::verdict::Pair;
use super::wording;
use crate::files;
use crate::optim::StoredSpec;
use crate::train::Metric;
use serde::Serialize;

/// The results of a comparison. It derefs to the [`Details`] beside its verdict.
#[derive(Debug, Default, Serialize)]
pub struct Summary {
    format: u32,
    /// What the runs are compared by.
    pub metric: Metric,
    /// Which optimizer ends best. With several problems it sums them up.
    pub verdict: String,
    /// Those of the one problem. With several, what differs among them is empty.
    #[serde(flatten)]
    pub details: Details,
    /// One, unless training settings were varied.
    pub problems: Vec<Finding>,
    /// With several problems, a row for each optimizer, the best mean rank first.
    pub overall: Vec<Overall>,
    /// The optimizer with the best mean or mean rank, as it was tuned for the first problem. Others may tie with it.
    pub winner: Option<StoredSpec>,
    /// Problem by problem, the best first. An untuned spec is part of its tuned one's row.
    #[serde(serialize_with = "row::flat")]
    pub ranking: Vec<Row>,
    /// Every spec, in the order in which they were given.
    pub optimizers: Vec<Row>,
    /// Of the metric at the best epoch on validation.
    pub pairs: Vec<Pair>,
    /// Of 1 / the epochs to the target.
    pub speed_pairs: Vec<Pair>,
    /// Each optimizer's search.
    pub tuning: Vec<Search>,
    /// Each cell of the grid.
    pub grid: Vec<Cell>,
    /// What else a reader should know.
    pub notes: Vec<String>,
}

impl std::ops::Deref for Summary {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.details
    }
}

impl Summary {
    /// Works out the rankings and the verdicts.
    pub fn of(results: &Results) -> Self {
        let mut summary = Self {
            format: files::FORMAT,
            metric: results.metric,
            tuning: results.searches.clone(),
            grid: results.cells.clone(),
            notes: results.notes.clone(),
            ..Self::default()
        };
        results.problems().into_iter().for_each(|problem| summary.add_problem(results, problem));
        summary.notes.extend(summary.own_notes());
        summary.overall = Overall::all(results, &summary);
        let is_best = |row: &&Row| {
            row.failed < row.runs && summary.overall.first().is_none_or(|own| own.name == row.name)
        };
        let best = summary.ranking.iter().find(is_best);
        let group =
            best.and_then(|row| results.groups_of(&row.problem).find(|own| own.label == row.optim));
        summary.winner = group.map(|group| group.spec.stored());
        let Finding { verdict, details, .. } = summary.overview(results.baseline.as_deref());
        Self { verdict, details, ..summary }
    }

    /// The verdicts that there are.
    pub fn answers(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.verdict).chain(&self.speed_verdict).chain(&self.tuning_verdict)
    }

    /// One problem's lines of the ranking.
    pub fn ranking_of<'a>(&'a self, problem: &'a str) -> impl Iterator<Item = &'a Row> + Clone {
        self.ranking.iter().filter(move |row| row.problem == problem)
    }

    fn overview(&self, baseline: Option<&str>) -> Finding {
        let [first, _, ..] = &self.problems[..] else {
            return self.problems.first().cloned().unwrap_or_default();
        };
        let has_verdicts = self.problems.iter().any(|finding| finding.details.caveat.is_some());
        let verdict = match has_verdicts {
            true => {
                let standings =
                    baseline.and_then(|name| wording::standings(&self.overall, name, self.metric));
                wording::overview(&self.problems, standings)
            }
            false => first.verdict.clone(),
        };
        let set = first.details.scored_on;
        let is_alike = self.problems.iter().all(|finding| finding.details.scored_on == set);
        let scored_on = if is_alike { set } else { "test or validation" };
        let caveat = has_verdicts.then(|| wording::caveat(None, self.metric, scored_on));
        let details = Details { caveat, scored_on, ..Details::default() };
        Finding { verdict, details, ..Finding::default() }
    }

    fn own_notes(&self) -> Vec<String> {
        let failure = |row: &Row| {
            let how = match row.diverged {
                0 => "ended at chance",
                diverged if diverged == row.failed => "diverged",
                _ => "diverged or ended at chance",
            };
            let place = if row.problem.is_empty() { "" } else { " with " };
            let (name, problem) = (row.role.describe(&row.name), &row.problem);
            format!("{name} {how} in {} of {} runs{place}{problem}", row.failed, row.runs)
        };
        let failures: Vec<String> =
            self.optimizers.iter().filter(|row| row.failed > 0).map(failure).collect();
        let at_edge =
            self.tuning.iter().filter(|search| search.at_edge && search.limited_by.is_empty());
        let at_edge: Vec<String> = at_edge.map(|search| search.optim.label()).collect();
        let listed =
            |items: &[String]| wording::listed(&Vec::from_iter(items.iter().map(String::as_str)));

        let notes = [
            (!failures.is_empty()).then(|| {
                format!(
                    "{}. Such a run has failed: it is no better than guessing. It counts as {}, and as not reaching the target.",
                    listed(&failures),
                    self.metric.failure_text()
                )
            }),
            (!at_edge.is_empty()).then(|| {
                format!("The best rate for {} was the highest or the lowest that was tried.", listed(&at_edge))
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}
