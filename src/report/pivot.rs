//! A grid's cells in rows and columns.

use super::table::{BEST, Table};
use crate::compare::{Cell, Summary, Vary};

pub struct Pivot<'a> {
    /// Whose cells these are, unless each row is an optimizer's.
    pub name: Option<&'a str>,
    /// What the rows and the columns stand for.
    pub keys: [String; 2],
    pub rows: Vec<String>,
    pub columns: Vec<String>,
    cells: Vec<(&'a Cell, [String; 2])>,
}

/// In the order in which each first comes.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

pub fn keys<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<&'a str> {
    distinct(cells.into_iter().flat_map(|cell| &cell.values).map(|(key, _)| key.as_str()))
}

/// Whether an optimizer's own keys were varied, and so chosen.
pub fn has_choice(cells: &[Cell]) -> bool {
    keys(cells).into_iter().any(|key| !Vary::names_setting(key))
}

impl<'a> Pivot<'a> {
    /// With one axis, the optimizers by its values. With more, one for each optimizer, whose columns
    /// are its last axis. An optimizer that no axis applies to is left out.
    pub fn all(cells: &'a [Cell]) -> Vec<Self> {
        let varied = cells.iter().filter(|cell| !cell.values.is_empty());
        if let [key] = keys(cells)[..] {
            let placed = varied.map(|cell| (cell, [cell.name.clone(), cell.values[0].1.clone()]));
            return vec![Self::new(None, ["optimizer".into(), key.into()], placed.collect())];
        }
        let of_optimizer = |name: &'a str| {
            let own = varied.clone().filter(|cell| cell.name == name);
            let keys = keys(own.clone());
            let (first, last) = keys.split_at(keys.len() - 1);
            let values = |cell: &Cell, keys: &[&str]| {
                Vec::from_iter(keys.iter().map(|key| cell.value(key).unwrap_or("-"))).join(", ")
            };
            let placed = own.map(|cell| (cell, [values(cell, first), values(cell, last)]));
            Self::new(Some(name), [first.join(", "), last.concat()], placed.collect())
        };
        distinct(varied.clone().map(|cell| &*cell.name)).into_iter().map(of_optimizer).collect()
    }

    fn new(name: Option<&'a str>, keys: [String; 2], cells: Vec<(&'a Cell, [String; 2])>) -> Self {
        let [rows, columns] =
            [0, 1].map(|side| distinct(cells.iter().map(|(_, place)| place[side].clone())));
        Self { name, keys, rows, columns, cells }
    }

    pub fn cell(&self, row: &str, column: &str) -> Option<&'a Cell> {
        self.cells.iter().find(|(_, place)| *place == [row, column]).map(|(cell, _)| *cell)
    }

    /// Whether `cell` was chosen among several.
    pub fn is_marked(cell: &Cell) -> bool {
        cell.chosen && has_choice(std::slice::from_ref(cell))
    }

    pub fn table(&self, summary: &Summary) -> Table {
        let figure = |cell: &Cell| {
            let score = summary.metric.format(cell.score.mean);
            let score = match cell.failed {
                0 => score,
                all if all == cell.runs => return "failed".into(),
                some => format!("{score} ({some} failed)"),
            };
            score + if Self::is_marked(cell) { BEST } else { "" }
        };
        let row = |row: &String| {
            let figures =
                self.columns.iter().map(|column| self.cell(row, column).map_or("-".into(), figure));
            [row.clone()].into_iter().chain(figures).collect()
        };
        let headings = self.columns.iter().map(|value| format!("{}={value}", self.keys[1]));
        let is_missing = |name: &&str| {
            summary.grid.iter().all(|cell| cell.name != *name || cell.values.is_empty())
        };
        let missing = distinct(summary.grid.iter().map(|cell| &*cell.name).filter(is_missing));
        let missing = if missing.is_empty() {
            String::new()
        } else {
            format!(" No axis applies to {}.", missing.join(", "))
        };
        let has_marks = self.cells.iter().any(|(cell, _)| Self::is_marked(cell));
        Table {
            caption: format!(
                "Mean {}{} at {}.{}{missing}",
                summary.metric.on(summary.scored_on),
                self.name.map_or(String::new(), |name| format!(" of {name}")),
                summary.metric.best_epoch_text(),
                if has_marks { " * was chosen on the validation set." } else { "" }
            ),
            header: [self.keys[0].clone()].into_iter().chain(headings).collect(),
            rows: self.rows.iter().map(row).collect(),
        }
    }
}

/// The grid's tables, unless the optimizers by the problems say it all.
pub fn tables(summary: &Summary) -> Vec<Table> {
    let cells = &summary.grid;
    let pivots =
        Pivot::all(cells).into_iter().filter(|_| has_choice(cells) || keys(cells).len() > 1);
    pivots.map(|pivot| pivot.table(summary)).collect()
}
