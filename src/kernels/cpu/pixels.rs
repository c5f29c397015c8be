//! The images as the kernels read them: in place, a line of one tile at a time.
//!
//! Each shuffled image is a trip to main memory, which would take a quarter of a step. So they are
//! asked for a step early.

use super::matrix::prefetch;
use super::sparse::{Line, TILE};
use crate::data::Images;
use std::sync::Arc;

pub struct Pixels {
    images: Arc<Images>,
    /// The last bytes of all and a blank line, for lines that would run past the end.
    end: Vec<u8>,
}

impl Pixels {
    pub fn new(images: Arc<Images>) -> Self {
        let end = [&images.pixels[images.pixels.len().saturating_sub(TILE)..], &[0; TILE]].concat();
        Self { images, end }
    }

    /// The bytes of `image` from pixel `first` on, and perhaps some of the next image.
    #[inline(always)]
    pub fn line(&self, image: usize, first: usize) -> &Line {
        let rest = &self.images.pixels[image * self.images.area() + first..];
        let padded = || self.end[self.end.len() - TILE - rest.len()..].first_chunk();
        rest.first_chunk().or_else(padded).expect("a blank line follows the end")
    }

    pub fn ahead<'a>(&'a self, images: &'a [usize], first: usize) -> Ahead<'a> {
        Ahead { images, pixels: &self.images.pixels[first..], area: self.images.area() }
    }
}

/// One tile of the images that the next step will read.
#[derive(Clone, Copy, Default)]
pub struct Ahead<'a> {
    images: &'a [usize],
    /// From the tile's first pixel in image 0 on.
    pixels: &'a [u8],
    area: usize,
}

impl Ahead<'_> {
    /// Call it between sums, an image at a time: a burst would stall.
    #[inline(always)]
    pub fn fetch(self, index: usize) {
        if let Some(image) = self.images.get(index) {
            let line = self.pixels.as_ptr().wrapping_add(image * self.area);
            prefetch(line);
            prefetch(line.wrapping_add(TILE / 2));
        }
    }
}
