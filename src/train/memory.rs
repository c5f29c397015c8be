//! How many runs fit in memory, known before an allocation aborts the process.

use crate::engine::{TrainConfig, chunk_rows};
use crate::error::{Error, Result};
use crate::model::FittedLayer;
use crate::optim::Method;
use std::sync::OnceLock;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// The weights, the last good epoch's and the best one's, and two more of each on the way to a file.
const COPIES: f64 = 12.0;
/// For each of the optimizer's states: itself, the last good epoch's, and three on the way to a file.
const COPIES_PER_STATE: f64 = 5.0;
/// For each image that a thread has in hand: its outputs, its deltas, and lists or partial sums.
const COPIES_OF_OUTPUTS: usize = 4;
/// Of a matrix rule's largest value, while it is decomposed.
const COPIES_OF_SQUARE: f64 = 6.0;
/// Below this, asking the system would take longer than it is worth.
const SURELY_FITS: f64 = 64e6;

/// The memory that was free before any training. Asked again later, the system would count our
/// own runs against us.
#[derive(Default)]
pub struct Budget(OnceLock<f64>);

impl Budget {
    /// How many of `wanted` runs, with `threads` each, can train at once. Fails if not even one can.
    pub fn runs(
        &self,
        config: &TrainConfig,
        method: &Method,
        threads: usize,
        wanted: usize,
    ) -> Result<usize> {
        let model = &config.architecture;
        // For each layer that has weights, the numbers that they and their update take.
        let mut sizes = Vec::new();
        for pair in model.parameters.chunks(2) {
            let mut sum = 0.0;
            for parameter in pair {
                let weights = parameter.shape.iter().map(|&side| side as f64).product::<f64>();
                let [states, largest] = match method {
                    Method::Rule(rule) => rule.sizes(parameter.for_rule(), &parameter.name)?,
                    Method::Burn(_) => [3.0 * weights, weights],
                };
                sum += COPIES * weights
                    + COPIES_PER_STATE * states
                    + COPIES_OF_SQUARE * (largest - weights).max(0.0);
            }
            sizes.push(sum);
        }
        let mut sizes = sizes.into_iter();
        let rows = COPIES_OF_OUTPUTS * chunk_rows(model);
        let bytes_of = |layer: &FittedLayer| {
            // A thread sums a convolution's gradient for each few images.
            let sums =
                if layer.output.size.is_some() { threads * (4 + chunk_rows(model) / 4) } else { 0 };
            let own = (layer.weights > 0).then(|| sizes.next()).flatten().unwrap_or(0.0);
            4.0 * (own
                + sums as f64 * layer.weights as f64
                + (rows * threads) as f64 * layer.output.len() as f64)
        };
        let by_layer = Vec::from_iter(model.layers.iter().map(bytes_of));
        let bytes: f64 = by_layer.iter().sum();
        if bytes * wanted as f64 <= SURELY_FITS {
            return Ok(wanted);
        }
        match (self.0.get_or_init(|| free_bytes() as f64).max(SURELY_FITS) / bytes) as usize {
            0 => {
                let largest = model.layers.iter().zip(by_layer).max_by(|a, b| a.1.total_cmp(&b.1));
                let layer = largest.map(|own| own.0.to_string()).unwrap_or_default();
                Err(Error::Memory {
                    weights: model.weight_count() as u64,
                    bytes: bytes as u64,
                    layer,
                })
            }
            runs => Ok(runs.min(wanted)),
        }
    }
}

/// The least that the machine, this process's control group and its address space leave.
fn free_bytes() -> usize {
    let free = left_by_the_system().map_or(usize::MAX / 2, |free| free as usize);
    // Reserving touches no memory, and shows a limit such as `ulimit -v`.
    let can_reserve = |bytes: &usize| {
        std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(*bytes).is_ok()
    };
    std::iter::successors(Some(free), |bytes| Some(bytes / 16 * 15)).find(can_reserve).unwrap_or(0)
}

fn left_by_the_system() -> Option<u64> {
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let (mut system, own) =
        (System::new_with_specifics(ram).ok()?, sysinfo::get_current_pid().ok()?);
    let _ = system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[own]),
        false,
        ProcessRefreshKind::nothing(),
    );
    // A group's own count of free memory leaves out the file cache, which would make way.
    let limits = system.process(own).and_then(|process| process.cgroup_limits());
    let in_group = limits.map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    Some(system.available_memory().min(in_group))
}
