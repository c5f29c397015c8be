use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// Adadelta. Zeiler (2012), Algorithm 1. The step has the units of the weight.
///
/// ```text
/// state grad_sq, delta_sq
/// g += weight_decay*w
/// grad_sq = rho*grad_sq + (1 - rho)*g^2
/// delta = g * sqrt((delta_sq + eps) / (grad_sq + eps))
/// delta_sq = rho*delta_sq + (1 - rho)*delta^2
/// w -= lr*delta
/// ```
///
/// ```
/// use gradrace_optim::{Adadelta, Rule, Step};
///
/// // The first step is √(ε / (1 − ρ)), so ε sets the pace at the start.
/// let step = Step { lr: 1.0, t: 1.0 };
/// let (weight, _) = Adadelta::default().update(step, 1.0_f64, 50.0, [0.0; 2]);
/// assert!((weight - 0.996838).abs() < 1e-6);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Adadelta {
    /// ρ, the decay rate of both averages.
    pub rho: f64,
    /// ε, which sets the size of the first steps.
    pub eps: f64,
    /// The L2 penalty's factor. That times the weight is added to the gradient.
    pub weight_decay: f64,
}

impl Default for Adadelta {
    fn default() -> Self {
        Self { rho: 0.9, eps: 1e-6, weight_decay: 0.0 }
    }
}

impl Rule<2> for Adadelta {
    const NAME: &str = "adadelta";
    const STATE: [&str; 2] = ["grad_sq", "delta_sq"];
    const LR: f64 = 1.0;
    const LR_RANGE: Option<[f64; 2]> = Some([0.1, 10.0]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::share("rho", &mut self.rho).search(0.8, 0.99),
            Key::number("eps", &mut self.eps).search(1e-8, 1e-4),
            Key::l2(&mut self.weight_decay),
        ]
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [grad_sq, delta_sq]: [V; 2],
    ) -> (V, [V; 2]) {
        let grad = grad.with_l2(weight, self.weight_decay);
        let grad_sq = grad_sq.decay_towards(grad.square(), self.rho);
        let delta = grad * ((delta_sq + self.eps) / (grad_sq + self.eps)).sqrt();
        let delta_sq = delta_sq.decay_towards(delta.square(), self.rho);
        (weight - delta * step.lr, [grad_sq, delta_sq])
    }
}
