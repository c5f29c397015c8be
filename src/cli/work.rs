//! `gradrace work`

use super::compute::{Compute, Work};
use super::output::note;
use super::progress::ProgressView;
use super::signals::{INTERRUPTED, stop_flag};
use gradrace::Result;
use gradrace::compare::JobBatch;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// The file that `compare --plan` wrote
    plan: PathBuf,
    /// Which of its jobs to run, counted from 1
    part: NonZeroUsize,
    #[command(flatten)]
    compute: Compute,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (stop, part) = (stop_flag()?, JobBatch::read(&args.plan, args.part)?);
    let work = Work {
        settings: part.settings(),
        runs: part.runs(),
        recorded: None,
        began_on: Some(part.arithmetic),
    };
    let has_ended = args.compute.run(&work, |trainer, hardware| {
        note!("{hardware}");
        let progress = ProgressView::new(part.metric);
        part.run(trainer, &stop, |event| progress.show(event))
    })?;
    if !has_ended {
        note!(advice: "Interrupted. The work so far is saved, and the same command resumes it.");
        return Ok(ExitCode::from(INTERRUPTED));
    }
    Ok(ExitCode::SUCCESS)
}
