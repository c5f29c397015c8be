//! [`Op::Orthogonal`](crate::formula::Op::Orthogonal) on vector lanes. burn's products take several
//! times as long on matrices this small.

use super::floats::Floats;
use super::pieces::LANES;
use crate::forms::Threads;
use crate::formula::NewtonSchulz;
use fearless_simd::{Level, dispatch, f32x16, prelude::*};

/// Rows of a product that are summed at once. It divides `LANES`.
const ROWS: usize = 4;
/// Fewer multiplications do not pay for handing them to another thread.
const MIN_WORK: usize = 1 << 18;

/// Orthogonalises an `[inputs, outputs]` matrix in place, and multiplies it by `gain`.
pub fn orthogonalise(matrix: &mut Floats, settings: NewtonSchulz, gain: f32, threads: Threads) {
    let (inputs, outputs) = (matrix.shape()[0], matrix.shape()[1]);
    let (long, short) = (inputs.max(outputs), inputs.min(outputs));
    let [a, b, c] = settings.coefficients.map(|coefficient| coefficient as f32);
    let [mut x, mut next] = [(); 2].map(|_| Padded::zeros(long, short));
    let [mut gram, mut factor] = [(); 2].map(|_| Padded::zeros(short, short));
    let stride = x.stride;

    // X lies with its long side down.
    for (input, row) in matrix.values().chunks(outputs.max(1)).enumerate() {
        let x = x.floats.values_mut();
        if inputs < outputs {
            x[input..].iter_mut().step_by(stride).zip(row).for_each(|(to, from)| *to = *from);
        } else {
            x[input * stride..][..outputs].copy_from_slice(row);
        }
    }
    for step in 1..=settings.count() {
        gram.set_product(x.turned(), &x, long, threads);
        // Every scale of X goes into the small factor that it is multiplied by.
        let mut scale = 1.0;
        if step == 1 {
            let norm_sq = gram
                .floats
                .values()
                .iter()
                .step_by(stride + 1)
                .sum::<f32>()
                .max(settings.eps.powi(2) as f32);
            gram.floats.values_mut().iter_mut().for_each(|value| *value /= norm_sq);
            scale = norm_sq.sqrt().recip();
        }
        if step == settings.count() {
            scale *= gain;
        }
        factor.set_product(gram.upright(), &gram, short, threads);
        let values = factor.floats.values_mut();
        for (square, gram) in values.iter_mut().zip(gram.floats.values()) {
            *square = (b * gram + c * *square) * scale;
        }
        values.iter_mut().step_by(stride + 1).take(short).for_each(|value| *value += a * scale);
        next.set_product(x.upright(), &factor, short, threads);
        std::mem::swap(&mut x, &mut next);
    }
    let x = x.floats.values();
    for (input, row) in matrix.values_mut().chunks_mut(outputs.max(1)).enumerate() {
        if inputs < outputs {
            x[input..].iter().step_by(stride).zip(row).for_each(|(from, to)| *to = *from);
        } else {
            row.copy_from_slice(&x[input * stride..][..outputs]);
        }
    }
}

/// A matrix with zeros up to whole vectors across and whole groups of rows down.
struct Padded {
    floats: Floats,
    stride: usize,
}

/// The left side of a product: `values[row·down + depth·along]`.
#[derive(Clone, Copy)]
struct Left<'a> {
    values: &'a [f32],
    down: usize,
    along: usize,
}

impl Padded {
    fn zeros(rows: usize, columns: usize) -> Self {
        let stride = columns.max(1).next_multiple_of(LANES);
        Self { floats: Floats::zeros([rows.next_multiple_of(ROWS), stride].into()), stride }
    }

    fn upright(&self) -> Left<'_> {
        Left { values: self.floats.values(), down: self.stride, along: 1 }
    }

    fn turned(&self) -> Left<'_> {
        Left { values: self.floats.values(), down: 1, along: self.stride }
    }

    /// Threads share the rows, so each sum has one order.
    fn set_product(&mut self, left: Left, right: &Self, depth: usize, threads: Threads) {
        let (stride, values) = (self.stride, self.floats.values_mut());
        let right = &right.floats.values()[..depth * stride];
        let pieces = (values.len() * depth / MIN_WORK).clamp(1, (threads.count)().max(1));
        let rows = (values.len() / stride).div_ceil(pieces).max(1).next_multiple_of(ROWS);
        let mut tasks: Vec<_> = values.chunks_mut(rows * stride).enumerate().collect();
        threads.each(&mut tasks, |(index, product)| {
            let left = Left { values: &left.values[*index * rows * left.down..], ..left };
            dispatch!(Level::new(), simd => multiply(simd, left, right, stride, product));
        });
    }
}

#[inline(always)]
fn multiply<S: Simd>(simd: S, left: Left, right: &[f32], stride: usize, product: &mut [f32]) {
    // Only a processor whose own vectors are this wide has the registers for several to a row.
    let widest = if S::f32s::LEN == LANES { 4 } else { 1 };
    let mut column = 0;
    while column < stride {
        column += match ((stride - column) / LANES).min(widest) {
            4 => panel::<S, 4>(simd, left, right, stride, column, product),
            2 | 3 => panel::<S, 2>(simd, left, right, stride, column, product),
            _ => panel::<S, 1>(simd, left, right, stride, column, product),
        };
    }
}

/// Works out `WIDTH` vectors of each row from `column` on, and gives their number of columns.
#[inline(always)]
fn panel<S: Simd, const WIDTH: usize>(
    simd: S,
    Left { values, down, along }: Left,
    right: &[f32],
    stride: usize,
    column: usize,
    product: &mut [f32],
) -> usize {
    let (zero, columns) = (f32x16::splat(simd, 0.0), column..column + WIDTH * LANES);
    for (group, rows) in product.chunks_exact_mut(ROWS * stride).enumerate() {
        let (mut sums, mut at) = ([[zero; WIDTH]; ROWS], group * ROWS * down);
        for right in right.chunks_exact(stride) {
            let right = right[columns.clone()].as_chunks::<LANES>().0;
            for (row, sums) in sums.iter_mut().enumerate() {
                let left = f32x16::splat(simd, values[at + row * down]);
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = left.mul_add(f32x16::from_slice(simd, right), *sum);
                }
            }
            at += along;
        }
        for row in 0..ROWS {
            let to = &mut rows[row * stride..][columns.clone()];
            for vector in 0..WIDTH {
                sums[row][vector].store_slice(&mut to[vector * LANES..][..LANES]);
            }
        }
    }
    WIDTH * LANES
}
