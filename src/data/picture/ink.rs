//! Tells ink from paper, whichever is darker and however the paper is lit.

use super::quantile;
use image::imageops::{FilterType, invert, resize, thumbnail};
use image::{GrayImage, Luma};
use imageproc::filter::{gaussian_blur_f32, median_filter};
use imageproc::map::map_pixels2;
use imageproc::morphology::{Mask, grayscale_dilate, grayscale_erode};

/// The long side that the work is done at: fine enough for a pen's line in a photo of a page.
const SIDES: [u32; 2] = [160, 640];
/// The long side that the paper's shade is judged at.
const COARSE: u32 = 80;

/// How much each pixel stands out from the paper around it, from 0 to 255.
pub fn find(picture: &GrayImage) -> GrayImage {
    let mut picture =
        scaled(picture, picture.width().max(picture.height()).clamp(SIDES[0], SIDES[1]));
    let coarse = |picture: &GrayImage| scaled(picture, COARSE);
    if ink_is_light(&coarse(&picture)) {
        invert(&mut picture);
    }
    // A closing fills every dark mark narrower than its window, and leaves shadows as they are.
    let paper = close(&gaussian_blur_f32(&picture, 1.0));
    let contrast = map_pixels2(&picture, &paper, |Luma([shade]), Luma([paper])| {
        // Ink takes away a share of the light. The constant keeps noise in deep shadow down.
        Luma([(255.0 * f32::from(paper.saturating_sub(shade)) / (f32::from(paper) + 20.0)) as u8])
    });
    let contrast = gaussian_blur_f32(&contrast, 0.7);
    let grain = quantile(contrast.iter().copied(), 0.3);
    imageproc::map::map_subpixels(&contrast, |value| value.saturating_sub(grain))
}

pub fn scaled(picture: &GrayImage, long_side: u32) -> GrayImage {
    let factor = f64::from(long_side) / f64::from(picture.width().max(picture.height()));
    let [width, height] = [picture.width(), picture.height()]
        .map(|side| ((f64::from(side) * factor).round() as u32).max(1));
    // Averaging boxes is much faster, and as good when they are large.
    if factor < 0.25 {
        thumbnail(picture, width, height)
    } else {
        resize(picture, width, height, FilterType::Triangle)
    }
}

/// Ink is the minority that departs far from its surroundings, so the departures are skewed its way.
fn ink_is_light(coarse: &GrayImage) -> bool {
    let usual = median_filter(coarse, COARSE / 4, COARSE / 4);
    let departures =
        coarse.iter().zip(usual.iter()).map(|(&shade, &usual)| i64::from(shade) - i64::from(usual));
    departures.map(|departure| departure.pow(3)).sum::<i64>() > 0
}

/// A closing with a square a quarter of the long side, done as a row and then a column.
fn close(picture: &GrayImage) -> GrayImage {
    let radius = picture.width().max(picture.height()) / 8;
    let row =
        Mask::from_image(&GrayImage::from_pixel(2 * radius + 1, 1, Luma([255])), radius as u8, 0);
    let column =
        Mask::from_image(&GrayImage::from_pixel(1, 2 * radius + 1, Luma([255])), 0, radius as u8);
    let lightest = grayscale_dilate(&grayscale_dilate(picture, &row), &column);
    grayscale_erode(&grayscale_erode(&lightest, &row), &column)
}
