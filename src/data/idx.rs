//! IDX, the format of MNIST: two zero bytes, a type, a rank, big-endian sizes, then the values.

use super::array::{Array, checked_len, read_rest};
use super::input::explain;
use super::pixels::as_byte;
use std::io::Read;

const UNSIGNED_BYTE: u8 = 0x08;
const INT: u8 = 0x0c;

pub fn read(mut reader: impl Read) -> Result<Array, String> {
    let mut next_word = || {
        let mut word = [0; 4];
        reader.read_exact(&mut word).map(|()| word).map_err(explain)
    };
    let [_, _, kind, rank] = next_word()?;
    if !matches!((kind, rank), (UNSIGNED_BYTE, 1..=4) | (INT, 1..=2)) {
        return Err(format!(
            "it is not an IDX file of images or labels (its header gives type {kind:#04x} and rank {rank})"
        ));
    }
    let shape = (0..rank)
        .map(|_| next_word().map(|word| u32::from_be_bytes(word) as usize))
        .collect::<Result<Vec<_>, _>>()?;
    let len = checked_len(&shape)?;
    if kind == UNSIGNED_BYTE {
        return Ok(Array { shape, values: read_rest(reader, len)?, scale: None });
    }

    // QMNIST's labels: a table of integers with the class in column 0.
    let table = read_rest(reader, checked_len(&[shape[0], len / shape[0], 4])?)?;
    let rows = table.as_chunks::<4>().0.iter().step_by(len / shape[0]).zip(1..);
    let values = rows.map(|(word, row)| {
        let label = i32::from_be_bytes(*word);
        as_byte(label.into())
            .ok_or_else(|| format!("row {row}: label {label} is not from 0 to 255"))
    });
    Ok(Array { shape: vec![shape[0]], values: values.collect::<Result<_, _>>()?, scale: None })
}
