//! Over how wide a range of rates each optimizer stays near the best result.

use super::search::{Search, Trial, near};
use crate::train::Metric;
use serde::Serialize;

/// The rates at which one optimizer, with its other keys as tuned, stays near the best of all.
#[derive(Clone, Debug, Serialize)]
pub struct Sensitivity {
    /// The optimizer.
    pub name: String,
    /// The lowest and the highest such rate. Empty if it never gets near.
    pub rates: Option<[f64; 2]>,
    /// Whether the range may go on past the rates that were tried.
    pub is_open: bool,
    /// The metric's value on validation that counts as near.
    pub near: f64,
}

impl Sensitivity {
    /// Of each of `searches` that has swept its rate, the widest first.
    pub(super) fn all<'a>(
        searches: impl Iterator<Item = (&'a str, &'a Search)> + Clone,
        metric: Metric,
    ) -> Vec<Self> {
        let swept = searches.filter(|(_, search)| !search.sweep.is_empty());
        let trials = swept.clone().flat_map(|(_, search)| &search.sweep);
        let best = trials.map(|trial| metric.merit(trial.score)).fold(f64::MIN, f64::max);
        let near = near(metric, best, swept.clone().next().map_or(0.0, |(_, own)| own.failure));
        let mut all =
            Vec::from_iter(swept.map(|(name, search)| Self::of(name, &search.sweep, metric, near)));
        all.sort_by(|a, b| b.factor().total_cmp(&a.factor()));
        all
    }

    /// `near` is a merit. The range ends where a line between two trials crosses it.
    fn of(name: &str, sweep: &[Trial], metric: Metric, near: f64) -> Self {
        let merit = |place: usize| metric.merit(sweep[place].score);
        let is_near = |place: usize| sweep[place].failed == 0 && merit(place) >= near;
        let best = (0..sweep.len())
            .filter(|&place| is_near(place))
            .max_by(|&a, &b| merit(a).total_cmp(&merit(b)));
        let mut is_open = false;
        let mut end = |mut inside: usize, direction: isize| loop {
            match inside.checked_add_signed(direction).filter(|&next| next < sweep.len()) {
                Some(next) if is_near(next) => inside = next,
                Some(next) => {
                    let share =
                        ((merit(inside) - near) / (merit(inside) - merit(next))).clamp(0.0, 1.0);
                    return sweep[inside].lr * (sweep[next].lr / sweep[inside].lr).powf(share);
                }
                None => {
                    is_open = true;
                    return sweep[inside].lr;
                }
            }
        };
        let rates = best.map(|best| [end(best, -1), end(best, 1)]);
        Self { name: name.into(), rates, is_open, near: metric.merit(near) }
    }

    /// The highest rate over the lowest, or 0 if it never gets near.
    pub fn factor(&self) -> f64 {
        self.rates.map_or(0.0, |[low, high]| high / low)
    }
}
