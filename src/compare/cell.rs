//! One cell of a grid, over its seeds.

use super::results::{Group, Role};
use super::row::Row;
use super::scoring::Scoring;
use super::statistics::first_best;
use super::vary::Vary;
use crate::optim::Spec;
use crate::train::Metric;
use serde::Serialize;

/// One optimizer at one value of each axis.
#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    /// Its means. `optim` there is the spec as it was given.
    #[serde(flatten)]
    pub row: Row,
    /// Each varied key that applies to it, with its value.
    pub values: Vec<(String, String)>,
    /// Whether it is the optimizer's best in this problem, on validation.
    pub chosen: bool,
    /// The metric on validation, at the best epoch.
    pub val_score: Option<f64>,
    /// The metric on the test set, at that epoch.
    pub test_score: Option<f64>,
    /// The accuracy on the test set at the last epoch, as papers often give it.
    pub last_test_accuracy: Option<f64>,
}

impl Cell {
    pub(super) fn of(
        group: &Group,
        given: &Spec,
        values: Vec<(String, String)>,
        metric: Metric,
    ) -> Self {
        let scoring = Scoring::of(metric, &group.runs);
        let row =
            Row { optim: given.to_string(), name: given.label(), ..Row::of(group, scoring, None) };
        Self {
            values,
            chosen: false,
            val_score: Scoring::validation(metric).mean(&group.runs).map(|own| own.mean),
            last_test_accuracy: row
                .accuracy
                .filter(|_| Scoring::of(Metric::Accuracy, &group.runs).set() == "test")
                .map(|own| own.mean),
            test_score: (scoring.set() == "test").then_some(row.score.mean),
            row,
        }
    }

    /// Its value of the axis `key`, if that applies to it.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.values.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// What cells are chosen by: the metric on validation, and then the training loss.
    fn merit(&self, metric: Metric) -> (Option<f64>, Option<f64>) {
        (self.val_score.map(|own| metric.merit(own)), self.row.train_loss.map(|loss| -loss.mean))
    }
}

impl std::ops::Deref for Cell {
    type Target = Row;

    fn deref(&self) -> &Row {
        &self.row
    }
}

/// The place of the best of `cells` on validation, or of equals the first.
pub(super) fn best<'a>(cells: impl Iterator<Item = &'a Cell>, metric: Metric) -> Option<usize> {
    first_best(cells.map(|cell| cell.merit(metric)))
}

/// One optimizer's `cells`, whose runs are `groups`, as rivals: a problem for each axis, with the
/// other axes as they are in the best cell.
pub(super) fn as_rivals(cells: &[Cell], groups: &[Group], metric: Metric) -> Vec<Group> {
    let Some(centre) = best(cells.iter(), metric).map(|place| &cells[place].values) else {
        return Vec::new();
    };
    let shown = |(key, value): &(String, String)| format!("{key}={value}");
    let mut rivals = Vec::new();
    for (axis, (key, _)) in centre.iter().enumerate() {
        let others = |values: &[(String, String)]| {
            Vec::from_iter(values.iter().filter(|(own, _)| own != key).map(shown)).join(", ")
        };
        let problem = others(centre);
        let along = Vec::from_iter(
            cells.iter().zip(groups).filter(|(cell, _)| others(&cell.values) == problem),
        );
        for (cell, group) in along.iter().filter(|_| along.len() > 1) {
            let name = shown(&cell.values[axis]);
            let label = if Vary::names_setting(key) {
                format!("{} ({name})", group.label)
            } else {
                group.label.clone()
            };
            rivals.push(Group {
                problem: problem.clone(),
                name,
                label,
                role: Role::Given,
                varied: Some(key.clone()),
                ..(*group).clone()
            });
        }
    }
    rivals
}
