//! `gradrace train`: the data, the settings, and what a run leaves behind.

use crate::support::{MNIST, Scratch, fixture, idx, mnist, weights};
use gradrace::data::Normalization;
use gradrace::train::Settings;

#[test]
fn the_embedded_mnist_has_the_published_checksums() {
    for (rows, wanted) in [
        (0..60_000, ["6bbc9ace898e44ae57da46a324031adb", "a25bea736e30d166cdddb491f175f624"]),
        (60_000..70_000, ["2646ac647ad5339dbf082846283269ea", "27ae3e4e09519cfbb04c329615203637"]),
    ] {
        let images = mnist(rows);
        let files = [
            idx(&[images.count(), 28, 28], &images.pixels),
            idx(&[images.count()], &images.labels),
        ];
        assert_eq!(files.map(|file| format!("{:x}", md5::compute(file))), wanted);
    }
    assert_eq!(MNIST.normalization, Normalization { mean: 0.1307, std: 0.3081 });
}

#[test]
fn the_split_is_a_seeded_partition() {
    let [split, again, other] =
        [0, 0, 1].map(|seed| MNIST.split(MNIST.default_val_size(), seed).unwrap());
    let mut all = [&split.train[..], &split.validation, &split.test].concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..70_000) && split.test[0] == 60_000);
    assert_eq!(split.validation.len(), 10_000);
    assert_eq!(split.validation, again.validation);
    assert_ne!(split.validation, other.validation);
}

#[test]
fn the_first_layer_is_xavier_and_the_rest_as_in_pytorch() {
    let settings = Settings { model: "500-300".parse().unwrap(), ..Settings::default() };
    let matrices = settings.initial_weights(&MNIST).unwrap().matrices;
    let bounds =
        [(6.0f32 / 1284.0).sqrt(), 784f32.powf(-0.5), 500f32.powf(-0.5), 500f32.powf(-0.5)];
    for (values, bound) in matrices.iter().zip(bounds) {
        let (low, high) = values
            .iter()
            .fold((0.0f32, 0.0f32), |(low, high), &value| (low.min(value), high.max(value)));
        assert!(
            [-low, high].iter().all(|reach| (0.97 * bound..=bound).contains(reach)),
            "{low} to {high}, not ±{bound}"
        );
    }
}

#[test]
fn a_run_reports_each_epoch_and_gets_a_folder_of_its_own() {
    let scratch = Scratch::with_small_data();
    let first = scratch.ok("train --data small --epochs 3");
    assert!(
        first.stderr.starts_with("backend cpu")
            && first.stderr.contains("1000 training, 200 validation and 300 test")
    );
    assert_eq!(first.stdout.lines().filter(|line| line.starts_with("epoch")).count(), 3);
    assert!(!first.stderr.contains('\x1b') && first.stdout.trim_end().ends_with("adadelta-seed0"));
    assert!(
        scratch.text("checkpoints/adadelta-seed0/metrics.csv").starts_with(
            "epoch,train_loss,val_loss,val_accuracy,test_loss,test_accuracy,seconds\n1,"
        )
    );
    assert!(scratch.text("checkpoints/adadelta-seed0/curves.svg").contains("validation"));

    scratch.ok("train --data small --epochs 3 --threads 1");
    scratch.assert_same_run("checkpoints/adadelta-seed0", "checkpoints/adadelta-seed0-2");
    scratch.fails("train --data small --out checkpoints/adadelta-seed0", 1, "already holds a run");
    scratch.fails("train --data small --out small", 1, "is not empty");
    assert_eq!(scratch.path("small").read_dir().unwrap().count(), 4);
}

#[test]
fn the_test_set_chooses_nothing_and_best_is_the_best_on_validation() {
    let scratch = Scratch::with_small_data();
    scratch.write_idx("other/t10k", &mnist(65_000..65_100));
    let train = "train --data small --optim adam:lr=0.05";
    let best = scratch.ok(&format!("{train} --epochs 20 --out a --json")).json().pop().unwrap()["best_epoch"].as_u64().unwrap();
    scratch.ok(&format!("{train} --epochs 20 --out b --test-data other"));
    scratch.ok(&format!("{train} --epochs {best} --out c"));
    let accuracies: Vec<f64> = scratch
        .table("a/metrics.csv")
        .iter()
        .map(|row| row["val_accuracy"].parse().unwrap())
        .collect();
    assert!(
        best < 20 && accuracies.iter().all(|&accuracy| accuracy <= accuracies[best as usize - 1])
    );
    assert!(scratch.bytes("a/best.safetensors") == scratch.bytes("b/best.safetensors"));
    assert!(scratch.bytes("a/best.safetensors") == scratch.bytes("c/model.safetensors"));
}

#[test]
fn pure_sgd_and_batch_descent_both_learn() {
    let scratch = Scratch::with_small_data();
    for flags in [
        "--batch-size 1 --lr 0.01 --epochs 2",
        "--batch-size 1000 --epochs 60",
        "--batch-size 18446744073709551615 --epochs 60",
    ] {
        let result = scratch
            .ok(&format!("train --data small --optim sgd {flags} --json"))
            .json()
            .pop()
            .unwrap();
        assert!(result["test_accuracy"].as_f64().unwrap() > 0.8, "{flags}: {result}");
    }
}

#[test]
fn cells_with_no_data_behind_them_are_empty() {
    let scratch = Scratch::new();
    scratch.write_idx("only/train", &mnist(0..100));
    scratch.ok("train --data only --val-size 0 --epochs 1 --out run");
    assert!(scratch.text("run/metrics.csv").contains(",,,,,"));
}

#[test]
fn nonsense_settings_are_refused_before_a_folder_is_made() {
    let scratch = Scratch::with_small_data();
    for (flags, cause) in [
        ("--lr -0.1", "not negative"),
        ("--lr nan", "finite"),
        ("--optim adam:lr=0.1 --lr 0.2", "conflicts"),
        ("--optim adam:beta2=1", "below 1"),
        ("--val-size 1200", "leaves none"),
        ("--batch-size 0", "at least 1"),
        ("--epochs 0", "--epochs must"),
        ("--hidden 0", "the width must be from 1"),
        ("--hidden 1000000,1000000", "memory"),
        ("--threads 0", "--threads"),
        ("--device 0", "does not go with"),
    ] {
        scratch.fails(&format!("train --data small {flags}"), 2, cause);
    }
    scratch.fails(
        &format!(
            "train --data small --hidden 50 --init '{}'",
            fixture("init-784-10.safetensors").display()
        ),
        1,
        "holds the model 784 → 10",
    );
    scratch.fails(
        "train --data small --init small/t10k-labels-idx1-ubyte",
        1,
        "not a safetensors file",
    );
    assert!(!scratch.path("checkpoints").exists());
}

#[test]
fn divergence_names_the_epoch_and_keeps_the_one_before() {
    let scratch = Scratch::with_small_data();
    // Each step multiplies the weights by −9.
    let train = "train --data small --optim sgd:lr=1,weight_decay=10 --hidden none";
    scratch.fails(&format!("{train} --out run"), 1, "try a lower learning rate");
    let record = scratch.json("run/run.json");
    let done = record["epochs_done"].as_u64().unwrap();
    assert!(
        done > 1 && record["status"] == "diverged" && record["diverged_at"] == done + 1,
        "{record}"
    );
    scratch.ok(&format!("{train} --epochs {done} --out short"));
    scratch.assert_same_run("run", "short");
    scratch.fails("train --resume run", 1, &format!("in epoch {}, the loss", done + 1));

    scratch.write_idx("only/train", &mnist(0..100));
    scratch.fails(
        "train --data only --val-size 0 --epochs 1 --optim sgd:lr=1e300 --out last-step",
        1,
        "finite at step 1",
    );
    assert!(
        weights(scratch.path("last-step/model.safetensors"))
            .iter()
            .all(|weight| weight.abs() < 1.0)
    );
}

#[test]
fn every_command_has_help_and_completions() {
    let scratch = Scratch::new();
    let script = scratch.ok("completions bash").stdout;
    for command in ["train", "compare", "report", "eval", "predict", "landscape", "devices"] {
        assert!(
            scratch.ok(&format!("help {command}")).stdout.contains("Usage: gradrace")
                && script.contains(command)
        );
    }
    let help = scratch.ok("help train").stdout;
    for name in gradrace::optim::Spec::names() {
        assert!(help.contains(&format!("  {name} ")), "{name} is not in the help");
    }
}

#[test]
fn help_and_results_fit_80_columns() {
    let scratch = Scratch::with_small_data();
    let commands =
        "train compare report eval predict landscape play check export work mnist devices"
            .split(' ');
    let others = [
        "help",
        "landscape",
        "landscape beale",
        "train --data small --epochs 100 --out r",
        "eval r",
        "check adam adamw",
    ];
    for words in commands.map(|own| format!("help {own}")).chain(others.map(String::from)) {
        let printed = scratch.run(&words).stdout;
        assert!(
            !printed.is_empty() && printed.lines().all(|line| line.chars().count() <= 80),
            "{words}: {printed}"
        );
    }
}
