//! The library as a Rust programmer calls it.

use crate::support::{Scratch, distance, mnist, weights};
use burn::optim::{AdamConfig, LionConfig};
use gradrace::compare::{Request, Summary, Tuning, compare};
use gradrace::data::{Data, Source};
use gradrace::device::Hardware;
use gradrace::optim::{Rule, Spec, Step, Value};
use gradrace::store::Run;
use gradrace::train::{Settings, Status, Trained, Trainer};
use gradrace::{Error, StoreError};
use std::sync::atomic::AtomicBool;

static GO_ON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
struct HeavyBall(f64);

impl Rule<1> for HeavyBall {
    #[inline(always)]
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, [velocity]: [V; 1]) -> (V, [V; 1]) {
        let velocity = velocity * self.0 + grad;
        (weight - velocity * step.lr, [velocity])
    }
}

fn trainer() -> Trainer {
    Trainer::new(
        Data::new(mnist(0..600), Some(mnist(60_000..60_100))).unwrap(),
        Hardware::cpu(),
        false,
    )
    .unwrap()
}

fn settings(optim: &Spec, epochs: usize) -> Settings {
    Settings { optim: optim.clone(), epochs, batch_size: 50, ..Settings::default() }
}

fn train(settings: &Settings) -> Trained {
    trainer().train(settings, &GO_ON, |_| {}).unwrap()
}

fn values(trained: &Trained) -> Vec<f64> {
    trained.weights.values().map(f64::from).collect()
}

#[test]
fn a_users_rule_and_burns_optimizers_train_as_the_built_in_ones_do() {
    let of = |spec: Spec| values(&train(&settings(&spec, 2)));
    let own = Spec::of_rule("ball", 0.05, HeavyBall(0.5)).unwrap();
    assert!(of(own) == of("sgd:lr=0.05,momentum=0.5".parse().unwrap()));
    let burns =
        Spec::of_optimizer("burn-adam", 0.001, AdamConfig::new().with_epsilon(1e-8).build())
            .unwrap();
    let [burns, ours, start] =
        [burns, "adam".parse().unwrap(), "adam:lr=0".parse().unwrap()].map(of);
    assert!(distance(&burns, &ours) < 1e-4 * distance(&ours, &start));
}

#[test]
fn a_burn_optimizers_run_resumes_to_the_same_bits() {
    let (scratch, trainer) = (Scratch::new(), trainer());
    let spec = Spec::of_optimizer("burn-adam", 0.001, AdamConfig::new().build()).unwrap();
    let folder = scratch.path("run");
    Run::create(&folder, &settings(&spec, 1), &trainer)
        .unwrap()
        .train(&trainer, &GO_ON, |_| {})
        .unwrap();
    let status = Run::resume(&folder, &settings(&spec, 3), &trainer).unwrap().train(
        &trainer,
        &GO_ON,
        |_| {},
    );
    assert_eq!(status.unwrap(), Status::Ok);
    assert!(weights(folder.join("model.safetensors")) == values(&train(&settings(&spec, 3))));
}

#[test]
fn a_users_optimizers_are_compared_and_the_command_reports_on_them() {
    let scratch = Scratch::with_small_data();
    let source = Source { data: Some(scratch.path("small")), ..Source::default() };
    let request = |momentum| Request {
        optims: vec![
            Spec::of_rule("ball", 0.03, HeavyBall(momentum)).unwrap(),
            Spec::of_optimizer("burn-lion", 1e-7, LionConfig::new().build()).unwrap(),
        ],
        seeds: 4,
        settings: Settings { epochs: 2, source: source.clone(), ..Settings::default() },
        ..Request::default()
    };
    let verdict = Summary::of(&compare(&request(0.9), &scratch.path("all")).unwrap()).verdict;
    assert!(verdict.starts_with("ball is better than burn-lion"), "{verdict}");
    assert!(scratch.ok("report all").stdout.contains("ball is better than burn-lion"));
    let changed = compare(&request(0.5), &scratch.path("all")).map(drop);
    assert!(matches!(changed, Err(Error::Store(StoreError::Changed { .. }))), "{changed:?}");

    let tuned = Request {
        optims: request(0.9).optims[..1].into(),
        seeds: 1,
        tune: Some(Tuning::Rate),
        ..request(0.9)
    };
    assert_eq!(compare(&tuned, &scratch.path("tuned")).unwrap().searches.len(), 1);
}

#[test]
fn nonsense_is_a_typed_error() {
    let name = |settings: Settings| match trainer().train(&settings, &GO_ON, |_| {}) {
        Err(Error::Setting { name, .. }) => name,
        other => panic!("{other:?}"),
    };
    assert_eq!(name(Settings { batch_size: 0, ..Settings::default() }), "batch_size");
    assert_eq!(name(Settings { dropout: 1.0, ..Settings::default() }), "dropout");
    assert_eq!(name(Settings { clip_norm: Some(f64::NAN), ..Settings::default() }), "clip_norm");
    assert_eq!(name(Settings { std: Some(0.0), ..Settings::default() }), "std");

    let scratch = Scratch::with_small_data();
    let none =
        compare(&Request { optims: Vec::new(), ..Request::default() }, &scratch.path("none"))
            .map(drop);
    assert!(matches!(none, Err(Error::Setting { name: "optim", .. })));
    scratch.ok("compare --data small --out unstarted --plan");
    assert!(gradrace::compare::Results::read(&[scratch.path("unstarted")]).is_err());
}

#[test]
fn a_trace_changes_no_result_and_shows_each_step() {
    let plain = Settings { clip_norm: Some(0.5), ..settings(&"sgd:lr=0.1".parse().unwrap(), 2) };
    let traced = train(&Settings { trace: true, ..plain.clone() });
    assert!(traced.weights == train(&plain).weights);
    assert!(traced.trace.iter().map(|step| step.step).eq(1..=20));
    let mean_loss = traced.trace[..10].iter().map(|step| f64::from(step.loss)).sum::<f64>() / 10.0;
    assert!((mean_loss - traced.history[0].train_loss).abs() < 1e-6);
    let whole = |step: usize, kind: usize| {
        traced.trace[step]
            .norms
            .iter()
            .map(|norms| f64::from(norms[kind]).powi(2))
            .sum::<f64>()
            .sqrt()
    };
    assert!(whole(0, 0) > 0.5 && (whole(0, 1) - 0.1 * 0.5).abs() < 1e-6);
    let values = values(&traced);
    assert!((whole(19, 2) - distance(&values, &vec![0.0; values.len()])).abs() < 1e-5);
}

#[test]
fn a_table_that_cannot_be_replaced_does_not_end_the_training() {
    let scratch = Scratch::with_small_data();
    let source = gradrace::data::Source { data: Some(scratch.path("small")), ..Default::default() };
    let (settings, folder) =
        (Settings { epochs: 4, source, ..Settings::default() }, scratch.path("run"));
    let trainer = gradrace::train::Trainer::for_runs(&settings, 1).unwrap();
    let mut run = gradrace::store::Run::create(&folder, &settings, &trainer).unwrap();
    std::fs::create_dir(folder.join("metrics.csv")).unwrap();
    // Slow enough for checkpoints on the way.
    let pause = |_: &_| std::thread::sleep(std::time::Duration::from_millis(600));
    let error = run.train(&trainer, &Default::default(), pause).unwrap_err();
    assert!(error.to_string().contains("metrics.csv") && run.saved().history.len() == 4);
    drop(run);
    std::fs::remove_dir(folder.join("metrics.csv")).unwrap();
    assert!(scratch.ok("train --resume run").stderr.contains("4 of 4 epochs are done"));
    assert_eq!(scratch.table("run/metrics.csv").len(), 4);
}
