//! `compare --tune`: through the command.

use crate::support::{Scratch, mnist};

const TUNE: &str = "compare --data small --epochs 2 --hidden 8 --seeds 3 --tune";

#[test]
fn each_optimizer_gets_the_same_trials_and_only_validation_chooses() {
    let scratch = Scratch::with_small_data();
    scratch.write_idx("other/t10k", &mnist(65_000..65_100));
    let tune = format!(
        "{TUNE} --trials 5 --optim adam:beta1=0.8,name=Ours --optim adagrad --range adagrad:lr=0.2..0.25 --range eps=1e-3..1e-2"
    );
    let printed = scratch.ok(&format!("{tune} --out a --json")).json().remove(0);
    scratch.ok(&format!("{tune} --out b --test-data other"));
    assert_eq!(scratch.text("a/trials.csv"), scratch.text("b/trials.csv"));
    assert!(
        scratch
            .text("a/trials.csv")
            .starts_with("optim,trial,lr,beta2,eps,weight_decay,val_accuracy\n")
    );
    let other = scratch.json("b/summary.json");
    assert!(
        (0..2).all(|index| printed["tuning"][index]["winner"] == other["tuning"][index]["winner"])
    );

    let trials = scratch.table("a/trials.csv");
    let within = |index: usize, key: &str, low, high| {
        (low..=high).contains(&trials[index][key].parse::<f64>().unwrap())
    };
    assert!(trials.len() == 10 && trials[9]["optim"] == "adagrad" && trials[9]["trial"] == "5");
    assert!(
        (0..10).all(|index| within(index, "eps", 1e-3, 1e-2)
            && within(index, "lr", 0.2, 0.25) == (index >= 5))
    );
    let trial = &printed["tuning"][0]["trials"][2];
    assert!(trial["optim"].as_str().unwrap().contains("beta1=0.8,"));
    scratch.ok(&format!(
        "train --data small --epochs 2 --hidden 8 --seed 1000000 --out alone --optim {}",
        trial["optim"]
    ));
    let best = scratch
        .table("alone/metrics.csv")
        .iter()
        .map(|row| row["val_accuracy"].parse().unwrap())
        .fold(0.0, f64::max);
    assert_eq!(trial["score"], best);

    assert!(scratch.shell("grep -l '\"test_loss\": [0-9]' a/trials/*").stdout.is_empty());

    // A trial is one file, and each final run a folder.
    let runs = (0..2).map(|index| printed["tuning"][index]["runs"].as_u64().unwrap() as usize);
    let count = |folder: &str| scratch.path(folder).read_dir().unwrap().count();
    assert_eq!(
        (count("a/trials"), count("a/runs")),
        (runs.sum(), scratch.table("a/runs.csv").len())
    );
    assert!(
        printed["folder"] == "a"
            && printed["tuning_verdict"].as_str().unwrap().contains("sensitive to its rate")
    );
    let flat = |row: &serde_json::Value| {
        row.as_object().unwrap().values().all(|value| !value.is_object() && !value.is_array())
    };
    assert!(
        printed["ranking"]
            .as_array()
            .unwrap()
            .iter()
            .all(|row| flat(row) && row["untuned_accuracy"].is_f64())
    );
}

#[test]
fn a_stored_search_keeps_its_space_and_can_take_more_trials() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("{TUNE} --trials 3 --optim adagrad --out big --plan"));
    // As if the rule had declared another range then.
    let mut manifest = scratch.json("big/compare.json");
    (manifest["spaces"][0][1]["low"], manifest["spaces"][0][1]["high"]) = (0.5.into(), 0.6.into());
    scratch.write("big/compare.json", manifest.to_string());
    scratch.ok("compare --tune --out big");
    let before = scratch.text("big/trials.csv");
    assert!(
        scratch.table("big/trials.csv").iter().map(|row| &row["eps"][..3]).eq(["0.5"; 3]),
        "{before}"
    );

    assert!(scratch.ok("compare --trials 5 --out big").stderr.contains("2 runs to do"));
    assert!(!scratch.ok("compare --trials 2 --out big").stderr.contains("to do"));
    assert!(
        scratch.text("big/trials.csv").starts_with(&before)
            && scratch.table("big/trials.csv").len() == 5
    );
    scratch.fails("compare --range lr=1..2 --out big", 1, "conflicts");
    scratch.fails("compare --tune lr --out big", 1, "conflicts");
    scratch.ok("compare --optim sgd --range sgd:lr=0.1..0.2 --out big");
    assert_eq!(scratch.table("big/trials.csv").len(), 10);
}

#[test]
fn a_search_that_makes_no_sense_is_refused_before_any_folder_is_made() {
    let scratch = Scratch::with_small_data();
    for (flags, cause) in [
        ("--trials 0", "--trials must be from 1"),
        ("lr --trials 4", "need --tune"),
        ("--range lr=2..1", "rising ends"),
        ("--range beta1=0.5..1", "below 1"),
        ("--range amsgrad=0..1", "true or false"),
        ("--range nope=1..2", "fits none"),
        ("--optim adam:lr=0.1 --range lr=1..2", "fits none"),
    ] {
        scratch.fails(&format!("{TUNE} {flags}"), 2, cause);
    }
    assert!(!scratch.path("comparisons").exists());
}
