//! The MNIST that is built in, as `build.rs` packs it: the training images and then the test images.

use super::Images;
use fearless_simd::{Level, dispatch, mask8x16, prelude::*, u8x16};
use rayon::prelude::*;
use std::ops::Range;

const SIDE: usize = 28;
const TRAIN: usize = 60_000;
const ALL: usize = 70_000;
/// The bytes of an image's mask.
const MASK: usize = SIDE * SIDE / 8;
/// The images that one task unpacks.
const PIECE: usize = 1000;

/// A bit for each pixel, which is set unless that is zero.
static MASKS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/masks"));
/// The pixels that are not zero.
static INK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/ink"));
static LABELS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/labels"));

/// The first `count` of MNIST's 60,000 training images. Only those are unpacked.
pub fn mnist_sample(count: usize) -> Images {
    unpack(0..count.min(TRAIN), 0)
}

/// MNIST's 10,000 test images.
pub fn mnist_test() -> Images {
    // A vector of zeros follows the last.
    unpack(TRAIN..ALL, INK.len() - 16 - inked(&MASKS[TRAIN * MASK..]))
}

fn inked(masks: &[u8]) -> usize {
    dispatch!(Level::new(), _simd => masks.iter().map(|mask| mask.count_ones()).sum::<u32>())
        as usize
}

/// `images`, whose ink starts at `start`.
fn unpack(images: Range<usize>, start: usize) -> Images {
    let masks = &MASKS[images.start * MASK..images.end * MASK];
    let counts: Vec<usize> = masks.par_chunks(PIECE * MASK).map(inked).collect();
    let mut pixels = vec![0; 8 * masks.len()];
    pixels.par_chunks_mut(8 * PIECE * MASK).enumerate().for_each(|(piece, pixels)| {
        let mut ink = &INK[start + counts[..piece].iter().sum::<usize>()..];
        let masks = masks[piece * PIECE * MASK..].as_chunks().0.iter().map(|&bytes| u16::from_le_bytes(bytes));
        dispatch!(Level::new(), simd => for (pixels, mask) in pixels.as_chunks_mut::<16>().0.iter_mut().zip(masks) {
            u8x16::from_slice(simd, &ink[..16]).expand(mask8x16::from_bitmask(simd, mask.into())).store_slice(pixels);
            ink = &ink[mask.count_ones() as usize..];
        });
    });
    Images { size: [SIDE; 2], pixels, labels: LABELS[images].to_vec() }
}
