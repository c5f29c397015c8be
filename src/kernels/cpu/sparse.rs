//! The first layer's products, over the lit pixels only.
//!
//! The input is `x = scale·p + shift`, and most bytes `p` are zero, so
//! `x·W = scale·(p·W) + shift·colsum(W)` and `xᵀ·δ = scale·(pᵀ·δ) + shift·colsum(δ)`.
//! Both are one product, bytes by floats: forward a line is an image, and backward it is a pixel.

use super::matrix::{LANES, PANEL, Row};
use super::pixels::Ahead;
use super::transpose;
use fearless_simd::{Level, dispatch, f32x8, f32x16, prelude::*, u8x16};
use std::borrow::Borrow;

/// Bytes in a line. The matching rows of floats fit the first-level cache.
pub const TILE: usize = 128;

/// Lines listed at a time.
const GROUP: usize = 64;

const FLOATS: [f32; 256] = {
    let (mut floats, mut byte) = ([0.0; 256], 0);
    while byte < 256 {
        floats[byte] = byte as f32;
        byte += 1;
    }
    floats
};

pub type Line = [u8; TILE];

/// The non-zero bytes of some lines, with their places.
#[derive(Default)]
#[repr(align(128))]
pub struct Lit {
    /// Line `n` has the entries `starts[n]..starts[n + 1]`.
    starts: Vec<u32>,
    places: Vec<u8>,
    values: Vec<u8>,
}

impl Lit {
    fn reset(&mut self, lines: usize) {
        self.starts.clear();
        self.starts.push(0);
        if self.places.len() < lines * TILE {
            self.places.resize(lines * TILE, 0);
            self.values.resize(lines * TILE, 0);
        }
    }

    /// Appends the first `width` bytes of up to [`GROUP`] lines.
    #[inline(always)]
    fn extend<S: Simd>(&mut self, simd: S, lines: &[impl Borrow<Line>], width: usize) {
        let (lanes, first_places) = (
            S::u8s::LEN,
            S::u8s::from_fn(
                simd,
                #[inline(always)]
                |lane| lane as u8,
            ),
        );
        // Counting first lets the loads overlap. In one pass each would wait for the count before it.
        let mut offsets = [[0; TILE / LANES]; GROUP];
        let mut end = self.starts[self.starts.len() - 1];
        let first = self.starts.len();
        self.starts.resize(first + lines.len(), 0);
        for ((line, offsets), start) in
            lines.iter().zip(&mut offsets).zip(&mut self.starts[first..])
        {
            for (index, bytes) in line.borrow().chunks_exact(lanes).enumerate() {
                let lit = S::u8s::from_slice(simd, bytes).simd_ne(0)
                    & (first_places + (index * lanes) as u8).simd_lt(width as u8);
                offsets[index] = end;
                end += lit.to_bitmask().count_ones();
            }
            *start = end;
        }
        // What a store leaves past a line's count is overwritten by the next.
        let (places, values) = (&mut self.places[..], &mut self.values[..]);
        for (line, offsets) in lines.iter().zip(&offsets) {
            for (index, bytes) in
                line.borrow().chunks_exact(lanes).enumerate().take(width.div_ceil(lanes))
            {
                let (bytes, at) = (S::u8s::from_slice(simd, bytes), offsets[index] as usize);
                let lit = bytes.simd_ne(0);
                (first_places + (index * lanes) as u8)
                    .compress(lit)
                    .store_slice(&mut places[at..][..lanes]);
                bytes.compress(lit).store_slice(&mut values[at..][..lanes]);
            }
        }
    }

    /// Lists the first `width` bytes of each line.
    pub fn list(&mut self, level: Level, lines: &[&Line], width: usize) {
        self.reset(lines.len());
        dispatch!(level, simd => for group in lines.chunks(GROUP) { self.extend(simd, group, width); });
    }

    /// Lists the `width` columns of a matrix with up to [`TILE`] `rows`, given as its tiles from
    /// left to right, each filled up to a multiple of 16 lines.
    pub fn list_columns<'a>(
        &mut self,
        level: Level,
        tiles: impl Iterator<Item = &'a [&'a Line]>,
        rows: usize,
        width: usize,
    ) {
        self.reset(width);
        let mut columns = [[0; TILE]; GROUP];
        dispatch!(level, simd => for (tile, first) in tiles.zip((0..width).step_by(TILE)) {
            for part in crate::kernels::pieces(0..TILE.min(width - first), columns.len()) {
                for (left, columns) in part.clone().step_by(LANES).zip(columns.as_chunks_mut::<LANES>().0) {
                    for (block, lines) in tile.as_chunks::<LANES>().0.iter().enumerate() {
                        let mut square = [u8x16::splat(simd, 0); LANES];
                        for (bytes, line) in square.iter_mut().zip(lines) {
                            *bytes = u8x16::from_slice(simd, &line[left..][..LANES]);
                        }
                        for (column, bytes) in columns.iter_mut().zip(transpose::square(square)) {
                            bytes.store_slice(&mut column[block * LANES..][..LANES]);
                        }
                    }
                }
                self.extend(simd, &columns[..part.len()], rows);
            }
        });
    }

    /// `sums[n] += Σ value · table[place]` over line `first + n`, for the first `width` columns.
    /// If `FRESH`, the sums start from zero, which saves a pass to clear them.
    pub fn multiply_add<const FRESH: bool>(
        &self,
        level: Level,
        first: usize,
        sums: &mut [Row],
        table: &[Row],
        width: usize,
        ahead: Ahead,
    ) {
        macro_rules! for_width {
            ($($eighths:literal)*) => {
                match width.div_ceil(8) {
                    $($eighths => dispatch!(level, simd => self.accumulate::<_, $eighths, FRESH>(simd, first, sums, table, ahead)),)*
                    _ => unreachable!("a panel has 64 columns"),
                }
            };
        }
        for_width!(1 2 3 4 5 6 7 8);
    }

    /// The sums of a row stay in registers: `EIGHTHS / 2` whole vectors, and a half if it is odd.
    #[inline(always)]
    fn accumulate<S: Simd, const EIGHTHS: usize, const FRESH: bool>(
        &self,
        simd: S,
        first: usize,
        sums: &mut [Row],
        table: &[Row],
        ahead: Ahead,
    ) {
        let half_at = (EIGHTHS - 1) * 8..EIGHTHS * 8;
        for (line, (sum, span)) in sums.iter_mut().zip(self.starts[first..].windows(2)).enumerate()
        {
            ahead.fetch(line);
            let span = span[0] as usize..span[1] as usize;
            if span.is_empty() && !FRESH {
                continue;
            }
            let start = if FRESH { &Row([0.0; PANEL]) } else { &*sum };
            let mut wholes =
                [start.get(simd, 0), start.get(simd, 1), start.get(simd, 2), start.get(simd, 3)];
            let mut half = f32x8::from_slice(simd, &start.0[half_at.clone()]);
            for (&place, &value) in self.places[span.clone()].iter().zip(&self.values[span]) {
                let row = &table[usize::from(place)];
                let value = f32x16::splat(simd, FLOATS[usize::from(value)]);
                for (vector, whole) in wholes[..EIGHTHS / 2].iter_mut().enumerate() {
                    *whole = row.get(simd, vector).mul_add(value, *whole);
                }
                if EIGHTHS % 2 == 1 {
                    half = f32x8::from_slice(simd, &row.0[half_at.clone()])
                        .mul_add(value.split().0, half);
                }
            }
            for (vector, whole) in wholes[..EIGHTHS / 2].iter().enumerate() {
                sum.set(vector, *whole);
            }
            if EIGHTHS % 2 == 1 {
                half.store_slice(&mut sum.0[half_at.clone()]);
            }
        }
    }
}
