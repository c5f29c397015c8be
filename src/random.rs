//! Seeded randomness that is the same on every platform, backend and release.
//!
//! Only ChaCha's raw words come from a library: `rand` is free to change its shuffles and
//! distributions, which would change what a stored seed means.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// What the numbers are for. Each purpose has its own stream, so none disturbs another.
#[derive(Clone, Copy)]
pub enum Stream {
    Split,
    Weights,
    Epoch(usize),
    Search,
}

pub struct Random(ChaCha8Rng);

impl Random {
    pub fn new(seed: u64, stream: Stream) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let mut generator = ChaCha8Rng::from_seed(key);
        generator.set_stream(match stream {
            Stream::Split => 0,
            Stream::Weights => 1,
            Stream::Epoch(epoch) => 2 + epoch as u64,
            Stream::Search => u64::MAX,
        });
        Self(generator)
    }

    /// Uniform in `low..high`.
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        let unit = (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64;
        low + (high - low) * unit
    }

    /// Standard normal, by the Box–Muller transform.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.uniform(0.0, 1.0)).ln()).sqrt();
        radius * self.uniform(0.0, std::f64::consts::TAU).cos()
    }

    /// Uniform in `0..bound`, with a bias under `bound / 2^64`.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    /// Fisher–Yates.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// One step's dropout masks. They come from counting, not from a generator's state, so they are the
/// same for every optimizer, backend and number of threads.
#[derive(Clone, Copy)]
pub struct Dropout {
    key: u32,
    /// A draw below this drops its output.
    pub threshold: u32,
    /// The share of outputs that is kept.
    pub kept: f32,
}

/// Wellons's `lowbias32` hash.
#[inline(always)]
fn mix(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

impl Dropout {
    /// The masks of the step with this [`key`](Self::key). None if the `rate` is 0.
    pub fn new(rate: f64, key: u32) -> Option<Self> {
        let (threshold, kept) = ((rate * 2f64.powi(32)) as u32, (1.0 - rate) as f32);
        (rate > 0.0).then_some(Self { key, threshold, kept })
    }

    /// Of step `t`.
    pub fn key(seed: u64, t: usize) -> u32 {
        let words = [seed, seed >> 32, t as u64, t as u64 >> 32];
        words.into_iter().fold(0x9e37_79b9, |key, word| mix(key ^ word as u32))
    }

    /// For the image at place `image` of the batch: what multiplies each unit of hidden `layer`.
    #[inline(always)]
    pub fn mask(self, layer: usize, image: usize) -> impl Fn(usize) -> f32 {
        let row = mix(mix(self.key ^ layer as u32).wrapping_add(image as u32));
        let scale = self.kept.recip();
        #[inline(always)]
        move |unit| {
            let draw = mix(row ^ (unit as u32).wrapping_mul(0x9e37_79b9));
            if draw >= self.threshold { scale } else { 0.0 }
        }
    }
}

/// Numbers from −1 to 1 for the image at place `image` of the batch, in the step with this [`key`](Dropout::key).
pub fn draws<const N: usize>(key: u32, image: usize) -> [f64; N] {
    // No layer's mask has this number.
    let row = mix(mix(!key).wrapping_add(image as u32));
    std::array::from_fn(|index| {
        f64::from(mix(row ^ (index as u32).wrapping_mul(0x9e37_79b9)) as i32) / 2f64.powi(31)
    })
}
