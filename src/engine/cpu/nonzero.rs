//! Which images light each quad, a run of four pixels. In MNIST 28% of the quads have any ink.

use super::matrix::{LANES, has_wide_registers, padded, prefetch};
use super::transpose;
use crate::data::Images;
use fearless_simd::{Level, dispatch, prelude::*, u8x64, u32x16};
use std::ops::Range;

pub const QUAD: usize = 4;
/// Images to a [`QuadColumn`].
const GROUP: usize = u64::BITS as usize;
/// The bits of a quad's word that hold each pair of its pixels.
const PAIRS: [u32; 2] =
    [u32::from_ne_bytes([255, 255, 0, 0]), u32::from_ne_bytes([0, 0, 255, 255])];

/// One quad of a group of images, a word for each.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct QuadColumn([u32; GROUP]);

/// Some images' pixels, by quad.
#[derive(Default)]
pub struct NonzeroMask {
    quads: usize,
    groups: usize,
    /// Both [group][quad]. A mask has a bit for each word of its column whose first pair of pixels,
    /// or whose second, is not blank. Wide registers take whole quads, so there the first has both.
    columns: Vec<QuadColumn>,
    masks: Vec<[u64; 2]>,
}

impl NonzeroMask {
    /// Takes the quads of `band` from the first `count` images of `order`. The last quad may be
    /// filled up with another image's pixels.
    pub fn read(
        &mut self,
        level: Level,
        all: &Images,
        order: &[usize],
        count: usize,
        band: &Range<usize>,
    ) {
        (self.quads, self.groups) = (band.len().div_ceil(QUAD), count.div_ceil(GROUP));
        let (pixels, area, room) = (&all.pixels[..], all.area(), self.room());
        self.masks.clear();
        self.masks.resize(self.groups * room, [0; 2]);
        if self.columns.len() < self.masks.len() {
            self.columns.resize(self.masks.len(), QuadColumn([0; GROUP]));
        }
        let (quads, columns, masks) = (self.quads, &mut self.columns[..], &mut self.masks[..]);
        let start_of = |at: usize| order[at.min(order.len() - 1)] * area + band.start;
        let fetch = |at: usize| prefetch(pixels.as_ptr().wrapping_add(at));
        dispatch!(level, simd => for top in (0..count).step_by(LANES) {
            // A shuffled image is a trip to main memory, after another to find its page.
            let (mut starts, mut next) = ([0; LANES], [0; LANES]);
            for lane in 0..LANES {
                (starts[lane], next[lane]) = (start_of(top + lane), start_of(top + LANES + lane));
                fetch(start_of(top + GROUP + lane));
            }
            let (place, present) = (top % GROUP, (1 << LANES.min(count - top)) - 1);
            for first in (0..quads).step_by(LANES) {
                let ahead = (QUAD * (first + LANES)).min(band.len() - 1);
                // The last 16 overlap the others, so as to touch no cache line past the band.
                let first = first.min(quads.saturating_sub(LANES));
                let mut square = [u32x16::splat(simd, 0); LANES];
                for lane in 0..LANES {
                    fetch(next[lane] + ahead);
                    let rest = &pixels[starts[lane] + QUAD * first..];
                    let line = match rest.first_chunk() {
                        Some(line) => line,
                        None => &padded(rest),
                    };
                    square[lane] = u8x64::load_array_ref(simd, line).bitcast();
                }
                let (square, at) = (transpose::square(square), top / GROUP * room + first);
                let (columns, masks) = (&mut columns[at..][..LANES], &mut masks[at..][..LANES]);
                for quad in 0..LANES {
                    square[quad].store_slice(&mut columns[quad].0[place..][..LANES]);
                    let pairs: &[u32] = if has_wide_registers(simd) { &[u32::MAX] } else { &PAIRS };
                    for (pair, &bits) in pairs.iter().enumerate() {
                        let nonzero = (square[quad] & bits).simd_ne(0);
                        masks[quad][pair] |= (nonzero.to_bitmask() & present) << place;
                    }
                }
            }
        });
    }

    pub fn quads(&self) -> usize {
        self.quads
    }

    /// Columns are filled 16 at a time.
    fn room(&self) -> usize {
        self.quads.max(LANES)
    }

    /// Calls `visit` on each image that lights `pixels` of `quad`, which are one pair or both, with
    /// its place and the quad's word.
    #[inline(always)]
    pub fn each(&self, quad: usize, pixels: Range<usize>, mut visit: impl FnMut(usize, u32)) {
        for group in 0..self.groups {
            let at = group * self.room() + quad;
            let (masks, QuadColumn(words)) = (self.masks[at], &self.columns[at]);
            let mut mask = masks[pixels.start / 2] | masks[(pixels.end - 1) / 2];
            while mask != 0 {
                let image = mask.trailing_zeros() as usize;
                visit(group * GROUP + image, words[image]);
                mask &= mask - 1;
            }
        }
    }
}
