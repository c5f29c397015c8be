//! A function of `x`, or of `x` and `y`, typed as text.

use super::dual::{Dual, Operators};
use super::{Point, notation};
use crate::error::{Error, Result};
use exmex::{Express, FlatEx};

#[derive(Clone)]
pub struct Function {
    text: String,
    expression: FlatEx<Dual, Operators>,
    /// The axis of each of the expression's variables.
    axes: Vec<usize>,
}

impl Function {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn uses_y(&self) -> bool {
        self.axes.contains(&1)
    }

    /// The value and the exact gradient. Outside the function's domain the value is NaN.
    pub fn at(&self, point: Point) -> (f64, Point) {
        let mut variables = [Dual::default(); 2];
        for (variable, &axis) in variables.iter_mut().zip(&self.axes) {
            variable.value = point[axis];
            variable.gradient[axis] = 1.0;
        }
        let result =
            self.expression.eval(&variables[..self.axes.len()]).unwrap_or_else(|_| f64::NAN.into());
        (result.value, result.gradient)
    }
}

impl std::str::FromStr for Function {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refusal = |cause: String| Error::Usage(format!("cannot read the function: {cause}"));
        let unambiguous = notation::unambiguous(text).map_err(refusal)?;
        let expression = FlatEx::<Dual, Operators>::parse(&unambiguous)
            .map_err(|cause| refusal(cause.to_string()))?;
        let axes: Vec<usize> =
            expression.var_names().iter().map(|name| usize::from(name == "y")).collect();
        if axes.is_empty() {
            return Err(refusal("it has neither x nor y in it".into()));
        }
        Ok(Self { text: text.split_whitespace().collect::<Vec<_>>().join(" "), expression, axes })
    }
}
