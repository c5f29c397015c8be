//! The keys that a search moves, and the rates that move together.

use super::range::is_free;
use crate::error::Result;
use crate::optim::{Scale, SearchRange, Spec};

/// The decades that stand for a rate's range, once a scan has found its middle.
const RATE_DECADES: f64 = 1.5;
/// The share of a typed range that counts as its edge.
const EDGE: f64 = 0.15;

/// The rates beside `lr` that `spec` leaves open, such as Muon's `adam_lr`.
pub fn second_rates(spec: &Spec) -> Vec<String> {
    let keys = spec.settings().into_iter().filter(|(_, value)| value.is_number());
    keys.map(|(key, _)| key).filter(|key| key.ends_with("_lr") && is_free(spec, key)).collect()
}

/// `spec` with each of `followers` at its own rate.
pub fn followed(spec: Spec, followers: &[String]) -> Result<Spec> {
    followers.iter().try_fold(spec, |spec, key| with(&spec, key, spec.lr()))
}

pub fn value(spec: &Spec, key: &str) -> f64 {
    spec.settings()[key].as_f64().unwrap_or_default()
}

/// To so many `digits`, so that it can be typed.
pub fn rounded(number: f64, digits: usize) -> f64 {
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number)
}

pub fn with(spec: &Spec, key: &str, value: f64) -> Result<Spec> {
    let is_tiny = value != 0.0 && value.abs() < 1e-4;
    Ok(spec.with(key, &if is_tiny { format!("{value:e}") } else { value.to_string() })?)
}

/// One key of a search. A position along it is a value on the range's scale, such as its logarithm.
#[derive(Clone)]
pub struct Side {
    pub range: SearchRange,
    /// Whether the user gave the range, which trials then never leave.
    pub is_typed: bool,
    /// Whether it is a rate, whose place a scan finds.
    pub is_rate: bool,
}

impl Side {
    pub fn position(&self, value: f64) -> f64 {
        match self.range.scale {
            Scale::Linear => value,
            Scale::Log => value.ln(),
            Scale::Share => -(1.0 - value).ln(),
        }
    }

    /// Within the range if `is_bounded` or typed. A range that has no negative values never gets any.
    fn value(&self, position: f64, is_bounded: bool) -> f64 {
        let SearchRange { low, high, scale, .. } = self.range;
        let value = match scale {
            Scale::Linear => rounded(position, 3),
            Scale::Log => rounded(position.exp(), 3),
            Scale::Share => rounded(1.0 - rounded((-position).exp(), 3), 12),
        };
        match is_bounded || self.is_typed {
            true => value.clamp(low, high),
            false if low >= 0.0 => value.max(0.0),
            false => value,
        }
    }

    fn ends(&self) -> [f64; 2] {
        [self.range.low, self.range.high].map(|end| self.position(end))
    }

    pub fn middle(&self) -> f64 {
        self.ends().iter().sum::<f64>() / 2.0
    }

    fn width(&self) -> f64 {
        let ([low, high], of_rate) = (self.ends(), RATE_DECADES * 10f64.ln());
        match (self.is_rate, self.is_typed) {
            (true, false) => of_rate,
            (true, true) => of_rate.min(high - low),
            (false, _) => high - low,
        }
    }

    /// How far trials lie from `centre`: this `share` of the range, or as far as the centre has
    /// come from the middle. So a range widens ever faster where the best lies at its edge.
    pub fn reach(&self, centre: f64, share: f64) -> f64 {
        let travelled = if self.is_typed || self.is_rate { 0.0 } else { centre - self.middle() };
        (share * self.width()).max(travelled.abs())
    }

    /// Whether `spec` lies at an end of a typed range, and values beyond it exist.
    pub fn limits(&self, spec: &Spec) -> bool {
        let own = self.position(value(spec, &self.range.key));
        let is_near =
            |end: f64| end != 0.0 && (self.position(end) - own).abs() < EDGE * self.width();
        self.is_typed && (is_near(self.range.low) || is_near(self.range.high))
    }
}

/// Where one search looks.
pub struct Space {
    /// The spec that was given.
    pub start: Spec,
    pub sides: Vec<Side>,
    /// The rates that follow `lr`, unless they have a side of their own.
    pub followers: Vec<String>,
}

impl Space {
    pub fn new(start: &Spec, ranges: &[SearchRange], is_typed: impl Fn(&str) -> bool) -> Self {
        let mut followers = second_rates(start);
        followers.retain(|key| !is_typed(key));
        let side = |range: &SearchRange| {
            let (key, is_typed) = (&range.key, is_typed(&range.key));
            let is_rate = match is_typed {
                true => key == "lr" && range.scale == Scale::Log,
                false => key == "lr" || key.ends_with("_lr") && value(start, key) > 0.0,
            };
            let scale = if is_rate { Scale::Log } else { range.scale };
            Side { range: SearchRange { scale, ..range.clone() }, is_typed, is_rate }
        };
        Self { start: start.clone(), sides: ranges.iter().map(side).collect(), followers }
    }

    /// The side of `lr`, if a scan is to find that.
    pub fn rate(&self) -> Option<&Side> {
        self.sides.iter().find(|side| side.is_rate && side.range.key == "lr")
    }

    /// Each key but the rates in the middle of its range. If a scan is to come, the rates are all 1.
    pub fn middle(&self) -> Result<Spec> {
        let start = match self.rate() {
            Some(_) => followed(with(&self.start, "lr", 1.0)?, &self.followers)?,
            None => self.start.clone(),
        };
        let mut others = self.sides.iter().filter(|side| !side.is_rate);
        others.try_fold(start, |spec, side| {
            with(&spec, &side.range.key, side.value(side.middle(), true))
        })
    }

    /// `spec` at the rate `lr`, with its followers moved by the same factor.
    pub fn at_rate(&self, spec: &Spec, lr: f64) -> Result<Spec> {
        let lr = self.rate().map_or(lr, |side| side.value(lr.ln(), false));
        let moved = |next: Spec, key: &String| {
            with(&next, key, rounded(value(spec, key) * lr / spec.lr(), 3))
        };
        self.followers.iter().try_fold(with(spec, "lr", lr)?, moved)
    }

    /// The spec at a position on each side. If the rule refuses that, it keeps to its own ranges.
    pub fn spec_at(&self, positions: &[f64]) -> Result<Spec> {
        let within = |is_bounded: bool| {
            let mut spec = self.start.clone();
            for (side, &position) in self.sides.iter().zip(positions) {
                let (key, own) =
                    (&side.range.key, side.value(position, is_bounded && !side.is_rate));
                let next = with(&spec, key, own)?;
                spec = if key == "lr" { followed(next, &self.followers)? } else { next };
            }
            Ok(spec)
        };
        within(false).or_else(|_: crate::Error| within(true))
    }

    pub fn positions(&self, spec: &Spec) -> Vec<f64> {
        self.sides.iter().map(|side| side.position(value(spec, &side.range.key))).collect()
    }

    /// The ranges, widened to hold all of `tried`. A rate's has those alone, unless it was typed.
    pub fn covering<'a>(&self, tried: impl Iterator<Item = &'a Spec> + Clone) -> Vec<SearchRange> {
        let covered = |Side { range, is_typed, is_rate }: &Side| {
            let ends = [range.low, range.high].into_iter().filter(|_| *is_typed || !is_rate);
            let all = ends.chain(tried.clone().map(|spec| value(spec, &range.key)));
            let (low, high) = (all.clone().fold(f64::MAX, f64::min), all.fold(f64::MIN, f64::max));
            SearchRange { low, high, ..range.clone() }
        };
        self.sides.iter().map(covered).collect()
    }
}
