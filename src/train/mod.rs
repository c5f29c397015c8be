//! Training, in memory: a run's settings, and the epochs of one run or of many.
//!
//! ```no_run
//! use gradrace::train::{Settings, train};
//!
//! let settings = Settings { optim: "adam:lr=0.003".parse()?, epochs: 5, ..Settings::default() };
//! let trained = train(&settings, |epoch| println!("{epoch:?}"))?;
//! println!("{:?} after {} epochs", trained.status, trained.history.len());
//! # Ok::<(), gradrace::Error>(())
//! ```
//!
//! [`store::Run`](crate::store::Run) does the same in a folder that it can resume from.

mod checkpoint;
mod choice;
mod epochs;
mod experiment;
mod init;
mod memory;
mod metric;
mod trained;
mod trainer;
mod workers;

#[cfg(feature = "wgpu")]
pub use crate::engine::time_gpu;
pub use crate::engine::{Divergence, Epoch, TracedStep, best_epoch};
pub use crate::settings::{Arrangement, Setting, Settings};
pub use crate::task::{Chance, Task};
pub use checkpoint::Status;
pub(crate) use checkpoint::{Checkpoint, CheckpointSink};
pub use experiment::{Difference, Experiment};
pub use metric::Metric;
pub use trained::{Trained, train};
pub use trainer::Trainer;
pub(crate) use workers::on_threads;
