//! A run in its folder: starting, checkpointing and resuming.

use super::checkpoint::{StateFile, state_file};
use super::folder::{Folder, comparison_around, require_vacant};
use super::names::{BEST, MODEL, RECORD, STATE, STEPS};
use super::record::{Record, require_same};
use super::saved::{SavedRun, read_metrics, write_tables};

use crate::engine::Layout;
use crate::error::{Result, StoreError, refuse};
use crate::files;
use crate::model::{Description, ModelFile};
use crate::optim::Method;
use crate::train::{
    Checkpoint, CheckpointSink, Epoch, Experiment, Settings, Status, Trainer, best_epoch,
};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// A run whose folder this process has to itself.
pub struct Run {
    folder: Folder,
    saved: SavedRun,
    description: Description,
    /// Where training will start, until it does. None if the run has ended.
    start: Option<Checkpoint>,
}

/// Who opens a run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OpenedBy {
    /// May extend it or move it to another backend, unless it is a comparison's.
    User,
    Comparison,
}

impl Run {
    /// Starts a run in `folder`, which must be new or empty.
    pub fn create(folder: &Path, settings: &Settings, trainer: &Trainer) -> Result<Self> {
        settings.require_rate_is_read()?;
        let experiment = trainer.check(settings)?;
        if Record::is_in(folder) {
            return Err(StoreError::HoldsRun(folder.into()).into());
        }
        require_vacant(folder)?;
        Self::begin(Folder::take(folder)?, experiment, trainer)
    }

    /// Goes on with the run in `folder`. `settings` must be its own, but may ask for more epochs.
    pub fn resume(folder: &Path, settings: &Settings, trainer: &Trainer) -> Result<Self> {
        Record::read(folder)?;
        Self::reopen(Folder::take(folder)?, settings, trainer, OpenedBy::User)
    }

    /// Starts the run in `folder` or goes on with it, after waiting for any process that has it.
    /// `None` if `stop` was set while waiting.
    pub fn create_or_resume(
        folder: &Path,
        settings: &Settings,
        trainer: &Trainer,
        stop: &AtomicBool,
    ) -> Result<Option<Self>> {
        Self::ensure(folder, settings, trainer, stop, OpenedBy::User)
    }

    /// The same, for a user or for the comparison that the run belongs to.
    pub(crate) fn ensure(
        path: &Path,
        settings: &Settings,
        trainer: &Trainer,
        stop: &AtomicBool,
        by: OpenedBy,
    ) -> Result<Option<Self>> {
        if !Record::is_in(path) {
            if by == OpenedBy::User {
                settings.require_rate_is_read()?;
            }
            trainer.check(settings)?;
            // The record is looked for again, since another process may be writing it now.
            require_vacant(path)
                .or_else(|taken| if Record::is_in(path) { Ok(()) } else { Err(taken) })?;
        }
        while !stop.load(Ordering::Relaxed) {
            match Folder::try_take(path)? {
                Some(folder) if Record::is_in(path) => {
                    return Self::reopen(folder, settings, trainer, by).map(Some);
                }
                Some(folder) => {
                    return Self::begin(folder, trainer.check(settings)?, trainer).map(Some);
                }
                None => std::thread::sleep(Duration::from_millis(100)),
            }
        }
        Ok(None)
    }

    fn begin(folder: Folder, experiment: Experiment, trainer: &Trainer) -> Result<Self> {
        require_vacant(folder.path()?)?;
        let start = Checkpoint::initial(&experiment.settings, &trainer.data)?;
        Self::claim(folder, Record::new(experiment, trainer), start, trainer)
    }

    fn reopen(
        folder: Folder,
        settings: &Settings,
        trainer: &Trainer,
        by: OpenedBy,
    ) -> Result<Self> {
        let path = folder.path()?;
        let record = Record::read(path)?;
        let (state, own) = (path.join(STATE), record.settings());
        let settings =
            Settings { trace: settings.trace || own.trace, ..settings.resolve(&trainer.data)? };
        trainer.require_room(&settings)?;
        // Once there is a checkpoint, the file that the run started from is free to go.
        let wanted = if state.exists()
            && (&settings.init, &settings.arrangement) == (&own.init, &own.arrangement)
        {
            Experiment {
                settings,
                data_hash: trainer.data.hash().into(),
                ..record.experiment.clone()
            }
        } else {
            Experiment::new(&settings, &trainer.data)?
        };
        require_same(
            &record.experiment,
            &wanted,
            if by == OpenedBy::User { &["epochs"] } else { &[] },
            path,
        )?;
        let (epochs, is_extended) = (wanted.settings.epochs, wanted.settings.epochs != own.epochs);
        let has_ended = record.status != Status::Unfinished && !is_extended;
        let is_moved = record.arithmetic() != trainer.arithmetic();
        if by == OpenedBy::User
            && (is_extended || is_moved && !has_ended)
            && comparison_around(path).is_some()
        {
            let name = if is_extended { "number of epochs" } else { "backend" };
            return Err(StoreError::PartOfComparison { folder: path.into(), name }.into());
        }

        let start = match (state.exists(), record.epochs_done) {
            (true, _) => StateFile::read(&state)?.checkpoint(&wanted)?,
            (false, 0) => Checkpoint::initial(&wanted.settings, &trainer.data)?,
            (false, _) => return Err(StoreError::NoCheckpoint(state).into()),
        };
        let done = start.history.len();
        if epochs < done {
            refuse!(epochs: "cannot be {epochs}: {} has done {done} epochs already", path.display());
        }
        let laid_out = [
            (own.schedule.depends_on_length(), format!("{} schedule", own.schedule)),
            (own.warmup.depends_on_length(), "warm-up".into()),
            (
                matches!(own.optim.method(), Ok(Method::Rule(rule)) if rule.reads_steps()),
                "rule".into(),
            ),
        ];
        if let Some((_, what)) = laid_out.iter().find(|own| own.0 && is_extended && done > 0) {
            refuse!(epochs: "cannot change: the {what} of {} depends on its length of {} epochs; start a new run", path.display(), own.epochs);
        }
        if has_ended {
            let run = Self::new(folder, record, &start, trainer)?;
            if !run.is_whole(&start)? {
                run.write_results(&start)?;
                run.folder.write(RECORD, files::json(&run.saved.record))?;
            }
            return Ok(run);
        }
        let record = Record { layout: record.layout.clone(), ..Record::new(wanted, trainer) };
        Self::claim(folder, record.after(done, Status::Unfinished), start, trainer)
    }

    fn new(folder: Folder, record: Record, start: &Checkpoint, trainer: &Trainer) -> Result<Self> {
        Ok(Self {
            description: record.settings().description(&trainer.data)?,
            saved: SavedRun {
                record,
                history: start.history.clone(),
                folder: Some(folder.path()?.into()),
            },
            folder,
            start: None,
        })
    }

    /// Records that the run is under way, so that it can be resumed from this moment on.
    fn claim(folder: Folder, record: Record, start: Checkpoint, trainer: &Trainer) -> Result<Self> {
        folder.write(RECORD, files::json(&record))?;
        let run = Self::new(folder, record, &start, trainer)?;
        Ok(Self { start: Some(start), ..run })
    }

    fn is_whole(&self, Checkpoint { history, trace, .. }: &Checkpoint) -> Result<bool> {
        let folder = self.folder.path()?;
        let has_model = |name: &str| ModelFile::read(&folder.join(name)).is_ok();
        Ok(folder.join(RECORD).exists()
            && read_metrics(folder, history.len()).is_ok()
            && has_model(MODEL)
            && (best_epoch(history).is_none() || has_model(BEST))
            && (trace.is_empty() || folder.join(STEPS).exists()))
    }

    fn write_results(&self, checkpoint: &Checkpoint) -> Result<()> {
        ModelFile::write(checkpoint.model(), &self.description, &self.folder.path()?.join(MODEL))?;
        if best_epoch(&checkpoint.history).is_some() {
            ModelFile::write(
                &checkpoint.snapshot.best,
                &self.description,
                &self.folder.path()?.join(BEST),
            )?;
        }
        write_tables(&self.folder, checkpoint, &self.settings().optim)
    }

    /// The run as of its last checkpoint.
    pub fn saved(&self) -> &SavedRun {
        &self.saved
    }

    /// The run's folder. Fails if that has been moved or removed.
    pub fn folder(&self) -> Result<&Path> {
        self.folder.path()
    }

    /// Trains until the run ends, diverges or `stop` is set, and saves. The status says which.
    /// `trainer` must be the one that opened the run. After an error, resume it to go on.
    pub fn train(
        &mut self,
        trainer: &Trainer,
        stop: &AtomicBool,
        on_epoch: impl FnMut(&Epoch) + Send,
    ) -> Result<Status> {
        let record = &self.saved.record;
        if self.start.is_some() {
            if trainer.data.hash() != record.experiment.data_hash
                || trainer.arithmetic() != record.arithmetic()
            {
                refuse!("a run is trained by the trainer that opened it");
            }
            trainer.train_one(self, stop, on_epoch)?;
        }
        Ok(self.saved.record.status)
    }
}

impl CheckpointSink for Run {
    fn settings(&self) -> &Settings {
        self.saved.record.settings()
    }

    fn layout(&self) -> Option<&Layout> {
        self.saved.record.layout.as_ref()
    }

    fn start(&mut self, layout: Option<&Layout>, _: &AtomicBool) -> Result<Option<Checkpoint>> {
        // A run that is killed before its first checkpoint must still get this layout again.
        if self.start.is_some() && self.layout() != layout {
            self.saved.record.layout = layout.cloned();
            self.folder.write(RECORD, files::json(&self.saved.record))?;
        }
        Ok(self.start.take())
    }

    /// The record is written last: what it claims is always on disk. Only the state must be saved
    /// for training to go on. The rest can be made from it, and may be open in a spreadsheet.
    fn save(&mut self, checkpoint: Checkpoint, status: Status) -> Result<()> {
        let mut record = self.saved.record.after(checkpoint.history.len(), status);
        record.divergence.clone_from(&checkpoint.divergence);
        let results = self.write_results(&checkpoint);
        state_file(&checkpoint, &record).write(&self.folder.path()?.join(STATE))?;
        let rest = results.and_then(|()| self.folder.write(RECORD, files::json(&record)));
        (self.saved.record, self.saved.history) = (record, checkpoint.history);
        rest.or_else(|error| if status == Status::Unfinished { Ok(()) } else { Err(error) })
    }
}
