//! A rule file's lines of `settings`, `state` and `tune`.

use crate::key::{Domain, Given, Setting};
use crate::notation::{excerpt, is_name};
use crate::text::listed;

const MAX_STATES: usize = 12;
const MAX_SETTINGS: usize = 32;
pub const MAX_NAME: usize = 40;
/// The rate of a file that gives none.
const DEFAULT_LR: f64 = 0.001;
const GIVEN: [&str; 4] = ["g", "w", "t", "lr"];

#[derive(Default)]
pub struct Declared {
    settings: Vec<(String, Given)>,
    /// With their lines.
    pub states: Vec<(String, Option<usize>)>,
}

impl Declared {
    pub fn setting(&mut self, item: &str) -> Result<(), String> {
        let Some((name, value)) = item.split_once('=') else {
            return Err(format!(
                "`{}` is not name = number; write settings lr = 0.001, beta = 0.9",
                excerpt(item, MAX_NAME)
            ));
        };
        let name = name.trim();
        self.check_new(name, if name == "lr" { &[] } else { &GIVEN })?;
        let flag = value.trim().to_lowercase().parse().ok().filter(|_| name != "lr");
        let value =
            flag.map_or_else(|| number(value).map(Given::Number), |flag| Ok(Given::Flag(flag)))?;
        match name {
            "name" => Err("`name` is the key for a label; call the setting something else".into()),
            "lr" if value.number() < 0.0 => Err("lr must not be negative".into()),
            _ if self.settings.len() == MAX_SETTINGS => Err(too_many(MAX_SETTINGS, "settings")),
            _ => {
                self.settings.push((name.into(), value));
                Ok(())
            }
        }
    }

    pub fn state(&mut self, name: &str, line: Option<usize>) -> Result<(), String> {
        if name.contains('=') {
            return Err("a state always starts at 0, so give only names, as in state m, v; for \
                        another start write m = where(t == 1, g, m)"
                .into());
        }
        self.check_new(name, &GIVEN)?;
        if self.states.len() == MAX_STATES {
            return Err(too_many(MAX_STATES, "states"));
        }
        self.states.push((name.into(), line));
        Ok(())
    }

    fn check_new(&self, name: &str, given: &[&str]) -> Result<(), String> {
        check_name(name)?;
        let settings = self.settings.iter().map(|(name, _)| name);
        if given.contains(&name) {
            Err(format!("`{name}` is a built-in name; choose another name"))
        } else if settings.chain(self.states.iter().map(|(name, _)| name)).any(|own| own == name) {
            Err(format!("`{name}` is declared twice; remove one"))
        } else {
            Ok(())
        }
    }

    pub fn settings_with_rate(&self) -> Vec<Setting> {
        let lr = self
            .settings
            .iter()
            .find(|(name, _)| name == "lr")
            .map_or(DEFAULT_LR, |own| own.1.number());
        let others = self.settings.iter().filter(|(name, _)| name != "lr");
        let others = others.map(|(name, x)| {
            Setting::new(
                name,
                *x,
                if let Given::Flag(_) = x { Domain::Flag } else { Domain::Finite },
            )
        });
        std::iter::once(Setting::rate(lr, None)).chain(others).collect()
    }
}

pub fn tune<'a>(
    item: &'a str,
    settings: &mut [Setting],
    tuned: &mut Vec<&'a str>,
) -> Result<(), String> {
    let parts =
        item.split_once('=').and_then(|(name, range)| Some((name, range.split_once("..")?)));
    let Some((name, (low, high))) = parts else {
        return Err(format!(
            "`{}` is not name = low..high; write tune beta = 0.8..0.99",
            excerpt(item, MAX_NAME)
        ));
    };
    let (name, low, high) = (name.trim(), number(low)?, number(high)?);
    check_name(name)?;
    let Some(index) = settings.iter().position(|setting| setting.name == name) else {
        let names: Vec<&str> = settings.iter().map(|setting| &*setting.name).collect();
        return Err(format!("`{name}` is not a setting; there are {}", listed(&names)));
    };
    if tuned.contains(&name) {
        return Err(format!("`{name}` has two ranges; remove one"));
    } else if settings[index].domain == Domain::Flag {
        return Err(format!(
            "`{name}` is true or false, so it has no range; compare both with --vary"
        ));
    } else if low >= high {
        return Err(format!("the range of `{name}` must go from a lower number to a higher one"));
    } else if name == "lr" && low < 0.0 {
        return Err("lr must not be negative".into());
    }
    tuned.push(name);
    settings[index].search_between(low, high, name != "lr" && low >= 0.5 && high < 1.0);
    Ok(())
}

pub fn check_name(name: &str) -> Result<(), String> {
    if is_name(name) && name.chars().count() <= MAX_NAME {
        return Ok(());
    }
    Err(format!(
        "`{}` is not a name; a name is a letter and then letters, digits or _, up to {MAX_NAME} in all",
        excerpt(name, MAX_NAME)
    ))
}

fn number(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| {
        format!(
            "`{}` is not a number such as 0.01 or 1e-3; separate names with commas",
            excerpt(text, MAX_NAME)
        )
    })
}

pub fn too_many(limit: usize, things: &str) -> String {
    format!("the rule has more than the limit of {limit} {things}")
}
