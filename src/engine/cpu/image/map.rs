//! Feature maps: a layer's values for one image, with each place's channels together.

use crate::engine::cpu::batch::Batch;
use crate::engine::cpu::math;
use crate::engine::cpu::matrix::{PANEL, Row};
use crate::model::Activation;
use fearless_simd::{Level, dispatch, prelude::*};

/// Floats that start on a cache line.
#[derive(Clone, Default)]
pub struct Buffer {
    pub rows: Vec<Row>,
    len: usize,
}

impl Buffer {
    /// For a caller that overwrites them. It never gives memory back.
    pub fn sized(&mut self, len: usize) -> &mut [f32] {
        self.rows.resize((len.div_ceil(PANEL) + 1).max(self.rows.len()), Row::default());
        self.len = len;
        self
    }

    pub fn zeroed(&mut self, len: usize) -> &mut [f32] {
        self.sized(len).fill(0.0);
        self
    }

    /// Its floats, and at least a vector of leftovers.
    pub fn with_spare(&self) -> &[f32] {
        bytemuck::cast_slice(&self.rows)
    }

    /// Its floats, and leftovers that fill up the last row.
    pub fn as_rows(&mut self) -> &mut [Row] {
        &mut self.rows[..self.len.div_ceil(PANEL)]
    }
}

impl std::ops::Deref for Buffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.rows)[..self.len]
    }
}

impl std::ops::DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.rows)[..self.len]
    }
}

/// The shape of a feature map.
#[derive(Clone, Copy)]
pub struct Grid {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    /// The floats from one place to the next: the channels, filled up to whole vectors.
    pub pitch: usize,
}

impl Grid {
    pub fn places(self) -> usize {
        self.height * self.width
    }

    pub fn len(self) -> usize {
        self.places() * self.pitch
    }

    /// Where a place's channels start.
    pub fn at(self, row: usize, column: usize) -> usize {
        (row * self.width + column) * self.pitch
    }

    /// Where each place of a window of this size starts, row by row, from its first.
    pub fn window(self, height: usize, width: usize) -> impl Iterator<Item = usize> + Clone {
        (0..height).flat_map(move |row| (0..width).map(move |column| self.at(row, column)))
    }
}

#[derive(Clone, Default)]
pub struct FeatureMap {
    pub values: Buffer,
    /// For each place, whether it sees only background. All such places have the same values.
    pub blank: Vec<bool>,
    /// After pooling, which place of its window each value came from.
    pub winners: Buffer,
}

impl FeatureMap {
    /// Takes one image's standardised pixels.
    pub fn read(&mut self, batch: &Batch, image: usize, grid: Grid) {
        let (pixels, (scale, shift)) =
            (batch.images.image(image), batch.data.normalization.scale_and_shift());
        let values = self.values.sized(grid.len());
        self.blank.resize(pixels.len(), false);
        dispatch!(batch.level, _simd => {
            self.blank.iter_mut().zip(pixels).for_each(|(blank, &pixel)| *blank = pixel == 0);
            let standardise = |(value, &pixel): (&mut f32, &u8)| *value = scale * f32::from(pixel) + shift;
            if grid.pitch == 1 {
                values.iter_mut().zip(pixels).for_each(standardise);
            } else {
                values.iter_mut().step_by(grid.pitch).zip(pixels).for_each(standardise);
            }
        });
    }

    pub fn activate(&mut self, level: Level, activation: Option<Activation>) {
        if let Some(activation) = activation {
            math::activate_all(level, self.values.as_rows(), activation);
        }
    }

    /// Marks as blank each place of `grid` whose whole window of `input` is.
    pub fn find_blanks(
        &mut self,
        input: &Self,
        [from, grid]: [Grid; 2],
        window: usize,
        stride: usize,
    ) {
        const AT_ONCE: usize = 32;
        // Each place is true if it and the one `shift` on are. Doubling the shifts soon covers the window.
        let (blank, len) = (&mut self.blank, from.places());
        blank.clone_from(&input.blank);
        blank.resize(len + window * from.width + AT_ONCE, false);
        for step in [1, from.width] {
            let mut covered = 1;
            while covered < window {
                let shift = covered.min(window - covered);
                for at in (0..len).step_by(AT_ONCE) {
                    let ahead: [bool; AT_ONCE] =
                        *blank[at + shift * step..].first_chunk().expect("there is room");
                    blank[at..at + AT_ONCE]
                        .iter_mut()
                        .zip(ahead)
                        .for_each(|(all, own)| *all &= own);
                }
                covered += shift;
            }
        }
        // What wraps around the end of a row is not picked.
        for row in 0..grid.height {
            for column in 0..grid.width {
                blank[row * grid.width + column] = blank[stride * (row * from.width + column)];
            }
        }
        blank.truncate(grid.places());
    }
}

/// Gives the numbers of the places that have to be worked out, and of those that equal the last of them.
pub fn distinct<'a>(blank: &[bool], order: &'a mut Vec<u32>) -> (&'a [u32], &'a [u32]) {
    order.resize(blank.len(), 0);
    let (mut inked, mut last) = (0, blank.len().wrapping_sub(1));
    // Each is written to both ends, which spares a branch that cannot be guessed.
    for (place, &is_blank) in blank.iter().enumerate() {
        (order[inked], order[last]) = (place as u32, place as u32);
        inked += usize::from(!is_blank);
        last = last.wrapping_sub(is_blank.into());
    }
    order.split_at(blank.len().min(inked + 1))
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..at + S::f32s::LEN])
}

#[inline(always)]
pub fn store<S: Simd>(_: S, vector: S::f32s, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..at + S::f32s::LEN]);
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> S::f32s {
    S::f32s::splat(simd, value)
}

/// The start of each vector in `len` floats.
#[inline(always)]
pub fn vectors<S: Simd>(_: S, len: usize) -> impl Iterator<Item = usize> {
    (0..len / S::f32s::LEN).map(|vector| vector * S::f32s::LEN)
}
