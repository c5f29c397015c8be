//! Opens a backend.

use super::backend::Backend;
use crate::error::{Result, refuse};
use burn::tensor::Device;
#[cfg(feature = "wgpu")]
use {super::gpu::Gpu, burn::tensor::wgpu::wgpu};

/// A backend and its device, ready for use.
#[derive(Clone)]
pub struct Hardware {
    /// The backend.
    pub backend: Backend,
    /// burn's device.
    pub device: Device,
    /// What the backend runs on, for people.
    pub name: String,
    /// The most floats that one tensor can hold.
    pub max_floats: usize,
    #[cfg(feature = "wgpu")]
    pub(crate) gpu: Option<Gpu>,
}

impl Hardware {
    /// `adapter` indexes [`adapters`](super::adapters), and is for wgpu alone.
    pub fn open(backend: Backend, adapter: Option<usize>) -> Result<Self> {
        match (backend, adapter) {
            (Backend::Wgpu, _) => Self::wgpu(adapter),
            (_, Some(_)) => {
                refuse!(device: "picks a wgpu adapter, so it does not go with the backend {backend}")
            }
            (Backend::Cpu, None) => Ok(Self::cpu()),
            #[expect(deprecated, reason = "a second, plain CPU backend to check against")]
            (Backend::Ndarray, None) => Ok(Self {
                backend: Backend::Ndarray,
                device: Device::ndarray(),
                name: "burn-ndarray".into(),
                ..Self::cpu()
            }),
        }
    }

    /// The CPU backend, which is always there.
    pub fn cpu() -> Self {
        let level = format!("{:?}", fearless_simd::Level::new());
        Self {
            backend: Backend::Cpu,
            device: Device::flex(),
            name: format!(
                "burn-flex, {}",
                level.split('(').next().unwrap_or_default().to_uppercase()
            ),
            max_floats: usize::MAX,
            #[cfg(feature = "wgpu")]
            gpu: None,
        }
    }

    /// The adapter that wgpu takes by default, held to the limits that WebGPU guarantees everywhere.
    #[cfg(feature = "wgpu")]
    pub fn wgpu_baseline() -> Result<Self> {
        Gpu::open(None, |_| wgpu::Limits::default()).map(Self::on)
    }

    #[cfg(feature = "wgpu")]
    fn wgpu(adapter: Option<usize>) -> Result<Self> {
        Gpu::open(adapter, wgpu::Adapter::limits).map(Self::on)
    }

    #[cfg(feature = "wgpu")]
    fn on((gpu, device): (Gpu, Device)) -> Self {
        let (name, max_floats) = (gpu.adapter.to_string(), gpu.max_binding() / 4);
        Self { backend: Backend::Wgpu, device, name, max_floats, gpu: Some(gpu) }
    }

    /// The wgpu device under a wgpu backend, to share with other code.
    #[cfg(feature = "wgpu")]
    pub fn wgpu_device(&self) -> Option<&wgpu::Device> {
        self.gpu.as_ref().map(|gpu| &gpu.device)
    }

    #[cfg(not(feature = "wgpu"))]
    fn wgpu(_: Option<usize>) -> Result<Self> {
        Err(crate::DeviceError::NotBuilt.into())
    }

    /// Runs `work`, turning a GPU's failure into an error, since burn reports some by panicking.
    pub fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        #[cfg(feature = "wgpu")]
        if let Some(gpu) = &self.gpu {
            return gpu.guard(work);
        }
        work()
    }

    /// Runs `work` on a GPU's own thread. From any other, CubeCL spins a whole core while its
    /// queue is full.
    pub fn on_device_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        #[cfg(feature = "wgpu")]
        if let burn::backend::DispatchDevice::Cube(device) = self.device.as_dispatch() {
            return device
                .client()
                .exclusive(|| self.guard(work))
                .map_err(super::failure::read_failure)?;
        }
        work()
    }
}
