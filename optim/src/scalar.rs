//! A formula in `f64`, on a model that is one vector.

use crate::formula::{Fact, Formula, Matrix, Op, Over};
use crate::value::Value;

/// `states` holds each weight's states in turn.
pub fn run(formula: &Formula, weights: &mut [f64], grads: &[f64], states: &mut [f64]) {
    let (length, count) = (weights.len(), formula.program.inputs - 2);
    let mut inputs = [grads, weights].concat();
    for state in 0..count {
        inputs.extend(states.iter().skip(state).step_by(count));
    }
    let values = values(formula, inputs, length, |exact| exact);
    for (index, weight) in weights.iter_mut().enumerate() {
        let targets = std::iter::once(weight).chain(&mut states[index * count..][..count]);
        for (target, id) in targets.zip(&formula.program.outputs) {
            *target = values[id * length + index];
        }
    }
}

/// Adds each operation's `rounded` result to the inputs' `values`. Each has `length` numbers.
pub fn values(
    formula: &Formula,
    mut values: Vec<f64>,
    length: usize,
    rounded: impl Fn(f64) -> f64,
) -> Vec<f64> {
    for &op in &formula.program.ops {
        for index in 0..length {
            let value = |id: usize| values[id * length + index];
            let sum = |id: usize| values[id * length..][..length].iter().sum::<f64>();
            values.push(rounded(match op {
                Op::Scalar(scalar) => formula.scalars[scalar],
                Op::Unary(function, a) => function.of(value(a)),
                Op::Binary(function, a, b) => function.of(value(a), value(b)),
                Op::Select([condition, a, b]) => value(condition).select(value(a), value(b)),
                Op::Total(..) if index > 0 => values[values.len() - 1],
                Op::Total(Over::TensorMean, a) => sum(a) / length as f64,
                Op::Total(_, a) => sum(a),
                Op::Fact(Fact::Rows) => length as f64,
                Op::Fact(Fact::Columns) => 1.0,
                Op::Matrix(Matrix::Max, [a, _]) => {
                    values[a * length..][..length].iter().copied().fold(f64::MIN, Value::max)
                }
                // One vector is no matrix.
                _ => 0.0,
            }));
        }
    }
    values
}
