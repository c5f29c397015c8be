//! `summary.json`: the numbers behind every table and verdict.

use super::verdict::{self, Pair};
use super::{Estimate, Group, Results, Role, Search};
use crate::files;
use crate::train::{Epoch, SavedRun, best_epoch};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Summary {
    format: u32,
    /// The answer in a sentence.
    pub verdict: String,
    /// The set whose accuracy is compared: `test`, or `validation` if there is no test set.
    pub scored_on: &'static str,
    pub target: f64,
    pub optimizers: Vec<Row>,
    pub pairs: Vec<Pair>,
    pub tuning: Vec<Search>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub optim: String,
    pub role: Role,
    pub runs: usize,
    pub diverged: usize,
    /// At the last epoch. In both accuracies a diverged run counts as 0.
    pub accuracy: Option<Estimate>,
    /// At the best epoch on validation.
    pub accuracy_at_best: Option<Estimate>,
    /// Over the runs that did not diverge.
    pub train_loss: Option<Estimate>,
    /// Over the runs that reached the target.
    pub epochs_to_target: Option<Estimate>,
    pub seconds_to_target: Option<Estimate>,
    /// Runs that never reached the target. Empty with no validation set.
    pub missed_target: Option<usize>,
}

/// Picks an accuracy out of an epoch.
pub(super) type Accuracy = fn(&Epoch) -> Option<f64>;

/// `accuracy` at the epoch that `choose` picks, or 0 if the run diverged.
pub(super) fn score(
    run: &SavedRun,
    choose: fn(&[Epoch]) -> Option<&Epoch>,
    accuracy: Accuracy,
) -> Option<f64> {
    if run.result().is_none() { Some(0.0) } else { accuracy(choose(&run.history)?) }
}

impl Summary {
    pub fn of(results: &Results) -> Self {
        let mut last_epochs =
            results.groups.iter().flat_map(|group| &group.runs).filter_map(SavedRun::result);
        let (scored_on, accuracy): (_, Accuracy) =
            if last_epochs.all(|epoch| epoch.test_accuracy.is_some()) {
                ("test", |epoch| epoch.test_accuracy)
            } else {
                ("validation", |epoch| epoch.val_accuracy)
            };
        let optimizers: Vec<Row> =
            results.groups.iter().map(|group| Row::of(group, accuracy, results.target)).collect();
        let pairs = verdict::pairs(&results.groups, accuracy);

        let mut notes = results.notes.clone();
        for row in optimizers.iter().filter(|row| row.diverged > 0) {
            notes.push(format!(
                "{} diverged in {} of {} runs. Those count as 0% accuracy, and are left out of the loss and the curves.",
                row.optim, row.diverged, row.runs
            ));
        }
        for search in results.searches.iter().filter(|search| search.at_edge) {
            notes.push(format!(
                "The best rate for {} still lay at the edge of the grid when the search ended.",
                search.optim
            ));
        }
        if pairs.iter().any(|pair| pair.verdict.is_some())
            && pairs.iter().any(|pair| pair.verdict.is_none())
        {
            notes.push(
                "The verdict leaves out the pairs that do not share two seeds on the same data."
                    .into(),
            );
        }
        let verdict = verdict::sentence(&optimizers, &pairs, scored_on);
        Self {
            format: files::FORMAT,
            verdict,
            scored_on,
            target: results.target,
            optimizers,
            pairs,
            tuning: results.searches.clone(),
            notes,
        }
    }
}

impl Row {
    fn of(group: &Group, accuracy: Accuracy, target: f64) -> Self {
        let runs = &group.runs;
        let scores = |choose| {
            Estimate::of(
                runs.iter().map(|run| score(run, choose, accuracy)).collect::<Option<Vec<_>>>()?,
            )
        };
        let reached: Vec<(usize, f64)> =
            runs.iter().filter_map(|run| run.time_to(target)).collect();
        Self {
            optim: group.label.clone(),
            role: group.role,
            runs: runs.len(),
            diverged: runs.len() - group.sound_runs().count(),
            accuracy: scores(<[Epoch]>::last),
            accuracy_at_best: scores(best_epoch),
            train_loss: Estimate::of(runs.iter().filter_map(|run| Some(run.result()?.train_loss))),
            epochs_to_target: Estimate::of(reached.iter().map(|&(epochs, _)| epochs as f64)),
            seconds_to_target: Estimate::of(reached.iter().map(|&(_, seconds)| seconds)),
            missed_target: (group.experiment().settings.val_size != Some(0))
                .then(|| runs.len() - reached.len()),
        }
    }
}
