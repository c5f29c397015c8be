//! A formula over a whole model: a pass for each stage of its totals, and one for its outputs. Each
//! pass works out again what is element-wise, which costs less than storing it.

use super::blocks;
use super::floats::Floats;
use super::orthogonal::orthogonalise;
use super::pass::{Known, Pass};
use crate::forms::Threads;
use crate::formula::{Formula, NewtonSchulz, Op, Over};

pub struct Buffers {
    /// The formula's inputs, and then any matrix that a stage has made.
    pub tensors: Vec<Floats>,
    pub is_hidden_matrix: bool,
}

/// Writes each parameter's outputs over its last inputs.
pub fn run(formula: &Formula, threads: Threads, parameters: &mut [Buffers]) {
    let program = &formula.program;
    let at_first = |parameter: &Buffers| {
        let is_hidden = Known::Uniform(parameter.is_hidden_matrix.into());
        let ops = program.ops.iter().map(|op| (*op == Op::IsHiddenMatrix).then_some(is_hidden));
        std::iter::repeat_n(None, program.inputs).chain(ops).collect::<Vec<_>>()
    };
    let mut known: Vec<_> = parameters.iter().map(at_first).collect();

    for stage in program.stages() {
        let mut model_sums = vec![0.0; stage.len()];
        for (parameter, known) in parameters.iter_mut().zip(&mut known) {
            run_stage(formula, &stage, threads, parameter, known);
            for (sum, &value) in model_sums.iter_mut().zip(&stage) {
                if let Some(Known::Uniform(own)) = known[value] {
                    *sum += own;
                }
            }
        }
        for (sum, value) in model_sums.into_iter().zip(stage) {
            if let Op::Total(Over::ModelSum, _) = program.ops[value - program.inputs] {
                known.iter_mut().for_each(|known| known[value] = Some(Known::Uniform(sum)));
            }
        }
    }

    let targets = program.inputs - program.outputs.len()..;
    let stores: Vec<_> = program.outputs.iter().copied().zip(targets).collect();
    for (parameter, known) in parameters.iter_mut().zip(&known) {
        blocks::run(&Pass::new(formula, known, &stores, &[]), threads, &mut parameter.tensors);
    }
}

/// Makes the values of `stage` known, as if this parameter were the whole model.
fn run_stage(
    formula: &Formula,
    stage: &[usize],
    threads: Threads,
    Buffers { tensors, is_hidden_matrix }: &mut Buffers,
    known: &mut [Option<Known>],
) {
    let op_of = |value: usize| formula.program.ops[value - formula.program.inputs];
    let (mut stores, mut sums) = (Vec::new(), Vec::new());
    for &value in stage {
        match op_of(value) {
            Op::Total(_, operand) => sums.push(operand),
            Op::Orthogonal(operand) if *is_hidden_matrix => {
                stores.push((operand, tensors.len()));
                tensors.push(Floats::zeros(tensors[0].shape().clone()));
            }
            _ => {}
        }
    }
    let sums = blocks::run(&Pass::new(formula, known, &stores, &sums), threads, tensors);
    let (mut sums, mut matrices) = (sums.into_iter(), stores.into_iter());
    let count = tensors[0].values().len() as f64;
    for &value in stage {
        known[value] = match op_of(value) {
            Op::Total(Over::TensorMean, _) => sums.next().map(|sum| Known::Uniform(sum / count)),
            Op::Total(..) => sums.next().map(Known::Uniform),
            _ => Some(matrices.next().map_or(Known::Uniform(0.0), |(_, index)| {
                let [inputs, outputs] = tensors[index].shape().dims();
                let gain = (inputs.max(outputs) as f32 / inputs as f32).sqrt();
                orthogonalise(&mut tensors[index], NewtonSchulz::USUAL, gain, threads);
                Known::Tensor(index)
            })),
        };
    }
}
