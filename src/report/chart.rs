//! A chart with two axes. Training curves and landscapes are both drawn on it.

use super::axis::{Axis, AxisScale};
use super::style::{GREY, Style};
use super::svg::{self, Pixel};

/// The most points drawn for one line. Longer ones are thinned.
const MAX_POINTS: usize = 4000;
const LEGEND_ROW: f64 = 20.0;

#[derive(Clone)]
pub struct Series {
    pub label: String,
    pub style: Style,
    pub points: Vec<[f64; 2]>,
    /// Empty, or a `[low, high]` for each point.
    pub band: Vec<[f64; 2]>,
    /// Whether each point gets a dot.
    pub dotted: bool,
    /// Whether a line runs through the points.
    pub joined: bool,
    /// What failed: each a thin line that ends in a cross, which is kept within the plot.
    pub failures: Vec<Vec<[f64; 2]>>,
    /// Written in the plot, after its label.
    pub remark: Option<String>,
    /// The entry of a page's legend that toggles it.
    pub key: usize,
}

impl Series {
    pub fn new(label: impl ToString, style: Style, points: Vec<[f64; 2]>) -> Self {
        Self {
            label: label.to_string(),
            style,
            dotted: points.len() == 1,
            points,
            band: Vec::new(),
            joined: true,
            failures: Vec::new(),
            remark: None,
            key: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.points.is_empty() && self.failures.is_empty()
    }
}

#[derive(Clone)]
pub struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// Points to mark with a star.
    pub stars: Vec<[f64; 2]>,
}

/// A chart laid out at one size.
pub struct Frame<'a> {
    pub chart: &'a Chart,
    /// The whole picture, with the legend.
    pub size: Pixel,
    /// The plot area's top left corner and its size.
    pub corner: Pixel,
    pub area: Pixel,
    /// None where one legend serves several charts.
    legend: Option<Legend<'a>>,
}

/// A key to some lines, in rows.
pub struct Legend<'a> {
    entries: Vec<(&'a Series, Pixel)>,
    width: f64,
    pub bottom: f64,
}

impl<'a> Legend<'a> {
    /// Starts at `[left, y]` in a picture of this `width`. Each label comes once.
    pub fn new(series: impl Iterator<Item = &'a Series>, [left, mut y]: Pixel, width: f64) -> Self {
        let (mut entries, mut x) = (Vec::<(&Series, Pixel)>::new(), left);
        for series in series {
            if entries.iter().any(|(known, _)| known.label == series.label) {
                continue;
            }
            let room = 48.0 + svg::width_of(&series.label);
            if x > left && x + room > width {
                [x, y] = [left, y + LEGEND_ROW];
            }
            entries.push((series, [x, y]));
            x += room;
        }
        Self { bottom: if entries.is_empty() { y } else { y + LEGEND_ROW }, entries, width }
    }

    pub fn draw(&self) -> String {
        let entry = |&(series, [x, y]): &(&Series, Pixel)| {
            let room = self.width - x - 36.0;
            let label = svg::fitted(&series.label, 1.4 * room);
            let sample = match series.joined {
                true => svg::line([[x, y], [x + 28.0, y]], &series.style.stroke(2.5)),
                false => svg::dot([x + 22.0, y], 4.0, series.style.colour),
            };
            sample
                + &svg::text(
                    [x + 34.0, y + 4.5],
                    "start",
                    &svg::shrunk(&[&label], svg::TEXT_SIZE, room),
                    &label,
                )
        };
        self.entries.iter().map(entry).collect()
    }
}

/// Every so many of `items`, and the last. The stride is odd so that a zigzag stays one.
pub fn thinned<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(MAX_POINTS) | 1).chain(items.last())
}

impl<'a> Frame<'a> {
    /// `aside` is room kept free to the right of the plot.
    pub fn new(chart: &'a Chart, size: Pixel, aside: f64) -> Self {
        let ticks = chart.y.ticks(7).into_iter().map(|(_, label)| svg::width_of(&label));
        let left = ticks.fold(24.0, f64::max) + if chart.y.label.is_empty() { 18.0 } else { 36.0 };
        Self {
            chart,
            size,
            corner: [left, 36.0],
            area: [size[0] - left - 20.0 - aside, size[1] - 82.0],
            legend: None,
        }
    }

    pub fn with_legend(chart: &'a Chart, size: Pixel, aside: f64) -> Self {
        let mut frame = Self::new(chart, size, aside);
        let legend = Legend::new(
            chart.series.iter(),
            [if size[0] < 500.0 { 10.0 } else { frame.corner[0] }, size[1] + 6.0],
            size[0],
        );
        frame.size[1] = legend.bottom;
        Self { legend: Some(legend), ..frame }
    }

    pub fn pixel(&self, [x, y]: [f64; 2]) -> Pixel {
        // Far points are drawn nearer along the same bearing: renderers drop huge coordinates.
        let offsets = [self.chart.x.fraction(x) - 0.5, 0.5 - self.chart.y.fraction(y)]
            .map(|offset| offset.clamp(-1e300, 1e300));
        let shrink = (offsets[0].abs().max(offsets[1].abs()) / 50.0).max(1.0);
        let offsets = if offsets[1].abs() == 1e300 {
            [offsets[0].clamp(-50.0, 50.0), 50f64.copysign(offsets[1])]
        } else {
            offsets.map(|offset| offset / shrink)
        };
        [0, 1].map(|axis| self.corner[axis] + (offsets[axis] + 0.5) * self.area[axis])
    }

    /// `body`, cut off at the plot area's edges.
    pub fn clipped(&self, body: &str) -> String {
        let ([x, y], [width, height]) = (self.corner, self.area);
        format!(
            r#"<svg x="{x}" y="{y}" width="{width}" height="{height}" viewBox="{x} {y} {width} {height}">{body}</svg>"#
        )
    }

    pub fn draw(&self) -> String {
        let lines: String = self.chart.series.iter().map(|series| self.series(series)).collect();
        self.grid()
            + &self.clipped(&lines)
            + &self.on_the_edge()
            + &self.remarks()
            + &self.surround()
            + &self.stars()
    }

    fn x_ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let ticks = self.chart.x.ticks((self.area[0] / 55.0) as usize).into_iter();
        let ticks = ticks
            .map(|(x, label)| (self.corner[0] + self.chart.x.fraction(x) * self.area[0], label));
        // A label that would touch the one before it is left out.
        let mut taken = f64::MIN;
        ticks.filter(move |(x, label)| {
            let half = svg::width_of(label) / 2.0 + 2.0;
            (x - half >= taken).then(|| taken = x + half).is_some()
        })
    }

    fn y_ticks(&self) -> impl Iterator<Item = (f64, String)> {
        self.chart.y.ticks(7).into_iter().map(|(y, label)| {
            (self.corner[1] + (1.0 - self.chart.y.fraction(y)) * self.area[1], label)
        })
    }

    pub fn grid(&self) -> String {
        let ([left, top], [width, height]) = (self.corner, self.area);
        let upright = self.x_ticks().map(|(x, _)| [[x, top], [x, top + height]]);
        let level = self.y_ticks().map(|(y, _)| [[left, y], [left + width, y]]);
        upright.chain(level).map(|ends| svg::line(ends, r##"stroke="#e8e8e8""##)).collect()
    }

    /// The title, the border, the axes' labels and the legend.
    pub fn surround(&self) -> String {
        let (chart, [left, top], [width, height]) = (self.chart, self.corner, self.area);
        let mut parts = vec![
            svg::title(left, &chart.title, self.size[0] - left - 8.0),
            svg::rect(
                self.corner,
                self.area,
                &format!(r#"class="plot" fill="none" stroke="{GREY}""#),
            ),
            svg::text([left + width / 2.0, top + height + 37.0], "middle", "", &chart.x.label),
            svg::text(
                [-top - height / 2.0, 19.0],
                "middle",
                &format!(
                    r#"transform="rotate(-90)" {}"#,
                    svg::shrunk(&[&chart.y.label], svg::TEXT_SIZE, height + 8.0)
                ),
                &chart.y.label,
            ),
        ];
        parts.extend(
            self.x_ticks()
                .map(|(x, label)| svg::text([x, top + height + 18.0], "middle", "", &label)),
        );
        parts.extend(
            self.y_ticks().map(|(y, label)| svg::text([left - 6.0, y + 4.5], "end", "", &label)),
        );
        parts.extend(self.legend.as_ref().map(Legend::draw));
        parts.concat()
    }

    pub fn stars(&self) -> String {
        let star = |&point: &[f64; 2]| {
            let [x, y] = self.pixel(point);
            let tip = |index: u8| {
                let (angle, radius) = (
                    f64::from(index) * std::f64::consts::PI / 5.0,
                    if index.is_multiple_of(2) { 10.0 } else { 4.2 },
                );
                [x + radius * angle.sin(), y - radius * angle.cos()]
            };
            svg::line((0..=10).map(tip), r#"stroke="white" stroke-width="0.8""#)
        };
        self.clipped(&self.chart.stars.iter().map(star).collect::<String>())
    }

    fn series(&self, series: &Series) -> String {
        let (colour, points) = (series.style.colour, &series.points);
        let mut body = String::new();
        if series.band.len() > 1 {
            let edge = |side: usize| {
                points
                    .iter()
                    .zip(&series.band)
                    .map(move |(point, band)| self.pixel([point[0], band[side]]))
            };
            body += &svg::line(
                edge(0).chain(edge(1).rev()),
                &format!(r#"fill="{colour}" opacity="0.14""#),
            );
        }
        let path = |points: &[[f64; 2]], attributes: &str| {
            svg::line(thinned(points).map(|&point| self.pixel(point)), attributes)
        };
        let faint = series.style.stroke(1.0) + r#" opacity="0.5""#;
        body.extend(series.failures.iter().map(|points| path(points, &faint)));
        body.extend(series.joined.then(|| path(points, &series.style.stroke(2.0))));
        let radius = if series.joined { 4.0 } else { 3.2 };
        let dots = points.iter().filter(|_| series.dotted);
        body.extend(dots.map(|&point| svg::dot(self.pixel(point), radius, colour)));
        toggled(series, &body)
    }

    /// The crosses of failures, and a triangle for each dot that lies outside the plot.
    fn on_the_edge(&self) -> String {
        let ([left, top], [width, height]) = (self.corner, self.area);
        let within = |&[x, y]: &[f64; 2]| {
            let (across, up) = (self.chart.x.fraction(x), self.chart.y.fraction(y));
            let y = top + ((1.0 - up) * height).clamp(6.0, height - 6.0);
            [left + across.clamp(0.0, 1.0) * width, y]
        };
        let marks = |series: &Series| {
            let (colour, ends) =
                (series.style.colour, series.failures.iter().filter_map(|points| points.last()));
            let is_outside = |point: &&[f64; 2]| {
                series.dotted
                    && !(0.0..=1.0).contains(&self.chart.y.fraction(point[1]))
                    && ends.clone().all(|end| end != *point)
            };
            let triangles = series.points.iter().filter(is_outside).map(within).map(|[x, y]| {
                let down = (y - top - height / 2.0).signum();
                svg::line(
                    [[x - 4.0, y - 3.0 * down], [x + 4.0, y - 3.0 * down], [x, y + 4.0 * down]],
                    &format!(r#"fill="{colour}""#),
                )
            });
            let crosses = ends.clone().map(|end| svg::cross(within(end), colour));
            let marks: String = triangles.chain(crosses).collect();
            if marks.is_empty() { marks } else { toggled(series, &marks) }
        };
        self.chart.series.iter().map(marks).collect()
    }

    /// The series' remarks, and the names of lines that the plot would not show at all.
    fn remarks(&self) -> String {
        let remark = |series: &'a Series| {
            let is_hidden = series.points.iter().all(|point| self.chart.y.fraction(point[1]) < 0.0);
            let ending = series.points.last().filter(|_| is_hidden);
            let ending =
                ending.map(|last| ('▼', format!("ends at {}", self.chart.y.format(last[1]))));
            Some((series, series.remark.clone().map(|remark| ('×', remark)).or(ending)?))
        };
        let ([left, top], [width, height]) = (self.corner, self.area);
        let write = |(row, (series, (sign, remark))): (usize, (&Series, (char, String)))| {
            // Losses fall and accuracies rise, which leaves the other corner free.
            let y = match self.chart.y.scale {
                AxisScale::Log => top + 28.0 + 17.0 * row as f64,
                _ => top + height - 18.0 - 17.0 * row as f64,
            };
            let label = svg::fitted(&series.label, width - 30.0 - svg::width_of(&remark));
            let (words, right) = (format!("{sign} {label} {remark}"), left + width - 6.0);
            let room = svg::width_of(&words);
            let ground =
                svg::rect([right - room, y - 12.0], [room, 16.0], r#"fill="white" opacity="0.8""#);
            let colour = format!(r#"fill="{}""#, series.style.colour);
            toggled(series, &(ground + &svg::text([right, y], "end", &colour, &words)))
        };
        let rows = ((height - 30.0) / 17.0) as usize;
        self.chart.series.iter().filter_map(remark).take(rows).enumerate().map(write).collect()
    }
}

/// `body` as something that a page's legend can hide.
fn toggled(series: &Series, body: &str) -> String {
    format!(r#"<g class="series" data-key="{}">{body}</g>"#, series.key)
}
