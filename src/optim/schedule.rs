//! How the learning rate changes from epoch to epoch.

use crate::error::{Error, Result, refuse};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Schedule {
    #[default]
    Constant,
    /// PyTorch's `CosineAnnealingLR`, with `T_max` the number of epochs.
    Cosine,
    /// PyTorch's `ExponentialLR`.
    Exponential { gamma: f64 },
}

impl Schedule {
    /// What the rate is multiplied by when `done` of `epochs` are over.
    pub fn factor(self, done: usize, epochs: usize) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Cosine => {
                (1.0 + (std::f64::consts::PI * done as f64 / epochs as f64).cos()) / 2.0
            }
            Self::Exponential { gamma } => gamma.powf(done as f64),
        }
    }
}

impl std::str::FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.strip_prefix("exponential:gamma=").map(str::parse)) {
            ("constant", _) => Ok(Self::Constant),
            ("cosine", _) => Ok(Self::Cosine),
            (_, Some(Ok(gamma))) if gamma > 0.0 && gamma <= 1.0 => Ok(Self::Exponential { gamma }),
            (_, Some(_)) => refuse!(
                "gamma must be a number above 0 and at most 1, as in exponential:gamma=0.95"
            ),
            _ => refuse!(
                "there is no schedule `{text}`; there are constant, cosine and exponential:gamma=G"
            ),
        }
    }
}

impl std::fmt::Display for Schedule {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Constant => write!(f, "constant"),
            Self::Cosine => write!(f, "cosine"),
            Self::Exponential { gamma } => write!(f, "exponential:gamma={gamma}"),
        }
    }
}

stored_as_text!(Schedule);
