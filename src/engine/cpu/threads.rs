//! Fork and join on rayon's pool, for tasks of tens of microseconds.
//!
//! A rayon job takes several microseconds to reach another core, and as long as its task if that
//! core has fallen asleep. Here a helper stays with one caller, watching a single cache line, and
//! always gets the same share of the tasks, so that their data stays in its cache.

use super::slot::{WorkerSlot, fork_and_join};

use std::cell::RefCell;

use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// Runs `work` on every task, shared out as [`spread`] does.
pub fn each<T: Send>(tasks: &mut [T], work: impl Fn(&mut T) + Sync) {
    let first = AtomicPtr::new(tasks.as_mut_ptr());
    // SAFETY: each index comes up once, so no task is borrowed twice.
    spread(tasks.len(), &move |index| work(unsafe { &mut *first.load(Relaxed).add(index) }));
}

/// Runs `work` once on every index below `count`. Of `n` threads, this one's share is 0, `n`, and so on.
pub fn spread(count: usize, work: &(dyn Fn(usize) + Sync)) {
    let threads = rayon::current_num_threads().min(count);
    if threads < 2 {
        return (0..count).for_each(work);
    }
    let job = |thread: usize| (thread..count).step_by(threads).for_each(work);
    thread_local!(static SLOTS: RefCell<Vec<Arc<WorkerSlot>>> = RefCell::default());
    // Taken out, so that a task which forks in its turn gets slots of its own.
    let mut slots = SLOTS.take();
    slots.resize_with(slots.len().max(threads - 1), Arc::default);
    fork_and_join(&slots[..threads - 1], &job, |slot, thread| {
        rayon::spawn(move || slot.serve(thread))
    });
    SLOTS.set(slots);
}

#[cfg(test)]
mod tests {
    use super::super::waiting::PATIENCE;
    use super::*;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn every_task_runs_once_though_helpers_come_and_go_and_tasks_fork() {
        let mut counts = [[0; 3]; 7];
        pool(4).install(|| {
            for round in 0..2000 {
                each(&mut counts, |inner| each(inner, |count| *count += 1));
                if round % 50 == 0 {
                    std::thread::sleep(PATIENCE * (round / 50 % 3));
                }
            }
        });
        assert_eq!(counts, [[2000; 3]; 7]);
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller_after_the_other_tasks_end() {
        let (started, mut tasks) = (std::sync::Barrier::new(2), [(0, false), (1, false)]);
        let score = pool(2).install(|| {
            catch_unwind(AssertUnwindSafe(|| {
                each(&mut tasks, |(number, ended)| {
                    started.wait();
                    assert_eq!(*number, 0);
                    *ended = true;
                })
            }))
        });
        assert!(score.is_err());
        assert_eq!(tasks, [(0, true), (1, false)]);
    }
}
