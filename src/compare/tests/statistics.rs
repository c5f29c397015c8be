//! Intervals and p-values, against SciPy's.

use crate::compare::statistics::{Estimate, holm};
use serde_json::Value;

fn numbers(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap()
}

#[test]
fn intervals_and_tests_equal_scipys() {
    let fixture =
        serde_json::from_str::<Value>(include_str!("../../../tests/fixtures/statistics.json"))
            .unwrap();
    let close = |found: f64, wanted: f64| {
        assert!((found - wanted).abs() <= 1e-8 * wanted.abs(), "{found} is not {wanted}")
    };
    let mut p_values = Vec::new();
    for sample in fixture["samples"].as_array().unwrap() {
        let estimate = Estimate::of(
            numbers(&sample["a"]).into_iter().zip(numbers(&sample["b"])).map(|(a, b)| a - b),
        )
        .unwrap();
        for (key, found) in [("low", estimate.low), ("high", estimate.high), ("p", estimate.p)] {
            close(found.unwrap(), sample[key].as_f64().unwrap());
        }
        p_values.extend(estimate.p);
    }
    holm(&p_values)
        .into_iter()
        .zip(numbers(&fixture["holm"]))
        .for_each(|(found, wanted)| close(found, wanted));
    assert_eq!(holm(&[0.03, 0.01, 0.02]), [0.04, 0.03, 0.04]);
}

#[test]
fn two_seeds_that_agree_exactly_prove_nothing() {
    assert_eq!(Estimate::of([0.87 - 0.80, 0.67 - 0.60]).unwrap().p, Some(0.5));
    assert_eq!(Estimate::of([0.0; 5]).unwrap().p, Some(1.0));
}

#[test]
fn a_speedup_is_the_same_from_both_sides() {
    use crate::compare::overall::speedup_of_curves as speedup;
    let (fast, slow) = ([-5.0, -3.0, -1.0, -0.5, -0.4], [-6.0, -5.0, -4.0, -3.0, -2.0]);
    assert_eq!(
        [speedup(&fast, &slow), speedup(&slow, &fast), speedup(&slow, &slow)],
        [2.0, 0.5, 1.0].map(Some)
    );
    assert_eq!(speedup(&[-9.0; 5], &slow), Some(0.2));
}
