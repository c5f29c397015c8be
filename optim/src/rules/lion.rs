use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// Lion. Chen et al. (2023), Algorithm 2. Every weight moves by the rate, in the direction of a sign.
///
/// ```text
/// state m
/// w *= 1 - where(decoupled_weight_decay, schedule, lr)*weight_decay
/// w -= lr * sign(beta1*m + (1 - beta1)*g)
/// m = beta2*m + (1 - beta2)*g
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Lion {
    /// β₁, the average's share in the step's direction.
    pub beta1: f64,
    /// β₂, the average's decay rate.
    pub beta2: f64,
    /// λ
    pub weight_decay: f64,
    /// Divides λ by `base_lr`, so that the decay follows the schedule but not the rate.
    pub decoupled_weight_decay: bool,
    /// The rate before any schedule.
    pub base_lr: f64,
}

impl Default for Lion {
    fn default() -> Self {
        Self {
            beta1: 0.9,
            beta2: 0.99,
            weight_decay: 0.0,
            decoupled_weight_decay: false,
            base_lr: Self::LR,
        }
    }
}

impl Rule<1> for Lion {
    const NAME: &str = "lion";
    const STATE: [&str; 1] = ["mean"];
    const LR: f64 = 1e-4;
    const LR_RANGE: Option<[f64; 2]> = Some([1e-5, 3e-3]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        let unit = if self.decoupled_weight_decay { Self::LR } else { 1.0 };
        vec![
            Key::beta1(&mut self.beta1),
            Key::share("beta2", &mut self.beta2).search(0.95, 0.999),
            Key::number("weight_decay", &mut self.weight_decay).search(0.03 * unit, 5.0 * unit),
            Key::flag("decoupled_weight_decay", &mut self.decoupled_weight_decay),
        ]
    }

    fn with_base_lr(self, base_lr: f64) -> Self {
        Self { base_lr, ..self }
    }

    #[inline(always)]
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, [mean]: [V; 1]) -> (V, [V; 1]) {
        let lr_for_decay =
            if self.decoupled_weight_decay { step.factor(self.base_lr) } else { step.lr };
        let direction = mean.decay_towards(grad, self.beta1).sign();
        let weight = weight.shrunk(lr_for_decay, self.weight_decay) - direction * step.lr;
        (weight, [mean.decay_towards(grad, self.beta2)])
    }
}
