//! `gradrace compare`: the protocol, the statistics, and going on where it stopped.

use crate::support::{Scratch, has_program, numbers};
use gradrace::compare::Estimate;
use serde_json::Value;

const COMPARE: &str = "compare --data small --epochs 3";

/// `runs.csv` without its times.
fn results(scratch: &Scratch, folder: &str) -> Vec<[String; 5]> {
    let rows = scratch.table(&format!("{folder}/runs.csv")).into_iter();
    rows.map(|row| {
        ["optim", "seed", "status", "test_accuracy_at_best", "train_loss"]
            .map(|column| row[column].clone())
    })
    .collect()
}

#[test]
fn each_run_equals_train_and_pairs_are_paired_by_seed() {
    let scratch = Scratch::with_small_data();
    let printed = scratch.ok(&format!("{COMPARE} --optim Adam:lr=1e-2 --optim sgd:lr=0.03 --optim adam:lr=0.01 --seeds 3 --seed 7 --target 0.6 --out all"));
    scratch.ok("train --data small --epochs 3 --optim adam:lr=0.01 --seed 8 --out alone");
    scratch.assert_same_run("alone", "all/runs/adam_lr0.01-seed8");

    let runs = results(&scratch, "all");
    assert_eq!(runs[0][..3], ["Adam:lr=1e-2", "7", "ok"]);
    let accuracy = |row: usize| runs[row][3].parse::<f64>().unwrap();
    let wanted = Estimate::of((0..3).map(|seed| accuracy(seed) - accuracy(3 + seed))).unwrap();
    let summary = scratch.json("all/summary.json");
    let pairs = summary["pairs"].as_array().unwrap();
    assert_eq!(
        [&pairs[0]["difference"], &pairs[0]["low"]].map(Value::as_f64),
        [Some(wanted.mean), wanted.low]
    );
    assert_eq!(pairs[0]["p_holm"].as_f64().unwrap(), 3.0 * wanted.p.unwrap());
    assert_eq!(
        pairs.iter().map(|pair| pair["verdict"].as_str().unwrap()).collect::<Vec<_>>(),
        ["Adam:lr=1e-2", "tie", "adam:lr=0.01"]
    );
    assert_eq!(
        [0, 1].map(|row| summary["optimizers"][row]["missed_target"].as_u64().unwrap()),
        [0, 3]
    );
    assert!(printed.stdout.contains("no clear difference") && printed.stdout.contains("never"));
}

#[test]
fn one_seed_gives_no_verdict_and_says_why() {
    let scratch = Scratch::with_small_data();
    assert!(
        scratch
            .ok(&format!("{COMPARE} --seeds 1 --out one"))
            .stdout
            .contains("No verdict: one seed")
    );
    let pairs = scratch.json("one/summary.json")["pairs"].take();
    assert!(
        pairs.as_array().unwrap().len() == 3
            && pairs[0]["verdict"].is_null()
            && pairs[0]["low"].is_null()
    );
}

#[test]
fn a_diverged_run_is_a_result() {
    let scratch = Scratch::with_small_data();
    let printed = scratch
        .ok(&format!(
            "{COMPARE} --optim sgd:lr=1e30 --optim adam --activation relu --seeds 3 --out all"
        ))
        .stdout;
    assert!(
        printed.contains("diverged in 3 of 3 runs")
            && printed.contains("adam is better than sgd:lr=1e30"),
        "{printed}"
    );
    let statuses: Vec<String> =
        results(&scratch, "all").into_iter().map(|row| row[2].clone()).collect();
    assert_eq!(statuses, ["diverged", "diverged", "diverged", "ok", "ok", "ok"]);
    assert!(
        scratch
            .ok(&format!("{COMPARE} --optim sgd:lr=1e30 --activation relu --seeds 2"))
            .stdout
            .contains("every run diverged")
    );
}

#[test]
fn a_run_that_ends_at_chance_has_failed_even_without_the_data() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!(
        "{COMPARE} --optim sgd:lr=0.1,weight_decay=10 --optim adam --seeds 3 --out all"
    ));
    std::fs::remove_dir_all(scratch.path("small")).unwrap();
    assert!(scratch.ok("report all").stdout.contains("ended at chance in 3 of 3 runs"));
    let runs = scratch.table("all/runs.csv");
    assert!(
        runs.iter()
            .map(|run| [&run["status"], &run["failed"]])
            .step_by(3)
            .eq([["ok", "true"], ["ok", "false"]])
    );
    assert!(scratch.text("all/test_accuracy.svg").contains("failed in 3 of 3"));
}

#[test]
fn tuning_chooses_on_validation_far_from_the_default_and_reruns_on_new_seeds() {
    let scratch = Scratch::with_small_data();
    scratch.write_idx("other/t10k", &crate::support::mnist(65_000..65_100));
    let tune = format!("{COMPARE} --tune lr --optim sgd:lr=0.001 --optim adam --seeds 2");
    scratch.ok(&format!("{tune} --out a"));
    scratch.ok(&format!("{tune} --out b --test-data other"));
    let (summary, other) = (scratch.json("a/summary.json"), scratch.json("b/summary.json"));

    for (search, other) in
        summary["tuning"].as_array().unwrap().iter().zip(other["tuning"].as_array().unwrap())
    {
        assert_eq!((&search["winner"], &search["trials"]), (&other["winner"], &other["trials"]));
        let scan = search["scan"].as_array().unwrap();
        let best = (0..scan.len())
            .max_by_key(|&index| (1e9 * scan[index]["score"].as_f64().unwrap()) as u64)
            .unwrap();
        assert!(0 < best && best + 1 < scan.len());
        assert_eq!(numbers(&search["seeds"]), [1e6]);
    }
    assert!(summary["tuning"][0]["finalists"][0]["lr"].as_f64() > Some(0.1));
    let roles: Vec<&str> = summary["optimizers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["role"].as_str().unwrap())
        .collect();
    assert_eq!(roles, ["default", "tuned", "default", "tuned"]);
    assert_eq!(summary["pairs"].as_array().unwrap().len(), 1);
    assert_eq!(summary["pairs"][0]["a"], summary["tuning"][0]["winner"]);
    assert!(
        results(&scratch, "a").iter().all(|row| row[1].len() == 1)
            && scratch.path("a/tuning.svg").exists()
    );
}

#[test]
fn more_seeds_or_optimizers_add_only_the_missing_runs() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("{COMPARE} --optim adam --seeds 2 --out all"));
    let before = scratch.text("all/runs/adam-seed1/metrics.csv");
    assert!(
        scratch
            .ok(&format!("{COMPARE} --optim adam --optim sgd --seeds 3 --out all"))
            .stderr
            .contains("4 runs to do")
    );
    assert_eq!(scratch.text("all/runs/adam-seed1/metrics.csv"), before);
    scratch.fails("train --resume all/runs/adam-seed0 --epochs 9", 2, "part of a comparison");
    scratch.fails(&format!("{COMPARE} --hidden 9 --out all"), 1, "conflicts");
    scratch.fails(&format!("{COMPARE} --out small"), 1, "is not empty");
    for (flags, cause) in [
        ("--seeds 0", "--seeds"),
        ("--target 96", "fraction"),
        ("--tune --val-size 0", "validation"),
        ("--optim adam --optim adam", "twice"),
    ] {
        scratch.fails(&format!("{COMPARE} {flags}"), 2, cause);
    }
}

#[test]
#[cfg(unix)]
fn a_stopped_comparison_goes_on_to_the_same_results() {
    use std::io::{BufRead, BufReader};
    let scratch = Scratch::with_small_data();
    let compare = "compare --data small --epochs 20 --batch-size 16 --seeds 6";
    scratch.ok(&format!("{compare} --out whole"));
    for (signal, code) in [("KILL", None), ("INT", Some(130))] {
        let mut child = scratch
            .command(&format!("{compare} --threads 2 --out parts"))
            .stderr(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(child.stderr.as_mut().unwrap())
            .lines()
            .find(|line| line.as_ref().unwrap().starts_with("2/"));
        crate::resume::signal(&child, signal);
        assert_eq!(child.wait().unwrap().code(), code);
    }
    let first = scratch.text("parts/runs/adagrad-seed0/metrics.csv");
    scratch.ok(&format!("{compare} --out parts"));
    assert_eq!(results(&scratch, "parts"), results(&scratch, "whole"));
    assert_eq!(scratch.text("parts/runs/adagrad-seed0/metrics.csv"), first);
}

#[test]
fn gnu_parallel_runs_each_phase_of_a_plan_even_twice_over() {
    if !has_program("parallel") {
        return;
    }
    let scratch = Scratch::with_small_data();
    let compare = format!(
        "{COMPARE} --tune --trials 3 --optim adam --optim sgd:momentum=0.9,lr=1e8,weight_decay=1 --seeds 2"
    );
    let (out, mut phases) = ("it's $(touch pwned) {} here", 0);
    let with_out = format!("{compare} --out {}", shlex::try_quote(out).unwrap());
    loop {
        let plan = scratch.ok(&format!("{with_out} --plan")).stdout;
        if plan.is_empty() {
            break;
        }
        scratch.write(
            "elsewhere/plan",
            plan.lines().map(|line| format!("{line}\n{line}\n")).collect::<String>(),
        );
        let outcome = scratch.shell("cd elsewhere && HOME=. parallel -j 2 < plan");
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
        phases += 1;
    }
    assert!(phases >= 2 && !scratch.path("elsewhere/pwned").exists());
    assert!(!scratch.ok(&with_out).stderr.contains("to do"));
    scratch.ok(&format!("{compare} --out direct"));
    assert_eq!(results(&scratch, out), results(&scratch, "direct"));
}
