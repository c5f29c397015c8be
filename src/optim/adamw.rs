use super::{Adam, Rule, Step, Value};
use serde::{Deserialize, Serialize};

/// Loshchilov and Hutter (2019), Algorithm 2: [`Adam`], with the decay kept out of its averages.
///
/// ```text
/// w ← (1 − lr·λ)·w,  then Adam's step
/// ```
///
/// ```
/// use gradrace::optim::{AdamW, Rule, Step};
///
/// // With no gradient, a weight only shrinks.
/// let step = Step { lr: 0.1, t: 1.0 };
/// let (weight, _) = AdamW::default().update(step, 1.0_f64, 0.0, [0.0; 2]);
/// assert!((weight - 0.999).abs() < 1e-6);
/// ```
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AdamW {
    pub beta1: f64,
    pub beta2: f64,
    pub eps: f64,
    /// λ
    pub weight_decay: f64,
}

impl Default for AdamW {
    fn default() -> Self {
        Self { beta1: 0.9, beta2: 0.999, eps: 1e-8, weight_decay: 0.01 }
    }
}

impl Rule<2> for AdamW {
    #[inline(always)]
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, state: [V; 2]) -> (V, [V; 2]) {
        let Self { beta1, beta2, eps, weight_decay } = *self;
        let weight = weight * (1.0 - step.lr * weight_decay);
        Adam { beta1, beta2, eps, weight_decay: 0.0 }.update(step, weight, grad, state)
    }
}
