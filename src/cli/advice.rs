//! The library's errors in the command's terms: with its flags, and a way out.

use gradrace::report::percent;
use gradrace::{DeviceError, Error, StoreError};
use std::process::ExitCode;

/// The ways to a GPU that wgpu does not see.
pub const NO_GPU: &str = if cfg!(target_os = "linux") {
    "install libvulkan1 and your GPU's Vulkan driver. In an NVIDIA container, start it with NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics too. In WSL2, install Mesa's dzn driver and set WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER=1. Or use --backend cpu"
} else {
    "update your GPU's driver, or use --backend cpu"
};

fn flag(setting: &str) -> String {
    format!("--{}", setting.replace('_', "-"))
}

/// Settings with their values, as they would be typed.
pub fn flags(settings: &[(&str, String)]) -> String {
    let words: Vec<_> =
        settings.iter().map(|(name, value)| format!("{} {value}", flag(name))).collect();
    words.join(" ")
}

pub fn message(error: &Error) -> String {
    let advice = match error {
        Error::Setting { name, problem } => return format!("{} {problem}", flag(name)),
        Error::Undecided { name: "label_column", .. } => {
            "say which is the label with --label-column first, last, NAME or NUMBER"
        }
        Error::Undecided { name: "model", .. } => {
            "then give the complete list of layers with --model"
        }
        Error::Undecided { name, .. } => return format!("{error}; say which with {}", flag(name)),
        Error::File { path, cause } if let Some(cause) = cause.downcast_ref() => {
            return format!("{}: {}", path.display(), message(cause));
        }
        Error::Unsettled { ways, .. } => {
            let line = |(settings, accuracy): &(Vec<_>, f64)| {
                format!("\n  {}  ({})", flags(settings), percent(*accuracy))
            };
            return format!(
                "{error}; give the flags that match how it was trained. These fit best:{}",
                ways.iter().map(line).collect::<String>()
            );
        }
        Error::Undescribed { open, .. } => {
            let open: Vec<_> = open.iter().map(|name| flag(name)).collect();
            return format!(
                "{error}; give {}, or name its training images with --trained-on",
                open.join(", ")
            );
        }

        Error::Unframed { .. } => {
            "name its training images with --trained-on, or scale the whole picture with --as-is"
        }
        Error::Labels(_) => "--first-label says which label its first output stands for",
        Error::Memory { .. } => {
            "make that layer smaller with --model or --hidden, or let the optimizer keep no square matrix for it, as with max_precondition_dim"
        }
        Error::Device(error) => for_device(error),
        Error::Store(error) => for_store(error),
        _ => "",
    };
    if advice.is_empty() { error.to_string() } else { format!("{error}; {advice}") }
}

fn for_device(error: &DeviceError) -> &'static str {
    match error {
        DeviceError::NoAdapter => NO_GPU,
        DeviceError::NoSuchAdapter(_) => "`gradrace devices` lists them",
        DeviceError::NoneAssigned { .. } => {
            "pick one of `gradrace devices` with --device, or use --backend cpu"
        }
        DeviceError::RuleChanges { .. } => "use --backend cpu, or --reference",
        DeviceError::CannotOpen { .. } => "try another --device, or --backend cpu",
        DeviceError::NotBuilt => "use --backend cpu",
        _ => "try a smaller --model, --hidden or --batch-size, or --backend cpu",
    }
}

fn for_store(error: &StoreError) -> &'static str {
    match error {
        StoreError::NewerFormat { .. } => "upgrade gradrace",
        StoreError::Damaged { path, .. } if path.ends_with("state.safetensors") => {
            "restore it, or start a new run from model.safetensors with --init"
        }
        StoreError::NotARun(_) => {
            "a comparison goes on with `gradrace compare --out` and its folder"
        }
        StoreError::NoResults(_) => "for the folders inside it, add /*",
        StoreError::HoldsRun(_) => "go on with it with --resume, or give --out a new folder",
        StoreError::HoldsComparison(_) | StoreError::NotOurs(_) => "give --out another folder",
        StoreError::NotEmpty { .. } => "give --out a new or empty folder",
        StoreError::InUse(_) => "wait for it to end, or stop it",
        StoreError::Conflict { .. } => "leave that flag out, or start anew with another --out",
        StoreError::Changed { .. } => "give the same files, or start anew with another --out",
        StoreError::DataMoved(_) => "say where it is now with --data or --test-data",
        StoreError::NoCheckpoint(_) => "start a new one from model.safetensors with --init",
        StoreError::PartOfComparison { .. } => "copy the run elsewhere to change that",
        _ => "",
    }
}

/// 2 for wrong usage, and 1 for a valid request that failed.
pub fn status(error: &Error) -> ExitCode {
    let is_usage = matches!(
        error,
        Error::Usage(_)
            | Error::Setting { .. }
            | Error::Optimizer(_)
            | Error::Memory { .. }
            | Error::Device(DeviceError::NoSuchAdapter(_) | DeviceError::LayerTooLarge { .. })
            | Error::Store(StoreError::PartOfComparison { .. })
    );
    ExitCode::from(if is_usage { 2 } else { 1 })
}
