//! The command line: arguments in, lines and exit status out.

mod advice;
#[cfg(feature = "wgpu")]
mod benchmark;
mod check;
mod compare;
mod compute;
mod devices;
mod eval;
mod export;

mod function;
mod landscape;
mod mnist;
mod model;
mod options;
mod output;
mod play;
mod predict;
mod progress;
mod report;
mod signals;
mod standings;
mod train;
mod work;

use clap::{CommandFactory, Parser};
use output::{note, say};
use std::process::ExitCode;

/// Train a small network on MNIST, and find out which optimizer is really better.
#[derive(Parser)]
#[command(name = "gradrace", version, max_term_width = 80)]
enum Command {
    /// Train one model
    Train(train::Args),
    /// Train several optimizers on the same seeds, and say which is better
    Compare(compare::Args),
    /// Run one of the jobs that `compare --plan` prints
    Work(work::Args),
    /// Draw the tables and plots of saved runs and comparisons, without training
    Report(report::Args),
    /// Score a model, and show where it goes wrong
    Eval(eval::Args),
    /// Classify pictures, or the rows of a table, with a model
    Predict(predict::Args),
    /// Watch the optimizers race over a test function
    Landscape(landscape::Args),
    /// Open a playground in the browser
    Play(play::Args),
    /// Say whether two optimizers are the same, or where they first differ
    Check(check::Args),
    /// Print an optimizer as a PyTorch class
    Export(export::Args),
    /// Write the built-in MNIST as IDX files
    Mnist(mnist::Args),
    /// List the GPUs, and say which one --backend auto would try
    Devices(devices::Args),
    /// Time the GPU, and print a table to paste into a report
    #[cfg(feature = "wgpu")]
    Benchmark(benchmark::Args),
    /// For the Python package: store a run of the user's function
    #[command(hide = true)]
    Record { file: std::path::PathBuf },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(gradrace completions bash)")]
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> ExitCode {
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(error) if error.use_stderr() && output::has_listener() => {
            note!(error: "{}", error.to_string().trim_start_matches("error: "));
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let result = match command {
        Command::Train(args) => train::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Work(args) => work::run(args),
        Command::Report(args) => report::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Predict(args) => predict::run(args),
        Command::Landscape(args) => landscape::run(args),
        Command::Play(args) => play::run(args),
        Command::Check(args) => check::run(args),
        Command::Export(args) => export::run(args),
        Command::Record { file } => function::record(file),
        Command::Mnist(args) => mnist::run(args),
        Command::Devices(args) => devices::run(args),
        #[cfg(feature = "wgpu")]
        Command::Benchmark(args) => benchmark::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "gradrace", &mut script);
            say!("{}", String::from_utf8_lossy(&script).trim_end());
            Ok(ExitCode::SUCCESS)
        }
    };
    result.and_then(output::require_delivered).unwrap_or_else(|error| {
        note!(error: "{}", advice::message(&error));
        advice::status(&error)
    })
}
