//! The arithmetic of training. An [`Engine`] is asked for epochs of a [`Cohort`] of runs.
//!
//! [`autodiff`] is the general engine, for any model and task on any backend. On the CPU the
//! fused [`cpu`] kernels give the gradients instead, and on wgpu `gpu` trains whole cohorts of dense
//! models in kernels of its own.

mod autodiff;
mod cohort;
mod config;
mod cpu;
mod divergence;
mod epoch;
#[cfg(feature = "wgpu")]
mod gpu;
mod gradients;
mod host;
mod layout;
mod learner;
mod state;
#[cfg(test)]
mod tests;

pub use autodiff::standardised;
pub use cohort::{Cohort, Member, Report, Snapshot};
pub use config::TrainConfig;
pub use cpu::chunk_rows;
pub use divergence::Divergence;
pub use epoch::{Epoch, TracedStep, best_epoch};
#[cfg(feature = "wgpu")]
pub use gpu::time_gpu;
pub use gradients::ImageScore;
pub use layout::Layout;
pub use state::OptimizerState;

use crate::data::Data;
use crate::device::{Backend, Hardware};
use crate::error::Result;
use crate::model::Network;
use crate::optim::Method;
use crate::settings::Settings;
use crate::task::Task;
use cpu::CpuEngine;
use fearless_simd::Level;
use gradients::Gradients;
use host::HostCohort;
use std::sync::atomic::AtomicBool;

/// A data set in place on a device.
pub struct Engine {
    data: Data,
    hardware: Hardware,
    /// Whether it keeps to burn's plain tensor operations.
    reference: bool,
    /// Without it, and for the runs that it cannot take, a GPU takes the general engine.
    #[cfg(feature = "wgpu")]
    gpu: Option<gpu::GpuEngine>,
}

#[cfg_attr(not(feature = "wgpu"), expect(unused_variables, reason = "only a GPU has layouts"))]
impl Engine {
    pub fn new(data: &Data, hardware: &Hardware, reference: bool) -> Result<Self> {
        Ok(Self {
            data: data.clone(),
            hardware: hardware.clone(),
            reference,
            #[cfg(feature = "wgpu")]
            gpu: match hardware.backend {
                Backend::Wgpu if !reference => match gpu::GpuEngine::new(data, hardware) {
                    Err(crate::Error::Device(crate::DeviceError::OutOfMemory)) => None,
                    engine => Some(engine?),
                },
                _ => None,
            },
        })
    }

    /// How the GPU's kernels will take a run: as `stored`, if it has begun on them and this device
    /// can. It is one of `planned` runs, of so many `kinds` of rule. `None` if the host steps it.
    pub fn layout(
        &self,
        config: &TrainConfig,
        method: &Method,
        stored: Option<&Layout>,
        [planned, kinds]: [usize; 2],
    ) -> Option<Layout> {
        #[cfg(feature = "wgpu")]
        if let (Some(gpu), Some(_)) = (&self.gpu, &config.mlp) {
            let fits =
                |layout: &Layout| gpu.capacity(config, layout, std::slice::from_ref(method)) > 0;
            return stored
                .cloned()
                .filter(fits)
                .or_else(|| Some(gpu.layout(config, planned, kinds)).filter(fits));
        }
        None
    }

    /// How many runs of `methods` to put in one cohort, at least one. The host gains nothing from more.
    pub fn capacity(
        &self,
        config: &TrainConfig,
        layout: Option<&Layout>,
        methods: &[Method],
    ) -> usize {
        #[cfg(feature = "wgpu")]
        if let (Some(gpu), Some(layout)) = (&self.gpu, layout) {
            return gpu.capacity(config, layout, methods).max(1);
        }
        1
    }

    pub fn cohort(
        &self,
        config: &TrainConfig,
        layout: Option<&Layout>,
        members: &[Member],
    ) -> Result<Box<dyn Cohort>> {
        #[cfg(feature = "wgpu")]
        if let (Some(gpu), Some(layout)) = (&self.gpu, layout) {
            return gpu.cohort(config, layout, members);
        }
        Ok(Box::new(self.on_host(config, members, &self.hardware)))
    }

    /// Finds where `member`'s next epoch stops being finite, and traces it that far. The GPU's
    /// kernels cannot be watched, so the CPU stands in for them.
    pub fn replay(
        &self,
        config: &TrainConfig,
        layout: Option<&Layout>,
        member: &Member,
        stop: &AtomicBool,
    ) -> Result<(Option<Divergence>, Vec<TracedStep>)> {
        let hardware = if layout.is_some() { Hardware::cpu() } else { self.hardware.clone() };
        let cohort = self.on_host(config, std::slice::from_ref(member), &hardware);
        hardware.on_device_thread(|| cohort.replay(&member.method, stop))
    }

    fn on_host(&self, config: &TrainConfig, members: &[Member], hardware: &Hardware) -> HostCohort {
        let data = self.data.normalized(config.normalization);
        let Settings { task, augment, .. } = config.settings;
        let gradients: Box<dyn Gradients> = match hardware.backend {
            Backend::Cpu if !self.reference => {
                Box::new(CpuEngine::new(data, &config.architecture, task, augment, Level::new()))
            }
            _ => Box::new(autodiff::AutodiffEngine::new(data, task, augment, hardware)),
        };
        HostCohort::new(config, members, gradients, hardware, self.reference)
    }
}

/// Scores every image of `data` on the CPU, as training there would.
pub fn score(network: &Network, task: Task, data: Data) -> Result<Vec<ImageScore>> {
    let count = data.images.count();
    let mut engine = CpuEngine::new(data, &network.architecture, task, false, Level::new());
    engine.begin((0..count).collect());
    engine.score(network, 0..count);
    Ok(engine.scores()?.into())
}
