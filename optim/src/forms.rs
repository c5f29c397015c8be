//! What Rust rules and rule files have in common once their types are erased.

use crate::error::Result;
use crate::formula::Formula;
use crate::key::Setting;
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

    /// The formula as its author wrote it, the values of any inputs that follow the states, and
    /// each operation's line in a file.
    fn as_written(&self, step: Step) -> (Formula, Vec<f64>, &[usize]) {
        (self.formula(step), Vec::new(), &[])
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

/// A formula's inputs for one parameter, all of one shape.
pub struct Inputs<const D: usize> {
    pub tensors: Vec<Tensor<D>>,
    pub is_hidden_matrix: bool,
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
