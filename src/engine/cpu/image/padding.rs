//! The zeros around the input of a `same` convolution.

use super::map::{FeatureMap, Grid};
use super::{Deltas, ImageLayer, Pass};

pub struct Padding {
    input: Grid,
    output: Grid,
    /// The rows above and the columns to the left. As in PyTorch, an even kernel's extra one is at the end.
    before: usize,
}

impl Padding {
    /// Changes `grid` from its input's to its output's.
    pub fn new(grid: &mut Grid, kernel: usize) -> Self {
        let input = *grid;
        *grid =
            Grid { height: input.height + kernel - 1, width: input.width + kernel - 1, ..input };
        Self { input, output: *grid, before: (kernel - 1) / 2 }
    }

    /// The place where each row of the input starts in the output.
    fn starts(&self) -> impl Iterator<Item = usize> {
        (self.before..).map(|row| row * self.output.width + self.before)
    }
}

impl ImageLayer for Padding {
    fn forward(&self, _: &mut Pass, input: &FeatureMap, output: &mut FeatureMap) {
        let (Grid { width, pitch, .. }, values) =
            (self.input, output.values.zeroed(self.output.len()));
        // Zeros are not what background gives.
        output.blank.clear();
        output.blank.resize(self.output.places(), false);
        for ((row, blank), start) in
            input.values.chunks(width * pitch).zip(input.blank.chunks(width)).zip(self.starts())
        {
            values[start * pitch..][..row.len()].copy_from_slice(row);
            output.blank[start..][..width].copy_from_slice(blank);
        }
    }

    fn backward(&self, _: &mut Pass, _: &[FeatureMap; 2], deltas: &mut Deltas, _: &mut [f32]) {
        let (Grid { width, pitch, .. }, (deltas, earlier)) =
            (self.input, deltas.replace(self.input.len()));
        for (row, start) in earlier.chunks_mut(width * pitch).zip(self.starts()) {
            row.copy_from_slice(&deltas[start * pitch..][..width * pitch]);
        }
    }
}
