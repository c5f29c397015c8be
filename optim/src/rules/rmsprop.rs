use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// RMSprop. Tieleman and Hinton (2012), lecture 6.5: Adagrad with a moving average in place of the sum.
///
/// ```text
/// state v, m, velocity
/// g += weight_decay*w
/// v = alpha*v + (1 - alpha)*g^2
/// if centered
///   m = alpha*m + (1 - alpha)*g
/// end
/// u = g / (sqrt(where(centered, max(v - m^2, 0), v)) + eps)
/// if momentum > 0
///   velocity = momentum*velocity + u
///   u = velocity
/// end
/// w -= lr*u
/// ```
///
/// ```
/// use gradrace_optim::{RmsProp, Rule, Step};
///
/// // With no bias correction, the first step is lr / √(1 − α).
/// let step = Step { lr: 0.1, t: 1.0 };
/// let (weight, _) = RmsProp::default().update(step, 1.0_f64, 50.0, [0.0; 3]);
/// assert!((weight - 0.683772).abs() < 1e-6);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RmsProp {
    /// The lecture's 0.9; PyTorch's default is 0.99.
    pub alpha: f64,
    /// ε, which keeps a denominator above 0.
    pub eps: f64,
    /// The L2 penalty's factor. That times the weight is added to the gradient.
    pub weight_decay: f64,
    /// The decay rate of a sum of the steps. 0 keeps none.
    pub momentum: f64,
    /// Divides by the gradient's spread about its mean (Graves, 2013).
    pub centered: bool,
}

impl Default for RmsProp {
    fn default() -> Self {
        Self { alpha: 0.9, eps: 1e-8, weight_decay: 0.0, momentum: 0.0, centered: false }
    }
}

impl Rule<3> for RmsProp {
    const NAME: &str = "rmsprop";
    const STATE: [&str; 3] = ["grad_sq", "mean", "velocity"];
    const LR: f64 = 0.001;
    const LR_RANGE: Option<[f64; 2]> = Some([1e-4, 1e-2]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::share("alpha", &mut self.alpha).search(0.8, 0.999),
            Key::eps(&mut self.eps),
            Key::l2(&mut self.weight_decay),
            Key::share("momentum", &mut self.momentum).search(0.0, 0.9),
            Key::flag("centered", &mut self.centered),
        ]
    }

    #[inline(always)]
    fn keeps(&self) -> [bool; 3] {
        [true, self.centered, self.momentum > 0.0]
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [grad_sq, mut mean, mut velocity]: [V; 3],
    ) -> (V, [V; 3]) {
        let grad = grad.with_l2(weight, self.weight_decay);
        let grad_sq = grad_sq.decay_towards(grad.square(), self.alpha);
        let mut spread_sq = grad_sq;
        if self.centered {
            mean = mean.decay_towards(grad, self.alpha);
            // Rounding can take the difference below zero.
            spread_sq = (grad_sq - mean.square()).max(grad.constant(0.0));
        }
        let mut direction = grad / (spread_sq.sqrt() + self.eps);
        if self.momentum > 0.0 {
            velocity = velocity * self.momentum + direction;
            direction = velocity;
        }
        (weight - direction * step.lr, [grad_sq, mean, velocity])
    }
}
