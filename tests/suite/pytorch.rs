//! Whole runs on real MNIST against PyTorch's.

use crate::support::{Scratch, distance, example_rule, fixture, read_json, weights};
use serde_json::Value;
use std::collections::BTreeMap;

pub fn cases() -> Vec<Value> {
    serde_json::from_value(read_json(fixture("epochs.json"))).unwrap()
}

/// On a narrow network: the later rules, and what surrounds a rule.
fn narrow_cases() -> Vec<Value> {
    serde_json::from_value(read_json(fixture("narrow-epochs.json"))).unwrap()
}

/// Trains as PyTorch did, and gives the weights before and after.
pub fn assert_equals_pytorch(case: &Value, hardware: &str) -> [Vec<f64>; 2] {
    let scratch = Scratch::new();
    let [init, after] = ["init", "after"].map(|key| fixture(case[key].as_str().unwrap()));
    let flags = case["flags"].as_str().and_then(|flags| flags.strip_prefix("--optim "));
    let (optim, flags) = flags.and_then(|flags| flags.split_once(' ')).unwrap();
    let flags = format!("--optim '{}' {flags} {hardware}", example_rule(optim));
    // Where Lion's average is near zero, rounding turns a sign, and that moves a weight by 2·lr.
    // PyTorch's own f32 is 1.2e-3 from its f64 here.
    let slack = if optim == "lion" { 20.0 } else { 1.0 };
    let lines = scratch
        .ok(&format!(
            "train {flags} --init '{}' --no-shuffle --val-size 0 --out run --json",
            init.display()
        ))
        .json();

    let (init, wanted, found) =
        (weights(init), weights(after), weights(scratch.path("run/model.safetensors")));
    let error = distance(&found, &wanted) / distance(&wanted, &init);
    assert!(error < 1e-4 * slack, "{flags}: relative error {error}");
    for (metric, tolerance) in
        [("train_loss", 1e-5), ("test_loss", 1e-5), ("test_accuracy", 1.5e-4)]
    {
        let (found, wanted) = (&lines[lines.len() - 2][metric], &case[metric]);
        assert!(
            (found.as_f64().unwrap() - wanted.as_f64().unwrap()).abs() < tolerance * slack,
            "{flags}: {metric} {found}, not {wanted}"
        );
    }
    [init, found]
}

#[test]
fn fused_epochs_equal_pytorch() {
    for case in [cases(), narrow_cases()].concat() {
        assert_equals_pytorch(&case, "--backend cpu");
    }
}

#[test]
fn plain_epochs_equal_pytorch() {
    for case in &cases()[3..] {
        assert_equals_pytorch(case, "--backend cpu --reference");
        assert_equals_pytorch(case, "--backend ndarray");
    }
    for case in &narrow_cases()[5..] {
        assert_equals_pytorch(case, "--backend cpu --reference");
    }
}

#[test]
fn sixty_epochs_follow_pytorchs_runs_of_that_optimizer_and_of_no_other() {
    #[derive(serde::Deserialize)]
    struct Curve {
        train_loss: Vec<f64>,
        test_accuracy: f64,
    }
    // Three runs of each, from torch's own random numbers.
    let theirs: BTreeMap<String, [Curve; 3]> =
        serde_json::from_value(read_json(fixture("sixty-epochs.json"))).unwrap();
    let accuracy = |runs: &[Curve; 3]| runs.iter().map(|run| run.test_accuracy).sum::<f64>() / 3.0;
    // The lowest so far, since Adam's loss has spikes late in a run.
    let loss = |runs: &[Curve; 3], epoch: usize| {
        let lowest = |run: &Curve| run.train_loss[..epoch].iter().copied().fold(f64::MAX, f64::min);
        runs.iter().map(lowest).sum::<f64>() / 3.0
    };
    for (optim, runs) in &theirs {
        let ours = [0, 1, 2].map(|seed| {
            let words = format!("train --optim {optim} --seed {seed} --backend cpu --threads 1");
            let epochs = Scratch::new().ok(&format!("{words} --json")).json();
            Curve {
                train_loss: (0..60).map(|at| epochs[at]["train_loss"].as_f64().unwrap()).collect(),
                test_accuracy: epochs[59]["test_accuracy"].as_f64().unwrap(),
            }
        });
        let is_like = |runs: &[Curve; 3]| {
            [(1, 0.1), (10, 0.1), (30, 0.15), (60, 0.25)].iter().all(|&(epoch, spread)| {
                (loss(&ours, epoch) / loss(runs, epoch)).ln().abs() < spread
            })
        };
        let alike = theirs.iter().filter(|(_, runs)| is_like(runs)).map(|(name, _)| name);
        assert_eq!(Vec::from_iter(alike), [optim]);
        assert!((accuracy(&ours) - accuracy(runs)).abs() < 0.004, "{optim}: {}", accuracy(&ours));
    }
}

#[test]
fn model_files_have_pytorchs_layout() {
    let scratch = Scratch::with_small_data();
    scratch.ok("train --data small --epochs 1 --hidden 5,7 --activation relu --out run");
    let bytes = scratch.bytes("run/model.safetensors");
    let header = safetensors::SafeTensors::read_metadata(&bytes).unwrap().1;
    let mut shapes: Vec<_> = header
        .tensors()
        .into_iter()
        .map(|(name, info)| format!("{name} {:?} {}", info.shape, info.dtype))
        .collect();
    shapes.sort();
    assert_eq!(
        shapes,
        [
            "l1.bias [5] F32",
            "l1.weight [5, 784] F32",
            "l2.bias [7] F32",
            "l2.weight [7, 5] F32",
            "l3.bias [10] F32",
            "l3.weight [10, 7] F32"
        ]
    );
    assert_eq!(header.metadata().as_ref().unwrap()["activation"], "relu");
}
