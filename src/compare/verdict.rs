//! Which differences are more than the noise of seeds.

use super::statistics::{Estimate, detectable_mean, holm, median};
use crate::train::Metric;
use serde::Serialize;
use statrs::statistics::Statistics;
use std::collections::BTreeMap;

/// The most chance of any false verdict among one question's pairs.
const ALPHA: f64 = 0.05;
/// How often a gap must be found to be called detectable.
const POWER: f64 = 0.8;
/// A run has collapsed if it is this far below its optimizer's median, with twice the errors or loss.
const COLLAPSE: f64 = 0.05;
/// What each failure of the trailing side alone multiplies p by. A half would be exact; the rest
/// makes room for the second look.
const PER_FAILURE: f64 = 0.55;
/// What the t-test over failed and sound runs together pays for being a second look.
const SECOND_LOOK: f64 = 3.0;

/// One optimizer's result on each seed. More is better.
#[derive(Clone, Debug)]
pub struct Scores {
    pub(super) optim: String,
    by_seed: BTreeMap<u64, Score>,
}

#[derive(Clone, Copy, Debug)]
struct Score {
    value: f64,
    succeeded: bool,
}

impl Scores {
    /// From seeds and scores that are not negative. `None` is a failure, and counts as 0.
    pub fn new(optim: &str, scores: impl IntoIterator<Item = (u64, Option<f64>)>) -> Self {
        let score =
            |value: Option<f64>| Score { value: value.unwrap_or(0.0), succeeded: value.is_some() };
        let by_seed = scores.into_iter().map(|(seed, value)| (seed, score(value))).collect();
        Self { optim: optim.into(), by_seed }
    }

    /// From the values of a `metric`, where a failure counts as `failure`. A run that collapsed is
    /// tested as a failure is: its distance from the others would hide any gap just as well.
    pub fn of_metric(
        optim: &str,
        metric: Metric,
        failure: f64,
        values: impl IntoIterator<Item = (u64, Option<f64>)>,
    ) -> Self {
        let values = Vec::from_iter(values);
        let usual =
            median(values.iter().filter_map(|own| Some(metric.shortfall(own.1?)))).unwrap_or(0.0);
        let score = |value: Option<f64>| Score {
            value: metric.merit(value.unwrap_or(failure)),
            succeeded: value.is_some_and(|own| metric.shortfall(own) - usual < COLLAPSE.max(usual)),
        };
        let by_seed = values.into_iter().map(|(seed, value)| (seed, score(value))).collect();
        Self { optim: optim.into(), by_seed }
    }

    pub(super) fn mean(&self) -> f64 {
        self.by_seed.values().map(|score| score.value).mean()
    }
}

/// Two optimizers, paired by seed.
#[derive(Clone, Debug, Serialize)]
pub struct Pair {
    /// The training settings that `--vary` gave both. Empty if it gave none.
    pub problem: String,
    /// The first one's spec.
    pub a: String,
    /// The second one's.
    pub b: String,
    /// The seeds that both have.
    pub seeds: usize,
    /// How much better `a` is than `b`: its accuracy less theirs, or their loss less its own.
    pub difference: Option<f64>,
    /// The lower end of that difference's own 95% interval.
    pub low: Option<f64>,
    /// The upper end.
    pub high: Option<f64>,
    /// The two-sided p-value of this pair alone.
    pub p: Option<f64>,
    /// `p` corrected for the number of pairs.
    pub p_holm: Option<f64>,
    /// `a`, `b` or `tie`. Empty with fewer than two seeds.
    pub verdict: Option<String>,
    /// The deviation of the differences between sound runs.
    #[serde(skip)]
    spread: Option<f64>,
}

impl Pair {
    /// The verdict of a pair with no clear difference.
    pub const TIE: &str = "tie";

    /// Every pair of `rivals`, with verdicts that are corrected for their number.
    pub(super) fn all(problem: &str, rivals: &[Scores]) -> Vec<Self> {
        let later = |index: usize| rivals[index + 1..].iter().map(move |b| (&rivals[index], b));
        let mut pairs: Vec<Self> =
            (0..rivals.len()).flat_map(later).map(|(a, b)| Self::of(problem, a, b)).collect();
        let adjusted = holm(&pairs.iter().filter_map(|pair| pair.p).collect::<Vec<_>>());
        for (pair, p_holm) in pairs.iter_mut().filter(|pair| pair.p.is_some()).zip(adjusted) {
            let better = if pair.difference > Some(0.0) { &pair.a } else { &pair.b };
            pair.verdict = Some(if p_holm < ALPHA { better.clone() } else { Self::TIE.into() });
            pair.p_holm = Some(p_holm);
        }
        pairs
    }

    fn of(problem: &str, a: &Scores, b: &Scores) -> Self {
        let twins = a.by_seed.iter().filter_map(|(seed, &a)| Some([a, *b.by_seed.get(seed)?]));
        let twins: Vec<[Score; 2]> = twins.collect();
        let all = Estimate::of(twins.iter().map(|[a, b]| a.value - b.value));
        let sound = twins.iter().filter(|[a, b]| a.succeeded && b.succeeded);
        let sound: Vec<f64> = sound.map(|[a, b]| a.value - b.value).collect();
        let lone_failures = [0, 1].map(|side| {
            twins.iter().filter(|twins| !twins[side].succeeded && twins[1 - side].succeeded).count()
        });
        Self {
            problem: problem.into(),
            a: a.optim.clone(),
            b: b.optim.clone(),
            seeds: twins.len(),
            difference: all.map(|all| all.mean),
            low: all.and_then(|all| all.low),
            high: all.and_then(|all| all.high),
            p: all.and_then(|all| p_value(all, &sound, lone_failures)),
            p_holm: None,
            verdict: None,
            spread: (sound.len() > 1).then(|| sound.iter().std_dev()),
        }
    }

    /// Whether `optim` is clearly the better of it and `other`. `None` if these are not the two, or
    /// have no verdict.
    pub(super) fn favours(&self, optim: &str, other: &str) -> Option<bool> {
        let is_it = [(optim, other), (other, optim)].contains(&(&self.a, &self.b));
        self.verdict.as_deref().filter(|_| is_it).map(|verdict| verdict == optim)
    }
}

/// The two-sided p-value of `all` the differences, given the `sound` ones and the number of seeds on
/// which each side alone failed.
///
/// One failure makes the spread of all differences so wide that a t-test sees no gap. So where only
/// the trailing side failed, the sound seeds are tested by themselves, and each failure lowers p:
/// between equals it could as well have fallen on the other side.
fn p_value(all: Estimate, sound: &[f64], lone_failures: [usize; 2]) -> Option<f64> {
    let overall = all.p?;
    let [of_leader, of_trailer] =
        if all.mean > 0.0 { lone_failures } else { [lone_failures[1], lone_failures[0]] };
    // Twice the one-sided p-value for the leader.
    let among_sound = match Estimate::of(sound.iter().copied()) {
        Some(Estimate { mean, p, .. }) if mean * all.mean > 0.0 => p.unwrap_or(1.0),
        Some(Estimate { p: Some(p), .. }) => 2.0 - p,
        _ => 2.0,
    };
    let p = match (of_leader, of_trailer) {
        (0, 0) => among_sound,
        (0, _) => (among_sound * PER_FAILURE.powi(of_trailer as i32)).min(SECOND_LOOK * overall),
        _ => SECOND_LOOK * overall,
    };
    Some(p.min(1.0))
}

/// The true gap that one of these pairs would get a verdict on 4 times in 5, at their usual spread.
pub fn detectable_gap(pairs: &[Pair]) -> Option<f64> {
    let tested = pairs.iter().filter(|pair| pair.p.is_some());
    let spread = median(pairs.iter().filter_map(|pair| pair.spread)).filter(|&spread| spread > 0.0);
    let seeds = tested.clone().map(|pair| pair.seeds).max()?;
    detectable_mean(spread?, seeds, ALPHA / tested.count() as f64, POWER)
}
