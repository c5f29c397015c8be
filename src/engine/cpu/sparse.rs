//! The first layer's products, over the nonzero quads only.
//!
//! The input is `x = scale·p + shift`, and most bytes `p` are zero, so
//! `x·W = scale·(p·W) + shift·colsum(W)` and `xᵀ·δ = scale·(pᵀ·δ) + shift·colsum(δ)`.
//! Both products keep a quad's four rows in registers, of `W` or of its gradient, and visit the
//! row of each image that lights it. Narrow registers hold two whole rows, so there they take each
//! pair of pixels apart, which also passes over a fifth more of the blank ones.

use super::matrix::{LANES, PANEL, Row, has_wide_registers, padded};
use super::nonzero::{NonzeroMask, QUAD};
use fearless_simd::{Level, dispatch, f32x4, f32x16, i32x16, prelude::*, u8x64, u32x16};
use std::array::from_fn;
use std::ops::Range;

/// `sums[image] += p·W` and `column_sums += colsum(W)` for one panel. `weights` starts at the first
/// quad's row, and ends with the last pixel's.
pub struct Forward<'a> {
    pub nonzero: &'a NonzeroMask,
    pub weights: &'a [f32],
    pub stride: usize,
    pub columns: Range<usize>,
    pub sums: &'a mut [Row],
    pub column_sums: &'a mut Row,
}

/// `sums[pixel] += pᵀ·δ` for one panel, from `first_quad` on. If `fresh`, they start from zero.
pub struct Backward<'a> {
    pub nonzero: &'a NonzeroMask,
    pub first_quad: usize,
    pub deltas: &'a [Row],
    pub width: usize,
    pub sums: &'a mut [Row],
    pub fresh: bool,
}

pub trait Product: Sized {
    /// Whether its blocks are sums, which are too slow if one of them has to leave the registers.
    const KEEPS_SUMS: bool;

    fn width(&self) -> usize;

    fn quads(&self) -> usize;

    /// One [`RegisterBlock`] of `quad`, from vector `first` on.
    fn block<S: Simd, const VECTORS: usize, const TAIL: usize, const FROM: usize, const TO: usize>(
        &mut self,
        simd: S,
        first: usize,
        quad: usize,
    );

    /// Follows the last block of a tail, which lies in `vector`.
    #[inline(always)]
    fn finish_tail<S: Simd>(&mut self, _simd: S, _vector: usize) {}

    /// The same columns of every quad: whole, or with `PAIRS` two pixels at a time.
    #[inline(always)]
    fn strip<S: Simd, const VECTORS: usize, const TAIL: usize, const PAIRS: bool>(
        &mut self,
        simd: S,
        first: usize,
    ) {
        assert!(first <= PANEL / LANES - VECTORS - TAIL.min(1));
        for quad in 0..self.quads() {
            if PAIRS {
                self.block::<S, VECTORS, TAIL, 0, 2>(simd, first, quad);
                self.block::<S, VECTORS, TAIL, 2, QUAD>(simd, first, quad);
            } else {
                self.block::<S, VECTORS, TAIL, 0, QUAD>(simd, first, quad);
            }
        }
        if TAIL > 0 {
            self.finish_tail(simd, first + VECTORS);
        }
    }

    /// Takes the panel in strips as wide as the registers allow.
    fn run(mut self, level: Level) {
        let tail = Some(self.width() % LANES).filter(|&rest| rest <= QUAD).unwrap_or(0);
        let vectors = (self.width() - tail).div_ceil(LANES);
        dispatch!(level, simd => match (vectors, tail, has_wide_registers(simd)) {
            (0, ..) => self.strip::<_, 0, QUAD, false>(simd, 0),
            (1, 0, _) => self.strip::<_, 1, 0, false>(simd, 0),
            (1, ..) => self.strip::<_, 1, QUAD, false>(simd, 0),
            (2, 0, true) => self.strip::<_, 2, 0, false>(simd, 0),
            (2, _, true) => self.strip::<_, 2, QUAD, false>(simd, 0),
            (3, 0, true) => self.strip::<_, 3, 0, false>(simd, 0),
            (3, _, true) => self.strip::<_, 3, QUAD, false>(simd, 0),
            (.., true) => self.strip::<_, 4, 0, false>(simd, 0),
            (2, 0, _) => self.strip::<_, 2, 0, true>(simd, 0),
            (2, ..) => self.strip::<_, 2, QUAD, true>(simd, 0),
            (3, 0, _) => self.strip::<_, 3, 0, true>(simd, 0),
            (3, 1..=2, _) if !Self::KEEPS_SUMS => self.strip::<_, 3, 2, true>(simd, 0),
            (3, ..) => {
                self.strip::<_, 2, 0, true>(simd, 0);
                if tail <= 2 { self.strip::<_, 1, 2, false>(simd, 2) } else { self.strip::<_, 1, QUAD, false>(simd, 2) }
            }
            _ => for first in [0, 2] {
                self.strip::<_, 2, 0, true>(simd, first);
            },
        });
    }
}

impl Product for Forward<'_> {
    const KEEPS_SUMS: bool = false;

    fn width(&self) -> usize {
        self.columns.len()
    }

    fn quads(&self) -> usize {
        self.nonzero.quads()
    }

    #[inline(always)]
    fn block<
        S: Simd,
        const VECTORS: usize,
        const TAIL: usize,
        const FROM: usize,
        const TO: usize,
    >(
        &mut self,
        simd: S,
        first: usize,
        quad: usize,
    ) {
        let (sums, stride) = (&mut *self.sums, self.stride);
        let rest = &self.weights[quad * QUAD * stride + self.columns.start..];
        let spare;
        let rows = match rest.get(..(QUAD - 1) * stride + PANEL) {
            Some(rest) => from_fn(|pixel| &rest[pixel * stride..][..PANEL]),
            None => {
                spare = padded_rows(rest, stride);
                spare.each_ref().map(|row| &row[..])
            }
        };
        let weights = RegisterBlock::<S, VECTORS, TAIL, FROM, TO>::load(simd, first, rows);
        self.nonzero.each(
            quad,
            FROM..TO,
            #[inline(always)]
            |image, word| weights.add_to(&mut sums[image], word),
        );
        weights.add_to(self.column_sums, u32::from_ne_bytes([1; QUAD]));
    }

    #[inline(always)]
    fn finish_tail<S: Simd>(&mut self, simd: S, vector: usize) {
        for sum in self.sums.iter_mut().chain([&mut *self.column_sums]) {
            let [a, b, c, d] = blocks(turned(sum.get(simd, vector)));
            sum.set(vector, f32x16::block_splat((a + b) + (c + d)));
        }
    }
}

impl Product for Backward<'_> {
    const KEEPS_SUMS: bool = true;

    fn width(&self) -> usize {
        self.width
    }

    fn quads(&self) -> usize {
        self.sums.len() / QUAD
    }

    #[inline(always)]
    fn block<
        S: Simd,
        const VECTORS: usize,
        const TAIL: usize,
        const FROM: usize,
        const TO: usize,
    >(
        &mut self,
        simd: S,
        first: usize,
        quad: usize,
    ) {
        let (rows, deltas) = (&mut self.sums.as_chunks_mut::<QUAD>().0[quad], self.deltas);
        let start = if self.fresh { &[Row([0.0; PANEL]); QUAD] } else { &*rows };
        let mut sums = RegisterBlock::<S, VECTORS, TAIL, FROM, TO>::load(
            simd,
            first,
            from_fn(|pixel| &start[pixel].0[..]),
        );
        self.nonzero.each(
            self.first_quad + quad,
            FROM..TO,
            #[inline(always)]
            |image, word| sums.add_from(&deltas[image], word),
        );
        sums.store(rows);
    }
}

/// What stays in registers: the rows `FROM..TO` of a quad, `VECTORS` vectors wide and up to `TAIL`
/// columns more, which is 0, 2 or 4.
struct RegisterBlock<
    S: Simd,
    const VECTORS: usize,
    const TAIL: usize,
    const FROM: usize,
    const TO: usize,
> {
    first: usize,
    rows: [[f32x16<S>; VECTORS]; QUAD],
    /// [column][pixel]. Up to four last columns, such as those of 50, share one vector.
    tail: f32x16<S>,
}

#[expect(clippy::needless_range_loop, reason = "the indices are the formula's")]
impl<S: Simd, const VECTORS: usize, const TAIL: usize, const FROM: usize, const TO: usize>
    RegisterBlock<S, VECTORS, TAIL, FROM, TO>
{
    #[inline(always)]
    fn load(simd: S, first: usize, source: [&[f32]; QUAD]) -> Self {
        let mut rows = [[f32x16::splat(simd, 0.0); VECTORS]; QUAD];
        let mut tails = [f32x4::splat(simd, 0.0); QUAD];
        for pixel in FROM..TO {
            let source = &source[pixel][first * LANES..];
            for vector in 0..VECTORS {
                rows[pixel][vector] = f32x16::from_slice(simd, &source[vector * LANES..][..LANES]);
            }
            if TAIL > 0 {
                tails[pixel] = f32x4::from_slice(simd, &source[VECTORS * LANES..][..QUAD]);
            }
        }
        let [a, b, c, d] = tails;
        Self { first, rows, tail: turned(a.combine(b).combine(c.combine(d))) }
    }

    #[inline(always)]
    fn store(&self, rows: &mut [Row; QUAD]) {
        let tails = blocks(turned(self.tail));
        for pixel in FROM..TO {
            for vector in 0..VECTORS {
                rows[pixel].set(self.first + vector, self.rows[pixel][vector]);
            }
            if TAIL > 0 {
                tails[pixel]
                    .store_slice(&mut rows[pixel].0[(self.first + VECTORS) * LANES..][..QUAD]);
            }
        }
    }

    /// `sum += Σ pixel · row`, but the tail's four terms stay apart.
    #[inline(always)]
    fn add_to(&self, sum: &mut Row, word: u32) {
        let simd = self.tail.simd;
        let (pixels, each) = floats(simd, word);
        for vector in 0..VECTORS {
            let mut total = sum.get(simd, self.first + vector);
            for pixel in FROM..TO {
                total = self.rows[pixel][vector].mul_add(each[pixel], total);
            }
            sum.set(self.first + vector, total);
        }
        if TAIL > 0 {
            let at = self.first + VECTORS;
            let total = self.tail.mul_add(pixels, sum.get(simd, at));
            // Where a vector is two registers, the one that is not stored is not computed.
            if TAIL == 2 {
                total.split().0.store_slice(&mut sum.0[at * LANES..][..LANES / 2])
            } else {
                sum.set(at, total)
            }
        }
    }

    /// `row += pixel · deltas`
    #[inline(always)]
    fn add_from(&mut self, deltas: &Row, word: u32) {
        let simd = self.tail.simd;
        let (pixels, each) = floats(simd, word);
        for vector in 0..VECTORS {
            let deltas = deltas.get(simd, self.first + vector);
            for pixel in FROM..TO {
                self.rows[pixel][vector] = deltas.mul_add(each[pixel], self.rows[pixel][vector]);
            }
        }
        if TAIL > 0 {
            let deltas =
                f32x4::from_slice(simd, &deltas.0[(self.first + VECTORS) * LANES..][..QUAD]);
            let total = turned(f32x16::block_splat(deltas)).mul_add(pixels, self.tail);
            self.tail =
                if TAIL == 2 { total.split().0.combine(self.tail.split().1) } else { total };
        }
    }
}

/// A quad's pixels four times over, and each of them in every lane.
#[inline(always)]
fn floats<S: Simd>(simd: S, word: u32) -> (f32x16<S>, [f32x16<S>; QUAD]) {
    let shifts = u32x16::block_splat([0, 8, 16, 24].simd_into(simd));
    let bytes: i32x16<S> = ((u32x16::splat(simd, word.to_le()) >> shifts) & 255).bitcast();
    let pixels: f32x16<S> = bytes.to_float();
    let mut each = [pixels; QUAD];
    for (pixel, each) in each.iter_mut().enumerate() {
        let places = u32x16::splat(simd, 0x0302_0100 + 0x0404_0404 * pixel as u32);
        *each = pixels.swizzle_dyn_within_blocks(places.bitcast::<u8x64<S>>());
    }
    (pixels, each)
}

/// The transpose of a vector that holds a 4×4 matrix.
#[inline(always)]
fn turned<S: Simd>(mut square: f32x16<S>) -> f32x16<S> {
    for _ in 0..2 {
        let (top, bottom) = square.split();
        let (left, right) = top.interleave(bottom);
        square = left.combine(right);
    }
    square
}

#[inline(always)]
fn blocks<S: Simd>(vector: f32x16<S>) -> [f32x4<S>; QUAD] {
    let (top, bottom) = vector.split();
    let ((a, b), (c, d)) = (top.split(), bottom.split());
    [a, b, c, d]
}

#[cold]
fn padded_rows(rest: &[f32], stride: usize) -> [[f32; PANEL]; QUAD] {
    from_fn(|pixel| padded(rest.get(pixel * stride..).unwrap_or_default()))
}
