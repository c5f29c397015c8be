//! What the phases of a step share.

use crate::data::Data;
use crate::model::Activation;
use crate::random::Dropout;
use fearless_simd::Level;

/// What every task of a step needs.
pub struct Batch<'a> {
    pub level: Level,
    pub data: &'a Data,
    pub activation: Activation,
    /// The number of inputs, then each layer's number of outputs.
    pub widths: &'a [usize],
    /// For each layer, [inputs, outputs].
    pub weights: Vec<&'a [f32]>,
    pub biases: Vec<&'a [f32]>,
    /// Each image's part of the batch. None when only scoring.
    pub share: Option<f32>,
    pub dropout: Option<Dropout>,
}

impl Batch<'_> {
    pub fn activation_after(&self, layer: usize) -> Option<Activation> {
        (layer + 1 < self.weights.len()).then_some(self.activation)
    }
}
