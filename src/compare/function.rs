//! A comparison on the user's own function. The Python package makes the runs and hands back their
//! epochs. All else is as for a built-in model.

use super::comparison::Comparison;
use super::plan::Plan;
use super::results::Results;
use super::run_index::{Destination, Job, RunIndex};
use crate::device::Backend;
use crate::error::{Result, refuse};
use crate::files;
use crate::store::{Folder, Record, SavedRun};
use crate::train::{Chance, Epoch, Metric, Status};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// What a failed run counts as if even the untrained model has no finite loss.
const WORST_LOSS: f64 = 1e9;

/// How far a comparison on a function has come.
pub enum FunctionPhase {
    /// The runs to make now, and about how many follow.
    Runs(Vec<FunctionRun>, usize),
    /// All runs have ended.
    Done(Box<Results>),
}

/// One call of the function.
#[derive(Serialize, Deserialize)]
pub struct FunctionRun {
    /// The optimizer as a PyTorch class.
    code: String,
    folder: PathBuf,
    metric: Metric,
    job: Job,
    /// Its finite epochs, once it has been made.
    #[serde(default)]
    history: Vec<Epoch>,
    /// Whether a loss then stopped being finite.
    #[serde(default)]
    failed: bool,
    /// If so, the loss of the untrained model, which the run counts as.
    untrained_loss: Option<f64>,
}

impl Comparison {
    /// Makes or extends the comparison [`of_function`](Self::of_function) in `folder`, and says what comes next.
    pub fn next_phase(&self, folder: &Path) -> Result<FunctionPhase> {
        self.joined(folder)?;
        let held = Folder::take(folder)?;
        let comparison = self.joined(folder)?;
        let Plan { jobs, later, results } = Plan::of(&comparison, RunIndex::read(folder)?)?;
        let run = |job: Job| {
            let optim = &job.experiment.settings.optim;
            let Some(code) = optim.to_pytorch() else { refuse!("{optim} has no PyTorch form") };
            let (folder, metric) = (folder.into(), comparison.metric());
            Ok(FunctionRun {
                code,
                folder,
                metric,
                job,
                history: Vec::new(),
                failed: false,
                untrained_loss: None,
            })
        };
        let runs = jobs.into_iter().map(run).collect::<Result<Vec<_>>>()?;
        comparison.write(&held)?;
        Ok(match runs.is_empty() {
            true => FunctionPhase::Done(results.annotated().into()),
            false => FunctionPhase::Runs(runs, later),
        })
    }
}

impl FunctionRun {
    /// Stores the run that has been made. Fails if its epochs cannot be compared.
    pub fn store(self) -> Result<()> {
        let Self { folder, metric, job, history, failed, untrained_loss, .. } = self;
        if history.is_empty() && !failed {
            refuse!("the function gave no epoch; it must yield a dict of metrics after each one");
        }
        for epoch in &history {
            let losses = [Some(epoch.train_loss), epoch.val_loss, epoch.test_loss];
            if metric.on_validation(epoch).is_none() {
                refuse!(
                    "the function must yield val_{} in each epoch, since the metric is {metric}",
                    metric.noun()
                );
            } else if losses.into_iter().flatten().any(|loss| loss < 0.0) {
                refuse!(
                    "the function gave a loss below 0; add a constant to the losses that it yields"
                );
            } else if [epoch.val_accuracy, epoch.test_accuracy]
                .into_iter()
                .flatten()
                .any(|own| !(0.0..=1.0).contains(&own))
            {
                refuse!("the function must yield accuracies as fractions from 0 to 1");
            }
        }
        let Destination::Record(path) = job.place else { refuse!("this is no run of a function") };
        let guess = untrained_loss.filter(|loss| *loss > 0.0).unwrap_or(WORST_LOSS);
        let mut record = Record::on(job.experiment, Backend::Cpu, "PyTorch");
        record.chance = if failed { Chance::of_loss(guess) } else { Chance::default() };
        let record =
            record.after(history.len(), if failed { Status::Diverged } else { Status::Ok });
        let run = SavedRun { record, history, folder: None };
        files::write_once(&folder.join(path), files::json(&run))
    }
}
