//! One picture of the optimizers by the problems.

use super::figure::{Figure, Panel};
use super::heat_map::{HeatMap, Tile};
use super::rankings;
use crate::compare::{Place, Row, Summary};

pub fn figure(summary: &Summary) -> Option<Figure> {
    let (metric, problems) = (summary.metric, summary.problems.iter().map(|own| &own.problem));
    let tile = |row: &Row| {
        // By the logarithm of the loss or of the errors, between the problem's best and worst.
        let size = |row: &Row| metric.shortfall(row.score.mean).max(1e-9).ln();
        let sizes = summary.ranking_of(&row.problem).filter(|own| own.failed < own.runs).map(size);
        let (best, worst) =
            (sizes.clone().fold(f64::MAX, f64::min), sizes.fold(f64::MIN, f64::max));
        let has_failed = row.place == Some(Place::Failed);
        let score = (!has_failed).then(|| metric.format(row.score.mean));
        Tile {
            lines: score.into_iter().chain(row.place.map(|own| own.word().into())).collect(),
            merit: if has_failed {
                0.0
            } else {
                1.0 - (size(row) - best) / (worst - best).max(1e-9)
            },
            is_framed: false,
        }
    };
    let rows = rankings::names(summary);
    let of_name = |name: &String| {
        let own =
            |problem: &String| summary.ranking_of(problem).find(|row| row.name == *name).map(tile);
        Vec::from_iter(problems.clone().map(own))
    };
    let tiles = rows.iter().flat_map(of_name).collect();
    let map =
        HeatMap { keys: Default::default(), rows, columns: problems.cloned().collect(), tiles };
    let what = metric.on(summary.scored_on);
    let panel =
        Panel::drawn(&format!("Mean {what} in each problem"), &what, |width| map.draw(width));
    let caption = "Darker is better. Each problem has its own scale, from its worst result to its best. The words say which differences are clear. The best mean rank is at the top.";
    Figure::new("overview", caption, (!summary.overall.is_empty()).then_some(panel))
}
