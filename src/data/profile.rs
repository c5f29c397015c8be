//! What a model records of its training images, so that other input can be prepared as they were.

use super::images::spread;
use super::{Form, Images, Normalization, PixelScale, extremes, quantile};
use serde::{Deserialize, Serialize};

/// What training images are like, and how their files were read. It holds no single image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// How things stand in the images, if they are things on a plain ground.
    pub form: Option<Form>,
    /// The usual number of shades from an image's darkest pixel to its lightest.
    pub shades: u8,
    /// What was done to the files.
    #[serde(default)]
    pub preparation: Preparation,
}

/// What reading did to a set's files, beyond what it does to all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    /// Whether pictures of other sizes were scaled, whole, to the set's.
    pub is_resized: bool,
    /// The numbers that stood for black and white, if the pixels were not bytes.
    pub scale: Option<PixelScale>,
}

impl Profile {
    /// The images that are looked at, however many there are.
    pub const SAMPLE: usize = 400;

    /// Of the first `count` of labelled `images`.
    ///
    /// # Panics
    /// If there are fewer labels than that.
    pub fn of(images: &Images, count: usize) -> Self {
        let mut classes = vec![Vec::new(); 256];
        for (row, &label) in images.labels[..count].iter().enumerate() {
            classes[usize::from(label)].push(row);
        }
        classes.retain(|rows| !rows.is_empty());
        let each = (Self::SAMPLE / classes.len().max(1)).max(16);
        let sample = images
            .select(classes.iter().flat_map(|rows| spread(rows.len(), each).map(|at| rows[at])));
        let spans = sample.each().map(extremes).map(|[low, high]| high - low);
        Self {
            form: Form::of(&sample),
            shades: quantile(spans, 0.9),
            preparation: Preparation::default(),
        }
    }

    /// What little the pixels' mean and deviation tell.
    pub fn implied_by(normalization: Normalization) -> Self {
        let form = Form::implied_by(normalization);
        let shades = form.map_or(255, |form| form.levels.contrast());
        Self { form, shades, preparation: Preparation::default() }
    }
}
