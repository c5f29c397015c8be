//! A cohort on the device. The host replays the recording, and keeps ahead of the device.

use super::arena::{download, upload};
use super::context::GpuContext;
use super::kind::RuleKind;
use super::launch::{Arguments, IN_FLIGHT, MAX_LAUNCHES, Moment, Player};
use super::memory::{Map, QUAD};
use super::recording::Recording;
use super::run::{GpuRun, steps_of};
use super::table::ControlTable;
use crate::data::Data;
use crate::engine::epoch::is_traced;
use crate::engine::{Cohort, Layout, Member, Report, Snapshot, TrainConfig};
use crate::error::{DeviceError, Result};
use crate::random::Dropout;
use burn::tensor::wgpu::wgpu::{Buffer, BufferUsages};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub struct GpuCohort {
    context: Arc<GpuContext>,
    config: TrainConfig,
    map: Map,
    kinds: Vec<RuleKind>,
    /// In the device's order, where each kind's are together.
    runs: Vec<GpuRun>,
    /// For each member.
    run_of: Vec<usize>,
    recording: Recording,
    player: Player,
    table: ControlTable,
    arena: Buffer,
    work: Buffer,
    results: Buffer,
    /// The steps that fill a submission.
    stretch: usize,
    /// The steps of the epoch under way that have been submitted.
    submitted: usize,
    /// Whether launches were left out, so that the live slots are of no more use.
    stopped: bool,
}

impl GpuCohort {
    /// `kinds` are those of the members, which fit in the device's buffers.
    pub fn new(
        context: Arc<GpuContext>,
        data: &Data,
        config: &TrainConfig,
        layout: &Layout,
        kinds: Vec<RuleKind>,
        members: &[Member],
    ) -> Result<Self> {
        let runs = members.iter().map(|member| GpuRun::new(member, &kinds, config));
        let mut runs = Vec::from_iter(runs.enumerate());
        runs.sort_by_key(|(_, run)| run.kind);
        let (member_of, runs): (Vec<usize>, Vec<GpuRun>) = runs.into_iter().unzip();
        let mut run_of = Vec::from_iter(0..runs.len());
        run_of.sort_by_key(|&run| member_of[run]);
        let members: Vec<&Member> = member_of.iter().map(|&member| &members[member]).collect();

        let (map, bytes) = (Map::new(config, layout, &kinds), QUAD * runs.len());
        let (arena, work) = (
            context.storage(bytes * map.arena)?,
            context.storage(bytes * (map.work + map.results))?,
        );
        let results = context.buffer(bytes * map.results, BufferUsages::MAP_READ)?;
        let table = ControlTable::new(&context, data, config, &kinds, &members)?;
        let starts = members.iter().zip(&runs).map(|(member, run)| (&member.start, &run.rule));
        upload(&context, &map, &arena, &Vec::from_iter(starts))?;

        let ((scale, shift), masks) =
            (config.normalization.scale_and_shift(), Dropout::new(config.mlp().dropout, 0));
        let (drop_below, kept) = masks.map_or((0, 1.0), |masks| (masks.threshold, masks.kept));
        let [count, row_words] = [runs.len(), table.row_words].map(|n| n as u32);
        let shared = Arguments {
            runs: count,
            row_words,
            drop_below,
            kept,
            scale,
            shift,
            ..Arguments::default()
        };
        let first_of = |kind: usize| runs.partition_point(|run| run.kind < kind);
        let ranges =
            Vec::from_iter(kinds.iter().zip((0..).map(|kind| first_of(kind)..first_of(kind + 1))));
        let recording = Recording::new(&context, config, layout, &map, &ranges, shared);
        let player =
            Player::new(context.clone(), &recording.sources, [&table.buffer, &arena, &work])?;

        let step = [&recording.before_traced, &recording.step, &recording.after_traced]
            .into_iter()
            .flatten();
        let cost: usize = step.clone().map(|launch| launch.cost).sum();
        let stretch = (MAX_LAUNCHES / step.count()).min(context.bounds.submission / cost).max(1);
        Ok(Self {
            context,
            config: config.clone(),
            map,
            kinds,
            runs,
            run_of,
            recording,
            player,
            table,
            arena,
            work,
            results,
            stretch,
            submitted: 0,
            stopped: false,
        })
    }

    fn under_way(runs: &mut [GpuRun]) -> impl Iterator<Item = (usize, usize, &mut GpuRun)> {
        runs.iter_mut().enumerate().filter_map(|(index, run)| Some((index, run.under_way?, run)))
    }

    /// Submits up to this many `stretches` of the epoch's steps.
    fn train(&mut self, stretches: usize, stop: &AtomicBool) -> Result<()> {
        let (all, any) =
            (self.config.steps_per_epoch(), self.runs.iter().any(|run| run.under_way.is_some()));
        for _ in 0..stretches {
            let steps = self.submitted..all.min(self.submitted + self.stretch);
            if steps.is_empty() || self.stopped || !any {
                break;
            }
            let traced = self.fill_table(steps.clone())?;
            for (row, step) in steps.clone().enumerate() {
                let moment = Moment {
                    position: step * self.config.batch_size,
                    rows: self.table.rows_of(row),
                };
                let Recording { before_traced, after_traced, .. } = &self.recording;
                let own =
                    if step + 1 == all { &self.recording.last_step } else { &self.recording.step };
                let all_three = [before_traced, own, after_traced];
                for launches in if traced[row] { &all_three[..] } else { &all_three[1..2] } {
                    self.stopped = self.stopped || !self.player.play(launches, moment, stop)?;
                }
            }
            self.player.submit()?;
            self.submitted = steps.end;
        }
        Ok(())
    }

    /// Tells the device of these `steps` of the epoch, and says which of them any run traces.
    fn fill_table(&mut self, steps: Range<usize>) -> Result<Vec<bool>> {
        let (config, mut traced) = (&self.config, vec![false; steps.len()]);
        if steps.start == 0 {
            let epochs: Vec<Option<usize>> = self.runs.iter().map(|run| run.under_way).collect();
            self.table.shuffle(&self.context, config, &epochs);
        }
        self.table.clear(steps.len());
        for (index, epoch, run) in Self::under_way(&mut self.runs) {
            self.table.enter(index, run.best_merit);
            let kind = &self.kinds[run.kind];
            for (row, t) in steps_of(epoch, config).skip(steps.start).take(steps.len()).enumerate()
            {
                let formula = run.rule.formula(config.step(run.lr, t));
                if formula.program != kind.traced {
                    return Err(DeviceError::RuleChanges { step: t }.into());
                }
                let is_traced = config.trace && is_traced(t);
                (run.traced, traced[row]) =
                    (run.traced + u32::from(is_traced), traced[row] || is_traced);
                let first = [Dropout::key(run.seed, t), if is_traced { run.traced } else { 0 }];
                let scalars = kind.constants.iter().chain(&formula.scalars);
                self.table.set_row(row, index, first, scalars);
            }
        }
        self.table.write(&self.context);
        Ok(traced)
    }

    /// Once the first run's epoch is kept, every run's has to be, so that cannot be stopped.
    fn score_and_settle(&mut self, stop: &AtomicBool) -> Result<()> {
        self.table.clear(1);
        for (index, epoch, run) in Self::under_way(&mut self.runs) {
            self.table.enter(index, run.best_merit);
            let scalars = run.rule.scored_formula().unwrap_or_default().scalars;
            self.table.set_row(0, index, [epoch as u32, 0], scalars.iter());
        }
        self.table.write(&self.context);
        let moment = Moment { position: 0, rows: self.table.rows_of(0) };
        self.stopped = self.stopped || !self.player.play(&self.recording.score, moment, stop)?;
        if !self.stopped {
            self.player.play(&self.recording.settle, moment, &AtomicBool::new(false))?;
        }
        self.player.submit()
    }

    fn next_epoch(&mut self, stop: &AtomicBool) -> Result<Option<Vec<Report>>> {
        let scored: Vec<Option<usize>> =
            self.run_of.iter().map(|&run| self.runs[run].under_way).collect();
        if scored.iter().all(Option::is_none) {
            return Ok(Some(scored.iter().map(|_| Report::Ended).collect()));
        }
        self.train(usize::MAX, stop)?;
        self.score_and_settle(stop)?;
        if self.stopped {
            return Ok(None);
        }
        let bytes = QUAD * self.runs.len();
        let reading = self.context.fetch(
            &self.work,
            &[bytes * self.map.work],
            bytes * self.map.results,
            &self.results,
        );

        // The next epoch's first steps touch only the live slots, so they need not wait for the verdict.
        self.runs.iter_mut().for_each(|run| run.begin_next(&self.config));
        self.submitted = 0;
        self.train(IN_FLIGHT - 1, stop)?;

        let results = self.context.read(reading)?;
        let report = |(member, epoch): (usize, Option<usize>)| {
            let run = self.run_of[member];
            let results: &[[f32; 4]] =
                &results.as_chunks().0[run * self.map.results..][..self.map.results];
            let Some(epoch) = epoch else { return Ok(Report::Ended) };
            // A device that has been reset may hand back old numbers, or zeros.
            if results[1][3] != epoch as f32 && !self.context.bounds.idle {
                return Err(DeviceError::Lost("it left an epoch undone".into()).into());
            }
            Ok(self.runs[run].report(epoch, results, &self.config))
        };
        scored.into_iter().enumerate().map(report).collect::<Result<_>>().map(Some)
    }
}

impl Cohort for GpuCohort {
    fn epoch(&mut self, stop: &AtomicBool) -> Result<Option<Vec<Report>>> {
        self.context.gpu.clone().guard(|| self.next_epoch(stop))
    }

    fn snapshots(&mut self, members: &[usize]) -> Result<Vec<Snapshot>> {
        let runs = members.iter().map(|&member| self.run_of[member]);
        let runs = Vec::from_iter(runs.map(|run| (run, &self.runs[run])));
        let parameters = &self.config.architecture.parameters;
        self.context
            .gpu
            .guard(|| download(&self.context, &self.map, &self.arena, parameters, &runs))
    }
}
