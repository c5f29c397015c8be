//! A model with all that it takes to use it.

use super::calibration::{Calibration, Evidence};
use super::prediction::{Prediction, predict};
use super::usage::{Assumptions, CalibrationSet, Orientation};
use crate::data::{Images, Normalization, Profile};
use crate::engine::standardised;
use crate::error::{At, Error, Result, fail, refuse};
use crate::model::{Description, ModelFile, Network, Weights, read_floats};
use burn::tensor::Device;
use burn::tensor::activation::sigmoid;
use std::path::Path;
use std::sync::Arc;

/// A trained model with all that it takes to use it.
pub struct Classifier {
    /// For upright images, however the file has them.
    pub weights: Weights,
    /// Its profile is the best one known, and `None` only if nothing at all is.
    pub description: Description,
    /// What the description rests on, if the file had none.
    pub calibration: Option<Calibration>,
}

impl Classifier {
    /// Reads the model at `path`. If the file does not describe itself, what `assume` leaves open is
    /// worked out on MNIST and on the `sets`, which are asked for only then.
    ///
    /// # Errors
    /// [`Error::Undecided`], [`Error::Unsettled`] or [`Error::Undescribed`] if `assume` has to say more.
    pub fn load(
        path: &Path,
        assume: &Assumptions,
        sets: impl FnOnce() -> Result<Vec<CalibrationSet>>,
    ) -> Result<Self> {
        let ModelFile { mut weights, description } =
            ModelFile::read_in_order(path, assume.order())?;
        let (description, calibration) = match description {
            Some(description) => (completed(description, assume, path)?, None),
            None => {
                let sets = [sets()?, vec![CalibrationSet::mnist()]].concat();
                let calibration = assume.work_out(path, &weights, Normalization::MNIST, &sets)?;
                (described_by(&calibration, &weights, path)?, Some(calibration))
            }
        };
        let orientation = calibration.as_ref().map(|calibration| calibration.usage.orientation);
        if orientation.or(assume.orientation) == Some(Orientation::Sideways) {
            weights.turn_upright()?;
        }
        Ok(Self { weights, description, calibration })
    }

    /// The label of each image as it stands. [`prepare`](Self::prepare) makes images fit for that.
    ///
    /// # Errors
    /// If the images have another size, or an output is not finite.
    pub fn predict(&self, images: Images) -> Result<Vec<Prediction>> {
        let labels = vec![self.description.classes.first; images.count()];
        self.run(Arc::new(Images { labels, ..images }))
    }

    pub(super) fn require_size(&self, found: [usize; 2]) -> Result<()> {
        let size = self.description.size;
        // With no set, a bare file tells its number of inputs, but not their shape.
        if found != size
            && !(self.description.profile.is_none() && found[0] * found[1] == size[0] * size[1])
        {
            fail!(
                "the model takes images of {}×{}, but these are {}×{}",
                size[1],
                size[0],
                found[1],
                found[0]
            );
        }
        Ok(())
    }

    pub(super) fn run(&self, images: Arc<Images>) -> Result<Vec<Prediction>> {
        self.require_size(images.size)?;
        predict(&self.weights, &self.description, images)
    }

    /// What an autoencoder makes of `images`. Fails for another kind of model or size of image.
    pub fn reconstruct(&self, images: &Images) -> Result<Images> {
        self.require_size(images.size)?;
        let (own, device) = (&self.description, Device::flex());
        if own.task.has_accuracy() {
            refuse!("only an autoencoder gives images back");
        }
        let network = Network::new(own.architecture()?.into(), &self.weights, &device);
        let shades = read_floats(sigmoid(network.forward(standardised(
            images,
            own.normalization,
            &device,
        ))))?;
        let pixels = shades.into_iter().map(|shade| (255.0 * shade).round() as u8).collect();
        Ok(Images { pixels, ..images.clone() })
    }
}

/// A file's own description, with a profile even if it records none.
fn completed(own: Description, assume: &Assumptions, path: &Path) -> Result<Description> {
    if *assume != (Assumptions { orientation: assume.orientation, ..Assumptions::default() }) {
        refuse!(
            "{} has its own settings; only PyTorch's files take a model, an activation, a mean, a deviation, a first label or layers",
            path.display()
        );
    }
    let implied = || Profile::implied_by(own.normalization);
    let recorded =
        own.profile.clone().filter(|_| assume.orientation != Some(Orientation::Sideways));
    Ok(Description { profile: Some(recorded.unwrap_or_else(|| implied().into())), ..own })
}

fn described_by(
    Calibration { layers, size, usage, evidence, open }: &Calibration,
    weights: &Weights,
    path: &Path,
) -> Result<Description> {
    if evidence.is_none() && !open.is_empty() {
        return Err(Error::Undescribed { path: path.into(), open: open.clone() });
    }

    let profile = evidence.as_ref().map(|Evidence { set, .. }| Profile {
        preparation: set.preparation,
        ..Profile::of(&set.images, set.images.count())
    });
    // Only EMNIST is known to come sideways, and its characters are much like MNIST's.
    let of_emnist = || {
        (usage.orientation == Orientation::Sideways)
            .then(|| Profile::implied_by(Normalization::MNIST))
    };

    let bare = usage.description(weights, layers, *size).at(path)?;
    let names = evidence.as_ref().map(|own| own.set.names.clone());
    Ok(Description {
        names: names.filter(|names| names.len() == bare.classes.count()).unwrap_or_default(),
        profile: profile.or_else(of_emnist).map(Arc::new),
        ..bare
    })
}
