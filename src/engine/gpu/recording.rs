//! An epoch's launches, worked out once.

use super::context::GpuContext;
use super::formula::{scoring_pass, update_passes};
use super::kernels::{Kernel, Kernels};
use super::kind::RuleKind;
use super::launch::{Arguments, Launch, MAX_GROUPS};
use super::memory::Map;
use super::tiling::tilings;
use crate::engine::gradients::pieces;
use crate::engine::layout::ProductRole;
use crate::engine::{Layout, TrainConfig};
use crate::optim::formula::{NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS};
use crate::task::Task;
use serde_json::{Value, json};
use std::ops::Range;

pub struct Recording {
    pub sources: Vec<String>,
    pub step: Vec<Launch>,
    /// On the epoch's last batch, which may be short.
    pub last_step: Vec<Launch>,
    /// Around a step that is traced.
    pub before_traced: Vec<Launch>,
    pub after_traced: Vec<Launch>,
    /// Scores the held-out images, and leaves each run's results.
    pub score: Vec<Launch>,
    /// Keeps the epoch of each run that is sound.
    pub settle: Vec<Launch>,
}

/// A kernel on some of the runs.
#[derive(Clone)]
struct Call {
    kernel: Kernel,
    runs: Range<usize>,
    turn: usize,
}

struct Recorder<'a> {
    config: &'a TrainConfig,
    layout: &'a Layout,
    map: &'a Map,
    kernels: Kernels,
    /// Each kind with its runs, the fused ones first.
    kinds: &'a [(&'a RuleKind, Range<usize>)],
    all: Range<usize>,
    /// The most multiply-adds in a launch.
    budget: usize,
}

/// How many images are scored as validation and as test. With neither, a few training images stand
/// in for the test's, to show whether the last step diverged.
pub fn scored_counts(config: &TrainConfig) -> [usize; 2] {
    match config.counts {
        [_, 0, 0] => [0, config.batch_size.min(256)],
        [_, validation, test] => [validation, test],
    }
}

impl Recording {
    /// `shared` has the arguments that are the same in every launch.
    pub fn new(
        context: &GpuContext,
        config: &TrainConfig,
        layout: &Layout,
        map: &Map,
        kinds: &[(&RuleKind, Range<usize>)],
        shared: Arguments,
    ) -> Self {
        let (kernels, all) = (Kernels::new(context, config, map), 0..shared.runs as usize);
        let mut recorder = Recorder {
            config,
            layout,
            map,
            kernels,
            kinds,
            all,
            budget: context.bounds.submission,
        };
        let for_each_slab =
            [recorder.forward(ProductRole::Forward), recorder.backward(), recorder.gradients()]
                .concat();
        let (updates, scored, score) =
            (recorder.updates(), recorder.scored(), recorder.forward(ProductRole::Score));
        let tally =
            [recorder.pass("settle", "inspect", None), recorder.pass("settle", "tally", Some(1))];
        let settle = [recorder.pass("settle", "settle", None)];
        let (mut before_traced, mut after_traced) = (Vec::new(), Vec::new());
        if config.trace {
            before_traced = vec![recorder.pass("trace", "remember", None)];
            after_traced = vec![recorder.pass("trace", "measure", None)];
            after_traced.push(recorder.pass("trace", "record", Some(map.tensors.len())));
        }

        let once = |calls: &[Call]| recorder.launches(calls, shared);
        let in_slabs =
            |calls: &[Call], part: u32, images: Range<usize>, slab: usize| -> Vec<Launch> {
                let of_slab = |slab: Range<usize>| {
                    let [position, count, batch] =
                        [slab.start, slab.len(), images.len()].map(|n| n as u32);
                    recorder.launches(
                        calls,
                        Arguments { position, place: position, count, batch, part, ..shared },
                    )
                };
                pieces(images.clone(), slab).flat_map(of_slab).collect()
            };
        let step = |images: usize| {
            [in_slabs(&for_each_slab, 0, 0..images, layout.slab), once(&updates)].concat()
        };
        let (train, [validation, test]) = (config.counts[0], scored_counts(config));
        let score = [
            once(&scored),
            in_slabs(&score, 1, train..train + validation, layout.score_slab),
            in_slabs(&score, 2, train + validation..train + validation + test, layout.score_slab),
            once(&tally),
        ];
        Self {
            step: step(config.batch_size),
            last_step: step((train - 1) % config.batch_size + 1),
            before_traced: once(&before_traced),
            after_traced: once(&after_traced),
            score: score.concat(),
            settle: once(&settle),
            sources: recorder.kernels.sources,
        }
    }
}

impl Call {
    fn new(kernel: Kernel, runs: &Range<usize>) -> Self {
        Self { kernel, runs: runs.clone(), turn: 0 }
    }
}

impl Recorder<'_> {
    /// On every run, with a workgroup for each piece of the parameters unless `groups` says otherwise.
    fn pass(&mut self, file: &str, entry: &str, groups: Option<usize>) -> Call {
        let kernel = self.kernels.pass(file, entry, Value::Null);
        Call::new(Kernel { groups: groups.unwrap_or(kernel.groups), ..kernel }, &self.all)
    }

    fn forward(&mut self, role: ProductRole) -> Vec<Call> {
        let (tilings, training) =
            (tilings(role, self.config.mlp(), self.layout), role == ProductRole::Forward);
        let weights = if training { 0 } else { self.map.scored };
        let layer = |index: usize| {
            let file = match self.config.task {
                _ if index + 1 < tilings.len() => "forward",
                Task::Classify => "head",
                Task::Autoencoder => "reconstruct",
            };
            let more = json!({ "index": index, "training": training, "weights": weights });
            Call::new(self.kernels.on_images(file, &tilings[index], more), &self.all)
        };
        (0..tilings.len()).map(layer).collect()
    }

    fn backward(&mut self) -> Vec<Call> {
        let tilings = tilings(ProductRole::Backward, self.config.mlp(), self.layout);
        let layer = |index: usize| {
            let more = json!({ "index": index, "training": true });
            Call::new(self.kernels.on_images("backward", &tilings[index], more), &self.all)
        };
        (0..tilings.len()).rev().map(layer).collect()
    }

    /// One for each fused kind, with its update, and one that stores the gradients of all the others.
    fn gradients(&mut self) -> Vec<Call> {
        let (fused, stored) =
            self.kinds.split_at(self.kinds.partition_point(|(kind, _)| kind.is_fused));
        let update = |kind: &RuleKind| {
            let formula = update_passes(kind, self.map).pop().map(|pass| pass.formula);
            json!({ "formula": formula, "loads": Vec::from_iter((0..=kind.states()).map(|slot| slot * self.map.slot)) })
        };
        let fused = fused.iter().map(|(kind, runs)| (update(kind), runs.clone()));
        let keep = json!({ "formula": null, "loads": [self.map.gradient] });
        let stored = stored.first().map(|(_, runs)| (keep, runs.start..self.all.end));
        let tilings = tilings(ProductRole::Gradient, self.config.mlp(), self.layout);
        let mut calls = Vec::new();
        for (more, runs) in fused.chain(stored) {
            calls.push(Call::new(
                self.kernels.products("gradient", "gradient", &tilings, more),
                &runs,
            ));
        }
        calls
    }

    /// The updates from stored gradients.
    fn updates(&mut self) -> Vec<Call> {
        let mut calls = Vec::new();
        for (kind, runs) in self.kinds.iter().filter(|(kind, _)| !kind.is_fused) {
            for pass in update_passes(kind, self.map) {
                calls.push(Call::new(self.kernels.pass("stage", "stage", json!(pass)), runs));
                if pass.orthogonalises && self.config.widths().len() > 2 {
                    calls.extend(self.newton_schulz(runs));
                }
            }
        }
        calls
    }

    fn newton_schulz(&mut self, runs: &Range<usize>) -> Vec<Call> {
        let kernels = [
            (ProductRole::Gram, "gram"),
            (ProductRole::Square, "square"),
            (ProductRole::Apply, "apply"),
        ]
        .map(|(role, entry)| {
            let tilings = tilings(role, self.config.mlp(), self.layout);
            self.kernels.products(
                "orthogonal",
                entry,
                &tilings,
                json!({ "coefficients": NEWTON_SCHULZ }),
            )
        });
        let iteration =
            |step: usize| kernels.map(|kernel| Call { turn: step % 2, ..Call::new(kernel, runs) });
        (0..NEWTON_SCHULZ_STEPS).flat_map(iteration).collect()
    }

    /// Works out the weights to score, if they have a slot of their own.
    fn scored(&mut self) -> Vec<Call> {
        let kinds = self.kinds.iter().filter(|_| self.map.scored > 0);
        let pass = |kind| json!(scoring_pass(kind, self.map));
        kinds
            .map(|(kind, runs)| Call::new(self.kernels.pass("stage", "stage", pass(kind)), runs))
            .collect()
    }

    /// A call that is too long for one submission is cut, by runs and if need be by workgroups.
    fn launches(&self, calls: &[Call], arguments: Arguments) -> Vec<Launch> {
        let mut launches = Vec::new();
        for Call { kernel, runs, turn } in calls {
            let for_images =
                |[rows, across]: [usize; 2]| (arguments.count as usize).div_ceil(rows) * across;
            let (groups, most) =
                (kernel.by_images.map_or(kernel.groups, for_images), self.budget / kernel.cost);
            for runs in pieces(runs.clone(), (most / groups).clamp(1, MAX_GROUPS)) {
                for groups in pieces(0..groups, most.clamp(1, MAX_GROUPS)) {
                    let [first_group, first_run, turn] =
                        [groups.start, runs.start, *turn].map(|n| n as u32);
                    launches.push(Launch {
                        kernel: kernel.index,
                        size: [groups.len() as u32, runs.len() as u32],
                        arguments: Arguments { first_group, first_run, turn, ..arguments },
                        cost: kernel.cost * groups.len() * runs.len(),
                    });
                }
            }
        }
        launches
    }
}
