//! What a run counts for, alone and in a mean.

use super::statistics::Estimate;
use crate::store::SavedRun;
use crate::train::{Epoch, Metric};

/// A metric, and the set that it is read on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scoring {
    pub metric: Metric,
    on_test: bool,
}

impl Scoring {
    /// On the test set if all of `runs` have one, and otherwise on validation.
    pub fn of<'a>(metric: Metric, runs: impl IntoIterator<Item = &'a SavedRun>) -> Self {
        let mut last_epochs = runs.into_iter().filter_map(SavedRun::result);
        Self { metric, on_test: last_epochs.all(|epoch| metric.on_test(epoch).is_some()) }
    }

    /// For choosing.
    pub fn validation(metric: Metric) -> Self {
        Self { metric, on_test: false }
    }

    pub fn set(self) -> &'static str {
        match (self.metric, self.on_test) {
            (Metric::TrainLoss, _) => "training",
            (_, true) => "test",
            (_, false) => "validation",
        }
    }

    pub fn value(self, epoch: &Epoch) -> Option<f64> {
        if self.on_test { self.metric.on_test(epoch) } else { self.metric.on_validation(epoch) }
    }

    /// At the run's best epoch on validation, or with no validation set its last. `None` if it failed.
    pub fn score(self, run: &SavedRun) -> Option<f64> {
        let judged = self.metric.best_epoch(&run.history).or(run.history.last());
        self.value(judged.filter(|_| !run.has_failed())?)
    }

    /// The mean [`score`](Self::score), with a failed run counted as the metric says.
    pub fn mean(self, runs: &[SavedRun]) -> Option<Estimate> {
        self.mean_of(runs, |run| self.score(run))
    }

    /// The same at the last epoch.
    pub fn mean_at_end(self, runs: &[SavedRun]) -> Option<Estimate> {
        self.mean_of(runs, |run| self.value(run.result()?))
    }

    fn mean_of(self, runs: &[SavedRun], of: impl Fn(&SavedRun) -> Option<f64>) -> Option<Estimate> {
        let value = |run: &SavedRun| match run.has_failed() {
            true => Some(self.metric.of_failure(run.record.chance)),
            false => of(run),
        };
        Estimate::of(runs.iter().map(value).collect::<Option<Vec<_>>>()?)
    }
}

impl SavedRun {
    /// The best value of `metric` on validation. `None` if the run failed or has no such value.
    pub fn best_on_validation(&self, metric: Metric) -> Option<f64> {
        Scoring::validation(metric).score(self)
    }

    /// The epochs and seconds until `metric` first reached `target` on validation. A run that
    /// failed later never did.
    pub fn time_to(&self, metric: Metric, target: f64) -> Option<(usize, f64)> {
        let merit = |epoch: &Epoch| metric.on_validation(epoch).map(|value| metric.merit(value));
        let reached = self.history.iter().position(|own| merit(own) >= Some(metric.merit(target)));
        let epochs = &self.history[..=reached.filter(|_| !self.has_failed())?];
        Some((epochs.len(), epochs.iter().map(|epoch| epoch.seconds).sum()))
    }
}
