//! Which columns of a table are pixels, and which is the label.

use super::rows::Cell;
use crate::data::array::{as_byte, square_side};
use serde::{Deserialize, Serialize};

const LABEL_NAMES: [&str; 7] = ["label", "labels", "class", "target", "digit", "category", "y"];
/// Row numbers, as pandas, R and Kaggle head them.
const INDEX_NAMES: [&str; 5] = ["", "unnamed: 0", "index", "id", "imageid"];
const HOW_TO_SAY: &str = "say which is the label with --label-column first, last, NAME or NUMBER";

/// `first`, `last`, a header's name, or a column's number counted from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelColumn(pub String);

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Pixel,
    Label,
    Ignored,
    /// One of `First` and `Last` is the label and the other a pixel; the values will tell.
    First,
    Last,
}

pub struct Layout {
    pub roles: Vec<Role>,
    /// The images' height and width.
    pub side: usize,
}

impl Layout {
    /// The layout that a table's first row shows, and whether that row is a header.
    pub fn of(row: &[Cell], label: Option<&LabelColumn>) -> Result<(Self, bool), String> {
        let has_header = is_header(row);
        let names: Vec<String> =
            row.iter().filter(|_| has_header).map(|cell| cell.text.to_lowercase()).collect();
        let mut roles = vec![Role::Pixel; row.len()];
        for (role, name) in roles.iter_mut().zip(&names) {
            if INDEX_NAMES.contains(&name.as_str()) {
                *role = Role::Ignored;
            }
        }
        let kept: Vec<usize> =
            (0..row.len()).filter(|&column| roles[column] == Role::Pixel).collect();
        let named = names.iter().position(|name| LABEL_NAMES.contains(&name.as_str()));
        let labelled_side = square_side(kept.len().saturating_sub(1));

        let side = match (label, named, labelled_side) {
            (Some(label), _, Some(side)) => {
                roles[label.find(&names, &kept)?] = Role::Label;
                side
            }
            (None, Some(column), Some(side)) => {
                roles[column] = Role::Label;
                side
            }
            (None, None, Some(side)) => {
                roles[kept[0]] = Role::First;
                roles[kept[kept.len() - 1]] = Role::Last;
                side
            }
            (_, _, None) => square_side(kept.len()).filter(|_| named.is_none()).ok_or_else(|| {
                format!(
                    "its first row has {} values, which is not a square image with or without a label (28×28 has 784 or 785)",
                    kept.len()
                )
            })?,
        };
        Ok((Self { roles, side }, has_header))
    }
}

impl LabelColumn {
    fn find(&self, names: &[String], kept: &[usize]) -> Result<usize, String> {
        let wanted = self.0.to_lowercase();
        let found = match (wanted.as_str(), wanted.parse::<usize>()) {
            ("first", _) => kept.first().copied(),
            ("last", _) => kept.last().copied(),
            (_, Ok(number)) => number.checked_sub(1),
            _ => names.iter().position(|name| *name == wanted),
        };
        found.filter(|column| kept.contains(column)).ok_or_else(|| {
            format!("it has no column {:?} (numbers count from 1); {HOW_TO_SAY}", self.0)
        })
    }
}

/// Mostly words, or numbers that count up as pandas writes for unnamed columns. A row of pixels
/// with one bad cell is neither, so it gets its error and is not dropped.
fn is_header(row: &[Cell]) -> bool {
    let words = row.iter().filter(|cell| cell.number.is_none() && !cell.text.is_empty()).count();
    let numbers: Vec<f64> = row.iter().filter_map(|cell| cell.number).collect();
    let counts_up = numbers.first().is_some_and(|&first| first <= 1.0)
        && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    words * 2 > row.len() || counts_up
}

/// Tells the label from a corner pixel, which is nearly always blank or else spans 0 to 255.
pub fn label_is_first(first: &[f64], last: &[f64]) -> Result<bool, String> {
    let looks_like_labels = |column: &[f64]| {
        let blank = column.iter().filter(|&&value| value == 0.0).count();
        blank * 10 < column.len() * 9
            && column.iter().all(|&value| as_byte(value).is_some_and(|label| label < 100))
    };
    match (looks_like_labels(first), looks_like_labels(last)) {
        (true, false) => Ok(true),
        (false, true) => Ok(false),
        _ => Err(format!(
            "it is ambiguous whether the first or the last column is the label; {HOW_TO_SAY}"
        )),
    }
}
