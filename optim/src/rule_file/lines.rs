//! From a rule file's text to its declarations and its body.

use super::body::{Body, Statement};
use super::declarations::{Declared, tune};
use crate::error::{Error, Result};
use crate::formula::Formula;
use crate::key::Setting;
use crate::notation::normalized;
use crate::text::items;
use std::io::Read;
use std::path::Path;

const MAX_BYTES: usize = 64 << 10;

pub struct Parsed {
    /// The rate first.
    pub settings: Vec<Setting>,
    pub states: Vec<String>,
    pub watched: Vec<String>,
    /// From `[g, w, state..., t, setting...]` to `[w, state..., watched...]`.
    pub source: Formula,
    /// The line of each of its operations.
    pub lines: Vec<usize>,
    /// The settings, states and temporaries that never reach the weight.
    pub unused: Vec<String>,
    /// The comments before its first line of code.
    pub heading: Vec<String>,
    pub body: Vec<Statement>,
    /// Whether it is the equations of a rule in Rust.
    pub is_equations: bool,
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

pub fn parse(file: &str, text: &str, keys: Option<Vec<Setting>>) -> Result<Parsed> {
    check_size(file, text.len())?;
    let at =
        |line: Option<usize>| move |problem| Error::RuleFile { file: file.into(), line, problem };
    let text = text.replace("\r\n", "\n");
    let lines = Vec::from_iter(text.split(['\n', '\r']).map(|line| {
        let (code, comment) = line.split_once('#').unwrap_or((line, ""));
        (normalized(code).replace('←', "=").trim().to_owned(), comment.trim())
    }));
    let heading = Vec::from_iter(
        lines.iter().take_while(|line| line.0.is_empty()).map(|line| line.1.to_owned()),
    );

    // Declarations hold for the whole file, wherever they stand.
    let (mut declared, mut tunes, mut statements) = (Declared::default(), Vec::new(), Vec::new());
    for ((line, comment), number) in lines.iter().zip(1..).skip(heading.len()) {
        match keyword(line) {
            (word, rest) if matches!(&*word, "settings" | "setting") => {
                items(rest).try_for_each(|item| declared.setting(item)).map_err(at(Some(number)))?
            }
            (word, rest) if matches!(&*word, "state" | "states") => items(rest)
                .flat_map(|item| item.split_whitespace())
                .try_for_each(|name| declared.state(name, Some(number)))
                .map_err(at(Some(number)))?,
            (word, rest) if word == "tune" => tunes.extend(items(rest).map(|item| (number, item))),
            _ => statements.push((number, line, *comment)),
        }
    }
    let is_equations = keys.is_some();
    let (mut settings, mut tuned) =
        (keys.unwrap_or_else(|| declared.settings_with_rate()), Vec::new());
    for (number, item) in tunes {
        tune(item, &mut settings, &mut tuned).map_err(at(Some(number)))?;
    }

    let states: Vec<String> = declared.states.iter().map(|(name, _)| name.clone()).collect();
    let (mut body, mut lines) = (Body::new(&settings, &states, is_equations), Vec::new());
    for (number, line, comment) in statements {
        body.add(line, comment, number).map_err(at(Some(number)))?;
        lines.resize(body.formula.program.ops.len(), number);
    }
    if let Some(line) = body.open_line() {
        return Err(at(Some(line))("this `if` has no `end`".into()));
    }
    if !body.assigns("w") {
        return Err(at(None)("no line changes the weight; add one such as w = w - lr*g".into()));
    }
    if let Some((name, number)) = declared.states.iter().find(|(name, _)| !body.assigns(name)) {
        return Err(at(*number)(format!(
            "no line changes the state `{name}`, so it would stay 0; add {name} = ..., or remove it"
        )));
    }
    let (watched, unused) = body.finish(states.len());
    let (source, body) = (body.formula, body.statements);
    Ok(Parsed { settings, states, watched, source, lines, unused, heading, body, is_equations })
}

/// A line's first word in lower case, unless the line assigns to that, and the rest.
pub(super) fn keyword(line: &str) -> (String, &str) {
    let (word, rest) = line
        .split_at(line.find(|own: char| own.is_whitespace() || own == '(').unwrap_or(line.len()));
    let is_assigned = rest.trim_start().trim_start_matches(['+', '-', '*', '/']).starts_with('=');
    (if is_assigned { "" } else { word.trim_end_matches(':') }.to_lowercase(), rest.trim_start())
}
