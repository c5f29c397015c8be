//! The adapters, and which of them a job takes.

use crate::error::DeviceError;
use serde::Serialize;

/// Names an adapter by its number, without asking that a GPU be used.
const OWN_VARIABLE: &str = "GRADRACE_DEVICE";
/// Slurm and others give a job its GPUs by this, and Vulkan ignores it.
const CUDA_VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AdapterKind {
    /// A GPU with its own memory.
    Discrete,
    /// A GPU that shares the CPU's memory.
    Integrated,
    /// A GPU of a virtual machine, or of an unknown kind.
    Virtual,
    /// The CPU posing as a GPU, many times slower than the CPU backend.
    Software,
}

/// A GPU as one graphics API offers it.
#[derive(Clone, Debug, Serialize)]
pub struct Adapter {
    /// As its driver gives it.
    pub name: String,
    /// Such as `Vulkan` or `Metal`.
    pub api: String,
    /// What sort of device it is.
    pub kind: AdapterKind,
    /// On the PCI bus, as in `0000:3b:00.0`. It is empty if the driver does not say.
    pub address: String,
    #[serde(skip)]
    pub(super) is_nvidia: bool,
}

impl std::fmt::Display for Adapter {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}, {}, ", self.name, self.api)?;
        self.kind.serialize(f)
    }
}

/// The adapter that wgpu opens when none is named: the one that `GRADRACE_DEVICE` or
/// `CUDA_VISIBLE_DEVICES` gives this job, or else the first of the best kind.
pub fn preferred(adapters: &[Adapter]) -> Result<usize, DeviceError> {
    let variable =
        |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    let information = |gpu: &Adapter| {
        std::fs::read_to_string(format!("/proc/driver/nvidia/gpus/{}/information", gpu.address))
            .ok()
    };
    preferred_given(adapters, variable, information)
}

/// `information` is what NVIDIA's driver says of a GPU, which has its UUID.
fn preferred_given(
    adapters: &[Adapter],
    variable: impl Fn(&str) -> Option<String>,
    information: impl Fn(&Adapter) -> Option<String>,
) -> Result<usize, DeviceError> {
    let none = if cfg!(feature = "wgpu") { DeviceError::NoAdapter } else { DeviceError::NotBuilt };
    let all = 0..adapters.len();
    let best = all.clone().min_by_key(|&index| adapters[index].kind).ok_or(none)?;
    if let Some(value) = variable(OWN_VARIABLE).filter(|value| !value.is_empty()) {
        let named = value.parse().ok().filter(|index| all.contains(index));
        return named.ok_or(DeviceError::NoneAssigned { variable: OWN_VARIABLE, value });
    }
    let mut gpus: Vec<usize> = all.filter(|&index| adapters[index].is_nvidia).collect();
    let (Some(value), Some(&first)) = (variable(CUDA_VARIABLE), gpus.first()) else {
        return Ok(best);
    };
    // CUDA numbers like GPUs by their addresses, and Windows lists each GPU for two APIs.
    gpus.retain(|&index| adapters[index].api == adapters[first].api);
    gpus.sort_by_key(|&index| &adapters[index].address);
    let wanted = value.split(',').next().unwrap_or_default().trim();
    let has_uuid =
        |&&index: &&usize| information(&adapters[index]).is_some_and(|text| text.contains(wanted));
    let named = match wanted.parse::<usize>() {
        Ok(number) => gpus.get(number),
        Err(_) if !wanted.starts_with("GPU-") => None,
        Err(_) if gpus.len() == 1 && information(&adapters[first]).is_none() => gpus.first(),
        Err(_) => gpus.iter().find(has_uuid),
    };
    named.copied().ok_or(DeviceError::NoneAssigned { variable: CUDA_VARIABLE, value })
}

#[cfg(test)]
mod tests {
    use super::{AdapterKind::*, *};

    /// Those with an address are NVIDIA's, and have it as their UUID.
    fn taken(adapters: &[(AdapterKind, &str)], variables: &[(&str, &str)]) -> Option<usize> {
        let adapter = |&(kind, address): &(_, &str)| Adapter {
            name: String::new(),
            api: String::new(),
            kind,
            address: address.into(),
            is_nvidia: !address.is_empty(),
        };
        let variable = |name: &str| Some(variables.iter().find(|(set, _)| *set == name)?.1.into());
        let information = |gpu: &Adapter| Some(format!("GPU UUID: \t GPU-{}\n", gpu.address));
        preferred_given(&Vec::from_iter(adapters.iter().map(adapter)), variable, information).ok()
    }

    const NODE: [(AdapterKind, &str); 4] =
        [(Software, ""), (Integrated, ""), (Discrete, "b1ff"), (Discrete, "3bff")];

    #[test]
    fn the_first_of_the_best_kind_is_taken() {
        assert_eq!(
            [4, 2, 1, 0].map(|count| taken(&NODE[..count], &[])),
            [Some(2), Some(1), Some(0), None]
        );
    }

    #[test]
    fn a_job_keeps_to_the_gpu_that_its_scheduler_gave_it() {
        let given = |value| taken(&NODE, &[(CUDA_VARIABLE, value)]);
        assert_eq!(["0", "1", "1,0", "GPU-3b"].map(given), [3, 2, 2, 3].map(Some));
        assert_eq!(["", "-1", "2", "GPU-77", "NoDevFiles"].map(given), [None; 5]);
        assert_eq!(taken(&NODE[..2], &[(CUDA_VARIABLE, "")]), Some(1));
    }

    #[test]
    fn our_own_variable_comes_first() {
        let given = |value| taken(&NODE, &[(OWN_VARIABLE, value), (CUDA_VARIABLE, "0")]);
        assert_eq!(["1", "", "4", "first"].map(given), [Some(1), Some(3), None, None]);
    }
}
