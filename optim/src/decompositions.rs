//! The matrix functions that faer works out, on the host. Matrices lie column by column.
//!
//! Each sign that the mathematics leaves open is fixed, so that all backends and the PyTorch form agree.

use crate::formula::Matrix;
use faer::traits::{RealField, math_utils::from_f64};
use faer::{Mat, MatRef, Side};

/// For a negative power, an eigenvalue counts as at least this share of the highest. Below that, `f32` has only noise.
const FLOOR: f64 = 1e-6;

/// `function` of `x`, and of `other`, which is a power or the row to sort by. It is all NaN unless `x` is finite.
pub fn decompose<T: RealField + Copy + Into<f64>>(
    function: Matrix,
    x: &[T],
    [rows, columns]: [usize; 2],
    other: &[f64],
) -> Vec<T> {
    if function == Matrix::SortColumns {
        let mut order = Vec::from_iter(0..columns);
        order.sort_by(|&a, &b| (other[b] + 0.0).total_cmp(&(other[a] + 0.0)));
        return order
            .into_iter()
            .map(|column| &x[column * rows..][..rows])
            .collect::<Vec<_>>()
            .concat();
    }
    let (highest, sum) = x
        .iter()
        .fold((0.0, 0.0), |(most, sum), &own| (own.into().abs().max(most), sum + own.into()));
    // Scaled to about 1, so that no square underflows.
    let scale = if highest > 1e-30 { highest } else { 1.0 };
    let (x, factor) =
        (MatRef::from_column_major_slice(x, rows, columns), from_f64::<T>(scale.recip()));
    let result = match function {
        _ if !f64::is_finite(sum) => None,
        Matrix::Qr => Some(qr(&Mat::from_fn(rows, columns, |i, j| x[(i, j)] * factor))),
        _ => Mat::from_fn(rows, rows, |i, j| {
            (x[(i, j)] * factor + x[(j, i)] * factor) * from_f64::<T>(0.5)
        })
        .self_adjoint_eigen(Side::Lower)
        .ok()
        .map(|eigen| {
            let values =
                Vec::from_iter(eigen.S().column_vector().iter().map(|&own| own.into() * scale));
            if function == Matrix::Power {
                power(eigen.U(), &values, other[0])
            } else {
                eigenvectors(eigen.U())
            }
        }),
    };
    match result {
        Some(result) => (0..result.ncols())
            .map(|column| result.col_as_slice(column))
            .collect::<Vec<_>>()
            .concat(),
        None => vec![from_f64(f64::NAN); rows * rows.min(columns)],
    }
}

fn scaled<T: RealField + Copy>(x: MatRef<T>, factor: impl Fn(usize) -> f64) -> Mat<T> {
    let factors = Vec::from_iter((0..x.ncols()).map(|column| from_f64::<T>(factor(column))));
    Mat::from_fn(x.nrows(), x.ncols(), |i, j| x[(i, j)] * factors[j])
}

/// With no negative number on the diagonal of R.
fn qr<T: RealField + Copy + Into<f64>>(x: &Mat<T>) -> Mat<T> {
    let parts = x.qr();
    scaled(parts.compute_thin_Q().as_ref(), |column| {
        if parts.thin_R()[(column, column)].into() < 0.0 { -1.0 } else { 1.0 }
    })
}

/// From faer's `rising` ones. Each has its largest element positive.
fn eigenvectors<T: RealField + Copy + Into<f64>>(rising: MatRef<T>) -> Mat<T> {
    let falling = rising.reverse_cols();
    let largest = |column: usize| {
        falling
            .col(column)
            .iter()
            .map(|&own| own.into())
            .fold(0.0, |most: f64, own: f64| if own.abs() > most.abs() { own } else { most })
    };
    scaled(falling, |column| largest(column).signum())
}

/// Negative eigenvalues count as 0. Any negative power of a matrix of zeros is zero.
fn power<T: RealField + Copy>(vectors: MatRef<T>, values: &[f64], power: f64) -> Mat<T> {
    let least = if power < 0.0 { FLOOR * values[values.len() - 1].max(0.0) } else { 0.0 };
    let raised = |column: usize| {
        if power < 0.0 && least == 0.0 { 0.0 } else { values[column].max(least).powf(power) }
    };
    scaled(vectors, raised) * vectors.transpose()
}
