use crate::{forms::Step, key::Key, rule::Rule, value::Value};

/// SGD. Gradient descent with momentum (Polyak, 1964) or Nesterov's form of it (Sutskever et al., 2013).
///
/// ```text
/// state v
/// g += weight_decay*w
/// if momentum > 0
///   v = momentum*v + where(t > 1, 1 - dampening, 1)*g
///   g = where(nesterov, g + momentum*v, v)
/// end
/// w -= lr*g
/// ```
///
/// ```
/// use gradrace_optim::{Sgd, Rule, Step};
///
/// // The step is proportional to the gradient.
/// let step = Step { lr: 0.1, t: 1.0 };
/// let (weight, _) = Sgd::default().update(step, 1.0_f64, 2.0, [0.0; 1]);
/// assert!((weight - 0.8).abs() < 1e-6);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Sgd {
    /// μ
    pub momentum: f64,
    /// τ. As in PyTorch, it spares the first step, and does nothing without momentum.
    pub dampening: f64,
    /// Whether the step looks ahead along the momentum.
    pub nesterov: bool,
    /// The L2 penalty's factor. That times the weight is added to the gradient.
    pub weight_decay: f64,
}

impl Rule<1> for Sgd {
    const NAME: &str = "sgd";
    const STATE: [&str; 1] = ["velocity"];
    const LR: f64 = 0.1;
    const LR_RANGE: Option<[f64; 2]> = Some([0.01, 1.0]);

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![
            Key::share("momentum", &mut self.momentum).search(0.0, 0.97),
            Key::number("dampening", &mut self.dampening),
            Key::flag("nesterov", &mut self.nesterov),
            Key::l2(&mut self.weight_decay),
        ]
    }

    fn check(&self) -> Result<(), &'static str> {
        if self.nesterov && (self.momentum == 0.0 || self.dampening != 0.0) {
            return Err(
                "nesterov needs a momentum and no dampening, as in sgd:momentum=0.9,nesterov=true",
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, [velocity]: [V; 1]) -> (V, [V; 1]) {
        let grad = grad.with_l2(weight, self.weight_decay);
        let damped = if self.dampening == 0.0 || self.momentum == 0.0 {
            grad
        } else {
            grad * if step.t == 1.0 { 1.0 } else { 1.0 - self.dampening }
        };
        let velocity = velocity * self.momentum + damped;
        let direction = if self.nesterov { grad + velocity * self.momentum } else { velocity };
        (weight - direction * step.lr, [velocity])
    }
}
