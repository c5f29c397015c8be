//! `gradrace compare`

use super::options::{Compute, SPEC_HELP, Training, describe};
use super::output::{argument, note, progress_bar, say};
use super::{INTERRUPTED, report, stop_flag};
use gradrace::compare::{Comparison, DEFAULT_TARGET, Event, Job, Plan, execute};
use gradrace::data::Data;
use gradrace::files::{self, Lock};
use gradrace::optim::Spec;
use gradrace::report::{percent, shell_line, write_curves};
use gradrace::train::{Run, SavedRun, Settings, Trainer};
use gradrace::{At, Error, Result};
use indicatif::HumanDuration;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

#[derive(clap::Args)]
#[command(after_help = format!("{SPEC_HELP}

Examples:
  gradrace compare --tune
  gradrace compare --optim adam --optim adam:lr=0.01 --optim sgd:momentum=0.9 --seeds 10
  gradrace compare --out big --seeds 50 --plan | parallel"))]
pub struct Args {
    /// An optimizer, as below; repeat it for each
    #[arg(long, value_name = "SPEC", default_values = ["adagrad", "adadelta", "adam"])]
    optim: Vec<Spec>,
    /// Runs of each optimizer, with seeds counting up from --seed
    #[arg(long, value_name = "N", default_value_t = 5)]
    seeds: u64,
    /// Search each optimizer's learning rate on validation first
    #[arg(long)]
    tune: bool,
    /// The validation accuracy to time the runs to
    #[arg(long, value_name = "FRACTION", default_value_t = DEFAULT_TARGET)]
    target: f64,
    /// Print the runs that can start now as shell commands, and train nothing
    #[arg(long)]
    plan: bool,
    /// The comparison's folder; runs it already holds are kept [default: a new one under comparisons/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    training: Training,
    #[command(flatten)]
    compute: Compute,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let stop = stop_flag()?;
    let optims = args
        .optim
        .iter()
        .map(|spec| args.training.rated(spec.clone()))
        .collect::<Result<Vec<_>>>()?;
    let settings = args.training.over(Settings { optim: optims[0].clone(), ..Settings::default() });
    let request = |data: &Data| {
        Comparison::new(optims.clone(), args.seeds, args.tune, args.target, &settings, data)
    };
    if args.plan {
        return print_plan(&args, &request(&settings.source.load()?)?);
    }
    args.compute.run(&settings.source, None, |data, hardware| {
        let mut trainer = Trainer::new(data, hardware, args.compute.reference)?;
        let comparison = request(&trainer.data)?;
        Run::check(&settings, &trainer)?;
        let (folder, _lock) = claim(&args, &comparison)?;
        note!("{}", describe(&trainer));
        loop {
            let plan = comparison.plan(&folder)?;
            if plan.jobs.is_empty() {
                return report::publish(&plan.results, &folder, args.json);
            }
            if stop.load(Ordering::Relaxed) {
                note!(
                    "Interrupted. The work so far is saved. To go on: {}",
                    command(&comparison, &folder)
                );
                return Ok(ExitCode::from(INTERRUPTED));
            }
            train(&plan, &mut trainer, stop)?;
        }
    })
}

fn claim(args: &Args, comparison: &Comparison) -> Result<(PathBuf, Lock)> {
    let names: Vec<&str> = comparison.optims.iter().map(Spec::name).take(6).collect();
    let folder = args
        .out
        .clone()
        .map_or_else(|| files::fresh_folder("comparisons".as_ref(), &names.join("-")), Ok)?;
    comparison.claim(&folder).map(|lock| (folder, lock))
}

fn command(comparison: &Comparison, folder: &Path) -> String {
    format!(
        "gradrace compare {}",
        shell_line(comparison.arguments().into_iter().chain(["--out".into(), argument(folder)]))
    )
}

fn print_plan(args: &Args, comparison: &Comparison) -> Result<ExitCode> {
    let (folder, lock) = claim(args, comparison)?;
    // The lines must work from any folder, on any machine that shares this one's files.
    let plan = comparison.plan(&std::path::absolute(&folder).at(&folder)?)?;
    let program = std::env::current_exe().at("gradrace".as_ref())?;
    drop(lock);
    for Job { folder, settings } in &plan.jobs {
        let start = [
            argument(&program),
            "train".into(),
            "--ensure".into(),
            "--optim".into(),
            settings.optim.to_string(),
        ];
        let line = shell_line(
            [
                &start[..],
                &settings.arguments(),
                &args.compute.arguments(),
                &["--out".into(), argument(folder)],
            ]
            .concat(),
        );
        if line.contains(['\n', '\r', char::REPLACEMENT_CHARACTER]) {
            return Err(Error::Usage("a path holds a line break or is not UTF-8, so its command cannot be one line; rename it".into()));
        }
        say!("{line}");
    }
    let again = command(comparison, &folder);
    match (plan.jobs.len(), plan.later) {
        (0, _) => note!("No runs are left. To collect them: {again}"),
        (count, 0) => {
            note!("{count} runs can start now. When they have ended, collect them with: {again}")
        }
        (count, _) => note!(
            "{count} runs can start now. When they have ended, the next phase is: {again} --plan"
        ),
    }
    Ok(ExitCode::SUCCESS)
}

fn train(plan: &Plan, trainer: &mut Trainer, stop: &AtomicBool) -> Result<()> {
    let (epochs, total, ended) =
        (plan.jobs[0].settings.epochs, plan.jobs.len(), AtomicUsize::new(0));
    let later = if plan.later > 0 {
        format!(", and at least {} more after tuning", plan.later)
    } else {
        String::new()
    };
    note!("{total} runs to do{later}");
    let bar = progress_bar((total + plan.later) * epochs).with_message(format!("0/{total} runs,"));
    execute(&plan.jobs, trainer, stop, |event| match event {
        Event::Epoch => bar.inc(1),
        Event::Ended { job, run, epochs: trained } => {
            let count = ended.fetch_add(1, Ordering::Relaxed) + 1;
            bar.dec_length((epochs - trained) as u64);
            bar.set_message(format!("{count}/{total} runs,"));
            if bar.is_hidden() {
                note!("{count}/{total}  {}; {} left", outcome(run), HumanDuration(bar.eta()));
            }
            // The numbers are safe either way, and a full disk will stop the next run.
            if let Err(error) = write_curves(run, &job.folder) {
                bar.suspend(|| note!("warning: {error}"));
            }
        }
    })
}

fn outcome(run: &SavedRun) -> String {
    let result = match (run.record.diverged_at, run.result().and_then(|epoch| epoch.val_accuracy)) {
        (Some(epoch), _) => format!("diverged in epoch {epoch}"),
        (None, Some(accuracy)) => format!("validation {}", percent(accuracy)),
        (None, None) => "done".into(),
    };
    format!("{} seed {}: {result}", run.record.settings().optim, run.record.settings().seed)
}
