//! The second phase of a step: the gradient of a block of weights, summed over the batch.

use super::matrix::{LANES, Matrix, PANEL, Row, add_rows, panels};
use super::pixels::Ahead;
use super::samples::Chunk;
use super::sparse::{Lit, TILE};
use super::{Floats, Step, dense};
use crate::kernels::pieces;
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;

/// Fewer rows do not pay for a task's pass over the deltas; more leave the cache.
const BLOCK_ROWS: Range<usize> = 64..1024;

/// Some rows of one layer's weights.
#[repr(align(128))]
pub struct Block {
    layer: usize,
    inputs: Range<usize>,
    sums: Matrix,
    /// The column sums of the deltas, by panel: the bias's gradient.
    delta_sums: Vec<Row>,
}

/// Where a block's results go. A layer's first block also gives the bias.
pub struct Output<'a> {
    weight: &'a mut [f32],
    bias: Option<&'a mut [f32]>,
}

impl Block {
    /// Blocks for every weight of a network, about one a thread in each layer.
    pub fn cover(widths: &[usize], threads: usize) -> Vec<Self> {
        let mut blocks = Vec::new();
        for (layer, &inputs) in widths[..widths.len() - 1].iter().enumerate() {
            // A dense layer's inputs come in panels.
            let rows = inputs
                .div_ceil(threads)
                .clamp(BLOCK_ROWS.start, BLOCK_ROWS.end)
                .next_multiple_of(if layer == 0 { 1 } else { PANEL });
            blocks.extend(pieces(0..inputs, rows).map(|inputs| Self {
                layer,
                inputs,
                sums: Matrix::default(),
                delta_sums: Vec::new(),
            }));
        }
        blocks
    }

    /// Pairs each block with its part of the layers' `[weight, bias]` gradients.
    pub fn with_outputs<'a>(
        blocks: &'a mut [Self],
        gradients: &'a mut [[Floats; 2]],
        widths: &[usize],
    ) -> Vec<(&'a mut Self, Output<'a>)> {
        let mut tasks = Vec::with_capacity(blocks.len());
        let layers = blocks.chunk_by_mut(|a, b| a.layer == b.layer);
        for ((blocks, [weight, bias]), width) in layers.zip(gradients).zip(&widths[1..]) {
            let mut bias = Some(bias.values_mut());
            let parts = weight.values_mut().chunks_mut(blocks[0].inputs.len() * width);
            tasks.extend(
                blocks.iter_mut().zip(parts.map(|weight| Output { weight, bias: bias.take() })),
            );
        }
        tasks
    }

    /// Adds the images of `chunks` to the sums, which start again if `first`.
    pub fn add(&mut self, step: &Step, chunks: &[Chunk], first: bool) {
        let width = step.widths[self.layer + 1];
        if first {
            // The sparse product clears its own.
            if self.layer > 0 || self.sums.rows() == 0 {
                self.sums.reset(self.inputs.len(), width);
            }
            self.delta_sums.clear();
            self.delta_sums.resize(width.div_ceil(PANEL), Row::default());
        }
        for (panel, columns) in panels(width) {
            let sums = self.sums.panel_mut(panel);
            let mut fresh = first;
            for chunk in chunks {
                for (run, deltas) in chunk.deltas[self.layer].panel(panel).chunks(TILE).enumerate()
                {
                    add_rows(step.level, &mut self.delta_sums[panel], deltas);
                    if self.layer == 0 {
                        let product = if std::mem::take(&mut fresh) {
                            Lit::multiply_add::<true>
                        } else {
                            Lit::multiply_add::<false>
                        };
                        product(
                            &chunk.lit_by_pixel[run],
                            step.level,
                            self.inputs.start,
                            sums,
                            deltas,
                            columns.len(),
                            Ahead::default(),
                        );
                        continue;
                    }
                    for (sums, input_panel) in
                        sums.chunks_mut(PANEL).zip(self.inputs.start / PANEL..)
                    {
                        let inputs =
                            &chunk.outputs[self.layer - 1].panel(input_panel)[run * TILE..];
                        dense::multiply_add::<true>(
                            step.level,
                            sums,
                            inputs,
                            deltas,
                            columns.len(),
                        );
                    }
                }
            }
        }
    }

    pub fn write(&self, step: &Step, output: Output) {
        let width = step.widths[self.layer + 1];
        let (scale, shift) =
            if self.layer == 0 { step.data.normalization.scale_and_shift() } else { (1.0, 0.0) };
        // A row's last panel spills into the next row, so the panels go from right to left and the
        // first one mends what the last has spilt.
        for (panel, columns) in panels(width).collect::<Vec<_>>().into_iter().rev() {
            let sums = self.sums.panel(panel);
            dispatch!(step.level, simd => {
                let (delta_sums, weight) = (self.delta_sums[panel], &mut *output.weight);
                for (row, sums) in sums.iter().enumerate() {
                    let mut values = Row::default();
                    for vector in 0..PANEL / LANES {
                        values.set(vector, sums.get(simd, vector).mul_add(scale, delta_sums.get(simd, vector) * shift));
                    }
                    values.spill_into(&mut weight[row * width + columns.start..], columns.len());
                }
            });
        }
        for (bias, sums) in
            output.bias.into_iter().flat_map(|bias| bias.chunks_mut(PANEL)).zip(&self.delta_sums)
        {
            bias.copy_from_slice(&sums.0[..bias.len()]);
        }
    }
}
