//! Launches, and the submissions that they are sent in.

use super::context::{ARGUMENTS, GpuContext};
use crate::error::Result;
use burn::tensor::wgpu::wgpu::{self, Buffer};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The most launches in a submission.
pub const MAX_LAUNCHES: usize = 512;
/// The workgroups along one side of a launch that WebGPU guarantees.
pub const MAX_GROUPS: usize = 65_535;
/// Enough that the device never waits for the host, and few enough to stop soon.
pub const IN_FLIGHT: usize = 4;

/// As common.wgsl's `Launch`.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Arguments {
    pub first_group: u32,
    pub first_run: u32,
    pub runs: u32,
    pub rows: u32,
    pub row_words: u32,
    pub position: u32,
    pub place: u32,
    pub count: u32,
    pub batch: u32,
    pub part: u32,
    pub turn: u32,
    pub drop_below: u32,
    pub kept: f32,
    pub scale: f32,
    pub shift: f32,
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: usize,
    /// Workgroups for each run, and runs.
    pub size: [u32; 2],
    pub arguments: Arguments,
    /// In multiply-adds.
    pub cost: usize,
}

/// What a recorded launch is told when it is replayed.
#[derive(Clone, Copy)]
pub struct Moment {
    /// The batch's first place in the epoch's order.
    pub position: usize,
    /// Where the step's rows are in the table.
    pub rows: usize,
}

/// Gathers launches into submissions that are short, with few in flight.
pub struct Player {
    context: Arc<GpuContext>,
    kernels: Vec<wgpu::ComputePipeline>,
    arguments: Buffer,
    bound: wgpu::BindGroup,
    gathered: Vec<Launch>,
    cost: usize,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
}

impl Player {
    pub fn new(
        context: Arc<GpuContext>,
        sources: &[String],
        buffers: [&Buffer; 3],
    ) -> Result<Self> {
        let arguments = context.buffer(MAX_LAUNCHES * ARGUMENTS, wgpu::BufferUsages::UNIFORM)?;
        let (kernels, bound) = (context.compiled(sources), context.bind(&arguments, buffers));
        Ok(Self {
            context,
            kernels,
            arguments,
            bound,
            gathered: Vec::new(),
            cost: 0,
            in_flight: VecDeque::new(),
        })
    }

    /// False if `stop` was set, and some launches were left out.
    pub fn play(&mut self, launches: &[Launch], moment: Moment, stop: &AtomicBool) -> Result<bool> {
        for &(mut launch) in launches {
            if self.gathered.len() == MAX_LAUNCHES
                || self.cost + launch.cost > self.context.bounds.submission
            {
                self.submit()?;
            }
            if stop.load(Ordering::Relaxed) {
                return Ok(false);
            }
            launch.arguments.position += moment.position as u32;
            launch.arguments.rows = moment.rows as u32;
            self.cost += launch.cost;
            self.gathered.push(launch);
        }
        Ok(true)
    }

    /// Sends what has been gathered, which then sees no later write.
    pub fn submit(&mut self) -> Result<()> {
        if self.gathered.is_empty() {
            return Ok(());
        }
        let context = &self.context;
        let mut arguments = vec![0u8; self.gathered.len() * ARGUMENTS];
        let mut encoder = context.gpu.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for (launch, at) in self.gathered.iter().zip((0..).step_by(ARGUMENTS)) {
            arguments[at..][..size_of::<Arguments>()]
                .copy_from_slice(bytemuck::bytes_of(&launch.arguments));
            pass.set_pipeline(&self.kernels[launch.kernel]);
            pass.set_bind_group(0, &self.bound, &[at as u32]);
            pass.dispatch_workgroups(
                if context.bounds.idle { 0 } else { launch.size[0] },
                launch.size[1],
                1,
            );
        }
        drop(pass);
        context.write(&self.arguments, 0, &arguments);
        self.in_flight.push_back(context.gpu.queue.submit([encoder.finish()]));

        context.usage().launches += self.gathered.len();
        context.usage().submissions += 1;
        self.gathered.clear();
        self.cost = 0;
        let surplus = self.in_flight.len().saturating_sub(IN_FLIGHT);
        self.in_flight.drain(..surplus).try_for_each(|oldest| context.wait_for(oldest))
    }
}
