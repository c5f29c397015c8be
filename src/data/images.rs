//! Grey images in memory, and what a model must know about them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The most pixels in one file: 1.7 million of MNIST's images, twice all of EMNIST.
pub const MAX_PIXELS: usize = 1280 << 20;
/// The most images in one file, however small they are.
pub const MAX_IMAGES: usize = 4_000_000;

/// Images of one size, a byte a pixel, row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Images {
    /// Height and width.
    pub size: [usize; 2],
    /// From 0 to 255, row by row.
    pub pixels: Vec<u8>,
    /// One for each image, or none at all.
    pub labels: Vec<u8>,
}

impl Images {
    /// The pixels of one image.
    pub fn area(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// The number of images.
    pub fn count(&self) -> usize {
        self.pixels.len() / self.area()
    }

    /// One image's pixels.
    pub fn image(&self, index: usize) -> &[u8] {
        &self.pixels[index * self.area()..][..self.area()]
    }

    /// Each image's pixels.
    pub fn each(&self) -> std::slice::ChunksExact<'_, u8> {
        self.pixels.chunks_exact(self.area())
    }

    /// One image, for the `image` crate.
    pub fn picture(&self, index: usize) -> image::GrayImage {
        let [height, width] = self.size.map(|side| side as u32);
        image::GrayImage::from_fn(width, height, |x, y| {
            [self.image(index)[(y * width + x) as usize]].into()
        })
    }

    /// Whether there are labels.
    pub fn is_labelled(&self) -> bool {
        !self.labels.is_empty()
    }

    /// The images at `rows`, in that order.
    pub fn select(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        Self {
            size: self.size,
            pixels: rows.clone().map(|row| self.image(row)).collect::<Vec<_>>().concat(),
            labels: rows.filter_map(|row| self.labels.get(row).copied()).collect(),
        }
    }

    /// At most `most` of the images, from all over the set.
    pub fn sample(&self, most: usize) -> Self {
        self.select(spread(self.count(), most))
    }

    /// Swaps each image's rows and columns.
    pub(super) fn transpose(&mut self) {
        let [height, width] = self.size;
        let mut original = vec![0; height * width];
        for image in self.pixels.chunks_exact_mut(height * width) {
            original.copy_from_slice(image);
            for (x, column) in image.chunks_exact_mut(height).enumerate() {
                for (y, pixel) in column.iter_mut().enumerate() {
                    *pixel = original[y * width + x];
                }
            }
        }
        self.size = [width, height];
    }
}

/// At most `most` rising indices below `count`, one from each of as many equal stretches.
pub(super) fn spread(count: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    let taken = most.min(count);
    (0..taken).map(move |index| {
        let [start, end] = [index, index + 1].map(|edge| edge * count / taken);
        // A fixed place in each stretch would meet one class only, where the classes take turns.
        start
            + xxhash_rust::xxh3::xxh3_64(&(index as u64).to_le_bytes()) as u32 as usize
                % (end - start)
    })
}

/// The network's input is `(pixel / 255 - mean) / std`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Normalization {
    /// Of pixels from 0 to 1.
    pub mean: f64,
    /// Their standard deviation.
    pub std: f64,
}

impl Normalization {
    /// That of MNIST's training set.
    pub const MNIST: Self = Self { mean: 0.1307, std: 0.3081 };

    /// The pixels' own mean and deviation, to four decimals as they are usually quoted.
    pub fn of(pixels: &[u8]) -> Self {
        // Short runs fit in 32 bits, which vectorises.
        let sums_of = |run: &[u8]| {
            fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => {
                let (mut sum, mut squares) = (0, 0);
                for &pixel in run {
                    sum += u32::from(pixel);
                    squares += u32::from(pixel).pow(2);
                }
                [sum, squares].map(u64::from)
            })
        };
        let runs = pixels.par_chunks(1 << 15).map(sums_of);
        let [sum, squares] = runs.reduce(|| [0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
        let mean = sum as f64 / pixels.len() as f64;
        let variance = (squares as f64 / pixels.len() as f64 - mean * mean).max(0.0);
        let quoted = |value: f64| (value / 255.0 * 1e4).round() / 1e4;
        let std = quoted(variance.sqrt());
        Self { mean: quoted(mean), std: if std > 0.0 { std } else { 1.0 } }
    }

    /// Whether it is that of bytes which are all 0 or 1. No others have so little spread.
    pub fn is_of_bits(self) -> bool {
        self.mean < 1.0 / 255.0 && self.std < 0.55 / 255.0
    }

    /// The same map as `scale * pixel + shift`.
    pub fn scale_and_shift(self) -> (f32, f32) {
        ((1.0 / (255.0 * self.std)) as f32, (-self.mean / self.std) as f32)
    }
}

/// The labels `first..=last`. The network's output 0 stands for `first`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Classes {
    /// The lowest label.
    pub first: u8,
    /// The highest label.
    pub last: u8,
}

impl Classes {
    /// From the lowest of `labels` to the highest.
    pub fn of(labels: &[u8]) -> Self {
        let labels = labels.iter().copied();
        Self { first: labels.clone().min().unwrap_or(0), last: labels.max().unwrap_or(0) }
    }

    /// `None` if `count` labels from `first` on do not fit in a byte.
    pub fn starting_at(first: u8, count: usize) -> Option<Self> {
        Some(Self { first, last: first.checked_add(count.checked_sub(1)?.try_into().ok()?)? })
    }

    /// The number of labels.
    pub fn count(self) -> usize {
        (self.first..=self.last).len()
    }

    /// Whether it has every label of `other`.
    pub fn contains(self, other: Self) -> bool {
        self.first <= other.first && other.last <= self.last
    }
}

impl std::fmt::Display for Classes {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} to {}", self.first, self.last)
    }
}

/// The accuracy of always answering the most common of `labels`.
pub fn chance_accuracy(labels: impl IntoIterator<Item = u8>) -> f64 {
    let mut counts = [0usize; 256];
    labels.into_iter().for_each(|label| counts[usize::from(label)] += 1);
    counts.into_iter().max().unwrap_or(0) as f64 / counts.iter().sum::<usize>().max(1) as f64
}
