//! Settings that would do nothing, or less than they seem to.

use super::Settings;
use crate::error::{Result, refuse};
use crate::optim::{Schedule, Spec, Warmup};

/// Refuses `what` if `spec`'s rule never reads the `key` that it would change.
pub fn require_read(spec: &Spec, key: &str, what: &str) -> Result<()> {
    if !spec.unused().iter().any(|unused| unused == key) {
        return Ok(());
    }
    let others = Vec::from_iter(spec.settings().keys().filter(|own| *own != "lr").cloned());
    let way_out = match (key, &others[..]) {
        ("lr", []) => "multiply its step by lr".into(),
        ("lr", _) => format!(
            "write lr in place of the setting that is its rate (it has {})",
            others.join(", ")
        ),
        _ => format!("use {key} in a line that changes w, or leave it out"),
    };
    refuse!("{} never reads {key}, so {what} would do nothing; {way_out}", spec.name());
}

impl Settings {
    /// Fails if they set, schedule or warm up a rate that their rule never reads.
    pub fn require_rate_is_read(&self) -> Result<()> {
        let uses = [
            (self.optim.names_lr(), "a learning rate"),
            (self.schedule != Schedule::default(), "a schedule"),
            (self.warmup != Warmup::default(), "a warm-up"),
        ];
        uses.into_iter()
            .filter(|(is_used, _)| *is_used)
            .try_for_each(|(_, what)| require_read(&self.optim, "lr", what))
    }

    /// What a user should know about a run of these settings that has this many `steps`, if known.
    pub fn warnings(&self, steps: Option<usize>) -> Vec<String> {
        let (name, unused) = (self.optim.name(), self.optim.unused());
        let mut warnings = Vec::new();
        if !unused.is_empty() {
            warnings.push(format!(
                "In {name}, these have no effect on the weights: {}.",
                unused.join(", ")
            ));
        }
        let own = self.optim.settings().get("warmup_steps").and_then(|value| value.as_f64());
        for (whose, length) in [("a".into(), self.warmup.steps()), (format!("{name}'s"), own)] {
            if let Some((steps, length)) =
                steps.zip(length).filter(|&(steps, length)| (steps as f64) < length)
            {
                warnings.push(format!("A run's {steps} steps end inside {whose} warm-up of {length} steps, so it never reaches its full rate."));
            }
        }
        warnings
    }

    /// The steps of a whole run on `data`. They must be resolved.
    pub fn steps(&self, data: &crate::data::Data) -> usize {
        self.epochs * self.counts(data)[0].div_ceil(self.batch_size)
    }

    /// The images that an epoch trains on, validates on and tests on. The settings must be resolved.
    pub(crate) fn counts(&self, data: &crate::data::Data) -> [usize; 3] {
        let [training, validation, test] = data.counts(self.val_size.unwrap_or_default());
        [self.epoch_size.unwrap_or(training), validation, test]
    }
}
