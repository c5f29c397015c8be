//! The crate's error type. A message names the thing, the cause and the way out.

use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request makes no sense, whatever the files hold.
    #[error("{0}")]
    Usage(String),
    /// The request is sound, but a file or a device let it down.
    #[error("{0}")]
    Failed(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Usage`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Error::Usage(format!($($message)*))) };
}

/// Returns [`Error::Failed`] with a formatted message.
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::Error::Failed(format!($($message)*))) };
}

pub(crate) use {fail, refuse};

/// Names the file that an error is about.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: std::fmt::Display> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Failed(format!("{}: {cause}", path.display())))
    }
}
