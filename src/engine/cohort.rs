//! What an engine is asked, and what it answers: an epoch of a cohort of runs.

use super::epoch::{Epoch, TracedStep};
use super::state::OptimizerState;
use crate::data::Split;
use crate::error::Result;
use crate::model::Weights;
use crate::optim::Method;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// One run of a cohort. Members may have done different numbers of epochs.
pub struct Member {
    pub method: Method,
    pub lr: f64,
    pub seed: u64,
    /// The same for all members with one seed.
    pub split: Arc<Split>,
    pub start: Snapshot,
    /// The best epoch so far on validation.
    pub best_epoch: Option<Epoch>,
}

/// A run's numbers on the host, after its last finite epoch.
pub struct Snapshot {
    pub epochs: usize,
    /// The weights that are stepped.
    pub weights: Weights,
    /// The weights that are scored and saved, where the rule has others.
    pub scored: Option<Weights>,
    /// The scored weights after the best epoch on validation.
    pub best: Weights,
    pub state: OptimizerState,
}

impl Snapshot {
    /// Before the first step.
    pub fn initial(weights: Weights) -> Self {
        let state = OptimizerState::default();
        Self { epochs: 0, best: weights.clone(), weights, scored: None, state }
    }
}

/// What became of one member in an epoch.
pub enum Report {
    Trained {
        epoch: Epoch,
        trace: Vec<TracedStep>,
    },
    /// A loss or a weight is not finite. The member keeps its epoch before, and trains no more.
    Diverged,
    /// It had done all its epochs, or diverged, before.
    Ended,
}

/// Runs in training. With no validation and no test images, an engine scores the first
/// `min(batch_size, 256)` training images again, to see whether the last step diverged.
pub trait Cohort: Send {
    /// Trains and scores each member's next epoch. `None` if `stop` was set on the way: the members
    /// are then as they were before, and only [`snapshots`](Self::snapshots) may follow.
    fn epoch(&mut self, stop: &AtomicBool) -> Result<Option<Vec<Report>>>;

    /// These members as of the last epoch that was reported.
    fn snapshots(&mut self, members: &[usize]) -> Result<Vec<Snapshot>>;
}
