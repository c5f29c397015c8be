//! One cohort's epochs, with its checkpoints handed to their sinks on the side.

use super::checkpoint::{Checkpoint, CheckpointSink, Status};
use super::workers::side_by_side;
use crate::device::Hardware;
use crate::engine::{Cohort, Epoch, Report, Snapshot, TracedStep, TrainConfig};
use crate::error::Result;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The most finished work that a crash can lose, unless saving is slow.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);
/// Training goes on for at least this many times as long as the last save took.
const WORK_PER_SAVE: u32 = 4;
/// A save mostly waits for the disk, which takes several at once as fast as one.
const SAVES_AT_ONCE: usize = 16;

/// A member of the cohort, as far as it has come.
pub struct RunLog {
    pub history: Vec<Epoch>,
    pub trace: Vec<TracedStep>,
    pub takes_checkpoints: bool,
}

/// What one sink is to be told.
struct Update {
    checkpoint: Option<Checkpoint>,
    history: Vec<Epoch>,
    status: Status,
}

/// Updates for some sinks, by their places, and when work on them began.
type Message = (Vec<Option<Update>>, Instant);

pub struct EpochLoop<'a> {
    pub cohort: Box<dyn Cohort>,
    pub config: &'a TrainConfig,
    pub hardware: &'a Hardware,
    pub logs: Vec<RunLog>,
    /// Adds to a member's checkpoint where it stopped being finite.
    pub explain: &'a dyn Fn(usize, Checkpoint) -> Result<Checkpoint>,
}

impl EpochLoop<'_> {
    /// Trains until all have ended or `stop` is set.
    pub fn run(
        mut self,
        sinks: &mut [&mut dyn CheckpointSink],
        stop: &AtomicBool,
        on_epoch: &(dyn Fn(&Epoch) + Sync),
    ) -> Result<()> {
        let (sender, receiver) = mpsc::channel();
        // Empty while a checkpoint is on its way.
        let next_save = Mutex::new(Some(Instant::now() + CHECKPOINT_EVERY));
        std::thread::scope(|scope| {
            let saver = scope.spawn(|| deliver(receiver, sinks, &next_save));
            let is_due = || {
                let mut next = next_save.lock().unwrap_or_else(PoisonError::into_inner);
                next.take_if(|next| Instant::now() >= *next).is_some()
            };
            let trained = self.train(sender, stop, on_epoch, is_due, || saver.is_finished());
            saver.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(trained)
        })
    }

    fn train(
        &mut self,
        sender: Sender<Message>,
        stop: &AtomicBool,
        on_epoch: &dyn Fn(&Epoch),
        is_due: impl Fn() -> bool,
        saver_failed: impl Fn() -> bool,
    ) -> Result<()> {
        let mut training: Vec<usize> = (0..self.logs.len()).collect();
        while !training.is_empty() && !saver_failed() {
            let started = Instant::now();
            let reports = self.hardware.guard(|| self.cohort.epoch(stop))?;
            let seconds = started.elapsed().as_secs_f64() / training.len() as f64;
            let stopped = reports.is_none();
            let mut statuses = vec![Status::Unfinished; self.logs.len()];
            for ((log, status), report) in
                self.logs.iter_mut().zip(&mut statuses).zip(reports.unwrap_or_default())
            {
                if let Report::Trained { epoch, trace } = &report {
                    let epoch = Epoch { seconds: (seconds * 1e6).round() / 1e6, ..*epoch };
                    log.history.push(epoch);
                    log.trace.extend_from_slice(trace);
                    on_epoch(&epoch);
                }
                if matches!(report, Report::Diverged) {
                    *status = Status::Diverged;
                } else if log.history.len() == self.config.epochs {
                    *status = Status::Ok;
                }
            }
            let save_all = stopped || is_due();
            let has_ended = |member: &usize| statuses[*member] != Status::Unfinished;
            let notified: Vec<usize> =
                training.iter().copied().filter(|member| save_all || has_ended(member)).collect();
            if !notified.is_empty() {
                // If the saver has gone, its own error says why.
                let _ = sender.send(self.message(&notified, &statuses)?);
            }
            training.retain(|member| !stopped && !has_ended(member));
        }
        Ok(())
    }

    fn message(&mut self, notified: &[usize], statuses: &[Status]) -> Result<Message> {
        let started = Instant::now();
        let saved: Vec<usize> = notified
            .iter()
            .copied()
            .filter(|&member| self.logs[member].takes_checkpoints)
            .collect();
        // A device that has failed may still hand back numbers.
        let mut snapshots = self.hardware.guard(|| self.cohort.snapshots(&saved))?.into_iter();
        let mut updates: Vec<Option<Update>> = self.logs.iter().map(|_| None).collect();
        for &member in notified {
            let RunLog { history, trace, takes_checkpoints } = &self.logs[member];
            let snapshot = takes_checkpoints.then(|| snapshots.next()).flatten();
            let checkpoint = |snapshot: Snapshot| {
                let own = Checkpoint {
                    snapshot,
                    history: history.clone(),
                    trace: trace.clone(),
                    divergence: None,
                };
                if statuses[member] == Status::Diverged {
                    (self.explain)(member, own)
                } else {
                    Ok(own)
                }
            };
            let checkpoint = snapshot.map(checkpoint).transpose()?;
            updates[member] =
                Some(Update { checkpoint, history: history.clone(), status: statuses[member] });
        }
        Ok((updates, started))
    }
}

fn deliver(
    messages: Receiver<Message>,
    sinks: &mut [&mut dyn CheckpointSink],
    next_save: &Mutex<Option<Instant>>,
) -> Result<()> {
    for (updates, started) in messages {
        let due = sinks.iter_mut().zip(updates).filter_map(|(sink, update)| Some((sink, update?)));
        side_by_side(due.collect(), SAVES_AT_ONCE, |(sink, update)| {
            let Update { checkpoint, history, status } = update;
            checkpoint.map_or(Ok(()), |checkpoint| sink.save(checkpoint, status))?;
            if status == Status::Unfinished { Ok(()) } else { sink.end(history, status) }
        })?;
        let pause = CHECKPOINT_EVERY.max(WORK_PER_SAVE * started.elapsed());
        next_save
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert(Instant::now() + pause);
    }
    Ok(())
}
