//! A convolution's forward pass with fewer products, by Winograd's method (Lavin and Gray, 2016).
//!
//! A tile of 6×6 inputs gives 4×4 outputs of a 3×3 kernel, or 2×2 of a 5×5 one, for 36 products
//! where the plain way takes 144 or 100. The tile and the filter are taken as polynomials, and
//! multiplied at the points 0, ±A, ±B and infinity.

use super::map::{Buffer, FeatureMap, Grid, distinct, load, splat, store, vectors};
use super::pooling::highest;
use super::product::{Offsets, Product};
use fearless_simd::{Level, dispatch, prelude::*};

const SIDE: usize = 6;
const POINTS: usize = SIDE * SIDE;
/// Their powers stay nearer to 1 than those of the usual 1 and 2, so less is lost to rounding.
const A: f32 = 0.625;
const B: f32 = 1.5;
/// The tiles that are multiplied at once.
const TILES: usize = 6;
/// Transforming one vector of a tile costs about as much as this many multiply-adds.
const TRANSFORM: usize = 250;

pub struct Winograd {
    input: Grid,
    output: Grid,
    kernel: usize,
    /// The side of the pooling that follows, or 1.
    window: usize,
    /// Each tile's top and left in the output. The last in a row or column overlaps the one before.
    tiles: Vec<[usize; 2]>,
    rows: [Offsets; TILES],
    terms: Vec<Offsets>,
    /// [point][channel][output]
    weights: Buffer,
    zeros: Vec<f32>,
}

#[derive(Default)]
pub struct Scratch {
    blank: Vec<bool>,
    order: Vec<u32>,
    /// Both [tile][point][channel].
    inputs: Buffer,
    products: Buffer,
}

impl Winograd {
    pub fn if_faster(
        input: Grid,
        output: Grid,
        kernel: usize,
        window: usize,
        lanes: usize,
    ) -> Option<Self> {
        let side = (3..=5)
            .contains(&kernel)
            .then(|| SIDE + 1 - kernel)
            .filter(|side| side % window == 0)?
            / window;
        let starts =
            |len: usize| Some((0..len.checked_sub(side)?).step_by(side).chain([len - side]));
        let (tops, lefts) = (starts(output.height)?, starts(output.width)?);
        let tiles = Vec::from_iter(tops.flat_map(|top| lefts.clone().map(move |left| [top, left])));
        let product = input.channels * output.pitch;
        let cost = tiles.len() * (POINTS * product + TRANSFORM * (input.pitch + output.pitch));
        let pair = |index: usize, left: usize, other: usize| {
            [left, other].map(|step| (index * step) as u32)
        };
        (input.pitch >= lanes && cost < output.places() * (window * kernel).pow(2) * product).then(
            || Self {
                input,
                output,
                kernel,
                window,
                tiles,
                rows: std::array::from_fn(|tile| {
                    pair(tile, POINTS * input.pitch, POINTS * output.pitch)
                }),
                terms: (0..input.channels).map(|channel| pair(channel, 1, output.pitch)).collect(),
                weights: Buffer::default(),
                zeros: vec![0.0; output.pitch],
            },
        )
    }

    /// From `weights` as [channel, row, column][output].
    pub fn load(&mut self, level: Level, weights: &[f32]) {
        let (kernel, channels, pitch) = (self.kernel, self.input.channels, self.output.pitch);
        let (a, b) = (f64::from(A), f64::from(B));
        let finite = [0.0, a, -a, b, -b];
        // For each point and tap: the point's power, over the product of its distances from the others.
        let factor = |point: usize, tap: usize| match finite.get(point) {
            Some(own) => {
                (own.powi(tap as i32)
                    / finite
                        .iter()
                        .filter(|other| *other != own)
                        .map(|other| own - other)
                        .product::<f64>()) as f32
            }
            None => f32::from(tap + 1 == kernel),
        };
        let factors: [[f32; SIDE]; SIDE] =
            std::array::from_fn(|point| std::array::from_fn(|tap| factor(point, tap)));
        let transformed = self.weights.sized(POINTS * channels * pitch);
        dispatch!(level, simd => for (channel, filter) in weights.chunks(kernel * kernel * pitch).enumerate() {
            for at in vectors(simd, pitch) {
                for (down, by_row) in factors.iter().enumerate() {
                    let mut sums = [splat(simd, 0.0); SIDE];
                    for column in 0..kernel {
                        let mut tap = splat(simd, 0.0);
                        for (row, &factor) in by_row[..kernel].iter().enumerate() {
                            tap = load(simd, filter, (row * kernel + column) * pitch + at).mul_add(factor, tap);
                        }
                        for (sum, by_column) in sums.iter_mut().zip(&factors) {
                            *sum = tap.mul_add(by_column[column], *sum);
                        }
                    }
                    for (across, &sum) in sums.iter().enumerate() {
                        store(simd, sum, transformed, ((down * SIDE + across) * channels + channel) * pitch + at);
                    }
                }
            }
        });
    }

    /// Gives the `output` its values before the activation, and its winners if it is pooled.
    pub fn forward(
        &self,
        level: Level,
        scratch: &mut Scratch,
        input: &[f32],
        bias: &[f32],
        output: &mut FeatureMap,
    ) {
        let (side, from, to) = ((SIDE + 1 - self.kernel) / self.window, self.input, self.output);
        let (blank, sums, winners) =
            (&output.blank, &mut output.values[..], &mut output.winners[..]);
        let is_blank = |&[top, left]: &[usize; 2]| {
            (top..top + side)
                .all(|row| blank[row * to.width + left..][..side].iter().all(|own| *own))
        };
        scratch.blank.clear();
        scratch.blank.extend(self.tiles.iter().map(is_blank));
        let (own, same) = distinct(&scratch.blank, &mut scratch.order);
        let inputs = scratch.inputs.sized(TILES * POINTS * from.pitch);
        let products = scratch.products.sized(TILES * POINTS * to.pitch);
        for tiles in own.chunks(TILES) {
            let corners = || tiles.iter().map(|&tile| self.tiles[tile as usize]);
            for ([top, left], points) in corners().zip(inputs.chunks_mut(POINTS * from.pitch)) {
                dispatch!(level, simd => to_points(simd, &input[self.window * from.at(top, left)..], from, points));
            }
            let (rows, start) = (&self.rows[..tiles.len()], Some(&self.zeros[..]));
            Product {
                left: inputs,
                right: &self.weights,
                rows,
                terms: &self.terms,
                width: to.pitch,
                start,
            }
            .repeat(
                level,
                products,
                POINTS,
                [from.pitch, from.channels * to.pitch, to.pitch],
            );
            for ([top, left], points) in corners().zip(products.chunks(POINTS * to.pitch)) {
                let tile = (&mut *sums, &mut *winners, to.at(top, left));
                match (self.kernel, self.window) {
                    (5, 1) => {
                        dispatch!(level, simd => from_points::<_, 2, false>(simd, points, bias, to, tile))
                    }
                    (5, _) => {
                        dispatch!(level, simd => from_points::<_, 2, true>(simd, points, bias, to, tile))
                    }
                    (4, _) => {
                        dispatch!(level, simd => from_points::<_, 3, false>(simd, points, bias, to, tile))
                    }
                    (_, 1) => {
                        dispatch!(level, simd => from_points::<_, 4, false>(simd, points, bias, to, tile))
                    }
                    _ => {
                        dispatch!(level, simd => from_points::<_, 4, true>(simd, points, bias, to, tile))
                    }
                }
            }
        }
        let start_of =
            |tile: u32| to.at(self.tiles[tile as usize][0], self.tiles[tile as usize][1]);
        let background = start_of(own[own.len() - 1]);
        for &tile in same {
            for row in (0..side).map(|row| to.at(row, 0)) {
                for values in [&mut *sums, &mut *winners].into_iter().filter(|own| !own.is_empty())
                {
                    values.copy_within(
                        background + row..background + row + side * to.pitch,
                        start_of(tile) + row,
                    );
                }
            }
        }
    }
}

/// Lavin and Gray's `Bᵀ d B`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices are the formula's")]
fn to_points<S: Simd>(simd: S, tile: &[f32], grid: Grid, points: &mut [f32]) {
    #[inline(always)]
    fn line<S: Simd>(d: [S::f32s; SIDE]) -> [S::f32s; SIDE] {
        let [even_a, odd_a] = [d[2].mul_add(-B * B, d[4]), d[1].mul_add(-B * B, d[3])];
        let [even_b, odd_b] = [d[2].mul_add(-A * A, d[4]), d[1].mul_add(-A * A, d[3])];
        [
            d[0].mul_add(A * A * B * B, d[2].mul_add(-A * A - B * B, d[4])),
            odd_a.mul_add(A, even_a),
            odd_a.mul_add(-A, even_a),
            odd_b.mul_add(B, even_b),
            odd_b.mul_add(-B, even_b),
            d[1].mul_add(A * A * B * B, d[3].mul_add(-A * A - B * B, d[5])),
        ]
    }
    let mut columns = [[splat(simd, 0.0); SIDE]; SIDE];
    for at in vectors(simd, grid.pitch) {
        for row in 0..SIDE {
            let mut values = [splat(simd, 0.0); SIDE];
            for column in 0..SIDE {
                values[column] = load(simd, tile, grid.at(row, column) + at);
            }
            for (column, &value) in line::<S>(values).iter().enumerate() {
                columns[column][row] = value;
            }
        }
        for column in 0..SIDE {
            for (row, &value) in line::<S>(columns[column]).iter().enumerate() {
                store(simd, value, points, (row * SIDE + column) * grid.pitch + at);
            }
        }
    }
}

/// Their `Aᵀ m A`, for tiles of `N`×`N` outputs.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices are the formula's")]
fn from_points<S: Simd, const N: usize, const POOLS: bool>(
    simd: S,
    points: &[f32],
    bias: &[f32],
    grid: Grid,
    (values, winners, start): (&mut [f32], &mut [f32], usize),
) {
    #[inline(always)]
    fn line<S: Simd, const N: usize>(m: [S::f32s; SIDE]) -> [S::f32s; 4] {
        let [even_a, odd_a, even_b, odd_b] = [m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]];
        let mut outputs = [
            m[0] + even_a + even_b,
            odd_a.mul_add(A, odd_b * B),
            even_a.mul_add(A * A, even_b * (B * B)),
            odd_a.mul_add(A * A * A, odd_b * (B * B * B)),
        ];
        outputs[N - 1] += m[5];
        outputs
    }
    let mut columns = [[splat(simd, 0.0); SIDE]; N];
    for at in vectors(simd, grid.pitch) {
        for row in 0..SIDE {
            let mut values = [splat(simd, 0.0); SIDE];
            for column in 0..SIDE {
                values[column] = load(simd, points, (row * SIDE + column) * grid.pitch + at);
            }
            let outputs = line::<S, N>(values);
            for column in 0..N {
                columns[column][row] = outputs[column];
            }
        }
        let bias = load(simd, bias, at);
        for column in 0..if POOLS { N / 2 } else { N } {
            if POOLS {
                let (left, right) =
                    (line::<S, N>(columns[2 * column]), line::<S, N>(columns[2 * column + 1]));
                for row in 0..N / 2 {
                    let [best, winner] = highest(
                        simd,
                        &[left[2 * row], right[2 * row], left[2 * row + 1], right[2 * row + 1]],
                    );
                    store(simd, best + bias, values, start + grid.at(row, column) + at);
                    store(simd, winner, winners, start + grid.at(row, column) + at);
                }
            } else {
                let outputs = line::<S, N>(columns[column]);
                for row in 0..N {
                    store(simd, outputs[row] + bias, values, start + grid.at(row, column) + at);
                }
            }
        }
    }
}
