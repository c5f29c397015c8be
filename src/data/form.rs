//! How things stand in a set's images, which is what a photo has to be brought to.

use super::{Body, Images, Levels, Normalization, Silhouette, quantile};
use serde::{Deserialize, Serialize};

/// One thing on a plain ground. Sets of whole scenes, such as X-rays, have no form.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Form {
    /// The shades of the ground and of the ink.
    #[serde(flatten)]
    pub levels: Levels,
    /// The thing's long side as a share of the image's short one.
    pub extent: f32,
    /// Its centre of mass as shares of the height and width, from the image's top left corner.
    pub centre: [f32; 2],
    /// `None` for solid things, such as clothes.
    pub strokes: Option<Strokes>,
}

/// What a set's written characters are like.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Strokes {
    /// A stroke's width as a share of the character's long side.
    pub width: f32,
    /// The width over the height of the widest characters.
    pub widest: f32,
    /// Whether characters are often in pieces side by side.
    pub in_pieces: bool,
}

impl Form {
    /// That of MNIST's digits.
    pub const MNIST: Self = Self {
        levels: Levels::MNIST,
        extent: 20.0 / 28.0,
        centre: [14.5 / 28.0; 2],
        strokes: Some(Strokes { width: 0.13, widest: 1.4, in_pieces: false }),
    };

    /// `None` if the images have no plain ground in common.
    pub(super) fn of(sample: &Images) -> Option<Self> {
        let (size, each) = (sample.size, || sample.each());
        let own: Vec<Levels> = each().map(|image| Levels::of(image, size)).collect();
        let ground = quantile(own.iter().map(|levels| levels.ground), 0.5);
        let is_dark = quantile(own.iter().map(|levels| levels.ink), 0.5) < ground;
        let ink = quantile(own.iter().map(|levels| levels.ink), if is_dark { 0.1 } else { 0.9 });
        let levels = Levels { ground, ink };
        let plain = each().filter(|image| levels.is_ground_of(image, size)).count();
        // An image without the ground would be taken for an inverted one.
        let without = each().filter(|image| levels.is_missing_from(image, size)).count();
        if plain * 5 < sample.count() * 4
            || without * 100 > sample.count()
            || levels.contrast() == 0
        {
            return None;
        }

        let found: Vec<(Silhouette, Body)> = each()
            .map(|image| (Silhouette::of(image, size, levels), Body::of(image, size, levels)))
            .collect();
        let typical = |share: f64, measure: &dyn Fn(&Silhouette, &Body) -> f32| {
            quantile(found.iter().map(|(shape, body)| measure(shape, body)), share)
        };
        let long_side = typical(0.5, &|shape, _| shape.long_side() as f32).max(1.0);
        // In tiny images, strokes run together and look solid.
        let is_written =
            long_side < 14.0 || typical(0.5, &|shape, body| shape.covered_by(body.area)) < 0.64;
        // Photos are thickened until a quarter of full ink is this wide, a little more than the mean.
        let width = 1.08 * typical(0.5, &|_, body| body.stroke) / long_side;
        let strokes = Strokes {
            width: ((100.0 * width).round() / 100.0).min(0.3),
            widest: typical(0.99, &|shape, _| shape.sides[1] as f32 / shape.sides[0].max(1) as f32),
            in_pieces: typical(0.9, &|shape, _| shape.is_split.into()) > 0.0,
        };
        let centre = [0, 1].map(|axis| {
            let quarters = (4.0 * typical(0.5, &|shape, _| shape.centre[axis])).round();
            (quarters / 4.0 + 0.5) / size[axis] as f32
        });
        let extent = long_side / size[0].min(size[1]) as f32;
        Some(Self { levels, extent, centre, strokes: is_written.then_some(strokes) })
    }

    /// From the pixels' mean and deviation alone, with MNIST's framing for characters. A deviation
    /// beyond the mean's distance from black or white takes a plain ground of that shade.
    pub(super) fn implied_by(Normalization { mean, std }: Normalization) -> Option<Self> {
        let (ground, lit) = if mean < 0.5 { (0u8, mean) } else { (255, 1.0 - mean) };
        // The mean shade of the ink, weighted by itself, is about six sevenths of the fullest.
        let fullest = (lit + std * std / lit) / 0.86;
        let contrast = if fullest > 0.7 { 255 } else { (255.0 * fullest).round().max(1.0) as u8 };
        let levels = Levels { ground, ink: ground.abs_diff(contrast) };
        let solid = Self { levels, extent: 1.0, centre: [0.5; 2], strokes: None };
        let is_written = std > 1.4 * lit || contrast < 255;
        (std > lit).then_some(if is_written { Self { levels, ..Self::MNIST } } else { solid })
    }

    pub(crate) fn is_sound(&self) -> bool {
        let is_share = |share: &f32| (0.0..=1.0).contains(share);
        self.extent > 0.0
            && self.centre.iter().all(is_share)
            && self.strokes.is_none_or(|strokes| (0.0..=0.3).contains(&strokes.width))
    }
}
