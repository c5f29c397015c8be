//! Where a step first made a number that is not finite.

use crate::forms::{Step, Written};
use crate::formula::{Binary, Op, Unary};
use crate::optimizer::RuleOptimizer;
use crate::scalar;
use crate::text::short;

/// The elements around a bad one that are worked out again. Sums over more are thus approximate.
const WINDOW: usize = 1 << 16;

/// The operation that made a weight infinite or NaN.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// With its numbers, such as `0 / 0`.
    pub operation: String,
    /// Whether a number grew too large. Otherwise the operation has no finite result at all.
    pub is_overflow: bool,
    /// In a rule file, from 1.
    pub line: Option<usize>,
}

fn as_f32(number: f64) -> f64 {
    f64::from(number as f32)
}

impl<K> RuleOptimizer<K> {
    /// Follows one `element`'s new weight back through this `step`, given the tensor's
    /// `[grad, weight, state...]` before it. `None` if no operation of this step is the cause.
    pub fn fault(&self, step: Step, inputs: &[Vec<f32>], element: usize) -> Option<Fault> {
        if !self.is_uniform() {
            return None;
        }
        let start = element / WINDOW * WINDOW;
        let (length, mut index) = (WINDOW.min(inputs[0].len() - start), element - start);
        let Written { formula, numbers: further, lines } = self.forms().as_written(step);
        let own = inputs
            .iter()
            .flat_map(|own| own.iter().cycle().skip(start).take(length))
            .map(|&x| f64::from(x));
        let further = further.into_iter().flat_map(|x| std::iter::repeat_n(x, length));
        let values = scalar::values(&formula, own.chain(further).collect(), length, as_f32);
        let value = |id: usize, index: usize| values[id * length + index];

        let mut id = formula.program.outputs[0];
        while !value(id, index).is_finite() {
            let place = id.checked_sub(formula.program.inputs)?;
            let op = formula.program.ops[place];
            let read: Vec<(usize, usize)> = match op {
                Op::Select([test, a, b]) => {
                    vec![(if value(test, index) == 0.0 { b } else { a }, index)]
                }
                Op::Total(_, a) => (0..length).map(|each| (a, each)).collect(),
                _ => op.operands().map(|operand| (operand, index)).collect(),
            };
            let Some(earlier) = read.into_iter().find(|&(id, at)| !value(id, at).is_finite())
            else {
                let (operation, is_overflow) = described(op, |id| value(id, index));
                return Some(Fault { operation, is_overflow, line: lines.get(place).copied() });
            };
            (id, index) = earlier;
        }
        None
    }

    /// Whether its numbers pass the range of `f32` within `steps`, though the rate is 0 and the
    /// gradient is always 1.
    pub fn grows_by_itself(&self, steps: usize) -> bool {
        let (mut weight, mut states) = ([1.0], vec![0.0; self.state_count()]);
        !self.needs_matrix()
            && (1..=steps).any(|t| {
                self.step_f64(Step { lr: 0.0, t: t as f64 }, &mut weight, &[1.0], &mut states);
                states.iter().chain(&weight).any(|&own| as_f32(own).is_infinite())
            })
    }
}

/// `op` with its operands' values, and whether it can only have overflowed.
fn described(op: Op, value: impl Fn(usize) -> f64) -> (String, bool) {
    let shown = |id: usize| short(format!("{:.2e}", value(id) + 0.0).parse().unwrap_or_default());
    match op {
        Op::Unary(function, a) => {
            let name = format!("{function:?}").to_lowercase().replace("ln", "log");
            let grows = matches!(function, Unary::Exp | Unary::Sinh | Unary::Cosh);
            (format!("{name}({})", shown(a)), grows)
        }
        Op::Binary(function, a, b) => {
            let (sign, grows) = match function {
                Binary::Div => ("/", value(b) != 0.0),
                Binary::Pow => ("^", value(a) != 0.0 && !function.of(value(a), value(b)).is_nan()),
                Binary::Add => ("+", true),
                Binary::Sub => ("-", true),
                _ => ("*", true),
            };
            (format!("{} {sign} {}", shown(a), shown(b)), grows)
        }
        Op::Total(..) => ("a sum".into(), true),
        _ => ("a number too large for f32".into(), true),
    }
}
