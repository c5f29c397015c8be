//! The matrix functions that faer works out, on the host. Matrices lie column by column.
//!
//! Each sign that the mathematics leaves open is fixed, so that all backends and the PyTorch form agree.

use crate::formula::Matrix;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::traits::{RealField, math_utils::from_f64};
use faer::{Accum, Mat, MatRef, Par, Scale, Side};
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

    let x = MatRef::from_column_major_slice(x, rows, columns);
    // Scaled to about 1, so that no square underflows.
    let mean = x.norm_l1().into() / (rows * columns) as f64;
    let scale = if mean > 1e-30 { mean } else { 1.0 };
    let factor = from_f64::<T>(scale.recip());
    let result = match function {
        _ if !mean.is_finite() => None,
        Matrix::Qr => Some(qr(&(x * Scale(factor)))),
        _ => {
            let mut symmetric = x * Scale(factor * from_f64::<T>(0.5));
            symmetric += symmetric.transpose().to_owned();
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
    x * faer::Col::from_fn(x.ncols(), |column| from_f64::<T>(factor(column))).as_diagonal()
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
    let mut reduced = Mat::zeros(count, count);
    for (column, group) in groups.iter().enumerate() {
        let (from, to) = (x.col_as_slice(group.0), reduced.col_as_slice_mut(column));
        (column..count).for_each(|row| to[row] = from[groups[row].0] * roots[row] * roots[column]);
    }
    let eigen = reduced.self_adjoint_eigen(Side::Lower).ok()?;
    let value = |place: usize| scale * eigen.S()[place].into();
    let least = if power < 0.0 { FLOOR * value(count - 1).max(0.0) } else { 0.0 };
    let raised =
        |value: f64| if power < 0.0 && least == 0.0 { 0.0 } else { value.max(least).powf(power) };
    let (left, mut lower) = (scaled(eigen.U(), |column| raised(value(column))), reduced);
    let full = BlockStructure::Rectangular;
    triangular::matmul(
        &mut lower,
        BlockStructure::TriangularLower,
        Accum::Replace,
        left,
        full,
        eigen.U().transpose(),
        full,
        from_f64::<T>(1.0),
        Par::Seq,
    );
    let upper = lower.transpose().to_owned();
    lower.copy_from_strict_triangular_upper(upper);
    let (mut whole, shares) = (
        Mat::zeros(x.nrows(), x.nrows()),
        Vec::from_iter(roots.iter().map(|&own| from_f64::<T>(own.into().recip()))),
    );
    for (column, &b) in group_of.iter().enumerate() {
        let (from, to) = (lower.col_as_slice(b), whole.col_as_slice_mut(column));
        to.iter_mut().zip(&group_of).for_each(|(to, &a)| *to = from[a] * shares[a] * shares[b]);
        for row in (0..to.len()).filter(|&row| groups[b].1 > 1.0 && group_of[row] == b) {
            to[row] +=
                from_f64::<T>(raised(0.0) * (f64::from(row == column) - groups[b].1.recip()));
        }
    }
    Some(whole)
}
