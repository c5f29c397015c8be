//! The arithmetic that a rule is written in.

use crate::formula::{Binary, NewtonSchulz, Over, Unary};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// One element of a tensor, or many at once. Scalars go on the right: `grad * 0.5`.
///
/// As an `f64` it is a model of one number, which is no matrix.
pub trait Value:
    Copy
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    /// `number` as a value of the same kind as this one.
    fn constant(self, number: f64) -> Self;

    /// Any function of one value, such as `Unary::Tanh`.
    fn unary(self, function: Unary) -> Self;

    /// Any function of two values, such as `Binary::Pow`.
    fn binary(self, function: Binary, other: Self) -> Self;

    /// `if_true` where this is not 0, and `if_false` elsewhere.
    fn select(self, if_true: Self, if_false: Self) -> Self;

    /// A sum over the tensor or the model, in every element.
    fn total(self, over: Over) -> Self;

    /// See [`Op::IsHiddenMatrix`](crate::formula::Op::IsHiddenMatrix).
    fn in_hidden_matrix(self) -> Self;

    /// See [`Op::Orthogonal`](crate::formula::Op::Orthogonal).
    fn orthogonal(self) -> Self;

    /// See [`Op::NewtonSchulz`](crate::formula::Op::NewtonSchulz).
    fn newton_schulz(self, settings: NewtonSchulz) -> Self;

    /// The parameter's numbers of outputs and of inputs.
    fn shape(self) -> [Self; 2];

    /// The square root.
    #[inline(always)]
    fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    /// This times itself.
    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    /// The absolute value.
    #[inline(always)]
    fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    /// −1, 0 or 1.
    #[inline(always)]
    fn sign(self) -> Self {
        self.unary(Unary::Sign)
    }

    /// The lower of the two.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.binary(Binary::Min, other)
    }

    /// The higher of the two.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.binary(Binary::Max, other)
    }

    /// 1 where this is above `other`, and 0 elsewhere.
    #[inline(always)]
    fn exceeds(self, other: Self) -> Self {
        other.binary(Binary::Less, self)
    }

    /// One step of a moving average that keeps the share `rate` of itself.
    #[inline(always)]
    fn decay_towards(self, target: Self, rate: f64) -> Self {
        self * rate + target * (1.0 - rate)
    }

    /// This gradient, with that of the penalty `weight_decay / 2 · weight²`.
    #[inline(always)]
    fn with_l2(self, weight: Self, weight_decay: f64) -> Self {
        if weight_decay == 0.0 { self } else { self + weight * weight_decay }
    }

    /// This weight after decoupled decay, which no average sees.
    #[inline(always)]
    fn shrunk(self, lr: f64, weight_decay: f64) -> Self {
        if weight_decay == 0.0 { self } else { self * (1.0 - lr * weight_decay) }
    }

    /// This weight and its gradient after decay of either kind.
    #[inline(always)]
    fn decayed(self, grad: Self, lr: f64, weight_decay: f64, decoupled: bool) -> (Self, Self) {
        match decoupled {
            true => (self.shrunk(lr, weight_decay), grad),
            false => (self, grad.with_l2(self, weight_decay)),
        }
    }
}

impl Value for f64 {
    fn constant(self, number: f64) -> Self {
        number
    }

    fn unary(self, function: Unary) -> Self {
        function.of(self)
    }

    fn binary(self, function: Binary, other: Self) -> Self {
        function.of(self, other)
    }

    fn select(self, if_true: Self, if_false: Self) -> Self {
        if self != 0.0 { if_true } else { if_false }
    }

    fn total(self, _: Over) -> Self {
        self
    }

    fn in_hidden_matrix(self) -> Self {
        0.0
    }

    fn orthogonal(self) -> Self {
        0.0
    }

    fn newton_schulz(self, _: NewtonSchulz) -> Self {
        0.0
    }

    fn shape(self) -> [Self; 2] {
        [1.0; 2]
    }
}

/// Implements the operators of a [`Value`] with generics `[...]` through its methods.
macro_rules! operators {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> std::ops::Neg for $type {
            type Output = Self;
            #[inline(always)]
            fn neg(self) -> Self {
                self.unary(Unary::Neg)
            }
        }
        operators!([$($generics)*] $type, Add::add, |scalar| (Binary::Add, scalar));
        operators!([$($generics)*] $type, Sub::sub, |scalar| (Binary::Sub, scalar));
        operators!([$($generics)*] $type, Mul::mul, |scalar| (Binary::Mul, scalar));
        operators!([$($generics)*] $type, Div::div, |scalar| (Binary::Mul, scalar.recip()));
    };
    ([$($generics:tt)*] $type:ty, $trait:ident::$method:ident, |$scalar:ident| $by_scalar:expr) => {
        impl<$($generics)*> std::ops::$trait for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$trait, other)
            }
        }
        impl<$($generics)*> std::ops::$trait<f64> for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $scalar: f64) -> Self {
                let (function, number) = $by_scalar;
                self.binary(function, self.constant(number))
            }
        }
    };
}
pub(crate) use operators;
