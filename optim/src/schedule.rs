//! How the learning rate changes during a run.

use crate::error::{Error, Result};
use crate::text::assignments;
use std::fmt;

/// Where a step lies in a run.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// From 1, over the whole run.
    pub step: usize,
    /// The batches of an epoch.
    pub steps_per_epoch: usize,
    /// The run's number of epochs.
    pub epochs: usize,
}

impl Progress {
    fn steps(self) -> f64 {
        self.steps_per_epoch as f64 * self.epochs as f64
    }
}

/// A factor on the rate, parsed from `constant`, `cosine`, `linear`, `inverse-sqrt`,
/// `exponential:gamma=G` or `step:every=N,gamma=G`. It moves with each epoch, or with each step
/// given the key `per=step`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Schedule {
    curve: Curve,
    per_step: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Curve {
    #[default]
    Constant,
    Cosine,
    Linear,
    InverseSqrt,
    Exponential {
        gamma: f64,
    },
    Step {
        every: usize,
        gamma: f64,
    },
}

impl Schedule {
    /// What the rate is multiplied by.
    pub fn factor(self, at: Progress) -> f64 {
        let steps_done = at.step.saturating_sub(1);
        let (done, all) = match self.per_step {
            true => (steps_done, at.steps()),
            false => (steps_done / at.steps_per_epoch.max(1), at.epochs as f64),
        };
        match self.curve {
            Curve::Constant => 1.0,
            Curve::Cosine => (1.0 + (std::f64::consts::PI * done as f64 / all).cos()) / 2.0,
            Curve::Linear => 1.0 - done as f64 / all,
            Curve::InverseSqrt => (1.0 + done as f64).sqrt().recip(),
            Curve::Exponential { gamma } => gamma.powf(done as f64),
            Curve::Step { every, gamma } => gamma.powf((done / every) as f64),
        }
    }

    /// Whether another number of epochs would change the factors of the first ones.
    pub fn depends_on_length(self) -> bool {
        matches!(self.curve, Curve::Cosine | Curve::Linear)
    }
}

impl std::str::FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, list) = text.split_once(':').unwrap_or((text, ""));
        let (name, given) = (name.trim(), assignments(list, text)?);
        let value = |key: &str| given.iter().find(|(own, _)| *own == key).map(|(_, value)| *value);
        let needs = |what: &str, example: &str| {
            Error::Syntax(format!("the schedule's {what}, as in {name}:{example}"))
        };
        let gamma = |example: &str| {
            let gamma = value("gamma").and_then(|text| text.parse().ok());
            gamma
                .filter(|&gamma: &f64| gamma > 0.0 && gamma <= 1.0)
                .ok_or_else(|| needs("gamma must be a number above 0 and at most 1", example))
        };
        let (curve, keys): (_, &[&str]) = match name {
            "constant" => (Curve::Constant, &["per"]),
            "cosine" => (Curve::Cosine, &["per"]),
            "linear" => (Curve::Linear, &["per"]),
            "inverse-sqrt" => (Curve::InverseSqrt, &["per"]),
            "exponential" => {
                (Curve::Exponential { gamma: gamma("gamma=0.95")? }, &["gamma", "per"])
            }
            "step" => {
                let example = "every=20,gamma=0.1";
                let every = value("every").and_then(|text| text.parse().ok()).filter(|&n| n > 0);
                let every = every.ok_or_else(|| needs("every must be 1, 2, 3...", example))?;
                (Curve::Step { every, gamma: gamma(example)? }, &["every", "gamma", "per"])
            }
            _ => {
                return Err(Error::Syntax(format!(
                    "there is no schedule `{name}`; there are constant, cosine, linear, \
                     inverse-sqrt, exponential:gamma=G and step:every=N,gamma=G"
                )));
            }
        };
        if let Some((key, _)) = given.iter().find(|(key, _)| !keys.contains(key)) {
            let known = keys.iter().map(|&key| key.into()).collect();
            return Err(Error::UnknownKey { rule: name.into(), key: (*key).into(), known });
        }
        let per_step = match value("per") {
            None | Some("epoch") => false,
            Some("step") => curve != Curve::Constant,
            Some(other) => {
                return Err(Error::Syntax(format!("per must be epoch or step, not `{other}`")));
            }
        };
        Ok(Self { curve, per_step })
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = match self.curve {
            Curve::Constant => "constant".into(),
            Curve::Cosine => "cosine".into(),
            Curve::Linear => "linear".into(),
            Curve::InverseSqrt => "inverse-sqrt".into(),
            Curve::Exponential { gamma } => format!("exponential:gamma={gamma}"),
            Curve::Step { every, gamma } => format!("step:every={every},gamma={gamma}"),
        };
        let separator = if text.contains(':') { ',' } else { ':' };
        if self.per_step { write!(f, "{text}{separator}per=step") } else { f.write_str(&text) }
    }
}

/// The factor min(1, t / steps) on the rate at step t, parsed from a number of steps or from a share
/// of the run such as `5%`. A share need not come to a whole number of steps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Warmup {
    amount: f64,
    is_percent: bool,
}

impl Warmup {
    /// What the rate is multiplied by: exactly 1 once it is over.
    pub fn factor(self, at: Progress) -> f64 {
        let steps = if self.is_percent { self.amount * at.steps() / 100.0 } else { self.amount };
        if (at.step as f64) < steps { at.step as f64 / steps } else { 1.0 }
    }

    /// Its length, unless that is a share of the run.
    pub fn steps(self) -> Option<f64> {
        (!self.is_percent).then_some(self.amount)
    }

    /// Whether another number of epochs would change the factors of the first ones.
    pub fn depends_on_length(self) -> bool {
        self.is_percent
    }
}

impl std::str::FromStr for Warmup {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let percent = text.trim().strip_suffix('%');
        let amount = match percent {
            Some(percent) => percent.trim().parse().ok().filter(|x| (0.0..=100.0).contains(x)),
            None => text.trim().parse::<u32>().ok().map(f64::from),
        };
        let amount = amount.ok_or_else(|| {
            Error::Syntax(format!(
                "a warm-up is a number of steps such as 500, or up to 100% of the run such as 5%, \
                 not `{text}`"
            ))
        })?;
        Ok(Self { amount: amount.abs(), is_percent: percent.is_some() && amount > 0.0 })
    }
}

impl fmt::Display for Warmup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.amount, if self.is_percent { "%" } else { "" })
    }
}

/// Has serde store a type as the text that it parses and displays.
macro_rules! stored_as_text {
    ($($type:ty),*) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}
pub(crate) use stored_as_text;

stored_as_text!(Schedule, Warmup);
