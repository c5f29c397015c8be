//! The last layer, the loss, and the deltas on both sides of that layer: a workgroup for a few images.

use super::Pair;
use super::activation::slope;
use super::buffer::{Gpu, arg};
use super::pixels::Rows;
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
    /// Images to a workgroup, which share each weight that it loads.
    height: usize,
}

impl Head<'_> {
    /// Gives the deltas of the logits, and of the last hidden layer if there is one.
    pub fn launch(self, gpu: &Gpu) -> (Handle, Option<Handle>) {
        let ([width, classes], rows) = (self.shape, self.positions.len());
        let fits = |height: usize| 4 * SLICES * height * classes <= 16 << 10;
        let height = [8, 4]
            .into_iter()
            .find(|&height| fits(height) && rows / height * UNITS >= gpu.capacity.invocations)
            .unwrap_or(1);
        let plan = Plan {
            activation: self.layer.map(|(_, activation)| activation),
            width,
            classes,
            height,
        };
        let deltas = gpu.words(rows * classes);
        let hidden_deltas =
            (self.layer.is_some() && self.share.is_some()).then(|| gpu.words(rows * width));
        let unused = || arg(&gpu.words(1));
        let [weight, bias] =
            self.layer.map_or_else(|| [unused(), unused()], |(pair, _)| pair.each_ref().map(arg));
        // SAFETY: the kernel stays within `rows`, and the plan gives the buffers' widths.
        unsafe {
            head::launch_unchecked(
                &gpu.client,
                CubeCount::Static(rows.div_ceil(height) as u32, 1, 1),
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
                rows,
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
    rows: usize,
    share: f32,
    #[comptime] plan: Plan,
) {
    let width = comptime!(plan.width);
    let classes = comptime!(plan.classes);
    let height = comptime!(plan.height);
    let (unit, top) = (UNIT_POS as usize, CUBE_POS_X as usize * height);
    // [slice][image][class]. The first slice becomes the logits, and then their deltas.
    let cells = comptime!(height * classes);
    let mut shared = Shared::<[f32]>::new_slice(comptime!(SLICES * cells));
    let mut sums = Array::<f32>::new(height);

    if comptime!(plan.activation.is_some()) {
        for class in range_stepped(unit % ACROSS, classes.runtime(), ACROSS) {
            clear(&mut sums, height);
            for hidden in range_stepped(unit / ACROSS, width.runtime(), SLICES) {
                let factor = weight[hidden * classes + class];
                #[unroll]
                for image in 0..height {
                    sums[image] +=
                        input[clamp_max(top + image, rows - 1) * width + hidden] * factor;
                }
            }
            #[unroll]
            for image in 0..height {
                shared[unit / ACROSS * cells + image * classes + class] = sums[image];
            }
        }
        sync_cube();
    }
    for cell in range_stepped(unit, cells.runtime(), UNITS) {
        if comptime!(plan.activation.is_some()) {
            let mut sum = bias[cell % classes];
            #[unroll]
            for slice in 0..SLICES {
                sum += shared[slice * cells + cell];
            }
            shared[cell] = sum;
        } else {
            shared[cell] = input[clamp_max(top * classes + cell, rows * classes - 1)];
        }
    }
    sync_cube();

    if unit < height && top + unit < rows {
        let truth = images[first_class + (top + unit) * stride] as usize;
        cross_entropy(
            &mut shared,
            unit * classes,
            classes,
            truth,
            share,
            outcomes,
            first_position + top + unit,
        );
    }
    sync_cube();

    if share > 0.0f32 {
        for cell in range_stepped(unit, clamp_max((rows - top) * classes, cells.runtime()), UNITS) {
            deltas[top * classes + cell] = shared[cell];
        }
        if comptime!(plan.activation.is_some()) {
            for hidden in range_stepped(unit, width.runtime(), UNITS) {
                clear(&mut sums, height);
                for class in 0..classes {
                    let factor = weight[hidden * classes + class];
                    #[unroll]
                    for image in 0..height {
                        sums[image] += shared[image * classes + class] * factor;
                    }
                }
                #[unroll]
                for image in 0..height {
                    if top + image < rows {
                        let at = (top + image) * width + hidden;
                        hidden_deltas[at] = sums[image]
                            * slope(input[at], comptime!(plan.activation.unwrap_or_default()));
                    }
                }
            }
        }
    }
}

#[cube]
fn clear(sums: &mut Array<f32>, #[comptime] count: usize) {
    #[unroll]
    for index in 0..count {
        sums[index] = 0.0f32;
    }
}

/// Scores the logits at `at` into `outcomes`, and turns them into their deltas.
#[cube]
fn cross_entropy(
    logits: &mut [f32],
    at: usize,
    #[comptime] classes: usize,
    truth: usize,
    share: f32,
    outcomes: &mut [f32],
    position: usize,
) {
    let (mut highest, mut best) = (logits[at], 0usize);
    for class in 1..classes {
        let logit = logits[at + class];
        if logit > highest {
            highest = logit;
            best = class;
        }
    }
    let mut sum = 0.0f32;
    for class in 0..classes {
        sum += (logits[at + class] - highest).exp();
    }
    outcomes[2 * position] = highest - logits[at + truth] + sum.ln();
    outcomes[2 * position + 1] = select(best == truth, 1.0f32, 0.0f32);
    for class in 0..classes {
        let probability = (logits[at + class] - highest).exp() / sum;
        logits[at + class] = (probability - select(class == truth, 1.0f32, 0.0f32)) * share;
    }
}
