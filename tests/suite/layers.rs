//! Convolutions, pooling, dropout, autoencoders and other metrics, through the command.

use crate::support::{Scratch, distance, fixture, mnist, read_json, weights};
use serde_json::Value;

const CONV: &str = "--data small --model conv3x5-pool4-drop0.1-8 --batch-size 100 --lr 0.01";
const AUTOENCODER: &str =
    "--data small --task autoencoder --model 16 --activation relu --batch-size 50";

pub fn assert_layers_equal_pytorch(hardware: &str) {
    let scratch = Scratch::new();
    scratch.write_idx("first/train", &mnist(0..100));
    scratch.write_idx("first/t10k", &mnist(60_000..60_040));
    for (number, case) in read_json(fixture("layers.json")).as_array().unwrap().iter().enumerate() {
        let [init, after] = ["init", "after"].map(|key| fixture(case[key].as_str().unwrap()));
        let flags =
            format!("{} {hardware} --init '{}'", case["flags"].as_str().unwrap(), init.display());
        let words =
            format!("train {flags} --data first --no-shuffle --val-size 0 --out {number} --json");
        let lines = scratch.ok(&words).json();
        let (found, wanted) =
            (weights(scratch.path(&format!("{number}/model.safetensors"))), weights(after));
        let error = distance(&found, &wanted) / distance(&wanted, &weights(init));
        assert!(error < 1e-4, "{flags}: relative error {error}");
        for loss in ["train_loss", "test_loss"] {
            let ratio = lines[1][loss].as_f64().unwrap() / case[loss].as_f64().unwrap();
            assert!((ratio - 1.0).abs() < 1e-5, "{flags}: {loss} is {ratio} of PyTorch's");
        }
    }
}

#[test]
fn ten_steps_of_each_layer_and_task_equal_pytorch() {
    assert_layers_equal_pytorch("--backend cpu");
    assert_layers_equal_pytorch("--backend ndarray");
}

#[test]
fn a_run_has_the_same_bits_when_resumed_and_on_one_thread() {
    let scratch = Scratch::with_small_data();
    let wide = "--data small --model conv8x3-pool8 --optim muon --trace";
    for (name, flags) in [("conv", wide), ("autoencoder", &format!("{AUTOENCODER} --optim adam"))] {
        scratch.ok(&format!("train {flags} --epochs 2 --out {name}"));
        scratch.ok(&format!("train {flags} --epochs 1 --threads 1 --out {name}-parts"));
        scratch.ok(&format!("train --resume {name}-parts --epochs 2"));
        scratch.assert_same_run(name, &format!("{name}-parts"));
    }
    assert_eq!(scratch.text("conv/steps.csv"), scratch.text("conv-parts/steps.csv"));
    assert!(scratch.text("conv/steps.svg").contains("l2.bias"));
}

#[test]
fn dense_layers_are_one_model_however_they_are_written() {
    let scratch = Scratch::with_small_data();
    scratch.ok("train --data small --epochs 1 --hidden 9,7 --dropout 0.2 --out a");
    scratch.ok("train --data small --epochs 1 --model 9-drop0.2-7-drop0.2 --out b");
    assert_eq!(
        weights(scratch.path("a/model.safetensors")),
        weights(scratch.path("b/model.safetensors"))
    );
    scratch.ok("train --resume a --model 9-7 --epochs 2");
}

#[test]
fn eval_and_predict_give_a_convolutions_logged_score_and_draw_its_filters() {
    let scratch = Scratch::with_small_data();
    let logged =
        scratch.ok(&format!("train {CONV} --optim adam --epochs 3 --out run --json")).json();
    assert_eq!(scratch.json("run/run.json")["activation"], "relu");
    let scored = scratch.ok("eval run --out seen --json").json().remove(0);
    assert!(
        scored["accuracy"] == logged[2]["test_accuracy"] && scored["accuracy"].as_f64() > Some(0.5)
    );
    assert!(scratch.text("seen/weights.svg").contains("3 of 3 filters"));
    let answers = scratch.ok("predict run small/t10k-images-idx3-ubyte --as-is --json").json();
    let labels = mnist(60_000..60_300).labels;
    let right =
        answers.iter().zip(labels).filter(|(answer, label)| answer["label"] == *label).count();
    assert_eq!(scored["accuracy"], right as f64 / 300.0);
}

#[test]
fn an_autoencoder_is_scored_by_its_loss_and_shows_its_reconstructions() {
    let scratch = Scratch::with_small_data();
    let logged = scratch
        .ok(&format!("train {AUTOENCODER} --optim adam:lr=0.002 --epochs 12 --out run --json"))
        .json();
    let loss = logged[11]["test_loss"].as_f64().unwrap();
    assert!(
        loss < 185.0 && logged[11]["val_accuracy"].is_null() && logged[12]["at_chance"] == false
    );
    let scored = scratch.ok("eval run --out seen --json").json().remove(0);
    assert!(scored["loss"] == loss && scored["accuracy"].is_null());
    assert_eq!(scratch.text("seen/reconstructions.svg").matches("<image").count(), 60);
    let answers =
        scratch.ok("predict run small/t10k-images-idx3-ubyte --as-is --json --preview seen").json();
    let mean = answers.iter().map(|answer| answer["loss"].as_f64().unwrap()).sum::<f64>() / 300.0;
    assert!((mean - loss).abs() < 1e-3);
    assert!(scratch.path("seen/t10k-images-idx3-ubyte-row1-reconstruction.png").exists());
    let untrained = scratch.ok(&format!("train {AUTOENCODER} --lr 0 --epochs 1 --json")).json();
    assert_eq!(untrained[1]["at_chance"], true);
}

fn ranking(summary: &Value) -> Vec<(&str, f64)> {
    let rows = summary["ranking"].as_array().unwrap().iter();
    rows.map(|row| (row["name"].as_str().unwrap(), row["score"].as_f64().unwrap())).collect()
}

#[test]
fn by_a_loss_the_lowest_leads_and_a_failure_is_last() {
    let scratch = Scratch::with_small_data();
    let optims = "--optim sgd:lr=1e30 --optim adam:lr=0.01 --optim adam:lr=0.002";
    let summary = scratch
        .ok(&format!("compare {AUTOENCODER} {optims} --epochs 8 --seeds 3 --out c --json"))
        .json()
        .remove(0);
    let order = ranking(&summary);
    assert_eq!([order[0].0, order[2].0], ["adam:lr=0.002", "sgd:lr=1e30"]);
    assert!(order[0].1 < order[1].1 && (195.0..215.0).contains(&order[2].1), "{order:?}");
    assert!(
        summary["verdict"].as_str().unwrap().contains("test loss") && summary["metric"] == "loss"
    );
    assert!(
        scratch.path("c/test_loss.svg").exists() && !scratch.path("c/test_accuracy.svg").exists()
    );
    scratch.fails("report c --metric accuracy", 2, "for an autoencoder");
}

#[test]
fn each_metric_scores_its_own_column_and_chooses_by_it() {
    let scratch = Scratch::with_small_data();
    let compare = "compare --data small --hidden 8 --epochs 4 --seeds 1 --optim adam:lr=0.1";
    scratch.ok(&format!("{compare} --out c"));
    let epochs = scratch.table("c/runs/adam_lr0.1-seed0/metrics.csv");
    let number = |epoch: usize, column: &str| epochs[epoch][column].parse::<f64>().unwrap();
    let lowest =
        |column| (0..4).min_by(|&a, &b| number(a, column).total_cmp(&number(b, column))).unwrap();
    for (metric, wanted) in [
        ("loss", number(lowest("val_loss"), "test_loss")),
        ("train-loss", number(lowest("train_loss"), "train_loss")),
    ] {
        for words in ["report c", "compare --out c"] {
            assert_eq!(
                ranking(&scratch.ok(&format!("{words} --metric {metric} --json")).json()[0])[0].1,
                wanted
            );
        }
    }

    scratch.ok(&format!("compare {CONV} --optim adam --optim sgd --epochs 1 --seeds 2 --metric loss --vary weight_decay=0,5 --out grid"));
    let cells = scratch.json("grid/summary.json")["grid"].take();
    assert!(
        cells[0]["chosen"] == true
            && cells[0]["val_score"].as_f64() < cells[1]["val_score"].as_f64()
    );
    scratch.fails("compare --metric accuracy --out grid", 1, "has metric loss");
    let tuned = format!(
        "compare {AUTOENCODER} --optim adam:lr=1e-4 --epochs 10 --seeds 1 --tune lr --out tuned --json"
    );
    let summary = scratch.ok(&tuned).json().remove(0);
    let mean = |row: usize| summary["optimizers"][row]["score"]["mean"].as_f64();
    assert!(summary["optimizers"][1]["role"] == "tuned" && mean(1) < mean(0));
    assert!(scratch.text("tuned/trials.csv").lines().next().unwrap().ends_with(",val_loss"));
}

#[test]
fn models_and_tasks_can_be_varied_and_each_takes_its_own_defaults() {
    let scratch = Scratch::with_small_data();
    scratch.ok("compare --data small --optim adam --epochs 1 --seeds 1 --vary model=4,conv2x3-pool4 --vary task=classify,autoencoder --out c");
    assert_eq!(scratch.json("c/summary.json")["metric"], "loss");
    let used =
        scratch.shell("cat c/runs/*/run.json | grep '\"activation\"' | sort | uniq -c").stdout;
    assert_eq!(Vec::from_iter(used.split_whitespace().step_by(3)), ["2", "2"], "{used}");
}

#[test]
fn a_setting_that_is_typed_beside_a_varied_one_reaches_every_run() {
    let scratch = Scratch::with_small_data();
    scratch.write_idx("other/train", &mnist(2000..2600));
    let flags =
        "--mean 0.1307 --std 0.3081 --val-size 100 --clip-norm 2 --hidden 4 --epochs 1 --seeds 1";
    for vary in ["data=small,other", "data=other,mnist"] {
        scratch.ok(&format!("compare --optim sgd --vary {vary} {flags} --out '{vary}'"));
        for run in
            scratch.path(vary).join("runs").read_dir().unwrap().map(|run| run.unwrap().path())
        {
            let model = gradrace::model::ModelFile::read(&run.join("model.safetensors")).unwrap();
            assert_eq!(
                model.description.unwrap().normalization,
                gradrace::data::Normalization::MNIST
            );
            let record = read_json(run.join("run.json"));
            assert!(record["val_size"] == 100 && record["clip_norm"] == 2.0);
        }
    }
}

#[test]
fn a_model_that_cannot_fit_is_refused_with_its_layer_named() {
    let scratch = Scratch::with_small_data();
    for (model, cause) in [
        (
            "conv8x5-pool4-conv8x7",
            "conv8x7 as layer 3: it needs at least 7×7 pixels, but its input is 6×6",
        ),
        ("pool29", "pool29 as layer 1"),
        ("32-conv8x3", "conv8x3 as layer 2: it needs an image"),
        ("conv8x3-conv4000x3-1000000-10", "layer 3 (1000000) needs the most"),
        ("conv0x3", "`conv0x3`, the number of channels"),
        ("drop1", "`drop1`, the rate"),
        ("conv8", "`conv8` is not a layer"),
        ("50 --hidden 50", "cannot be used with"),
    ] {
        scratch.fails(&format!("train --data small --model {model}"), 2, cause);
    }
    assert!(!scratch.path("checkpoints").exists());
}

#[test]
fn augmented_images_are_the_same_on_every_backend_and_when_resumed() {
    let scratch = Scratch::with_small_data();
    let flags = "--data small --model conv3x5-pool2 --optim sgd:lr=0.01 --epochs";
    for (name, more) in [
        ("plain", "2"),
        ("whole", "2 --augment"),
        ("parts", "1 --augment --threads 1"),
        ("reference", "2 --augment --reference"),
    ] {
        scratch.ok(&format!("train {flags} {more} --out {name}"));
    }
    scratch.ok("train --resume parts --epochs 2");
    scratch.assert_same_run("whole", "parts");
    let [whole, plain, reference] = ["whole", "plain", "reference"]
        .map(|run| weights(scratch.path(&format!("{run}/model.safetensors"))));
    assert!(distance(&whole, &reference) < 1e-3 * distance(&whole, &plain));
}

#[test]
fn a_problem_is_a_set_of_settings_that_flags_override() {
    let scratch = Scratch::with_small_data();
    scratch.ok("train --epochs 1 --lr 0.004 --problem digits --data small --out run");
    let record = scratch.json("run/run.json");
    assert_eq!((&record["epochs"], &record["optimizer"]["lr"]), (&1.into(), &0.004.into()));
    assert!(
        record["model"].as_str().unwrap().starts_with("conv")
            && record["optimizer"]["beta1"] != 0.9
    );
    scratch.ok("compare --problem deep --epochs 1 --data small --optim sgd --seeds 1 --out deep");
    assert_eq!(scratch.json("deep/runs/sgd-seed0/run.json")["warmup"], "5%");
    scratch.fails("train --problem digit", 2, "digits");
}

#[test]
fn the_digits_problem_ends_at_99_percent() {
    let lines = Scratch::new().ok("train --problem digits --json").json();
    assert!(lines.last().unwrap()["test_accuracy"].as_f64().unwrap() >= 0.99);
}
