//! The fused operations on the CPU, over burn-flex's tensors.
//!
//! A step has three parallel phases. [`bands`] multiplies the pixels by the first layer's weights,
//! [`samples`] takes chunks of the batch on to the loss and back, and [`weights`] sums the gradient
//! for blocks of weights. Every sum has an order that only the model's shape decides, so the results
//! do not depend on how the work is cut, nor on the number of threads.

mod bands;
mod batch;
mod dense;
mod math;
mod matrix;
mod nonzero;
mod samples;
mod slot;
mod sparse;
mod threads;
mod transpose;
mod waiting;
mod weights;

pub use threads::spread;

use super::gradients::{Gradients, ImageScore, pieces};
use crate::data::Data;
use crate::error::Result;
use crate::model::{Mlp, Network};
use crate::random::Dropout;
use bands::{BandSums, bands};
use batch::Batch;
use burn::tensor::Tensor;
use fearless_simd::Level;
use gradrace_optim::flex::Floats;
use matrix::LANES;
use samples::Chunk;
use std::ops::Range;
use threads::each;
use weights::Block;

/// Fewer images do not pay for a task's pass over the weights; more leave the cache.
const CHUNK_ROWS: Range<usize> = 32..256;

pub struct CpuEngine {
    data: Data,
    mlp: Mlp,
    level: Level,
    order: Vec<usize>,
    scores: Vec<ImageScore>,
    band_sums: [Vec<BandSums>; 2],
    chunks: Vec<Chunk>,
    blocks: Vec<Block>,
    /// Each parameter's last gradient, whose memory is reused once the optimizer has let go of it.
    gradients: Vec<Floats>,
}

impl CpuEngine {
    pub fn new(data: Data, mlp: Mlp) -> Self {
        Self::with_level(data, mlp, Level::new())
    }

    /// With a chosen instruction set in place of the best that this processor has.
    pub fn with_level(data: Data, mlp: Mlp, level: Level) -> Self {
        let (order, scores, band_sums, chunks, blocks, gradients) = Default::default();
        Self { data, mlp, level, order, scores, band_sums, chunks, blocks, gradients }
    }

    /// With a `mask_key` it trains, and without one it only scores.
    fn run(&mut self, network: &Network, positions: Range<usize>, mask_key: Option<u32>) {
        let (threads, learn) = (rayon::current_num_threads(), mask_key.is_some());
        if learn && self.blocks.is_empty() {
            self.blocks = Block::cover(&self.mlp.widths, threads);
            self.gradients = network.tensors().map(|own| Floats::zeros(own.shape())).collect();
        }
        let parameters = Vec::from_iter(network.tensors().map(Floats::of));
        let batch = Batch {
            level: self.level,
            data: &self.data,
            activation: self.mlp.activation,
            widths: &self.mlp.widths,
            weights: parameters.iter().step_by(2).map(Floats::values).collect(),
            biases: parameters[1..].iter().step_by(2).map(Floats::values).collect(),
            share: learn.then(|| 1.0 / positions.len() as f32),
            dropout: mask_key.and_then(|key| Dropout::new(self.mlp.dropout, key)),
        };

        let rows = positions
            .len()
            .div_ceil(threads)
            .next_multiple_of(LANES)
            .clamp(CHUNK_ROWS.start, CHUNK_ROWS.end);
        // A large batch goes through in slabs, so that memory does not grow with it.
        for slab in pieces(positions.clone(), rows * threads) {
            let (images, count) = (&self.order[slab.clone()], slab.len().div_ceil(rows));
            if self.chunks.len() < count {
                self.chunks.resize_with(count, Chunk::default);
                self.band_sums
                    .iter_mut()
                    .for_each(|band_sums| band_sums.resize_with(count, BandSums::default));
            }

            // The bands take turns, so that a thread's share lies in one of them.
            let [top, bottom] = &mut self.band_sums;
            let mut tasks = Vec::with_capacity(2 * count);
            for ((top, bottom), part) in top.iter_mut().zip(bottom).zip(pieces(slab.clone(), rows))
            {
                let band_sums = [top, bottom].into_iter().zip(bands(self.mlp.widths[0]));
                tasks.extend(band_sums.map(|(sums, band)| (sums, band, part.clone())));
            }
            each(&mut tasks, |(sums, band, part)| {
                sums.run(&batch, band, &self.order[part.start..], part.len())
            });

            let band_sums = self.band_sums.each_ref().map(|band_sums| &band_sums[..count]);
            let parts = images.chunks(rows).zip(self.scores[slab.clone()].chunks_mut(rows));
            let mut tasks: Vec<_> = self.chunks.iter_mut().zip(parts).enumerate().collect();
            each(&mut tasks, |(index, (chunk, (images, scores)))| {
                let place = slab.start - positions.start + *index * rows;
                chunk.run(
                    &batch,
                    images,
                    place,
                    band_sums.map(|band_sums| &band_sums[*index]),
                    scores,
                );
            });

            if learn {
                let chunks = &self.chunks[..count];
                let mut tasks = Block::with_outputs(
                    &mut self.blocks,
                    self.gradients.as_chunks_mut().0,
                    &self.mlp.widths,
                );
                each(&mut tasks, |(block, output)| {
                    block.add(&batch, chunks, band_sums, slab.start == positions.start);
                    if slab.end == positions.end {
                        block.write(&batch, output);
                    }
                });
            }
        }
    }
}

impl Gradients for CpuEngine {
    fn begin(&mut self, order: Vec<usize>) {
        self.scores.resize(order.len(), ImageScore::default());
        self.order = order;
    }

    fn gradients(&mut self, network: &Network, batch: Range<usize>, key: u32) -> Vec<Tensor<2>> {
        self.run(network, batch, Some(key));
        self.gradients.iter().cloned().map(Floats::into_tensor).collect()
    }

    fn score(&mut self, network: &Network, positions: Range<usize>) {
        self.run(network, positions, None);
    }

    fn scores(&mut self) -> Result<&[ImageScore]> {
        Ok(&self.scores)
    }
}
