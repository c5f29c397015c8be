//! Reading what was stored in format 1. Its `run.json` and its models need nothing.

use super::names::CURVES;
use crate::model::tensor_file::TensorFile;
use crate::optim::Spec;
use crate::train::{Chance, Experiment};
use serde_json::{Map, Value, json};
use std::fs;
use std::path::Path;
use std::time::Duration;

/// Format 1 has specs as text alone in places, so these defaults are part of it.
fn defaults(name: &str) -> Option<Value> {
    Some(match name {
        "sgd" => json!({ "lr": 0.1, "momentum": 0.0, "nesterov": false, "weight_decay": 0.0 }),
        "adagrad" => {
            json!({ "lr": 0.01, "eps": 1e-10, "initial_accumulator_value": 0.0, "lr_decay": 0.0, "weight_decay": 0.0 })
        }
        "rmsprop" => json!({ "lr": 0.001, "alpha": 0.9, "eps": 1e-8, "weight_decay": 0.0 }),
        "adadelta" => json!({ "lr": 1.0, "rho": 0.9, "eps": 1e-6, "weight_decay": 0.0 }),
        "adam" => {
            json!({ "lr": 0.001, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0 })
        }
        "adamw" => {
            json!({ "lr": 0.001, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.01 })
        }
        _ => return None,
    })
}

/// Every key of the spec `text`, as format 1 meant it.
fn keys(text: &str) -> Option<Map<String, Value>> {
    let spec: Spec = text.parse().ok()?;
    let (mut keys, typed) = (defaults(spec.name())?.as_object()?.clone(), spec.typed_keys());
    keys.extend(spec.settings().into_iter().filter(|(key, _)| typed.contains(key)));
    Some(keys)
}

/// Brings `compare.json` up to date, and leaves a later one as it is.
pub fn upgrade_manifest(manifest: &mut Value) -> Option<()> {
    if manifest["format"] != 1 {
        return Some(());
    }
    for spec in manifest.get_mut("optims")?.as_array_mut()? {
        *spec = json!({ "optim": spec, "optimizer": keys(spec.as_str()?)? });
    }
    let shared = manifest.get_mut("shared")?.as_object_mut()?;
    shared.insert("optimizer".into(), keys(shared.get("optim")?.as_str()?)?.into());
    manifest["tune"] = json!(manifest["tune"].as_bool()?.then_some("lr"));
    Some(())
}

/// A record does not say what accuracy guessing explains, so this takes the classes to be about even.
pub fn chance(classes: usize) -> Chance {
    Chance::of_accuracy(1.25 / classes as f64)
}

/// The optimizer's states are numbered: `state0.l1.bias` is today's `mean.l1.bias`.
pub fn state_name(stored: &str, optim: &Spec) -> Option<String> {
    let (index, parameter) = stored.strip_prefix("state")?.split_once('.')?;
    let names = optim.optimizer().state_names();
    Some(format!("{}.{parameter}", names.get(index.parse::<usize>().ok()?)?))
}

/// A state file knows its run by a line of `name=value`.
pub fn is_state_of(file: &TensorFile, experiment: &Experiment) -> bool {
    let (values, own_keys): (Vec<_>, _) =
        (experiment.values().collect(), experiment.settings.optim.settings());
    let agrees = |(name, value): (&str, &str)| match name {
        "optim" => keys(value)
            .is_some_and(|keys| keys.iter().all(|(key, value)| own_keys.get(key) == Some(value))),
        "hidden" => values.contains(&("model".into(), value.replace(',', "-"))),
        _ => values.contains(&(name.replace('-', "_"), value.into())),
    };
    let line = file.metadata.get("settings");
    line.is_some_and(|line| line.split(' ').all(|part| part.split_once('=').is_some_and(agrees)))
}

/// Each set of drawn files, in the order of writing, and text that one of them holds.
const DRAWN: [(&[&str], &str); 4] = [
    (
        &[
            "summary.json",
            "runs.csv",
            "table.md",
            "table.tex",
            "test_accuracy.svg",
            "val_accuracy.svg",
            "train_loss.svg",
            "tuning.svg",
            "report.html",
        ],
        "Made by gradrace 0.1.0",
    ),
    (&["paths.csv", "loss.svg", "fit.svg", "paths.svg", "race.gif"], "optim,step,x,y,loss"),
    (&["confusion.svg", "mistakes.svg", "weights.svg"], ">Confusion matrix: "),
    (&[CURVES], ">Accuracy with "),
];
/// What no one edits by hand, and programs look for by name.
const FOR_PROGRAMS: [&str; 3] = ["summary.json", "runs.csv", "paths.csv"];

/// Whether `name` in `folder` looks drawn in format 1, which kept no account of what it drew: it is
/// one of a set, and no newer than that set's last file. It is no proof, so the file must be kept.
pub fn looks_drawn(folder: &Path, name: &str) -> bool {
    let Some((set, signature)) = DRAWN.iter().find(|(set, _)| set.contains(&name)) else {
        return false;
    };
    let last = set[set.len() - 1];
    let is_signed = |name: &str| {
        fs::read_to_string(folder.join(name)).is_ok_and(|text| text.contains(signature))
    };
    let modified =
        |name: &str| fs::metadata(folder.join(name)).and_then(|file| file.modified()).ok();
    // A copy of the folder has its files in any order, but close together.
    let is_as_old = modified(name) <= modified(last).map(|time| time + Duration::from_millis(20));
    (is_signed(set[0]) || is_signed(last)) && (is_as_old || FOR_PROGRAMS.contains(&name))
}
