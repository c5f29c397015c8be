//! The pictures of `--trace`: what the steps looked like from inside.

use super::axis::{Axis, AxisScale};
use super::chart::{Chart, Series};
use super::curves::titled;
use super::figure::Figure;
use super::series_styles::SeriesStyles;
use super::style::Style;
use crate::compare::{Group, Results};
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
        self.steps.iter().map(move |TracedStep { step, loss, norms }| {
            let own = || norms.iter().take(parameters.end).skip(parameters.start);
            let norms = [0, 1, 2]
                .map(|kind| own().map(|norms| f64::from(norms[kind]).powi(2)).sum::<f64>().sqrt());
            [*step as f64, statistic(f64::from(*loss), count, norms)]
        })
    }
}

/// Geometric means of the points that lie together on a log axis.
fn binned(points: impl Iterator<Item = [f64; 2]>) -> Vec<[f64; 2]> {
    let mut bins: BTreeMap<i64, [f64; 3]> = BTreeMap::new();
    for [step, value] in points.filter(|[_, value]| value.is_finite() && *value > 0.0) {
        let [steps, values, count] =
            bins.entry((POINTS_PER_DECADE * step.log10()) as i64).or_default();
        (*steps, *values, *count) = (*steps + step, *values + value.ln(), *count + 1.0);
    }
    bins.into_values()
        .map(|[steps, values, count]| [(steps / count).round(), (values / count).exp()])
        .collect()
}

fn chart(title: String, series: Vec<Series>) -> Chart {
    let along =
        |side: usize| series.iter().flat_map(|series| &series.points).map(move |point| point[side]);
    let (x, y) = (
        Axis::around("step", AxisScale::Log, along(0), 0.02),
        Axis::around("", AxisScale::Log, along(1), 0.05),
    );
    Chart { title, x, y, series, stars: Vec::new() }
}

/// A line for each parameter.
pub fn of_run(run: &SavedRun) -> Result<Option<Figure>> {
    let Some(trace) = Trace::of(run)? else { return Ok(None) };
    let charts = STATISTICS.into_iter().enumerate().map(|(index, (title, statistic))| {
        let line = |parameter: usize| {
            let (layer, kind) = (parameter / 2, parameter % 2);
            let points = binned(trace.read(statistic, parameter..parameter + 1));
            let name = &trace.parameters[parameter].name;
            Series::new(name, Style::new(Style::nth_colour(layer), kind), points)
        };
        let loss = || Series::new("whole model", Style::PLAIN, binned(trace.read(statistic, 0..0)));
        let is_loss = index + 1 == STATISTICS.len();
        chart(
            title.into(),
            if is_loss { vec![loss()] } else { (0..trace.parameters.len()).map(line).collect() },
        )
    });
    let caption = format!(
        "The steps of {}. Later steps that lie close together are drawn as their geometric mean.",
        run.record.settings().optim.label()
    );
    Ok(Figure::of_charts("steps", &caption, charts))
}

/// A line for each optimizer, over its whole model.
pub fn of_comparison(results: &Results, styles: &SeriesStyles) -> Result<Option<Figure>> {
    let lines = |group: &Group| {
        let traces = group.runs.iter().take(MAX_SEEDS).filter_map(|run| Trace::of(run).transpose());
        let traces = traces.collect::<Result<Vec<_>>>()?;
        Ok(STATISTICS.map(|(_, statistic)| {
            let points =
                traces.iter().flat_map(|trace| trace.read(statistic, 0..trace.parameters.len()));
            styles.line_of(group, binned(points))
        }))
    };
    let mut charts = Vec::new();
    for problem in results.problems() {
        let groups = styles.shown(results, problem).map(lines).collect::<Result<Vec<_>>>()?;
        charts.extend(STATISTICS.iter().enumerate().map(|(index, (title, _))| {
            chart(titled(problem, title), groups.iter().map(|lines| lines[index].clone()).collect())
        }));
    }
    let caption = format!(
        "Norms are over the whole model. Lines are geometric means over up to {MAX_SEEDS} seeds, and over later steps that lie close together."
    );
    Ok(Figure::of_charts("trace", &caption, charts))
}
