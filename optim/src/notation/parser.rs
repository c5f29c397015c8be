//! From text to a tree.

use super::{continues_name, excerpt, starts_name};

const MAX_LENGTH: usize = 2000;
const MAX_DEPTH: usize = 50;

/// An expression as it was written, but for its brackets.
#[derive(Clone, Debug)]
pub enum Expression {
    Number(f64),
    Name(String),
    /// `-x` or `not x`
    Prefix(&'static str, Box<Self>),
    Infix(&'static str, Box<[Self; 2]>),
    Call(String, Vec<Self>),
}

type Parsed = Result<Expression, String>;

/// Reads a [`normalized`](super::normalized) expression.
pub fn parse(text: &str) -> Parsed {
    if text.chars().count() > MAX_LENGTH {
        return Err(format!("it is longer than the limit of {MAX_LENGTH} characters"));
    }
    let mut parser = Parser { rest: text, depth: 0 };
    let value = parser.either()?;
    match parser.peek() {
        None => Ok(value),
        Some(')') => Err("a `)` has no `(` to match".into()),
        Some(_) => Err(parser.unexpected()),
    }
}

/// Each method reads one level of precedence, from the loosest down.
struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn either(&mut self) -> Parsed {
        self.chain(&["or"], Self::both)
    }

    fn both(&mut self) -> Parsed {
        self.chain(&["and"], Self::negation)
    }

    /// Before anything but a value, `not` is a name.
    fn negation(&mut self) -> Parsed {
        let start = self.rest;
        if self.take(&["not"]).is_some()
            && self.peek().is_some_and(|next| continues_name(next) || next == '(')
        {
            return Ok(Expression::Prefix("not", self.comparison()?.into()));
        }
        self.rest = start;
        self.comparison()
    }

    fn comparison(&mut self) -> Parsed {
        const SIGNS: [&str; 6] = ["<=", ">=", "==", "!=", "<", ">"];
        let a = self.sum()?;
        let Some(sign) = self.take(&SIGNS) else { return Ok(a) };
        let b = self.sum()?;
        if self.take(&SIGNS).is_some() {
            return Err("comparisons do not chain; write a < b < c as (a < b)*(b < c)".into());
        }
        Ok(Expression::Infix(sign, [a, b].into()))
    }

    fn sum(&mut self) -> Parsed {
        self.chain(&["+", "-"], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.chain(&["*", "/", "@", "%"], Self::factor)
    }

    fn chain(&mut self, signs: &[&'static str], part: fn(&mut Self) -> Parsed) -> Parsed {
        let mut whole = part(self)?;
        while let Some(sign) = self.take(signs) {
            whole = Expression::Infix(sign, [whole, part(self)?].into());
        }
        Ok(whole)
    }

    /// `-x^2` is `-(x^2)`, and `a^b^c` is `a^(b^c)`. All nesting passes through here.
    fn factor(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it is nested deeper than the limit of {MAX_DEPTH}"));
        }
        let value = match self.take(&["+", "-", "√"]) {
            Some("+") => self.factor()?,
            Some("-") => Expression::Prefix("-", self.factor()?.into()),
            Some(_) => Expression::Call("sqrt".into(), vec![self.factor()?]),
            None => match (self.atom()?, self.take(&["^"])) {
                (base, Some(sign)) => Expression::Infix(sign, [base, self.factor()?].into()),
                (atom, None) => atom,
            },
        };
        self.depth -= 1;
        Ok(value)
    }

    fn atom(&mut self) -> Parsed {
        match self.peek() {
            Some('(') => Ok(self.bracketed(false)?.remove(0)),
            Some('0'..='9' | '.') => {
                let text = self.take_while(|before, next| {
                    matches!(next, '0'..='9' | '.' | 'e' | 'E')
                        || (before.ends_with(['e', 'E']) && "+-".contains(next))
                });
                match text.parse::<f64>() {
                    Ok(number) if number.is_finite() => Ok(Expression::Number(number)),
                    _ => Err(format!("`{text}` is not a number")),
                }
            }
            Some(next) if starts_name(next) => {
                let name = self.take_while(|_, next| continues_name(next));
                match self.peek() {
                    Some('(') => Ok(Expression::Call(name.into(), self.bracketed(true)?)),
                    Some(next)
                        if continues_name(next)
                            && super::lower::is_function(name)
                            && !self.has_word() =>
                    {
                        Err(format!("{name} needs brackets, as in {name}(x)"))
                    }
                    _ => Ok(Expression::Name(name.into())),
                }
            }
            Some('|') => Err("write |x| as abs(x)".into()),
            Some(_) => Err(format!("a number, a name or `(` is missing before `{}`", self.next())),
            None => Err("it ends where a number, a name or `(` should come".into()),
        }
    }

    /// Whether `and` or `or` comes next.
    fn has_word(&mut self) -> bool {
        let rest = self.rest;
        let found = self.take(&["and", "or"]).is_some();
        self.rest = rest;
        found
    }

    fn bracketed(&mut self, is_list: bool) -> Result<Vec<Expression>, String> {
        self.take(&["("]);
        let mut values = vec![self.either()?];
        while is_list && self.take(&[","]).is_some() {
            values.push(self.either()?);
        }
        self.take(&[")"]).ok_or_else(|| self.unexpected())?;
        Ok(values)
    }

    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn take(&mut self, signs: &[&'static str]) -> Option<&'static str> {
        self.peek();
        let is_whole = |sign: &str, rest: &str| {
            !(sign.starts_with(starts_name) && rest.starts_with(continues_name))
        };
        let sign = signs
            .iter()
            .find(|sign| self.rest.strip_prefix(**sign).is_some_and(|rest| is_whole(sign, rest)))?;
        self.rest = &self.rest[sign.len()..];
        Some(sign)
    }

    fn take_while(&mut self, wanted: impl Fn(&str, char) -> bool) -> &'a str {
        let end = self.rest.char_indices().find(|&(at, next)| !wanted(&self.rest[..at], next));
        let (taken, rest) = self.rest.split_at(end.map_or(self.rest.len(), |(at, _)| at));
        self.rest = rest;
        taken
    }

    /// The start of what is left, fit to print.
    fn next(&self) -> String {
        excerpt(self.rest, 12)
    }

    fn unexpected(&mut self) -> String {
        match self.peek() {
            None => "a `(` is never closed".into(),
            Some(next) if continues_name(next) || next == '(' || next == '√' => format!(
                "an operator is missing before `{}`; write products with *, as in 2*x",
                self.next()
            ),
            Some(_) => {
                format!("`{}` is out of place at `{}`", excerpt(self.rest, 1), self.next())
            }
        }
    }
}
