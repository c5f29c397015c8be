//! Model files: PyTorch's layout, with what it takes to use the model in the metadata.

use super::order::{self, Order, OrderError};
use super::tensor_file::TensorFile;
use super::{Activation, Architecture, Layers, Weights};
use crate::data::{Classes, Normalization, Profile};
use crate::error::{At, Error, Result};
use crate::task::Task;
use serde::de::DeserializeOwned;
use serde_json::json;
use std::path::Path;
use std::sync::Arc;

const NAMES: &str = "class_names";
const PROFILE: &str = "training_images";

/// What the weights alone do not say.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// The layers before the last.
    pub layers: Layers,
    /// What follows each hidden layer.
    pub activation: Activation,
    /// What the model was trained to do.
    pub task: Task,
    /// What pixels are standardised by.
    pub normalization: Normalization,
    /// The images' height and width.
    pub size: [usize; 2],
    /// The labels of the training images.
    pub classes: Classes,
    /// The classes' names, or none if they have only numbers.
    pub names: Arc<[String]>,
    /// What the training images were like. Files in format 1 do not say.
    pub profile: Option<Arc<Profile>>,
}

impl Description {
    /// Fails if a layer does not fit the size of the images.
    pub fn architecture(&self) -> Result<Architecture> {
        let outputs = self.task.outputs(self.size, self.classes);
        Architecture::new(&self.layers, self.activation, 0.0, self.size, outputs)
    }

    /// The name of the class with `label`, if the classes have names.
    pub fn name(&self, label: u8) -> Option<&str> {
        self.names.get(usize::from(label.checked_sub(self.classes.first)?)).map(String::as_str)
    }

    /// What to call the class with `label`: its name, or else its number.
    pub fn title(&self, label: u8) -> String {
        self.name(label).map_or_else(|| label.to_string(), String::from)
    }

    fn parse(file: &TensorFile, weights: &Weights) -> Result<Self, String> {
        const MISFIT: &str = "it is damaged (its metadata does not fit its weights)";
        // Formats 1 and 2 have only dense classifiers.
        let (layers, task) = match file.metadata.contains_key("model") {
            false => (weights.layers().or(Err(MISFIT))?, Task::Classify),
            true => (file.get("model")?, file.get("task")?),
        };
        let classes = Classes::starting_at(file.get("first_label")?, file.get("classes")?);
        let own = Self {
            layers,
            activation: file.get("activation")?,
            task,
            normalization: Normalization { mean: file.get("mean")?, std: file.get("std")? },
            size: [file.get::<u32>("height")?, file.get("width")?].map(|side| side as usize),
            classes: classes.ok_or(MISFIT)?,
            names: optional::<Vec<String>>(file, NAMES)?.unwrap_or_default().into(),
            profile: optional(file, PROFILE)?.map(Arc::new),
        };
        let fits = own.architecture().is_ok_and(|found| found.parameters == weights.parameters)
            && own.normalization.std > 0.0
            && [0, own.classes.count()].contains(&own.names.len())
            && own
                .profile
                .as_ref()
                .is_none_or(|profile| profile.form.is_none_or(|form| form.is_sound()));
        if fits { Ok(own) } else { Err(MISFIT.into()) }
    }
}

fn optional<T: DeserializeOwned>(file: &TensorFile, key: &str) -> Result<Option<T>, String> {
    let parsed = file.metadata.get(key).map(|json| serde_json::from_str(json)).transpose();
    parsed.map_err(|_| format!("it is damaged (its metadata has no valid `{key}`)"))
}

/// The contents of a safetensors file, from gradrace or from PyTorch.
pub struct ModelFile {
    /// Its tensors.
    pub weights: Weights,
    /// A file from PyTorch has none.
    pub description: Option<Description>,
}

impl ModelFile {
    /// Replaces the file at `path`, whole or not at all.
    pub fn write(weights: &Weights, description: &Description, path: &Path) -> Result<()> {
        let mut file = TensorFile::default();
        weights.store("", &mut file.tensors);
        file.set("model", &description.layers);
        file.set("task", description.task);
        file.set("activation", description.activation);
        file.set("mean", description.normalization.mean);
        file.set("std", description.normalization.std);
        file.set("height", description.size[0]);
        file.set("width", description.size[1]);
        file.set("classes", description.classes.count());
        file.set("first_label", description.classes.first);
        if !description.names.is_empty() {
            file.set(NAMES, json!(*description.names));
        }
        if let Some(profile) = &description.profile {
            file.set(PROFILE, serde_json::to_string(&**profile).at(path)?);
        }
        file.write(path)
    }

    /// # Errors
    /// If the file is damaged. For PyTorch's, also if it has other layers than linear ones and convolutions, or
    /// leaves their order open.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_in_order(path, Order::Certain)
    }

    /// As [`read`](Self::read), with a say in the order of the layers.
    pub(crate) fn read_in_order(path: &Path, order: Order) -> Result<Self> {
        let file = TensorFile::read(path)?;
        let (weights, description) = if file.metadata.is_empty() {
            let layers = order::layers(&file.tensors, order).or_else(|fault| match fault {
                OrderError::Bad(cause) => Err(cause).at(path),
                OrderError::NoOrder(problem) => {
                    Err(Error::Undecided { path: path.into(), problem, name: "layers" })
                }
            })?;
            (Weights::of_stored_layers(&layers), None)
        } else {
            let weights = Weights::load("", &file.tensors);
            let weights = weights.ok_or("it is damaged (a layer is missing)").at(path)?;
            let description = Description::parse(&file, &weights).at(path)?;
            (weights, Some(description))
        };
        if !weights.is_finite() {
            return Err("some of its weights are not finite").at(path);
        }
        Ok(Self { weights, description })
    }
}
