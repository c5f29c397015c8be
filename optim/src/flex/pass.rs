//! The instructions of one pass over a parameter: what a formula leaves to do for each element once
//! everything that is the same in all of them has been worked out.

use crate::formula::{Binary, Formula, Op};

/// What is known of a value before a pass.
#[derive(Clone, Copy, PartialEq)]
pub enum Known {
    /// It is this in every element.
    Uniform(f64),
    /// It lies in one of the parameter's tensors.
    Tensor(usize),
}

/// Numbers are registers, unless they are said to be tensors.
#[derive(Default)]
pub struct Pass {
    pub registers: usize,
    /// Filled once.
    pub constants: Vec<(usize, f32)>,
    /// For each block, from a tensor.
    pub loads: Vec<(usize, usize)>,
    /// Each is `Unary`, `Binary` or `Select`.
    pub ops: Vec<(usize, Op)>,
    /// To a tensor.
    pub stores: Vec<(usize, usize)>,
    pub sums: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Operand {
    Known(Known),
    Op(Op),
}

impl Pass {
    /// Stores each `(value, tensor)` of `stores`, and adds up each value of `sums`. `known` has an
    /// entry for every value, and is `Some` for all that they need but element-wise operations.
    pub fn new(
        formula: &Formula,
        known: &[Option<Known>],
        stores: &[(usize, usize)],
        sums: &[usize],
    ) -> Self {
        let (sources, same_as) = simplify(formula, known);
        let stores = stores.iter().map(|&(value, tensor)| (same_as[value], tensor));
        let changes = |&(value, tensor): &(usize, usize)| {
            sources[value] != Operand::Known(Known::Tensor(tensor))
        };
        let mut pass = Self {
            stores: stores.filter(changes).collect(),
            sums: sums.iter().map(|&value| same_as[value]).collect(),
            ..Self::default()
        };
        pass.assign_registers(&sources);
        pass
    }

    /// Works from the results back, so that a register is free again above the value's definition.
    fn assign_registers(&mut self, sources: &[Operand]) {
        let (mut register_of, mut free) = (vec![None; sources.len()], Vec::new());
        let mut count = 0;
        let mut need = |value: usize, register_of: &mut [Option<usize>], free: &mut Vec<usize>| {
            *register_of[value].get_or_insert_with(|| {
                // Constants and loads are there from the start, so they share with nothing.
                let reused = if let Operand::Op(_) = sources[value] { free.pop() } else { None };
                reused.unwrap_or_else(|| {
                    count += 1;
                    count - 1
                })
            })
        };
        for value in self.stores.iter_mut().map(|(value, _)| value).chain(&mut self.sums) {
            *value = need(*value, &mut register_of, &mut free);
        }
        self.ops.reserve(sources.len());
        for (value, source) in sources.iter().enumerate().rev() {
            let Some(register) = register_of[value] else { continue };
            match *source {
                Operand::Known(Known::Uniform(x)) => self.constants.push((register, x as f32)),
                Operand::Known(Known::Tensor(tensor)) => self.loads.push((register, tensor)),
                Operand::Op(op) => {
                    free.push(register);
                    let op = op.renumbered(|operand| need(operand, &mut register_of, &mut free));
                    self.ops.push((register, op));
                }
            }
        }
        self.ops.reverse();
        self.registers = count;
    }
}

/// Each value's source, and the first value that it is known to equal.
fn simplify(formula: &Formula, known: &[Option<Known>]) -> (Vec<Operand>, Vec<usize>) {
    let inputs = 0..formula.program.inputs;
    let (mut sources, mut same_as) =
        (Vec::with_capacity(known.len()), Vec::with_capacity(known.len()));
    sources.extend(inputs.clone().map(|input| Operand::Known(Known::Tensor(input))));
    same_as.extend(inputs);
    for (value, op) in formula.program.numbered() {
        let op = op.renumbered(|operand| same_as[operand]);
        let uniform = |operand: usize| match sources[operand] {
            Operand::Known(Known::Uniform(x)) => Some(x),
            _ => None,
        };
        let (number, same) = match op {
            Op::Scalar(index) => (Some(formula.scalars[index]), None),
            Op::Unary(function, a) => (uniform(a).map(|a| function.of(a)), None),
            Op::Binary(Binary::Mul, a, b) if uniform(b) == Some(1.0) => (None, Some(a)),
            Op::Binary(function, a, b) => {
                (uniform(a).zip(uniform(b)).map(|(a, b)| function.of(a, b)), None)
            }
            Op::Select([condition, a, b]) => {
                (None, uniform(condition).map(|x| if x != 0.0 { a } else { b }))
            }
            _ => (None, None),
        };
        sources.push(
            known[value].or(number.map(Known::Uniform)).map_or(Operand::Op(op), Operand::Known),
        );
        same_as.push(same.unwrap_or(value));
    }
    (sources, same_as)
}
