//! A network with its optimizer and that one's state: everything that a step changes.

use super::cohort::Snapshot;
use super::config::TrainConfig;
use super::state::OptimizerState;
use crate::error::Result;
use crate::model::{Network, Parameter, ParameterRole, read_floats};
use crate::optim::{Method, Role, RuleOptimizer, State, StepInput};
use burn::module::Param;
use burn::optim::{DynOptimizer, DynState, StateSource};
use burn::tensor::{Device, Tensor};
use std::sync::Arc;

/// A clone shares its tensors until the next step, so keeping one costs little.
///
/// It holds the state itself. burn's `ModuleOptimizer` keeps that where only burn's own record
/// format reaches it, and drops silently what does not match.
#[derive(Clone)]
pub struct Learner {
    pub network: Network,
    optimizer: Stateful,
}

/// An optimizer with its state for each parameter.
#[derive(Clone)]
enum Stateful {
    Rule(RuleOptimizer, Vec<State<2>>),
    Burn(Arc<dyn DynOptimizer>, Vec<Option<DynState>>),
}

impl Learner {
    pub fn new(method: Method, start: &Snapshot, config: &TrainConfig, device: &Device) -> Self {
        let (steps, parameters) =
            (start.epochs * config.steps_per_epoch(), start.weights.parameters.iter());
        let optimizer = match method {
            Method::Rule(rule) => {
                let names = rule.state_names();
                let state = |parameter| {
                    let load =
                        |name: &String| Tensor::from_data(start.state.get(name, parameter), device);
                    rule.state(steps, names.iter().map(load).collect())
                };
                Stateful::Rule(rule.clone(), parameters.map(state).collect())
            }
            Method::Burn(optimizer) => {
                let recorded = &start.state.0;
                let mut source = StateSource::new(recorded.scalars.iter().cloned().collect());
                for (name, data) in &recorded.tensors {
                    source.insert_tensor(name.clone(), data.clone());
                }
                let load = |own: &Parameter| {
                    let rank = own.shape.len().min(2);
                    (steps > 0)
                        .then(|| optimizer.state_unflatten(rank, &own.name, &mut source, device))?
                };
                Stateful::Burn(optimizer.clone(), parameters.map(load).collect())
            }
        };
        Self {
            network: Network::new(config.architecture.clone(), &start.weights, device),
            optimizer,
        }
    }

    pub fn step(&mut self, lr: f64, gradients: Vec<Tensor<2>>) {
        let Network { parameters: params, architecture } = &mut self.network;
        // Taken out, so that nothing else holds them and they are updated in place.
        let (ids, weights): (Vec<_>, Vec<_>) = params
            .drain(..)
            .map(Param::consume)
            .map(|(id, weight, mapper)| ((id, mapper), weight))
            .unzip();
        let inputs = weights.into_iter().zip(gradients).zip(architecture.parameters());
        let stepped: Vec<Tensor<2>> = match &mut self.optimizer {
            Stateful::Rule(rule, states) => {
                let inputs = inputs.zip(states.drain(..)).map(step_input);
                let weights;
                (weights, *states) = rule.step_together(lr, inputs.collect()).into_iter().unzip();
                weights
            }
            Stateful::Burn(optimizer, states) => {
                let step = |(((weight, grad), own), state): ((_, &Parameter), _)| match own.role {
                    // burn's optimizers know a bias by its rank.
                    ParameterRole::Bias => {
                        let flat = [weight, grad].map(|row: Tensor<2>| row.squeeze_dim::<1>(0));
                        step_one(&**optimizer, lr, flat, state).unsqueeze()
                    }
                    _ => step_one(&**optimizer, lr, [weight, grad], state),
                };
                inputs.zip(states).map(step).collect()
            }
        };
        params.extend(
            ids.into_iter()
                .zip(stepped)
                .map(|((id, mapper), own)| Param::from_mapped_value(id, own, mapper)),
        );
    }

    /// What the rule's `watch` lines are in the step that these `gradients` would make, for each parameter.
    pub fn watch(&self, lr: f64, gradients: &[Tensor<2>]) -> Vec<Vec<f32>> {
        let Stateful::Rule(rule, states) = &self.optimizer else { return Vec::new() };
        let inputs = self
            .network
            .tensors()
            .zip(gradients.iter().cloned())
            .zip(self.network.architecture.parameters());
        let watched = rule.watch(lr, inputs.zip(states.iter().cloned()).map(step_input).collect());
        watched.into_iter().map(|own| own.into_iter().map(|value| value as f32).collect()).collect()
    }

    /// The network to score and save, where the rule has another than the one it steps.
    pub fn scored(&self) -> Option<Network> {
        let Stateful::Rule(rule, states) = &self.optimizer else { return None };
        rule.scored_formula()?;
        let scored = self.network.tensors().zip(states).map(|(own, state)| rule.scored(own, state));
        Some(Network {
            parameters: scored.map(Param::from_tensor).collect(),
            ..self.network.clone()
        })
    }

    /// One parameter's values, and then each of a rule's states for it.
    pub fn numbers_of(&self, index: usize) -> Result<Vec<Vec<f32>>> {
        let states = match &self.optimizer {
            Stateful::Rule(_, states) => states[index].tensors.clone(),
            Stateful::Burn(..) => Vec::new(),
        };
        self.network.tensors().nth(index).into_iter().chain(states).map(read_floats).collect()
    }

    /// Reads the optimizer's state back from its device.
    pub fn state(&self) -> Result<OptimizerState> {
        let mut recorded = OptimizerState::default();
        for (index, parameter) in self.network.architecture.parameters().iter().enumerate() {
            match &self.optimizer {
                Stateful::Rule(_, states) => {
                    for (name, tensor) in states[index].names().iter().zip(&states[index].tensors) {
                        recorded.insert(
                            name,
                            parameter,
                            tensor.dims(),
                            &read_floats(tensor.clone())?,
                        );
                    }
                }
                Stateful::Burn(optimizer, states) => states[index].iter().for_each(|state| {
                    optimizer.state_flatten(&parameter.name, state, &mut recorded.0)
                }),
            }
        }
        Ok(recorded)
    }
}

type Gradient<'a> = ((Tensor<2>, Tensor<2>), &'a Parameter);

fn step_input((((weight, grad), parameter), state): (Gradient, State<2>)) -> StepInput {
    let Role { is_matrix, is_hidden_matrix, .. } = parameter.for_rule();
    StepInput { weight, grad, state: Some(state), is_matrix, is_hidden_matrix }
}

fn step_one<const D: usize>(
    optimizer: &dyn DynOptimizer,
    lr: f64,
    tensors: [Tensor<D>; 2],
    state: &mut Option<DynState>,
) -> Tensor<D> {
    let [weight, grad] = tensors.map(Tensor::into_bridge);
    let (weight, next) = optimizer.step_dyn(D, lr, weight, grad, state.take());
    *state = next;
    Tensor::from_bridge(weight)
}
