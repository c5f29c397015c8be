//! The training loop on the host: a burn module, stepped a batch at a time.

use super::cohort::{Cohort, Member, Report, Snapshot};
use super::config::TrainConfig;
use super::cpu;
use super::divergence::{Divergence, WatchedStep};
use super::epoch::{Epoch, Totals, TracedStep, is_traced};
use super::gradients::{Gradients, pieces};
use super::learner::Learner;
use crate::data::Split;
use crate::device::{Backend, Hardware};
use crate::error::Result;
use crate::model::{Network, Weights};
use crate::optim::{Method, Rule, RuleOptimizer, Sgd};
use crate::random::Dropout;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A cohort whose members take turns.
pub struct HostCohort {
    training: TrainingLoop,
    hardware: Hardware,
    runs: Vec<RunState>,
}

/// What all members share.
struct TrainingLoop {
    config: TrainConfig,
    gradients: Box<dyn Gradients>,
    /// Clipping is the same for any optimizer, so any rule can do it.
    clipper: RuleOptimizer,
}

/// A member as of its last finite epoch.
struct RunState {
    learner: Learner,
    lr: f64,
    seed: u64,
    split: Arc<Split>,
    epochs: usize,
    diverged: bool,
    best: Weights,
    best_epoch: Option<Epoch>,
}

/// An epoch that has been trained, and is still to be accepted.
struct PendingEpoch {
    learner: Learner,
    /// The weights that were scored.
    scored: Weights,
    /// `None` if a loss is not finite.
    epoch: Option<Epoch>,
    trace: Vec<TracedStep>,
}

impl HostCohort {
    /// With `reference`, the optimizer too keeps to plain tensor operations.
    pub fn new(
        config: &TrainConfig,
        members: &[Member],
        gradients: Box<dyn Gradients>,
        hardware: &Hardware,
        reference: bool,
    ) -> Self {
        let ready = |rule: RuleOptimizer| match hardware.backend {
            Backend::Cpu if !reference => rule.on_threads(rayon::current_num_threads, cpu::spread),
            _ => rule.plain(),
        };
        let run = |member: &Member| {
            let method = match member.method.clone() {
                Method::Rule(rule) => Method::Rule(ready(rule)),
                other => other,
            };
            RunState {
                learner: Learner::new(method, &member.start, config, &hardware.device),
                lr: member.lr,
                seed: member.seed,
                split: member.split.clone(),
                epochs: member.start.epochs,
                diverged: false,
                best: member.start.best.clone(),
                best_epoch: member.best_epoch,
            }
        };
        let clipper = ready(Sgd::default().optimizer().erased());
        Self {
            training: TrainingLoop { config: config.clone(), gradients, clipper },
            hardware: hardware.clone(),
            runs: members.iter().map(run).collect(),
        }
    }

    /// Trains its one member's next epoch as far as the step that is not finite. Gives the traced
    /// steps up to that, and no divergence if it was stopped.
    pub fn replay(
        mut self,
        method: &Method,
        stop: &AtomicBool,
    ) -> Result<(Option<Divergence>, Vec<TracedStep>)> {
        let RunState { mut learner, lr, seed, split, epochs, .. } = self.runs.remove(0);
        let TrainingLoop { config, gradients: engine, clipper } = &mut self.training;
        engine.begin(config.order(&split.train, seed, epochs + 1));
        let (first_step, mut trace) = (epochs * config.steps_per_epoch() + 1, Vec::new());
        let read = |tensors| Weights::read(&config.architecture.parameters, tensors);
        for (batch, t) in pieces(0..config.counts[0], config.batch_size).zip(first_step..) {
            if stop.load(Ordering::Relaxed) {
                return Ok((None, Vec::new()));
            }
            let mut gradients =
                engine.gradients(&learner.network, batch.clone(), Dropout::key(seed, t));
            let losses = engine.scores()?[batch.clone()].iter().map(|own| f64::from(own.loss));
            let loss = (losses.sum::<f64>() / batch.len() as f64) as f32;
            let (raw, before, step) =
                (read(gradients.clone())?, learner.clone(), config.step(lr, t));
            if let Some(max) = config.clip_norm {
                gradients = clipper.clipped(max, gradients);
            }
            let (clipped, watched) = (read(gradients.clone())?, learner.watch(step.lr, &gradients));
            learner.step(step.lr, gradients);
            let after = learner.network.weights()?;
            if config.trace && is_traced(t) {
                trace.push(TracedStep {
                    step: t,
                    loss,
                    norms: norms(&raw, &before.network.weights()?, &after),
                    watched,
                });
            }
            let watched = WatchedStep {
                method,
                step,
                loss,
                gradients: [&raw, &clipped],
                before: &before,
                after: &after,
            };
            if let found @ Some(_) = watched.divergence(config)? {
                return Ok((found, trace));
            }
        }
        let last = first_step + config.steps_per_epoch() - 1;
        Ok((Some(Divergence::overflow("the loss".into(), last, method)), trace))
    }
}

impl Cohort for HostCohort {
    fn epoch(&mut self, stop: &AtomicBool) -> Result<Option<Vec<Report>>> {
        let mut pending = Vec::new();
        for run in &self.runs {
            if run.diverged || run.epochs == self.training.config.epochs {
                pending.push(None);
                continue;
            }
            match self.hardware.on_device_thread(|| self.training.epoch(run, stop))? {
                None => return Ok(None),
                epoch => pending.push(epoch),
            }
        }
        let report = |(run, epoch): (&mut RunState, Option<PendingEpoch>)| {
            epoch.map_or(Report::Ended, |epoch| run.accept(epoch))
        };
        Ok(Some(self.runs.iter_mut().zip(pending).map(report).collect()))
    }

    fn snapshots(&mut self, members: &[usize]) -> Result<Vec<Snapshot>> {
        let snapshot = |&member: &usize| {
            let RunState { learner, epochs, best, .. } = &self.runs[member];
            Ok(Snapshot {
                epochs: *epochs,
                weights: learner.network.weights()?,
                scored: learner.scored().as_ref().map(Network::weights).transpose()?,
                best: best.clone(),
                state: learner.state()?,
            })
        };
        members.iter().map(snapshot).collect()
    }
}

impl RunState {
    fn accept(&mut self, PendingEpoch { learner, scored, epoch, trace }: PendingEpoch) -> Report {
        // A saturated activation can hide an infinite weight from the loss.
        let Some(epoch) = epoch.filter(|_| scored.is_finite()) else {
            self.diverged = true;
            return Report::Diverged;
        };
        (self.learner, self.epochs) = (learner, epoch.epoch);
        if epoch.beats(self.best_epoch.as_ref()) {
            (self.best, self.best_epoch) = (scored, Some(epoch));
        }
        Report::Trained { epoch, trace }
    }
}

impl TrainingLoop {
    /// Trains and scores the run's next epoch. `None` if `stop` was set on the way.
    fn epoch(&mut self, run: &RunState, stop: &AtomicBool) -> Result<Option<PendingEpoch>> {
        let (config, split) = (&self.config, &run.split);
        let (validation, test) = (&split.validation, &split.test);
        let nothing_held_out = validation.is_empty() && test.is_empty();
        let probe = &split.train[..if nothing_held_out { config.batch_size.min(256) } else { 0 }];
        let mut order = config.order(&split.train, run.seed, run.epochs + 1);
        let mut parts = Vec::from_iter(std::iter::once(0..order.len()));
        for rows in [validation, test, probe] {
            parts.push(order.len()..order.len() + rows.len());
            order.extend(rows);
        }
        self.gradients.begin(order);

        let (mut learner, mut traced) = (run.learner.clone(), Vec::new());
        let first_step = run.epochs * config.steps_per_epoch() + 1;
        for (batch, t) in pieces(parts[0].clone(), config.batch_size).zip(first_step..) {
            if stop.load(Ordering::Relaxed) {
                return Ok(None);
            }
            let mut gradients = self.gradients.gradients(
                &learner.network,
                batch.clone(),
                Dropout::key(run.seed, t),
            );
            let before = (config.trace && is_traced(t)).then(|| {
                let parameters = &config.architecture.parameters;
                [Weights::read(parameters, gradients.clone()), learner.network.weights()]
            });
            if let Some(max) = config.clip_norm {
                gradients = self.clipper.clipped(max, gradients);
            }
            let lr = config.step(run.lr, t).lr;
            let watched = if before.is_some() { learner.watch(lr, &gradients) } else { Vec::new() };
            learner.step(lr, gradients);
            if let Some([gradients, before]) = before {
                traced.push((
                    t,
                    batch,
                    norms(&gradients?, &before?, &learner.network.weights()?),
                    watched,
                ));
            }
        }

        let network = learner.scored().unwrap_or_else(|| learner.network.clone());
        for part in parts[1..].iter().filter(|part| !part.is_empty()) {
            self.gradients.score(&network, part.clone());
        }
        let scores = self.gradients.scores()?;
        let total = |part: Range<usize>| {
            scores[part].iter().fold(Totals::default(), |sum, score| Totals {
                loss: sum.loss + f64::from(score.loss),
                correct: sum.correct + usize::from(score.correct),
            })
        };
        let totals = Vec::from_iter(parts.into_iter().map(total));
        let is_finite = totals.iter().all(|part| part.loss.is_finite());
        let trace = traced.into_iter().map(|(step, batch, norms, watched)| {
            let loss = (total(batch.clone()).loss / batch.len() as f64) as f32;
            TracedStep { step, loss, norms, watched }
        });
        Ok(Some(PendingEpoch {
            scored: network.weights()?,
            learner,
            epoch: is_finite.then(|| Epoch::new(run.epochs + 1, &totals, config)),
            trace: trace.collect(),
        }))
    }
}

/// For each parameter, the norms of its gradient, of its change, and of itself after that.
fn norms(gradients: &Weights, before: &Weights, after: &Weights) -> Vec<[f32; 3]> {
    // Sixteen sums side by side are one vector.
    fn norm(a: &[f32], b: &[f32], of: impl Fn(f32, f32) -> f32) -> f32 {
        let mut sums = [0.0; 16];
        for (a, b) in a.chunks(16).zip(b.chunks(16)) {
            for (sum, (&a, &b)) in sums.iter_mut().zip(a.iter().zip(b)) {
                *sum += f64::from(of(a, b)).powi(2);
            }
        }
        sums.iter().sum::<f64>().sqrt() as f32
    }
    let of_parameter = |index: usize| {
        let [gradient, before, after] = [gradients, before, after].map(|own| &own.matrices[index]);
        [
            norm(gradient, gradient, |g, _| g),
            norm(before, after, |old, new| new - old),
            norm(after, after, |w, _| w),
        ]
    };
    (0..gradients.matrices.len()).map(of_parameter).collect()
}
