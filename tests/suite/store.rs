//! Comparisons and drawn files lose nothing, whatever is asked of their folders.

use crate::resume::{signal, under_way};
use crate::support::{Outcome, Scratch, distance, fixture, weights};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

const COMPARE: &str = "compare --data small --epochs 2 --hidden 4";

/// Every file under `folder`, with its contents.
fn contents(scratch: &Scratch, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    let listed = scratch.shell(&format!("find {folder} -type f")).stdout;
    listed.lines().map(|name| (name.into(), scratch.bytes(name))).collect()
}

/// Each optimizer of a report, with its number of runs.
fn covered(scratch: &Scratch, folder: &str) -> Vec<String> {
    let summary = scratch.json(&format!("{folder}/summary.json"));
    let row =
        |row: &serde_json::Value| format!("{} {}", row["optim"].as_str().unwrap(), row["runs"]);
    summary["optimizers"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_comparison_grows_and_never_shrinks() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("{COMPARE} --optim adam --optim sgd --seeds 3 --out big"));
    let (whole, runs) = (["adam 3", "sgd 3"], contents(&scratch, "big/runs"));
    for words in ["compare --out big", "compare --optim sgd --seeds 1 --out big", "report big"] {
        assert!(!scratch.ok(words).stderr.contains("to do"));
        assert_eq!(covered(&scratch, "big"), whole, "{words}");
    }
    assert!(contents(&scratch, "big/runs") == runs);
    let grown = scratch.ok("compare --optim adagrad --out big").stderr;
    assert!(grown.contains("3 runs to do") && grown.contains("covers 3 optimizers"), "{grown}");
    assert_eq!(covered(&scratch, "big"), ["adam 3", "sgd 3", "adagrad 3"]);
    scratch.fails("compare --seed 1 --out big", 1, "has seed 0, which conflicts with 1");
}

#[test]
fn a_plan_changes_nothing_that_exists() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("{COMPARE} --optim adam --seeds 2 --out big"));
    let before = contents(&scratch, "big");
    assert_eq!(scratch.ok("compare --seeds 1 --out big --plan").stdout, "");
    assert!(contents(&scratch, "big") == before);

    let plan = scratch.ok("compare --optim sgd --seeds 3 --out big --plan --lines 2");
    let after = contents(&scratch, "big");
    assert!(before.iter().all(|(name, bytes)| after[name] == *bytes));
    assert_eq!((plan.stdout.lines().count(), scratch.shell(&plan.stdout).code), (2, Some(0)));
    let collect = plan.stderr.rsplit_once("gradrace ").unwrap().1;
    assert!(!scratch.ok(collect).stderr.contains("to do"));
    assert_eq!(covered(&scratch, "big"), ["adam 3", "sgd 3"]);
}

#[test]
fn a_gpus_plan_has_a_cohort_on_each_line() {
    let scratch = Scratch::with_small_data();
    let plan =
        scratch.ok(&format!("{COMPARE} --seeds 100 --backend wgpu --device 1 --plan")).stdout;
    assert!(
        plan.lines().count() == 2 && plan.ends_with(" 2 --backend wgpu --device 1\n"),
        "{plan}"
    );
}

#[test]
fn editing_or_deleting_a_rule_file_changes_no_stored_run_or_plan() {
    let scratch = Scratch::with_small_data();
    let rule = "settings lr = 0.01\nstate m\nm = 0.9*m + g\nw = w - lr*sign(m)\n";
    scratch.write("mine.rule", rule);
    let train = "train --data small --hidden 4 --optim mine.rule";
    scratch.ok(&format!("{train} --epochs 2 --out whole"));
    scratch.ok(&format!("{train} --epochs 1 --out parts"));
    let plan =
        scratch.ok(&format!("{COMPARE} --optim mine.rule --seeds 1 --out big --plan")).stdout;

    scratch.write("mine.rule", rule.replace("0.9", "0.5"));
    scratch.fails("train --resume parts --epochs 2 --optim mine.rule", 1, "have changed");
    scratch.fails("compare --optim mine.rule --out big", 1, "have changed");
    std::fs::remove_file(scratch.path("mine.rule")).unwrap();
    scratch.ok("train --resume parts --epochs 2");
    assert_eq!(scratch.shell(&plan).code, Some(0));
    scratch.assert_same_run("whole", "parts");
    let run = scratch.path("big/runs").read_dir().unwrap().next().unwrap().unwrap().path();
    scratch.assert_same_run("whole", run.to_str().unwrap());
    assert!(!scratch.ok("compare --out big").stderr.contains("to do"));
}

#[test]
fn stored_keys_beat_todays_defaults() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("{COMPARE} --optim adam:beta2=0.9 --seeds 2 --out old"));
    // As if 0.9 had been the default then.
    let edit = r#"sed -i 's/"adam:beta2=0.9"/"adam"/' old/compare.json old/runs/*/run.json"#;
    assert_eq!(scratch.shell(edit).code, Some(0));
    assert!(scratch.ok("compare --seeds 3 --out old").stderr.contains("1 runs to do"));
    assert_eq!(covered(&scratch, "old"), ["adam:beta2=0.9 3"]);
}

#[test]
fn only_bytes_that_gradrace_wrote_are_replaced() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("{COMPARE} --optim adam --seeds 2 --out big"));
    scratch.ok("landscape regression --steps 3 --out race");
    scratch.ok("eval big/runs/adam-seed0 --out seen");
    let own = [
        "big/tuning.svg",
        "big/table.tex",
        "big/runs/adam-seed0/curves.svg",
        "race/fit.svg",
        "race/loss.svg",
        "seen/weights.svg",
    ];
    own.iter().for_each(|name| _ = scratch.write(name, "mine"));

    let told = scratch.ok("compare --seeds 3 --out big").stderr;
    assert!(told.contains("table.tex is not as gradrace wrote it"), "{told}");
    assert!(scratch.text("big/table.new.tex").contains("tabular"));
    for words in [
        "report big",
        "report big/runs/adam-seed0",
        "landscape cosine --steps 3 --out race",
        "eval big/runs/adam-seed1 --out seen",
    ] {
        scratch.ok(words);
    }
    own.iter().for_each(|name| assert_eq!(scratch.text(name), "mine", "{name}"));

    std::fs::remove_file(scratch.path("big/table.tex")).unwrap();
    scratch.ok("report big");
    assert!(scratch.path("big/table.tex").exists() && !scratch.path("big/table.new.tex").exists());
}

#[test]
fn reports_into_one_folder_take_turns() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("{COMPARE} --optim adam --optim sgd --seeds 2 --out big"));
    let start = |index: usize| {
        let words = format!("report big/runs/{}-seed0 --out both", ["adam", "sgd"][index % 2]);
        scratch.command(&words).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    for child in (0..6).map(start).collect::<Vec<_>>() {
        let outcome = Outcome::of(child.wait_with_output().unwrap());
        assert!(
            outcome.code == Some(0) && outcome.stderr.lines().count() == 1,
            "{}",
            outcome.stderr
        );
    }
    let last = &scratch.table("both/runs.csv")[0]["optim"];
    assert_eq!(covered(&scratch, "both"), [format!("{last} 1")]);
}

#[test]
fn a_run_whose_folder_is_taken_writes_nothing_more() {
    let scratch = Scratch::with_small_data();
    for (first, second) in [
        (
            "train --data small --epochs 100000 --out taken",
            "train --data small --epochs 1 --optim sgd --out taken",
        ),
        (
            "compare --data small --epochs 400 --threads 1 --seeds 9999 --out taken",
            "compare --data small --epochs 1 --seeds 1 --out taken",
        ),
    ] {
        let mut child =
            scratch.command(first).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        lines.find(|line| line.starts_with("1/") || line.contains("training,"));
        // Into the next run's training, since no check can cover a write that has begun.
        std::thread::sleep(std::time::Duration::from_millis(50));
        signal(&child, "STOP");
        assert_eq!(scratch.shell("rm -rf taken").code, Some(0));
        scratch.ok(second);
        let files = contents(&scratch, "taken");
        signal(&child, "CONT");
        assert!(lines.last().unwrap().starts_with("error: taken"));
        assert_eq!(child.wait().unwrap().code(), Some(1));
        assert!(contents(&scratch, "taken") == files, "{first}");
        scratch.shell("rm -rf taken");
    }
}

#[test]
fn a_comparison_keeps_to_its_backend_and_its_runs_to_their_settings() {
    let scratch = Scratch::with_small_data();
    let words = format!("{COMPARE} --optim adam --seeds 9999 --backend ndarray --out big");
    let mut child = scratch.command(&words).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.starts_with("1/"));
    signal(&child, "TERM");
    assert!(lines.last().unwrap().ends_with("gradrace compare --backend ndarray --out big"));
    assert_eq!(child.wait().unwrap().code(), Some(130));

    scratch.fails(
        "compare --backend cpu --out big",
        1,
        "has backend ndarray, which conflicts with cpu",
    );
    let plan = scratch.ok("compare --backend auto --out big --plan --lines 1").stdout;
    assert!(plan.contains("--backend ndarray"), "{plan}");
    assert!(scratch.shell(&plan.replace("ndarray", "cpu")).stderr.contains("conflicts"));
    let ensure = "train --ensure --data small --hidden 4 --optim adam";

    std::os::unix::fs::symlink(scratch.path("big/runs/adam-seed0"), scratch.path("link")).unwrap();
    for folder in ["big/runs/adam-seed0", "link"] {
        scratch.fails(
            &format!("{ensure} --epochs 3 --backend auto --out {folder}"),
            2,
            "its number of epochs cannot change",
        );
    }
    scratch.ok("report big");
}

#[test]
fn sigterm_and_sighup_save_as_ctrl_c_does_but_nohup_holds() {
    let scratch = Scratch::with_small_data();
    for name in ["TERM", "HUP"] {
        let child =
            under_way(&scratch, &format!("train --data small --epochs 100000 --out {name}"));
        // As `timeout` and a closing terminal do.
        scratch.shell(&format!("kill -{name} {0}; kill -{name} {0}", child.id()));
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
        assert!(scratch.json(&format!("{name}/run.json"))["epochs_done"].as_u64() > Some(0));
    }
    let script = r#"nohup "$GRADRACE" train --data small --epochs 300 --backend cpu --out run > log &
        until [ -s log ]; do sleep 0.01; done; kill -HUP $!; wait $!"#;
    assert_eq!(scratch.shell(script).code, Some(0));
}

#[test]
fn what_can_be_rebuilt_is_and_half_written_files_go() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("{COMPARE} --optim adam --seeds 3 --out big"));
    let whole = contents(&scratch, "big");
    let spoil = "cd big; rm summary.json runs/*0/metrics.csv runs/*1/curves.svg runs/*2/run.json
        touch runs/adam-seed1/curves.svg.partial runs/adam-seed1/state.safetensors.a1B2c3.partial report.html.x9Y8z7.partial";
    assert_eq!(scratch.shell(spoil).code, Some(0));
    scratch.ok("report big");
    assert!(scratch.path("big/runs/adam-seed1/curves.svg").exists());
    assert!(!scratch.path("big/runs/adam-seed2/run.json").exists(), "a report writes no record");
    scratch.ok("compare --out big");
    assert_eq!(Vec::from_iter(contents(&scratch, "big").keys()), Vec::from_iter(whole.keys()));
    assert!(contents(&scratch, "big") == whole);
    scratch.shell("rm big/compare.json big/runs/adam-seed0/best.safetensors");
    assert!(
        !scratch
            .ok(&format!("{COMPARE} --optim adam --seeds 3 --out big"))
            .stderr
            .contains("to do")
    );
    scratch.ok("train --resume big/runs/adam-seed0");
    assert!(contents(&scratch, "big") == whole);

    std::fs::rename(scratch.path("small"), scratch.path("moved")).unwrap();
    for words in
        ["compare --out big", "train --resume big/runs/adam-seed0", "eval big/runs/adam-seed0"]
    {
        scratch.fails(words, 1, "say where it is now with --data");
    }
    scratch.ok("compare --out big --data moved --seeds 4");
}

#[test]
fn the_slurm_recipe_keeps_to_the_array_limit_and_trains_nothing_if_sbatch_fails() {
    let scratch = Scratch::with_small_data();
    let manual = include_str!("../../docs/clusters.md");
    let recipe = manual
        .split("```sh\n")
        .find(|block| block.contains("sbatch"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let run = |flags: &str, sbatch: &str| {
        let recipe = recipe
            .replace("gradrace compare --tune --seeds 20", &format!("$GRADRACE {COMPARE} {flags}"));
        scratch.shell(&format!("rm -rf big\nsbatch() {{ {sbatch}; }}\n{recipe}"))
    };
    let refused = run("--seeds 700", r#"echo "$2"; false"#);
    let tasks: usize = refused.stdout.trim().strip_prefix("--array=1-").unwrap().parse().unwrap();
    assert!((500..=1000).contains(&tasks) && refused.code != Some(0));
    assert!(!scratch.path("big/runs").exists());

    let in_turn = r#"for task in $(seq "${2#--array=1-}"); do SLURM_ARRAY_TASK_ID=$task sh -c "$4" 2> /dev/null; done"#;
    let done = run("--optim sgd --optim adam --seeds 2", in_turn);
    assert!(done.code == Some(0) && !done.stderr.contains("to do"), "{}", done.stderr);
    assert_eq!(covered(&scratch, "big"), ["sgd 2", "adam 2"]);
}

/// `format-1.tar.gz` was written by the first release, and is never made again.
fn with_format_1() -> Scratch {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.shell(&format!("tar -xzf '{}'", fixture("format-1.tar.gz").display())).code,
        Some(0)
    );
    scratch
}

#[test]
fn a_tuned_comparison_of_format_1_opens_whole_and_grows() {
    let scratch = with_format_1();
    let (old, plot) = (scratch.json("tuned/summary.json"), scratch.bytes("tuned/tuning.svg"));
    scratch.write("tuned/table.tex", "edited");
    for words in
        ["compare --out tuned", "compare --tune --out tuned", "compare --tune lr --out tuned"]
    {
        assert!(!scratch.ok(words).stderr.contains("to do"));
    }
    scratch.fails("compare --tune --trials 8 --out tuned", 1, "has tune lr, which conflicts");
    let new = scratch.json("tuned/summary.json");
    for key in ["winner", "runs", "seeds"] {
        assert_eq!(new["tuning"][0][key], old["tuning"][0][key]);
    }
    assert_eq!(new["optimizers"][1]["train_loss"], old["optimizers"][1]["train_loss"]);
    assert_eq!(scratch.text("tuned/table.tex"), "edited");
    assert!(contents(&scratch, "tuned").values().any(|bytes| *bytes == plot));
    assert!(scratch.path("tuned/runs/adam_beta20.99-seed1/curves.svg").exists());

    let pooled = scratch.shell(r#""$GRADRACE" report tuned/runs/* --out pooled"#);
    assert!(pooled.stdout.contains("18 of these runs were used for tuning"), "{}", pooled.stderr);
    assert!(covered(&scratch, "pooled").iter().map(|row| &row[row.len() - 2..]).eq([" 2"; 2]));
    assert!(scratch.ok("compare --seeds 3 --out tuned").stderr.contains("2 runs to do"));
}

#[test]
fn an_unfinished_comparison_of_format_1_goes_on() {
    let scratch = with_format_1();
    assert!(scratch.ok("report unfinished").stdout.contains("3 runs have not ended"));
    let begun = scratch.text("unfinished/runs/sgd_momentum0.5-seed0/metrics.csv");
    assert!(scratch.ok("compare --out unfinished").stderr.contains("3 runs to do"));
    assert!(scratch.text("unfinished/runs/sgd_momentum0.5-seed0/metrics.csv").starts_with(&begun));
    scratch.ok("train --data tiny.csv --hidden 2 --batch-size 1 --optim sgd:momentum=0.5 --epochs 20 --out anew");
    let [stored, anew] = ["unfinished/runs/sgd_momentum0.5-seed0", "anew"]
        .map(|run| weights(scratch.path(&format!("{run}/model.safetensors"))));
    // To the bit on the kind of processor that began it.
    assert!(distance(&stored, &anew) < 1e-3);
}
