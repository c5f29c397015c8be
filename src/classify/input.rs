//! Makes pictures and rows fit for a model, as its [`Profile`] says.

use super::classifier::Classifier;
use crate::data::picture_file::{resized, size_of};
use crate::data::{Images, Profile};
use crate::error::{Error, Result};
use crate::picture::{Change, Refusal};
use image::GrayImage;

/// What to do about input that plainly differs from the training images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strictness {
    /// Read a photo of a character as one, and mend a file that is inverted or on another scale.
    #[default]
    Checked,
    /// Take the pixels as they are, and scale a picture whole.
    AsIs,
}

fn refused(refusal: Refusal) -> Error {
    Error::Failed(refusal.to_string())
}

impl Classifier {
    /// What says how input is prepared, unless it is to stay as it is.
    pub fn profile(&self, strictness: Strictness) -> Option<&Profile> {
        self.description.profile.as_deref().filter(|_| strictness == Strictness::Checked)
    }

    /// `picture` at the model's size, and what had to be changed.
    ///
    /// # Errors
    /// If it is blank or holds several characters, or if it has another size and nothing is known
    /// of the training images.
    pub fn prepare_picture(
        &self,
        picture: &GrayImage,
        strictness: Strictness,
    ) -> Result<(GrayImage, Option<Change>)> {
        let size = self.description.size;
        match self.profile(strictness) {
            Some(profile) => profile.prepare_picture(picture, size).map_err(refused),
            None if size_of(picture) == size || strictness == Strictness::AsIs => {
                Ok((resized(picture, size), None))
            }
            None => Err(Error::Unframed { size }),
        }
    }

    /// Mends the `images` of one file, if it is inverted or on another scale, and says so.
    ///
    /// # Errors
    /// If they have another size, or are all blank.
    pub fn prepare(&self, images: &mut Images, strictness: Strictness) -> Result<Option<Change>> {
        self.require_size(images.size)?;
        self.profile(strictness).map_or(Ok(None), |own| own.prepare_shades(images).map_err(refused))
    }
}
