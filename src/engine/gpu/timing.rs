//! Times the GPU engine's loop alone, for `benches/gpu.py`.

use super::{Bounds, GpuEngine, candidates};
use crate::data::{Data, Split};
use crate::device::{AdapterKind, Hardware};
use crate::engine::layout::ProductRole;
use crate::engine::{Layout, Member, Report, Snapshot, TrainConfig};
use crate::error::{Result, refuse};
use crate::model::Weights;
use crate::optim::Spec;
use crate::settings::Settings;
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

struct Benchmark {
    engine: GpuEngine,
    config: TrainConfig,
    members: Vec<Member>,
}

/// Adadelta for each seed at each rate, as job.py has them, on as many images as the config counts.
fn members(data: &Data, config: &TrainConfig, [seeds, rates]: [usize; 2]) -> Result<Vec<Member>> {
    let (spec, mut members) = ("adadelta".parse::<Spec>()?, Vec::new());
    for seed in 0..seeds as u64 {
        let mut split = data.split(data.default_val_size(), seed)?;
        let Split { train, validation, test } = &mut split;
        [train, validation, test]
            .into_iter()
            .zip(config.counts)
            .for_each(|(rows, count)| rows.truncate(count));
        let (split, weights) =
            (Arc::new(split), Weights::initial(&config.architecture.parameters, seed));
        for rate in 0..rates {
            let lr = 1.0 - 0.5 * rate as f64 / rates as f64;
            members.push(Member {
                method: spec.method()?,
                lr,
                seed,
                split: split.clone(),
                start: Snapshot::initial(weights.clone()),
                best_epoch: None,
            });
        }
    }
    Ok(members)
}

impl Benchmark {
    /// Gives figures for one epoch of all the runs.
    fn time(&self, layout: &Layout) -> Result<Value> {
        let (stop, first) = (AtomicBool::new(false), &self.members[..1]);
        // Some drivers finish compiling at a kernel's first launch. A cohort of its own takes that,
        // so that the timed one starts with nothing under way.
        let mut short = self.config.clone();
        short.settings.epochs = 1;
        self.engine.cohort(&short, layout, first)?.epoch(&stop)?;

        let (mut sums, mut accuracy) = ([0.0; 4], None);
        let capacity = self.engine.capacity(&self.config, layout, &[first[0].method.clone()]);
        for members in self.members.chunks(capacity.max(1)) {
            let mut cohort = self.engine.cohort(&self.config, layout, members)?;
            // This waits for the weights' upload.
            cohort.snapshots(&[0])?;
            let (before, started, mut reports) = (self.engine.usage(), Instant::now(), None);
            for _ in 0..self.config.epochs {
                reports = cohort.epoch(&stop)?;
            }
            let (elapsed, after) = (started.elapsed(), self.engine.usage());
            sums[0] += 1e3 * elapsed.as_secs_f64();
            sums[1] += 1e3 * (elapsed - (after.waited - before.waited)).as_secs_f64();
            sums[2] += (after.launches - before.launches) as f64;
            sums[3] += (after.submissions - before.submissions) as f64;
            if let Some([Report::Trained { epoch, .. }, ..]) = reports.as_deref() {
                accuracy = accuracy.or(epoch.test_accuracy);
            }
        }
        let [ms, host_ms, launches, submissions] = sums.map(|sum| sum / self.config.epochs as f64);
        Ok(
            json!({ "ms": ms, "host_ms": host_ms, "launches": launches, "submissions": submissions, "accuracy": accuracy }),
        )
    }

    /// Tries each tile in all of a role's products, with the rule's own choice in the other roles.
    fn try_tiles(&self, chosen: &Layout, emit: impl Fn(Value)) -> Result<()> {
        for role in
            [ProductRole::Forward, ProductRole::Gradient, ProductRole::Backward, ProductRole::Score]
        {
            let own = &chosen.tiles[&role];
            for &tile in candidates(role).iter().filter(|_| !own.is_empty()) {
                let mut layout = chosen.clone();
                layout.tiles.insert(role, vec![tile; own.len()]);
                emit(
                    json!({ "role": role, "tile": tile, "chosen": own, "timing": self.time(&layout)? }),
                );
            }
        }
        Ok(())
    }
}

/// Times an epoch of Adadelta on `grid[0]` seeds at `grid[1]` rates, and gives `emit` the figures.
/// The `mode` is `loop`, `host` for the host's cost alone, or `tiles` to try each tile.
///
/// # Errors
/// If the GPU's kernels cannot take these settings.
pub fn time_gpu(
    mode: &str,
    settings: &Settings,
    grid: [usize; 2],
    hardware: &Hardware,
    emit: impl Fn(Value),
) -> Result<()> {
    let data = settings.source.load()?;
    let mut config = TrainConfig::new(settings, &data)?;
    if config.mlp.is_none() {
        refuse!(model: "must be dense for the GPU's own kernels");
    }
    if mode == "tiles" && grid[1] > 100 {
        config.counts = config.counts.map(|count| count / 4);
    }

    // The host's cost is that of feeding a large card, whatever device there is.
    let bounds = |own: Bounds| {
        if mode == "host" {
            Bounds { idle: true, ..own.for_kind(AdapterKind::Discrete) }
        } else {
            own
        }
    };
    let engine = GpuEngine::within(&data, hardware, bounds)?;
    let job = Benchmark { members: members(&data, &config, grid)?, engine, config };
    let layout = job.engine.layout(&job.config, job.members.len());
    if mode != "tiles" {
        emit(json!({ "device": hardware.name, "timing": job.time(&layout)? }));
        return Ok(());
    }
    job.try_tiles(&layout, emit)
}
