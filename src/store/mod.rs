//! Folders that lose nothing: a run's, which it can be resumed from, and those that are drawn into.
//!
//! ```no_run
//! use gradrace::device::Hardware;
//! use gradrace::store::Run;
//! use gradrace::train::{Settings, Trainer};
//! use std::sync::atomic::AtomicBool;
//!
//! let settings = Settings { optim: "adam:lr=0.003".parse()?, epochs: 5, ..Settings::default() };
//! let trainer = Trainer::new(settings.source.load()?, Hardware::cpu(), false)?;
//! let mut run = Run::create("my-run".as_ref(), &settings, &trainer)?;
//! run.train(&trainer, &AtomicBool::new(false), |epoch| println!("{epoch:?}"))?;
//! # Ok::<(), gradrace::Error>(())
//! ```

mod checkpoint;
mod drawings;
mod folder;
pub(crate) mod format_1;
pub(crate) mod names;
mod record;
mod run;
mod saved;

pub use crate::files::fresh_folder;
pub use drawings::Diverted;
pub(crate) use drawings::{Drawing, draw};
pub use folder::comparison_around;
pub(crate) use folder::{Folder, require_vacant};
pub use names::{BEST, MANIFEST, MODEL, RECORD};
pub(crate) use record::require_same;
pub use record::{Record, reload};
pub(crate) use run::OpenedBy;
pub use run::Run;
pub use saved::SavedRun;
pub(crate) use saved::run_folders;
