//! Takes the lines of ruled and squared paper out of the ink.

use super::quantile;
use image::GrayImage;
use image::imageops::{rotate90, rotate270};

/// Slopes tried on each side of level, and the steepest: about 11°.
const SLOPES: i32 = 40;
const STEEPEST: f64 = 0.2;

pub fn remove(ink: GrayImage) -> GrayImage {
    rotate270(&remove_level(&rotate90(&remove_level(&ink))))
}

/// A rule is thin, runs right across the picture, and has others beside it. No stroke does all three.
fn remove_level(ink: &GrayImage) -> GrayImage {
    let (width, height) = (ink.width() as i32, ink.height() as i32);
    let half_thickness = (width.max(height) / 100).max(2);
    let at =
        |x: i32, y: i32| (0..height).contains(&y).then(|| ink.as_raw()[(y * width + x) as usize]);
    // What is left of a pixel if marks as thin as a rule are taken away.
    let thick = |x: i32, y: i32| {
        let beside = |offset: i32| at(x, y + offset).unwrap_or(0);
        let reach = half_thickness + 1;
        beside(0).min(
            beside(-reach)
                .min(beside(reach))
                .max(beside(-2 * reach).min(beside(-reach)))
                .max(beside(2 * reach).min(beside(reach))),
        )
    };
    let thin: Vec<u8> = (0..width * height)
        .map(|index| ink.as_raw()[index as usize] - thick(index % width, index / width))
        .collect();
    let track = |y: i32, slope: f64| {
        (0..width)
            .map(move |x| (x, y + (slope * f64::from(x - width / 2)).round() as i32))
            .filter(|(_, y)| (0..height).contains(y))
    };

    // For each height at the middle, the strongest straight track through it.
    let strongest = |y: i32| {
        let strength = |slope: f64| {
            let values: Vec<u8> =
                track(y, slope).step_by(4).map(|(x, y)| thin[(y * width + x) as usize]).collect();
            if values.len() * 8 < width as usize { 0 } else { quantile(values, 0.3) }
        };
        let slopes = (-SLOPES..=SLOPES).map(|step| STEEPEST * f64::from(step) / f64::from(SLOPES));
        slopes
            .map(|slope| (strength(slope), slope))
            .max_by_key(|&(strength, _)| strength)
            .unwrap_or_default()
    };
    let tracks: Vec<(i32, (u8, f64))> = (0..height).map(|y| (y, strongest(y))).collect();
    let floor = tracks.iter().map(|(_, (strength, _))| strength / 4).max().unwrap_or(0).max(4);
    let rules: Vec<_> = tracks.into_iter().filter(|(_, (strength, _))| *strength > floor).collect();

    let mut cleaned = ink.clone();
    if rules.windows(2).any(|pair| pair[1].0 - pair[0].0 > 2 * half_thickness) {
        for (y, (strength, slope)) in rules {
            for (x, y) in (y - 1..=y + 1).flat_map(|y| track(y, slope)) {
                // A stroke that crosses the rule, or is darker than it, stays.
                let darker = ink.get_pixel(x as u32, y as u32)[0]
                    .saturating_sub(strength.saturating_add(strength / 2));
                let pixel = &mut cleaned.get_pixel_mut(x as u32, y as u32)[0];
                *pixel = thick(x, y).max(darker).min(*pixel);
            }
        }
    }
    cleaned
}
