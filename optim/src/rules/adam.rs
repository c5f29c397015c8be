use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// Adam. Kingma and Ba (2015), Algorithm 1.
///
/// ```text
/// state m, v, v_max
/// if decoupled_weight_decay
///   w *= 1 - lr*weight_decay
/// else
///   g += weight_decay*w
/// end
/// m = beta1*m + (1 - beta1)*g
/// v = beta2*v + (1 - beta2)*g^2
/// if amsgrad
///   v_max = max(v_max, v)
/// end
/// m_hat = m / (1 - beta1^t)
/// v_hat = where(amsgrad, v_max, v) / (1 - beta2^t)
/// w -= lr * m_hat / (sqrt(v_hat) + eps)
/// ```
///
/// ```
/// use gradrace_optim::{Adam, Rule, Step};
///
/// // Bias correction gives the first step the length lr.
/// let step = Step { lr: 0.1, t: 1.0 };
/// let (weight, _) = Adam::default().update(step, 1.0_f64, 50.0, [0.0; 3]);
/// assert!((weight - 0.9).abs() < 1e-6);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Adam {
    /// β₁, the decay rate of the gradient's average.
    pub beta1: f64,
    /// β₂, the decay rate of the squared gradient's average.
    pub beta2: f64,
    /// ε, which keeps a denominator above 0.
    pub eps: f64,
    /// The L2 penalty's factor. That times the weight is added to the gradient.
    pub weight_decay: f64,
    /// Divides by the largest v so far (Reddi, Kale and Kumar, 2018).
    pub amsgrad: bool,
    /// Shrinks the weight as AdamW does, and leaves the gradient alone.
    pub decoupled_weight_decay: bool,
}

impl Default for Adam {
    fn default() -> Self {
        Self {
            beta1: 0.9,
            beta2: 0.999,
            eps: 1e-8,
            weight_decay: 0.0,
            amsgrad: false,
            decoupled_weight_decay: false,
        }
    }
}

impl Rule<3> for Adam {
    const NAME: &str = "adam";
    const STATE: [&str; 3] = ["mean", "grad_sq", "peak_sq"];
    const LR: f64 = 0.001;
    const LR_RANGE: Option<[f64; 2]> = Some([1e-4, 1e-2]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::beta1(&mut self.beta1),
            Key::beta2(&mut self.beta2),
            Key::eps(&mut self.eps),
            Key::either_decay(&mut self.weight_decay, self.decoupled_weight_decay),
            Key::flag("amsgrad", &mut self.amsgrad),
            Key::flag("decoupled_weight_decay", &mut self.decoupled_weight_decay),
        ]
    }

    #[inline(always)]
    fn keeps(&self) -> [bool; 3] {
        [true, true, self.amsgrad]
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [mean, grad_sq, peak_sq]: [V; 3],
    ) -> (V, [V; 3]) {
        let (weight, grad) =
            weight.decayed(grad, step.lr, self.weight_decay, self.decoupled_weight_decay);
        let mean = mean.decay_towards(grad, self.beta1);
        let grad_sq = grad_sq.decay_towards(grad.square(), self.beta2);
        let peak_sq = if self.amsgrad { peak_sq.max(grad_sq) } else { grad_sq };
        let mean_hat = mean / (1.0 - self.beta1.powf(step.t));
        let grad_sq_hat = peak_sq / (1.0 - self.beta2.powf(step.t));
        (weight - mean_hat / (grad_sq_hat.sqrt() + self.eps) * step.lr, [mean, grad_sq, peak_sq])
    }
}
