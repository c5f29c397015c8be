//! The crate's error type. A message names the thing and the cause. The way out depends on who is
//! calling, so the command adds its own advice, with its flags.

use std::path::{Path, PathBuf};

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum Error {
    /// A setting has a value that cannot be used. `name` is its field's.
    #[error("{name} {problem}")]
    Setting { name: &'static str, problem: String },
    /// The input can be read in more than one way, and the setting `name` would decide.
    #[error("{}: {problem}", path.display())]
    Undecided { path: PathBuf, problem: String, name: &'static str },
    /// A model file does not describe itself, and no images at hand show the settings that are `open`.
    #[error("{} has no settings in it, and none of the usual ones work on the images that gradrace has", path.display())]
    Undescribed { path: PathBuf, open: Vec<&'static str> },
    /// A model file does not describe itself, and no one way to use it is plainly right. `ways` has
    /// the likeliest: each one's settings and values, and its accuracy on the `images`.
    #[error("{} has no settings in it, and {images} does not show which ones it was trained with", path.display())]
    Unsettled { path: PathBuf, images: String, ways: Vec<(Vec<(&'static str, String)>, f64)> },

    /// A picture has another `size` than a model's, and nothing is known of the training images.
    #[error("the model takes images of {}×{}, and does not say how large the objects in them are, or where", size[1], size[0])]
    Unframed { size: [usize; 2] },
    /// Images have labels that a model which does not describe itself is not known to have.
    #[error("{0}")]
    Labels(String),
    /// The request makes no sense, whatever the files hold.
    #[error("{0}")]
    Usage(String),
    /// A spec, a rule file, a schedule or a function cannot be used.
    #[error(transparent)]
    Optimizer(#[from] gradrace_optim::Error),
    /// A file cannot be read or written, or does not hold what it should.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: Box<dyn std::error::Error + Send + Sync> },
    /// Images, labels and models that do not fit their purpose or each other.
    #[error("{0}")]
    Failed(String),
    #[error("a model of {weights} weights needs about {:.1} GB of memory to train, more than is free; {layer} needs the most", *bytes as f64 / 1e9)]
    Memory { weights: u64, bytes: u64, layer: String },
    #[error("cannot start threads: {0}")]
    Threads(rayon::ThreadPoolBuildError),
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Why a backend cannot do the work.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum DeviceError {
    #[error("this gradrace was built without the wgpu feature")]
    NotBuilt,
    #[error("wgpu found no adapter")]
    NoAdapter,
    #[error("there is no device {0}")]
    NoSuchAdapter(usize),
    #[error("{variable} is `{value}`, which names no GPU here")]
    NoneAssigned { variable: &'static str, value: String },
    #[error("{device} cannot be opened ({cause})")]
    CannotOpen { device: String, cause: String },
    #[error("{layer} is larger than the {mebibytes} MiB that {device} can bind")]
    LayerTooLarge { layer: String, device: String, mebibytes: usize },
    #[error(
        "the rule does other operations at step {step} than at its first, which a GPU's kernels cannot follow"
    )]
    RuleChanges { step: usize },
    #[error("the GPU ran out of memory")]
    OutOfMemory,
    #[error("the GPU ran out of memory or was lost ({0})")]
    Lost(String),
}

/// Why a folder cannot be used as asked. Nothing in it has been lost.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum StoreError {
    #[error("{} has format {format}, newer than this gradrace reads", path.display())]
    NewerFormat { path: PathBuf, format: u64 },
    #[error("{}: it is damaged ({cause})", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{} is not a run folder: it has no run.json", .0.display())]
    NotARun(PathBuf),
    #[error("{} is not a run or a comparison: it has no run.json or compare.json", .0.display())]
    NoResults(PathBuf),
    #[error("{} already holds a run", .0.display())]
    HoldsRun(PathBuf),
    #[error("{} holds a comparison, whose report this would replace", .0.display())]
    HoldsComparison(PathBuf),
    #[error("{} is not empty (it holds {})", folder.display(), holds.display())]
    NotEmpty { folder: PathBuf, holds: PathBuf },
    #[error("{} would be replaced, and gradrace did not write it", .0.display())]
    NotOurs(PathBuf),
    #[error("{} is in use by another gradrace process", .0.display())]
    InUse(PathBuf),
    #[error("{} was moved or removed while this process was using it, so nothing more is written there", .0.display())]
    Gone(PathBuf),
    #[error("{} has {} {had}, which conflicts with {asked}", folder.display(), name.replace('_', "-"))]
    Conflict { folder: PathBuf, name: String, had: String, asked: String },
    /// `name` is `data`, `init`, or a rule file's.
    #[error("the contents of {name} have changed since {} began", folder.display())]
    Changed { folder: PathBuf, name: String },
    #[error("the data is no longer where it was recorded ({0})")]
    DataMoved(Box<Error>),
    #[error("{} is missing, so the run cannot go on", .0.display())]
    NoCheckpoint(PathBuf),
    #[error("{} is part of a comparison, so its {name} cannot change", folder.display())]
    PartOfComparison { folder: PathBuf, name: &'static str },
}

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Setting`] if it starts with `name:`, and otherwise [`Error::Usage`].
macro_rules! refuse {
    ($name:ident: $($problem:tt)*) => {
        return Err($crate::Error::Setting { name: stringify!($name), problem: format!($($problem)*) })
    };
    ($($message:tt)*) => { return Err($crate::Error::Usage(format!($($message)*))) };
}

/// Returns [`Error::Failed`] with a formatted message.
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::Error::Failed(format!($($message)*))) };
}

pub(crate) use {fail, refuse};

/// Names the file that an error is about.
pub trait At<T> {
    /// Turns any error into [`Error::File`].
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Box<dyn std::error::Error + Send + Sync>>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::File { path: path.into(), cause: cause.into() })
    }
}
