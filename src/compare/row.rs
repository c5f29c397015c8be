//! One optimizer's numbers over its seeds.

use super::results::{Group, Role};
use super::scoring::Scoring;
use super::statistics::{Estimate, median};
use crate::store::SavedRun;
use crate::train::Metric;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

/// One optimizer's means over its seeds, in one problem. A failed run counts as the metric says.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// The training settings that `--vary` gave it. Empty if it gave none.
    pub problem: String,
    /// Its spec.
    pub optim: String,
    /// What tables and plots call it.
    pub name: String,
    /// Where its settings came from.
    pub role: Role,
    /// Empty where there is no verdict.
    pub place: Option<Place>,
    /// One for each seed.
    pub runs: usize,
    /// The runs that stopped being finite.
    pub diverged: usize,
    /// The runs that diverged or learned nothing.
    pub failed: usize,
    /// The metric at the best epoch on validation, which verdicts are about.
    pub score: Estimate,
    /// The metric at the last epoch.
    pub last_score: Estimate,
    /// The accuracy at the last epoch, whatever the metric.
    pub accuracy: Option<Estimate>,
    /// The accuracy at the epoch where it is best on validation.
    pub accuracy_at_best: Option<Estimate>,
    /// At the last epoch, over the runs that did not fail.
    pub train_loss: Option<Estimate>,
    /// Over the runs that reached the target.
    pub epochs_to_target: Option<Estimate>,
    /// Over the same runs.
    pub seconds_to_target: Option<Estimate>,
    /// Over all runs. Empty if that is never.
    pub median_epochs_to_target: Option<f64>,
    /// Over all runs too.
    pub median_seconds_to_target: Option<f64>,
    /// Runs that never reached the target. Empty if there is no target.
    pub missed_target: Option<usize>,
    /// The row of the spec that tuning began from.
    #[serde(skip)]
    pub untuned: Option<Box<Row>>,
}

/// How an optimizer stands to the best, or to a baseline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    /// It has the best mean.
    Leads,
    /// There is no clear difference.
    #[serde(rename = "level")]
    Tied,
    /// The others are compared with it.
    Baseline,
    /// It is clearly better than the baseline.
    Ahead,
    /// It is clearly worse.
    Behind,
    /// Every run of this optimizer failed.
    Failed,
}

impl Place {
    /// What pictures call it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Leads => "leads",
            Self::Tied => "tied",
            Self::Baseline => "baseline",
            Self::Ahead => "ahead",
            Self::Behind => "behind",
            Self::Failed => "failed",
        }
    }
}

impl Row {
    pub(super) fn of(group: &Group, scoring: Scoring, target: Option<f64>) -> Self {
        let runs = &group.runs;
        let arrivals = runs.iter().filter_map(|run| run.time_to(scoring.metric, target?));
        let (epochs, seconds): (Vec<f64>, Vec<f64>) =
            arrivals.map(|(epochs, seconds)| (epochs as f64, seconds)).unzip();
        let missed = runs.len() - epochs.len();
        let with_misses = |times: &[f64]| {
            let never = std::iter::repeat_n(f64::INFINITY, missed);
            median(times.iter().copied().chain(never)).filter(|time| time.is_finite())
        };
        let has_accuracy = group.experiment().settings.task.has_accuracy();
        let accuracy = has_accuracy.then(|| Scoring::of(Metric::Accuracy, runs));
        let last_epochs = group.successful_runs().filter_map(SavedRun::result);
        Self {
            problem: group.problem.clone(),
            optim: group.label.clone(),
            name: group.name.clone(),
            role: group.role,
            place: None,
            runs: runs.len(),
            diverged: runs.iter().filter(|run| run.result().is_none()).count(),
            failed: runs.len() - group.successful_runs().count(),
            score: scoring.mean(runs).unwrap_or_default(),
            last_score: scoring.mean_at_end(runs).unwrap_or_default(),
            accuracy: accuracy.and_then(|own| own.mean_at_end(runs)),
            accuracy_at_best: accuracy.and_then(|own| own.mean(runs)),
            train_loss: Estimate::of(last_epochs.map(|epoch| epoch.train_loss)),
            median_epochs_to_target: with_misses(&epochs),
            median_seconds_to_target: with_misses(&seconds),
            epochs_to_target: Estimate::of(epochs),
            seconds_to_target: Estimate::of(seconds),
            missed_target: target.filter(|_| group.can_choose_by(scoring.metric)).map(|_| missed),
            untuned: None,
        }
    }
}

/// Writes a ranking as rows with nothing nested in them, for a data frame.
pub(super) fn flat<S: Serializer>(ranking: &[Row], serializer: S) -> Result<S::Ok, S::Error> {
    /// A JSON object that keeps the order of its fields.
    struct Line([(&'static str, Value); 17]);
    impl Serialize for Line {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
        }
    }
    let mean = |estimate: Option<Estimate>| json!(estimate.map(|own| own.mean));
    let problems = ranking.chunk_by(|a, b| a.problem == b.problem);
    serializer.collect_seq(problems.flat_map(|rows| rows.iter().zip(1..)).map(|(row, rank)| {
        Line([
            ("problem", json!(row.problem)),
            ("rank", json!(rank)),
            ("name", json!(row.name)),
            ("optim", json!(row.optim)),
            ("role", json!(row.role)),
            ("place", json!(row.place)),
            ("seeds", json!(row.runs)),
            ("failed", json!(row.failed)),
            ("score", json!(row.score.mean)),
            ("low", json!(row.score.low)),
            ("high", json!(row.score.high)),
            ("accuracy", mean(row.accuracy_at_best)),
            ("last_accuracy", mean(row.accuracy)),
            ("untuned_accuracy", mean(row.untuned.as_ref().and_then(|own| own.accuracy_at_best))),
            ("epochs_to_target", json!(row.median_epochs_to_target)),
            ("seconds_to_target", json!(row.median_seconds_to_target)),
            ("missed_target", json!(row.missed_target)),
        ])
    }))
}
