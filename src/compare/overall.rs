//! One row for each optimizer, over all the problems.

use super::results::{Group, Results, Role};
use super::row::{Place, Row};
use super::scoring::Scoring;
use super::summary::Summary;
use crate::store::SavedRun;
use crate::train::Metric;
use serde::Serialize;
use statrs::statistics::Statistics;

/// How an optimizer does over several problems. What is against a baseline is empty without one.
#[derive(Clone, Debug, Serialize)]
pub struct Overall {
    /// The optimizer.
    pub name: String,
    /// Its mean place in the problems' rankings, from 1. Equal scores share their places.
    pub mean_rank: f64,
    /// The problems in which it is clearly better than the baseline.
    pub wins: Option<usize>,
    /// Those with no clear difference.
    pub ties: Option<usize>,
    /// Those in which it is clearly worse.
    pub losses: Option<usize>,
    /// How many times fewer steps than the baseline it needs for the same result on validation, as
    /// a geometric mean. It is under 1 if it needs more.
    pub speedup: Option<f64>,
    /// As a geometric mean, scoring included.
    pub seconds_per_step: Option<f64>,
}

impl Overall {
    /// The best first. Only problems that all optimizers have run count, and there must be two.
    pub(super) fn all(results: &Results, summary: &Summary) -> Vec<Self> {
        let mut names = Vec::new();
        for row in &summary.ranking {
            names.extend((!names.contains(&&row.name)).then_some(&row.name));
        }
        let is_whole = |problem: &&str| summary.ranking_of(problem).count() == names.len();
        let problems = summary.problems.iter().filter(|own| own.varied.is_none());
        let problems = Vec::from_iter(problems.map(|own| &*own.problem).filter(is_whole));
        let of = |name: &&String| Self::of(name, &problems, results, summary);
        let mut all = Vec::from_iter(names.iter().filter(|_| problems.len() > 1).map(of));
        all.sort_by(|a, b| a.mean_rank.total_cmp(&b.mean_rank));
        all
    }

    fn of(name: &str, problems: &[&str], results: &Results, summary: &Summary) -> Self {
        let metric = summary.metric;
        let rows = Vec::from_iter(
            summary
                .ranking
                .iter()
                .filter(|row| row.name == name && problems.contains(&&*row.problem)),
        );
        let rank = |own: &&Row| {
            let gaps = summary
                .ranking_of(&own.problem)
                .map(|row| metric.merit(row.score.mean - own.score.mean));
            0.5 + gaps.map(|gap| if gap == 0.0 { 0.5 } else { f64::from(gap > 0.0) }).sum::<f64>()
        };
        let baseline = results.baseline.as_deref().filter(|baseline| *baseline != name);
        // By the pairs, since an optimizer whose runs all failed has no place.
        let place = |row: &&Row| {
            summary
                .pairs
                .iter()
                .find(|pair| pair.problem == row.problem && pair.a == row.optim)?
                .place_of_a()
        };
        let places: Option<Vec<Place>> = baseline.and(rows.iter().map(place).collect());
        let count =
            |wanted: Place| Some(places.as_ref()?.iter().filter(|own| **own == wanted).count());
        let group = |problem: &str, name: &str| {
            results.groups_of(problem).find(|own| own.name == name && own.role != Role::Default)
        };
        let speedup =
            |problem: &&str| speedup([group(problem, name)?, group(problem, baseline?)?], metric);
        let pace = |problem: &&str| seconds_per_step(group(problem, name)?);
        let mean = |values: Option<Vec<f64>>| values.map(Statistics::geometric_mean);
        Self {
            name: name.into(),
            mean_rank: rows.iter().map(rank).mean(),
            wins: count(Place::Ahead),
            ties: count(Place::Tied),
            losses: count(Place::Behind),
            speedup: mean(problems.iter().map(speedup).collect()),
            seconds_per_step: mean(problems.iter().map(pace).collect()),
        }
    }
}

fn seconds_per_step(group: &Group) -> Option<f64> {
    let seconds = group.runs.iter().flat_map(|run| &run.history).map(|epoch| epoch.seconds);
    let steps_per_epoch = group.steps? as f64 / group.experiment().settings.epochs as f64;
    Some(seconds.mean() / steps_per_epoch).filter(|own| own.is_finite())
}

/// The mean merit on validation after each epoch.
fn curve(group: &Group, metric: Metric) -> Option<Vec<f64>> {
    let value = |run: &SavedRun, epoch: usize| match run.has_failed() {
        true => Some(metric.of_failure(run.record.chance)),
        false => Scoring::validation(metric).value(run.history.get(epoch)?),
    };
    let mean = |epoch| {
        Some(group.runs.iter().map(|run| value(run, epoch)).collect::<Option<Vec<_>>>()?.mean())
    };
    (0..group.experiment().settings.epochs).map(|epoch| Some(metric.merit(mean(epoch)?))).collect()
}

fn speedup(groups: [&Group; 2], metric: Metric) -> Option<f64> {
    let [own, baseline] = groups.map(|group| curve(group, metric));
    speedup_of_curves(&own?, &baseline?)
}

/// The baseline's epochs over the other's, to the best merit that both reach. So the measure
/// favours neither side. The one that ends worse counts with its whole length, even if it stopped gaining earlier.
pub(super) fn speedup_of_curves(own: &[f64], baseline: &[f64]) -> Option<f64> {
    let goal = Statistics::max(own).min(Statistics::max(baseline));
    let epochs = |curve: &[f64]| match curve.iter().position(|&merit| merit >= goal)? {
        _ if Statistics::max(curve) == goal => Some(curve.len() as f64),
        0 => Some(1.0),
        after => Some(after as f64 + (goal - curve[after - 1]) / (curve[after] - curve[after - 1])),
    };
    Some(epochs(baseline)? / epochs(own)?)
}
