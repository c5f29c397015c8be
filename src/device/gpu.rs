//! Finds and opens wgpu adapters.

use super::adapters::{Adapter, AdapterKind, preferred};
use super::failure::read_failure;
use crate::error::{DeviceError, Result};
use burn::tensor::Device;
use burn::tensor::wgpu::{WgpuSetup, wgpu};
use futures_lite::future::block_on;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

/// Its number on the PCI bus.
const NVIDIA: u32 = 0x10de;

type Found = (wgpu::Instance, Vec<wgpu::Adapter>);

/// A search that found hardware, for the opening that follows it. Loading the drivers is slow.
static FOUND: Mutex<Option<Found>> = Mutex::new(None);

#[derive(Clone)]
pub struct Gpu {
    pub adapter: Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The first error that the driver reported outside any call.
    fault: Arc<OnceLock<String>>,
}

fn find() -> Found {
    FOUND.lock().ok().and_then(|mut found| found.take()).unwrap_or_else(|| {
        // With a Vulkan loader on a Mac, MoltenVK would come before Metal itself.
        let usual =
            if cfg!(target_os = "macos") { wgpu::Backends::METAL } else { wgpu::Backends::PRIMARY };
        let mut descriptor = wgpu::InstanceDescriptor {
            backends: usual,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        }
        .with_env();
        // Past its budget some drivers page to main memory. A refusal instead gets the cohort halved.
        descriptor.memory_budget_thresholds.for_resource_creation = Some(95);
        let backends = descriptor.backends;
        let instance = wgpu::Instance::new(descriptor);
        let mut adapters = block_on(instance.enumerate_adapters(backends));
        let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default().to_lowercase();
        adapters.retain(|adapter| adapter.get_info().name.to_lowercase().contains(&wanted));
        (instance, adapters)
    })
}

fn describe(adapter: &wgpu::Adapter) -> Adapter {
    let info = adapter.get_info();
    let kind = match info.device_type {
        wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
        wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
        wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => AdapterKind::Virtual,
        wgpu::DeviceType::Cpu => AdapterKind::Software,
    };
    let (api, is_nvidia) = (format!("{:?}", info.backend), info.vendor == NVIDIA);
    Adapter { name: info.name, api, kind, address: info.device_pci_bus_id, is_nvidia }
}

pub fn list() -> Vec<Adapter> {
    let found = find();
    let adapters: Vec<Adapter> = found.1.iter().map(describe).collect();
    if adapters.iter().any(|adapter| adapter.kind != AdapterKind::Software)
        && let Ok(mut kept) = FOUND.lock()
    {
        *kept = Some(found);
    }
    adapters
}

impl Gpu {
    /// Also gives burn's device on it.
    pub fn open(
        index: Option<usize>,
        limits: fn(&wgpu::Adapter) -> wgpu::Limits,
    ) -> Result<(Self, Device)> {
        let (instance, adapters) = find();
        let described: Vec<Adapter> = adapters.iter().map(describe).collect();
        let index =
            index.filter(|_| !adapters.is_empty()).map_or_else(|| preferred(&described), Ok)?;
        let adapter = adapters.get(index).cloned().ok_or(DeviceError::NoSuchAdapter(index))?;
        let cannot_open =
            |cause: String| DeviceError::CannotOpen { device: described[index].to_string(), cause };

        let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            // burn picks its element types by the adapter's features, so the device needs them.
            required_features: adapter.features()
                - wgpu::Features::MAPPABLE_PRIMARY_BUFFERS
                - wgpu::Features::all_experimental_mask(),
            required_limits: limits(&adapter),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        }))
        .map_err(|cause| cannot_open(cause.to_string()))?;
        let gpu = Self {
            adapter: described[index].clone(),
            device: device.clone(),
            queue: queue.clone(),
            fault: Arc::default(),
        };
        let setup =
            WgpuSetup { instance, backend: adapter.get_info().backend, adapter, device, queue };

        let device = Device::wgpu_options()
            .setup(setup)
            .init()
            .map_err(|cause| cannot_open(cause.to_string()))?;

        // In place of burn's handler, which panics on its own thread.
        let fault = gpu.fault.clone();
        gpu.device.on_uncaptured_error(Arc::new(move |error| _ = fault.set(error.to_string())));
        Ok((gpu, device))
    }

    /// The most bytes that a kernel can see of one buffer.
    pub fn max_binding(&self) -> usize {
        let limits = self.device.limits();
        limits
            .max_storage_buffer_binding_size
            .min(limits.max_buffer_size)
            .try_into()
            .unwrap_or(usize::MAX)
    }

    /// Runs `work`, and turns the device's failure into an error. wgpu and burn report some by panicking.
    pub fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = catch_unwind(AssertUnwindSafe(work));
        if let Some(fault) = self.fault.get() {
            return Err(read_failure(fault));
        }
        result.unwrap_or_else(|panic| {
            let message = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(read_failure(message.unwrap_or("no reason given")))
        })
    }
}
