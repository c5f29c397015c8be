//! What the host tells the kernels, in one buffer of words.
//!
//! - For each run: where its order is, or 0 if it has ended; and the merit of its best epoch.
//! - For each step under way, a row for each run: the dropout key, the count of traced steps, and the scalars.
//! - For each seed: the images in the epoch's order and then the held-out ones, with the class in the top byte.

use super::context::GpuContext;
use super::kind::RuleKind;
use super::launch::MAX_LAUNCHES;
use super::recording::scored_counts;
use crate::data::{Data, Split};
use crate::engine::{Member, TrainConfig};
use crate::error::Result;
use burn::tensor::wgpu::wgpu::Buffer;
use rayon::prelude::*;
use std::collections::HashMap;

/// The most steps that have rows at once. Each takes two launches at least.
const MAX_STEPS: usize = MAX_LAUNCHES / 2;

pub struct ControlTable {
    pub buffer: Buffer,
    pub row_words: usize,
    /// The runs' words and the rows, as they will be written.
    words: Vec<u32>,
    orders: Vec<EpochOrder>,
    /// For each run.
    order_of: Vec<usize>,
}

/// It serves the runs that have one seed and are at one epoch.
struct EpochOrder {
    at: usize,
    seed: u64,
    /// The training images' words, unshuffled.
    images: Vec<u32>,
    /// The epoch that the device has.
    epoch: Option<usize>,
}

fn row_words(kinds: &[RuleKind]) -> usize {
    2 + kinds.iter().map(RuleKind::scalars).max().unwrap_or(0)
}

fn order_words(config: &TrainConfig) -> usize {
    config.counts[0] + scored_counts(config).iter().sum::<usize>()
}

/// For the images to train on, and for those to score.
fn image_words(data: &Data, config: &TrainConfig, split: &Split) -> (Vec<u32>, Vec<u32>) {
    let parts = [&split.train, &split.validation, &split.test];
    assert_eq!(
        parts.map(Vec::len)[1..],
        config.counts[1..],
        "a member's split has the config's counts"
    );
    let word = |&image: &usize| (data.class_of(image) << 24 | image) as u32;
    let scored = parts[1].iter().chain(parts[2]).chain(parts[0]);
    let scored = scored.take(order_words(config) - config.counts[0]);
    (parts[0].iter().map(word).collect(), scored.map(word).collect())
}

impl ControlTable {
    /// The bytes that a run with a seed of its own takes.
    pub fn most_bytes(config: &TrainConfig, kinds: &[RuleKind]) -> usize {
        4 * (2 + MAX_STEPS * row_words(kinds) + order_words(config))
    }

    pub fn new(
        context: &GpuContext,
        data: &Data,
        config: &TrainConfig,
        kinds: &[RuleKind],
        runs: &[&Member],
    ) -> Result<Self> {
        let (row_words, mut orders, mut known) = (row_words(kinds), Vec::new(), HashMap::new());
        let mut end = runs.len() * (2 + MAX_STEPS * row_words);
        let mut held_out = Vec::new();
        let order_of = |member: &&Member| {
            *known.entry((member.seed, member.start.epochs)).or_insert_with(|| {
                let (images, scored) = image_words(data, config, &member.split);
                orders.push(EpochOrder { at: end, seed: member.seed, images, epoch: None });
                held_out.push((end + config.counts[0], scored));
                end += order_words(config);
                orders.len() - 1
            })
        };
        let order_of = runs.iter().map(order_of).collect();
        let buffer = context.storage(4 * end)?;
        held_out.iter().for_each(|(at, words)| context.write(&buffer, 4 * at, words));
        Ok(Self { buffer, row_words, words: Vec::new(), orders, order_of })
    }

    /// Gives the device each run's order for its epoch, unless it has it. With many seeds this is most
    /// of the host's work, and the device has little in hand meanwhile.
    pub fn shuffle(
        &mut self,
        context: &GpuContext,
        config: &TrainConfig,
        epochs: &[Option<usize>],
    ) {
        let mut stale = Vec::new();
        for (&order, &epoch) in self.order_of.iter().zip(epochs) {
            let Some(epoch) = epoch else { continue };
            let had = self.orders[order].epoch.replace(epoch);
            if had.is_none_or(|had| had != epoch && config.shuffle) {
                stale.push((order, epoch));
            }
        }
        stale.par_iter().for_each(|&(order, epoch)| {
            let EpochOrder { at, seed, images, .. } = &self.orders[order];
            context.write(&self.buffer, 4 * at, &config.order(images, *seed, epoch));
        });
    }

    /// Starts the rows of this many `steps`, with every run ended.
    pub fn clear(&mut self, steps: usize) {
        assert!(steps <= MAX_STEPS);
        self.words.clear();
        self.words.resize(self.rows_of(steps), 0);
    }

    /// Where the rows of a step are, counted from 0 among those under way.
    pub fn rows_of(&self, step: usize) -> usize {
        self.order_of.len() * (2 + step * self.row_words)
    }

    pub fn enter(&mut self, run: usize, best_merit: f32) {
        self.words[2 * run] = self.orders[self.order_of[run]].at as u32;
        self.words[2 * run + 1] = best_merit.to_bits();
    }

    /// `first` is the dropout key, and for a traced step its number among the epoch's, from 1.
    /// When scoring, the epoch takes the key's place.
    pub fn set_row<'a>(
        &mut self,
        step: usize,
        run: usize,
        first: [u32; 2],
        scalars: impl Iterator<Item = &'a f64>,
    ) {
        let at = self.rows_of(step) + run * self.row_words;
        let words = first.into_iter().chain(scalars.map(|&scalar| (scalar as f32).to_bits()));
        self.words[at..at + self.row_words]
            .iter_mut()
            .zip(words)
            .for_each(|(cell, word)| *cell = word);
    }

    pub fn write(&self, context: &GpuContext) {
        context.write(&self.buffer, 0, &self.words);
    }
}
