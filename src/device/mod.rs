//! Where the arithmetic runs.

mod adapters;
mod backend;

mod failure;
#[cfg(feature = "wgpu")]
mod gpu;
mod hardware;

pub use adapters::{Adapter, AdapterKind, preferred};
pub use backend::{Arithmetic, Backend};

pub(crate) use failure::read_failure;
#[cfg(feature = "wgpu")]
pub(crate) use gpu::Gpu;
pub use hardware::Hardware;

/// The adapters, in the order that numbers them. None in a build without wgpu.
pub fn adapters() -> Vec<Adapter> {
    #[cfg(feature = "wgpu")]
    return gpu::list();
    #[cfg(not(feature = "wgpu"))]
    Vec::new()
}
