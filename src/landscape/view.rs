//! The part of the plane that a race's pictures show.

use super::race::reach;
use super::{Path, Point, Race};
use crate::error::{Error, Result, refuse};

/// The part of a landscape that pictures show.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// From left to right.
    pub x: [f64; 2],
    /// For a curve this is the function's value. If empty, it is fitted.
    pub y: Option<[f64; 2]>,
}

impl View {
    /// Holds the start, the known minima and the paths, less the far part of any runaway.
    pub fn fit(race: &Race, paths: &[Path]) -> Self {
        let start = race.start_point();
        let steady =
            paths.iter().filter(|path| path.is_steady()).map(|path| reach(start, &path.points));
        let scale = steady
            .chain([1.0, start[0].abs(), start[1].abs(), reach(start, &race.minima)])
            .fold(0.0, f64::max);

        let shown = paths.iter().flat_map(|path| {
            let limit = scale * if reach(start, &path.points) <= 4.0 * scale { 4.0 } else { 1.5 };
            // With the first point beyond, to show which way it went.
            let inside =
                path.points.iter().take_while(|&&point| reach(start, &[point]) <= limit).count();
            let held = move |point: &Point| {
                [0, 1].map(|axis| point[axis].clamp(start[axis] - limit, start[axis] + limit))
            };
            path.points.iter().take(inside + 1).map(held)
        });
        let shown: Vec<Point> = shown.chain(race.minima.iter().copied()).collect();
        let [x, y] = [0, 1].map(|axis| {
            shown.iter().fold([start[axis]; 2], |[low, high], point| {
                [low.min(point[axis]), high.max(point[axis])]
            })
        });
        let longer = (x[1] - x[0]).max(y[1] - y[0]);
        let longer = if longer > 1e-6 * scale { longer } else { 2.0 * scale };
        let padded = |[low, high]: [f64; 2]| {
            let margin = if race.is_curve() { 0.7 } else { 0.15 } * longer
                + (0.5 * longer - (high - low)).max(0.0) / 2.0;
            [low - margin, high + margin]
        };
        Self { x: padded(x), y: (!race.is_curve()).then(|| padded(y)) }
    }
}

impl View {
    /// The same, a little wider, with ends that are short to type.
    pub(crate) fn rounded(self) -> Self {
        let rounded = |[low, high]: [f64; 2]| {
            let power = (high - low).log10().floor() - 1.0;
            let end = |steps: f64, end: f64| format!("{steps}e{power}").parse().unwrap_or(end);
            [
                end((low / 10f64.powf(power)).floor(), low),
                end((high / 10f64.powf(power)).ceil(), high),
            ]
        };
        Self { x: rounded(self.x), y: self.y.map(rounded) }
    }
}

impl std::fmt::Display for View {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let ends = self.x.iter().chain(self.y.iter().flatten());
        f.write_str(&Vec::from_iter(ends.map(f64::to_string)).join(","))
    }
}

impl std::str::FromStr for View {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Vec<f64> = text
            .split([',', ':'])
            .map(|number| number.trim().parse().unwrap_or(f64::NAN))
            .collect();
        let is_span = |&[low, high]: &[f64; 2]| {
            high - low > (1e-9 * low.abs()).max(1e-100) && high - low < 1e100
        };
        match numbers.as_chunks() {
            (&[x], []) if is_span(&x) => Ok(Self { x, y: None }),
            (&[x, y], []) if is_span(&x) && is_span(&y) => Ok(Self { x, y: Some(y) }),
            _ => refuse!("give XMIN,XMAX or XMIN,XMAX,YMIN,YMAX, each minimum below its maximum"),
        }
    }
}
