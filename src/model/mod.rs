//! Models. [`Layers`] fitted to some data are an [`Architecture`], which has a list of named
//! [`Parameter`]s. [`Weights`] holds their values, and a [`Network`] is both on a device.

mod activation;
mod architecture;
mod file;
mod layer;
mod network;
mod order;
mod parameter;
pub(crate) mod tensor_file;
mod weights;

pub use activation::Activation;
pub use architecture::Architecture;
pub(crate) use architecture::{FittedLayer, Mlp};
pub use file::{Description, ModelFile};
pub use layer::{Layer, Layers};
pub(crate) use network::Masks;
pub use network::Network;
pub(crate) use order::Order;
pub(crate) use parameter::transposed;
pub use parameter::{Parameter, ParameterRole};
pub use weights::Weights;
pub(crate) use weights::read_floats;
