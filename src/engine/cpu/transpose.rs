//! Transposition, 16×16 at a time.

use super::matrix::{LANES, PANEL, Row, padded, prefetch};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use std::ops::Range;

/// Transposes 16 vectors of 16 lanes: four perfect shuffles swap the bits of row and column.
#[inline(always)]
pub fn square<S: Simd, V: SimdBase<S>>(rows: [V; LANES]) -> [V; LANES] {
    shuffle(shuffle(shuffle(shuffle(rows))))
}

#[inline(always)]
fn shuffle<S: Simd, V: SimdBase<S>>(rows: [V; LANES]) -> [V; LANES] {
    let mut shuffled = rows;
    for index in 0..LANES / 2 {
        (shuffled[2 * index], shuffled[2 * index + 1]) =
            rows[index].interleave(rows[index + LANES / 2]);
    }
    shuffled
}

/// Makes `table[c][r]` the element at `rows.start + r`, `columns.start + c` of `source`.
/// The table must have room for the columns rounded up to 16.
pub fn pack_transposed(
    level: Level,
    table: &mut [Row],
    source: &[f32],
    stride: usize,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    dispatch!(level, simd => for (vector, top) in rows.clone().step_by(LANES).enumerate() {
        for (block, left) in table.as_chunks_mut::<LANES>().0.iter_mut().zip(columns.clone().step_by(LANES)) {
            let mut lines = [f32x16::splat(simd, 0.0); LANES];
            for (offset, lanes) in lines.iter_mut().enumerate() {
                let rest = &source[(top + offset).min(rows.end - 1) * stride + left..];
                // The block to the right comes next, and rows this far apart defeat the processor's guess.
                prefetch(rest.as_ptr().wrapping_add(PANEL).cast());
                *lanes = f32x16::load_array(simd, rest.first_chunk().copied().unwrap_or_else(|| padded(rest)));
            }
            for (row, lanes) in block.iter_mut().zip(&square(lines)) {
                row.set(vector, *lanes);
            }
        }
    });
}
