//! A formula in burn's tensor operations, on any backend: the reference for the fused forms.

use crate::forms::{Inputs, MISSHAPEN};
use crate::formula::{Binary, Formula, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, Op, Over, Unary};
use burn::tensor::{DType, Device, Shape, Tensor};

/// Gives each parameter's outputs.
pub fn run<const D: usize>(formula: &Formula, inputs: Vec<Inputs<D>>) -> Vec<Vec<Tensor<D>>> {
    let program = &formula.program;
    let mut last_use = vec![0; program.inputs + program.ops.len()];
    program
        .numbered()
        .for_each(|(id, op)| op.operands().for_each(|operand| last_use[operand] = id));
    program.outputs.iter().for_each(|&output| last_use[output] = usize::MAX);

    // Only a sum over the model has to hold every parameter's values at once.
    let mut parameters: Vec<Values<D>> = inputs.into_iter().map(Values::new).collect();
    let together = program.ops.iter().any(|op| matches!(op, Op::Total(Over::ModelSum, _)));
    let group = if together { parameters.len().max(1) } else { 1 };
    for group in parameters.chunks_mut(group) {
        for (id, op) in program.numbered() {
            let model_sum = match op {
                Op::Total(Over::ModelSum, a) => {
                    group.iter().map(|values| values.tensor(a).sum()).reduce(|sum, own| sum + own)
                }
                _ => None,
            };
            for values in &mut *group {
                let result = match &model_sum {
                    Some(sum) => values.everywhere(sum.clone()),
                    None => values.evaluate(op, &formula.scalars),
                };
                values.values.push(result);
                // burn fuses only what nobody holds.
                let spent = op.operands().filter(|&operand| last_use[operand] == id);
                spent.for_each(|operand| values.values[operand] = Held::Scalar(f64::NAN));
            }
        }
    }
    let outputs = |values: Values<D>| program.outputs.iter().map(|&id| values.tensor(id)).collect();
    parameters.into_iter().map(outputs).collect()
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a few live at a time, on the stack")]
enum Held<const D: usize> {
    Scalar(f64),
    Tensor(Tensor<D>),
}

/// One parameter's values so far.
struct Values<const D: usize> {
    values: Vec<Held<D>>,
    shape: Shape,
    device: Device,
    dtype: DType,
    is_hidden_matrix: bool,
}

impl<const D: usize> Values<D> {
    fn new(Inputs { tensors, is_hidden_matrix }: Inputs<D>) -> Self {
        let (shape, device, dtype) = (tensors[0].shape(), tensors[0].device(), tensors[0].dtype());
        assert!(tensors.iter().all(|tensor| tensor.shape() == shape), "{MISSHAPEN}");
        let values = tensors.into_iter().map(Held::Tensor).collect();
        Self { values, shape, device, dtype, is_hidden_matrix }
    }

    fn tensor(&self, id: usize) -> Tensor<D> {
        match &self.values[id] {
            Held::Tensor(tensor) => tensor.clone(),
            Held::Scalar(x) => Tensor::full(self.shape.clone(), *x, (&self.device, self.dtype)),
        }
    }

    fn everywhere(&self, total: Tensor<1>) -> Held<D> {
        Held::Tensor(total.reshape([1; D]).expand(self.shape.clone()))
    }

    fn evaluate(&self, op: Op, scalars: &[f64]) -> Held<D> {
        use Held::Scalar;
        Held::Tensor(match op {
            Op::Scalar(index) => return Scalar(scalars[index]),
            Op::Unary(function, a) => match self.values[a] {
                Scalar(x) => return Scalar(function.of(x)),
                _ => unary(function, self.tensor(a)),
            },
            Op::Binary(function, a, b) => match (function, &self.values[a], &self.values[b]) {
                (_, &Scalar(a), &Scalar(b)) => return Scalar(function.of(a, b)),
                (Binary::Add, _, &Scalar(b)) => self.tensor(a) + b,
                (Binary::Sub, _, &Scalar(b)) => self.tensor(a) - b,
                (Binary::Mul, _, &Scalar(b)) => self.tensor(a) * b,
                (Binary::Mul, &Scalar(a), _) => self.tensor(b) * a,
                _ => binary(function, self.tensor(a), self.tensor(b)),
            },
            Op::Select([condition, a, b]) => match self.values[condition] {
                Scalar(x) => return self.values[if x != 0.0 { a } else { b }].clone(),
                _ => {
                    self.tensor(a).mask_where(self.tensor(condition).equal_elem(0), self.tensor(b))
                }
            },
            Op::Total(Over::TensorMean, a) => return self.everywhere(self.tensor(a).mean()),
            Op::Total(_, a) => return self.everywhere(self.tensor(a).sum()),
            Op::IsHiddenMatrix => return Scalar(self.is_hidden_matrix.into()),
            Op::Orthogonal(a) if self.is_hidden_matrix => {
                orthogonal(self.tensor(a).reshape(self.shape.clone())).reshape(self.shape.clone())
            }
            Op::Orthogonal(_) => return Scalar(0.0),
        })
    }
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
        Binary::Less => a.zeros_like().mask_fill(a.lower(b), 1),
        Binary::LessOrEqual => a.zeros_like().mask_fill(a.lower_equal(b), 1),
        Binary::Equal => a.zeros_like().mask_fill(a.equal(b), 1),
    }
}

/// [`Op::Orthogonal`] of an `[inputs, outputs]` matrix. Only products touch the large matrix: every
/// scale goes into the small square factor that it is multiplied by.
fn orthogonal(mut x: Tensor<2>) -> Tensor<2> {
    let ([inputs, outputs], [a, b, c]) = (x.dims(), NEWTON_SCHULZ);
    let is_wide = inputs < outputs;
    let identity = Tensor::<2>::eye(inputs.min(outputs), &x.device()).cast(x.dtype());
    for step in 1..=NEWTON_SCHULZ_STEPS {
        let turned = x.clone().transpose();
        let gram = if is_wide { x.clone().matmul(turned) } else { turned.matmul(x.clone()) };
        let polynomial = |gram: Tensor<2>| {
            identity.clone() * a + gram.clone() * b + gram.clone().matmul(gram) * c
        };
        let factor = match step {
            1 => {
                let trace = (gram.clone() * identity.clone()).sum();
                let norm_sq = trace.clamp_min(1e-14).reshape([1, 1]);
                polynomial(gram / norm_sq.clone()) / norm_sq.sqrt()
            }
            NEWTON_SCHULZ_STEPS if is_wide => {
                polynomial(gram) * (outputs as f64 / inputs as f64).sqrt()
            }
            _ => polynomial(gram),
        };
        x = if is_wide { factor.matmul(x) } else { x.matmul(factor) };
    }
    x
}
