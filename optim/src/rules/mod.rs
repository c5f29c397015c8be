//! The built-in rules, one to a file.

mod adadelta;
mod adagrad;
mod adam;
mod adamax;
mod adamw;
mod ademamix;
mod lion;
mod muon;
mod nadam;
mod prodigy;
mod radam;
mod rmsprop;
mod schedulefree;
mod sgd;

pub use adadelta::Adadelta;
pub use adagrad::Adagrad;
pub use adam::Adam;
pub use adamax::Adamax;
pub use adamw::AdamW;
pub use ademamix::AdEMAMix;
pub use lion::Lion;
pub use muon::Muon;
pub use nadam::NAdam;
pub use prodigy::Prodigy;
pub use radam::RAdam;
pub use rmsprop::RmsProp;
pub use schedulefree::ScheduleFree;
pub use sgd::Sgd;

use crate::forms::Forms;
use crate::key::Domain;
use crate::rule::{Of, Rule};
use crate::rule_file::RuleFile;
use std::sync::Arc;

/// A rule's name, the rule with its defaults, and its source.
type Named = (&'static str, fn() -> Arc<dyn Forms>, &'static str);

macro_rules! in_rust {
    ($rule:ty, $file:literal) => {
        (<$rule>::NAME, || Arc::new(Of(<$rule>::default())), include_str!($file))
    };
}

macro_rules! in_text {
    ($name:literal) => {
        (
            $name,
            || of_text($name, include_str!(concat!($name, ".rule"))),
            include_str!(concat!($name, ".rule")),
        )
    };
}

/// The rules that a spec can name.
pub(crate) const BUILT_IN: &[Named] = &[
    in_rust!(Sgd, "sgd.rs"),
    in_rust!(Adagrad, "adagrad.rs"),
    in_rust!(RmsProp, "rmsprop.rs"),
    in_rust!(Adadelta, "adadelta.rs"),
    in_rust!(Adam, "adam.rs"),
    in_rust!(AdamW, "adamw.rs"),
    in_rust!(NAdam, "nadam.rs"),
    in_rust!(RAdam, "radam.rs"),
    in_rust!(Adamax, "adamax.rs"),
    in_rust!(Lion, "lion.rs"),
    in_rust!(AdEMAMix, "ademamix.rs"),
    in_rust!(ScheduleFree, "schedulefree.rs"),
    in_rust!(Prodigy, "prodigy.rs"),
    in_rust!(Muon, "muon.rs"),
    in_text!("normuon"),
    in_text!("adafactor"),
    #[cfg(feature = "decompositions")]
    in_text!("shampoo"),
    #[cfg(feature = "decompositions")]
    in_text!("soap"),
];

/// A built-in rule file, whose settings have the limits that a text cannot state.
fn of_text(name: &str, text: &str) -> Arc<dyn Forms> {
    let mut rule = RuleFile::parse(name, text, None).expect("the built-in rules are tested");
    for setting in rule.settings.iter_mut().filter(|own| own.domain == Domain::Finite) {
        setting.domain = match &*setting.name {
            "beta1" | "beta2" | "momentum" => Domain::Share,
            "precondition_frequency" | "d" => Domain::Positive,
            "beta2_decay" => Domain::Finite,
            _ => Domain::NotNegative,
        };
    }
    Arc::new(rule)
}

/// A rule file's text, or of a rule in Rust the equations that head its documentation. Tests hold
/// those equal to its code.
pub(crate) fn equations(source: &str) -> String {
    let Some((before, block)) = source.split_once("/// ```text\n") else { return source.into() };
    let lines =
        block.lines().take_while(|line| *line != "/// ```").map(|line| line.get(4..).unwrap_or(""));
    let about = before
        .lines()
        .filter_map(|line| line.strip_prefix("/// "))
        .map(|line| format!("# {}\n", line.replace("[`", "").replace("`]", "")));
    about.chain(lines.map(|line| format!("{line}\n"))).collect()
}
