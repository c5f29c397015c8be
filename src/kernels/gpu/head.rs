//! The last layer, the loss, and the deltas on both sides of that layer: a workgroup an image.

use super::Pair;
use super::buffer::{Gpu, arg};
use super::pixels::Rows;
use super::product::slope;
use crate::kernels::Activation;
use cubecl::prelude::*;
use cubecl::server::Handle;
use std::ops::Range;

/// Invocations side by side on neighbouring classes, and the slices that each logit's sum is cut into.
const ACROSS: usize = 16;
const SLICES: usize = 4;
const UNITS: usize = ACROSS * SLICES;

pub struct Head<'a> {
    /// The last hidden layer's outputs, or the logits if there is no `layer`.
    pub input: &'a Handle,
    pub layer: Option<(&'a Pair, Activation)>,
    pub images: &'a Rows,
    pub outcomes: &'a Handle,
    pub positions: Range<usize>,
    /// The last layer's inputs and outputs.
    pub shape: [usize; 2],
    /// Each image's part of the batch; none when only scoring.
    pub share: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Plan {
    activation: Option<Activation>,
    width: usize,
    classes: usize,
}

impl Head<'_> {
    /// Gives the deltas of the logits, and of the last hidden layer if there is one.
    pub fn launch(self, gpu: &Gpu) -> (Handle, Option<Handle>) {
        let ([width, classes], rows) = (self.shape, self.positions.len());
        let plan =
            Plan { activation: self.layer.map(|(_, activation)| activation), width, classes };
        let deltas = gpu.words(rows * classes);
        let hidden_deltas =
            (self.layer.is_some() && self.share.is_some()).then(|| gpu.words(rows * width));
        let unused = || arg(&gpu.words(1));
        let [weight, bias] =
            self.layer.map_or_else(|| [unused(), unused()], |(pair, _)| pair.each_ref().map(arg));
        // SAFETY: there is a workgroup for each row of the buffers, and the plan gives their widths.
        unsafe {
            head::launch_unchecked(
                &gpu.client,
                CubeCount::Static(rows as u32, 1, 1),
                CubeDim::new_1d(UNITS as u32),
                arg(self.input),
                weight,
                bias,
                arg(&self.images.buffer),
                arg(self.outcomes),
                arg(&deltas),
                hidden_deltas.as_ref().map_or_else(unused, arg),
                self.images.start + self.images.stride - 1,
                self.images.stride,
                self.positions.start,
                self.share.unwrap_or(0.0),
                plan,
            );
        }
        (deltas, hidden_deltas)
    }
}

#[cube(launch_unchecked)]
fn head(
    input: &[f32],
    weight: &[f32],
    bias: &[f32],
    images: &[u32],
    outcomes: &mut [f32],
    deltas: &mut [f32],
    hidden_deltas: &mut [f32],
    first_class: usize,
    stride: usize,
    first_position: usize,
    share: f32,
    #[comptime] plan: Plan,
) {
    let width = comptime!(plan.width);
    let classes = comptime!(plan.classes);
    let (unit, row) = (UNIT_POS as usize, CUBE_POS_X as usize);
    // [slice][class]. The first slice becomes the logits, and then their deltas.
    let mut shared = Shared::<[f32]>::new_slice(comptime!(SLICES * classes));

    if comptime!(plan.activation.is_some()) {
        for class in range_stepped(unit % ACROSS, classes.runtime(), ACROSS) {
            let mut sum = 0.0f32;
            for hidden in range_stepped(unit / ACROSS, width.runtime(), SLICES) {
                sum += input[row * width + hidden] * weight[hidden * classes + class];
            }
            shared[unit / ACROSS * classes + class] = sum;
        }
        sync_cube();
    }
    for class in range_stepped(unit, classes.runtime(), UNITS) {
        if comptime!(plan.activation.is_some()) {
            let mut sum = bias[class];
            #[unroll]
            for slice in 0..SLICES {
                sum += shared[slice * classes + class];
            }
            shared[class] = sum;
        } else {
            shared[class] = input[row * classes + class];
        }
    }
    sync_cube();

    if unit == 0 {
        let truth = images[first_class + row * stride] as usize;
        let (mut top, mut best) = (shared[0], 0usize);
        for class in 1..classes {
            if shared[class] > top {
                top = shared[class];
                best = class;
            }
        }
        let shortfall = top - shared[truth];
        let mut sum = 0.0f32;
        for class in 0..classes {
            shared[class] = (shared[class] - top).exp();
            sum += shared[class];
        }
        outcomes[2 * (first_position + row)] = shortfall + sum.ln();
        outcomes[2 * (first_position + row) + 1] = select(best == truth, 1.0f32, 0.0f32);
        for class in 0..classes {
            shared[class] = (shared[class] / sum - select(class == truth, 1.0f32, 0.0f32)) * share;
        }
    }
    sync_cube();

    if share > 0.0f32 {
        for class in range_stepped(unit, classes.runtime(), UNITS) {
            deltas[row * classes + class] = shared[class];
        }
        if comptime!(plan.activation.is_some()) {
            for hidden in range_stepped(unit, width.runtime(), UNITS) {
                let mut sum = 0.0f32;
                for class in 0..classes {
                    sum += shared[class] * weight[hidden * classes + class];
                }
                let at = row * width + hidden;
                hidden_deltas[at] =
                    sum * slope(input[at], comptime!(plan.activation.unwrap_or_default()));
            }
        }
    }
}
