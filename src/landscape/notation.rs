//! From a function as people write it to text that exmex reads the same way.
//!
//! exmex takes `-x^2` as `(-x)^2` and `a^b^c` as `(a^b)^c`, has no `1e-3`, and reads any unknown
//! name as a variable. So the text is checked here, and every power gets its own brackets.

use super::dual::Operators;
use exmex::MakeOperators;

const MAX_LENGTH: usize = 2000;
const MAX_DEPTH: usize = 50;

pub fn unambiguous(text: &str) -> Result<String, String> {
    if text.len() > MAX_LENGTH {
        return Err(format!("it is longer than the limit of {MAX_LENGTH} characters"));
    }
    let text = text
        .to_lowercase()
        .replace("**", "^")
        .replace('−', "-")
        .replace(['×', '·'], "*")
        .replace('π', "pi")
        .replace('²', "^2")
        .replace('³', "^3");
    let mut reader = Reader { rest: &text, depth: 0 };
    let written = reader.chain()?;
    match reader.peek() {
        None => Ok(written),
        Some(')') => Err("a `)` has no `(` to match".into()),
        Some(_) => Err(reader.unexpected()),
    }
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn take_one_of(&mut self, symbols: &str) -> Option<char> {
        let symbol = self.peek().filter(|&symbol| symbols.contains(symbol))?;
        self.rest = &self.rest[1..];
        Some(symbol)
    }

    fn take_while(&mut self, wanted: impl Fn(&str, char) -> bool) -> &'a str {
        let end = self.rest.char_indices().find(|&(at, next)| !wanted(&self.rest[..at], next));
        let (taken, rest) = self.rest.split_at(end.map_or(self.rest.len(), |(at, _)| at));
        self.rest = rest;
        taken
    }

    fn unexpected(&mut self) -> String {
        match self.peek() {
            None => "a `(` is never closed".into(),
            Some(next) if next.is_alphanumeric() || next == '(' => {
                format!(
                    "an operator is missing before `{:.12}`; write products with *, as in 2*x",
                    self.rest
                )
            }
            Some(next) => format!("`{next}` is out of place at `{:.12}`", self.rest),
        }
    }

    /// Operands with `+ - * /` between them, whose order exmex knows.
    fn chain(&mut self) -> Result<String, String> {
        let mut written = self.operand()?;
        while let Some(operator) = self.take_one_of("+-*/") {
            written = format!("{written}{operator}{}", self.operand()?);
        }
        Ok(written)
    }

    fn operand(&mut self) -> Result<String, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it is nested deeper than the limit of {MAX_DEPTH}"));
        }
        let written = match self.take_one_of("+-") {
            Some(sign) => format!("({sign}{})", self.operand()?),
            None => {
                let base = self.atom()?;
                if self.take_one_of("^").is_some() {
                    format!("({base}^{})", self.operand()?)
                } else {
                    base
                }
            }
        };
        self.depth -= 1;
        Ok(written)
    }

    fn atom(&mut self) -> Result<String, String> {
        match self.peek() {
            Some('(') => self.bracketed(1, ""),
            Some('0'..='9' | '.') => {
                let text = self.take_while(|before, next| {
                    matches!(next, '0'..='9' | '.' | 'e')
                        || (before.ends_with('e') && "+-".contains(next))
                });
                let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
                number
                    .map(|number| number.to_string())
                    .ok_or_else(|| format!("`{text}` is not a number"))
            }
            Some(next) if next.is_alphabetic() => {
                let name = self.take_while(|_, next| next.is_alphanumeric() || next == '_');
                self.named(name)
            }
            Some(_) => {
                Err(format!("a number, a name or `(` is missing before `{:.12}`", self.rest))
            }
            None => Err("it ends where a number, a name or `(` should come".into()),
        }
    }

    fn named(&mut self, name: &str) -> Result<String, String> {
        let known = Operators::make();
        match known.iter().find(|operator| operator.repr() == name) {
            None if ["x", "y"].contains(&name) => Ok(name.into()),
            Some(operator) if operator.constant().is_some() => Ok(name.into()),
            Some(operator) if self.peek() == Some('(') => {
                self.bracketed(if operator.has_bin() { 2 } else { 1 }, name)
            }
            Some(_) => Err(format!("{name} needs brackets, as in {name}(x)")),
            None => {
                let names: Vec<&str> = known
                    .iter()
                    .map(|operator| operator.repr())
                    .filter(|name| name.starts_with(char::is_alphabetic))
                    .collect();
                Err(format!(
                    "`{name}` is unknown; the variables are x and y (x*y for their product), and the other names {}",
                    names.join(", ")
                ))
            }
        }
    }

    /// `count` arguments of the function `name`, or plain brackets if that is empty.
    fn bracketed(&mut self, count: usize, name: &str) -> Result<String, String> {
        self.take_one_of("(");
        let mut arguments = vec![self.chain()?];
        while !name.is_empty() && self.take_one_of(",").is_some() {
            arguments.push(self.chain()?);
        }
        self.take_one_of(")").ok_or_else(|| self.unexpected())?;
        match &arguments[..] {
            [only] if count == 1 => Ok(format!("({name}({only}))")),
            [a, b] if count == 2 => Ok(format!("(({a}) {name} ({b}))")),
            _ => Err(format!(
                "{name} takes {count} {}",
                if count == 1 { "argument" } else { "arguments" }
            )),
        }
    }
}
