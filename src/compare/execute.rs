//! Makes a plan's runs, side by side.

use super::Job;
use crate::device::Backend;
use crate::error::{Error, Result};
use crate::train::{Run, SavedRun, Status, Trainer, runs_that_fit};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

pub enum Event<'a> {
    Epoch,
    /// A run has ended, after this many epochs of its training here.
    Ended {
        job: &'a Job,
        run: &'a SavedRun,
        epochs: usize,
    },
}

/// Makes the runs until all have ended or `stop` is set. The current thread pool's threads are
/// shared out equally among them; a GPU takes one run at a time.
pub fn execute(
    jobs: &[Job],
    trainer: &mut Trainer,
    stop: &AtomicBool,
    on_event: impl Fn(Event) + Sync,
) -> Result<()> {
    let Some(first) = jobs.first() else { return Ok(()) };
    let queue = Mutex::new(jobs.iter());
    let next = || queue.lock().ok()?.next().filter(|_| !stop.load(Ordering::Relaxed));
    let work = |trainer: &mut Trainer| {
        let result =
            std::iter::from_fn(next).try_for_each(|job| run(job, trainer, stop, &on_event));
        // After a failure the others end the run they are on, and take no more.
        result.inspect_err(|_| while next().is_some() {})
    };
    if trainer.hardware.backend == Backend::Wgpu {
        return work(trainer);
    }

    let threads = rayon::current_num_threads();
    let workers = runs_that_fit(
        &first.settings.widths(&trainer.data),
        &trainer.hardware,
        threads.min(jobs.len()),
    )?;
    let (data, hardware, reference) = (&trainer.data, &trainer.hardware, trainer.reference);
    let worker = || {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads / workers).build();
        let pool = pool.map_err(|cause| Error::Failed(format!("cannot start threads: {cause}")))?;
        pool.install(|| work(&mut Trainer::new(data.clone(), hardware.clone(), reference)?))
    };
    std::thread::scope(|scope| {
        let handles: Vec<_> = (0..workers).map(|_| scope.spawn(worker)).collect();
        handles.into_iter().try_for_each(|handle| {
            handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

fn run(
    job: &Job,
    trainer: &mut Trainer,
    stop: &AtomicBool,
    on_event: &impl Fn(Event),
) -> Result<()> {
    let Some(mut run) = Run::create_or_resume(&job.folder, &job.settings, trainer, stop)? else {
        return Ok(());
    };
    let mut epochs = 0;
    let status = run.train(trainer, stop, |_| {
        epochs += 1;
        on_event(Event::Epoch);
    })?;
    if status != Status::Unfinished {
        on_event(Event::Ended { job, run: run.saved(), epochs });
    }
    Ok(())
}
