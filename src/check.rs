//! Whether two rules are the same: both step the same small model in `f64`, on the same gradients.

use crate::error::{Result, refuse};
use crate::model::transposed;
use crate::optim::{Method, Role, Spec, StepInput};
use crate::random::{Random, Stream};
use crate::text::significant;
use burn::tensor::{DType, Device, Tensor, TensorData};
use serde::Serialize;

const STEPS: usize = 200;
/// Two weights differ if they are further apart than this share of the furthest that any weight of
/// their tensor has moved, and than this much, which is rounding.
const TOLERANCE: [f64; 2] = [1e-7, 1e-12];

/// What to call each parameter, its shape in PyTorch, and the size of its gradients. Small ones show
/// where an `eps` stands. Sides differ by at most one, so that eigenvectors leave no choice.
const PARAMETERS: [(&str, &[usize], f64); 6] = [
    ("hidden matrix", &[4, 4], 1.0),
    ("bias", &[4], 1e-7),
    ("hidden matrix", &[5, 6], 1e-3),
    ("hidden matrix", &[7, 6], 30.0),
    ("bias", &[7], 1.0),
    ("last layer", &[3, 4], 0.1),
];

/// For each parameter its values, in PyTorch's order.
pub type Model = Vec<Vec<f64>>;

/// The inputs of a check.
#[derive(Serialize)]
pub struct Check {
    shapes: Vec<&'static [usize]>,
    start: Model,
    /// For each step.
    gradients: Vec<Model>,
    /// What the rate is multiplied by at each step, as by a schedule.
    factors: Vec<f64>,
}

/// Where two rules first part.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// From 1.
    pub step: usize,
    /// The tensor and the weight, for people.
    pub place: String,
    /// That weight's gradient at this step.
    pub gradient: f64,
    /// How far each rule moved it in this step.
    pub moves: [f64; 2],
}

impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let shown = |digits: usize| self.moves.map(|own| format!("{own:.digits$e}"));
        let [first, second] = (2..16).map(shown).find(|[a, b]| a != b).unwrap_or(shown(16));
        let (step, place, gradient) = (self.step, &self.place, significant(self.gradient, 3));
        write!(
            f,
            "at step {step}, in {place}: for the gradient {gradient} the step is {second}, and not {first}"
        )
    }
}

impl Default for Check {
    fn default() -> Self {
        let mut random = Random::new(0, Stream::Weights);
        let mut draw = || {
            Vec::from_iter(PARAMETERS.map(|(_, shape, _)| {
                Vec::from_iter((0..shape.iter().product()).map(|_: usize| random.normal()))
            }))
        };
        // The drift gives the gradients a mean, as in real training.
        let (mut start, drift) = (draw(), draw());
        start[1].fill(0.0);
        let gradients = Vec::from_iter((0..STEPS).map(|step| {
            let mut own = draw();
            for ((values, drift), (.., size)) in own.iter_mut().zip(&drift).zip(PARAMETERS) {
                values
                    .iter_mut()
                    .zip(drift)
                    .for_each(|(value, drift)| *value = size * (*value + 0.5 * drift));
            }
            own[4][0] *= f64::from(step % 20 < 10);
            own
        }));
        let factors = (0..STEPS).map(|step| 1.0 - 0.1 * (step / 25) as f64).collect();
        Self { shapes: PARAMETERS.map(|own| own.1).into(), start, gradients, factors }
    }
}

impl Check {
    /// The weights after each step of `spec`. Fails if it is no rule, or its shapes do not fit.
    pub fn steps_of(&self, spec: &Spec) -> Result<Vec<Model>> {
        let Method::Rule(rule) = spec.method()? else {
            refuse!("{} is not a rule, so it cannot be checked", spec.name())
        };
        let rule = rule.with_steps(STEPS);
        let roles = PARAMETERS.map(|(name, shape, _)| Role {
            shape: [shape[0], shape.get(1).copied().unwrap_or(1)],
            is_matrix: shape.len() > 1,
            is_hidden_matrix: name.starts_with("hidden"),
        });
        for (role, (name, ..)) in roles.iter().zip(PARAMETERS) {
            rule.sizes(*role, &format!("a {name}"))?;
        }
        let tensor = |values: &Vec<f64>, Role { shape: [rows, columns], .. }: &Role| {
            Tensor::<2>::from_data(
                TensorData::new(transposed(values, *columns), [*columns, *rows]),
                (&Device::flex(), DType::F64),
            )
        };
        let mut model = Vec::from_iter(
            self.start.iter().zip(&roles).map(|(values, role)| (tensor(values, role), None)),
        );
        let step = |(gradients, factor): (&Model, &f64)| {
            let inputs = model.drain(..).zip(gradients).zip(&roles).map(
                |(((weight, state), grad), role)| StepInput {
                    weight,
                    grad: tensor(grad, role),
                    state,
                    is_matrix: role.is_matrix,
                    is_hidden_matrix: role.is_hidden_matrix,
                },
            );
            let stepped = rule.step_together(spec.lr() * factor, inputs.collect());
            model.extend(stepped.into_iter().map(|(weight, state)| (weight, Some(state))));
            model
                .iter()
                .map(|(weight, _)| weight.clone().transpose().into_data().iter().collect())
                .collect()
        };
        Ok(self.gradients.iter().zip(&self.factors).map(step).collect())
    }

    /// `None` if the two rules that made these steps are the same.
    pub fn difference(&self, first: &[Model], second: &[Model]) -> Option<Difference> {
        for (step, (ours, theirs)) in first.iter().zip(second).enumerate() {
            for (index, ((ours, theirs), start)) in
                ours.iter().zip(theirs).zip(&self.start).enumerate()
            {
                let moved = ours
                    .iter()
                    .zip(start)
                    .map(|(now, start)| (now - start).abs())
                    .filter(|own| own.is_finite())
                    .fold(0.0, f64::max);
                let is_same = |a: f64, b: f64| {
                    (a - b).abs() <= TOLERANCE[0] * moved + TOLERANCE[1]
                        || !a.is_finite() && !b.is_finite()
                };
                let Some(at) = ours.iter().zip(theirs).position(|(&a, &b)| !is_same(a, b)) else {
                    continue;
                };
                let before = |all: &[Model]| {
                    step.checked_sub(1).map_or(start[at], |step| all[step][index][at])
                };
                let (name, shape, _) = PARAMETERS[index];
                let shape = Vec::from_iter(shape.iter().map(usize::to_string)).join("×");
                return Some(Difference {
                    step: step + 1,
                    place: format!("weight {} of a {name} of {shape}", at + 1),
                    gradient: self.gradients[step][index][at],
                    moves: [ours[at] - before(first), theirs[at] - before(second)],
                });
            }
        }
        None
    }
}
