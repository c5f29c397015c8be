//! A rule's expressions as Python's.

use super::names::Names;
use crate::formula::{Fact, Op};
use crate::key::{Domain, Given};
use crate::notation::Expression;
use crate::rule_file::RuleFile;
use crate::text::short;
use std::collections::{BTreeMap, BTreeSet};

/// What a value is in Python.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A plain number.
    Number,
    /// A tensor that may have no dimensions.
    Tensor,
    /// A tensor that has dimensions, unless its parameter has none.
    Matrix,
}

/// How tightly Python binds each operator.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Choice,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

pub struct Code {
    pub text: String,
    kind: Kind,
    binding: Binding,
}

impl Code {
    fn atom(text: String, kind: Kind) -> Self {
        Self { text, kind, binding: Binding::Atom }
    }

    /// In brackets, if it binds less tightly than this.
    fn at(&self, least: Binding) -> String {
        if self.binding < least { format!("({})", self.text) } else { self.text.clone() }
    }

    fn method(&self, call: &str, kind: Kind) -> Self {
        Self::atom(format!("{}.{call}", self.at(Binding::Atom)), kind)
    }

    fn tensor(self) -> Self {
        if self.kind == Kind::Number {
            Self::atom(format!("p.new_tensor({})", self.text), Kind::Tensor)
        } else {
            self
        }
    }
}

pub struct Writer<'a> {
    rule: &'a RuleFile,
    pub names: Names,
    /// Of each name that has a value.
    pub kinds: BTreeMap<String, Kind>,
    /// The names that may hold the memory of the parameter or of its gradient.
    pub shared: BTreeSet<String>,
    /// The names that may hold a `bool`.
    truths: BTreeSet<String>,
    /// The given names that have been read.
    pub given: Vec<&'static str>,
    /// Whether the parameter is viewed as a matrix.
    pub has_shapes: bool,
}

impl<'a> Writer<'a> {
    pub fn new(rule: &'a RuleFile) -> Self {
        let numbers = rule
            .settings
            .iter()
            .map(|own| &*own.name)
            .chain(["t"])
            .map(|name| (name, Kind::Number));
        let states = rule.parsed.states.iter().map(|name| (&**name, Kind::Tensor));
        let kinds = numbers.chain(states).chain([("w", Kind::Matrix), ("g", Kind::Matrix)]);
        let is_shaped = |op: &Op| {
            matches!(
                op,
                Op::Matrix(..) | Op::NewtonSchulz(..) | Op::Fact(Fact::Rows | Fact::Columns)
            )
        };
        Self {
            rule,
            names: Names::new(rule),
            kinds: kinds.map(|(name, kind)| (name.into(), kind)).collect(),
            shared: ["w".into(), "g".into()].into(),
            truths: rule
                .settings
                .iter()
                .filter(|own| own.domain == Domain::Flag)
                .map(|own| own.name.clone())
                .chain(["matrix".into(), "hidden_matrix".into()])
                .collect(),
            given: Vec::new(),
            has_shapes: rule.parsed.source.program.ops.iter().any(is_shaped),
        }
    }

    pub fn assign(&mut self, name: &str, value: &Expression) -> String {
        let mut code = self.write(value);
        if name == "w" || self.rule.parsed.states.iter().any(|state| state == name) {
            code = code.tensor();
        }
        if self.may_share(value) {
            self.shared.insert(name.into());
        }
        if self.may_be_bool(value) {
            self.truths.insert(name.into());
        }
        self.kinds.insert(name.into(), code.kind);
        format!("{} = {}", self.names.of(name), code.text)
    }

    fn may_share(&self, value: &Expression) -> bool {
        match value {
            Expression::Name(name) => self.shared.contains(name),
            Expression::Call(name, arguments)
                if ["where", "transpose"].contains(&&*name.to_lowercase()) =>
            {
                arguments.iter().any(|own| self.may_share(own))
            }
            _ => false,
        }
    }

    fn may_be_bool(&self, value: &Expression) -> bool {
        match value {
            Expression::Number(_) => false,
            Expression::Name(name) => self.truths.contains(name),
            Expression::Prefix(sign, _) => *sign == "not",
            Expression::Infix(sign, _) => !"+-*/%@^".contains(sign),
            Expression::Call(_, arguments) => arguments.iter().any(|own| self.may_be_bool(own)),
        }
    }

    /// Its truth, as a `bool` or a tensor of them.
    pub fn condition(&mut self, expression: &Expression) -> Code {
        match expression {
            Expression::Infix(sign @ ("<" | ">" | "<=" | ">=" | "==" | "!="), sides) => {
                let [a, b] = [self.write(&sides[0]), self.write(&sides[1])];
                let sign = if b.text == "None" { "is" } else { sign };
                Code {
                    text: format!("{} {sign} {}", a.at(Binding::Sum), b.at(Binding::Sum)),
                    kind: a.kind.max(b.kind),
                    binding: Binding::Comparison,
                }
            }
            Expression::Infix(sign @ ("and" | "or"), sides) => {
                let [a, b] = [self.condition(&sides[0]), self.condition(&sides[1])];
                let (kind, binding) =
                    (a.kind.max(b.kind), if *sign == "and" { Binding::And } else { Binding::Or });
                if kind == Kind::Number {
                    return Code {
                        text: format!("{} {sign} {}", a.at(binding), b.at(binding)),
                        kind,
                        binding,
                    };
                }
                Code::atom(
                    format!("torch.logical_{sign}({}, {})", a.tensor().text, b.tensor().text),
                    kind,
                )
            }
            Expression::Prefix("not", operand) => match self.condition(operand) {
                own @ Code { kind: Kind::Number, .. } => Code {
                    text: format!("not {}", own.at(Binding::Not)),
                    binding: Binding::Not,
                    ..own
                },
                own => own.method("logical_not()", own.kind),
            },
            _ => match self.write(expression) {
                own @ Code { kind: Kind::Number, .. } => own,
                own => Code {
                    text: format!("{} != 0", own.at(Binding::Sum)),
                    binding: Binding::Comparison,
                    ..own
                },
            },
        }
    }

    pub fn write(&mut self, expression: &Expression) -> Code {
        match expression {
            Expression::Number(value) => Code::atom(short(*value), Kind::Number),
            Expression::Name(name) => self.name(name),
            Expression::Prefix("-", operand) => {
                let own = self.write(operand);
                Code { text: format!("-{}", own.at(Binding::Power)), binding: Binding::Sign, ..own }
            }
            Expression::Infix(sign @ ("+" | "-" | "*" | "/" | "%" | "@" | "^"), sides) => {
                self.arithmetic(sign, sides)
            }
            Expression::Call(name, arguments) => self.call(&name.to_lowercase(), arguments),
            _ => match self.condition(expression) {
                // Python's `and` and `or` give one of their sides.
                own @ Code { kind: Kind::Number, binding: Binding::And | Binding::Or, .. } => {
                    Code::atom(format!("bool({})", own.text), own.kind)
                }
                own @ Code { kind: Kind::Number, .. } => own,
                own => own.method("to(p.dtype)", own.kind),
            },
        }
    }

    fn name(&mut self, name: &str) -> Code {
        if let Some(&kind) = self.kinds.get(name) {
            return Code::atom(self.names.of(name), kind);
        }
        let given = ["rows", "columns", "steps", "schedule", "matrix", "hidden_matrix"]
            .into_iter()
            .find(|own| *own == name);
        self.given.extend(given);
        let text = match name {
            _ if given.is_some() => name.into(),
            "pi" => "torch.pi".into(),
            "e" => "torch.e".into(),
            "none" => "None".into(),
            word => format!("\"{word}\""),
        };
        Code::atom(text, Kind::Number)
    }

    fn arithmetic(&mut self, sign: &str, sides: &[Expression; 2]) -> Code {
        let [mut a, mut b] = [self.write(&sides[0]), self.write(&sides[1])];
        let kind = a.kind.max(b.kind);
        // PyTorch refuses to subtract a tensor and a `bool`.
        for (own, side) in
            [&mut a, &mut b].into_iter().zip(sides).filter(|_| sign == "-" && kind > Kind::Number)
        {
            if own.kind == Kind::Number && self.may_be_bool(side) {
                *own = Code::atom(format!("float({})", own.text), Kind::Number);
            }
        }
        let is_zero = |own: &crate::key::Setting| {
            own.value == Given::Number(0.0)
                && own.domain == Domain::Finite
                && self.names.of(&own.name) == b.text
        };
        let (sign, binding, [left, right]) = match sign {
            "@" if a.kind.min(b.kind) == Kind::Tensor => {
                return Code::atom(format!("_matmul({}, {})", a.text, b.text), kind);
            }
            "@" if a.kind.min(b.kind) == Kind::Number => {
                ("*", Binding::Product, [Binding::Product, Binding::Sign])
            }
            // Python raises an error where a rule gets infinity.
            "/" if kind == Kind::Number && self.rule.settings.iter().any(is_zero) => {
                return Code::atom(format!("(_as_tensor({}) / {}).item()", a.text, b.text), kind);
            }
            "+" | "-" => (sign, Binding::Sum, [Binding::Sum, Binding::Product]),
            "^" if b.binding == Binding::Atom => {
                return Code {
                    text: format!("{}**{}", a.at(Binding::Atom), b.text),
                    kind,
                    binding: Binding::Power,
                };
            }
            "^" => ("**", Binding::Power, [Binding::Atom, Binding::Sign]),
            _ => (sign, Binding::Product, [Binding::Product, Binding::Sign]),
        };
        Code { text: format!("{} {sign} {}", a.at(left), b.at(right)), kind, binding }
    }

    fn call(&mut self, name: &str, arguments: &[Expression]) -> Code {
        if let ("where", [condition, a, b]) = (name, arguments) {
            let (condition, [a, b]) = (self.condition(condition), [self.write(a), self.write(b)]);
            let kind = a.kind.max(b.kind);
            if condition.kind > Kind::Number {
                let a = if kind == Kind::Number { a.tensor() } else { a };
                return Code::atom(
                    format!("torch.where({}, {}, {})", condition.text, a.text, b.text),
                    kind.max(condition.kind),
                );
            }
            let [a, b] = [a, b].map(|own| if kind > Kind::Number { own.tensor() } else { own });
            let text =
                format!("{} if {} else {}", a.at(Binding::Or), condition.at(Binding::Or), b.text);
            return Code { text, kind: a.kind.min(b.kind), binding: Binding::Choice };
        }
        let mut own = Vec::from_iter(arguments.iter().map(|argument| self.write(argument)));
        let (x, list) =
            (own.remove(0), String::from_iter(own.iter().map(|own| format!(", {}", own.text))));
        match (name, x.kind) {
            ("min" | "max", _) => extreme(name, x, own.remove(0)),
            ("clamp", _) => extreme("min", extreme("max", x, own.remove(0)), own.remove(0)),
            ("sum" | "norm" | "model_sum", _) => {
                let (total, x) = (name.trim_start_matches("model_"), x.tensor());
                let part = if x.kind == Kind::Matrix {
                    x.method(&format!("{total}()"), Kind::Tensor)
                } else {
                    Code::atom(format!("_{total}({}, p)", x.text), Kind::Tensor)
                };
                if total == name {
                    part
                } else {
                    Code::atom(format!("(yield {}).to(p)", part.text), Kind::Tensor)
                }
            }
            ("mean" | "tensor_max" | "transpose" | "row_mean" | "column_mean", Kind::Number) => x,
            ("mean", _) => x.method("mean()", Kind::Tensor),
            ("tensor_max", _) => x.method("max()", Kind::Tensor),
            ("transpose", kind) => x.method("t()", kind),
            ("row_mean", kind) => x.method("mean(-1, keepdim=True)", kind),
            ("column_mean", kind) => x.method("mean(0, keepdim=True)", kind),
            (
                "orthogonal" | "eigenvectors" | "qr" | "matrix_power" | "sort_rows"
                | "sort_columns",
                _,
            ) => Code::atom(format!("_{name}({}{list})", x.text), Kind::Matrix),
            ("abs", Kind::Number) => Code::atom(format!("abs({})", x.text), Kind::Number),
            ("sqrt", Kind::Number) => Code {
                text: format!("{} ** 0.5", x.at(Binding::Atom)),
                binding: Binding::Power,
                ..x
            },
            (_, kind) => {
                let call = format!("{}()", name.replace("ln", "log"));
                if kind > Kind::Number {
                    x.method(&call, kind)
                } else {
                    Code::atom(format!("_as_tensor({}).{call}.item()", x.text), kind)
                }
            }
        }
    }
}

/// `name` is `min` or `max`.
fn extreme(name: &str, a: Code, b: Code) -> Code {
    let (kind, bound) = (a.kind.max(b.kind), if name == "min" { "max" } else { "min" });
    match (a.kind, b.kind) {
        (Kind::Number, Kind::Number) => Code::atom(format!("{name}({}, {})", a.text, b.text), kind),
        (_, Kind::Number) => a.method(&format!("clamp({bound}={})", b.text), kind),
        (Kind::Number, _) => extreme(name, b, a),
        _ => Code::atom(format!("torch.{name}imum({}, {})", a.text, b.text), kind),
    }
}
