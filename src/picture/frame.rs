//! Framing: the size, stroke width and position of a character in its image.

use super::ink::scaled;
use crate::data::picture_file::resized;
use crate::data::{Form, Strokes, quantile};
use image::GrayImage;
use image::imageops::replace;
use imageproc::contrast::{ThresholdType, threshold};
use imageproc::distance_transform::Norm;
use imageproc::morphology::dilate;

/// The long side that strokes are thickened at.
const FINE: u32 = 200;
/// Smaller images are framed at a multiple of their size, since a pixel is too large a step there.
const LEAST_SIDE: usize = 24;

/// What was `found`, light on black and cropped, in an image of `size` as `form` has it.
pub fn fit(found: &GrayImage, size: [usize; 2], form: Form, strokes: Strokes) -> GrayImage {
    let [height, width] =
        size.map(|side| (side * LEAST_SIDE.div_ceil(size[0].min(size[1]))) as u32);
    let long_side =
        ((height.min(width) as f32 * form.extent).round() as u32).clamp(1, height.max(width));
    let small = scaled(&scaled(&thickened(found, strokes.width.into()), 3 * long_side), long_side);
    let (own, wanted) = (centre_of_mass(&small), form.centre);
    // It stays whole even if that leaves it a little off centre.
    let corner = |side: u32, own_side: u32, own: f64, wanted: f32| {
        let place = f64::from(wanted * side as f32) - 0.5 - own;
        place.round().clamp(0.0, side.saturating_sub(own_side).into()) as i64
    };
    let mut framed = GrayImage::new(width, height);
    replace(
        &mut framed,
        &small,
        corner(width, small.width(), own[0], wanted[1]),
        corner(height, small.height(), own[1], wanted[0]),
    );
    resized(&framed, size)
}

/// With strokes at least `wanted` of the long side wide.
fn thickened(character: &GrayImage, wanted: f64) -> GrayImage {
    let fine = scaled(character, FINE);
    let shape = threshold(&fine, quantile(fine.iter().copied(), 1.0) / 4, ThresholdType::Binary);
    let padded = |margin: u32| {
        let mut padded = GrayImage::new(shape.width() + 2 * margin, shape.height() + 2 * margin);
        replace(&mut padded, &shape, margin.into(), margin.into());
        padded
    };
    // A stroke's width is its area over half its outline, and growing it by a pixel adds the outline.
    let area = |shape: &GrayImage| shape.iter().filter(|&&pixel| pixel > 0).count() as f64;
    let stroke = 2.0 * area(&shape) / (area(&dilate(&padded(1), Norm::L2, 1)) - area(&shape));
    let radius = ((wanted * f64::from(FINE) - stroke) / (2.0 * (1.0 - wanted))).round() as u8;
    if radius == 0 { fine } else { dilate(&padded(radius.into()), Norm::L2, radius) }
}

fn centre_of_mass(image: &GrayImage) -> [f64; 2] {
    let (mut moments, mut mass) = ([0.0; 2], f64::MIN_POSITIVE);
    for (x, y, pixel) in image.enumerate_pixels() {
        let weight = f64::from(pixel[0]);
        (moments, mass) = (
            [moments[0] + weight * f64::from(x), moments[1] + weight * f64::from(y)],
            mass + weight,
        );
    }
    moments.map(|moment| moment / mass)
}
