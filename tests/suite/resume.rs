//! Nothing is lost: signals, full disks, closed pipes, and folders that have been tampered with.

use crate::support::{Outcome, Scratch, fixture, mnist};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

const TRAIN: &str =
    "train --data small --optim adam --schedule exponential:gamma=0.99 --batch-size 8";

/// Starts a command, and waits for its first epoch.
pub fn under_way(scratch: &Scratch, words: &str) -> Child {
    let mut child =
        scratch.command(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

pub fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn an_extended_run_equals_an_uninterrupted_one_for_every_rule() {
    let scratch = Scratch::with_small_data();
    let with_more_state = [
        "sgd:momentum=0.9,dampening=0.5",
        "adagrad:lr_decay=0.1",
        "rmsprop:momentum=0.5,centered=true",
        "adam:amsgrad=true",
        "prodigy:d0=0.001,growth_rate=1.1",
        "lamb.rule",
    ];
    let job =
        "--data small --dropout 0.1 --clip-norm 1 --warmup 12 --schedule inverse-sqrt:per=step";
    for (n, optim) in gradrace::optim::Spec::names().chain(with_more_state).enumerate() {
        let train = format!("train --optim '{}' {job}", crate::support::example_rule(optim));
        scratch.ok(&format!("{train} --epochs 5 --threads 3 --out whole-{n}"));
        scratch.ok(&format!("{train} --epochs 2 --threads 1 --out parts-{n}"));
        scratch.ok(&format!("train --resume parts-{n} --epochs 5"));
        scratch.assert_same_run(&format!("whole-{n}"), &format!("parts-{n}"));
    }
}

#[test]
fn ctrl_c_saves_and_says_how_to_go_on() {
    let scratch = Scratch::with_small_data();
    let child = under_way(&scratch, &format!("{TRAIN} --epochs 100000 --out 'my run'"));
    scratch.fails("train --resume 'my run'", 1, "in use by another");
    signal(&child, "INT");
    let outcome = Outcome::of(child.wait_with_output().unwrap());
    assert_eq!(outcome.code, Some(130));
    assert!(outcome.stderr.ends_with("gradrace train --resume 'my run'\n"), "{}", outcome.stderr);

    let epochs = scratch.table("my run/metrics.csv").len() + 2;
    assert!(epochs > 2);
    scratch.ok(&format!("train --resume 'my run' --epochs {epochs}"));
    scratch.ok(&format!("{TRAIN} --epochs {epochs} --out whole"));
    scratch.assert_same_run("my run", "whole");
}

#[test]
fn a_run_that_is_killed_again_and_again_ends_the_same() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("{TRAIN} --epochs 700 --out whole"));
    for (round, milliseconds) in [0, 300, 1020, 1100].into_iter().enumerate() {
        let start = format!("{TRAIN} --epochs 700 --out killed");
        let mut child =
            under_way(&scratch, if round == 0 { &start } else { "train --resume killed" });
        std::thread::sleep(Duration::from_millis(milliseconds));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    scratch.ok("train --resume killed");
    scratch.assert_same_run("whole", "killed");
}

#[test]
fn a_kill_between_any_two_files_of_a_checkpoint_loses_nothing() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("{TRAIN} --epochs 4 --out whole"));
    let files = ["model.safetensors", "best.safetensors", "metrics.csv", "state.safetensors"];
    for written in 0..=files.len() {
        let run = format!("run{written}");
        scratch.ok(&format!("{TRAIN} --epochs 2 --out {run}"));
        let mut record = scratch.json(&format!("{run}/run.json"));
        (record["epochs"], record["status"]) = (4.into(), "unfinished".into());
        scratch.write(&format!("{run}/run.json"), record.to_string());
        for file in &files[..written] {
            scratch.write(&format!("{run}/{file}"), scratch.bytes(&format!("whole/{file}")));
        }
        scratch.write(&format!("{run}/state.safetensors.partial"), "half a file");
        scratch.ok(&format!("train --resume {run}"));
        scratch.assert_same_run("whole", &run);
    }
}

#[test]
fn resuming_refuses_what_would_change_the_run() {
    let scratch = Scratch::with_small_data();
    scratch.ok("train --data small --epochs 2 --out run");
    scratch.ok("train --data small --epochs 2 --out other --seed 1 --schedule cosine");
    let model = scratch.bytes("run/model.safetensors");
    for flags in [
        "--optim adam",
        "--lr 0.5",
        "--seed 1",
        "--batch-size 9",
        "--hidden 9",
        "--no-shuffle",
        "--val-size 9",
        "--activation relu",
        "--schedule cosine",
    ] {
        scratch.fails(&format!("train --resume run --epochs 3 {flags}"), 1, "conflicts");
    }
    scratch.fails("train --resume run --epochs 1", 2, "2 epochs already");
    scratch.fails("train --resume other --epochs 3", 2, "cosine");
    scratch.fails("train --resume small", 1, "not a run folder");

    let with = |file: &str, bytes: Vec<u8>, cause: &str| {
        let original = scratch.bytes(file);
        scratch.write(file, bytes);
        scratch.fails("train --resume run --epochs 3", 1, cause);
        scratch.write(file, original);
    };
    let flipped = |file: &str| {
        let mut bytes = scratch.bytes(file);
        let index = bytes.len() - 1000;
        bytes[index] ^= 1;
        bytes
    };
    let (state, images) = ("run/state.safetensors", "small/train-images-idx3-ubyte");
    with(state, flipped(state), "checksum");
    with(state, scratch.bytes(state)[..5000].to_vec(), "damaged");
    with(state, scratch.bytes("other/state.safetensors"), "other settings");
    with(images, flipped(images), "have changed");
    with(
        "run/run.json",
        scratch.text("run/run.json").replace(r#""format": 3"#, r#""format": 4"#).into(),
        "newer",
    );
    with("run/run.json", b"{".to_vec(), "damaged");
    assert!(scratch.bytes("run/model.safetensors") == model);

    std::fs::rename(scratch.path("small"), scratch.path("moved")).unwrap();
    scratch.ok("train --resume run --epochs 3 --data moved --optim adadelta:lr=1");
    std::fs::remove_file(scratch.path(state)).unwrap();
    scratch.fails("train --resume run --epochs 4", 1, "is missing");
}

#[test]
fn a_full_disk_is_an_error_that_keeps_the_checkpoint() {
    let scratch = Scratch::with_small_data();
    scratch.ok("train --data small --epochs 1 --out run");
    scratch.ok("train --data small --epochs 3 --out whole");
    // Files may not pass 400 blocks: room for the models, but not for the state.
    let outcome =
        scratch.shell(r#"trap '' XFSZ; ulimit -f 400; "$GRADRACE" train --resume run --epochs 3"#);
    assert!(
        outcome.code == Some(1) && outcome.stderr.contains("state.safetensors"),
        "{}",
        outcome.stderr
    );
    scratch.ok("train --resume run");
    scratch.assert_same_run("run", "whole");
}

#[test]
fn a_closed_pipe_does_not_stop_a_run() {
    let scratch = Scratch::with_small_data();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = scratch
        .command("train --data small --epochs 3 --out run")
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .status()
        .unwrap();
    assert!(status.success() && scratch.json("run/run.json")["status"] == "ok");
}

/// `tests/fixtures/format-1` was written by the first release, and is never made again.
#[test]
fn folders_of_format_1_open_and_resume() {
    let scratch = Scratch::new();
    scratch.write_idx("small/train", &mnist(0..120));
    scratch.shell(&format!("cp -R '{}' stored", fixture("format-1").display()));
    let pair = &scratch.ok("report stored --json").json()[0]["pairs"][0];
    assert_eq!([&pair["a"], &pair["b"]], ["adam", "sgd"]);
    let run = "alone";
    std::fs::rename(scratch.path("stored/runs/adam-seed0"), scratch.path(run)).unwrap();
    assert_eq!(scratch.ok(&format!("eval {run} --data small --json")).json()[0]["count"], 120);

    scratch.ok(&format!("train --resume {run} --data small --epochs 4"));
    scratch.ok("train --data small --optim adam --hidden 1 --batch-size 10 --epochs 4 --out anew");
    let [stored, anew] = [run, "anew"]
        .map(|run| crate::support::weights(scratch.path(&format!("{run}/model.safetensors"))));
    assert!(crate::support::distance(&stored, &anew) < 1e-4);
}
