//! The optimizers on a burn module of the user's, and their records.

use crate::support::distance;
use burn::module::{Module, ParamGroup};
use burn::nn::{Linear, LinearConfig};
use burn::optim::{GradientsParams, ModuleOptimizer, OptimizerRecord};
use burn::tensor::{Device, Tensor};
use gradrace_optim::{Adadelta, Adam, AdamW, ModelOptimizer, Rule, Spec, State, StepInput};

#[derive(Module, Debug)]
struct Net {
    hidden: Linear,
    output: Linear,
}

impl Net {
    fn new() -> Self {
        let layer = |inputs, outputs| LinearConfig::new(inputs, outputs).init(&device());
        Self { hidden: layer(3, 4), output: layer(4, 2) }.materialize()
    }

    fn grads(&self) -> GradientsParams {
        let x = Tensor::<2>::from_data([[1.0, -2.0, 0.5], [0.3, 0.1, -1.0]], &device());
        let loss = (self.output.forward(self.hidden.forward(x).tanh()) - 2.0).square().sum();
        GradientsParams::from_grads(loss.backward(), self)
    }

    /// Each weight and bias as a matrix, with its gradient.
    fn matrices(&self) -> Vec<[Tensor<2>; 2]> {
        let grads = self.grads();
        let of_layer = |Linear { weight, bias }: &Linear| {
            let bias = bias.as_ref().unwrap();
            let row = [bias.val().inner(), grads.get(bias.id).unwrap()].map(Tensor::<1>::unsqueeze);
            [[weight.val().inner(), grads.get(weight.id).unwrap()], row]
        };
        [&self.hidden, &self.output].into_iter().flat_map(of_layer).collect()
    }

    fn values(&self) -> Vec<f64> {
        self.matrices().into_iter().flat_map(|[weight, _]| values(weight)).collect()
    }
}

fn device() -> Device {
    Device::flex().autodiff()
}

fn values(tensor: Tensor<2>) -> Vec<f64> {
    tensor.into_data().iter().collect()
}

fn spec(text: &str) -> Spec {
    text.parse().unwrap()
}

#[test]
fn a_saved_state_is_taken_by_its_own_rule_and_by_no_other() {
    let step =
        |optimizer: &mut ModuleOptimizer, net: &Net| optimizer.step(0.1, net.clone(), net.grads());
    let mut first = ModuleOptimizer::from(Adam::default().optimizer());
    let net = step(&mut first, &Net::new());
    let saved = first.into_bytes().unwrap();
    let went_on = step(&mut first, &net).values();

    // Whether it goes on, and whether its type could tell on loading.
    for (mut fresh, is_own, is_loaded) in [
        (ModuleOptimizer::from(Adam::default().optimizer()), true, true),
        (spec("adam").optimizer().into(), true, true),
        (Adadelta::default().optimizer().into(), false, false),
        (AdamW::default().optimizer().into(), false, false),
        (spec("adadelta").optimizer().into(), false, true),
        (Adam { amsgrad: true, ..Adam::default() }.optimizer().into(), false, true),
    ] {
        let mut loaded = fresh.clone().from_bytes(saved.clone()).unwrap();
        assert_eq!(loaded.to_record().is_empty(), !is_loaded);
        let (found, afresh) = (step(&mut loaded, &net).values(), step(&mut fresh, &net).values());
        assert_ne!(afresh, went_on);
        assert_eq!(found, if is_own { went_on.clone() } else { afresh });
    }
}

#[test]
fn a_model_optimizer_steps_all_parameters_together_and_spares_the_last_layer() {
    for text in ["muon", "soap", "normuon", "adafactor", "prodigy:d0=0.01", "schedulefree:lr=0.1"] {
        let (rule, lr, mut net) = (spec(text).optimizer(), spec(text).lr(), Net::new());
        let mut optimizer = ModelOptimizer::new(rule.clone());
        let mut states: Vec<Option<State<2>>> = vec![None; 4];
        for _ in 0..4 {
            let parameters = net.matrices().into_iter().zip(states).enumerate();
            let parameters = parameters.map(|(index, ([weight, grad], state))| StepInput {
                weight,
                grad,
                state,
                is_matrix: index % 2 == 0,
                is_hidden_matrix: index == 0,
            });
            let stepped = rule.step_together(lr, parameters.collect());
            let scored =
                stepped.iter().flat_map(|(own, state)| values(rule.scored(own.clone(), state)));
            net = optimizer.step(lr, net.clone(), net.grads());
            assert_eq!(optimizer.scored(net.clone()).values(), Vec::from_iter(scored), "{text}");
            states = stepped.into_iter().map(|(_, state)| Some(state)).collect();
        }

        let record = OptimizerRecord::from_bytes(optimizer.to_record().into_bytes().unwrap());
        let mut loaded = ModelOptimizer::new(rule).load_record(record.unwrap());
        let next = |own: &mut ModelOptimizer| own.step(lr, net.clone(), net.grads()).values();
        assert_eq!(next(&mut loaded), next(&mut optimizer), "{text}");
    }
}

#[test]
fn hidden_matrices_can_be_named_and_parameters_can_sit_out_a_step() {
    let (muon, net) = (spec("muon").optimizer(), Net::new());
    let after = |mut own: ModelOptimizer| own.step(0.02, net.clone(), net.grads()).values();
    let named = |path: &str| ModelOptimizer::with_hidden(muon.clone(), ParamGroup::from_path(path));
    assert_eq!(after(named("hidden.weight")), after(ModelOptimizer::new(muon.clone())));
    assert!(distance(&after(named("output.weight")), &after(named("hidden.weight"))) > 0.01);

    let (mut optimizer, mut partial) = (ModelOptimizer::new(muon), net.grads());
    partial.remove::<2>(net.output.weight.id);
    let once = optimizer.step(0.02, net.clone(), partial);
    assert_eq!(once.values()[..12], after(ModelOptimizer::new(spec("muon").optimizer()))[..12]);
    assert_eq!(once.values()[16..24], net.values()[16..24]);
    let twice = optimizer.step(0.02, once.clone(), once.grads());
    assert!(twice.values().iter().zip(once.values()).all(|(after, before)| *after != before));
}
