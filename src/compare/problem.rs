//! One combination of the varied training settings. Optimizers meet only within a problem.

use super::search::Length;
use super::vary::{self, AxisValue, Vary};
use crate::data::{Data, Source};
use crate::engine::TrainConfig;
use crate::error::{Result, refuse};
use crate::optim::{Method, Spec};
use crate::train::{Experiment, Settings, Task};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub choices: Vec<AxisValue>,
    /// All but a run's optimizer and seed.
    pub shared: Experiment,
    /// Of a whole run. Older folders do not say.
    #[serde(default)]
    pub steps: Option<usize>,
    /// What to say beside its scores, about the images that they are on.
    #[serde(default)]
    pub doubts: Vec<String>,
}

impl Problem {
    /// Each that `axes` make of `settings`, of which the first has the images `data`. Other data sets are read.
    pub fn all(
        settings: &Settings,
        optims: &[Spec],
        axes: &[Vary],
        data: &Data,
    ) -> Result<Vec<Self>> {
        let mut loaded: Vec<(Source, Data)> = Vec::new();
        let problem = |choices: Vec<AxisValue>| {
            let own = vary::set(settings.clone(), &choices)?;
            let place = loaded.iter().position(|(source, _)| *source == own.source);
            if place.is_none() {
                let images = if loaded.is_empty() { data.clone() } else { own.source.load()? };
                loaded.push((own.source.clone(), images));
            }
            let data = &loaded[place.unwrap_or(loaded.len() - 1)].1;
            let shared = Experiment::new(&own, data)?;
            if shared.settings.val_size == Some(0) && data.test_count() == 0 {
                refuse!(val_size: "must be above 0: with no test set, a comparison needs a validation set");
            }
            let config = TrainConfig::new(&shared.settings, data)?;
            for spec in optims {
                // A rule's shapes are checked here, so that a plan for other machines has no bad runs.
                if let Method::Rule(rule) = config.method(spec)? {
                    config
                        .architecture
                        .parameters
                        .iter()
                        .try_for_each(|own| rule.sizes(own.for_rule(), &own.name).map(drop))?;
                }
            }
            Ok(Self {
                choices,
                steps: Some(shared.settings.steps(data)),
                doubts: data.doubts.to_vec(),
                shared,
            })
        };
        let axes = axes.iter().filter(|axis| axis.is_setting());
        vary::combinations(axes).into_iter().map(problem).collect()
    }

    /// The epochs of a search's short runs. How many a user's function has is not known beforehand.
    pub fn short_epochs(&self) -> usize {
        if self.shared.function.is_some() {
            1
        } else {
            Length::Short.of(self.shared.settings.epochs)
        }
    }

    pub fn task(&self) -> Task {
        self.shared.settings.task
    }

    /// Its choices as people see them. Beside named problems, an axis of one value is a setting of all.
    pub fn shown(&self, axes: &[Vary]) -> Vec<AxisValue> {
        let has_names = axes.iter().any(|axis| axis.key == vary::PROBLEM);
        let is_shown =
            |axis: &Vary| !has_names || axis.key == vary::PROBLEM || axis.values.len() > 1;
        let axes = axes.iter().filter(|axis| axis.is_setting());
        axes.zip(&self.choices)
            .filter(|(axis, _)| is_shown(axis))
            .map(|(axis, (key, value))| (key.clone(), axis.shown(value)))
            .collect()
    }

    /// Such as `data=fashion, batch-size=32`, or `deep`.
    pub fn name(&self, axes: &[Vary]) -> String {
        let shown = self.shown(axes).into_iter().map(|(key, value)| {
            if key == vary::PROBLEM { value } else { format!("{key}={value}") }
        });
        shown.collect::<Vec<_>>().join(", ")
    }

    /// The identity of one of its runs.
    pub fn experiment(&self, optim: &Spec, seed: u64) -> Experiment {
        let settings = Settings { optim: optim.clone(), seed, ..self.shared.settings.clone() };
        Experiment { settings, ..self.shared.clone() }
    }
}
