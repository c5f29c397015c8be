//! CSV tables with one image a row, as people and spreadsheets save them.

mod columns;
mod labels;
mod rows;

pub use columns::LabelColumn;

use super::array::{NOT_ONE_HOT, one_hot};
use super::input::{Input, explain};
use super::pixels::{Pixels, past_the_limit};
use super::{Contents, EmptyRow, Images, MAX_IMAGES, MAX_PIXELS, Preparation, Reading};
use crate::error::{At, Error, Result};
use columns::{ColumnLayout, Label, RowFault, is_header, is_renamed_image, label_is_first};
use labels::Labels;
use rows::Rows;
use std::io::Read;
use std::path::Path;

/// The most text in one table, unpacked.
const MAX_TEXT: u64 = 4 << 30;

pub fn read(
    input: Input,
    path: &Path,
    label: Option<&LabelColumn>,
    reading: Reading,
) -> Result<Contents> {
    // A pipe can be read only once.
    if path.is_file() {
        require_within_limits(Input::open(path)?.reader).at(path)?;
    }
    parse(input.reader, label, reading).or_else(|fault| match fault {
        RowFault::Bad(cause) => Err(cause).at(path),
        RowFault::NoLabel(problem) => {
            Err(Error::Undecided { path: path.into(), problem, name: "label_column" })
        }
    })
}

/// Counting is many times as fast as parsing, so an oversized table is refused early.
fn require_within_limits(mut text: impl Read) -> Result<(), String> {
    const MOST_CELLS: usize = MAX_PIXELS + 4 * MAX_IMAGES;
    let mut allowances = [
        (b',', MOST_CELLS),
        (b';', MOST_CELLS),
        (b'\t', MOST_CELLS),
        (b'\n', 4 * MAX_IMAGES),
        (b'\r', 4 * MAX_IMAGES),
    ];
    let (mut buffer, mut size) = (vec![0; 1 << 16], 0);
    while let read @ 1.. = text.read(&mut buffer).map_err(explain)? {
        size += read as u64;
        if size > MAX_TEXT {
            return Err(format!("it holds more text than the limit of {} GiB", MAX_TEXT >> 30));
        }
        for (byte, left) in &mut allowances {
            let found = buffer[..read]
                .chunks(128)
                .map(|run| usize::from(run.iter().map(|found| u8::from(found == byte)).sum::<u8>()))
                .sum();
            *left = left
                .checked_sub(found)
                .ok_or_else(|| format!("the file goes on {}", past_the_limit()))?;
        }
    }
    Ok(())
}

/// For a cell that is a label or a pixel.
fn in_range(number: f64) -> Result<f64, String> {
    if (-1.01..=255.0).contains(&number) {
        Ok(number)
    } else {
        Err(format!("{number} is not from 0 to 255"))
    }
}

/// The header's names in lower case, if there is one, with `rows` moved on to the first image.
fn header(rows: &mut Rows, notes: &mut Vec<String>) -> Result<Vec<String>, String> {
    let cells = rows.cells();
    let mut names: Vec<String> = cells.iter().map(|cell| cell.text.to_lowercase()).collect();
    if is_renamed_image(&cells) {
        notes.push(format!(
            "row {} is skipped: it is a header that pandas made from an image, because header=None was not given",
            rows.line()
        ));
        names.iter_mut().filter(|name| !name.is_empty()).for_each(|name| *name = "pixel".into());
    } else if !is_header(&cells) {
        return Ok(Vec::new());
    }
    if rows.advance()? { Ok(names) } else { Err("it has a header but no rows".into()) }
}

/// Hands the number in `column` to `take`, and says where any error is.
#[inline]
fn with_cell<T>(
    rows: &Rows,
    column: usize,
    take: impl FnOnce(f64) -> Result<T, String>,
) -> Result<T, String> {
    rows.number(column).and_then(take).map_err(|cause| at_cell(rows, column, &cause))
}

fn at_cell(rows: &Rows, column: usize, cause: &str) -> String {
    format!("row {}, column {}: {cause}", rows.line(), column + 1)
}

fn parse(
    reader: impl Read,
    label: Option<&LabelColumn>,
    reading: Reading,
) -> Result<Contents, RowFault> {
    let (mut rows, mut notes) = (Rows::new(reader)?, Vec::new());
    let names = header(&mut rows, &mut notes)?;
    let layout = ColumnLayout::of(&names, &rows.cells(), label, reading)?;

    let (mut pixels, mut labels, mut empty_rows) = (Pixels::default(), Vec::new(), Vec::new());
    let (mut own_column, mut unusual) = (Labels::default(), None);
    // Under a header, a column of words with a gap or an odd number in it is one of notes.
    let may_be_notes = matches!(layout.label, Label::Words(_));
    let mut is_notes = false;
    // The first and last columns, while it is open which of them is the label.
    let mut ends = [Vec::new(), Vec::new()];
    for count in 1.. {
        // Above the first image, an empty row is taken for a margin unless a header has begun the table.
        if count > 1 || !names.is_empty() {
            empty_rows.extend(rows.passed.iter().map(|&line| EmptyRow { line, after: count - 1 }));
        }
        rows.require_width(layout.width)?;
        for &column in &layout.pixels {
            with_cell(&rows, column, |pixel| pixels.push(pixel))?;
        }
        match &layout.label {
            Label::None => {}
            &Label::Column(column) | &Label::Words(column) => {
                let pushed = own_column.push(
                    rows.number(column),
                    || rows.text(column),
                    |cause| at_cell(&rows, column, &cause),
                );
                if may_be_notes && !names.is_empty() {
                    is_notes |= pushed.is_err();
                } else {
                    pushed?;
                }
            }
            Label::OneHot(columns) => {
                let marks =
                    columns.iter().map(|&(column, _)| rows.number(column).unwrap_or(f64::NAN));
                let place =
                    one_hot(marks).ok_or_else(|| format!("row {}: {NOT_ONE_HOT}", rows.line()))?;
                labels.push(columns[usize::from(place)].1);
            }
            Label::FirstOrLast(columns) => {
                for (end, &column) in ends.iter_mut().zip(columns) {
                    end.push(with_cell(&rows, column, in_range)?);
                }
                pixels.push(0.0)?;
            }
        }
        if let Some(index) = pixels.first_unusual().filter(|_| unusual.is_none()) {
            unusual = layout
                .pixels
                .get(index % (layout.side * layout.side))
                .map(|&own| at_cell(&rows, own, ""));
        }
        if !rows.advance()? {
            break;
        }
        if count == MAX_IMAGES {
            return Err(format!("the file goes on {}", past_the_limit()).into());
        }
    }

    let area = layout.side * layout.side;
    let mut label_was_last = false;
    let [first, last] = &ends;
    if !first.is_empty() {
        label_was_last = !label_is_first(first, last)?;
        let (label_end, pixel_end) = if label_was_last { (last, first) } else { (first, last) };
        labels = label_end.iter().map(|&label| label as u8).collect();
        for (&pixel, image) in pixel_end.iter().zip(1..) {
            pixels
                .set(image * area - 1, pixel)
                .map_err(|cause| format!("image {image}: {cause}"))?;
        }
    }
    let (mut pixels, scale) =
        pixels.finish().map_err(|cause| unusual.unwrap_or_default() + &cause)?;
    let (own_labels, names) =
        if is_notes { Default::default() } else { own_column.finish(may_be_notes)? };
    labels.extend(own_labels);
    notes.extend(
        (!names.is_empty()).then(|| format!("its labels are the words {:.200}", names.join(", "))),
    );
    if label_was_last {
        pixels.chunks_exact_mut(area).for_each(|image| image.rotate_right(1));
    }
    let images = Images { size: [layout.side; 2], pixels, labels };
    let preparation = Preparation { scale, is_resized: false };
    Ok(Contents { images, names, empty_rows, notes, preparation })
}
