//! The one file that a run resumes from. It is replaced whole, so it is never out of step with
//! itself, and every other file of the run can be made again from it.

use super::format_1;
use super::record::Record;
use crate::engine::{OptimizerState, Snapshot, TracedStep};
use crate::error::Result;
use crate::files::damaged;
use crate::model::Weights;
use crate::model::tensor_file::TensorFile;

use crate::train::{Checkpoint, Epoch, Experiment};
use burn::optim::StateSink;
use burn::tensor::{DType, TensorData};
use serde::de::DeserializeOwned;
use serde_json::json;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

/// Before the names of the optimizer's tensors.
const OPTIMIZER: &str = "optimizer.";

pub fn state_file(checkpoint: &Checkpoint, record: &Record) -> TensorFile {
    let Checkpoint { snapshot, history, trace, .. } = checkpoint;
    let mut file = TensorFile::default();
    snapshot.weights.store("model.", &mut file.tensors);
    snapshot.best.store("best.", &mut file.tensors);
    snapshot.scored.iter().for_each(|scored| scored.store("scored.", &mut file.tensors));
    let StateSink { tensors, scalars } = &snapshot.state.0;
    let (floats, others): (Vec<_>, Vec<_>) =
        tensors.iter().partition(|(_, data)| data.dtype() == DType::F32);
    for (name, data) in floats {
        let tensor = (data.shape().to_vec(), data.iter().collect());
        file.tensors.insert(format!("{OPTIMIZER}{name}"), tensor);
    }
    file.set("optimizer", json!([others, scalars]));
    if !trace.is_empty() {
        // A traced step's number has few enough binary digits for an f32.
        let row = |step: &TracedStep| {
            [&[step.step as f32, step.loss], step.norms.as_flattened()].concat()
        };
        let values: Vec<f32> = trace.iter().flat_map(row).collect();
        file.tensors
            .insert("trace".into(), (vec![trace.len(), values.len() / trace.len()], values));
    }
    if let Some(first @ [own, ..]) = trace.first().map(|step| &step.watched[..]) {
        let values = trace.iter().flat_map(|step| step.watched.concat()).collect();
        file.tensors.insert("watched".into(), (vec![trace.len(), first.len(), own.len()], values));
    }
    file.set("history", json!(history));
    file.set("record", json!(record));
    file.set("checksum", checksum(&file));
    file
}

/// A state file whose checksum is right.
pub struct StateFile {
    file: TensorFile,
    path: PathBuf,
}

impl StateFile {
    pub fn read(path: &Path) -> Result<Self> {
        let mut file = TensorFile::read(path)?;
        if file.metadata.remove("checksum") != Some(checksum(&file)) {
            return Err(damaged(path)("its checksum is wrong").into());
        }
        Ok(Self { file, path: path.into() })
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        let text = self.file.metadata.get(key).map_or("null", String::as_str);
        Ok(serde_json::from_str(text).map_err(damaged(&self.path))?)
    }

    /// Format 1 has none.
    pub fn record(&self) -> Result<Option<Record>> {
        self.get("record")
    }

    /// Fails unless this is the state of `experiment`, whose number of epochs may have changed.
    pub fn history(&self, experiment: &Experiment) -> Result<Vec<Epoch>> {
        let is_its_own = match self.record()? {
            Some(own) => {
                own.experiment.differences(experiment).all(|difference| difference.name == "epochs")
            }
            None => format_1::is_state_of(&self.file, experiment),
        };
        if !is_its_own {
            return Err(damaged(&self.path)(
                "it belongs to a run with other settings than run.json has",
            )
            .into());
        }
        self.get("history")
    }

    pub fn checkpoint(&self, experiment: &Experiment) -> Result<Checkpoint> {
        let (history, tensors) = (self.history(experiment)?, &self.file.tensors);
        let load = |prefix: &str| {
            Weights::load(prefix, tensors).ok_or("it lacks a model").map_err(damaged(&self.path))
        };
        let (mut named, scalars) =
            self.get::<Option<(Vec<_>, _)>>("optimizer")?.unwrap_or_default();
        named.extend(tensors.iter().filter_map(|(name, (shape, values))| {
            let own = name.strip_prefix(OPTIMIZER).map(String::from);
            let name = own.or_else(|| format_1::state_name(name, &experiment.settings.optim))?;
            Some((name, TensorData::new(values.clone(), shape.clone())))
        }));
        let state = OptimizerState(StateSink { tensors: named, scalars });
        let snapshot = Snapshot {
            epochs: history.len(),
            weights: load("model.")?,
            scored: Weights::load("scored.", tensors),
            best: load("best.")?,
            state,
        };
        Ok(Checkpoint { snapshot, history, trace: self.trace(), divergence: None })
    }

    pub fn trace(&self) -> Vec<TracedStep> {
        let watched = self.file.tensors.get("watched").map(|(shape, values)| {
            values
                .chunks(shape[1] * shape[2])
                .map(|step| step.chunks(shape[2]).map(Vec::from).collect())
        });
        let mut watched = watched.into_iter().flatten();
        let step = |row: &[f32]| TracedStep {
            step: row[0] as usize,
            loss: row[1],
            norms: row[2..].as_chunks().0.into(),
            watched: watched.next().unwrap_or_default(),
        };
        let rows = self.file.tensors.get("trace").map(|(shape, values)| values.chunks(shape[1]));
        rows.into_iter().flatten().map(step).collect()
    }
}

fn checksum(file: &TensorFile) -> String {
    let mut hasher = Xxh3::new();
    for (name, (shape, values)) in &file.tensors {
        hasher.update(name.as_bytes());
        shape.iter().for_each(|&side| hasher.update(&(side as u64).to_le_bytes()));
        hasher.update(bytemuck::cast_slice(values));
    }
    file.metadata.values().for_each(|value| hasher.update(value.as_bytes()));
    format!("{:032x}", hasher.digest128())
}
