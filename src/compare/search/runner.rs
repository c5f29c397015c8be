//! How a search asks for runs, and what it learns of them.

use super::rates::near;
use crate::compare::scoring::Scoring;
use crate::optim::Spec;
use crate::store::SavedRun;
use crate::train::Metric;
use std::collections::BTreeMap;

/// All that a search may know of a run: nothing about the test set.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// The metric's merit at the best epoch on validation, or that of a failure.
    pub best: f64,
    /// The same at the last epoch, for any run that did not diverge.
    pub last: f64,
    /// At the last epoch, on validation or else in training. Infinite if it diverged.
    pub loss: f64,
    /// The merit that a failure counts as.
    pub failure: f64,
    pub failed: bool,
    pub diverged: bool,
    pub epochs: usize,
    pub seconds: f64,
}

impl Outcome {
    pub fn of(run: &SavedRun, metric: Metric) -> Self {
        let (scoring, failure) =
            (Scoring::validation(metric), metric.of_failure(run.record.chance));
        let last = run.result().and_then(|epoch| scoring.value(epoch));
        Self {
            best: metric.merit(scoring.score(run).unwrap_or(failure)),
            last: metric.merit(last.unwrap_or(failure)),
            loss: run.result().map_or(f64::INFINITY, |own| own.val_loss.unwrap_or(own.train_loss)),
            failure: metric.merit(failure),
            failed: run.has_failed(),
            diverged: last.is_none(),
            epochs: run.history.len(),
            seconds: run.history.iter().map(|epoch| epoch.seconds).sum(),
        }
    }

    /// As the stored searches judge a run: by its last accuracy too.
    pub fn as_stored(run: &SavedRun, metric: Metric) -> Self {
        let own = Self::of(run, metric);
        if run.record.chance.is_beaten_by(None, Some(own.last)) {
            own
        } else {
            Self { best: 0.0, failed: true, ..own }
        }
    }
}

/// A spec whose run has ended.
#[derive(Clone)]
pub struct Tried {
    pub spec: Spec,
    pub outcome: Outcome,
}

impl Tried {
    /// More is better. The loss decides between equal accuracies, and between failures.
    pub fn rank(&self) -> (bool, f64, f64) {
        (!self.outcome.failed, self.outcome.best, -self.outcome.loss)
    }

    pub fn is_near(&self, best: &Self, metric: Metric) -> bool {
        !self.outcome.failed
            && self.outcome.best >= near(metric, best.outcome.best, best.outcome.failure)
    }
}

/// How long a run of a search is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Length {
    /// A tenth of the epochs, which is enough to rule out a hopeless rate.
    Short,
    Full,
}

impl Length {
    pub fn of(self, epochs: usize) -> usize {
        if self == Self::Short { epochs.div_ceil(10) } else { epochs }
    }
}

/// Gives a run's outcome if it has ended, and otherwise notes that it is wanted.
type Ask<'a> = &'a mut dyn FnMut(&Spec, Length) -> Option<Outcome>;

/// Asks for a search's runs, and counts each once.
pub struct Runner<'a> {
    ask: Ask<'a>,
    /// By the spec's meaning and the epochs.
    known: BTreeMap<(String, usize), Outcome>,
    epochs: usize,
}

impl<'a> Runner<'a> {
    /// For a search whose full runs have this many `epochs`.
    pub fn new(ask: Ask<'a>, epochs: usize) -> Self {
        Self { ask, known: BTreeMap::new(), epochs }
    }

    /// `None` unless all have ended. It asks for all of them in any case.
    pub fn all(&mut self, specs: Vec<Spec>, length: Length) -> Option<Vec<Tried>> {
        let one = |spec: Spec| {
            let outcome = (self.ask)(&spec, length)?;
            self.known.insert((spec.meaning(), length.of(self.epochs)), outcome);
            Some(Tried { spec, outcome })
        };
        Vec::from_iter(specs.into_iter().map(one)).into_iter().collect()
    }

    pub fn outcomes(self) -> Vec<Outcome> {
        self.known.into_values().collect()
    }
}
