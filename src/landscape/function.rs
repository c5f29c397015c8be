//! A function of `x`, or of `x` and `y`, typed as text.

use super::Point;
use super::dual::Dual;
use crate::error::{Error, Result, refuse};
use crate::optim::formula::{Formula, Op};

/// A function that is parsed from text such as `(1-x)^2 + y^2`.
#[derive(Clone)]
pub struct Function {
    text: String,
    /// From `[x, y]` to the value.
    formula: Formula,
}

impl Function {
    /// As it was typed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it has two variables.
    pub fn uses_y(&self) -> bool {
        self.uses(1)
    }

    fn uses(&self, axis: usize) -> bool {
        self.formula.program.needed_for(&self.formula.program.outputs).contains(&axis)
    }

    /// The value and the exact gradient. Outside the function's domain the value is NaN.
    pub fn at(&self, [x, y]: Point) -> (f64, Point) {
        let Formula { program, scalars } = &self.formula;
        let mut values = Vec::with_capacity(2 + program.ops.len());
        values.push(Dual { value: x, gradient: [1.0, 0.0] });
        values.push(Dual { value: y, gradient: [0.0, 1.0] });
        for &op in &program.ops {
            values.push(match op {
                Op::Scalar(index) => Dual { value: scalars[index], gradient: [0.0; 2] },
                Op::Unary(function, a) => values[a].unary(function),
                Op::Binary(function, a, b) => values[a].binary(function, values[b]),
                Op::Select([condition, a, b]) => values[condition].select(values[a], values[b]),
                _ => unreachable!("a function is element-wise"),
            });
        }
        let Dual { value, gradient } = values[program.outputs[0]];
        (value, gradient)
    }
}

impl std::str::FromStr for Function {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let formula = Formula::of_function(text, &["x", "y"])?;
        let function =
            Self { text: text.split_whitespace().collect::<Vec<_>>().join(" "), formula };
        if !function.uses(0) && !function.uses_y() {
            refuse!("cannot read the function: it has neither x nor y in it");
        }
        Ok(function)
    }
}
