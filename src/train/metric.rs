//! What runs are compared by.

use crate::engine::Epoch;
use crate::error::{Result, refuse};
use crate::task::{Chance, Task};
use crate::text::{percent, significant};
use serde::{Deserialize, Serialize};

/// A number that says how good an epoch is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
    /// The fraction of held-out images that get the right label.
    #[default]
    Accuracy,
    /// The loss on held-out images.
    Loss,
    /// The loss on the training images.
    TrainLoss,
}

crate::text::named_by_serde!(Metric);

impl Metric {
    /// The metric that was `asked` for, or else accuracy if all of `tasks` have one, or else the loss.
    pub(crate) fn for_tasks(
        asked: Option<Self>,
        mut tasks: impl Iterator<Item = Task>,
    ) -> Result<Self> {
        match (asked, tasks.all(Task::has_accuracy)) {
            (Some(Self::Accuracy), false) => {
                refuse!(metric: "cannot be accuracy for an autoencoder; use loss or train-loss")
            }
            (None, false) => Ok(Self::Loss),
            _ => Ok(asked.unwrap_or_default()),
        }
    }

    /// Its value for choosing an epoch or a setting. That is never on the test set.
    pub fn on_validation(self, epoch: &Epoch) -> Option<f64> {
        match self {
            Self::Accuracy => epoch.val_accuracy,
            Self::Loss => epoch.val_loss,
            Self::TrainLoss => Some(epoch.train_loss),
        }
    }

    /// Its value on the test set. The training loss has none.
    pub fn on_test(self, epoch: &Epoch) -> Option<f64> {
        match self {
            Self::Accuracy => epoch.test_accuracy,
            Self::Loss => epoch.test_loss,
            Self::TrainLoss => None,
        }
    }

    /// `value` with the sign that makes more better. The same call turns it back.
    pub fn merit(self, value: f64) -> f64 {
        if self == Self::Accuracy { value } else { -value }
    }

    /// How far `value` is from perfect: the fraction of errors, or the loss.
    pub fn shortfall(self, value: f64) -> f64 {
        if self == Self::Accuracy { 1.0 - value } else { value }
    }

    /// What a failed run counts as: an accuracy of 0, or the loss of a guess.
    pub fn of_failure(self, chance: Chance) -> f64 {
        if self == Self::Accuracy { 0.0 } else { chance.loss().unwrap_or_default() }
    }

    /// [`of_failure`](Self::of_failure) in words.
    pub fn failure_text(self) -> &'static str {
        if self == Self::Accuracy { "0%" } else { "the loss of a model that has learned nothing" }
    }

    /// The first epoch with the best value [`on_validation`](Self::on_validation).
    pub fn best_epoch(self, history: &[Epoch]) -> Option<&Epoch> {
        let merit = |epoch: &Epoch| self.on_validation(epoch).map(|value| self.merit(value));
        let scored = history.iter().filter(|epoch| merit(epoch).is_some());
        scored.reduce(|best, epoch| if merit(epoch) > merit(best) { epoch } else { best })
    }

    /// [`best_epoch`](Self::best_epoch) in words.
    pub fn best_epoch_text(self) -> &'static str {
        if self == Self::TrainLoss {
            "the epoch where it is lowest"
        } else {
            "the best validation epoch"
        }
    }

    /// `accuracy` or `loss`.
    pub fn noun(self) -> &'static str {
        if self == Self::Accuracy { "accuracy" } else { "loss" }
    }

    /// Its name on the `set`, such as `test accuracy`. The training loss has one set only.
    pub fn on(self, set: &str) -> String {
        format!("{} {}", if self == Self::TrainLoss { "training" } else { set }, self.noun())
    }

    /// A value for people, such as `96.40%` or `0.1183`.
    pub fn format(self, value: f64) -> String {
        if self == Self::Accuracy { percent(value) } else { significant(value, 4) }
    }

    /// A value that was chosen to be round, such as `96.4%` or `0.12`.
    pub fn format_round(self, value: f64) -> String {
        if self == Self::Accuracy {
            format!("{}%", (1e4 * value).round() / 100.0)
        } else {
            value.to_string()
        }
    }

    /// A difference for people. For accuracy it is in points.
    pub fn format_gap(self, gap: f64) -> String {
        if self == Self::Accuracy { format!("{:.2}", 100.0 * gap) } else { significant(gap, 2) }
    }

    /// What follows a [difference](Self::format_gap) in a sentence.
    pub fn gap_unit(self) -> &'static str {
        if self == Self::Accuracy { " points" } else { "" }
    }
}
