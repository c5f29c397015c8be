//! Runs' weights and states, on their way to the device and back.

use super::context::{GpuContext, TRANSFER};
use super::memory::{Map, QUAD};
use super::run::GpuRun;
use crate::engine::{OptimizerState, Snapshot};
use crate::error::Result;
use crate::model::{Parameter, Weights};
use crate::optim::RuleOptimizer;
use burn::tensor::wgpu::wgpu::{Buffer, BufferUsages};
use std::sync::Arc;

/// Fills a new `arena` with each run's start.
pub fn upload(
    context: &GpuContext,
    map: &Map,
    arena: &Buffer,
    runs: &[(&Snapshot, &RuleOptimizer)],
) -> Result<()> {
    let mut unsent = 0;
    for (run, &(start, rule)) in runs.iter().enumerate() {
        let mut write = |weights: &Weights, slots: &[usize]| {
            let floats = map.pack(weights);
            // A new run's states are the zeros that are there already.
            if floats.iter().any(|float| float.to_bits() != 0) {
                for slot in slots {
                    context.write(arena, QUAD * (run * map.arena + slot), &floats);
                }
                unsent += QUAD * map.slot * slots.len();
            }
        };
        let parameters = &start.weights.parameters;
        let state = |name: &String| {
            let matrices = parameters.iter().map(|own| start.state.get(name, own).iter().collect());
            Weights { parameters: parameters.clone(), matrices: matrices.collect() }
        };
        let states =
            rule.state_names().into_iter().filter(|_| start.epochs > 0).map(|name| state(&name));
        for (index, weights) in std::iter::once(start.weights.clone()).chain(states).enumerate() {
            write(&weights, &[index * map.slot, map.kept + index * map.slot]);
        }
        if map.scored > 0 {
            write(start.scored.as_ref().unwrap_or(&start.weights), &[map.kept + map.scored]);
        }
        write(&start.best, &[map.best]);
        if unsent > TRANSFER {
            context.finish_writes()?;
            unsent = 0;
        }
    }
    Ok(())
}

/// Reads what has been kept of some runs: each with its place.
pub fn download(
    context: &GpuContext,
    map: &Map,
    arena: &Buffer,
    parameters: &Arc<[Parameter]>,
    runs: &[(usize, &GpuRun)],
) -> Result<Vec<Snapshot>> {
    // The best weights follow the kept slots.
    let bytes = QUAD * (map.best + map.slot - map.kept);
    let mut snapshots = Vec::new();
    for runs in runs.chunks(TRANSFER.div_ceil(bytes)) {
        let starts =
            Vec::from_iter(runs.iter().map(|(run, ..)| QUAD * (run * map.arena + map.kept)));
        let target = context.buffer(bytes * runs.len(), BufferUsages::MAP_READ)?;
        let floats = context.read(context.fetch(arena, &starts, bytes, &target))?;
        for (&(_, GpuRun { rule, epochs, .. }), floats) in runs.iter().zip(floats.chunks(bytes / 4))
        {
            let slot = |at: usize| Weights {
                parameters: parameters.clone(),
                matrices: map.unpack(&floats[4 * at..]),
            };
            let mut state = OptimizerState::default();
            for (name, index) in rule.state_names().iter().zip(1..) {
                for (own, values) in parameters.iter().zip(slot(index * map.slot).matrices) {
                    state.insert(name, own, own.matrix(), &values);
                }
            }
            snapshots.push(Snapshot {
                epochs: *epochs,
                weights: slot(0),
                scored: rule.scored_formula().map(|_| slot(map.scored)),
                best: slot(map.best - map.kept),
                state,
            });
        }
    }
    Ok(snapshots)
}
