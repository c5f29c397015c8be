//! A model's score on labelled images.

use super::classifier::Classifier;
use super::input::{Strictness, unlike};
use super::prediction::Prediction;
use crate::data::{Classes, Contents, Images, Turn, chance_accuracy};
use crate::error::{Error, Result, fail};
use rayon::prelude::*;
use serde::Serialize;
use std::sync::Arc;

/// A model's score on some images. For an autoencoder, all that is about labels is empty.
#[derive(Debug, Default, Serialize)]
pub struct Evaluation {
    /// The fraction that get the right label.
    pub accuracy: Option<f64>,
    /// The mean loss.
    pub loss: f64,
    /// The number of images.
    pub count: usize,
    /// The labels that the rows and columns of `confusion` stand for.
    pub labels: Vec<u8>,
    /// Their names, if they have any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// Rows are true labels, and columns predicted ones.
    pub confusion: Vec<Vec<usize>>,
    /// Empty for a label that no image has.
    pub accuracy_by_class: Vec<Option<f64>>,
    /// Whether the model does no better than one that gives every image the same answer.
    pub at_chance: bool,
    /// How many of the images are nothing like the training images. They are scored all the same.
    pub unlike: usize,
    /// One for each image.
    #[serde(skip)]
    pub predictions: Vec<Prediction>,
}

impl Evaluation {
    /// What to call each of the labels.
    pub fn titles(&self) -> Vec<String> {
        if self.names.is_empty() {
            self.labels.iter().map(u8::to_string).collect()
        } else {
            self.names.clone()
        }
    }
}

fn accuracy(predictions: &[Prediction], labels: &[u8]) -> f64 {
    let right = predictions.iter().zip(labels).filter(|(answer, label)| answer.label == **label);
    right.count() as f64 / labels.len() as f64
}

impl Classifier {
    /// The images of `contents`, with the labels that their classes have for this model. A file that
    /// does not describe itself takes named classes in sorted order, as torchvision does.
    ///
    /// # Errors
    /// If the model does not know a class by its name.
    pub fn labelled(&self, mut contents: Contents) -> Result<Images> {
        let classes = self.description.classes;
        if !self.description.task.has_accuracy() {
            return Ok(contents.images);
        }
        if self.calibration.is_some()
            && self.description.names.is_empty()
            && contents.names.len() == classes.count()
        {
            contents.relabel(&[])
        } else {
            contents.match_classes(classes, &self.description.names)
        }
        .map_err(Error::Failed)?;
        Ok(contents.images)
    }

    /// Scores `images` as they stand.
    ///
    /// # Errors
    /// If their size or labels are not the model's, if an output is not finite, or if `strictness`
    /// has them checked and they are as a whole nothing like the training images.
    pub fn evaluate(&self, images: &Arc<Images>, strictness: Strictness) -> Result<Evaluation> {
        let (classes, found) = (self.description.classes, Classes::of(&images.labels));
        if !self.description.task.has_accuracy() {
            return Ok(self.summed(self.predict(Images::clone(images))?, None, images));
        }
        if !images.is_labelled() {
            fail!("it has no labels, so it cannot be scored, only predicted");
        }
        if !classes.contains(found) {
            let problem =
                format!("the model knows the labels {classes}, but these images have {found}");
            return Err(if self.calibration.is_some() {
                Error::Labels(problem)
            } else {
                Error::Failed(problem)
            });
        }
        let predictions = self.run(images.clone())?;
        let accuracy = accuracy(&predictions, &images.labels);
        if strictness == Strictness::Checked {
            self.require_fit(images, accuracy)?;
        }
        let is_unlike = |image: &&[u8]| {
            self.profile(strictness)
                .is_some_and(|profile| profile.misfit(image, images.size).is_some())
        };

        let mut confusion = vec![vec![0; classes.count()]; classes.count()];
        for (label, prediction) in images.labels.iter().zip(&predictions) {
            confusion[usize::from(label - classes.first)]
                [usize::from(prediction.label - classes.first)] += 1;
        }
        let of_class = |(class, row): (usize, &Vec<usize>)| {
            Some(row[class] as f64 / row.iter().sum::<usize>() as f64)
                .filter(|share| share.is_finite())
        };
        Ok(Evaluation {
            labels: (classes.first..=classes.last).collect(),
            names: self.description.names.to_vec(),
            accuracy_by_class: confusion.iter().enumerate().map(of_class).collect(),
            confusion,

            unlike: images.pixels.par_chunks(images.area()).filter(is_unlike).count(),
            ..self.summed(predictions, Some(accuracy), images)
        })
    }

    fn summed(
        &self,
        predictions: Vec<Prediction>,
        accuracy: Option<f64>,
        images: &Images,
    ) -> Evaluation {
        let count = predictions.len();
        let loss = predictions.iter().map(|own| f64::from(own.loss)).sum::<f64>() / count as f64;
        let chance = self.description.task.chance(images, &Vec::from_iter(0..count));
        let at_chance = !chance.is_beaten_by(Some(loss), accuracy);
        Evaluation { accuracy, loss, count, at_chance, predictions, ..Evaluation::default() }
    }

    fn require_fit(&self, images: &Images, score: f64) -> Result<()> {
        // The model itself shows this, whatever is known of its training images.
        let sample = images.sample(500);
        let bar = (score + 0.2 + (sample.count() as f64).sqrt().recip()).max(0.5);
        let is_varied = chance_accuracy(sample.labels.iter().copied()) < bar;
        if images.size[0] == images.size[1] && bar < 1.0 && is_varied {
            let mut best = (bar, None);
            for turn in Turn::all() {
                let turned = accuracy(&self.run(turn.of_each(&sample).into())?, &sample.labels);
                best = if turned > best.0 { (turned, Some(turn)) } else { best };
            }
            if let (turned, Some(turn)) = best {
                let [score, turned] = [score, turned].map(|share| (100.0 * share).round());
                let cause = format!("the model reads {score}% of them, but {turned}% {turn}");
                return Err(if turn == Turn::SIDEWAYS {
                    Error::Sideways(cause)
                } else {
                    unlike(&cause)
                });
            }
        }
        let misfit =
            self.profile(Strictness::Checked).and_then(|profile| profile.misfit_of_set(images));
        misfit.map_or(Ok(()), |cause| Err(unlike(&cause)))
    }
}
