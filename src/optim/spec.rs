//! An optimizer and its settings as text: `NAME[:key=value,...]`.

use super::{NAMED, Rule, RuleOptimizer};
use crate::error::{Error, Result, refuse};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use std::fmt;

type Settings = Map<String, Value>;

/// Settings that are the share an average keeps, which never forgets at 1.
const BELOW_ONE: [&str; 5] = ["alpha", "beta1", "beta2", "momentum", "rho"];

/// A rule that specs can name. Its keys are the fields of its struct.
pub(super) struct Named {
    name: &'static str,
    lr: f64,
    defaults: fn() -> Settings,
    build: fn(Settings) -> RuleOptimizer,
}

pub(super) const fn named<R, const N: usize>(name: &'static str, lr: f64) -> Named
where
    R: Rule<N> + Default + Serialize + DeserializeOwned,
{
    Named {
        name,
        lr,
        defaults: || serde_json::from_value(json!(R::default())).expect("a rule is a struct"),
        build: |settings| R::deserialize(settings).expect("the settings were checked").optimizer(),
    }
}

/// A parsed spec such as `adam:lr=0.01,beta2=0.99`. It displays as it was typed, and two are
/// equal if they mean the same.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Spec {
    text: String,
    rule: &'static Named,
    lr: f64,
    settings: Settings,
}

impl Spec {
    /// The names that a spec can start with.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMED.iter().map(|rule| rule.name)
    }

    pub fn name(&self) -> &'static str {
        self.rule.name
    }

    pub fn lr(&self) -> f64 {
        self.lr
    }

    pub fn optimizer(&self) -> RuleOptimizer {
        (self.rule.build)(self.settings.clone())
    }

    /// Every key with its value, defaults included.
    pub fn settings(&self) -> Settings {
        self.settings.clone().into_iter().chain([("lr".into(), json!(self.lr))]).collect()
    }

    /// Whether the text gives the rate.
    pub fn names_lr(&self) -> bool {
        assignments(&self.text).any(is_lr)
    }

    /// The same spelling with another rate.
    pub fn with_lr(&self, lr: f64) -> Result<Self> {
        let others = assignments(&self.text).filter(|assignment| !is_lr(assignment));
        let others: String = others.map(|assignment| format!(",{assignment}")).collect();
        format!("{}:lr={}{others}", self.name(), short(lr)).parse()
    }

    /// One spelling for all specs that mean the same: the name and what differs from its defaults.
    pub fn canonical(&self) -> String {
        let defaults = (self.rule.defaults)();
        let lr = (self.lr != self.rule.lr).then(|| format!("lr={}", short(self.lr)));
        let changed = self.settings.iter().filter(|(key, value)| defaults[*key] != **value);
        let changed = changed.map(|(key, value)| {
            format!("{key}={}", value.as_f64().map_or_else(|| value.to_string(), short))
        });
        let changed: Vec<String> = lr.into_iter().chain(changed).collect();
        if changed.is_empty() {
            self.name().into()
        } else {
            format!("{}:{}", self.name(), changed.join(","))
        }
    }

    /// [`canonical`](Self::canonical) in characters that are safe in any file name.
    pub fn file_name(&self) -> String {
        self.canonical().replace([':', ','], "_").replace('=', "")
    }

    fn set(&mut self, key: &str, text: &str) -> Result<()> {
        let name = self.name();
        let value = match self.settings().get(key) {
            None => {
                let keys: Vec<&str> = self.settings.keys().map(String::as_str).collect();
                refuse!("{name} has no setting `{key}`; it has lr, {}", keys.join(", "))
            }
            Some(Value::Bool(_)) => match text.to_lowercase().as_str() {
                "true" | "1" => json!(true),
                "false" | "0" => json!(false),
                _ => refuse!("{name}'s {key} must be true or false, not `{text}`"),
            },
            Some(_) => match text.parse::<f64>() {
                Ok(number) if BELOW_ONE.contains(&key) && !(0.0..1.0).contains(&number) => {
                    refuse!("{name}'s {key} must be at least 0 and below 1, not {text}")
                }
                Ok(number) if number.is_finite() && number >= 0.0 => json!(number.abs()),
                Ok(_) => refuse!("{name}'s {key} must be finite and not negative, not {text}"),
                Err(_) => {
                    refuse!("{name}'s {key} must be a number such as 0.01 or 1e-3, not `{text}`")
                }
            },
        };
        match value.as_f64() {
            Some(lr) if key == "lr" => self.lr = lr,
            _ => self.settings[key] = value,
        }
        Ok(())
    }
}

fn assignments(text: &str) -> impl Iterator<Item = &str> {
    let list = text.split_once(':').map_or("", |(_, list)| list);
    list.split(',').map(str::trim).filter(|assignment| !assignment.is_empty())
}

fn is_lr(assignment: &str) -> bool {
    assignment.split_once('=').is_some_and(|(key, _)| key.trim() == "lr")
}

/// The number with all its digits, and an exponent if it would be long without.
fn short(number: f64) -> String {
    if number == 0.0 || (1e-4..1e6).contains(&number.abs()) {
        number.to_string()
    } else {
        format!("{number:e}")
    }
}

impl std::str::FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let name = text.split(':').next().unwrap_or_default().trim();
        let Some(rule) = NAMED.iter().find(|rule| rule.name.eq_ignore_ascii_case(name)) else {
            refuse!(
                "there is no optimizer `{name}`; there are {}",
                Self::names().collect::<Vec<_>>().join(", ")
            )
        };
        if text.contains(char::is_control) {
            refuse!("the spec {text:?} holds a control character; write it on one line");
        }
        let mut spec = Self { text: text.into(), rule, lr: rule.lr, settings: (rule.defaults)() };
        let mut seen = Vec::new();
        for assignment in assignments(text) {
            let Some((key, value)) =
                assignment.split_once('=').map(|(key, value)| (key.trim(), value.trim()))
            else {
                refuse!(
                    "`{assignment}` in `{text}` is not key=value; write it like {}:lr=0.01",
                    rule.name
                )
            };
            if seen.contains(&key) {
                refuse!("`{text}` sets {key} twice");
            }
            seen.push(key);
            spec.set(key, value)?;
        }
        if spec.settings.get("nesterov") == Some(&json!(true))
            && spec.settings.get("momentum") == Some(&json!(0.0))
        {
            refuse!("nesterov needs a momentum, as in sgd:momentum=0.9,nesterov=true");
        }
        Ok(spec)
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        (self.name(), self.lr, &self.settings) == (other.name(), other.lr, &other.settings)
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Spec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(f)
    }
}

stored_as_text!(Spec);
