//! NumPy's `.npy` arrays.

use super::array::{Array, checked_len, read_rest};
use super::input::explain;
use super::pixels::{PixelScale, Pixels, as_byte};
use burn::tensor::f16;
use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar};
use std::io::{BufReader, Cursor, Read};

/// NumPy's own limit. The parser would allocate whatever length a file claims.
const MAX_HEADER: u32 = 10_000;

pub fn read_npy(reader: impl Read) -> Result<Array, String> {
    let mut reader = BufReader::new(reader);
    let header = read_header(&mut reader)?;
    let shape: Vec<usize> = header.shape().iter().map(|&side| side as usize).collect();
    let len = checked_len(&shape)?;
    let DType::Plain(kind) = header.dtype() else {
        return Err("it holds records, not plain numbers".into());
    };
    let (order, are_labels) = (header.order(), len == shape[0]);
    macro_rules! convert {
        ($stored:ty, $to_number:expr) => {{
            let file = NpyFile::with_header(header, reader);
            let numbers = file.data::<$stored>().map_err(|cause| cause.to_string())?;
            to_bytes(numbers.map(|number| number.map($to_number)), are_labels)?
        }};
    }
    let (values, scale) = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Uint | TypeChar::Bool, 1) => (read_rest(reader, len)?, None),
        (TypeChar::Uint, 2) => convert!(u16, f64::from),
        (TypeChar::Uint, 4) => convert!(u32, f64::from),
        (TypeChar::Uint, 8) => convert!(u64, |number| number as f64),
        (TypeChar::Int, 1) => convert!(i8, f64::from),
        (TypeChar::Int, 2) => convert!(i16, f64::from),
        (TypeChar::Int, 4) => convert!(i32, f64::from),
        (TypeChar::Int, 8) => convert!(i64, |number| number as f64),
        (TypeChar::Float, 2) => {
            let is_big = kind.endianness() == Endianness::Big;
            let decode = if is_big { f16::from_be_bytes } else { f16::from_le_bytes };
            let next = |_| {
                let mut bytes = [0; 2];
                reader.read_exact(&mut bytes).map(|()| decode(bytes).into())
            };
            to_bytes((0..len).map(next), are_labels)?
        }
        (TypeChar::Float, 4) => convert!(f32, f64::from),
        (TypeChar::Float, 8) => convert!(f64, f64::from),
        _ => return Err(format!("it holds values of type {kind}; save them as uint8")),
    };
    match order {
        Order::C => Ok(Array { shape, values, scale }),
        Order::Fortran => Ok(Array { scale, ..Array::from_fortran_order(shape, &values)? }),
    }
}

fn read_header(reader: &mut impl Read) -> Result<NpyHeader, String> {
    let mut start = [0; 12];
    reader.read_exact(&mut start).map_err(explain)?;
    let [.., version, _, a, b, c, d] = start;
    let length = u32::from_le_bytes(if version == 1 { [a, b, 0, 0] } else { [a, b, c, d] });
    if length > MAX_HEADER {
        return Err(format!("the file is damaged (its header claims {length} bytes)"));
    }
    NpyHeader::from_reader(Cursor::new(start).chain(reader)).map_err(explain)
}

fn to_bytes(
    numbers: impl Iterator<Item = std::io::Result<f64>>,
    are_labels: bool,
) -> Result<(Vec<u8>, Option<PixelScale>), String> {
    let mut numbers = numbers.map(|number| number.map_err(explain));
    if are_labels {
        let label = |(number, row): (Result<f64, String>, usize)| {
            let label = number?;
            as_byte(label).ok_or_else(|| format!("row {row}: label {label} is not from 0 to 255"))
        };
        return Ok((numbers.zip(1..).map(label).collect::<Result<_, _>>()?, None));
    }
    let mut pixels = Pixels::default();
    numbers.try_for_each(|number| pixels.push(number?))?;
    pixels.finish()
}
