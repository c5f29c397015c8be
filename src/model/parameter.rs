//! A model's parameters: their names, shapes and roles, and their two layouts.
//!
//! In memory each is a matrix, as burn's `Linear` has it: a weight is `[inputs, outputs]`, with a
//! convolution's filters flattened, and a bias is `[1, outputs]`. Files have PyTorch's layout.

use crate::optim::Role;
use std::sync::Arc;

/// One tensor of a model, without its values.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// `l1.weight`, `l1.bias`, `l2.weight` and so on.
    pub name: String,
    /// As PyTorch has it, with the outputs first.
    pub shape: Vec<usize>,
    /// What it is for.
    pub role: ParameterRole,
}

/// What a parameter is for. Some optimizers treat each role in its own way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParameterRole {
    /// The weight of a convolution or of a hidden dense layer.
    HiddenWeight,
    /// The weight of the last layer.
    OutputWeight,
    /// A bias.
    Bias,
}

impl Parameter {
    /// The names of the weight and the bias of the layer with this `number`, from 1.
    pub(super) fn names(number: usize) -> [String; 2] {
        ["weight", "bias"].map(|part| format!("l{number}.{part}"))
    }

    /// A weight and a bias for each of these weights' shapes.
    pub(super) fn of_layers(shapes: Vec<Vec<usize>>) -> Arc<[Self]> {
        use ParameterRole::*;
        let last = shapes.len();
        let of_layer = |(shape, number): (Vec<usize>, usize)| {
            let [weight, bias] = Self::names(number);
            let bias = Self { name: bias, shape: vec![shape[0]], role: Bias };
            let role = if number == last { OutputWeight } else { HiddenWeight };
            [Self { name: weight, shape, role }, bias]
        };
        shapes.into_iter().zip(1..).flat_map(of_layer).collect()
    }

    /// What a rule is told of it.
    pub(crate) fn for_rule(&self) -> Role {
        let [inputs, outputs] = self.matrix();
        Role {
            shape: [outputs, inputs],
            is_matrix: self.role != ParameterRole::Bias,
            is_hidden_matrix: self.role == ParameterRole::HiddenWeight,
        }
    }

    /// Its rows and columns in memory.
    pub fn matrix(&self) -> [usize; 2] {
        [self.shape[1..].iter().product(), self.shape[0]]
    }
}

/// Turns a matrix with this many `columns` from one layout into the other.
pub fn transposed<T: Copy>(matrix: &[T], columns: usize) -> Vec<T> {
    (0..columns).flat_map(|column| matrix[column..].iter().step_by(columns)).copied().collect()
}
