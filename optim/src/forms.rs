//! What Rust rules and rule files have in common once their types are erased.

use crate::error::Result;
use crate::formula::Formula;
use crate::key::Setting;
use crate::plan::Role;
use crate::rule_file::RuleFile;
use burn::tensor::Tensor;
use std::sync::Arc;

/// Where in training an update happens.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The learning rate, after any schedule.
    pub lr: f64,
    /// The number of this update, from 1.
    pub t: f64,
}

impl Step {
    /// What the schedule has multiplied `base_lr` by.
    #[inline(always)]
    pub fn factor(self, base_lr: f64) -> f64 {
        if base_lr == 0.0 { 1.0 } else { self.lr / base_lr }
    }
}

/// A formula as its author wrote it.
pub struct Written<'a> {
    /// Its outputs are the weight, the states, and any values that are watched.
    pub formula: Formula,
    /// The values of the inputs that follow the states: none, or `t`, `lr` and the settings.
    pub numbers: Vec<f64>,
    /// Each operation's line in a file.
    pub lines: &'a [usize],
}

/// A rule with its settings.
pub trait Forms: Send + Sync {
    /// The rate first, and then each key.
    fn settings(&self) -> Vec<Setting>;

    /// The same rule with other values in its [`settings`](Self::settings), if they go together.
    fn with(&self, name: &str, settings: &[Setting]) -> Result<Arc<dyn Forms>>;

    fn state_names(&self) -> Vec<String>;

    fn formula(&self, step: Step) -> Formula;

    fn scored_formula(&self) -> Option<Formula> {
        None
    }

    fn as_written(&self, step: Step) -> Written<'_> {
        Written { formula: self.formula(step), numbers: Vec::new(), lines: &[] }
    }

    /// Whether it is [fitted](crate::plan) to each parameter before it runs.
    fn is_fitted(&self) -> bool {
        self.formula(Step { lr: 1.0, t: 1.0 }).program.has_shapes()
    }

    /// Its text, if it has one.
    fn file(&self) -> Option<&RuleFile> {
        None
    }

    /// The names that have no effect on the weight. Of a rule in Rust only the rate can be told.
    fn unused(&self) -> Vec<String> {
        let ignores_rate = |t: f64| {
            let [low, high] = [0.25, 0.5].map(|lr| self.formula(Step { lr, t }).scalars);
            low == high
        };
        Vec::from_iter([1.0, 1e3, 1e6].into_iter().all(ignores_rate).then(|| "lr".into()))
    }

    /// `None` unless the rule is in Rust, and element-wise at this step.
    #[cfg(feature = "flex")]
    fn compiled(&self, _step: Step) -> Option<&dyn Compiled> {
        None
    }
}

/// An element-wise rule as machine code.
#[cfg(feature = "flex")]
pub trait Compiled: Sync {
    /// Updates `[weight, state...]`, each as long as `grad`.
    fn on_lanes(&self, step: Step, grad: &[f32], slices: &mut [&mut [f32]]);
}

/// A formula's inputs for one parameter.
pub struct Inputs<const D: usize> {
    pub tensors: Vec<Tensor<D>>,
    pub is_matrix: bool,
    pub is_hidden_matrix: bool,
}

impl<const D: usize> Inputs<D> {
    /// For a formula that reads no role.
    pub fn of(tensors: Vec<Tensor<D>>) -> Self {
        Self { tensors, is_matrix: false, is_hidden_matrix: false }
    }
}

impl Inputs<2> {
    /// In memory every matrix is transposed: burn has a weight as `[inputs, outputs]`.
    pub fn role(&self) -> Role {
        let [columns, rows] = self.tensors[0].dims();
        Role {
            shape: [rows, columns],
            is_matrix: self.is_matrix,
            is_hidden_matrix: self.is_hidden_matrix,
        }
    }
}

pub const MISSHAPEN: &str = "a parameter, its gradient and its state must have one shape";

/// How the fused update shares its pieces among threads.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "flex"), expect(dead_code, reason = "only the fused update has pieces"))]
pub struct Threads {
    pub count: fn() -> usize,
    pub spread: fn(usize, &(dyn Fn(usize) + Sync)),
}

impl Threads {
    pub const ALONE: Self = Self { count: || 1, spread: |count, work| (0..count).for_each(work) };
}
