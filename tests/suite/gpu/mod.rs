//! The wgpu backend, on whatever adapter there is. In CI that is lavapipe.

mod command;
mod library;

use crate::support::skip;
use gradrace::device::Hardware;
use std::sync::LazyLock;

/// Held to WebGPU's guaranteed limits, so that a kernel which needs more fails here.
fn gpu() -> Option<&'static Hardware> {
    static GPU: LazyLock<gradrace::Result<Hardware>> = LazyLock::new(Hardware::wgpu_baseline);
    GPU.as_ref().inspect_err(|error| skip(&error.to_string())).ok()
}
