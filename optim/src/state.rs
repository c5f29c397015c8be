//! What an optimizer remembers about one parameter, and how burn records it.

use burn::optim::{RecordState, StateSink, StateSource};
use burn::tensor::{Device, Tensor, TensorData};
use std::marker::PhantomData;
use std::sync::Arc;

/// Whose states an optimizer's type takes from a record. burn asks the type, not the optimizer.
pub trait Kind: 'static {
    /// Whether it takes the state of the rule with this name.
    fn accepts(rule: &str) -> bool;
}

/// Marks an optimizer whose rule is chosen while the program runs. It loads any rule's state, and
/// drops another's at its next step.
pub struct AnyRule;

impl Kind for AnyRule {
    fn accepts(_: &str) -> bool {
        true
    }
}

/// A rule's name and its states' names.
#[derive(Debug, PartialEq, Eq)]
pub struct Names {
    pub rule: String,
    pub states: Vec<String>,
}

/// What an optimizer remembers about one parameter.
pub struct State<const D: usize, K = AnyRule> {
    /// Updates made so far.
    pub steps: usize,
    /// The rule's state, each shaped like the parameter unless a rule file gives it another shape.
    pub tensors: Vec<Tensor<D>>,
    pub(crate) names: Arc<Names>,
    kind: PhantomData<fn() -> K>,
}

impl<const D: usize, K> State<D, K> {
    pub(crate) fn new(names: Arc<Names>, steps: usize, tensors: Vec<Tensor<D>>) -> Self {
        Self { steps, tensors, names, kind: PhantomData }
    }

    /// The name of the rule that made it.
    pub fn rule(&self) -> &str {
        &self.names.rule
    }

    /// The name of each of its tensors.
    pub fn names(&self) -> &[String] {
        &self.names.states
    }
}

impl<const D: usize, K> Clone for State<D, K> {
    fn clone(&self) -> Self {
        Self::new(self.names.clone(), self.steps, self.tensors.clone())
    }
}

impl<const D: usize, K> std::fmt::Debug for State<D, K> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut fields = f.debug_struct(self.rule());
        fields.field("steps", &self.steps);
        for (name, tensor) in self.names().iter().zip(&self.tensors) {
            fields.field(name, tensor);
        }
        fields.finish()
    }
}

impl<const D: usize, K: Kind> RecordState for State<D, K> {
    fn state_flatten(&self, prefix: &str, out: &mut StateSink) {
        // A record holds no text and does not list its leaves, so the names are lines of bytes.
        let names = self.names().iter().fold(self.rule().to_owned(), |all, name| all + "\n" + name);
        out.push_tensor(prefix, "names", TensorData::from(names.as_bytes()));
        out.push_scalar(prefix, "steps", self.steps.into());
        for (name, tensor) in self.names().iter().zip(&self.tensors) {
            out.push_tensor(prefix, &format!("{}.{name}", self.rule()), tensor.to_data());
        }
    }

    fn state_unflatten(prefix: &str, source: &mut StateSource, device: &Device) -> Option<Self> {
        let names = source.take_tensor(prefix, "names")?;
        let mut names = str::from_utf8(names.as_bytes()).ok()?.lines().map(String::from);
        let rule = names.next().filter(|rule| K::accepts(rule))?;
        let steps = source.take_scalar(prefix, "steps")?.try_into().ok()?;
        // burn offers its default device, which is wgpu even on a machine with no adapter. The next
        // step moves the state to its parameter.
        #[cfg(feature = "flex")]
        let (_, device) = (device, &Device::flex());
        let states: Vec<String> = names.collect();
        let load = |name: &String| {
            let data = source.take_tensor(prefix, &format!("{rule}.{name}"))?;
            let dtype = data.dtype();
            (data.rank() == D).then(|| Tensor::from_data(data, (device, dtype)))
        };
        let tensors = states.iter().map(load).collect::<Option<_>>()?;
        Some(Self::new(Arc::new(Names { rule, states }), steps, tensors))
    }
}
