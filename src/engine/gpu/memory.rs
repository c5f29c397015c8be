//! Where a run's numbers lie on the device. Addresses and sizes count quads.
//!
//! The *arena* holds slots, each shaped like the parameters: the live weights and states, their copies
//! as of the last sound epoch, the best weights, and scratch. *Work* holds what passes between launches.

use super::kind::RuleKind;
use super::shape::{head_layer, quads};
use super::tiling::{MAX_THREADS, tilings};
use crate::engine::epoch::is_traced;
use crate::engine::layout::ProductRole;
use crate::engine::{Layout, TrainConfig};
use crate::model::Weights;
use serde::Serialize;

/// The bytes of a quad.
pub const QUAD: usize = 16;
/// The most workgroups that share a pass over one tensor.
const MAX_PIECES: usize = 256;
/// The fewest cells that a part's losses are summed in.
const MIN_RING: usize = 256;

#[derive(Serialize)]
pub struct Map {
    layers: Vec<LayerMap>,
    /// Each layer's weight and then its bias.
    pub tensors: Vec<TensorMap>,
    pub pieces: usize,
    trace: bool,

    pub slot: usize,
    /// The weights to score: the live ones, unless some rule has others.
    pub scored: usize,
    /// The copies of all slots before it.
    pub kept: usize,
    pub best: usize,
    pub gradient: usize,
    /// The weights before a traced step.
    before: usize,
    /// The two slots that Newton-Schulz goes back and forth between.
    pub iterates: usize,
    pub arena: usize,

    partials: usize,
    /// A ring of cells for each of training, validation and test.
    tallies: usize,
    ring: usize,
    pub work: usize,
    /// Two quads of totals, and then one for each tensor of each traced step.
    pub results: usize,
}

#[derive(Serialize)]
struct LayerMap {
    inputs: usize,
    outputs: usize,
    /// Of a row of weights, outputs or deltas.
    width: usize,
    /// In a slot. The weight's rows are padded to whole quads of inputs, and the bias is one more.
    weight: usize,
    bias: usize,
    input: MatrixMap,
    /// In work, a row for each image.
    output: usize,
    delta: usize,
    /// In work, two square matrices with rows of `side`.
    gram: usize,
    side: usize,
}

#[derive(Clone, Copy, Serialize)]
struct MatrixMap {
    buffer: &'static str,
    at: usize,
    pitch: usize,
}

/// As in pieces.wgsl.
#[derive(Serialize)]
pub struct TensorMap {
    at: usize,
    end: usize,
    width: usize,
    columns: usize,
    count: usize,
    first_piece: usize,
    end_piece: usize,
    gain: f64,
}

/// Hands out consecutive addresses.
#[derive(Default)]
struct Cursor(usize);

impl Cursor {
    fn take(&mut self, size: usize) -> usize {
        self.0 += size;
        self.0 - size
    }

    fn take_if(&mut self, wanted: bool, size: usize) -> usize {
        self.take(if wanted { size } else { 0 })
    }
}

impl Map {
    /// Every run has room for what any of `kinds` needs.
    pub fn new(config: &TrainConfig, layout: &Layout, kinds: &[RuleKind]) -> Self {
        let [mut slot, mut pieces, mut arena, mut work] = <[Cursor; 4]>::default();
        let (mut layers, mut tensors) = (Vec::new(), Vec::new());
        let (widths, orthogonal) = (config.widths(), kinds.iter().any(RuleKind::is_orthogonal));
        let mut input = MatrixMap { buffer: "pixels", at: 0, pitch: quads(widths[0]) };
        for (index, &[inputs, outputs]) in widths.array_windows().enumerate() {
            let (width, is_hidden) = (quads(outputs), index + 2 < widths.len());
            let (weight, bias) = (slot.take(4 * input.pitch * width), slot.take(width));
            let gain =
                if is_hidden { (outputs as f64 / inputs as f64).max(1.0).sqrt() } else { 0.0 };
            for (at, rows, gain) in [(weight, inputs, gain), (bias, 1, 0.0)] {
                let first_piece = pieces.take((rows * width).div_ceil(MAX_THREADS).min(MAX_PIECES));
                let (end, count, end_piece) = (at + rows * width, rows * outputs, pieces.0);
                tensors.push(TensorMap {
                    at,
                    end,
                    width,
                    columns: outputs,
                    count,
                    first_piece,
                    end_piece,
                    gain,
                });
            }
            let scored_rows = if index < head_layer(config.mlp()) { layout.score_slab } else { 0 };
            let output = work.take_if(is_hidden, layout.slab.max(scored_rows) * width);
            let (delta, side) = (work.take(layout.slab * width), width.min(input.pitch));
            let gram = work.take_if(orthogonal && is_hidden, 2 * 4 * side * side);
            layers.push(LayerMap {
                inputs,
                outputs,
                width,
                weight,
                bias,
                input,
                output,
                delta,
                gram,
                side,
            });
            input = MatrixMap { buffer: "work", at: output, pitch: width };
        }

        let most = |of: fn(&RuleKind) -> usize| kinds.iter().map(of).max().unwrap_or(0);
        let (slot, pieces) = (slot.0, pieces.0);
        arena.take((1 + most(RuleKind::states)) * slot);
        let scored =
            if kinds.iter().any(|kind| kind.scored.is_some()) { arena.take(slot) } else { 0 };
        let heads = [ProductRole::Forward, ProductRole::Score]
            .map(|role| tilings(role, config.mlp(), layout).pop());
        let ring = heads.iter().flatten().map(|head| head.groups).fold(MIN_RING, usize::max);
        // No later epoch has more traced steps than the first.
        let traced = (1..=config.steps_per_epoch())
            .take_while(|_| config.trace)
            .filter(|&step| is_traced(step));
        Self {
            scored,
            kept: arena.take(arena.0),
            best: arena.take(slot),
            gradient: arena.take_if(config.trace || kinds.iter().any(|kind| !kind.is_fused), slot),
            before: arena.take_if(config.trace, slot),
            iterates: arena.take_if(orthogonal, 2 * slot),
            arena: arena.0,
            partials: work.take(most(|kind| kind.totals.len()).max(1) * pieces),
            tallies: work.take(3 * ring),
            work: work.0,
            results: 2 + traced.count() * tensors.len(),
            trace: config.trace,
            layers,
            tensors,
            pieces,
            slot,
            ring,
        }
    }

    /// The contents of a slot.
    ///
    /// # Panics
    /// If `weights` has other shapes than the config's.
    pub fn pack(&self, weights: &Weights) -> Vec<f32> {
        assert_eq!(
            weights.matrices.len(),
            self.tensors.len(),
            "a member must have the config's widths"
        );
        let mut slot = vec![0.0; 4 * self.slot];

        for (tensor, values) in self.tensors.iter().zip(&weights.matrices) {
            assert_eq!(values.len(), tensor.count, "a member must have the config's widths");
            let rows = slot[4 * tensor.at..].chunks_mut(4 * tensor.width);
            for (row, values) in rows.zip(values.chunks(tensor.columns)) {
                row[..tensor.columns].copy_from_slice(values);
            }
        }
        slot
    }

    /// From floats that start with a slot.
    pub fn unpack(&self, slot: &[f32]) -> Vec<Vec<f32>> {
        let values = |tensor: &TensorMap| {
            let rows = slot[4 * tensor.at..4 * tensor.end].chunks(4 * tensor.width);
            rows.map(|row| &row[..tensor.columns]).collect::<Vec<_>>().concat()
        };
        self.tensors.iter().map(values).collect()
    }
}
