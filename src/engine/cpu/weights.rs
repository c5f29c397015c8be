//! The third phase of a step: the gradient of a block of weights, summed over the batch.

use super::bands::{BandSums, bands};
use super::batch::Batch;
use super::dense;
use super::matrix::{LANES, Matrix, PANEL, Row, add_rows, panels};
use super::nonzero::QUAD;
use super::samples::Chunk;
use super::sparse::{Backward, Product};
use crate::engine::gradients::pieces;
use fearless_simd::{dispatch, prelude::*};
use gradrace_optim::flex::Floats;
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
pub struct GradientSlice<'a> {
    weight: &'a mut [f32],
    bias: Option<&'a mut [f32]>,
}

impl Block {
    /// Blocks for the dense layers' weights, about one a thread in each. The first layer has some only if it `reads_pixels`.
    pub fn cover(widths: &[usize], reads_pixels: bool, threads: usize) -> Vec<Self> {
        let cut = |layer: usize, inputs: Range<usize>, parts: usize, unit: usize| {
            let rows = inputs.len().div_ceil(parts).clamp(BLOCK_ROWS.start, BLOCK_ROWS.end);
            pieces(inputs, rows.next_multiple_of(unit)).map(move |inputs| Self {
                layer,
                inputs,
                sums: Matrix::default(),
                delta_sums: Vec::new(),
            })
        };
        let per_band = if threads.is_multiple_of(2) { threads / 2 } else { threads };
        let first = bands(widths[0]).into_iter().flat_map(|band| cut(0, band, per_band, QUAD));
        // A dense layer's inputs come in panels.
        let later =
            (1..widths.len() - 1).flat_map(|layer| cut(layer, 0..widths[layer], threads, PANEL));
        first.filter(|_| reads_pixels).chain(later).collect()
    }

    /// Pairs each block with its part of the layers' `[weight, bias]` gradients.
    pub fn with_outputs<'a>(
        blocks: &'a mut [Self],
        gradients: &'a mut [[Floats; 2]],
        widths: &[usize],
    ) -> Vec<(&'a mut Self, GradientSlice<'a>)> {
        let mut tasks = Vec::with_capacity(blocks.len());
        let layers = blocks.chunk_by_mut(|a, b| a.layer == b.layer);
        for ((blocks, [weight, bias]), width) in
            layers.rev().zip(gradients.iter_mut().rev()).zip(widths.iter().rev())
        {
            let (mut rest, mut bias) = (weight.values_mut(), Some(bias.values_mut()));
            for block in blocks {
                let weight = rest
                    .split_off_mut(..block.inputs.len() * width)
                    .expect("the blocks cover the layer");
                tasks.push((block, GradientSlice { weight, bias: bias.take() }));
            }
        }
        // The first layer's bands take turns, as in the first phase.
        let middle = bands(widths[0])[1].start;
        tasks.sort_by_key(|(Self { layer, inputs, .. }, _)| match layer {
            0 if inputs.start >= middle => (0, inputs.start - middle, 1),
            _ => (*layer, inputs.start, 0),
        });
        tasks
    }

    /// Adds the images of `chunks` to the sums, which start again if `first`.
    pub fn add(
        &mut self,
        batch: &Batch,
        chunks: &[Chunk],
        band_sums: [&[BandSums]; 2],
        first: bool,
    ) {
        let width = batch.dense.widths[self.layer + 1];
        if first {
            let unit = if self.layer == 0 { QUAD } else { 1 };
            self.sums.reshape(self.inputs.len().next_multiple_of(unit), width);
            self.delta_sums.clear();
            self.delta_sums.resize(width.div_ceil(PANEL), Row::default());
        }
        for (panel, columns) in panels(width) {
            let sums = self.sums.panel_mut(panel);
            for (index, chunk) in chunks.iter().enumerate() {
                let (deltas, fresh) = (chunk.deltas[self.layer].panel(panel), first && index == 0);
                add_rows(batch.level, &mut self.delta_sums[panel], deltas);
                if self.layer == 0 {
                    let bands = bands(batch.dense.widths[0]);
                    let band = usize::from(self.inputs.start >= bands[0].end);
                    Backward {
                        nonzero: &band_sums[band][index].nonzero,
                        first_quad: (self.inputs.start - bands[band].start) / QUAD,
                        deltas,
                        width: columns.len(),
                        sums,
                        fresh,
                    }
                    .run(batch.level);
                    continue;
                }
                for (sums, input_panel) in sums.chunks_mut(PANEL).zip(self.inputs.start / PANEL..) {
                    let inputs = chunk.outputs[self.layer - 1].panel(input_panel);
                    dense::multiply_add::<true>(
                        batch.level,
                        sums,
                        inputs,
                        deltas,
                        columns.len(),
                        fresh,
                    );
                }
            }
        }
    }

    pub fn write(&self, batch: &Batch, output: &mut GradientSlice) {
        let width = batch.dense.widths[self.layer + 1];
        let (scale, shift) =
            if self.layer == 0 { batch.data.normalization.scale_and_shift() } else { (1.0, 0.0) };
        // A row's last panel spills into the next row, so the panels go from right to left and the
        // first one mends what the last has spilt.
        for (panel, columns) in panels(width).collect::<Vec<_>>().into_iter().rev() {
            let sums = &self.sums.panel(panel)[..self.inputs.len()];
            dispatch!(batch.level, simd => {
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
            output.bias.iter_mut().flat_map(|bias| bias.chunks_mut(PANEL)).zip(&self.delta_sums)
        {
            bias.copy_from_slice(&sums.0[..bias.len()]);
        }
    }
}
