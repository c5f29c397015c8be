//! What the phases of a step share.

use super::image::ImageLayers;
use crate::data::{Data, Images};
use crate::model::{Activation, Architecture, Layer};
use crate::random::Dropout;
use crate::task::Task;
use fearless_simd::Level;

/// A model from its first dense layer on.
pub struct DenseLayers {
    /// The number of inputs, then each layer's number of outputs.
    pub widths: Vec<usize>,
    /// After each layer: the rate and the mask's number of any dropout.
    dropouts: Vec<Vec<(f64, usize)>>,
    pub activation: Activation,
    pub task: Task,
}

impl DenseLayers {
    pub fn new(architecture: &Architecture, task: Task) -> Self {
        let (_, layers) = architecture.image_and_dense_layers();
        let (mut widths, mut dropouts) = (vec![layers[0].input.len()], Vec::new());
        for run in layers.chunk_by(|_, next| next.weights == 0) {
            widths.push(run[0].output.len());
            dropouts.push(Vec::from_iter(run.iter().filter_map(|own| match own.layer {
                Layer::Dropout(rate) => Some((rate, own.mask)),
                _ => None,
            })));
        }
        Self { widths, dropouts, activation: architecture.activation, task }
    }
}

/// What every task of a step needs. Layers are counted from the first dense one.
pub struct Batch<'a> {
    pub level: Level,
    pub data: &'a Data,
    /// The data's own, or augmented ones.
    pub images: &'a Images,
    pub image_layers: Option<&'a ImageLayers>,
    pub dense: &'a DenseLayers,
    /// For each layer, [inputs, outputs].
    pub weights: Vec<&'a [f32]>,
    pub biases: Vec<&'a [f32]>,
    /// Each image's part of the batch, and the key of the step's masks. `None` when only scoring.
    pub share: Option<f32>,
    pub key: Option<u32>,
}

impl Batch<'_> {
    pub fn activation_after(&self, layer: usize) -> Option<Activation> {
        (layer + 1 < self.weights.len()).then_some(self.dense.activation)
    }

    /// Each with the number of its mask.
    pub fn dropouts_after(&self, layer: usize) -> impl Iterator<Item = (Dropout, usize)> {
        self.dense.dropouts[layer]
            .iter()
            .filter_map(|&(rate, mask)| Some((Dropout::new(rate, self.key?)?, mask)))
    }
}
