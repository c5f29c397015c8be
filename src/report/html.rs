//! `report.html`: one file, with nothing fetched.

use super::chart::{Chart, Frame, thinned};
use super::figure::{Figure, NARROW, Panel};
use super::pivot::{self, distinct};
use super::{rankings, svg};
use crate::compare::{Group, Results, Role, Summary};
use crate::text::shell_line;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Map, Value, json};

const CHART_SIZE: [f64; 2] = [NARROW, 330.0];

pub fn page(
    results: &Results,
    summary: &Summary,
    figures: &[Figure],
) -> Result<String, minijinja::Error> {
    let commands = results.commands.iter().map(|words| format!("gradrace {}", shell_line(words)));
    let figures: Map<_, _> =
        figures.iter().map(|figure| (figure.name.into(), on_page(figure))).collect();
    let context = json!({
        "answers": summary.answers().collect::<Vec<_>>(),
        "caveat": summary.caveat,
    "metric": summary.metric.on(summary.scored_on),
    "overall": rankings::overall(summary),
        "notes": summary.notes,
        "problems": summary.problems,
        "figures": figures,
        "main": rankings::main(summary),
        "rankings": rankings::of_each_problem(summary),
        "grids": pivot::tables(summary),
        "pairs": rankings::pairs(summary),
        "winners": rankings::winners(summary),
        "searches": rankings::searches(summary),
        "rules": rules(results),
    "settings": settings(results),
        "commands": commands.collect::<Vec<_>>(),
        "font_face": svg::font_face(),
        "version": env!("CARGO_PKG_VERSION"),
    });
    // The name's ending turns escaping on.
    Environment::new().render_named_str(
        "report.html",
        include_str!("assets/report.html"),
        Serde(context),
    )
}

fn on_page(figure: &Figure) -> Value {
    let series = figure.charts().flat_map(|chart| &chart.series);
    let legend =
        distinct(series.map(
            |series| json!({ "key": series.key, "label": series.label, "style": series.style }),
        ));
    let panel = |panel: &Panel| match panel {
        Panel::Chart(chart) => interactive(chart),
        Panel::Drawn { title, .. } => {
            let [wide, narrow] = [true, false]
                .map(|is_alone| panel.picture(is_alone))
                .map(|own| svg::element(own.size, &own.body));
            json!({ "title": title, "svg": narrow, "wide": (figure.panels.len() == 1).then_some(wide) })
        }
    };
    json!({ "caption": figure.caption, "legend": legend, "panels": figure.panels.iter().map(panel).collect::<Vec<_>>() })
}

/// The picture, and what hovering reads from it: for each line, `[x pixel, x text, y text]`.
fn interactive(chart: &Chart) -> Value {
    let frame = Frame::new(chart, CHART_SIZE, 0.0);
    let readings = chart.series.iter().map(|series| {
        let read = |&[x, y]: &[f64; 2]| json!([frame.pixel([x, chart.y.range[0]])[0].round(), chart.x.format(x), chart.y.format(y)]);
        json!({ "key": series.key, "label": series.label, "colour": series.style.colour, "points": thinned(&series.points).map(read).collect::<Vec<_>>() })
    });
    json!({
        "title": chart.title,
        "svg": svg::element(frame.size, &frame.draw()),
        "readings": { "axis": chart.x.label, "series": readings.collect::<Vec<_>>() },
    })
}

/// Each optimizer's text, and the command that exports it with the settings that it ran with.
fn rules(results: &Results) -> Vec<Value> {
    let rivals = || results.groups.iter().filter(|group| group.role != Role::Default);
    let rule = |name: &String| {
        let mut own = rivals().filter(|group| group.name == *name).peekable();
        let text = own.peek()?.spec.text()?;
        let command = |group: &Group| {
            shell_line(["gradrace", "export", &group.spec.to_string()]) + " > optimizer.py"
        };
        Some(json!({ "name": name, "text": text.trim(), "commands": distinct(own.map(command)) }))
    };
    distinct(rivals().map(|group| &group.name)).into_iter().filter_map(rule).collect()
}

/// Each setting with the values that it has among the runs.
fn settings(results: &Results) -> Vec<(String, String)> {
    let mut settings: Vec<(String, Vec<String>)> = Vec::new();
    for run in results.groups.iter().flat_map(|group| &group.runs) {
        let (record, source) = (&run.record, &run.record.settings().source);
        let name = |path: &std::path::PathBuf| path.display().to_string();
        let more = [
            ("data file", Some(source.data.as_ref().map_or("MNIST".into(), name))),
            ("test file", source.test_data.as_ref().map(name)),
            ("backend", Some(format!("{} ({})", record.backend, record.device))),
        ];
        let more = more
            .into_iter()
            .filter(|_| record.experiment.function.is_none())
            .filter_map(|(name, value)| Some((name.into(), value?)));
        for (name, value) in record
            .experiment
            .values()
            .filter(|(name, _)| {
                name != "optim"
                    && name != "data"
                    && (name != "epochs" || record.experiment.function.is_none())
            })
            .chain(more)
        {
            match settings.iter_mut().find(|(known, _)| *known == name) {
                Some((_, values)) if values.contains(&value) => {}
                Some((_, values)) => values.push(value),
                None => settings.push((name, vec![value])),
            }
        }
    }
    let listed = |values: Vec<String>| match &values[..] {
        [first, second, .., last] if values.len() > 10 => format!("{first}, {second}, … {last}"),
        few => few.join(", "),
    };
    settings.into_iter().map(|(name, values)| (name, listed(values))).collect()
}
