//! Mathematics as people type it: the one parser for rule files and for functions.

mod lower;
mod parser;

pub use lower::{Scope, lower};
pub use parser::{Expression, parse};

use crate::error::{Error, Result};
use crate::formula::Formula;

impl Formula {
    /// Reads a function such as `(1-x)^2 + sin(y)`, without regard to case. The formula has an
    /// input for each of `variables`, which are in lower case, and one output. It is element-wise,
    /// and its operations are those of the text, in their order.
    ///
    /// Fails with what is wrong in the text, or if that is very long or deeply nested.
    pub fn of_function(text: &str, variables: &[&str]) -> Result<Self> {
        let mut formula = Self::with_inputs(variables.len());
        let scope = Scope {
            value_of: &|name, _| variables.iter().position(|variable| *variable == name),
            unknown: &|name| {
                format!(
                    "`{name}` is unknown; there are {}, pi and e, and products are written with *",
                    variables.join(", ")
                )
            },
            has_tensors: false,
        };
        let output = parse(&normalized(&text.to_lowercase()))
            .and_then(|own| lower(&own, &scope, &mut formula));
        let refusal = |cause| Error::Syntax(format!("cannot read the function: {cause}"));
        formula.program.outputs = vec![output.map_err(refusal)?];
        Ok(formula)
    }
}

/// The text with the signs of papers and of Python in their one plain spelling.
pub fn normalized(text: &str) -> String {
    let spellings =
        [("**", "^"), ("²", "^2"), ("³", "^3"), ("≤", "<="), ("≥", ">="), ("≠", "!="), ("π", "pi")];
    let text = text.replace(['−', '–'], "-").replace(['×', '·', '⋅', '∗', '⊙'], "*");
    spellings.iter().fold(text, |text, (written, plain)| text.replace(written, plain))
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.chars().all(continues_name)
}

fn starts_name(letter: char) -> bool {
    letter.is_alphabetic() || letter == '_'
}

/// The combining marks let `m̂` be a name.
fn continues_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '\u{300}'..='\u{36f}')
}

/// The first characters of `text`, with none that a terminal would obey.
pub fn excerpt(text: &str, length: usize) -> String {
    text.chars().take(length).map(|own| if own.is_control() { '\u{fffd}' } else { own }).collect()
}
