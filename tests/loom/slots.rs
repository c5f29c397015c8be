//! The CPU kernels' hand-over of jobs, under every order of events that the memory model allows.

#[path = "../../src/engine/cpu/slot.rs"]
mod slot;

mod waiting {
    pub use loom::sync::atomic::AtomicPtr;
    pub use loom::thread::yield_now;

    /// Waits through one look, so that helpers both stay and leave between jobs.
    pub struct Patience(bool);

    impl Patience {
        pub fn new() -> Self {
            Self(false)
        }

        pub fn has_run_out(&mut self) -> bool {
            std::mem::replace(&mut self.0, true)
        }
    }

    pub fn soon(ready: impl Fn() -> bool) -> bool {
        let is_ready = ready();
        if !is_ready {
            yield_now();
        }
        is_ready
    }
}

use loom::cell::UnsafeCell;
use slot::{WorkerSlot, fork_and_join};
use std::cell::RefCell;
use std::sync::Arc;

/// loom reports any access that is not ordered after the one before.
struct Counter(UnsafeCell<usize>);

// SAFETY: that no two threads touch it at once is what is being checked.
unsafe impl Sync for Counter {}

impl Counter {
    fn add_one(&self) -> usize {
        // SAFETY: as above.
        self.0.with_mut(|count| unsafe {
            *count += 1;
            *count
        })
    }
}

fn check(helpers: usize, rounds: usize, preemptions: Option<usize>) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = preemptions;
    model.check(move || {
        let slots: Vec<Arc<WorkerSlot>> = (0..helpers).map(|_| Arc::default()).collect();
        let counters: Vec<Counter> = (0..=helpers).map(|_| Counter(UnsafeCell::new(0))).collect();
        let threads = RefCell::new(Vec::new());
        let summon = |slot: Arc<WorkerSlot>, thread| {
            threads.borrow_mut().push(loom::thread::spawn(move || slot.serve(thread)));
        };
        for round in 1..=rounds {
            fork_and_join(&slots, &|thread| _ = counters[thread].add_one(), summon);
            counters.iter().for_each(|counter| assert_eq!(counter.add_one(), 2 * round));
        }
        threads.take().into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn each_share_runs_once_and_is_seen_though_its_helper_comes_late_stays_or_leaves() {
    check(1, 3, Some(4));
}

#[test]
fn two_helpers_keep_to_their_own_shares() {
    check(2, 2, Some(2));
}

#[test]
fn a_panic_leaves_no_job_for_a_helper_that_comes_late() {
    loom::model(|| {
        let (slots, late) = ([Arc::default()], RefCell::new(None));
        let counter = Counter(UnsafeCell::new(0));
        let job = |thread| match thread {
            0 => std::panic::resume_unwind(Box::new(())),
            _ => _ = counter.add_one(),
        };
        let fork = || fork_and_join(&slots, &job, |slot, _| *late.borrow_mut() = Some(slot));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(fork)).is_err());
        assert_eq!(counter.add_one(), 2);
        late.take().unwrap().serve(1);
        assert_eq!(counter.add_one(), 3);
    });
}
