//! `gradrace report`

use super::model::one_of;
use super::output::{note, note_diverted, say, say_json};
use gradrace::compare::{Results, Summary};
use gradrace::report::{PAGE, terminal, write_comparison, write_curves, write_missing_curves};
use gradrace::store::{self, MANIFEST, Record, SavedRun};
use gradrace::train::Metric;
use gradrace::{Result, StoreError};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  gradrace report checkpoints/adam-seed* checkpoints/sgd-seed* --out both"
)]
pub struct Args {
    /// Folders of runs or comparisons
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Where to write [default: the same folder if you name only one, or else a new one under comparisons/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Compare each optimizer only with this one. With `none`, rank them all [default: as in the first comparison]
    #[arg(long, value_name = "SPEC")]
    baseline: Option<String>,
    /// What to compare by [default: the first comparison's, or accuracy, or loss for an autoencoder]
    #[arg(long, value_name = "NAME", value_parser = one_of::<Metric>(METRICS))]
    metric: Option<Metric>,
    /// Measure how long each run needs to reach this value on the validation set [default: as in the first comparison, or chosen from the results]
    #[arg(long, value_name = "X")]
    target: Option<f64>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

pub const METRICS: &[&str] = &["accuracy", "loss", "train-loss"];

pub fn run(args: Args) -> Result<ExitCode> {
    let results = Results::read_as(&args.folders, args.metric, args.target)?;
    let results = args.baseline.iter().try_fold(results, |own, name| own.with_baseline(name))?;
    let out = match (args.out, &args.folders[..]) {
        (Some(out), _) => out,
        (None, [only]) => only.clone(),
        (None, _) => store::fresh_folder("comparisons".as_ref(), "report")?,
    };
    let is_own =
        matches!(&args.folders[..], [only] if only.canonicalize().ok() == out.canonicalize().ok());
    if !is_own && out.join(MANIFEST).exists() {
        return Err(StoreError::HoldsComparison(out).into());
    }
    if is_own && Record::is_in(&out) {
        note_diverted(write_curves(&SavedRun::read(&out)?)?);
    }
    publish(&results, &out, args.json)
}

#[derive(serde::Serialize)]
struct Published<'a> {
    folder: std::borrow::Cow<'a, str>,
    #[serde(flatten)]
    summary: &'a Summary,
}

/// Writes the report's files, and prints its tables and verdict.
pub fn publish(results: &Results, folder: &Path, json: bool) -> Result<ExitCode> {
    let summary = Summary::of(results);
    note_diverted(write_comparison(results, &summary, folder)?);
    if Record::is_in(folder) || folder.join(MANIFEST).exists() {
        write_missing_curves(folder)?;
    }
    if json {
        say_json(&Published { folder: folder.to_string_lossy(), summary: &summary });
    } else {
        say!("{}", terminal(&summary));
    }
    note!("The report is {}", folder.join(PAGE).display());
    Ok(ExitCode::SUCCESS)
}
