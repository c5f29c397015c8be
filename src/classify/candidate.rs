//! Tries the usual ways to use a model on labelled images, and compares them.

use super::prediction::predict;
use super::usage::{Assumptions, CalibrationSet, Orientation, Usage};
use crate::data::{Classes, Images, Normalization, Turn};
use crate::error::Result;
use crate::model::{Activation, Layers, Weights};
use std::sync::Arc;

/// What PyTorch's tutorials do to pixels from 0 to 1: MNIST's own standardisation, nothing,
/// −1 to 1, −0.5 to 0.5, and back to 0 to 255.
const USUAL: [[f64; 2]; 5] =
    [[0.1307, 0.3081], [0.0, 1.0], [0.5, 0.5], [0.5, 1.0], [0.0, 1.0 / 255.0]];
/// A model that reads less may be badly trained, and gain from a way that is not its own.
const WELL_READ: f64 = 0.9;
/// The share of answers in which two ways may differ, and still count as one.
const ALIKE: f64 = 0.02;
/// Standard errors between two ways, for one to be plainly better.
const PLAIN: f64 = 3.0;

/// One way's results, image by image.
pub struct Candidate {
    pub usage: Usage,
    answers: Vec<u8>,
    /// 1 for a wrong answer, and 0 for a right one.
    errors: Vec<f64>,
    losses: Vec<f64>,
    /// The mean probability of its answers.
    confidence: f64,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Whether `a` is below `b` by more than luck, image by image.
fn is_plainly_below(a: &[f64], b: &[f64]) -> bool {
    let gaps: Vec<f64> = a.iter().zip(b).map(|(a, b)| b - a).collect();
    gaps.iter().sum::<f64>() > PLAIN * gaps.iter().map(|gap| gap * gap).sum::<f64>().sqrt()
}

impl Candidate {
    pub fn accuracy(&self) -> f64 {
        1.0 - mean(&self.errors)
    }

    /// Whether it gives next to all images the answer that `other` does.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let differing = self.answers.iter().zip(&other.answers).filter(|(a, b)| a != b).count();
        differing as f64 <= ALIKE * self.answers.len() as f64
    }

    fn is_more_accurate_than(&self, other: &Self) -> bool {
        is_plainly_below(&self.errors, &other.errors)
    }

    /// Those of `candidates` that no other plainly beats in accuracy, from the lowest loss up.
    pub fn contenders<'a>(candidates: impl Iterator<Item = &'a Self> + Clone) -> Vec<&'a Self> {
        let stands =
            |own: &&Self| !candidates.clone().any(|other| other.is_more_accurate_than(own));
        let mut standing: Vec<_> = candidates.clone().filter(stands).collect();
        standing.sort_by(|a, b| mean(&a.losses).total_cmp(&mean(&b.losses)));
        standing
    }

    /// Whether its accuracy shows `other` not to be the model's own way.
    pub fn outclasses(&self, other: &Self) -> bool {
        self.is_more_accurate_than(other)
            && (self.accuracy() >= WELL_READ || mean(&other.errors) > 1.5 * mean(&self.errors))
    }

    /// Whether its accuracy or its loss does. The loss counts only for a model that is about as sure
    /// as it is right: an unsure one gains from any stronger input.
    pub fn rules_out(&self, other: &Self) -> bool {
        self.outclasses(other)
            || ((self.confidence - self.accuracy()).abs() < 0.1
                && is_plainly_below(&self.losses, &other.losses)
                && (self.accuracy() >= WELL_READ || mean(&other.losses) > 2.0 * mean(&self.losses)))
    }
}

impl Assumptions {
    /// Every way that is worth a try on `set`, with the `default` normalisation first.
    fn ways(&self, default: Usage, set: &CalibrationSet) -> Vec<Usage> {
        let usual = USUAL.map(|[mean, std]| Normalization { mean, std });
        let all = [&[default.normalization], &usual[..], &[set.normalization]].concat();
        let given = |&normalization: &Normalization| {
            self.over(Usage { normalization, ..default }).normalization
        };
        let mut normalizations: Vec<Normalization> = Vec::new();
        for new in all.iter().map(given).chain(all.iter().copied()) {
            // No images could tell such near ones apart.
            let is_near = |known: &Normalization| {
                (known.mean - new.mean).abs().max((known.std - new.std).abs()) < 0.06 * known.std
            };
            if !normalizations.iter().any(is_near) {
                normalizations.push(new);
            }
        }
        let activations =
            default.activation.map_or(vec![None], |_| Activation::ALL.map(Some).into());
        let [height, width] = set.images.size;
        let mut ways = Vec::new();
        for &orientation in
            &[Orientation::Upright, Orientation::Sideways][..1 + usize::from(height == width)]
        {
            for &activation in &activations {
                let way =
                    |&normalization| Usage { activation, normalization, orientation, ..default };
                ways.extend(normalizations.iter().map(way));
            }
        }
        ways
    }

    /// Nothing if the set's images or labels are not the model's.
    pub(super) fn candidates(
        &self,
        weights: &Weights,
        layers: &Layers,
        default: Usage,
        set: &CalibrationSet,
    ) -> Vec<Result<Candidate>> {
        let Images { labels, size, .. } = &*set.images;
        let found = Classes::of(labels);
        let classes = [0, found.first].into_iter().filter_map(|first| {
            Classes::starting_at(self.first_label.unwrap_or(first), weights.outputs())
        });
        let fits = |classes: &Classes| classes.contains(found) && weights.fit(layers, *size);
        let Some(classes) = classes.into_iter().find(fits).filter(|_| !labels.is_empty()) else {
            return Vec::new();
        };
        let ways = self.ways(Usage { first_label: classes.first, ..default }, set);
        let is_turned = ways.iter().any(|way| way.orientation == Orientation::Sideways);
        let sideways = is_turned.then(|| Arc::new(Turn::SIDEWAYS.of_each(&set.images)));

        let candidate = |usage: Usage| {
            let images = sideways
                .clone()
                .filter(|_| usage.orientation == Orientation::Sideways)
                .unwrap_or(set.images.clone());
            let answers =
                predict(weights, &usage.description(weights, layers, images.size)?, images)?;
            let errors =
                answers.iter().zip(labels).map(|(answer, &own)| f64::from(answer.label != own));
            let losses = answers.iter().map(|answer| answer.loss.into());
            let confidence =
                mean(&answers.iter().map(|answer| answer.probability.into()).collect::<Vec<_>>());
            let labels = answers.iter().map(|answer| answer.label).collect();
            Ok(Candidate {
                usage,
                answers: labels,
                errors: errors.collect(),
                losses: losses.collect(),
                confidence,
            })
        };
        ways.into_iter().map(candidate).collect()
    }
}
