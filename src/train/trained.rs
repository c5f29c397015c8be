//! A run that is kept in memory.

use super::checkpoint::{Checkpoint, CheckpointSink, Status};
use super::trainer::Trainer;
use crate::data::Data;
use crate::engine::{Divergence, Epoch, Layout, TracedStep, best_epoch};
use crate::error::Result;
use crate::model::Weights;
use crate::settings::Settings;
use std::sync::atomic::AtomicBool;

/// What a run has come to.
#[derive(Clone, Debug)]
pub struct Trained {
    /// Whether it ended, diverged or was stopped.
    pub status: Status,
    /// Where it stopped being finite, if it did.
    pub divergence: Option<Divergence>,
    /// Each finite epoch.
    pub history: Vec<Epoch>,
    /// Empty unless [`Settings::trace`] is set.
    pub trace: Vec<TracedStep>,
    /// After the last finite epoch.
    pub weights: Weights,
    /// After the best epoch on validation, if there was one.
    pub best: Option<Weights>,
}

/// Loads the settings' data and trains one run, on whichever backend will finish first.
///
/// Fails if the data or the settings cannot be used. A run that diverges is a result.
pub fn train(settings: &Settings, on_epoch: impl FnMut(&Epoch) + Send) -> Result<Trained> {
    Trainer::for_runs(settings, 1)?.train(settings, &AtomicBool::new(false), on_epoch)
}

impl Trainer {
    /// Trains one run on this trainer's data until it ends, diverges or `stop` is set.
    pub fn train(
        &self,
        settings: &Settings,
        stop: &AtomicBool,
        on_epoch: impl FnMut(&Epoch) + Send,
    ) -> Result<Trained> {
        settings.require_rate_is_read()?;
        let settings = self.check(settings)?.settings;
        let mut run = InMemory { settings, data: &self.data, last: None };
        self.train_one(&mut run, stop, on_epoch)?;
        let (checkpoint, status) = match run.last {
            Some(last) => last,
            None => (Checkpoint::initial(&run.settings, &self.data)?, Status::Unfinished),
        };
        let weights = checkpoint.model().clone();
        let Checkpoint { snapshot, history, trace, divergence } = checkpoint;
        let best = best_epoch(&history).map(|_| snapshot.best);
        Ok(Trained { status, divergence, history, trace, weights, best })
    }
}

struct InMemory<'a> {
    settings: Settings,
    data: &'a Data,
    last: Option<(Checkpoint, Status)>,
}

impl CheckpointSink for InMemory<'_> {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn start(&mut self, _: Option<&Layout>, _: &AtomicBool) -> Result<Option<Checkpoint>> {
        Checkpoint::initial(&self.settings, self.data).map(Some)
    }

    fn save(&mut self, checkpoint: Checkpoint, status: Status) -> Result<()> {
        self.last = Some((checkpoint, status));
        Ok(())
    }
}
