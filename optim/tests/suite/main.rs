//! One test program, since each would have to link burn.

mod matrices;
mod modules;
mod optimizers;
mod rule_files;
mod specs;
mod support;
