//! A [`Plan`] on the CPU. Only what a matrix operation reads, and the outputs, are stored. The
//! element-wise operations that lead to each are one pass.
//!
//! In memory a matrix lies column by column, since burn's weights are the transposes of PyTorch's.

use super::blocks;
use super::floats::Floats;
use super::orthogonal::orthogonalise;
use super::pass::Pass;
use crate::decompositions::decompose;
use crate::forms::{Inputs, Threads};
use crate::formula::{Binary, Formula, Matrix, NewtonSchulz, Op, Over};
use crate::plan::Plan;
use burn::tensor::Tensor;
use faer::stats::{NanHandling, col_mean};
use faer::{Accum, ColMut, MatMut, MatRef, Par};

/// A product with more multiply-adds than this is cut for threads, into at most four pieces. The cuts
/// depend on its shape alone, and so its bits do too.
const PIECE: usize = 1 << 20;

#[derive(Clone)]
enum Held {
    Nothing,
    Number(f64),
    /// If it is turned, the floats are those of its transpose.
    Matrix {
        floats: Floats,
        is_turned: bool,
    },
}

struct Run<'a> {
    plan: &'a Plan,
    threads: Threads,
    values: Vec<Held>,
    /// For each value that is stored, the other stored ones that it is worked out from.
    reads: Vec<Option<Vec<usize>>>,
    /// For each value, the readers that are still to come.
    readers: Vec<usize>,
}

/// Gives each parameter's outputs.
pub fn run(plans: &[Plan], threads: Threads, inputs: Vec<Inputs<2>>) -> Vec<Vec<Tensor<2>>> {
    let mut runs = Vec::from_iter(
        plans.iter().zip(inputs).map(|(plan, inputs)| Run::new(plan, threads, inputs)),
    );
    while let Some(sum) = runs.iter_mut().filter_map(Run::advance).reduce(|sum, own| sum + own) {
        runs.iter_mut().for_each(|run| run.values.push(Held::Number(sum)));
    }
    let outputs = |mut run: Run| {
        let outputs = &run.plan.formula.program.outputs;
        outputs.iter().map(|&id| run.take(id).into_tensor()).collect()
    };
    runs.into_iter().map(outputs).collect()
}

fn zeros([rows, columns]: [usize; 2]) -> Floats {
    Floats::zeros([columns, rows].into())
}

impl<'a> Run<'a> {
    fn new(plan: &'a Plan, threads: Threads, inputs: Inputs<2>) -> Self {
        let (program, count) = (&plan.formula.program, plan.shapes.len());
        let mut is_stored = Vec::from_iter(
            plan.shapes
                .iter()
                .enumerate()
                .map(|(id, shape)| id < program.inputs || shape.is_none()),
        );
        program.outputs.iter().for_each(|&id| is_stored[id] = true);
        for (id, op) in
            program.numbered().filter(|(_, op)| matches!(op, Op::Matrix(..) | Op::NewtonSchulz(..)))
        {
            op.operands().chain([id]).for_each(|own| is_stored[own] = true);
        }
        let (mut reads, mut readers, mut seen_by) =
            (vec![None; count], vec![0; count], vec![0; count]);
        for (id, op) in program.numbered().filter(|(id, _)| is_stored[*id]) {
            let (mut open, mut own) = (Vec::from_iter(op.operands()), Vec::new());
            while let Some(operand) = open.pop() {
                match std::mem::replace(&mut seen_by[operand], id) {
                    last if last == id => {}
                    _ if is_stored[operand] => own.push(operand),
                    _ => open.extend(program.ops[operand - program.inputs].operands()),
                }
            }
            own.iter().for_each(|&operand| readers[operand] += 1);
            reads[id] = Some(own);
        }
        program.outputs.iter().for_each(|&id| readers[id] += 1);
        let held = |(floats, shape): (Floats, &crate::plan::Shape)| match shape {
            Some(_) => Held::Matrix { floats, is_turned: false },
            None => Held::Number(floats.values()[0].into()),
        };
        let values =
            inputs.tensors.into_iter().map(Floats::of).zip(&plan.shapes).map(held).collect();
        Self { plan, threads, values, reads, readers }
    }

    /// Goes on to the end, or to a sum over the model. Gives its own part of that.
    fn advance(&mut self) -> Option<f64> {
        let Formula { program, scalars } = &self.plan.formula;
        loop {
            let id = self.values.len();
            let op = *program.ops.get(id - program.inputs)?;
            let Some(reads) = self.reads[id].take() else {
                self.values.push(Held::Nothing);
                continue;
            };
            let result = match op {
                Op::Total(over, a) => {
                    let (sum, count) =
                        (self.pass(a, &reads, false).1[0], self.shape(a).iter().product::<usize>());
                    Held::Number(if over == Over::TensorMean { sum / count as f64 } else { sum })
                }
                Op::Matrix(function, [a, b]) => self.of_matrices(function, a, b),
                Op::NewtonSchulz(a, more) => {
                    let (settings, mut floats) = (
                        NewtonSchulz::of(
                            more.map(|own| self.number(own.into()).unwrap_or(f64::NAN)),
                        ),
                        self.take(a),
                    );
                    orthogonalise(&mut floats, settings, 1.0, self.threads);
                    Held::Matrix { floats, is_turned: false }
                }
                _ => match op.of_numbers(scalars, |operand| self.number(operand)) {
                    Some(number) => Held::Number(number),
                    None => self.pass(id, &reads, true).0,
                },
            };
            for operand in reads {
                self.readers[operand] -= 1;
                if self.readers[operand] == 0 {
                    self.values[operand] = Held::Nothing;
                }
            }
            match (op, result) {
                (Op::Total(Over::ModelSum, _), Held::Number(part)) => return Some(part),
                (_, result) => self.values.push(result),
            }
        }
    }

    fn shape(&self, id: usize) -> [usize; 2] {
        self.plan.shapes[id].unwrap_or([1, 1])
    }

    fn number(&self, id: usize) -> Option<f64> {
        if let Some(Held::Number(number)) = self.values.get(id) { Some(*number) } else { None }
    }

    fn view(&self, id: usize) -> MatRef<'_, f32> {
        let (Held::Matrix { floats, is_turned }, [rows, columns]) =
            (&self.values[id], self.shape(id))
        else {
            unreachable!("the plan has checked the shapes")
        };
        match is_turned {
            true => MatRef::from_row_major_slice(floats.values(), rows, columns),
            false => MatRef::from_column_major_slice(floats.values(), rows, columns),
        }
    }

    /// Value `id`, column by column. Its last reader gets the only hold on it, and can write there.
    fn take(&mut self, id: usize) -> Floats {
        match &self.values[id] {
            Held::Matrix { floats, is_turned: false } => {
                let floats = floats.clone();
                if self.readers[id] == 1 {
                    self.values[id] = Held::Nothing;
                }
                floats
            }
            Held::Number(number) => self.filled(id, |mut to| to.fill(*number as f32)),
            _ => self.filled(id, |mut to| to.copy_from(self.view(id))),
        }
    }

    /// A matrix with the shape of value `id`.
    fn filled(&self, id: usize, fill: impl FnOnce(MatMut<f32>)) -> Floats {
        let shape @ [rows, columns] = self.shape(id);
        let mut floats = zeros(shape);
        fill(MatMut::from_column_major_slice_mut(floats.values_mut(), rows, columns));
        floats
    }

    /// Works out value `id` from the stored ones that it `reads`. It `stores` that, or else sums it.
    fn pass(&mut self, id: usize, reads: &[usize], stores: bool) -> (Held, Vec<f64>) {
        let source = &self.plan.formula.program;
        let matrices =
            Vec::from_iter(reads.iter().copied().filter(|&own| self.plan.shapes[own].is_some()));
        // The result goes over a matrix that nothing else will read. The gradient's owner still holds that.
        let spent = matrices.iter().position(|&own| own > 0 && self.readers[own] == 1);
        let mut tensors = Vec::from_iter(matrices.iter().map(|&own| self.take(own)));
        if stores && spent.is_none() {
            tensors.push(zeros(self.shape(id)));
        }
        let (mut formula, mut renumbered) =
            (Formula::with_inputs(tensors.len()), vec![usize::MAX; id + 1]);
        let mut open = vec![id];
        while let Some(&own) = open.last() {
            let op = own.checked_sub(source.inputs).map(|index| source.ops[index]);
            if let Some(input) = matrices.iter().position(|&matrix| matrix == own) {
                renumbered[own] = input;
            } else if let Some(number) = self.number(own) {
                renumbered[own] = formula.push_scalar(number);
            } else if let Some(operand) = op
                .into_iter()
                .flat_map(Op::operands)
                .find(|&operand| renumbered[operand] == usize::MAX)
            {
                open.push(operand);
                continue;
            } else if let Some(op) = op {
                renumbered[own] = formula.push(op.renumbered(|operand| renumbered[operand]));
            }
            open.pop();
        }
        let (target, known) = (
            spent.unwrap_or(tensors.len() - 1),
            vec![None; tensors.len() + formula.program.ops.len()],
        );
        let pass = match stores {
            true => Pass::new(&formula, &known, &[(renumbered[id], target)], &[]),
            false => Pass::new(&formula, &known, &[], &[renumbered[id]]),
        };
        let sums = blocks::run(&pass, self.threads, &mut tensors);
        (Held::Matrix { floats: tensors.swap_remove(target), is_turned: false }, sums)
    }

    fn of_matrices(&mut self, function: Matrix, a: usize, b: usize) -> Held {
        let id = self.values.len();
        let mean = |of: MatRef<f32>| {
            let mut floats = zeros(self.shape(id));
            col_mean(ColMut::from_slice_mut(floats.values_mut()), of, NanHandling::Propagate);
            floats
        };
        let floats = match (function, self.values[a].clone()) {
            (Matrix::Transpose, Held::Matrix { floats, is_turned }) => {
                return Held::Matrix { floats, is_turned: !is_turned };
            }
            (Matrix::Max, Held::Matrix { floats, .. }) => {
                return Held::Number(
                    floats
                        .values()
                        .iter()
                        .fold(f64::NEG_INFINITY, |most, &own| Binary::Max.of(most, own.into())),
                );
            }
            (Matrix::Product, _) => {
                self.filled(id, |to| multiply(to, self.view(a), self.view(b), self.threads))
            }
            (Matrix::RowMean, _) => mean(self.view(a)),
            (Matrix::ColumnMean, _) => mean(self.view(a).transpose()),
            (Matrix::Spread, Held::Number(number)) => {
                self.filled(id, |mut to| to.fill(number as f32))
            }
            (Matrix::Spread, Held::Matrix { floats: line, .. }) => {
                let (shape @ [rows, _], [height, width], line) =
                    (self.shape(id), self.shape(a), line.values());
                let mut floats = zeros(shape);
                for (column, to) in floats.values_mut().chunks_mut(rows).enumerate() {
                    if height == rows && width == 1 {
                        to.copy_from_slice(line)
                    } else {
                        to.fill(line[column % width])
                    }
                }
                floats
            }
            _ => {
                let other = self.number(b).map_or_else(
                    || self.view(b).row(0).iter().map(|&own| own.into()).collect(),
                    |own| vec![own],
                );
                let (result, mut floats) = (
                    decompose(function, self.take(a).values(), self.shape(a), &other),
                    zeros(self.shape(id)),
                );
                floats.values_mut().copy_from_slice(&result);
                floats
            }
        };
        Held::Matrix { floats, is_turned: false }
    }
}

fn multiply(product: MatMut<f32>, left: MatRef<f32>, right: MatRef<f32>, threads: Threads) {
    let mut tasks = vec![(product, left, right)];
    while tasks.len() < 4
        && tasks[0].0.nrows() * tasks[0].0.ncols() * left.ncols() > PIECE * tasks.len().pow(3)
    {
        tasks = tasks
            .into_iter()
            .flat_map(|(product, left, right)| {
                let (rows, columns) = product.shape();
                if rows > columns {
                    let ((top, bottom), (upper, lower)) = (
                        product.split_at_row_mut(rows / 32 * 16),
                        left.split_at_row(rows / 32 * 16),
                    );
                    [(top, upper, right), (bottom, lower, right)]
                } else {
                    let ((first, second), (before, after)) =
                        (product.split_at_col_mut(columns / 2), right.split_at_col(columns / 2));
                    [(first, left, before), (second, left, after)]
                }
            })
            .collect();
    }
    threads.each(&mut tasks, |(product, left, right)| {
        faer::linalg::matmul::matmul(product, Accum::Replace, *left, *right, 1.0, Par::Seq)
    });
}
