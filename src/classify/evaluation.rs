//! A model's score on labelled images.

use super::classifier::Classifier;

use super::prediction::Prediction;
use crate::data::{Classes, Contents, Images, plain_difference};
use crate::error::{Error, Result, fail};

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
    /// Says so if the images are plainly inverted, turned or mirrored. They are scored all the same.
    pub warning: Option<String>,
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
    /// If their size or labels are not the model's, or an output is not finite.
    pub fn evaluate(&self, images: &Arc<Images>) -> Result<Evaluation> {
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
        let answers = |own: &Images| {
            Ok(self.run(own.clone().into())?.iter().map(|answer| answer.label).collect())
        };
        let warning = plain_difference(images, answers)?.map(|own| format!("these images {own}"));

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
            warning,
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
}
