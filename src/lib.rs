//! Trains a small network on MNIST with [burn], with optimizers that equal PyTorch's, and compares
//! them fairly.
//!
//! - [`optim`] has the optimizers, for any burn model.
//! - [`train`] makes one run in memory, [`store`] keeps it in a folder, [`compare`] makes many, and
//!   [`report`] draws their results.
//! - [`classify`] puts a saved model to work on [`data`] and on a [`picture`].
//! - [`landscape`] races the same optimizers over test functions, and [`play`] serves the playground.
//! - [`check`] says whether two rules are the same.

#![deny(missing_docs)]

pub mod check;
pub mod classify;
pub mod compare;
pub mod data;
pub mod device;
mod engine;
mod error;
mod files;
pub mod landscape;
pub mod model;
pub mod picture;
pub mod play;
mod random;
pub mod report;
mod settings;
pub mod store;
mod task;
mod text;
pub mod train;

pub use error::{At, DeviceError, Error, Result, StoreError};
pub use gradrace_optim as optim;
