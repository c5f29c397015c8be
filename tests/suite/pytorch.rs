//! Whole runs on real MNIST against PyTorch's.

use crate::support::{Scratch, distance, fixture, read_json, weights};
use serde_json::Value;

pub fn cases() -> Vec<Value> {
    serde_json::from_value(read_json(fixture("epochs.json"))).unwrap()
}

/// Trains as PyTorch did, and gives the weights before and after.
pub fn assert_equals_pytorch(case: &Value, hardware: &str) -> [Vec<f64>; 2] {
    let scratch = Scratch::new();
    let [init, after] = ["init", "after"].map(|key| fixture(case[key].as_str().unwrap()));
    let flags = format!("{} {hardware}", case["flags"].as_str().unwrap());
    let lines = scratch
        .ok(&format!(
            "train {flags} --init '{}' --no-shuffle --val-size 0 --out run --json",
            init.display()
        ))
        .json();

    let (init, wanted, found) =
        (weights(init), weights(after), weights(scratch.path("run/model.safetensors")));
    let error = distance(&found, &wanted) / distance(&wanted, &init);
    assert!(error < 1e-4, "{flags}: relative error {error}");
    for (metric, tolerance) in
        [("train_loss", 1e-5), ("test_loss", 1e-5), ("test_accuracy", 1.5e-4)]
    {
        let (found, wanted) = (&lines[lines.len() - 2][metric], &case[metric]);
        assert!(
            (found.as_f64().unwrap() - wanted.as_f64().unwrap()).abs() < tolerance,
            "{flags}: {metric} {found}, not {wanted}"
        );
    }
    [init, found]
}

#[test]
fn fused_epochs_equal_pytorch() {
    for case in cases() {
        assert_equals_pytorch(&case, "--backend cpu");
    }
}

#[test]
fn plain_epochs_equal_pytorch() {
    for case in &cases()[3..] {
        assert_equals_pytorch(case, "--backend cpu --reference");
        assert_equals_pytorch(case, "--backend ndarray");
    }
}

#[test]
fn sixty_epochs_reach_pytorchs_accuracy() {
    // PyTorch's range over three seeds of its own. Other seeds move a run by up to 0.3 points.
    for (optim, low, high) in [
        ("adadelta", 96.3, 96.8),
        ("adam", 95.9, 96.3),
        ("adagrad", 96.1, 96.2),
        ("rmsprop", 96.2, 96.4),
        ("sgd", 96.4, 96.7),
    ] {
        let result = Scratch::new()
            .ok(&format!("train --optim {optim} --threads 1 --json"))
            .json()
            .pop()
            .unwrap();
        let accuracy = 100.0 * result["test_accuracy"].as_f64().unwrap();
        assert!((low - 0.3..=high + 0.3).contains(&accuracy), "{optim}: {accuracy}");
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
