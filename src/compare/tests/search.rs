//! The search, on made-up results.

use crate::compare::search::halton::Halton;
use crate::compare::search::space::{Space, value};
use crate::compare::search::stored_keys::spec_at;
use crate::compare::search::{Length, Outcome, Runner, range};
use crate::compare::sensitivity::Sensitivity;
use crate::compare::{DEFAULT_TRIALS, Range, Search};
use crate::optim::Spec;
use crate::random::{Random, Stream};
use crate::train::Metric;
use std::collections::HashSet;

fn outcome_of(accuracy: Option<f64>, length: Length) -> Outcome {
    let (best, failed) = (accuracy.unwrap_or(0.0), accuracy.is_none());
    let loss = accuracy.map_or(f64::INFINITY, |own| 1.0 - own);
    Outcome {
        best,
        last: best,
        loss,
        failure: 0.0,
        failed,
        diverged: failed,
        epochs: length.of(60),
        seconds: 1.0,
    }
}

/// The squared decades from `key` to its `best`.
fn away(spec: &Spec, key: &str, best: f64) -> f64 {
    (value(spec, key).max(1e-12) / best).log10().powi(2)
}

/// A peak of 97% that takes both the right rate and the right decay. High rates diverge.
fn hill(spec: &Spec) -> Option<f64> {
    (spec.lr() < 0.006)
        .then(|| 0.97 - 0.01 * away(spec, "lr", 0.001) - 0.002 * away(spec, "weight_decay", 0.001))
}

fn search_from(
    start: &Spec,
    typed: &[&str],
    count: usize,
    seed: u64,
    mut accuracy: impl FnMut(&Spec) -> Option<f64>,
) -> Search {
    let typed = Vec::from_iter(typed.iter().map(|text| text.parse::<Range>().unwrap()));
    let ranges = range::changed(range::declared(start), start, &typed).unwrap();
    let space = Space::new(start, &ranges, |key| typed.iter().any(|own| own.key == key));
    let ask = &mut |spec: &Spec, length| Some(outcome_of(accuracy(spec), length));
    space.search(Runner::new(ask, 60), Metric::Accuracy, count, seed).unwrap().unwrap()
}

fn search(count: usize, seed: u64, accuracy: impl FnMut(&Spec) -> Option<f64>) -> Search {
    search_from(&"adam".parse().unwrap(), &[], count, seed, accuracy)
}

fn rule(settings: &str) -> Spec {
    Spec::of_rule_text("own.rule", &format!("{settings}\nw = w - lr * (g + weight_decay * w)"))
        .unwrap()
}

#[test]
fn the_search_finds_a_noisy_peak_whatever_the_seed_in_the_time_of_35_runs() {
    for seed in 0..100 {
        let mut random = Random::new(seed, Stream::Weights);
        let found =
            search(DEFAULT_TRIALS, seed, |spec| Some(hill(spec)? + 0.0005 * random.normal()));
        assert!(hill(&found.winner) > Some(0.9685), "{seed}: {}", found.winner);
        assert!(
            found.trials.len() == DEFAULT_TRIALS && found.epochs <= 35 * 60,
            "{}",
            found.epochs
        );
    }
}

#[test]
fn the_default_rate_plays_no_part() {
    let found = ["1e-3", "1e-6", "1", "1e3", "0"].map(|lr| {
        let start =
            rule(&format!("settings lr = {lr}, weight_decay = 0\ntune weight_decay = 1e-4..0.1"));
        search_from(&start, &[], DEFAULT_TRIALS, 0, hill).winner.settings()
    });
    assert!(found.iter().all(|own| *own == found[0]), "{found:?}");
}

#[test]
fn a_rate_beyond_the_scan_is_found() {
    for best in [1e-9, 1e5] {
        let far =
            |spec: &Spec| (spec.lr() < 6.0 * best).then(|| 0.97 - 0.005 * away(spec, "lr", best));
        assert!(far(&search(DEFAULT_TRIALS, 0, far).winner) > Some(0.969), "{best}");
    }
}

#[test]
fn a_better_rate_that_only_the_sweep_meets_wins() {
    // A low hill at 0.1, and a high one near 0.003 that the decades of the scan step over.
    let hills = |spec: &Spec| {
        Some((0.9 - 0.002 * away(spec, "lr", 0.1)).max(if (0.0015..0.008).contains(&spec.lr()) {
            0.97
        } else {
            0.0
        }))
    };
    assert_eq!(hills(&search(DEFAULT_TRIALS, 0, hills).winner), Some(0.97));
}

#[test]
fn a_declared_range_widens_and_a_typed_one_stays() {
    let start = rule("settings weight_decay = 0\ntune weight_decay = 0.01..1");
    for seed in 0..20 {
        let widened = search_from(&start, &[], DEFAULT_TRIALS, seed, hill);
        assert!(
            value(&widened.winner, "weight_decay") < 0.02 && widened.space[1].low < 0.01,
            "{}",
            widened.winner
        );
        assert!(widened.limited_by.is_empty());
    }
    let typed = search_from(&start, &["weight_decay=0.01..1", "lr=1e-6..1e-4"], 50, 0, |spec| {
        assert!(
            (0.01..=1.0).contains(&value(spec, "weight_decay"))
                && (1e-6..=1e-4).contains(&spec.lr())
        );
        hill(spec)
    });
    assert_eq!(typed.limited_by, ["lr", "weight_decay"]);
    assert!(search_from(&start, &["lr=1e-5..1"], DEFAULT_TRIALS, 0, hill).limited_by.is_empty());
}

#[test]
fn a_second_rate_follows_unless_it_was_typed() {
    let peak = |spec: &Spec| Some(0.97 - 0.01 * away(spec, "lr", 0.2));
    let followed = search_from(&"muon".parse().unwrap(), &[], 1, 0, peak);
    assert!(followed.scan.iter().all(|own| value(&own.optim, "adam_lr") == own.lr));
    search_from(&"muon:adam_lr=0.003".parse().unwrap(), &[], 7, 0, |spec| {
        assert_eq!(value(spec, "adam_lr"), 0.003);
        peak(spec)
    });
}

#[test]
fn a_search_in_which_all_fails_says_so() {
    let hopeless = search(9, 0, |_| None);
    assert!(hopeless.has_failed() && hopeless.trials.len() == 9 && hopeless.sweep.is_empty());
    assert!(!search(9, 0, hill).has_failed());
}

#[test]
fn trials_do_not_depend_on_their_number() {
    let specs =
        |search: &Search| Vec::from_iter(search.trials.iter().map(|trial| trial.optim.to_string()));
    let (short, long) = (search(40, 3, hill), search(150, 3, hill));
    assert_eq!(specs(&short), specs(&long)[..40]);
    assert_ne!(specs(&short)[0], specs(&search(1, 4, hill))[0]);
    assert_eq!(HashSet::<String>::from_iter(specs(&long)).len(), 150);
}

#[test]
fn sensitivity_is_the_range_of_rates_near_the_best_of_all() {
    let peak = |height: f64, steepness: f64| {
        search(DEFAULT_TRIALS, 0, |spec| Some(height - steepness * away(spec, "lr", 0.001)))
    };
    let searches =
        [("narrow", peak(0.97, 0.04)), ("poor", peak(0.9, 0.0001)), ("wide", peak(0.97, 0.0025))];
    let all = Sensitivity::all(searches.iter().map(|(name, own)| (*name, own)), Metric::Accuracy);
    // A point is lost at 2 decades to each side, at half a decade, and everywhere.
    let decades =
        Vec::from_iter(all.iter().map(|own| (&*own.name, own.factor().max(1.0).log10().round())));
    assert_eq!(decades, [("wide", 4.0), ("narrow", 1.0), ("poor", 0.0)]);
    assert!(all[2].rates.is_none());
}

/// Stored searches find their trials again by these.
#[test]
fn halton_points_stay_as_they_were_released() {
    let adam: Spec = "adam".parse().unwrap();
    let spec = spec_at(&adam, &adam.ranges(), &Halton::new(5, 0).point(30));
    assert_eq!(
        spec.unwrap().to_string(),
        "adam:lr=0.00771,beta1=0.9479,beta2=0.9825,eps=1.01e-8,weight_decay=0.000698"
    );
}
