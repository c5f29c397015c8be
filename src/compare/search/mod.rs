//! What a search for one optimizer's keys tried, and what it chose.

pub mod halton;
pub mod range;
mod rates;
mod rounds;
mod runner;
pub mod space;
pub mod stored_keys;
pub mod stored_rates;

pub use range::Range;
pub use rates::near;
pub use rounds::RATE_RUNS;
pub use runner::{Length, Outcome, Runner, Tried};

use crate::optim::{SearchRange, Spec};
use crate::train::Metric;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Tuning's seeds lie far from those of the final runs, however many those are.
pub(super) fn seeds<const N: usize>(first: u64) -> [u64; N] {
    std::array::from_fn(|index| first.wrapping_add(1_000_000 + index as u64))
}

/// How a comparison chooses settings. Its folder keeps the one that it began with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// Of formats 1 and 2: searches keep to the rules' ranges, and a grid's choice is not run again.
    #[default]
    FixedRanges,
    Scanned,
}

/// One optimizer's search, in one problem.
#[derive(Clone, Debug, Serialize)]
pub struct Search {
    /// The training settings that were varied.
    pub problem: String,
    /// As it was given.
    pub optim: Spec,
    /// What it chose by.
    pub metric: Metric,
    /// What it chose.
    pub winner: Spec,
    /// Whether the winner lay at an edge of where it could look.
    pub at_edge: bool,
    /// The keys whose typed ranges have the winner at an edge.
    pub limited_by: Vec<String>,
    /// Where it looked.
    pub space: Vec<SearchRange>,
    /// The full runs that found the rate to start from.
    pub scan: Vec<Trial>,
    /// In order.
    pub trials: Vec<Trial>,
    /// What the winner was chosen from, after the trials.
    pub finalists: Vec<Trial>,
    /// The winner at rising rates. Empty if its rate was not searched.
    pub sweep: Vec<Trial>,
    /// The best that it tried, the best first. Another search could have ended on any of them.
    #[serde(skip)]
    pub(super) contenders: Vec<Spec>,
    /// The merit that a failed run counts as.
    #[serde(skip)]
    pub(super) failure: f64,
    /// The seeds of its runs.
    pub seeds: Vec<u64>,
    /// How many runs it took.
    pub runs: usize,
    /// The epochs of those runs.
    pub epochs: usize,
    /// The seconds of those runs.
    pub seconds: f64,
}

/// One spec that a search tried.
#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    /// The spec.
    pub optim: Spec,
    /// Its learning rate.
    pub lr: f64,
    /// The searched keys.
    pub keys: BTreeMap<String, f64>,
    /// Whether it was drawn from around the best of the trials before it.
    pub narrowed: bool,
    /// The metric on validation.
    pub score: f64,
    /// Its runs that stopped being finite.
    pub diverged: usize,
    /// Its runs that diverged or learned nothing.
    pub failed: usize,
}

impl Trial {
    pub(super) fn of(
        optim: &Spec,
        metric: Metric,
        space: &[SearchRange],
        outcomes: &[Outcome],
        merit: fn(&Outcome) -> f64,
    ) -> Self {
        let settings = optim.settings();
        let value = |range: &SearchRange| Some((range.key.clone(), settings[&range.key].as_f64()?));
        let sum = outcomes.iter().map(merit).fold(0.0, |sum, own| sum + own);
        Self {
            optim: optim.clone(),
            lr: optim.lr(),
            keys: space.iter().filter_map(value).collect(),
            narrowed: false,
            score: metric.merit(sum / outcomes.len() as f64),
            diverged: outcomes.iter().filter(|outcome| outcome.diverged).count(),
            failed: outcomes.iter().filter(|outcome| outcome.failed).count(),
        }
    }
}

impl Search {
    /// One that has cost these `outcomes`, and has yet to be told what it found.
    pub(super) fn after(optim: &Spec, metric: Metric, seeds: &[u64], outcomes: &[Outcome]) -> Self {
        Self {
            problem: String::new(),
            optim: optim.clone(),
            metric,
            winner: optim.clone(),
            at_edge: false,
            limited_by: Vec::new(),
            scan: Vec::new(),
            sweep: Vec::new(),
            contenders: Vec::new(),
            space: Vec::new(),
            trials: Vec::new(),
            finalists: Vec::new(),
            failure: outcomes.first().map_or(0.0, |own| own.failure),
            seeds: seeds.into(),
            runs: outcomes.len(),
            epochs: outcomes.iter().map(|outcome| outcome.epochs).sum(),
            seconds: outcomes.iter().fold(0.0, |sum, outcome| sum + outcome.seconds),
        }
    }

    /// Whether it tried something, and all of that failed.
    pub fn has_failed(&self) -> bool {
        let is_dead = |trial: &Trial| trial.failed > 0;
        let is_untuned = self.winner == self.optim && !self.trials.is_empty();
        is_untuned && self.scan.iter().chain(&self.trials).all(is_dead)
    }
}
