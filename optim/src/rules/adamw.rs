use super::adam::Adam;
use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// AdamW. Loshchilov and Hutter (2019), Algorithm 2: [`Adam`], with the decay kept out of its averages.
///
/// ```text
/// state m, v, v_max
/// w *= 1 - lr*weight_decay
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
/// use gradrace_optim::{AdamW, Rule, Step};
///
/// // With no gradient, a weight only shrinks.
/// let step = Step { lr: 0.1, t: 1.0 };
/// let (weight, _) = AdamW::default().update(step, 1.0_f64, 0.0, [0.0; 3]);
/// assert!((weight - 0.999).abs() < 1e-6);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AdamW {
    /// β₁, the decay rate of the gradient's average.
    pub beta1: f64,
    /// β₂, the decay rate of the squared gradient's average.
    pub beta2: f64,
    /// ε, which keeps a denominator above 0.
    pub eps: f64,
    /// λ
    pub weight_decay: f64,
    /// Divides by the largest v so far.
    pub amsgrad: bool,
}

impl Default for AdamW {
    fn default() -> Self {
        Self { beta1: 0.9, beta2: 0.999, eps: 1e-8, weight_decay: 0.01, amsgrad: false }
    }
}

impl Rule<3> for AdamW {
    const NAME: &str = "adamw";
    const STATE: [&str; 3] = ["mean", "grad_sq", "peak_sq"];
    const LR: f64 = 0.001;
    const LR_RANGE: Option<[f64; 2]> = Some([1e-4, 1e-2]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::beta1(&mut self.beta1),
            Key::beta2(&mut self.beta2),
            Key::eps(&mut self.eps),
            Key::decay(&mut self.weight_decay),
            Key::flag("amsgrad", &mut self.amsgrad),
        ]
    }

    #[inline(always)]
    fn keeps(&self) -> [bool; 3] {
        [true, true, self.amsgrad]
    }

    #[inline(always)]
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, state: [V; 3]) -> (V, [V; 3]) {
        let Self { beta1, beta2, eps, weight_decay, amsgrad } = *self;

        Adam { beta1, beta2, eps, weight_decay, amsgrad, decoupled_weight_decay: true }
            .update(step, weight, grad, state)
    }
}
