//! The axes of a grid: optimizer keys and training settings, each with its values.

use super::search::range::is_free;
use super::search::space::{followed, second_rates};
use crate::error::{At, Error, Result, refuse};
use crate::optim::Spec;
use crate::settings::{Effect, Setting, Settings};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// The value of `data` that stands for the built-in set.
pub(super) const MNIST: &str = "mnist";

/// The axis of named problems.
pub(super) const PROBLEM: &str = Setting::PROBLEM.name;

fn axes() -> impl Iterator<Item = &'static Setting> {
    Setting::all().filter(|setting| setting.effect == Effect::Axis)
}

fn setting(flag: &str) -> Option<&'static Setting> {
    axes().find(|setting| setting.name.replace('_', "-") == flag)
}

/// `KEY=A,B,...`. The key is an optimizer's, or a training setting as its flag is spelled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vary {
    /// What is varied.
    pub key: String,
    /// Its values, as they are typed.
    pub values: Vec<String>,
}

/// A key with one of its values.
pub(super) type AxisValue = (String, String);

impl FromStr for Vary {
    type Err = Error;

    /// Data paths are made absolute. `mnist` is the built-in set, unless there is such a path.
    fn from_str(text: &str) -> Result<Self> {
        let Some((key, list)) = text.split_once('=') else {
            refuse!("give a key and its values, as in lr=0.1,0.01 or batch-size=32,256");
        };
        let flag = key.trim().trim_start_matches('-').replace('_', "-");
        let key = if Self::names_setting(&flag) { flag } else { key.trim().into() };
        let mut values: Vec<String> = Vec::new();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            match (key.as_str(), values.last_mut()) {
                // The rest of `step:every=20,gamma=0.1`.
                ("schedule", Some(last)) if item.contains('=') && !item.contains(':') => {
                    *last += &format!(",{item}");
                }
                ("data", _) if item.eq_ignore_ascii_case(MNIST) && !Path::new(item).exists() => {
                    values.push(MNIST.into());
                }
                ("data", _) => {
                    let path = std::path::absolute(item).at(item.as_ref())?;
                    values.push(PathBuf::from_iter(path.components()).display().to_string());
                }
                _ => values.push(item.into()),
            }
        }
        Ok(Self { key, values })
    }
}

impl std::fmt::Display for Vary {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}={}", self.key, self.values.join(","))
    }
}

impl Vary {
    /// Whether the key is a training setting, whose values make separate problems.
    pub fn is_setting(&self) -> bool {
        Self::names_setting(&self.key)
    }

    pub(crate) fn names_setting(key: &str) -> bool {
        setting(key).is_some()
    }

    pub(super) fn setting_names() -> String {
        Vec::from_iter(axes().map(Setting::flag)).join(", ")
    }

    /// Whether it is a key of `spec` that was not typed there.
    pub(super) fn is_for(&self, spec: &Spec) -> bool {
        !self.is_setting() && is_free(spec, &self.key)
    }

    /// The axes `had` with the values that `asked` adds to them, and then any new axes.
    pub fn joined(had: &[Self], asked: &[Self]) -> Vec<Self> {
        let mut axes = had.to_vec();
        for axis in asked {
            let Some(known) = axes[..had.len()].iter_mut().find(|known| known.key == axis.key)
            else {
                axes.push(axis.clone());
                continue;
            };
            for value in &axis.values {
                // A data set that has moved is known by its name.
                let has_moved = |old: &str| {
                    let (old, new) = (Path::new(old), Path::new(value));
                    old.is_absolute() && old.file_name() == new.file_name() && !old.exists()
                };
                match known.values.iter_mut().find(|old| axis.is_same(old, value) || has_moved(old))
                {
                    Some(old) if axis.key == "data" => old.clone_from(value),
                    Some(_) => {}
                    None => known.values.push(value.clone()),
                }
            }
        }
        axes
    }

    /// Whether two values differ only in their spelling.
    fn is_same(&self, a: &str, b: &str) -> bool {
        let applied =
            |value: &str| set(Settings::default(), &[(self.key.clone(), value.into())]).ok();
        a == b
            || matches!((a.parse::<f64>(), b.parse::<f64>()), (Ok(a), Ok(b)) if a == b)
            || self.is_setting() && applied(a).is_some_and(|a| Some(a) == applied(b))
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.values.is_empty() {
            refuse!(vary: "{} has no values", self.key);
        }
        for (index, value) in self.values.iter().enumerate() {
            if self.values[..index].iter().any(|earlier| self.is_same(earlier, value)) {
                refuse!(vary: "{} has the value {value} twice", self.key);
            }
        }
        Ok(())
    }

    /// One of its values, for people.
    pub(super) fn shown(&self, value: &str) -> String {
        if self.key == "data" { data_name(value, &self.values) } else { value.into() }
    }
}

/// As few of `path`'s last parts as tell it from the others of `all`.
pub(super) fn data_name(path: &str, all: &[String]) -> String {
    let parts: Vec<_> = Path::new(path).components().collect();
    let mut endings = (0..parts.len()).rev().map(|first| PathBuf::from_iter(&parts[first..]));
    let is_own = |ending: &PathBuf| {
        all.iter().all(|other| other == path || !Path::new(other).ends_with(ending))
    };
    endings.find(is_own).map_or(path.into(), |ending| ending.display().to_string())
}

/// Every way to take one value from each axis. The last axis turns fastest.
pub(super) fn combinations<'a>(axes: impl Iterator<Item = &'a Vary>) -> Vec<Vec<AxisValue>> {
    axes.fold(vec![Vec::new()], |so_far, axis| {
        let choices = || axis.values.iter().map(|value| (axis.key.clone(), value.clone()));
        let longer =
            |start: Vec<AxisValue>| choices().map(move |last| [&start[..], &[last]].concat());
        so_far.into_iter().flat_map(longer).collect()
    })
}

/// `settings` with these training settings.
pub(super) fn set(mut settings: Settings, choices: &[AxisValue]) -> Result<Settings> {
    // A problem comes first, so that the other axes override it.
    let (problem, others): (Vec<_>, Vec<_>) = choices.iter().partition(|(key, _)| key == PROBLEM);
    for (key, value) in problem.into_iter().chain(others) {
        if (key.as_str(), value.as_str()) == ("data", MNIST) {
            settings.source.data = None;
        } else if let Some(Err(cause)) = setting(key).map(|own| own.set(&mut settings, value)) {
            refuse!(vary: "{key} cannot be `{value}`: {cause}");
        }
    }
    Ok(settings)
}

/// `spec` at each combination of the axes that are for it. If `rates_follow`, a second rate that
/// is not varied takes the first one's values.
pub(super) fn cells(
    spec: &Spec,
    axes: &[Vary],
    rates_follow: bool,
) -> Result<Vec<(Spec, Vec<AxisValue>)>> {
    let mut followers = second_rates(spec);
    let is_swept = axes.iter().any(|axis| axis.key == "lr" && axis.is_for(spec));
    followers.retain(|key| rates_follow && is_swept && axes.iter().all(|axis| axis.key != *key));
    let cell = |choices: Vec<AxisValue>| {
        let own = choices.iter().try_fold(spec.clone(), |spec, (key, value)| spec.with(key, value));
        Ok((followed(own?, &followers)?, choices))
    };
    combinations(axes.iter().filter(|axis| axis.is_for(spec))).into_iter().map(cell).collect()
}
