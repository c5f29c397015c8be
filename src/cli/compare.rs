//! `gradrace compare`

use super::compute::{Compute, Work};
use super::options::{Training, rated, spec_help};
use super::output::{argument, note, say, say_json};
use super::progress::ProgressView;
use super::report;
use super::signals::{INTERRUPTED, stop_flag};
use gradrace::compare::{Comparison, DEFAULT_TRIALS, JobFile, Range, Request, Tuning, Vary};

use gradrace::device::{Arithmetic, Backend};
use gradrace::optim::Spec;
use gradrace::report::shell_line;
use gradrace::train::Metric;
use gradrace::{At, Error, Result, store};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

// No field has a clap default, so that a stored comparison can supply what was not typed.
#[derive(clap::Args)]
#[command(after_help = spec_help("  gradrace compare --tune
  gradrace compare --suite --optim mine.rule --optim adamw --optim muon
  gradrace compare --optim adam:lr=0.01 --optim sgd:momentum=0.9
  gradrace compare --optim adadelta --vary rho=0.9,0.99 --vary eps=1e-4,1e-8
  gradrace compare --optim all --vary batch-size=32,256
  gradrace compare --out big --seeds 50 --plan | parallel"))]
pub struct Args {
    /// An optimizer (see below), or `all`. Give this flag once for each [default: adagrad adadelta adam]
    #[arg(long, value_name = "SPEC")]
    optim: Vec<OptimArgument>,
    /// Tune each optimizer on four hard problems, and give one answer [default optimizers: sgd adamw muon soap]
    #[arg(long, conflicts_with = "problem")]
    suite: bool,
    /// Runs of each optimizer, with seeds counting up from --seed [default: 10]
    #[arg(long, value_name = "N")]
    seeds: Option<u64>,
    /// First search for each optimizer's best settings, on the validation set. With `lr`, search only for its learning rate
    #[arg(long, value_name = "lr", value_parser = ["lr"], hide_possible_values = true)]
    tune: Option<Option<String>>,
    /// How many settings --tune tries for each optimizer [default: 21, or 14 in the suite]
    #[arg(long, value_name = "N")]
    trials: Option<usize>,
    /// Keep the search for one setting within this range. Can be repeated
    #[arg(long, value_name = "[OPTIM:]KEY=LOW..HIGH")]
    range: Vec<Range>,
    /// Try each of these values of a setting: an optimizer's, or one such as batch-size, model,
    /// hidden (50,500x300) or data. Repeat it to try all combinations
    #[arg(long, value_name = "KEY=A,B,...")]
    vary: Vec<Vary>,
    /// Compare each optimizer only with this one. With `none`, rank them all [default: none, or adamw in the suite]
    #[arg(long, value_name = "SPEC")]
    baseline: Option<String>,
    /// What to compare by [default: accuracy, or loss for an autoencoder and in the suite]
    #[arg(long, value_name = "NAME", value_parser = super::model::one_of::<Metric>(report::METRICS))]
    metric: Option<Metric>,
    /// Measure how long each run needs to reach this value on the validation set [default: chosen from the results]
    #[arg(long, value_name = "X")]
    target: Option<f64>,
    /// Print the runs that can start now as shell commands, and train nothing
    #[arg(long)]
    plan: bool,
    /// With --plan, print at most this many commands [default: one for each run, or on a GPU one for each group of up to 256 runs]
    #[arg(long, value_name = "N", requires = "plan")]
    lines: Option<NonZeroUsize>,
    /// The folder for the results. An existing comparison there is resumed or extended [default: a new one under comparisons/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    /// For the Python package: the name and the hash of the user's function, whose next runs to print
    #[arg(long, hide = true, value_name = "NAME:HASH", conflicts_with_all = ["suite", "plan", "problem", "backend", "device", "threads", "reference"])]
    function: Option<String>,
    #[command(flatten)]
    training: Training,
    #[command(flatten)]
    compute: Compute,
}

/// What one `--optim` names.
#[derive(Clone)]
enum OptimArgument {
    One(Spec),
    All,
}

impl std::str::FromStr for OptimArgument {
    type Err = gradrace::optim::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("all") { Ok(Self::All) } else { text.parse().map(Self::One) }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let stop = stop_flag()?;
    let stored = args.out.as_deref().map(Comparison::read).transpose()?.flatten();
    let request = args.over(stored.as_ref().map(Comparison::request))?;
    if let Some((name, hash)) = args.function.as_ref().and_then(|own| own.rsplit_once(':')) {
        let (comparison, folder) = args.place(Comparison::of_function(&request, name, hash)?)?;
        return super::function::next_phase(&comparison, &folder);
    }
    let first = request.first_settings()?;
    let work = Work {
        settings: &first,
        runs: request.runs(),
        recorded: stored.as_ref().map(|stored| &stored.request().settings.source),
        began_on: stored.as_ref().and_then(Comparison::arithmetic),
    };
    if args.plan {
        let data = work.load()?;
        let arithmetic = args.compute.arithmetic(&work, &data)?;
        let (comparison, folder) = args.place(Comparison::new(&request, &data, arithmetic)?)?;
        // A plan leaves the stored request as it is, so one that asks for more must be given again.
        let is_stored =
            stored.as_ref().is_none_or(|stored| stored.request() == comparison.request());
        let asked = if is_stored { Vec::new() } else { comparison.request().arguments() };
        let again = args.command(asked, arithmetic, &folder);
        return args.print_plan(&comparison.write_jobs(&folder, args.lines)?, arithmetic, &again);
    }
    args.compute.run(&work, |trainer, hardware| {
        trainer.check(&first)?;
        let (comparison, folder) =
            args.place(Comparison::new(&request, &trainer.data, trainer.arithmetic())?)?;
        note!("{hardware}");
        if request.has_named_problems() {
            match comparison.seconds_left(&folder, trainer)? {
                0.0 => {}
                seconds @ ..90.0 => {
                    note!("This will take about {} seconds.", seconds.ceil().max(2.0))
                }
                seconds => note!("This will take about {:.0} minutes.", seconds / 60.0),
            }
        }
        let progress = ProgressView::new(comparison.metric());
        let results = comparison.run(&folder, trainer, &stop, |event| progress.show(event))?;
        drop(progress);
        let Some(results) = results else {
            let again = args.command(Vec::new(), trainer.arithmetic(), &folder);
            note!(advice: "Interrupted. The work so far is saved. To go on:\n  {again}");
            if args.json {
                let folder = folder.to_string_lossy();
                say_json(&serde_json::json!({ "status": "unfinished", "folder": folder }));
            }
            return Ok(ExitCode::from(INTERRUPTED));
        };
        report::publish(&results, &folder, args.json)
    })
}

impl Args {
    /// The `stored` request or the default one, with what was typed in place of its own values.
    fn over(&self, stored: Option<&Request>) -> Result<Request> {
        let all_rated = |specs: Vec<Spec>| {
            specs.into_iter().map(|spec| rated(spec, self.training.lr)).collect::<Result<Vec<_>>>()
        };
        let typed = all_rated(self.specs()?)?;
        let (mut base, mut optims) = match stored {
            Some(stored) => (stored.clone(), typed),
            None if self.suite => (Request::suite(typed), Vec::new()),
            None => (Request::default(), typed),
        };
        if optims.is_empty() {
            optims = all_rated(base.optims)?;
        }
        if self.function.is_some() && stored.is_none() {
            // The function ends its own runs.
            base.settings.epochs = 100_000;
        }
        let suite = if self.suite { Request::suite(Vec::new()).vary } else { Vec::new() };
        let mut vary = Vary::joined(&Vary::joined(&base.vary, &suite), &self.vary);
        // A named problem would override the flags, unless they are axes too.
        let (training, axes) = self.training.parted(vary.iter().any(|axis| axis.key == "problem"));
        vary = Vary::joined(&vary, &axes);
        let baseline = match self.baseline.as_ref().or(base.baseline.as_ref()) {
            None => None,
            Some(name) if name == "none" => None,
            Some(name) => {
                let had = stored.map_or(&[][..], |stored| &stored.optims);
                let known = optims.iter().chain(had).find(|spec| spec.label() == *name).cloned();
                let spec = known.map_or_else(|| rated(name.parse()?, self.training.lr), Ok)?;
                let is_named = |own: &&Spec| own.label() == spec.label();
                let same = optims
                    .iter()
                    .find(is_named)
                    .or(optims.iter().find(|own| **own == spec))
                    .map(Spec::label);
                optims.extend(same.is_none().then(|| spec.clone()));
                same.or(Some(spec.label()))
            }
        };
        let mut settings = training.over(base.settings, stored.map(|stored| &stored.settings))?;
        settings.optim = optims[0].clone();
        Ok(Request {
            optims,
            seeds: self.seeds.unwrap_or(base.seeds),
            tune: self.tuning(base.tune)?,
            vary,
            baseline,
            metric: self.metric.or(base.metric),
            target: self
                .target
                .or(base.target.filter(|_| self.metric.is_none_or(|own| Some(own) == base.metric))),
            settings,
        })
    }

    fn specs(&self) -> Result<Vec<Spec>> {
        let is_typed = |name: &&str| {
            self.optim
                .iter()
                .any(|entry| matches!(entry, OptimArgument::One(spec) if spec.label() == *name))
        };
        let specs = self.optim.iter().flat_map(|entry| match entry {
            OptimArgument::One(spec) => vec![Ok(spec.clone())],
            OptimArgument::All => {
                Spec::names().filter(|name| !is_typed(name)).map(str::parse).collect()
            }
        });
        Ok(specs.collect::<Result<_, _>>()?)
    }

    /// A plain `--tune` goes on with whatever search the folder has.
    fn tuning(&self, stored: Option<Tuning>) -> Result<Option<Tuning>> {
        let is_plain = self.trials.is_none() && self.range.is_empty();
        let (trials, mut ranges) = match (&self.tune, stored) {
            (Some(Some(_)), _) if is_plain => return Ok(Some(Tuning::Rate)),
            (None, stored) | (Some(None), stored @ Some(_)) if is_plain => return Ok(stored),
            (None | Some(None), Some(Tuning::Keys { trials, ranges })) => (trials, ranges),
            (Some(None), _) => (DEFAULT_TRIALS, Vec::new()),
            _ => {
                return Err(Error::Usage(
                    "--trials and --range need --tune, and do not work with --tune lr".into(),
                ));
            }
        };
        ranges.retain(|range| !self.range.contains(range));
        ranges.extend(self.range.iter().cloned());
        Ok(Some(Tuning::Keys { trials: self.trials.unwrap_or(trials), ranges }))
    }

    /// The whole comparison, with what its folder was asked for before, and that folder.
    fn place(&self, asked: Comparison) -> Result<(Comparison, PathBuf)> {
        let request = asked.request();
        let names: Vec<&str> = request.optims.iter().map(Spec::name).take(6).collect();
        let fresh = || {
            asked.check()?;
            store::fresh_folder("comparisons".as_ref(), &names.join("-"))
        };
        let folder = self.out.clone().map_or_else(fresh, Ok)?;
        let whole = asked.joined(&folder)?;
        let Request { optims, seeds, .. } = whole.request();
        if optims.len() > request.optims.len() || *seeds > request.seeds {
            note!(
                "{} already has more than you asked for, so the report covers {} optimizers on {seeds} seeds",
                folder.display(),
                optims.len()
            );
        }
        Ok((whole, folder))
    }

    fn command(&self, asked: Vec<String>, arithmetic: Arithmetic, folder: &Path) -> String {
        let words = [
            asked,
            self.compute.arguments(arithmetic, None),
            vec!["--out".into(), argument(folder)],
        ];
        format!("gradrace compare {}", shell_line(words.concat()))
    }

    fn print_plan(
        &self,
        job_file: &JobFile,
        arithmetic: Arithmetic,
        again: &str,
    ) -> Result<ExitCode> {
        let program = std::env::current_exe().at("gradrace".as_ref())?;
        // On the CPU, one thread is the default for a process among many.
        let hardware =
            self.compute.arguments(arithmetic, (arithmetic.backend != Backend::Wgpu).then_some(1));
        for part in 1..=job_file.parts {
            let start =
                [argument(&program), "work".into(), argument(&job_file.file), part.to_string()];
            let line = shell_line(start.iter().chain(&hardware));
            if line.contains(['\n', '\r', char::REPLACEMENT_CHARACTER]) {
                return Err(Error::Usage("a path holds a line break or is not UTF-8, so its command cannot be one line; rename it".into()));
            }
            say!("{line}");
        }
        match (job_file.runs, job_file.later) {
            (0, _) => note!("No runs are left. To write the report:\n  {again}"),
            (count, 0) => note!(
                "{count} runs can start now. When they have ended, write the report with:\n  {again}"
            ),
            (count, _) => note!(
                "{count} runs can start now. When they have ended, get the next ones with:\n  {again} --plan"
            ),
        }
        Ok(ExitCode::SUCCESS)
    }
}
