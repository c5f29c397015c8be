//! Mathematics as people type it: the one parser for rule files and for functions.

use crate::error::{Error, Result};
use crate::formula::{Binary, Formula, Op, Over, Unary};
use crate::text::listed;
use std::f64::consts;

const MAX_LENGTH: usize = 2000;
const MAX_DEPTH: usize = 50;

/// What a name before brackets stands for.
#[derive(Clone, Copy)]
enum Builtin {
    Unary(Unary),
    Binary(Binary),
    /// The natural logarithm, times this.
    Log(f64),
    Relu,
    Clamp,
    Where,
    Total(Over),
    Norm,
}

const FUNCTIONS: &[(&str, Builtin)] = &[
    ("abs", Builtin::Unary(Unary::Abs)),
    ("sign", Builtin::Unary(Unary::Sign)),
    ("sqrt", Builtin::Unary(Unary::Sqrt)),
    ("exp", Builtin::Unary(Unary::Exp)),
    ("ln", Builtin::Unary(Unary::Ln)),
    ("log", Builtin::Unary(Unary::Ln)),
    ("log2", Builtin::Log(consts::LOG2_E)),
    ("log10", Builtin::Log(consts::LOG10_E)),
    ("sin", Builtin::Unary(Unary::Sin)),
    ("cos", Builtin::Unary(Unary::Cos)),
    ("tan", Builtin::Unary(Unary::Tan)),
    ("asin", Builtin::Unary(Unary::Asin)),
    ("acos", Builtin::Unary(Unary::Acos)),
    ("atan", Builtin::Unary(Unary::Atan)),
    ("sinh", Builtin::Unary(Unary::Sinh)),
    ("cosh", Builtin::Unary(Unary::Cosh)),
    ("tanh", Builtin::Unary(Unary::Tanh)),
    ("relu", Builtin::Relu),
    ("min", Builtin::Binary(Binary::Min)),
    ("max", Builtin::Binary(Binary::Max)),
    ("clamp", Builtin::Clamp),
    ("where", Builtin::Where),
    ("sum", Builtin::Total(Over::TensorSum)),
    ("mean", Builtin::Total(Over::TensorMean)),
    ("norm", Builtin::Norm),
    ("model_sum", Builtin::Total(Over::ModelSum)),
];

impl Formula {
    /// Reads a function such as `(1-x)^2 + sin(y)`, without regard to case. The formula has an
    /// input for each of `variables`, which are in lower case, and one output. It is element-wise,
    /// and its operations are those of the text, in their order.
    ///
    /// Fails with what is wrong in the text, or if that is very long or deeply nested.
    pub fn of_function(text: &str, variables: &[&str]) -> Result<Self> {
        let mut formula = Self::with_inputs(variables.len());
        let scope = Scope {
            value_of: &|name| variables.iter().position(|variable| *variable == name),
            unknown: &|name| {
                format!(
                    "`{name}` is unknown; there are {}, pi and e, and products are written with *",
                    variables.join(", ")
                )
            },
            has_tensors: false,
        };
        let output = read(&normalized(&text.to_lowercase()), &scope, &mut formula);
        let refusal = |cause| Error::Syntax(format!("cannot read the function: {cause}"));
        formula.program.outputs = vec![output.map_err(refusal)?];
        Ok(formula)
    }
}

/// The names that an expression may use.
pub struct Scope<'a> {
    pub value_of: &'a dyn Fn(&str) -> Option<usize>,
    /// What to say of any other name.
    pub unknown: &'a dyn Fn(&str) -> String,
    /// Whether there is anything to sum over.
    pub has_tensors: bool,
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

/// Adds the operations of a [`normalized`] expression to `formula`, and gives its value's number.
pub fn read(text: &str, scope: &Scope, formula: &mut Formula) -> Result<usize, String> {
    if text.chars().count() > MAX_LENGTH {
        return Err(format!("it is longer than the limit of {MAX_LENGTH} characters"));
    }
    let mut parser = Parser { rest: text, depth: 0, scope, formula };
    let value = parser.comparison()?;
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
    scope: &'a Scope<'a>,
    formula: &'a mut Formula,
}

impl<'a> Parser<'a> {
    fn comparison(&mut self) -> Result<usize, String> {
        const SIGNS: [&str; 6] = ["<=", ">=", "==", "!=", "<", ">"];
        let a = self.sum()?;
        let Some(sign) = self.take(&SIGNS) else { return Ok(a) };
        let b = self.sum()?;
        if self.take(&SIGNS).is_some() {
            return Err("comparisons do not chain; write a < b < c as (a < b)*(b < c)".into());
        }
        Ok(match sign {
            "<" => self.binary(Binary::Less, a, b),
            ">" => self.binary(Binary::Less, b, a),
            "<=" => self.binary(Binary::LessOrEqual, a, b),
            ">=" => self.binary(Binary::LessOrEqual, b, a),
            "==" => self.binary(Binary::Equal, a, b),
            _ => {
                let (one, equal) =
                    (self.formula.push_scalar(1.0), self.binary(Binary::Equal, a, b));
                self.binary(Binary::Sub, one, equal)
            }
        })
    }

    fn sum(&mut self) -> Result<usize, String> {
        let mut sum = self.product()?;
        while let Some(sign) = self.take(&["+", "-"]) {
            let term = self.product()?;
            sum = self.binary(if sign == "+" { Binary::Add } else { Binary::Sub }, sum, term);
        }
        Ok(sum)
    }

    fn product(&mut self) -> Result<usize, String> {
        let mut product = self.factor()?;
        while let Some(sign) = self.take(&["*", "/"]) {
            let factor = self.factor()?;
            let function = if sign == "*" { Binary::Mul } else { Binary::Div };
            product = self.binary(function, product, factor);
        }
        Ok(product)
    }

    /// `-x^2` is `-(x^2)`, and `a^b^c` is `a^(b^c)`. All nesting passes through here.
    fn factor(&mut self) -> Result<usize, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it is nested deeper than the limit of {MAX_DEPTH}"));
        }
        let value = match self.take(&["+", "-", "√"]) {
            Some("+") => self.factor()?,
            Some(sign) => {
                let operand = self.factor()?;
                self.unary(if sign == "-" { Unary::Neg } else { Unary::Sqrt }, operand)
            }
            None => {
                let base = self.atom()?;
                let exponent = self.take(&["^"]).map(|_| self.factor()).transpose()?;
                exponent.map_or(base, |exponent| self.binary(Binary::Pow, base, exponent))
            }
        };
        self.depth -= 1;
        Ok(value)
    }

    fn atom(&mut self) -> Result<usize, String> {
        match self.peek() {
            Some('(') => Ok(self.bracketed(false)?[0]),
            Some('0'..='9' | '.') => {
                let text = self.take_while(|before, next| {
                    matches!(next, '0'..='9' | '.' | 'e' | 'E')
                        || (before.ends_with(['e', 'E']) && "+-".contains(next))
                });
                match text.parse::<f64>() {
                    Ok(number) if number.is_finite() => Ok(self.formula.push_scalar(number)),
                    _ => Err(format!("`{text}` is not a number")),
                }
            }
            Some(next) if starts_name(next) => {
                let name = self.take_while(|_, next| continues_name(next));
                self.named(name)
            }
            Some('|') => Err("write |x| as abs(x)".into()),
            Some(_) => Err(format!("a number, a name or `(` is missing before `{}`", self.next())),
            None => Err("it ends where a number, a name or `(` should come".into()),
        }
    }

    fn named(&mut self, name: &str) -> Result<usize, String> {
        let has_tensors = self.scope.has_tensors;
        let functions = FUNCTIONS.iter().filter(|(_, function)| {
            has_tensors || !matches!(function, Builtin::Total(_) | Builtin::Norm)
        });
        let function = functions.clone().find(|(own, _)| own.eq_ignore_ascii_case(name));
        match (function, (self.scope.value_of)(name), self.peek() == Some('(')) {
            (Some(&(name, function)), _, true) => {
                let arguments = self.bracketed(true)?;
                self.call(function, &arguments).map_err(|count| format!("{name} takes {count}"))
            }
            (_, Some(value), _) => Ok(value),
            _ if name == "pi" => Ok(self.formula.push_scalar(consts::PI)),
            _ if name == "e" => Ok(self.formula.push_scalar(consts::E)),
            (Some(_), ..) => Err(format!("{name} needs brackets, as in {name}(x)")),
            (.., true) => {
                let names: Vec<&str> = functions.map(|(name, _)| *name).collect();
                Err(format!("`{name}` is unknown; the functions are {}", listed(&names)))
            }
            _ => Err((self.scope.unknown)(name)),
        }
    }

    /// Fails with the number of arguments that it takes.
    fn call(&mut self, function: Builtin, arguments: &[usize]) -> Result<usize, &'static str> {
        Ok(match (function, arguments) {
            (Builtin::Unary(function), &[x]) => self.unary(function, x),
            (Builtin::Binary(function), &[a, b]) => self.binary(function, a, b),
            (Builtin::Log(factor), &[x]) => {
                let (ln, factor) = (self.unary(Unary::Ln, x), self.formula.push_scalar(factor));
                self.binary(Binary::Mul, ln, factor)
            }
            // Unlike max(x, 0), this has the slope 0 at 0.
            (Builtin::Relu, &[x]) => {
                let zero = self.formula.push_scalar(0.0);
                let off = self.binary(Binary::LessOrEqual, x, zero);
                self.formula.push(Op::Select([off, zero, x]))
            }
            (Builtin::Clamp, &[x, low, high]) => {
                let raised = self.binary(Binary::Max, x, low);
                self.binary(Binary::Min, raised, high)
            }
            (Builtin::Where, &[condition, a, b]) => {
                self.formula.push(Op::Select([condition, a, b]))
            }
            (Builtin::Total(over), &[x]) => self.formula.push(Op::Total(over, x)),
            (Builtin::Norm, &[x]) => {
                let square = self.binary(Binary::Mul, x, x);
                let sum = self.formula.push(Op::Total(Over::TensorSum, square));
                self.unary(Unary::Sqrt, sum)
            }
            (Builtin::Binary(_), _) => return Err("2 arguments"),
            (Builtin::Clamp | Builtin::Where, _) => return Err("3 arguments"),
            _ => return Err("1 argument"),
        })
    }

    fn bracketed(&mut self, is_list: bool) -> Result<Vec<usize>, String> {
        self.take(&["("]);
        let mut values = vec![self.comparison()?];
        while is_list && self.take(&[","]).is_some() {
            values.push(self.comparison()?);
        }
        self.take(&[")"]).ok_or_else(|| self.unexpected())?;
        Ok(values)
    }

    fn unary(&mut self, function: Unary, x: usize) -> usize {
        self.formula.push(Op::Unary(function, x))
    }

    fn binary(&mut self, function: Binary, a: usize, b: usize) -> usize {
        self.formula.push(Op::Binary(function, a, b))
    }

    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn take(&mut self, signs: &[&'static str]) -> Option<&'static str> {
        self.peek();
        let sign = signs.iter().find(|sign| self.rest.starts_with(**sign))?;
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

/// The first characters of `text`, with none that a terminal would obey.
pub fn excerpt(text: &str, length: usize) -> String {
    text.chars().take(length).map(|own| if own.is_control() { '\u{fffd}' } else { own }).collect()
}
