//! Device memory, and the way between it and burn's tensors.

use burn::backend::{Cube, DispatchDevice};
use burn::tensor::{DType, Device, Tensor};
use burn_cubecl::CubeDevice;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::client::Client;
use cubecl::prelude::*;
use cubecl::server::Handle;

/// Invocations in a workgroup, and workgroups along one axis, as WebGPU guarantees them.
pub const GROUP: usize = 256;
pub const MAX_GROUPS: usize = 65_535;
/// Larger buffers gain nothing, and are harder for a driver to place.
const MAX_BINDING: usize = 1 << 30;

pub struct Gpu {
    pub client: Client,
    device: CubeDevice,
    binding_limit: usize,
}

impl Gpu {
    pub fn new(device: &Device, binding_limit: usize) -> Self {
        let DispatchDevice::Cube(device) = device.as_dispatch() else {
            panic!("the GPU kernels need a wgpu device")
        };
        let client = device.client();
        let adapter_limit = client.properties().memory.max_page_size as usize;
        Self {
            client,
            device: device.clone(),
            binding_limit: binding_limit.min(adapter_limit).min(MAX_BINDING),
        }
    }

    /// The most 32-bit words in one buffer.
    pub fn binding_words(&self) -> usize {
        self.binding_limit / 4
    }

    /// An uninitialised buffer of 32-bit words.
    pub fn words(&self, count: usize) -> Handle {
        self.client.empty(4 * count.max(1))
    }

    pub fn upload(&self, words: Vec<u32>) -> Handle {
        self.client.create(burn::tensor::Bytes::from_elems(words))
    }

    pub fn tensor<const D: usize>(&self, handle: Handle, shape: [usize; D]) -> Tensor<D> {
        let tensor = CubeTensor::new_contiguous(
            self.client.clone(),
            self.device.clone(),
            shape.into(),
            handle,
            DType::F32,
        );
        Tensor::from_primitive::<Cube>(tensor)
    }
}

/// The tensor with its elements row by row.
pub fn contiguous<const D: usize>(tensor: Tensor<D>) -> CubeTensor {
    into_contiguous(tensor.try_into_primitive::<Cube>().expect("the tensor is on the wgpu backend"))
}

pub fn handle_of<const D: usize>(tensor: Tensor<D>) -> Handle {
    contiguous(tensor).handle
}

/// A whole buffer of 32-bit words as a kernel's argument.
pub fn arg(handle: &Handle) -> BufferArg {
    // SAFETY: the length is the buffer's own.
    unsafe { BufferArg::from_raw_parts(handle.clone(), handle.size_in_used() as usize / 4) }
}

/// Workgroups of [`GROUP`] for one invocation an element, and perhaps some spare.
pub fn groups_for(elements: usize) -> CubeCount {
    let groups = elements.div_ceil(GROUP).max(1);
    let rows = groups.div_ceil(MAX_GROUPS);
    CubeCount::Static(groups.div_ceil(rows) as u32, rows as u32, 1)
}
