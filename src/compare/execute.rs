//! Makes a comparison's runs: all of them, or the part that one line of a plan has.

use super::comparison::{Comparison, require_arithmetic};
use super::job_file::JobBatch;
use super::plan::Plan;
use super::request::Request;
use super::results::{Entrant, Results};
use super::run_index::{Destination, Job, RunIndex};
use super::search::RATE_RUNS;
use super::vary::Vary;
use crate::engine::Layout;
use crate::error::Result;
use crate::files;
use crate::store::{Folder, OpenedBy, Record, Run, SavedRun, reload, require_same, run_folders};
use crate::train::{Checkpoint, CheckpointSink, Epoch, Experiment, Settings, Status, Trainer};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

/// Open files to leave for everything but the runs' locks.
const SPARE_FILES: u64 = 128;

/// How a comparison is getting on. Events come from several threads.
#[non_exhaustive]
pub enum Event<'a> {
    /// Some runs begin.
    Phase {
        /// How many.
        runs: usize,
        /// The epochs among them.
        epochs: usize,
        /// About how many more runs follow.
        later: usize,
        /// The final runs that ended before.
        so_far: &'a Results,
    },
    /// A run has done an epoch.
    Epoch,
    /// A run has ended.
    Ended {
        /// Its results.
        run: &'a SavedRun,
        /// Its epochs that were done before or never needed.
        spared: usize,
        /// What it counts toward.
        entrant: &'a Entrant,
    },
}

type Listener<'a> = &'a (dyn Fn(Event) + Sync);

/// Loads the request's data and makes the comparison in `folder`, on whichever backend will finish
/// first. Called again, it goes on where it stopped.
pub fn compare(request: &Request, folder: &Path) -> Result<Results> {
    let stored = Comparison::read(folder)?;
    let had = stored.as_ref().map_or(&[][..], |stored| &stored.request().vary);
    let request = &Request { vary: Vary::joined(had, &request.vary), ..request.clone() };
    let settings = request.first_settings()?;
    let trainer = match stored.and_then(|stored| stored.arithmetic()) {
        Some(arithmetic) => Trainer::with(&settings, arithmetic)?,
        None => Trainer::for_runs(&settings, request.runs())?,
    };
    let comparison = Comparison::new(request, &trainer.data, trainer.arithmetic())?;
    let results = comparison.run(folder, &trainer, &AtomicBool::new(false), |_| {})?;
    Ok(results.expect("nothing stops it"))
}

impl Comparison {
    /// About how many seconds the runs that `folder` lacks will take, from timing a few steps of
    /// each optimizer in each problem.
    pub fn seconds_left(&self, folder: &Path, trainer: &Trainer) -> Result<f64> {
        let whole = self.joined(folder)?;
        let (request, Plan { jobs, later, .. }) =
            (whole.request(), Plan::of(&whole, RunIndex::read(folder)?)?);
        let each = (jobs.len() + later).div_ceil(whole.problems.len() * request.optims.len());
        // About half of a search's runs for the rate are short.
        let share = 1.0
            - request.tune.as_ref().map_or(0.0, |tune| {
                0.4 * RATE_RUNS as f64 / (tune.runs() + request.final_runs()) as f64
            });
        // Most runs of a tuned comparison are the search's, and those skip the test set.
        let scores_test = request.tune.is_none();
        let mut seconds = 0.0;
        for problem in whole.problems.iter().filter(|_| each > 0) {
            for spec in &request.optims {
                let settings = problem.experiment(spec, 0).settings;
                seconds += share * trainer.seconds_for(&settings, each, scores_test)?;
            }
        }
        Ok(seconds)
    }

    /// Makes the runs that `folder` lacks, of this request [`joined`](Self::joined) with its own.
    /// `None` if `stop` was set before all had ended.
    pub fn run(
        &self,
        folder: &Path,
        trainer: &Trainer,
        stop: &AtomicBool,
        on_event: impl Fn(Event) + Sync,
    ) -> Result<Option<Results>> {
        // Before the lock too, which would otherwise be left in a stranger's folder.
        self.joined(folder)?;
        let held = Folder::take(folder)?;
        let comparison = self.joined(folder)?;
        require_arithmetic(
            comparison.arithmetic().unwrap_or(trainer.arithmetic()),
            trainer.arithmetic(),
            folder,
        )?;
        let mut plan = Plan::of(&comparison, RunIndex::read(folder)?)?;
        let executor = Executor { folder, held: Some(&held), trainer, on_event: &on_event };
        executor.check(&plan.jobs)?;
        comparison.write(&held)?;
        while !plan.jobs.is_empty() {
            if stop.load(Ordering::Relaxed) {
                return Ok(None);
            }
            executor.execute(&plan.jobs, plan.later, &plan.results, stop)?;
            plan = Plan::of(&comparison, RunIndex::read(held.path()?)?)?;
        }
        RunIndex::sweep_trials(held.path()?)?;
        run_folders(held.path()?)?.iter().try_for_each(|run| SavedRun::mend(run))?;
        Ok(Some(plan.results.annotated()))
    }
}

impl JobBatch {
    /// Makes those of its runs that have not ended, after waiting for anyone who is at one. Whether
    /// they have all ended now, which only `stop` can prevent.
    pub fn run(
        &self,
        trainer: &Trainer,
        stop: &AtomicBool,
        on_event: impl Fn(Event) + Sync,
    ) -> Result<bool> {
        require_arithmetic(self.arithmetic, trainer.arithmetic(), &self.folder)?;
        let executor = Executor { folder: &self.folder, held: None, trainer, on_event: &on_event };
        executor.check(&self.jobs)?;
        executor.execute(&self.jobs, 0, &Results::default(), stop)?;
        Ok(!stop.load(Ordering::Relaxed))
    }
}

#[derive(Clone, Copy)]
struct Executor<'a> {
    folder: &'a Path,
    held: Option<&'a Folder>,
    trainer: &'a Trainer,
    on_event: Listener<'a>,
}

impl Executor<'_> {
    /// Whatever can be refused is refused before any training.
    fn check(self, jobs: &[Job]) -> Result<()> {
        self.by_data(jobs, |executor, jobs| {
            jobs.iter().try_for_each(|Job { experiment, .. }| {
                let found = executor.trainer.check(&experiment.settings)?;
                require_same(experiment, &found, &[], self.folder)
            })
        })
    }

    /// Calls `work` for each data set's jobs, with a trainer that has those images.
    fn by_data(self, jobs: &[Job], work: impl Fn(Executor, &[Job]) -> Result<()>) -> Result<()> {
        let Trainer { data, hardware, reference, .. } = self.trainer;
        for jobs in jobs.chunk_by(|a, b| a.experiment.data_hash == b.experiment.data_hash) {
            let Experiment { settings: Settings { source, .. }, data_hash, .. } =
                &jobs[0].experiment;
            let load = || Trainer::new(reload(source, source)?, hardware.clone(), *reference);
            let other = (data.hash() != data_hash).then(load).transpose()?;
            work(Executor { trainer: other.as_ref().unwrap_or(self.trainer), ..self }, jobs)?;
        }
        Ok(())
    }

    fn execute(
        self,
        jobs: &[Job],
        later: usize,
        so_far: &Results,
        stop: &AtomicBool,
    ) -> Result<()> {
        let epochs = jobs.iter().map(|job| job.experiment.settings.epochs).sum();
        (self.on_event)(Event::Phase { runs: jobs.len(), epochs, later, so_far });
        self.by_data(jobs, |executor, jobs| executor.train(jobs, stop))
    }

    fn train(self, jobs: &[Job], stop: &AtomicBool) -> Result<()> {
        // Each run of a cohort holds its folder's lock open.
        let open_files =
            rlimit::increase_nofile_limit(jobs.len() as u64 + SPARE_FILES).unwrap_or(0);
        for jobs in
            jobs.chunks(open_files.saturating_sub(SPARE_FILES).max(SPARE_FILES / 2) as usize)
        {
            let mut running: Vec<RunningJob> = jobs
                .iter()
                .map(|job| RunningJob { executor: self, job, run: None, done_before: 0 })
                .collect();
            let sinks = running.iter_mut().map(|job| job as &mut dyn CheckpointSink).collect();
            self.trainer.train_all(sinks, stop, &|_| (self.on_event)(Event::Epoch))?;
        }
        Ok(())
    }

    fn path(&self) -> Result<&Path> {
        self.held.map_or(Ok(self.folder), Folder::path)
    }
}

impl Job {
    fn ended<'a>(&'a self, run: &'a SavedRun, spared: usize) -> Event<'a> {
        Event::Ended { run, spared, entrant: &self.entrant }
    }
}

/// A job on its way through training.
struct RunningJob<'a> {
    executor: Executor<'a>,
    job: &'a Job,
    /// While it holds a folder.
    run: Option<Run>,
    done_before: usize,
}

impl CheckpointSink for RunningJob<'_> {
    fn settings(&self) -> &Settings {
        &self.job.experiment.settings
    }

    fn layout(&self) -> Option<&Layout> {
        self.job.layout.as_ref()
    }

    fn takes_checkpoints(&self) -> bool {
        matches!(self.job.place, Destination::Folder(_))
    }

    fn scores_test(&self) -> bool {
        !self.job.skips_test
    }

    fn start(&mut self, layout: Option<&Layout>, stop: &AtomicBool) -> Result<Option<Checkpoint>> {
        let (trainer, folder, settings) =
            (self.executor.trainer, self.executor.path()?, &self.job.experiment.settings);
        let ended = match &self.job.place {
            Destination::Record(path) if folder.join(path).exists() => {
                files::read_versioned(&folder.join(path))?
            }
            Destination::Record(_) => {
                return Checkpoint::initial(settings, &trainer.data).map(Some);
            }
            Destination::Folder(path) => {
                let Some(mut run) =
                    Run::ensure(&folder.join(path), settings, trainer, stop, OpenedBy::Comparison)?
                else {
                    return Ok(None);
                };
                if let Some(start) = run.start(layout, stop)? {
                    (self.run, self.done_before) = (Some(run), start.history.len());
                    return Ok(Some(start));
                }
                run.saved().clone()
            }
        };
        (self.executor.on_event)(self.job.ended(&ended, settings.epochs));
        Ok(None)
    }

    fn save(&mut self, checkpoint: Checkpoint, status: Status) -> Result<()> {
        self.run.as_mut().map_or(Ok(()), |run| run.save(checkpoint, status))
    }

    fn end(&mut self, history: Vec<Epoch>, status: Status) -> Result<()> {
        let spared = self.settings().epochs + self.done_before - history.len();
        let tell = |run: &SavedRun| (self.executor.on_event)(self.job.ended(run, spared));
        if let Destination::Record(path) = &self.job.place {
            let record = Record::new(self.job.experiment.clone(), self.executor.trainer)
                .after(history.len(), status);
            let run = SavedRun { record, history, folder: None };
            files::write_once(&self.executor.path()?.join(path), files::json(&run))?;
            tell(&run);
        }
        self.run.take().iter().for_each(|run| tell(run.saved()));
        Ok(())
    }
}
