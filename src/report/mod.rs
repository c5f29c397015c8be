//! Tables, plots and pages, drawn from results alone.

mod animation;
mod axis;
mod chart;
mod contours;
mod curves;
mod evaluation;
mod figure;
mod grids;
mod heat_map;
mod html;
mod interval_plot;
mod landscape;
mod overview;
mod pdf;
mod pivot;
mod prose;
mod rankings;
mod searches;
mod series_styles;
mod sheets;
mod style;
mod svg;
mod table;
mod text;
mod traces;

pub use crate::text::{csv_line, percent, shell_line, significant};
pub(crate) use curves::live_curves;
pub use evaluation::{confusion_table, write_evaluation};
pub use landscape::write_race;
pub(crate) use landscape::{backdrop, loss_picture};
pub use prose::paragraph;
pub(crate) use style::colours;
pub use table::Table;
pub use text::terminal;

use crate::compare::{Results, Summary};
use crate::error::{At, Result};
use crate::files;
use crate::store::names::{CURVES, STEPS};
use crate::store::{Diverted, Drawing, Record, SavedRun, draw, run_folders};
use series_styles::SeriesStyles;
use std::path::Path;

/// The name of a comparison's page.
pub const PAGE: &str = "report.html";

const STEPS_PICTURE: &str = "steps.svg";

/// Writes `curves.svg` in a run's folder, if it has one, and `steps.svg` if it was traced.
pub fn write_curves(run: &SavedRun) -> Result<Vec<Diverted>> {
    let Some(folder) = &run.folder else { return Ok(Vec::new()) };
    let mut drawings =
        vec![(CURVES.into(), figure::Figure::of("curves", curves::of_run(run)).svg().into())];
    drawings.extend(traces::of_run(run)?.map(|steps| (STEPS_PICTURE.into(), steps.svg().into())));
    draw(folder, "curves", drawings)
}

/// Draws the pictures that the run in `folder`, or each run of the comparison there, has lost or
/// was killed before drawing.
pub fn write_missing_curves(folder: &Path) -> Result<()> {
    let folders = if Record::is_in(folder) { vec![folder.into()] } else { run_folders(folder)? };
    for folder in folders {
        let is_lost = |name: &str| {
            !folder.join(name).exists() || !files::partials(&folder, &[name]).is_empty()
        };
        if is_lost(CURVES) || folder.join(STEPS).exists() && is_lost(STEPS_PICTURE) {
            write_curves(&SavedRun::read(&folder)?)?;
        }
    }
    Ok(())
}

/// Writes the page, the plots, the tables, the CSV files and `summary.json`.
pub fn write_comparison(
    results: &Results,
    summary: &Summary,
    folder: &Path,
) -> Result<Vec<Diverted>> {
    let styles = SeriesStyles::of(results);
    let mut figures = curves::of_comparison(results, &styles);
    let others = [
        overview::figure(summary),
        interval_plot::figure(results, summary, &styles),
        curves::one_by_one(results, summary, &styles),
        searches::keys(&summary.tuning, &styles),
        searches::sensitivity(summary, &styles),
        searches::budget(&summary.tuning, &styles),
        grids::figure(summary, &styles),
        traces::of_comparison(results, &styles)?,
    ];
    figures.extend(others.into_iter().flatten());
    let page = html::page(results, summary, &figures).at(&folder.join(PAGE))?;
    let mut drawings: Vec<Drawing> = vec![
        ("summary.json".into(), files::json(summary)),
        ("table.md".into(), text::markdown(summary).into()),
        ("table.tex".into(), rankings::main(summary).latex().into()),
        (PAGE.into(), page.into()),
    ];
    let grids = Vec::from_iter(pivot::tables(summary).iter().map(Table::latex));
    drawings.extend((!grids.is_empty()).then(|| ("grid.tex".into(), grids.join("\n").into())));
    for (name, table) in
        [("overall.tex", rankings::overall(summary)), ("tuned.tex", rankings::tuned(summary))]
    {
        drawings.extend(table.map(|table| (name.into(), table.latex().into())));
    }
    drawings.extend(sheets::all(results, summary));
    for figure in &figures {
        let (svg, pdf) = (figure.svg(), format!("{}.pdf", figure.name));
        drawings.push((pdf.clone(), pdf::of_svgs(&figure.pages()).at(&folder.join(pdf))?));
        drawings.push((format!("{}.svg", figure.name), svg.into()));
    }
    draw(folder, "report", drawings)
}
