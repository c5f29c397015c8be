//! The one file that a run resumes from. It is replaced whole, so it is never out of step with itself.

use super::Epoch;
use super::record::Experiment;
use crate::error::{At, Result};
use crate::model::Weights;
use crate::model::tensor_file::TensorFile;
use std::path::Path;
use xxhash_rust::xxh3::Xxh3;

pub struct Checkpoint {
    pub weights: Weights,
    /// The weights after the best epoch on validation.
    pub best: Weights,
    pub states: Vec<Weights>,
    pub steps: usize,
    pub history: Vec<Epoch>,
}

impl Checkpoint {
    pub fn initial(weights: Weights, state_count: usize) -> Self {
        let states = vec![weights.zeroed(); state_count];
        Self { best: weights.clone(), weights, states, steps: 0, history: Vec::new() }
    }

    pub fn write(&self, path: &Path, experiment: &Experiment) -> Result<()> {
        let mut file = TensorFile::default();
        self.weights.store("model.", &mut file.tensors);
        self.best.store("best.", &mut file.tensors);
        for (index, state) in self.states.iter().enumerate() {
            state.store(&format!("state{index}."), &mut file.tensors);
        }
        file.set("steps", self.steps);
        file.set("history", serde_json::to_string(&self.history).at(path)?);
        file.set("settings", fingerprint(experiment));
        file.set("checksum", checksum(&file));
        file.write(path)
    }

    pub fn read(path: &Path, experiment: &Experiment) -> Result<Self> {
        Self::parse(TensorFile::read(path)?, experiment).at(path)
    }

    fn parse(mut file: TensorFile, experiment: &Experiment) -> Result<Self, String> {
        if file.metadata.remove("checksum") != Some(checksum(&file)) {
            return Err("it is damaged (its checksum is wrong); restore it, or start a new run from model.safetensors with --init".into());
        }
        let saved: String = file.get("settings")?;
        if saved != fingerprint(experiment) {
            return Err(format!(
                "it belongs to a run with other settings than run.json has ({saved})"
            ));
        }
        let load = |prefix: &str| Weights::load(prefix, &file.tensors);
        let states = (0..experiment.settings.optim.optimizer().state_count())
            .map(|index| load(&format!("state{index}.")));
        Ok(Self {
            weights: load("model.")?,
            best: load("best.")?,
            states: states.collect::<Result<_, _>>()?,
            steps: file.get("steps")?,
            history: serde_json::from_str(&file.get::<String>("history")?)
                .map_err(|cause| cause.to_string())?,
        })
    }
}

/// The settings that cannot change during a run.
fn fingerprint(experiment: &Experiment) -> String {
    let fixed = experiment.values().filter(|(name, _)| *name != "epochs");
    fixed.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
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
