//! A model as a burn module.

use super::{Architecture, Layer, Weights};
use crate::error::Result;
use crate::random::Dropout;
use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor, TensorData};
use std::sync::Arc;

/// An [`Architecture`] with its weights on a device.
#[derive(Module, Debug)]
pub struct Network {
    /// A [`matrix`](super::Parameter::matrix) for each of the architecture's parameters.
    pub parameters: Vec<Param<Tensor<2>>>,
    #[module(skip)]
    pub(crate) architecture: Arc<Architecture>,
}

/// Which dropout masks a training step uses.
#[derive(Clone, Copy)]
pub struct Masks {
    /// From [`Dropout::key`].
    pub key: u32,
    /// The place of the first image in its batch.
    pub first_image: usize,
}

impl Network {
    /// # Panics
    /// If the weights do not have the architecture's shapes.
    pub fn new(architecture: Arc<Architecture>, weights: &Weights, device: &Device) -> Self {
        assert_eq!(architecture.parameters, weights.parameters, "the weights are another model's");
        let parameters = weights.tensors(device).into_iter().map(Param::from_tensor).collect();
        Self { parameters, architecture }
    }

    /// From standardised images `[batch, pixels]` to logits `[batch, outputs]`, with no dropout.
    pub fn forward(&self, images: Tensor<2>) -> Tensor<2> {
        self.forward_with(images, None)
    }

    pub(crate) fn forward_with(&self, mut x: Tensor<2>, masks: Option<Masks>) -> Tensor<2> {
        let mut parameters = self.tensors().peekable();

        for own in &self.architecture.layers {
            x = own.layer.forward(own.input, x, || parameters.next().expect("the shapes match"));
            if own.weights > 0 && parameters.peek().is_some() {
                x = self.architecture.activation.forward(x);
            } else if let (Layer::Dropout(rate), Some(masks)) = (own.layer, masks) {
                x = masks.apply(x, rate, own.mask);
            }
        }
        x
    }

    pub(crate) fn tensors(&self) -> impl Iterator<Item = Tensor<2>> {
        self.parameters.iter().map(Param::val)
    }

    /// Reads the parameters back from their device. Fails if the device is lost.
    pub fn weights(&self) -> Result<Weights> {
        Weights::read(&self.architecture.parameters, self.tensors())
    }
}

impl Masks {
    fn apply(self, x: Tensor<2>, rate: f64, number: usize) -> Tensor<2> {
        let Some(dropout) = Dropout::new(rate, self.key) else { return x };
        let shape @ [count, width] = x.dims();
        let images = self.first_image..self.first_image + count;
        let factors = images.flat_map(|image| (0..width).map(dropout.mask(number, image)));
        let factors = Tensor::from_data(TensorData::new(factors.collect(), shape), &x.device());
        x * factors
    }
}
