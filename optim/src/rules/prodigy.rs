use crate::formula::Over;
use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// Prodigy. Mishchenko and Defazio (2024), Algorithm 4: Adam whose rate is d, its own estimate of the distance
/// from the start w₀ to the solution.
///
/// ```text
/// state m, v, s, r, d, d_max, way_back
/// if not decouple
///   g += weight_decay*w
/// end
/// b3 = where(beta3 == none, sqrt(beta2), beta3)
/// d = max(d, d0)
/// rate = d * lr * where(use_bias_correction, sqrt(1 - beta2^t) / (1 - beta1^t), 1)
/// m = beta1*m + (1 - beta1)*d*g
/// v = beta2*v + (1 - beta2)*(d*g)^2
/// r = b3*r + d/d0 * rate * model_sum(g*way_back)
/// s = b3*s + d/d0 * where(safeguard_warmup, d, rate) * g
/// size = model_sum(abs(s))
/// d_max = max(max(d_max, d), where(size > 0, d_coef * r / size, 0))
/// d = where(growth_rate == none, d_max, where(d > d0, min(d_max, d*growth_rate), d_max))
/// moved = rate * (m / (sqrt(v) + d*eps) + decouple*weight_decay*w)
/// w -= moved
/// way_back += moved
/// ```
///
/// The sums run over the whole model. Through burn's `Optimizer` each tensor has a d of its own; see
/// [`RuleOptimizer`](crate::RuleOptimizer).
#[derive(Clone, Copy, Debug)]
pub struct Prodigy {
    /// β₁, the decay rate of the gradient's average.
    pub beta1: f64,
    /// β₂, the decay rate of the squared gradient's average.
    pub beta2: f64,
    /// √β₂ if there is none.
    pub beta3: Option<f64>,
    /// ε, which keeps a denominator above 0.
    pub eps: f64,
    /// λ
    pub weight_decay: f64,
    /// If false, λ·w is added to the gradient.
    pub decouple: bool,
    /// Whether the rate has Adam's correction for the first steps.
    pub use_bias_correction: bool,
    /// Leaves the rate out of s, so that a warm-up does not inflate d.
    pub safeguard_warmup: bool,
    /// The first d.
    pub d0: f64,
    /// A factor on the estimate.
    pub d_coef: f64,
    /// The most that d is multiplied by in a step.
    pub growth_rate: Option<f64>,
}

impl Default for Prodigy {
    fn default() -> Self {
        Self {
            beta1: 0.9,
            beta2: 0.999,
            beta3: None,
            eps: 1e-8,
            weight_decay: 0.0,
            decouple: true,
            use_bias_correction: false,
            safeguard_warmup: false,
            d0: 1e-6,
            d_coef: 1.0,
            growth_rate: None,
        }
    }
}

impl Rule<7> for Prodigy {
    const NAME: &str = "prodigy";
    const STATE: [&str; 7] = ["mean", "grad_sq", "s", "way_back", "r", "d", "d_max"];
    const LR: f64 = 1.0;
    const LR_RANGE: Option<[f64; 2]> = Some([0.03, 2.0]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::beta1(&mut self.beta1),
            Key::beta2(&mut self.beta2),
            Key::optional("beta3", &mut self.beta3),
            Key::eps(&mut self.eps),
            Key::either_decay(&mut self.weight_decay, self.decouple),
            Key::flag("decouple", &mut self.decouple),
            Key::flag("use_bias_correction", &mut self.use_bias_correction),
            Key::flag("safeguard_warmup", &mut self.safeguard_warmup),
            Key::positive("d0", &mut self.d0),
            Key::positive("d_coef", &mut self.d_coef),
            Key::optional("growth_rate", &mut self.growth_rate),
        ]
    }

    fn check(&self) -> Result<(), &'static str> {
        match *self {
            Self { beta3: Some(1.0..), .. } => Err("beta3 must be below 1, or none"),
            Self { growth_rate: Some(..1.0), .. } => Err("growth_rate must be at least 1, or none"),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn keeps(&self) -> [bool; 7] {
        [true, true, true, true, true, true, self.growth_rate.is_some()]
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [mean, grad_sq, s, way_back, r, d, d_max]: [V; 7],
    ) -> (V, [V; 7]) {
        let Self { beta1, beta2, weight_decay, .. } = *self;
        let beta3 = self.beta3.unwrap_or(beta2.sqrt());
        let grad = if self.decouple { grad } else { grad.with_l2(weight, weight_decay) };
        let correction = (1.0 - beta2.powf(step.t)).sqrt() / (1.0 - beta1.powf(step.t));
        let d0 = grad.constant(self.d0);
        let d = d.max(d0);
        let rate = d * (step.lr * if self.use_bias_correction { correction } else { 1.0 });

        let scaled = grad * d;
        let mean = mean.decay_towards(scaled, beta1);
        let grad_sq = grad_sq.decay_towards(scaled.square(), beta2);
        // r and s are both kept divided by d₀, so that neither underflows.
        let growth = d / self.d0;
        let r = r * beta3 + growth * rate * (grad * way_back).total(Over::ModelSum);
        let s = s * beta3 + growth * if self.safeguard_warmup { scaled } else { grad * rate };
        let norm = s.abs().total(Over::ModelSum);
        let estimate = norm.select(r * self.d_coef / norm, norm);
        let d_max = d_max.max(d).max(estimate);
        let next_d = match self.growth_rate {
            // The limit starts once d has left d₀.
            Some(limit) => d.exceeds(d0).select(d_max.min(d * limit), d_max),
            None => d_max,
        };

        let direction = mean / (grad_sq.sqrt() + next_d * self.eps);
        let moved =
            if self.decouple { direction.with_l2(weight, weight_decay) } else { direction } * rate;
        (weight - moved, [mean, grad_sq, s, way_back + moved, r, next_d, d_max])
    }
}
