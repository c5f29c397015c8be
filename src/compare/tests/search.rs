//! The search, on made-up results.

use crate::compare::scoring::Outcome;
use crate::compare::space::Halton;
use crate::compare::{DEFAULT_TRIALS, Search};
use crate::optim::Spec;
use crate::random::{Random, Stream};
use crate::train::Metric;
use std::collections::{HashMap, HashSet};

fn outcome_of(accuracy: Option<f64>) -> Outcome {
    let (best, failed) = (accuracy.unwrap_or(0.0), accuracy.is_none());
    Outcome { best, last: best, failed, diverged: failed, epochs: 1, seconds: 1.0 }
}

fn key(spec: &Spec, key: &str) -> f64 {
    spec.settings()[key].as_f64().unwrap()
}

/// A peak of 97% that takes both the right rate and the right decay. High rates diverge.
fn hill(spec: &Spec) -> Option<f64> {
    let away = |name, best: f64| (key(spec, name).max(1e-5) / best).log10().powi(2);
    (spec.lr() < 0.006)
        .then(|| 0.97 - 0.01 * away("lr", 0.001) - 0.002 * away("weight_decay", 0.001))
}

fn search(count: usize, seed: u64, mut accuracy: impl FnMut(&Spec) -> Option<f64>) -> Search {
    let adam: Spec = "adam".parse().unwrap();
    let outcome = |spec: &Spec, _| Some(outcome_of(accuracy(spec)));
    Search::of_keys(&adam, Metric::Accuracy, &adam.ranges(), count, seed, outcome).unwrap().unwrap()
}

#[test]
fn the_search_finds_a_noisy_peak_whatever_the_seed() {
    for seed in 0..100 {
        let mut random = Random::new(seed, Stream::Weights);
        let found =
            search(DEFAULT_TRIALS, seed, |spec| Some(hill(spec)? + 0.001 * random.normal()));
        assert!(hill(&found.winner) > Some(0.968), "{seed}: {}", found.winner);
        assert!(
            found.trials.len() == DEFAULT_TRIALS
                && found.trials.iter().any(|trial| trial.failed == 1)
        );
    }
}

#[test]
fn an_untuned_spec_that_is_best_or_no_worse_stays() {
    let adam: Spec = "adam".parse().unwrap();
    assert_eq!(search(8, 0, |spec| Some(if *spec == adam { 0.9 } else { 0.8 })).winner, adam);
    let hopeless = search(40, 0, |_| None);
    assert!(hopeless.winner == adam && hopeless.trials.len() == 40);
}

#[test]
fn trials_cover_each_range_evenly_and_do_not_depend_on_their_number() {
    let specs =
        |search: &Search| Vec::from_iter(search.trials.iter().map(|trial| trial.optim.to_string()));
    let (short, long) = (search(40, 3, hill), search(150, 3, hill));
    assert_eq!(specs(&short), specs(&long)[..40]);
    assert_ne!(specs(&short)[0], specs(&search(1, 4, hill))[0]);
    assert_eq!(HashSet::<String>::from_iter(specs(&long)).len(), 150);
    // From 1e-4 to 1e-2, each half decade has its quarter.
    let quarter = |index: usize| {
        short.trials[..32]
            .iter()
            .filter(|trial| (2.0 * (trial.lr.log10() + 4.0)) as usize == index)
            .count()
    };
    assert_eq!([0, 1, 2, 3].map(quarter), [8; 4]);
}

#[test]
fn a_search_asks_for_all_it_can_in_three_phases() {
    let (adam, mut known, mut phases) =
        ("adam".parse::<Spec>().unwrap(), HashMap::new(), Vec::new());
    loop {
        let mut missing = Vec::new();
        let outcome = |spec: &Spec, seed: u64| {
            let run = (spec.to_string(), seed);
            let best = hill(spec);
            missing.extend((!known.contains_key(&run)).then(|| (run.clone(), outcome_of(best))));
            known.get(&run).copied()
        };
        if Search::of_keys(&adam, Metric::Accuracy, &adam.ranges(), 100, 7, outcome)
            .unwrap()
            .is_some()
        {
            break;
        }
        phases.push(missing.len());
        known.extend(missing);
    }
    assert_eq!(phases, [64, 36, 20]);
    assert!(known.keys().all(|(_, seed)| (1_000_007..1_000_012).contains(seed)));
}

#[test]
fn the_expected_best_is_the_mean_over_all_picks() {
    let mut accuracies = [0.3, 0.9, 0.6].into_iter();
    let expected = search(3, 0, |_| accuracies.next()).expected_best();
    let wanted = [0.6, (0.9 + 0.6 + 0.9) / 3.0, 0.9];
    assert!(expected.len() == 3 && expected.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-12));
}

/// Stored searches find their trials again by these.
#[test]
fn halton_points_stay_as_they_were_released() {
    let adam: Spec = "adam".parse().unwrap();
    let spec = crate::compare::space::spec_at(&adam, &adam.ranges(), &Halton::new(5, 0).point(30));
    assert_eq!(
        spec.unwrap().to_string(),
        "adam:lr=0.00771,beta1=0.9479,beta2=0.9825,eps=1.01e-8,weight_decay=0.000698"
    );
}
