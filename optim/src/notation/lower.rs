//! From an expression's tree to a formula's operations.

use super::Expression;
use crate::formula::{Binary, Formula, Matrix, NewtonSchulz, Op, Over, Unary};
use crate::text::listed;
use std::f64::consts;

/// What a name before brackets stands for.
#[derive(Clone, Copy)]
enum Builtin {
    Unary(Unary),
    Binary(Binary),
    /// The natural logarithm, times this.
    Log(f64),
    Relu,
    Clamp,
    Where,
    Total(Over),
    Norm,
    Matrix(Matrix),
    SortRows,
    Orthogonal,
}

const FUNCTIONS: &[(&str, Builtin)] = &[
    ("abs", Builtin::Unary(Unary::Abs)),
    ("sign", Builtin::Unary(Unary::Sign)),
    ("sqrt", Builtin::Unary(Unary::Sqrt)),
    ("exp", Builtin::Unary(Unary::Exp)),
    ("ln", Builtin::Unary(Unary::Ln)),
    ("log", Builtin::Unary(Unary::Ln)),
    ("log2", Builtin::Log(consts::LOG2_E)),
    ("log10", Builtin::Log(consts::LOG10_E)),
    ("sin", Builtin::Unary(Unary::Sin)),
    ("cos", Builtin::Unary(Unary::Cos)),
    ("tan", Builtin::Unary(Unary::Tan)),
    ("asin", Builtin::Unary(Unary::Asin)),
    ("acos", Builtin::Unary(Unary::Acos)),
    ("atan", Builtin::Unary(Unary::Atan)),
    ("sinh", Builtin::Unary(Unary::Sinh)),
    ("cosh", Builtin::Unary(Unary::Cosh)),
    ("tanh", Builtin::Unary(Unary::Tanh)),
    ("relu", Builtin::Relu),
    ("min", Builtin::Binary(Binary::Min)),
    ("max", Builtin::Binary(Binary::Max)),
    ("clamp", Builtin::Clamp),
    ("where", Builtin::Where),
    ("sum", Builtin::Total(Over::TensorSum)),
    ("mean", Builtin::Total(Over::TensorMean)),
    ("norm", Builtin::Norm),
    ("model_sum", Builtin::Total(Over::ModelSum)),
    ("tensor_max", Builtin::Matrix(Matrix::Max)),
    ("transpose", Builtin::Matrix(Matrix::Transpose)),
    ("row_mean", Builtin::Matrix(Matrix::RowMean)),
    ("column_mean", Builtin::Matrix(Matrix::ColumnMean)),
    ("orthogonal", Builtin::Orthogonal),
    ("eigenvectors", Builtin::Matrix(Matrix::Eigenvectors)),
    ("qr", Builtin::Matrix(Matrix::Qr)),
    ("matrix_power", Builtin::Matrix(Matrix::Power)),
    ("sort_rows", Builtin::SortRows),
    ("sort_columns", Builtin::Matrix(Matrix::SortColumns)),
];

/// The names that an expression may use.
pub struct Scope<'a> {
    /// It may add an operation for the name.
    pub value_of: &'a dyn Fn(&str, &mut Formula) -> Option<usize>,
    /// What to say of any other name.
    pub unknown: &'a dyn Fn(&str) -> String,
    /// Whether there is anything to sum over.
    pub has_tensors: bool,
}

/// Adds the expression's operations to `formula`, and gives its value's number. Stored rules are
/// known by these operations and their order.
pub fn lower(
    expression: &Expression,
    scope: &Scope,
    formula: &mut Formula,
) -> Result<usize, String> {
    Lowering { scope, formula }.value(expression)
}

struct Lowering<'a> {
    scope: &'a Scope<'a>,
    formula: &'a mut Formula,
}

pub fn is_function(name: &str) -> bool {
    FUNCTIONS.iter().any(|(own, _)| own.eq_ignore_ascii_case(name))
}

impl Lowering<'_> {
    fn value(&mut self, expression: &Expression) -> Result<usize, String> {
        let has_tensors = self.scope.has_tensors;
        let functions = FUNCTIONS.iter().take_while(|(name, _)| has_tensors || *name != "sum");
        let function =
            |name: &str| functions.clone().find(|(own, _)| own.eq_ignore_ascii_case(name));
        match expression {
            Expression::Number(number) => Ok(self.formula.push_scalar(*number)),
            Expression::Name(name) => match (self.scope.value_of)(name, self.formula) {
                Some(value) => Ok(value),
                None if name == "pi" => Ok(self.formula.push_scalar(consts::PI)),
                None if name == "e" => Ok(self.formula.push_scalar(consts::E)),
                None if function(name).is_some() => {
                    Err(format!("{name} needs brackets, as in {name}(x)"))
                }
                None => Err((self.scope.unknown)(name)),
            },
            Expression::Prefix(sign, operand) => {
                let operand = self.value(operand)?;
                Ok(if *sign == "-" {
                    self.unary(Unary::Neg, operand)
                } else {
                    self.is_zero(operand)
                })
            }
            Expression::Infix(sign @ ("@" | "%"), _) if !has_tensors => {
                Err(format!("`{sign}` is only for rule files"))
            }
            Expression::Infix(sign, sides) => {
                let sides = [self.value(&sides[0])?, self.value(&sides[1])?];
                Ok(self.infix(sign, sides))
            }
            Expression::Call(name, arguments) => match function(name) {
                Some((name, Builtin::Matrix(own)))
                    if own.is_decomposition() && !cfg!(feature = "decompositions") =>
                {
                    Err(format!("{name} needs the feature `decompositions` of gradrace-optim"))
                }
                Some(&(name, function)) => {
                    let arguments = arguments
                        .iter()
                        .map(|own| self.value(own))
                        .collect::<Result<Vec<_>, _>>()?;
                    self.call(function, &arguments).map_err(|count| format!("{name} takes {count}"))
                }
                None if self.value(&Expression::Name(name.clone())).is_ok() => Err(format!(
                    "an operator is missing after `{name}`; write products with *, as in 2*x"
                )),
                None => {
                    let names: Vec<&str> = functions.map(|(name, _)| *name).collect();
                    Err(format!("`{name}` is unknown; the functions are {}", listed(&names)))
                }
            },
        }
    }

    fn infix(&mut self, sign: &str, [a, b]: [usize; 2]) -> usize {
        match sign {
            "+" => self.binary(Binary::Add, a, b),
            "-" => self.binary(Binary::Sub, a, b),
            "*" => self.binary(Binary::Mul, a, b),
            "/" => self.binary(Binary::Div, a, b),
            "%" => self.binary(Binary::Remainder, a, b),
            "^" => self.binary(Binary::Pow, a, b),
            "@" => self.formula.push(Op::Matrix(Matrix::Product, [a, b])),
            "<" => self.binary(Binary::Less, a, b),
            ">" => self.binary(Binary::Less, b, a),
            "<=" => self.binary(Binary::LessOrEqual, a, b),
            ">=" => self.binary(Binary::LessOrEqual, b, a),
            "==" => self.binary(Binary::Equal, a, b),
            "!=" => {
                let (one, equal) =
                    (self.formula.push_scalar(1.0), self.binary(Binary::Equal, a, b));
                self.binary(Binary::Sub, one, equal)
            }
            _ => {
                let [a, b] = [a, b].map(|side| self.is_zero(side));
                let fails =
                    self.binary(if sign == "and" { Binary::Max } else { Binary::Min }, a, b);
                self.is_zero(fails)
            }
        }
    }

    fn is_zero(&mut self, x: usize) -> usize {
        let zero = self.formula.push_scalar(0.0);
        self.binary(Binary::Equal, x, zero)
    }

    /// Fails with the number of arguments that it takes.
    fn call(&mut self, function: Builtin, arguments: &[usize]) -> Result<usize, &'static str> {
        Ok(match (function, arguments) {
            (Builtin::Unary(function), &[x]) => self.unary(function, x),
            (Builtin::Binary(function), &[a, b]) => self.binary(function, a, b),
            (Builtin::Log(factor), &[x]) => {
                let (ln, factor) = (self.unary(Unary::Ln, x), self.formula.push_scalar(factor));
                self.binary(Binary::Mul, ln, factor)
            }
            // Unlike max(x, 0), this has the slope 0 at 0.
            (Builtin::Relu, &[x]) => {
                let zero = self.formula.push_scalar(0.0);
                let off = self.binary(Binary::LessOrEqual, x, zero);
                self.formula.push(Op::Select([off, zero, x]))
            }
            (Builtin::Clamp, &[x, low, high]) => {
                let raised = self.binary(Binary::Max, x, low);
                self.binary(Binary::Min, raised, high)
            }
            (Builtin::Where, &[condition, a, b]) => {
                self.formula.push(Op::Select([condition, a, b]))
            }
            (Builtin::Total(over), &[x]) => self.formula.push(Op::Total(over, x)),
            (Builtin::Norm, &[x]) => {
                let square = self.binary(Binary::Mul, x, x);
                let sum = self.formula.push(Op::Total(Over::TensorSum, square));
                self.unary(Unary::Sqrt, sum)
            }
            (Builtin::Matrix(own @ (Matrix::Power | Matrix::SortColumns)), &[x, y]) => {
                self.formula.push(Op::Matrix(own, [x, y]))
            }
            (Builtin::SortRows, &[x, by]) => {
                let turned =
                    [x, by].map(|own| self.formula.push(Op::Matrix(Matrix::Transpose, [own; 2])));
                let sorted = self.formula.push(Op::Matrix(Matrix::SortColumns, turned));
                self.formula.push(Op::Matrix(Matrix::Transpose, [sorted; 2]))
            }
            (Builtin::Matrix(Matrix::Power | Matrix::SortColumns) | Builtin::SortRows, _) => {
                return Err("2 arguments");
            }
            (Builtin::Matrix(own), &[x]) => self.formula.push(Op::Matrix(own, [x; 2])),
            (Builtin::Orthogonal, &[x, ref given @ ..]) if matches!(given.len(), 0 | 1 | 4 | 5) => {
                let usual = NewtonSchulz::USUAL.numbers().map(|own| self.formula.push_scalar(own));
                let numbers =
                    std::array::from_fn(|index| *given.get(index).unwrap_or(&usual[index]) as u16);
                self.formula.push(Op::NewtonSchulz(x, numbers))
            }
            (Builtin::Orthogonal, _) => {
                return Err(
                    "a matrix, and then perhaps its steps, its three coefficients and its eps",
                );
            }
            (Builtin::Binary(_), _) => return Err("2 arguments"),
            (Builtin::Clamp | Builtin::Where, _) => return Err("3 arguments"),
            _ => return Err("1 argument"),
        })
    }

    fn unary(&mut self, function: Unary, x: usize) -> usize {
        self.formula.push(Op::Unary(function, x))
    }

    fn binary(&mut self, function: Binary, a: usize, b: usize) -> usize {
        self.formula.push(Op::Binary(function, a, b))
    }
}
