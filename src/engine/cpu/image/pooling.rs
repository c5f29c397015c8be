//! Max pooling. A tie goes to the first place in the window, as in PyTorch.

use super::map::{FeatureMap, Grid, load, splat, store, vectors};
use super::{Deltas, ImageLayer, Pass};
use crate::model::Activation;
use fearless_simd::{dispatch, prelude::*};

pub struct Pooling {
    input: Grid,
    output: Grid,
    side: usize,
    /// That of the convolution before it.
    activation: Option<Activation>,
    /// Where each window starts in the input.
    corners: Vec<usize>,
    /// Where each of its places is from there.
    window: Vec<usize>,
}

impl Pooling {
    /// Changes `grid` from its input's to its output's.
    pub fn new(grid: &mut Grid, side: usize, activation: Option<Activation>) -> Self {
        let input = *grid;
        *grid = Grid { height: input.height / side, width: input.width / side, ..input };
        let corners = input.window(grid.height, grid.width).map(|at| at * side).collect();
        Self {
            input,
            output: *grid,
            side,
            activation,
            corners,
            window: input.window(side, side).collect(),
        }
    }
}

/// The highest of `values`, and its index. NaN wins, so that it shows in the loss.
#[inline(always)]
pub fn highest<S: Simd>(simd: S, values: &[S::f32s]) -> [S::f32s; 2] {
    let mut best = [values[0], splat(simd, 0.0)];
    for (index, &value) in values.iter().enumerate().skip(1) {
        best = higher(simd, best, value, index);
    }
    best
}

#[inline(always)]
fn higher<S: Simd>(
    simd: S,
    [best, winner]: [S::f32s; 2],
    value: S::f32s,
    index: usize,
) -> [S::f32s; 2] {
    let wins = value.simd_gt(best) | !value.simd_eq(value);
    [wins.select(value, best), wins.select(splat(simd, index as f32), winner)]
}

impl ImageLayer for Pooling {
    fn forward(&self, pass: &mut Pass, input: &FeatureMap, output: &mut FeatureMap) {
        output.find_blanks(input, [self.input, self.output], self.side, self.side);
        let (values, winners) =
            (output.values.sized(self.output.len()), output.winners.sized(self.output.len()));
        let (input, pitch) = (&input.values[..], self.input.pitch);
        dispatch!(pass.level, simd => for (place, corner) in self.corners.iter().enumerate() {
            for at in vectors(simd, pitch) {
                let mut best = [load(simd, input, corner + at), splat(simd, 0.0)];
                for (index, own) in self.window.iter().enumerate().skip(1) {
                    best = higher(simd, best, load(simd, input, corner + own + at), index);
                }
                store(simd, best[0], values, place * pitch + at);
                store(simd, best[1], winners, place * pitch + at);
            }
        });
        output.activate(pass.level, self.activation);
    }

    fn reads(&self) -> [bool; 2] {
        [false, self.activation.is_some()]
    }

    fn backward(
        &self,
        pass: &mut Pass,
        [_, output]: &[FeatureMap; 2],
        deltas: &mut Deltas,
        _: &mut [f32],
    ) {
        deltas.through_activation(pass.level, output, self.activation);
        let ((deltas, earlier), winners, pitch) =
            (deltas.replace(self.input.len()), &output.winners[..], self.input.pitch);
        dispatch!(pass.level, simd => for (place, corner) in self.corners.iter().enumerate() {
            for at in vectors(simd, pitch) {
                let (delta, winner) = (load(simd, deltas, place * pitch + at), load(simd, winners, place * pitch + at));
                for (own, index) in self.window.iter().zip(0u16..) {
                    store(simd, winner.simd_eq(f32::from(index)).select(delta, splat(simd, 0.0)), earlier, corner + own + at);
                }
            }
        });
    }
}
