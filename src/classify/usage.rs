//! What a model file may leave unsaid, and the images that can show it.

use crate::data::{Classes, Images, Normalization, Preparation, mnist_sample};
use crate::error::{Error, Result};
use crate::model::{Activation, Description, Layers, Order, Weights};
use crate::task::Task;
use std::sync::Arc;

/// The most images that a way is tried on.
const TRIED: usize = 2000;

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
    /// Of the dense `weights` used in this way, on images of `size`.
    pub(super) fn description(&self, weights: &Weights, size: [usize; 2]) -> Result<Description> {
        let widths = weights.widths();
        let classes = Classes::starting_at(self.first_label, widths[widths.len() - 1]);
        Ok(Description {
            layers: Layers::dense(&widths[1..widths.len() - 1])?,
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
