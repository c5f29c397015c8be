//! A kind of rule: the runs whose formulas are one program, and so share their update's launches.

use crate::engine::{Layout, TrainConfig};
use crate::optim::formula::{Binary, Formula, Op, Over, Program, Unary};
use crate::optim::{Method, RuleOptimizer, Step};

/// What torch.optim.Muon divides by where a matrix's norm is less.
const SMALLEST_NORM: f64 = 1e-7;
/// A gradient kernel has a copy of the update for each of an invocation's sums, all to be compiled.
const MAX_FUSED_OPS: usize = 200;

pub struct RuleKind {
    /// As the rule traces it.
    pub traced: Program,
    /// With the config's clipping before it, and an orthogonal update's operand normalised.
    pub program: Program,
    /// The scalars of `program` that come before the rule's own.
    pub constants: Vec<f64>,
    pub scored: Option<Program>,
    /// The values of `program` that are totals.
    pub totals: Vec<usize>,
    /// Whether the update can be made where a gradient is summed, so that none is stored.
    pub is_fused: bool,
}

impl RuleKind {
    /// The kinds among `methods`, the fused ones first. `None` if one is not a uniform rule.
    pub fn among<'a>(
        methods: impl IntoIterator<Item = &'a Method>,
        config: &TrainConfig,
        layout: &Layout,
    ) -> Option<Vec<Self>> {
        let mut kinds: Vec<Self> = Vec::new();
        for method in methods {
            let Method::Rule(rule) = method else { return None };
            if !rule.is_uniform() {
                return None;
            } else if Self::position(&kinds, rule).is_none() {
                kinds.push(Self::new(rule, config, layout));
            }
        }
        kinds.sort_by_key(|kind| !kind.is_fused);
        Some(kinds)
    }

    pub fn position(kinds: &[Self], rule: &RuleOptimizer) -> Option<usize> {
        let (traced, scored) = programs(rule);
        kinds.iter().position(|kind| kind.traced == traced && kind.scored == scored)
    }

    fn new(rule: &RuleOptimizer, config: &TrainConfig, layout: &Layout) -> Self {
        let (traced, scored) = programs(rule);
        let mut program = Program { inputs: traced.inputs, ..Program::default() };
        let (mut inputs, mut constants) = (Vec::from_iter(0..traced.inputs), vec![SMALLEST_NORM]);
        if let Some(clip) = config.clip_norm.map(Formula::clip_norm) {
            inputs[0] = append(&mut program, &clip.program, vec![0, 1], constants.len())[0];
            constants.extend(clip.scalars);
        }
        program.outputs = append(&mut program, &traced, inputs, constants.len());
        let totals = program
            .numbered()
            .filter(|(_, op)| matches!(op, Op::Total(..)))
            .map(|(value, _)| value)
            .collect();
        let is_fused = program.is_elementwise()
            && program.ops.len() <= MAX_FUSED_OPS
            && config.batch_size <= layout.slab;
        Self { traced, program, constants, scored, totals, is_fused }
    }

    pub fn states(&self) -> usize {
        self.traced.inputs - 2
    }

    pub fn orthogonals(&self) -> usize {
        self.traced.ops.iter().filter(|op| matches!(op, Op::Orthogonal(_))).count()
    }

    pub fn is_orthogonal(&self) -> bool {
        self.orthogonals() > 0
    }

    /// The most scalars that its kernels read.
    pub fn scalars(&self) -> usize {
        let ops = [&self.program].into_iter().chain(&self.scored).flat_map(|program| &program.ops);
        let counts = ops.map(|op| if let Op::Scalar(index) = op { index + 1 } else { 0 });
        counts.fold(self.constants.len(), usize::max)
    }
}

fn programs(rule: &RuleOptimizer) -> (Program, Option<Program>) {
    (
        rule.formula(Step { lr: 1.0, t: 1.0 }).program,
        rule.scored_formula().map(|scored| scored.program),
    )
}

/// Whether `rule` has one program at the first steps, at the last, and at some between. A library
/// user's may branch on the step, as for a warm-up or for something done every few steps.
pub fn is_steady(rule: &RuleOptimizer, config: &TrainConfig) -> bool {
    let (first, last) = (programs(rule).0, config.epochs.saturating_mul(config.steps_per_epoch()));
    let steps = (1..32).chain((5..usize::BITS).map(|power| 1 << power)).take_while(|&t| t < last);
    steps.chain([last.max(1)]).all(|t| rule.formula(config.step(1.0, t)).program == first)
}

/// Adds `more` to `program`, with `values` as its inputs, and gives its outputs.
fn append(
    program: &mut Program,
    more: &Program,
    mut values: Vec<usize>,
    first_scalar: usize,
) -> Vec<usize> {
    let mut push = |op: Op| {
        program.ops.push(op);
        program.inputs + program.ops.len() - 1
    };
    for &op in &more.ops {
        let op = match op {
            Op::Scalar(index) => Op::Scalar(first_scalar + index),

            Op::Orthogonal(x) => {
                let squares = push(Op::Binary(Binary::Mul, values[x], values[x]));
                let sum = push(Op::Total(Over::TensorSum, squares));
                let (norm, smallest) = (push(Op::Unary(Unary::Sqrt, sum)), push(Op::Scalar(0)));
                let divisor = push(Op::Binary(Binary::Max, norm, smallest));
                Op::Orthogonal(push(Op::Binary(Binary::Div, values[x], divisor)))
            }
            _ => op.renumbered(|operand| values[operand]),
        };
        values.push(push(op));
    }
    more.outputs.iter().map(|&output| values[output]).collect()
}
