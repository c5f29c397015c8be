//! The rules against their oracles, in every form that they run in.

use crate::support::{distance, fixture, numbers, read_json};
use burn::optim::Optimizer;
use burn::tensor::{DType, Device, Tensor, TensorData};

use crate::support::Random;
use gradrace_optim::formula::{Op, Over};
use gradrace_optim::{Adam, Rule, RuleOptimizer, Spec, State, Step, StepInput, Value};

/// The fixtures' model: two hidden matrices, a bias and a last layer.
const SHAPES: [[usize; 2]; 4] = [[2, 3], [4, 3], [1, 1], [5, 1]];

/// A spec's text, with the name of a rule file taken from `examples/rules`.
pub fn example_rule(spec: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/rules/");
    format!("{}{spec}", if spec.contains(".rule") { folder } else { "" })
}

/// Every spec of the fixtures. Together they have each rule and example file, and change each key.
pub fn specs() -> Vec<Spec> {
    let fixture = read_json(fixture("rules.json"));
    let spec = |case: &serde_json::Value| example_rule(case["spec"].as_str().unwrap());
    fixture["cases"].as_array().unwrap().iter().map(|case| spec(case).parse().unwrap()).collect()
}

/// Holds the weights to the oracle's, for each spec that `start` gives a step for. A step takes
/// the rate and the gradients, and gives the weights to score.
fn assert_equals_oracles<F: FnMut(f64, &[f64]) -> Vec<f64>>(
    tolerance: f64,
    start: impl Fn(RuleOptimizer, &[f64]) -> Option<F>,
) {
    let fixture = read_json(fixture("rules.json"));
    let (initial, factors) = (numbers(&fixture["start"]), numbers(&fixture["factors"]));
    let mut compared = 0;
    for (spec, case) in specs().iter().zip(fixture["cases"].as_array().unwrap()) {
        let Some(mut step) = start(spec.optimizer(), &initial) else { continue };
        // The oracle's Prodigy takes w₀ − w when that is 1e-6 of either, and so loses digits.
        let tolerance = if spec.name() == "prodigy" { tolerance.max(1e-10) } else { tolerance };
        for (index, grads) in
            fixture[case["grads"].as_str().unwrap()].as_array().unwrap().iter().enumerate()
        {
            let (t, found) = (index + 1, step(spec.lr() * factors[index], &numbers(grads)));
            let Some(wanted) = case["after"].get(t.to_string()).map(numbers) else { continue };
            for ((found, wanted), initial) in found.iter().zip(wanted).zip(&initial) {
                let error = (found - wanted).abs() / wanted.abs().max(initial.abs());
                assert!(error <= tolerance, "{spec}, step {t}: {found} is not {wanted}");
            }
            compared += 1;
        }
    }
    assert!(compared > 100);
}

/// Parameters that step together. All but the last two are hidden matrices.
struct Model {
    optimizer: RuleOptimizer,
    parameters: Vec<(Tensor<2>, Option<State<2>>)>,
}

fn cut(values: &[f64], shapes: &[[usize; 2]], device: &Device, dtype: DType) -> Vec<Tensor<2>> {
    let mut values = values.iter().copied();
    let tensor = |shape: &[usize; 2]| {
        let own: Vec<f64> = values.by_ref().take(shape[0] * shape[1]).collect();
        Tensor::from_data(TensorData::new(own, *shape), (device, dtype))
    };
    shapes.iter().map(tensor).collect()
}

fn joined<const D: usize>(tensors: impl IntoIterator<Item = Tensor<D>>) -> Vec<f64> {
    tensors
        .into_iter()
        .flat_map(|tensor| Vec::from_iter(tensor.into_data().iter::<f64>()))
        .collect()
}

impl Model {
    fn new(optimizer: RuleOptimizer, weights: Vec<Tensor<2>>) -> Self {
        Self { optimizer, parameters: weights.into_iter().map(|weight| (weight, None)).collect() }
    }

    fn step(&mut self, lr: f64, grads: Vec<Tensor<2>>) -> Vec<f64> {
        let hidden = grads.len().saturating_sub(2);
        let parameters = self.parameters.drain(..).zip(grads).enumerate();
        let parameters = parameters.map(|(index, ((weight, state), grad))| StepInput {
            weight,
            grad,
            state,
            is_matrix: index != hidden,
            is_hidden_matrix: index < hidden,
        });
        let stepped = self.optimizer.step_together(lr, parameters.collect());
        let scored = stepped.iter().map(|(own, state)| self.optimizer.scored(own.clone(), state));
        let scored = joined(scored);
        self.parameters = stepped.into_iter().map(|(own, state)| (own, Some(state))).collect();
        scored
    }
}

fn assert_model_equals_oracles(
    tolerance: f64,
    device: &Device,
    dtype: DType,
    form: fn(RuleOptimizer) -> RuleOptimizer,
) {
    assert_equals_oracles(tolerance, |optimizer, start| {
        let mut model = Model::new(form(optimizer), cut(start, &SHAPES, device, dtype));
        Some(move |lr, grads: &[f64]| model.step(lr, cut(grads, &SHAPES, device, dtype)))
    });
}

fn assert_tensors_equal_pytorch(device: &Device, form: fn(RuleOptimizer) -> RuleOptimizer) {
    assert_model_equals_oracles(2e-6, device, DType::F32, form);
}

#[test]
fn rules_equal_their_oracles_on_tensors() {
    assert_model_equals_oracles(1e-13, &Device::flex(), DType::F64, |own| own);
    assert_tensors_equal_pytorch(&Device::flex(), |fused| fused);
    assert_tensors_equal_pytorch(&Device::flex(), RuleOptimizer::plain);
    #[expect(deprecated, reason = "a second, plain CPU backend to check against")]
    assert_tensors_equal_pytorch(&Device::ndarray(), |own| own);
}

#[test]
fn the_equations_that_head_each_rule_equal_its_code() {
    let fixture = read_json(fixture("rules.json"));
    let (start, factors, device) =
        (numbers(&fixture["start"]), numbers(&fixture["factors"]), Device::flex());
    for spec in specs().into_iter().filter(|spec| !spec.name().ends_with(".rule")) {
        let [code, text] = [spec.optimizer(), spec.as_rule_file().unwrap()].map(|optimizer| {
            let mut model = Model::new(optimizer, cut(&start, &SHAPES, &device, DType::F64));
            for (grads, factor) in fixture["grads"].as_array().unwrap().iter().zip(&factors) {
                model.step(spec.lr() * factor, cut(&numbers(grads), &SHAPES, &device, DType::F64));
            }
            joined(model.parameters.into_iter().map(|own| own.0))
        });
        assert!(distance(&code, &text) <= 1e-10 * distance(&code, &start), "{spec}");
    }
}

#[test]
fn rules_equal_their_oracles_in_f64() {
    assert_equals_oracles(1e-13, |optimizer, start| {
        let ops = optimizer.formula(Step { lr: 1.0, t: 1.0 }).program.ops;
        let by_tensor = ops.iter().any(|op| match op {
            Op::Total(over, _) => *over != Over::ModelSum,
            _ => false,
        });
        // A rule with sums over each tensor takes each as a vector of its own.
        let ends: &[usize] = if by_tensor { &[0, 6, 18, 19, 24] } else { &[0, 24] };
        let (mut weights, mut t, count) = (start.to_vec(), 0.0, optimizer.state_count());
        let mut states = vec![0.0; count * start.len()];
        (!optimizer.needs_matrix()).then_some(move |lr, grads: &[f64]| {
            t += 1.0;
            for &[from, to] in ends.array_windows() {
                let states = &mut states[from * count..to * count];
                optimizer.step_f64(
                    Step { lr, t },
                    &mut weights[from..to],
                    &grads[from..to],
                    states,
                );
            }
            let mut scored = weights.clone();
            optimizer.score_f64(&mut scored, &states);
            scored
        })
    });
}

#[test]
fn elementwise_rules_equal_their_oracles_through_burns_trait() {
    assert_equals_oracles(2e-6, |optimizer, start| {
        let tensor = |values: &[f64]| {
            Tensor::<3>::from_data(TensorData::new(values.to_vec(), [2, 3, 4]), &Device::flex())
        };
        let mut held = Some((tensor(start), None));
        let is_elementwise = optimizer.formula(Step { lr: 1.0, t: 1.0 }).program.is_elementwise();
        is_elementwise.then_some(move |lr, grads: &[f64]| {
            let (weight, state) = held.take().unwrap();
            let (weight, state) = held.insert(optimizer.step(lr, weight, tensor(grads), state));
            joined([optimizer.scored(weight.clone(), state.as_ref().unwrap())])
        })
    });
}

#[test]
fn the_fixtures_change_every_key_of_every_rule_and_example() {
    let files =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/rules")).unwrap();
    let files = files
        .map(|file| file.unwrap().path().display().to_string())
        .filter(|file| file.ends_with(".rule"));
    let specs = specs();
    for text in Spec::names().map(String::from).chain(files) {
        let usual: Spec = text.parse().unwrap();
        for (key, default) in &usual.settings() {
            let changes =
                |own: &Spec| own.name() == usual.name() && own.settings()[key] != *default;
            assert!(specs.iter().any(changes), "{text}'s {key}");
        }
    }
}

#[test]
fn only_a_formulas_scalars_change_from_step_to_step() {
    // A GPU's cohorts depend on this. Of the matrix rules they take only Muon.
    for spec in
        specs().into_iter().filter(|spec| spec.name() == "muon" || !spec.optimizer().needs_matrix())
    {
        let first = spec.optimizer().formula(Step { lr: 0.0, t: 1.0 });
        for t in [1.0, 2.0, 5.0, 6.0, 100.0, 1e7] {
            let formula = spec.optimizer().formula(Step { lr: 0.3, t });
            assert_eq!(formula.program, first.program, "{spec}");
            assert!(formula.scalars.iter().all(|scalar| scalar.is_finite()), "{spec} at {t}");
        }
    }
}

/// Three steps on shapes with ragged ends, one of which is cut into pieces. The gradients are views.
fn on_odd_shapes(optimizer: RuleOptimizer, lr: f64, device: &Device) -> Vec<f64> {
    let shapes = [[1, 1], [3, 5], [16, 16], [31, 17], [100, 170], [90, 35], [1, 259], [2, 7]];
    let mut random = Random::default();
    let mut draw = |shapes: &[[usize; 2]]| {
        let count = shapes.iter().map(|[rows, columns]| rows * columns).sum();
        cut(&Vec::from_iter((0..count).map(|_| random.normal())), shapes, device, DType::F32)
    };
    let first = draw(&shapes);
    let (start, mut model) = (joined(first.clone()), Model::new(optimizer, first.clone()));
    let mut step = |_| {
        let turned = draw(&shapes.map(|[rows, columns]| [columns, rows]));
        model.step(lr, turned.into_iter().map(Tensor::transpose).collect())
    };
    let [_, _, last] = [(); 3].map(&mut step);
    assert_eq!(joined(first), start, "a tensor that someone else holds was updated in place");
    last
}

#[test]
fn fused_update_equals_plain_on_odd_shapes() {
    // SOAP's first basis is partly arbitrary on these shapes.
    for spec in specs().into_iter().filter(|spec| spec.name() != "soap") {
        let fused = on_odd_shapes(spec.optimizer(), spec.lr(), &Device::flex());
        let plain = on_odd_shapes(spec.optimizer().plain(), spec.lr(), &Device::flex());
        let worst = fused.iter().zip(&plain).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp);
        assert!(worst.unwrap() < 2e-6, "{spec}: {worst:?}");
    }
}

#[test]
fn the_fused_update_does_not_depend_on_its_pieces() {
    for spec in specs() {
        let backwards =
            spec.optimizer().on_threads(|| 3, |count, work| (0..count).rev().for_each(work));
        let [alone, cut] =
            [spec.optimizer(), backwards].map(|own| on_odd_shapes(own, spec.lr(), &Device::flex()));
        assert!(alone == cut, "{spec}");
    }
}

#[test]
fn clipping_scales_a_whole_models_gradient_only_when_it_is_too_long() {
    let fused = Adam::default().optimizer();
    for optimizer in [fused.clone(), fused.plain()] {
        let grads = || cut(&[3.0, 0.0, -4.0, 12.0], &[[1, 3], [1, 1]], &Device::flex(), DType::F32);
        assert_eq!(joined(optimizer.clipped(13.5, grads())), [3.0, 0.0, -4.0, 12.0]);
        let clipped = joined(optimizer.clipped(6.5, grads()));
        assert!(distance(&clipped, &[1.5, 0.0, -2.0, 6.0]) < 2e-6, "{clipped:?}");
    }
}

/// Waits, then moves by the gradient's norm, and only late touches its state.
#[derive(Clone, Copy)]
struct Late;

impl Rule<1> for Late {
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, [sum]: [V; 1]) -> (V, [V; 1]) {
        if step.t < 3.0 {
            return (weight, [sum]);
        }
        let sum = sum + grad.square().total(Over::TensorSum).sqrt();
        (weight - sum, [sum])
    }
}

#[test]
fn a_rule_of_your_own_may_do_other_things_at_later_steps() {
    let tensors = |values: &[f64]| cut(values, &[[1, 2]], &Device::flex(), DType::F32);
    let mut model = Model::new(Late.optimizer().erased(), tensors(&[0.0, 1.0]));
    let firsts = [(); 4].map(|_| model.step(1.0, tensors(&[3.0, 4.0]))[0]);
    assert_eq!(firsts, [0.0, 0.0, -5.0, -15.0]);
}

#[test]
#[should_panic(expected = "must have one shape")]
fn a_transposed_gradient_is_refused() {
    let [weight, grad] = [[2, 3], [3, 2]].map(|shape| Tensor::<2>::ones(shape, &Device::flex()));
    "sgd".parse::<Spec>().unwrap().optimizer().step(0.1, weight, grad, None);
}

#[test]
fn state_that_gets_no_gradient_decays_to_zero_and_not_to_denormals() {
    let tensors = |value: f64| cut(&[value], &[[1, 1]], &Device::flex(), DType::F32);
    for spec in ["adam", "adam.rule", "rmsprop:centered=true"] {
        let optimizer = example_rule(spec).parse::<Spec>().unwrap().optimizer();
        let mut model = Model::new(optimizer, tensors(1.0));
        for step in 0..1500 {
            assert!(model.step(0.001, tensors(f64::from(step == 0)))[0].is_finite(), "{spec}");
        }
        let first = model.parameters.remove(0).1.unwrap().tensors.remove(0);
        assert_eq!(first.into_scalar::<f32>(), 0.0, "{spec}");
    }
}
