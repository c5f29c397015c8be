//! A rule file's assignments, branches and `watch` lines, as one formula.
//!
//! Both sides of an `if` are in the formula, and each name that they change becomes a choice between them.

use super::declarations::{MAX_NAME, check_name, too_many};
use super::lines::keyword;
use crate::formula::{Binary, Fact, Formula, Op, Over};
use crate::key::{Domain, Setting};
use crate::notation::{Expression, Scope, excerpt, lower, parse};
use crate::text::listed;

const MAX_OPS: usize = 500;
const MAX_TOTALS: usize = 16;
const MAX_WATCHED: usize = 8;
const MAX_DEPTH: usize = 12;

/// A line of the body, or a block of them.
pub enum Statement {
    /// `name = value`, or with a sign `name += value` and the like.
    Assignment {
        name: String,
        sign: Option<&'static str>,
        value: Expression,
        comment: String,
    },
    If {
        condition: Expression,
        comment: String,
        sides: [Vec<Statement>; 2],
    },
    /// A line with no code. It may be blank.
    Comment(String),
    Watch,
}

/// Each name with its latest value.
type Names<'a> = Vec<(&'a str, usize)>;

/// An `if` that has not ended yet.
struct Branch<'a> {
    line: usize,
    condition: (Expression, usize),
    comment: &'a str,
    /// Whether it began with `else if`, so that one `end` also closes the branch before it.
    is_chained: bool,
    before: (Names<'a>, Vec<Statement>),
    /// Once `else` has come.
    first_side: Option<(Names<'a>, Vec<Statement>)>,
}

pub struct Body<'a> {
    pub formula: Formula,
    /// Of the block that is open.
    pub statements: Vec<Statement>,
    names: Names<'a>,
    /// Each assignment's name and value.
    assigned: Names<'a>,
    watched: Names<'a>,
    branches: Vec<Branch<'a>>,
    settings: &'a [Setting],
    states: &'a [String],
    is_equations: bool,
}

impl<'a> Body<'a> {
    pub fn new(settings: &'a [Setting], states: &'a [String], is_equations: bool) -> Self {
        let inputs = ["g", "w"].into_iter().chain(states.iter().map(String::as_str)).chain(["t"]);
        let names =
            Vec::from_iter(inputs.chain(settings.iter().map(|own| own.name.as_str())).zip(0..));
        let (statements, assigned, watched, branches) = Default::default();
        Self {
            formula: Formula::with_inputs(names.len()),
            names,
            statements,
            assigned,
            watched,
            branches,
            settings,
            states,
            is_equations,
        }
    }

    pub fn assigns(&self, name: &str) -> bool {
        self.assigned.iter().any(|(own, _)| *own == name)
    }

    pub fn open_line(&self) -> Option<usize> {
        self.branches.iter().rfind(|own| !own.is_chained).map(|own| own.line)
    }

    pub fn add(&mut self, line: &'a str, comment: &'a str, number: usize) -> Result<(), String> {
        let (word, rest) = keyword(line);
        match (&*word, keyword(rest)) {
            _ if line.is_empty() => self.statements.push(Statement::Comment(comment.into())),
            ("if", _) => self.open(rest, comment, number, false)?,
            ("else", _) if rest.is_empty() => self.turn()?,
            ("else", (next, rest)) if next == "if" => {
                self.turn().and_then(|()| self.open(rest, comment, number, true))?
            }
            ("elif", _) => self.turn().and_then(|()| self.open(rest, comment, number, true))?,
            ("end", _) if rest.is_empty() => while self.close()? {},
            ("watch", _) => self.watch(rest)?,
            _ => self.assign(line, comment)?,
        }
        let ops = &self.formula.program.ops;
        if ops.len().max(self.assigned.len()) > MAX_OPS {
            Err(too_many(MAX_OPS, "operations"))
        } else if ops.iter().filter(|op| matches!(op, Op::Total(..))).count() > MAX_TOTALS {
            Err(too_many(MAX_TOTALS, "sums, means and norms"))
        } else {
            Ok(())
        }
    }

    /// Adds the operations of `expression`, on a line that assigns to `target`.
    fn value(&mut self, expression: &Expression, target: &str) -> Result<usize, String> {
        let Self { formula, names, settings, states, assigned, is_equations, .. } = self;
        let value_of = |name: &str, formula: &mut Formula| {
            let own = names.iter().find(|(own, _)| *own == name).map(|(_, id)| *id);
            // A name that the file has assigned is its own, even if that was in one branch only.
            let is_free = assigned.iter().all(|(own, _)| *own != name);
            let word = || is_equations.then(|| word(name, settings)).flatten();
            own.or_else(|| {
                is_free.then(|| {
                    given(name, formula, states.len())
                        .or_else(|| Some(formula.push_scalar(word()?)))
                })?
            })
        };
        let unknown = |name: &str| {
            if assigned.iter().any(|(own, _)| *own == name) {
                return format!(
                    "`{name}` is set on only one side of an `if`; set it on both, or before the `if`"
                );
            }
            let declared = Vec::from_iter(
                settings.iter().map(|own| &*own.name).chain(states.iter().map(String::as_str)),
            );
            let way_out = if name == target {
                format!("; to keep it from step to step, add the line: state {name}")
            } else {
                String::new()
            };
            format!(
                "`{name}` is not a setting or a state; there are {}{way_out}",
                listed(&declared)
            )
        };
        let first = formula.program.ops.len();
        let value = lower(
            expression,
            &Scope { value_of: &value_of, unknown: &unknown, has_tensors: true },
            formula,
        )?;
        let sums_model = formula.program.ops[first..]
            .iter()
            .any(|op| matches!(op, Op::Total(Over::ModelSum, _)));
        if sums_model && !self.branches.is_empty() {
            return Err("model_sum needs every parameter, so it cannot be inside an `if`; move it before or after".into());
        }
        Ok(value)
    }

    fn assign(&mut self, line: &'a str, comment: &str) -> Result<(), String> {
        let Some((left, right)) = line.split_once('=') else {
            return Err(format!(
                "`{}` is not name = expression, nor a line of settings, state, tune, if, else, end or watch",
                excerpt(line, MAX_NAME)
            ));
        };
        let sign = ["+", "-", "*", "/"].into_iter().find(|sign| left.ends_with(sign));
        let name = left[..left.len() - sign.map_or(0, str::len)].trim();
        check_name(name)?;
        if name == "t" {
            return Err("t counts the steps by itself, from 1; remove this line".into());
        }
        let value = parse(right.trim_end_matches(';'))?;
        let whole = sign.map(|sign| {
            Expression::Infix(sign, [Expression::Name(name.into()), value.clone()].into())
        });
        let id = self.value(whole.as_ref().unwrap_or(&value), name)?;
        self.bind(name, id);
        self.statements.push(Statement::Assignment {
            name: name.into(),
            sign,
            value,
            comment: comment.into(),
        });
        Ok(())
    }

    fn bind(&mut self, name: &'a str, value: usize) {
        match self.names.iter_mut().find(|(own, _)| *own == name) {
            Some((_, latest)) => *latest = value,
            None => self.names.push((name, value)),
        }
        self.assigned.push((name, value));
    }

    fn watch(&mut self, text: &'a str) -> Result<(), String> {
        let (name, expression) = text.split_once('=').unwrap_or((text, text));
        let name = name.trim();
        check_name(name)?;
        if self.watched.iter().any(|(own, _)| *own == name) {
            return Err(format!("`{name}` is watched twice; give one of them another name"));
        } else if self.watched.len() == MAX_WATCHED {
            return Err(too_many(MAX_WATCHED, "watch lines"));
        }
        let value = self.value(&parse(expression)?, "")?;
        let mut mean = self.formula.push(Op::Total(Over::TensorMean, value));
        // It has no value where its line is not reached.
        for Branch { condition: (_, condition), first_side, .. } in &self.branches {
            let none = self.formula.push_scalar(f64::NAN);
            mean = self.formula.push(Op::Select(if first_side.is_some() {
                [*condition, none, mean]
            } else {
                [*condition, mean, none]
            }));
        }
        self.watched.push((name, mean));
        self.statements.push(Statement::Watch);
        Ok(())
    }

    fn open(
        &mut self,
        text: &str,
        comment: &'a str,
        line: usize,
        is_chained: bool,
    ) -> Result<(), String> {
        if self.branches.len() == MAX_DEPTH {
            return Err(too_many(MAX_DEPTH, "branches within each other"));
        }
        let expression = parse(text.trim_end_matches(':'))?;
        let (value, program) = (self.value(&expression, "")?, &self.formula.program);
        let is_tensor = |&id: &usize| {
            id < 2 + self.states.len()
                || id >= program.inputs
                    && matches!(
                        program.ops[id - program.inputs],
                        Op::Total(..) | Op::Matrix(..) | Op::NewtonSchulz(..)
                    )
        };
        if program.needed_for(&[value]).iter().any(is_tensor) {
            return Err("an `if` cannot depend on weights, gradients or states; use where(condition, a, b) for that".into());
        }
        let before = (self.names.clone(), std::mem::take(&mut self.statements));
        self.branches.push(Branch {
            line,
            condition: (expression, value),
            comment,
            is_chained,
            before,
            first_side: None,
        });
        Ok(())
    }

    /// Goes over to the `else` side.
    fn turn(&mut self) -> Result<(), String> {
        let branch = self
            .branches
            .last_mut()
            .filter(|own| own.first_side.is_none())
            .ok_or("this `else` has no `if`")?;
        branch.first_side = Some((
            std::mem::replace(&mut self.names, branch.before.0.clone()),
            std::mem::take(&mut self.statements),
        ));
        Ok(())
    }

    /// Ends the innermost branch, and says whether the one around it ends with it.
    fn close(&mut self) -> Result<bool, String> {
        let _ = self.turn();
        let Some(Branch {
            condition: (condition, id),
            comment,
            is_chained,
            before,
            first_side: Some((names, statements)),
            ..
        }) = self.branches.pop()
        else {
            return Err("this `end` has no `if`".into());
        };
        for (name, other) in std::mem::replace(&mut self.names, before.0) {
            match names.iter().find(|(own, _)| *own == name) {
                Some(&(_, own))
                    if own != other || self.names.iter().all(|known| *known != (name, own)) =>
                {
                    let chosen = self.formula.push(Op::Select([id, own, other]));
                    self.bind(name, chosen);
                }
                _ => {}
            }
        }
        let sides = [statements, std::mem::replace(&mut self.statements, before.1)];
        self.statements.push(Statement::If { condition, comment: comment.into(), sides });
        Ok(is_chained)
    }

    /// Gives the formula its outputs. Returns the names that are watched, and those that neither
    /// they nor the weight depend on, at this step or through the `states`.
    pub fn finish(&mut self, states: usize) -> (Vec<String>, Vec<String>) {
        let program = &mut self.formula.program;
        // The weight and the states follow the gradient among the names.
        program.outputs =
            self.names[1..2 + states].iter().chain(&self.watched).map(|(_, id)| *id).collect();
        let reached = |mut open: Vec<usize>| {
            let mut is_live = vec![false; program.inputs + program.ops.len()];
            while let Some(id) = open.pop() {
                if !std::mem::replace(&mut is_live[id], true) {
                    match id.checked_sub(program.inputs) {
                        Some(op) => open.extend(program.ops[op].operands()),
                        None => open
                            .extend((1..2 + states).contains(&id).then(|| program.outputs[id - 1])),
                    }
                }
            }
            is_live
        };
        let (moves, shows) =
            (reached(vec![program.outputs[0]]), reached(program.outputs[1 + states..].to_vec()));
        let is_used = |place: usize, name: &str| match place < program.inputs {
            // A line that sets lr does not make the rule read the rate that it is given.
            true if place >= 2 + states => moves[place],
            is_state => {
                is_state && moves[place]
                    || self
                        .assigned
                        .iter()
                        .any(|&(own, id)| own == name && (moves[id] || shows[id]))
            }
        };
        let names = self.names.iter().map(|(name, _)| *name).enumerate();
        let unused = names
            .filter(|&(place, name)| !["g", "w", "t"].contains(&name) && !is_used(place, name));
        (
            self.watched.iter().map(|(name, _)| name.to_string()).collect(),
            unused.map(|(_, name)| name.into()).collect(),
        )
    }
}

/// Adds the operations of a name that every rule is given.
fn given(name: &str, formula: &mut Formula, states: usize) -> Option<usize> {
    let op = match name {
        "rows" => Op::Fact(Fact::Rows),
        "columns" => Op::Fact(Fact::Columns),
        "steps" => Op::Fact(Fact::Steps),
        "matrix" => Op::Fact(Fact::IsMatrix),
        "hidden_matrix" => Op::IsHiddenMatrix,
        "schedule" => {
            let (lr, base) = (3 + states, formula.push(Op::Fact(Fact::BaseLr)));
            Op::Select([
                base,
                formula.push(Op::Binary(Binary::Div, lr, base)),
                formula.push_scalar(1.0),
            ])
        }
        _ => return None,
    };
    Some(formula.push(op))
}

/// The number of a word that a key of a built-in rule can have as its value.
fn word(name: &str, settings: &[Setting]) -> Option<f64> {
    settings.iter().find_map(|own| match own.domain {
        Domain::Word(words) => {
            words.iter().position(|word| *word == name).map(|index| index as f64)
        }
        Domain::Optional if name == "none" => Some(f64::INFINITY),
        _ => None,
    })
}
