//! A saved model at work on images.

mod calibration;
mod candidate;
mod classifier;
mod evaluation;
mod init;
mod input;
mod prediction;
mod usage;

pub use calibration::{Calibration, Evidence};
pub use classifier::Classifier;
pub use evaluation::Evaluation;
pub use input::Strictness;
pub use prediction::Prediction;
pub use usage::{Assumptions, CalibrationSet, Orientation, Usage};
