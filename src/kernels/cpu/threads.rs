//! Fork and join on rayon's pool, for tasks of tens of microseconds.
//!
//! rayon's threads fall asleep in the gaps between a step's phases, and waking one takes as long
//! as its task. Here they look for work a little longer first.

use rayon::Yield;
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_micros(200);

/// Runs `work` on every task. The first stays on this thread, so its data stays in this core's cache.
pub fn each<T: Send>(tasks: Vec<T>, work: impl Fn(T) + Sync) {
    if tasks.len() < 2 || rayon::current_num_threads() < 2 {
        return tasks.into_iter().for_each(work);
    }
    let (mut tasks, work, caller) = (tasks.into_iter(), &work, rayon::current_thread_index());
    let first = tasks.next();
    // A task that ends, even by panicking, drops its clone.
    let running = Arc::new(());
    rayon::in_place_scope(|scope| {
        for task in tasks {
            let running = running.clone();
            scope.spawn(move |_| {
                work(task);
                if rayon::current_thread_index() != caller {
                    linger();
                }
                drop(running);
            });
        }
        first.into_iter().for_each(work);
        help_until(|| Arc::strong_count(&running) == 1);
    });
}

/// Has this thread go on looking for work once its task has returned.
fn linger() {
    thread_local!(static LINGERING: Cell<bool> = const { Cell::new(false) });
    if !LINGERING.get() {
        let thread = rayon::current_thread_index();
        rayon::spawn(move || {
            if rayon::current_thread_index() == thread && !LINGERING.replace(true) {
                help_until(|| false);
                LINGERING.set(false);
            }
        });
    }
}

/// Runs the pool's tasks until `done`, or until there has been none for a while.
fn help_until(done: impl Fn() -> bool) {
    let mut last_task = Instant::now();
    while !done() {
        match rayon::yield_now() {
            Some(Yield::Executed) => last_task = Instant::now(),
            _ if last_task.elapsed() > PATIENCE => return,
            _ => std::hint::spin_loop(),
        }
    }
}
