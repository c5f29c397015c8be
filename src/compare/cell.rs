//! One cell of a grid, over its seeds.

use super::results::Group;
use super::row::Row;
use super::scoring::Scoring;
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
            test_score: (scoring.set() == "test").then_some(row.score.mean),
            row,
        }
    }

    /// Its value of the axis `key`, if that applies to it.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.values.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// What cells are chosen by: the metric on validation, and then the training loss.
    pub(super) fn merit(&self, metric: Metric) -> (Option<f64>, Option<f64>) {
        (self.val_score.map(|own| metric.merit(own)), self.row.train_loss.map(|loss| -loss.mean))
    }
}

impl std::ops::Deref for Cell {
    type Target = Row;

    fn deref(&self) -> &Row {
        &self.row
    }
}
