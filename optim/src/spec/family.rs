//! What a spec's name stands for, before its keys are set.

use crate::error::{Error, Result};
use crate::forms::{Forms, Step};
use crate::formula::Formula;
use crate::key::Setting;
use crate::rule_file::RuleFile;
use crate::rules::BUILT_IN;
use burn::optim::DynOptimizer;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

pub struct Family {
    pub name: String,
    /// The rate first.
    pub defaults: Vec<Setting>,
    pub code: Code,
    pub origin: Origin,
}

pub enum Code {
    Rule(Arc<dyn Forms>),
    Burn(Arc<dyn DynOptimizer>),
    /// It is in the program that stored the spec.
    Elsewhere,
}

pub enum Origin {
    BuiltIn,
    File { text: String, fingerprint: u64 },
    Custom { fingerprint: String },
}

impl Family {
    pub fn built_in(name: &str) -> Result<Self> {
        let Some((name, rule, _)) = BUILT_IN.iter().find(|own| own.0.eq_ignore_ascii_case(name))
        else {
            let known = BUILT_IN.iter().map(|own| own.0).collect();
            return Err(Error::UnknownOptimizer { name: name.into(), known });
        };
        Ok(Self::of_rule(name, rule(), Origin::BuiltIn))
    }

    pub fn of_file(path: &str, text: String) -> Result<Self> {
        let rule = RuleFile::parse(path, &text, None)?;
        let settings = rule.settings().into_iter().map(|setting| setting.name);
        let names: Vec<String> =
            settings.chain(rule.state_names()).chain(rule.parsed.watched.clone()).collect();
        let fingerprint = fingerprint(&names, [rule.parsed.source.clone()]);
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        Ok(Self::of_rule(name, Arc::new(rule), Origin::File { text, fingerprint }))
    }

    /// A library user's rule, known by what it does at a few steps.
    pub fn of_custom(name: &str, lr: Setting, rule: Arc<dyn Forms>) -> Self {
        let steps = [1.0, 2.0, 10.0, 1000.0].map(|t| rule.formula(Step { lr: 0.25, t }));
        let formulas = steps.into_iter().chain(rule.scored_formula());
        let fingerprint = format!("{:016x}", fingerprint(&rule.state_names(), formulas));
        let mut family = Self::of_rule(name, rule, Origin::Custom { fingerprint });
        family.defaults[0] = lr;
        family
    }

    fn of_rule(name: &str, rule: Arc<dyn Forms>, origin: Origin) -> Self {
        Self { name: name.into(), defaults: rule.settings(), code: Code::Rule(rule), origin }
    }

    /// The same for two families if they compute the same.
    pub fn meaning(&self) -> String {
        match &self.origin {
            Origin::BuiltIn => self.name.clone(),
            Origin::File { fingerprint, .. } => format!("{fingerprint:016x}.rule"),
            Origin::Custom { fingerprint } => format!("{} {fingerprint}", self.name),
        }
    }
}

/// Scalars count to the precision of `f32`, since libraries round powers differently.
fn fingerprint(names: &[String], formulas: impl IntoIterator<Item = Formula>) -> u64 {
    let mut text = names.join(" ");
    for Formula { program, scalars } in formulas {
        let scalars: Vec<f32> = scalars.iter().map(|&scalar| scalar as f32).collect();
        text += &serde_json::json!([program, scalars]).to_string();
    }
    xxh3_64(text.as_bytes())
}
