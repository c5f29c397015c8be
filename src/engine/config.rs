//! What the runs of a cohort share.

use crate::data::{Data, Normalization};
use crate::error::Result;
use crate::model::{Architecture, Mlp};
use crate::optim::{Method, Progress, Spec, Step};
use crate::random::{Random, Stream};
use crate::settings::Settings;

use std::sync::Arc;

/// Resolved settings, fitted to their data. It derefs to the settings that need no fitting.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainConfig {
    /// With the default optimizer and seed, since each run has its own.
    pub settings: Settings,
    pub architecture: Arc<Architecture>,
    /// The model as a GPU's cohorts take it. If they cannot, burn's autodiff runs there.
    pub mlp: Option<Mlp>,
    pub normalization: Normalization,
    /// The images that an epoch trains on, validates on and tests on.
    pub counts: [usize; 3],
}

impl TrainConfig {
    pub fn new(settings: &Settings, data: &Data) -> Result<Self> {
        let (resolved, Settings { optim, seed, .. }) =
            (settings.resolve(data)?, Settings::default());
        let architecture = resolved.architecture(data)?;
        let counts = resolved.counts(data);
        let batch_size = resolved.batch_size.min(counts[0]);
        Ok(Self {
            mlp: architecture.as_mlp(resolved.task).filter(|_| !resolved.augment),
            architecture: architecture.into(),
            normalization: resolved.normalization(data),
            counts,
            settings: Settings { optim, seed, batch_size, ..resolved },
        })
    }

    pub fn steps_per_epoch(&self) -> usize {
        self.counts[0].div_ceil(self.batch_size)
    }

    /// What trains with `spec` in a run of this length.
    pub fn method(&self, spec: &Spec) -> Result<Method> {
        Ok(match spec.method()? {
            Method::Rule(rule) => {
                Method::Rule(rule.with_steps(self.epochs * self.steps_per_epoch()))
            }
            other => other,
        })
    }

    /// Step `t`, counted from 1 over the whole run, of an optimizer whose own rate is `lr`.
    pub fn step(&self, lr: f64, t: usize) -> Step {
        let at = Progress { step: t, steps_per_epoch: self.steps_per_epoch(), epochs: self.epochs };
        Step { lr: lr * self.schedule.factor(at) * self.warmup.factor(at), t: t as f64 }
    }

    /// The training `images`, under whatever names, in the order of `epoch`, counted from 1.
    pub fn order<T: Clone>(&self, images: &[T], seed: u64, epoch: usize) -> Vec<T> {
        let pass = |pass: usize| {
            let mut order = images.to_vec();
            if self.shuffle {
                Random::new(seed, Stream::Epoch(pass + 1)).shuffle(&mut order);
            }
            order
        };
        // Short epochs go on through one pass, so that no image comes again before all have come.
        let (done, count) = ((epoch - 1) * self.counts[0], self.counts[0]);
        let mut order = pass(done / images.len());
        order.drain(..done % images.len());
        if order.len() < count {
            order.extend(pass(done / images.len() + 1));
        }
        order.truncate(count);
        order
    }
}

impl std::ops::Deref for TrainConfig {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}
