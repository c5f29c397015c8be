//! The pictures of tuning: what each key did, and what more trials buy.

use super::axis::{Axis, AxisScale};
use super::chart::{Chart, Series};
use super::curves::{score_axis, titled};
use super::figure::Figure;
use super::pivot::distinct;
use super::rankings::prefixed;
use super::series_styles::SeriesStyles;
use crate::compare::{Search, Trial};
use crate::optim::{self, SearchRange};
use crate::train::Metric;

fn line(styles: &SeriesStyles, search: &Search, points: Vec<[f64; 2]>) -> Series {
    let label = search.optim.label();
    // A grid's cell has keys that the optimizer as given has not.
    let line = styles.line(if styles.has(&label) { &label } else { search.optim.name() }, points);
    Series { label, ..line }
}

/// One chart for each problem.
fn by_problem(searches: &[Search], chart: impl Fn(&str, Vec<&Search>) -> Chart) -> Vec<Chart> {
    let problems = distinct(searches.iter().map(|search| &*search.problem));
    let own = |problem| {
        searches
            .iter()
            .filter(|search| search.problem == problem && !search.trials.is_empty())
            .collect()
    };
    problems.into_iter().map(|problem| chart(problem, own(problem))).collect()
}

fn is_of_rate(search: &Search) -> bool {
    search.finalists.is_empty()
}

/// Validation accuracy against each searched key.
pub fn keys(searches: &[Search], styles: &SeriesStyles) -> Option<Figure> {
    let metric = searches.first()?.metric;
    if searches.iter().all(is_of_rate) {
        let caption = &format!(
            "Dots are means over two seeds at the last epoch, and stars the chosen rates. A diverged run counts as {}.",
            metric.failure_text()
        );
        return Figure::of_charts(
            "tuning",
            caption,
            by_problem(searches, |problem, own| rates(problem, &own, metric, styles)),
        );
    }
    let caption = &format!(
        "Each dot is a trial's {} at its best epoch, with the other keys varying too. Stars are the chosen trials. At the edge, triangles lie outside the axis, and crosses failed.",
        metric.on("validation")
    );
    let charts = searches
        .iter()
        .flat_map(|search| search.space.iter().map(move |range| scatter(search, range, styles)));
    Figure::of_charts("tuning", caption, charts)
}

fn rates(problem: &str, searches: &[&Search], metric: Metric, styles: &SeriesStyles) -> Chart {
    let point = |trial: &Trial| [trial.lr, trial.score];
    let series = |search: &&Search| Series {
        dotted: true,
        ..line(styles, search, search.trials.iter().map(point).collect())
    };
    let trials = || searches.iter().flat_map(|search| &search.trials);
    let winners = searches
        .iter()
        .flat_map(|search| search.trials.iter().filter(|trial| trial.optim == search.winner));
    Chart {
        title: titled(problem, &format!("Tuning: {} by rate", metric.on("validation"))),
        x: Axis::around("learning rate", AxisScale::Log, trials().map(|trial| trial.lr), 0.04),
        y: score_axis(metric, trials().map(|trial| trial.score)),
        series: searches.iter().map(series).collect(),
        stars: winners.map(point).collect(),
    }
}

fn scatter(search: &Search, range: &SearchRange, styles: &SeriesStyles) -> Chart {
    let key = &range.key;
    let (label, scale, along): (_, _, fn(f64) -> f64) = match range.scale {
        optim::Scale::Linear => (key.clone(), AxisScale::Linear, |value| value),
        optim::Scale::Log => (key.clone(), AxisScale::Log, |value| value),
        optim::Scale::Share => (format!("1 − {key}"), AxisScale::Log, |value| 1.0 - value),
    };
    let point = |trial: &Trial| [along(trial.keys[key]), trial.score];
    let (failed, successful): (Vec<&Trial>, Vec<&Trial>) =
        search.trials.iter().partition(|trial| trial.failed > 0);
    let series = Series {
        dotted: true,
        joined: false,
        failures: failed.into_iter().map(|trial| vec![point(trial)]).collect(),
        ..line(styles, search, successful.iter().copied().map(point).collect())
    };
    Chart {
        title: prefixed(&search.problem, &format!("{} by {key}", search.optim.label())),
        x: Axis::around(&label, scale, [range.low, range.high].map(along), 0.04),
        y: score_axis(search.metric, successful.iter().map(|trial| trial.score)),
        stars: successful
            .into_iter()
            .filter(|trial| trial.optim == search.winner)
            .map(point)
            .collect(),
        series: vec![series],
    }
}

/// The expected best against the number of trials.
pub fn budget(searches: &[Search], styles: &SeriesStyles) -> Option<Figure> {
    let metric = searches.first()?.metric;
    let chart = |problem: &str, own: Vec<&Search>| {
        let curve = |search: &&Search| {
            let points = search
                .expected_best()
                .into_iter()
                .zip(1..)
                .map(|(best, count)| [f64::from(count), best]);
            line(styles, search, points.collect())
        };
        let series: Vec<Series> =
            own.iter().filter(|search| !is_of_rate(search)).map(curve).collect();
        let points = || series.iter().flat_map(|series| &series.points);
        Chart {
            title: titled(problem, "Expected best by number of trials"),
            x: Axis::around("trials", AxisScale::Count, points().map(|point| point[0]), 0.02),
            y: score_axis(metric, points().map(|point| point[1])),
            series,
            stars: Vec::new(),
        }
    };
    let caption = &format!(
        "The best {} to expect from so many trials over the whole ranges, on one seed. A failed trial counts as {}.",
        metric.on("validation"),
        metric.failure_text()
    );
    Figure::of_charts("budget", caption, by_problem(searches, chart))
}
