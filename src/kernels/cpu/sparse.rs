//! The first layer's products, over the lit pixels only.
//!
//! The input is `x = scale·p + shift`, and most bytes `p` are zero, so
//! `x·W = scale·(p·W) + shift·colsum(W)` and `xᵀ·δ = scale·(pᵀ·δ) + shift·colsum(δ)`.
//! Both are one product, bytes by floats: forward a line is an image, and backward it is a pixel.

use super::matrix::{LANES, Row};
use super::transpose;
use fearless_simd::{Level, dispatch, f32x8, f32x16, prelude::*, u8x16};

/// Bytes in a line. The matching rows of floats fit the first-level cache.
pub const TILE: usize = 128;

const FLOATS: [f32; 256] = {
    let (mut floats, mut byte) = ([0.0; 256], 0);
    while byte < 256 {
        floats[byte] = byte as f32;
        byte += 1;
    }
    floats
};

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Line(pub [u8; TILE]);

impl Line {
    pub const BLANK: Self = Self([0; TILE]);
}

/// The non-zero bytes of some lines, with their places.
#[derive(Default)]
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

    /// Appends the first `width` bytes of each line. The rest must be zero.
    #[inline(always)]
    fn extend<S: Simd>(&mut self, simd: S, lines: &[Line], width: usize) {
        let mut end = self.starts[self.starts.len() - 1] as usize;
        let (places, values) = (&mut self.places[..], &mut self.values[..]);
        let first_places = S::u8s::from_fn(
            simd,
            #[inline(always)]
            |lane| lane as u8,
        );
        for line in lines {
            for (index, bytes) in
                line.0.chunks_exact(S::u8s::LEN).take(width.div_ceil(S::u8s::LEN)).enumerate()
            {
                let bytes = S::u8s::from_slice(simd, bytes);
                let lit = bytes.simd_ne(0);
                (first_places + (index * S::u8s::LEN) as u8)
                    .compress(lit)
                    .store_slice(&mut places[end..][..S::u8s::LEN]);
                bytes.compress(lit).store_slice(&mut values[end..][..S::u8s::LEN]);
                end += lit.to_bitmask().count_ones() as usize;
            }
            self.starts.push(end as u32);
        }
    }

    /// Lists `lines`, which are `width` wide.
    pub fn list(&mut self, level: Level, lines: &[Line], width: usize) {
        self.reset(lines.len());
        dispatch!(level, simd => self.extend(simd, lines, width));
    }

    /// Lists the `width` columns of a matrix of up to [`TILE`] rows, given as its tiles from left
    /// to right, each with blank lines up to a multiple of 16.
    pub fn list_columns<'a>(
        &mut self,
        level: Level,
        tiles: impl Iterator<Item = &'a [Line]>,
        width: usize,
    ) {
        self.reset(width);
        let mut columns = [Line::BLANK; LANES];
        dispatch!(level, simd => for (tile, first) in tiles.zip((0..width).step_by(TILE)) {
            for left in (0..TILE.min(width - first)).step_by(LANES) {
                for (block, lines) in tile.as_chunks::<LANES>().0.iter().enumerate() {
                    let mut square = [u8x16::splat(simd, 0); LANES];
                    for (bytes, line) in square.iter_mut().zip(lines) {
                        *bytes = u8x16::from_slice(simd, &line.0[left..][..LANES]);
                    }
                    for (column, bytes) in columns.iter_mut().zip(transpose::square(square)) {
                        bytes.store_slice(&mut column.0[block * LANES..][..LANES]);
                    }
                }
                self.extend(simd, &columns[..LANES.min(width - first - left)], tile.len());
            }
        });
    }

    /// `sums[n] += Σ value · table[place]` over line `first + n`, for the first `width` columns.
    pub fn multiply_add(
        &self,
        level: Level,
        first: usize,
        sums: &mut [Row],
        table: &[Row],
        width: usize,
    ) {
        macro_rules! for_width {
            ($($eighths:literal)*) => {
                match width.div_ceil(8) {
                    $($eighths => dispatch!(level, simd => self.accumulate::<_, $eighths>(simd, first, sums, table)),)*
                    _ => unreachable!("a panel has 64 columns"),
                }
            };
        }
        for_width!(1 2 3 4 5 6 7 8);
    }

    /// The sums of a row stay in registers: `EIGHTHS / 2` whole vectors, and a half if it is odd.
    #[inline(always)]
    fn accumulate<S: Simd, const EIGHTHS: usize>(
        &self,
        simd: S,
        first: usize,
        sums: &mut [Row],
        table: &[Row],
    ) {
        let half_at = (EIGHTHS - 1) * 8..EIGHTHS * 8;
        for (sum, span) in sums.iter_mut().zip(self.starts[first..].windows(2)) {
            let span = span[0] as usize..span[1] as usize;
            if span.is_empty() {
                continue;
            }
            let mut wholes =
                [sum.get(simd, 0), sum.get(simd, 1), sum.get(simd, 2), sum.get(simd, 3)];
            let mut half = f32x8::from_slice(simd, &sum.0[half_at.clone()]);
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
