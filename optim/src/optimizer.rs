//! The adapter from a rule to burn's [`Optimizer`].

use crate::error::{Error, Result};
use crate::forms::{Forms, Inputs, MISSHAPEN, Step, Threads, Written};
use crate::formula::{Fact, Formula, Matrix, Op};
use crate::plan::{Fitting, Misfit, Role};
use crate::rule_file::RuleFile;
use crate::state::{AnyRule, Kind, Names, State};
use crate::{plain, scalar, trace};
use burn::optim::{LearningRate, Optimizer};
use burn::tensor::{Device, Shape, Tensor};
use std::marker::PhantomData;
use std::sync::Arc;

/// A rule as a burn [`Optimizer`]. Wrap it in a `ModuleOptimizer` to train a whole model.
///
/// That trait shows it one tensor at a time. So each tensor counts as the model, and each one of two
/// dimensions as a hidden layer's matrix. For Prodigy and Muon as published, use
/// [`ModelOptimizer`](crate::ModelOptimizer).
///
/// With the `flex` feature, `f32` parameters on that backend are updated in place on vector lanes.
/// Any other takes plain tensor operations, which burn fuses on a GPU.
///
/// A step panics if a parameter, its gradient and its state differ in shape, or if the shapes in a rule
/// file do not fit a parameter. [`sizes`](Self::sizes) checks those beforehand.
pub struct RuleOptimizer<K = AnyRule> {
    rule: Arc<dyn Forms>,
    names: Arc<Names>,
    /// Whether its values can have other shapes than the parameter, or it has branches to leave out.
    pub(crate) is_fitted: bool,
    /// `None` asks for plain tensor operations.
    fused: Option<Threads>,
    kind: PhantomData<fn() -> K>,
}

/// One tensor of a model. A weight is `[inputs, outputs]`, as in burn, and a bias is `[1, n]`.
pub struct StepInput<K = AnyRule> {
    /// Its values.
    pub weight: Tensor<2>,
    /// Its gradient.
    pub grad: Tensor<2>,
    /// `None` before the first step.
    pub state: Option<State<2, K>>,
    /// False for biases.
    pub is_matrix: bool,
    /// False for biases and the last layer.
    pub is_hidden_matrix: bool,
}

impl<K> RuleOptimizer<K> {
    pub(crate) fn new(name: &str, rule: Arc<dyn Forms>) -> Self {
        let names = Arc::new(Names { rule: name.into(), states: rule.state_names() });
        Self {
            is_fitted: rule.is_fitted(),
            rule,
            names,
            fused: Some(Threads::ALONE),
            kind: PhantomData,
        }
    }

    pub(crate) fn forms(&self) -> &dyn Forms {
        &*self.rule
    }

    /// The same optimizer, in the type that all rules share.
    pub fn erased(self) -> RuleOptimizer {
        RuleOptimizer {
            rule: self.rule,
            names: self.names,
            is_fitted: self.is_fitted,
            fused: self.fused,
            kind: PhantomData,
        }
    }

    /// The same optimizer in plain tensor operations on every backend.
    pub fn plain(self) -> Self {
        Self { fused: None, ..self }
    }

    /// Shares the fused update among threads. It cuts a tensor into at most `threads()` pieces, and
    /// `spread(count, work)` must call `work(i)` once for each `i` below `count`. Results depend on
    /// neither.
    pub fn on_threads(
        self,
        threads: fn() -> usize,
        spread: fn(usize, &(dyn Fn(usize) + Sync)),
    ) -> Self {
        Self { fused: self.fused.and(Some(Threads { count: threads, spread })), ..self }
    }

    /// Tells it the length of its run, which a rule file reads as `steps`.
    pub fn with_steps(self, steps: usize) -> Self {
        let told = self.rule.file().map(|file| RuleFile { steps: Some(steps), ..file.clone() });
        Self { rule: told.map_or(self.rule.clone(), |file| Arc::new(file)), ..self }
    }

    /// Whether it reads `steps`. Its steps then panic unless it has been [told](Self::with_steps).
    pub fn reads_steps(&self) -> bool {
        self.rule.file().is_some_and(|file| file.reads(Fact::Steps))
    }

    /// The names on its `watch` lines.
    pub fn watched_names(&self) -> &[String] {
        self.rule.file().map_or(&[], |file| &file.parsed.watched)
    }

    /// The numbers that it keeps for a parameter in this `role`, and the most that any one value has.
    /// Fails if some line's shapes do not fit there. `name` is what the message calls the parameter.
    pub fn sizes(&self, role: Role, name: &str) -> Result<[f64; 2]> {
        let size = |[rows, columns]: [usize; 2]| rows as f64 * columns as f64;
        if !self.is_fitted {
            return Ok([self.state_count() as f64 * size(role.shape), size(role.shape)]);
        }
        let written = self.rule.as_written(Step { lr: 1.0, t: 1.0 });
        let fitting = self.fitted(&written, role, name)?;
        Ok([fitting.state_shapes().map(size).sum(), fitting.largest() as f64])
    }

    fn fitted<'a>(&self, written: &'a Written, role: Role, name: &str) -> Result<Fitting<'a>> {
        let (fitting, [rows, columns]) = (Fitting::new(written, role), role.shape);
        fitting.check().map_err(|Misfit { line, problem }| Error::RuleFile {
            file: self.names.rule.clone(),
            line,
            problem: format!("for {name}, which is {rows}×{columns}, {problem}"),
        })?;
        Ok(fitting)
    }

    /// The states that these settings use.
    pub fn state_names(&self) -> Vec<String> {
        self.names.states.clone()
    }

    /// How many tensors of state each parameter has.
    pub fn state_count(&self) -> usize {
        self.names.states.len()
    }

    /// A state with these contents, in the order of [`state_names`](Self::state_names).
    ///
    /// # Panics
    /// If there is not one tensor for each name.
    pub fn state<const D: usize>(&self, steps: usize, tensors: Vec<Tensor<D>>) -> State<D, K> {
        assert_eq!(tensors.len(), self.state_count(), "the states are {:?}", self.names.states);
        State::new(self.names.clone(), steps, tensors)
    }

    /// Maps `[grad, weight, state...]` to `[weight, state...]`. For built-in rules and rule files,
    /// only the scalars change from step to step.
    pub fn formula(&self, step: Step) -> Formula {
        self.rule.formula(step)
    }

    /// Maps `[grad, weight, state...]` to the weight to score and save, if that is not the one that
    /// is stepped. It is element-wise and does not read the gradient.
    pub fn scored_formula(&self) -> Option<Formula> {
        self.rule.scored_formula()
    }

    /// The weight to score and save: schedule-free's average, and for other rules `weight` itself.
    pub fn scored<const D: usize>(&self, weight: Tensor<D>, state: &State<D, K>) -> Tensor<D> {
        let Some(formula) = self.scored_formula().filter(|_| self.owns(state)) else {
            return weight;
        };
        let tensors = [&[weight.clone(), weight], &state.tensors[..]].concat();
        plain::run(&formula, vec![Inputs::of(tensors)]).remove(0).remove(0)
    }

    /// Whether the rule has a step of its own for matrices, as Muon has.
    pub fn needs_matrix(&self) -> bool {
        let ops = self.formula(Step { lr: 1.0, t: 1.0 }).program.ops;
        ops.iter().any(|op| {
            matches!(op, Op::Orthogonal(_) | Op::NewtonSchulz(..))
                || matches!(op, Op::Matrix(own, _) if *own != Matrix::Max)
        })
    }

    /// Whether its formula is the same for every parameter, with values of that one's shape alone.
    pub fn is_uniform(&self) -> bool {
        !self.formula(Step { lr: 1.0, t: 1.0 }).program.has_shapes()
            && self.watched_names().is_empty()
    }

    /// What the `watch` lines would be in this step, for each parameter. NaN where a line is not reached.
    pub fn watch(&self, lr: f64, parameters: Vec<StepInput<K>>) -> Vec<Vec<f64>> {
        if self.watched_names().is_empty() {
            return Vec::new();
        }
        let (t, inputs) = self.gathered(parameters);
        let numbers = |tensors: Vec<Tensor<2>>| {
            tensors.into_iter().map(|own| own.into_scalar::<f64>()).collect()
        };
        self.run_fitted(Step { lr, t: t as f64 }, inputs, true).into_iter().map(numbers).collect()
    }

    /// Steps all of a model's parameters at once, as sums over the model need.
    ///
    /// # Panics
    /// If the parameters' states have made different numbers of steps, or shapes do not match.
    pub fn step_together(
        &self,
        lr: f64,
        parameters: Vec<StepInput<K>>,
    ) -> Vec<(Tensor<2>, State<2, K>)> {
        let (t, inputs) = self.gathered(parameters);
        if !self.is_fitted {
            return self.update(lr, t, inputs);
        }
        let stepped = |mut tensors: Vec<_>| (tensors.remove(0), self.state(t, tensors));
        self.run_fitted(Step { lr, t: t as f64 }, inputs, false).into_iter().map(stepped).collect()
    }

    /// The number of the next step, and each parameter's inputs.
    fn gathered(&self, parameters: Vec<StepInput<K>>) -> (usize, Vec<Inputs<2>>) {
        let prepare = |StepInput { weight, grad, state, is_matrix, is_hidden_matrix }| {
            let (steps, tensors) = self.inputs(weight, grad, state);
            (steps, Inputs { tensors, is_matrix, is_hidden_matrix })
        };
        let (steps, inputs): (Vec<usize>, _) = parameters.into_iter().map(prepare).unzip();
        assert!(steps.iter().all(|&own| own == steps[0]), "states that step together have one age");
        (steps.first().map_or(1, |steps| steps + 1), inputs)
    }

    fn run_fitted(
        &self,
        step: Step,
        mut inputs: Vec<Inputs<2>>,
        watched: bool,
    ) -> Vec<Vec<Tensor<2>>> {
        self.require_steps();
        let written = self.rule.as_written(step);
        let plan = |inputs: &mut Inputs<2>| {
            let fitting = self
                .fitted(&written, inputs.role(), "a parameter")
                .unwrap_or_else(|error| panic!("{error}"));
            let (given, states) = inputs.tensors.split_at_mut(2);
            assert!(given[0].dims() == given[1].dims(), "{MISSHAPEN}");
            for (state, [rows, columns]) in states.iter_mut().zip(fitting.state_shapes()) {
                if step.t == 1.0 {
                    *state = Tensor::zeros([columns, rows], (&given[1].device(), given[1].dtype()));
                } else if state.dims() != [columns, rows] {
                    *state = state.clone().reshape([columns, rows]);
                }
            }
            fitting.plan(watched)
        };
        let plans = Vec::from_iter(inputs.iter_mut().map(plan));
        #[cfg(all(feature = "flex", feature = "decompositions"))]
        if let Some(threads) = self.threads_for(&inputs) {
            return crate::flex::matrices::run(&plans, threads, inputs);
        }
        plain::run_plans(&plans, inputs)
    }

    fn require_steps(&self) {
        let is_told =
            self.rule.file().is_none_or(|file| file.steps.is_some() || !file.reads(Fact::Steps));
        assert!(is_told, "{} reads `steps`; call `with_steps` on its optimizer", self.names.rule);
    }

    /// Updates a model that is one vector, in `f64`. `states` holds
    /// [`state_count`](Self::state_count) numbers for each weight in turn, all zero at first.
    ///
    /// # Panics
    /// If the lengths do not match.
    pub fn step_f64(&self, step: Step, weights: &mut [f64], grads: &[f64], states: &mut [f64]) {
        let count = self.state_count();
        assert_eq!((grads.len(), states.len()), (weights.len(), weights.len() * count));
        self.require_steps();
        scalar::run(&self.formula(step), weights, grads, states);
    }

    /// Turns the weights that [`step_f64`](Self::step_f64) gave into those to score.
    ///
    /// # Panics
    /// If the lengths do not match.
    pub fn score_f64(&self, weights: &mut [f64], states: &[f64]) {
        assert_eq!(states.len(), weights.len() * self.state_count());
        if let Some(formula) = self.scored_formula() {
            scalar::run(&formula, weights, &vec![0.0; weights.len()], &mut states.to_vec());
        }
    }

    /// PyTorch's `clip_grad_norm_` over a whole model's gradients.
    pub fn clipped(&self, max: f64, grads: Vec<Tensor<2>>) -> Vec<Tensor<2>> {
        let formula = Formula::trace(1, |input| vec![trace::clipped(input(0), max)]);
        let inputs = |grad| Inputs::of(vec![grad]);
        self.run(&formula, grads.into_iter().map(inputs).collect()).into_iter().flatten().collect()
    }

    fn owns<const D: usize>(&self, state: &State<D, K>) -> bool {
        state.names == self.names && state.tensors.len() == self.state_count()
    }

    /// The steps made so far, and `[grad, weight, state...]`.
    fn inputs<const D: usize>(
        &self,
        weight: Tensor<D>,
        grad: Tensor<D>,
        state: Option<State<D, K>>,
    ) -> (usize, Vec<Tensor<D>>) {
        let state = state.filter(|state| self.owns(state)).unwrap_or_else(|| {
            self.state(0, (0..self.state_count()).map(|_| weight.zeros_like()).collect())
        });
        (state.steps, [grad, weight].into_iter().chain(state.tensors).collect())
    }

    fn update<const D: usize>(
        &self,
        lr: f64,
        t: usize,
        inputs: Vec<Inputs<D>>,
    ) -> Vec<(Tensor<D>, State<D, K>)> {
        self.require_steps();
        let step = Step { lr, t: t as f64 };
        let stepped = |mut tensors: Vec<_>| (tensors.remove(0), self.state(t, tensors));
        #[cfg(feature = "flex")]
        if let Some((rule, threads)) = self.rule.compiled(step).zip(self.threads_for(&inputs)) {
            let run = |inputs| stepped(crate::flex::run_compiled(rule, step, threads, inputs));
            return inputs.into_iter().map(run).collect();
        }
        self.run(&self.formula(step), inputs).into_iter().map(stepped).collect()
    }

    fn run<const D: usize>(
        &self,
        formula: &Formula,
        inputs: Vec<Inputs<D>>,
    ) -> Vec<Vec<Tensor<D>>> {
        #[cfg(feature = "flex")]
        if let Some(threads) = self.threads_for(&inputs) {
            return crate::flex::run(formula, threads, inputs);
        }
        plain::run(formula, inputs)
    }

    /// `None` if these take plain tensor operations.
    #[cfg(feature = "flex")]
    fn threads_for<const D: usize>(&self, inputs: &[Inputs<D>]) -> Option<Threads> {
        self.fused.filter(|_| inputs.iter().all(crate::flex::can_take))
    }
}

impl<K> Clone for RuleOptimizer<K> {
    fn clone(&self) -> Self {
        Self { rule: self.rule.clone(), names: self.names.clone(), ..*self }
    }
}

impl<K: Kind> Optimizer for RuleOptimizer<K> {
    type State<const D: usize> = State<D, K>;

    fn step<const D: usize>(
        &self,
        lr: LearningRate,
        tensor: Tensor<D>,
        grad: Tensor<D>,
        state: Option<State<D, K>>,
    ) -> (Tensor<D>, Option<State<D, K>>) {
        if self.is_fitted {
            let (shape, flat) = (tensor.shape(), |own: Tensor<D>| own.reshape([1, -1]));
            let state = state.map(|own| {
                State::new(own.names, own.steps, own.tensors.into_iter().map(flat).collect())
            });
            let input = StepInput {
                weight: as_matrix(tensor),
                grad: as_matrix(grad),
                state,
                is_matrix: D > 1,
                is_hidden_matrix: D > 1,
            };
            let (weight, own) = self.step_together(lr, vec![input]).remove(0);
            // burn gives a state its parameter's rank, so each is kept as one long row.
            let row = |own: Tensor<2>| {
                own.reshape::<D, [i32; D]>(std::array::from_fn(
                    |side| if side == 0 { -1 } else { 1 },
                ))
            };
            return (
                from_matrix(weight, shape),
                Some(self.state(own.steps, own.tensors.into_iter().map(row).collect())),
            );
        }
        let (steps, tensors) = self.inputs(tensor, grad, state);
        let inputs = Inputs { tensors, is_matrix: D == 2, is_hidden_matrix: D == 2 };
        let (tensor, state) = self.update(lr, steps + 1, vec![inputs]).remove(0);
        (tensor, Some(state))
    }

    fn to_device<const D: usize>(mut state: State<D, K>, device: &Device) -> State<D, K> {
        state.tensors = state.tensors.into_iter().map(|tensor| tensor.to_device(device)).collect();
        state
    }
}

/// A parameter of burn's as `[inputs, outputs]`. A convolution's weight has its outputs first.
pub(crate) fn as_matrix<const D: usize>(tensor: Tensor<D>) -> Tensor<2> {
    let first = tensor.dims()[0] as i64;
    match D {
        1 => tensor.reshape([1, first]),
        2 => tensor.reshape([first, -1]),
        _ => tensor.reshape([first, -1]).transpose(),
    }
}

pub(crate) fn from_matrix<const D: usize>(matrix: Tensor<2>, shape: Shape) -> Tensor<D> {
    if D > 2 { matrix.transpose() } else { matrix }.reshape(shape)
}
