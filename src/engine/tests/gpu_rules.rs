//! Updates in the kernels, against the same optimizers stepped through burn.

use super::gpu_case::Case;
use crate::engine::Report;
use crate::model::Activation::{Sigmoid, Tanh};
use crate::optim::Spec;

#[test]
fn every_rule_equals_itself_stepped_through_burn() {
    let mut case = Case::with_counts(&[9, 6, 3], Tanh, 8, [36, 7, 11]);
    (case.config.settings.epochs, case.config.settings.schedule) =
        (2, "cosine:per=step".parse().unwrap());
    case.config.settings.warmup = "3".parse().unwrap();
    let Some(engine) = case.engine(|bounds| bounds) else { return };
    // Rates at which a few steps move the weights by more than their rounding.
    let spec = |name: &str| match name {
        "adadelta" => name.into(),
        "prodigy" => "prodigy:d0=0.02".into(),
        "muon" => "muon:adam_lr=0.02".into(),
        _ => format!("{name}:lr=0.05"),
    };
    let specs: Vec<String> =
        Spec::names().take_while(|name| *name != "normuon").map(spec).collect();
    let more = [
        "adam:lr=0.05,amsgrad=true,weight_decay=0.1",
        "rmsprop:momentum=0.5,centered=true",
        "adam:lr=0.02",
    ];
    let specs: Vec<&str> = specs.iter().map(String::as_str).chain(more).collect();
    case.assert_equals_plain(&engine, &case.layout(&engine), &case.members(&specs));
}

#[test]
fn rule_files_have_every_function_and_total() {
    let case = Case::new(&[9, 6, 3], Sigmoid, 8);
    let Some(engine) = case.engine(|bounds| bounds) else { return };
    let functions = "settings lr = 0.5, three = 3, two = 2
        state a, b, c, d
        x = tanh(100 * w) / 2 + w / 4
        a = exp(x) + ln(2 + x) + sqrt(abs(x)) + sin(x) + cos(x) + tan(x) + sinh(x) + cosh(x)
        b = 20 + asin(x) + acos(x / 2) + atan(x)
        c = w^three + w^two + abs(w)^0.7 + (0 * w)^two + w^(0 * two)
        d = sign(w) + min(w, g) + 2 * max(w, g) + (w < 0) + 2 * (w >= 0.1) + 4 * (0 * w == 0)
        w = w - lr * g";
    // The second total needs the first. Padding would add to both, and make 0 / 0.
    let totals = "settings lr = 0.1
        centred = g + 1 - mean(g + 1)
        w = w - lr * (g / g) * (g + centred) / norm(centred + 0.5)";
    let members = [functions, totals]
        .map(|text| case.member(&Spec::of_rule_text("own.rule", text).unwrap(), 0));
    case.assert_equals_plain(&engine, &case.layout(&engine), &members);
}

#[test]
fn clipping_dropout_and_muon_work_on_tall_and_wide_layers() {
    let case = Case::new(&[70, 21, 53, 4], Tanh, 30)
        .with(|own| (own.clip_norm, own.dropout, own.trace) = (Some(0.3), 0.25, true));
    let Some(engine) = case.engine(|bounds| bounds) else { return };
    let members = case.members(&["sgd:lr=0.5", "muon:lr=0.05,adam_lr=0.02"]);
    let outcomes = case.assert_equals_plain(&engine, &case.layout(&engine), &members);
    let Report::Trained { trace, .. } = &outcomes[0].reports[0] else { panic!("it diverged") };
    let norm = |of: usize| trace[0].norms.iter().map(|norms| norms[of].powi(2)).sum::<f32>().sqrt();
    assert!(norm(0) > 0.4 && (norm(1) - 0.5 * 0.3).abs() < 1e-5, "{} and {}", norm(0), norm(1));
}
