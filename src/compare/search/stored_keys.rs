//! The search over all of an optimizer's keys that comparisons of format 2 have, and keep as they grow.
//!
//! Trials come in rounds. Every other round covers the whole space, and the next one a box around
//! the best trials so far. A trial does not depend on how many follow it, so a search can grow.

use super::halton::Halton;
use super::space::{rounded, with};
use super::{Outcome, Search, Trial};
use crate::error::Result;
use crate::optim::{Scale, SearchRange, Spec};
use crate::train::Metric;

const ROUND: usize = 32;
/// The best trials: their mean is a box's centre, and at the end they run again.
const BEST: usize = 4;
/// Half a box's side, as a share of each range.
const REACH: f64 = 0.2;
/// The seeds that finalists run on. The trials themselves share one other.
const CONFIRMATIONS: usize = 4;
/// The share of the rate's range that counts as its edge.
const EDGE: f64 = 0.05;

/// `spec` at a point of the unit cube, with three digits to a key so that it can be typed.
pub fn spec_at(spec: &Spec, space: &[SearchRange], point: &[f64]) -> Result<Spec> {
    let mut spec = spec.clone();
    for (&SearchRange { ref key, low, high, scale }, &along) in space.iter().zip(point) {
        let between = |low: f64, high: f64| rounded(low * (high / low).powf(along), 3);
        let value: f64 = match scale {
            Scale::Linear => rounded(low + (high - low) * along, 3),
            Scale::Log => between(low, high),
            Scale::Share => rounded(1.0 - between(1.0 - low, 1.0 - high), 12),
        };
        spec = with(&spec, key, value.max(low).min(high))?;
    }
    Ok(spec)
}

/// A trial that has ended, and where it lies in the unit cube.
struct Sampled {
    point: Vec<f64>,
    trial: Trial,
    outcome: Outcome,
}

/// The best first, and of equals the earlier. A failed trial is never among them.
fn best<'a>(probes: impl Iterator<Item = &'a Sampled>) -> Vec<&'a Sampled> {
    let mut successful: Vec<&Sampled> = probes.filter(|probe| probe.trial.failed == 0).collect();
    successful.sort_by(|a, b| b.outcome.best.total_cmp(&a.outcome.best));
    successful.truncate(BEST);
    successful
}

/// `point` moved into the box around `best`. With nothing to go by, it stays.
fn narrowed(point: Vec<f64>, best: &[&Sampled]) -> Vec<f64> {
    let moved = |(side, along): (usize, f64)| {
        let centre = best.iter().map(|probe| probe.point[side]).sum::<f64>() / best.len() as f64;
        centre.clamp(REACH, 1.0 - REACH) + REACH * (2.0 * along - 1.0)
    };
    if best.is_empty() { point } else { point.into_iter().enumerate().map(moved).collect() }
}

impl Search {
    /// Follows a search of `count` trials in `space`, as far as `outcome` knows a spec's run on a seed.
    /// `None` while some are missing: it has then asked for all that can start now.
    ///
    /// Fails if `optim` cannot take a value in `space`.
    pub(crate) fn of_keys(
        optim: &Spec,
        metric: Metric,
        space: &[SearchRange],
        count: usize,
        first_seed: u64,
        mut outcome: impl FnMut(&Spec, u64) -> Option<Outcome>,
    ) -> Result<Option<Self>> {
        if space.is_empty() {
            return Ok(Some(Self::after(optim, metric, &[], &[])));
        }
        let seeds: [u64; 1 + CONFIRMATIONS] = super::seeds(first_seed);
        let probe = |point: Vec<f64>, narrowed: bool| {
            let spec = spec_at(optim, space, &point)?;
            Ok(outcome(&spec, seeds[0]).map(|outcome| {
                let trial = Trial::of(&spec, metric, space, &[outcome], |outcome| outcome.best);
                Sampled { point, trial: Trial { narrowed, ..trial }, outcome }
            }))
        };
        let Some(probes) = probes(&Halton::new(space.len(), first_seed), count, probe)? else {
            return Ok(None);
        };

        let best = best(probes.iter());
        let specs = std::iter::once(optim).chain(best.iter().map(|probe| &probe.trial.optim));
        let again = specs.clone().flat_map(|spec| seeds[1..].iter().map(move |&seed| (spec, seed)));
        let mut outcomes: Vec<_> = again.filter_map(|(spec, seed)| outcome(spec, seed)).collect();
        if outcomes.len() < CONFIRMATIONS * (1 + best.len()) {
            return Ok(None);
        }
        let finalist = |(spec, runs): (&Spec, &[Outcome])| {
            Trial::of(spec, metric, space, runs, |outcome| outcome.best)
        };
        let finalists: Vec<_> = specs.zip(outcomes.chunks(CONFIRMATIONS)).map(finalist).collect();
        let score = |place: usize| metric.merit(finalists[place].score);
        let winner = (1..finalists.len())
            .fold(0, |so_far, next| if score(next) > score(so_far) { next } else { so_far });
        let rate = space.iter().position(|range| range.key == "lr").zip(winner.checked_sub(1));
        let at_edge = rate
            .is_some_and(|(side, place)| !(EDGE..1.0 - EDGE).contains(&best[place].point[side]));
        outcomes.extend(probes.iter().map(|probe| probe.outcome));
        Ok(Some(Self {
            winner: finalists[winner].optim.clone(),
            at_edge,
            space: space.into(),
            trials: probes.into_iter().map(|probe| probe.trial).collect(),
            finalists,
            ..Self::after(optim, metric, &seeds, &outcomes)
        }))
    }
}

/// All `count` trials in order, once they have ended. The wide rounds need no results, so all of
/// them go first.
fn probes(
    halton: &Halton,
    count: usize,
    mut probe: impl FnMut(Vec<f64>, bool) -> Result<Option<Sampled>>,
) -> Result<Option<Vec<Sampled>>> {
    let sizes = (0..count).step_by(ROUND).map(|start| ROUND.min(count - start));
    let mut rounds: Vec<Vec<Sampled>> = sizes.clone().map(|_| Vec::new()).collect();
    for is_narrow in [false, true] {
        let mut is_whole = true;
        for (round, size) in sizes.clone().enumerate().skip(is_narrow.into()).step_by(2) {
            let around = best(rounds[..round].iter().step_by(2).flatten().filter(|_| is_narrow));
            let points = (0..size).map(|index| halton.point(round * ROUND + index));
            let points: Vec<_> = points.map(|point| narrowed(point, &around)).collect();
            let ended = points.into_iter().filter_map(|point| probe(point, is_narrow).transpose());
            rounds[round] = ended.collect::<Result<_>>()?;
            is_whole &= rounds[round].len() == size;
        }
        if !is_whole {
            return Ok(None);
        }
    }
    Ok(Some(rounds.into_iter().flatten().collect()))
}
