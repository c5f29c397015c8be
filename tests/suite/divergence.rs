//! What a run says when it stops being finite, or never gets going.

use crate::support::Scratch;

const TRAIN: &str = "train --data small --hidden 8 --epochs 3 --batch-size 100";

pub fn assert_nan_spreads_as_in_pytorch(hardware: &str) {
    let scratch = Scratch::with_small_data();
    let nan = "sqrt(g - 100)";
    let spreads = [
        "max(0, NAN)",
        "max(NAN, 0)",
        "min(0, NAN)",
        "min(NAN, 0)",
        "sign(NAN)",
        "tanh(NAN)",
        "where(NAN, NAN, g)",
    ];
    // Only the weight shows the difference, so all that must not spread share one run.
    let stays = "where(NAN > 0, NAN, g) + where(NAN, g, NAN) + where(NAN <= 0, NAN, g)";
    for (step, code) in spreads.map(|own| (own, 1)).into_iter().chain([(stays, 0)]) {
        scratch.write("nan.rule", format!("w = w - lr * ({})", step.replace("NAN", nan)));
        let outcome = scratch.run(&format!(
            "train --data small --hidden none --epochs 1 --optim nan.rule {hardware}"
        ));
        assert_eq!(outcome.code, Some(code), "{step}, {hardware}: {}", outcome.stderr);
        assert!(
            code == 0 || outcome.stderr.contains("at step 1, when the rule computed sqrt(-"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn nan_spreads_as_in_pytorch() {
    for hardware in ["--backend cpu", "--backend cpu --reference", "--backend ndarray"] {
        assert_nan_spreads_as_in_pytorch(hardware);
    }
}

#[test]
fn the_step_the_tensor_and_the_line_are_named_and_the_trace_is_kept() {
    let scratch = Scratch::with_small_data();
    scratch.write(
        "late.rule",
        "settings lr = 0.1\n\n# Fails in the second epoch.\nu = g / (14 - t)\nw = w - lr*u",
    );
    let outcome = scratch.run(&format!("{TRAIN} --optim late.rule --trace --out run"));
    let said = &outcome.stderr;
    assert!(
        said.contains("in epoch 2, l1.weight stopped being finite at step 14")
            && said.contains(" / 0 on line 4"),
        "{said}"
    );
    assert!(!said.contains("lower") && scratch.json("run/run.json")["divergence"]["line"] == 4);
    assert!(
        scratch.table("run/steps.csv").len() == 14 * 4 && scratch.path("run/steps.svg").exists()
    );
    scratch.run("train --resume run --epochs 4");
    assert_eq!(scratch.table("run/steps.csv").len(), 14 * 4);
}

#[test]
fn a_lower_rate_is_advised_only_where_it_could_help() {
    let scratch = Scratch::with_small_data();
    scratch.write("grows.rule", "state m\nm = 1000*m + g\nw = w - lr*m");
    for (flags, words, could_help) in [
        (
            "--optim adam:eps=0 --mean 0 --std 1 --lr 1e-9",
            "at step 1, when the rule computed 0 / 0",
            false,
        ),
        ("--optim grows.rule", "at step", false),
        ("--optim sgd:lr=1e30 --activation relu", "at step", true),
        ("--optim sgd:lr=1e39", "at step 1", true),
    ] {
        let said = scratch.run(&format!("{TRAIN} {flags}")).stderr;
        assert!(said.contains(words) && said.contains("try a lower") == could_help, "{said}");
    }
}

#[test]
fn a_run_that_ends_inside_its_warm_up_says_so() {
    let scratch = Scratch::with_small_data();
    let words = "30 steps end inside a warm-up of 2000 steps";
    assert!(scratch.ok(&format!("{TRAIN} --warmup 2000")).stderr.contains(words));
    assert!(!scratch.ok(&format!("{TRAIN} --warmup 30")).stderr.contains("warm-up"));
    assert!(
        scratch
            .ok(&format!("{TRAIN} --optim schedulefree:warmup_steps=99"))
            .stderr
            .contains("warm-up of 99")
    );
    scratch.ok("compare --data small --hidden 8 --epochs 3 --batch-size 100 --seeds 1 --warmup 2000 --out c");
    assert!(scratch.ok("report c --json").stdout.contains(words));
}

#[test]
fn a_comment_retrains_nothing_and_a_lost_picture_of_the_steps_comes_back() {
    let scratch = Scratch::with_small_data();
    let compare =
        "compare --data small --hidden 8 --epochs 1 --seeds 1 --optim own.rule --trace --out c";
    scratch.write("own.rule", "w = w - lr*g");
    scratch.ok(compare);
    scratch.ok(&format!("{TRAIN} --optim own.rule --out run"));
    scratch.write("own.rule", "# Plain descent.\nw = w - lr * g  # That is all.");
    assert_eq!(scratch.shell("rm c/runs/*/steps.svg").code, Some(0));
    assert!(!scratch.ok(compare).stderr.contains("to do"));
    assert_eq!(scratch.shell("ls c/runs/*/steps.svg").code, Some(0));
    scratch.ok("train --resume run --optim own.rule --epochs 4");
}
