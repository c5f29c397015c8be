//! The device as the engine uses it: buffers, the pixels, and kernels compiled once.

use super::bounds::Bounds;
use super::shape::quads;
use crate::data::Images;
use crate::device::{Gpu, read_failure};
use crate::error::{DeviceError, Result};
use burn::tensor::wgpu::wgpu::{self, Buffer, BufferUsages};
use futures_lite::future::block_on;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

/// The table, the arena and work. The shards of pixels are bound after them.
const OWN_BUFFERS: usize = 3;
/// The bytes that pass between host and device at a time, which bounds their copy in between.
pub const TRANSFER: usize = 32 << 20;
/// The bytes of a launch's arguments: the widest alignment that WebGPU lets a device ask for.
pub const ARGUMENTS: usize = 256;

/// What an engine has done so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    pub kernels: usize,
    pub launches: usize,
    pub submissions: usize,
    pub read_backs: usize,
    /// How long the host has waited for the device.
    pub waited: Duration,
}

/// How the images lie in buffers, each padded to whole words.
#[derive(Clone, Copy, Serialize)]
pub struct Sharding {
    shards: usize,
    /// In each shard but the last.
    images: usize,
    /// The words of an image.
    pitch: usize,
}

pub struct GpuContext {
    pub gpu: Gpu,
    pub bounds: Bounds,
    pub sharding: Sharding,
    shards: Vec<Buffer>,
    bindings: wgpu::BindGroupLayout,
    layout: wgpu::PipelineLayout,
    /// By their source.
    kernels: Mutex<HashMap<String, wgpu::ComputePipeline>>,
    usage: Mutex<Counters>,
}

/// A buffer on its way to the host.
pub struct ReadBack(
    Buffer,
    wgpu::SubmissionIndex,
    mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
);

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl GpuContext {
    /// Uploads the images. Fails with [`DeviceError::OutOfMemory`] if the device cannot hold or bind them.
    pub fn new(gpu: Gpu, bounds: Bounds, images: &Images) -> Result<Self> {
        let (device, pitch) = (&gpu.device, quads(images.area()));
        let to_a_shard = bounds.shard / (4 * pitch);
        let shards = images.count().div_ceil(to_a_shard.max(1));
        let bindable = device.limits().max_storage_buffers_per_shader_stage.min(32) as usize;
        // An image's number shares a word with its class.
        if to_a_shard == 0 || OWN_BUFFERS + shards > bindable || images.count() > 1 << 24 {
            return Err(DeviceError::OutOfMemory.into());
        }
        let entry = |binding: usize| wgpu::BindGroupLayoutEntry {
            binding: binding as u32,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: match binding {
                    0 => wgpu::BufferBindingType::Uniform,
                    _ => wgpu::BufferBindingType::Storage { read_only: !matches!(binding, 2 | 3) },
                },
                has_dynamic_offset: binding == 0,
                min_binding_size: wgpu::BufferSize::new(ARGUMENTS as u64),
            },
            count: None,
        };
        let entries = &Vec::from_iter((0..=OWN_BUFFERS + shards).map(entry));
        let bindings = device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&bindings)],
            ..Default::default()
        });
        let sharding = Sharding { shards, images: to_a_shard, pitch };
        let (kernels, usage) = Default::default();
        let mut context =
            Self { gpu, bounds, sharding, shards: Vec::new(), bindings, layout, kernels, usage };
        let shards = images.pixels.chunks(to_a_shard * images.area());
        context.shards =
            shards.map(|pixels| context.upload(pixels, images.area())).collect::<Result<_>>()?;
        Ok(context)
    }

    fn upload(&self, pixels: &[u8], area: usize) -> Result<Buffer> {
        let pitch = 4 * self.sharding.pitch;
        let (shard, at_once) =
            (self.storage(pixels.len() / area * pitch)?, TRANSFER.div_ceil(pitch));
        for (pixels, at) in pixels.chunks(at_once * area).zip((0..).step_by(at_once * pitch)) {
            if area == pitch {
                self.write(&shard, at, pixels);
            } else {
                let mut padded = vec![0; pixels.len() / area * pitch];
                for (row, image) in padded.chunks_mut(pitch).zip(pixels.chunks(area)) {
                    row[..area].copy_from_slice(image);
                }
                self.write(&shard, at, &padded);
            }
            self.finish_writes()?;
        }
        Ok(shard)
    }

    pub fn usage(&self) -> MutexGuard<'_, Counters> {
        locked(&self.usage)
    }

    /// A buffer of zeros.
    pub fn buffer(&self, bytes: usize, usage: BufferUsages) -> Result<Buffer> {
        let scope = self.gpu.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let buffer = self.gpu.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes.max(ARGUMENTS) as u64,
            usage: usage | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        block_on(scope.pop()).map_or(Ok(buffer), |_| Err(DeviceError::OutOfMemory.into()))
    }

    pub fn storage(&self, bytes: usize) -> Result<Buffer> {
        self.buffer(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    /// It takes effect after all that has been submitted, and before anything else.
    pub fn write<T: bytemuck::NoUninit>(&self, buffer: &Buffer, byte: usize, values: &[T]) {
        self.gpu.queue.write_buffer(buffer, byte as u64, bytemuck::cast_slice(values));
    }

    /// Frees the copies that writes leave until the device has taken them.
    pub fn finish_writes(&self) -> Result<()> {
        self.wait_for(self.gpu.queue.submit([]))
    }

    pub fn wait_for(&self, submission: wgpu::SubmissionIndex) -> Result<()> {
        let started = Instant::now();
        let done = self
            .gpu
            .device
            .poll(wgpu::PollType::Wait { submission_index: Some(submission), timeout: None });
        self.usage().waited += started.elapsed();
        done.map(drop).map_err(read_failure)
    }

    /// Starts to fetch `bytes` from each of `starts` in `source`, one after another, through `target`.
    pub fn fetch(
        &self,
        source: &Buffer,
        starts: &[usize],
        bytes: usize,
        target: &Buffer,
    ) -> ReadBack {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        for (index, &start) in starts.iter().enumerate() {
            encoder.copy_buffer_to_buffer(
                source,
                start as u64,
                target,
                (index * bytes) as u64,
                bytes as u64,
            );
        }
        let (submission, (sender, mapped)) =
            (self.gpu.queue.submit([encoder.finish()]), mpsc::channel());
        target.map_async(wgpu::MapMode::Read, .., move |result| _ = sender.send(result));
        self.usage().read_backs += 1;
        ReadBack(target.clone(), submission, mapped)
    }

    pub fn read(&self, ReadBack(buffer, submission, mapped): ReadBack) -> Result<Vec<f32>> {
        self.wait_for(submission)?;
        // Another thread's wait may be the one that calls back.
        mapped.recv().map_err(read_failure)?.map_err(read_failure)?;
        let floats =
            bytemuck::pod_collect_to_vec(&buffer.get_mapped_range(..).map_err(read_failure)?);
        buffer.unmap();
        Ok(floats)
    }

    /// Binds launches' arguments, and the table, the arena and work.
    pub fn bind(&self, arguments: &Buffer, own: [&Buffer; OWN_BUFFERS]) -> wgpu::BindGroup {
        let size = wgpu::BufferSize::new(ARGUMENTS as u64);
        let first = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: arguments,
            offset: 0,
            size,
        });
        let resources = [first]
            .into_iter()
            .chain(own.into_iter().chain(&self.shards).map(Buffer::as_entire_binding));
        let entries = resources
            .zip(0..)
            .map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource });
        self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.bindings,
            entries: &entries.collect::<Vec<_>>(),
        })
    }

    pub fn compiled(&self, sources: &[String]) -> Vec<wgpu::ComputePipeline> {
        let kernel = |source: &String| {
            if let Some(kernel) = locked(&self.kernels).get(source) {
                return kernel.clone();
            }
            let kernel = self.compile(source);
            self.usage().kernels += 1;
            locked(&self.kernels).insert(source.clone(), kernel.clone());
            kernel
        };
        sources.par_iter().map(kernel).collect()
    }

    fn compile(&self, source: &str) -> wgpu::ComputePipeline {
        let source = wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(source.into()),
        };
        let checks = if self.bounds.checked {
            wgpu::ShaderRuntimeChecks::checked()
        } else {
            wgpu::ShaderRuntimeChecks::unchecked()
        };
        // SAFETY: the kernels clamp what they read and check what they write, within the buffers of
        // the `Map` that they were filled in from. Their loops end, and they divide by no zero integer.
        let module = unsafe { self.gpu.device.create_shader_module_trusted(source, checks) };
        self.gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&self.layout),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    }
}
