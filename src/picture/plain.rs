//! Pictures whose ground is already plain, so that only their shades and framing need a change.

use super::Refusal;
use super::ink::scaled;
use crate::data::picture_file::size_of;
use crate::data::{Body, Levels, Silhouette, border, extremes, quantile};
use image::GrayImage;
use image::imageops::crop_imm;

/// The long side that a thing's outline is found at.
const SIDE: u32 = 112;
/// The longest side of what may be an image from some data set.
const SMALL: u32 = 64;

/// `picture` with its black and white turned into the ground and ink of `levels`.
pub fn painted(mut picture: GrayImage, levels: Levels) -> GrayImage {
    picture.iter_mut().for_each(|pixel| *pixel = levels.pixel(Levels::MNIST.share(*pixel)));
    picture
}

/// `picture` with its own ground and ink turned into those of `wanted`.
pub fn levelled(mut picture: GrayImage, wanted: Levels) -> GrayImage {
    let mut own = Levels::of(&picture, size_of(&picture));
    // A few shades are the paper's grain, and stretching them would make ink of it.
    if own.contrast() < wanted.contrast().min(12) && own.ground > 0 {
        own.ink = own.ground ^ 128;
    } else if own.contrast().abs_diff(wanted.contrast()) <= wanted.contrast() / 16 {
        // A negative comes back exactly.
        let room = wanted.contrast();
        own.ink = if own.ink > own.ground {
            own.ground.saturating_add(room)
        } else {
            own.ground.saturating_sub(room)
        };
    }
    picture.iter_mut().for_each(|pixel| *pixel = wanted.pixel(own.share(*pixel)));
    picture
}

/// What stands on the picture's plain ground, cropped, light on black.
pub fn thing(picture: &GrayImage) -> Result<GrayImage, Refusal> {
    let picture = scaled(picture, SIDE);
    let size = size_of(&picture);
    if !Levels::of(&picture, size).is_ground_of(&picture, size) {
        return Err(Refusal::Unlike("it has no plain background".into()));
    }
    let picture = levelled(picture, Levels::MNIST);
    let Silhouette { corner, sides, .. } = Silhouette::of(&picture, size, Levels::MNIST);
    if sides.contains(&0) {
        return Err(Refusal::Blank);
    }
    let ([top, left], [height, width]) =
        (corner.map(|at| at as u32), sides.map(|side| side as u32));
    Ok(crop_imm(&picture, left, top, width, height).to_image())
}

/// Whether something with shades of its own stands on a perfectly even ground, as clothes do in
/// Fashion-MNIST and in catalogues. Its folds would pass for strokes.
pub fn is_shaded_thing(picture: &GrayImage) -> bool {
    let is_small = picture.width().max(picture.height()) <= SMALL;
    let picture = if is_small { picture } else { &scaled(picture, SMALL) };
    let size = size_of(picture);
    let levels = Levels::of(picture, size);
    let bare = border(picture, size).filter(|pixel| pixel.abs_diff(levels.ground) <= 1).count();
    let bare = bare as f32 / border(picture, size).count() as f32;
    let (shape, body) = (Silhouette::of(picture, size, levels), Body::of(picture, size, levels));
    let long_side = shape.long_side() as f32;
    if is_small {
        bare >= 0.5 && long_side >= 0.9 * size[0].max(size[1]) as f32 && body.shading > 1.1
    } else {
        // What fills its box is a sheet of paper within a margin.
        bare >= 0.9
            && body.thickness > 0.3 * long_side
            && body.shading > 2.0
            && shape.covered_by(body.area) < 0.9
    }
}

/// Whether this is a small image whose edges are nearly as varied as the whole, as an X-ray's are.
/// At that size a ridge would pass for a stroke.
pub fn is_small_scene(picture: &GrayImage) -> bool {
    let size = size_of(picture);
    if picture.width().max(picture.height()) > SMALL
        || Levels::of(picture, size).is_ground_of(picture, size)
    {
        return false;
    }
    let [dark, light] = [0.15, 0.85].map(|share| quantile(border(picture, size), share));
    let [darkest, lightest] = extremes(picture);
    f32::from(light - dark) > 0.45 * f32::from(lightest - darkest)
}
