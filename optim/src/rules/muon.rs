use super::adamw::AdamW;
use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// Jordan et al. (2024): momentum, with every singular value of a hidden layer's step brought near 1.
///
/// ```text
/// m ← μ·m + (1 − μ)·g
/// u = μ·m + (1 − μ)·g            or, without nesterov,  u = m
/// W ← (1 − lr·λ)·W − lr·√max(1, outputs / inputs)·NewtonSchulz(u)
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
}

impl Default for Muon {
    fn default() -> Self {
        Self {
            momentum: 0.95,
            nesterov: true,
            weight_decay: 0.0,
            adam_lr: 0.001,
            base_lr: Self::LR,
        }
    }
}

impl Rule<2> for Muon {
    const NAME: &str = "muon";
    const STATE: [&str; 2] = ["mean", "grad_sq"];
    const LR: f64 = 0.02;
    const LR_RANGE: Option<[f64; 2]> = Some([1e-3, 0.1]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::share("momentum", &mut self.momentum).search(0.8, 0.99),
            Key::flag("nesterov", &mut self.nesterov),
            Key::decay(&mut self.weight_decay),
            Key::number("adam_lr", &mut self.adam_lr).search(1e-4, 1e-2),
        ]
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
        let matrix = weight.shrunk(step.lr, self.weight_decay) - direction.orthogonal() * step.lr;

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
