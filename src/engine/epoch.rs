//! What is recorded of an epoch and of its steps.

use super::config::TrainConfig;
use serde::{Deserialize, Serialize};

/// A row of `metrics.csv`. A figure is `None` if its set is empty or the task does not have it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// From 1.
    pub epoch: usize,
    /// The mean over the epoch's batches as they came.
    pub train_loss: f64,
    /// The mean loss on the validation set, after the epoch.
    pub val_loss: Option<f64>,
    /// The fraction of the validation set that was answered rightly.
    pub val_accuracy: Option<f64>,
    /// The mean loss on the test set.
    pub test_loss: Option<f64>,
    /// The fraction of the test set that was answered rightly.
    pub test_accuracy: Option<f64>,
    /// Runs that share a GPU's launches share their time equally.
    pub seconds: f64,
}

/// Sums over some images.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub loss: f64,
    pub correct: usize,
}

impl Epoch {
    /// From the sums over the training, validation and test images. The caller times it.
    pub(super) fn new(epoch: usize, totals: &[Totals], config: &TrainConfig) -> Self {
        let counts = config.counts;
        let mean = |sum: f64, part: usize| (counts[part] > 0).then(|| sum / counts[part] as f64);
        let accuracy = |part: usize| {
            mean(totals[part].correct as f64, part).filter(|_| config.task.has_accuracy())
        };
        Self {
            epoch,
            train_loss: totals[0].loss / counts[0] as f64,
            val_loss: mean(totals[1].loss, 1),
            val_accuracy: accuracy(1),
            test_loss: mean(totals[2].loss, 2),
            test_accuracy: accuracy(2),
            seconds: 0.0,
        }
    }

    /// How good it is on validation: its accuracy, or else its loss negated.
    pub(super) fn merit(&self) -> Option<f64> {
        self.val_accuracy.or(self.val_loss.map(|loss| -loss))
    }

    pub(super) fn beats(&self, best: Option<&Self>) -> bool {
        self.merit() > best.and_then(Self::merit)
    }
}

/// The first epoch with the highest validation accuracy, or for an autoencoder the lowest loss.
pub fn best_epoch(history: &[Epoch]) -> Option<&Epoch> {
    history.iter().fold(None, |best, epoch| if epoch.beats(best) { Some(epoch) } else { best })
}

/// One step as `--trace` records it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TracedStep {
    /// From 1, over the whole run.
    pub step: usize,
    /// The batch's mean loss.
    pub loss: f32,
    /// For each parameter: the norms of the gradient before any clipping, of the update, and of
    /// the parameter after it.
    pub norms: Vec<[f32; 3]>,
    /// For each parameter, the values of the rule's `watch` lines. NaN where one was not reached.
    /// Empty if it has none.
    #[serde(default)]
    pub watched: Vec<Vec<f32>>,
}

/// Every step up to 1,024, and then 512 for each doubling, so that a long trace stays small.
pub fn is_traced(step: usize) -> bool {
    step.is_multiple_of(step.div_ceil(1024).next_power_of_two())
}
