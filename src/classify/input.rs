//! Makes pictures and rows fit for a model, in one way for both, or says why they cannot be.

use super::classifier::Classifier;
use crate::data::picture_file::size_of;
use crate::data::{Images, Profile};
use crate::error::{Error, Result};
use crate::picture::{Refusal, to_form};
use image::GrayImage;
use rayon::prelude::*;

/// The images that are tried first, so that a large set of the wrong kind is refused at once.
const TRIED_FIRST: usize = 64;

/// What to do about images that are not like the training images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strictness {
    /// Bring them to that form where the call does so, and refuse the rest.
    #[default]
    Checked,
    /// Take the pixels as they are.
    AsIs,
}

/// Images that a model can be asked about.
#[derive(Debug)]
pub struct Prepared {
    /// The images.
    pub images: Images,
    /// The index of each among those that were given.
    pub indices: Vec<usize>,
    /// How many had to be changed.
    pub changed: usize,
    /// The index of each image that was left out, and why.
    pub refused: Vec<(usize, Refusal)>,
}

pub(super) fn unlike(cause: &str) -> Error {
    Error::Unlike(format!("these images do not look like the model's training images: {cause}"))
}

impl Classifier {
    pub(super) fn profile(&self, strictness: Strictness) -> Option<&Profile> {
        self.description.profile.as_deref().filter(|_| strictness == Strictness::Checked)
    }

    /// `picture` at the model's size and in the form of its training images.
    ///
    /// # Errors
    /// If it is blank, holds several characters or is nothing like those images, or if it has
    /// another size and nothing is known of them.
    pub fn prepare_picture(
        &self,
        picture: &GrayImage,
        strictness: Strictness,
    ) -> Result<GrayImage> {
        let size = self.description.size;
        match self.profile(strictness) {
            Some(profile) => to_form(picture, size, profile).map_err(|refusal| match refusal {
                Refusal::Blank | Refusal::Several => Error::Failed(refusal.to_string()),
                _ => Error::Unlike(refusal.to_string()),
            }),
            None if size_of(picture) == size || strictness == Strictness::AsIs => {
                Ok(crate::data::picture_file::resized(picture, size))
            }
            None => Err(Error::Unframed { size }),
        }
    }

    /// What [`prepare_picture`](Self::prepare_picture) makes of each of `images`.
    ///
    /// # Errors
    /// If they have another size, or are as a whole nothing like the training images.
    pub fn prepare(&self, images: Images, strictness: Strictness) -> Result<Prepared> {
        self.require_size(images.size)?;
        let Some(profile) = self.profile(strictness) else {
            return Ok(Prepared {
                indices: (0..images.count()).collect(),
                images,
                changed: 0,
                refused: Vec::new(),
            });
        };
        let candidate = prepared(images.sample(TRIED_FIRST), profile);
        if let Some((_, cause)) = candidate
            .refused
            .first()
            .filter(|_| candidate.refused.len() > candidate.indices.len().max(1))
        {
            return Err(Error::Unlike(format!(
                "most of its images do not look like the training images, and cannot be brought to their form. Of the first: {cause}"
            )));
        }
        let all = prepared(images, profile);
        let misfit = profile.misfit_of_set(&all.images).filter(|_| all.indices.len() > 1);
        misfit.map_or(Ok(all), |cause| Err(unlike(&cause)))
    }
}

fn prepared(mut images: Images, profile: &Profile) -> Prepared {
    let (size, area) = (images.size, images.area());
    let in_place = |pixels: &mut [u8]| {
        if profile.is_usual(pixels, size) {
            return Ok(false);
        }
        let picture = GrayImage::from_raw(size[1] as u32, size[0] as u32, pixels.to_vec());
        pixels.copy_from_slice(&to_form(
            &picture.expect("the pixels fill the size"),
            size,
            profile,
        )?);
        Ok(true)
    };
    let outcomes: Vec<Result<bool, Refusal>> =
        images.pixels.par_chunks_mut(area).map(in_place).collect();
    let (mut indices, mut changed, mut refused) = (Vec::new(), 0, Vec::new());
    for (index, outcome) in outcomes.into_iter().enumerate() {
        match outcome {
            Ok(is_changed) => {
                images.pixels.copy_within(index * area..(index + 1) * area, indices.len() * area);
                changed += usize::from(is_changed);
                indices.push(index);
            }
            Err(cause) => refused.push((index, cause)),
        }
    }
    images.pixels.truncate(indices.len() * area);
    Prepared { images: Images { labels: Vec::new(), ..images }, indices, changed, refused }
}
