//! The one way in which input is prepared, for training, scoring and predicting.

use super::{frame, ink, line_removal, strokes};
use crate::data::picture_file::{resized, size_of};
use crate::data::{Form, Images, Levels, Profile, Silhouette, extremes};
use image::GrayImage;

/// Shades are on another scale if they span this many times more or less than in training.
const OTHER_SCALE: u32 = 8;

/// Why a picture gets no label.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// There is nothing in it.
    #[error("it is blank, or nothing in it stands out from its background")]
    Blank,
    /// It has more than one character.
    #[error(
        "the picture holds several characters, or a mark too wide to be one; crop it to a single character"
    )]
    Several,
}

/// What was done to input, beyond what was done to the training images.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Change {
    /// Its shades were turned into the training images'.
    #[error("it is inverted or on another scale, so it was given the training images' shades")]
    Shades,
    /// Its character was found and framed.
    #[error(
        "it was read as a photo or drawing, and its character was resized and centred to match the training images"
    )]
    Character,
}

impl Profile {
    /// `picture` at the training images' `size`. It is scaled whole, as theirs were, unless they
    /// are characters that came at one size and it does not then look like one of them.
    ///
    /// # Errors
    /// If it is taken for a photo of a character, and has none or several.
    pub fn to_size(
        &self,
        picture: &GrayImage,
        size: [usize; 2],
    ) -> Result<(GrayImage, Option<Change>), Refusal> {
        let whole = resized(picture, size);
        match self.form.filter(|_| size_of(picture) != size && !self.preparation.is_resized) {
            Some(form) if form.strokes.is_some() && !form.frames(&whole) => {
                form.character(picture, size)
            }
            _ => Ok((whole, None)),
        }
    }

    /// [`to_size`](Self::to_size) for a picture with no label, which then gets the training images'
    /// shades too if it is inverted or on another scale.
    ///
    /// # Errors
    /// If it is blank, or a photo of several characters.
    pub fn prepare_picture(
        &self,
        picture: &GrayImage,
        size: [usize; 2],
    ) -> Result<(GrayImage, Option<Change>), Refusal> {
        let sized = match self.to_size(picture, size)? {
            (sized, None) => sized,
            framed => return Ok(framed),
        };
        let mut images = Images { size, pixels: sized.into_raw(), labels: Vec::new() };
        let (change, own) = (self.prepare_shades(&mut images)?, images.picture(0));
        match self.form.filter(|form| change.is_some() && form.strokes.is_some()) {
            Some(form) if !form.frames(&own) => form.character(picture, size),
            _ => Ok((own, change)),
        }
    }

    /// Gives the `images` of one file the training images' shades, if as a whole they are inverted
    /// or on another scale.
    ///
    /// # Errors
    /// If they have only one shade.
    pub fn prepare_shades(&self, images: &mut Images) -> Result<Option<Change>, Refusal> {
        let ([darkest, lightest], size, area) =
            (extremes(&images.pixels), images.size, images.area());
        let [own, usual] = [lightest - darkest, self.shades].map(u32::from);
        if own == 0 {
            return Err(Refusal::Blank);
        }
        let lacks_ground = |form: &Form| {
            2 * images.each().filter(|image| form.levels.is_missing_from(image, size)).count()
                > images.count()
        };
        // One dim scene is no sign of another scale.
        let is_dim = own * OTHER_SCALE < usual && (self.form.is_some() || images.count() > 1);
        if !(self.form.as_ref().is_some_and(lacks_ground) || is_dim || own > usual * OTHER_SCALE) {
            return Ok(None);
        }
        for image in images.pixels.chunks_exact_mut(area) {
            let (from, to) = match self.form {
                Some(form) => (levels_like(image, size, form.levels), form.levels),
                None => {
                    (Levels { ground: 0, ink: lightest }, Levels { ground: 0, ink: self.shades })
                }
            };
            image.iter_mut().for_each(|pixel| *pixel = to.pixel(from.share(*pixel)));
        }
        Ok(Some(Change::Shades))
    }
}

/// The ground and ink of `image`, for turning them into those of `wanted`.
fn levels_like(image: &[u8], size: [usize; 2], wanted: Levels) -> Levels {
    let (Levels { ground, ink }, room) = (Levels::of(image, size), wanted.contrast());
    let ink = match ground.abs_diff(ink) {
        // A few shades are the paper's grain, and stretching them would make ink of it.
        own if own < room.min(12) && ground > 0 => ground ^ 128,
        own if own.abs_diff(room) > room / 16 => ink,
        // A negative comes back exactly.
        _ if ink > ground => ground.saturating_add(room),
        _ => ground.saturating_sub(room),
    };
    Levels { ground, ink }
}

impl Form {
    /// Whether `image` has about this form's shades, size and centre.
    fn frames(&self, image: &GrayImage) -> bool {
        let (size, contrast) = (size_of(image), f32::from(self.levels.contrast()));
        let (own, shape) = (Levels::of(image, size), Silhouette::of(image, size, self.levels));
        let is_centred = |axis: usize| {
            ((shape.centre[axis] + 0.5) / size[axis] as f32 - self.centre[axis]).abs() < 0.04
        };
        f32::from(own.ground.abs_diff(self.levels.ground)) <= contrast / 32.0
            && (0.66..1.5).contains(&(f32::from(own.contrast()) / contrast))
            && (-0.25..0.08)
                .contains(&(shape.long_side() as f32 / size[0].min(size[1]) as f32 - self.extent))
            && (0..2).all(is_centred)
    }

    /// The one character in `picture`, in this form.
    fn character(
        self,
        picture: &GrayImage,
        size: [usize; 2],
    ) -> Result<(GrayImage, Option<Change>), Refusal> {
        let usual = self.strokes.expect("only a form with strokes is of characters");
        let found = strokes::of_character(&line_removal::remove(ink::find(picture)), usual)?;
        let mut framed = frame::fit(&found, size, self, usual);
        framed.iter_mut().for_each(|pixel| *pixel = self.levels.pixel(Levels::MNIST.share(*pixel)));
        Ok((framed, Some(Change::Character)))
    }
}
