//! What a model is trained to do: its outputs, its loss, and what can be had by guessing.

use crate::data::{Classes, Images};
use burn::tensor::activation::{log_sigmoid, log_softmax};
use burn::tensor::{Int, Tensor, TensorData};
use serde::{Deserialize, Serialize};

/// A model has learned something if its loss is under this fraction of a guess's.
const PLAINLY_LOWER: f64 = 0.99;

/// What a model is trained to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// Give an image's label. The loss is the softmax cross-entropy.
    #[default]
    Classify,
    /// Give the image back. The loss is the sigmoid cross-entropy against its pixels from 0 to 1,
    /// summed over the image.
    Autoencoder,
}

crate::text::named_by_serde!(Task);

impl Task {
    pub(crate) fn outputs(self, size: [usize; 2], classes: Classes) -> usize {
        match self {
            Self::Classify => classes.count(),
            Self::Autoencoder => size[0] * size[1],
        }
    }

    /// Whether an answer is right or wrong, so that there is an accuracy.
    pub fn has_accuracy(self) -> bool {
        self == Self::Classify
    }

    /// Each image's loss as `[batch, 1]`, from the model's `logits` for `batch`.
    pub(crate) fn losses(self, logits: Tensor<2>, batch: &Images, classes: Classes) -> Tensor<2> {
        let (shape, device) = (logits.dims(), logits.device());
        match self {
            Self::Classify => {
                let wanted = batch.labels.iter().map(|label| i32::from(label - classes.first));
                let wanted = TensorData::new(wanted.collect(), [shape[0], 1]);
                -log_softmax(logits, 1).gather(1, Tensor::<2, Int>::from_data(wanted, &device))
            }
            Self::Autoencoder => {
                // −y·ln σ(x) − (1 − y)·ln(1 − σ(x)) is (1 − y)·x − ln σ(x).
                let darkness = batch.pixels.iter().map(|&pixel| f32::from(255 - pixel) / 255.0);
                let darkness =
                    Tensor::<2>::from_data(TensorData::new(darkness.collect(), shape), &device);
                (darkness * logits.clone() - log_sigmoid(logits)).sum_dim(1)
            }
        }
    }

    /// The best that can be done on these `rows` of `images` without looking at any one of them.
    pub(crate) fn chance(self, images: &Images, rows: &[usize]) -> Chance {
        let count = rows.len() as f64;
        let entropy = |share: f64| if share > 0.0 { -share * share.ln() } else { 0.0 };
        match self {
            Self::Classify => {
                let mut counts = [0.0; 256];
                rows.iter().for_each(|&row| counts[usize::from(images.labels[row])] += 1.0);
                let shares = counts.map(|own| own / count);
                let most = shares.into_iter().fold(0.0, f64::max);
                // Three standard errors, but a handful of images must leave room to learn.
                let luck = (3.0 * (most * (1.0 - most) / count).sqrt()).min((1.0 - most) / 4.0);
                let loss = shares.into_iter().map(entropy).sum();
                Chance { loss: Some(loss), accuracy: Some(most + luck) }
            }
            Self::Autoencoder => {
                let mut sums = vec![0u32; images.area()];
                for &row in rows {
                    sums.iter_mut()
                        .zip(images.image(row))
                        .for_each(|(sum, &p)| *sum += u32::from(p));
                }
                let means = sums.into_iter().map(|sum| f64::from(sum) / 255.0 / count);
                let loss = means.map(|mean| entropy(mean) + entropy(1.0 - mean)).sum();
                Chance { loss: Some(loss), accuracy: None }
            }
        }
    }
}

/// What a model scores if it gives every image the same answer: the classes' shares, or for an
/// autoencoder the mean image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Chance {
    /// The lowest loss of any such answer. Formats 1 and 2 do not have it.
    #[serde(rename = "chance_loss", default, skip_serializing_if = "Option::is_none")]
    loss: Option<f64>,
    /// The share of the most common label, and what luck can add to that.
    #[serde(rename = "chance", default, skip_serializing_if = "Option::is_none")]
    accuracy: Option<f64>,
}

impl Chance {
    /// For when only the accuracy is known.
    pub(crate) fn of_accuracy(accuracy: f64) -> Self {
        Self { loss: None, accuracy: Some(accuracy) }
    }

    /// For when only the loss is known.
    pub(crate) fn of_loss(loss: f64) -> Self {
        Self { loss: Some(loss), accuracy: None }
    }

    /// The loss of a guess. If that was not stored, the least that its accuracy allows.
    pub fn loss(self) -> Option<f64> {
        let least =
            |most: f64| (-most * most.ln() - (1.0 - most) * (1.0 - most).ln()).max(-most.ln());
        self.loss.or(self.accuracy.map(least))
    }

    /// Whether a model with this loss and this accuracy has plainly learned something. With one
    /// class there is nothing to learn, and any model passes.
    pub fn is_beaten_by(self, loss: Option<f64>, accuracy: Option<f64>) -> bool {
        let Some(guess) = self.loss().filter(|&guess| guess > 0.0) else { return true };
        loss.is_some_and(|loss| loss < PLAINLY_LOWER * guess)
            || accuracy.zip(self.accuracy).is_some_and(|(own, guess)| own > guess)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chance(task: Task, labels: impl Iterator<Item = usize>) -> Chance {
        let labels = Vec::from_iter(labels.map(|label| label as u8));
        let rows = Vec::from_iter(0..labels.len());
        let pixels = labels.iter().map(|&label| label.saturating_mul(255)).collect();
        task.chance(&Images { size: [1, 1], pixels, labels }, &rows)
    }

    #[test]
    fn an_accuracy_must_pass_the_most_common_label_and_luck() {
        let beats = |count: usize, accuracy| {
            chance(Task::Classify, (0..count).map(|n| n % 10)).is_beaten_by(None, Some(accuracy))
        };
        assert!(!beats(10_000, 0.108) && beats(10_000, 0.11));
        assert!(!beats(10, 0.3) && beats(10, 0.4));
        assert!(chance(Task::Classify, [3, 3].into_iter()).is_beaten_by(Some(0.1), Some(1.0)));
    }

    #[test]
    fn on_a_rare_class_the_loss_shows_learning_that_the_accuracy_hides() {
        for task in [Task::Classify, Task::Autoencoder] {
            let rare = chance(task, (0..1000).map(|n| usize::from(n < 100)));
            assert!((rare.loss().unwrap() - 0.325_083).abs() < 1e-6);
            assert!(rare.is_beaten_by(Some(0.3), Some(0.9)));
            assert!(!rare.is_beaten_by(Some(0.324), Some(0.91)));
        }
        assert!((Chance::of_accuracy(0.9).loss().unwrap() - 0.325_083).abs() < 1e-6);
    }
}
