//! `format-2.tar.xz` was written by the release that had format 2, and is never made again. Its
//! folder `later` has what that release made of the other folders when they went on.

use crate::support::{Scratch, distance, fixture, weights};

fn unpacked() -> Scratch {
    let scratch = Scratch::new();
    let unpack = format!("tar -xJf '{}'", fixture("format-2.tar.xz").display());
    assert_eq!(scratch.shell(&unpack).code, Some(0));
    scratch
}

#[test]
fn every_comparison_opens_whole_with_its_own_search() {
    let scratch = unpacked();
    std::fs::remove_file(scratch.path("signum.rule")).unwrap();
    for (folder, sheet) in [("tuned", "trials"), ("rates", "trials"), ("grid", "grid")] {
        let sheet = format!("{folder}/{sheet}.csv");
        let (old, rows) = (scratch.json(&format!("{folder}/summary.json")), scratch.table(&sheet));
        for words in [format!("report {folder}"), format!("compare --data tiny.csv --out {folder}")]
        {
            let outcome = scratch.ok(&words);
            assert!(
                !outcome.stderr.contains("to do") && !outcome.stdout.contains("left out"),
                "{words}"
            );
            let new = scratch.json(&format!("{folder}/summary.json"));
            for key in ["winner", "runs", "seeds"] {
                assert!(
                    (0..2).all(|search| new["tuning"][search][key] == old["tuning"][search][key])
                );
            }
            let specs = |summary: &serde_json::Value| {
                Vec::from_iter(
                    summary["optimizers"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(|row| row["optim"].to_string()),
                )
            };
            assert_eq!((specs(&new), scratch.table(&sheet).len()), (specs(&old), rows.len()));
        }
    }
}

#[test]
fn a_tuned_comparison_grows_by_the_trials_that_its_release_would_have_made() {
    let scratch = unpacked();
    assert!(
        scratch
            .ok("compare --data tiny.csv --trials 36 --seeds 3 --out tuned")
            .stderr
            .contains("4 runs to do")
    );
    assert_eq!(scratch.table("tuned/trials.csv"), scratch.table("later/trials.csv"));
    // The name has the rule's fingerprint.
    assert!(scratch.path("tuned/runs/signum.rule_1cf160df-seed2").exists());
}

#[test]
fn a_grid_grows_by_the_cells_that_its_release_would_have_made() {
    let scratch = unpacked();
    assert!(
        scratch
            .ok("compare --data tiny.csv --vary lr=0.3 --out grid")
            .stderr
            .contains("8 runs to do")
    );
    let specs = scratch.shell("grep -h '\"optim\"' grid/trials/muon* | sort -u").stdout;
    assert!(specs.lines().count() == 3 && specs.contains("\"muon:lr=0.3\""), "{specs}");
    for (ours, theirs) in scratch.table("grid/grid.csv").iter().zip(scratch.table("later/grid.csv"))
    {
        assert!(["optim", "lr", "activation", "seeds"].iter().all(|&key| ours[key] == theirs[key]));
        // Some runs that it counted as 0% have a loss that shows learning.
        assert!(
            ours["val_accuracy"].parse::<f64>().unwrap() >= theirs["val_accuracy"].parse().unwrap()
        );
    }
}

#[test]
fn an_unfinished_run_with_dropout_and_a_trace_goes_on_as_it_would_have() {
    let scratch = unpacked();
    let (before, steps) =
        (weights(scratch.path("stopped/model.safetensors")), scratch.text("stopped/steps.csv"));
    scratch.ok("eval stopped --data tiny.csv");
    scratch.ok("train --resume stopped --data tiny.csv --epochs 590");
    let [ours, theirs] =
        ["stopped", "later"].map(|run| weights(scratch.path(&format!("{run}/model.safetensors"))));
    // To the bit on the kind of processor that began it.
    assert!(distance(&ours, &theirs) < 1e-3 * distance(&before, &theirs));
    assert!(scratch.text("stopped/steps.csv").starts_with(&steps));
    assert_eq!(scratch.table("stopped/steps.csv").len(), scratch.table("later/steps.csv").len());
}
