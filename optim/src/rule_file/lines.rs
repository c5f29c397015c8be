//! The lines of a rule file: its declarations and its assignments.

use crate::error::{Error, Result};
use crate::formula::{Binary, Formula, Op};
use crate::key::{Domain, Given, Setting};
use crate::notation::{self, Scope, excerpt, is_name, normalized};
use crate::text::{items, listed};
use std::io::Read;
use std::path::Path;

const MAX_BYTES: usize = 64 << 10;
const MAX_OPS: usize = 500;
const MAX_TOTALS: usize = 16;
const MAX_STATES: usize = 12;
const MAX_SETTINGS: usize = 32;
const MAX_NAME: usize = 40;
/// The rate of a file that gives none.
const DEFAULT_LR: f64 = 0.001;
const GIVEN: [&str; 4] = ["g", "w", "t", "lr"];

pub struct Parsed {
    /// The rate first.
    pub settings: Vec<Setting>,
    pub states: Vec<String>,
    /// From `[g, w, state..., t, setting...]` to `[w, state...]`.
    pub source: Formula,
    /// The line of each of its operations.
    pub lines: Vec<usize>,
    /// The settings, states and temporaries that never reach the weight.
    pub unused: Vec<String>,
}

/// The file's text, whether an editor saved it as UTF-8 or as UTF-16.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    // One byte past the limit shows that it is passed.
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::Unreadable { path: path.into(), cause })?;
    check_size(&path.to_string_lossy(), bytes.len())?;
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    Ok(match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into(),
    })
}

fn check_size(file: &str, bytes: usize) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let problem = format!("it is larger than the limit of {} KiB for a rule", MAX_BYTES >> 10);
    Err(Error::RuleFile { file: file.into(), line: None, problem })
}

pub fn parse(file: &str, text: &str) -> Result<Parsed> {
    check_size(file, text.len())?;
    let at =
        |line: Option<usize>| move |problem| Error::RuleFile { file: file.into(), line, problem };
    let text = normalized(text).replace("\r\n", "\n").replace('←', "=");
    let lines = text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or("").trim());
    let lines = (1..).map(Some).zip(lines).filter(|(_, line)| !line.is_empty());

    // Declarations hold for the whole file, wherever they stand.
    let (mut declared, mut tunes, mut assignments) = (Declared::default(), Vec::new(), Vec::new());
    for (number, line) in lines {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let word = if rest.trim_start().starts_with('=') { "" } else { word };
        match word.trim_end_matches(':').to_lowercase().as_str() {
            "settings" | "setting" => {
                items(rest).try_for_each(|item| declared.setting(item)).map_err(at(number))?;
            }
            "state" | "states" => items(rest)
                .flat_map(|item| item.split_whitespace())
                .try_for_each(|name| declared.state(name, number))
                .map_err(at(number))?,
            "tune" => tunes.extend(items(rest).map(|item| (number, item))),
            _ => assignments.push((number, line)),
        }
    }
    let mut settings = declared.settings_with_rate();
    let mut tuned = Vec::new();
    for (number, item) in tunes {
        tune(item, &mut settings, &mut tuned).map_err(at(number))?;
    }

    let states: Vec<String> = declared.states.iter().map(|(name, _)| name.clone()).collect();
    let mut body = Assignments::new(&settings, &states);
    let mut lines = Vec::new();
    for (number, line) in assignments {
        body.assign(line).map_err(at(number))?;
        lines.resize(body.formula.program.ops.len(), number.unwrap_or_default());
    }
    // The weight and the states follow the gradient among the names.
    let outputs: Vec<usize> = body.names[1..2 + states.len()].iter().map(|(_, id)| *id).collect();
    let is_assigned = |name: &str| body.assigned.iter().any(|(own, _)| *own == name);
    if !is_assigned("w") {
        return Err(at(None)("no line changes the weight; add one such as w = w - lr*g".into()));
    }
    if let Some((name, number)) = declared.states.iter().find(|(name, _)| !is_assigned(name)) {
        return Err(at(*number)(format!(
            "no line changes the state `{name}`, so it would stay 0; add {name} = ..., or remove it"
        )));
    }
    let unused = body.unused(&outputs);
    let mut source = body.formula;
    source.program.outputs = outputs;
    Ok(Parsed { settings, states, source, lines, unused })
}

#[derive(Default)]
struct Declared {
    settings: Vec<(String, f64)>,
    /// With their lines.
    states: Vec<(String, Option<usize>)>,
}

impl Declared {
    fn setting(&mut self, item: &str) -> Result<(), String> {
        let Some((name, value)) = item.split_once('=') else {
            return Err(format!(
                "`{}` is not name = number; write settings lr = 0.001, beta = 0.9",
                excerpt(item, MAX_NAME)
            ));
        };
        let name = name.trim();
        self.check_new(name, if name == "lr" { &[] } else { &GIVEN })?;
        let value = number(value)?;
        match name {
            "name" => Err("`name` is the key for a label; call the setting something else".into()),
            "lr" if value < 0.0 => Err("lr must not be negative".into()),
            _ if self.settings.len() == MAX_SETTINGS => Err(too_many(MAX_SETTINGS, "settings")),
            _ => {
                self.settings.push((name.into(), value));
                Ok(())
            }
        }
    }

    fn state(&mut self, name: &str, line: Option<usize>) -> Result<(), String> {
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
            Err(format!("`{name}` is given to every rule; choose another name"))
        } else if settings.chain(self.states.iter().map(|(name, _)| name)).any(|own| own == name) {
            Err(format!("`{name}` is declared twice; remove one"))
        } else {
            Ok(())
        }
    }

    fn settings_with_rate(&self) -> Vec<Setting> {
        let lr =
            self.settings.iter().find(|(name, _)| name == "lr").map_or(DEFAULT_LR, |own| own.1);
        let others = self.settings.iter().filter(|(name, _)| name != "lr");
        let others = others.map(|(name, x)| Setting::new(name, Given::Number(*x), Domain::Finite));
        std::iter::once(Setting::rate(lr, None)).chain(others).collect()
    }
}

fn tune<'a>(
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
    } else if low >= high {
        return Err(format!("the range of `{name}` must go from a lower number to a higher one"));
    } else if name == "lr" && low < 0.0 {
        return Err("lr must not be negative".into());
    }
    tuned.push(name);
    settings[index].search_between(low, high, name != "lr" && low >= 0.5 && high < 1.0);
    Ok(())
}

/// The assignments so far.
struct Assignments<'a> {
    formula: Formula,
    /// Each name with its latest value.
    names: Vec<(&'a str, usize)>,
    /// Each line's name and value.
    assigned: Vec<(&'a str, usize)>,
    /// The settings and the states.
    declared: Vec<&'a str>,
}

impl<'a> Assignments<'a> {
    fn new(settings: &'a [Setting], states: &'a [String]) -> Self {
        let settings = settings.iter().map(|setting| setting.name.as_str());
        let states = states.iter().map(String::as_str);
        let inputs =
            ["g", "w"].into_iter().chain(states.clone()).chain(["t"]).chain(settings.clone());
        let names: Vec<_> = inputs.zip(0..).collect();
        let declared = settings.chain(states).collect();
        Self { formula: Formula::with_inputs(names.len()), names, assigned: Vec::new(), declared }
    }

    /// The names that the weight does not depend on, at this step or through the states. `outputs`
    /// are the weight's and the states' last values.
    fn unused(&self, outputs: &[usize]) -> Vec<String> {
        let program = &self.formula.program;
        let (mut is_live, mut open) =
            (vec![false; program.inputs + program.ops.len()], vec![outputs[0]]);
        while let Some(id) = open.pop() {
            if !std::mem::replace(&mut is_live[id], true) {
                match id.checked_sub(program.inputs) {
                    Some(op) => open.extend(program.ops[op].operands()),
                    None => open.extend(id.checked_sub(1).and_then(|state| outputs.get(state))),
                }
            }
        }
        let is_used = |place: usize, name: &str| {
            let is_input = place < program.inputs;
            // A line that sets lr does not make the rule read the rate that it is given.
            let is_setting = is_input && place > outputs.len();
            is_input && is_live[place]
                || !is_setting && self.assigned.iter().any(|&(own, id)| own == name && is_live[id])
        };
        let names = self.names.iter().map(|(name, _)| *name).enumerate();
        names
            .filter(|&(place, name)| !["g", "w", "t"].contains(&name) && !is_used(place, name))
            .map(|(_, name)| name.into())
            .collect()
    }

    fn assign(&mut self, line: &'a str) -> Result<(), String> {
        let Some((left, expression)) = line.split_once('=') else {
            return Err(format!(
                "`{}` is not name = expression, nor a line of settings, state or tune",
                excerpt(line, MAX_NAME)
            ));
        };
        let signs =
            [('+', Binary::Add), ('-', Binary::Sub), ('*', Binary::Mul), ('/', Binary::Div)];
        let compound = signs.iter().find_map(|&(sign, op)| Some((left.strip_suffix(sign)?, op)));
        let target = compound.map_or(left, |(target, _)| target).trim();
        check_name(target)?;
        if target == "t" {
            return Err("t counts the steps by itself, from 1; remove this line".into());
        }

        let Self { formula, names, declared, .. } = self;
        let scope = Scope {
            value_of: &|name| names.iter().find(|(own, _)| *own == name).map(|(_, id)| *id),
            unknown: &|name| {
                let way_out = match name == target {
                    true => format!("; to keep it from step to step, add the line: state {name}"),
                    false => String::new(),
                };
                format!(
                    "`{name}` is not a setting or a state; there are {}{way_out}",
                    listed(declared)
                )
            },
            has_tensors: true,
        };
        let mut value = notation::read(expression.trim_end_matches(';'), &scope, formula)?;
        if let Some((_, function)) = compound {
            let before = (scope.value_of)(target).ok_or_else(|| (scope.unknown)(target))?;
            value = formula.push(Op::Binary(function, before, value));
        }
        match names.iter_mut().find(|(name, _)| *name == target) {
            Some((_, latest)) => *latest = value,
            None => names.push((target, value)),
        }
        self.assigned.push((target, value));

        let ops = &self.formula.program.ops;
        if ops.len().max(self.assigned.len()) > MAX_OPS {
            Err(too_many(MAX_OPS, "operations"))
        } else if ops.iter().filter(|op| matches!(op, Op::Total(..))).count() > MAX_TOTALS {
            Err(too_many(MAX_TOTALS, "sums, means and norms"))
        } else {
            Ok(())
        }
    }
}

fn check_name(name: &str) -> Result<(), String> {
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
            "`{}` is not a number such as 0.01 or 1e-3; commas part one name from the next",
            excerpt(text, MAX_NAME)
        )
    })
}

fn too_many(limit: usize, things: &str) -> String {
    format!("the rule has more than the limit of {limit} {things}")
}
