//! Which differences are more than the noise of seeds.

use super::confidence_set;
use super::row::Place;
use super::statistics::{Estimate, detectable_mean, first_best, holm, median};
use crate::train::Metric;
use serde::Serialize;
use statrs::statistics::Statistics;
use std::collections::BTreeMap;

/// The most chance of any false verdict among one question's pairs.
const ALPHA: f64 = 0.05;
/// How often a gap must be found to be called detectable.
const POWER: f64 = 0.8;
/// The gap that seeds should be able to show: of accuracy, and as a share of a loss.
const WORTHWHILE: [f64; 2] = [0.005, 0.05];
/// The most seeds that are advised.
pub const MOST_SEEDS: usize = 10_000;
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
    /// How much another search might have moved all of them.
    luck: f64,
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
        Self { optim: optim.into(), by_seed, luck: 0.0 }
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
        Self { optim: optim.into(), by_seed, luck: 0.0 }
    }

    pub(super) fn with_luck(self, luck: f64) -> Self {
        Self { luck, ..self }
    }

    pub(super) fn mean(&self) -> f64 {
        self.by_seed.values().map(|score| score.value).mean()
    }

    /// The one-sided p-value for its lying below the mean of `others`. Failures are left to the pairs.
    pub(super) fn p_below_mean(&self, others: &[&Self]) -> f64 {
        let sound = |own: &Self, seed: &u64| {
            own.by_seed.get(seed).filter(|own| own.succeeded).map(|own| own.value)
        };
        let gap = |seed: &u64| {
            Some(others.iter().filter_map(|own| sound(own, seed)).mean() - sound(self, seed)?)
        };
        let luck =
            others.iter().map(|own| own.luck.powi(2)).sum::<f64>().sqrt() / others.len() as f64;
        let gaps = self.by_seed.keys().filter_map(gap).filter(|gap| gap.is_finite());
        match Estimate::with_luck(gaps, luck.hypot(self.luck)) {
            Some(Estimate { mean, p: Some(p), .. })
                if mean > 0.0 && self.mean() < others.iter().map(|own| own.mean()).mean() =>
            {
                p / 2.0
            }
            _ => 1.0,
        }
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
    /// The p-value behind the verdict, corrected for the number of optimizers.
    pub p_holm: Option<f64>,
    /// `a`, `b` or `tie`. Empty with fewer than two seeds.
    pub verdict: Option<String>,
    /// The deviation of the differences between sound runs.
    #[serde(skip)]
    spread: Option<f64>,
    #[serde(skip)]
    luck: f64,
}

impl Pair {
    /// The verdict of a pair with no clear difference.
    pub const TIE: &str = "tie";

    /// Every pair of `rivals`. The leader's have the verdicts of the confidence set, and the others
    /// must pass Holm's correction for all pairs too.
    pub(super) fn all(problem: &str, rivals: &[Scores]) -> Vec<Self> {
        let count = rivals.len();
        let places = Vec::from_iter((0..count).flat_map(|a| (a + 1..count).map(move |b| (a, b))));
        let mut pairs =
            Vec::from_iter(places.iter().map(|&(a, b)| Self::of(problem, &rivals[a], &rivals[b])));
        let leader = first_best(rivals.iter().map(Scores::mean)).unwrap_or(0);
        let (in_set, by_holm) =
            (confidence_set::p_values(rivals, &pairs, &places, leader), corrected(&pairs));
        for ((pair, (a, b)), by_holm) in pairs.iter_mut().zip(places).zip(by_holm) {
            let (winner, loser) = if pair.difference > Some(0.0) { (a, b) } else { (b, a) };
            let own = if winner == leader { pair.p } else { by_holm };
            pair.decide(own.map(|p| p.max(in_set[loser])));
        }
        pairs
    }

    /// Each of `rivals` against the one at the place `baseline`, with Holm's correction.
    pub(super) fn with_baseline(problem: &str, rivals: &[Scores], baseline: usize) -> Vec<Self> {
        let others = rivals.iter().enumerate().filter(|(place, _)| *place != baseline);
        let mut pairs =
            Vec::from_iter(others.map(|(_, own)| Self::of(problem, own, &rivals[baseline])));
        let by_holm = corrected(&pairs);
        pairs.iter_mut().zip(by_holm).for_each(|(pair, p)| pair.decide(p));
        pairs
    }

    /// How `a` stands to `b`, if there is a verdict.
    pub(super) fn place_of_a(&self) -> Option<Place> {
        Some(match self.verdict.as_deref()? {
            Self::TIE => Place::Tied,
            _ if self.difference > Some(0.0) => Place::Ahead,
            _ => Place::Behind,
        })
    }

    fn decide(&mut self, p: Option<f64>) {
        let better = if self.difference > Some(0.0) { &self.a } else { &self.b };
        self.verdict = p.map(|p| if p < ALPHA { better.clone() } else { Self::TIE.into() });
        self.p_holm = p;
    }

    fn of(problem: &str, a: &Scores, b: &Scores) -> Self {
        let twins = a.by_seed.iter().filter_map(|(seed, &a)| Some([a, *b.by_seed.get(seed)?]));
        let twins: Vec<[Score; 2]> = twins.collect();
        let luck = a.luck.hypot(b.luck);
        let all = Estimate::with_luck(twins.iter().map(|[a, b]| a.value - b.value), luck);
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
            p: all.and_then(|all| {
                p_value(all, Estimate::with_luck(sound.iter().copied(), luck), lone_failures)
            }),
            p_holm: None,
            verdict: None,
            spread: (sound.len() > 1).then(|| sound.iter().std_dev()),
            luck,
        }
    }
}

/// Holm's p-value for each of `pairs` that has a test.
fn corrected(pairs: &[Pair]) -> Vec<Option<f64>> {
    let mut adjusted = holm(&Vec::from_iter(pairs.iter().filter_map(|pair| pair.p))).into_iter();
    pairs.iter().map(|pair| pair.p.and_then(|_| adjusted.next())).collect()
}

/// The two-sided p-value of `all` the differences, given the `sound` ones and the number of seeds on
/// which each side alone failed.
///
/// One failure makes the spread of all differences so wide that a t-test sees no gap. So where only
/// the trailing side failed, the sound seeds are tested by themselves, and each failure lowers p:
/// between equals it could as well have fallen on the other side.
fn p_value(all: Estimate, sound: Option<Estimate>, lone_failures: [usize; 2]) -> Option<f64> {
    let overall = all.p?;
    let [of_leader, of_trailer] =
        if all.mean > 0.0 { lone_failures } else { [lone_failures[1], lone_failures[0]] };
    // Twice the one-sided p-value for the leader.
    let among_sound = match sound {
        Some(Estimate { mean, p, .. }) if mean * all.mean > 0.0 => p.unwrap_or(1.0),
        Some(Estimate { p: Some(p), .. }) => 2.0 - p,
        _ => 2.0,
    };
    let p = match (of_leader, of_trailer) {
        (0, 0) => among_sound,
        (0, _) => (among_sound * PER_FAILURE.powi(of_trailer as i32)).min(SECOND_LOOK * overall),
        _ => SECOND_LOOK * overall,
    };
    // Between equals that fail half the time, all of one's runs fail and none of the other's this often.
    let least = if lone_failures == [0, 0] { 0.0 } else { 2.0 * 0.25f64.powi(all.n as i32) };
    Some(p.clamp(least, 1.0))
}

/// What the seeds of some pairs can show.
#[derive(Clone, Copy, Debug)]
pub struct Power {
    /// The fewest that a pair has.
    pub seeds: usize,
    /// The true gap that would get a verdict 4 times in 5, at the pairs' usual spread.
    pub detectable: Option<f64>,
    /// A gap that matters to most readers.
    pub worthwhile: f64,
    /// About how many seeds would show that gap in the pairs that tie. 0 if none do.
    pub needed: usize,
    /// Whether most ties owe more to the luck of their searches than to their seeds.
    pub needs_trials: bool,
}

impl Power {
    /// Of `pairs` that are corrected for this many `tests`, where the leader or the baseline scores `best`.
    pub fn of<'a>(
        pairs: impl Iterator<Item = &'a Pair> + Clone,
        tests: usize,
        metric: Metric,
        best: f64,
    ) -> Option<Self> {
        let (seeds, alpha) = (pairs.clone().map(|pair| pair.seeds).min()?, ALPHA / tests as f64);
        let with_luck = |pair: &Pair| Some(pair.spread?.hypot(pair.luck * (seeds as f64).sqrt()));
        let spread = median(pairs.clone().filter_map(with_luck)).filter(|&spread| spread > 0.0);
        let worthwhile =
            if metric == Metric::Accuracy { WORTHWHILE[0] } else { WORTHWHILE[1] * best };
        let needs = |pair: &Pair| {
            let is_enough = |&count: &usize| match pair.spread {
                Some(spread) if spread > 1e-9 => {
                    detectable_mean(spread, count, alpha, POWER) <= Some(worthwhile)
                }
                // Only the sign of each difference counts then.
                _ => pair.difference == Some(0.0) || 0.5f64.powi(count as i32 - 1) < alpha,
            };
            // Steps of a tenth are fine enough for advice.
            let counts = std::iter::successors(Some(2), |count| Some(count + 1 + count / 10));
            counts.take_while(|&count| count < MOST_SEEDS).find(is_enough).unwrap_or(MOST_SEEDS)
                as f64
        };
        let ties = pairs.filter(|pair| pair.verdict.as_deref() == Some(Pair::TIE));
        let of_luck = |pair: &Pair| Some(pair.luck - pair.spread? / (pair.seeds as f64).sqrt());
        let needs_trials = median(ties.clone().filter_map(of_luck)) > Some(0.0);
        let needed = median(ties.map(needs)).unwrap_or(0.0) as usize;
        let detectable = spread.and_then(|spread| detectable_mean(spread, seeds, alpha, POWER));
        Some(Self { seeds, detectable, worthwhile, needed, needs_trials })
    }
}
