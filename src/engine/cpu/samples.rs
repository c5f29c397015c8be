//! The second phase of a step: a chunk of images through the rest of the network, and its deltas back.

use super::bands::BandSums;
use super::batch::Batch;
use super::dense;
use super::image::ImageChunk;
use super::math;
use super::matrix::{Matrix, PANEL, Row, pack, panels};
use super::transpose::pack_transposed;
use crate::engine::ImageScore;
use crate::task::Task;
use fearless_simd::dispatch;

/// One task's working memory, and what the third phase reads.
#[derive(Default)]
// Neighbours belong to other threads, and must share no cache line.
#[repr(align(128))]
pub struct Chunk {
    /// Each hidden layer's outputs, [image, unit].
    pub outputs: Vec<Matrix>,
    /// The loss's gradient at each layer's sums, [image, unit].
    pub deltas: Vec<Matrix>,
    /// The weights in use, packed.
    table: Vec<Row>,
    classes: Vec<usize>,
    pub image: ImageChunk,
}

impl Chunk {
    /// Scores `images`, which start at `place` in their batch. When training it also finds the deltas.
    pub fn run(
        &mut self,
        batch: &Batch,
        images: &[usize],
        place: usize,
        band_sums: [&BandSums; 2],
        scores: &mut [ImageScore],
    ) {
        let last = batch.weights.len() - 1;
        self.outputs.resize_with(last + 1, Matrix::default);
        self.deltas.resize_with(last + 1, Matrix::default);
        self.table.resize(PANEL, Row::default());

        match batch.image_layers {
            Some(layers) => {
                self.image.forward(batch, layers, images, place, &mut self.outputs[0]);
                self.add_bias_and_activate(batch, 0);
            }
            None => self.first_layer(batch, band_sums),
        }
        for layer in 1..=last {
            drop_some(batch, &mut self.outputs[layer - 1], layer - 1, place);
            self.dense_layer(batch, layer);
        }
        // The logits turn into their own deltas.
        std::mem::swap(&mut self.outputs[last], &mut self.deltas[last]);
        let (logits, width) = (&mut self.deltas[last], batch.dense.widths[last + 1]);
        match batch.dense.task {
            Task::Classify => {
                self.classes.clear();
                let class_of = |&image: &usize| {
                    usize::from(batch.images.labels[image] - batch.data.classes.first)
                };
                self.classes.extend(images.iter().map(class_of));
                math::cross_entropy(batch.level, logits, width, &self.classes, scores, batch.share);
            }
            Task::Autoencoder => {
                let wanted = images.iter().map(|&image| batch.images.image(image));
                math::binary_cross_entropy(batch.level, logits, wanted, scores, batch.share);
            }
        }
        if batch.share.is_some() {
            for layer in (1..=last).rev() {
                self.back_through(batch, layer);
                drop_some(batch, &mut self.deltas[layer - 1], layer - 1, place);
            }
            if let Some(layers) = batch.image_layers {
                self.image.backward(batch, layers, place, &self.deltas[0]);
            }
        }
    }

    fn first_layer(&mut self, batch: &Batch, [top, bottom]: [&BandSums; 2]) {
        let (output, width) = (&mut self.outputs[0], batch.dense.widths[1]);
        output.reshape(top.sums.rows(), width);
        dispatch!(batch.level, simd => for ((sum, top), bottom) in output.cells.iter_mut().zip(&top.sums.cells).zip(&bottom.sums.cells) {
            *sum = *top;
            sum.add(simd, bottom);
        });
        let (scale, shift) = batch.data.normalization.scale_and_shift();
        for (panel, columns) in panels(width) {
            let (mut offset, column_sums) = (
                Row::default(),
                [top, bottom].map(|sums_of_band| &sums_of_band.column_sums[panel].0),
            );
            for (at, bias) in batch.biases[0][columns.clone()].iter().enumerate() {
                offset.0[at] = shift * (column_sums[0][at] + column_sums[1][at]) + bias;
            }
            math::activate(
                batch.level,
                output.panel_mut(panel),
                columns.len(),
                scale,
                &offset,
                batch.activation_after(0),
            );
        }
    }

    fn dense_layer(&mut self, batch: &Batch, layer: usize) {
        let (inputs, width) = (batch.dense.widths[layer], batch.dense.widths[layer + 1]);
        let (before, after) = self.outputs.split_at_mut(layer);
        let (input, output) = (&before[layer - 1], &mut after[0]);
        output.reshape(input.rows(), width);
        for (panel, columns) in panels(width) {
            for (input_panel, units) in panels(inputs) {
                let table = &mut self.table[..units.len()];
                pack(
                    batch.level,
                    table,
                    &batch.weights[layer][units.start * width..],
                    width,
                    columns.clone(),
                );
                dense::multiply_add::<false>(
                    batch.level,
                    output.panel_mut(panel),
                    input.panel(input_panel),
                    table,
                    columns.len(),
                    input_panel == 0,
                );
            }
        }
        self.add_bias_and_activate(batch, layer);
    }

    fn add_bias_and_activate(&mut self, batch: &Batch, layer: usize) {
        for (panel, columns) in panels(batch.dense.widths[layer + 1]) {
            let (mut bias, sums) = (Row::default(), self.outputs[layer].panel_mut(panel));
            bias.fill_from(&batch.biases[layer][columns.clone()], columns.len());
            math::activate(
                batch.level,
                sums,
                columns.len(),
                1.0,
                &bias,
                batch.activation_after(layer),
            );
        }
    }

    /// The deltas of the layer before `layer`.
    fn back_through(&mut self, batch: &Batch, layer: usize) {
        let (inputs, width) = (batch.dense.widths[layer], batch.dense.widths[layer + 1]);
        let (before, after) = self.deltas.split_at_mut(layer);
        let (earlier, later) = (&mut before[layer - 1], &after[0]);
        earlier.reshape(later.rows(), inputs);
        for (input_panel, units) in panels(inputs) {
            let deltas = earlier.panel_mut(input_panel);
            for (panel, columns) in panels(width) {
                pack_transposed(
                    batch.level,
                    &mut self.table,
                    batch.weights[layer],
                    width,
                    units.clone(),
                    columns.clone(),
                );
                dense::multiply_add::<false>(
                    batch.level,
                    deltas,
                    later.panel(panel),
                    &self.table[..columns.len()],
                    units.len(),
                    panel == 0,
                );
            }
            math::through_activation(
                batch.level,
                deltas,
                self.outputs[layer - 1].panel(input_panel),
                batch.dense.activation,
                batch.dropouts_after(layer - 1).map(|(dropout, _)| dropout.kept).product(),
            );
        }
    }
}

/// Multiplies hidden `layer`'s outputs or deltas by the step's masks, if it has any.
fn drop_some(batch: &Batch, matrix: &mut Matrix, layer: usize, place: usize) {
    for (dropout, number) in batch.dropouts_after(layer) {
        for (panel, units) in panels(batch.dense.widths[layer + 1]) {
            dispatch!(batch.level, _simd => for (row, image) in matrix.panel_mut(panel).iter_mut().zip(place..) {
                let mask = dropout.mask(number, image);
                for column in 0..PANEL {
                    row.0[column] *= mask(units.start + column);
                }
            });
        }
    }
}
