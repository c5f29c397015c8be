//! A surface as filled contours.

use super::chart::Frame;
use super::svg;
use crate::text::significant;
use contour::ContourBuilder;
use rayon::prelude::*;

/// Pixels between samples.
const CELL: f64 = 4.0;
const LEVELS: usize = 15;
/// Room for the key, right of the plot.
pub const KEY_WIDTH: f64 = 84.0;

/// Fills the frame's plot area with `height`, and draws a key beside it. Where the function has no
/// value the paper stays white.
pub fn draw(frame: &Frame, height: impl Fn([f64; 2]) -> f64 + Sync) -> String {
    // Two cells more on each side, so that the contours close out of sight.
    let [columns, rows] = frame.area.map(|side| (side / CELL) as usize + 5);
    let along = |[low, high]: [f64; 2], index: usize, side: f64| {
        low + (high - low) * (index as f64 - 1.5) * CELL / side
    };
    let ([left, right], [bottom, top]) = (frame.chart.x.range, frame.chart.y.range);
    let sample = |index: usize| {
        height([
            along([left, right], index % columns, frame.area[0]),
            along([top, bottom], index / columns, frame.area[1]),
        ])
    };
    let heights: Vec<f64> = (0..columns * rows).into_par_iter().map(sample).collect();

    // Contouring ranks in place of heights makes levels that suit any range, however many decades.
    let mut sorted: Vec<f64> =
        heights.iter().copied().filter(|height| height.is_finite()).collect();
    sorted.sort_by(f64::total_cmp);
    let rank = |height: &f64| {
        if height.is_finite() {
            sorted.partition_point(|other| other < height) as f64
        } else {
            -(sorted.len() as f64)
        }
    };
    let ranks: Vec<f64> = heights.iter().map(rank).collect();
    // Closer together towards the bottom, where the race is decided.
    let levels: Vec<f64> = (0..LEVELS)
        .map(|level| (level as f64 / LEVELS as f64).powf(2.2) * sorted.len() as f64 - 0.5)
        .collect();

    let builder = ContourBuilder::new(columns, rows, true)
        .x_step(CELL)
        .y_step(CELL)
        .x_origin(frame.corner[0] - 2.0 * CELL)
        .y_origin(frame.corner[1] - 2.0 * CELL);
    let mut surface = String::new();
    for (level, contour) in builder.contours(&ranks, &levels).unwrap_or_default().iter().enumerate()
    {
        let rings = contour
            .geometry()
            .iter()
            .flat_map(|polygon| std::iter::once(polygon.exterior()).chain(polygon.interiors()));
        let data: String = rings
            .map(|ring| svg::outline(ring.coords().map(|point| [point.x, point.y])) + "Z")
            .collect();
        surface += &format!(
            r##"<path d="{data}" fill="{}" fill-rule="evenodd" stroke="#9aa3ad" stroke-width="0.5"/>"##,
            shade(level)
        );
    }

    let mut key = String::new();
    let (x, step) = (frame.corner[0] + frame.area[0] + 10.0, frame.area[1] / LEVELS as f64);
    for (level, rank) in levels.iter().enumerate() {
        let floor = frame.corner[1] + frame.area[1] - step * level as f64;
        key += &svg::rect(
            [x, floor - step],
            [12.0, step + 0.5],
            &format!(r#"fill="{}""#, shade(level)),
        );
        if let Some(&height) = sorted.get(rank.ceil() as usize).filter(|_| level % 2 == 1) {
            key += &svg::text([x + 16.0, floor + 4.5], "start", "", &significant(height, 3));
        }
    }
    frame.clipped(&surface) + &key
}

/// Light in the valleys, and never so dark or so coloured that a path is lost on it.
fn shade(level: usize) -> String {
    let share = level as f64 / (LEVELS - 1) as f64;
    let [red, green, blue] = [(255.0, 194.0), (253.0, 202.0), (242.0, 215.0)]
        .map(|(low, high)| (low + (high - low) * share) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}
