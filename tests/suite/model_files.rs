//! Files from PyTorch, which do not describe themselves, in `eval`, `predict` and `--init`.

use crate::support::{Scratch, mnist, sideways};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

type Tensors = Vec<(String, Dtype, Vec<usize>, Vec<u8>)>;

fn save(scratch: &Scratch, tensors: &Tensors) {
    let views = tensors.iter().map(|(name, kind, shape, bytes)| {
        (name, TensorView::new(*kind, shape.clone(), bytes).unwrap())
    });
    scratch.write("bare", safetensors::serialize(views, None).unwrap());
}

/// The tensors of `run`'s model under these layer names.
fn renamed(scratch: &Scratch, layers: &[&str]) -> Tensors {
    let bytes = scratch.bytes("run/model.safetensors");
    let tensor = |(name, view): (&str, TensorView)| {
        let name = format!("{}{}", layers[name[1..2].parse::<usize>().unwrap() - 1], &name[2..]);
        (name.trim_start_matches('.').into(), view.dtype(), view.shape().into(), view.data().into())
    };
    SafeTensors::deserialize(&bytes).unwrap().iter().map(tensor).collect()
}

/// Trains `run` on `small`, and gives its loss on the test images.
fn train(scratch: &Scratch, flags: &str) -> Value {
    let _ = std::fs::remove_dir_all(scratch.path("run"));
    let words = format!("train --data small --epochs 6 --batch-size 32 {flags} --out run --json");
    scratch.ok(&words).json()[5]["test_loss"].clone()
}

#[track_caller]
fn loss(scratch: &Scratch, flags: &str) -> f64 {
    scratch.ok(&format!("eval bare --data small {flags} --json")).json()[0]["loss"]
        .as_f64()
        .unwrap()
}

#[test]
fn layers_are_ordered_by_what_is_certain_or_asked_for() {
    let scratch = Scratch::with_small_data();
    let wanted = train(&scratch, "--hidden 24,24,24 --mean 0.1307 --std 0.3081");
    for names in [
        ["0", "2", "9", "10"],
        ["b1.fc2", "b1.fc3", "b2.fc1", "b2.fc2"],
        ["stem", "hidden.0", "hidden.1", "classifier"],
        ["z9", "blocks.0.up", "blocks.1.down", "a0"],
    ] {
        save(&scratch, &renamed(&scratch, &names));
        assert_eq!(loss(&scratch, ""), wanted, "{names:?}");
    }
    for names in [["encoder.0", "encoder.2", "head.0", "head.2"], ["in", "second", "also", "out"]] {
        save(&scratch, &renamed(&scratch, &names));
        for command in ["eval bare", "train --init bare", "compare --init bare"] {
            scratch.fails(command, 1, &format!("{} (784 → 24)", names[0]));
            scratch.fails(command, 1, "--layers");
        }
        assert_eq!(loss(&scratch, &format!("--layers {}", names.join(","))), wanted);
        scratch.fails(&format!("eval bare --layers {},{}", names[3], names[0]), 1, "cannot follow");
    }
    let words = "--data small --optim sgd:lr=0 --epochs 1 --init bare --layers in,second,also,out";
    scratch.ok(&format!("compare {words} --seeds 1 --out both"));
    scratch.ok("compare --out both --seeds 2");
    assert!(scratch.text("both/report.html").contains("--layers=in,second,also,out"));
}

#[test]
fn the_activation_and_scale_are_worked_out_and_wrong_flags_are_doubted() {
    let scratch = Scratch::with_small_data();
    let plain = "--activation relu --mean 0 --std 1";
    // The first trains badly, and then reads more with a scale that is not its own.
    for flags in [
        "--activation relu --mean 0.5 --std 0.5",
        "--activation tanh --mean 0.1307 --std 0.3081",
        plain,
    ] {
        let optim = if flags == plain { "adam:lr=0.005" } else { "adadelta" };
        let wanted = train(&scratch, &format!("--hidden 32,16 --optim {optim} {flags}"));
        save(&scratch, &renamed(&scratch, &["fc1", "fc2", "fc3"]));
        // Either it is worked out, or it is refused with its flags among those that fit.
        let outcome = scratch.run("eval bare --data small --json");
        assert!(outcome.stderr.contains(flags), "{flags}: {}", outcome.stderr);
        assert!(outcome.json().iter().all(|score| score["loss"] == wanted), "{flags}");
        assert_eq!(outcome.code, Some(flags.contains("0.5").into()), "{}", outcome.stderr);
        assert_eq!(scratch.ok(&format!("eval bare {flags}")).stderr, "");
    }
    scratch.fails("eval bare --activation tanh --mean 0.5 --std 1", 0, &format!("with {plain}"));
    scratch.fails("eval bare --activation sigmoid", 1, &format!("fit best:\n  {plain}"));
}

#[test]
fn init_takes_the_widths_activation_and_scale_from_either_kind_of_file() {
    let scratch = Scratch::with_small_data();
    let wanted =
        train(&scratch, "--hidden 32,16 --optim adam:lr=0.005 --activation relu --mean 0 --std 1");
    save(&scratch, &renamed(&scratch, &["fc1", "fc2", "fc3"]));
    for (index, init) in
        ["run/model.safetensors", "bare", "bare --activation relu --mean 0 --std 1"]
            .iter()
            .enumerate()
    {
        let words = format!(
            "train --data small --init {init} --optim sgd:lr=0 --epochs 1 --out {index} --json"
        );
        assert_eq!(scratch.ok(&words).json()[0]["test_loss"], wanted, "{init}");
    }
    scratch.fails(
        "train --data small --init bare --hidden 50",
        1,
        "holds the model 784 → 32 → 16 → 10",
    );
    scratch.fails("train --init run/model.safetensors --activation tanh", 1, "trained with relu");
    std::fs::remove_file(scratch.path("bare")).unwrap();
    assert_eq!(scratch.ok("train --resume 1 --epochs 2 --json").json()[0]["test_loss"], wanted);
}

#[test]
fn a_model_of_sideways_images_is_found_out() {
    let scratch = Scratch::new();
    // As torchvision gives EMNIST's letters: sideways, and with labels from 1.
    let letters = |rows| {
        let mut images = sideways(&mnist(rows));
        images.labels.iter_mut().for_each(|label| {
            *label = [26, 11, 12, 13, 14, 15, 16, 17, 18, 1][usize::from(*label)]
        });
        images
    };
    for (part, rows) in [("train", 0..1200), ("test", 60_000..60_300)] {
        scratch.write_idx(&format!("small/{part}"), &letters(rows.clone()));
        scratch.write_idx(&format!("letters/emnist-letters-{part}"), &letters(rows));
    }
    let wanted = train(&scratch, "--activation relu --mean 0 --std 1").as_f64().unwrap();
    save(&scratch, &renamed(&scratch, &["0", "2"]));
    let outcome = scratch.ok("eval bare --data letters --mean 0 --std 1 --json");
    assert!(
        outcome.stderr.contains("--first-label 1 --orientation sideways"),
        "{}",
        outcome.stderr
    );
    assert!((outcome.json()[0]["loss"].as_f64().unwrap() - wanted).abs() < 1e-5);
    let lines = scratch
        .ok("train --data letters --init bare --mean 0 --std 1 --optim sgd:lr=0 --epochs 1 --json")
        .json();
    assert!((lines[0]["test_loss"].as_f64().unwrap() - wanted).abs() < 1e-5);

    mnist(60_000..60_001).picture(0).save(scratch.path("seven.png")).unwrap();
    let flags = "--activation relu --mean 0 --std 1 --first-label 1";
    for words in
        ["--trained-on letters --mean 0 --std 1".into(), format!("{flags} --orientation sideways")]
    {
        assert!(scratch.ok(&format!("predict bare seven.png {words}")).stdout.contains(": 17 ("));
    }
    scratch.fails(&format!("predict bare seven.png {flags}"), 1, "give --orientation");
    scratch.fails("predict bare seven.png", 1, "give --activation, --mean, --std");
    assert!(scratch.ok("eval run --data letters").stderr.contains("--orientation sideways"));
}

#[test]
fn layers_need_no_bias_and_other_kinds_are_refused_by_name() {
    let scratch = Scratch::with_small_data();
    train(&scratch, "--hidden none");
    let mut tensors = renamed(&scratch, &[""]);
    tensors.sort_by_key(|(name, ..)| name == "bias");
    tensors[1].3.fill(0);
    save(&scratch, &tensors);
    let wanted = loss(&scratch, "");
    tensors.pop();
    save(&scratch, &tensors);
    assert_eq!(loss(&scratch, ""), wanted);

    let floats = |name: &str, shape: &[usize]| {
        (name.to_owned(), Dtype::F32, shape.to_vec(), vec![0; 4 * shape.iter().product::<usize>()])
    };
    let steps = ("bn.num_batches_tracked".into(), Dtype::I64, vec![], vec![0; 8]);
    for (more, cause) in [
        (
            vec![floats("bn.running_mean", &[10]), floats("bn.weight", &[10]), steps],
            "`bn` is a BatchNorm layer",
        ),
        (vec![floats("c1.weight", &[4, 1, 3])], "`c1` is a 1-D or 3-D convolution"),
        (vec![floats("c1.weight", &[4, 1, 3, 5])], "`c1` has a kernel of 3×5"),
        (vec![floats("c1.weight", &[4, 3, 3, 3])], "`c1` takes 3 channels"),
        (vec![floats("norm.weight", &[10])], "`norm` is a LayerNorm"),
        (vec![floats("temperature", &[1])], "`temperature` is not a linear layer's"),
    ] {
        save(&scratch, &[tensors.clone(), more].concat());
        scratch.fails("eval bare", 1, cause);
    }
}

#[test]
fn a_single_output_is_the_log_odds_of_class_1() {
    let scratch = Scratch::new();
    let floats = |values: &[f32]| bytemuck::cast_slice(values).to_vec();
    save(
        &scratch,
        &vec![("weight".into(), Dtype::F32, vec![1, 4], floats(&[2.0, 0.0, 0.0, -1.0]))],
    );
    scratch.write("rows.csv", "255,0,0,0\n0,0,0,255\n");
    let lines = scratch.ok("predict bare rows.csv --mean 0 --std 1").stdout;
    assert_eq!(lines, "rows.csv row 1: 1 (88.08%)\nrows.csv row 2: 0 (73.11%)\n");
}

#[test]
fn outputs_that_are_not_finite_are_an_error() {
    let scratch = Scratch::with_small_data();
    train(&scratch, "--activation relu");
    let mut tensors = renamed(&scratch, &["a1", "a2"]);
    for (.., bytes) in &mut tensors {
        *bytes = bytes
            .as_chunks()
            .0
            .iter()
            .flat_map(|&own| (1e30 * f32::from_le_bytes(own)).to_le_bytes())
            .collect();
    }
    save(&scratch, &tensors);
    for command in ["eval bare", "predict bare small"] {
        let outcome = scratch.run(&format!("{command} --activation relu --mean 0 --std 1"));
        assert!(
            outcome.stderr.contains("not finite") && outcome.stdout.is_empty(),
            "{}",
            outcome.stderr
        );
        assert_eq!(outcome.code, Some(1));
    }
}

#[test]
fn a_convolutional_file_needs_its_layers_and_then_reads_as_it_was_trained() {
    const MODEL: &str = "--model conv6x5same-pool2-conv8x3-pool3-20";
    let scratch = Scratch::with_small_data();
    let wanted = train(&scratch, &format!("{MODEL} --optim adam:lr=0.01")).as_f64().unwrap();
    save(&scratch, &renamed(&scratch, &["conv1", "conv2", "fc1", "fc2"]));
    scratch.fails(
        "eval bare --data small",
        1,
        "shapes show conv6x5-conv8x3-20, with 16 values from each channel",
    );
    scratch.fails("eval bare --data small --model conv6x5-pool2-20", 1, "do not fit its weights");
    let flags = format!("{MODEL} --mean {} --std {}", 0.1307, 0.3081);
    assert!((loss(&scratch, &flags) - wanted).abs() < 0.01);
    let words =
        format!("train --data small --init bare {flags} --optim sgd:lr=0 --epochs 1 --json");
    assert!(
        (scratch.ok(&words).json()[0]["test_loss"].as_f64().unwrap() - loss(&scratch, &flags))
            .abs()
            < 1e-6
    );

    // Turned upright, it reads sideways images as it read the upright ones.
    sideways(&mnist(60_000..60_001)).picture(0).save(scratch.path("seven.png")).unwrap();
    let words =
        format!("predict bare seven.png {flags} --activation relu --orientation sideways --as-is");
    assert!(scratch.ok(&words).stdout.contains(": 7 ("));
}
