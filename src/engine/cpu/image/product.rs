//! A dense product whose factors are picked out by tables, so that patches need not be copied.

use super::map::{load, splat, store};
use crate::engine::cpu::matrix::has_wide_registers;
use fearless_simd::{Level, dispatch, prelude::*};

/// Two offsets: into the left factor, and into the sums for a row or the right factor for a term.
pub type Offsets = [u32; 2];

/// `sums[row[1] + c] = start[c] + Σ left[row[0] + term[0]] · right[term[1] + c]`, for `c` below `width`.
pub struct Product<'a> {
    pub left: &'a [f32],
    pub right: &'a [f32],
    pub rows: &'a [Offsets],
    pub terms: &'a [Offsets],
    /// Whole vectors.
    pub width: usize,
    /// `None` adds to what the sums hold.
    pub start: Option<&'a [f32]>,
}

impl Product<'_> {
    pub fn run(self, level: Level, sums: &mut [f32]) {
        self.repeat(level, sums, 1, [0; 3]);
    }

    /// So many `times`, with the left factor, the right one and the sums `strides` further on each time.
    pub fn repeat(self, level: Level, sums: &mut [f32], times: usize, strides: [usize; 3]) {
        dispatch!(level, simd => {
            let most = |all: &[Offsets], part: usize| all.iter().fold(0, |most, own| most.max(own[part])) as usize;
            let reach = [most(self.rows, 0) + most(self.terms, 0) + 1, most(self.terms, 1) + self.width];
            for time in 0..times {
                let left = &self.left[time * strides[0]..][..reach[0]];
                let right = &self.right[time * strides[1]..][..reach[1]];
                // SAFETY: `reach` is as far as the tables lead.
                unsafe { Product { left, right, ..self }.strips(simd, &mut sums[time * strides[2]..]) };
            }
        });
    }

    /// # Safety
    /// Here and below, the tables must lead nowhere past either factor.
    #[inline(always)]
    unsafe fn strips<S: Simd>(&self, simd: S, sums: &mut [f32]) {
        let (lanes, mut column) = (S::f32s::LEN, 0);
        while column + lanes <= self.width {
            // SAFETY: each strip ends within the width.
            let vectors = unsafe {
                // A strip of one vector is the slowest, so five are cut into three and two.
                match ((self.width - column) / lanes, has_wide_registers(simd)) {
                    (1, _) => self.strip::<S, 9, 4, 1>(simd, sums, column),
                    (3 | 5, true) => self.strip::<S, 8, 4, 3>(simd, sums, column),
                    (3 | 5, false) => self.strip::<S, 3, 2, 3>(simd, sums, column),
                    (4.., true) => self.strip::<S, 6, 3, 4>(simd, sums, column),
                    _ => self.strip::<S, 6, 3, 2>(simd, sums, column),
                }
            };
            column += vectors * lanes;
        }
    }

    /// Gives `VECTORS`.
    #[inline(always)]
    unsafe fn strip<S: Simd, const ROWS: usize, const FEW: usize, const VECTORS: usize>(
        &self,
        simd: S,
        sums: &mut [f32],
        column: usize,
    ) -> usize {
        for rows in self.rows.chunks(ROWS) {
            // SAFETY: as the caller promises.
            unsafe {
                if rows.len() > FEW {
                    self.block::<S, ROWS, VECTORS>(simd, rows, sums, column);
                } else {
                    self.block::<S, FEW, VECTORS>(simd, rows, sums, column);
                }
            }
        }
        VECTORS
    }

    /// The sums that fit in registers. If `rows` are too few, the last is done again.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are the formula's")]
    unsafe fn block<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        rows: &[Offsets],
        sums: &mut [f32],
        column: usize,
    ) {
        let lanes = S::f32s::LEN;
        let (mut lefts, mut places) = ([self.left.as_ptr(); ROWS], [0; ROWS]);
        let mut totals = [[splat(simd, 0.0); VECTORS]; ROWS];
        for r in 0..ROWS {
            let [left, place] = rows[r.min(rows.len() - 1)];
            (lefts[r], places[r]) = (lefts[r].wrapping_add(left as usize), place as usize + column);
            let start = match self.start {
                Some(start) => &start[column..][..VECTORS * lanes],
                None => &sums[places[r]..][..VECTORS * lanes],
            };
            for v in 0..VECTORS {
                totals[r][v] = load(simd, start, v * lanes);
            }
        }
        for &[left, right] in self.terms {
            let at = right as usize + column;
            // SAFETY: as the caller promises.
            let right = unsafe { self.right.get_unchecked(at..at + VECTORS * lanes) };
            for r in 0..ROWS {
                // SAFETY: as above.
                let factor = splat(simd, unsafe { *lefts[r].add(left as usize) });
                for v in 0..VECTORS {
                    totals[r][v] = load(simd, right, v * lanes).mul_add(factor, totals[r][v]);
                }
            }
        }
        for r in 0..ROWS {
            let sums = &mut sums[places[r]..][..VECTORS * lanes];
            for v in 0..VECTORS {
                store(simd, totals[r][v], sums, v * lanes);
            }
        }
    }
}
