//! Where a search looks.

use crate::error::{Error, Result, refuse};
use crate::optim::{Scale, SearchRange, Spec};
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
pub fn is_free(spec: &Spec, key: &str) -> bool {
    spec.settings().contains_key(key) && !spec.typed_keys().iter().any(|typed| typed == key)
}

impl Range {
    pub(crate) fn is_for(&self, spec: &Spec) -> bool {
        let is_named =
            |name: &String| name.eq_ignore_ascii_case(spec.name()) || *name == spec.label();
        self.optim.iter().all(is_named) && is_free(spec, &self.key)
    }
}

/// The ranges that `spec`'s rule declares, for the keys that were not typed.
pub fn declared(spec: &Spec) -> Vec<SearchRange> {
    spec.ranges().into_iter().filter(|range| is_free(spec, &range.key)).collect()
}

/// `space` with those of `ranges` that are for `spec`. Fails if a key cannot take such values.
pub fn changed(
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
