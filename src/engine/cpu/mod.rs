//! The fused operations on the CPU, over burn-flex's tensors.
//!
//! A step has three parallel phases. [`bands`] multiplies the pixels by the first layer's weights,
//! [`samples`] takes chunks of the batch on to the loss and back, and [`weights`] sums the gradient
//! for blocks of weights. Where [`image`] layers come first, each chunk takes its images through those
//! in place of the first phase.
//!
//! Every sum has an order that only the model's shape decides, so the results
//! do not depend on how the work is cut, nor on the number of threads.

mod bands;
mod batch;
mod dense;
mod image;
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
use crate::data::{Data, Images, augment};
use crate::error::Result;
use crate::model::{Architecture, Network};
use crate::task::Task;
use bands::{BandSums, bands};
use batch::{Batch, DenseLayers};
use burn::tensor::Tensor;
use fearless_simd::Level;
use gradrace_optim::flex::Floats;
use image::{FeatureBlock, GROUP, ImageLayers};
use matrix::LANES;
use samples::Chunk;
use std::ops::Range;
use threads::each;
use weights::Block;

/// Fewer images do not pay for a task's pass over the weights; more leave the cache.
const CHUNK_ROWS: Range<usize> = 32..256;
/// With convolutions, a chunk has at most this many images, and about this many values in all its layers.
const IMAGE_CHUNK: [usize; 2] = [64, 1 << 24];

pub struct CpuEngine {
    data: Data,
    level: Level,
    image_layers: Option<ImageLayers>,
    dense: DenseLayers,
    most_rows: usize,
    /// A slab's images, if they are augmented.
    augmented: Option<Images>,
    order: Vec<usize>,
    scores: Vec<ImageScore>,
    work: Work,
}

/// What the phases of a step hand on. It is kept for its memory.
#[derive(Default)]
struct Work {
    band_sums: [Vec<BandSums>; 2],
    chunks: Vec<Chunk>,
    blocks: Vec<Block>,
    feature_blocks: Vec<FeatureBlock>,
    /// Each parameter's last gradient, whose memory is reused once the optimizer has let go of it.
    gradients: Vec<Floats>,
}

/// The most images that one thread has in hand.
pub fn chunk_rows(architecture: &Architecture) -> usize {
    match architecture.image_and_dense_layers().0.iter().map(|own| own.output.len()).sum::<usize>()
    {
        0 => CHUNK_ROWS.end,
        values => (IMAGE_CHUNK[1] / values).clamp(1, IMAGE_CHUNK[0]).next_multiple_of(GROUP),
    }
}

impl CpuEngine {
    /// `level` is the instruction set to use.
    pub fn new(
        data: Data,
        architecture: &Architecture,
        task: Task,
        augment: bool,
        level: Level,
    ) -> Self {
        Self {
            image_layers: ImageLayers::new(architecture, level),
            dense: DenseLayers::new(architecture, task),
            most_rows: chunk_rows(architecture),
            augmented: augment.then(|| data.images.select(0..0)),
            data,
            level,
            order: Vec::new(),
            scores: Vec::new(),
            work: Work::default(),
        }
    }

    /// With a `key` it trains, and without one it only scores.
    fn run(&mut self, network: &Network, positions: Range<usize>, key: Option<u32>) {
        let (threads, work) = (rayon::current_num_threads(), &mut self.work);
        if key.is_some() && work.gradients.is_empty() {
            work.blocks = Block::cover(&self.dense.widths, self.image_layers.is_none(), threads);
            work.feature_blocks.resize_with(threads, FeatureBlock::default);
            work.gradients = network.tensors().map(|own| Floats::zeros(own.shape())).collect();
        }
        let parameters = Vec::from_iter(network.tensors().map(Floats::of));
        let dense = &parameters[parameters.len() - 2 * (self.dense.widths.len() - 1)..];
        let share = positions.len().div_ceil(threads);
        let rows = match &mut self.image_layers {
            Some(layers) => {
                layers.load(self.level, &parameters, key.is_some());
                share.next_multiple_of(GROUP)
            }
            None => share.next_multiple_of(LANES).max(CHUNK_ROWS.start),
        };
        let rows = rows.min(self.most_rows);

        // A large batch goes through in slabs, so that memory does not grow with it.
        for slab in pieces(positions.clone(), rows * threads) {
            let (place, mut in_turn) = (slab.start - positions.start, Vec::new());
            let (mut images, mut order) = (&*self.data.images, &self.order[slab.start..]);
            if let (Some(augmented), Some(key)) = (&mut self.augmented, key) {
                augment_slab(images, &order[..slab.len()], key, place, rows, augmented);
                in_turn.extend(0..slab.len());
                (images, order) = (augmented, &in_turn);
            }
            let batch = Batch {
                level: self.level,
                data: &self.data,
                images,
                image_layers: self.image_layers.as_ref(),
                dense: &self.dense,
                weights: dense.iter().step_by(2).map(Floats::values).collect(),
                biases: dense[1..].iter().step_by(2).map(Floats::values).collect(),
                share: key.map(|_| 1.0 / positions.len() as f32),
                key,
            };
            let count = work.run_chunks(&batch, order, rows, place, &mut self.scores[slab.clone()]);
            if key.is_none() {
                continue;
            }
            work.add_dense_gradients(&batch, count, [place == 0, slab.end == positions.end]);
            if let Some(layers) = &mut self.image_layers {
                let chunks = Vec::from_iter(work.chunks[..count].iter().map(|chunk| &chunk.image));
                let (filters, dense) = work
                    .gradients
                    .as_chunks_mut()
                    .0
                    .split_at_mut((parameters.len() - dense.len()) / 2);
                layers.flatten.add_gradients(
                    self.level,
                    &mut work.feature_blocks,
                    &chunks,
                    place == 0,
                    &mut dense[0],
                );
                layers.sum_gradients(self.level, &chunks, place == 0, filters);
            }
        }
    }
}

/// The `images` of `order`, which start at `place` in their batch, so many `rows` to a task.
fn augment_slab(
    images: &Images,
    order: &[usize],
    key: u32,
    place: usize,
    rows: usize,
    augmented: &mut Images,
) {
    augmented.labels.clear();
    augmented.labels.extend(order.iter().map(|&image| images.labels[image]));
    augmented.pixels.resize(order.len() * images.area(), 0);
    let mut tasks = Vec::from_iter(
        augmented.pixels.chunks_mut(rows * images.area()).zip(pieces(0..order.len(), rows)),
    );
    each(&mut tasks, |(pixels, part)| {
        for (changed, at) in pixels.chunks_mut(images.area()).zip(part.clone()) {
            augment(images.image(order[at]), images.size, key, place + at, changed);
        }
    });
}

impl Work {
    /// The first two phases, for as many images of `order` as there are `scores`. Gives the number of chunks.
    fn run_chunks(
        &mut self,
        batch: &Batch,
        order: &[usize],
        rows: usize,
        place: usize,
        scores: &mut [ImageScore],
    ) -> usize {
        let (parts, count) = (pieces(0..scores.len(), rows), scores.len().div_ceil(rows));
        if self.chunks.len() < count {
            self.chunks.resize_with(count, Chunk::default);
            self.band_sums.iter_mut().for_each(|own| own.resize_with(count, BandSums::default));
        }
        if batch.image_layers.is_none() {
            // The bands take turns, so that a thread's share lies in one of them.
            let [top, bottom] = &mut self.band_sums;
            let mut tasks = Vec::with_capacity(2 * count);
            for ((top, bottom), part) in top.iter_mut().zip(bottom).zip(parts.clone()) {
                let band_sums = [top, bottom].into_iter().zip(bands(batch.dense.widths[0]));
                tasks.extend(band_sums.map(|(sums, band)| (sums, band, part.clone())));
            }
            each(&mut tasks, |(sums, band, part)| {
                sums.run(batch, band, &order[part.start..], part.len())
            });
        }
        let mut tasks =
            Vec::from_iter(self.chunks.iter_mut().zip(parts).zip(scores.chunks_mut(rows)));
        each(&mut tasks, |((chunk, part), scores)| {
            let band_sums = self.band_sums.each_ref().map(|own| &own[part.start / rows]);
            chunk.run(batch, &order[part.clone()], place + part.start, band_sums, scores);
        });
        count
    }

    /// The third phase, for a slab that may be its batch's `first` or `last`.
    fn add_dense_gradients(&mut self, batch: &Batch, count: usize, [first, last]: [bool; 2]) {
        let (chunks, band_sums) =
            (&self.chunks[..count], self.band_sums.each_ref().map(|own| &own[..count]));
        let mut tasks = Block::with_outputs(
            &mut self.blocks,
            self.gradients.as_chunks_mut().0,
            &batch.dense.widths,
        );
        each(&mut tasks, |(block, output)| {
            block.add(batch, chunks, band_sums, first);
            if last {
                block.write(batch, output);
            }
        });
    }
}

impl Gradients for CpuEngine {
    fn begin(&mut self, order: Vec<usize>) {
        self.scores.resize(order.len(), ImageScore::default());
        self.order = order;
    }

    fn gradients(&mut self, network: &Network, batch: Range<usize>, key: u32) -> Vec<Tensor<2>> {
        self.run(network, batch, Some(key));
        self.work.gradients.iter().cloned().map(Floats::into_tensor).collect()
    }

    fn score(&mut self, network: &Network, positions: Range<usize>) {
        self.run(network, positions, None);
    }

    fn scores(&mut self) -> Result<&[ImageScore]> {
        Ok(&self.scores)
    }
}
