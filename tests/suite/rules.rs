//! Matrix rules, `watch` lines, `check` and `export`, through the command.

use crate::support::{Scratch, distance, example_rule, weights};

const CONV: &str = "--data small --model conv4x5-pool4-12 --batch-size 100";

pub fn assert_matrix_rules_equal_the_cpus(hardware: &str) {
    let scratch = Scratch::with_small_data();
    for optim in [
        "normuon",
        "adafactor",
        "shampoo:precondition_frequency=4,max_precondition_dim=30",
        // Longer sides have no full rank at the first step, so their basis would be partly arbitrary.
        "soap:max_precondition_dim=10,eps=1e-3",
    ] {
        let name = &optim[..4];
        let train = |flags: &str, out: &str| {
            scratch.ok(&format!("train {CONV} --epochs 1 {flags} --out {name}{out}"));
            weights(scratch.path(&format!("{name}{out}/model.safetensors")))
        };
        let (start, cpu) = (train("--lr 0", "0"), train(&format!("--optim {optim}"), "1"));
        let error = distance(&train(&format!("--optim {optim} {hardware}"), "2"), &cpu)
            / distance(&cpu, &start);
        assert!(error < 1e-2, "{optim}: {error}");
    }
}

#[test]
fn matrix_rules_are_the_same_in_tensor_operations() {
    assert_matrix_rules_equal_the_cpus("--backend ndarray");
}

#[test]
fn matrix_rules_learn_and_resume_to_the_same_bits_on_any_threads() {
    let scratch = Scratch::with_small_data();
    for (optim, model) in [
        ("soap:lr=0.02", "--data small --hidden 20"),
        ("shampoo", CONV),
        ("normuon", CONV),
        ("adafactor:lr=0.1", CONV),
    ] {
        let name = &optim[..4];
        let lines = scratch
            .ok(&format!("train {model} --optim {optim} --epochs 5 --out {name} --json"))
            .json();
        assert!(
            lines[4]["train_loss"].as_f64() < Some(0.6 * lines[0]["train_loss"].as_f64().unwrap()),
            "{optim}"
        );
        scratch.ok(&format!(
            "train {model} --optim {optim} --epochs 2 --threads 1 --out {name}-parts"
        ));
        scratch.ok(&format!("train --resume {name}-parts --epochs 5"));
        scratch.assert_same_run(name, &format!("{name}-parts"));
    }
}

#[test]
fn wrong_shapes_and_squares_too_large_are_refused_before_training() {
    let scratch = Scratch::with_small_data();
    scratch.write("bad.rule", "w -= lr*g\nif t == 900\nw -= g @ g\nend");
    scratch.fails(
        "compare --data small --optim adam --optim bad.rule --out c",
        2,
        "line 3: for l1.weight, which is 50×784",
    );
    assert!(!scratch.path("c/runs").exists());
    scratch.fails(
        "train --data small --model conv600x1 --optim soap:max_precondition_dim=1e9",
        2,
        "memory",
    );
    scratch.write("long.rule", "w -= lr * (1 - t/steps) * g");
    scratch.ok("train --data small --optim long.rule:lr=0.1 --epochs 1 --out long");
    scratch.fails(
        "train --resume long --epochs 2",
        2,
        "the rule of long depends on its length of 1",
    );
}

#[test]
fn watched_values_reach_the_trace_and_its_plots() {
    let (scratch, muon) = (Scratch::with_small_data(), example_rule("muon.rule"));
    scratch.ok(&format!(
        "compare --data small --optim '{muon}' --optim adam --epochs 2 --seeds 1 --trace --out c"
    ));
    assert!(scratch.text("c/trace.svg").contains("singular_value"));
    scratch.ok(&format!("train --data small --optim '{muon}' --epochs 1 --trace --out run"));
    scratch.ok("train --resume run --epochs 2");
    let steps = scratch.table("run/steps.csv");
    for row in &steps {
        let value = row["singular_value"].parse::<f64>().ok();
        assert_eq!(
            value.is_some_and(|own| (0.5..1.2).contains(&own)),
            row["parameter"] == "l1.weight"
        );
    }
    assert!(steps.len() == 32 && scratch.text("run/steps.svg").contains("singular_value"));
}

#[test]
fn check_marks_several_files_against_one_rule() {
    let scratch = Scratch::new();
    let right = "settings lr = 1\nstate v, u\nv = 0.9*v + 0.1*g^2\nd = sqrt(u + 1e-6) / sqrt(v + 1e-6) * g\nu = 0.9*u + 0.1*d^2\nw -= lr*d";
    scratch.write("right.rule", right);
    scratch.write("eps.rule", right.replace("sqrt(v + 1e-6)", "(sqrt(v) + 1e-6)"));
    scratch.write("late.rule", format!("{right} * (t < 150)"));
    scratch.write("broken.rule", "w -= q");
    scratch.ok("check adadelta right.rule adadelta");
    let outcome = scratch.run("check adadelta eps.rule right.rule late.rule --json");
    let steps =
        Vec::from_iter(outcome.json().iter().map(|line| line["difference"]["step"].as_u64()));
    assert_eq!((outcome.code, steps), (Some(1), vec![Some(1), None, Some(150)]));
    let outcome = scratch.run("check adadelta broken.rule right.rule right.rule:lr=0.5");
    assert!(
        outcome.code == Some(2)
            && outcome.stdout.contains("is the same")
            && outcome.stdout.contains("0.5")
    );
    scratch.ok(&format!("check muon '{}'", example_rule("muon.rule")));
}

#[test]
fn a_run_exports_with_its_own_settings_after_its_file_has_gone() {
    let scratch = Scratch::with_small_data();
    let file = scratch.write("my-rule.rule", "settings beta = 0.9\nw -= lr*beta*g");
    scratch.ok("train --data small --epochs 1 --optim my-rule.rule:lr=0.25,beta=0.5 --out run");
    std::fs::remove_file(file).unwrap();
    let code = scratch.ok("export run").stdout;
    assert!(
        code.contains("class MyRule(torch.optim.Optimizer)") && code.contains("lr=0.25, beta=0.5"),
        "{code}"
    );
    for command in ["train", "compare", "landscape", "check", "export"] {
        assert!(scratch.ok(&format!("help {command}")).stdout.contains("rule file"), "{command}");
    }
}
