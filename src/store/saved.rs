//! A run's results as its folder has them. What is missing there is taken from the state.

use super::checkpoint::StateFile;
use super::folder::Folder;
use super::format_1;
use super::names::{METRICS, MODEL, RECORD, RUNS, STATE, STEPS};
use super::record::Record;
use crate::error::{Result, StoreError};
use crate::files::{self, damaged};
use crate::model::{ModelFile, Parameter};
use crate::optim::Spec;
use crate::train::{Checkpoint, Epoch, Status, TracedStep};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A run's results, without its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedRun {
    /// What it is, and how far it has come.
    #[serde(flatten)]
    pub record: Record,
    /// Each finite epoch.
    pub history: Vec<Epoch>,
    /// A tuning trial has none.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

impl Record {
    /// Whether `folder` holds a run.
    pub fn is_in(folder: &Path) -> bool {
        [RECORD, STATE].iter().any(|name| folder.join(name).exists())
    }

    /// Fails if `folder` holds no run, or one that is damaged or has a newer format.
    pub fn read(folder: &Path) -> Result<Self> {
        let (path, state) = (folder.join(RECORD), folder.join(STATE));
        if path.exists() {
            return files::read_versioned(&path);
        }
        let record = if state.exists() { StateFile::read(&state)?.record()? } else { None };
        Ok(record.ok_or_else(|| StoreError::NotARun(folder.into()))?)
    }
}

impl SavedRun {
    /// Fails as [`Record::read`] does.
    pub fn read(folder: &Path) -> Result<Self> {
        let record = Record::read(folder)?;
        let state = folder.join(STATE);
        let mut history = match read_metrics(folder, record.epochs_done) {
            Err(_) if state.exists() => StateFile::read(&state)?.history(&record.experiment)?,
            history => history?,
        };
        history.truncate(record.epochs_done);
        let mut run = Self { record, history, folder: Some(folder.into()) };
        if run.record.format == 1 {
            let classes = run.parameters().and_then(|own| Some(own.last()?.shape[0]));
            run.record.chance = classes.map(format_1::chance).unwrap_or_default();
        }
        Ok(run)
    }

    /// Its model's parameters, if that file can be read.
    pub fn parameters(&self) -> Option<Arc<[Parameter]>> {
        Some(ModelFile::read(&self.folder.as_ref()?.join(MODEL)).ok()?.weights.parameters)
    }

    /// The last epoch, unless the run diverged.
    pub fn result(&self) -> Option<&Epoch> {
        self.history.last().filter(|_| self.record.status != Status::Diverged)
    }

    /// Whether it diverged, or ended having plainly learned nothing.
    pub fn has_failed(&self) -> bool {
        let (Some(last), chance) = (self.result(), self.record.chance) else { return true };
        let beats_chance = |epoch: &Epoch| {
            let loss = epoch.val_loss.or(epoch.test_loss).unwrap_or(epoch.train_loss);
            chance.is_beaten_by(Some(loss), epoch.val_accuracy.or(epoch.test_accuracy))
        };
        // A run that overfits can end with a high held-out loss, though it has learned.
        let has_overfitted = || {
            chance.is_beaten_by(Some(last.train_loss), None)
                && self.history.iter().any(beats_chance)
        };
        !(beats_chance(last) || has_overfitted())
    }

    /// The steps that were recorded, if the run was traced.
    pub fn trace(&self) -> Result<Vec<TracedStep>> {
        let folder = self.folder.as_ref().filter(|_| self.record.settings().trace);
        match folder.map(|folder| folder.join(STATE)).filter(|state| state.exists()) {
            Some(state) => Ok(StateFile::read(&state)?.trace()),
            None => Ok(Vec::new()),
        }
    }

    /// Writes again the record and the tables that `folder` lacks, and clears out half-written
    /// files, unless another process is at work there.
    pub(crate) fn mend(folder: &Path) -> Result<()> {
        let is_missing = |name: &str| !folder.join(name).exists();
        if !(is_missing(RECORD)
            || is_missing(METRICS)
            || !crate::files::partials(folder, &super::names::LOCKED).is_empty())
        {
            return Ok(());
        }
        let Some(held) = Folder::try_take(folder)? else { return Ok(()) };
        let run = Self::read(folder)?;
        if is_missing(METRICS) && !is_missing(STATE) {
            write_tables(
                &held,
                &StateFile::read(&folder.join(STATE))?.checkpoint(&run.record.experiment)?,
                &run.record.settings().optim,
            )?;
        }
        if is_missing(RECORD) { held.write(RECORD, files::json(&run.record)) } else { Ok(()) }
    }
}

/// The folders of the runs of the comparison in `folder`.
pub fn run_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(files::entries(&folder.join(RUNS))?.into_iter().filter(|path| Record::is_in(path)).collect())
}

/// The table is written before the record, so it may have more than the record's `epochs`.
pub(super) fn read_metrics(folder: &Path, epochs: usize) -> Result<Vec<Epoch>> {
    if epochs == 0 {
        return Ok(Vec::new());
    }
    let path = folder.join(METRICS);
    let rows = csv::Reader::from_path(&path)
        .and_then(|table| table.into_deserialize().take(epochs).collect());
    let history: Vec<Epoch> = rows.map_err(damaged(&path))?;
    if !history.iter().map(|row| row.epoch).eq(1..=epochs) {
        return Err(damaged(&path)(format!("it lacks some of its {epochs} epochs")).into());
    }
    Ok(history)
}

/// `metrics.csv`, and `steps.csv` if there is a trace.
pub(super) fn write_tables(folder: &Folder, checkpoint: &Checkpoint, optim: &Spec) -> Result<()> {
    let Checkpoint { snapshot, history, trace, .. } = checkpoint;
    let header = "epoch,train_loss,val_loss,val_accuracy,test_loss,test_accuracy,seconds";
    folder.write(METRICS, files::csv(header, history))?;
    if trace.is_empty() {
        return Ok(());
    }
    let rows = trace.iter().flat_map(|TracedStep { step, loss, norms, watched }| {
        let parameters = snapshot.weights.parameters.iter().zip(norms).enumerate();
        parameters.map(move |(index, (own, norms))| {
            let watched = watched
                .get(index)
                .into_iter()
                .flatten()
                .map(|own| Some(own).filter(|own| !own.is_nan()));
            (step, &own.name, loss, norms, Vec::from_iter(watched))
        })
    });
    // A rule may watch something that has the name of another column.
    let usual = "step,parameter,loss,grad_norm,update_norm,weight_norm";
    let column = |name: &String| {
        format!(",{}{name}", if usual.split(',').any(|own| own == name) { "watched_" } else { "" })
    };
    folder.write(
        STEPS,
        files::csv(
            &(usual.to_owned() + &String::from_iter(optim.watched().iter().map(column))),
            rows,
        ),
    )
}
