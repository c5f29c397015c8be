use super::{Rule, Step, Value};
use serde::{Deserialize, Serialize};

/// Gradient descent with momentum (Polyak, 1964) or Nesterov's form of it (Sutskever et al., 2013).
///
/// ```text
/// v ← μ·v + g
/// w ← w − lr·v            or, with nesterov,  w ← w − lr·(g + μ·v)
/// ```
///
/// ```
/// use gradrace::optim::{Sgd, Rule, Step};
///
/// // The step is proportional to the gradient.
/// let step = Step { lr: 0.1, t: 1.0 };
/// let (weight, _) = Sgd::default().update(step, 1.0_f64, 2.0, [0.0; 1]);
/// assert!((weight - 0.8).abs() < 1e-6);
/// ```
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sgd {
    /// μ
    pub momentum: f64,
    pub nesterov: bool,
    pub weight_decay: f64,
}

impl Rule<1> for Sgd {
    #[inline(always)]
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, [velocity]: [V; 1]) -> (V, [V; 1]) {
        let grad = grad.with_l2(weight, self.weight_decay);
        let velocity = velocity * self.momentum + grad;
        let direction = if self.nesterov { grad + velocity * self.momentum } else { velocity };
        (weight - direction * step.lr, [velocity])
    }
}
