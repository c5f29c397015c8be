//! The adapter from a rule to burn's [`Optimizer`].

use crate::forms::{Forms, Inputs, Step, Threads};
use crate::formula::{Formula, Op};
use crate::state::{AnyRule, Kind, Names, State};
use crate::{plain, scalar, trace};
use burn::optim::{LearningRate, Optimizer};
use burn::tensor::{Device, Tensor};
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
/// A step panics if a parameter, its gradient and its state differ in shape.
pub struct RuleOptimizer<K = AnyRule> {
    rule: Arc<dyn Forms>,
    names: Arc<Names>,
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
    /// False for biases and the last layer.
    pub is_hidden_matrix: bool,
}

impl<K> RuleOptimizer<K> {
    pub(crate) fn new(name: &str, rule: Arc<dyn Forms>) -> Self {
        let names = Arc::new(Names { rule: name.into(), states: rule.state_names() });
        Self { rule, names, fused: Some(Threads::ALONE), kind: PhantomData }
    }

    pub(crate) fn forms(&self) -> &dyn Forms {
        &*self.rule
    }

    /// The same optimizer, in the type that all rules share.
    pub fn erased(self) -> RuleOptimizer {
        RuleOptimizer { rule: self.rule, names: self.names, fused: self.fused, kind: PhantomData }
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
        plain::run(&formula, vec![Inputs { tensors, is_hidden_matrix: false }]).remove(0).remove(0)
    }

    /// Whether the rule has a step of its own for matrices, as Muon has.
    pub fn needs_matrix(&self) -> bool {
        let ops = self.formula(Step { lr: 1.0, t: 1.0 }).program.ops;
        ops.iter().any(|op| matches!(op, Op::Orthogonal(_)))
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
        let prepare = |StepInput { weight, grad, state, is_hidden_matrix }| {
            self.inputs(weight, grad, state, is_hidden_matrix)
        };
        let (steps, inputs): (Vec<usize>, _) = parameters.into_iter().map(prepare).unzip();
        assert!(steps.iter().all(|&own| own == steps[0]), "states that step together have one age");
        self.update(lr, steps.first().map_or(1, |steps| steps + 1), inputs)
    }

    /// Updates a model that is one vector, in `f64`. `states` holds
    /// [`state_count`](Self::state_count) numbers for each weight in turn, all zero at first.
    ///
    /// # Panics
    /// If the lengths do not match.
    pub fn step_f64(&self, step: Step, weights: &mut [f64], grads: &[f64], states: &mut [f64]) {
        let count = self.state_count();
        assert_eq!((grads.len(), states.len()), (weights.len(), weights.len() * count));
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
        let inputs = |grad| Inputs { tensors: vec![grad], is_hidden_matrix: false };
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
        is_hidden_matrix: bool,
    ) -> (usize, Inputs<D>) {
        let state = state.filter(|state| self.owns(state)).unwrap_or_else(|| {
            self.state(0, (0..self.state_count()).map(|_| weight.zeros_like()).collect())
        });
        let tensors = [grad, weight].into_iter().chain(state.tensors).collect();
        (state.steps, Inputs { tensors, is_hidden_matrix })
    }

    fn update<const D: usize>(
        &self,
        lr: f64,
        t: usize,
        inputs: Vec<Inputs<D>>,
    ) -> Vec<(Tensor<D>, State<D, K>)> {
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
        let (steps, inputs) = self.inputs(tensor, grad, state, D == 2);
        let (tensor, state) = self.update(lr, steps + 1, vec![inputs]).remove(0);
        (tensor, Some(state))
    }

    fn to_device<const D: usize>(mut state: State<D, K>, device: &Device) -> State<D, K> {
        state.tensors = state.tensors.into_iter().map(|tensor| tensor.to_device(device)).collect();
        state
    }
}
