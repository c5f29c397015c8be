//! What the host knows of a run that is on the device.

use super::kind::RuleKind;
use crate::engine::epoch::Totals;
use crate::engine::epoch::is_traced;
use crate::engine::{Epoch, Member, Report, TracedStep, TrainConfig};
use crate::optim::{Method, RuleOptimizer};
use std::ops::Range;

pub struct GpuRun {
    pub rule: RuleOptimizer,
    pub kind: usize,
    pub lr: f64,
    pub seed: u64,
    /// Those that have been reported as finite.
    pub epochs: usize,
    /// Of its best epoch, summed over the validation set as the device sums it.
    pub best_merit: f32,
    /// The epoch under way on the device, from 1, unless the run has ended.
    pub under_way: Option<usize>,
    /// Its traced steps that have been submitted.
    pub traced: u32,
}

/// The steps of `epoch`, as they are counted over the whole run.
pub fn steps_of(epoch: usize, config: &TrainConfig) -> Range<usize> {
    (epoch - 1) * config.steps_per_epoch() + 1..epoch * config.steps_per_epoch() + 1
}

fn summed_merit(epoch: Option<Epoch>, config: &TrainConfig) -> f32 {
    epoch
        .as_ref()
        .and_then(Epoch::merit)
        .map_or(f32::MIN, |mean| (mean * config.counts[1] as f64) as f32)
}

impl GpuRun {
    /// `kinds` include the member's.
    pub fn new(member: &Member, kinds: &[RuleKind], config: &TrainConfig) -> Self {
        let Method::Rule(rule) = &member.method else { unreachable!("only rules have kinds") };

        let mut run = Self {
            rule: rule.clone(),
            kind: RuleKind::position(kinds, rule).expect("each rule has its kind"),
            lr: member.lr,
            seed: member.seed,
            epochs: member.start.epochs,
            // With no validation set, no epoch is the best.
            best_merit: if config.counts[1] == 0 {
                f32::MAX
            } else {
                summed_merit(member.best_epoch, config)
            },
            under_way: Some(member.start.epochs),
            traced: 0,
        };
        run.begin_next(config);
        run
    }

    pub fn begin_next(&mut self, config: &TrainConfig) {
        self.under_way =
            self.under_way.map(|epoch| epoch + 1).filter(|&next| next <= config.epochs);
        self.traced = 0;
    }

    /// Takes the run's `results` for `epoch`, as settle.wgsl and trace.wgsl leave them.
    pub fn report(&mut self, epoch: usize, results: &[[f32; 4]], config: &TrainConfig) -> Report {
        let [losses, correct] = [results[0], results[1]];
        let faults = losses[3];
        if faults > 0.0 {
            self.under_way = None;
            return Report::Diverged;
        }
        let totals = [0, 1, 2].map(|part| match config.counts[part] {
            0 => Totals::default(),
            _ => Totals { loss: losses[part].into(), correct: correct[part] as usize },
        });
        self.epochs = epoch;
        let figures = Epoch::new(epoch, &totals, config);
        self.best_merit = self.best_merit.max(summed_merit(Some(figures), config));

        let positions = (0..).step_by(config.batch_size);
        let steps = steps_of(epoch, config).zip(positions).filter(|&(t, _)| is_traced(t));
        let traced = |(tensors, (step, position)): (&[[f32; 4]], (usize, usize))| TracedStep {
            step,
            loss: tensors[0][3] / config.batch_size.min(config.counts[0] - position) as f32,
            norms: tensors
                .iter()
                .map(|&[grad, update, weight, _]| [grad, update, weight])
                .collect(),
            watched: Vec::new(),
        };
        let tensors = 2 * (config.widths().len() - 1);
        Report::Trained {
            epoch: figures,
            trace: results[2..].chunks(tensors).zip(steps).map(traced).collect(),
        }
    }
}
