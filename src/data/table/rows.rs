//! The rows of a table: finds the separator, and passes over titles and blank rows.

use crate::data::input::explain;
use csv::{ByteRecord, ErrorKind, ReaderBuilder};
use encoding_rs_io::DecodeReaderBytes;
use std::io::{self, Cursor, Read};

const MAX_LINE: usize = 4 << 20;
/// In order of trust: a comma among semicolons is a decimal mark, and spaces often pad cells.
const SEPARATORS: [u8; 5] = *b"\t;,| ";
/// The smallest image, 2×2.
const MIN_CELLS: usize = 4;

/// A cursor that always stands on a row with something in it.
pub struct Rows<'a> {
    reader: csv::Reader<Box<dyn Read + 'a>>,
    record: ByteRecord,
    /// Cells in the row, less the empty ones at its end.
    width: usize,
    decimal_comma: bool,
    /// The lines with only separators that the last move passed over.
    pub passed: Vec<u64>,
}

fn is_line_end(byte: &u8) -> bool {
    *byte == b'\n'
}

impl<'a> Rows<'a> {
    /// Stands on the header, or on the first image if there is none.
    pub fn new(reader: impl Read + 'a) -> Result<Self, String> {
        let mut text = Lines {
            reader: DecodeReaderBytes::new(reader).chain(&b"\n"[..]),
            length: 0,
            after_return: false,
        };
        let mut start = Vec::new();
        text.by_ref().take(1 << 18).read_to_end(&mut start).map_err(explain)?;
        let longest = start.split(is_line_end).max_by_key(|line| line.len()).unwrap_or_default();
        let cells = |separator: u8| {
            longest
                .split(move |&byte| byte == separator)
                .filter(|cell| !cell.trim_ascii().is_empty())
                .count()
        };
        let has_many = |cell: &[u8]| {
            let words = cell
                .split(|byte| b" []\"".contains(byte))
                .filter_map(|word| str::from_utf8(word).ok());
            words.filter(|word| word.parse::<f64>().is_ok()).count() >= MIN_CELLS * MIN_CELLS
        };
        let cells_of = || {
            longest
                .trim_ascii()
                .split(|byte| SEPARATORS[..3].contains(byte))
                .filter(|cell| !cell.is_empty())
        };
        if cells_of().count() > 1 && cells_of().any(has_many) {
            return Err(
                "one of its cells holds many numbers; give each pixel a column of its own".into()
            );
        }
        let separator = SEPARATORS.into_iter().find(|&separator| cells(separator) >= MIN_CELLS);
        let Some(separator) = separator.filter(|_| !start.contains(&0)) else {
            return Err("it is not a table of images, an IDX file or a NumPy archive".into());
        };
        let table_width = cells(separator);

        let text: Box<dyn Read> = Box::new(Cursor::new(start).chain(text));
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text);
        let (record, decimal_comma) = (ByteRecord::new(), separator != b',');
        let mut rows = Self { reader, record, width: 0, decimal_comma, passed: Vec::new() };
        while rows.advance()? {
            let is_title = rows.width * 2 < table_width
                && (rows.width == 1
                    || (0..rows.width.min(2)).any(|column| rows.number(column).is_err()));
            if !is_title {
                return Ok(rows);
            }
        }
        Err("it has no rows of pixels".into())
    }

    /// Moves to the next row that is not blank; false at the end.
    pub fn advance(&mut self) -> Result<bool, String> {
        self.passed.clear();
        loop {
            let more =
                self.reader.read_byte_record(&mut self.record).map_err(|cause| {
                    match cause.into_kind() {
                        ErrorKind::Io(cause) => explain(cause),
                        other => format!("{other:?}"),
                    }
                })?;
            if !more {
                return Ok(false);
            }
            if let Some(last) = self.record.iter().rposition(|cell| !cell.trim_ascii().is_empty()) {
                self.width = last + 1;
                return Ok(true);
            }
            if self.record.len() >= self.width.max(MIN_CELLS) {
                self.passed.push(self.line());
            }
        }
    }

    /// The row's number as an editor shows it.
    pub fn line(&self) -> u64 {
        // The record's own position is before any blank lines that the reader passed over.
        self.reader.position().line() - 1
    }

    pub fn require_width(&self, width: usize) -> Result<(), String> {
        if self.width == width {
            return Ok(());
        }
        Err(format!("row {} has {} values, but the first row has {width}", self.line(), self.width))
    }

    pub fn cells(&self) -> Vec<CellValue> {
        let cell = |column| CellValue { text: self.text(column), number: self.number(column).ok() };
        (0..self.width).map(cell).collect()
    }

    pub fn text(&self, column: usize) -> String {
        String::from_utf8_lossy(&self.record[column]).trim().trim_matches('"').to_owned()
    }

    #[inline]
    pub fn number(&self, column: usize) -> Result<f64, String> {
        let cell = &self.record[column];
        if (1..=3).contains(&cell.len()) && cell.iter().all(u8::is_ascii_digit) {
            return Ok(cell.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')).into());
        }
        if let Ok(Ok(number)) = str::from_utf8(cell).map(str::parse) {
            return Ok(number);
        }
        let text = self.text(column);
        let parsed = if self.decimal_comma { text.replace(',', ".").parse() } else { text.parse() };
        parsed.or_else(|_| match text.to_lowercase().as_str() {
            // As pandas writes one-hot labels.
            "true" => Ok(1.0),
            "false" => Ok(0.0),
            "" => Err("the cell is empty".into()),
            _ => Err(format!("{:?} is not a number", text.chars().take(20).collect::<String>())),
        })
    }
}

pub struct CellValue {
    pub text: String,
    pub number: Option<f64>,
}

/// Ends every line with `\n`, so that rows are counted right, and fails on a line longer than
/// [`MAX_LINE`], which the CSV reader would hold whole.
struct Lines<R> {
    reader: R,
    length: usize,
    after_return: bool,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (read, mut kept) = (self.reader.read(buffer)?, 0);
        for index in 0..read {
            let byte = buffer[index];
            buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
            kept += usize::from(!(self.after_return && byte == b'\n'));
            self.after_return = byte == b'\r';
        }
        self.length =
            buffer[..kept].iter().rev().position(is_line_end).unwrap_or(self.length + kept);
        if self.length > MAX_LINE {
            return Err(io::Error::other(format!(
                "a row is longer than the limit of {} MiB",
                MAX_LINE >> 20
            )));
        }
        if kept == 0 && read > 0 { self.read(buffer) } else { Ok(kept) }
    }
}
