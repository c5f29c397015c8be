//! The first phase of a step: half of the pixels of a chunk of images, times their weights.
//!
//! On two threads, each keeps one half of the first layer to itself through all the phases and the
//! update. Only the images' sums and deltas, a third as many numbers, pass between the cores.

use super::batch::Batch;
use super::matrix::{Matrix, PANEL, Row, panels};
use super::nonzero::{NonzeroMask, QUAD};
use super::sparse::{Forward, Product};
use std::ops::Range;

/// The top and the bottom of an image of `area` pixels. Any number of threads sums them apart.
pub fn bands(area: usize) -> [Range<usize>; 2] {
    let middle = area.div_ceil(QUAD) / 2 * QUAD;
    [0..middle, middle..area]
}

/// One band of one chunk.
#[derive(Default)]
// Neighbours belong to other threads, and must share no cache line.
#[repr(align(128))]
pub struct BandSums {
    pub nonzero: NonzeroMask,
    /// `p·W` over the band, [image, unit].
    pub sums: Matrix,
    /// `colsum(W)` over the band, by panel.
    pub column_sums: Vec<Row>,
}

impl BandSums {
    /// Takes the first `count` images of `order`.
    pub fn run(&mut self, batch: &Batch, band: &Range<usize>, order: &[usize], count: usize) {
        let width = batch.dense.widths[1];
        self.nonzero.read(batch.level, batch.images, order, count, band);
        self.sums.reset(count, width);
        self.column_sums.clear();
        self.column_sums.resize(width.div_ceil(PANEL), Row::default());
        for (panel, columns) in panels(width) {
            Forward {
                nonzero: &self.nonzero,
                weights: &batch.weights[0][band.start * width..],
                stride: width,
                columns,
                sums: self.sums.panel_mut(panel),
                column_sums: &mut self.column_sums[panel],
            }
            .run(batch.level);
        }
    }
}
