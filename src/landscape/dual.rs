//! Dual numbers: evaluating an expression over them gives its exact gradient too.

use crate::optim::formula::{Binary, Unary};

#[derive(Clone, Copy, Debug)]
pub struct Dual {
    pub value: f64,
    pub gradient: [f64; 2],
}

impl Dual {
    pub fn unary(self, function: Unary) -> Self {
        let (x, value) = (self.value, function.of(self.value));
        let slope = match function {
            Unary::Neg => -1.0,
            Unary::Abs => Unary::Sign.of(x),
            Unary::Sign => 0.0,
            Unary::Sqrt => 0.5 / value,
            Unary::Exp => value,
            Unary::Ln => x.recip(),
            Unary::Sin => x.cos(),
            Unary::Cos => -x.sin(),
            Unary::Tan => x.cos().powi(-2),
            Unary::Asin => (1.0 - x * x).sqrt().recip(),
            Unary::Acos => -(1.0 - x * x).sqrt().recip(),
            Unary::Atan => (1.0 + x * x).recip(),
            Unary::Sinh => x.cosh(),
            Unary::Cosh => x.sinh(),
            Unary::Tanh => x.cosh().powi(-2),
        };
        chain(value, [(self, slope)])
    }

    pub fn binary(self, function: Binary, other: Self) -> Self {
        let (a, b) = (self.value, other.value);
        let value = function.of(a, b);
        // Equals share the slope of their maximum, as in PyTorch.
        let share = |a: f64, b: f64| (1.0 + Unary::Sign.of(a - b)) / 2.0;
        let [along_a, along_b] = match function {
            Binary::Add => [1.0, 1.0],
            Binary::Sub => [1.0, -1.0],
            Binary::Mul => [b, a],
            Binary::Div => [b.recip(), -value / b],
            Binary::Min => [share(b, a), share(a, b)],
            Binary::Max => [share(a, b), share(b, a)],
            Binary::Pow if b == 2.0 && other.gradient == [0.0; 2] => [2.0 * a, 0.0],
            Binary::Pow => [times(b, a.powf(b - 1.0)), times(value, a.ln())],
            Binary::Less | Binary::LessOrEqual | Binary::Equal => [0.0, 0.0],
            Binary::Remainder => [1.0, -(a / b).floor()],
        };
        chain(value, [(self, along_a), (other, along_b)])
    }

    pub fn select(self, if_true: Self, if_false: Self) -> Self {
        let chosen = if self.value != 0.0 { if_true } else { if_false };
        chain(chosen.value, [(self, 0.0), (chosen, 1.0)])
    }
}

/// A product in which zero wins over infinity: what does not vary adds nothing to a gradient.
/// That makes the gradient of `sqrt(abs(x))` 0 at the kink.
fn times(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// The chain rule, for a result that has these slopes along its operands.
fn chain<const N: usize>(value: f64, operands: [(Dual, f64); N]) -> Dual {
    let along = |axis: usize| {
        operands.iter().map(|(operand, slope)| times(operand.gradient[axis], *slope)).sum()
    };
    // A comparison or `^0` must not hide that a path has left the function's domain.
    let defined = operands.iter().all(|(operand, _)| !operand.value.is_nan());
    Dual { value: if defined { value } else { f64::NAN }, gradient: [along(0), along(1)] }
}
