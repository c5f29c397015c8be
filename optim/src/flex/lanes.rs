//! A rule's arithmetic on vectors.

use super::pieces::LANES;
use crate::formula::{Binary, NewtonSchulz, Over, Unary};
use crate::value::{Value, operators};
use fearless_simd::{f32x16, prelude::*};

const ELEMENTWISE_ONLY: &str = "what reaches past one element is worked out in stages";

/// Sixteen elements of a tensor.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(f32x16<S>);

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn splat(simd: S, number: f32) -> Self {
        Self(f32x16::splat(simd, number))
    }

    #[inline(always)]
    pub fn load(simd: S, from: &[f32; LANES]) -> Self {
        Self(f32x16::from_slice(simd, from))
    }

    /// Averages that get no gradient decay into denormals and stick there, at many times the cost
    /// on some processors. GPUs flush them to zero too.
    #[inline(always)]
    pub fn store(self, to: &mut [f32; LANES]) {
        let zero = f32x16::splat(self.0.simd, 0.0);
        self.0.abs().simd_lt(f32::MIN_POSITIVE).select(zero, self.0).store_slice(to);
    }

    #[inline(always)]
    pub fn to_array(self) -> [f32; LANES] {
        let mut array = [0.0; LANES];
        self.0.store_slice(&mut array);
        array
    }
}

impl<S: Simd> Value for Lanes<S> {
    #[inline(always)]
    fn constant(self, number: f64) -> Self {
        Self::splat(self.0.simd, number as f32)
    }

    #[inline(always)]
    fn unary(self, function: Unary) -> Self {
        let (x, one) = (self.0, self.constant(1.0).0);
        match function {
            Unary::Neg => Self(-x),
            Unary::Abs => Self(x.abs()),
            Unary::Sign => Self(x.abs().simd_gt(0.0).select(one.copysign(x), x)),
            Unary::Sqrt => Self(x.sqrt()),
            _ => Self::load(x.simd, &one_by_one(function, self.to_array())),
        }
    }

    #[inline(always)]
    fn binary(self, function: Binary, other: Self) -> Self {
        let (a, b, zero, one) = (self.0, other.0, self.constant(0.0).0, self.constant(1.0).0);
        Self(match function {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            // The processors' own minimum and maximum drop a NaN on one side or on both.
            Binary::Min => (b.simd_lt(a) | !b.simd_eq(b)).select(b, a),
            Binary::Max => (a.simd_lt(b) | !b.simd_eq(b)).select(b, a),
            Binary::Pow => Self::load(a.simd, &powers(self.to_array(), other.to_array())).0,
            Binary::Remainder => a - b * (a / b).floor(),
            Binary::Less => a.simd_lt(b).select(one, zero),
            Binary::LessOrEqual => a.simd_le(b).select(one, zero),
            Binary::Equal => a.simd_eq(b).select(one, zero),
        })
    }

    #[inline(always)]
    fn select(self, if_true: Self, if_false: Self) -> Self {
        Self(self.0.simd_eq(0.0).select(if_false.0, if_true.0))
    }

    fn total(self, _: Over) -> Self {
        unreachable!("{ELEMENTWISE_ONLY}")
    }

    fn in_hidden_matrix(self) -> Self {
        unreachable!("{ELEMENTWISE_ONLY}")
    }

    fn orthogonal(self) -> Self {
        unreachable!("{ELEMENTWISE_ONLY}")
    }

    fn newton_schulz(self, _: NewtonSchulz) -> Self {
        unreachable!("{ELEMENTWISE_ONLY}")
    }

    fn shape(self) -> [Self; 2] {
        unreachable!("{ELEMENTWISE_ONLY}")
    }
}

operators!([S: Simd] Lanes<S>);

#[inline(never)]
fn one_by_one(function: Unary, values: [f32; LANES]) -> [f32; LANES] {
    values.map(|x| function.of(x.into()) as f32)
}

#[inline(never)]
fn powers(bases: [f32; LANES], exponents: [f32; LANES]) -> [f32; LANES] {
    std::array::from_fn(|lane| bases[lane].powf(exponents[lane]))
}
