//! The function that follows each hidden layer.

use burn::tensor::Tensor;
use burn::tensor::activation::{relu, sigmoid};
use serde::{Deserialize, Serialize};

/// What follows each convolution and each hidden dense layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// The hyperbolic tangent.
    #[default]
    Tanh,
    /// `max(x, 0)`
    Relu,
    /// `1 / (1 + exp(-x))`
    Sigmoid,
}

impl Activation {
    pub(crate) const ALL: [Self; 3] = [Self::Tanh, Self::Relu, Self::Sigmoid];

    pub(super) fn forward(self, x: Tensor<2>) -> Tensor<2> {
        match self {
            // Some drivers' tanh overflows to NaN past 44. In f32 it is 1 well before 20.
            Self::Tanh => x.clamp(-20.0, 20.0).tanh(),
            Self::Relu => relu(x),
            Self::Sigmoid => sigmoid(x),
        }
    }
}

crate::text::named_by_serde!(Activation);
