//! `compare --vary`

use crate::report::assert_is_svg;
use crate::support::{Scratch, mnist};
use serde_json::Value;

const COMPARE: &str = "compare --epochs 2 --hidden 8 --seeds 2";

fn column(scratch: &Scratch, file: &str, name: &str) -> Vec<String> {
    scratch.table(file).into_iter().map(|row| row[name].clone()).collect()
}

#[test]
fn an_optimizers_keys_are_chosen_on_validation_before_it_meets_a_rival() {
    let scratch = Scratch::with_small_data();
    let axes = "--vary rho=0.5,0.99 --vary eps=1e-2,1e-6,1e-12";
    scratch.ok(&format!(
        "{COMPARE} --data small --optim adadelta --optim adam:eps=1e-7 {axes} --out all"
    ));
    assert!(
        scratch
            .text("all/grid.csv")
            .starts_with("optim,rho,eps,seeds,val_accuracy,test_accuracy,low,high\n")
    );
    let cells = scratch.table("all/grid.csv");
    assert!(cells.len() == 7 && cells[6]["optim"] == "adam:eps=1e-7" && cells[6]["eps"].is_empty());
    let number = |cell: usize, name: &str| cells[cell][name].parse::<f64>().unwrap();
    let best = (0..6)
        .rev()
        .max_by(|&a, &b| number(a, "val_accuracy").total_cmp(&number(b, "val_accuracy")))
        .unwrap();
    let chosen = format!("adadelta:rho={},eps={}", cells[best]["rho"], cells[best]["eps"]);
    let summary = scratch.json("all/summary.json");
    assert!(summary["pairs"].as_array().unwrap().len() == 1 && summary["pairs"][0]["a"] == chosen);
    assert_eq!(column(&scratch, "all/runs.csv", "seed"), ["2000000", "2000001"].repeat(2));
    assert!(scratch.text("all/table.md").contains("No axis applies to adam"));

    let alone = scratch
        .ok(&format!("{COMPARE} --data small --optim adadelta:rho=0.99,eps=1e-6 --json"))
        .json()
        .remove(0);
    let found = &alone["ranking"][0];
    assert_eq!(
        [&found["accuracy"], &found["low"]].map(Value::as_f64),
        ["test_accuracy", "low"].map(|name| Some(number(4, name)))
    );
    assert_eq!(scratch.path("all/trials").read_dir().unwrap().count(), 12);
    assert_is_svg(&scratch.text("all/grid.svg"));

    assert!(scratch.ok("compare --vary rho=0.9,0.990 --out all").stderr.contains("6 runs to do"));
    assert_eq!(scratch.table("all/grid.csv").len(), 10);
    scratch.fails("compare --vary batch-size=8,16 --out all", 1, "conflicts");
}

#[test]
fn training_settings_and_data_sets_make_separate_problems() {
    let scratch = Scratch::with_small_data();
    scratch.write_idx("other/train", &mnist(2000..2600));
    let grid = format!(
        "{COMPARE} --optim adam --optim sgd --vary data=small,other/ --vary schedule=constant,step:every=1,gamma=0.5"
    );
    let printed = scratch.ok(&format!("{grid} --out all")).stdout;
    assert!(
        printed.contains("data=other") && printed.lines().all(|line| line.chars().count() <= 80),
        "{printed}"
    );
    assert_eq!(column(&scratch, "all/grid.csv", "data"), [["small"; 4], ["other"; 4]].concat());
    let summary = scratch.json("all/summary.json");
    let list = |name: &str, field: &str| {
        Vec::from_iter(summary[name].as_array().unwrap().iter().map(|row| row[field].clone()))
    };
    assert_eq!(list("pairs", "problem"), list("problems", "problem"));
    assert_eq!(list("problems", "scored_on"), ["test", "test", "validation", "validation"]);
    assert_eq!(scratch.text("all/table.tex").matches("\\begin{tabular}{@{}lrrrr@{}}").count(), 1);
    scratch.ok("train --data other --epochs 2 --hidden 8 --optim sgd --seed 1 --out alone");
    scratch.assert_same_run("alone", "all/runs/sgd-dataother_scheduleconstant-seed1");

    let plan = scratch.ok(&format!("{grid} --out planned --plan --lines 3")).stdout;
    assert_eq!(scratch.shell(&plan).code, Some(0));
    assert!(!scratch.ok("compare --out planned").stderr.contains("to do"));
    assert_eq!(scratch.text("planned/grid.csv"), scratch.text("all/grid.csv"));

    std::fs::create_dir(scratch.path("moved")).unwrap();
    std::fs::rename(scratch.path("other"), scratch.path("moved/other")).unwrap();
    assert!(!scratch.ok("compare --vary data=moved/other --out all").stderr.contains("to do"));
    scratch.write_idx("moved/other/train", &mnist(3000..3600));
    scratch.fails("compare --out all", 1, "have changed");
}

#[test]
fn each_problem_is_tuned_by_itself() {
    let scratch = Scratch::with_small_data();
    scratch.ok("compare --data small --epochs 1 --seeds 2 --optim adagrad --tune --trials 2 --vary hidden=none,6x5 --out all");
    assert_eq!(
        column(&scratch, "all/trials.csv", "problem"),
        [["hidden=none"; 2], ["hidden=6x5"; 2]].concat()
    );
    assert_eq!(column(&scratch, "all/grid.csv", "hidden"), ["none", "6x5"]);
}

#[test]
fn report_keeps_data_sets_apart_and_calls_them_by_name() {
    let scratch = Scratch::with_small_data();
    scratch.write_idx("other/train", &mnist(2000..2600));
    for data in ["small", "other"] {
        scratch.ok(&format!("{COMPARE} --data {data} --optim adam --optim sgd --out on-{data}"));
    }
    let both = scratch.ok("report on-small on-other --json").json().remove(0);
    let pairs = both["pairs"].as_array().unwrap();
    assert!(pairs.iter().map(|pair| &pair["problem"]).eq(["data=small", "data=other"].iter()));
}

#[test]
fn a_grid_that_makes_no_sense_is_refused_before_any_folder_is_made() {
    let scratch = Scratch::with_small_data();
    let hundred = Vec::from_iter((1..=100).map(|value| format!("0.{value:03}"))).join(",");
    for (flags, cause) in [
        ("--vary lr", "as in lr="),
        ("--vary lr=", "no values"),
        ("--vary lr=0.1,1e-1", "twice"),
        ("--vary lr=1 --vary lr=2", "twice"),
        ("--vary rho=0.5,2", "below 1"),
        ("--vary seed=1,2", "no key of these optimizers"),
        ("--vary batch-size=8,many", "cannot be `many`"),
        ("--vary batch-size=8,0", "at least 1"),
        ("--vary epochs=3,4", "also given"),
        ("--optim adam:lr=0.1 --vary lr=1,2", "stays fixed"),
        ("--vary lr=1,2 --val-size 0", "validation"),
        ("--vary lr=1,2 --tune lr", "cannot set the rate"),
        (
            &format!("--vary lr={hundred} --vary eps={hundred} --vary rho={hundred}"),
            "over 1000000 runs",
        ),
    ] {
        scratch.fails(&format!("{COMPARE} --data small {flags}"), 2, cause);
    }
    assert!(!scratch.path("comparisons").exists());
}
