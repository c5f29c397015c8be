//! The command's side of `gradrace.compare(problem=function)` in Python.

use super::output::say_json;
use gradrace::compare::{Comparison, FunctionPhase, FunctionRun};
use gradrace::{At, Result};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Prints the runs to make now, or if there are none the summary.
pub fn next_phase(comparison: &Comparison, folder: &Path) -> Result<ExitCode> {
    match comparison.next_phase(folder)? {
        FunctionPhase::Done(results) => return super::report::publish(&results, folder, true),
        FunctionPhase::Runs(runs, later) => {
            say_json(&json!({ "folder": folder.to_string_lossy(), "runs": runs, "later": later }))
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Stores the run in `file`, which is one of those with its epochs added.
pub fn record(file: PathBuf) -> Result<ExitCode> {
    let run: FunctionRun = serde_json::from_slice(&std::fs::read(&file).at(&file)?).at(&file)?;
    run.store().map(|_| ExitCode::SUCCESS)
}
