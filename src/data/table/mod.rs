//! CSV tables with one image a row, as people and spreadsheets save them.

mod columns;
mod rows;

pub use columns::LabelColumn;

use super::array::{Pixels, as_byte, past_the_limit};
use super::input::{Input, explain};
use super::{Images, MAX_IMAGES, MAX_PIXELS};
use crate::error::{At, Result};
use columns::{Layout, Role, label_is_first};
use rows::Rows;
use std::io::Read;
use std::path::Path;

/// The most text in one table, unpacked.
const MAX_TEXT: u64 = 4 << 30;

pub fn read(input: Input, path: &Path, label: Option<&LabelColumn>) -> Result<Images> {
    // A pipe can be read only once.
    if path.is_file() {
        require_within_limits(Input::open(path)?.reader).at(path)?;
    }
    parse(input.reader, label).at(path)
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
    if (0.0..=255.0).contains(&number) {
        Ok(number)
    } else {
        Err(format!("{number} is not from 0 to 255"))
    }
}

fn parse(reader: impl Read, label: Option<&LabelColumn>) -> Result<Images, String> {
    let mut rows = Rows::new(reader)?;
    let layout = Layout::of(&rows.cells(), label)?;
    if layout.has_header && !rows.advance()? {
        return Err("it has a header but no rows".into());
    }

    let mut pixels = Pixels::default();
    let mut labels = Vec::new();
    // The first and last columns, while it is open which of them is the label.
    let mut ends = [Vec::new(), Vec::new()];
    for count in 1.. {
        rows.require_width(layout.width)?;
        for &(column, role) in &layout.columns {
            let mut take = || {
                match role {
                    Role::Pixel => pixels.push(rows.number(column)?)?,
                    Role::Label => {
                        let label = rows.number(column)?;
                        let cause = || format!("label {label} is not a whole number from 0 to 255");
                        labels.push(as_byte(label).ok_or_else(cause)?);
                    }
                    Role::First => ends[0].push(in_range(rows.number(column)?)?),
                    Role::Last => {
                        ends[1].push(in_range(rows.number(column)?)?);
                        pixels.push(0.0)?;
                    }
                }
                Ok(())
            };
            take().map_err(|cause: String| {
                format!("row {}, column {}: {cause}", rows.line(), column + 1)
            })?;
        }
        if !rows.advance()? {
            break;
        }
        if count == MAX_IMAGES {
            return Err(format!("the file goes on {}", past_the_limit()));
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
    let mut pixels = pixels.finish();
    if label_was_last {
        pixels.chunks_exact_mut(area).for_each(|image| image.rotate_right(1));
    }
    Ok(Images { size: [layout.side; 2], pixels, labels })
}
