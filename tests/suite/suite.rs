//! The suite, and reports of several problems.

use crate::support::{Scratch, has_program};
use serde_json::Value;

#[test]
fn the_suite_gives_one_answer_that_agrees_with_its_problems_and_resumes() {
    let scratch = Scratch::with_small_data();
    scratch.write("slow.rule", "w -= 1e-7 * min(lr, 1) * g");
    let asked = "compare --suite --data small --epochs 3 --batch-size 100 --trials 1 --seeds 4 --optim slow.rule --optim adamw --optim muon --out c --json";
    assert_eq!(scratch.ok(&format!("{asked} --plan --lines 2")).stdout.lines().count(), 2);
    let outcome = scratch.ok(asked);
    assert!(outcome.stderr.contains("This will take about"), "{}", outcome.stderr);
    let summary = outcome.json().remove(0);
    let list = |key: &str| summary[key].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(list("problems").map(|own| &own["problem"])),
        ["deep", "autoencoder", "large-batch", "cnn"]
    );
    assert!(list("problems").all(|own| {
        own["trained"].as_str().unwrap().ends_with("on small, for 3 epochs at batch size 100")
    }));
    for row in list("overall") {
        let own = || list("ranking").filter(|own| own["name"] == row["name"]);
        assert_eq!(
            row["mean_rank"],
            own().map(|own| own["rank"].as_f64().unwrap()).sum::<f64>() / 4.0
        );
        let count = |place: &str| own().filter(|own| own["place"] == place).count();
        assert!(row["seconds_per_step"].as_f64() > Some(0.0));
        match row["name"].as_str().unwrap() {
            "adamw" => assert_eq!((&row["wins"], count("baseline")), (&Value::Null, 4)),
            "muon" => assert!(row["wins"] == count("ahead") && row["ties"] == count("level")),
            _ => assert!(
                row["mean_rank"] == 3.0 && row["wins"] == 0 && row["speedup"].as_f64() < Some(0.7)
            ),
        }
    }
    let first = summary["overall"][0]["name"].as_str().unwrap();
    assert!(
        summary["verdict"].as_str().unwrap().contains("the best mean rank")
            && summary["winner"]["optim"].as_str().unwrap().starts_with(first)
    );
    for again in ["compare --out c --json", asked] {
        let again = scratch.ok(again);
        assert!(
            !again.stderr.contains("to do") && again.json()[0]["overall"] == summary["overall"]
        );
    }
    crate::report::assert_is_svg(&scratch.text("c/overview.svg"));
    if !has_program("pdflatex") {
        return;
    }
    let inputs = r"\noindent\input{table}\par\noindent\input{tuned}\par\noindent\input{overall}";
    scratch.write("c/paper.tex", format!(r"\documentclass{{article}}\usepackage{{booktabs}}\textwidth=5.5in\parindent=0pt\begin{{document}}{inputs}\end{{document}}"));
    let read = scratch.shell(
        "cd c && pdflatex -halt-on-error paper && pdftotext ranking.pdf - && pdfinfo ranking.pdf",
    );
    assert!(read.code == Some(0) && !read.stdout.contains("Overfull \\hbox"), "{}", read.stdout);
    assert!(
        read.stdout.contains("cnn: test loss")
            && !read.stdout.contains("Dots are")
            && read.stdout.contains(" 270 x ")
    );
}

#[test]
fn short_epochs_go_through_the_same_batches_as_whole_ones() {
    let scratch = Scratch::with_small_data();
    let start = "train --data small --batch-size 50 --optim adam";
    scratch.ok(&format!("{start} --epochs 3 --out whole"));
    scratch.ok(&format!("{start} --epoch-size 600 --epochs 2 --out short"));
    scratch.ok("train --resume short --epochs 5");
    let weights =
        |run: &str| crate::support::weights(scratch.path(&format!("{run}/model.safetensors")));
    assert!(weights("whole") == weights("short") && scratch.table("short/metrics.csv").len() == 5);
}
