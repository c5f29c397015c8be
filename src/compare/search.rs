//! What a search for one optimizer's keys tried, and what it chose.

use super::scoring::Outcome;
use crate::optim::{SearchRange, Spec};
use crate::train::Metric;
use serde::Serialize;
use std::collections::BTreeMap;

/// Tuning's seeds lie far from those of the final runs, however many those are.
pub(super) fn seeds<const N: usize>(first: u64) -> [u64; N] {
    std::array::from_fn(|index| first.wrapping_add(1_000_000 + index as u64))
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
    /// Whether the best rate lay at an edge of those that could be tried.
    pub at_edge: bool,
    /// Where it looked.
    pub space: Vec<SearchRange>,
    /// In order.
    pub trials: Vec<Trial>,
    /// `optim` and the best trials, on further seeds. A grid of rates has none.
    pub finalists: Vec<Trial>,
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
    /// The metric on validation: at the best epoch, or in a grid of rates the last.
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
            space: Vec::new(),
            trials: Vec::new(),
            finalists: Vec::new(),
            seeds: seeds.into(),
            runs: outcomes.len(),
            epochs: outcomes.iter().map(|outcome| outcome.epochs).sum(),
            seconds: outcomes.iter().fold(0.0, |sum, outcome| sum + outcome.seconds),
        }
    }

    /// For 1, 2, 3... trials: the mean of the best among so many, over all ways to pick them from the
    /// trials that were not narrowed.
    pub fn expected_best(&self) -> Vec<f64> {
        let wide = self.trials.iter().filter(|trial| !trial.narrowed);
        let mut best_first: Vec<f64> = wide.map(|trial| trial.score).collect();
        best_first.sort_by(|a, b| self.metric.merit(*b).total_cmp(&self.metric.merit(*a)));
        let count = best_first.len();
        let among = |picks: usize| {
            let (mut sum, mut none_better) = (0.0, 1.0);
            for (index, score) in best_first[..=count - picks].iter().enumerate() {
                let is_picked = picks as f64 / (count - index) as f64;
                sum += score * none_better * is_picked;
                none_better *= 1.0 - is_picked;
            }
            sum
        };
        (1..=count).map(among).collect()
    }
}
