//! Rule files with matrices, branches and `watch` lines.

use crate::support::{Random, distance};
use burn::optim::Optimizer;
use burn::tensor::{DType, Device, Tensor, TensorData};
use gradrace_optim::{Role, RuleOptimizer, Spec, StepInput};

fn rule(text: &str) -> RuleOptimizer {
    Spec::of_rule_text("mine.rule", text)
        .unwrap_or_else(|error| panic!("{error}"))
        .optimizer()
        .with_steps(50)
}

/// From a gradient's rows as PyTorch has them.
fn input(rows: &[Vec<f64>], dtype: DType) -> StepInput {
    let data = TensorData::new(rows.concat(), [rows.len(), rows[0].len()]);
    let grad = Tensor::<2>::from_data(data, (&Device::flex(), dtype)).transpose();
    StepInput {
        weight: grad.zeros_like(),
        grad,
        state: None,
        is_matrix: true,
        is_hidden_matrix: false,
    }
}

/// The weights after three steps from zero: in `f64`, fused, and in tensor operations.
fn in_every_form(text: &str, rows: &[Vec<f64>]) -> [Vec<f64>; 3] {
    [(rule(text), DType::F64), (rule(text), DType::F32), (rule(text).plain(), DType::F32)].map(
        |(optimizer, dtype)| {
            let last = (0..3).fold(input(rows, dtype), |before, _| {
                let (weight, state) = optimizer.step_together(0.5, vec![before]).remove(0);
                StepInput { weight, state: Some(state), ..input(rows, dtype) }
            });
            last.weight.transpose().into_data().iter().collect()
        },
    )
}

#[test]
fn every_matrix_operation_means_what_it_does_in_pytorch() {
    let g = [vec![3.0, 0.0, 6.0], vec![0.0, -4.0, 0.0]];
    let cases = [
        (
            "w = row_mean(g) + 10*column_mean(g)",
            [18.0, -17.0, 33.0, 13.0 + 2.0 / 3.0, -21.0 - 1.0 / 3.0, 28.0 + 2.0 / 3.0],
        ),
        ("w = g @ transpose(g) @ g / 3", [45.0, 0.0, 90.0, 0.0, -64.0 / 3.0, 0.0]),
        ("w = 2 @ g % 5 + tensor_max(g)", [7.0, 6.0, 8.0, 6.0, 8.0, 6.0]),
        ("w = rows + 10*columns + 100*steps + 1000*(matrix and not hidden_matrix)", [6032.0; 6]),
        ("w = sum(row_mean(g)) + sum(mean(g))", [20.0 / 3.0; 6]),
        (
            "w = matrix_power(g @ transpose(g), -0.5) @ g",
            [0.2f64.sqrt(), 0.0, 0.8f64.sqrt(), 0.0, -1.0, 0.0],
        ),
        ("w = eigenvectors(-g @ transpose(g)) @ g", [0.0, -4.0, 0.0, 3.0, 0.0, 6.0]),
        ("w = transpose(qr(transpose(g)))", [0.2f64.sqrt(), 0.0, 0.8f64.sqrt(), 0.0, -1.0, 0.0]),
        (
            "w = sort_columns(sort_rows(g, -row_mean(g)), column_mean(g))",
            [0.0, 0.0, -4.0, 6.0, 3.0, 0.0],
        ),
        (
            "state r\nif t == 1\nr = 1\nelse if t == 2\nr += row_mean(g)\nelse\nw = r + 0*g\nend",
            [4.0, 4.0, 4.0, -1.0 / 3.0, -1.0 / 3.0, -1.0 / 3.0],
        ),
        // A file's own names come first, and the new words are still free as names.
        (
            "settings rows = 7\nend = 1\nif = 2\nend += if\nnot = rows\nw = not - end + 0*row_mean(g)*g",
            [4.0; 6],
        ),
    ];
    for (text, wanted) in cases {
        for found in in_every_form(text, &g) {
            assert!(distance(&found, &wanted) < 2e-5, "{text}: {found:?}");
        }
    }
}

#[test]
fn decompositions_take_tiny_rank_deficient_and_broken_matrices() {
    let mut random = Random::default();
    for (side, rank, size) in [(1, 1, 1.0), (2, 1, 1e-15), (40, 3, 1.0), (150, 1, 1e9), (9, 2, 0.0)]
    {
        let g = Vec::from_iter(
            (0..side).map(|_| Vec::from_iter((0..rank).map(|_| size * random.normal()))),
        );
        for basis in ["eigenvectors", "qr"] {
            let text = format!("Q = {basis}(g @ transpose(g))\nw = transpose(Q) @ Q @ (1 + 0*g)");
            assert!(
                in_every_form(&text, &g).concat().iter().all(|own| (own - 1.0).abs() < 1e-4),
                "{basis} of {side}"
            );
        }
        assert!(
            in_every_form("w = matrix_power(g @ transpose(g), -0.25) @ g", &g)
                .concat()
                .iter()
                .all(|own| own.is_finite())
        );
    }
    for call in ["eigenvectors(g)", "qr(g)", "matrix_power(g, 2)", "tensor_max(g)"] {
        let found = in_every_form(&format!("w = {call}"), &[vec![1.0, f64::NAN], vec![2.0, 3.0]]);
        assert!(found.concat().iter().all(|own| own.is_nan()), "{call}");
    }
}

#[test]
fn a_power_of_a_matrix_with_equal_columns_is_right_along_and_across_them() {
    // Its eigenvalues are 4, along [1, 1, 0], and 9 and 0.
    let g = [vec![2.0, 2.0, 0.0], vec![2.0, 2.0, 0.0], vec![0.0, 0.0, 9.0]];
    let across = 9e-6f64.powf(-0.5) / 2.0;
    let wanted =
        [0.25 + across, 0.25 - across, 0.0, 0.25 - across, 0.25 + across, 0.0, 0.0, 0.0, 1.0 / 3.0];
    for found in in_every_form("w = matrix_power(g, -0.5)", &g) {
        assert!(distance(&found, &wanted) < 1e-4, "{found:?}");
    }
}

fn expression(random: &mut Random, depth: usize) -> String {
    let leaves = ["g", "w", "m", "r", "t", "rows", "0.5"];
    let forms = [
        "(_ + _)",
        "_ * _",
        "tanh(_)",
        "row_mean(_)",
        "column_mean(_)",
        "mean(_)",
        "tensor_max(_)^0",
        "tanh(model_sum(_))",
        "where(t > 1, _, _)",
        "where(g > 0, _, _)",
        "tanh((g + _) @ transpose(g * _) @ g)",
        "transpose(transpose(_) + transpose(g))",
        "orthogonal(g + tanh(_)/9)",
    ];
    let form = if depth == 0 {
        leaves[random.below(leaves.len())]
    } else {
        forms[random.below(forms.len())]
    };
    form.replace("_m", "§")
        .replace("l_s", "¶")
        .split('_')
        .map(String::from)
        .reduce(|text, part| {
            let depth = random.below(depth);
            text + &expression(random, depth) + &part
        })
        .unwrap()
        .replace('§', "_m")
        .replace('¶', "l_s")
}

#[test]
fn random_matrix_rules_agree_in_every_form() {
    let mut random = Random::default();
    for _ in 0..400 {
        let [rows, columns] = [(); 2].map(|_| [1, 2, 3, 19][random.below(4)]);
        let g = Vec::from_iter(
            (0..rows).map(|_| Vec::from_iter((0..columns).map(|_| random.normal() / 3.0))),
        );
        let [a, r, m] = [(); 3].map(|_| expression(&mut random, 3));
        let text = format!(
            "state m, r\nu = {a}\nr = tanh(row_mean({r}))\nv = tanh({m})\nif t % 2\nm = v\nw -= u\nend"
        );
        let [exact, fused, plain] = in_every_form(&text, &g);
        let bound = 1e-4 * (1.0 + distance(&exact, &vec![0.0; exact.len()]));
        assert!(
            distance(&fused, &exact) < bound && distance(&plain, &exact) < bound,
            "{text} on {rows}×{columns}"
        );
    }
}

#[test]
fn shapes_are_checked_in_every_branch_that_a_step_can_take() {
    let role = Role { shape: [50, 784], is_matrix: true, is_hidden_matrix: true };
    for (text, message) in [
        (
            "w -= g\nif t == 500\nw -= g @ g\nend",
            "line 3: for l1.weight, which is 50×784, it has 50×784 and 50×784, but @ needs",
        ),
        (
            "w -= g + transpose(g)",
            "line 1: for l1.weight, which is 50×784, it has 50×784 and 784×50",
        ),
        (
            "w = g @ transpose(g)",
            "line 1: for l1.weight, which is 50×784, w is 50×784, but it is given 50×50",
        ),
        ("w -= eigenvectors(g)", "need a square matrix"),
    ] {
        let found = rule(text).sizes(role, "l1.weight").unwrap_err().to_string();
        assert!(found.contains(message), "{found}");
    }
    assert!(rule("if rows == columns\nw -= g @ g\nend").sizes(role, "w").is_ok());
    let soap = "soap".parse::<Spec>().unwrap().optimizer().sizes(role, "w").unwrap();
    assert_eq!(soap, [2.0 * (50.0 * 784.0 + 50.0 * 50.0 + 784.0 * 784.0), 784.0 * 784.0]);
}

#[test]
fn a_watch_line_gives_its_mean_where_it_is_reached() {
    let optimizer =
        rule("watch top = tensor_max(g)\nif matrix\nwatch g\nelse\nwatch lr\nend\nw -= g");
    let [found] = &optimizer.watch(0.5, vec![input(&[vec![1.0, 4.0]], DType::F32)])[..] else {
        panic!()
    };
    assert!(found[..2] == [4.0, 2.5] && found[2].is_nan());
    assert_eq!(optimizer.watched_names(), ["top", "g", "lr"]);
}

#[test]
fn a_convolutions_weight_has_one_row_for_each_filter() {
    let optimizer = rule("state r\nr += row_mean(g)\nw = r + 0*g");
    let grad = Tensor::<4>::from_data([[[[1.0, 3.0]]], [[[5.0, 9.0]]]], &Device::flex());
    let (weight, state) = optimizer.step(0.1, grad.zeros_like(), grad.clone(), None);
    let (weight, _) = optimizer.step(0.1, weight, grad, state);
    assert_eq!(Vec::from_iter(weight.into_data().iter::<f32>()), [4.0, 4.0, 14.0, 14.0]);
}
