//! What the engine takes a device to be good for.

use crate::device::{AdapterKind, Gpu};

/// Set by the device's limits and its kind, never by timing it. Tests and benchmarks set their own.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The bytes of one buffer of pixels.
    pub shard: usize,
    /// The bytes of any other buffer.
    pub buffer: usize,
    /// The bytes of a workgroup's memory.
    pub memory: usize,
    /// The invocations that keep the device busy.
    pub invocations: usize,
    /// The most multiply-adds in a submission. A desktop's driver resets one that takes seconds.
    pub submission: usize,
    /// Kernels get a small tile and keep their loops, since a software driver is slow to compile long ones.
    pub brief: bool,
    /// Kernels check each address, so that a test sees one that is past its buffer.
    pub checked: bool,
    /// Launches start no workgroups, so that results mean nothing and only the host's cost is left.
    pub idle: bool,
}

impl Bounds {
    pub(super) fn of(gpu: &Gpu) -> Self {
        // Kernels work out a byte's address in 32 bits.
        let buffer = gpu.max_binding().min(1 << 31);
        // With more, few workgroups fit on a processor at once.
        let memory = gpu.device.limits().max_compute_workgroup_storage_size.min(32 << 10) as usize;
        Self {
            shard: buffer,
            buffer,
            memory,
            invocations: 0,
            submission: 0,
            brief: false,
            checked: false,
            idle: false,
        }
        .for_kind(gpu.adapter.kind)
    }

    /// Within the same limits, what a device of this kind is taken to be good for.
    pub fn for_kind(self, kind: AdapterKind) -> Self {
        let (invocations, submission) = match kind {
            AdapterKind::Discrete => (28_000, 1 << 35),
            _ => (6_000, 1 << 32),
        };
        Self { invocations, submission, brief: kind == AdapterKind::Software, ..self }
    }
}
