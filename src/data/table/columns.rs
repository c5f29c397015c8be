//! Which columns of a table are pixels, and which is the label.

use super::rows::CellValue;
use crate::data::Reading;
use crate::data::array::{one_hot, square_side};
use crate::data::pixels::as_byte;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

const LABEL_NAMES: [&str; 7] = ["label", "labels", "class", "target", "digit", "category", "y"];
/// Row numbers, as pandas, R and Kaggle head them.
const INDEX_NAMES: [&str; 5] = ["", "unnamed: 0", "index", "id", "imageid"];

/// `first`, `last`, a header's name, or a column's number counted from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelColumn(pub String);

/// Where a row's label is.
pub enum Label {
    None,
    Column(usize),
    /// A column of words with no known name. They are labels if they repeat, and notes otherwise.
    Words(usize),
    /// A column for each class, with the label that it stands for.
    OneHot(Vec<(usize, u8)>),
    /// One of these two is the label and the other a pixel; the values will tell.
    FirstOrLast([usize; 2]),
}

pub struct ColumnLayout {
    /// The columns that are sure to be pixels, in the image's order.
    pub pixels: Vec<usize>,
    pub label: Label,
    /// Cells in a row.
    pub width: usize,
    /// The images' height and width.
    pub side: usize,
}

/// Why a table cannot be read.
pub enum RowFault {
    Bad(String),
    /// A [`LabelColumn`] would settle it.
    NoLabel(String),
}

impl From<String> for RowFault {
    fn from(cause: String) -> Self {
        Self::Bad(cause)
    }
}

impl ColumnLayout {
    /// The layout that a table's header, if it has one, and its first image show.
    pub fn of(
        names: &[String],
        row: &[CellValue],
        label: Option<&LabelColumn>,
        reading: Reading,
    ) -> Result<Self, RowFault> {
        let width = if names.is_empty() { row.len() } else { names.len() };
        let is_one_of = |column: usize, known: &[&str]| {
            names.get(column).is_some_and(|name| known.contains(&name.as_str()))
        };
        let mut pixels: Vec<usize> =
            (0..width).filter(|&column| !is_one_of(column, &INDEX_NAMES)).collect();
        let named = pixels.iter().copied().find(|&column| is_one_of(column, &LABEL_NAMES));
        let is_note = |&column: &usize| {
            names.get(column).is_some_and(|name| place_in_image(name).is_none())
                && row.get(column).is_some_and(|cell| cell.number.is_none())
        };
        let has_only_a_note_more = square_side(pixels.len().saturating_sub(1)).is_some()
            && pixels.iter().any(is_note)
            && pixels.iter().filter_map(|&column| place_in_image(&names[column])).count() + 1
                == pixels.len();
        let is_square = square_side(pixels.len()).is_some();
        let is_word = |column: &usize| {
            row.get(*column).is_some_and(|cell| cell.number.is_none() && !cell.text.is_empty())
        };
        let mut ends = [pixels.first().copied(), pixels.last().copied()].into_iter().flatten();
        let words = if has_only_a_note_more {
            pixels.iter().copied().find(is_note)
        } else {
            ends.find(is_word)
        };
        let words =
            words.filter(|_| reading >= Reading::Third && square_side(pixels.len() - 1).is_some());
        let mut label = match (label, named) {
            // A test table with no labels may come with a training table that needs one named.
            (_, None) if is_square => Label::None,
            (Some(label), _) => Label::Column(label.find(names, &pixels)?),
            (None, Some(column)) => Label::Column(column),
            _ if words.is_some() => words.map_or(Label::None, Label::Words),
            _ if has_only_a_note_more => Label::None,
            _ if square_side(pixels.len().saturating_sub(1)).is_some() => {
                Label::FirstOrLast([0; 2])
            }
            _ if reading == Reading::First => Label::None,
            _ => one_hot_columns(names, row, &pixels).map_or(Label::None, Label::OneHot),
        };
        pixels.retain(|&column| match &label {
            Label::Column(own) | Label::Words(own) => column != *own,
            Label::OneHot(marks) => marks.iter().all(|&(own, _)| column != own),
            _ => true,
        });

        // Numbered names put shuffled columns in order, and show which others are notes.
        let place = |column: &usize| place_in_image(names.get(*column)?);
        let mut numbered: Vec<usize> =
            pixels.iter().copied().filter(|column| place(column).is_some()).collect();
        let open_label = matches!(label, Label::FirstOrLast(_));
        let distinct = numbered.iter().map(place).collect::<HashSet<_>>().len() == numbered.len();
        if distinct
            && (numbered.len() == pixels.len()
                || (square_side(numbered.len()).is_some() && !open_label))
        {
            numbered.sort_by_key(place);
            pixels = numbered;
        }

        let count = pixels.len() - usize::from(open_label);
        let side = square_side(count).ok_or_else(|| {
            let besides = if matches!(label, Label::None) { "" } else { " besides the label" };
            format!("its first row has {count} values{besides}, which make no square image (28×28 has 784, and one more for the label)")
        })?;
        if open_label {
            label = Label::FirstOrLast([pixels.remove(0), pixels.remove(count - 1)]);
        }
        Ok(Self { pixels, label, width, side })
    }
}

/// The columns at one end of `row` that are one-hot and leave a square image.
fn one_hot_columns(
    names: &[String],
    row: &[CellValue],
    kept: &[usize],
) -> Option<Vec<(usize, u8)>> {
    let sides = std::iter::once(28).chain((2..=kept.len().isqrt()).rev());
    let counts = sides.filter_map(|side| kept.len().checked_sub(side * side));
    let number = |&column: &usize| row.get(column).and_then(|cell| cell.number).unwrap_or(f64::NAN);
    let columns = counts
        .filter(|count| (2..=256).contains(count))
        .flat_map(|count| [&kept[kept.len() - count..], &kept[..count]])
        .find(|columns| one_hot(columns.iter().map(number)).is_some())?;
    // pandas heads them `label_1`, `label_2` and so on.
    let own_label = |&column: &usize| {
        let (name, label) = names.get(column)?.rsplit_once('_')?;
        Some((column, label.parse().ok().filter(|_| LABEL_NAMES.contains(&name))?))
    };
    let by_place = || columns.iter().copied().zip(0..=255).collect();
    Some(columns.iter().map(own_label).collect::<Option<_>>().unwrap_or_else(by_place))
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
    fn find(&self, names: &[String], kept: &[usize]) -> Result<usize, RowFault> {
        let wanted = self.0.to_lowercase();
        let found = match (wanted.as_str(), wanted.parse::<usize>()) {
            ("first", _) => kept.first().copied(),
            ("last", _) => kept.last().copied(),
            (_, Ok(number)) => number.checked_sub(1),
            _ => names.iter().position(|name| *name == wanted),
        };
        found.filter(|column| kept.contains(column)).ok_or_else(|| {
            RowFault::NoLabel(format!("it has no column {:?} (numbers count from 1)", self.0))
        })
    }
}

/// Mostly words, or numbers that count up as pandas writes for unnamed columns. A row of pixels
/// with one bad cell is neither, so it gets its error and is not dropped.
pub fn is_header(row: &[CellValue]) -> bool {
    let words = row.iter().filter(|cell| cell.number.is_none() && !cell.text.is_empty()).count();
    let numbers: Vec<f64> = row.iter().filter_map(|cell| cell.number).collect();
    // The label's column may be numbered apart from the pixels'.
    let breaks = numbers.windows(2).filter(|pair| pair[1] != pair[0] + 1.0).count();
    let counts_up = numbers.first().is_some_and(|&first| first <= 1.0)
        && breaks <= usize::from(numbers.len() > 16);
    words * 2 > row.len() || counts_up
}

/// Whether pandas took a row of pixels for names, and numbered the repeats: `0, 0.1, 0.2, 51, 0.3`.
pub fn is_renamed_image(row: &[CellValue]) -> bool {
    let mut seen: HashMap<&str, usize> = HashMap::new();
    for CellValue { text, .. } in row {
        let is_next = |&(name, repeat): &(&str, &str)| {
            seen.get(name).is_some_and(|count| count.to_string() == repeat)
        };
        match text.rsplit_once('.').filter(is_next) {
            Some((name, _)) => *seen.entry(name).or_default() += 1,
            None if seen.insert(text, 1).is_some() => return false,
            None => {}
        }
    }
    row.len() - seen.len() > 12
}

/// Tells the label from a corner pixel, which is nearly always blank or else spans 0 to 255.
pub fn label_is_first(first: &[f64], last: &[f64]) -> Result<bool, RowFault> {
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
        _ => Err(RowFault::NoLabel(
            "it is ambiguous whether the first or the last column is the label".into(),
        )),
    }
}
