//! Which images light each quad, a run of four pixels. In MNIST 28% of the quads have any ink.

use super::matrix::LANES;
use super::pixels::{Line, Pixels};
use super::transpose;
use fearless_simd::{Level, dispatch, prelude::*, u8x64, u32x16};
use std::ops::Range;

pub const QUAD: usize = 4;

/// A list for each quad, of the images in which it is not blank.
#[derive(Default)]
pub struct Lit {
    /// Each list has this much room, of which it uses `counts[quad]`.
    room: usize,
    counts: Vec<usize>,
    /// The image's place among those listed, and its four pixels.
    rows: Vec<u32>,
    words: Vec<u32>,
}

impl Lit {
    /// Lists the quads of `band`. The last may be filled up with another image's pixels.
    pub fn list(&mut self, level: Level, pixels: &Pixels, images: &[usize], band: &Range<usize>) {
        let quads = band.len().div_ceil(QUAD);
        // The spare vector keeps the lists from sharing a few cache sets.
        self.room = images.len().next_multiple_of(LANES) + LANES;
        self.counts.clear();
        self.counts.resize(quads, 0);
        if self.rows.len() < quads * self.room {
            self.rows.resize(quads * self.room, 0);
            self.words.resize(quads * self.room, 0);
        }
        let Self { room, counts, rows, words } = self;
        let (room, counts, rows, words) = (*room, &mut counts[..], &mut rows[..], &mut words[..]);
        dispatch!(level, simd => for (block, images) in images.chunks(LANES).enumerate() {
            let mut lines: [&[Line]; LANES] = [&[]; LANES];
            for (lane, lines) in lines.iter_mut().enumerate() {
                *lines = pixels.lines(images.get(lane).copied(), band);
            }
            let places = u32x16::from_fn(simd, #[inline(always)] |lane| (block * LANES + lane) as u32);
            for (line, counts) in counts.chunks_mut(LANES).enumerate() {
                let mut square = [u32x16::splat(simd, 0); LANES];
                for (quads, lines) in square.iter_mut().zip(lines) {
                    *quads = u8x64::load_array(simd, lines[line]).bitcast();
                }
                for ((quad, count), column) in (line * LANES..).zip(counts).zip(&transpose::square(square)) {
                    // What a store leaves past the count is overwritten by the next.
                    let (lit, at) = (column.simd_ne(0), quad * room + *count);
                    *count += lit.to_bitmask().count_ones() as usize;
                    places.compress(lit).store_slice(&mut rows[at..][..LANES]);
                    column.compress(lit).store_slice(&mut words[at..][..LANES]);
                }
            }
        });
    }

    pub fn quads(&self) -> usize {
        self.counts.len()
    }

    /// Each image that lights `quad`: its place, and the four pixels.
    #[inline(always)]
    pub fn images(&self, quad: usize) -> impl Iterator<Item = (usize, u32)> {
        let entries = quad * self.room..quad * self.room + self.counts[quad];
        let rows = self.rows[entries.clone()].iter().map(|&row| row as usize);
        rows.zip(self.words[entries].iter().copied())
    }
}
