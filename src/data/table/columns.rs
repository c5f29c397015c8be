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
    /// One of `First` and `Last` is the label and the other a pixel; the values will tell.
    First,
    Last,
}

pub struct Layout {
    /// The columns that matter, with the pixels in the image's order.
    pub columns: Vec<(usize, Role)>,
    /// Cells in a row.
    pub width: usize,
    /// The images' height and width.
    pub side: usize,
    pub has_header: bool,
}

impl Layout {
    /// The layout that a table's first row shows.
    pub fn of(row: &[Cell], label: Option<&LabelColumn>) -> Result<Self, String> {
        let has_header = is_header(row);
        let names: Vec<String> =
            row.iter().filter(|_| has_header).map(|cell| cell.text.to_lowercase()).collect();
        let is_one_of = |column: usize, known: &[&str]| {
            names.get(column).is_some_and(|name| known.contains(&name.as_str()))
        };
        let mut pixels: Vec<usize> =
            (0..row.len()).filter(|&column| !is_one_of(column, &INDEX_NAMES)).collect();
        let label = match label {
            // A test table with no labels may come with a training table that needs the flag.
            Some(_)
                if square_side(pixels.len()).is_some()
                    && !pixels.iter().any(|&column| is_one_of(column, &LABEL_NAMES)) =>
            {
                None
            }
            Some(label) => Some(label.find(&names, &pixels)?),
            None => pixels.iter().copied().find(|&column| is_one_of(column, &LABEL_NAMES)),
        };
        pixels.retain(|&column| Some(column) != label);

        // Numbered names put shuffled columns in order, and show which others are notes.
        let place = |column: &usize| place_in_image(names.get(*column)?);
        let mut numbered: Vec<usize> =
            pixels.iter().copied().filter(|column| place(column).is_some()).collect();
        let open_label = label.is_none() && square_side(pixels.len().saturating_sub(1)).is_some();
        let distinct = numbered.iter().map(place).collect::<std::collections::HashSet<_>>().len()
            == numbered.len();
        if (numbered.len() == pixels.len() && distinct)
            || (square_side(numbered.len()).is_some() && distinct && !open_label)
        {
            numbered.sort_by_key(place);
            pixels = numbered;
        }

        let count = pixels.len() - usize::from(open_label);
        let side = square_side(count).ok_or_else(|| {
            let besides = if label.is_some() { " besides the label" } else { "" };
            format!("its first row has {count} values{besides}, which make no square image (28×28 has 784, and one more for the label)")
        })?;
        let mut columns: Vec<_> = pixels.into_iter().map(|column| (column, Role::Pixel)).collect();
        if open_label {
            (columns[0].1, columns[count].1) = (Role::First, Role::Last);
        }
        columns.extend(label.map(|column| (column, Role::Label)));
        Ok(Self { columns, width: row.len(), side, has_header })
    }
}

/// The number in `pixel12`, or the row and column in `3x7`.
fn place_in_image(name: &str) -> Option<(usize, usize)> {
    let both = || {
        name.split_once('x')
            .and_then(|(row, column)| Some((row.parse().ok()?, column.parse().ok()?)))
    };
    both()
        .or_else(|| Some((0, name.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().ok()?)))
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
    // The label's column may be numbered apart from the pixels'.
    let breaks = numbers.windows(2).filter(|pair| pair[1] != pair[0] + 1.0).count();
    let counts_up = numbers.first().is_some_and(|&first| first <= 1.0)
        && breaks <= usize::from(numbers.len() > 16);
    words * 2 > row.len() || counts_up
}

/// Tells the label from a corner pixel, which is nearly always blank or else spans 0 to 255.
pub fn label_is_first(first: &[f64], last: &[f64]) -> Result<bool, String> {
    let looks_like_labels = |column: &[f64]| {
        let blank = column.iter().filter(|&&value| value == 0.0).count();
        let are_row_numbers =
            column.len() > 10 && column.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        !are_row_numbers
            && blank * 10 < column.len() * 9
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
