//! The search for a rate alone that comparisons of formats 1 and 2 have, and keep as they grow.

use super::{Outcome, Search, Trial};
use crate::error::{Result, refuse};
use crate::optim::{Scale, SearchRange, Spec};
use crate::train::Metric;

/// Grid points on each side of the default, half a decade apart.
const REACH: i32 = 3;
/// Points added at an edge that holds the best rate, and how far the grid may grow.
const EXTENSION: i32 = 2;
const MAX_REACH: i32 = 11;
const SEEDS: usize = 2;

pub fn seeds(first: u64) -> [u64; SEEDS] {
    super::seeds(first)
}

impl Search {
    /// Follows the grid as far as `outcome` knows a spec's run on a seed. `None` while some are missing.
    pub(crate) fn of_rate(
        optim: &Spec,
        metric: Metric,
        first_seed: u64,
        mut outcome: impl FnMut(&Spec, u64) -> Option<Outcome>,
    ) -> Result<Option<Self>> {
        if optim.lr() == 0.0 {
            refuse!(tune: "cannot search around the rate 0 of {optim}");
        }
        let (mut low, mut high, seeds) = (-REACH, REACH, seeds(first_seed));
        loop {
            let specs =
                (low..=high).map(|point| at_point(optim, point)).collect::<Result<Vec<_>>>()?;
            let known = specs.iter().flat_map(|spec| seeds.map(|seed| outcome(spec, seed)));
            let outcomes: Vec<Outcome> = known.flatten().collect();
            if outcomes.len() < SEEDS * specs.len() {
                return Ok(None);
            }
            let [least, most] = [0, specs.len() - 1].map(|end| specs[end].lr());
            let space =
                vec![SearchRange { key: "lr".into(), low: least, high: most, scale: Scale::Log }];
            let trial =
                |(spec, runs)| Trial::of(spec, metric, &space, runs, |outcome| outcome.last);
            let trials: Vec<Trial> = specs.iter().zip(outcomes.chunks(SEEDS)).map(trial).collect();
            let best = best_point(&trials, low, metric);
            if best == low && low > -MAX_REACH {
                low -= EXTENSION;
            } else if best == high && high < MAX_REACH {
                high += EXTENSION;
            } else {
                return Ok(Some(Self {
                    winner: at_point(optim, best)?,
                    at_edge: best == low || best == high,
                    space,
                    sweep: trials.clone(),
                    trials,
                    ..Self::after(optim, metric, &seeds, &outcomes)
                }));
            }
        }
    }
}

/// The spec `point` half-decades from its own rate, rounded to three digits so that it can be typed.
fn at_point(optim: &Spec, point: i32) -> Result<Spec> {
    if point == 0 {
        return Ok(optim.clone());
    }
    let lr = optim.lr() * 10f64.powf(f64::from(point) / 2.0);
    Ok(optim.with_lr(format!("{lr:.2e}").parse().unwrap_or(lr))?)
}

/// Of equals, the one nearest the default; but if nothing trained, the lowest.
fn best_point(trials: &[Trial], low: i32, metric: Metric) -> i32 {
    let by_accuracy = |a: &(&Trial, i32), b: &(&Trial, i32)| {
        metric.merit(a.0.score).total_cmp(&metric.merit(b.0.score)).then(b.1.abs().cmp(&a.1.abs()))
    };
    let best = trials.iter().zip(low..).max_by(by_accuracy);
    best.filter(|(trial, _)| trial.diverged < SEEDS).map_or(low, |(_, point)| point)
}
