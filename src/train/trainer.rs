//! Deals runs out into cohorts, and the cohorts to an engine.

use super::checkpoint::{Checkpoint, CheckpointSink};
use super::epochs::{EpochLoop, RunLog};
use super::experiment::Experiment;
use super::memory::Budget;
use super::workers::{on_threads, side_by_side, threads_that_help};
use crate::data::{Data, Split};
use crate::device::{Arithmetic, Backend, Hardware};
use crate::engine::{Engine, Epoch, Layout, Member, TrainConfig, best_epoch};
use crate::error::{DeviceError, Error, Result};
use crate::optim::{Method, Spec};
use crate::settings::Settings;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

/// A data set in place on a device. It serves any number of runs.
pub struct Trainer {
    /// The images.
    pub data: Data,
    /// The device.
    pub hardware: Hardware,
    /// Whether it keeps to burn's plain tensor operations.
    pub reference: bool,
    pub(super) engine: Engine,
    budget: Budget,
}

/// Runs that can share an engine's launches.
struct Compatible<'a> {
    config: TrainConfig,
    layout: Option<Layout>,
    methods: Vec<Method>,
    sinks: Vec<&'a mut dyn CheckpointSink>,
}

impl Trainer {
    /// Fails if a GPU cannot take the data.
    pub fn new(data: Data, hardware: Hardware, reference: bool) -> Result<Self> {
        let engine = hardware.guard(|| Engine::new(&data, &hardware, reference))?;
        Ok(Self { data, hardware, reference, engine, budget: Budget::default() })
    }

    /// Loads the settings' data onto whichever backend will finish that many `runs` first.
    pub fn for_runs(settings: &Settings, runs: usize) -> Result<Self> {
        Ok(Self::fastest(settings.source.load()?, settings, runs, false)?.0)
    }

    /// Loads the settings' data for this `arithmetic`.
    pub fn with(settings: &Settings, arithmetic: Arithmetic) -> Result<Self> {
        Self::new(
            settings.source.load()?,
            Hardware::open(arithmetic.backend, None)?,
            arithmetic.reference,
        )
    }

    /// What its runs are computed with.
    pub fn arithmetic(&self) -> Arithmetic {
        Arithmetic { backend: self.hardware.backend, reference: self.reference }
    }

    /// Everything that can be refused before a run begins: its settings, its optimizer, and its size.
    pub fn check(&self, settings: &Settings) -> Result<Experiment> {
        self.require_room(settings)?;
        Experiment::new(settings, &self.data)
    }

    pub(crate) fn require_room(&self, settings: &Settings) -> Result<()> {
        let config = TrainConfig::new(settings, &self.data)?;
        let Hardware { max_floats, name, .. } = &self.hardware;
        let mut layers = config.architecture.layers.iter();
        if let Some(layer) = layers.find(|own| own.weights.max(own.output.len()) > *max_floats) {
            let (layer, device) = (layer.to_string(), name.clone());
            return Err(
                DeviceError::LayerTooLarge { layer, device, mebibytes: max_floats >> 18 }.into()
            );
        }
        self.budget
            .runs(&config, &config.method(&settings.optim)?, self.threads_for(&config, 1), 1)
            .map(drop)
    }

    /// The threads that each of `runs` side by side gets, of the current pool's.
    pub(super) fn threads_for(&self, config: &TrainConfig, runs: usize) -> usize {
        (rayon::current_num_threads() / runs).clamp(1, threads_that_help(config))
    }

    /// The threads that this many `runs` of these settings keep busy on the CPU.
    pub fn threads(&self, settings: &Settings, runs: usize) -> Result<usize> {
        let at_once = runs.clamp(1, rayon::current_num_threads());
        Ok(at_once * self.threads_for(&TrainConfig::new(settings, &self.data)?, at_once))
    }

    pub(crate) fn train_one(
        &self,
        sink: &mut dyn CheckpointSink,
        stop: &AtomicBool,
        on_epoch: impl FnMut(&Epoch) + Send,
    ) -> Result<()> {
        let on_epoch = Mutex::new(on_epoch);
        self.train_all(vec![sink], stop, &|epoch| {
            on_epoch.lock().unwrap_or_else(PoisonError::into_inner)(epoch)
        })
    }

    /// Trains the runs until all have ended or `stop` is set. A GPU takes as many at once as it can.
    /// The CPU's threads are shared out among runs, which then never wait for each other.
    pub(crate) fn train_all(
        &self,
        sinks: Vec<&mut dyn CheckpointSink>,
        stop: &AtomicBool,
        on_epoch: &(dyn Fn(&Epoch) + Sync),
    ) -> Result<()> {
        for Compatible { config, layout, methods, mut sinks } in self.groups(sinks)? {
            let (config, layout) = (&config, layout.as_ref());
            let (workers, most) = self.at_once(config, layout, &methods, sinks.len())?;
            let size = sinks.len().div_ceil(sinks.len().div_ceil(most));
            let mut cohorts: Vec<_> = sinks.chunks_mut(size).collect();
            // Runs that are left over from full rounds get the threads that would stand idle.
            let left_over = cohorts.len() % workers;
            let gain = left_over > 0
                && self.threads_for(config, left_over) > self.threads_for(config, workers);
            let last = cohorts.split_off(cohorts.len() - if gain { left_over } else { 0 });
            for cohorts in [cohorts, last] {
                let threads = self.threads_for(config, cohorts.len().clamp(1, workers));
                side_by_side(cohorts, workers, |cohort| {
                    on_threads(threads, || {
                        self.train_cohort(config, layout, cohort, stop, on_epoch)
                    })
                })?;
            }
        }
        Ok(())
    }

    /// How many cohorts of this many `runs` of `methods` train side by side, and the most runs in each.
    pub(super) fn at_once(
        &self,
        config: &TrainConfig,
        layout: Option<&Layout>,
        methods: &[Method],
        runs: usize,
    ) -> Result<(usize, usize)> {
        let that_fit = |wanted: usize| {
            let threads = self.threads_for(config, wanted);
            methods
                .iter()
                .try_fold(wanted, |most, method| self.budget.runs(config, method, threads, most))
        };
        Ok(match self.hardware.backend {
            Backend::Wgpu => {
                (1, that_fit(self.engine.capacity(config, layout, methods).min(runs))?)
            }
            _ => (that_fit(rayon::current_num_threads().min(runs))?, 1),
        })
    }

    fn groups<'a>(&self, sinks: Vec<&'a mut dyn CheckpointSink>) -> Result<Vec<Compatible<'a>>> {
        let mut by_config: Vec<(TrainConfig, Vec<_>)> = Vec::new();
        for sink in sinks {
            let mut config = TrainConfig::new(sink.settings(), &self.data)?;
            config.counts[2] *= usize::from(sink.scores_test());
            match by_config.iter_mut().find(|(known, _)| *known == config) {
                Some((_, sinks)) => sinks.push(sink),
                None => by_config.push((config, vec![sink])),
            }
        }
        let mut groups: Vec<Compatible> = Vec::new();
        for (config, sinks) in by_config {
            let methods: Vec<Method> = sinks
                .iter()
                .map(|sink| config.method(&sink.settings().optim))
                .collect::<Result<_, _>>()?;
            let program = |method: &Method| match method {
                Method::Rule(rule) => Some(rule.formula(config.step(1.0, 1)).program),
                Method::Burn(_) => None,
            };
            let kinds = HashSet::<_>::from_iter(methods.iter().map(program)).len();
            let (first, planned) = (groups.len(), [sinks.len(), kinds]);
            for (sink, method) in sinks.into_iter().zip(methods) {
                let layout = self.engine.layout(&config, &method, sink.layout(), planned);
                match groups[first..].iter_mut().find(|group| group.layout == layout) {
                    Some(group) => {
                        group.methods.push(method);
                        group.sinks.push(sink);
                    }
                    None => groups.push(Compatible {
                        config: config.clone(),
                        layout,
                        methods: vec![method],
                        sinks: vec![sink],
                    }),
                }
            }
        }
        Ok(groups)
    }

    /// Starts the runs of one cohort, and trains those that have not ended.
    fn train_cohort(
        &self,
        config: &TrainConfig,
        layout: Option<&Layout>,
        cohort: &mut [&mut dyn CheckpointSink],
        stop: &AtomicBool,
        on_epoch: &(dyn Fn(&Epoch) + Sync),
    ) -> Result<()> {
        let (mut members, mut logs, mut sinks) =
            (Vec::new(), Vec::new(), Vec::<&mut dyn CheckpointSink>::new());
        let (mut splits, mut runs) = (HashMap::new(), Vec::new());
        let member = |(optim, seed, split): &(Spec, u64, Arc<Split>), start, history: &[Epoch]| {
            let (method, best_epoch) = (config.method(optim)?, best_epoch(history).copied());
            Result::<_>::Ok(Member {
                method,
                lr: optim.lr(),
                seed: *seed,
                split: split.clone(),
                start,
                best_epoch,
            })
        };
        for sink in cohort {
            if stop.load(Ordering::Relaxed) {
                return Ok(());
            }
            let Some(Checkpoint { snapshot, history, mut trace, .. }) = sink.start(layout, stop)?
            else {
                continue;
            };
            let Settings { optim, seed, val_size, .. } = sink.settings();
            if !splits.contains_key(seed) {
                let mut split = self.data.split(val_size.unwrap_or_default(), *seed)?;
                split.test.truncate(config.counts[2]);
                splits.insert(*seed, Arc::new(split));
            }
            let run = (optim.clone(), *seed, splits[seed].clone());
            members.push(member(&run, snapshot, &history)?);
            runs.push(run);
            trace.retain(|own| own.step <= history.len() * config.steps_per_epoch());
            logs.push(RunLog { history, trace, takes_checkpoints: sink.takes_checkpoints() });
            sinks.push(&mut **sink);
        }

        // Nothing tells a GPU's free memory but asking for it.
        let (mut size, mut sinks) = (members.len(), &mut sinks[..]);
        while !members.is_empty() {
            size = size.min(members.len());
            match self.hardware.guard(|| self.engine.cohort(config, layout, &members[..size])) {
                Err(Error::Device(DeviceError::OutOfMemory)) if size > 1 => size = size.div_ceil(2),
                cohort => {
                    members.drain(..size);
                    let (own, rest) = sinks.split_at_mut(size);
                    let logs = logs.drain(..size).collect();
                    let runs: Vec<_> = runs.drain(..size).collect();
                    let explain = &|place: usize, mut own: Checkpoint| {
                        let member = member(&runs[place], own.snapshot, &own.history)?;
                        let replay = || self.engine.replay(config, layout, &member, stop);
                        let (divergence, steps) = self.hardware.guard(replay)?;
                        own.trace.extend(steps);
                        Ok(Checkpoint { snapshot: member.start, divergence, ..own })
                    };
                    EpochLoop { cohort: cohort?, config, hardware: &self.hardware, logs, explain }
                        .run(own, stop, on_epoch)?;
                    sinks = rest;
                }
            }
        }
        Ok(())
    }
}
