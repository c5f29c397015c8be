//! A rule written as text, and its formula at each step.

mod lines;

pub use lines::read_text;

use crate::error::Result;
use crate::forms::{Forms, Step};
use crate::formula::{Binary, Formula, Op};
use crate::key::Setting;
use crate::trace::Symbol;
use crate::value::Value;
use lines::Parsed;
use std::sync::Arc;

/// The highest whole power that is worked out by multiplying.
const MAX_POWER: f64 = 16.0;

pub struct RuleFile {
    parsed: Arc<Parsed>,
    settings: Vec<Setting>,
}

impl RuleFile {
    /// `file` is what messages call it.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let parsed = lines::parse(file, text)?;
        Ok(Self { settings: parsed.settings.clone(), parsed: Arc::new(parsed) })
    }

    /// What it computes, without its comments, its spacing and its temporaries' names.
    pub fn source(&self) -> &Formula {
        &self.parsed.source
    }
}

/// A value of the file's, as far as the host can work it out.
#[derive(Clone, Copy)]
enum Partial<'a> {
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

    fn symbol(self, like: Symbol<'a>) -> Symbol<'a> {
        match self {
            Fixed(number) | OfStep(number) => like.constant(number),
            Elements(symbol) => symbol,
        }
    }
}

impl Forms for RuleFile {
    fn settings(&self) -> Vec<Setting> {
        self.settings.clone()
    }

    fn with(&self, _: &str, settings: &[Setting]) -> Result<Arc<dyn Forms>> {
        Ok(Arc::new(Self { parsed: self.parsed.clone(), settings: settings.to_vec() }))
    }

    fn state_names(&self) -> Vec<String> {
        self.parsed.states.clone()
    }

    fn as_written(&self, step: Step) -> (Formula, Vec<f64>, &[usize]) {
        let settings = self.settings[1..].iter().map(|setting| setting.value.number());
        (
            self.source().clone(),
            [step.t, step.lr].into_iter().chain(settings).collect(),
            &self.parsed.lines,
        )
    }

    fn unused(&self) -> Vec<String> {
        self.parsed.unused.clone()
    }

    fn formula(&self, step: Step) -> Formula {
        let (source, inputs) = (self.source(), 2 + self.parsed.states.len());
        Formula::trace(inputs, |input| {
            let mut values = Vec::with_capacity(source.program.inputs + source.program.ops.len());
            values.extend((0..inputs).map(|id| Elements(input(id))));
            values.extend([OfStep(step.t), OfStep(step.lr)]);
            values.extend(self.settings[1..].iter().map(|setting| Fixed(setting.value.number())));
            for &op in &source.program.ops {
                values.push(evaluate(op, &source.scalars, &values, input(0)));
            }
            source.program.outputs.iter().map(|&id| values[id].symbol(input(0))).collect()
        })
    }
}

fn evaluate<'a>(op: Op, scalars: &[f64], values: &[Partial<'a>], like: Symbol<'a>) -> Partial<'a> {
    let (number, symbol) = (|id: usize| values[id].number(), |id: usize| values[id].symbol(like));
    let on_host = || match op {
        Op::Scalar(index) => Some(scalars[index]),
        Op::Unary(function, a) => Some(function.of(number(a)?)),
        Op::Binary(function, a, b) => Some(function.of(number(a)?, number(b)?)),
        Op::Select([condition, a, b]) => Some(number(condition)?.select(number(a)?, number(b)?)),
        _ => None,
    };
    if let Some(number) = on_host() {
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
        Op::Select([condition, a, b]) => symbol(condition).select(symbol(a), symbol(b)),
        Op::Total(over, a) => symbol(a).total(over),
        _ => unreachable!("the notation has no other operation"),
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
