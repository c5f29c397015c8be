//! Updates in place on vector lanes, for `f32` tensors of burn's flex backend.
//!
//! An element-wise rule in Rust is compiled into its loop. Rule files, and formulas with stages, are
//! interpreted a block at a time.

mod blocks;
mod compiled;
mod floats;
mod lanes;
#[cfg(feature = "decompositions")]
pub(crate) mod matrices;
mod orthogonal;
mod pass;
mod pieces;
mod stages;

pub(crate) use compiled::{LaneRule, update_slices};
pub use floats::Floats;

use crate::forms::{Compiled, Inputs, MISSHAPEN, Step, Threads};
use crate::formula::Formula;
use burn::backend::DispatchDevice;
use burn::tensor::{DType, Tensor};
use stages::Buffers;

pub(crate) fn can_take<const D: usize>(inputs: &Inputs<D>) -> bool {
    let is_plain_f32 = |tensor: &Tensor<D>| tensor.dtype() == DType::F32 && !tensor.is_autodiff();
    inputs.tensors.iter().all(is_plain_f32)
        && matches!(inputs.tensors[0].device().as_dispatch(), DispatchDevice::Flex(_))
}

/// Gives the weight and its states.
pub(crate) fn run_compiled<const D: usize>(
    rule: &dyn Compiled,
    step: Step,
    threads: Threads,
    inputs: Inputs<D>,
) -> Vec<Tensor<D>> {
    let mut tensors = unwrapped(inputs).tensors;
    compiled::update(rule, step, threads, &mut tensors);
    tensors.into_iter().skip(1).map(Floats::into_tensor).collect()
}

/// Gives each parameter's outputs, which take the places of its last inputs.
pub(crate) fn run<const D: usize>(
    formula: &Formula,
    threads: Threads,
    inputs: Vec<Inputs<D>>,
) -> Vec<Vec<Tensor<D>>> {
    let mut parameters: Vec<_> = inputs.into_iter().map(unwrapped).collect();
    stages::run(formula, threads, &mut parameters);
    let first_output = formula.program.inputs - formula.program.outputs.len();
    let outputs = |Buffers { tensors, .. }| {
        let inputs = tensors.into_iter().take(formula.program.inputs);
        inputs.skip(first_output).map(Floats::into_tensor).collect()
    };
    parameters.into_iter().map(outputs).collect()
}

fn unwrapped<const D: usize>(Inputs { tensors, is_hidden_matrix, .. }: Inputs<D>) -> Buffers {
    let tensors: Vec<_> = tensors.into_iter().map(Floats::of).collect();
    assert!(tensors.iter().all(|tensor| tensor.shape() == tensors[0].shape()), "{MISSHAPEN}");
    Buffers { tensors, is_hidden_matrix }
}
