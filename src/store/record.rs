//! `run.json`: what a run is, what it ran on, and how far it has come.

use crate::data::{Data, Images, Part, Source, mnist_test};
use crate::device::{Arithmetic, Backend};
use crate::engine::Layout;
use crate::error::{Result, StoreError, fail};
use crate::files;
use crate::train::{Chance, Difference, Divergence, Experiment, Settings, Status, Trainer};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// `run.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The version of the stored format.
    pub format: u32,
    /// The release that wrote it.
    pub gradrace: String,
    /// All that decides its numbers.
    #[serde(flatten)]
    pub experiment: Experiment,
    /// What it last ran on.
    pub backend: Backend,
    /// That backend's device, for people.
    pub device: String,
    /// Whether it keeps to burn's plain tensor operations.
    pub reference: bool,
    /// What decides the order of a GPU's sums, so that resuming keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) layout: Option<Layout>,
    /// What guessing scores on the validation set, or else on the test set, or else in training.
    #[serde(flatten)]
    pub chance: Chance,
    /// How far it has come.
    pub status: Status,
    /// Epochs in the last checkpoint.
    pub epochs_done: usize,
    /// The epoch in which it stopped being finite.
    pub diverged_at: Option<usize>,
    /// Where in that epoch. A tuning trial has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub divergence: Option<Divergence>,
}

impl Record {
    /// Of a run that has not begun.
    pub(crate) fn new(experiment: Experiment, trainer: &Trainer) -> Self {
        Self {
            chance: chance(&experiment.settings, &trainer.data).unwrap_or_default(),
            reference: trainer.reference,
            ..Self::on(experiment, trainer.hardware.backend, &trainer.hardware.name)
        }
    }

    /// The same, with nothing known of its data.
    pub(crate) fn on(experiment: Experiment, backend: Backend, device: &str) -> Self {
        Self {
            format: files::FORMAT,
            gradrace: env!("CARGO_PKG_VERSION").into(),
            chance: Chance::default(),
            experiment,
            backend,
            device: device.into(),
            reference: false,
            layout: None,
            status: Status::Unfinished,
            epochs_done: 0,
            diverged_at: None,
            divergence: None,
        }
    }

    /// The same run after `epochs` finite ones.
    pub(crate) fn after(&self, epochs: usize, status: Status) -> Self {
        let diverged_at = (status == Status::Diverged).then_some(epochs + 1);
        Self { status, epochs_done: epochs, diverged_at, ..self.clone() }
    }

    /// The images that the run was tested on, from where it read them.
    pub fn test_images(&self) -> Result<Images> {
        let source = &self.settings().source;
        if source.data.is_none() && source.test_data.is_none() {
            return Ok(mnist_test());
        }
        let data = reload(source, source)?;
        if data.hash() != self.experiment.data_hash {
            fail!(
                "the run's data files have changed since it was trained; say what to score with --data"
            );
        }
        if data.test_count() == 0 {
            fail!("the run had no test set; say what to score with --data");
        }
        Ok(data.images.select(data.rows(Part::Test)))
    }

    /// What it is computed with.
    pub fn arithmetic(&self) -> Arithmetic {
        Arithmetic { backend: self.backend, reference: self.reference }
    }

    /// Resolved.
    pub fn settings(&self) -> &Settings {
        &self.experiment.settings
    }
}

fn chance(settings: &Settings, data: &Data) -> Option<Chance> {
    let split = data.split(settings.val_size?, settings.seed).ok()?;
    let parts = [split.validation, split.test, split.train];
    Some(settings.task.chance(&data.images, parts.iter().find(|rows| !rows.is_empty())?))
}

/// Loads `source`, and says so if it fails for a file that is no longer where it was `recorded`.
pub fn reload(source: &Source, recorded: &Source) -> Result<Data> {
    let paths = [(&source.data, &recorded.data), (&source.test_data, &recorded.test_data)];
    let has_moved = paths
        .iter()
        .any(|(path, recorded)| path == recorded && path.iter().any(|path| !path.exists()));
    source
        .load()
        .map_err(|error| if has_moved { StoreError::DataMoved(error.into()).into() } else { error })
}

/// Refuses to go on with what `folder` has as `wanted`, unless that differs only in the settings `free`.
pub fn require_same(
    had: &Experiment,
    wanted: &Experiment,
    free: &[&str],
    folder: &Path,
) -> Result<()> {
    let mut differences = had.differences(wanted);
    let Some(Difference { name, values: [had, asked] }) =
        differences.find(|difference| !free.contains(&&*difference.name))
    else {
        return Ok(());
    };
    let folder = folder.into();
    let error = match &*name {
        "data" => StoreError::Changed { folder, name: "the data".into() },
        "init" => StoreError::Changed { folder, name: "the initial weights".into() },
        // Only a rule's own text or code can differ under one spelling.
        _ if had == asked => StoreError::Changed { folder, name: had },
        _ => StoreError::Conflict { folder, name, had, asked },
    };
    Err(error.into())
}
