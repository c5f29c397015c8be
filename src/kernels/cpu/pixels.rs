//! The images as the kernels read them: in place, and in whole vectors.
//!
//! Each shuffled image is a trip to main memory, which would take a quarter of a step. So they are
//! asked for a step early.

use super::matrix::{CACHE_LINE, prefetch};
use crate::data::Images;
use std::ops::Range;
use std::sync::Arc;

pub type Line = [u8; CACHE_LINE];

pub struct Pixels {
    images: Arc<Images>,
    /// The last bytes of all and as many zeros, for lines that would run past the end.
    end: Vec<u8>,
}

impl Pixels {
    pub fn new(images: Arc<Images>) -> Self {
        let longest = images.area().next_multiple_of(CACHE_LINE);
        let last = &images.pixels[images.pixels.len().saturating_sub(longest)..];
        Self { end: [last, &vec![0; longest]].concat(), images }
    }

    /// The `pixels` of `image` and whatever follows them in the last line. No image is a blank one.
    #[inline(always)]
    pub fn lines(&self, image: Option<usize>, pixels: &Range<usize>) -> &[Line] {
        let area = self.images.area();
        let mut rest =
            image.map_or(&[][..], |image| &self.images.pixels[image * area + pixels.start..]);
        let count = pixels.len().div_ceil(CACHE_LINE);
        if rest.len() < count * CACHE_LINE {
            rest = &self.end[self.end.len() - area.next_multiple_of(CACHE_LINE) - rest.len()..];
        }
        &rest.as_chunks().0[..count]
    }

    /// Call it between sums, an image at a time: a burst would stall.
    #[inline(always)]
    pub fn prefetch(&self, image: usize, pixels: &Range<usize>) {
        let start =
            self.images.pixels.as_ptr().wrapping_add(image * self.images.area() + pixels.start);
        for offset in (0..start.addr() % CACHE_LINE + pixels.len()).step_by(CACHE_LINE) {
            prefetch(start.wrapping_add(offset));
        }
    }
}
