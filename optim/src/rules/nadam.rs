use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// NAdam. Dozat (2016): Adam with Nesterov's look ahead, and a momentum that grows.
///
/// ```text
/// state m, v, c
/// if decoupled_weight_decay
///   w *= 1 - lr*weight_decay
/// else
///   g += weight_decay*w
/// end
/// m = beta1*m + (1 - beta1)*g
/// v = beta2*v + (1 - beta2)*g^2
/// mu = beta1 * (1 - 0.5 * 0.96^(t*momentum_decay))
/// next_mu = beta1 * (1 - 0.5 * 0.96^((t + 1)*momentum_decay))
/// c = mu*c + 1 - mu  # 1 minus the product of all mu so far
/// m_hat = next_mu*m / (next_mu*c + 1 - next_mu) + (1 - mu)*g / c
/// w -= lr * m_hat / (sqrt(v / (1 - beta2^t)) + eps)
/// ```
#[derive(Clone, Copy, Debug)]
pub struct NAdam {
    /// β₁, the decay rate of the gradient's average.
    pub beta1: f64,
    /// β₂, the decay rate of the squared gradient's average.
    pub beta2: f64,
    /// ε, which keeps a denominator above 0.
    pub eps: f64,
    /// λ, an L2 penalty unless it is decoupled.
    pub weight_decay: f64,
    /// ψ
    pub momentum_decay: f64,
    /// Shrinks the weight as AdamW does, and leaves the gradient alone.
    pub decoupled_weight_decay: bool,
}

impl Default for NAdam {
    fn default() -> Self {
        Self {
            beta1: 0.9,
            beta2: 0.999,
            eps: 1e-8,
            weight_decay: 0.0,
            momentum_decay: 0.004,
            decoupled_weight_decay: false,
        }
    }
}

impl Rule<3> for NAdam {
    const NAME: &str = "nadam";
    const STATE: [&str; 3] = ["mean", "grad_sq", "correction"];
    const LR: f64 = 0.002;
    const LR_RANGE: Option<[f64; 2]> = Some([1e-4, 1e-2]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::beta1(&mut self.beta1),
            Key::beta2(&mut self.beta2),
            Key::eps(&mut self.eps),
            Key::either_decay(&mut self.weight_decay, self.decoupled_weight_decay),
            Key::number("momentum_decay", &mut self.momentum_decay),
            Key::flag("decoupled_weight_decay", &mut self.decoupled_weight_decay),
        ]
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [mean, grad_sq, correction]: [V; 3],
    ) -> (V, [V; 3]) {
        let (weight, grad) =
            weight.decayed(grad, step.lr, self.weight_decay, self.decoupled_weight_decay);
        let mean = mean.decay_towards(grad, self.beta1);
        let grad_sq = grad_sq.decay_towards(grad.square(), self.beta2);
        let mu_at = |t: f64| self.beta1 * (1.0 - 0.5 * 0.96f64.powf(t * self.momentum_decay));
        let (mu, next_mu) = (mu_at(step.t), mu_at(step.t + 1.0));
        // 1 − μ₁⋯μₜ, which unlike the product starts at zero.
        let correction = correction * mu + (1.0 - mu);
        let next_correction = correction * next_mu + (1.0 - next_mu);
        let mean_hat = mean * next_mu / next_correction + grad * (1.0 - mu) / correction;
        let grad_sq_hat = grad_sq / (1.0 - self.beta2.powf(step.t));
        (weight - mean_hat / (grad_sq_hat.sqrt() + self.eps) * step.lr, [mean, grad_sq, correction])
    }
}
