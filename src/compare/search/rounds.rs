//! The search: a scan for the rate, rounds of trials around the best so far, and a sweep of rates.
//!
//! Stored comparisons depend on the constants here and in `rates`. A trial does not depend on how
//! many follow it, so a search can grow.

use super::halton::Halton;
use super::space::Space;
use super::{Length, Runner, Search, Trial, Tried};
use crate::compare::statistics::first_best;
use crate::error::Result;
use crate::optim::Spec;
use crate::train::Metric;

/// The least trials in a round. Later ones are half of all before them, so that rounds stay few.
const ROUND: usize = 7;
/// How far a round's trials lie from its centre, as a share of each range. It repeats.
const REACH: [f64; 3] = [0.4, 0.3, 0.2];
/// The best trials, whose weighted mean is the next centre and in the end the winner.
const BEST: usize = 4;
/// The best runs, whose spread stands for the search's luck.
const CONTENDERS: usize = 3;
/// About how many runs the scan and the sweep take.
pub const RATE_RUNS: usize = 20;

/// The best first, and of equals the earlier. A failed one is never among them.
fn best(tried: &[Tried]) -> Vec<&Tried> {
    let mut best = Vec::from_iter(tried.iter().filter(|own| !own.outcome.failed));
    best.sort_by(|a, b| b.rank().partial_cmp(&a.rank()).unwrap_or(std::cmp::Ordering::Equal));
    best.truncate(BEST);
    best
}

impl Space {
    /// The mean position of the best of `tried`, with CMA-ES's weights. It is less noisy than the
    /// very best.
    fn centre(&self, tried: &[Tried]) -> Option<Vec<f64>> {
        let best = best(tried);
        let weight = |rank: usize| ((best.len() as f64 + 0.5) / (rank + 1) as f64).ln();
        let total: f64 = (0..best.len()).map(weight).sum();
        let mut centre = vec![0.0; self.sides.len()];
        for (rank, own) in best.iter().enumerate() {
            for (sum, position) in centre.iter_mut().zip(self.positions(&own.spec)) {
                *sum += position * weight(rank) / total;
            }
        }
        (!best.is_empty()).then_some(centre)
    }

    /// Adds `count` trials to `tried`. False while some are missing.
    fn add_trials(
        &self,
        runner: &mut Runner,
        tried: &mut Vec<Tried>,
        count: usize,
        seed: u64,
    ) -> Result<bool> {
        let least_bad = first_best(tried.iter().map(Tried::rank)).map(|place| &tried[place]);
        let start = self.positions(&least_bad.map_or(self.middle()?, |own| own.spec.clone()));
        let (halton, mut done) = (Halton::new(self.sides.len(), seed), 0);
        for share in REACH.into_iter().cycle() {
            if done == count {
                break;
            }
            let centre = self.centre(tried).unwrap_or(start.clone());
            let spec = |index: usize| {
                let sides = self.sides.iter().zip(&centre).zip(halton.point(index));
                let moved = sides.map(|((side, &centre), along)| {
                    centre + side.reach(centre, share) * (2.0 * along - 1.0)
                });
                self.spec_at(&Vec::from_iter(moved))
            };
            let end = count.min(done + ROUND.max(done / 2));
            let specs = (done..end).map(spec).collect::<Result<_>>()?;
            let Some(round) = runner.all(specs, Length::Full) else { return Ok(false) };
            tried.extend(round);
            done = end;
        }
        Ok(true)
    }

    /// Follows a search of `count` trials as far as `runner` knows its runs. `None` while some are
    /// missing: it has then asked for all that can start now.
    ///
    /// Fails if the optimizer cannot take a value in its ranges.
    pub fn search(
        &self,
        mut runner: Runner,
        metric: Metric,
        count: usize,
        first_seed: u64,
    ) -> Result<Option<Search>> {
        if self.sides.is_empty() {
            return Ok(Some(Search::after(&self.start, metric, &[], &[])));
        }
        let Some(mut tried) = self.scan(&mut runner, &self.middle()?)? else { return Ok(None) };
        let scanned = tried.len();
        if !self.add_trials(&mut runner, &mut tried, count, first_seed)? {
            return Ok(None);
        }

        let best = best(&tried);
        let (mut finalists, mut sweep, mut winner) = (Vec::new(), Vec::new(), None);
        if let Some(centre) = self.centre(&tried) {
            let Some(own) = runner.all(vec![self.spec_at(&centre)?], Length::Full) else {
                return Ok(None);
            };
            // A mean of good trials can lie in a dip between them.
            let chosen = if own[0].is_near(best[0], metric) { &own[0] } else { best[0] };
            winner = Some(chosen.spec.clone());
            finalists.push(chosen.clone());
        }
        if let Some(winner) = winner.as_ref().filter(|_| self.rate().is_some()) {
            let Some(own) = self.sweep(&mut runner, winner, metric)? else { return Ok(None) };
            sweep = own;
        }
        // The scan's short runs can lead to a lesser peak.
        let beats_all =
            |own: &&Tried| [best[0], &finalists[0]].iter().all(|other| own.rank() > other.rank());
        if let Some(better) = self::best(&sweep).first().copied().filter(beats_all) {
            winner = Some(better.spec.clone());
            finalists.push(better.clone());
        }

        let is_new = |own: &&Tried| tried.iter().all(|other| other.spec != own.spec);
        let contenders =
            Vec::from_iter(tried.iter().chain(finalists.iter().filter(is_new)).cloned());
        let space = self.covering(tried.iter().map(|own| &own.spec));
        let listed =
            |own: &[Tried]| {
                Vec::from_iter(own.iter().map(|own| {
                    Trial::of(&own.spec, metric, &space, &[own.outcome], |own| own.best)
                }))
            };
        let is_limit =
            |side: &&super::space::Side| winner.as_ref().is_some_and(|own: &Spec| side.limits(own));
        let limited_by =
            Vec::from_iter(self.sides.iter().filter(is_limit).map(|side| side.range.key.clone()));
        let mut trials = listed(&tried);
        let scan = trials.drain(..scanned).collect();
        trials.iter_mut().skip(ROUND).for_each(|trial| trial.narrowed = true);
        Ok(Some(Search {
            winner: winner.unwrap_or(self.start.clone()),
            at_edge: !limited_by.is_empty(),
            limited_by,
            scan,
            trials,
            finalists: listed(&finalists),
            sweep: listed(&sweep),
            contenders: self::best(&contenders)
                .iter()
                .take(CONTENDERS)
                .map(|own| own.spec.clone())
                .collect(),
            space,
            ..Search::after(&self.start, metric, &super::seeds::<1>(first_seed), &runner.outcomes())
        }))
    }
}
