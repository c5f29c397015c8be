use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// ScheduleFree. Defazio et al. (2024), Algorithm 1: AdamW that averages its weights in place of lowering its rate.
///
/// ```text
/// state z, v, peak, total
/// rate = lr * where(t < warmup_steps, t / warmup_steps, 1)
/// peak = max(peak, rate^weight_lr_power)
/// total += peak * t^r
/// c = where(total > 0, peak * t^r / total, 0)
/// v = beta2*v + (1 - beta2)*g^2
/// # The weights are y. Both x and z are measured from there.
/// x = (1 - 1/beta1)*z
/// z -= rate * (g / (sqrt(v / (1 - beta2^t)) + eps) + weight_decay*w)
/// x = (1 - c)*x + c*z
/// y = (1 - beta1)*z + beta1*x
/// w += y
/// z -= y
/// scored = w + (1 - 1/beta1)*z
/// ```
///
/// The model holds y, where gradients are taken. Score and save x, which
/// [`RuleOptimizer::scored`](crate::RuleOptimizer::scored) gives.
#[derive(Clone, Copy, Debug)]
pub struct ScheduleFree {
    /// β₁, the share of x in y.
    pub beta1: f64,
    /// β₂, the decay rate of the squared gradient's average.
    pub beta2: f64,
    /// ε, which keeps a denominator above 0.
    pub eps: f64,
    /// λ
    pub weight_decay: f64,
    /// The steps over which the rate rises from 0.
    pub warmup_steps: f64,
    /// The power of t in each step's share of the average.
    pub r: f64,
    /// p
    pub weight_lr_power: f64,
}

impl Default for ScheduleFree {
    fn default() -> Self {
        Self {
            beta1: 0.9,
            beta2: 0.999,
            eps: 1e-8,
            weight_decay: 0.0,
            warmup_steps: 0.0,
            r: 0.0,
            weight_lr_power: 2.0,
        }
    }
}

impl Rule<4> for ScheduleFree {
    const NAME: &str = "schedulefree";
    const STATE: [&str; 4] = ["z", "grad_sq", "peak_rate", "weight_sum"];
    const LR: f64 = 0.0025;
    const LR_RANGE: Option<[f64; 2]> = Some([3e-4, 3e-2]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::beta1(&mut self.beta1),
            Key::beta2(&mut self.beta2),
            Key::eps(&mut self.eps),
            Key::decay(&mut self.weight_decay),
            Key::number("warmup_steps", &mut self.warmup_steps),
            Key::number("r", &mut self.r),
            Key::number("weight_lr_power", &mut self.weight_lr_power),
        ]
    }

    fn check(&self) -> Result<(), &'static str> {
        if self.beta1 > 0.0 { Ok(()) } else { Err("beta1 must be above 0, or the average is lost") }
    }

    fn scored<V: Value>(&self, weight: V, [z, ..]: [V; 4]) -> Option<V> {
        Some(weight + self.x_from(z))
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [z, grad_sq, peak_rate, weight_sum]: [V; 4],
    ) -> (V, [V; 4]) {
        let lr = step.lr * (step.t / self.warmup_steps).min(1.0);
        let peak_rate = peak_rate.max(grad.constant(lr.powf(self.weight_lr_power)));
        let own_weight = peak_rate * step.t.powf(self.r);
        let weight_sum = weight_sum + own_weight;
        let c = weight_sum.select(own_weight / weight_sum, weight_sum);

        let grad_sq = grad_sq.decay_towards(grad.square(), self.beta2);
        let grad_sq_hat = grad_sq / (1.0 - self.beta2.powf(step.t));
        let direction = (grad / (grad_sq_hat.sqrt() + self.eps)).with_l2(weight, self.weight_decay);

        // x, y and z are measured from the model's weight, so all three start at zero.
        let x = self.x_from(z);
        let z = z - direction * lr;
        let x = x + (z - x) * c;
        let y = x.decay_towards(z, self.beta1);
        (weight + y, [z - y, grad_sq, peak_rate, weight_sum])
    }
}

impl ScheduleFree {
    /// Solves 0 = (1 − β₁)·z + β₁·x.
    #[inline(always)]
    fn x_from<V: Value>(&self, z: V) -> V {
        z * (1.0 - 1.0 / self.beta1)
    }
}
