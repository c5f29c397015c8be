//! The first phase of a step: a chunk of images forward through the network, and its deltas back.

use super::matrix::{LANES, Matrix, PANEL, Row, add_rows, pack, panels};
use super::sparse::{Line, Lit, TILE};
use super::transpose::pack_transposed;
use super::{Step, dense, math};
use crate::kernels::pieces;

/// How the network did on one image.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub loss: f32,
    /// The probability of the predicted class.
    pub probability: f32,
    /// The network's largest output.
    pub predicted: u8,
    pub correct: bool,
}

/// One task's working memory, and what the second phase reads.
#[derive(Default)]
// Neighbours belong to other threads, and must share no cache line.
#[repr(align(128))]
pub struct Chunk {
    /// Each hidden layer's outputs, [image, unit].
    pub outputs: Vec<Matrix>,
    /// The loss's gradient at each layer's sums, [image, unit].
    pub deltas: Vec<Matrix>,
    /// For each run of [`TILE`] images, the images that light each pixel.
    pub lit_by_pixel: Vec<Lit>,
    lit_by_image: Lit,
    /// The weights in use, packed.
    table: Vec<Row>,
    classes: Vec<usize>,
}

impl Chunk {
    /// Scores `images`. With `share`, each image's part of the batch, it also finds the deltas.
    /// `upcoming` starts with the images that this chunk is likely to get next.
    pub fn run(
        &mut self,
        step: &Step,
        images: &[usize],
        upcoming: &[usize],
        outcomes: &mut [Outcome],
        share: Option<f32>,
    ) {
        let last = step.weights.len() - 1;
        self.outputs.resize_with(last + 1, Matrix::default);
        self.deltas.resize_with(last + 1, Matrix::default);
        self.table.resize(TILE.max(PANEL), Row::default());
        self.classes.clear();
        self.classes.extend(images.iter().map(|&image| step.data.class_of(image)));
        // [tile][image], with the last image repeated up to a multiple of 16.
        let padded = images.len().next_multiple_of(LANES);
        let mut lines = Vec::with_capacity(step.widths[0].div_ceil(TILE) * padded);
        for first in (0..step.widths[0]).step_by(TILE) {
            lines.extend(
                (0..padded).map(|row| step.pixels.line(images[row.min(images.len() - 1)], first)),
            );
        }

        self.first_layer(step, &lines, images.len(), upcoming);
        for layer in 1..=last {
            self.dense_layer(step, layer);
        }
        // The logits turn into their own deltas.
        std::mem::swap(&mut self.outputs[last], &mut self.deltas[last]);
        math::cross_entropy(
            step.level,
            &mut self.deltas[last],
            step.widths[last + 1],
            &self.classes,
            outcomes,
            share,
        );
        if share.is_some() {
            for layer in (1..=last).rev() {
                self.back_through(step, layer);
            }
            self.list_by_pixel(step, &lines, images.len());
        }
    }

    fn first_layer(&mut self, step: &Step, lines: &[&Line], rows: usize, upcoming: &[usize]) {
        let (area, width) = (step.widths[0], step.widths[1]);
        let output = &mut self.outputs[0];
        output.reset(rows, width);
        let mut column_sums = vec![Row::default(); width.div_ceil(PANEL)];
        let tiles = lines.chunks_exact(rows.next_multiple_of(LANES));
        for (lines, pixels) in tiles.zip(pieces(0..area, TILE)) {
            self.lit_by_image.list(step.level, &lines[..rows], pixels.len());
            let table = &mut self.table[..pixels.len()];
            for (panel, columns) in panels(width) {
                pack(
                    step.level,
                    table,
                    &step.weights[0][pixels.start * width..],
                    width,
                    columns.clone(),
                );
                add_rows(step.level, &mut column_sums[panel], table);
                let ahead =
                    step.pixels.ahead(if panel == 0 { upcoming } else { &[] }, pixels.start);
                self.lit_by_image.multiply_add::<false>(
                    step.level,
                    0,
                    output.panel_mut(panel),
                    table,
                    columns.len(),
                    ahead,
                );
            }
        }
        let (scale, shift) = step.data.normalization.scale_and_shift();
        for ((panel, columns), mut offset) in panels(width).zip(column_sums) {
            for (offset, bias) in offset.0.iter_mut().zip(&step.biases[0][columns.clone()]) {
                *offset = shift * *offset + bias;
            }
            math::activate(
                step.level,
                output.panel_mut(panel),
                columns.len(),
                scale,
                &offset,
                step.activation_after(0),
            );
        }
    }

    fn dense_layer(&mut self, step: &Step, layer: usize) {
        let (inputs, width) = (step.widths[layer], step.widths[layer + 1]);
        let (before, after) = self.outputs.split_at_mut(layer);
        let (input, output) = (&before[layer - 1], &mut after[0]);
        output.reset(input.rows(), width);
        for (panel, columns) in panels(width) {
            for (input_panel, units) in panels(inputs) {
                let table = &mut self.table[..units.len()];
                pack(
                    step.level,
                    table,
                    &step.weights[layer][units.start * width..],
                    width,
                    columns.clone(),
                );
                dense::multiply_add::<false>(
                    step.level,
                    output.panel_mut(panel),
                    input.panel(input_panel),
                    table,
                    columns.len(),
                );
            }
            let mut bias = Row::default();
            bias.fill_from(&step.biases[layer][columns.clone()], columns.len());
            math::activate(
                step.level,
                output.panel_mut(panel),
                columns.len(),
                1.0,
                &bias,
                step.activation_after(layer),
            );
        }
    }

    /// The deltas of the layer before `layer`.
    fn back_through(&mut self, step: &Step, layer: usize) {
        let (inputs, width) = (step.widths[layer], step.widths[layer + 1]);
        let (before, after) = self.deltas.split_at_mut(layer);
        let (earlier, later) = (&mut before[layer - 1], &after[0]);
        earlier.reset(later.rows(), inputs);
        for (input_panel, units) in panels(inputs) {
            let deltas = earlier.panel_mut(input_panel);
            for (panel, columns) in panels(width) {
                pack_transposed(
                    step.level,
                    &mut self.table,
                    step.weights[layer],
                    width,
                    units.clone(),
                    columns.clone(),
                );
                dense::multiply_add::<false>(
                    step.level,
                    deltas,
                    later.panel(panel),
                    &self.table[..columns.len()],
                    units.len(),
                );
            }
            math::through_activation(
                step.level,
                deltas,
                self.outputs[layer - 1].panel(input_panel),
                step.activation,
            );
        }
    }

    fn list_by_pixel(&mut self, step: &Step, lines: &[&Line], rows: usize) {
        let padded = rows.next_multiple_of(LANES);
        if self.lit_by_pixel.len() < padded.div_ceil(TILE) {
            self.lit_by_pixel.resize_with(padded.div_ceil(TILE), Lit::default);
        }
        for (lit, images) in self.lit_by_pixel.iter_mut().zip(pieces(0..padded, TILE)) {
            let tiles = lines.chunks_exact(padded).map(|tile| &tile[images.clone()]);
            lit.list_columns(
                step.level,
                tiles,
                rows.min(images.end) - images.start,
                step.widths[0],
            );
        }
    }
}

impl Step<'_> {
    fn activation_after(&self, layer: usize) -> Option<crate::kernels::Activation> {
        (layer + 1 < self.weights.len()).then_some(self.activation)
    }
}
