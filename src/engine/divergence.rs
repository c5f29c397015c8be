//! Why a run stopped being finite. Training checks that once an epoch, so that epoch is replayed
//! with a check after each step.

use super::config::TrainConfig;
use super::learner::Learner;
use crate::error::Result;
use crate::model::Weights;
use crate::optim::{Method, Step};
use serde::{Deserialize, Serialize};

/// Where a run stopped being finite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Divergence {
    /// From 1, over the whole run.
    pub step: usize,
    /// A parameter's name, its gradient, or the loss.
    pub tensor: String,
    /// The rule's operation that made it so, such as `0 / 0`.
    pub operation: Option<String>,
    /// That operation's line in a rule file.
    pub line: Option<usize>,
    /// Whether a lower learning rate could help.
    pub blames_rate: bool,
}

impl std::fmt::Display for Divergence {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} stopped being finite at step {}", self.tensor, self.step)?;
        self.operation.iter().try_for_each(|own| write!(f, ", when the rule computed {own}"))?;
        self.line.iter().try_for_each(|line| write!(f, " on line {line}"))
    }
}

/// One step, with all that went into it.
pub(super) struct WatchedStep<'a> {
    pub method: &'a Method,
    pub step: Step,
    pub loss: f32,
    /// Before and after any clipping.
    pub gradients: [&'a Weights; 2],
    pub before: &'a Learner,
    pub after: &'a Weights,
}

/// The first parameter that is not finite, and the place in it.
fn first_bad(weights: &Weights) -> Option<(usize, usize)> {
    let bad = |own: &Vec<f32>| own.iter().position(|value| !value.is_finite());
    weights.matrices.iter().enumerate().find_map(|(index, own)| Some((index, bad(own)?)))
}

impl Divergence {
    /// An overflow in `tensor` at `step`, which the steps so far have led to.
    pub(super) fn overflow(tensor: String, step: usize, method: &Method) -> Self {
        // With a margin, since the model overflows before a rule's own numbers do.
        let is_unstable = matches!(method, Method::Rule(rule) if rule.grows_by_itself(2 * step));
        Self { step, tensor, operation: None, line: None, blames_rate: !is_unstable }
    }
}

impl WatchedStep<'_> {
    pub fn divergence(&self, config: &TrainConfig) -> Result<Option<Divergence>> {
        let t = self.step.t as usize;
        let name = |index: usize| config.architecture.parameters[index].name.clone();
        let gradient = |(index, _)| format!("the gradient of {}", name(index));
        let loss = (!self.loss.is_finite()).then(|| "the loss".into());
        if let Some(tensor) = loss.or(first_bad(self.gradients[0]).map(gradient)) {
            let overflow = Divergence::overflow(tensor, t, self.method);
            return Ok(Some(Divergence { blames_rate: overflow.blames_rate && t > 1, ..overflow }));
        }
        let Some((index, element)) = first_bad(self.after) else { return Ok(None) };
        let mut found = Divergence::overflow(name(index), t, self.method);
        if let Method::Rule(rule) = self.method {
            let mut inputs = vec![self.gradients[1].matrices[index].clone()];
            inputs.extend(self.before.numbers_of(index)?);
            if let Some(fault) = rule.fault(self.step, &inputs, element) {
                // Before the first step no rate has moved the weights, so only this step's can matter.
                let stands_at_0 = || rule.fault(Step { lr: 0.0, ..self.step }, &inputs, element);
                found.blames_rate &= fault.is_overflow && (t > 1 || stands_at_0().is_none());
                (found.operation, found.line) = (Some(fault.operation), fault.line);
            }
        }
        Ok(Some(found))
    }
}
