//! A network's answer for each image.

use crate::data::{Data, Images};
use crate::engine;
use crate::error::{Result, fail};
use crate::model::{Description, Network, Weights};
use burn::tensor::Device;
use serde::Serialize;
use std::sync::Arc;

/// The likeliest label for an image. An autoencoder has only the loss.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Prediction {
    /// The label.
    pub label: u8,
    /// How likely the model finds it.
    pub probability: f32,
    /// Against the image's own label, or for an autoencoder against the image.
    #[serde(skip)]
    pub loss: f32,
}

/// By the arithmetic that scores a model while it trains on the CPU. `images` must have labels that
/// the model knows. Fails if an output is not finite.
pub(super) fn predict(
    weights: &Weights,
    description: &Description,
    images: Arc<Images>,
) -> Result<Vec<Prediction>> {
    let Description { normalization, classes, task, .. } = *description;
    let network = Network::new(description.architecture()?.into(), weights, &Device::flex());
    let outcomes = engine::score(&network, task, Data::for_model(images, normalization, classes))?;
    if !outcomes.iter().all(|outcome| outcome.loss.is_finite() && outcome.probability.is_finite()) {
        fail!(
            "the model's outputs are not finite; its weights are too large, as after a run that diverged"
        );
    }
    Ok(outcomes
        .iter()
        .map(|outcome| Prediction {
            label: classes.first + outcome.predicted,
            probability: outcome.probability,
            loss: outcome.loss,
        })
        .collect())
}
