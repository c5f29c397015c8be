//! The picture of a grid: a curve for one axis, and heat maps for more.

use super::axis::{Axis, AxisScale};
use super::chart::{Chart, Series};
use super::curves::{axis_for, best_of, in_view};
use super::figure::{Figure, Panel};
use super::heat_map::{HeatMap, Tile};
use super::pivot::{self, Pivot, distinct};
use super::series_styles::SeriesStyles;

use crate::compare::{Cell, Summary, Vary};
use crate::train::Metric;

pub fn figure(summary: &Summary, styles: &SeriesStyles) -> Option<Figure> {
    let (cells, metric) = (&summary.grid, summary.metric);
    let (what, when) = (metric.on(summary.scored_on), metric.best_epoch_text());
    let about = format!(
        "Mean {what} over seeds, at {when}. A failed run counts as {}.",
        metric.failure_text()
    );
    let has_choice = pivot::has_choice(cells);
    // Their losses have no common scale. The overview has them.
    if !has_choice && pivot::keys(cells).iter().any(|key| ["problem", "task"].contains(key)) {
        return None;
    }
    if let [key] = pivot::keys(cells)[..] {
        let stars = if has_choice { " Stars were chosen on validation." } else { "" };
        let caption = format!(
            "{about} Bands are 95% intervals, and triangles are results outside the axis.{stars}"
        );
        return Figure::of_charts("grid", &caption, [curve(cells, key, metric, &what, styles)]);
    }
    let scores = || cells.iter().map(|cell| cell.score.mean);
    let best = best_of(metric, scores());
    let near = scores().filter(|&own| in_view(metric, best, own) == own);
    let worst = -best_of(metric, near.map(|own| -own));
    let panel = |pivot: Pivot| {
        let unit = if metric == Metric::Accuracy { " in %" } else { "" };
        let title = format!("{}: {what}{unit}", pivot.name.unwrap_or_default());
        let map = heat_map(&pivot, metric, [worst, best]);
        Panel::drawn(&title, &title, |width| map.draw(width))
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
    // Values that would crowd, as 0.9, 0.99 and 0.999 do, are spread evenly in their order.
    let is_roomy = |numbers: &Vec<f64>| {
        let axis = Axis::around("", scale, numbers.iter().copied(), 0.0);
        let gaps = numbers
            .iter()
            .flat_map(|a| numbers.iter().map(|b| axis.fraction(*a) - axis.fraction(*b)));
        gaps.filter(|gap| *gap > 0.0).all(|gap| gap > 0.6 / numbers.len() as f64)
    };
    let (scale, places) = match numbers {
        Some(numbers) if is_roomy(&numbers) => (scale, numbers),
        Some(all) => (
            AxisScale::Linear,
            all.iter().map(|own| all.iter().filter(|other| *other < own).count() as f64).collect(),
        ),
        None => (AxisScale::Linear, (0..values.len()).map(|index| index as f64).collect()),
    };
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
        y: Axis {
            label: what.into(),
            ..axis_for(metric, cells.iter().map(|cell| in_view(metric, hardest, cell.score.mean)))
        },
        stars: chosen.map(|(x, cell)| [x, cell.score.mean]).collect(),
        series: names.iter().map(|name| series(name)).collect(),
        x: Axis { marks: marks.clone(), ..Axis::around(key, scale, places, 0.08) },
    }
}

fn heat_map(pivot: &Pivot, metric: Metric, [worst, best]: [f64; 2]) -> HeatMap {
    let tile = |cell: &Cell| Tile {
        lines: vec![if cell.failed == cell.runs {
            "failed".into()
        } else {
            metric.format(cell.score.mean).replace('%', "")
        }],
        merit: metric.merit(cell.score.mean - worst) / (best - worst).abs().max(1e-9),
        is_framed: Pivot::is_marked(cell),
    };
    let Pivot { keys, rows, columns, .. } = pivot;
    let tiles = rows
        .iter()
        .flat_map(|row| columns.iter().map(|column| pivot.cell(row, column).map(tile)))
        .collect();
    HeatMap { keys: keys.clone(), rows: rows.clone(), columns: columns.clone(), tiles }
}
