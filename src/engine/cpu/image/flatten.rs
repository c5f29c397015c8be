//! The first dense layer's products, over the values of the last feature map that are not zero.
//!
//! Each is a sum of rows of a table, which is packed a strip of columns at a time to fit the cache.

use super::ImageChunk;
use super::lists::{Buckets, Entry, Nonzeros};
use super::map::{Buffer, Grid, load, splat, store};
use crate::engine::cpu::batch::Batch;
use crate::engine::cpu::matrix::{LANES, Matrix, pack, padded, panels, prefetch};
use crate::engine::cpu::threads::each;
use crate::engine::gradients::pieces;
use fearless_simd::{Level, dispatch, prelude::*};
use gradrace_optim::flex::Floats;
use std::ops::Range;

/// The floats of a table of weights, which fits the first cache.
const TABLE: usize = 7 << 10;
/// The features whose lists of images are made at once.
const LISTED: usize = 128;
/// The floats of the widest strip.
const WIDEST: usize = 128;

pub struct Flatten {
    grid: Grid,
    width: usize,
    /// The vectors of a strip, and its floats.
    vectors: usize,
    strip: usize,
    /// The width in whole strips.
    pitch: usize,
    skips_zeros: bool,
    places: Vec<u32>,
}

/// Calls a kernel that is generic over the instruction set and the vectors of `$layer`'s strips.
macro_rules! in_strips {
    ($level:expr, $layer:expr, $own:ident.$kernel:ident($($argument:expr),*)) => {
        match $layer.vectors {
            2 => dispatch!($level, simd => $own.$kernel::<_, 2>(simd, $($argument),*)),
            _ => dispatch!($level, simd => $own.$kernel::<_, 8>(simd, $($argument),*)),
        }
    };
}

/// The features of a chunk's images, one image after another.
#[derive(Default)]
pub struct Features {
    /// An entry's row is its offset in the feature map.
    nonzeros: Nonzeros,
    /// One for each entry.
    deltas: Vec<f32>,
    /// [image][unit]: the layer's sums, and then their deltas.
    units: Buffer,
    table: Buffer,
    /// A vector for each entry at some places: its delta over the strips so far.
    partial: Buffer,
}

impl Features {
    pub fn clear(&mut self) {
        self.nonzeros.clear();
    }

    pub fn push(&mut self, level: Level, layer: &Flatten, values: &[f32]) {
        let Flatten { grid, places, skips_zeros, .. } = layer;
        dispatch!(level, simd => self.nonzeros.extend(simd, (values, *grid), places, !skips_zeros, #[inline(always)] |place, _, channels| {
            [channels + (place * grid.pitch) as u32; 2]
        }));
    }

    /// Those of `image` that are at these `places`.
    #[inline(always)]
    fn at(&self, layer: &Flatten, image: usize, places: &Range<usize>) -> Range<usize> {
        let starts = &self.nonzeros.starts[image * layer.places.len()..];
        starts[places.start]..starts[places.end]
    }

    pub fn take_deltas(&mut self, layer: &Flatten, deltas: &Matrix) {
        let units = self.units.zeroed(deltas.rows() * layer.pitch);
        for (panel, columns) in panels(layer.width) {
            for (units, row) in units.chunks_mut(layer.pitch).zip(deltas.panel(panel)) {
                units[columns.clone()].copy_from_slice(&row.0[..columns.len()]);
            }
        }
    }

    /// Gives the deltas of one image's last feature map.
    pub fn spread_deltas(&self, layer: &Flatten, image: usize, deltas: &mut Buffer) {
        let (deltas, own) =
            (deltas.zeroed(layer.grid.len()), self.at(layer, image, &(0..layer.places.len())));
        for (entry, &delta) in self.nonzeros.entries[own.clone()].iter().zip(&self.deltas[own]) {
            deltas[entry.row as usize] = delta;
        }
    }
}

/// A task's working memory for the weight's gradient at some places.
#[derive(Default)]
#[repr(align(128))]
pub struct FeatureBlock {
    /// [strip][image][unit], for all the chunks.
    deltas: Buffer,
    by_feature: Buckets,
}

/// A strip of `values`, filled up with zeros if they end early.
#[inline(always)]
fn load_strip<S: Simd, const N: usize>(simd: S, values: &[f32]) -> [S::f32s; N] {
    let (mut strip, lanes) = ([splat(simd, 0.0); N], S::f32s::LEN);
    let values = match values.get(..N * lanes) {
        Some(whole) => whole,
        None => &padded::<_, WIDEST>(values)[..N * lanes],
    };
    for (index, vector) in strip.iter_mut().enumerate() {
        *vector = load(simd, values, index * lanes);
    }
    strip
}

/// As much of `strip` as `values` have room for.
#[inline(always)]
fn store_strip<S: Simd, const N: usize>(simd: S, strip: [S::f32s; N], values: &mut [f32]) {
    let lanes = S::f32s::LEN;
    let (len, mut spare) = (values.len(), None);
    let whole = match values.get_mut(..N * lanes) {
        Some(whole) => whole,
        None => &mut spare.insert([0.0; WIDEST])[..N * lanes],
    };
    for (index, &vector) in strip.iter().enumerate() {
        store(simd, vector, whole, index * lanes);
    }
    if let Some(spare) = &spare {
        values.copy_from_slice(&spare[..len]);
    }
}

/// Row `row` of a table.
#[inline(always)]
fn row_of<S: Simd, const N: usize>(simd: S, table: &[f32], row: usize) -> [S::f32s; N] {
    let len = N * S::f32s::LEN;
    load_strip(simd, &table[row * len..row * len + len])
}

/// `sums + Σ value · table[row - first]` over the `entries`.
#[inline(always)]
fn add_rows<S: Simd, const N: usize>(
    simd: S,
    mut sums: [S::f32s; N],
    entries: &[Entry],
    table: &[f32],
    first: usize,
) -> [S::f32s; N] {
    for &Entry { row, value } in entries {
        for (sum, part) in sums.iter_mut().zip(&row_of::<S, N>(simd, table, row as usize - first)) {
            *sum = part.mul_add(value, *sum);
        }
    }
    sums
}

impl Flatten {
    pub fn new(grid: Grid, width: usize, lanes: usize, skips_zeros: bool) -> Self {
        let vectors = if width > 4 * lanes { 8 } else { 2 };
        let (strip, places) = (vectors * lanes, (0..grid.places() as u32).collect());
        Self {
            grid,
            width,
            vectors,
            strip,
            pitch: width.next_multiple_of(strip),
            skips_zeros,
            places,
        }
    }

    fn tables(&self) -> impl Iterator<Item = Range<usize>> {
        pieces(0..self.places.len(), (TABLE / (self.grid.channels * self.strip)).max(1))
    }

    /// Takes the weights of `places` from `column` on, with the rows in the feature map's order.
    #[inline(always)]
    fn pack<S: Simd, const N: usize>(
        &self,
        simd: S,
        weights: &[f32],
        places: &Range<usize>,
        column: usize,
        table: &mut Buffer,
    ) {
        let table = table.sized(places.len() * self.grid.pitch * self.strip);
        for channel in 0..self.grid.channels {
            for (index, place) in places.clone().enumerate() {
                // The weight has PyTorch's order. Past a row's end comes the next, which meets only zeros.
                let row = &weights[(channel * self.places.len() + place) * self.width + column..];
                // The next strip. The processor does not guess it, with so many rows so far apart.
                for line in (0..N * S::f32s::LEN).step_by(LANES) {
                    prefetch(row.as_ptr().wrapping_add(self.strip + line).cast());
                }
                store_strip::<S, N>(
                    simd,
                    load_strip(simd, row),
                    &mut table[(index * self.grid.pitch + channel) * self.strip..],
                );
            }
        }
    }

    pub fn forward(&self, batch: &Batch, features: &mut Features, count: usize, sums: &mut Matrix) {
        features.units.zeroed(count * self.pitch);
        in_strips!(batch.level, self, self.multiply(batch.weights[0], features, count));
        sums.reshape(count, self.width);
        for (panel, columns) in panels(self.width) {
            pack(batch.level, sums.panel_mut(panel), &features.units, self.pitch, columns);
        }
    }

    #[inline(always)]
    fn multiply<S: Simd, const N: usize>(
        &self,
        simd: S,
        weights: &[f32],
        features: &mut Features,
        count: usize,
    ) {
        for places in self.tables() {
            for column in (0..self.pitch).step_by(self.strip) {
                self.pack::<S, N>(simd, weights, &places, column, &mut features.table);
                for image in 0..count {
                    let entries = &features.nonzeros.entries[features.at(self, image, &places)];
                    let units =
                        &mut features.units[image * self.pitch + column..][..N * S::f32s::LEN];
                    let sums = add_rows::<S, N>(
                        simd,
                        load_strip(simd, units),
                        entries,
                        &features.table,
                        places.start * self.grid.pitch,
                    );
                    store_strip(simd, sums, units);
                }
            }
        }
    }

    /// Finds the features' deltas.
    pub fn backward(&self, batch: &Batch, features: &mut Features, count: usize) {
        features.deltas.resize(features.nonzeros.len(), 0.0);
        in_strips!(batch.level, self, self.multiply_back(batch.weights[0], features, count));
    }

    #[inline(always)]
    fn multiply_back<S: Simd, const N: usize>(
        &self,
        simd: S,
        weights: &[f32],
        features: &mut Features,
        count: usize,
    ) {
        let lanes = S::f32s::LEN;
        for places in self.tables() {
            let first = places.start * self.grid.pitch;
            features.partial.sized(count * places.len() * self.grid.channels * lanes);
            for column in (0..self.pitch).step_by(self.strip) {
                self.pack::<S, N>(simd, weights, &places, column, &mut features.table);
                let (mut done, is_last) = (0, column + self.strip == self.pitch);
                for image in 0..count {
                    let own = features.at(self, image, &places);
                    let units = load_strip::<S, N>(
                        simd,
                        &features.units[image * self.pitch + column..][..N * lanes],
                    );
                    let (table, partial) = (
                        &features.table[..],
                        features.partial[done * lanes..].chunks_exact_mut(lanes),
                    );
                    done += own.len();
                    for ((entry, delta), partial) in features.nonzeros.entries[own.clone()]
                        .iter()
                        .zip(&mut features.deltas[own])
                        .zip(partial)
                    {
                        let row = row_of::<S, N>(simd, table, entry.row as usize - first);
                        let mut sums = [
                            if column == 0 { splat(simd, 0.0) } else { load(simd, partial, 0) },
                            splat(simd, 0.0),
                        ];
                        for vector in 0..N {
                            sums[vector % 2] = row[vector].mul_add(units[vector], sums[vector % 2]);
                        }
                        if is_last {
                            *delta = (sums[0] + sums[1]).reduce_sum();
                        } else {
                            store(simd, sums[0] + sums[1], partial, 0);
                        }
                    }
                }
            }
        }
    }

    /// Adds the `chunks`' images to the gradients of the weight and the bias, which start again if `first`.
    pub fn add_gradients(
        &self,
        level: Level,
        blocks: &mut [FeatureBlock],
        chunks: &[&ImageChunk],
        first: bool,
        [weight, bias]: &mut [Floats; 2],
    ) {
        let (places, bias) = (self.places.len(), bias.values_mut());
        let share = places.div_ceil(blocks.len());
        let mut tasks = Vec::from_iter(
            blocks.iter_mut().zip(pieces(0..places, share)).map(|own| (own, Vec::new())),
        );
        for channel in weight.values_mut().chunks_mut(places * self.width) {
            tasks
                .iter_mut()
                .zip(channel.chunks_mut(share * self.width))
                .for_each(|(task, rows)| task.1.push(rows));
        }
        each(&mut tasks, |((block, places), rows)| {
            in_strips!(level, self, block.add(self, chunks, places, rows, first))
        });
        if first {
            bias.fill(0.0);
        }
        let deltas = &blocks[0].deltas;
        for (bias, strip) in
            bias.chunks_mut(self.strip).zip(deltas.chunks(deltas.len() / self.pitch * self.strip))
        {
            strip
                .chunks(self.strip)
                .for_each(|own| bias.iter_mut().zip(own).for_each(|(sum, delta)| *sum += delta));
        }
    }
}

impl FeatureBlock {
    /// `rows` has, for each channel, the gradient's rows for these `places`.
    #[inline(always)]
    fn add<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        layer: &Flatten,
        chunks: &[&ImageChunk],
        places: &Range<usize>,
        rows: &mut [&mut [f32]],
        first: bool,
    ) {
        let Flatten { grid, width, pitch, strip, .. } = *layer;
        let images = || {
            chunks.iter().flat_map(|chunk| (0..chunk.count).map(|image| (&chunk.features, image)))
        };
        let count = images().count();
        let deltas = self.deltas.sized(count * pitch);
        for (index, (features, image)) in images().enumerate() {
            for column in (0..pitch).step_by(strip) {
                let own = load_strip::<S, N>(simd, &features.units[image * pitch + column..]);
                store_strip(simd, own, &mut deltas[column * count + index * strip..]);
            }
        }
        for listed in pieces(places.clone(), LISTED.div_ceil(grid.pitch)) {
            self.by_feature.reset(listed.len() * grid.pitch, count);
            for ((features, image), row) in images().zip(0..) {
                let entries = features.nonzeros.entries[features.at(layer, image, &listed)].iter();
                self.by_feature.extend(entries.map(|own| {
                    (own.row as usize - listed.start * grid.pitch, Entry { row, ..*own })
                }));
            }
            for (table, columns) in deltas.chunks(count * strip).zip(pieces(0..width, strip)) {
                for (channel, rows) in rows.iter_mut().enumerate() {
                    for (index, place) in listed.clone().enumerate() {
                        let row = &mut rows[(place - places.start) * width..][columns.clone()];
                        let sums =
                            if first { [splat(simd, 0.0); N] } else { load_strip(simd, row) };
                        store_strip(
                            simd,
                            add_rows(
                                simd,
                                sums,
                                self.by_feature.get(index * grid.pitch + channel),
                                table,
                                0,
                            ),
                            row,
                        );
                    }
                }
            }
        }
    }
}
