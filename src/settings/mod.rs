//! Everything that decides a run's numbers.
//!
//! A setting is declared once, below. Its flag, its help, `--vary`, a run's identity and the
//! commands that reports print all follow from that.

mod idle;
mod problems;
mod table;

pub(crate) use idle::require_read;
pub(crate) use table::Effect;
pub use table::Setting;

use crate::data::{Data, LabelColumn, Normalization, Source};
use crate::error::{At, Result, refuse};
use crate::model::{Activation, Architecture, Description, Layers};
use crate::optim::{Schedule, Spec, StoredSpec, Warmup};
use crate::task::Task;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::ops::Bound::{Excluded, Unbounded};
use std::path::PathBuf;
use table::settings;

// A setting that older runs lack has `#[serde(default)]`, and must do nothing at that default.
settings! {
    "Training" {
        /// Passes over the training images [default: 60]
        epochs: usize = 60, "N", Axis, (1.0..=1e5, "must be from 1 to 100000");
        /// Score the model after this many training images, and call that an epoch [default: all]
        #[serde(default)]
        epoch_size: Option<usize> = None, "N", Axis, (1.0.., "must be at least 1");
        /// Images in each step, from 1 (pure SGD) to the whole set (batch descent) [default: 256]
        batch_size: usize = 256, "N", Axis, (1.0.., "must be at least 1");
        /// The seed of the validation split, the initial weights and the order of the images [default: 0]
        seed: u64 = 0, "N", Identity;
        /// The hidden layers, as in conv32x3-pool2-drop0.25-128, or `none` [default: 50]
        #[serde(alias = "hidden")]
        model: Layers = Layers::dense(&[50]).expect("it is a width"), "LAYERS", Axis;
        /// The activation after each hidden layer [default: tanh, or relu if the model has a convolution]
        activation: Option<Activation> = None, "tanh|relu|sigmoid", Axis;
        /// What the model learns: each image's label, or the image itself [default: classify]
        #[serde(default)]
        task: Task = Task::Classify, "classify|autoencoder", Axis;
        /// How the learning rate changes by epoch: constant, cosine, linear, inverse-sqrt, exponential:gamma=G or
        /// step:every=N,gamma=G. To change it at every step, write it as in cosine:per=step [default: constant]
        schedule: Schedule = Schedule::default(), "SCHEDULE", Axis;
        /// Raise the learning rate from 0 over this many steps, or this percentage of all steps
        #[serde(default)]
        warmup: Warmup = Warmup::default(), "STEPS|N%", Axis;
        /// Limit the norm of the whole model's gradient to this value
        #[serde(default)]
        clip_norm: Option<f64> = None, "X", Axis, ((Excluded(0.0), Unbounded), "must be above 0");
        /// The fraction of each hidden layer's outputs to drop in training [default: 0]
        #[serde(default)]
        dropout: f64 = 0.0, "P", Axis, (0.0..1.0, "is the fraction to drop, at least 0 and below 1");
        /// Shift, turn and scale each training image a little, at random
        #[serde(default)]
        augment: bool = false, "", Axis;
        /// Images are shuffled for each epoch. With --no-shuffle they come in the file's order
        shuffle: bool = true, "", Identity;
        /// Record the steps' losses and norms in steps.csv
        #[serde(default)]
        trace: bool = false, "", Other;
        /// Start from the model in this safetensors file, from gradrace or PyTorch. Its layers, activation and pixel scaling are used too
        init: Option<PathBuf> = None, "FILE", Other;
    }
    "Data" {
        /// How many images to hold out for validation [default: the data's own validation set, or a sixth of the images, at most 10000]
        val_size: Option<usize> = None, "N", Axis;
        /// Subtract this from each pixel, on a scale from 0 to 1 [default: the training images' mean]
        #[serde(default)]
        mean: Option<f64> = None, "M", Axis, (-1.0..=1.0, "is on the scale of pixels from 0 to 1");
        /// Then divide each pixel by this [default: the training images' standard deviation]
        #[serde(default)]
        std: Option<f64> = None, "S", Axis, (1e-6..=1e6, "must be from 1e-6 to 1e6");
    }
    // The contents of the files are in a run's identity, so the files are free to move.
    in source "Data" {
        /// A CSV or .npz file, a folder of IDX files, or a folder with a folder of pictures for each class [default: the built-in MNIST]
        data: Option<PathBuf>, "PATH", Axis;
        /// A test set, in place of any that --data has
        test_data: Option<PathBuf>, "PATH", Other;
        /// Which column of a table has the label: first, last, its name, or its number from 1
        label_column: Option<LabelColumn>, "COLUMN", Other;
    }
}

/// How the weights lie in a file that a run starts from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Arrangement {
    /// The layers' names from the input on, where more than one order fits.
    pub layers: Option<Vec<String>>,
    /// Whether they take images with rows and columns swapped.
    pub sideways: bool,
}

fn store_spec<S: Serializer>(spec: &Spec, serializer: S) -> Result<S::Ok, S::Error> {
    spec.stored().serialize(serializer)
}

fn restore_spec<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Spec, D::Error> {
    Spec::restore(StoredSpec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl Settings {
    /// Fills in what depends on `data` or on the working folder.
    ///
    /// # Errors
    /// If a setting is out of its range, or does not fit the data.
    pub fn resolve(&self, data: &Data) -> Result<Self> {
        self.check_ranges()?;
        if self.dropout > 0.0 && self.architecture(data)?.parameters.len() == 2 {
            refuse!(dropout: "follows each hidden layer, and this model has none");
        }
        let val_size = self.val_size.unwrap_or(data.default_val_size());
        data.require_room_for(val_size)?;
        Ok(Self {
            val_size: Some(val_size),
            activation: Some(self.architecture(data)?.activation),
            // One spelling for the data's own, and for no dropout.
            mean: self.mean.filter(|&mean| mean != data.normalization.mean),
            std: self.std.filter(|&std| std != data.normalization.std),
            dropout: self.dropout.abs(),
            epoch_size: self.epoch_size.filter(|&size| size < data.counts(val_size)[0]),
            ..self.with_absolute_paths()?
        })
    }

    pub(crate) fn with_absolute_paths(&self) -> Result<Self> {
        let mut own = self.clone();
        let paths = [&mut own.init, &mut own.source.data, &mut own.source.test_data];
        for path in paths.into_iter().flatten() {
            *path = std::path::absolute(&path).at(path)?;
            path.to_str().ok_or("its name is not UTF-8, so it cannot be recorded").at(path)?;
        }
        Ok(own)
    }

    /// The model for `data`. Fails if a layer does not fit the images.
    pub fn architecture(&self, data: &Data) -> Result<Architecture> {
        let size = data.images.size;
        let activation = self.activation.unwrap_or(self.model.usual_activation());
        let outputs = self.task.outputs(size, data.classes);
        Architecture::new(&self.model, activation, self.dropout, size, outputs)
    }

    /// What a model file says of a model that they train on `data`.
    pub(crate) fn description(&self, data: &Data) -> Result<Description> {
        Ok(Description {
            layers: self.model.clone(),
            activation: self.architecture(data)?.activation,
            task: self.task,
            normalization: self.normalization(data),
            size: data.images.size,
            classes: data.classes,
            names: data.names.clone(),
            profile: Some(data.profile()),
        })
    }

    /// What pixels are standardised by.
    pub fn normalization(&self, data: &Data) -> Normalization {
        let own = data.normalization;
        Normalization { mean: self.mean.unwrap_or(own.mean), std: self.std.unwrap_or(own.std) }
    }

    /// The command's words for these settings, but for the optimizer and those at their default.
    pub fn arguments(&self) -> Vec<String> {
        let usual = Self {
            val_size: self.val_size.filter(|&size| self.source.data.is_none() && size == 10_000),
            activation: self.activation.filter(|&own| own == self.model.usual_activation()),
            ..Self::default()
        };
        let mut words = Vec::new();
        for setting in Self::TABLE.iter().filter(|own| own.get(self) != own.get(&usual)) {
            words.push(format!("--{}", setting.flag()));
            words.extend(setting.get(self).filter(|_| !setting.is_switch()));
        }
        let Arrangement { layers, sideways } = &self.arrangement;
        words.extend(layers.iter().map(|layers| format!("--layers={}", layers.join(","))));
        words.extend(sideways.then(|| "--orientation=sideways".into()));
        words
    }
}
