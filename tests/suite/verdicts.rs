//! No false verdicts: twins tie, and each sentence agrees with its numbers.

use crate::support::{Scratch, mnist};
use serde_json::Value;

const SMALL: &str = "--data small --hidden 12 --epochs 3 --batch-size 50";

/// Built-in optimizers as rule files, with `LR` for the default rate.
const TWINS: [(&str, &str); 3] = [
    (
        "adamw",
        "settings lr = LR, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0.01
        tune beta1 = 0.7..0.98, beta2 = 0.98..0.9999, weight_decay = 0.005..1
        state m, v
        m = beta1*m + (1 - beta1)*g
        v = beta2*v + (1 - beta2)*g^2
        w = (1 - lr*weight_decay)*w - lr * m/(1 - beta1^t) / (sqrt(v/(1 - beta2^t)) + eps)",
    ),
    (
        "adagrad",
        "settings lr = LR, weight_decay = 0
        tune weight_decay = 3e-5..5e-3
        state s
        g = g + weight_decay*w
        s = s + g^2
        w = w - lr * g / (sqrt(s) + 1e-10)",
    ),
    ("sgd:momentum=0,weight_decay=0", "settings lr = LR\nw = w - lr*g"),
];

fn summary(scratch: &Scratch, words: &str) -> Value {
    scratch.ok(&format!("{words} --json")).json().remove(0)
}

fn text<'a>(summary: &'a Value, field: &str) -> &'a str {
    summary[field].as_str().unwrap_or_else(|| panic!("{field} of {summary}"))
}

fn column<'a>(summary: &'a Value, list: &str, field: &str) -> Vec<&'a Value> {
    summary[list].as_array().unwrap().iter().map(|row| &row[field]).collect()
}

#[test]
fn an_optimizer_ties_with_itself_wherever_its_default_rate_lies() {
    let scratch = Scratch::with_small_data();
    let problems =
        ["--tune --trials 14 --schedule cosine", "--tune lr --activation relu --metric loss"];
    for ((optim, rule), (problem, lr)) in TWINS
        .iter()
        .flat_map(|twin| problems.iter().zip(["1e-6", "30"]).map(move |own| (twin, own)))
    {
        scratch.write("twin.rule", rule.replace("LR", lr));
        let found = summary(
            &scratch,
            &format!("compare {SMALL} {problem} --optim twin.rule --optim {optim}"),
        );
        for (field, tie) in [
            ("verdict", "no clear difference"),
            ("speed_verdict", "No optimizer "),
            ("tuning_verdict", "No optimizer is clearly"),
        ] {
            assert!(text(&found, field).contains(tie), "{optim}, {problem}: {}", found[field]);
        }
    }
}

#[test]
fn a_second_rate_follows_a_swept_one_unless_it_is_typed_or_varied() {
    let scratch = Scratch::with_small_data();
    let specs = |flags: &str| {
        let found = summary(&scratch, &format!("compare {SMALL} --seeds 1 {flags}"));
        Vec::from_iter(
            column(&found, "optimizers", "optim")
                .iter()
                .map(|own| own.as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(
        specs("--optim muon --vary lr=0.02,0.2"),
        ["muon:lr=0.02,adam_lr=0.02", "muon:lr=0.2,adam_lr=0.2"]
    );
    assert_eq!(
        specs("--optim muon:adam_lr=0.002 --vary lr=0.02,0.2")[1],
        "muon:lr=0.2,adam_lr=0.002"
    );
    assert_eq!(
        specs("--optim muon --vary lr=0.2 --vary adam_lr=0.003"),
        ["muon:lr=0.2,adam_lr=0.003"]
    );
    assert!(specs("--optim muon --tune lr")[1].contains(",adam_lr="));
}

#[test]
fn muon_is_not_held_back_by_its_second_rate() {
    let found = summary(
        &Scratch::new(),
        "compare --optim muon --optim adamw --tune lr --seeds 5 --epochs 3 --schedule cosine",
    );
    assert!(
        text(&found, "verdict").starts_with("muon is better")
            && found["ranking"][0]["accuracy"].as_f64() > Some(0.96),
        "{}",
        found["ranking"]
    );
}

#[test]
fn what_a_rule_never_reads_is_named_and_cannot_be_searched_or_scheduled() {
    let scratch = Scratch::with_small_data();
    scratch.write(
        "paper.rule",
        "settings α = 0.1, idle = 1\nstate m\nspare = g*idle\nm = m + spare\nw = w - α*g",
    );
    scratch.write("idle.rule", "settings lr = 0.1, idle = 1\ntune idle = 1..2\nw = w - lr*g");
    scratch.write("fixed.rule", "lr = 0.1\nw = w - lr*g");
    for words in [
        "train --lr 0.5",
        "train --schedule cosine",
        "train --warmup 5 --out a",
        "compare --tune",
        "compare --tune lr",
        "compare --vary lr=1,2",
        "compare --vary schedule=constant,linear",
    ] {
        scratch.fails(&format!("{words} {SMALL} --optim paper.rule"), 2, "write lr in place of");
        scratch.fails(&format!("{words} {SMALL} --optim fixed.rule"), 2, "never reads lr");
    }
    for flags in ["--tune", "--vary idle=1,2"] {
        scratch.fails(&format!("compare {flags} {SMALL} --optim idle.rule"), 2, "never reads idle");
    }
    assert!(["a", "checkpoints", "comparisons"].iter().all(|name| !scratch.path(name).exists()));
    let named = "no effect on the weights: m, lr, idle, spare.";
    assert!(scratch.ok(&format!("train {SMALL} --optim paper.rule")).stderr.contains(named));
    assert!(
        summary(&scratch, &format!("compare {SMALL} --seeds 1 --optim paper.rule"))["notes"]
            .to_string()
            .contains(named)
    );
}

#[test]
fn the_headline_says_when_a_typed_range_held_a_search_back() {
    let scratch = Scratch::with_small_data();
    let tune = format!(
        "compare {SMALL} --seeds 3 --activation relu --optim sgd --optim adam --tune --trials 7"
    );
    let failed = summary(&scratch, &format!("{tune} --range sgd:lr=300..1000"));
    assert!(
        text(&failed, "verdict").contains("All of sgd's trials failed"),
        "{}",
        failed["verdict"]
    );
    assert!(text(&failed, "tuning_verdict").contains("Other rates were not tried for sgd"));
    let low = summary(&scratch, &format!("{tune} --range adam:lr=1e-5..3e-4"));
    assert!(text(&low, "verdict").contains("adam is limited by --range: its best lr"));
}

#[test]
fn two_specs_that_tune_to_one_keep_their_rows() {
    let scratch = Scratch::with_small_data();
    let found = summary(
        &scratch,
        &format!("compare {SMALL} --seeds 2 --optim adam --optim adam:lr=0.01 --tune lr --out c"),
    );
    assert_eq!(column(&found, "ranking", "name"), ["adam", "adam:lr=0.01"]);
    assert!(found["pairs"][0]["difference"] == 0.0 && scratch.path("c/sensitivity.svg").exists());
    assert_eq!(summary(&scratch, "report c")["ranking"], found["ranking"]);
}

#[test]
fn a_baseline_meets_each_and_no_others_meet() {
    let scratch = Scratch::with_small_data();
    let optims = "--optim adam:lr=0.01,name=Fast --optim adam:lr=1e-4,name=Slow";
    let found =
        summary(&scratch, &format!("compare {SMALL} --seeds 4 {optims} --baseline adam --out c"));
    assert_eq!(column(&found, "ranking", "place"), ["ahead", "baseline", "behind"]);
    assert_eq!(column(&found, "pairs", "b"), ["adam", "adam"]);
    assert!(text(&found, "verdict").ends_with("Fast is better; Slow is worse."));
    assert_eq!(summary(&scratch, "compare --out c")["verdict"], found["verdict"]);
    assert_eq!(summary(&scratch, "report c --baseline Slow")["ranking"][2]["place"], "baseline");
    assert_eq!(summary(&scratch, "report c --baseline none")["ranking"][0]["place"], "leads");
    scratch.fails("report c --baseline lion", 2, "not among");
}

#[test]
fn one_optimizer_with_an_axis_answers_whether_that_setting_matters() {
    let scratch = Scratch::with_small_data();
    let compare = "compare --data small --hidden 12 --epochs 2 --seeds 4 --optim adam";
    for (vary, answer) in [
        ("lr=1e-4,0.01", "lr matters. lr=0.01 is better"),
        ("batch-size=20,500", "batch-size matters. batch-size=20 is better"),
        ("eps=1e-8,1e-9", "eps does not clearly matter"),
    ] {
        let found = summary(&scratch, &format!("{compare} --vary {vary} --out '{vary}'"));
        assert!(text(&found, "verdict").contains(answer), "{}", found["verdict"]);
        let curves = scratch.text(&format!("{vary}/val_accuracy.svg"));
        assert!(
            column(&found, "ranking", "name")
                .iter()
                .all(|name| curves.contains(name.as_str().unwrap()))
        );
    }
    let both = summary(&scratch, &format!("{compare} --vary lr=1e-4,0.01 --vary eps=1e-8,1e-9"));
    assert!(
        text(&both, "verdict").ends_with("lr matters and eps does not clearly matter."),
        "{}",
        both["verdict"]
    );
}

#[test]
fn an_overview_agrees_with_its_problems() {
    let scratch = Scratch::with_small_data();
    let optims = "--optim sgd:lr=0.015 --optim sgd:lr=200 --optim lion:lr=3";
    let found = summary(
        &scratch,
        &format!(
            "compare --data small --epochs 2 --activation relu {optims} --vary clip-norm=none,1000"
        ),
    );
    let is_won = |verdict: &&Value| verdict.as_str().unwrap().contains(" is better than ");
    let won = column(&found, "problems", "verdict").into_iter().filter(is_won).count();
    let wanted = ["No optimizer is clearly best", " is best in 1", " is best in each"][won];
    assert!(text(&found, "verdict").contains(wanted), "{}", found["verdict"]);
}

#[test]
fn each_optimizer_has_its_own_number_of_seeds_and_none_drops_out() {
    let scratch = Scratch::with_small_data();
    scratch.ok(&format!("compare {SMALL} --optim adadelta --seeds 3 --out a"));
    scratch.ok(&format!("compare {SMALL} --optim lion --optim adam:lr=1e-4 --seeds 5 --out b"));
    scratch.ok(&format!(
        "compare {SMALL} --optim adam:lr=3e-5 --optim sgd:lr=0.003 --seeds 2 --seed 50 --out c"
    ));
    let found = summary(&scratch, "report a b c --out all");
    let verdict = text(&found, "verdict");
    assert!(
        verdict.contains("3 for adadelta")
            && verdict.contains("5 for lion")
            && !verdict.contains("over 5"),
        "{verdict}"
    );
    assert!(
        verdict.contains("shares fewer than two seeds with")
            && text(&found, "speed_verdict").contains("the other 2")
    );
    assert!(scratch.text("all/table.md").contains("seeds |"));
}

#[test]
fn on_a_rare_class_no_run_that_learned_has_failed() {
    let scratch = Scratch::new();
    for (name, rows) in [("rare/train", 0..4000), ("rare/t10k", 60_000..61_000)] {
        let mut images = mnist(rows);
        images
            .labels
            .iter_mut()
            .enumerate()
            .for_each(|(row, label)| *label = u8::from(*label == 8 && row % 4 == 0));
        scratch.write_idx(name, &images);
    }
    let found = summary(&scratch, "compare --data rare --epochs 10 --seeds 3 --out c");
    assert_eq!(column(&found, "ranking", "failed"), [0; 3]);
    assert_eq!(
        scratch.ok("train --data rare --epochs 10 --optim adam --json").json()[10]["at_chance"],
        false
    );
}
