//! CSV tables with one image a row, as people and spreadsheets save them.

mod columns;
mod rows;

pub use columns::LabelColumn;

use super::array::{Pixels, as_byte, past_the_limit};
use super::input::{Input, explain};
use super::{Images, MAX_IMAGES};
use crate::error::{At, Result};
use columns::{Layout, Role, label_is_first};
use rows::Rows;
use std::io::{self, Read};
use std::path::Path;

/// The most text in one table, unpacked.
const MAX_TEXT: u64 = 4 << 30;

pub fn read(input: Input, path: &Path, label: Option<&LabelColumn>) -> Result<Images> {
    // Unpacking alone is many times as fast as parsing, so an oversized archive fails early.
    let size = if input.gzipped {
        let mut unpacked = Input::open(path)?.reader.take(MAX_TEXT + 1);
        io::copy(&mut unpacked, &mut io::sink()).map_err(explain).at(path)?
    } else {
        path.metadata().at(path)?.len()
    };
    if size > MAX_TEXT {
        return Err(format!("it holds more text than the limit of {} GiB", MAX_TEXT >> 30))
            .at(path);
    }
    parse(input.reader, label).at(path)
}

fn parse(reader: impl Read, label: Option<&LabelColumn>) -> Result<Images, String> {
    let mut rows = Rows::new(reader)?;
    let (layout, has_header) = Layout::of(&rows.cells(), label)?;
    if has_header && !rows.advance()? {
        return Err("it has a header but no rows".into());
    }

    let mut pixels = Pixels::default();
    let mut labels = Vec::new();
    // The first and last columns, while it is open which of them is the label.
    let mut ends = [Vec::new(), Vec::new()];
    for count in 1.. {
        rows.require_width(layout.roles.len())?;
        for (column, role) in layout.roles.iter().enumerate() {
            let mut take = || {
                match role {
                    Role::Ignored => {}
                    Role::Pixel => pixels.push(rows.number(column)?)?,
                    Role::Label => {
                        let label = rows.number(column)?;
                        let cause = || format!("label {label} is not a whole number from 0 to 255");
                        labels.push(as_byte(label).ok_or_else(cause)?);
                    }
                    Role::First => ends[0].push(rows.number(column)?),
                    Role::Last => {
                        ends[1].push(rows.number(column)?);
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
    if let [first, last] = &ends
        && !first.is_empty()
    {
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
