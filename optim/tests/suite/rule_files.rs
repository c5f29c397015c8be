//! Rules written as text. The examples are held to their oracles in `optimizers.rs`.

use crate::support::distance;
use burn::optim::Optimizer;
use burn::tensor::{Device, Tensor};

use crate::support::Random;
use gradrace_optim::{Formula, Role, Scale, Spec, Step};

const LION: &str = "# Chen et al. (2023)
settings lr = 0.0001, beta1 = 0.9, beta2 = 0.99
tune beta1 = 0.8..0.99
state m
w = w - lr * sign(beta1*m + (1 - beta1)*g)
m = beta2*m + (1 - beta2)*g
";

const EVERY_OPERATION: &str = "state m
m = abs(g) + sign(g) + sqrt(g) + exp(g) + ln(g) + log2(g) + sin(g) + cos(g) + tan(g) + asin(g) - -g
m += acos(g) * atan(g) / sinh(g)^cosh(g) + tanh(g) + relu(g) + min(g, t) + max(g, lr) + clamp(g, 0, 1)
w = where(m < 0, sum(m), mean(m)) + (m <= 1) + (m == 2) + (m != 3) + norm(m) + model_sum(m)";

fn rule(text: &str) -> Spec {
    Spec::of_rule_text("mine.rule", text).unwrap_or_else(|error| panic!("{error}"))
}

/// The weights after two steps in `f64`, on lanes and in tensor operations.
fn in_every_form(spec: &Spec, weights: [f64; 3], grads: [f64; 3]) -> [Vec<f64>; 3] {
    let (fused, mut exact) = (spec.optimizer(), weights.to_vec());
    let mut states = vec![0.0; 3 * fused.state_count()];
    for t in [1.0, 2.0] {
        fused.step_f64(Step { lr: 0.5, t }, &mut exact, &grads, &mut states);
    }
    let [lanes, plain] = [fused.clone(), fused.plain()].map(|optimizer| {
        let tensor = |values| Tensor::<1>::from_data(values, &Device::flex());
        let (weight, state) = optimizer.step(0.5, tensor(weights), tensor(grads), None);
        optimizer.step(0.5, weight, tensor(grads), state).0.into_data().iter().collect()
    });
    [exact, lanes, plain]
}

#[test]
fn every_operation_means_the_same_in_every_form() {
    type Meaning = fn(f64) -> f64;
    let cases: &[(&str, Meaning)] = &[
        ("-g^2 + 2^-1 + 2**t", |g| -(g * g) + 4.5),
        ("g^3 + g^0 + (g - 1)^-2 + abs(g)^1.75", |g| {
            g.powi(3) + 1.0 + (g - 1.0).powi(-2) + g.abs().powf(1.75)
        }),
        ("abs(g)^0.3 + 2^g + (g + 1)^t", |g| g.abs().powf(0.3) + g.exp2() + (g + 1.0).powi(2)),
        ("sign(g) + relu(g) + √(g + 1)", |g| {
            f64::from(g > 0.0) * (1.0 + g) - f64::from(g < 0.0) + (g + 1.0).sqrt()
        }),
        ("exp(g) + ln(g + 1) + log2(g + 2) - log10(g + 3)", |g| {
            g.exp() + g.ln_1p() + (g + 2.0).log2() - (g + 3.0).log10()
        }),
        ("sin(g) + 2*cos(g) + 3*tan(g)", |g| g.sin() + 2.0 * g.cos() + 3.0 * g.tan()),
        ("asin(g) + 2*acos(g) + 3*atan(g)", |g| g.asin() + 2.0 * g.acos() + 3.0 * g.atan()),
        ("sinh(g) + 2*cosh(g) + 3*tanh(100*g)", |g| {
            g.sinh() + 2.0 * g.cosh() + 3.0 * (100.0 * g).tanh()
        }),
        ("(g < 0) + 2*(g <= 0) + 4*(g > 0) + 8*(g ≥ 0)", |g| {
            if g < 0.0 {
                3.0
            } else if g > 0.0 {
                12.0
            } else {
                10.0
            }
        }),
        ("(g == 0) + 2*(g != 0)", |g| if g == 0.0 { 1.0 } else { 2.0 }),
        ("min(g, 0.1) + 2*max(0.1, g) + clamp(g, -0.2, 0.3)", |g| {
            g.min(0.1) + 2.0 * g.max(0.1) + g.clamp(-0.2, 0.3)
        }),
        (
            "where(g, 1/g, 7) + where(t > 1, lr, ln(-1))",
            |g| if g == 0.0 { 7.5 } else { 1.0 / g + 0.5 },
        ),
        ("sum(g) + 3*mean(g + 1) + norm(g)^2 + sum(1)", |_| 0.25 + 3.25 + 0.8125 + 3.0),
        ("g / model_sum(abs(g - mean(g)))", |g| g / (4.0 / 3.0)),
    ];
    let grads = [-0.5, 0.0, 0.75];
    for (expression, meaning) in cases {
        for found in in_every_form(&rule(&format!("w = {expression}")), [0.0; 3], grads) {
            assert!(distance(&found, &grads.map(meaning)) < 4e-6, "{expression}: {found:?}");
        }
    }
}

#[test]
fn lines_run_in_order_and_states_last_from_step_to_step() {
    // The first step swaps a = 1 and b = 0. The second makes a = 1 and b = 1.
    let swapping = rule(
        "state a b\na += 1\nold = a\na = b\nb = old\ng *= 2\nlr = 4*lr\nw -= lr*g + 10*a + 100*b",
    );
    for found in in_every_form(&swapping, [0.0; 3], [0.0, 1.0, 2.0]) {
        assert_eq!(found, [-210.0, -218.0, -226.0]);
    }
}

#[test]
fn files_are_read_as_editors_save_them_and_papers_print_them() {
    let folder = tempfile::tempdir().unwrap();
    let windows = LION.replace('\n', "\r\n");
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{windows}").encode_utf16().flat_map(unit).collect()
    };
    let printed = LION.replace(" - ", " − ").replace('*', "·").replace("\nw =", "\n\tw ←");
    for (name, bytes) in [
        ("bom.rule", format!("\u{feff}{windows}").into_bytes()),
        ("little.rule", utf16(u16::to_le_bytes)),
        ("big.RULE", utf16(u16::to_be_bytes)),
        ("latin-1.rule", [b"# Sch\xf6n\r", LION.as_bytes()].concat()),
        ("with spaces, and a comma.rule", printed.into_bytes()),
    ] {
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        let text = format!("{}:beta1=0.5", path.display());
        assert_eq!(text.parse::<Spec>().unwrap(), rule(LION).with("beta1", "0.5").unwrap());
    }
    let on_a_drive = Spec::of_rule_text(r"C:\Users\me\lion.rule:lr=0.5", LION).unwrap();
    assert_eq!((on_a_drive.name(), on_a_drive.lr()), ("lion.rule", 0.5));
    assert_eq!(on_a_drive.with_lr(2.0).unwrap().to_string(), r"C:\Users\me\lion.rule:lr=2");
    rule("settings β₁ = 0.9\nstate m\nm = β₁*m + g²\nm̂ = m / (1 − β₁^t)\nw = w − lr*g/√m̂");
}

#[test]
fn a_rule_is_known_by_what_it_computes_and_not_by_its_file() {
    let elsewhere =
        Spec::of_rule_text("other/mine.rule", &LION.replace("Chen", "Someone")).unwrap();
    assert_eq!((&elsewhere, elsewhere.file_name()), (&rule(LION), rule(LION).file_name()));
    for edited in [LION.replace("sign", "tanh"), LION.replace("= 0.9,", "= 0.8,")] {
        assert_ne!(rule(&edited), rule(LION));
        assert_ne!(rule(&edited).file_name(), rule(LION).file_name());
    }
    assert_eq!(Spec::restore(rule(LION).stored()).unwrap(), rule(LION), "there is no mine.rule");
}

#[test]
fn tune_lines_give_the_ranges() {
    let ranges =
        rule(&format!("{LION}settings a = 0, b = 1\ntune a = -1..1, b = 0.001..0.1")).ranges();
    let ranges: Vec<_> = ranges.iter().map(|own| (&*own.key, own.high, own.scale)).collect();
    let (rate, share) = (("lr", 0.001, Scale::Log), ("beta1", 0.99, Scale::Share));
    assert_eq!(ranges, [rate, share, ("a", 1.0, Scale::Linear), ("b", 0.1, Scale::Log)]);
}

#[test]
fn a_mistake_gets_its_line_its_name_and_the_way_out() {
    let changed = |from: &str, to: &str| LION.replacen(from, to, 1);
    for (text, message) in [
        (
            changed("beta2*m", "beta3*m"),
            "line 6: `beta3` is not a setting or a state; there are lr, beta1, beta2 and m",
        ),
        (
            "v = v + g\nw = w - v".into(),
            "line 1: `v` is not a setting or a state; there are lr; to keep it from step to step, add the line: state v",
        ),
        (changed("sign", "sgn"), "line 5: `sgn` is unknown; the functions are abs, sign"),
        (changed("beta1*m", "beta1 m"), "line 5: an operator is missing before `m"),
        (changed("*g)", "*g"), "line 5: a `(` is never closed"),
        (changed("*g)", "*|g|)"), "line 5: write |x| as abs(x)"),
        (changed("\nm =", "\nn ="), "line 4: no line changes the state `m`"),
        (changed("\nw =", "\nW ="), "mine.rule: no line changes the weight"),
        (changed("state m", "state m = 0"), "line 4: a state always starts at 0"),
        (changed("state m", "state m, beta1"), "line 4: `beta1` is declared twice"),
        (changed("state m", "state m, g"), "line 4: `g` is a built-in name"),
        (changed("state m", "stat m"), "line 4: `stat m` is not name = expression"),
        (changed("state m", "state m\nt = t + 1"), "line 5: t counts the steps by itself"),
        (changed("0.9,", "0,9,"), "line 2: `9` is not name = number"),
        (changed("0.9,", "0.9"), "line 2: `0.9 beta2 = 0.99` is not a number"),
        (
            changed("tune beta1", "tune beta"),
            "line 3: `beta` is not a setting; there are lr, beta1 and beta2",
        ),
        (changed("0.8..0.99", "0.99..0.8"), "line 3: the range of `beta1` must go from a lower"),
        (changed("0.8..0.99", "0.8-0.99"), "line 3: `beta1 = 0.8-0.99` is not name = low..high"),
        (format!("w = {}g", "-(".repeat(900)), "line 1: it is nested deeper than"),
        (format!("w = {}g", "g+".repeat(5000)), "line 1: it is longer than"),
        ("w = w + g\n".repeat(6000), "line 501: the rule has more than the limit of 500"),
        ("w = mean(w)\n".repeat(20), "line 17: the rule has more than the limit of 16"),
        ("#".repeat(100_000), "larger than the limit"),
        (String::new(), "no line changes the weight"),
        ("if t > 1\nw -= g".into(), "line 1: this `if` has no `end`"),
        ("w -= g\nend".into(), "line 2: this `end` has no `if`"),
        ("if t\nelse\nelse".into(), "line 3: this `else` has no `if`"),
        ("if norm(g) > 1\nw -= g\nend".into(), "line 1: an `if` cannot depend on weights"),
        ("if matrix\nu = g\nend\nw -= u".into(), "line 4: `u` is set on only one side"),
        ("if matrix\nw -= model_sum(g)\nend".into(), "line 2: model_sum needs every parameter"),
        ("if t\n".repeat(99), "line 13: the rule has more than the limit of 12"),
        ("watch g\nwatch g".into(), "line 2: `g` is watched twice"),
        ("w = matrix_power(g)".into(), "line 1: matrix_power takes 2 arguments"),
    ] {
        let found = Spec::of_rule_text("mine.rule", &text).unwrap_err().to_string();
        assert!(found.starts_with("mine.rule") && found.contains(message), "{found}");
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::File::create(folder.path().join("huge.rule")).unwrap().set_len(1 << 32).unwrap();
    for (name, message) in
        [("huge.rule", "huge.rule: it is larger than"), ("absent.rule:lr=1", "absent.rule: ")]
    {
        let found = folder.path().join(name).to_str().unwrap().parse::<Spec>().unwrap_err();
        assert!(found.to_string().contains(message), "{found}");
    }
}

/// Stored runs are named and known by these.
#[test]
fn fingerprints_stay_as_they_were_released() {
    let text =
        "settings lr = 0.02, beta = 0.8\nstate m\nm = beta*m + (1 - beta)*g\nw = w - lr*sign(m)";
    let spec = Spec::of_rule_text("signum.rule", text).unwrap();
    assert_eq!(spec.file_name(), "signum.rule_1cf160df");
    assert_eq!(rule(EVERY_OPERATION).file_name(), "mine.rule_1f17f8df");
}

fn expression(random: &mut Random, depth: usize) -> String {
    let mut pick = |options: &[&'static str]| options[random.below(options.len())];
    let leaves = ["g", "w", "m", "t", "lr", "b", "2", "0.5", "1"];
    let forms = [
        "(_ + _)",
        "(_ - _)",
        "_ * _",
        "_ / (2 + abs(_))",
        "-tanh(_)^2",
        "mean(_)",
        "sin(norm(_))",
        "max(_, _)",
        "where(t > 1, _, _)",
    ];
    let form = if depth == 0 { pick(&leaves) } else { pick(&forms) };
    let mut parts = form.split('_');
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |text, part| {
        let depth = random.below(depth);
        text + &expression(random, depth) + part
    })
}

#[test]
fn random_rules_agree_in_every_form() {
    let mut random = Random::default();
    for _ in 0..400 {
        let [a, m, w] = [(); 3].map(|_| expression(&mut random, 4));
        let text = format!("settings b = 1\nstate m\ng = sin({a})\nm = sin({m})\nw = {w}");
        let [exact, lanes, plain] = in_every_form(&rule(&text), [0.3, -0.8, 1.1], [0.9, 0.2, -0.4]);
        let bound = 1e-4 * (1.0 + distance(&exact, &[0.0; 3]));
        assert!(distance(&lanes, &exact) < bound && distance(&plain, &exact) < bound, "{text}");
    }
}

#[test]
fn no_text_makes_the_parsers_panic() {
    let pieces = "settings state tune lr w g t m x y mean( max( where( ( ) , = == .. . : # e 1e999 1e- 0 7 - + * ** / ^ < ² √ ← − π \u{302} \u{feff} \0 İ \n \r \t .rule name= if else end watch @ % and not rows qr( transpose( true";
    let pieces: Vec<&str> = pieces.split(' ').chain([" ", ""]).collect();
    let (mut random, mut accepted) = (Random::default(), [0; 3]);
    let soap = "soap".parse::<Spec>().unwrap().text().unwrap();
    for _ in 0..20_000 {
        let mut spoiled = |text: &str| {
            let mut letters: Vec<char> = text.chars().collect();
            for _ in 0..1 + random.below(3) {
                let start = random.below(letters.len() + 1);
                let end = letters.len().min(start + random.below(4));
                letters.splice(start..end, pieces[random.below(pieces.len())].chars());
            }
            String::from_iter(letters)
        };
        let soap = Spec::of_rule_text("mine.rule", &spoiled(&soap));
        if let Some(optimizer) = soap
            .ok()
            .filter(|spec| spec.to_pytorch().is_some())
            .map(|spec| spec.optimizer().with_steps(2))
        {
            let role = Role { shape: [2, 3], is_matrix: true, is_hidden_matrix: true };
            let ones = || Tensor::<2>::ones([3, 2], &Device::flex());
            if optimizer.sizes(role, "w").is_ok() {
                let (weight, state) = optimizer.step(0.1, ones(), ones(), None);
                optimizer.step(0.1, weight, ones(), state);
            }
        }
        match Spec::of_rule_text("mine.rule", &spoiled(LION)) {
            Ok(spec) => {
                accepted[0] +=
                    spec.optimizer().formula(Step { lr: 1.0, t: 1.0 }).program.outputs.len().min(1)
            }
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
        }
        accepted[1] += usize::from(
            Formula::of_function(&spoiled("max(1-x, 2)^2 + 1e2*(y-x^2)"), &["x", "y"]).is_ok(),
        );
        if let Ok(spec) = Spec::of_rule_text(&spoiled("a:b.rule:beta1=0.5,name=x"), LION) {
            assert_eq!(spec.with_lr(2.0).unwrap().lr(), 2.0);
            accepted[2] += 1;
        }
    }
    assert!(accepted.iter().all(|count| (200..19_000).contains(count)), "{accepted:?}");
}
