//! Picks the character's strokes out of all the marks on the paper.

use super::{Refusal, centrality};
use crate::data::{Strokes, quantile};
use image::imageops::crop_imm;
use image::{GrayImage, Luma};
use imageproc::contrast::{ThresholdType, threshold};
use imageproc::region_labelling::{Connectivity, connected_components};

/// Of 255: fainter marks than this are the paper's own.
const FAINTEST_INK: u8 = 22;

/// Connected ink.
#[derive(Clone, Copy, Default)]
struct Mark {
    /// Corners, both inside.
    low: [u32; 2],
    high: [u32; 2],
    mass: f64,
    /// Its pixels on the picture's border.
    on_border: u32,
}

impl Mark {
    fn join(self, other: Self) -> Self {
        if self.mass == 0.0 {
            return other;
        }
        let (low, high) = (
            [0, 1].map(|axis| self.low[axis].min(other.low[axis])),
            [0, 1].map(|axis| self.high[axis].max(other.high[axis])),
        );
        Self {
            low,
            high,
            mass: self.mass + other.mass,
            on_border: self.on_border + other.on_border,
        }
    }

    /// Width and height.
    fn sides(self) -> [f64; 2] {
        [0, 1].map(|axis| f64::from(self.high[axis] - self.low[axis] + 1))
    }

    fn long_side(self) -> u32 {
        (self.high[0] - self.low[0]).max(self.high[1] - self.low[1]) + 1
    }

    /// Whether `other` is a character of its own, and not a stroke of this one or a stray mark.
    fn has_neighbour_in(self, other: Self) -> bool {
        let ([_, height], [width, other_height]) = (self.sides(), other.sides());
        let [joint_width, joint_height] = self.join(other).sides();
        // Negative where they overlap.
        let gaps = [joint_width - self.sides()[0] - width, joint_height - height - other_height];
        let tallest = height.max(other_height);
        let is_beside = gaps[0] > 0.15 * tallest
            || (gaps[0] > -0.1 * tallest && joint_width > 1.1 * joint_height);
        (0.6..1.67).contains(&(other_height / height))
            && other.mass > 0.15 * self.mass
            && (self.on_border > 0 || other.on_border == 0)
            && (is_beside || gaps[1] > 0.2 * tallest)
    }

    fn gap_to(self, other: Self) -> u32 {
        let gap = |axis: usize| {
            self.low[axis]
                .saturating_sub(other.high[axis])
                .max(other.low[axis].saturating_sub(self.high[axis]))
        };
        gap(0).max(gap(1))
    }
}

/// The character alone, cropped, at full brightness, if the paper holds one like the `usual` ones.
pub fn of_character(ink: &GrayImage, usual: Strokes) -> Result<GrayImage, Refusal> {
    let (width, height) = ink.dimensions();
    let [grain, strong] = [0.5, 0.9995].map(|share| quantile(ink.iter().copied(), share));
    if strong < FAINTEST_INK.max(grain.saturating_add(1).saturating_mul(10)) {
        return Err(Refusal::Blank);
    }
    let cut = (f64::from(strong) * 0.35) as u8;
    let labels = connected_components(
        &threshold(ink, cut, ThresholdType::Binary),
        Connectivity::Eight,
        Luma([0]),
    );
    let mut marks = vec![Mark::default(); labels.iter().max().map_or(0, |&last| last as usize + 1)];
    for (x, y, &Luma([label])) in labels.enumerate_pixels().filter(|(.., label)| label[0] > 0) {
        // Squared, so that a wide faint smudge weighs less than a thin dark line.
        let mass = (f64::from(ink.get_pixel(x, y)[0] - cut)).powi(2);
        let on_border = u32::from(x == 0 || y == 0 || x + 1 == width || y + 1 == height);
        marks[label as usize] =
            marks[label as usize].join(Mark { low: [x, y], high: [x, y], mass, on_border });
    }

    // Faint marks by the hundred are a camera's noise.
    if strong < 2 * FAINTEST_INK && marks.len() > 200 {
        return Err(Refusal::Blank);
    }

    let merit = |mark: &Mark| {
        let lines_border = mark.on_border * 2 > width.min(height);
        let middle = [0, 1].map(|axis| f64::from(mark.low[axis] + mark.high[axis]) / 2.0);
        mark.mass * centrality(middle, ink) / if lines_border { 100.0 } else { 1.0 }
    };
    let main = (0..marks.len())
        .max_by(|&a, &b| merit(&marks[a]).total_cmp(&merit(&marks[b])))
        .ok_or(Refusal::Blank)?;
    let (mut character, mut kept) = (marks[main], vec![false; marks.len()]);
    kept[main] = true;
    let belongs = |mark: Mark, character: Mark| {
        mark.mass > 0.02 * character.mass
            && mark.gap_to(character) * 4 <= character.long_side()
            && (character.on_border > 0 || mark.on_border == 0)
    };
    while let Some(next) =
        (1..marks.len()).find(|&label| !kept[label] && belongs(marks[label], character))
    {
        (kept[next], character) = (true, character.join(marks[next]));
    }
    if character.long_side() * 40 < width.max(height) {
        return Err(Refusal::Blank);
    }

    let [own_width, own_height] = character.sides();
    let has_neighbour = |one: Mark| marks[1..].iter().any(|&other| one.has_neighbour_in(other));
    let Mark { low, high, .. } = character;

    if own_width > 1.25 * f64::from(usual.widest).max(1.4) * own_height
        || (!usual.in_pieces && has_neighbour(marks[main]))
        || has_neighbour(character)
    {
        return Err(Refusal::Several);
    }

    let strokes = imageproc::map::map_pixels2(ink, &labels, |Luma([value]), Luma([label])| {
        let brightness = f64::from(value.saturating_sub(cut)) / (0.3 * f64::from(strong));
        Luma([if kept[label as usize] { (255.0 * brightness) as u8 } else { 0 }])
    });
    Ok(crop_imm(&strokes, low[0], low[1], high[0] - low[0] + 1, high[1] - low[1] + 1).to_image())
}
