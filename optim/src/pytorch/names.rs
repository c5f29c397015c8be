//! A rule's names as Python's.

use crate::rule_file::{RuleFile, Statement};
use std::collections::BTreeMap;

/// Python's keywords, and the names that the module and PyTorch use.
const TAKEN: &str = "False None True and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield \
    abs bool float len max min super torch self params defaults p group state is_last step hidden base_lr initial_lr param_names";

pub struct Names(BTreeMap<String, String>);

impl Names {
    pub fn new(rule: &RuleFile) -> Self {
        let mut own =
            Vec::from_iter(rule.settings.iter().map(|own| &own.name).chain(&rule.parsed.states));
        assigned(&rule.parsed.body, &mut own);
        // Those that can stay as they are choose first.
        own.sort_by_key(|name| spelled(name) != **name);
        let mut names = BTreeMap::<String, String>::new();
        for name in own {
            let mut spelling = spelled(name);
            while !names.contains_key(name)
                && (TAKEN.split_whitespace().any(|own| own == spelling)
                    || names.values().any(|own| *own == spelling))
            {
                spelling.push('_');
            }
            names.entry(name.clone()).or_insert(spelling);
        }
        Self(names)
    }

    pub fn of(&self, name: &str) -> String {
        self.0.get(name).map_or(name, String::as_str).into()
    }
}

fn assigned<'a>(statements: &'a [Statement], names: &mut Vec<&'a String>) {
    for statement in statements {
        match statement {
            Statement::Assignment { name, .. } => names.push(name),
            Statement::If { sides, .. } => sides.iter().for_each(|side| assigned(side, names)),
            _ => {}
        }
    }
}

/// Python takes fewer letters in a name than a rule does, and reads some pairs of them as one.
fn spelled(name: &str) -> String {
    let letter = |own: char| match own {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | 'α'..='ω' | 'Α'..='Ω' | 'À'..='ÿ' => {
            own.to_string()
        }
        '₀'..='₉' => (own as u32 - '₀' as u32).to_string(),
        '\u{302}' => "_hat".into(),
        _ => format!("u{:04x}", own as u32),
    };
    // Names that start with `_` are the helpers'.
    let start = if name.starts_with('_') { "x" } else { "" };
    start.to_owned() + &String::from_iter(name.chars().map(letter))
}

/// From the file's name, in the capitals that its first comment gives it.
pub fn class(file: &str, heading: Option<&String>) -> String {
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let words =
        stem.split(|own: char| !own.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = String::from_iter(words.map(|word| word[..1].to_uppercase() + &word[1..]));
    let titled = heading
        .and_then(|line| line.split([':', '.', ' ']).next())
        .filter(|own| own.eq_ignore_ascii_case(&name) && own.starts_with(char::is_uppercase));
    let name = titled.map_or(name, String::from);
    let is_free =
        name.starts_with(char::is_alphabetic) && TAKEN.split_whitespace().all(|own| own != name);
    if is_free { name } else { format!("Rule{name}") }
}
