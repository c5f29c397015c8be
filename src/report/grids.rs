//! The picture of a grid: a curve for one axis, and heat maps for more.

use super::axis::{Axis, AxisScale};
use super::chart::{Chart, Series};
use super::curves::{axis_for, best_of, in_view};
use super::figure::{Figure, Panel, Picture};
use super::pivot::{self, Pivot, distinct};
use super::series_styles::SeriesStyles;
use super::style::INK;
use super::svg;
use crate::compare::{Cell, Summary, Vary};
use crate::train::Metric;

/// From the worst to the best.
const SHADES: [[f64; 3]; 2] = [[240.0, 246.0, 252.0], [8.0, 72.0, 140.0]];
const ROW: f64 = 34.0;
const LEAST_COLUMN: f64 = 58.0;

pub fn figure(summary: &Summary, styles: &SeriesStyles) -> Option<Figure> {
    let (cells, metric) = (&summary.grid, summary.metric);
    let (what, when) = (metric.on(summary.scored_on), metric.best_epoch_text());
    let about = format!(
        "Mean {what} over seeds, at {when}. A failed run counts as {}.",
        metric.failure_text()
    );
    let has_choice = pivot::has_choice(cells);
    if let [key] = pivot::keys(cells)[..] {
        let stars = if has_choice { " Stars were chosen on validation." } else { "" };
        let caption =
            format!("{about} Bands are 95% intervals, and triangles lie outside the axis.{stars}");
        return Figure::of_charts("grid", &caption, [curve(cells, key, metric, &what, styles)]);
    }
    let scores = || cells.iter().map(|cell| cell.score.mean);
    let best = best_of(metric, scores());
    let near = scores().filter(|&own| in_view(metric, best, own) == own);
    let worst = -best_of(metric, near.map(|own| -own));
    let panel = |pivot: Pivot| {
        let unit = if metric == Metric::Accuracy { " in %" } else { "" };
        let title = format!("{}: {what}{unit}", pivot.name.unwrap_or_default());
        Panel::drawn(&title, |width| heat_map(&title, &pivot, metric, [worst, best], width))
    };
    let frames = if has_choice { " Framed cells were chosen on validation." } else { "" };
    Figure::new(
        "grid",
        &format!("{about} Darker is better.{frames}"),
        Pivot::all(cells).into_iter().map(panel),
    )
}

fn curve(cells: &[Cell], key: &str, metric: Metric, what: &str, styles: &SeriesStyles) -> Chart {
    let values = distinct(cells.iter().filter_map(|cell| cell.value(key)));
    let numbers = values.iter().map(|value| value.parse().ok().filter(|own: &f64| own.is_finite()));
    let numbers: Option<Vec<f64>> = numbers.collect();
    let is_wide = |numbers: &Vec<f64>| {
        let least = numbers.iter().copied().fold(f64::INFINITY, f64::min);
        least > 0.0 && numbers.iter().any(|&number| number >= 10.0 * least)
    };
    let scale =
        if numbers.as_ref().is_some_and(is_wide) { AxisScale::Log } else { AxisScale::Linear };
    let places = numbers.unwrap_or_else(|| (0..values.len()).map(|index| index as f64).collect());
    let mut marks: Vec<(f64, String)> =
        places.iter().zip(&values).map(|(&x, &value)| (x, value.into())).collect();
    marks.sort_by(|a, b| a.0.total_cmp(&b.0));

    // An optimizer without the key has one cell, which holds at every value.
    let placed = |name: &str| -> Vec<(f64, &Cell)> {
        let at = |value: &str| {
            cells
                .iter()
                .find(|cell| cell.name == name && cell.value(key).is_none_or(|own| own == value))
        };
        marks.iter().filter_map(|(x, value)| Some((*x, at(value)?))).collect()
    };
    let series = |name: &str| {
        let own = placed(name);
        let band: Option<Vec<_>> =
            own.iter().map(|(_, cell)| Some([cell.score.low?, cell.score.high?])).collect();
        let failed = own.iter().filter(|(_, cell)| cell.failed > 0);
        Series {
            dotted: own.iter().all(|(_, cell)| cell.value(key).is_some()),
            band: band.filter(|_| !styles.is_crowded()).unwrap_or_default(),
            failures: failed.map(|(x, cell)| vec![[*x, cell.score.mean]]).collect(),
            ..styles.line(name, own.iter().map(|(x, cell)| [*x, cell.score.mean]).collect())
        }
    };
    let names = distinct(cells.iter().map(|cell| &*cell.name));
    let chosen =
        names.iter().flat_map(|name| placed(name)).filter(|(_, cell)| Pivot::is_marked(cell));
    // A value that is hard for all is a problem to be seen, but a rate that is wrong for all is not.
    let bests = values.iter().map(|&value| {
        let there =
            cells.iter().filter(|cell| !Vary::names_setting(key) || cell.value(key) == Some(value));
        best_of(metric, there.map(|cell| cell.score.mean))
    });
    let hardest = -best_of(metric, bests.map(|own| -own));
    Chart {
        title: format!("{}{} by {key}", what[..1].to_uppercase(), &what[1..]),
        y: axis_for(metric, cells.iter().map(|cell| in_view(metric, hardest, cell.score.mean))),
        stars: chosen.map(|(x, cell)| [x, cell.score.mean]).collect(),
        series: names.iter().map(|name| series(name)).collect(),
        x: Axis { marks: marks.clone(), ..Axis::around(key, scale, places, 0.08) },
    }
}

fn heat_map(
    title: &str,
    pivot: &Pivot,
    metric: Metric,
    [worst, best]: [f64; 2],
    width: f64,
) -> Picture {
    let widest =
        |labels: &[String]| labels.iter().map(|label| svg::width_of(label)).fold(0.0, f64::max);
    let left = widest(&pivot.rows).max(svg::width_of(&pivot.keys[0])).min(220.0) + 20.0;
    let count = pivot.columns.len() as f64;
    let pitch = ((width - left - 14.0) / count).clamp(LEAST_COLUMN, 150.0);
    let (top, width) = (76.0, width.max(left + pitch * count + 14.0));
    let mut body = svg::heading([10.0, 23.0], &svg::fitted(title, 0.9 * width));
    body += &svg::text([left + pitch * count / 2.0, top - 27.0], "middle", "", &pivot.keys[1]);
    body += &svg::text([left - 8.0, top - 8.0], "end", "", &svg::fitted(&pivot.keys[0], left));
    for (index, column) in pivot.columns.iter().enumerate() {
        body += &svg::text(
            [left + pitch * (index as f64 + 0.5), top - 8.0],
            "middle",
            "",
            &svg::fitted(column, pitch),
        );
    }
    for (down, row) in pivot.rows.iter().enumerate() {
        let y = top + ROW * down as f64;
        body += &svg::text([left - 8.0, y + 21.5], "end", "", &svg::fitted(row, left));
        for (across, column) in pivot.columns.iter().enumerate() {
            let Some(cell) = pivot.cell(row, column) else { continue };
            let x = left + pitch * across as f64;
            let merit = (metric.merit(cell.score.mean - worst) / (best - worst).abs().max(1e-9))
                .clamp(0.0, 1.0);
            let [red, green, blue] = [0, 1, 2]
                .map(|part| (SHADES[0][part] + merit * (SHADES[1][part] - SHADES[0][part])) as u8);
            let frame =
                if Pivot::is_marked(cell) { r##" stroke="#e69f00" stroke-width="3""## } else { "" };
            body += &svg::rect(
                [x + 1.5, y + 1.5],
                [pitch - 3.0, ROW - 3.0],
                &format!(r#"fill="rgb({red},{green},{blue})"{frame}"#),
            );
            let figure = if cell.failed == cell.runs {
                "failed".into()
            } else {
                metric.format(cell.score.mean).replace('%', "")
            };
            let ink = format!(r#"fill="{}""#, if merit > 0.6 { "white" } else { INK });
            body += &svg::text([x + pitch / 2.0, y + 21.5], "middle", &ink, &figure);
        }
    }
    Picture { size: [width, top + ROW * pivot.rows.len() as f64 + 10.0], body }
}
