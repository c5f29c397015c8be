//! An optimizer and its settings as text: `NAME[:key=value,...]`.

mod family;

use crate::error::{Error, Result};
use crate::key::{Domain, Given, SearchRange, Setting};
use crate::optimizer::RuleOptimizer;
use crate::rule::{Of, Rule};
use crate::rule_file::{RuleFile, read_text};
use crate::rules::{BUILT_IN, equations};
use crate::schedule::stored_as_text;
use crate::text::{assignments, items, short};
use burn::optim::{DynOptimizer, Optimizer};
use family::{Code, Family, Origin};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::fmt;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

/// The key for a label.
const LABEL: &str = "name";
/// Leaves room for a suffix within the 255 bytes that file systems allow.
const MAX_FILE_NAME: usize = 200;
const HELP_WIDTH: usize = 80;

/// A parsed spec such as `adam:lr=0.01,beta2=0.99` or `mine.rule:lr=0.01`. Parsing reads a rule file
/// there and then.
///
/// It displays as it was typed. Two are equal if they mean the same, whatever their `name=` labels
/// and their rule files' paths and comments.
#[derive(Clone)]
pub struct Spec {
    text: String,
    /// The length of the name or path in `text`.
    head: usize,
    family: Arc<Family>,
    /// The rate first.
    settings: Vec<Setting>,
}

/// What trains with a spec.
#[derive(Clone)]
pub enum Method {
    /// A rule, built in, from a file, or your own.
    Rule(RuleOptimizer),
    /// Any other burn optimizer.
    Burn(Arc<dyn DynOptimizer>),
}

/// A spec with everything that it means, so that neither a later default nor an edited rule file
/// changes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredSpec {
    /// As typed.
    pub optim: String,
    /// Every key.
    pub optimizer: Map<String, Value>,
    /// A rule file's text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// For a library user's optimizer: a fingerprint of the rule, or the `Optimizer`'s type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub custom: Option<String>,
}

impl Spec {
    /// A rule of your own at the rate `lr`. The keys that it declares can be set and tuned.
    ///
    /// Fails if a setting is out of its range, or `name` is not letters, digits, `-` and `_`.
    pub fn of_rule<R: Rule<N>, const N: usize>(name: &str, lr: f64, rule: R) -> Result<Self> {
        let rate = Setting::rate(lr, R::LR_RANGE);
        Self::of_custom(Family::of_custom(name, rate, Of::checked(name, rule)?))
    }

    /// Any burn optimizer at the rate `lr`. Only its type is stored, so give it another name when
    /// you change its settings.
    ///
    /// Fails if the rate is negative, or `name` is not letters, digits, `-` and `_`.
    pub fn of_optimizer(name: &str, lr: f64, optimizer: impl Optimizer) -> Result<Self> {
        Self::of_custom(Family {
            name: name.into(),
            defaults: vec![Setting::rate(lr, None)],
            origin: Origin::Custom { fingerprint: std::any::type_name_of_val(&optimizer).into() },
            code: Code::Burn(Arc::new(optimizer)),
        })
    }

    /// The rule file `text`, as if `spec` had been parsed with that in its file.
    pub fn of_rule_text(spec: &str, text: &str) -> Result<Self> {
        Self::parse(spec, |path| Family::of_file(path, text.into()))
    }

    /// Fails for a stored spec of a library user's optimizer, whose code is not here.
    pub fn method(&self) -> Result<Method> {
        let name = self.name();
        match &self.family.code {
            Code::Rule(rule) => {
                Ok(Method::Rule(RuleOptimizer::new(name, rule.with(name, &self.settings)?)))
            }
            Code::Burn(optimizer) => Ok(Method::Burn(optimizer.clone())),
            Code::Elsewhere => Err(Error::Elsewhere { name: name.into() }),
        }
    }

    /// The rule as a burn [`Optimizer`].
    ///
    /// # Panics
    /// If the spec is from [`of_optimizer`](Self::of_optimizer), or [`method`](Self::method) fails.
    /// A parsed one never does.
    pub fn optimizer(&self) -> RuleOptimizer {
        match self.method() {
            Ok(Method::Rule(optimizer)) => optimizer,
            _ => panic!("{self} is not a rule of this program"),
        }
    }

    /// The rule in the notation of [rule files](Self::of_rule_text). For a built-in rule in Rust these are
    /// its equations, with no line of settings. `None` for a library user's optimizer.
    pub fn text(&self) -> Option<String> {
        match &self.family.origin {
            Origin::BuiltIn => {
                BUILT_IN.iter().find(|own| own.0 == self.name()).map(|own| equations(own.2))
            }
            Origin::File { text, .. } => Some(text.clone()),
            Origin::Custom { .. } => None,
        }
    }

    /// The names on a rule file's `watch` lines.
    pub fn watched(&self) -> &[String] {
        let Code::Rule(rule) = &self.family.code else { return &[] };
        rule.file().map_or(&[], |file| &file.parsed.watched)
    }

    /// The same optimizer, run from its [`text`](Self::text).
    pub fn as_rule_file(&self) -> Option<RuleOptimizer> {
        Some(RuleOptimizer::new(self.name(), Arc::new(self.rule_file()?)))
    }

    /// A Python module with one `torch.optim.Optimizer`, which has these settings as its defaults.
    /// `None` for a library user's optimizer.
    pub fn to_pytorch(&self) -> Option<String> {
        Some(crate::pytorch::module(self.name(), &self.rule_file()?))
    }

    fn rule_file(&self) -> Option<RuleFile> {
        let Code::Rule(rule) = &self.family.code else { return None };
        let equations =
            || RuleFile::parse(self.name(), &self.text()?, Some(self.settings.clone())).ok();
        Some(RuleFile {
            settings: self.settings.clone(),
            ..rule.file().cloned().or_else(equations)?
        })
    }

    /// The built-in names that a spec can start with.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|own| own.0)
    }

    /// Each built-in name with its keys and their defaults, as indented lines for a terminal.
    pub fn help() -> String {
        let indent = 3 + Self::names().map(str::len).max().unwrap_or(0);
        let mut lines = Vec::new();
        for (name, rule, _) in BUILT_IN {
            let mut line = format!("{:indent$}", format!("  {name}"));
            for Setting { name, value, .. } in rule().settings() {
                let item = format!(" {name}={value}");
                if line.len() + item.len() > HELP_WIDTH {
                    lines.push(std::mem::replace(&mut line, " ".repeat(indent)));
                }
                line += &item;
            }
            lines.push(line);
        }
        lines.join("\n")
    }

    /// The rule's name. A rule file's is the file's, such as `mine.rule`.
    pub fn name(&self) -> &str {
        &self.family.name
    }

    /// What tables and plots call it: the `name=` key, or else the spec as typed.
    pub fn label(&self) -> String {
        self.typed().find(|(key, _)| *key == LABEL).map_or(&*self.text, |(_, label)| label).into()
    }

    /// The learning rate.
    pub fn lr(&self) -> f64 {
        self.settings[0].value.number()
    }

    /// Whether the text gives the rate.
    pub fn names_lr(&self) -> bool {
        self.typed().any(|(key, _)| key == "lr")
    }

    /// The keys that the text gives, but for the label.
    pub fn typed_keys(&self) -> Vec<String> {
        self.typed().filter(|(key, _)| *key != LABEL).map(|(key, _)| key.into()).collect()
    }

    /// The same spelling with another rate. Fails if that is negative or not finite.
    pub fn with_lr(&self, lr: f64) -> Result<Self> {
        self.with("lr", &short(lr))
    }

    /// The same spelling with one key set. Fails as parsing would, but reads no file.
    pub fn with(&self, key: &str, value: &str) -> Result<Self> {
        self.with_all(&[(key, value.into())])
    }

    /// Every key with its value, defaults and the rate included.
    pub fn settings(&self) -> Map<String, Value> {
        self.settings.iter().map(|setting| (setting.name.clone(), json!(setting.value))).collect()
    }

    /// Where tuning looks, the rate first. Typed keys are among them.
    pub fn ranges(&self) -> Vec<SearchRange> {
        // A range may follow another key, as the decay's follows its kind.
        let rule = match &self.family.code {
            Code::Rule(rule) => rule.with(self.name(), &self.settings).ok(),
            _ => None,
        };
        let keys = rule.into_iter().flat_map(|rule| rule.settings().into_iter().skip(1));
        std::iter::once(self.settings[0].clone()).chain(keys).filter_map(|key| key.search).collect()
    }

    /// The names that have no effect on the weights: a rule file's settings, states and
    /// temporaries, and any rule's `lr`.
    pub fn unused(&self) -> Vec<String> {
        match &self.family.code {
            Code::Rule(rule) => rule.unused(),
            _ => Vec::new(),
        }
    }

    /// One spelling for all specs that mean the same: the name and what differs from its defaults.
    pub fn canonical(&self) -> String {
        // A library user's defaults are not stored, so all of its keys are spelled.
        let is_custom = matches!(self.family.origin, Origin::Custom { .. });
        let pairs = self.settings.iter().zip(&self.family.defaults);
        let changed = pairs.filter(|(own, default)| is_custom || own.value != default.value);
        let mut changed: Vec<&Setting> = changed.map(|(own, _)| own).collect();
        changed.sort_by_key(|setting| (setting.name != "lr", &setting.name));
        joined(self.name(), changed.iter().map(|own| format!("{}={}", own.name, own.value)))
    }

    /// [`canonical`](Self::canonical) in characters that are safe in any file name. A rule file's
    /// ends in a hash of what it means, since two files can have one name.
    pub fn file_name(&self) -> String {
        let canonical = self.canonical();
        let is_safe = |own: char| own.is_ascii_alphanumeric() || "-.".contains(own);
        let mut name = canonical.replace('=', "").replace(|own| !is_safe(own), "_");
        if name.starts_with(['-', '.']) {
            name.insert(0, '_');
        }
        let hash = match &self.family.origin {
            Origin::File { fingerprint, .. } => {
                let values = self.settings.iter().map(|own| own.value.to_string());
                xxh3_64(joined(&fingerprint.to_string(), values).as_bytes())
            }
            _ if name.len() > MAX_FILE_NAME => xxh3_64(canonical.as_bytes()),
            _ => return name,
        };
        format!("{name:.MAX_FILE_NAME$}_{:08x}", hash as u32)
    }

    /// A text that two specs share if they are equal, for use as a key. Do not store it.
    pub fn meaning(&self) -> String {
        format!("{} {}", self.family.meaning(), Value::from(self.settings()))
    }

    /// The form to save it in. [`restore`](Self::restore) reads that back.
    pub fn stored(&self) -> StoredSpec {
        let (rule, custom) = match &self.family.origin {
            Origin::BuiltIn => (None, None),
            Origin::File { text, .. } => (Some(text.clone()), None),
            Origin::Custom { fingerprint } => (None, Some(fingerprint.clone())),
        };
        StoredSpec { optim: self.text.clone(), optimizer: self.settings(), rule, custom }
    }

    /// Reads no file. Stored keys beat today's defaults, and are spelled out in the text if it would
    /// now mean something else. A key that is absent was added later, with a default that does
    /// nothing.
    ///
    /// Fails if the rule or one of the keys is unknown, as when a later version stored them.
    pub fn restore(StoredSpec { optim, optimizer, rule, custom }: StoredSpec) -> Result<Self> {
        let typed = Self::parse(&optim, |head| match (rule, custom) {
            (Some(text), _) => Family::of_file(head, text),
            (_, Some(fingerprint)) => Ok(Self::stand_in(head, fingerprint, &optimizer)),
            _ => Family::built_in(head),
        })?;
        let text = |value: &Value| match value {
            Value::Number(number) => short(number.as_f64().unwrap_or_default()),
            Value::String(word) => word.clone(),
            Value::Null => "none".into(),
            other => other.to_string(),
        };
        let stored = optimizer.iter().map(|(key, value)| (key.as_str(), text(value)));
        let holds = |(key, value): &(&str, String)| {
            typed.settings.iter().any(|own| own.name == *key && own.value.to_string() == *value)
        };
        let changed = Vec::from_iter(stored.filter(|own| !holds(own)));
        if changed.is_empty() { Ok(typed) } else { typed.with_all(&changed) }
    }

    /// For an optimizer of another program, of which only the keys are known.
    fn stand_in(name: &str, fingerprint: String, keys: &Map<String, Value>) -> Family {
        let mut defaults = vec![Setting::rate(0.0, None)];
        for (key, value) in keys {
            match (value, value.as_f64()) {
                (_, Some(lr)) if key == "lr" => defaults[0] = Setting::rate(lr, None),
                (_, Some(number)) => {
                    defaults.push(Setting::new(key, Given::Number(number), Domain::Finite))
                }
                (Value::Bool(flag), _) => {
                    defaults.push(Setting::new(key, Given::Flag(*flag), Domain::Flag))
                }
                _ => defaults.push(Setting::new(key, Given::None, Domain::Optional)),
            }
        }
        let origin = Origin::Custom { fingerprint };
        Family { name: name.into(), defaults, code: Code::Elsewhere, origin }
    }

    fn of_custom(family: Family) -> Result<Self> {
        let name = family.name.clone();
        let is_plain = |own: char| own.is_ascii_alphanumeric() || "-_".contains(own);
        if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
            return Err(Error::Syntax(format!(
                "{name:?} cannot name an optimizer; use letters and digits, with - or _ between"
            )));
        }
        family.defaults[0].check(&name)?;
        Self::new(name.clone(), name.len(), Arc::new(family))
    }

    fn parse(text: &str, family_of: impl FnOnce(&str) -> Result<Family>) -> Result<Self> {
        let text = text.trim();
        check_one_line(text)?;
        let head = head_length(text);
        Self::new(text.into(), head, Arc::new(family_of(text[..head].trim())?))
    }

    fn new(text: String, head: usize, family: Arc<Family>) -> Result<Self> {
        let (rule, mut settings) = (&family.name, family.defaults.clone());
        for (key, value) in assignments(text.get(head + 1..).unwrap_or(""), &text)? {
            match settings.iter_mut().find(|setting| setting.name == key) {
                Some(setting) => setting.read(rule, value)?,
                None if key == LABEL && value.is_empty() => {
                    let problem = "needs a text, as in name=Ours".into();
                    return Err(Error::Value { rule: rule.clone(), key: key.into(), problem });
                }
                None if key == LABEL => {}
                None => {
                    let known = settings.into_iter().map(|setting| setting.name).collect();
                    return Err(Error::UnknownKey { rule: rule.clone(), key: key.into(), known });
                }
            }
        }
        if let Code::Rule(code) = &family.code {
            code.with(rule, &settings)?;
        }
        Ok(Self { text, head, family, settings })
    }

    fn list(&self) -> &str {
        self.text.get(self.head + 1..).unwrap_or("")
    }

    fn typed(&self) -> impl Iterator<Item = (&str, &str)> {
        assignments(self.list(), "").unwrap_or_default().into_iter()
    }

    fn with_all(&self, changes: &[(&str, String)]) -> Result<Self> {
        let is_changed = |item: &&str| {
            changes.iter().any(|(key, _)| item.split('=').next().map(str::trim) == Some(key))
        };
        let mut list: Vec<String> =
            items(self.list()).filter(|item| !is_changed(item)).map(String::from).collect();
        for (key, value) in changes {
            let item = format!("{key}={value}");
            check_one_line(&item)?;
            if item.contains(',') {
                return Err(Error::Syntax(format!(
                    "`{item}` holds a comma, which would separate keys"
                )));
            }
            list.insert(if *key == "lr" { 0 } else { list.len() }, item);
        }
        let is_file = matches!(self.family.origin, Origin::File { .. });
        let head = if is_file { &self.text[..self.head] } else { self.name() };
        Self::new(joined(head, list.into_iter()), head.len(), self.family.clone())
    }
}

fn joined(head: &str, items: impl Iterator<Item = String>) -> String {
    let list = items.collect::<Vec<_>>().join(",");
    if list.is_empty() { head.into() } else { format!("{head}:{list}") }
}

fn check_one_line(text: &str) -> Result<()> {
    if text.contains(char::is_control) {
        let problem = format!("the spec {text:?} holds a control character; write it on one line");
        return Err(Error::Syntax(problem));
    }
    Ok(())
}

fn is_rule_file(head: &str) -> bool {
    head.trim_end().to_ascii_lowercase().ends_with(".rule")
}

/// Where the name or path ends. A path may hold colons, as Windows's do, and a label may end in
/// `.rule`.
fn head_length(text: &str) -> usize {
    let mut ends = text.match_indices(':').map(|(at, _)| at).chain([text.len()]);
    let first = ends.clone().next().unwrap_or(0);
    let path = ends.find(|&end| is_rule_file(&text[..end]));
    path.filter(|&end| !text[first..end].contains("name=")).unwrap_or(first)
}

impl std::str::FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, |head| match is_rule_file(head) {
            true => Family::of_file(head, read_text(head.as_ref())?),
            false => Family::built_in(head),
        })
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.meaning() == other.meaning()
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
