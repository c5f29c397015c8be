//! `gradrace eval`, and `gradrace predict` on tables.

use crate::report::assert_is_svg;
use crate::support::{Scratch, csv, fixture, mnist, rows};
use gradrace::data::Images;

#[test]
fn eval_gives_what_training_logged() {
    let scratch = Scratch::with_small_data();
    let lines = scratch
        .ok("train --data small --epochs 4 --hidden 9,9 --activation sigmoid --out run --json")
        .json();
    for words in ["eval run", "eval run/model.safetensors --data small"] {
        let found = scratch.ok(&format!("{words} --json")).json().remove(0);
        assert_eq!(
            (&found["accuracy"], &found["loss"]),
            (&lines[3]["test_accuracy"], &lines[3]["test_loss"])
        );
        let confusion: Vec<Vec<usize>> =
            serde_json::from_value(found["confusion"].clone()).unwrap();
        let labels = mnist(60_000..60_300).labels;
        assert!((0..10).all(|class| confusion[class].iter().sum::<usize>()
            == labels.iter().filter(|&&label| usize::from(label) == class).count()));
    }
    assert!(scratch.ok("eval run --out pictures").stdout.contains("on 300 images"));
    ["confusion", "mistakes", "weights"]
        .iter()
        .for_each(|name| assert_is_svg(&scratch.text(&format!("pictures/{name}.svg"))));
}

#[test]
fn eval_of_pytorchs_files_gives_pytorchs_numbers() {
    for case in &crate::pytorch::cases()[5..] {
        let activation = if case["flags"].as_str().unwrap().contains("sigmoid") {
            "--activation sigmoid"
        } else {
            ""
        };
        let found = Scratch::new()
            .ok(&format!(
                "eval '{}' {activation} --json",
                fixture(case["after"].as_str().unwrap()).display()
            ))
            .json()
            .remove(0);
        assert_eq!(found["accuracy"], case["test_accuracy"]);
        assert!(
            (found["loss"].as_f64().unwrap() - case["test_loss"].as_f64().unwrap()).abs() < 1e-6
        );
    }
}

#[test]
fn eval_says_when_the_model_and_the_data_do_not_fit() {
    let scratch = Scratch::with_small_data();
    scratch.ok("train --data small --epochs 1 --out run");
    let digits = mnist(0..4);
    scratch.write_idx("narrow/test", &Images { size: [56, 14], ..digits.clone() });
    scratch.write_idx("letters/test", &Images { labels: vec![1, 2, 3, 26], ..digits.clone() });
    scratch.write_idx(
        "negative/test",
        &Images { pixels: digits.pixels.iter().map(|pixel| !pixel).collect(), ..digits },
    );
    scratch.fails("eval run --data narrow", 1, "takes images of 28×28, but these are 14×56");
    scratch.fails("eval run --data letters", 1, "knows the labels 0 to 9");
    assert!(scratch.ok("eval run --data negative").stderr.contains("seem to be inverted"));
    scratch.fails("eval run --activation relu", 2, "has its own settings");
}

#[test]
fn a_table_with_no_labels_is_predicted_but_never_scored() {
    let (scratch, images) = (Scratch::new(), mnist(60_000..60_005));
    let model = format!("'{}'", fixture("after-3-adadelta.safetensors").display());
    scratch.write("labelled.csv", csv(&rows(&images)));
    scratch.write(
        "bare.csv",
        csv(&rows(&images).into_iter().map(|row| row[1..].to_vec()).collect::<Vec<_>>()),
    );
    assert_eq!(
        scratch.ok(&format!("predict {model} bare.csv --csv")).stdout,
        "ImageId,Label\n1,7\n2,2\n3,1\n4,0\n5,4\n"
    );
    let header: String = (0..784).map(|pixel| format!("pixel{pixel},")).collect();
    scratch.write(
        "noted.csv",
        format!("{header}note\n{}", scratch.text("bare.csv").replace('\n', ",seen\n")),
    );
    assert!(scratch.ok(&format!("predict {model} noted.csv --csv")).stdout.ends_with("4,0\n5,4\n"));
    let line = scratch.ok(&format!("predict {model} labelled.csv --json")).json().remove(1);
    assert!(
        line["file"] == "labelled.csv"
            && line["row"] == 2
            && line["label"] == 2
            && line["probability"].as_f64().unwrap() > 0.5
    );
    scratch.fails(&format!("eval {model} --data bare.csv"), 1, "cannot be scored");
}

#[test]
fn image_ids_outlast_bad_files_and_empty_rows() {
    let (scratch, images) = (Scratch::new(), mnist(60_000..60_004));
    let predict = format!("predict '{}' --csv", fixture("after-3-adadelta.safetensors").display());
    let mut table: Vec<_> = rows(&images).into_iter().map(|row| row[1..].to_vec()).collect();
    table.insert(2, vec![String::new(); 784]);
    scratch.write("gap.csv", csv(&table) + "\n" + &csv(&table[2..3]));
    images.picture(0).save(scratch.path("seven.png")).unwrap();
    scratch.write("empty.jpg", "");
    scratch.write("bad.csv", "1,2,3,4\n1,2\n");

    let outcome = scratch.ok(&format!("{predict} gap.csv seven.png"));
    assert_eq!(outcome.stdout, "ImageId,Label\n1,7\n2,2\n4,1\n5,0\n6,7\n");
    assert!(outcome.stderr.contains("row 3 is empty") && outcome.stderr.contains("number 4"));
    for (files, answers) in [
        ("seven.png empty.jpg gone.png seven.png", "1,7\n4,7\n"),
        ("seven.png bad.csv seven.png", "1,7\n"),
    ] {
        let outcome = scratch.run(&format!("{predict} {files}"));
        assert_eq!((outcome.code, outcome.stdout), (Some(1), format!("ImageId,Label\n{answers}")));
    }
}

#[test]
fn a_named_file_is_what_is_scored() {
    let scratch = Scratch::with_small_data();
    scratch.ok("train --data small --epochs 1 --out run");
    assert!(scratch.ok("eval run --data small").stdout.contains("300 images of the test part of"));
    assert!(
        scratch.ok("eval run --data small/train-images-idx3-ubyte").stdout.contains("1200 images")
    );
    assert_eq!(
        scratch.ok("predict run small/train-images-idx3-ubyte").stdout.lines().count(),
        1200
    );
}

#[test]
fn a_run_that_ends_at_chance_says_so() {
    let scratch = Scratch::with_small_data();
    let bare = "--data small/t10k-images-idx3-ubyte --val-size 0";
    for (data, optim, is_at_chance) in [
        ("--data small", "adam:lr=10", true),
        ("--data small", "adam", false),
        (bare, "sgd:lr=0", true),
        (bare, "sgd", false),
    ] {
        let outcome = scratch.ok(&format!(
            "train {data} --optim {optim} --activation relu --epochs 3 --batch-size 32 --json"
        ));
        assert_eq!(outcome.stderr.contains("ended at chance"), is_at_chance, "{data} {optim}");
        assert_eq!(outcome.json()[3]["at_chance"], is_at_chance);
    }
}
