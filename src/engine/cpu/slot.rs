//! How a caller hands a job to its helpers and gets it back. `tests/loom` runs this file under every
//! order of events, with its own [`waiting`](super::waiting).

use super::waiting::{AtomicPtr, Patience, soon, yield_now};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::*;
use std::sync::{Arc, Mutex, PoisonError};

/// Takes a thread's number.
pub type Work<'a> = &'a (dyn Fn(usize) + Sync);

/// A helper's place: [`EMPTY`], [`IDLE`], [`BUSY`], or the address of a [`Work`] on offer.
#[derive(Default)]
#[repr(align(128))]
pub struct WorkerSlot(AtomicPtr<()>);

const EMPTY: *mut () = std::ptr::null_mut();
const IDLE: *mut () = std::ptr::without_provenance_mut(1);
const BUSY: *mut () = std::ptr::without_provenance_mut(2);

/// Runs `job` once as thread 0 and once for each of `slots`. For an empty slot, `summon` asks
/// another thread to [`serve`](WorkerSlot::serve) it, which that may do late or never.
///
/// If `job` or `summon` panics, the panic goes on only when no helper can reach the job any more.
pub fn fork_and_join(
    slots: &[Arc<WorkerSlot>],
    job: Work,
    summon: impl Fn(Arc<WorkerSlot>, usize),
) {
    let first_panic = Mutex::new(None);
    let guarded = |work: &dyn Fn()| {
        if let Err(cause) = catch_unwind(AssertUnwindSafe(work)) {
            first_panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(cause);
        }
    };
    let job: Work = &|thread| guarded(&|| job(thread));
    let offer = (&raw const job).cast_mut().cast();
    for (slot, thread) in slots.iter().zip(1..) {
        if slot.0.swap(offer, AcqRel) == EMPTY {
            guarded(&|| summon(slot.clone(), thread));
        }
    }
    job(0);
    for (slot, thread) in slots.iter().zip(1..) {
        // The pool may be busy elsewhere, so a job that has not been taken is taken back.
        if slot.change(offer, IDLE) {
            job(thread);
        }
        while !soon(|| slot.0.load(Acquire) != BUSY) {
            yield_now();
        }
    }
    if let Some(cause) = first_panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
        resume_unwind(cause);
    }
}

impl WorkerSlot {
    /// Looks first, so that a helper's cache line is not taken from it for nothing.
    fn change(&self, from: *mut (), to: *mut ()) -> bool {
        self.0.load(Relaxed) == from && self.0.compare_exchange(from, to, AcqRel, Relaxed).is_ok()
    }

    /// Takes the jobs that are offered here, until none has come for a while.
    pub fn serve(&self, thread: usize) {
        let mut patience = Patience::new();
        loop {
            if soon(|| self.0.load(Relaxed) != IDLE) {
                let take = |offer| (offer != IDLE).then_some(BUSY);
                if let Ok(offer) = self.0.fetch_update(Acquire, Relaxed, take) {
                    // SAFETY: the caller keeps the job alive for as long as the slot is busy.
                    unsafe { (*offer.cast::<Work>())(thread) };
                    self.0.store(IDLE, Release);
                    patience = Patience::new();
                }
            } else if patience.has_run_out() && self.change(IDLE, EMPTY) {
                return;
            }
        }
    }
}
