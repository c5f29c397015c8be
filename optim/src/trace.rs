//! From a rule's Rust code to its [`Formula`].

use crate::formula::{Binary, Fact, Formula, NewtonSchulz, Op, Over, Unary};
use crate::value::{Value, operators};
use std::cell::RefCell;

/// Stands for a value while a rule is traced.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    tape: &'a RefCell<Formula>,
    pub id: usize,
}

impl Formula {
    /// Records what `rule` does to the symbols that it gets by their numbers, below `inputs`.
    pub(crate) fn trace(
        inputs: usize,
        rule: impl for<'a> FnOnce(&dyn Fn(usize) -> Symbol<'a>) -> Vec<Symbol<'a>>,
    ) -> Self {
        let tape = RefCell::new(Self::with_inputs(inputs));
        let outputs = rule(&|id| Symbol { tape: &tape, id }).into_iter().map(|symbol| symbol.id);
        let outputs = outputs.collect();
        let mut formula = tape.into_inner();
        formula.program.outputs = outputs;
        formula
    }

    /// PyTorch's `clip_grad_norm_`, from `[grad, weight]` to the clipped gradient.
    pub fn clip_norm(max: f64) -> Self {
        Self::trace(2, |input| vec![clipped(input(0), max)])
    }
}

pub fn clipped<V: Value>(grad: V, max: f64) -> V {
    let norm = grad.square().total(Over::ModelSum).sqrt();
    grad * (grad.constant(max) / (norm + 1e-6)).min(grad.constant(1.0))
}

impl Symbol<'_> {
    #[inline]
    pub fn record(self, op: Op) -> Self {
        Self { id: self.tape.borrow_mut().push(op), ..self }
    }

    /// The operations that give the values from `first` on.
    pub fn ops_from(self, first: usize) -> Vec<Op> {
        let program = &self.tape.borrow().program;
        program.ops[first - program.inputs..].to_vec()
    }
}

impl Value for Symbol<'_> {
    #[inline]
    fn constant(self, number: f64) -> Self {
        Self { id: self.tape.borrow_mut().push_scalar(number), ..self }
    }

    fn unary(self, function: Unary) -> Self {
        self.record(Op::Unary(function, self.id))
    }

    fn binary(self, function: Binary, other: Self) -> Self {
        self.record(Op::Binary(function, self.id, other.id))
    }

    fn select(self, if_true: Self, if_false: Self) -> Self {
        self.record(Op::Select([self.id, if_true.id, if_false.id]))
    }

    fn total(self, over: Over) -> Self {
        self.record(Op::Total(over, self.id))
    }

    fn in_hidden_matrix(self) -> Self {
        self.record(Op::IsHiddenMatrix)
    }

    fn orthogonal(self) -> Self {
        self.record(Op::Orthogonal(self.id))
    }

    fn newton_schulz(self, settings: NewtonSchulz) -> Self {
        self.record(Op::NewtonSchulz(
            self.id,
            settings.numbers().map(|own| self.constant(own).id as u16),
        ))
    }

    fn shape(self) -> [Self; 2] {
        [Fact::Rows, Fact::Columns].map(|fact| self.record(Op::Fact(fact)))
    }
}

operators!([] Symbol<'_>);

/// The highest whole power that is worked out by multiplying.
const MAX_POWER: f64 = 16.0;

/// A value of a written formula, as far as the host can work it out.
#[derive(Clone, Copy)]
pub enum Partial<'a> {
    /// The same at every step, so that it may shape the program.
    Fixed(f64),
    /// It follows `t` or `lr`.
    OfStep(f64),
    Elements(Symbol<'a>),
}

use Partial::{Elements, Fixed, OfStep};

impl<'a> Partial<'a> {
    fn number(self) -> Option<f64> {
        match self {
            Fixed(number) | OfStep(number) => Some(number),
            Elements(_) => None,
        }
    }

    pub fn symbol(self, like: Symbol<'a>) -> Symbol<'a> {
        match self {
            Fixed(number) | OfStep(number) => like.constant(number),
            Elements(symbol) => symbol,
        }
    }
}

/// Works out `op` on the host, or records it in its cheapest form.
pub fn evaluate<'a>(
    op: Op,
    scalars: &[f64],
    values: &[Partial<'a>],
    like: Symbol<'a>,
) -> Partial<'a> {
    let (number, symbol) = (|id: usize| values[id].number(), |id: usize| values[id].symbol(like));
    if let Some(number) = op.of_numbers(scalars, number) {
        let is_fixed = op.operands().all(|id| matches!(values[id], Fixed(_)));
        return if is_fixed { Fixed(number) } else { OfStep(number) };
    }
    Elements(match op {
        Op::Unary(function, a) => symbol(a).unary(function),
        Op::Binary(function, a, b) => match (function, values[b]) {
            (Binary::Div, Fixed(divisor) | OfStep(divisor)) => symbol(a) / divisor,
            (Binary::Pow, Fixed(exponent)) => power(symbol(a), exponent),
            _ => symbol(a).binary(function, symbol(b)),
        },
        _ => like.record(op.renumbered(|operand| symbol(operand).id)),
    })
}

/// Products and roots are many times as fast as a general power, and on a GPU only they are defined
/// for a negative base.
fn power<V: Value>(base: V, exponent: f64) -> V {
    match exponent {
        _ if exponent.abs() > MAX_POWER || (exponent * 4.0).fract() != 0.0 => {
            base.binary(Binary::Pow, base.constant(exponent))
        }
        0.0 => base.constant(1.0),
        1.0 => base,
        ..0.0 => base.constant(1.0) / power(base, -exponent),
        _ if exponent.fract() != 0.0 => power(base.sqrt(), exponent * 2.0),
        _ if exponent % 2.0 == 0.0 => power(base.square(), exponent / 2.0),
        _ => power(base, exponent - 1.0) * base,
    }
}
