use super::adamw::AdamW;
use crate::formula::NewtonSchulz;
use crate::{forms::Step, key::Key, rule::Rule, value::Value};

const SCALES: &[&str] = &["original", "match_rms_adamw", "spectral_unclamped"];

/// Muon. Jordan et al. (2024): momentum, with every singular value of a hidden layer's step brought near 1.
///
/// ```text
/// state m, v
/// if hidden_matrix
///   m = momentum*m + (1 - momentum)*g
///   u = where(nesterov, momentum*m + (1 - momentum)*g, m)
///   u = orthogonal(u, ns_steps, ns_a, ns_b, ns_c, eps)
///   if adjust_lr_fn == original
///     scale = sqrt(max(1, rows / columns))
///   else if adjust_lr_fn == match_rms_adamw
///     scale = 0.2 * sqrt(max(rows, columns))
///   else
///     scale = sqrt(rows / columns)
///   end
///   w = (1 - lr*weight_decay)*w - lr*scale*u
/// else
///   rate = adam_lr * schedule
///   m = 0.9*m + 0.1*g
///   v = 0.999*v + 0.001*g^2
///   w = (1 - rate*weight_decay)*w - rate * m / (1 - 0.9^t) / (sqrt(v / (1 - 0.999^t)) + 1e-8)
/// end
/// ```
///
/// Biases and the last layer take [`AdamW`], with the same λ. Through burn's `Optimizer` every matrix
/// counts as hidden; see [`RuleOptimizer`](crate::RuleOptimizer). Matrices are `[inputs, outputs]`.
#[derive(Clone, Copy, Debug)]
pub struct Muon {
    /// μ
    pub momentum: f64,
    /// Whether the step looks ahead along the momentum.
    pub nesterov: bool,
    /// λ
    pub weight_decay: f64,
    /// AdamW's rate at a step whose own is `base_lr`. A schedule thus moves both.
    pub adam_lr: f64,
    /// The rate before any schedule.
    pub base_lr: f64,
    /// The steps, the coefficients and the ε of the orthogonalisation.
    pub newton_schulz: NewtonSchulz,
    /// How a matrix's shape scales its step: `original`, `match_rms_adamw` or `spectral_unclamped`.
    pub adjust_lr_fn: &'static str,
}

impl Default for Muon {
    fn default() -> Self {
        Self {
            momentum: 0.95,
            nesterov: true,
            weight_decay: 0.0,
            adam_lr: 0.001,
            base_lr: Self::LR,
            newton_schulz: NewtonSchulz::USUAL,
            adjust_lr_fn: SCALES[0],
        }
    }
}

impl Rule<2> for Muon {
    const NAME: &str = "muon";
    const STATE: [&str; 2] = ["mean", "grad_sq"];
    const LR: f64 = 0.02;
    const LR_RANGE: Option<[f64; 2]> = Some([1e-3, 0.1]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        let NewtonSchulz { steps, coefficients: [a, b, c], eps } = &mut self.newton_schulz;
        vec![
            Key::share("momentum", &mut self.momentum).search(0.8, 0.99),
            Key::flag("nesterov", &mut self.nesterov),
            Key::decay(&mut self.weight_decay),
            Key::number("adam_lr", &mut self.adam_lr).search(1e-4, 1e-2),
            Key::positive("ns_steps", steps),
            Key::finite("ns_a", a),
            Key::finite("ns_b", b),
            Key::finite("ns_c", c),
            Key::positive("eps", eps),
            Key::word("adjust_lr_fn", SCALES, &mut self.adjust_lr_fn),
        ]
    }

    fn check(&self) -> Result<(), &'static str> {
        match self.newton_schulz.steps {
            _ if !SCALES.contains(&self.adjust_lr_fn) => {
                Err("adjust_lr_fn must be original, match_rms_adamw or spectral_unclamped")
            }
            steps if steps.fract() != 0.0 || steps > 99.0 => {
                Err("ns_steps must be a whole number from 1 to 99")
            }
            _ => Ok(()),
        }
    }

    fn with_base_lr(self, base_lr: f64) -> Self {
        Self { base_lr, ..self }
    }

    #[inline(always)]
    fn update<V: Value>(
        &self,
        step: Step,
        weight: V,
        grad: V,
        [mean, grad_sq]: [V; 2],
    ) -> (V, [V; 2]) {
        let momentum = mean.decay_towards(grad, self.momentum);
        let direction =
            if self.nesterov { momentum.decay_towards(grad, self.momentum) } else { momentum };
        let matrix =
            weight.shrunk(step.lr, self.weight_decay) - self.orthogonal(direction) * step.lr;

        let adam = AdamW { weight_decay: self.weight_decay, ..AdamW::default() };
        let adam_step = Step { lr: self.adam_lr * step.factor(self.base_lr), ..step };
        let (other, [mean, next_sq, _]) =
            adam.update(adam_step, weight, grad, [mean, grad_sq, grad_sq]);

        let hidden = weight.in_hidden_matrix();
        (
            hidden.select(matrix, other),
            [hidden.select(momentum, mean), hidden.select(grad_sq, next_sq)],
        )
    }
}

impl Muon {
    fn orthogonal<V: Value>(&self, direction: V) -> V {
        // A GPU's cohorts have kernels for this form alone.
        if (self.newton_schulz, self.adjust_lr_fn) == (NewtonSchulz::USUAL, SCALES[0]) {
            return direction.orthogonal();
        }
        let [rows, columns] = direction.shape();
        let scale = match self.adjust_lr_fn {
            "original" => (rows / columns).max(rows.constant(1.0)).sqrt(),
            "match_rms_adamw" => rows.max(columns).sqrt() * 0.2,
            _ => (rows / columns).sqrt(),
        };
        direction.newton_schulz(self.newton_schulz) * scale
    }
}
