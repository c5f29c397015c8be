use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// RAdam. Liu et al. (2020), Algorithm 2: Adam, held back while v rests on few gradients.
///
/// ```text
/// state m, v
/// if decoupled_weight_decay
///   w *= 1 - lr*weight_decay
/// else
///   g += weight_decay*w
/// end
/// m = beta1*m + (1 - beta1)*g
/// v = beta2*v + (1 - beta2)*g^2
/// u = m / (1 - beta1^t)
/// limit = 2 / (1 - beta2) - 1
/// rho = limit - 2*t*beta2^t / (1 - beta2^t)
/// if rho > 5
///   r = sqrt((rho - 4)*(rho - 2)*limit / ((limit - 4)*(limit - 2)*rho))
///   u *= r * sqrt(1 - beta2^t) / (sqrt(v) + eps)
/// end
/// w -= lr*u
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RAdam {
    /// β₁, the decay rate of the gradient's average.
    pub beta1: f64,
    /// β₂, the decay rate of the squared gradient's average.
    pub beta2: f64,
    /// ε, which keeps a denominator above 0.
    pub eps: f64,
    /// λ, an L2 penalty unless it is decoupled.
    pub weight_decay: f64,
    /// Shrinks the weight as AdamW does, and leaves the gradient alone.
    pub decoupled_weight_decay: bool,
}

impl Default for RAdam {
    fn default() -> Self {
        Self {
            beta1: 0.9,
            beta2: 0.999,
            eps: 1e-8,
            weight_decay: 0.0,
            decoupled_weight_decay: false,
        }
    }
}

impl Rule<2> for RAdam {
    const NAME: &str = "radam";
    const STATE: [&str; 2] = ["mean", "grad_sq"];
    const LR: f64 = 0.001;
    const LR_RANGE: Option<[f64; 2]> = Some([1e-4, 1e-2]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::beta1(&mut self.beta1),
            Key::beta2(&mut self.beta2),
            Key::eps(&mut self.eps),
            Key::either_decay(&mut self.weight_decay, self.decoupled_weight_decay),
            Key::flag("decoupled_weight_decay", &mut self.decoupled_weight_decay),
        ]
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [mean, grad_sq]: [V; 2],
    ) -> (V, [V; 2]) {
        let (weight, grad) =
            weight.decayed(grad, step.lr, self.weight_decay, self.decoupled_weight_decay);
        let mean = mean.decay_towards(grad, self.beta1);
        let grad_sq = grad_sq.decay_towards(grad.square(), self.beta2);
        let mean_hat = mean / (1.0 - self.beta1.powf(step.t));
        let forgotten = 1.0 - self.beta2.powf(step.t);
        let limit = 2.0 / (1.0 - self.beta2) - 1.0;
        let rho = limit - 2.0 * step.t * self.beta2.powf(step.t) / forgotten;
        let r_sq = (rho - 4.0) * (rho - 2.0) * limit / ((limit - 4.0) * (limit - 2.0) * rho);
        // The floor keeps the scalar finite at the steps that do not use it.
        let rectified = mean_hat * (r_sq.max(0.0) * forgotten).sqrt() / (grad_sq.sqrt() + self.eps);
        let direction = grad.constant(f64::from(rho > 5.0)).select(rectified, mean_hat);
        (weight - direction * step.lr, [mean, grad_sq])
    }
}
