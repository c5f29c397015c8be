//! The engine for wgpu: every run of a cohort in the same launches. docs/gpu.md says how it works.

mod arena;
mod bounds;
mod cohort;
mod context;
mod formula;
mod kernels;
mod kind;
mod launch;
mod memory;
mod recording;
mod run;
mod shape;
mod table;
mod tiling;
mod timing;

pub use bounds::Bounds;
pub use context::Counters;
pub use tiling::candidates;
pub use timing::time_gpu;

use super::{Cohort, Layout, Member, TrainConfig};
use crate::data::Data;
use crate::device::Hardware;
use crate::engine::layout::ProductRole;
use crate::error::{DeviceError, Error, Result, refuse};
use crate::optim::Method;
use cohort::GpuCohort;
use context::GpuContext;
use kind::RuleKind;
use memory::{Map, QUAD};
use shape::{ROLES, head_layer, quads, shapes};
use std::sync::Arc;
use table::ControlTable;

/// Each layer has kernels of its own, and more would take long to compile.
const MAX_LAYERS: usize = 32;
/// Of an image and of a layer. More could pass the 65,535 iterations at which lavapipe ends a loop.
const MAX_PIXELS: usize = 1 << 20;
const MAX_UNITS: usize = 1 << 16;
const MAX_SLAB: usize = 1 << 14;
/// The quads of outputs and deltas that a slab may take.
const SLAB_QUADS: usize = 1 << 21;
/// The bytes of workgroup memory that WebGPU guarantees.
const MIN_MEMORY: usize = 16 << 10;

impl TrainConfig {
    fn mlp(&self) -> &crate::model::Mlp {
        self.mlp.as_ref().expect("only a model on the fast path gets a layout")
    }

    fn widths(&self) -> &[usize] {
        &self.mlp().widths
    }
}

/// A data set on a GPU, and the kernels compiled for it so far.
pub struct GpuEngine {
    data: Data,
    context: Arc<GpuContext>,
}

impl GpuEngine {
    /// Uploads the pixels, once. Fails with [`DeviceError::OutOfMemory`] if the device cannot hold or
    /// bind them, and with [`DeviceError::NoAdapter`] if `hardware` is not wgpu's.
    pub fn new(data: &Data, hardware: &Hardware) -> Result<Self> {
        Self::within(data, hardware, |bounds| bounds)
    }

    /// The same, with the device's bounds as `change` leaves them.
    pub fn within(
        data: &Data,
        hardware: &Hardware,
        change: impl FnOnce(Bounds) -> Bounds,
    ) -> Result<Self> {
        let gpu = hardware.gpu.as_ref().ok_or(DeviceError::NoAdapter)?;
        let context =
            gpu.guard(|| GpuContext::new(gpu.clone(), change(Bounds::of(gpu)), &data.images))?;
        Ok(Self { data: data.clone(), context: Arc::new(context) })
    }

    /// By a fixed rule, from the shapes, the kind of device and the runs that are `planned`, of so many
    /// `kinds` of rule.
    pub fn layout(&self, config: &TrainConfig, planned: usize, kinds: usize) -> Layout {
        let (bounds, widths) = (self.context.bounds, config.widths());
        let rows_in = |room: usize, widths: &[usize]| {
            (room / widths.iter().map(|&width| 2 * quads(width)).sum::<usize>().max(1))
                .clamp(1, MAX_SLAB)
        };
        let slab = config.batch_size.min(rows_in(SLAB_QUADS, &widths[1..]));
        // Many runs fill the device with fewer images each.
        let score_slab =
            rows_in(4 * SLAB_QUADS / planned.clamp(1, 32), &widths[1..=head_layer(config.mlp())]);
        let [validation, test] = recording::scored_counts(config);
        let mut layout = Layout {
            slab,
            score_slab: score_slab.min(validation.max(test)),
            memory: bounds.memory,
            tiles: [].into(),
        };
        for role in ROLES {
            let shapes = shapes(role, config.mlp(), layout.slab_of(role)).into_iter();
            // Each kind's gradients are a launch of their own, which has to fill the device by itself.
            let together =
                if role == ProductRole::Gradient { planned / kinds.max(1) } else { planned };
            let tiles = shapes.map(|shape| tiling::choose(shape, bounds, together));
            layout.tiles.insert(role, tiles.collect());
        }
        layout
    }

    /// How many runs of `methods` one cohort can hold. It is 0 for what the engine cannot take: an
    /// optimizer that is not a rule, a rule whose program changes by step, a model past the device's
    /// buffers, or a layout that is not for this config and device.
    pub fn capacity(&self, config: &TrainConfig, layout: &Layout, methods: &[Method]) -> usize {
        let is_steady =
            |method: &Method| matches!(method, Method::Rule(rule) if kind::is_steady(rule, config));
        let kinds =
            RuleKind::among(methods, config, layout).filter(|_| methods.iter().all(is_steady));
        // A run has one place for Newton-Schulz to work in.
        let kinds = kinds.filter(|kinds| kinds.iter().all(|kind| kind.orthogonals() <= 1));
        kinds.map_or(0, |kinds| self.room(config, layout, &kinds))
    }

    fn room(&self, config: &TrainConfig, layout: &Layout, kinds: &[RuleKind]) -> usize {
        let (widths, bounds) = (config.widths(), self.context.bounds);
        let takes_model = (2..=MAX_LAYERS + 1).contains(&widths.len())
            && widths[1..].iter().all(|width| (1..=MAX_UNITS).contains(width))
            && widths[0] <= MAX_PIXELS
            && widths[0] == self.data.images.area()
            && widths[widths.len() - 1]
                == config.task.outputs(self.data.images.size, self.data.classes)
            && (1..=config.counts[0]).contains(&config.batch_size);
        let has_tiles = |&role: &ProductRole| {
            layout.tiles.get(&role).map(Vec::len) == Some(shapes(role, config.mlp(), 1).len())
        };
        let takes_layout =
            [layout.slab, layout.score_slab].iter().all(|slab| (1..=MAX_SLAB).contains(slab))
                && (MIN_MEMORY..=bounds.memory).contains(&layout.memory);
        if !(takes_model && takes_layout && ROLES.iter().all(has_tiles)) {
            return 0;
        }
        let map = Map::new(config, layout, kinds);
        bounds.buffer
            / (QUAD * map.arena.max(map.work + map.results))
                .max(ControlTable::most_bytes(config, kinds))
    }

    /// Puts the members on the device, and compiles what no earlier cohort needed. Fails with
    /// [`DeviceError::OutOfMemory`] if there is no room for so many, and the engine stays usable.
    /// A member's weights, states and split must have the config's shapes.
    pub fn cohort(
        &self,
        config: &TrainConfig,
        layout: &Layout,
        members: &[Member],
    ) -> Result<Box<dyn Cohort>> {
        let kinds = RuleKind::among(members.iter().map(|member| &member.method), config, layout);
        let Some(kinds) = kinds.filter(|kinds| !kinds.is_empty()) else {
            refuse!("a cohort on the GPU needs members, and their optimizers must be rules")
        };
        if members.len() > self.room(config, layout, &kinds) {
            return Err(Error::Device(DeviceError::OutOfMemory));
        }
        let new =
            || GpuCohort::new(self.context.clone(), &self.data, config, layout, kinds, members);
        Ok(Box::new(self.context.gpu.guard(new)?))
    }

    pub fn usage(&self) -> Counters {
        *self.context.usage()
    }
}
