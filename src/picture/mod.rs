//! Brings a drawing or a photo to the form of a model's training images. For MNIST that is light
//! strokes on black, 20 pixels on the long side, with the centre of mass at index 14 of 28.

mod frame;
mod ink;
mod line_removal;
mod prepare;
mod strokes;

use crate::data::Images;
use crate::data::picture_file;
use crate::error::{At, Result};
use crate::files;
use image::GrayImage;
use std::fs::File;
use std::path::Path;

pub use picture_file::{is_named_as_picture, is_picture};
pub use prepare::{Change, Refusal};

/// The picture at `path`, upright and grey.
///
/// # Errors
/// If it is not a whole picture in a format that gradrace reads, or is past 100 megapixels.
pub fn read(path: &Path) -> Result<GrayImage> {
    picture_file::grey(path).at(path)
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
