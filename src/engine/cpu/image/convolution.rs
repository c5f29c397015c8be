//! A convolution with no padding, with its activation and any 2×2 pooling that follows.

use super::lists::{Buckets, Columns, Entry, Nonzeros};
use super::map::{Buffer, FeatureMap, Grid, distinct, load, splat, store, vectors};
use super::pooling::highest;
use super::product::{Offsets, Product};
use super::winograd::{self, Winograd};
use super::{Deltas, ImageLayer, Pass};

use crate::model::Activation;
use fearless_simd::{Level, dispatch, prelude::*};

/// The pooling windows whose sums are made at once. Their 72 places fill any of the product's blocks.
const WINDOWS: usize = 18;

#[derive(Clone, Copy)]
pub struct ConvolutionKind {
    pub channels: usize,
    pub kernel: usize,
    pub pools: bool,
    /// `None` leaves it to the pooling layer that follows.
    pub activation: Option<Activation>,
    /// The first one has one channel to read, and no deltas to pass back.
    pub is_first: bool,
}

pub struct Convolution {
    kind: ConvolutionKind,
    input: Grid,
    output: Grid,
    /// For each place of the output: where its first patch starts in the input, and where it does itself.
    places: Vec<Offsets>,
    /// Where the patches of a pooling window start, from the first.
    window: [u32; 4],
    /// For each row of the weight: where it reads in a patch, and where it starts in `weights`.
    taps: Vec<Offsets>,
    /// A row of a filter, in whole vectors.
    filter_pitch: usize,
    /// The rows of a filter with those of a patch, and the other way round.
    to_patch: Columns,
    to_filter: Columns,
    winograd: Option<Winograd>,

    /// [channel, row, column][output], as the parameter has them.
    weights: Buffer,
    /// [output][row][column, channel], for the backward pass.
    filters: Buffer,
    bias: Buffer,
    /// The batch's so far: the bias's, and then the weight's, laid out as `filters` or if it is dense as `weights`.
    gradient: Buffer,
}

/// A task's working memory.
#[derive(Default)]
pub struct Scratch {
    order: Vec<u32>,
    places: Vec<Offsets>,
    sums: Buffer,
    nonzeros: Nonzeros,
    lists: Buckets,
    winograd: winograd::Scratch,
}

impl Convolution {
    /// Changes `grid` from its input's to its output's.
    pub fn new(grid: &mut Grid, kind: ConvolutionKind, lanes: usize) -> Self {
        let (ConvolutionKind { channels, kernel, .. }, side) = (kind, 1 + usize::from(kind.pools));
        let (input, pitch) = (*grid, channels.next_multiple_of(lanes));
        let [height, width] = [input.height, input.width].map(|own| (own + 1 - kernel) / side);
        *grid = Grid { height, width, channels, pitch };
        let numbered = |(index, at): (usize, usize)| [at as u32, (index * pitch) as u32];
        let taps = (0..input.channels)
            .flat_map(|channel| input.window(kernel, kernel).map(move |at| at + channel));
        let filter_pitch = (kernel * input.pitch).next_multiple_of(lanes);
        let rows = input.window(kernel, 1).zip((0..).step_by(filter_pitch));
        Self {
            kind,
            input,
            output: *grid,
            places: input
                .window(height, width)
                .map(|at| at * side)
                .enumerate()
                .map(numbered)
                .collect(),
            window: [0, 1, 2, 3].map(|index| input.at(index / 2, index % 2) as u32),
            taps: taps.enumerate().map(numbered).collect(),
            filter_pitch,
            to_patch: Columns::new(
                rows.clone().map(|(patch, filter)| [filter, patch]),
                filter_pitch,
                lanes,
            ),
            to_filter: Columns::new(rows.map(Into::into), filter_pitch, lanes),
            winograd: Winograd::if_faster(input, *grid, kernel, side, lanes),
            weights: Buffer::default(),
            filters: Buffer::default(),
            bias: Buffer::default(),
            gradient: Buffer::default(),
        }
    }

    /// With one channel to read and no pooling, too few deltas are zero for lists to pay.
    fn has_dense_gradient(&self) -> bool {
        self.kind.is_first && !self.kind.pools && self.kind.activation.is_some()
    }

    fn filter_len(&self) -> usize {
        self.kind.kernel * self.filter_pitch
    }

    /// For each row of the weight, where it lies in a filter.
    fn places_in_filter(&self) -> Vec<usize> {
        let (kernel, Grid { channels, pitch, .. }) = (self.kind.kernel, self.input);
        let place = |row: usize| {
            row / kernel % kernel * self.filter_pitch
                + row % kernel * pitch
                + row / (kernel * kernel)
        };
        (0..channels * kernel * kernel).map(place).collect()
    }

    pub fn load(&mut self, level: Level, weight: &[f32], bias: &[f32], learn: bool) {
        let Grid { channels, pitch, .. } = self.output;
        self.bias.sized(pitch)[..channels].copy_from_slice(bias);
        for (padded, row) in self
            .weights
            .sized(self.taps.len() * pitch)
            .chunks_mut(pitch)
            .zip(weight.chunks(channels))
        {
            padded[..channels].copy_from_slice(row);
        }
        if let Some(winograd) = &mut self.winograd {
            winograd.load(level, &self.weights);
        }
        if learn && !self.kind.is_first {
            let (len, places) = (self.filter_len(), self.places_in_filter());
            for (output, filter) in self.filters.sized(channels * len).chunks_mut(len).enumerate() {
                places
                    .iter()
                    .zip(weight.chunks(channels))
                    .for_each(|(&at, row)| filter[at] = row[output]);
            }
        }
    }

    /// Adds `parts` to the batch's gradient, which starts again if `first`, and writes that out.
    pub fn sum_gradients(
        &mut self,
        level: Level,
        parts: &[&[f32]],
        first: bool,
        [weight, bias]: [&mut [f32]; 2],
    ) {
        let Grid { channels, pitch, .. } = self.output;
        if first {
            self.gradient.zeroed(self.gradient_len());
        }
        dispatch!(level, _simd => for part in parts {
            self.gradient.iter_mut().zip(*part).for_each(|(sum, own)| *sum += own);
        });
        bias.copy_from_slice(&self.gradient[..channels]);
        let (sums, len) = (&self.gradient[pitch..], self.filter_len());
        for (tap, (row, at)) in weight.chunks_mut(channels).zip(self.places_in_filter()).enumerate()
        {
            let (start, step) =
                if self.has_dense_gradient() { (tap * pitch, 1) } else { (at, len) };
            row.iter_mut()
                .zip(sums[start..].iter().step_by(step))
                .for_each(|(value, sum)| *value = *sum);
        }
    }

    /// The forward pass by plain sums of products, up to the activation.
    fn multiply(
        &self,
        level: Level,
        scratch: &mut Scratch,
        input: &[f32],
        output: &mut FeatureMap,
    ) {
        let (Scratch { order, places, sums, .. }, pitch) = (scratch, self.output.pitch);
        let (own, same) = distinct(&output.blank, order);
        let (values, winners) = (&mut output.values[..], &mut output.winners[..]);
        let product = |rows: &[Offsets], sums: &mut [f32]| {
            Product {
                left: input,
                right: &self.weights,
                rows,
                terms: &self.taps,
                width: pitch,
                start: Some(&self.bias),
            }
            .run(level, sums)
        };
        if self.kind.pools {
            let sums = sums.sized(4 * WINDOWS * pitch);
            for own in own.chunks(WINDOWS) {
                places.resize(4 * own.len(), [0; 2]);
                for ((rows, &place), first) in
                    places.as_chunks_mut::<4>().0.iter_mut().zip(own).zip((0..).step_by(4))
                {
                    let corner = self.places[place as usize][0];
                    *rows = std::array::from_fn(|index| {
                        [corner + self.window[index], ((first + index) * pitch) as u32]
                    });
                }
                product(places, sums);
                dispatch!(level, simd => for (sums, &place) in sums.chunks_exact(4 * pitch).zip(own) {
                    for at in vectors(simd, pitch) {
                        let four = [load(simd, sums, at), load(simd, sums, pitch + at), load(simd, sums, 2 * pitch + at), load(simd, sums, 3 * pitch + at)];
                        let [best, winner] = highest(simd, &four);
                        store(simd, best, values, place as usize * pitch + at);
                        store(simd, winner, winners, place as usize * pitch + at);
                    }
                });
            }
        } else {
            places.clear();
            places.extend(own.iter().map(|&place| self.places[place as usize]));
            product(places, values);
        }
        dispatch!(level, simd => for values in [values, winners].into_iter().filter(|own| !own.is_empty()) {
            for at in vectors(simd, pitch) {
                let background = load(simd, values, own[own.len() - 1] as usize * pitch + at);
                for &place in same {
                    store(simd, background, values, place as usize * pitch + at);
                }
            }
        });
    }

    /// Lists the `deltas` at `places` that are not zero. An entry's row is where its patch starts,
    /// and its key is four times its channel, plus its place in the pooling window.
    #[inline(always)]
    fn list<S: Simd>(
        &self,
        simd: S,
        nonzeros: &mut Nonzeros,
        deltas: &[f32],
        places: &[u32],
        winners: &[f32],
    ) {
        let [_, across, down, _] = self.window;
        nonzeros.clear();
        nonzeros.extend(
            simd,
            (deltas, self.output),
            places,
            false,
            #[inline(always)]
            |place, at, channels| {
                let winner =
                    if self.kind.pools { load(simd, winners, at) } else { splat(simd, 0.0) };
                let winner: S::u32s = winner.to_int::<S::i32s>().bitcast();
                [
                    (winner & 1) * across + (winner >> 1) * down + self.places[place][0],
                    (channels << 2) + winner,
                ]
            },
        );
    }

    /// Adds to the `earlier` deltas what each listed one passes back through its filter.
    fn pass_back(
        &self,
        level: Level,
        Scratch { nonzeros, lists, .. }: &mut Scratch,
        places: &[u32],
        earlier: &mut [f32],
    ) {
        for (&place, &[start, end]) in
            places.iter().zip(nonzeros.starts.array_windows()).filter(|(_, own)| own[0] < own[1])
        {
            lists.reset(4, end - start);
            let own = nonzeros.keys[start..end].iter().zip(&nonzeros.entries[start..end]);
            lists.extend(
                own.map(|(key, entry)| (*key as usize % 4, Entry { row: key / 4, ..*entry })),
            );
            for (entries, offset) in (0..4)
                .map(|index| lists.get(index))
                .zip(self.window)
                .filter(|own| !own.0.is_empty())
            {
                let patch = &mut earlier[(self.places[place as usize][0] + offset) as usize..];
                self.to_patch.add_rows(level, entries, &self.filters, self.filter_len(), patch);
            }
        }
    }
}

impl ImageLayer for Convolution {
    fn forward(&self, pass: &mut Pass, input: &FeatureMap, output: &mut FeatureMap) {
        let (ConvolutionKind { kernel, activation, .. }, more) =
            (self.kind, usize::from(self.kind.pools));
        output.find_blanks(input, [self.input, self.output], kernel + more, 1 + more);
        output.values.sized(self.output.len());
        output.winners.sized(more * self.output.len());
        match &self.winograd {
            Some(own) => own.forward(
                pass.level,
                &mut pass.scratch.winograd,
                &input.values,
                &self.bias,
                output,
            ),
            None => self.multiply(pass.level, pass.scratch, &input.values, output),
        }
        output.activate(pass.level, activation);
    }

    fn backward(
        &self,
        pass: &mut Pass,
        [input, output]: &[FeatureMap; 2],
        deltas: &mut Deltas,
        gradient: &mut [f32],
    ) {
        let (level, scratch, pitch) = (pass.level, &mut *pass.scratch, self.output.pitch);
        deltas.through_activation(level, output, self.kind.activation);
        let mut order = std::mem::take(&mut scratch.order);
        let ((own, same), (bias, weight)) =
            (distinct(&output.blank, &mut order), gradient.split_at_mut(pitch));
        let values = &mut deltas.values[..];
        // The place that stands for the blank ones takes their deltas.
        dispatch!(level, simd => for at in vectors(simd, pitch) {
            let background = own[own.len() - 1] as usize * pitch + at;
            store(simd, load(simd, values, background) + sum_over(simd, &values[at..], same, pitch), values, background);
            store(simd, load(simd, bias, at) + sum_over(simd, &values[at..], own, pitch), bias, at);
        });
        if self.has_dense_gradient() {
            scratch.places.clear();
            scratch.places.extend(own.iter().map(|&place| self.places[place as usize]));
            let (left, terms) = (&input.values, &scratch.places);
            Product { left, right: values, rows: &self.taps, terms, width: pitch, start: None }
                .run(level, weight);
        } else {
            let Scratch { nonzeros, lists, .. } = scratch;
            dispatch!(level, simd => self.list(simd, nonzeros, values, own, &output.winners));
            lists.reset(self.output.channels, own.len());
            let channels = nonzeros.keys[..nonzeros.len()].iter().map(|key| *key as usize / 4);
            lists.extend(channels.zip(nonzeros.entries.iter().copied()));
            for (channel, sums) in weight.chunks_mut(self.filter_len()).enumerate() {
                self.to_filter.add_rows(
                    level,
                    lists.get(channel),
                    input.values.with_spare(),
                    1,
                    sums,
                );
            }
        }
        if !self.kind.is_first {
            self.pass_back(level, scratch, own, deltas.replace(self.input.len()).1);
        }
        scratch.order = order;
    }

    fn reads(&self) -> [bool; 2] {
        [true, self.kind.activation.is_some()]
    }

    fn as_convolution(&mut self) -> Option<&mut Self> {
        Some(self)
    }

    fn gradient_len(&self) -> usize {
        let Grid { channels, pitch, .. } = self.output;
        pitch
            + if self.has_dense_gradient() {
                self.taps.len() * pitch
            } else {
                channels * self.filter_len()
            }
    }
}

/// Of the first vector at each of `places`.
#[inline(always)]
fn sum_over<S: Simd>(simd: S, values: &[f32], places: &[u32], pitch: usize) -> S::f32s {
    // Two sums take turns, so that neither waits for its last addition.
    let mut sums = [splat(simd, 0.0); 2];
    for &place in places {
        sums = [sums[1], sums[0] + load(simd, values, place as usize * pitch)];
    }
    sums[0] + sums[1]
}
