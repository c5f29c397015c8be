//! The value that runs are timed to.

use crate::error::{Result, refuse};
use crate::train::Metric;

/// Runs with over this many times the best run's errors or loss are too far behind to set the target.
const CONTENDING: f64 = 1.5;

/// What nine in ten of the contending runs reach, eased to a tenth of a point or for a loss to three
/// digits. `bests` has the best value on validation of each run that did not fail. Whose runs they
/// are plays no part, so it favours no one.
pub fn from_results(mut bests: Vec<f64>, metric: Metric) -> Option<f64> {
    bests.sort_by(|a, b| metric.merit(*a).total_cmp(&metric.merit(*b)));
    let most = CONTENDING * metric.shortfall(*bests.last()?);
    bests.retain(|&best| metric.shortfall(best) <= most);
    let reached = bests.get(bests.len().saturating_sub(1) / 10)?;
    let decimals =
        if metric == Metric::Accuracy { 3.0 } else { 2.0 - reached.max(1e-30).log10().floor() };
    let (scale, reached) = (10f64.powf(decimals), metric.merit(*reached));
    let steps = (scale * reached).round();
    Some(metric.merit(if steps / scale <= reached { steps } else { steps - 1.0 } / scale))
}

/// Refuses a `target` that `metric` cannot have.
pub fn check(target: Option<f64>, metric: Metric) -> Result<()> {
    match (target, metric) {
        (None, _)
        | (Some(0.0..=1.0), _)
        | (Some(0.0..=f64::MAX), Metric::Loss | Metric::TrainLoss) => Ok(()),
        (Some(own), Metric::Accuracy) => {
            refuse!(target: "is a fraction from 0 to 1, such as 0.96, not {own}")
        }
        (Some(own), _) => refuse!(target: "is a loss, at least 0, not {own}"),
    }
}
