//! A model's layers, fitted to a size of image and a number of outputs.

use super::layer::{Layer, Layers, Shape};
use super::{Activation, Parameter};
use crate::error::{Result, refuse};
use crate::task::Task;
use std::sync::Arc;

/// Everything about a model but its weights.
#[derive(Clone, Debug, PartialEq)]
pub struct Architecture {
    pub(crate) layers: Vec<FittedLayer>,
    pub(crate) activation: Activation,
    pub(crate) parameters: Arc<[Parameter]>,
}

/// A layer with its shapes.
#[derive(Clone, Debug, PartialEq)]
pub struct FittedLayer {
    pub layer: Layer,
    /// Its place in the text of the layers, from 1.
    number: usize,
    pub input: Shape,
    pub output: Shape,
    /// The size of its weight, or 0 if it has none.
    pub weights: usize,
    /// For dropout, the number of its mask: that of the layer with weights before it, and in the high
    /// bits its place among several after that layer.
    pub mask: usize,
}

/// A multilayer perceptron: dense layers alone, with one rate of dropout after every hidden layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Mlp {
    /// The number of inputs, then each layer's number of outputs.
    pub widths: Vec<usize>,
    pub task: Task,
    pub dropout: f64,
}

impl Architecture {
    /// `hidden` on grey images of `size`, and then a dense layer with this many `outputs`.
    /// `dropout` is a rate to apply after each hidden layer that has weights.
    ///
    /// # Errors
    /// If a layer cannot take what the one before it gives. The error names that layer.
    pub fn new(
        hidden: &Layers,
        activation: Activation,
        dropout: f64,
        size: [usize; 2],
        outputs: usize,
    ) -> Result<Self> {
        let with_dropout = hidden.iter().zip(1..).flat_map(|(&layer, number)| {
            let has_weights = matches!(layer, Layer::Conv { .. } | Layer::Dense(_));
            let dropout = has_weights.then_some((Layer::Dropout(dropout), number));
            std::iter::once((layer, number)).chain(dropout)
        });
        let all = with_dropout.chain([(Layer::Dense(outputs), hidden.len() + 1)]);
        let (mut input, mut layers) = (Shape { channels: 1, size: Some(size) }, Vec::new());
        let (mut shapes, mut repeats) = (Vec::new(), 0);
        for (layer, number) in all.filter(|(layer, _)| *layer != Layer::Dropout(0.0)) {
            let output = match layer.output(input) {
                Ok(output) => output,
                Err(cause) => refuse!(model: "cannot have {layer} as layer {number}: {cause}"),
            };
            let shape = layer.weight_shape(input);
            let weights =
                shape.as_ref().map_or(0, |own| own.iter().copied().fold(1, usize::saturating_mul));
            shapes.extend(shape);
            let mask = ((shapes.len() as u32).wrapping_sub(1) ^ (repeats << 16)) as usize;
            repeats = if weights > 0 {
                0
            } else {
                repeats + u32::from(matches!(layer, Layer::Dropout(_)))
            };
            layers.push(FittedLayer { layer, number, input, output, weights, mask });
            input = output;
        }
        Ok(Self { layers, activation, parameters: Parameter::of_layers(shapes) })
    }

    /// Each layer's weight and then its bias, from the input on.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The layers before the first dense one, and the rest.
    pub(crate) fn image_and_dense_layers(&self) -> (&[FittedLayer], &[FittedLayer]) {
        self.layers.split_at(self.layers.partition_point(|own| own.output.size.is_some()))
    }

    /// The same model in the form that a GPU's cohorts take, if it has that form.
    pub(crate) fn as_mlp(&self, task: Task) -> Option<Mlp> {
        let dropout = match self.layers.get(1).map(|second| second.layer) {
            Some(Layer::Dropout(rate)) => rate,
            _ => 0.0,
        };
        let mut widths = vec![self.layers[0].input.len()];
        for group in self.layers.chunks(if dropout > 0.0 { 2 } else { 1 }) {
            let Layer::Dense(units) = group[0].layer else { return None };
            if group.get(1).is_some_and(|next| next.layer != Layer::Dropout(dropout)) {
                return None;
            }
            widths.push(units);
        }
        Some(Mlp { widths, task, dropout })
    }

    pub(crate) fn weight_count(&self) -> f64 {
        self.layers.iter().map(|layer| layer.weights as f64).sum()
    }

    /// The multiply-adds of one image's forward pass, for each layer that has weights.
    pub(crate) fn multiply_adds(&self) -> impl Iterator<Item = f64> {
        let places = |layer: &FittedLayer| (layer.output.len() / layer.output.channels) as f64;
        let weighted = self.layers.iter().filter(|layer| layer.weights > 0);
        weighted.map(move |layer| layer.weights as f64 * places(layer))
    }

    /// The most values that any layer gets or gives for one image.
    pub(crate) fn widest(&self) -> usize {
        self.layers.iter().map(|own| own.input.len().max(own.output.len())).max().unwrap_or(1)
    }
}

impl std::fmt::Display for FittedLayer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "layer {} ({})", self.number, self.layer)
    }
}

impl std::fmt::Display for Architecture {
    /// Such as `784 → 50 → 10, tanh`.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.layers[0] {
            FittedLayer {
                layer: Layer::Conv { .. } | Layer::Pool(_),
                input: Shape { size: Some([height, width]), .. },
                ..
            } => write!(f, "{width}×{height}")?,
            first => write!(f, "{}", first.input.len())?,
        }
        self.layers.iter().try_for_each(|own| write!(f, " → {}", own.layer))?;
        if self.parameters.len() > 2 { write!(f, ", {}", self.activation) } else { Ok(()) }
    }
}
