//! What the host's training loop needs of a backend: a batch's scores and gradients.

use crate::error::Result;
use crate::model::Network;
use burn::tensor::Tensor;
use std::ops::Range;

/// How the network did on one image. For an autoencoder only the loss has a meaning.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImageScore {
    pub loss: f32,
    /// The probability of the predicted class.
    pub probability: f32,
    /// The network's largest output.
    pub predicted: u8,
    pub correct: bool,
}

/// Runs a network on a data set.
///
/// Ranges are positions in the order given to [`begin`](Self::begin), and come one after another.
/// Nothing is read back until [`scores`](Self::scores), so a device never waits for the host
/// within an epoch.
pub trait Gradients: Send {
    /// Starts an epoch over the images `order`.
    fn begin(&mut self, order: Vec<usize>);

    /// Scores `batch`, with the dropout masks and any augmentation of `mask_key`, and gives the gradient of its mean
    /// loss for each parameter.
    fn gradients(
        &mut self,
        network: &Network,
        batch: Range<usize>,
        mask_key: u32,
    ) -> Vec<Tensor<2>>;

    fn score(&mut self, network: &Network, positions: Range<usize>);

    /// One for each position that has been scored.
    fn scores(&mut self) -> Result<&[ImageScore]>;
}

/// `range` in consecutive pieces of `size`, the last perhaps shorter.
pub fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    range.clone().step_by(size).map(move |start| start..range.end.min(start.saturating_add(size)))
}
