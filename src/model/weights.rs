//! A model's numbers on the host: drawn from a seed, or on their way to and from a file.

use super::order::StoredLayer;
use super::parameter::{Parameter, transposed};
use super::tensor_file::Tensors;
use super::{Activation, Architecture, Layer, Layers};
use crate::device::read_failure;
use crate::error::{Result, refuse};
use crate::random::{Random, Stream};
use burn::tensor::{Device, Tensor, TensorData};
use std::sync::Arc;

/// The values of a model's parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    /// Each layer's weight and then its bias, from the input on.
    pub parameters: Arc<[Parameter]>,
    /// For each parameter, its [`matrix`](Parameter::matrix) row by row.
    pub matrices: Vec<Vec<f32>>,
}

impl Weights {
    /// Drawn as in PyTorch's `Linear` and `Conv2d`, but a dense first layer is Xavier-uniform.
    pub(crate) fn initial(parameters: &Arc<[Parameter]>, seed: u64) -> Self {
        let (mut random, mut matrices) = (Random::new(seed, Stream::Weights), Vec::new());
        for (index, [weight, _]) in parameters.as_chunks().0.iter().enumerate() {
            let [inputs, outputs] = weight.matrix();
            let usual = (1.0 / inputs as f64).sqrt();
            let xavier = (6.0 / (inputs + outputs) as f64).sqrt();
            let bound = if index == 0 && weight.shape.len() == 2 { xavier } else { usual };
            for (count, bound) in [(inputs * outputs, bound), (outputs, usual)] {
                matrices.push((0..count).map(|_| random.uniform(-bound, bound) as f32).collect());
            }
        }
        Self { parameters: parameters.clone(), matrices }
    }

    /// Reads one matrix for each of `parameters` back from a device.
    pub(crate) fn read(
        parameters: &Arc<[Parameter]>,
        tensors: impl IntoIterator<Item = Tensor<2>>,
    ) -> Result<Self> {
        let matrices = tensors.into_iter().map(read_floats).collect::<Result<_>>()?;
        Ok(Self { parameters: parameters.clone(), matrices })
    }

    pub(crate) fn tensors(&self, device: &Device) -> Vec<Tensor<2>> {
        let data = |(parameter, values): (&Parameter, &Vec<f32>)| {
            Tensor::from_data(TensorData::new(values.clone(), parameter.matrix()), device)
        };
        self.parameters.iter().zip(&self.matrices).map(data).collect()
    }

    /// Every value, parameter by parameter.
    pub fn values(&self) -> impl Iterator<Item = f32> {
        self.matrices.iter().flatten().copied()
    }

    pub(crate) fn is_finite(&self) -> bool {
        // With no early way out, the loop is vectorised.
        self.values().fold(true, |so_far, value| so_far & value.is_finite())
    }

    /// The model's number of outputs.
    pub(crate) fn outputs(&self) -> usize {
        self.parameters[self.parameters.len() - 1].shape[0]
    }

    /// The hidden layers as far as the shapes tell them: with no pooling, padding or dropout.
    pub(crate) fn layers(&self) -> Result<Layers> {
        let layer = |[weight, _]: &[Parameter; 2]| match weight.shape[..] {
            [channels, _, kernel, _] => Layer::Conv { channels, kernel, same: false }.to_string(),
            _ => weight.shape[0].to_string(),
        };
        let hidden = Vec::from_iter(
            self.parameters[..self.parameters.len() - 2].as_chunks().0.iter().map(layer),
        );
        if hidden.is_empty() { Ok(Layers::default()) } else { hidden.join("-").parse() }
    }

    /// Whether they are those of a model with these hidden `layers`, on images of `size`.
    pub(crate) fn fit(&self, layers: &Layers, size: [usize; 2]) -> bool {
        Architecture::new(layers, Activation::default(), 0.0, size, self.outputs())
            .is_ok_and(|own| own.parameters == self.parameters)
    }

    /// Adds each parameter in PyTorch's layout, with `prefix` before its name.
    pub(crate) fn store(&self, prefix: &str, tensors: &mut Tensors) {
        for (Parameter { name, shape, .. }, values) in self.parameters.iter().zip(&self.matrices) {
            tensors
                .insert(format!("{prefix}{name}"), (shape.clone(), transposed(values, shape[0])));
        }
    }

    /// Reads what [`store`](Self::store) added. `None` if that is not there or not whole.
    pub(crate) fn load(prefix: &str, tensors: &Tensors) -> Option<Self> {
        let get = |name: &str| tensors.get(&format!("{prefix}{name}"));
        let weights = (1..).map_while(|number| get(&Parameter::names(number)[0]));
        let weights = weights.take_while(|(shape, values)| shape.len() > 1 && !values.is_empty());
        let parameters = Parameter::of_layers(weights.map(|(shape, _)| shape.clone()).collect());
        let matrix = |parameter: &Parameter| {
            let (_, values) = get(&parameter.name).filter(|own| own.0 == parameter.shape)?;
            Some(transposed(values, parameter.matrix()[0]))
        };
        let matrices: Vec<_> = parameters.iter().map(matrix).collect::<Option<_>>()?;
        (!matrices.is_empty()).then_some(Self { parameters, matrices })
    }

    /// From the layers of a PyTorch file. A layer with no bias gets one of zeros.
    pub(super) fn of_stored_layers(layers: &[StoredLayer]) -> Self {
        let (mut shapes, mut matrices) = (Vec::new(), Vec::new());
        for (&StoredLayer { shape, outputs, weight, bias, .. }, number) in layers.iter().zip(1..) {
            let mut own = [
                transposed(weight, weight.len() / outputs),
                bias.map_or(vec![0.0; outputs], Vec::from),
            ];
            // A single output is the log odds of class 1, so an output of 0 for class 0 goes before it.
            if number == layers.len() && outputs == 1 {
                own = own.map(|values| values.iter().flat_map(|&value| [0.0, value]).collect());
            }
            shapes.push([&[own[1].len()], &shape[1..]].concat());
            matrices.extend(own);
        }
        Self { parameters: Parameter::of_layers(shapes), matrices }
    }

    /// Makes a model for sideways images into one for upright images.
    pub(crate) fn turn_upright(&mut self) -> Result<()> {
        let mut channels = 1;
        // Each filter, and the first dense layer, has a square of rows for each channel.
        for (parameter, weight) in self.parameters.iter().zip(&mut self.matrices).step_by(2) {
            let [inputs, outputs] = parameter.matrix();
            let (area, side) = (inputs / channels, (inputs / channels).isqrt());
            if side * side != area {
                refuse!(orientation: "can be sideways only for a model of square images");
            }
            let row = |at: usize| {
                &weight[(at / area * area + at % side * side + at % area / side) * outputs..]
                    [..outputs]
            };
            (*weight, channels) = ((0..inputs).flat_map(row).copied().collect(), outputs);
        }
        Ok(())
    }
}

/// Reads a tensor back from its device.
pub fn read_floats<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    tensor.try_into_data().map_err(read_failure)?.try_into_vec().map_err(read_failure)
}
