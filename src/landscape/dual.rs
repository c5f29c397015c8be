//! Dual numbers: evaluating an expression over them gives its exact gradient too.

use exmex::{BinOp, MakeOperators, Operator};

#[derive(Clone, Copy, Debug, Default)]
pub struct Dual {
    pub value: f64,
    pub gradient: [f64; 2],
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
    // `0 * NaN`, `max` and `^0` must not hide that a path has left the function's domain.
    let defined = operands.iter().all(|(operand, _)| !operand.value.is_nan());
    Dual { value: if defined { value } else { f64::NAN }, gradient: [along(0), along(1)] }
}

fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

/// `a`'s share of the slope of `max(a, b)`. Equals share it, as in PyTorch.
fn share(a: Dual, b: Dual) -> f64 {
    (1.0 + sign(a.value - b.value)) / 2.0
}

fn power(a: Dual, b: Dual) -> Dual {
    let value = a.value.powf(b.value);
    chain(
        value,
        [(a, times(b.value, a.value.powf(b.value - 1.0))), (b, times(value, a.value.ln()))],
    )
}

impl From<f64> for Dual {
    fn from(value: f64) -> Self {
        Self { value, gradient: [0.0; 2] }
    }
}

impl std::str::FromStr for Dual {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<f64>().map(Self::from)
    }
}

#[derive(Clone, Debug)]
pub struct Operators;

impl MakeOperators<Dual> for Operators {
    fn make<'a>() -> Vec<Operator<'a, Dual>> {
        let binary = |prio, apply| BinOp { apply, prio, is_commutative: false };
        macro_rules! unary {
            ($name:literal, $x:ident => $value:expr, $slope:expr) => {
                Operator::make_unary($name, |operand: Dual| {
                    let $x = operand.value;
                    chain($value, [(operand, $slope)])
                })
            };
        }
        vec![
            Operator::make_bin("^", binary(3, power)),
            Operator::make_bin(
                "*",
                binary(2, |a, b| chain(a.value * b.value, [(a, b.value), (b, a.value)])),
            ),
            Operator::make_bin(
                "/",
                binary(2, |a, b| {
                    chain(
                        a.value / b.value,
                        [(a, b.value.recip()), (b, -a.value / b.value / b.value)],
                    )
                }),
            ),
            Operator::make_bin_unary(
                "+",
                binary(1, |a, b| chain(a.value + b.value, [(a, 1.0), (b, 1.0)])),
                |a| a,
            ),
            Operator::make_bin_unary(
                "-",
                binary(1, |a, b| chain(a.value - b.value, [(a, 1.0), (b, -1.0)])),
                |a| chain(-a.value, [(a, -1.0)]),
            ),
            Operator::make_bin(
                "max",
                binary(0, |a, b| chain(a.value.max(b.value), [(a, share(a, b)), (b, share(b, a))])),
            ),
            Operator::make_bin(
                "min",
                binary(0, |a, b| chain(a.value.min(b.value), [(a, share(b, a)), (b, share(a, b))])),
            ),
            unary!("abs", x => x.abs(), sign(x)),
            unary!("relu", x => x.max(0.0), f64::from(x > 0.0)),
            unary!("sqrt", x => x.sqrt(), 0.5 / x.sqrt()),
            unary!("exp", x => x.exp(), x.exp()),
            unary!("ln", x => x.ln(), x.recip()),
            unary!("log", x => x.ln(), x.recip()),
            unary!("log2", x => x.log2(), std::f64::consts::LOG2_E / x),
            unary!("log10", x => x.log10(), std::f64::consts::LOG10_E / x),
            unary!("sin", x => x.sin(), x.cos()),
            unary!("cos", x => x.cos(), -x.sin()),
            unary!("tan", x => x.tan(), x.cos().powi(-2)),
            unary!("asin", x => x.asin(), (1.0 - x * x).sqrt().recip()),
            unary!("acos", x => x.acos(), -(1.0 - x * x).sqrt().recip()),
            unary!("atan", x => x.atan(), (1.0 + x * x).recip()),
            unary!("sinh", x => x.sinh(), x.cosh()),
            unary!("cosh", x => x.cosh(), x.sinh()),
            unary!("tanh", x => x.tanh(), x.cosh().powi(-2)),
            Operator::make_constant("pi", std::f64::consts::PI.into()),
            Operator::make_constant("e", std::f64::consts::E.into()),
        ]
    }
}
