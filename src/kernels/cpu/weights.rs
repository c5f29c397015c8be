//! The second phase of a step: the gradient of a block of weights, summed over the batch.

use super::matrix::{LANES, Matrix, PANEL, Row, add_rows, panels};
use super::samples::Chunk;
use super::sparse::TILE;
use super::{Step, dense};
use crate::kernels::pieces;
use burn::backend::flex::FlexTensor;
use fearless_simd::{dispatch, f32x16, prelude::*};
use std::ops::Range;

/// Fewer rows do not pay for a task's pass over the deltas; more leave the cache.
const BLOCK_ROWS: Range<usize> = 64..1024;

/// Some rows of one layer's weights.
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
        gradients: &'a mut [[FlexTensor; 2]],
        widths: &[usize],
    ) -> Vec<(&'a mut Self, Output<'a>)> {
        let mut tasks = Vec::with_capacity(blocks.len());
        let layers = blocks.chunk_by_mut(|a, b| a.layer == b.layer);
        for ((blocks, [weight, bias]), width) in layers.zip(gradients).zip(&widths[1..]) {
            let mut bias = Some(bias.storage_mut());
            let parts = weight.storage_mut().chunks_mut(blocks[0].inputs.len() * width);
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
            self.sums.reset(self.inputs.len(), width);
            self.delta_sums.clear();
            self.delta_sums.resize(width.div_ceil(PANEL), Row::default());
        }
        for (panel, columns) in panels(width) {
            let sums = self.sums.panel_mut(panel);
            for chunk in chunks {
                for (run, deltas) in chunk.deltas[self.layer].panel(panel).chunks(TILE).enumerate()
                {
                    add_rows(step.level, &mut self.delta_sums[panel], deltas);
                    if self.layer == 0 {
                        chunk.lit_by_pixel[run].multiply_add(
                            step.level,
                            self.inputs.start,
                            sums,
                            deltas,
                            columns.len(),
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
        dispatch!(step.level, simd => for row in 0..self.inputs.len() {
            for column in (0..width).step_by(LANES) {
                let (panel, vector) = (column / PANEL, column % PANEL / LANES);
                let offset = self.delta_sums[panel].get(simd, vector) * shift;
                let value: f32x16<_> = self.sums.panel(panel)[row].get(simd, vector).mul_add(scale, offset);
                // A row's last vector spills into the next row, which is written after it.
                let rest = &mut output.weight[row * width + column..];
                match rest.first_chunk_mut::<LANES>() {
                    Some(whole) => value.store_slice(whole),
                    None => rest.copy_from_slice(&value.to_array()[..rest.len()]),
                }
            }
        });
        for (bias, sums) in
            output.bias.into_iter().flat_map(|bias| bias.chunks_mut(PANEL)).zip(&self.delta_sums)
        {
            bias.copy_from_slice(&sums.0[..bias.len()]);
        }
    }
}
