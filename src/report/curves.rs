//! The charts of training runs.

use super::axis::{Axis, AxisScale};
use super::chart::{Chart, Frame, Series};
use super::figure::Figure;
use super::rankings::prefixed;
use super::series_styles::SeriesStyles;
use super::style::{GREY, INK, Style};
use super::svg;
use crate::compare::{Estimate, Group, Results, Role, Scoring, Summary};
use crate::optim::Spec;
use crate::store::SavedRun;
use crate::train::{Epoch, Metric};

/// An accuracy axis spans at most this, so that tenths of a point can be told apart.
const ACCURACY_WINDOW: f64 = 0.05;

/// An axis of final losses spans at most this factor.
const LOSS_WINDOW: f64 = 8.0;

/// The most failed runs of one optimizer that are drawn.
const MAX_FAILURES: usize = 20;
/// Stands in for the first epoch of a run that diverged in it.
const LOST: Epoch = Epoch {
    epoch: 1,
    train_loss: f64::INFINITY,
    val_loss: Some(f64::INFINITY),
    val_accuracy: Some(0.0),
    test_loss: Some(f64::INFINITY),
    test_accuracy: Some(0.0),
    seconds: 0.0,
};

type Curve = fn(&Epoch) -> Option<f64>;

pub fn of_run(run: &SavedRun) -> Vec<Chart> {
    let optim = &run.record.settings().optim;
    let styles = [Style::apart(&[optim], false)[0], Style::new(INK, 1), Style::new(GREY, 2)];
    let lines = |metrics: &[Curve]| {
        let line = |((label, style), metric): ((&str, Style), &Curve)| {
            Series::new(
                label,
                style,
                run.history
                    .iter()
                    .filter_map(|epoch| Some([epoch.epoch as f64, metric(epoch)?]))
                    .collect(),
            )
        };
        let lines =
            ["validation", "test", "training"].into_iter().zip(styles).zip(metrics).map(line);
        lines.filter(|series| !series.points.is_empty()).collect()
    };
    let accuracy = lines(&[|epoch| epoch.val_accuracy, |epoch| epoch.test_accuracy]);
    let loss =
        lines(&[|epoch| epoch.val_loss, |epoch| epoch.test_loss, |epoch| Some(epoch.train_loss)]);
    match (run.record.settings().task.has_accuracy(), optim.label()) {
        (true, name) => vec![
            accuracy_chart(&format!("Accuracy with {name}"), accuracy),
            loss_chart("Loss", loss),
        ],
        (false, name) => vec![loss_chart(&format!("Loss with {name}"), loss)],
    }
}

/// The test accuracy and the training loss of runs that are on their way to this many `epochs`.
pub(crate) fn live_curves(
    runs: &[(&Spec, &[Epoch])],
    epochs: usize,
    size: svg::Pixel,
) -> [String; 2] {
    let styles = Style::apart(&Vec::from_iter(runs.iter().map(|run| run.0)), false);
    let lines = |metric: Curve| {
        let points = |history: &[Epoch]| {
            history.iter().filter_map(|own| Some([own.epoch as f64, metric(own)?])).collect()
        };
        runs.iter()
            .zip(&styles)
            .map(|((optim, history), style)| Series::new(optim, *style, points(history)))
            .collect()
    };
    let x = Axis::around("epoch", AxisScale::Count, [1.0, epochs as f64], 0.02);
    [
        accuracy_chart("Test accuracy", lines(|own| own.test_accuracy)),
        loss_chart("Training loss", lines(|own| Some(own.train_loss))),
    ]
    .map(|chart| {
        svg::element(size, &Frame::new(&Chart { x: x.clone(), ..chart }, size, 0.0).draw())
    })
}

/// A chart's title, which must tell it from the other problems' charts.
pub fn titled(problem: &str, title: &str) -> String {
    if problem.is_empty() { title.into() } else { prefixed(problem, &title.to_lowercase()) }
}

/// Accuracies and the loss by epoch, with a panel for each problem.
pub fn of_comparison(results: &Results, styles: &SeriesStyles) -> Vec<Figure> {
    let figure = |name: &'static str,
                  title: &str,
                  metric: Curve,
                  chart: fn(&str, Vec<Series>) -> Chart| {
        let charts = results.problems().into_iter().map(|problem| {
            let line = |group: &Group| {
                let line = mean_line(styles, group, metric);
                // Bands of many lines, or of an untuned one beside its tuned one, would hide the rest.
                let is_banded = !styles.is_crowded() && group.role != Role::Default;
                if is_banded { line } else { Series { band: Vec::new(), ..line } }
            };
            let mut chart =
                chart(&titled(problem, title), styles.shown(results, problem).map(line).collect());
            // What a poor value does is part of the answer, so it stays in the picture.
            if name.ends_with("accuracy")
                && results.groups_of(problem).any(|own| own.varied.is_some())
            {
                chart.y = axis_for(Metric::Accuracy, settled(&chart.series));
            }
            chart
        });
        let mut figure = Figure::of_charts(name, "", charts)?;
        figure.caption += &caption(&figure);
        Some(figure)
    };
    let runs = || results.groups.iter().flat_map(|group| &group.runs);
    let has_function = runs().any(|run| run.record.experiment.function.is_some());
    let has_test = runs().flat_map(|run| &run.history).any(|epoch| epoch.test_loss.is_some());
    let has_accuracy = runs().all(|run| run.record.settings().task.has_accuracy())
        && runs()
            .flat_map(|run| &run.history)
            .all(|epoch| epoch.val_accuracy.or(epoch.test_accuracy).is_some() || !has_function);
    let is_of_loss = results.metric != Metric::Accuracy;
    let figures = [
        figure("test_accuracy", "Test accuracy", |epoch| epoch.test_accuracy, accuracy_chart)
            .filter(|_| has_test && has_accuracy),
        figure("val_accuracy", "Validation accuracy", |epoch| epoch.val_accuracy, accuracy_chart)
            .filter(|_| has_accuracy),
        figure("test_loss", "Test loss", |epoch| epoch.test_loss, loss_chart)
            .filter(|_| has_test && is_of_loss),
        figure("val_loss", "Validation loss", |epoch| epoch.val_loss, loss_chart)
            .filter(|_| is_of_loss),
        figure("train_loss", "Training loss", |epoch| Some(epoch.train_loss), loss_chart),
    ];
    figures.into_iter().flatten().collect()
}

/// Where there are many optimizers: each by itself, in the order of the ranking, beside the leader.
pub fn one_by_one(results: &Results, summary: &Summary, styles: &SeriesStyles) -> Option<Figure> {
    let [finding] = &summary.problems[..] else { return None };
    let scoring = Scoring::of(summary.metric, results.groups.iter().flat_map(|group| &group.runs));
    let metric = |epoch: &Epoch| scoring.value(epoch);
    let ranked = summary.ranking.iter().filter(|_| styles.is_crowded());
    let groups =
        ranked.filter_map(|own| results.groups.iter().find(|group| group.label == own.optim));
    let lines: Vec<Series> = groups.map(|group| mean_line(styles, group, metric)).collect();
    let leader = Series::new("the leader", Style::new("#bbbbbb", 0), lines.first()?.points.clone());
    let leader = Series { key: usize::from(u16::MAX), ..leader };
    let chart = if summary.metric == Metric::Accuracy { accuracy_chart } else { loss_chart };
    let Chart { x, y, .. } = chart("", lines.clone());
    let charts = lines.into_iter().map(|line| Chart {
        title: format!("{}: {}", line.label, summary.metric.on(finding.details.scored_on)),
        x: x.clone(),
        y: y.clone(),
        series: vec![leader.clone(), line],
        stars: Vec::new(),
    });
    let mut figure = Figure::of_charts("one_by_one", "", charts)?;
    figure.caption += &caption(&figure);
    Some(figure)
}

fn caption(figure: &Figure) -> String {
    let any = |has: fn(&Series) -> bool| figure.charts().flat_map(|chart| &chart.series).any(has);
    format!(
        "Lines are means over seeds{}.{}",
        if any(|line| !line.band.is_empty()) { ", and bands are their 95% intervals" } else { "" },
        if any(|line| line.remark.is_some()) {
            " Failed runs are not in the means. Each is a thin line that ends in a cross."
        } else {
            ""
        }
    )
}

/// The mean over the runs that did not fail in its 95% interval, and the failed runs one by one.
fn mean_line(
    styles: &SeriesStyles,
    group: &Group,
    metric: impl Fn(&Epoch) -> Option<f64>,
) -> Series {
    let at = |epoch: usize| {
        Estimate::of(group.successful_runs().filter_map(|run| metric(run.history.get(epoch)?)))
    };
    let estimates: Vec<Estimate> = (0..).map_while(at).collect();
    let points =
        estimates.iter().zip(1..).map(|(estimate, epoch)| [f64::from(epoch), estimate.mean]);
    let path = |run: &SavedRun| match &run.history[..] {
        [] => metric(&LOST).map(|worst| vec![[1.0, worst]]),
        history => history.iter().map(|epoch| Some([epoch.epoch as f64, metric(epoch)?])).collect(),
    };
    let failed = group.runs.iter().filter(|run| run.has_failed());
    let count = failed.clone().count();
    Series {
        band: estimates
            .iter()
            .filter_map(|estimate| Some([estimate.low?, estimate.high?]))
            .collect(),
        failures: failed.take(MAX_FAILURES).filter_map(path).collect(),
        remark: (count > 0).then(|| format!("failed in {count} of {}", group.runs.len())),
        ..styles.line_of(group, points.collect())
    }
}

fn by_epoch(title: &str, y: Axis, series: Vec<Series>) -> Chart {
    let lines = series.iter().flat_map(|series| series.failures.iter().chain([&series.points]));
    let epochs = lines.flatten().map(|point| point[0]);
    Chart {
        title: title.into(),
        x: Axis::around("epoch", AxisScale::Count, epochs, 0.02),
        y,
        series,
        stars: Vec::new(),
    }
}

/// The lines that an axis should span.
fn successful_or_else_failed(series: &[Series]) -> Vec<&Vec<[f64; 2]>> {
    match series.iter().all(|series| series.points.is_empty()) {
        true => series.iter().flat_map(|series| &series.failures).collect(),
        false => series.iter().map(|series| &series.points).collect(),
    }
}

fn loss_chart(title: &str, series: Vec<Series>) -> Chart {
    let losses = successful_or_else_failed(&series).into_iter().flatten().map(|point| point[1]);
    by_epoch(title, Axis::around("", AxisScale::Log, losses, 0.05), series)
}

/// The first sixth of a run climbs from far below, and may leave the picture.
fn settled(series: &[Series]) -> impl Iterator<Item = f64> + Clone {
    successful_or_else_failed(series)
        .into_iter()
        .flat_map(|line| &line[line.len() / 6..])
        .map(|point| point[1])
}

fn accuracy_chart(title: &str, series: Vec<Series>) -> Chart {
    // A line may enter the picture late, but one that ends far behind is shown too.
    let best = best_of(Metric::Accuracy, settled(&series));
    let near = |value: f64| in_view(Metric::Accuracy, best, value);
    let behind =
        series.iter().filter(|own| own.points.last().is_some_and(|end| near(end[1]) != end[1]));
    let shown =
        settled(&series).map(near).chain(behind.flat_map(|own| settled(std::slice::from_ref(own))));
    by_epoch(title, axis_for(Metric::Accuracy, shown), series)
}

/// `value`, or the worst that is worth showing beside `best`. Far from 100%, runs differ by more.
pub fn in_view(metric: Metric, best: f64, value: f64) -> f64 {
    match metric {
        Metric::Accuracy => value.max(best - ACCURACY_WINDOW.max(0.7 * (1.0 - best))),
        _ => value.min(best * LOSS_WINDOW),
    }
}

pub fn best_of(metric: Metric, values: impl Iterator<Item = f64>) -> f64 {
    metric.merit(values.map(|value| metric.merit(value)).fold(f64::MIN, f64::max))
}

/// An axis for the best of these `values`, and for those near enough to it.
pub fn score_axis(metric: Metric, values: impl Iterator<Item = f64> + Clone) -> Axis {
    let best = best_of(metric, values.clone());
    axis_for(metric, values.map(|value| in_view(metric, best, value)))
}

pub fn axis_for(metric: Metric, values: impl Iterator<Item = f64>) -> Axis {
    let scale = if metric == Metric::Accuracy { AxisScale::Percent } else { AxisScale::Log };
    Axis::around("", scale, values, 0.1)
}
