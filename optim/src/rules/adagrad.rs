use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// Adagrad. Duchi, Hazan and Singer (2011), the diagonal form. Each weight slows as its gradients add up.
///
/// ```text
/// state s
/// g += weight_decay*w
/// s += g^2
/// rate = lr / (1 + (t - 1)*lr_decay)
/// w -= rate * g / (sqrt(s + initial_accumulator_value) + eps)
/// ```
///
/// ```
/// use gradrace_optim::{Adagrad, Rule, Step};
///
/// // The sum includes this gradient, so the first step has length lr.
/// let step = Step { lr: 0.1, t: 1.0 };
/// let (weight, _) = Adagrad::default().update(step, 1.0_f64, 50.0, [0.0; 1]);
/// assert!((weight - 0.9).abs() < 1e-6);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Adagrad {
    /// ε, which keeps a denominator above 0.
    pub eps: f64,
    /// s₀
    pub initial_accumulator_value: f64,
    /// Divides the rate by 1 + this · (t − 1).
    pub lr_decay: f64,
    /// The L2 penalty's factor. That times the weight is added to the gradient.
    pub weight_decay: f64,
}

impl Default for Adagrad {
    fn default() -> Self {
        Self { eps: 1e-10, initial_accumulator_value: 0.0, lr_decay: 0.0, weight_decay: 0.0 }
    }
}

impl Rule<1> for Adagrad {
    const NAME: &str = "adagrad";
    const STATE: [&str; 1] = ["grad_sq_sum"];
    const LR: f64 = 0.01;
    const LR_RANGE: Option<[f64; 2]> = Some([0.003, 0.3]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::eps(&mut self.eps),
            Key::number("initial_accumulator_value", &mut self.initial_accumulator_value),
            Key::number("lr_decay", &mut self.lr_decay),
            Key::l2(&mut self.weight_decay),
        ]
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [grad_sq_sum]: [V; 1],
    ) -> (V, [V; 1]) {
        let grad = grad.with_l2(weight, self.weight_decay);
        let lr = step.lr / (1.0 + (step.t - 1.0) * self.lr_decay);
        let grad_sq_sum = grad_sq_sum + grad.square();
        let norm = (grad_sq_sum + self.initial_accumulator_value).sqrt();
        (weight - grad / (norm + self.eps) * lr, [grad_sq_sum])
    }
}
