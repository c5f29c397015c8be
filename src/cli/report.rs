//! `gradrace report`

use super::output::{note, say, say_json};
use gradrace::compare::{MANIFEST, Results, Summary};
use gradrace::report::{PAGE, Table, write_comparison, write_curves};
use gradrace::train::{RECORD, SavedRun};
use gradrace::{Error, Result, files};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  gradrace report checkpoints/adam-seed* checkpoints/sgd-seed* --out adam-or-sgd"
)]
pub struct Args {
    /// Folders of runs or comparisons
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Where to write [default: the folder itself if there is one, else a new one under comparisons/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The validation accuracy to time the runs to [default: the first comparison's, or 0.96]
    #[arg(long, value_name = "FRACTION")]
    target: Option<f64>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut results = Results::read(&args.folders)?;
    results.target = gradrace::compare::checked_target(args.target.unwrap_or(results.target))?;
    let out = match (args.out, &args.folders[..]) {
        (Some(out), _) => out,
        (None, [only]) => only.clone(),
        (None, _) => files::fresh_folder("comparisons".as_ref(), "report")?,
    };
    let is_own =
        matches!(&args.folders[..], [only] if only.canonicalize().ok() == out.canonicalize().ok());
    if !is_own && out.join(MANIFEST).exists() {
        return Err(Error::Failed(format!(
            "{} holds a comparison, whose report this would replace; give --out another folder",
            out.display()
        )));
    }
    if is_own && out.join(RECORD).exists() {
        write_curves(&SavedRun::read(&out)?, &out)?;
    }
    publish(&results, &out, args.json)
}

/// Writes the report's files, and prints its tables and verdict.
pub fn publish(results: &Results, folder: &Path, json: bool) -> Result<ExitCode> {
    let summary = Summary::of(results);
    write_comparison(results, &summary, folder)?;
    if json {
        say_json(&summary);
    } else {
        Table::all(&summary).iter().for_each(|table| say!("{}\n", table.terminal()));
        summary.notes.iter().for_each(|text| say!("Note: {text}"));
        say!("{}", summary.verdict);
    }
    note!("The report is {}", folder.join(PAGE).display());
    Ok(ExitCode::SUCCESS)
}
