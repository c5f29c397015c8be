//! Where a search looks, and the quasi-random points that cover it.

use crate::error::{Error, Result, refuse};
use crate::optim::{Scale, SearchRange, Spec};
use crate::random::{Random, Stream};
use serde::{Deserialize, Serialize};

/// A range to search in place of a rule's own: `[OPTIMIZER:]KEY=LOW..HIGH`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    /// A rule's name or a label. With none it is for every optimizer that has the key.
    pub optim: Option<String>,
    /// The setting.
    pub key: String,
    /// Its lowest value.
    pub low: f64,
    /// Its highest value.
    pub high: f64,
}

impl std::str::FromStr for Range {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = || {
            let (name, ends) = text.rsplit_once('=')?;
            let (low, high) = ends.split_once("..")?;
            let (optim, key) = name
                .rsplit_once(':')
                .map_or((None, name), |(optim, key)| (Some(optim.into()), key));
            let (low, high) = (low.trim().parse().ok()?, high.trim().parse().ok()?);
            Some(Self { optim, key: key.trim().into(), low, high })
        };
        match parts() {
            Some(range) if range.low < range.high => Ok(range),
            _ => refuse!(
                "give a key and two rising ends, as in lr=1e-4..0.1 or adam:beta1=0.5..0.99"
            ),
        }
    }
}

impl std::fmt::Display for Range {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.optim.iter().try_for_each(|optim| write!(f, "{optim}:"))?;
        write!(f, "{}={}..{}", self.key, self.low, self.high)
    }
}

/// Whether `spec` has `key`, and leaves it to be chosen.
pub(super) fn is_free(spec: &Spec, key: &str) -> bool {
    spec.settings().contains_key(key) && !spec.typed_keys().iter().any(|typed| typed == key)
}

impl Range {
    pub(super) fn is_for(&self, spec: &Spec) -> bool {
        let is_named =
            |name: &String| name.eq_ignore_ascii_case(spec.name()) || *name == spec.label();
        self.optim.iter().all(is_named) && is_free(spec, &self.key)
    }
}

/// The ranges that `spec`'s rule declares, for the keys that were not typed.
pub(super) fn declared(spec: &Spec) -> Vec<SearchRange> {
    spec.ranges().into_iter().filter(|range| is_free(spec, &range.key)).collect()
}

/// `space` with those of `ranges` that are for `spec`. Fails if a key cannot take such values.
pub(super) fn changed(
    mut space: Vec<SearchRange>,
    spec: &Spec,
    ranges: &[Range],
) -> Result<Vec<SearchRange>> {
    let mut own: Vec<&Range> = ranges.iter().filter(|range| range.is_for(spec)).collect();
    // One that names the optimizer has the last word.
    own.sort_by_key(|range| range.optim.is_some());
    for range @ &Range { ref key, low, high, .. } in own {
        if spec.settings()[key].is_boolean() {
            refuse!(range: "{range} cannot be searched: {key} is true or false");
        }
        [low, high].iter().try_for_each(|end| spec.with(key, &format!("{end:e}")).map(drop))?;
        let place = space.iter().position(|known| known.key == *key);
        let scale = match place.map(|place| space[place].scale) {
            Some(Scale::Share) if high < 1.0 => Scale::Share,
            _ if low > 0.0 => Scale::Log,
            _ => Scale::Linear,
        };
        let range = SearchRange { key: key.clone(), low, high, scale };
        match place {
            Some(place) => space[place] = range,
            None => space.push(range),
        }
    }
    Ok(space)
}

/// `spec` at a point of the unit cube, with three digits to a key so that it can be typed.
pub(super) fn spec_at(spec: &Spec, space: &[SearchRange], point: &[f64]) -> Result<Spec> {
    let rounded =
        |number: f64, digits: usize| format!("{number:.*e}", digits - 1).parse().unwrap_or(number);
    let mut spec = spec.clone();
    for (&SearchRange { ref key, low, high, scale }, &along) in space.iter().zip(point) {
        let between = |low: f64, high: f64| rounded(low * (high / low).powf(along), 3);
        let value: f64 = match scale {
            Scale::Linear => rounded(low + (high - low) * along, 3),
            Scale::Log => between(low, high),
            Scale::Share => rounded(1.0 - between(1.0 - low, 1.0 - high), 12),
        };
        let value = value.max(low).min(high);
        let is_tiny = value != 0.0 && value.abs() < 1e-4;
        spec = spec.with(key, &if is_tiny { format!("{value:e}") } else { value.to_string() })?;
    }
    Ok(spec)
}

/// Halton's sequence with its digits scrambled. The first points of it, however few, spread evenly
/// along every side of the unit cube.
pub(super) struct Halton {
    /// For each side, a permutation for each digit in its base.
    digits: Vec<Vec<Vec<usize>>>,
}

impl Halton {
    const DIGITS: usize = 20;

    pub fn new(sides: usize, seed: u64) -> Self {
        let mut random = Random::new(seed, Stream::Search);
        let mut permutation = |base: usize| {
            let mut digits: Vec<usize> = (0..base).collect();
            random.shuffle(&mut digits);
            digits
        };
        let primes = (2..).filter(|&number| (2..number).all(|factor| number % factor != 0));
        let side = |base| (0..Self::DIGITS).map(|_| permutation(base)).collect();
        Self { digits: primes.take(sides).map(side).collect() }
    }

    pub fn point(&self, index: usize) -> Vec<f64> {
        let along = |permutations: &Vec<Vec<usize>>| {
            let (mut rest, mut unit, mut sum) = (index, 1.0, 0.0);
            for permutation in permutations {
                unit /= permutation.len() as f64;
                sum += unit * permutation[rest % permutation.len()] as f64;
                rest /= permutation.len();
            }
            sum
        };
        self.digits.iter().map(along).collect()
    }
}
