//! Dropout on feature maps.

use super::map::{FeatureMap, Grid};
use super::{Deltas, ImageLayer, Pass};
use crate::random::Dropout;
use fearless_simd::dispatch;

pub struct DropOut {
    rate: f64,
    number: usize,
    /// For each value, its index in PyTorch's order, which its mask goes by.
    units: Vec<u32>,
}

impl DropOut {
    pub fn new(grid: Grid, rate: f64, number: usize) -> Self {
        let unit = |at: usize| (at % grid.pitch * grid.places() + at / grid.pitch) as u32;
        Self { rate, number, units: (0..grid.len()).map(unit).collect() }
    }

    fn apply(&self, pass: &Pass, values: &mut [f32]) {
        let Some(dropout) = pass.key.and_then(|key| Dropout::new(self.rate, key)) else { return };
        let mask = dropout.mask(self.number, pass.image);
        dispatch!(pass.level, _simd => for (value, &unit) in values.iter_mut().zip(&self.units) {
            *value *= mask(unit as usize);
        });
    }
}

impl ImageLayer for DropOut {
    fn forward(&self, pass: &mut Pass, input: &FeatureMap, output: &mut FeatureMap) {
        output.blank.clear();
        output.blank.extend(input.blank.iter().map(|blank| blank & pass.key.is_none()));
        output.values.sized(input.values.len()).copy_from_slice(&input.values);
        self.apply(pass, &mut output.values);
    }

    fn backward(&self, pass: &mut Pass, _: &[FeatureMap; 2], deltas: &mut Deltas, _: &mut [f32]) {
        self.apply(pass, &mut deltas.values);
    }
}
