//! Activations and the softmax, in SIMD and to the precision of f32. NaN stays NaN throughout.

use super::matrix::{LANES, Matrix, PANEL, Row, padded};
use crate::engine::ImageScore;
use crate::model::Activation;
use fearless_simd::{Level, dispatch, f32x16, prelude::*};

/// `exp` takes arguments within ±this. Smaller results count for nothing in any sum, and their
/// products would be denormal, which is slow.
const EXP_RANGE: f32 = 50.0;

#[inline(always)]
fn clamp<S: Simd>(x: f32x16<S>, limit: f32) -> f32x16<S> {
    x.abs().simd_gt(limit).select(f32x16::splat(x.simd, limit).copysign(x), x)
}

/// `(2ⁿ, eʳ − 1)` where `x = n·ln 2 + r`.
#[inline(always)]
fn exp_parts<S: Simd>(x: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    // Adding this rounds to a whole number and leaves it, with the exponent's bias, in the low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let n = shifted - ROUNDER;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
    // Taylor's series; for |r| ≤ ½ ln 2 the next term is under 2e-8 of the sum.
    let mut series = f32x16::splat(x.simd, 1.0 / 5040.0);
    for factorial in [720.0f32, 120.0, 24.0, 6.0, 2.0] {
        series = series.mul_add(r, 1.0 / factorial);
    }
    (f32x16::from_bits(shifted.to_bits() << 23), series.mul_add(r * r, r))
}

#[inline(always)]
fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let (power, rest) = exp_parts(clamp(x, EXP_RANGE));
    power.mul_add(rest, power)
}

/// Through `e²ˣ − 1`, which keeps its digits near zero.
#[inline(always)]
fn tanh<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let (power, rest) = exp_parts(clamp(x + x, EXP_RANGE));
    let exp_m1 = power.mul_add(rest, power - 1.0);
    exp_m1 / (exp_m1 + 2.0)
}

/// `row = activation(row)`
pub fn activate_all(level: Level, rows: &mut [Row], activation: Activation) {
    dispatch!(level, simd => for row in rows {
        for vector in 0..PANEL / LANES {
            row.set(vector, activated(row.get(simd, vector), activation));
        }
    });
}

#[inline(always)]
fn activated<S: Simd>(x: f32x16<S>, activation: Activation) -> f32x16<S> {
    let (zero, one) = (f32x16::splat(x.simd, 0.0), f32x16::splat(x.simd, 1.0));
    match activation {
        Activation::Tanh => tanh(x),
        Activation::Relu => x.simd_lt(zero).select(zero, x),
        Activation::Sigmoid => one / (one + exp(-x)),
    }
}

/// `row = activation(scale·row + offset)` for the first `width` columns.
pub fn activate(
    level: Level,
    rows: &mut [Row],
    width: usize,
    scale: f32,
    offset: &Row,
    activation: Option<Activation>,
) {
    dispatch!(level, simd => for vector in 0..width.div_ceil(LANES).min(PANEL / LANES) {
        let offset = offset.get(simd, vector);
        for row in rows.iter_mut() {
            let x = row.get(simd, vector).mul_add(scale, offset);
            row.set(vector, match activation {
                None => x,
                Some(activation) => activated(x, activation),
            });
        }
    });
}

/// Multiplies `deltas` by the activation's slope where it gave `outputs`, which dropout has divided
/// by `kept`.
pub fn through_activation(
    level: Level,
    deltas: &mut [Row],
    outputs: &[Row],
    activation: Activation,
    kept: f32,
) {
    dispatch!(level, simd => for (deltas, outputs) in deltas.iter_mut().zip(outputs) {
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        for vector in 0..PANEL / LANES {
            let (delta, y) = (deltas.get(simd, vector), outputs.get(simd, vector) * kept);
            deltas.set(vector, match activation {
                Activation::Tanh => delta * (-y).mul_add(y, one),
                Activation::Relu => y.simd_le(zero).select(zero, delta),
                Activation::Sigmoid => delta * (y * (one - y)),
            });
        }
    });
}

/// Scores each row of `logits` against its class. With `share`, each image's part of the batch,
/// the logits become the gradient of the batch's mean loss.
pub fn cross_entropy(
    level: Level,
    logits: &mut Matrix,
    width: usize,
    classes: &[usize],
    scores: &mut [ImageScore],
    share: Option<f32>,
) {
    let (rows, vectors) = (logits.rows(), width.div_ceil(LANES));
    let cells = &mut logits.cells[..];
    let place = |row: usize, vector: usize| {
        (vector / (PANEL / LANES) * rows + row, vector % (PANEL / LANES))
    };
    dispatch!(level, simd => {
        let lanes = f32x16::from_fn(simd, #[inline(always)] |lane| lane as f32);
        let (zero, lowest) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, f32::NEG_INFINITY));
        let in_last_vector = lanes.simd_lt((width - (vectors - 1) * LANES) as f32);
        // Three short loops, so that the processor overlaps the rows' long chains of latency.
        for (row, (score, &class)) in scores.iter_mut().zip(classes).enumerate() {
            let (mut top, mut best) = (f32::NEG_INFINITY, 0);
            for vector in 0..vectors {
                let (cell, part) = place(row, vector);
                let mut x = cells[cell].get(simd, part);
                if vector + 1 == vectors {
                    x = in_last_vector.select(x, lowest);
                    cells[cell].set(part, x);
                }
                let highest = x.reduce_max();
                if highest > top {
                    (top, best) = (highest, vector * LANES + x.simd_eq(highest).to_bitmask().trailing_zeros() as usize);
                }
            }
            // `loss` holds the largest logit until the next loop.
            *score = ImageScore { loss: top, probability: 0.0, predicted: best as u8, correct: best == class };
        }
        for (row, (score, &class)) in scores.iter_mut().zip(classes).enumerate() {
            let top = score.loss;
            score.loss = top - cells[class / PANEL * rows + row].0[class % PANEL];
            let mut sum = zero;
            for vector in 0..vectors {
                let (cell, part) = place(row, vector);
                let x = cells[cell].get(simd, part) - top;
                let weight = x.simd_lt(-EXP_RANGE).select(zero, exp(x));
                cells[cell].set(part, weight);
                sum += weight;
            }
            score.probability = 1.0 / sum.reduce_sum();
        }
        if let Some(share) = share {
            for (row, (score, &class)) in scores.iter().zip(classes).enumerate() {
                for vector in 0..vectors {
                    let (cell, part) = place(row, vector);
                    let probability = cells[cell].get(simd, part) * score.probability;
                    let is_class = lanes.simd_eq(class as f32 - (vector * LANES) as f32);
                    cells[cell].set(part, is_class.select(probability - 1.0, probability) * share);
                }
            }
        }
    });
    for score in scores {
        score.loss -= score.probability.ln();
    }
}

/// The same for an autoencoder: the sigmoid cross-entropy against each image's `pixels`, summed.
pub fn binary_cross_entropy<'a>(
    level: Level,
    logits: &mut Matrix,
    pixels: impl Iterator<Item = &'a [u8]>,
    scores: &mut [ImageScore],
    share: Option<f32>,
) {
    // Logarithms are summed as a product. Each factor is at most 2, so this many fit an f32, and eight such products an f64.
    const FACTORS: usize = 96;
    let rows = logits.rows();
    dispatch!(level, simd => for (row, (pixels, score)) in pixels.zip(scores).enumerate() {
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        let (lanes, mut loss) = (f32x16::from_fn(simd, #[inline(always)] |lane| lane as f32), 0.0);
        for (part, pixels) in pixels.chunks(FACTORS * LANES).enumerate() {
            let (mut sum, mut product) = (zero, one);
            for (index, pixels) in pixels.chunks(LANES).enumerate() {
                let vector = part * FACTORS + index;
                let (cell, vector) = (&mut logits.cells[vector / (PANEL / LANES) * rows + row], vector % (PANEL / LANES));
                let bytes: [u8; LANES] = pixels.try_into().unwrap_or_else(|_| padded(pixels));
                let wanted = f32x16::from_fn(simd, #[inline(always)] |lane| f32::from(bytes[lane])) * (1.0 / 255.0);
                let present = lanes.simd_lt(pixels.len() as f32);
                let x = present.select(cell.get(simd, vector), zero);
                let (is_negative, odds) = (x.simd_lt(zero), present.select(exp(-x.abs()), zero));
                sum += (-wanted).mul_add(x, is_negative.select(zero, x));
                product *= one + odds;
                if let Some(share) = share {
                    cell.set(vector, (is_negative.select(odds, one) / (one + odds) - wanted) * share);
                }
            }
            let logs = product.as_slice().chunks(LANES / 2).map(|half| half.iter().map(|&own| f64::from(own)).product::<f64>().ln());
            loss += f64::from(sum.reduce_sum()) + logs.sum::<f64>();
        }
        *score = ImageScore { loss: loss as f32, ..ImageScore::default() };
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn activations_are_within_a_few_ulps_everywhere() {
        let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
        for (activation, exact) in
            [(Activation::Tanh, f64::tanh as fn(f64) -> f64), (Activation::Sigmoid, sigmoid)]
        {
            for batch in -4000..=4000 {
                let x = (f64::from(batch) / 1100.0).powi(3) as f32;
                let mut rows = [Row([x; PANEL])];
                activate(Level::new(), &mut rows, 1, 1.0, &Row::default(), Some(activation));
                let (found, exact) = (f64::from(rows[0].0[0]), exact(x.into()));
                assert!(
                    (found - exact).abs() <= 3e-7 * exact.abs(),
                    "{activation:?}({x}) = {found}, not {exact}"
                );
            }
        }
    }
}
