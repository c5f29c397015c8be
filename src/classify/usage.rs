//! What a model file may leave unsaid, and the images that can show it.

use crate::data::{Classes, Images, Normalization, Preparation, mnist_sample};
use crate::error::{At, Error, Result};
use crate::model::{Activation, Description, Layers, Order, Weights};
use crate::task::Task;
use std::path::Path;
use std::sync::Arc;

/// The most images that a way is tried on.
const TRIED: usize = 2000;
/// The largest square image that a model with convolutions is tried on, if it fits no known set.
const MAX_SIDE: usize = 1024;

/// Which way up a model takes its images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Orientation {
    /// As people see them.
    #[default]
    Upright,
    /// With rows and columns swapped, as torchvision leaves EMNIST.
    Sideways,
}

crate::text::named_by_serde!(Orientation);

/// What the caller knows of a model file. The rest is worked out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assumptions {
    /// The layers before the last. A file does not record pooling or padding, so one with convolutions needs this.
    pub model: Option<Layers>,
    /// What follows each hidden layer.
    pub activation: Option<Activation>,
    /// What was subtracted from pixels from 0 to 1.
    pub mean: Option<f64>,
    /// What they were then divided by.
    pub std: Option<f64>,
    /// The label of the first output.
    pub first_label: Option<u8>,
    /// Which way up the model takes its images.
    pub orientation: Option<Orientation>,
    /// The layers' names, from the input on.
    pub layers: Option<Vec<String>>,
}

/// One way to use a model's weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    /// `None` with no hidden layer.
    pub activation: Option<Activation>,
    /// What pixels are standardised by.
    pub normalization: Normalization,
    /// The label of the first output.
    pub first_label: u8,
    /// Which way up the model takes its images.
    pub orientation: Orientation,
}

impl Usage {
    /// Of the `weights` of these hidden `layers` used in this way, on images of `size`.
    pub(super) fn description(
        &self,
        weights: &Weights,
        layers: &Layers,
        size: [usize; 2],
    ) -> Result<Description> {
        let classes = Classes::starting_at(self.first_label, weights.outputs());
        Ok(Description {
            layers: layers.clone(),
            activation: self.activation.unwrap_or_default(),
            task: Task::Classify,
            normalization: self.normalization,
            size,
            classes: classes.ok_or(Error::Failed("its outputs go past label 255".into()))?,
            names: Arc::default(),
            profile: None,
        })
    }

    /// Each of [`Assumptions`]' fields that it takes to ask for this, with its value.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let Normalization { mean, std } = self.normalization;
        let settings = [
            ("activation", self.activation.map(|activation| activation.to_string())),
            ("mean", Some(mean.to_string())),
            ("std", Some(std.to_string())),
            ("first_label", (self.first_label > 0).then(|| self.first_label.to_string())),
            (
                "orientation",
                (self.orientation != Orientation::Upright).then(|| self.orientation.to_string()),
            ),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// Labelled images that a model may have been trained on.
#[derive(Clone, Debug)]
pub struct CalibrationSet {
    /// How to speak of them.
    pub name: String,
    /// What pixels are standardised by.
    pub normalization: Normalization,
    /// A sample of them.
    pub images: Arc<Images>,
    /// Their classes' names, if they have any.
    pub names: Arc<[String]>,
    /// What was done to their files.
    pub preparation: Preparation,
}

impl CalibrationSet {
    /// From a sample of `images`.
    pub fn new(name: String, images: &Images) -> Self {
        let normalization = Normalization::of(&images.pixels);
        Self {
            name,
            normalization,
            images: Arc::new(images.sample(TRIED)),
            names: Arc::default(),
            preparation: Preparation::default(),
        }
    }

    /// A sample of MNIST's training set.
    pub fn mnist() -> Self {
        let own = Self::new("MNIST's training set".into(), &mnist_sample(TRIED));
        Self { normalization: Normalization::MNIST, ..own }
    }
}

impl Assumptions {
    pub(crate) fn order(&self) -> Order<'_> {
        self.layers.as_deref().map_or(Order::Certain, Order::Given)
    }

    /// The hidden layers of the `weights` from `path`, and a size of image that they take: that of one
    /// of the `sets` if they can.
    pub(super) fn fit(
        &self,
        path: &Path,
        weights: &Weights,
        sets: &[CalibrationSet],
    ) -> Result<(Layers, [usize; 2])> {
        let shown = weights.layers().at(path)?;
        let layers = self.model.as_ref().unwrap_or(&shown);
        let inputs = weights.parameters[0].shape[1];
        let others =
            (1..=MAX_SIDE).chain([inputs.isqrt()]).map(|side| [side; 2]).chain([[1, inputs]]);
        let mut sizes = sets.iter().map(|set| set.images.size).chain(others);
        let problem = match (&self.model, sizes.find(|&size| weights.fit(layers, size))) {
            (None, _) if !shown.is_dense() => {
                "it has convolutions, and PyTorch does not save their pooling or padding".into()
            }
            (_, Some(size)) => return Ok((layers.clone(), size)),
            _ => format!("the layers {layers} do not fit its weights"),
        };
        let flattened = weights.parameters.iter().step_by(2).collect::<Vec<_>>();
        let flattened = flattened.windows(2).find(|pair| pair[0].shape.len() > pair[1].shape.len());
        let places = flattened.map(|pair| {
            format!(
                ", with {} values from each channel going into the first dense layer",
                pair[1].shape[1] / pair[0].shape[0]
            )
        });
        let problem = format!(
            "{problem}. Its shapes show {shown}{}. Add pool2 or `same` where the model has them",
            places.unwrap_or_default()
        );
        Err(Error::Undecided { path: path.into(), problem, name: "model" })
    }

    /// The nearest way to `usage` that agrees with what is known.
    pub(super) fn over(&self, usage: Usage) -> Usage {
        let Normalization { mean, std } = usage.normalization;
        Usage {
            activation: usage.activation.map(|own| self.activation.unwrap_or(own)),
            normalization: Normalization {
                mean: self.mean.unwrap_or(mean),
                std: self.std.unwrap_or(std),
            },
            first_label: self.first_label.unwrap_or(usage.first_label),
            orientation: self.orientation.unwrap_or(usage.orientation),
        }
    }
}
