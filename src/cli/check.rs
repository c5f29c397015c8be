//! `gradrace check`

use super::options::spec_help;
use super::output::{say, say_json};
use gradrace::check::{Check, Model};
use gradrace::optim::Spec;
use gradrace::{At, Result};
use serde_json::json;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = spec_help("  gradrace check adadelta mine.rule
  gradrace check adam:weight_decay=0.1 mine.rule:weight_decay=0.1
  gradrace check adadelta homework/*.rule

The exit status is 0 if all are the same, 1 if any differs, and 2 if any
cannot be run."))]
pub struct Args {
    /// The rule to check against
    #[arg(value_name = "SPEC")]
    reference: Spec,
    /// The rules to check
    #[arg(value_name = "SPEC", required_unless_present_any = ["inputs", "outputs"])]
    others: Vec<String>,
    /// Print a JSON object for each
    #[arg(long)]
    json: bool,
    /// For the Python package: print the weights, gradients and rates to step a class with
    #[arg(long, hide = true)]
    inputs: bool,
    /// And check the weights that it gave at each step
    #[arg(long, hide = true)]
    outputs: Option<PathBuf>,
}

pub fn run(Args { reference, others, json, inputs, outputs }: Args) -> Result<ExitCode> {
    let check = Check::default();
    if inputs {
        say_json(&check);
        return Ok(ExitCode::SUCCESS);
    }
    let (wanted, mut status) = (check.steps_of(&reference)?, 0);
    let tell = |name: &str, steps: Result<Vec<Model>>, more: String| {
        let difference = steps.map(|steps| check.difference(&wanted, &steps));
        let (code, text) = match &difference {
            Ok(None) => {
                (0, format!("{name} is the same as {reference} over {} steps.", wanted.len()))
            }
            Ok(Some(own)) => (1, format!("{name} differs from {reference} {own}.{more}")),
            Err(error) => (2, format!("{name} cannot be run: {error}")),
        };
        match json {
            true => say_json(
                &json!({ "optim": name, "same": code == 0, "verdict": text, "difference": difference.ok().flatten() }),
            ),
            false => say!("{}", gradrace::report::paragraph(&text)),
        }
        code
    };
    if let Some(path) = outputs {
        let values = std::fs::read(&path).at(&path)?;
        let mut values = values.as_chunks().0.iter().map(|bytes| f64::from_ne_bytes(*bytes));
        let mut like =
            |own: &Vec<f64>| own.iter().map(|_| values.next().unwrap_or(f64::NAN)).collect();
        tell(
            "The class",
            Ok(wanted.iter().map(|model| model.iter().map(&mut like).collect()).collect()),
            String::new(),
        );
    }
    for name in &others {
        let spec = name.parse::<Spec>();
        let more = spec.as_ref().map_or(String::new(), |spec| other_values(&reference, spec));
        status = status.max(tell(
            name,
            spec.map_err(Into::into).and_then(|spec| check.steps_of(&spec)),
            more,
        ));
    }
    Ok(ExitCode::from(status))
}

/// The likeliest cause of a difference.
fn other_values(reference: &Spec, other: &Spec) -> String {
    let theirs = other.settings();
    let differs = |(key, ours): (String, serde_json::Value)| {
        let own = theirs.get(&key).filter(|own| **own != ours)?;
        Some(format!(" Its {key} is {own}, and not {ours}."))
    };
    reference.settings().into_iter().filter_map(differs).collect()
}
