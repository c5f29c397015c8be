//! Optimizers and schedules as text, and what is stored of them.

use crate::support::{distance, fixture, numbers, read_json};
use burn::optim::AdamConfig;
use gradrace_optim::{
    Adam, Error, Key, Progress, Rule, Scale, Schedule, Spec, Step, StoredSpec, Value, Warmup,
};
use serde_json::json;

fn spec(text: &str) -> Spec {
    text.parse().unwrap()
}

#[test]
fn specs_keep_their_spelling_and_compare_by_meaning() {
    assert_eq!(spec("Adam:lr=1e-3").to_string(), "Adam:lr=1e-3");
    assert_eq!(spec("Adam:lr=1e-3"), spec("adam"));
    assert_ne!(spec("adam"), spec("adamw:weight_decay=0"));
    let sgd = spec("sgd:nesterov=True, momentum=.90,lr=1e-7");
    assert_eq!(sgd.canonical(), "sgd:lr=1e-7,momentum=0.9,nesterov=true");
    assert_eq!(sgd.file_name(), "sgd_lr1e-7_momentum0.9_nesterovtrue");
    assert_eq!(
        spec("adam:beta2=0.99,lr=1").with_lr(0.5).unwrap().to_string(),
        "adam:lr=0.5,beta2=0.99"
    );
    assert_eq!(spec("prodigy:growth_rate=inf,beta3=None"), spec("prodigy"));
}

#[test]
fn a_label_is_no_part_of_the_meaning() {
    let labelled = spec("adam:name=Ours: a.rule,eps=0.1");
    assert_eq!(
        (labelled.label(), spec("adam:eps=0.1").label()),
        ("Ours: a.rule".into(), "adam:eps=0.1".into())
    );
    assert_eq!(labelled, spec("adam:eps=0.1"));
    assert_eq!(
        (labelled.file_name(), labelled.typed_keys()),
        ("adam_eps0.1".into(), vec!["eps".into()])
    );
    assert_eq!(labelled.with("eps", "1").unwrap().label(), labelled.label());
    assert_eq!(spec("adam:name=a.rule").name(), "adam");
    assert!(labelled.with("name", "a,lr=1").is_err());
}

#[test]
fn bad_specs_say_what_is_wrong() {
    for (text, cause) in [
        ("adam:rho=0.9", "adam has no setting `rho`; it has lr, beta1, beta2, eps, weight_decay"),
        ("adamm", "there is no optimizer `adamm`"),
        ("adam:beta1=1", "below 1"),
        ("adam:lr=-1", "not negative"),
        ("adam:lr=nan", "must be finite"),
        ("adam:lr=0,01", "not key=value"),
        ("adam:lr=1,lr=2", "twice"),
        ("adam:amsgrad=yes", "true or false"),
        ("adam:name=", "needs a text"),
        ("sgd:nesterov=true", "needs a momentum"),
        ("prodigy:d0=0", "above 0"),
        ("prodigy:beta3=1", "below 1"),
        ("prodigy:growth_rate=0.5", "at least 1"),
        ("schedulefree:beta1=0", "above 0"),
    ] {
        let message = text.parse::<Spec>().unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}

#[test]
#[should_panic(expected = "adam's beta1 must be at least 0 and below 1, not 1")]
fn a_rule_built_as_a_struct_is_checked_too() {
    Adam { beta1: 1.0, ..Adam::default() }.optimizer();
}

#[test]
fn states_that_the_settings_do_not_use_are_not_kept() {
    for (text, names) in [
        ("adam", "mean grad_sq"),
        ("adamw:amsgrad=true", "mean grad_sq peak_sq"),
        ("rmsprop", "grad_sq"),
        ("rmsprop:momentum=0.5", "grad_sq velocity"),
    ] {
        assert_eq!(spec(text).optimizer().state_names().join(" "), names);
    }
}

#[test]
fn every_rule_can_be_searched_to_the_ends_of_its_ranges() {
    for name in Spec::names() {
        let ranges = spec(name).ranges();
        assert!(
            ranges[0].key == "lr" && (ranges[0].low..ranges[0].high).contains(&spec(name).lr())
        );
        assert!(ranges.iter().any(|range| range.key == "weight_decay"), "{name}");
        for range in ranges {
            assert!(range.low < range.high && (range.scale != Scale::Log || range.low > 0.0));
            for end in [range.low, range.high] {
                spec(name).with(&range.key, &end.to_string()).unwrap();
            }
        }
    }
    let decay = |text: &str| spec(text).ranges().into_iter().find(|own| own.key == "weight_decay");
    assert_eq!(decay("nadam:decoupled_weight_decay=true"), decay("adamw"));
    assert_eq!(decay("nadam"), decay("adam"));
}

#[test]
fn the_docs_and_the_help_have_every_default_and_range() {
    let docs = include_str!("../../../docs/optimizers.md");
    let help = Spec::help().split_whitespace().collect::<Vec<_>>().join(" ");
    for name in Spec::names() {
        let start = format!("| `{name}` |");
        let rows: Vec<&str> = docs.lines().filter(|line| line.starts_with(&start)).collect();
        let quoted = |row: usize| rows[row].split('`').skip(3).step_by(2).collect::<Vec<_>>();
        let keys = quoted(0);
        assert_eq!(spec(&format!("{name}:{}", keys.join(","))), spec(name));
        assert_eq!(keys.len(), spec(name).settings().len(), "{name}");
        assert!(help.contains(&format!("{name} {}", keys.join(" "))), "{name}: {help}");

        let documented = quoted(1).into_iter().map(|item| {
            let (key, (low, high)) =
                item.split_once('=').map(|(k, r)| (k, r.split_once("..").unwrap())).unwrap();
            (key.to_owned(), low.parse().unwrap(), high.parse().unwrap())
        });
        let declared = spec(name).ranges().into_iter().map(|own| (own.key, own.low, own.high));
        assert_eq!(Vec::<(_, f64, f64)>::from_iter(documented), Vec::from_iter(declared));
    }
}

#[test]
fn a_stored_spec_keeps_its_meaning_when_defaults_change_and_keys_are_added() {
    let restore = |stored| Spec::restore(serde_json::from_value::<StoredSpec>(stored).unwrap());
    let keys = json!({"lr": 0.001, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0});
    let before_amsgrad = restore(json!({"optim": "Adam", "optimizer": keys})).unwrap();
    assert_eq!((before_amsgrad.to_string(), before_amsgrad), ("Adam".into(), spec("adam")));
    let other_defaults =
        json!({"optim": "sgd", "optimizer": {"lr": 0.5, "nesterov": true, "momentum": 0.9}});
    assert_eq!(
        restore(other_defaults).unwrap().to_string(),
        "sgd:lr=0.5,momentum=0.9,nesterov=true"
    );
    let later = restore(json!({"optim": "sgd", "optimizer": {"lr": 0.1, "warp": 9}}));
    assert!(matches!(later, Err(Error::UnknownKey { .. })));
    for spec in crate::optimizers::specs() {
        let restored = restore(json!(spec.stored())).unwrap();
        assert_eq!((restored.stored(), restored.file_name()), (spec.stored(), spec.file_name()));
        assert_eq!(restored, spec);
    }
}

#[derive(Clone, Copy)]
struct Scaled {
    by: f64,
    undeclared: f64,
}

impl Rule<0> for Scaled {
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, _: [V; 0]) -> (V, [V; 0]) {
        (weight - grad * (step.lr * self.by * self.undeclared), [])
    }

    fn keys(&mut self) -> Vec<Key<'_>> {
        vec![Key::positive("by", &mut self.by).search(0.5, 4.0)]
    }
}

#[test]
fn a_users_optimizer_is_known_by_what_it_does_and_trains_only_in_its_program() {
    let of = |undeclared| Spec::of_rule("mine", 0.5, Scaled { by: 1.0, undeclared }).unwrap();
    assert_ne!(of(1.0), of(2.0));
    let (tuned, mut weights) = (of(2.0).with("by", "3").unwrap(), [0.0]);
    tuned.optimizer().step_f64(Step { lr: tuned.lr(), t: 1.0 }, &mut weights, &[1.0], &mut []);
    assert_eq!((weights, tuned.ranges().len()), ([-3.0], 2));
    assert!(Spec::of_rule("../mine", 0.5, Scaled { by: 1.0, undeclared: 1.0 }).is_err());
    assert!(Spec::of_rule("mine", -0.5, Scaled { by: 1.0, undeclared: 1.0 }).is_err());

    for live in [tuned, Spec::of_optimizer("burn", 0.01, AdamConfig::new().build()).unwrap()] {
        let restored = Spec::restore(live.stored()).unwrap();
        assert_eq!((&restored, restored.file_name()), (&live, live.file_name()));
        assert_eq!(restored.with_lr(0.2).unwrap(), live.with_lr(0.2).unwrap());
        assert!(live.method().is_ok() && matches!(restored.method(), Err(Error::Elsewhere { .. })));
    }
}

#[test]
fn schedules_and_warm_ups_equal_pytorchs_and_keep_their_spelling() {
    for case in read_json(fixture("schedules.json")).as_array().unwrap() {
        let schedule: Schedule = serde_json::from_value(case["schedule"].clone()).unwrap();
        let warmup: Warmup = serde_json::from_value(case["warmup"].clone()).unwrap();
        assert_eq!(json!([schedule, warmup]), json!([case["schedule"], case["warmup"]]));
        let factors = |epochs| {
            let steps = (1..=20).map(|step| Progress { step, steps_per_epoch: 4, epochs });
            Vec::from_iter(steps.map(|at| schedule.factor(at) * warmup.factor(at)))
        };
        assert!(distance(&factors(5), &numbers(&case["factors"])) < 1e-14, "{schedule} {warmup}");
        let depends = schedule.depends_on_length() || warmup.depends_on_length();
        assert_eq!(depends, factors(5) != factors(6), "{schedule} {warmup}");
    }
}

#[test]
fn bad_schedules_and_warm_ups_say_what_is_wrong() {
    for (text, cause) in [
        ("cos", "there is no schedule `cos`"),
        ("exponential", "gamma must be"),
        ("exponential:gamma=0", "gamma must be"),
        ("exponential:gamma=nan", "gamma must be"),
        ("step:gamma=0.1,every=0", "every must be"),
        ("cosine:gamma=0.5", "no setting `gamma`"),
        ("linear:per=batch", "epoch or step"),
    ] {
        let message = text.parse::<Schedule>().unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
    for text in ["-1", "0.05", "101%", "nan%", ""] {
        assert!(text.parse::<Warmup>().unwrap_err().to_string().contains("5%"), "{text}");
    }
}
