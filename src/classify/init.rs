//! The settings that go with a model file, for a run that starts from it.

use super::{Assumptions, Calibration, CalibrationSet, Orientation};
use crate::data::Part;
use crate::error::Result;
use crate::model::ModelFile;
use crate::settings::Settings;
use std::path::Path;

impl Settings {
    /// These settings, starting from the model at `path`, with the layers, task, activation and
    /// normalisation that it was trained with. For a file that does not describe itself, what
    /// `assume` leaves open is worked out on the training images and on MNIST, and the calibration is
    /// returned. Weights that read neither take the defaults.
    ///
    /// # Errors
    /// If the file cannot be used, or if `assume` conflicts with it or has to say more.
    pub fn starting_from(
        &self,
        path: &Path,
        assume: &Assumptions,
    ) -> Result<(Self, Option<Calibration>)> {
        let ModelFile { weights, description } = ModelFile::read_in_order(path, assume.order())?;
        let mut settings = Self { init: Some(path.into()), ..self.clone() };
        let (activation, normalization, orientation, calibration) = match description {
            Some(own) => {
                (settings.model, settings.task) = (own.layers, own.task);
                (Some(own.activation), own.normalization, assume.orientation, None)
            }
            None => {
                let sets = self.calibration_sets()?;
                let calibration = assume.work_out(path, &weights, sets[0].normalization, &sets)?;
                let usage = calibration.usage;
                settings.model = calibration.layers.clone();
                (usage.activation, usage.normalization, Some(usage.orientation), Some(calibration))
            }
        };
        settings.activation = assume.activation.or(activation);
        settings.mean = Some(assume.mean.unwrap_or(normalization.mean));
        settings.std = Some(assume.std.unwrap_or(normalization.std));
        settings.arrangement.layers = assume.layers.clone();
        settings.arrangement.sideways = orientation == Some(Orientation::Sideways);
        Ok((settings, calibration))
    }

    /// The training images first.
    fn calibration_sets(&self) -> Result<Vec<CalibrationSet>> {
        if self.source.data.is_none() {
            return Ok(vec![CalibrationSet::mnist()]);
        }
        let data = self.source.load()?;
        let own = CalibrationSet::new(
            "the training set".into(),
            &data.images.select(data.rows(Part::Train)),
        );
        Ok(vec![own, CalibrationSet::mnist()])
    }
}
