//! The optimizers that a page has chosen, and what it can choose from.

use crate::error::{Result, refuse};
use crate::landscape::{Objective, PRESETS, Preset};
use crate::optim::{self, Spec};
use crate::text::shell_line;
use serde::Deserialize;
use serde_json::{Value, json};

/// What specs and commands call the rule that is being edited.
pub const OWN_RULE: &str = "mine.rule";
const MAX_OPTIMIZERS: usize = 8;
const FIRST_RULE: &str = "# Momentum. Change it as you like.
settings lr = 0.01, beta = 0.9
state velocity

velocity = beta*velocity + g
w = w - lr*velocity
";

#[derive(Deserialize)]
pub struct Optimizers {
    /// Specs of built-in rules, or of [`OWN_RULE`].
    pub optims: Vec<String>,
    /// The text of that rule.
    #[serde(default)]
    pub rule: String,
}

impl Optimizers {
    /// Each spec, or what is wrong with it. Fails if there are too many.
    pub fn specs(&self) -> Result<Vec<optim::Result<Spec>>> {
        if self.optims.len() > MAX_OPTIMIZERS {
            refuse!("the playground takes up to {MAX_OPTIMIZERS} optimizers");
        }
        Ok(self.optims.iter().map(|text| self.spec(text)).collect())
    }

    /// Parsing a spec's own text would read any rule file that it names.
    pub fn spec(&self, text: &str) -> optim::Result<Spec> {
        let (name, keys) = text.split_once(':').unwrap_or((text, ""));
        let bare = match Spec::names().find(|own| *own == name) {
            Some(name) => name.parse()?,
            None if name == OWN_RULE => Spec::of_rule_text(OWN_RULE, &self.rule)?,
            None => {
                return Err(optim::Error::Syntax(format!(
                    "the playground has no optimizer `{name}`"
                )));
            }
        };
        let mut keys = keys
            .split(',')
            .filter(|item| !item.is_empty())
            .map(|item| item.split_once('=').unwrap_or((item, "")));
        keys.try_fold(bare, |spec, (key, value)| spec.with(key, value))
    }
}

/// The command `words`, with a flag for each of `specs`.
pub fn command<'a>(mut words: Vec<String>, specs: impl Iterator<Item = &'a Spec>) -> String {
    words.extend(specs.flat_map(|spec| ["--optim".into(), spec.to_string()]));
    format!("gradrace {}", shell_line(words))
}

pub fn choices() -> Result<Value> {
    let preset = |preset: &Preset| {
        let race = preset.race()?;
        Ok(json!({
            "name": preset.name,
            "shows": preset.shows,
            "function": if let Objective::Function(own) = &race.objective { own.text() } else { "" },
            "start": race.start,
            "steps": race.runs.iter().map(|run| run.1).max(),
            "optims": Vec::from_iter(race.runs.iter().map(|run| &run.0)),
        }))
    };
    Ok(json!({
        "presets": PRESETS.iter().map(preset).collect::<Result<Vec<_>>>()?,
        "optimizers": Vec::from_iter(Spec::names().chain([OWN_RULE])),
        "models": super::training::MODELS,
        "rule": FIRST_RULE,
    }))
}
