//! The working layout: columns in panels of 64, each row of a panel on its own cache lines.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use std::ops::Range;

/// Floats in the vector that the kernels are written for. Narrower processors split it.
pub const LANES: usize = 16;
/// Columns in a panel.
pub const PANEL: usize = 64;

/// One row of a panel. Columns past the matrix's width hold leftovers that reach no result.
#[derive(Clone, Copy, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C, align(64))]
pub struct Row(pub [f32; PANEL]);

impl Default for Row {
    fn default() -> Self {
        Self([0.0; PANEL])
    }
}

impl Row {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, vector: usize) -> f32x16<S> {
        f32x16::from_slice(simd, &self.0[vector * LANES..][..LANES])
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, vector: usize, value: f32x16<S>) {
        value.store_slice(&mut self.0[vector * LANES..][..LANES]);
    }

    /// The first `width` of `values`, and perhaps some after them.
    #[inline(always)]
    pub fn fill_from(&mut self, values: &[f32], width: usize) {
        match values.first_chunk::<PANEL>() {
            Some(whole) => self.0 = *whole,
            None => copy_rarely(&mut self.0[..width], values),
        }
    }

    /// Writes its first `width` values, and perhaps the rest after them.
    #[inline(always)]
    pub fn spill_into(&self, values: &mut [f32], width: usize) {
        match values.first_chunk_mut::<PANEL>() {
            Some(whole) => *whole = self.0,
            None => copy_rarely(&mut values[..width], &self.0),
        }
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, other: &Self) {
        for vector in 0..PANEL / LANES {
            self.set(vector, self.get(simd, vector) + other.get(simd, vector));
        }
    }
}

/// Inlined, it would merge with the copy of a whole row into a call of `memcpy` for both.
#[cold]
#[inline(never)]
fn copy_rarely(to: &mut [f32], from: &[f32]) {
    to.copy_from_slice(&from[..to.len()]);
}

#[derive(Default)]
pub struct Matrix {
    rows: usize,
    /// [panel][row]
    pub cells: Vec<Row>,
}

impl Matrix {
    pub fn reset(&mut self, rows: usize, columns: usize) {
        self.reshape(rows, columns);
        bytemuck::fill_zeroes(&mut self.cells);
    }

    /// For a caller that overwrites the `columns` of every row.
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        self.rows = rows;
        self.cells.resize(rows * columns.div_ceil(PANEL), Row::default());
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn panel(&self, panel: usize) -> &[Row] {
        &self.cells[panel * self.rows..][..self.rows]
    }

    pub fn panel_mut(&mut self, panel: usize) -> &mut [Row] {
        &mut self.cells[panel * self.rows..][..self.rows]
    }
}

/// Each panel's number and columns, for a matrix `width` wide.
pub fn panels(width: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    crate::engine::gradients::pieces(0..width, PANEL).enumerate()
}

/// Copies `columns` of the rows of `source`, which are `stride` apart, into `table`.
pub fn pack(level: Level, table: &mut [Row], source: &[f32], stride: usize, columns: Range<usize>) {
    dispatch!(level, _simd => for (index, row) in table.iter_mut().enumerate() {
        row.fill_from(&source[index * stride + columns.start..], columns.len());
    });
}

/// Adds every row of `rows` to `sum`.
pub fn add_rows(level: Level, sum: &mut Row, rows: &[Row]) {
    dispatch!(level, simd => {
        let mut total = *sum;
        for row in rows {
            total.add(simd, row);
        }
        *sum = total;
    });
}

/// The first `N` values, filled up with zeros.
#[cold]
pub fn padded<T: Copy + Default, const N: usize>(values: &[T]) -> [T; N] {
    let (mut padded, count) = ([T::default(); N], values.len().min(N));
    padded[..count].copy_from_slice(&values[..count]);
    padded
}

/// Only AVX-512 has the registers for four whole rows.
#[inline(always)]
pub fn has_wide_registers<S: Simd>(_: S) -> bool {
    S::f32s::LEN == LANES
}

#[inline(always)]
pub fn prefetch(_address: *const u8) {
    // SAFETY: a prefetch is a hint, and touches no memory whatever the address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}
