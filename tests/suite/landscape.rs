//! `gradrace landscape`. `landscapes.json` has PyTorch's points, in float64.

use crate::report::assert_is_svg;
use crate::support::example_rule;
use crate::support::{Scratch, distance, fixture, numbers, read_json};
use gradrace::landscape::{Function, Objective, PRESETS, Path, Preset, Race, Regression, View};
use gradrace::optim::Spec;

fn race(function: &str, start: &[f64], optims: &[&str]) -> (Race, Vec<Path>) {
    let runs = optims.iter().map(|spec| (spec.parse().unwrap(), 200)).collect();
    let race =
        Race { start: start.to_vec(), runs, ..Race::over(function.parse().unwrap()).unwrap() };
    let paths = race.run().unwrap();
    (race, paths)
}

#[test]
fn presets_follow_pytorchs_paths() {
    let fixture = read_json(fixture("landscapes.json"));
    for name in PRESETS.iter().map(|preset| preset.name).filter(|&name| name != "regression") {
        let preset = &fixture[name];
        let (paths, runs) = (
            Preset::named(name).unwrap().race().unwrap().run().unwrap(),
            preset["runs"].as_array().unwrap(),
        );
        assert_eq!(paths.len(), runs.len());
        for (path, run) in paths.iter().zip(runs) {
            let last = path.points.len() - 1;
            assert!(run["optim"] == path.optim.to_string() && run["steps"] == last);
            let checks = [("step_1", 1, 1e-9), ("step_20", 20, 1e-9), ("last", last, 1e-6)];
            for (key, step, tolerance) in
                &checks[..if run["last_is_stable"] == true { 3 } else { 2 }]
            {
                let wanted = numbers(&run[key]);
                assert!(
                    distance(&path.points[*step][..wanted.len()], &wanted) < *tolerance,
                    "{name}, {}, {key}",
                    path.optim
                );
            }
        }
    }
}

#[test]
fn presets_show_what_they_say() {
    // For each run, the first step within 0.5 of a minimum (0 if none), and how it ends: `=` within
    // 0.009 of one, `~` shaking by over 0.1 a step, and `.` neither.
    for (name, arrivals, endings) in [
        ("cosine", &[94, 19, 1786][..], "==="),
        ("cubic", &[37, 91, 98], "==="),
        ("beale", &[0, 77, 38], ".~="),
        ("beale-steep", &[0, 125, 859], ".~."),
        ("beale-smooth", &[0, 400, 994], ".~."),
        ("beale-long", &[0, 729, 994], "..."),
        ("camel", &[3, 9, 2], "=~="),
        ("camel-trap", &[0, 0, 0], "..."),
        ("camel-escape", &[0, 0, 5], ".~="),
        ("bukin", &[0, 0, 0], "..."),
        ("rosenbrock", &[1390, 0, 828, 553], "...="),
        ("saddle", &[0, 100, 63, 78, 35], ".==.="),
    ] {
        let race = Preset::named(name).unwrap().race().unwrap();
        let within = |reach: f64, point: &[f64; 2]| {
            race.minima.iter().any(|minimum| distance(minimum, point) < reach)
        };
        let outcome = |Path { points, .. }: &Path| {
            let ending = match points.last_chunk().unwrap() {
                [_, last] if within(0.009, last) => '=',
                [before, last] if distance(before, last) > 0.1 => '~',
                _ => '.',
            };
            (points.iter().position(|point| within(0.5, point)).unwrap_or(0), ending)
        };
        let found: (Vec<_>, String) = race.run().unwrap().iter().map(outcome).unzip();
        assert_eq!(found, (arrivals.into(), endings.into()), "{name}");
    }
}

#[test]
fn every_rule_and_rule_file_that_needs_no_matrix_descends_a_bowl() {
    let files = ["lion.rule", "adabelief.rule", "lamb.rule", "cautious_adam.rule"];
    for name in Spec::names().take_while(|&name| name != "muon").chain(files) {
        let keys = match name {
            "adadelta" => "eps=0.001",
            "prodigy" => "lr=1",
            "radam" | "adagrad" => "lr=0.2",
            _ => "lr=0.03",
        };
        let spec = example_rule(&format!("{name}:{keys}"));
        let end = race("(x-1)^2 + 2*(y-1)^2", &[2.0, -0.5], &[&spec]).1[0].end();
        assert!(distance(&end, &[1.0, 1.0]) < 0.2, "{name} ends at {end:?}");
    }
}

#[test]
fn schedule_frees_path_is_its_average() {
    // With a steady gradient z moves by lr a step, so its mean over t steps is at lr·(t + 1) / 2.
    let end = race("-x", &[0.0], &["schedulefree:lr=0.01,eps=0"]).1[0].end();
    assert!((end[0] - 0.01 * 201.0 / 2.0).abs() < 1e-12, "{end:?}");
}

#[test]
fn every_preset_is_listed_and_draws_its_pictures_with_its_minima_in_view() {
    let scratch = Scratch::new();
    let listing = Vec::from_iter(scratch.ok("landscape").stdout.split_whitespace()).join(" ");
    for preset in PRESETS {
        assert!(listing.contains(preset.shows));
        scratch.ok(&format!("landscape {} --out out", preset.name));
        ["out/paths.svg", "out/loss.svg"]
            .iter()
            .for_each(|file| assert_is_svg(&scratch.text(file)));
        let gif = scratch.bytes("out/race.gif");
        let frames = gif::DecodeOptions::new()
            .read_info(&gif[..])
            .unwrap()
            .into_iter()
            .map(Result::unwrap)
            .count();
        assert!(
            frames > 30 && gif.len() < 3_000_000,
            "{}: {frames} frames, {} bytes",
            preset.name,
            gif.len()
        );

        let race = preset.race().unwrap();
        let view = View::fit(&race, &race.run().unwrap());
        for &[x, y] in &race.minima {
            assert!(
                view.x[0] < x
                    && x < view.x[1]
                    && view.y.is_none_or(|[low, high]| low < y && y < high),
                "{}",
                preset.name
            );
            let nearby = [[1e-4, 0.0], [-1e-4, 0.0], [0.0, 1e-4], [0.0, -1e-4]]
                .map(|[dx, dy]| race.objective.value([x + dx, y + dy]));
            assert!(
                nearby.iter().all(|&value| value >= race.objective.value([x, y])),
                "{}'s minimum is none",
                preset.name
            );
        }
    }
    assert_is_svg(&scratch.text("out/fit.svg"));
}

#[test]
fn regression_needs_suitable_settings_to_reach_the_best_fit() {
    let mut race = Preset::named("regression").unwrap().race().unwrap();
    let Objective::Regression(data) = race.objective.clone() else { panic!() };
    let direct = |[slope, intercept]: [f64; 2]| {
        data.samples.iter().map(|[x, y]| (slope * x + intercept - y).powi(2)).sum::<f64>() / 1000.0
    };
    assert!((data.loss([13.0, -15.0]) / direct([13.0, -15.0]) - 1.0).abs() < 1e-12);
    assert!(
        distance(&data.best, &[3.0, -10.0]) < 0.7 && (direct(data.best).sqrt() - 5.0).abs() < 0.3
    );

    let misses = |race: &Race| {
        race.run().unwrap().iter().map(|path| distance(&path.end(), &data.best)).collect::<Vec<_>>()
    };
    let excess = |path: &Path| data.loss(path.end()) / data.loss(data.best) - 1.0;
    let [adagrad, adadelta, adam] = race.run().unwrap().iter().map(excess).collect::<Vec<_>>()[..]
    else {
        panic!()
    };
    assert!(adam < 0.05 && adagrad > 0.3 && adadelta > 0.3, "{adagrad} {adadelta} {adam}");
    race.runs = ["adagrad:lr=3", "adadelta:eps=1e-4", "adam:lr=0.02"]
        .map(|spec| (spec.parse().unwrap(), 11_000))
        .into();
    assert!(misses(&race).iter().all(|&miss| miss < 1.0), "{:?}", misses(&race));

    race.objective = Objective::Regression(Regression::new(0, 1000));
    race.runs = vec![("sgd:lr=0.02".parse().unwrap(), 3000)];
    assert!(misses(&race)[0] < 1e-9, "batch descent has no noise");
}

#[test]
fn functions_read_as_in_mathematics() {
    let (x, y) = (1.5f64, -0.5f64);
    for (text, value) in [
        ("-x^2", -(x * x)),
        ("-x**2 + 2^-x^2", -(x * x) + 2f64.powf(-(x * x))),
        ("x^3^2", x.powi(9)),
        ("x/y/2*3 - x - y + 1e-3", x / y / 2.0 * 3.0 - x - y + 1e-3),
        ("x - -y*-2 + y^2", x + y * -2.0 + y * y),
        ("-sin(X)^2 + PI*e", -x.sin().powi(2) + std::f64::consts::PI * std::f64::consts::E),
        ("2*max(x - 3, y + 0)^2 - min(x,y)", 2.0 * y * y - y),
        ("exp(-y) + sinh(y) + log10(x) + log(x)", (-y).exp() + y.sinh() + x.log10() + x.ln()),
        ("y", y),
    ] {
        assert!((text.parse::<Function>().unwrap().at([x, y]).0 - value).abs() < 1e-12, "{text}");
    }
}

#[test]
fn gradients_equal_finite_differences_and_are_zero_at_kinks() {
    let unary = "abs relu sqrt exp ln log log2 log10 sin cos tan asin acos atan sinh cosh tanh"
        .split(' ')
        .map(|name| format!("{name}(x*y)"));
    for text in unary.chain(
        [
            "x^y",
            "x/y",
            "where(x > y, x*y, x) + sign(x)*clamp(y, 0, 1)",
            "(-x)^3-y",
            "max(x,y)",
            "min(x,y)",
        ]
        .map(String::from),
    ) {
        let function: Function = text.parse().unwrap();
        let slope = |dx: f64, dy: f64| {
            (function.at([0.8 + dx, 0.6 + dy]).0 - function.at([0.8 - dx, 0.6 - dy]).0) / 2e-6
        };
        assert!(
            distance(&function.at([0.8, 0.6]).1, &[slope(1e-6, 0.0), slope(0.0, 1e-6)]) < 1e-8,
            "{text}"
        );
    }
    for (text, gradient) in [
        ("abs(x)", 0.0),
        ("relu(x)", 0.0),
        ("sqrt(abs(x))", 0.0),
        ("sqrt(x^2+y^2)", 0.0),
        ("abs(x)+3*x", 3.0),
    ] {
        assert_eq!(text.parse::<Function>().unwrap().at([0.0, 0.0]).1, [gradient, 0.0], "{text}");
    }
}

#[test]
fn typos_and_absurd_requests_say_what_is_wrong() {
    let scratch = Scratch::new();
    let (nested, long) = ("(".repeat(500) + "x" + &")".repeat(500), "x+".repeat(5000) + "x");
    for (function, cause) in [
        ("2x", "write products with *"),
        ("xy", "`xy` is unknown"),
        ("sine(x)", "`sine` is unknown"),
        ("sin x", "needs brackets"),
        ("(x+1", "never closed"),
        ("x+1)", "no `(`"),
        ("x^", "it ends where"),
        ("x*/y", "missing before"),
        ("x;y", "out of place"),
        ("max(x)", "takes 2"),
        ("1.2.3*x", "not a number"),
        ("mean(x)", "`mean` is unknown"),
        ("3", "neither x nor y"),
        ("x*y", "--start must be X,Y"),
        ("ln(x-2)", "no finite value"),
        (&nested, "nested deeper"),
        (&long, "longer than"),
    ] {
        scratch.fails(&format!("landscape --function '{function}' --start 1"), 2, cause);
    }
    for (words, cause) in [
        ("bealle", "no preset"),
        ("beale --steps 99999999999", "steps"),
        ("beale --optim adam --optim muon", "muon needs a matrix"),
        ("beale --range 1,0", "XMIN"),
        ("beale --batch-size 3", "regression"),
    ] {
        scratch.fails(&format!("landscape {words}"), 2, cause);
    }
    assert!(!scratch.path("landscapes").exists());
}

#[test]
fn a_path_that_diverges_stops_alone_and_does_not_flatten_the_view() {
    let (quartic, paths) = race("x^4+y^4", &[2.0, 1.0], &["sgd:lr=1", "adam:lr=0.1"]);
    assert_eq!([paths[0].diverged_at, paths[1].diverged_at], [Some(paths[0].points.len()), None]);
    let (saddle, runaway) = race("x^2-y^2", &[2.0, 0.1], &["sgd:lr=0.1", "adam:lr=0.01"]);
    assert!(runaway[0].end()[1] > 1e10);
    for view in [View::fit(&quartic, &paths), View::fit(&saddle, &runaway)] {
        assert!(view.x[1] - view.x[0] < 10.0 && view.y.unwrap()[1] < 10.0, "{view:?}");
    }
    assert_eq!(race("sqrt(x)", &[1.0], &["sgd:lr=1"]).1[0].diverged_at, Some(2));

    let scratch = Scratch::new();
    for words in [
        "--function -x^4 --start -1 --optim sgd",
        "--function 1/x --start 1e-100 --optim sgd:lr=1e300",
        "--function 0*x*y --start 0,0",
        "--function 'ln(x)+y' --start 1,-1",
    ] {
        scratch.ok(&format!("landscape {words} --out out"));
        ["out/paths.svg", "out/loss.svg"]
            .iter()
            .for_each(|file| assert_is_svg(&scratch.text(file)));
    }
}

#[test]
fn flags_override_a_preset() {
    let scratch = Scratch::new();
    scratch.ok("landscape rosenbrock --optim sgd:lr=1e-3,momentum=0 --start -1,0 --steps 1 --range -70,70,-9,9 --out out");
    assert_eq!(
        scratch.text("out/paths.csv").lines().take(2).collect::<Vec<_>>(),
        ["optim,step,x,y,loss", r#""sgd:lr=1e-3,momentum=0",0,-1.0,0.0,104.0"#]
    );
    let last = scratch.table("out/paths.csv").pop().unwrap();
    assert_eq!([&*last["step"], &last["x"], &last["y"]], ["1", "-0.596", "0.2"]);
    assert!(scratch.text("out/paths.svg").contains(">-60<"));
}

#[test]
fn lr_and_vary_set_the_presets_optimizers_and_leave_what_was_typed() {
    let scratch = Scratch::new();
    let labels = |words: &str| {
        let found =
            scratch.ok(&format!("landscape cubic --steps 2 --json {words}")).json().remove(0);
        Vec::from_iter(
            found["endings"]
                .as_array()
                .unwrap()
                .iter()
                .map(|own| own["optim"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(labels("--lr 0.5"), ["sgd:lr=0.5", "rmsprop:lr=0.5", "adam:lr=0.5"]);
    assert_eq!(
        labels("--optim sgd:lr=0.2 --optim adam:name=A --vary lr=1,2 --out a"),
        ["sgd:lr=0.2", "A lr=1", "A lr=2"]
    );
    assert!(scratch.text("a/paths.svg").contains(">A lr=2<"));
    scratch.fails("landscape cubic --vary rho=0.5", 2, "would change nothing");
    scratch.fails("landscape cubic --optim sgd:lr=1 --lr 2", 2, "conflicts");
}

#[test]
fn the_courses_mistakes_do_what_it_says() {
    let late = |preset: &str, keys: &str| {
        let mut race = gradrace::landscape::Preset::named(preset).unwrap().race().unwrap();
        let (right, steps) = race.runs.remove(0);
        race.runs = vec![
            (right, steps),
            (example_rule(&format!("mistakes/late_adagrad.rule:{keys}")).parse().unwrap(), steps),
        ];
        race.run().unwrap()
    };
    let (steep, trap) = (late("beale-steep", "lr=0.1"), late("camel-trap", "lr=0.3"));
    assert!(steep[0].diverged_at.is_none() && steep[1].diverged_at.is_some());
    assert!(trap[0].losses[100] > -0.3 && trap[1].losses[100] < -1.03);
}
