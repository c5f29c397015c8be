//! An update rule as data, for the forms that cannot call Rust code on each element.

use crate::value::Value;
use serde::Serialize;

/// One operation. Operands number the values: the inputs `[grad, weight, state...]` first, then each
/// earlier operation's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Op {
    /// `scalars[index]`, in every element.
    Scalar(usize),
    /// A function of one value.
    Unary(Unary, usize),
    /// A function of two values.
    Binary(Binary, usize, usize),
    /// `[condition, if it is not 0, if it is 0]`. NaN is not 0, and does not leak from the side not chosen.
    Select([usize; 3]),
    /// A sum over many elements, in every element. It may depend on earlier totals.
    Total(Over, usize),
    /// 1 in a hidden layer's weight matrix, 0 in biases and the last layer.
    IsHiddenMatrix,
    /// In a hidden layer's weight matrix G, `torch.optim.Muon`'s Newton-Schulz iteration, and
    /// elsewhere 0. X = G / max(|G|, 1e-7) lies with its wide side across, then
    /// [`NEWTON_SCHULZ_STEPS`] times A = X·Xᵀ and X = a·X + (b·A + c·A·A)·X. The result is multiplied
    /// by √max(1, outputs / inputs).
    ///
    /// A program has at most one, and its operand depends on no [`Total`](Self::Total).
    Orthogonal(usize),
    /// A number that is given to a rule.
    Fact(Fact),
    /// A function of whole matrices. One of a single matrix has that operand twice.
    Matrix(Matrix, [usize; 2]),
    /// The iteration of [`Orthogonal`](Self::Orthogonal) on any matrix, with no factor after it, and with
    /// the values of its [`NewtonSchulz::numbers`].
    NewtonSchulz(usize, [u16; 5]),
}

/// What a rule is told about its parameter and its run. Shapes are PyTorch's: `[outputs, inputs]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Fact {
    /// The parameter's outputs.
    Rows,
    /// Its inputs, and 1 for a bias.
    Columns,
    /// 0 for a bias, and else 1.
    IsMatrix,
    /// The run's length.
    Steps,
    /// The rate before any schedule.
    BaseLr,
}

/// A function of whole matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Matrix {
    /// A number in it stands for that multiple of the identity.
    Product,
    /// Rows for columns.
    Transpose,
    /// One number for each row.
    RowMean,
    /// One number for each column.
    ColumnMean,
    /// The highest element.
    Max,
    /// A row, a column or a number, repeated to fill a matrix. No text gives it.
    Spread,
    /// Of a symmetric matrix, as columns, from the highest eigenvalue down.
    Eigenvectors,
    /// The Q of a QR decomposition.
    Qr,
    /// Of a symmetric matrix, through its eigenvalues.
    Power,
    /// The first's columns, in falling order of the second, which is one row.
    SortColumns,
}

impl Matrix {
    pub(crate) fn is_decomposition(self) -> bool {
        matches!(self, Self::Eigenvectors | Self::Qr | Self::Power | Self::SortColumns)
    }
}

/// The settings of a Newton-Schulz iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NewtonSchulz {
    /// It is rounded, and kept from 1 to 99.
    pub steps: f64,
    /// a, b and c.
    pub coefficients: [f64; 3],
    /// The least that the matrix is divided by.
    pub eps: f64,
}

impl NewtonSchulz {
    /// Those of `torch.optim.Muon`.
    pub const USUAL: Self =
        Self { steps: NEWTON_SCHULZ_STEPS as f64, coefficients: NEWTON_SCHULZ, eps: 1e-7 };

    /// Its fields in their order.
    pub fn numbers(self) -> [f64; 5] {
        let [a, b, c] = self.coefficients;
        [self.steps, a, b, c, self.eps]
    }

    pub(crate) fn of([steps, a, b, c, eps]: [f64; 5]) -> Self {
        Self { steps, coefficients: [a, b, c], eps }
    }

    pub(crate) fn count(self) -> usize {
        (self.steps.round() as usize).clamp(1, 99)
    }
}

/// A function of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[allow(missing_docs, reason = "the names are the usual ones")]
pub enum Unary {
    Neg,
    Abs,
    /// 0 at 0, and NaN at NaN.
    Sign,
    Sqrt,
    Exp,
    Ln,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
}

/// Comparisons give 0 or 1. `Min` and `Max` give NaN if either side is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[allow(missing_docs, reason = "the names are the usual ones")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Pow,
    Less,
    LessOrEqual,
    Equal,
    /// With the sign of the divisor, as in Python.
    Remainder,
}

/// What a total covers. A tensor is one layer's weight, or its bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Over {
    /// The sum over one tensor.
    TensorSum,
    /// The mean over one tensor.
    TensorMean,
    /// The sum over every tensor of the model.
    ModelSum,
}

/// The coefficients a, b and c of [`Op::Orthogonal`].
pub const NEWTON_SCHULZ: [f64; 3] = [3.4445, -4.775, 2.0315];
/// The iterations of [`Op::Orthogonal`].
pub const NEWTON_SCHULZ_STEPS: usize = 5;

/// For an update, it maps `[grad, weight, state...]` to the new `[weight, state...]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Program {
    /// The number of inputs.
    pub inputs: usize,
    /// In order.
    pub ops: Vec<Op>,
    /// The numbers of the values that it gives.
    pub outputs: Vec<usize>,
}

/// The scalars are apart from the program so that a new rate or step count compiles nothing.
#[derive(Clone, Debug, Default)]
pub struct Formula {
    /// The operations.
    pub program: Program,
    /// What [`Op::Scalar`] reads.
    pub scalars: Vec<f64>,
}

impl Op {
    /// The values that it reads.
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let (mut operands, mut count) = ([0; 6], 0);
        self.renumbered(|operand| {
            (operands[count], count) = (operand, count + 1);
            operand
        });
        operands.into_iter().take(count)
    }

    /// The same operation on the values that `number` gives for its own.
    #[inline]
    pub fn renumbered(self, mut number: impl FnMut(usize) -> usize) -> Self {
        match self {
            Self::Scalar(_) | Self::IsHiddenMatrix | Self::Fact(_) => self,
            Self::Unary(function, a) => Self::Unary(function, number(a)),
            Self::Binary(function, a, b) => Self::Binary(function, number(a), number(b)),
            Self::Select(operands) => Self::Select(operands.map(number)),
            Self::Total(over, a) => Self::Total(over, number(a)),
            Self::Orthogonal(a) => Self::Orthogonal(number(a)),
            Self::Matrix(function, operands) => Self::Matrix(function, operands.map(number)),
            Self::NewtonSchulz(a, more) => {
                Self::NewtonSchulz(number(a), more.map(|own| number(own.into()) as u16))
            }
        }
    }

    /// Its value from its operands', if those are numbers and it needs nothing else.
    pub(crate) fn of_numbers(
        self,
        scalars: &[f64],
        number: impl Fn(usize) -> Option<f64>,
    ) -> Option<f64> {
        match self {
            Self::Scalar(index) => Some(scalars[index]),
            Self::Unary(function, a) => Some(function.of(number(a)?)),
            Self::Binary(function, a, b) => Some(function.of(number(a)?, number(b)?)),
            Self::Select([condition, a, b]) => {
                Some(number(condition)?.select(number(a)?, number(b)?))
            }
            _ => None,
        }
    }

    /// Whether it needs every element of its operand first.
    fn ends_a_stage(self) -> bool {
        matches!(self, Self::Total(..) | Self::Orthogonal(_))
    }
}

impl Unary {
    /// Its value in `f64`.
    #[inline]
    pub fn of(self, x: f64) -> f64 {
        match self {
            Self::Neg => -x,
            Self::Abs => x.abs(),
            Self::Sign if x == 0.0 => 0.0,
            Self::Sign => x.signum(),
            Self::Sqrt => x.sqrt(),
            Self::Exp => x.exp(),
            Self::Ln => x.ln(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tan => x.tan(),
            Self::Asin => x.asin(),
            Self::Acos => x.acos(),
            Self::Atan => x.atan(),
            Self::Sinh => x.sinh(),
            Self::Cosh => x.cosh(),
            Self::Tanh => x.tanh(),
        }
    }
}

impl Binary {
    /// Its value in `f64`.
    #[inline]
    pub fn of(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min | Self::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Pow => a.powf(b),
            Self::Less => f64::from(a < b),
            Self::LessOrEqual => f64::from(a <= b),
            Self::Equal => f64::from(a == b),
            Self::Remainder => a - b * (a / b).floor(),
        }
    }
}

impl Program {
    /// Whether each element's outputs follow from its own inputs and the scalars alone.
    pub fn is_elementwise(&self) -> bool {
        !self.ops.iter().any(|op| op.ends_a_stage() || *op == Op::IsHiddenMatrix)
            && !self.has_shapes()
    }

    /// Whether it reads its parameter's shape, or has values of other shapes.
    pub fn has_shapes(&self) -> bool {
        self.ops.iter().any(|op| matches!(op, Op::Fact(_) | Op::Matrix(..) | Op::NewtonSchulz(..)))
    }

    /// Each operation, with the number of its result.
    pub fn numbered(&self) -> impl DoubleEndedIterator<Item = (usize, Op)> {
        (self.inputs..self.inputs + self.ops.len()).zip(self.ops.iter().copied())
    }

    /// The values of the totals and of [`Op::Orthogonal`], in groups that need only earlier groups.
    pub fn stages(&self) -> Vec<Vec<usize>> {
        let (mut stages, mut stages_before) = (Vec::new(), vec![0; self.inputs]);
        for (value, op) in self.numbered() {
            let before = op.operands().map(|operand| stages_before[operand]).max().unwrap_or(0);
            if op.ends_a_stage() {
                stages.resize(stages.len().max(before + 1), Vec::new());
                stages[before].push(value);
            }
            stages_before.push(before + usize::from(op.ends_a_stage()));
        }
        stages
    }

    /// The values that give `wanted`, ascending, inputs included. It does not look behind a total or
    /// [`Op::Orthogonal`].
    pub fn needed_for(&self, wanted: &[usize]) -> Vec<usize> {
        let mut needed = vec![false; self.inputs + self.ops.len()];
        wanted.iter().for_each(|&value| needed[value] = true);
        for (value, op) in self.numbered().rev() {
            if needed[value] && !op.ends_a_stage() {
                op.operands().for_each(|operand| needed[operand] = true);
            }
        }
        (0..needed.len()).filter(|&value| needed[value]).collect()
    }
}

impl Formula {
    pub(crate) fn with_inputs(inputs: usize) -> Self {
        // Room for a usual rule, since one is traced at every step.
        let program = Program { inputs, ops: Vec::with_capacity(32), outputs: Vec::new() };
        Self { program, scalars: Vec::with_capacity(16) }
    }

    /// Gives the number of the result.
    pub(crate) fn push(&mut self, op: Op) -> usize {
        self.program.ops.push(op);
        self.program.inputs + self.program.ops.len() - 1
    }

    pub(crate) fn push_scalar(&mut self, scalar: f64) -> usize {
        self.scalars.push(scalar);
        self.push(Op::Scalar(self.scalars.len() - 1))
    }
}
