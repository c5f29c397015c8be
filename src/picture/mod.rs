//! Brings a drawing or a photo to the form of a model's training images. For MNIST that is light
//! strokes on black, 20 pixels on the long side, with the centre of mass at index 14 of 28.

mod frame;
mod ink;
mod line_removal;
mod plain;
mod strokes;

use crate::data::picture_file::{self, resized, size_of};
use crate::data::{Images, Levels, Profile, Strokes};
use crate::error::{At, Result};
use crate::files;
use image::GrayImage;
use std::fs::File;
use std::path::Path;

pub use picture_file::{is_named_as_picture, is_picture};

/// The picture at `path`, upright and grey.
///
/// # Errors
/// If it is not a whole PNG or JPEG file, or is past 100 megapixels.
pub fn read(path: &Path) -> Result<GrayImage> {
    picture_file::grey(path).at(path)
}

/// Why a picture gets no label.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// There is nothing in it.
    #[error("the picture is blank, or nothing in it stands out from its background")]
    Blank,
    #[error(
        "the picture holds several characters, or a mark too wide to be one; crop it to a single character"
    )]
    /// It has more than one character.
    Several,
    /// What it shows is not a written character.
    #[error("it does not look like the training images, which are characters on plain paper")]
    NotWriting,
    /// It differs from the training images in this way.
    #[error("it does not look like the training images: {0}")]
    Unlike(String),
}

/// `picture` as one more of the training images that have this `size` and `profile`, changed as
/// little as that takes.
///
/// # Errors
/// If it is blank, holds several characters, or is nothing like those images.
pub fn to_form(
    picture: &GrayImage,
    size: [usize; 2],
    profile: &Profile,
) -> Result<GrayImage, Refusal> {
    let (is_exact, whole) = (size_of(picture) == size, resized(picture, size));
    let checked =
        |image: GrayImage| profile.misfit(&image, size).map(Refusal::Unlike).map_or(Ok(image), Err);
    let Some(form) = profile.form else {
        // A picture file always has 256 shades, whatever the scale of the training images.
        let scale = if is_exact || profile.shades > 32 { 255 } else { profile.shades };
        return checked(plain::painted(whole, Levels { ground: 0, ink: scale }));
    };

    let stretch =
        (picture.width() as f32 * size[0] as f32) / (picture.height() as f32 * size[1] as f32);
    let is_alike = is_exact || (profile.knows_framing() && (0.74..1.34).contains(&stretch));
    if is_alike && profile.is_usual(&whole, size) {
        return Ok(whole);
    }
    if is_exact || (is_alike && form.strokes.is_none()) {
        let levelled = plain::levelled(whole, form.levels);
        if profile.is_usual(&levelled, size) {
            return Ok(levelled);
        }
        if is_exact && form.strokes.is_none() {
            return checked(levelled);
        }
    }
    let found = match form.strokes {
        Some(strokes) => character(picture, strokes)?,
        None => plain::thing(picture)?,
    };
    checked(plain::painted(frame::fit(&found, size, form), form.levels))
}

/// The one character in `picture`, cropped, as light strokes on black.
fn character(picture: &GrayImage, usual: Strokes) -> Result<GrayImage, Refusal> {
    if plain::is_shaded_thing(picture) || plain::is_small_scene(picture) {
        return Err(Refusal::NotWriting);
    }
    strokes::of_character(&line_removal::remove(ink::find(picture)), usual)
}

/// Saves image `index` as `folder/name.png`, or under a numbered name if that is taken.
pub fn save(images: &Images, index: usize, folder: &Path, name: &str) -> Result<()> {
    std::fs::create_dir_all(folder).at(folder)?;
    let (path, mut file) = files::fresh(folder, name, ".png", |path| File::create_new(path))?;
    images.picture(index).write_to(&mut file, image::ImageFormat::Png).at(&path)
}

/// 1 in the middle of the picture, and less towards its edges. People aim at the character, so what
/// lies at the edge is more often a table or a neighbour.
fn centrality([x, y]: [f64; 2], picture: &image::GrayImage) -> f64 {
    let off_centre = |place: f64, side: u32| 2.0 * place / f64::from(side) - 1.0;
    (-3.0 * (off_centre(x, picture.width()).powi(2) + off_centre(y, picture.height()).powi(2)))
        .exp()
}
