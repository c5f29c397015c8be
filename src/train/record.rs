//! What a run folder says about its run: `run.json` and `metrics.csv`.

use super::{Difference, METRICS, RECORD, Settings};
use crate::data::{Data, Images};
use crate::device::Backend;
use crate::error::{At, Result, fail};
use crate::files;
use serde::{Deserialize, Serialize};
use std::path::Path;
use xxhash_rust::xxh3::xxh3_128;

/// Settings with the contents of their files pinned: all that decides a run's numbers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    #[serde(flatten)]
    pub settings: Settings,
    pub data_hash: String,
    pub init_hash: Option<String>,
}

impl Experiment {
    pub fn new(settings: &Settings, data: &Data) -> Result<Self> {
        let settings = settings.resolve(data)?;
        let init_hash =
            settings.init.as_ref().map(|_| Self::hash_of_init(&settings, data)).transpose()?;
        Ok(Self { settings, data_hash: data.hash().into(), init_hash })
    }

    pub(super) fn hash_of_init(settings: &Settings, data: &Data) -> Result<String> {
        let values: Vec<f32> = settings.initial_weights(data)?.values().collect();
        Ok(format!("{:032x}", xxh3_128(bytemuck::cast_slice(&values))))
    }

    /// Every setting by name. Files count by their contents, so they are free to move.
    pub fn values(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let short = |hash: &str| format!("#{hash:.12}");
        let init = self.init_hash.as_deref().map_or_else(|| "none".into(), short);
        self.settings.values().into_iter().chain([("data", short(&self.data_hash)), ("init", init)])
    }

    pub fn differences(&self, other: &Self) -> impl Iterator<Item = Difference> + use<> {
        let pairs = self.values().zip(other.values());
        pairs
            .filter(|(ours, theirs)| ours != theirs)
            .map(|((name, ours), (_, theirs))| Difference { name, values: [ours, theirs] })
    }

    /// Refuses to go on in `folder` as `wanted`, unless that differs only in the settings `free`.
    pub fn require_same(&self, wanted: &Self, free: &[&str], folder: &Path) -> Result<()> {
        let folder = folder.display();
        match self.differences(wanted).find(|difference| !free.contains(&difference.name)) {
            None => Ok(()),
            Some(Difference { name: name @ ("data" | "init"), .. }) => {
                fail!(
                    "the contents of --{name} have changed since {folder} began; give the same files, or start anew with another --out"
                )
            }
            Some(Difference { name, values: [had, asked] }) => {
                fail!(
                    "{folder} has {name} {had}, which conflicts with {asked}; keep to its settings, or start anew with another --out"
                )
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Still training, or stopped and ready to resume.
    Unfinished,
    Ok,
    /// The loss or the weights stopped being finite.
    Diverged,
}

/// `run.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// The release that wrote it.
    pub gradrace: String,
    #[serde(flatten)]
    pub experiment: Experiment,
    /// The optimizer's settings with its defaults spelled out.
    pub optimizer: serde_json::Map<String, serde_json::Value>,
    pub backend: Backend,
    pub device: String,
    pub reference: bool,
    pub status: Status,
    /// Epochs in the last checkpoint.
    pub epochs_done: usize,
    pub diverged_at: Option<usize>,
}

impl Record {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(RECORD);
        if !path.exists() {
            fail!(
                "{} is not a run folder: it has no {RECORD}. A comparison goes on when its own command is run again with the same --out",
                folder.display()
            );
        }
        files::read_versioned(&path)
    }

    /// The images that the run was tested on, from where it read them.
    pub fn test_images(&self) -> Result<Images> {
        let data = self.settings().source.load()?;
        if data.hash() != self.experiment.data_hash {
            fail!(
                "the run's data files have changed since it was trained; say what to score with --data"
            );
        }
        if data.test_count() == 0 {
            fail!("the run had no test set; say what to score with --data");
        }
        let Images { size, pixels, labels } = &*data.images;
        Ok(Images {
            size: *size,
            pixels: pixels[data.train_count * data.images.area()..].to_vec(),
            labels: labels[data.train_count..].to_vec(),
        })
    }

    /// The flags that choose the same arithmetic again.
    pub fn hardware_arguments(&self) -> Vec<String> {
        ["--backend".into(), self.backend.to_string()]
            .into_iter()
            .chain(self.reference.then(|| "--reference".into()))
            .collect()
    }

    pub fn settings(&self) -> &Settings {
        &self.experiment.settings
    }
}

/// A row of `metrics.csv`. The training loss is the mean over the epoch's batches as they came.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    pub epoch: usize,
    pub train_loss: f64,
    pub val_loss: Option<f64>,
    pub val_accuracy: Option<f64>,
    pub test_loss: Option<f64>,
    pub test_accuracy: Option<f64>,
    pub seconds: f64,
}

pub(super) fn write_metrics(folder: &Path, history: &[Epoch]) -> Result<()> {
    let header = "epoch,train_loss,val_loss,val_accuracy,test_loss,test_accuracy,seconds";
    files::write_csv(&folder.join(METRICS), header, history)
}

/// The first epoch with the highest validation accuracy.
pub fn best_epoch(history: &[Epoch]) -> Option<&Epoch> {
    let validated = history.iter().filter(|epoch| epoch.val_accuracy.is_some());
    validated
        .reduce(|best, epoch| if epoch.val_accuracy > best.val_accuracy { epoch } else { best })
}

/// A run's results, without its weights.
#[derive(Clone, Debug)]
pub struct SavedRun {
    pub record: Record,
    pub history: Vec<Epoch>,
}

impl SavedRun {
    /// The last epoch, unless the run diverged.
    pub fn result(&self) -> Option<&Epoch> {
        self.history.last().filter(|_| self.record.status != Status::Diverged)
    }

    /// The epochs and seconds until validation accuracy first reached `target`.
    pub fn time_to(&self, target: f64) -> Option<(usize, f64)> {
        let epochs = self.history.iter().find(|epoch| epoch.val_accuracy >= Some(target))?.epoch;
        Some((epochs, self.history[..epochs].iter().map(|epoch| epoch.seconds).sum()))
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let record = Record::read(folder)?;
        let (path, mut history) = (folder.join(METRICS), Vec::new());
        if record.epochs_done > 0 {
            // The table is written before the record, so it may be ahead.
            let rows = csv::Reader::from_path(&path)
                .at(&path)?
                .into_deserialize()
                .take(record.epochs_done);
            history = rows.collect::<Result<Vec<Epoch>, _>>().at(&path)?;
        }
        if !history.iter().map(|row| row.epoch).eq(1..=record.epochs_done) {
            fail!(
                "{} lacks some of its {} epochs; `gradrace train --resume` writes it again",
                path.display(),
                record.epochs_done
            );
        }
        Ok(Self { record, history })
    }
}
