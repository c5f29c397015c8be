//! Optimizers on one objective, from one start.

use super::{Function, Point, Regression};
use crate::error::{Result, refuse};
use crate::optim::{Method, RuleOptimizer, Spec, Step};
use rayon::prelude::*;

/// Over all of a race's optimizers.
const MAX_STEPS: usize = 3_000_000;
const MAX_RUNS: usize = 20;

/// What a race minimises.
#[derive(Clone)]
pub enum Objective {
    /// A function of one or two variables.
    Function(Box<Function>),
    /// The squared error of a line.
    Regression(Regression),
}

impl Objective {
    /// What to call the two axes.
    pub fn variables(&self) -> [&'static str; 2] {
        match self {
            Self::Function(_) => ["x", "y"],
            Self::Regression(_) => ["slope", "intercept"],
        }
    }

    /// Its value at `point`.
    pub fn value(&self, point: Point) -> f64 {
        match self {
            Self::Function(function) => function.at(point).0,
            Self::Regression(regression) => regression.loss(point),
        }
    }
}

/// Optimizers that start from one point.
#[derive(Clone)]
pub struct Race {
    /// What pictures call it.
    pub title: String,
    /// What they minimise.
    pub objective: Objective,
    /// One number for each variable.
    pub start: Vec<f64>,
    /// Each optimizer with its number of steps.
    pub runs: Vec<(Spec, usize)>,
    /// The minima that the race is to, where they are known.
    pub minima: Vec<Point>,
}

/// Where one optimizer went.
pub struct Path {
    /// The optimizer.
    pub optim: Spec,
    /// From step 0, the start, to the last step with a finite value. For schedule-free these are
    /// its averages.
    pub points: Vec<Point>,
    /// The objective at each of the points.
    pub losses: Vec<f64>,
    /// For each step its gradient and then each of the optimizer's states, with a number for each
    /// variable. Only the playground keeps them.
    pub(crate) states: Vec<f32>,
    /// The step that overflowed or left the function's domain.
    pub diverged_at: Option<usize>,
}

impl Path {
    /// The last finite point.
    pub fn end(&self) -> Point {
        self.points[self.points.len() - 1]
    }

    /// Whether it descends without gathering speed, and so shows the problem's own scale.
    pub fn is_steady(&self) -> bool {
        let (start, first_half) = (self.points[0], &self.points[..self.points.len().div_ceil(2)]);
        self.diverged_at.is_none()
            && self.losses.last() <= self.losses.first()
            && reach(start, &self.points) <= 4.0 * reach(start, first_half)
    }
}

/// How far `points` get from `start` along either axis.
pub(super) fn reach(start: Point, points: &[Point]) -> f64 {
    points
        .iter()
        .flat_map(|point| [0, 1].map(|axis| (point[axis] - start[axis]).abs()))
        .fold(0.0, f64::max)
}

impl Race {
    /// Three optimizers at rates that suit a function of about unit scale. It has no start yet.
    pub fn over(function: Function) -> Result<Self> {
        let runs = ["adagrad:lr=0.5", "adadelta:eps=0.0001", "adam:lr=0.05"]
            .map(|spec| Ok((spec.parse()?, 1000)));
        Ok(Self {
            title: function.text().into(),
            objective: Objective::Function(Box::new(function)),
            start: Vec::new(),
            runs: runs.into_iter().collect::<Result<_>>()?,
            minima: Vec::new(),
        })
    }

    /// Whether there is one variable.
    pub fn is_curve(&self) -> bool {
        self.start.len() == 1
    }

    /// The start, with 0 for a missing y.
    pub fn start_point(&self) -> Point {
        [self.start[0], self.start.get(1).copied().unwrap_or(0.0)]
    }

    pub(crate) fn check_start(&self) -> Result<()> {
        let needs_y = match &self.objective {
            Objective::Function(function) => function.uses_y(),
            Objective::Regression(_) => true,
        };
        if !(1 + usize::from(needs_y)..=2).contains(&self.start.len()) {
            let form = if needs_y { "X,Y, as in -1.5,2" } else { "X, as in 1.5" };
            refuse!(start: "must be {form}, for this function");
        }
        if !self.start.iter().all(|coordinate| coordinate.abs() <= 1e100)
            || !self.objective.value(self.start_point()).is_finite()
        {
            refuse!(start: "{:?} is where the function has no finite value; choose another", self.start);
        }
        Ok(())
    }

    /// Fails if the start does not suit the function, the race is too long, or an optimizer needs
    /// tensors.
    pub fn run(&self) -> Result<Vec<Path>> {
        self.check_start()?;
        self.check_size()?;
        self.runs.par_iter().map(|(optim, steps)| self.follow(optim, *steps, false)).collect()
    }

    /// Fails if it has too many optimizers or steps.
    pub fn check_size(&self) -> Result<()> {
        let steps = self.runs.iter().fold(0usize, |sum, (_, steps)| sum.saturating_add(*steps));
        if !(1..=MAX_STEPS).contains(&steps) || self.runs.len() > MAX_RUNS {
            refuse!(
                "a race takes up to {MAX_RUNS} optimizers, and from 1 to {MAX_STEPS} steps over all of them"
            );
        }
        Ok(())
    }

    /// The path of one optimizer from a start that has been checked.
    pub(crate) fn follow(&self, optim: &Spec, steps: usize, keeps_states: bool) -> Result<Path> {
        let mut gradient_at: Box<dyn FnMut(Point) -> Point> = match &self.objective {
            Objective::Function(function) => Box::new(|point| function.at(point).1),
            Objective::Regression(regression) => Box::new(regression.batch_gradients()),
        };
        let (optimizer, axes) = (on_numbers(optim)?.with_steps(steps), ..self.start.len());
        let mut stepped = self.start_point();
        let mut states = vec![0.0; optimizer.state_count() * self.start.len()];
        let mut path = Path {
            optim: optim.clone(),
            points: vec![stepped],
            losses: vec![self.objective.value(stepped)],
            states: Vec::new(),
            diverged_at: None,
        };
        for t in 1..=steps {
            let (step, gradient) = (Step { lr: optim.lr(), t: t as f64 }, gradient_at(stepped));
            optimizer.step_f64(step, &mut stepped[axes], &gradient[axes], &mut states);
            let mut point = stepped;
            optimizer.score_f64(&mut point[axes], &states);
            let loss = self.objective.value(point);
            if !(loss.is_finite() && point.iter().chain(&states).all(|number| number.is_finite())) {
                path.diverged_at = Some(t);
                break;
            }
            path.points.push(point);
            path.losses.push(loss);
            if keeps_states {
                let count = optimizer.state_count();
                let by_state = (0..count).flat_map(|state| states[state..].iter().step_by(count));
                path.states.extend(gradient[axes].iter().chain(by_state).map(|&own| own as f32));
            }
        }
        Ok(path)
    }
}

fn on_numbers(optim: &Spec) -> Result<RuleOptimizer> {
    let name = optim.name();
    match optim.method()? {
        Method::Rule(rule) if rule.needs_matrix() => refuse!(
            "{name} needs a matrix of weights, and a landscape has only one or two numbers; \
             compare it on a network"
        ),
        Method::Rule(rule) => Ok(rule),
        Method::Burn(_) => refuse!("{name} steps burn's tensors, and a landscape needs a rule"),
    }
}
