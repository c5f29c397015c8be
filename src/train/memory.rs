//! Refuses a model that would not fit, before an allocation aborts the process.

use crate::device::Hardware;
use crate::error::{Result, refuse};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Weights, gradient and two states; the last good epoch and the best one; and all of those twice
/// more while a checkpoint is written.
const COPIES: f64 = 22.0;
/// For each thread, a chunk of 256 images: its outputs, its deltas, and the sums of two bands.
const ROWS_PER_THREAD: f64 = 1024.0;
/// Below this, asking the system would take longer than it is worth.
const SURELY_FITS: f64 = 64e6;

/// How many of `wanted` runs of a model with these layer widths can train at once, at least one.
pub fn runs_that_fit(widths: &[usize], hardware: &Hardware, wanted: usize) -> Result<usize> {
    let layers = widths.windows(2).map(|shape| shape[0] as f64 * shape[1] as f64);
    if layers.clone().any(|weights| weights > hardware.max_floats as f64) {
        refuse!(
            "a layer of this model is larger than the {} MiB that {} can bind; use a smaller --hidden, or --backend cpu",
            hardware.max_floats >> 18,
            hardware.name
        );
    }
    let parameters: f64 = layers.sum();
    let rows = ROWS_PER_THREAD * (rayon::current_num_threads() / wanted).max(1) as f64;
    let bytes = 4.0 * (COPIES * parameters + rows * widths[1..].iter().sum::<usize>() as f64);
    if bytes < SURELY_FITS {
        return Ok(wanted);
    }
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    let free = system.map_or(u64::MAX, |system| {
        system
            .available_memory()
            .min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory))
    });
    // Reserving touches no memory, and shows a limit such as `ulimit -v`.
    let fits = |runs: &usize| {
        bytes * *runs as f64 <= free as f64
            && std::hint::black_box(&mut Vec::<u8>::new())
                .try_reserve_exact(bytes as usize * runs)
                .is_ok()
    };
    match (1..=wanted).rev().find(fits) {
        Some(runs) => Ok(runs),
        None => refuse!(
            "a model of {parameters:.0} weights needs about {:.1} GB of memory to train, more than is free; use a smaller --hidden",
            bytes / 1e9
        ),
    }
}
