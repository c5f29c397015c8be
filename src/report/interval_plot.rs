//! The ranking as a picture: each optimizer's interval, against the leader's.

use super::axis::Axis;
use super::curves::{axis_for, in_view};
use super::figure::{Figure, Panel, Picture};
use super::series_styles::SeriesStyles;
use crate::train::Metric;

use super::prose::wrapped;
use super::rankings::prefixed;
use super::style::{GREY, INK};
use super::svg::{self, LINE};
use crate::compare::{Finding, Place, Results, Row, Summary};

const TOP: f64 = 40.0;

const PADDING: f64 = 11.0;

pub fn figure(results: &Results, summary: &Summary, styles: &SeriesStyles) -> Option<Figure> {
    let metric = summary.metric;
    let panel = |finding: &Finding| {
        let colour = |own: &Row| {
            let group = results.groups_of(&finding.problem).find(|group| group.label == own.optim);
            group.map_or(INK, |group| styles.line_of(group, Vec::new()).style.colour)
        };
        let rows: Vec<_> =
            summary.ranking_of(&finding.problem).map(|own| (own, colour(own))).collect();
        let what = metric.on(finding.details.scored_on);
        let title = match finding.problem.as_str() {
            "" => format!("Ranked by {what}"),
            problem => prefixed(problem, &what),
        };
        (!rows.is_empty()).then(|| {
            Panel::drawn(&title, &prefixed(&finding.problem, &what), |width| {
                draw(&rows, metric, width)
            })
        })
    };
    let any = |has: fn(&Row) -> bool| summary.ranking.iter().any(has);
    let dots = format!("Dots are means over seeds, at {}.", metric.best_epoch_text());
    let failures = format!("A failed run counts as {}.", metric.failure_text());
    let parts = [
        (true, &*dots),
        (
            any(|own| own.score.low.is_some()),
            "Bars are 95% intervals, and the shaded band is the interval of the best.",
        ),
        (
            any(|own| own.place == Some(Place::Leads)),
            "An empty dot is clearly worse than the best, in a test paired by seed.",
        ),
        (
            any(|own| own.place == Some(Place::Baseline)),
            "The words compare each optimizer with the baseline, in a test paired by seed.",
        ),
        (
            any(|own| own.untuned.is_some()),
            "Grey marks are the results without tuning, if they fit on the axis.",
        ),
        (any(|own| own.failed > 0), &failures),
    ];
    let caption: Vec<&str> =
        parts.into_iter().filter(|(holds, _)| *holds).map(|(_, part)| part).collect();
    Figure::new("ranking", &caption.join(" "), summary.problems.iter().filter_map(panel))
}

/// Spans the contenders. Those far behind get an arrow at its edge.
fn axis(rows: &[(&Row, &str)], metric: Metric) -> Axis {
    let is_near = |value: f64| {
        in_view(metric, rows[0].0.score.mean, value) == value && metric.shortfall(value) >= 0.0
    };
    let near = rows.iter().map(|(own, _)| own).filter(|own| is_near(own.score.mean));
    let ends = near.flat_map(|own| {
        let [low, high] =
            [own.score.low, own.score.high].map(|end| end.filter(|_| own.failed == 0));
        [Some(own.score.mean), own.untuned.as_ref().map(|own| own.score.mean), low, high]
    });
    axis_for(metric, ends.flatten().filter(|&end| is_near(end)))
}

fn draw(rows: &[(&Row, &str)], metric: Metric, width: f64) -> Picture {
    let most = (0.3 * width / svg::width_of("x")) as usize;
    let names: Vec<Vec<String>> = rows.iter().map(|(own, _)| wrapped(&own.name, most)).collect();
    let left = names.iter().flatten().map(|line| svg::width_of(line)).fold(0.0, f64::max) + 20.0;
    let aside =
        rows.iter().flat_map(|(own, _)| words(own, metric)).map(|line| svg::width_of(&line));
    let (right, axis) = (width - 16.0 - aside.fold(0.0, f64::max), axis(rows, metric));
    let x = |score: f64| left + axis.fraction(score).clamp(0.0, 1.0) * (right - left);
    let lines =
        |index: usize| names[index].len().max(1 + usize::from(is_partly_failed(rows[index].0)));
    let height = |index: usize| LINE * lines(index) as f64 + PADDING;
    let bottom = TOP + (0..rows.len()).map(height).sum::<f64>();

    let mut body = String::new();
    if let (Some(low), Some(high), true) =
        (rows[0].0.score.low, rows[0].0.score.high, rows[0].0.place != Some(Place::Failed))
    {
        body += &svg::rect([x(low), TOP], [x(high) - x(low), bottom - TOP], r##"fill="#fdf3d7""##);
    }
    // One tick gives no scale.
    let ticks = (0..4)
        .map(|more| axis.ticks(((right - left) / 58.0) as usize + more))
        .find(|own| own.len() > 1);
    for (tick, label) in ticks.unwrap_or_default() {
        body += &svg::line([[x(tick), TOP], [x(tick), bottom]], r##"stroke="#dddddd""##);
        body += &svg::text([x(tick), bottom + 17.0], "middle", "", &label);
    }
    let mut top = TOP;
    for (index, &(own, colour)) in rows.iter().enumerate() {
        let y = top + height(index) / 2.0;
        top += height(index);
        body += &svg::lines([left - 10.0, y], "end", "", &names[index]);
        body += &svg::lines([right + 10.0, y], "start", "", &words(own, metric));
        body += &svg::line([[left, top], [right, top]], r##"stroke="#eeeeee""##);
        let is_on_scale = |score: f64| (0.0..=1.0).contains(&axis.fraction(score));
        if let Some(untuned) =
            own.untuned.as_ref().map(|own| own.score.mean).filter(|&own| is_on_scale(own))
        {
            body += &svg::line(
                [[x(untuned), y - 7.0], [x(untuned), y + 7.0]],
                &format!(r#"stroke="{GREY}" stroke-width="2""#),
            );
        }
        body += &marks(own, colour, y, x, is_on_scale(own.score.mean), metric);
    }
    Picture { size: [width, bottom + 28.0], body }
}

fn is_partly_failed(own: &Row) -> bool {
    (1..own.runs).contains(&own.failed)
}

fn words(own: &Row, metric: Metric) -> Vec<String> {
    let place = match own.place {
        Some(Place::Failed) => return vec!["every run failed".into()],
        place => place.map_or(String::new(), |own| format!(" {}", own.word())),
    };
    let failed = is_partly_failed(own).then(|| format!("{} of {} failed", own.failed, own.runs));
    [metric.format(own.score.mean) + &place].into_iter().chain(failed).collect()
}

fn marks(
    own: &Row,
    colour: &str,
    y: f64,
    x: impl Fn(f64) -> f64,
    is_on_scale: bool,
    metric: Metric,
) -> String {
    let (centre, stroke) = (x(own.score.mean), format!(r#"stroke="{colour}" stroke-width="2""#));
    if own.place == Some(Place::Failed) {
        return svg::cross([x(metric.merit(f64::MIN)) + metric.merit(6.0), y], colour);
    }
    let fill = format!(
        r#"{stroke} fill="{}""#,
        if own.place == Some(Place::Behind) { "white" } else { colour }
    );
    let bar = own
        .score
        .low
        .zip(own.score.high)
        .map(|(low, high)| svg::line([[x(low), y], [x(high), y]], &stroke));
    let arrow = [[10.0, -5.0], [1.0, 0.0], [10.0, 5.0], [10.0, -5.0], [1.0, 0.0]];
    bar.unwrap_or_default()
        + &match is_on_scale {
            true => format!(r#"<circle cx="{centre:.1}" cy="{y:.1}" r="5" {fill}/>"#),
            false => svg::line(arrow.map(|[dx, dy]| [centre + metric.merit(dx), y + dy]), &fill),
        }
}
