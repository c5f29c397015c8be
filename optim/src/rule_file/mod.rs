//! A rule written as text, and its formula at each step.

mod body;
mod declarations;
mod lines;

pub use body::Statement;
pub use lines::{Parsed, read_text};

use crate::error::Result;
use crate::forms::{Forms, Step, Written};
use crate::formula::{Fact, Formula, Op};
use crate::key::Setting;
use crate::trace::{Partial, evaluate};
use std::sync::Arc;

#[derive(Clone)]
pub struct RuleFile {
    pub parsed: Arc<Parsed>,
    pub settings: Vec<Setting>,
    /// The run's length, if it has been told.
    pub steps: Option<usize>,
}

impl RuleFile {
    /// `file` is what messages call it. A built-in rule in Rust has `keys`, which its equations do not declare.
    pub fn parse(file: &str, text: &str, keys: Option<Vec<Setting>>) -> Result<Self> {
        let parsed = lines::parse(file, text, keys)?;
        Ok(Self { settings: parsed.settings.clone(), parsed: Arc::new(parsed), steps: None })
    }

    pub fn reads(&self, fact: Fact) -> bool {
        self.parsed.source.program.ops.contains(&Op::Fact(fact))
    }
}

impl Forms for RuleFile {
    fn settings(&self) -> Vec<Setting> {
        self.settings.clone()
    }

    fn with(&self, _: &str, settings: &[Setting]) -> Result<Arc<dyn Forms>> {
        Ok(Arc::new(Self { settings: settings.to_vec(), ..self.clone() }))
    }

    fn state_names(&self) -> Vec<String> {
        self.parsed.states.clone()
    }

    fn as_written(&self, step: Step) -> Written<'_> {
        let mut formula = self.parsed.source.clone();
        for op in &mut formula.program.ops {
            formula.scalars.push(match op {
                Op::Fact(Fact::Steps) => self.steps.map_or(f64::NAN, |steps| steps as f64),
                Op::Fact(Fact::BaseLr) => self.settings[0].number(),
                _ => continue,
            });
            *op = Op::Scalar(formula.scalars.len() - 1);
        }
        let settings = self.settings[1..].iter().map(Setting::number);
        Written {
            formula,
            numbers: [step.t, step.lr].into_iter().chain(settings).collect(),
            lines: &self.parsed.lines,
        }
    }

    fn is_fitted(&self) -> bool {
        let program = &self.as_written(Step { lr: 1.0, t: 1.0 }).formula.program;
        program.has_shapes()
            || program.ops.contains(&Op::IsHiddenMatrix)
            || self
                .parsed
                .body
                .iter()
                .any(|own| matches!(own, Statement::If { .. } | Statement::Watch))
    }

    fn file(&self) -> Option<&RuleFile> {
        Some(self)
    }

    fn unused(&self) -> Vec<String> {
        self.parsed.unused.clone()
    }

    fn formula(&self, step: Step) -> Formula {
        let (Written { formula: source, numbers, .. }, inputs) =
            (self.as_written(step), 2 + self.parsed.states.len());
        Formula::trace(inputs, |input| {
            let mut values = Vec::with_capacity(source.program.inputs + source.program.ops.len());
            values.extend((0..inputs).map(|id| Partial::Elements(input(id))));
            values.extend([Partial::OfStep(step.t), Partial::OfStep(step.lr)]);
            values.extend(numbers[2..].iter().copied().map(Partial::Fixed));
            for &op in &source.program.ops {
                values.push(evaluate(op, &source.scalars, &values, input(0)));
            }
            source.program.outputs[..inputs - 1]
                .iter()
                .map(|&id| values[id].symbol(input(0)))
                .collect()
        })
    }
}
