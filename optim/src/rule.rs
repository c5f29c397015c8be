//! What an optimizer is made of.

use crate::error::{Error, Result};
use crate::forms::{Forms, Step};
use crate::formula::Formula;
use crate::key::{Key, Setting};
use crate::optimizer::RuleOptimizer;

use crate::state::Kind;
use crate::trace::Symbol;
use crate::value::Value;
use std::sync::Arc;
#[cfg(feature = "flex")]
use {crate::forms::Compiled, crate::probe::Probe, std::cell::Cell};

/// An update of one weight that keeps `N` numbers of state, all zero at first. Only
/// [`update`](Self::update) has to be written.
pub trait Rule<const N: usize>: Copy + Send + Sync + 'static {
    /// What specs and saved states call it. By default it is the type's name.
    const NAME: &'static str = "";
    /// What each state is saved as. By default they are numbered.
    const STATE: [&'static str; N] = [""; N];
    /// The rate of a spec that gives none.
    const LR: f64 = 0.001;
    /// Rates that tuning should try, beside its usual ones from 1e-6 to 100. By default they are
    /// from a tenth to ten times the spec's own.
    const LR_RANGE: Option<[f64; 2]> = None;

    /// Gives the next weight and state. Mark it `#[inline(always)]`, so that it is compiled into
    /// the loop for each instruction set; arithmetic on `f64` is then done once a step.
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, state: [V; N]) -> (V, [V; N]);

    /// The fields that a spec can set, with the values that each may take and where to search.
    fn keys(&mut self) -> Vec<Key<'_>> {
        Vec::new()
    }

    /// Says what is wrong with settings that pass each on their own.
    fn check(&self) -> Result<(), &'static str> {
        Ok(())
    }

    /// Which states these settings use. The others take no memory, and are zero at every step.
    #[inline(always)]
    fn keeps(&self) -> [bool; N] {
        [true; N]
    }

    /// The weight to score and save, if that is not the one that is stepped.
    fn scored<V: Value>(&self, _weight: V, _state: [V; N]) -> Option<V> {
        None
    }

    /// Tells a rule its spec's rate, which [`Step::lr`] holds only after the schedule.
    fn with_base_lr(self, _lr: f64) -> Self {
        self
    }

    /// The rule as a burn [`Optimizer`](burn::optim::Optimizer).
    ///
    /// # Panics
    /// If a setting is out of its range, where [`try_optimizer`](Self::try_optimizer) fails.
    fn optimizer(self) -> RuleOptimizer<Of<Self, N>> {
        self.try_optimizer().unwrap_or_else(|error| panic!("{error}"))
    }

    /// Fails if a setting is out of its range.
    fn try_optimizer(self) -> Result<RuleOptimizer<Of<Self, N>>> {
        let name = Of::<Self, N>::rule_name();
        Ok(RuleOptimizer::new(name, Of::checked(name, self)?))
    }
}

/// Marks an optimizer and its state as the rule `R`'s.
pub struct Of<R, const N: usize>(pub(crate) R);

impl<R: Rule<N>, const N: usize> Kind for Of<R, N> {
    fn accepts(rule: &str) -> bool {
        rule == Self::rule_name()
    }
}

impl<R: Rule<N>, const N: usize> Of<R, N> {
    fn rule_name() -> &'static str {
        let path = std::any::type_name::<R>().split('<').next().unwrap_or_default();
        if R::NAME.is_empty() { path.rsplit("::").next().unwrap_or(path) } else { R::NAME }
    }

    pub(crate) fn checked(name: &str, mut rule: R) -> Result<Arc<dyn Forms>> {
        rule.keys().iter().try_for_each(|key| key.setting.check(name))?;
        let conflict =
            |problem: &str| Error::Conflict { rule: name.into(), problem: problem.into() };
        rule.check().map_err(conflict)?;
        Ok(Arc::new(Self(rule)))
    }

    /// All `N` states, from the kept ones.
    fn spread<V: Value>(&self, like: V, mut kept: impl Iterator<Item = V>) -> [V; N] {
        let keeps = self.0.keeps();
        keeps
            .map(|keep| if keep { kept.next() } else { None }.unwrap_or_else(|| like.constant(0.0)))
    }

    fn kept<T>(&self, all: [T; N]) -> impl Iterator<Item = T> {
        all.into_iter().zip(self.0.keeps()).filter_map(|(state, keep)| keep.then_some(state))
    }

    fn trace(
        &self,
        rule: impl for<'a> FnOnce(Symbol<'a>, Symbol<'a>, [Symbol<'a>; N]) -> Vec<Symbol<'a>>,
    ) -> Formula {
        let inputs = 2 + self.kept([(); N]).count();
        Formula::trace(inputs, |input| {
            rule(input(1), input(0), self.spread(input(0), (2..inputs).map(input)))
        })
    }
}

impl<R: Rule<N>, const N: usize> Forms for Of<R, N> {
    fn settings(&self) -> Vec<Setting> {
        let mut rule = self.0;
        let keys = rule.keys().into_iter().map(|key| key.setting);
        std::iter::once(Setting::rate(R::LR, R::LR_RANGE)).chain(keys).collect()
    }

    fn with(&self, name: &str, settings: &[Setting]) -> Result<Arc<dyn Forms>> {
        let mut rule = self.0.with_base_lr(settings[0].value.number());
        for (key, setting) in rule.keys().into_iter().zip(&settings[1..]) {
            key.set(setting.value);
        }
        Self::checked(name, rule)
    }

    fn state_names(&self) -> Vec<String> {
        let name = |index: usize| match R::STATE[index] {
            "" => format!("state{index}"),
            name => name.into(),
        };
        self.kept(std::array::from_fn(name)).collect()
    }

    fn formula(&self, step: Step) -> Formula {
        self.trace(|weight, grad, state| {
            let (weight, state) = self.0.update(step, weight, grad, state);
            let mut outputs = Vec::with_capacity(1 + N);
            outputs.extend(std::iter::once(weight).chain(self.kept(state)));
            outputs
        })
    }

    fn scored_formula(&self) -> Option<Formula> {
        let formula = self.trace(|weight, _, state| Vec::from_iter(self.0.scored(weight, state)));
        (!formula.program.outputs.is_empty()).then_some(formula)
    }

    #[cfg(feature = "flex")]
    fn compiled(&self, step: Step) -> Option<&dyn Compiled> {
        let reaches = Cell::new(false);
        let probe = Probe(&reaches);
        self.0.update(step, probe, probe, [probe; N]);
        (!reaches.get()).then_some(self)
    }
}

#[cfg(feature = "flex")]
impl<R: Rule<N>, const N: usize> Compiled for Of<R, N> {
    fn on_lanes(&self, step: Step, grad: &[f32], slices: &mut [&mut [f32]]) {
        crate::flex::update_slices::<N>((self.0, step), grad, slices);
    }
}

#[cfg(feature = "flex")]
impl<R: Rule<N>, const N: usize> crate::flex::LaneRule<N> for (R, Step) {
    #[inline(always)]
    fn keeps(&self) -> [bool; N] {
        self.0.keeps()
    }

    #[inline(always)]
    fn apply<V: Value>(&self, weight: V, grad: V, state: [V; N]) -> (V, [V; N]) {
        self.0.update(self.1, weight, grad, state)
    }
}
