//! A run's checkpoints, and where training sends them.

use crate::data::Data;
use crate::engine::{Divergence, Epoch, Layout, Snapshot, TracedStep};
use crate::error::Result;
use crate::model::Weights;
use crate::settings::Settings;
use serde::{Deserialize, Serialize};
use std::sync::atomic::AtomicBool;

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Still training, or stopped and ready to resume.
    Unfinished,
    /// It has done all its epochs.
    Ok,
    /// The loss or the weights stopped being finite.
    Diverged,
}

/// All that a run needs to go on.
pub struct Checkpoint {
    pub snapshot: Snapshot,
    pub history: Vec<Epoch>,
    pub trace: Vec<TracedStep>,
    /// If the next epoch was not finite. The trace then goes on to that step.
    pub divergence: Option<Divergence>,
}

impl Checkpoint {
    pub fn initial(settings: &Settings, data: &Data) -> Result<Self> {
        let snapshot = Snapshot::initial(settings.initial_weights(data)?);
        Ok(Self { snapshot, history: Vec::new(), trace: Vec::new(), divergence: None })
    }

    /// The weights to use the model with.
    pub fn model(&self) -> &Weights {
        self.snapshot.scored.as_ref().unwrap_or(&self.snapshot.weights)
    }
}

/// A run's way in and out of training. It is told what happens on a thread of its own, so that
/// training does not wait for a disk.
pub trait CheckpointSink: Send {
    /// Resolved.
    fn settings(&self) -> &Settings;

    /// How the run was laid out on a GPU, if it has begun on one.
    fn layout(&self) -> Option<&Layout> {
        None
    }

    /// Whether to [`save`](Self::save). Reading weights back from a device takes time.
    fn takes_checkpoints(&self) -> bool {
        true
    }

    /// Whether to score the test set.
    fn scores_test(&self) -> bool {
        true
    }

    /// Called when the run's turn has come. `None` if there is nothing to train.
    fn start(&mut self, layout: Option<&Layout>, stop: &AtomicBool) -> Result<Option<Checkpoint>>;

    /// Called now and then, and last of all when the run ends or is stopped.
    fn save(&mut self, checkpoint: Checkpoint, status: Status) -> Result<()>;

    /// Called once the run has ended, after any last `save`.
    fn end(&mut self, _history: Vec<Epoch>, _status: Status) -> Result<()> {
        Ok(())
    }
}
