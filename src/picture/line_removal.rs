//! Takes the lines of ruled and squared paper out of the ink.
//!
//! A rule is thin, runs right across the picture, and has others beside it. No stroke does all three.

use crate::data::quantile;
use image::imageops::{rotate90, rotate270};
use image::{GrayImage, Luma};
use imageproc::map::map_pixels2;

/// Slopes tried on each side of level, and the steepest: about 11°.
const SLOPES: i32 = 50;
const STEEPEST: f64 = 0.2;
/// Of 255: a fainter line does no harm.
const FAINTEST: u8 = 6;

pub fn remove(ink: GrayImage) -> GrayImage {
    let rules = map_pixels2(
        &level_rules(&ink),
        &rotate270(&level_rules(&rotate90(&ink))),
        |Luma([level]), Luma([upright])| Luma([level.max(upright)]),
    );
    let strokes = map_pixels2(&ink, &rules, |Luma([ink]), Luma([rule])| {
        Luma([if rule > 0 && ink <= rule { 0 } else { ink }])
    });
    // Where a stroke crosses a rule it has ink on both sides, and is put back.
    let gap = 2 * half_thickness(&ink) + 1;
    GrayImage::from_fn(ink.width(), ink.height(), |x, y| {
        if rules.get_pixel(x, y)[0] == 0 {
            return *strokes.get_pixel(x, y);
        }
        let at = |dx: i32, dy: i32| {
            strokes
                .get_pixel_checked(x.wrapping_add_signed(dx), y.wrapping_add_signed(dy))
                .map_or(0, |pixel| pixel[0])
        };
        let towards =
            |dx: i32, dy: i32| (0..=gap).map(|step| at(step * dx, step * dy)).max().unwrap_or(0);
        let between = [(0, 1), (1, 0), (1, 1), (1, -1)]
            .map(|(dx, dy)| towards(dx, dy).min(towards(-dx, -dy)));
        Luma([between.into_iter().max().unwrap_or(0).min(ink.get_pixel(x, y)[0])])
    })
}

fn half_thickness(ink: &GrayImage) -> i32 {
    (ink.width().max(ink.height()) as i32 / 100).max(2)
}

/// Along each nearly level rule, the most ink that the rule itself accounts for. Zero elsewhere.
fn level_rules(ink: &GrayImage) -> GrayImage {
    let (width, height, reach) = (ink.width() as i32, ink.height() as i32, half_thickness(ink) + 1);
    let at = |x: i32, y: i32| ink.get_pixel_checked(x as u32, y as u32).map_or(0, |pixel| pixel[0]);
    // How far a pixel stands out from both of its sides.
    let ridge = GrayImage::from_fn(ink.width(), ink.height(), |x, y| {
        let (x, y) = (x as i32, y as i32);
        Luma([at(x, y).saturating_sub(at(x, y - reach).max(at(x, y + reach)))])
    });
    let track = |y: i32, slope: f64, stride: usize| {
        let point =
            move |x: i32| (x, y + (slope * f64::from(x - width / 2)).round_ties_even() as i32);
        (0..width).step_by(stride).map(point).filter(|(_, y)| (0..height).contains(y))
    };
    let on_ridge = |(x, y): (i32, i32)| ridge.get_pixel(x as u32, y as u32)[0];
    // Under a broad stroke there is no telling whether a rule runs.
    let is_visible = |&(x, y): &(i32, i32)| at(x, y) < 40 || on_ridge((x, y)) > at(x, y) / 2;
    let stride = (width as usize / 64).max(1);
    // What a track has along most of its way, if it crosses at least this share of the picture.
    let strength = |y: i32, slope: f64, share: f64| {
        let length = track(y, slope, stride).count();
        let values: Vec<u8> = track(y, slope, stride).filter(is_visible).map(on_ridge).collect();
        if ((length * stride) as f64) < share * f64::from(width) || values.len() * 4 < length {
            0
        } else {
            quantile(values, 0.35)
        }
    };

    // Rules are parallel, or nearly so in perspective. Knowing their slope finds the short ones in the corners.
    let slopes = (-SLOPES..=SLOPES).map(|step| STEEPEST * f64::from(step) / f64::from(SLOPES));
    let support =
        |slope: &f64| (0..height).map(|y| u64::from(strength(y, *slope, 0.8)).pow(2)).sum::<u64>();
    let usual = slopes
        .clone()
        .map(|slope| (support(&slope), slope))
        .max_by_key(|&(support, _)| support)
        .map_or(0.0, |(_, slope)| slope);
    let overhang = (usual.abs() * f64::from(width / 2)) as i32;
    let best = |y: i32| {
        let near = slopes.clone().filter(|slope| (slope - usual).abs() < 0.04);
        near.map(|slope| (y, slope, strength(y, slope, 0.1)))
            .max_by_key(|&(.., strength)| strength)
            .unwrap_or_default()
    };
    let mut rules: Vec<_> = (-overhang..height + overhang)
        .map(best)
        .filter(|&(.., strength)| strength >= FAINTEST)
        .collect();
    let all = rules.clone();
    rules.retain(|&(y, _, strength)| {
        all.iter()
            .all(|&(other, _, rival)| (other - y).abs() > reach || (rival, other) <= (strength, y))
    });

    let mut found = GrayImage::new(ink.width(), ink.height());
    if rules.iter().filter(|&&(y, slope, _)| strength(y, slope, 0.8) >= FAINTEST).count() >= 2 {
        for (y, slope, _) in rules {
            let darkness =
                quantile(track(y, slope, 1).filter(is_visible).map(|(x, y)| at(x, y)), 0.6);
            for (x, y) in (y - reach + 1..y + reach).flat_map(|y| track(y, slope, 1)) {
                found.put_pixel(
                    x as u32,
                    y as u32,
                    Luma([darkness.saturating_add(darkness / 2).max(1)]),
                );
            }
        }
    }
    found
}
