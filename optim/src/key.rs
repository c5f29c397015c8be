//! A rule's settings: their names, the values they may take, and where to search for good ones.

use crate::error::{Error, Result};
use crate::text::short;
use serde::{Deserialize, Serialize};

/// One of a rule's fields, as a spec names it. See [`Rule::keys`](crate::Rule::keys).
pub struct Key<'a> {
    pub(crate) setting: Setting,
    field: FieldRef<'a>,
}

enum FieldRef<'a> {
    Number(&'a mut f64),
    Optional(&'a mut Option<f64>),
    Flag(&'a mut bool),
    Word(&'a mut &'static str),
}

/// Where tuning looks for a key's value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchRange {
    /// The setting's name.
    pub key: String,
    /// Its lowest value.
    pub low: f64,
    /// Its highest value.
    pub high: f64,
    /// How trials are spread between the two.
    pub scale: Scale,
}

/// What a search spreads its trials evenly in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    /// The value itself.
    Linear,
    /// Its logarithm.
    Log,
    /// The logarithm of 1 − x, for the share that an average keeps.
    Share,
}

impl<'a> Key<'a> {
    /// A number that is not negative.
    pub fn number(name: &str, field: &'a mut f64) -> Self {
        Self::within(Domain::NotNegative, name, field)
    }

    /// A number above 0.
    pub fn positive(name: &str, field: &'a mut f64) -> Self {
        Self::within(Domain::Positive, name, field)
    }

    /// The share that an average keeps: at least 0, and below 1, where it would never move.
    pub fn share(name: &str, field: &'a mut f64) -> Self {
        Self::within(Domain::Share, name, field)
    }

    /// A number that is not negative, or `none`.
    pub fn optional(name: &str, field: &'a mut Option<f64>) -> Self {
        let value = field.map_or(Given::None, Given::Number);
        Self {
            setting: Setting::new(name, value, Domain::Optional),
            field: FieldRef::Optional(field),
        }
    }

    /// `true` or `false`.
    pub fn flag(name: &str, field: &'a mut bool) -> Self {
        let setting = Setting::new(name, Given::Flag(*field), Domain::Flag);
        Self { setting, field: FieldRef::Flag(field) }
    }

    /// Any finite number.
    pub fn finite(name: &str, field: &'a mut f64) -> Self {
        Self::within(Domain::Finite, name, field)
    }

    /// One of these `words`.
    pub(crate) fn word(
        name: &str,
        words: &'static [&'static str],
        field: &'a mut &'static str,
    ) -> Self {
        Self {
            setting: Setting::new(name, Given::Word(field), Domain::Word(words)),
            field: FieldRef::Word(field),
        }
    }

    /// Has tuning look from `low` to `high`: a share by the logarithm of 1 − x, and other numbers by
    /// their logarithm unless `low` is 0.
    pub fn search(mut self, low: f64, high: f64) -> Self {
        self.setting.search_between(low, high, self.setting.domain == Domain::Share);
        self
    }

    pub(crate) fn beta1(field: &'a mut f64) -> Self {
        Self::share("beta1", field).search(0.7, 0.98)
    }

    pub(crate) fn beta2(field: &'a mut f64) -> Self {
        Self::share("beta2", field).search(0.98, 0.9999)
    }

    pub(crate) fn eps(field: &'a mut f64) -> Self {
        Self::number("eps", field).search(1e-10, 1e-4)
    }

    /// Weight decay that is added to the gradient.
    pub(crate) fn l2(field: &'a mut f64) -> Self {
        Self::number("weight_decay", field).search(3e-5, 5e-3)
    }

    /// Weight decay that shrinks the weight directly.
    pub(crate) fn decay(field: &'a mut f64) -> Self {
        Self::number("weight_decay", field).search(5e-3, 1.0)
    }

    pub(crate) fn either_decay(field: &'a mut f64, decoupled: bool) -> Self {
        if decoupled { Self::decay(field) } else { Self::l2(field) }
    }

    fn within(domain: Domain, name: &str, field: &'a mut f64) -> Self {
        let setting = Setting::new(name, Given::Number(*field), domain);
        Self { setting, field: FieldRef::Number(field) }
    }

    pub(crate) fn set(self, value: Given) {
        match self.field {
            FieldRef::Number(field) => *field = value.number(),
            FieldRef::Optional(field) => *field = (value != Given::None).then(|| value.number()),
            FieldRef::Flag(field) => *field = value == Given::Flag(true),
            FieldRef::Word(field) => {
                if let Given::Word(word) = value {
                    *field = word
                }
            }
        }
    }
}

/// A key with a value.
#[derive(Clone)]
pub struct Setting {
    pub name: String,
    pub value: Given,
    pub domain: Domain,
    pub search: Option<SearchRange>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Given {
    Number(f64),
    Flag(bool),
    Word(&'static str),
    None,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Finite,
    NotNegative,
    Positive,
    Share,
    Optional,
    Flag,
    Word(&'static [&'static str]),
}

impl Setting {
    pub fn new(name: &str, value: Given, domain: Domain) -> Self {
        Self { name: name.into(), value, domain, search: None }
    }

    /// The learning rate. With no range it has that from a tenth to ten times its value.
    pub fn rate(lr: f64, range: Option<[f64; 2]>) -> Self {
        let mut rate = Self::new("lr", Given::Number(lr), Domain::NotNegative);
        // Through the decimal digits, since 0.003 / 10 is not the nearest number to 0.0003.
        let tidy = |end: f64| format!("{end:.14e}").parse().unwrap_or(end);
        let [low, high] =
            range.unwrap_or(if lr > 0.0 { [lr / 10.0, lr * 10.0].map(tidy) } else { [0.1, 10.0] });
        rate.search_between(low, high, false);
        rate
    }

    pub fn search_between(&mut self, low: f64, high: f64, is_share: bool) {
        let scale = match is_share {
            true => Scale::Share,
            false if low > 0.0 => Scale::Log,
            false => Scale::Linear,
        };
        self.search = Some(SearchRange { key: self.name.clone(), low, high, scale });
    }

    /// Takes the value that `text` spells.
    pub fn read(&mut self, rule: &str, text: &str) -> Result<()> {
        self.value = match (self.domain, text.to_lowercase().replace('−', "-").as_str()) {
            (Domain::Flag, "true" | "1") => Given::Flag(true),
            (Domain::Flag, "false" | "0") => Given::Flag(false),
            (Domain::Flag, _) => {
                return Err(self.refusal(rule, format!("must be true or false, not `{text}`")));
            }
            (Domain::Word(words), typed) => match words.iter().find(|word| **word == typed) {
                Some(word) => Given::Word(word),
                None => {
                    return Err(self.refusal(
                        rule,
                        format!("must be one of {}, not `{text}`", words.join(", ")),
                    ));
                }
            },
            (Domain::Optional, "none" | "inf") => Given::None,
            (_, number) => match number.parse::<f64>() {
                // Adding 0 turns −0 into 0.
                Ok(number) => Given::Number(number + 0.0),
                Err(_) => {
                    let problem = format!("must be a number such as 0.01 or 1e-3, not `{text}`");
                    return Err(self.refusal(rule, problem));
                }
            },
        };
        self.check(rule)
    }

    /// Its value in a formula.
    pub fn number(&self) -> f64 {
        match (self.value, self.domain) {
            (Given::Flag(flag), _) => flag.into(),
            (Given::Word(word), Domain::Word(words)) => {
                words.iter().take_while(|own| **own != word).count() as f64
            }
            (Given::None, _) => f64::INFINITY,
            (value, _) => value.number(),
        }
    }

    pub fn check(&self, rule: &str) -> Result<()> {
        let Given::Number(number) = self.value else { return Ok(()) };
        let (holds, demand) = match self.domain {
            Domain::Finite => (true, "finite"),
            Domain::Positive => (number > 0.0, "finite and above 0"),
            Domain::Share => ((0.0..1.0).contains(&number), "at least 0 and below 1"),
            _ => (number >= 0.0, "finite and not negative"),
        };
        if holds && number.is_finite() {
            return Ok(());
        }
        Err(self.refusal(rule, format!("must be {demand}, not {}", self.value)))
    }

    fn refusal(&self, rule: &str, problem: String) -> Error {
        Error::Value { rule: rule.into(), key: self.name.clone(), problem }
    }
}

impl Given {
    pub fn number(self) -> f64 {
        if let Self::Number(number) = self { number } else { f64::NAN }
    }
}

impl std::fmt::Display for Given {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self::Number(number) => f.write_str(&short(number)),
            Self::Flag(flag) => flag.fmt(f),
            Self::Word(word) => f.write_str(word),
            Self::None => f.write_str("none"),
        }
    }
}
