//! A formula in burn's tensor operations, on any backend: the reference for the fused forms.

use crate::forms::{Inputs, MISSHAPEN};
use crate::formula::{Binary, Formula, Matrix, NewtonSchulz, Op, Over, Unary};
use crate::plan::Plan;
use burn::tensor::{DType, Device, Shape, Tensor};

/// Gives each parameter's outputs, for a formula whose values all have their parameter's shape.
pub fn run<const D: usize>(formula: &Formula, inputs: Vec<Inputs<D>>) -> Vec<Vec<Tensor<D>>> {
    let values = |inputs: Inputs<D>| {
        let shape = inputs.tensors[0].shape();
        assert!(inputs.tensors.iter().all(|tensor| tensor.shape() == shape), "{MISSHAPEN}");
        Values::new(
            formula,
            vec![shape; formula.program.inputs + formula.program.ops.len()],
            inputs,
        )
    };
    together(inputs.into_iter().map(values).collect())
}

/// The same, with a plan for each parameter.
pub fn run_plans(plans: &[Plan], inputs: Vec<Inputs<2>>) -> Vec<Vec<Tensor<2>>> {
    let in_memory =
        |shape: &crate::plan::Shape| shape.map_or([1, 1], |[rows, columns]| [columns, rows]).into();
    let values = plans.iter().zip(inputs).map(|(plan, inputs)| {
        Values::new(&plan.formula, plan.shapes.iter().map(in_memory).collect(), inputs)
    });
    together(values.collect())
}

/// Only a sum over the model has to hold every parameter's values at once.
fn together<const D: usize>(mut parameters: Vec<Values<D>>) -> Vec<Vec<Tensor<D>>> {
    while let Some(sum) =
        parameters.iter_mut().filter_map(Values::advance).reduce(|sum, own| sum + own)
    {
        parameters.iter_mut().for_each(|own| own.push(own.everywhere(sum.clone())));
    }
    let outputs =
        |own: Values<D>| own.formula.program.outputs.iter().map(|&id| own.tensor(id, id)).collect();
    parameters.into_iter().map(outputs).collect()
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a few live at a time, on the stack")]
enum Held<const D: usize> {
    Scalar(f64),
    Tensor(Tensor<D>),
}

/// One parameter's values so far.
struct Values<'a, const D: usize> {
    formula: &'a Formula,
    shapes: Vec<Shape>,
    last_use: Vec<usize>,
    values: Vec<Held<D>>,
    device: Device,
    dtype: DType,
    is_hidden_matrix: bool,
}

impl<'a, const D: usize> Values<'a, D> {
    fn new(
        formula: &'a Formula,
        shapes: Vec<Shape>,
        Inputs { tensors, is_hidden_matrix, .. }: Inputs<D>,
    ) -> Self {
        let mut last_use = vec![0; shapes.len()];
        formula
            .program
            .numbered()
            .for_each(|(id, op)| op.operands().for_each(|operand| last_use[operand] = id));
        formula.program.outputs.iter().for_each(|&output| last_use[output] = usize::MAX);
        let (device, dtype) = (tensors[0].device(), tensors[0].dtype());
        Self {
            formula,
            shapes,
            last_use,
            values: tensors.into_iter().map(Held::Tensor).collect(),
            device,
            dtype,
            is_hidden_matrix,
        }
    }

    fn next_op(&self) -> Option<Op> {
        self.formula.program.ops.get(self.values.len() - self.formula.program.inputs).copied()
    }

    /// Goes on to the end, or to a sum over the model. Gives its own part of that.
    fn advance(&mut self) -> Option<Tensor<1>> {
        loop {
            match self.next_op()? {
                Op::Total(Over::ModelSum, a) => return Some(self.tensor(a, a).sum()),
                op => self.push(self.evaluate(op)),
            }
        }
    }

    fn push(&mut self, result: Held<D>) {
        // burn fuses only what nobody holds.
        for operand in self.next_op().into_iter().flat_map(Op::operands) {
            if self.last_use[operand] == self.values.len() {
                self.values[operand] = Held::Scalar(f64::NAN);
            }
        }
        self.values.push(result);
    }

    /// Value `id`, in the shape of value `like`.
    fn tensor(&self, id: usize, like: usize) -> Tensor<D> {
        let shape = self.shapes[like].clone();
        match &self.values[id] {
            Held::Tensor(tensor) if self.shapes[id] == shape => tensor.clone(),
            Held::Tensor(tensor) => tensor.clone().expand(shape),
            Held::Scalar(x) => Tensor::full(shape, *x, (&self.device, self.dtype)),
        }
    }

    fn number(&self, id: usize) -> Option<f64> {
        if let Held::Scalar(number) = self.values[id] { Some(number) } else { None }
    }

    fn everywhere(&self, total: Tensor<1>) -> Held<D> {
        Held::Tensor(total.reshape([1; D]).expand(self.shapes[self.values.len()].clone()))
    }

    fn evaluate(&self, op: Op) -> Held<D> {
        if let Some(number) = op.of_numbers(&self.formula.scalars, |id| self.number(id)) {
            return Held::Scalar(number);
        }
        let (own, shape) =
            (|id: usize| self.tensor(id, id), self.shapes[self.values.len()].clone());
        let (spread, matrix) = (
            |id: usize| self.tensor(id, self.values.len()),
            |id: usize| own(id).reshape::<2, _>(self.shapes[id].clone()),
        );
        Held::Tensor(match op {
            Op::Unary(function, a) => unary(function, own(a)),
            Op::Binary(function, a, b) => match (function, self.number(a), self.number(b)) {
                (Binary::Add, _, Some(b)) => spread(a) + b,
                (Binary::Sub, _, Some(b)) => spread(a) - b,
                (Binary::Mul, _, Some(b)) => spread(a) * b,
                (Binary::Mul, Some(a), _) => spread(b) * a,
                _ => binary(function, spread(a), spread(b)),
            },
            Op::Select([condition, a, b]) => match self.number(condition) {
                Some(x) => spread(if x != 0.0 { a } else { b }),
                None => spread(a).mask_where(spread(condition).equal_elem(0), spread(b)),
            },
            Op::Total(Over::TensorMean, a) => return self.everywhere(own(a).mean()),
            Op::Total(_, a) => return self.everywhere(own(a).sum()),
            Op::IsHiddenMatrix => return Held::Scalar(self.is_hidden_matrix.into()),
            Op::Orthogonal(a) if self.is_hidden_matrix => {
                let gain = (shape[1] as f64 / shape[0] as f64).max(1.0).sqrt();
                orthogonal(matrix(a), NewtonSchulz::USUAL, gain).reshape(shape)
            }
            Op::Orthogonal(_) => return Held::Scalar(0.0),
            Op::NewtonSchulz(a, more) => {
                let settings =
                    NewtonSchulz::of(more.map(|id| self.number(id.into()).unwrap_or(f64::NAN)));
                orthogonal(matrix(a), settings, 1.0).reshape(shape)
            }
            // In memory every matrix is transposed.
            Op::Matrix(function, [a, b]) => match function {
                Matrix::Product => own(b).matmul(own(a)),
                Matrix::Transpose => own(a).transpose(),
                Matrix::RowMean => own(a).mean_dim(0),
                Matrix::ColumnMean => own(a).mean_dim(1),
                // The sum brings back a NaN that the maximum drops.
                Matrix::Max => {
                    return self.everywhere(
                        own(a).max() + own(a).mask_fill(own(a).is_nan().bool_not(), 0).sum(),
                    );
                }
                Matrix::Spread => spread(a),
                _ => {
                    let other = self.number(b).map_or_else(
                        || own(b).into_data().iter().take(shape[0]).collect(),
                        |own| vec![own],
                    );
                    decomposed(function, matrix(a), &other).reshape(shape)
                }
            },
            Op::Scalar(_) | Op::Fact(_) => unreachable!("these are numbers by now"),
        })
    }
}

/// On the host, since no backend has these.
#[cfg(feature = "decompositions")]
fn decomposed(function: Matrix, x: Tensor<2>, other: &[f64]) -> Tensor<1> {
    use crate::decompositions::decompose;
    let ([columns, rows], device, dtype) = (x.dims(), x.device(), x.dtype());
    let data = x.into_data();
    let result: burn::tensor::TensorData = match dtype {
        DType::F64 => {
            decompose(function, &Vec::from_iter(data.iter::<f64>()), [rows, columns], other)[..]
                .into()
        }
        _ => decompose(function, &Vec::from_iter(data.iter::<f32>()), [rows, columns], other)[..]
            .into(),
    };
    Tensor::from_data(result, (&device, dtype))
}

#[cfg(not(feature = "decompositions"))]
fn decomposed(_: Matrix, _: Tensor<2>, _: &[f64]) -> Tensor<1> {
    unreachable!("the parser refuses these")
}

/// Backends differ in what some functions make of NaN.
fn with_nans_of<const D: usize>(operand: Tensor<D>, result: Tensor<D>) -> Tensor<D> {
    result.mask_where(operand.clone().is_nan(), operand)
}

fn unary<const D: usize>(function: Unary, x: Tensor<D>) -> Tensor<D> {
    match function {
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Sign => with_nans_of(x.clone(), x.sign()),
        Unary::Sqrt => x.sqrt(),
        Unary::Exp => x.exp(),
        Unary::Ln => x.log(),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::Tan => x.tan(),
        Unary::Asin => x.asin(),
        Unary::Acos => x.acos(),
        Unary::Atan => x.atan(),
        Unary::Sinh => x.sinh(),
        Unary::Cosh => x.cosh(),
        // Some drivers' tanh overflows to NaN past 44. Even in f64 it is 1 by 20.
        Unary::Tanh => with_nans_of(x.clone(), x.clamp(-20.0, 20.0).tanh()),
    }
}

fn binary<const D: usize>(function: Binary, a: Tensor<D>, b: Tensor<D>) -> Tensor<D> {
    match function {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Min => a.clone().mask_where(b.clone().lower(a).bool_or(b.clone().is_nan()), b),
        Binary::Max => a.clone().mask_where(a.lower(b.clone()).bool_or(b.clone().is_nan()), b),
        Binary::Pow => a.powf(b),
        Binary::Remainder => a.clone() - b.clone() * (a / b).floor(),
        Binary::Less => a.zeros_like().mask_fill(a.lower(b), 1),
        Binary::LessOrEqual => a.zeros_like().mask_fill(a.lower_equal(b), 1),
        Binary::Equal => a.zeros_like().mask_fill(a.equal(b), 1),
    }
}

/// [`Op::NewtonSchulz`] of a matrix, times `gain`. Only products touch the large matrix: every
/// scale goes into the small square factor that it is multiplied by.
fn orthogonal(mut x: Tensor<2>, settings: NewtonSchulz, gain: f64) -> Tensor<2> {
    let ([inputs, outputs], [a, b, c]) = (x.dims(), settings.coefficients);
    let is_wide = inputs < outputs;
    let identity = Tensor::<2>::eye(inputs.min(outputs), &x.device()).cast(x.dtype());
    for step in 1..=settings.count() {
        let turned = x.clone().transpose();
        let gram = if is_wide { x.clone().matmul(turned) } else { turned.matmul(x.clone()) };
        let polynomial = |gram: Tensor<2>| {
            identity.clone() * a + gram.clone() * b + gram.clone().matmul(gram) * c
        };
        let factor = match step {
            1 => {
                let trace = (gram.clone() * identity.clone()).sum();
                let norm_sq = trace.clamp_min(settings.eps * settings.eps).reshape([1, 1]);
                polynomial(gram / norm_sq.clone()) / norm_sq.sqrt()
            }

            _ => polynomial(gram),
        };
        let factor = if step == settings.count() && gain != 1.0 { factor * gain } else { factor };
        x = if is_wide { factor.matmul(x) } else { x.matmul(factor) };
    }
    x
}
