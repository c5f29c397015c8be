//! The statistics, by seeded simulation and on made-up runs. Nothing is trained.

use crate::compare::verdict::{Power, Scores};
use crate::compare::{Group, Pair, Place, Results, Summary};
use crate::random::{Random, Stream};
use crate::store::SavedRun;
use crate::train::{Metric, Settings};
use serde_json::json;

const REPEATS: usize = 4000;

/// An optimizer's mean accuracy, its deviation between seeds, and its share of failed runs.
type Truth = (f64, f64, f64);

/// The share of simulated comparisons whose pairs `hold`. The seeds move all optimizers together too.
fn share(truths: &[Truth], seeds: u64, repeats: usize, hold: impl Fn(&[Pair]) -> bool) -> f64 {
    let mut random = Random::new(seeds, Stream::Weights);
    let mut comparison = || {
        let common: Vec<f64> = (0..seeds).map(|_| 0.001 * random.normal()).collect();
        let scores = truths.iter().enumerate().map(|(index, &(mean, spread, failing))| {
            let runs = (0..).zip(&common).map(|(seed, common)| {
                let accuracy = mean + common + spread * random.normal();
                (seed, (random.uniform(0.0, 1.0) >= failing).then_some(accuracy))
            });
            Scores::of_metric(&index.to_string(), Metric::Accuracy, 0.0, runs)
        });
        Pair::all("", &scores.collect::<Vec<_>>())
    };
    (0..repeats).filter(|_| hold(&comparison())).count() as f64 / repeats as f64
}

fn any_verdict(pairs: &[Pair]) -> bool {
    pairs.iter().any(|pair| pair.verdict.as_deref() != Some(Pair::TIE))
}

/// The most that `repeats` simulations can plausibly show of a true rate of 5%.
fn five_percent(repeats: usize) -> f64 {
    0.05 + 2.5 * (0.05 * 0.95 / repeats as f64).sqrt()
}

#[test]
fn equals_get_a_verdict_at_most_one_time_in_twenty() {
    for (count, seeds, repeats) in [
        (2, 5, REPEATS),
        (2, 10, REPEATS),
        (3, 5, REPEATS),
        (3, 10, REPEATS),
        (5, 3, 2000),
        (14, 3, 400),
        (15, 10, 400),
    ] {
        for failing in [0.0, 0.05, 0.2, 0.5] {
            for widening in [0.0, 4.0] {
                let truth =
                    |index: usize| (0.96, 0.001 * (1.0 + widening * (index % 2) as f64), failing);
                let rate =
                    share(&Vec::from_iter((0..count).map(truth)), seeds, repeats, any_verdict);
                println!(
                    "{count} optimizers, {seeds} seeds, {failing} failing, {widening} wider: {rate}"
                );
                assert!(rate <= five_percent(repeats));
            }
        }
    }
}

#[test]
fn equals_at_the_top_stay_level_above_any_number_of_losers() {
    for (equals, losers, seeds) in [(2, 10, 3), (2, 10, 10), (6, 6, 5)] {
        let truth = |index: usize| {
            (if index < equals { 0.96 } else { 0.95 - 0.003 * index as f64 }, 0.002, 0.0)
        };
        let is_among_equals = |pair: &&Pair| {
            [&pair.a, &pair.b].iter().all(|own| own.parse::<usize>().unwrap() < equals)
        };
        let parts_them = |pairs: &[Pair]| {
            any_verdict(&Vec::from_iter(pairs.iter().filter(is_among_equals).cloned()))
        };
        assert!(
            share(&Vec::from_iter((0..equals + losers).map(truth)), seeds, 1000, parts_them)
                <= five_percent(1000)
        );
    }
}

#[test]
fn three_points_behind_is_behind_among_fourteen_with_three_seeds() {
    let truth = |index: usize| {
        (
            match index {
                0 => 0.956,
                13 => 0.925,
                _ => 0.95,
            },
            0.001,
            0.0,
        )
    };
    let is_behind = |pairs: &[Pair]| pairs[12].verdict.as_deref() == Some("0");
    assert!(share(&Vec::from_iter((0..14).map(truth)), 3, 300, is_behind) > 0.75);
}

#[test]
fn a_baseline_has_only_its_own_pairs_and_keeps_false_verdicts_rare() {
    let mut random = Random::new(0, Stream::Weights);
    let mut pairs = || {
        let scores = |index: usize| {
            Scores::new(
                &index.to_string(),
                (0..4).map(|seed| (seed, Some(0.9 + 0.01 * random.normal()))),
            )
        };
        Pair::with_baseline("", &Vec::from_iter((0..8).map(scores)), 2)
    };
    assert!(pairs().iter().map(|pair| &*pair.b).eq(["2"; 7]));
    let count = (0..REPEATS).filter(|_| any_verdict(&pairs())).count();
    assert!((0.02..five_percent(REPEATS)).contains(&(count as f64 / REPEATS as f64)));
}

#[test]
fn too_few_seeds_are_said_first_with_a_number_that_would_do() {
    let noisy = summary(&["sgd", "adam"], |place, seed| vec![0.9 + 10.0 * noise(place, seed)]);
    assert!(
        noisy.verdict.starts_with("5 seeds are too few to detect a difference of 0.50 points.")
    );
    // The differences have a deviation of 0.7 points.
    let (spread, seeds) = (0.00704 / 2f64.sqrt(), noisy.seeds_needed.unwrap() as u64);
    assert!((0.78..0.9).contains(&share(
        &[(0.965, spread, 0.0), (0.96, spread, 0.0)],
        seeds,
        REPEATS,
        any_verdict
    )));
    assert_eq!(
        summary(&["sgd", "adam"], |place, seed| vec![0.9 + noise(place, seed)]).seeds_needed,
        None
    );
}

#[test]
fn a_failing_optimizer_is_not_called_better_than_its_sound_equal() {
    for failing in [0.05, 0.3] {
        let wins = |pairs: &[Pair]| pairs[0].verdict.as_deref() == Some("0");
        assert!(share(&[(0.96, 0.002, failing), (0.96, 0.002, 0.0)], 10, REPEATS, wins) < 0.025);
    }
}

/// These are the figures in docs/comparing.md.
#[test]
fn a_gap_is_found_as_often_as_the_manual_says() {
    let spread = 0.002 / 2f64.sqrt();
    let found = |pairs: &[Pair]| pairs[0].verdict.as_deref() == Some("0");
    let manual = include_str!("../../../docs/comparing.md");
    for seeds in [5, 10, 20] {
        let row =
            manual.lines().find(|line| line.starts_with(&format!("| {seeds} seeds"))).unwrap();
        let stated =
            row.split('|').filter_map(|cell| cell.trim().strip_suffix('%')?.parse::<f64>().ok());
        let gaps = [0.001, 0.002, 0.003, 0.005];
        assert_eq!(stated.clone().count(), gaps.len());
        for (gap, stated) in gaps.into_iter().zip(stated) {
            let truths = [(0.96 + gap, spread, 0.0), (0.96, spread, 0.0), (0.96, spread, 0.0)];
            let power = 100.0 * share(&truths, seeds, REPEATS, found);
            println!("{seeds} seeds, {gap}: {power}");
            assert!((power - stated).abs() < 2.5);
        }
    }
}

#[test]
fn the_detectable_gap_is_found_four_times_in_five() {
    for seeds in [5, 10, 30] {
        // The differences have a deviation of exactly 0.002.
        let middle = (seeds - 1) as f64 / 2.0;
        let unit = 0.002 / (seeds as f64 * (seeds + 1) as f64 / 12.0).sqrt();
        let scores = |name, slope: f64| {
            Scores::new(
                name,
                (0..seeds).map(|seed| (seed, Some(0.9 + slope * (seed as f64 - middle)))),
            )
        };
        let pairs = Pair::all("", &[scores("a", unit), scores("b", 0.0)]);
        let gap = Power::of(pairs.iter(), 1, Metric::Accuracy, 0.9).unwrap().detectable.unwrap();
        let spread = 0.002 / 2f64.sqrt();
        let power =
            share(&[(0.96 + gap, spread, 0.0), (0.96, spread, 0.0)], seeds, REPEATS, any_verdict);
        assert!((0.78..0.83).contains(&power), "{seeds} seeds: {power}");
    }
}

#[test]
fn failing_does_not_protect_a_loser() {
    let found = |pairs: &[Pair]| pairs[0].verdict.as_deref() == Some("0");
    for seeds in [5, 10] {
        let power = |failing| {
            share(&[(0.964, 0.0014, 0.0), (0.96, 0.0014, failing)], seeds, REPEATS, found)
        };
        let sound = power(0.0);
        for failing in [0.1, 0.3, 0.6, 1.0] {
            println!("{seeds} seeds, {failing} failing: {} against {sound}", power(failing));
            assert!(power(failing) > sound - 0.1);
        }
    }
}

/// A run whose test accuracy follows its validation accuracy, a point below.
fn run(optim: &str, seed: u64, accuracies: &[f64]) -> SavedRun {
    let mut run = json!(Settings {
        optim: optim.parse().unwrap(),
        seed,
        val_size: Some(1000),
        ..Settings::default()
    });
    let epoch = |(accuracy, epoch): (&f64, usize)| json!({ "epoch": epoch, "train_loss": 2.6 - 2.5 * accuracy, "val_loss": 2.6 - 2.5 * accuracy, "val_accuracy": accuracy, "test_accuracy": accuracy - 0.01, "seconds": 1.0 });
    let rest = json!({
        "format": 2, "gradrace": "", "data_hash": "", "backend": "cpu", "device": "", "reference": false, "chance": 0.12,
        "status": if accuracies.is_empty() { "diverged" } else { "ok" }, "epochs_done": accuracies.len(),
        "history": accuracies.iter().zip(1..).map(epoch).collect::<Vec<_>>(),
    });
    run.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    serde_json::from_value(run).unwrap()
}

/// Five seeds of each optimizer, whose validation accuracies by epoch are `curve(place, seed)`.
fn summary(optims: &[&str], curve: impl Fn(usize, usize) -> Vec<f64>) -> Summary {
    let group = |(place, &optim): (usize, &&str)| {
        let runs = (0..5).map(|seed| run(optim, seed as u64, &curve(place, seed)));
        Group::new(&optim.parse().unwrap(), runs.collect())
    };
    Summary::of(&Results {
        groups: optims.iter().enumerate().map(group).collect(),
        ..Results::default()
    })
}

fn noise(place: usize, seed: usize) -> f64 {
    [[3, -8, 5, 0, -2], [-4, 1, 9, -6, 2]][place][seed] as f64 * 1e-4
}

#[test]
fn a_loser_stays_one_however_its_runs_die() {
    let deaths = [vec![], vec![0.11, 0.11], vec![0.99, 0.11], vec![0.6, 0.6]];
    for (death, dead) in deaths.iter().flat_map(|death| (0..=5).map(move |dead| (death, dead))) {
        let summary = summary(&["sgd:lr=0.03", "sgd:lr=0.01"], |place, seed| match place {
            1 if seed < dead => death.clone(),
            _ => vec![0.9, [0.96, 0.945][place] + noise(place, seed)],
        });
        // Three poor runs of five are no accident but what it usually does, and its spread is real.
        if *death != deaths[3] || dead != 3 {
            assert!(
                summary.verdict.starts_with("sgd:lr=0.03 is better than"),
                "{dead} × {death:?}: {}",
                summary.verdict
            );
        }
    }
}

#[test]
fn two_dead_optimizers_have_no_winner() {
    let summary = summary(&["sgd", "adam"], |place, seed| {
        [vec![0.115 + noise(0, seed)], vec![]][place].clone()
    });
    assert!(summary.verdict.starts_with("No verdict") && summary.speed_verdict.is_none());
    assert_eq!(summary.pairs[0].verdict.as_deref(), Some(Pair::TIE));
    assert!(summary.ranking.iter().all(|standing| standing.place == Some(Place::Failed)));
}

#[test]
fn the_best_validation_epoch_decides_and_the_last_stands_beside_it() {
    let summary = summary(&["sgd", "adam"], |place, seed| {
        [[0.9, 0.95], [0.97, 0.93]][place].map(|accuracy| accuracy + noise(place, seed)).into()
    });
    assert_eq!(summary.verdict, "adam is better than sgd, with 96.00% test accuracy over 5 seeds.");
    assert!((summary.ranking[0].last_score.mean - 0.92).abs() < 1e-4);
}

#[test]
fn the_target_comes_from_the_results_and_a_miss_is_never() {
    // sgd is there at once on two seeds, and never on the rest.
    let summary = summary(&["sgd", "adam"], |place, seed| match (place, seed) {
        (0, 0 | 1) => vec![0.88; 3],
        (0, _) => vec![0.7; 3],
        _ => vec![0.6, 0.8, 0.8765 + noise(1, seed)],
    });
    assert_eq!(summary.target, Some(0.875));
    let times = Vec::from_iter(
        summary
            .ranking
            .iter()
            .map(|own| (&*own.name, own.median_epochs_to_target, own.missed_target)),
    );
    assert_eq!(times, [("adam", Some(3.0), Some(0)), ("sgd", None, Some(3))]);
    assert_eq!(
        summary.speed_verdict.as_deref(),
        Some(
            "No optimizer is clearly the first to reach 87.5% validation accuracy: adam takes 3 epochs and sgd does not reach it."
        )
    );
}

#[test]
fn the_quicker_of_two_that_end_alike_gets_there_first() {
    let summary = summary(&["sgd", "adam"], |place, seed| {
        (1..=20).map(|epoch| if epoch < [12, 4][place] + seed { 0.5 } else { 0.9 }).collect()
    });
    assert!(summary.verdict.starts_with("There is no clear difference"));
    assert_eq!(
        summary.speed_verdict.as_deref(),
        Some("adam reaches 90% validation accuracy first, in 6 epochs; sgd takes 14.")
    );
}
