//! The pictures of tuning: what each key did, and what more trials buy.

use super::axis::{Axis, AxisScale};
use super::chart::{Chart, Series};
use super::curves::{best_of, score_axis, titled};
use super::figure::Figure;
use super::pivot::distinct;
use super::rankings::prefixed;
use super::series_styles::SeriesStyles;
use super::style::{GREY, Style};
use crate::compare::{Search, Summary, Trial};
use crate::optim::{self, SearchRange};
use crate::train::Metric;

fn line(styles: &SeriesStyles, search: &Search, points: Vec<[f64; 2]>) -> Series {
    let label = search.optim.label();
    // A grid's cell has keys that the optimizer as given has not.
    let line = styles.line(if styles.has(&label) { &label } else { search.optim.name() }, points);
    Series { label, ..line }
}

fn axis(problem: &str, metric: Metric, scores: impl Iterator<Item = f64> + Clone) -> Axis {
    Axis { label: prefixed(problem, &metric.on("validation")), ..score_axis(metric, scores) }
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

/// The score against each searched key.
pub fn keys(searches: &[Search], styles: &SeriesStyles) -> Option<Figure> {
    let metric = searches.first()?.metric;
    let caption = &format!(
        "Each dot is one trial's {}. The other settings vary too. Stars are the chosen values, triangles are results outside the axis, and crosses are failed trials.",
        metric.on("validation")
    );
    let charts = searches
        .iter()
        .flat_map(|search| search.space.iter().map(move |range| scatter(search, range, styles)));
    Figure::of_charts("tuning", caption, charts)
}

/// The score against the rate, with the other keys as tuned.
pub fn sensitivity(summary: &Summary, styles: &SeriesStyles) -> Option<Figure> {
    let metric = summary.metric;
    let chart = |problem: &str, mut searches: Vec<&Search>| {
        searches.retain(|search| !search.sweep.is_empty());
        let point = |trial: &Trial| [trial.lr, trial.score];
        let swept = |search: &&Search| Series {
            dotted: true,
            ..line(styles, search, search.sweep.iter().map(point).collect())
        };
        let trials = || searches.iter().flat_map(|search| &search.sweep);
        let winners = searches
            .iter()
            .flat_map(|search| search.sweep.iter().filter(|trial| trial.optim == search.winner));
        let x = Axis::around("learning rate", AxisScale::Log, trials().map(|trial| trial.lr), 0.04);
        let finding = summary.problems.iter().find(|finding| finding.problem == problem);
        let near = finding.and_then(|finding| finding.details.sensitivity.first()).map(|own| {
            let across = x.range.map(|rate| [rate, own.near]).into();
            Series {
                key: usize::from(u16::MAX),
                ..Series::new("near the best", Style::new(GREY, 2), across)
            }
        });
        Chart {
            title: titled(problem, &format!("Sensitivity: {} by rate", metric.on("validation"))),
            y: axis(problem, metric, trials().map(|trial| trial.score)),
            series: searches.iter().map(swept).chain(near).collect(),
            stars: winners.map(point).collect(),
            x,
        }
    };
    let caption = "Each optimizer at other rates, with its other settings as tuned. Stars are the chosen rates, and triangles are results outside the axis.";
    Figure::of_charts("sensitivity", caption, by_problem(&summary.tuning, chart))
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
        search.scan.iter().chain(&search.trials).partition(|trial| trial.failed > 0);
    let series = Series {
        dotted: true,
        joined: false,
        failures: failed.into_iter().map(|trial| vec![point(trial)]).collect(),
        ..line(styles, search, successful.iter().copied().map(point).collect())
    };
    Chart {
        title: prefixed(&search.problem, &format!("{} by {key}", search.optim.label())),
        x: Axis::around(&label, scale, [range.low, range.high].map(along), 0.04),
        y: axis(
            &search.problem,
            search.metric,
            successful.iter().copied().chain(&search.finalists).map(|trial| trial.score),
        ),
        stars: search
            .finalists
            .iter()
            .chain(successful)
            .filter(|trial| trial.optim == search.winner)
            .take(1)
            .map(point)
            .collect(),
        series: vec![series],
    }
}

/// The best so far against the number of trials.
pub fn budget(searches: &[Search], styles: &SeriesStyles) -> Option<Figure> {
    let metric = searches.first()?.metric;
    let chart = |problem: &str, own: Vec<&Search>| {
        let curve = |search: &&Search| {
            let mut best = best_of(metric, search.scan.iter().map(|trial| trial.score));
            let points = search.trials.iter().zip(1..).map(|(trial, count)| {
                best = best_of(metric, [best, trial.score].into_iter());
                [f64::from(count), best]
            });
            line(styles, search, points.collect())
        };
        let series: Vec<Series> =
            own.iter().filter(|search| search.space.len() > 1).map(curve).collect();
        let points = || series.iter().flat_map(|series| &series.points);
        Chart {
            title: titled(problem, "Best result by number of trials"),
            x: Axis::around("trials", AxisScale::Count, points().map(|point| point[0]), 0.02),
            y: axis(problem, metric, points().map(|point| point[1])),
            series,
            stars: Vec::new(),
        }
    };
    let caption = &format!(
        "The best {} after each number of trials, on one seed. If a line is still improving, more trials could help. A failed trial counts as {}.",
        metric.on("validation"),
        metric.failure_text()
    );
    Figure::of_charts("budget", caption, by_problem(searches, chart))
}
