//! The matrix functions that faer works out, on the host. Matrices lie column by column.
//!
//! Each sign that the mathematics leaves open is fixed, so that all backends and the PyTorch form agree.

use crate::formula::Matrix;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::traits::{RealField, math_utils::from_f64};
use faer::{Accum, Mat, MatRef, Par, Side};
use std::collections::HashMap;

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
        _ => {
            let half = factor * from_f64::<T>(0.5);
            let symmetric = Mat::from_fn(rows, rows, |i, j| x[(i, j)] * half + x[(j, i)] * half);
            match function {
                Matrix::Power => power(&symmetric, scale, other[0]),
                _ => {
                    symmetric.self_adjoint_eigen(Side::Lower).ok().map(|own| eigenvectors(own.U()))
                }
            }
        }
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

/// For each column the number of its group of equal ones, and each group's first column and size.
fn equal_columns<T: RealField + Copy + Into<f64>>(x: &Mat<T>) -> (Vec<usize>, Vec<(usize, f64)>) {
    let (mut groups, mut by_diagonal) = (Vec::<(usize, f64)>::new(), HashMap::new());
    let group_of = |column: usize| {
        let known =
            *by_diagonal.entry(f64::to_bits(x[(column, column)].into())).or_insert(groups.len());
        let is_same =
            groups.get(known).is_some_and(|own| x.col_as_slice(own.0) == x.col_as_slice(column));
        let group = if is_same { known } else { groups.len() };
        groups.extend((!is_same).then_some((column, 0.0)));
        groups[group].1 += 1.0;
        group
    };
    ((0..x.ncols()).map(group_of).collect(), groups)
}

/// Of `scale` times the symmetric `x`. Negative eigenvalues count as 0, and any negative power of
/// a matrix of zeros is zero.
///
/// Pixels that are always blank give equal columns. Each such group is decomposed as one column,
/// and the differences within it have the eigenvalue 0.
fn power<T: RealField + Copy + Into<f64>>(x: &Mat<T>, scale: f64, power: f64) -> Option<Mat<T>> {
    let (group_of, groups) = equal_columns(x);
    let (count, roots) =
        (groups.len(), Vec::from_iter(groups.iter().map(|own| from_f64::<T>(own.1.sqrt()))));
    let reduced =
        Mat::from_fn(count, count, |a, b| x[(groups[a].0, groups[b].0)] * roots[a] * roots[b]);
    let eigen = reduced.self_adjoint_eigen(Side::Lower).ok()?;
    let value = |place: usize| scale * eigen.S()[place].into();
    let least = if power < 0.0 { FLOOR * value(count - 1).max(0.0) } else { 0.0 };
    let raised =
        |value: f64| if power < 0.0 && least == 0.0 { 0.0 } else { value.max(least).powf(power) };
    let (left, mut lower) = (scaled(eigen.U(), |column| raised(value(column))), reduced);
    let whole = BlockStructure::Rectangular;
    triangular::matmul(
        &mut lower,
        BlockStructure::TriangularLower,
        Accum::Replace,
        left,
        whole,
        eigen.U().transpose(),
        whole,
        from_f64::<T>(1.0),
        Par::Seq,
    );
    let of_zero = raised(0.0);
    Some(Mat::from_fn(x.nrows(), x.nrows(), |i, j| {
        let (a, b) = (group_of[i], group_of[j]);
        let own = lower[(a.max(b), a.min(b))] / (roots[a] * roots[b]);
        if a == b {
            own + from_f64::<T>(of_zero * (f64::from(i == j) - groups[a].1.recip()))
        } else {
            own
        }
    }))
}
