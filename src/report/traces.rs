//! The pictures of `--trace`: what the steps looked like from inside.

use super::axis::{Axis, AxisScale};
use super::chart::{Chart, Series};
use super::curves::titled;
use super::figure::Figure;
use super::rankings::prefixed;
use super::series_styles::SeriesStyles;
use super::style::Style;
use crate::compare::Results;
use crate::error::Result;
use crate::model::Parameter;
use crate::store::SavedRun;
use crate::train::TracedStep;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Steps within so fine a slice of a decade are drawn as one point. The first 26 stay apart.
const POINTS_PER_DECADE: f64 = 60.0;
/// The runs of a group whose traces are read.
const MAX_SEEDS: usize = 10;

/// A step's loss, and over some parameters their count and the norms of the gradient, update and weights.
type Statistic = fn(f64, f64, [f64; 3]) -> f64;

const STATISTICS: [(&str, Statistic); 5] = [
    ("Effective step size: update / gradient", |_, _, [grad, update, _]| update / grad),
    ("Update of a weight (root mean square)", |_, count, [_, update, _]| update / count.sqrt()),
    ("Gradient norm", |_, _, [grad, ..]| grad),
    ("Weight norm", |_, _, [.., weight]| weight),
    ("Batch loss", |loss, _, _| loss),
];

struct Trace {
    steps: Vec<TracedStep>,
    parameters: Arc<[Parameter]>,
}

impl Trace {
    fn of(run: &SavedRun) -> Result<Option<Self>> {
        let steps = run.trace()?;
        let parameters = (!steps.is_empty()).then(|| run.parameters()).flatten();
        Ok(parameters.map(|parameters| Self { steps, parameters }))
    }

    fn read(
        &self,
        statistic: Statistic,
        parameters: Range<usize>,
    ) -> impl Iterator<Item = [f64; 2]> {
        let count = self.parameters[parameters.clone()]
            .iter()
            .map(|own| own.shape.iter().product::<usize>())
            .sum::<usize>() as f64;
        self.steps.iter().map(move |TracedStep { step, loss, norms, .. }| {
            let own = || norms.iter().take(parameters.end).skip(parameters.start);
            let norms = [0, 1, 2]
                .map(|kind| own().map(|norms| f64::from(norms[kind]).powi(2)).sum::<f64>().sqrt());
            [*step as f64, statistic(f64::from(*loss), count, norms)]
        })
    }

    /// The values of the rule's `watch` line at this `place`, for each of `parameters` that has one.
    fn watched(&self, place: usize, parameters: Range<usize>) -> impl Iterator<Item = [f64; 2]> {
        self.steps.iter().flat_map(move |own| {
            let values = own.watched.iter().take(parameters.end).skip(parameters.start);
            values.map(move |values| [own.step as f64, values[place].into()])
        })
    }
}

/// Means of the points that lie together on a log axis, taken `there` and turned `back`.
fn means(
    points: impl Iterator<Item = [f64; 2]>,
    [there, back]: [fn(f64) -> f64; 2],
) -> Vec<[f64; 2]> {
    let mut bins: BTreeMap<i64, [f64; 3]> = BTreeMap::new();
    for [step, value] in points.filter(|[_, value]| there(*value).is_finite()) {
        let [steps, values, count] =
            bins.entry((POINTS_PER_DECADE * step.log10()) as i64).or_default();
        (*steps, *values, *count) = (*steps + step, *values + there(value), *count + 1.0);
    }
    let mean = |[steps, values, count]: [f64; 3]| [(steps / count).round(), back(values / count)];
    bins.into_values().map(mean).collect()
}

fn binned(points: impl Iterator<Item = [f64; 2]>) -> Vec<[f64; 2]> {
    means(points, [f64::ln, f64::exp])
}

/// A watched value can be 0 or negative, so it has plain means.
const PLAIN: [fn(f64) -> f64; 2] = [std::convert::identity; 2];

fn chart(title: String, mut series: Vec<Series>) -> Chart {
    series.retain(|series| !series.is_empty());
    let along =
        |side: usize| series.iter().flat_map(|series| &series.points).map(move |point| point[side]);
    let (x, y) = (
        Axis::around("step", AxisScale::Log, along(0), 0.02),
        Axis::around(
            "",
            if along(1).all(|own| own > 0.0) { AxisScale::Log } else { AxisScale::Linear },
            along(1),
            0.05,
        ),
    );
    Chart { title, x, y, series, stars: Vec::new() }
}

/// A line for each parameter.
pub fn of_run(run: &SavedRun) -> Result<Option<Figure>> {
    let Some(trace) = Trace::of(run)? else { return Ok(None) };
    let optim = &run.record.settings().optim;
    let lines = |points: &dyn Fn(Range<usize>) -> Vec<[f64; 2]>| {
        let line = |(index, own): (usize, &Parameter)| {
            Series::new(
                &own.name,
                Style::new(Style::nth_colour(index / 2), index % 2),
                points(index..index + 1),
            )
        };
        trace.parameters.iter().enumerate().map(line).collect()
    };
    let [of_parameters @ .., (title, loss)] = STATISTICS;
    let mut charts = Vec::from(of_parameters.map(|(title, statistic)| {
        chart(title.into(), lines(&|own| binned(trace.read(statistic, own))))
    }));
    charts.push(chart(
        title.into(),
        vec![Series::new("whole model", Style::PLAIN, binned(trace.read(loss, 0..0)))],
    ));
    for (place, name) in optim.watched().iter().enumerate() {
        charts.push(chart(name.clone(), lines(&|own| means(trace.watched(place, own), PLAIN))));
    }
    let caption = format!(
        "The steps of {}. Later steps that lie close together are drawn as their mean.",
        optim.label()
    );
    Ok(Figure::of_charts("steps", &caption, charts))
}

/// A line for each optimizer, over its whole model.
pub fn of_comparison(results: &Results, styles: &SeriesStyles) -> Result<Option<Figure>> {
    let mut charts = Vec::new();
    for problem in results.problems() {
        let mut lines =
            Vec::from(STATISTICS.map(|(title, _)| (titled(problem, title), Vec::new())));
        for group in styles.shown(results, problem) {
            let traces =
                group.runs.iter().take(MAX_SEEDS).filter_map(|run| Trace::of(run).transpose());
            let traces = traces.collect::<Result<Vec<_>>>()?;
            for ((_, statistic), (_, lines)) in STATISTICS.into_iter().zip(&mut lines) {
                let points = traces
                    .iter()
                    .flat_map(|trace| trace.read(statistic, 0..trace.parameters.len()));
                lines.push(styles.line_of(group, binned(points)));
            }
            // Rules that watch one name share its chart.
            for (place, name) in group.spec.watched().iter().enumerate() {
                let points =
                    traces.iter().flat_map(|trace| trace.watched(place, 0..trace.parameters.len()));
                let (title, line) =
                    (prefixed(problem, name), styles.line_of(group, means(points, PLAIN)));
                match lines.iter_mut().find(|(known, _)| *known == title) {
                    Some((_, lines)) => lines.push(line),
                    None => lines.push((title, vec![line])),
                }
            }
        }
        charts.extend(lines.into_iter().map(|(title, lines)| chart(title, lines)));
    }
    let caption = format!(
        "Norms are over the whole model. Lines are means over up to {MAX_SEEDS} seeds, and over later steps that lie close together."
    );
    Ok(Figure::of_charts("trace", &caption, charts))
}
