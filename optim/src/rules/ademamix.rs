use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// AdEMAMix. Pagliardini, Ablin and Grangier (2024): AdamW with a second, slow average of the gradient.
///
/// ```text
/// state m1, m2, v
/// m1 = beta1*m1 + (1 - beta1)*g
/// m2 = beta3*m2 + (1 - beta3)*g
/// v = beta2*v + (1 - beta2)*g^2
/// mix = m1 / (1 - beta1^t) + alpha*m2
/// w = (1 - lr*weight_decay)*w - lr * mix / (sqrt(v / (1 - beta2^t) + eps_root) + eps)
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AdEMAMix {
    /// β₁, the decay rate of the gradient's average.
    pub beta1: f64,
    /// β₂, the decay rate of the squared gradient's average.
    pub beta2: f64,
    /// β₃, the decay rate of the slow average.
    pub beta3: f64,
    /// α, the slow average's factor.
    pub alpha: f64,
    /// ε, which keeps a denominator above 0.
    pub eps: f64,
    /// Added under the root.
    pub eps_root: f64,
    /// λ
    pub weight_decay: f64,
}

impl Default for AdEMAMix {
    fn default() -> Self {
        Self {
            beta1: 0.9,
            beta2: 0.999,
            beta3: 0.9999,
            alpha: 5.0,
            eps: 1e-8,
            eps_root: 0.0,
            weight_decay: 0.0,
        }
    }
}

impl Rule<3> for AdEMAMix {
    const NAME: &str = "ademamix";
    const STATE: [&str; 3] = ["mean", "slow_mean", "grad_sq"];
    const LR: f64 = 0.001;
    const LR_RANGE: Option<[f64; 2]> = Some([1e-4, 1e-2]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::beta1(&mut self.beta1),
            Key::beta2(&mut self.beta2),
            Key::share("beta3", &mut self.beta3).search(0.99, 0.9999),
            Key::number("alpha", &mut self.alpha).search(1.0, 10.0),
            Key::eps(&mut self.eps),
            Key::number("eps_root", &mut self.eps_root),
            Key::decay(&mut self.weight_decay),
        ]
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [mean, slow_mean, grad_sq]: [V; 3],
    ) -> (V, [V; 3]) {
        let mean = mean.decay_towards(grad, self.beta1);
        let slow_mean = slow_mean.decay_towards(grad, self.beta3);
        let grad_sq = grad_sq.decay_towards(grad.square(), self.beta2);
        let mix = mean / (1.0 - self.beta1.powf(step.t)) + slow_mean * self.alpha;
        let grad_sq_hat = grad_sq / (1.0 - self.beta2.powf(step.t));
        let direction = mix / ((grad_sq_hat + self.eps_root).sqrt() + self.eps);
        (
            weight.shrunk(step.lr, self.weight_decay) - direction * step.lr,
            [mean, slow_mean, grad_sq],
        )
    }
}
