use super::{Rule, Step, Value};
use serde::{Deserialize, Serialize};

/// Tieleman and Hinton (2012), lecture 6.5: Adagrad with a moving average in place of the sum.
///
/// ```text
/// v ← α·v + (1 − α)·g²
/// w ← w − lr·g / (√v + ε)
/// ```
///
/// ```
/// use gradrace::optim::{RmsProp, Rule, Step};
///
/// // With no bias correction, the first step is lr / √(1 − α).
/// let step = Step { lr: 0.1, t: 1.0 };
/// let (weight, _) = RmsProp::default().update(step, 1.0_f64, 50.0, [0.0; 1]);
/// assert!((weight - 0.683772).abs() < 1e-6);
/// ```
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RmsProp {
    /// The lecture's 0.9; PyTorch's default is 0.99.
    pub alpha: f64,
    pub eps: f64,
    pub weight_decay: f64,
}

impl Default for RmsProp {
    fn default() -> Self {
        Self { alpha: 0.9, eps: 1e-8, weight_decay: 0.0 }
    }
}

impl Rule<1> for RmsProp {
    #[inline(always)]
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, [grad_sq]: [V; 1]) -> (V, [V; 1]) {
        let grad = grad.with_l2(weight, self.weight_decay);
        let grad_sq = grad_sq.decay_towards(grad.square(), self.alpha);
        (weight - grad / (grad_sq.sqrt() + self.eps) * step.lr, [grad_sq])
    }
}
