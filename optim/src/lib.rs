//! Optimizers with PyTorch's formulas, for any burn model.
//!
//! Each is a [`Rule`]: a pure function from a weight, its gradient and its state to their next
//! values. It is written once, and runs on any backend's tensors, on vector lanes, in `f64`, and as
//! a [`Formula`] for kernels of your own.
//!
//! ```
//! use burn::optim::ModuleOptimizer;
//! use gradrace_optim::{Adam, Rule};
//!
//! let optimizer = ModuleOptimizer::from(Adam { beta2: 0.99, ..Adam::default() }.optimizer());
//! // In the training loop: model = optimizer.step(0.001, model, gradients);
//! ```
//!
//! A [`Spec`] gives the same from text, such as `adam:beta2=0.99`, or from a rule file.

#![deny(missing_docs)]

#[cfg(feature = "decompositions")]
mod decompositions;
mod error;
mod fault;
#[cfg(feature = "flex")]
pub mod flex;
mod forms;
pub mod formula;
mod key;
mod model;
mod notation;
mod optimizer;
mod plain;
mod plan;
#[cfg(feature = "flex")]
mod probe;
mod pytorch;
mod rule;
mod rule_file;
mod rules;
mod scalar;
mod schedule;
mod spec;
mod state;
mod text;
mod trace;
mod value;

pub use error::{Error, Result};
pub use fault::Fault;
pub use forms::Step;
pub use formula::Formula;
pub use key::{Key, Scale, SearchRange};
pub use model::ModelOptimizer;
pub use optimizer::{RuleOptimizer, StepInput};
pub use plan::Role;
pub use rule::{Of, Rule};
pub use rules::*;
pub use schedule::{Progress, Schedule, Warmup};
pub use spec::{Method, Spec, StoredSpec};
pub use state::{AnyRule, Kind, State};
pub use value::Value;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
