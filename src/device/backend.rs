//! What a run's arithmetic is done by.

use serde::{Deserialize, Serialize};

/// One of burn's backends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// burn-flex, with the fused CPU kernels.
    Cpu,
    /// burn-ndarray, with plain tensor operations.
    Ndarray,
    /// A GPU, through Vulkan, Metal or DX12.
    Wgpu,
}

crate::text::named_by_serde!(Backend);

/// What a run's sums are made with. Two of them agree only to rounding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arithmetic {
    /// The backend.
    pub backend: Backend,
    /// Whether it keeps to burn's plain tensor operations.
    pub reference: bool,
}

impl Arithmetic {
    /// The command's words that choose it.
    pub fn arguments(self) -> Vec<String> {
        let backend = ["--backend".into(), self.backend.to_string()];
        backend.into_iter().chain(self.reference.then(|| "--reference".into())).collect()
    }
}

impl std::fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let plain = if self.reference { " with plain tensor operations" } else { "" };
        write!(f, "{}{plain}", self.backend)
    }
}
