//! A formula's program as WGSL statements, on the quad of parameters `at`.

use super::kind::RuleKind;
use super::memory::Map;
use crate::optim::formula::{Binary, NEWTON_SCHULZ_STEPS, Op, Program, Unary};
use serde::Serialize;

/// What gradient.wgsl calls a gradient that it has just summed. It has loaded the other inputs too.
const FUSED: &str = "grad";

/// A pass over the parameters, as stage.wgsl reads it.
#[derive(Default, Serialize)]
pub struct StagePass {
    pub formula: String,
    /// The totals of earlier passes that it needs,
    reads: Vec<Read>,
    /// and those that it adds to.
    sums: Vec<usize>,
    /// Whether it leaves a matrix for Newton-Schulz.
    #[serde(skip)]
    pub orthogonalises: bool,
}

#[derive(Serialize)]
struct Read {
    index: usize,
    over: String,
}

/// A pass for each stage of totals, and last the one that updates the weights and states.
pub fn update_passes(kind: &RuleKind, map: &Map) -> Vec<StagePass> {
    let (program, totals) = (&kind.program, &kind.totals);
    let grad = if kind.is_fused { FUSED.into() } else { format!("arena[at + {}]", map.gradient) };
    let computing = |wanted: &[usize]| StagePass::computing(wanted, program, totals, &grad, map);
    let stage = |values: Vec<usize>| {
        let operand = |&value: &usize| match program.ops[value - program.inputs] {
            Op::Total(_, operand) | Op::Orthogonal(operand) => operand,
            other => unreachable!("{other:?} ends no stage"),
        };
        let mut pass = computing(&values.iter().map(operand).collect::<Vec<_>>());
        for value in &values {
            if let Ok(index) = totals.binary_search(value) {
                pass.formula += &format!("sum{index} += {};\n", unpadded(operand(value)));
                pass.sums.push(index);
            } else {
                pass.store(map.iterates, operand(value));
                pass.orthogonalises = true;
            }
        }
        pass
    };
    let mut update = computing(&program.outputs);
    for (slot, &output) in program.outputs.iter().enumerate() {
        update.store(slot * map.slot, output);
    }
    program.stages().into_iter().map(stage).chain([update]).collect()
}

/// Fills the slot of the weights to score.
pub fn scoring_pass(kind: &RuleKind, map: &Map) -> StagePass {
    let stepped = Program { inputs: 2, ops: Vec::new(), outputs: vec![1] };
    let program = kind.scored.as_ref().unwrap_or(&stepped);
    let mut pass = StagePass::computing(&program.outputs, program, &[], "vec4f()", map);
    pass.store(map.scored, program.outputs[0]);
    pass
}

/// A formula may make anything of padding, which has to stay zero.
fn unpadded(value: usize) -> String {
    format!("select(vec4f(), v{value}, present)")
}

impl StagePass {
    fn computing(
        wanted: &[usize],
        program: &Program,
        totals: &[usize],
        grad: &str,
        map: &Map,
    ) -> Self {
        let mut pass = Self::default();
        for value in program.needed_for(wanted) {
            let expression = match value.checked_sub(program.inputs).map(|op| program.ops[op]) {
                None if value == 0 => grad.into(),
                None if grad == FUSED => format!("loaded[{}]", value - 1),
                None => format!("arena[at + {}]", (value - 1) * map.slot),
                Some(Op::Scalar(index)) => format!("scalar({index}u)"),
                Some(Op::Unary(op, x)) => format!("{}(v{x})", unary(op)),
                Some(Op::Binary(op, x, y)) => binary(op, x, y),
                Some(Op::Select([condition, yes, no])) => {
                    format!("select(v{no}, v{yes}, is_true(v{condition}))")
                }
                Some(Op::Total(over, _)) => {
                    let index = totals.partition_point(|&total| total < value);
                    pass.reads.push(Read { index, over: format!("{over:?}") });
                    format!("vec4f(total{index})")
                }
                Some(Op::Fact(_) | Op::Matrix(..) | Op::NewtonSchulz(..)) => {
                    unreachable!("cohorts take only uniform rules")
                }
                Some(Op::IsHiddenMatrix) => "vec4f(f32(tensor.gain > 0.0))".into(),
                Some(Op::Orthogonal(_)) => {
                    let last = map.iterates + NEWTON_SCHULZ_STEPS % 2 * map.slot;
                    format!("select(vec4f(), tensor.gain * arena[at + {last}], tensor.gain > 0.0)")
                }
            };
            pass.formula += &format!("let v{value} = {expression};\n");
        }
        pass
    }

    fn store(&mut self, slot: usize, value: usize) {
        self.formula += &format!("arena[at + {slot}] = {};\n", unpadded(value));
    }
}

fn unary(op: Unary) -> &'static str {
    match op {
        Unary::Neg => "-",
        Unary::Abs => "abs",
        Unary::Sign => "signum",
        Unary::Sqrt => "sqrt",
        Unary::Exp => "exp",
        Unary::Ln => "log",
        Unary::Sin => "sin",
        Unary::Cos => "cos",
        Unary::Tan => "tan",
        Unary::Asin => "asin",
        Unary::Acos => "acos",
        Unary::Atan => "atan",
        Unary::Sinh => "sinh",
        Unary::Cosh => "cosh",
        Unary::Tanh => "rule_tanh",
    }
}

fn binary(op: Binary, x: usize, y: usize) -> String {
    let (function, between) = match op {
        Binary::Add => ("", " +"),
        Binary::Sub => ("", " -"),
        Binary::Mul => ("", " *"),
        Binary::Div => ("", " /"),
        Binary::Min => ("lesser", ","),
        Binary::Max => ("greater", ","),
        Binary::Pow => ("power", ","),
        Binary::Remainder => return format!("(v{x} - v{y} * floor(v{x} / v{y}))"),
        Binary::Less => ("vec4f", " <"),
        Binary::LessOrEqual => ("vec4f", " <="),
        Binary::Equal => ("vec4f", " =="),
    };
    format!("{function}(v{x}{between} v{y})")
}
