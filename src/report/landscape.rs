//! The files of a race over a test function.

use super::axis::{Axis, AxisScale};
use super::chart::{Chart, Frame, Series, thinned};
use super::figure::Figure;
use super::style::{GREY, INK, Style};
use super::{animation, contours, svg};
use crate::error::{At, Result};
use crate::files;
use crate::landscape::{Objective, Path, Point, Race, Regression, View};
use crate::store::{Diverted, Drawing, draw};

const FRAMES: usize = 80;
/// How many decades of the approach to a minimum the loss chart shows.
const DECADES: i32 = 14;

/// Writes `paths.csv`, `paths.svg`, `loss.svg` and `race.gif`, and for the regression `fit.svg`.
pub fn write_race(
    race: &Race,
    paths: &[Path],
    view: View,
    folder: &std::path::Path,
) -> Result<Vec<Diverted>> {
    let header = "optim,step,x,y,loss";
    let rows = paths.iter().flat_map(|path| {
        let steps = path.points.iter().zip(&path.losses).enumerate();
        steps.map(|(step, (&[x, y], loss))| {
            (&path.optim, step, x, (!race.is_curve()).then_some(y), loss)
        })
    });
    let mut drawings: Vec<Drawing> = vec![
        ("paths.csv".into(), files::csv(header, rows)),
        ("loss.svg".into(), Figure::of("loss", [loss_chart(race, paths)]).svg().into()),
    ];
    if let Objective::Regression(regression) = &race.objective {
        drawings.push(("fit.svg".into(), fit_picture(regression, paths).into()));
    }

    let (chart, curve) = map(race, paths, view);
    let frame = Frame::with_legend(&chart, [720.0, 500.0], aside(race));
    let ground = ground(race, &frame, &curve);
    let steps = paths.iter().map(|path| path.points.len() - 1).max().unwrap_or(0);
    let still =
        svg::document(frame.size, &(ground.clone() + &tracks(&frame, steps, race.is_curve())));
    drawings.push(("paths.svg".into(), still.into()));

    let layer = |step: usize| {
        let counter = svg::text(
            [frame.corner[0] + frame.area[0], frame.corner[1] + frame.area[1] + 37.0],
            "end",
            "",
            &format!("step {step}"),
        );
        svg::element(frame.size, &(tracks(&frame, step, race.is_curve()) + &counter))
    };
    let layers: Vec<_> = frame_steps(steps).into_iter().map(layer).collect();
    let gif = animation::gif(&svg::document(frame.size, &ground), &layers).at(folder)?;
    drawings.push(("race.gif".into(), gif));
    draw(folder, "landscape", drawings)
}

fn aside(race: &Race) -> f64 {
    if race.is_curve() { 0.0 } else { contours::KEY_WIDTH - 20.0 }
}

/// The surface or the curve, with the axes.
fn ground(race: &Race, frame: &Frame, curve: &[Point]) -> String {
    let ground = if race.is_curve() {
        frame.grid()
            + &frame.clipped(&svg::line(
                curve.iter().map(|&point| frame.pixel(point)),
                &Style::new(GREY, 0).stroke(1.5),
            ))
    } else {
        contours::draw(frame, |point| race.objective.value(point))
    };
    ground + &frame.surround()
}

/// The picture that the playground draws paths over, and where its axes lie.
pub(crate) fn backdrop(race: &Race, view: View, size: svg::Pixel) -> serde_json::Value {
    let (chart, curve) = map(race, &[], view);
    let frame = Frame::new(&chart, size, aside(race));
    let svg = svg::element(size, &(ground(race, &frame, &curve) + &frame.stars()));
    serde_json::json!({ "svg": svg, "size": size, "corner": frame.corner, "area": frame.area, "ranges": [chart.x.range, chart.y.range] })
}

/// The losses by step, with no legend.
pub(crate) fn loss_picture(race: &Race, paths: &[Path], size: svg::Pixel) -> String {
    let chart = Chart { title: "Loss by step".into(), ..loss_chart(race, paths) };
    svg::element(size, &Frame::new(&chart, size, 0.0).draw())
}

/// Slow at first, where most happens, and faster as the paths settle.
fn frame_steps(steps: usize) -> Vec<usize> {
    let growth = (steps as f64 / 10.0).max(2.0);
    let at = |frame: usize| {
        (steps as f64 * (growth.powf(frame as f64 / FRAMES as f64) - 1.0) / (growth - 1.0)).round()
            as usize
    };
    let mut chosen: Vec<usize> = (0..=FRAMES).map(at).collect();
    chosen.dedup();
    chosen
}

/// A line for each path, through the points that `points` makes of it.
fn series(paths: &[Path], points: impl Fn(&Path) -> Vec<Point>) -> Vec<Series> {
    let styles = Style::apart(&Vec::from_iter(paths.iter().map(|path| &path.optim)), false);
    let label = |path: &Path| {
        path.optim.label()
            + &path.diverged_at.map_or(String::new(), |step| format!(" (diverged at step {step})"))
    };
    paths
        .iter()
        .zip(styles)
        .map(|(path, style)| Series::new(label(path), style, points(path)))
        .collect()
}

/// The chart that the paths run over and, for a function of one variable, its graph.
fn map(race: &Race, paths: &[Path], view: View) -> (Chart, Vec<Point>) {
    let on_graph = |x: f64| [x, race.objective.value([x, 0.0])];
    let place = |&point: &Point| if race.is_curve() { on_graph(point[0]) } else { point };
    let curve: Vec<Point> = (0..=600)
        .map(|index| on_graph(view.x[0] + (view.x[1] - view.x[0]) * f64::from(index) / 600.0))
        .collect();
    let [x_label, y_label] =
        if race.is_curve() { ["x", "f(x)"] } else { race.objective.variables() };
    let y = match view.y {
        Some(range) => Axis::around(y_label, AxisScale::Linear, range, 0.0),
        None => {
            // A pole or a steep wall is cut off.
            let mut heights: Vec<f64> =
                curve.iter().map(|point| point[1]).filter(|height| height.is_finite()).collect();
            heights.sort_by(f64::total_cmp);
            let bulk = &heights[heights.len() / 25..heights.len() - heights.len() / 25];
            Axis::around(
                y_label,
                AxisScale::Linear,
                bulk.iter().copied().chain([on_graph(race.start[0])[1]]),
                0.15,
            )
        }
    };
    let x = Axis::around(x_label, AxisScale::Linear, view.x, 0.0);
    let mut series = series(paths, |path| path.points.iter().map(place).collect());
    for (series, path) in series.iter_mut().zip(paths) {
        let [end_x, end_y] = place(&path.end());
        if path.diverged_at.is_none()
            && ![x.fraction(end_x), y.fraction(end_y)]
                .iter()
                .all(|share| (0.0..=1.0).contains(share))
        {
            series.label += " (ends out of view)";
        }
    }
    let chart = Chart {
        title: race.title.clone() + if race.minima.is_empty() { "" } else { "  (★ minimum)" },
        x,
        y,
        series,
        stars: race.minima.iter().map(place).collect(),
    };
    (chart, curve)
}

/// The paths up to `step`, each with a dot at its head.
fn tracks(frame: &Frame, step: usize, on_curve: bool) -> String {
    let (mut lines, mut heads) = (String::new(), String::new());
    let all = &frame.chart.series;
    for (index, series) in all.iter().enumerate() {
        // On a curve all take the same way, so each runs in a lane of its own above it.
        let lift = if on_curve { 9.0 * (index + 1) as f64 } else { 0.0 };
        let pixel = |&point: &Point| {
            let [x, y] = frame.pixel(point);
            [x, y - lift]
        };
        let points = &series.points[..series.points.len().min(step + 1)];
        // Earlier lines are wider, so that they show beneath later ones that go the same way.
        let width = if on_curve { 2.5 } else { 1.8 + 0.8 * (all.len() - 1 - index).min(3) as f64 };
        lines += &svg::line(thinned(points).map(pixel), &series.style.stroke(width));
        heads += &svg::dot(pixel(&points[points.len() - 1]), 5.0, series.style.colour);
    }
    let start = frame.pixel(all[0].points[0]);
    let start = svg::dot(start, 4.0, INK)
        + &svg::text([start[0] - 7.0, start[1] + 16.0], "end", "", "start");
    frame.clipped(&(lines + &start)) + &frame.stars() + &frame.clipped(&heads)
}

fn loss_chart(race: &Race, paths: &[Path]) -> Chart {
    let first = paths[0].losses[0];
    let losses = || paths.iter().flat_map(|path| &path.losses).copied();
    let least = race
        .minima
        .first()
        .map(|&point| race.objective.value(point))
        .filter(|least| losses().all(|loss| loss > least - 1e-9) && first > *least);
    let (label, scale, floor) = match least {
        Some(least) => ("loss above the minimum", AxisScale::Log, least),
        None if first > 0.0 && losses().all(|loss| loss >= 0.0) => ("loss", AxisScale::Log, 0.0),
        None => ("loss", AxisScale::Linear, 0.0),
    };
    let lowest = if scale == AxisScale::Log {
        (first - floor) * 10f64.powi(-DECADES)
    } else {
        f64::NEG_INFINITY
    };
    let lengths =
        || paths.iter().filter(|path| path.diverged_at.is_none()).map(|path| path.points.len());
    let is_uneven = lengths().max() > lengths().min().map(|shortest| 3 * shortest);
    let series = series(paths, |path| {
        let steps = path.losses.iter().enumerate().skip(usize::from(is_uneven));
        steps.map(|(step, loss)| [step as f64, (loss - floor).max(lowest)]).collect()
    });

    // Runaways leave the picture, unless they are all there is.
    let steady: Vec<&Series> = series
        .iter()
        .zip(paths)
        .filter(|(_, path)| path.is_steady())
        .map(|(series, _)| series)
        .collect();
    let shown = if steady.is_empty() { series.iter().collect() } else { steady };
    let y = Axis::around(
        label,
        scale,
        shown.iter().flat_map(|series| &series.points).map(|point| point[1]).chain([first - floor]),
        0.04,
    );
    let steps = series.iter().flat_map(|series| &series.points).map(|point| point[0]);
    let x = Axis::around(
        "step",
        if is_uneven { AxisScale::Log } else { AxisScale::Count },
        steps,
        0.01,
    );
    Chart { title: race.title.clone(), x, y, series, stars: Vec::new() }
}

/// The samples, with each optimizer's line and the closed-form one.
fn fit_picture(regression: &Regression, paths: &[Path]) -> String {
    let line = |[slope, intercept]: Point| [0.0, 10.0].map(|x| [x, slope * x + intercept]).to_vec();
    let mut series = series(paths, |path| line(path.end()));
    series.push(Series::new(
        "least squares, closed form",
        Style::new(INK, 1),
        line(regression.best),
    ));
    let axis = |label, axis: usize, padding| {
        Axis::around(
            label,
            AxisScale::Linear,
            regression.samples.iter().map(|sample| sample[axis]),
            padding,
        )
    };
    let chart = Chart {
        title: "The fitted lines".into(),
        x: axis("x", 0, 0.01),
        y: axis("y", 1, 0.15),
        series,
        stars: Vec::new(),
    };
    let frame = Frame::with_legend(&chart, [720.0, 460.0], 0.0);
    let samples: String = regression
        .samples
        .iter()
        .map(|&sample| svg::dot(frame.pixel(sample), 2.4, "#aaaaaa"))
        .collect();
    svg::document(frame.size, &(samples + &frame.draw()))
}
