//! Optimizers with PyTorch's formulas, for any burn model.
//!
//! Each is a [`Rule`]: a pure function from a weight, its gradient and its state to their next
//! values, written once and run on SIMD lanes, in a GPU kernel, on plain tensors and in `f64`.
//!
//! ```
//! use burn::optim::ModuleOptimizer;
//! use gradrace::optim::{Adam, Rule};
//!
//! let optimizer = ModuleOptimizer::from(Adam { beta2: 0.99, ..Adam::default() }.optimizer());
//! // In the training loop: model = optimizer.step(0.001, model, gradients);
//! ```

/// The conversions through which serde stores a type as the text that it parses and displays.
macro_rules! stored_as_text {
    ($type:ty) => {
        impl TryFrom<String> for $type {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    };
}

mod adadelta;
mod adagrad;
mod adam;
mod adamw;
mod optimizer;
mod rmsprop;
mod rule;
mod schedule;
mod sgd;
mod spec;

pub use adadelta::Adadelta;
pub use adagrad::Adagrad;
pub use adam::Adam;
pub use adamw::AdamW;
pub use optimizer::{RuleOptimizer, State};
pub use rmsprop::RmsProp;
pub use rule::{Rule, Step, Value};
pub use schedule::Schedule;
pub use sgd::Sgd;
pub use spec::Spec;

/// The optimizers that a [`Spec`] can name, each with its default learning rate.
const NAMED: &[spec::Named] = &[
    spec::named::<Sgd, _>("sgd", 0.1),
    spec::named::<Adagrad, _>("adagrad", 0.01),
    spec::named::<RmsProp, _>("rmsprop", 0.001),
    spec::named::<Adadelta, _>("adadelta", 1.0),
    spec::named::<Adam, _>("adam", 0.001),
    spec::named::<AdamW, _>("adamw", 0.001),
];
