//! A rule over a whole burn module at once.

use crate::optimizer::{RuleOptimizer, StepInput, as_matrix, from_matrix};
use crate::state::State;
use burn::module::{Module, ModuleVisitor, Param, ParamGroup};
use burn::optim::{GradientsParams, LearningRate, ModuleOptimizer, Optimizer, OptimizerRecord};
use burn::tensor::{Device, Tensor};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Like burn's `ModuleOptimizer`, for the rules that need more than one tensor at a time: Prodigy
/// sums over the model, Muon spares its last layer, and schedule-free has other weights to score.
///
/// ```
/// use gradrace_optim::{ModelOptimizer, Muon, Rule};
///
/// let optimizer = ModelOptimizer::new(Muon::default().optimizer());
/// // In the training loop: model = optimizer.step(0.02, model, gradients);
/// ```
///
/// Parameters that have had a gradient in different numbers of steps count as separate models.
pub struct ModelOptimizer {
    rule: RuleOptimizer,
    /// It holds the states, and takes tensors out of the module and puts them back as burn needs.
    walker: ModuleOptimizer,
    mode: Arc<Mutex<Mode>>,
    spares_last_matrix: bool,
}

impl ModelOptimizer {
    /// Every matrix but the last, in the order of the module's fields, is a hidden layer's.
    pub fn new<K>(rule: RuleOptimizer<K>) -> Self {
        Self { spares_last_matrix: true, ..Self::with_hidden(rule, ParamGroup::all()) }
    }

    /// The matrices in `hidden` are the hidden layers'. Leave out embeddings and the last layer.
    pub fn with_hidden<K>(rule: RuleOptimizer<K>, hidden: ParamGroup) -> Self {
        let mode = Arc::new(Mutex::new(Mode::Collect(Vec::new())));
        let adapter =
            |is_hidden| Adapter { mode: mode.clone(), is_hidden, flattens: rule.is_fitted };
        let walker = ModuleOptimizer::from(adapter(false)).with_group(hidden, adapter(true), None);
        Self { rule: rule.erased(), walker, mode, spares_last_matrix: false }
    }

    /// Updates the parameters that have a gradient.
    pub fn step<M: Module>(&mut self, lr: f64, module: M, grads: GradientsParams) -> M {
        let Visits { found: again, last_matrix, .. } = Visits::of(&module, Some(&grads));
        *lock(&self.mode) = Mode::Collect(Vec::new());
        let module = self.walker.step(lr, module, grads);

        let mut mode = lock(&self.mode);
        if let Mode::Collect(parameters) = &mut *mode {
            if let Some(place) = last_matrix.filter(|_| self.spares_last_matrix) {
                parameters[place].is_hidden_matrix = false;
            }
            *mode = Mode::Deliver(self.stepped(lr, std::mem::take(parameters)));
        }
        drop(mode);
        self.walker.step(lr, module, again)
    }

    /// The module to score and save: schedule-free's average, and for other rules `module` itself.
    /// Go on training the one that [`step`](Self::step) gave.
    pub fn scored<M: Module>(&self, module: M) -> M {
        let visits = Visits::of(&module, None).found;
        *lock(&self.mode) = Mode::Score(self.rule.clone());
        self.walker.clone().step(0.0, module, visits)
    }

    /// The states, for burn to save.
    pub fn to_record(&self) -> OptimizerRecord {
        self.walker.to_record()
    }

    /// Goes on from saved states. Another rule's are dropped.
    pub fn load_record(self, record: OptimizerRecord) -> Self {
        Self { walker: self.walker.load_record(record), ..self }
    }

    /// Each result, under its parameter's place in the walk.
    fn stepped(&self, lr: f64, parameters: Vec<StepInput>) -> Updated {
        let mut by_age = BTreeMap::<usize, (Vec<usize>, Vec<StepInput>)>::new();
        for (place, parameter) in parameters.into_iter().enumerate() {
            let age = parameter.state.as_ref().map_or(0, |state| state.steps);
            by_age.entry(age).or_default().extend([(place, parameter)]);
        }
        let step = |(places, parameters): (Vec<_>, _)| {
            places.into_iter().zip(self.rule.step_together(lr, parameters))
        };
        by_age.into_values().flat_map(step).collect()
    }
}

type Updated = BTreeMap<usize, (Tensor<2>, State<2>)>;

/// What a walk over the module is for.
enum Mode {
    Collect(Vec<StepInput>),
    Deliver(Updated),
    Score(RuleOptimizer),
}

fn lock(mode: &Mutex<Mode>) -> MutexGuard<'_, Mode> {
    mode.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The optimizer that burn calls for each tensor.
#[derive(Clone)]
struct Adapter {
    mode: Arc<Mutex<Mode>>,
    is_hidden: bool,
    /// Whether a convolution's weight counts as a matrix.
    flattens: bool,
}

impl Optimizer for Adapter {
    type State<const D: usize> = State<2>;

    fn step<const D: usize>(
        &self,
        _: LearningRate,
        tensor: Tensor<D>,
        grad: Tensor<D>,
        state: Option<State<2>>,
    ) -> (Tensor<D>, Option<State<2>>) {
        let shape = tensor.shape();
        let is_matrix = D == 2 || D > 2 && self.flattens;
        let matrix =
            |tensor: Tensor<D>| if is_matrix { as_matrix(tensor) } else { tensor.reshape([1, -1]) };
        let (weight, state) = match (&mut *lock(&self.mode), state) {
            (Mode::Collect(parameters), state) => {
                let (weight, is_hidden_matrix) =
                    (matrix(tensor.clone()), self.is_hidden && is_matrix);
                parameters.push(StepInput {
                    weight,
                    grad: matrix(grad),
                    state,
                    is_matrix,
                    is_hidden_matrix,
                });
                return (tensor, None);
            }
            (Mode::Deliver(results), _) => results.pop_first().expect("both walks are alike").1,
            (Mode::Score(rule), Some(state)) => (rule.scored(matrix(tensor), &state), state),
            (Mode::Score(_), None) => return (tensor, None),
        };
        (if is_matrix { from_matrix(weight, shape) } else { weight.reshape(shape) }, Some(state))
    }

    fn to_device<const D: usize>(state: State<2>, device: &Device) -> State<2> {
        <RuleOptimizer>::to_device(state, device)
    }
}

/// Stand-ins for gradients, since burn visits only the parameters that have one.
struct Visits<'a> {
    like: Option<&'a GradientsParams>,
    found: GradientsParams,
    /// The place among them of the module's last matrix, if it is one of them.
    last_matrix: Option<usize>,
}

impl<'a> Visits<'a> {
    /// For the parameters that `like` has, or for all.
    fn of(module: &impl Module, like: Option<&'a GradientsParams>) -> Self {
        let mut visits = Self { like, found: GradientsParams::new(), last_matrix: None };
        module.visit(&mut visits);
        visits
    }
}

impl ModuleVisitor for Visits<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let any = || Some(param.val().inner());
        let grad = self.like.map_or_else(any, |grads| grads.get::<D>(param.id));
        if D == 2 {
            self.last_matrix = grad.is_some().then_some(self.found.len());
        }
        if let Some(grad) = grad {
            self.found.register(param.id, grad);
        }
    }
}
