//! `gradrace export`

use super::options::spec_help;
use super::output::{note, say, say_json};
use gradrace::compare::{Results, Summary};
use gradrace::optim::Spec;
use gradrace::store::Record;
use gradrace::{Error, Result};
use std::path::Path;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = spec_help("  gradrace export mine.rule:lr=0.003 > mine.py
  gradrace export comparisons/mine.rule-adamw > best.py"))]
pub struct Args {
    /// An optimizer, or the folder of a run or a comparison. From a comparison, the best optimizer is taken, with its tuned settings
    #[arg(value_name = "SPEC|DIR")]
    source: String,
    /// Print a JSON object with the code
    #[arg(long)]
    json: bool,
}

pub fn run(Args { source, json }: Args) -> Result<ExitCode> {
    let spec = match source.parse::<Spec>() {
        Err(_) if Path::new(&source).is_dir() => of_folder(source.as_ref())?,
        spec => spec?,
    };
    let code = spec.to_pytorch().ok_or_else(|| {
        Error::Failed(format!(
            "{} is written in Rust in another program, so it cannot be exported",
            spec.name()
        ))
    })?;
    if json {
        say_json(&serde_json::json!({ "optim": spec, "code": code }))
    } else {
        say!("{}", code.trim_end())
    }
    Ok(ExitCode::SUCCESS)
}

fn of_folder(folder: &Path) -> Result<Spec> {
    if Record::is_in(folder) {
        return Ok(Record::read(folder)?.settings().optim.clone());
    }
    let summary = Summary::of(&Results::read(&[folder.into()])?);
    let winner = summary
        .winner
        .clone()
        .ok_or_else(|| Error::Failed(format!("every run in {} failed", folder.display())))?;
    let place = if summary.problems.len() > 1 {
        format!(", with its settings for {}", summary.problems[0].problem)
    } else {
        String::new()
    };
    note!("This is {}{place}. {}", winner.optim, summary.verdict);
    Ok(Spec::restore(winner)?)
}
