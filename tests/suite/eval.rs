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
    scratch.fails("eval run --data negative", 0, "may not fit");
    scratch.fails("eval run --activation relu", 2, "describes itself");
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
    let line = scratch.ok(&format!("predict {model} labelled.csv --json")).json().remove(1);
    assert!(
        line["file"] == "labelled.csv"
            && line["row"] == 2
            && line["label"] == 2
            && line["probability"].as_f64().unwrap() > 0.5
    );
    scratch.fails(&format!("eval {model} --data bare.csv"), 1, "cannot be scored");
}
