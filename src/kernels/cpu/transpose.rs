//! Transposition, 16×16 at a time.

use super::matrix::{LANES, Row};
use fearless_simd::{Level, dispatch, prelude::*};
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
        for (block, left) in table.chunks_exact_mut(LANES).zip(columns.clone().step_by(LANES)) {
            let mut tile = [fearless_simd::f32x16::splat(simd, 0.0); LANES];
            for (offset, lanes) in tile.iter_mut().enumerate() {
                let rest = &source[(top + offset).min(rows.end - 1) * stride + left..];
                match rest.first_chunk::<LANES>() {
                    Some(whole) => *lanes = fearless_simd::f32x16::from_slice(simd, whole),
                    None => lanes.as_mut_slice()[..rest.len()].copy_from_slice(rest),
                }
            }
            for (row, lanes) in block.iter_mut().zip(square(tile)) {
                row.set(vector, lanes);
            }
        }
    });
}
