//! Named sets of settings.

use super::{Effect, Setting, Settings};

/// A name, and the settings that it stands for. `optim` is for a run that names no optimizer.
/// A stored comparison can grow only while its problems stay as they are here.
const PROBLEMS: [(&str, &str); 6] = [
    (
        "digits",
        "model=conv24x5-pool2-conv32x3-pool2-256 epochs=3 batch_size=128 warmup=10% schedule=linear:per=step optim=adam:lr=0.008,beta1=0.7,beta2=0.9",
    ),
    (
        "pytorch-example",
        "model=conv32x3-conv64x3-pool2-drop0.25-128-drop0.5 epochs=14 batch_size=64 schedule=exponential:gamma=0.7 val_size=0 optim=adadelta",
    ),
    (
        "deep",
        "model=32-32-32-32-32-32-32-32 epochs=10 epoch_size=10240 warmup=5% schedule=linear:per=step",
    ),
    (
        "autoencoder",
        "task=autoencoder model=64-16-64 activation=relu epochs=10 epoch_size=5120 warmup=5% schedule=linear:per=step",
    ),
    (
        "large-batch",
        "model=64-64 activation=relu epochs=10 epoch_size=25000 batch_size=5000 warmup=5% schedule=linear:per=step",
    ),
    (
        "cnn",
        "model=conv8x5-pool2-conv16x5-pool2 epochs=5 epoch_size=10240 warmup=5% schedule=linear:per=step",
    ),
];

impl Setting {
    /// Whether a named problem may give it a value.
    pub fn is_set_by_problems(&self) -> bool {
        let name = if self.name == "hidden" { "model" } else { self.name };
        PROBLEMS
            .iter()
            .flat_map(|own| own.1.split(' '))
            .any(|own| own.split('=').next() == Some(name))
    }

    /// `--problem`, which gives several settings their values.
    pub const PROBLEM: Self = Self {
        name: "problem",
        help: "A ready-made set of settings. Other flags override them. `digits` reaches 99% in seconds",
        heading: "Training",
        value_name: "digits|pytorch-example|deep|autoencoder|large-batch|cnn",
        effect: Effect::Axis,
        get: |_| None,
        set: |settings, name| {
            let Some((_, values)) = PROBLEMS.iter().find(|own| own.0 == name) else {
                return Err(format!("the problems are {}", PROBLEMS.map(|own| own.0).join(", ")));
            };
            values.split(' ').filter_map(|own| own.split_once('=')).try_for_each(|(key, value)| {
                match Settings::TABLE.iter().find(|setting| setting.name == key) {
                    Some(setting) => setting.set(settings, value),
                    None => value
                        .parse()
                        .map(|optim| settings.optim = optim)
                        .map_err(|cause| cause.to_string()),
                }
            })
        },
    };
}

impl Settings {
    /// The settings of a named problem, such as `digits`. Fails if there is none of that name.
    pub fn of_problem(name: &str) -> crate::Result<Self> {
        let mut settings = Self::default();
        Setting::PROBLEM.set(&mut settings, name).map_err(crate::Error::Usage)?;
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flag_lists_every_problem_and_each_has_valid_settings() {
        assert_eq!(Setting::PROBLEM.value_name, PROBLEMS.map(|own| own.0).join("|"));
        for (name, _) in PROBLEMS {
            assert_ne!(Settings::of_problem(name).unwrap().model, Settings::default().model);
        }
    }
}
