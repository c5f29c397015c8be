//! One run: its settings, the training loop, and the folder that it can be resumed from.
//!
//! ```no_run
//! use gradrace::device::Hardware;
//! use gradrace::train::{Run, Settings, Trainer};
//! use std::sync::atomic::AtomicBool;
//!
//! let settings = Settings { optim: "adam:lr=0.003".parse()?, epochs: 5, ..Settings::default() };
//! let mut trainer = Trainer::new(settings.source.load()?, Hardware::cpu(), false)?;
//! let mut run = Run::create("my-run".as_ref(), &settings, &trainer)?;
//! run.train(&mut trainer, &AtomicBool::new(false), |epoch| println!("{epoch:?}"))?;
//! # Ok::<(), gradrace::Error>(())
//! ```

mod checkpoint;
mod learner;
mod memory;
mod record;
mod run;
mod settings;
mod trainer;

pub use learner::Learner;
pub use memory::runs_that_fit;
pub use record::{Epoch, Experiment, Record, SavedRun, Status, best_epoch};
pub use run::Run;
pub use settings::{Difference, Hidden, Settings};
pub use trainer::Trainer;

pub const MODEL: &str = "model.safetensors";
pub const BEST: &str = "best.safetensors";
pub const RECORD: &str = "run.json";
const METRICS: &str = "metrics.csv";
const STATE: &str = "state.safetensors";
