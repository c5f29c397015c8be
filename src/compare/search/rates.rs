//! Runs at rates that lie half a decade apart: to find the best rate, and to see how far it may be off.

use super::space::Space;
use super::{Length, Runner, Tried};
use crate::compare::statistics::first_best;
use crate::error::Result;
use crate::optim::Spec;
use crate::train::Metric;
use std::ops::RangeInclusive;

/// The rates that every scan tries. They are the same for all, so that no default plays a part.
const SCANNED: [f64; 2] = [1e-6, 100.0];
/// The rates that a search stays within.
const LIMITS: [f64; 2] = [1e-12, 1e8];
/// A sweep's half decades on each side: at first, and at most.
const SWEEP: [i32; 2] = [2, 10];
/// A result is near the best if its errors or its loss are at most this much higher: by the
/// amount, or by the share.
const NEAR: (f64, f64) = (0.01, 0.2);

/// The least merit that is near the `best`. It is also nine tenths of the way there from that of a `failure`.
pub fn near(metric: Metric, best: f64, failure: f64) -> f64 {
    best - NEAR
        .0
        .max(NEAR.1 * metric.shortfall(metric.merit(best)))
        .min(0.1 * (best - failure).abs())
}

/// The half decades from `unit` that cover `rates`.
fn steps(unit: f64, rates: [f64; 2]) -> RangeInclusive<i32> {
    let [low, high] = rates.map(|rate| 2.0 * (rate / unit).log10());
    (low + 0.01).floor() as i32..=(high - 0.01).ceil() as i32
}

impl Space {
    fn rate_limits(&self) -> [f64; 2] {
        let typed = self.rate().filter(|side| side.is_typed);
        typed.map_or(LIMITS, |side| [side.range.low, side.range.high])
    }

    /// Tries the `first` half decades from `unit`, and then one more at each end where `goes_on`.
    fn walk(
        &self,
        runner: &mut Runner,
        (spec, unit): (&Spec, f64),
        [first, most]: [RangeInclusive<i32>; 2],
        goes_on: impl Fn(&[Tried]) -> [bool; 2],
    ) -> Result<Option<Vec<Tried>>> {
        let (least, most) = (*most.start(), *most.end());
        let (mut low, mut high) = (least.max(*first.start()), most.min(*first.end()));
        loop {
            let at = |step: i32| self.at_rate(spec, unit * 10f64.powf(f64::from(step) / 2.0));
            let specs = (low..=high).map(at).collect::<Result<_>>()?;
            let Some(tried) = runner.all(specs, Length::Full) else { return Ok(None) };
            let [down, up] = goes_on(&tried);
            let wider = (least.max(low - i32::from(down)), most.min(high + i32::from(up)));
            if wider == (low, high) {
                return Ok(Some(tried));
            }
            (low, high) = wider;
        }
    }

    /// Short runs a decade apart, and then full ones from the best of those until the best has a
    /// worse one on each side. Gives the full ones. `None` while some are missing.
    pub(super) fn scan(&self, runner: &mut Runner, spec: &Spec) -> Result<Option<Vec<Tried>>> {
        let Some(side) = self.rate() else { return Ok(Some(Vec::new())) };
        let (own, limits) = ([side.range.low, side.range.high], self.rate_limits());
        let low = if own[0] > 0.0 { own[0].clamp(LIMITS[0], SCANNED[0]) } else { SCANNED[0] };
        let wide = steps(
            1.0,
            if side.is_typed { own } else { [low, own[1].clamp(SCANNED[1], LIMITS[1])] },
        );
        let is_scanned = |step: &i32| {
            step % 2 == 0 || side.is_typed && [wide.start(), wide.end()].contains(&step)
        };
        let scanned = Vec::from_iter(wide.clone().filter(is_scanned));
        let at = |step: &i32| self.at_rate(spec, 10f64.powf(f64::from(*step) / 2.0));
        let specs = scanned.iter().map(at).collect::<Result<_>>()?;
        let Some(short) = runner.all(specs, Length::Short) else { return Ok(None) };

        let from = scanned[best(&short)];
        self.walk(runner, (spec, 1.0), [from - 1..=from + 1, steps(1.0, limits)], |tried| {
            let (best, is_flat) =
                (best(tried), tried.iter().all(|own| own.rank() == tried[0].rank()));
            // Where all rates do the same, only a lower one can help, and only if they diverge.
            [best == 0 && (!is_flat || tried[0].outcome.diverged), best + 1 == tried.len()]
        })
    }

    /// `spec` at higher and lower rates, as long as it stays near its best. `None` while some are missing.
    pub(super) fn sweep(
        &self,
        runner: &mut Runner,
        spec: &Spec,
        metric: Metric,
    ) -> Result<Option<Vec<Tried>>> {
        let allowed = steps(spec.lr(), self.rate_limits());
        let most = (-SWEEP[1]).max(*allowed.start()).min(0)..=SWEEP[1].min(*allowed.end()).max(0);
        self.walk(runner, (spec, spec.lr()), [-SWEEP[0]..=SWEEP[0], most], |tried| {
            let best = &tried[best(tried)];
            [&tried[0], &tried[tried.len() - 1]].map(|end| end.is_near(best, metric))
        })
    }
}

/// The place of the best, or of equals the first.
fn best(tried: &[Tried]) -> usize {
    first_best(tried.iter().map(Tried::rank)).unwrap_or(0)
}
