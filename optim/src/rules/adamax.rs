use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// Adamax. Kingma and Ba (2015), Algorithm 2: Adam, dividing by a fading maximum.
///
/// ```text
/// state m, u
/// g += weight_decay*w
/// m = beta1*m + (1 - beta1)*g
/// u = max(beta2*u, abs(g) + eps)
/// w -= lr / (1 - beta1^t) * m / u
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Adamax {
    /// β₁, the decay rate of the gradient's average.
    pub beta1: f64,
    /// β₂, the decay rate of the largest gradient so far.
    pub beta2: f64,
    /// ε, which keeps a denominator above 0.
    pub eps: f64,
    /// The L2 penalty's factor. That times the weight is added to the gradient.
    pub weight_decay: f64,
}

impl Default for Adamax {
    fn default() -> Self {
        Self { beta1: 0.9, beta2: 0.999, eps: 1e-8, weight_decay: 0.0 }
    }
}

impl Rule<2> for Adamax {
    const NAME: &str = "adamax";
    const STATE: [&str; 2] = ["mean", "peak"];
    const LR: f64 = 0.002;
    const LR_RANGE: Option<[f64; 2]> = Some([3e-4, 3e-2]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::beta1(&mut self.beta1),
            Key::beta2(&mut self.beta2),
            Key::eps(&mut self.eps),
            Key::l2(&mut self.weight_decay),
        ]
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [mean, peak]: [V; 2],
    ) -> (V, [V; 2]) {
        let grad = grad.with_l2(weight, self.weight_decay);
        let mean = mean.decay_towards(grad, self.beta1);
        let peak = (peak * self.beta2).max(grad.abs() + self.eps);
        (weight - mean / peak * (step.lr / (1.0 - self.beta1.powf(step.t))), [mean, peak])
    }
}
