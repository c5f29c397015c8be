//! One test program, since each would have to link burn.

mod class_folders;
mod compare;
mod divergence;
mod eval;
#[cfg(unix)]
mod format_2;
#[cfg(feature = "wgpu")]
mod gpu;
mod grids;

mod landscape;
mod layers;
mod library;
mod model_files;

mod numpy;

mod pictures;
mod play;
mod preparation;
mod pytorch;
#[expect(dead_code, reason = "the tests take only seeded numbers from it")]
#[path = "../../src/random.rs"]
mod random;
mod readers;
mod report;
#[cfg(unix)]
mod resume;

mod rules;
#[cfg(unix)]
mod store;
mod suite;
mod support;
mod train;
mod tuning;
mod verdicts;
