//! Times the GPU engine's loop alone, for `gradrace benchmark`.

use super::{Bounds, GpuEngine, candidates};
use super::{kind::RuleKind, launch::Arguments, memory::Map, recording::Recording};
use crate::data::{Data, Split};
use crate::device::{AdapterKind, Hardware};
use crate::engine::layout::ProductRole;
use crate::engine::{Layout, Member, Report, Snapshot, TrainConfig};
use crate::error::{Error, Result, refuse};
use crate::model::Weights;
use crate::optim::Spec;
use crate::settings::Settings;
use serde_json::{Value, json};
use std::collections::HashSet;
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

    /// Gives each kernel as WGSL and as SPIR-V: with the `chosen` tiles, and then with each other one.
    fn list_kernels(&self, chosen: &Layout, emit: impl Fn(Value)) -> Result<()> {
        let roles = [ProductRole::Forward, ProductRole::Gradient];
        let others = roles.into_iter().flat_map(|role| {
            candidates(role).iter().map(move |&tile| {
                let mut layout = chosen.clone();
                layout.tiles.insert(role, vec![tile; chosen.tiles[&role].len()]);
                layout
            })
        });
        let (config, mut seen) = (&self.config, HashSet::new());
        for layout in std::iter::once(chosen.clone()).chain(others) {
            let kinds =
                RuleKind::among([&self.members[0].method], config, &layout).unwrap_or_default();
            let (map, shared) =
                (Map::new(config, &layout, &kinds), Arguments { runs: 1, ..Arguments::default() });
            let recording = Recording::new(
                &self.engine.context,
                config,
                &layout,
                &map,
                &[(&kinds[0], 0..1)],
                shared,
            );
            for wgsl in recording.sources.iter().filter(|own| seen.insert(own.to_string())) {
                let spirv = spirv(wgsl).map_err(|cause| Error::Failed(cause.to_string()))?;
                emit(
                    json!({ "chosen": layout == *chosen, "tiles": layout.tiles, "wgsl": wgsl, "spirv": spirv }),
                );
            }
        }
        Ok(())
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

/// As wgpu makes it for a trusted module, with no checks added.
fn spirv(wgsl: &str) -> Result<Vec<u32>, Box<dyn std::error::Error>> {
    #[cfg(target_os = "linux")]
    {
        use burn::tensor::wgpu::wgpu::naga::{back::spv, front, valid};
        let module = front::wgsl::parse_str(wgsl)?;
        let info = valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all())
            .validate(&module)?;
        let options = spv::Options {
            lang_version: (1, 3),
            force_loop_bounding: false,
            fake_missing_bindings: true,
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
            ..Default::default()
        };
        Ok(spv::write_vec(&module, &info, &options, None)?)
    }
    #[cfg(not(target_os = "linux"))]
    Err(format!("{} bytes of WGSL become SPIR-V on Linux only", wgsl.len()).into())
}

/// Times an epoch of Adadelta on `grid[0]` seeds at `grid[1]` rates, and gives `emit` the figures.
/// The `mode` is `loop`, `host` for the host's cost alone, `tiles` to try each tile, or `kernels` for
/// the code that a card would get, with no timing.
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
    let bounds = |own: Bounds| match mode {
        "host" => Bounds { idle: true, ..own.for_kind(AdapterKind::Discrete) },
        "kernels" => own.for_kind(AdapterKind::Discrete),
        _ => own,
    };
    let engine = GpuEngine::within(&data, hardware, bounds)?;
    let job = Benchmark { members: members(&data, &config, grid)?, engine, config };
    let layout = job.engine.layout(&job.config, job.members.len(), 1);
    if mode == "kernels" {
        return job.list_kernels(&layout, emit);
    }
    if mode != "tiles" {
        emit(json!({ "device": hardware.name, "timing": job.time(&layout)? }));
        return Ok(());
    }
    job.try_tiles(&layout, emit)
}
