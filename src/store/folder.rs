//! Sole use of a run's or a comparison's folder.

use super::names::{LOCK, LOCKED, MANIFEST, RECORD, RUNS};
use crate::error::{At, Result, StoreError};
use crate::files;
use same_file::Handle;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

/// A folder that this process has to itself, until dropped. The system releases it if the process
/// is killed.
pub struct Folder {
    path: PathBuf,
    lock: Handle,
}

impl Folder {
    /// Creates the folder if need be, and clears out what a killed process was writing. `None` while
    /// another process has it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        fs::create_dir_all(path).at(path)?;
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path.join(LOCK))
            .at(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            taken => taken.at(path)?,
        }
        for partial in files::partials(path, &LOCKED) {
            fs::remove_file(&partial).at(&partial)?;
        }
        Ok(Some(Self { path: path.into(), lock: Handle::from_file(file).at(path)? }))
    }

    pub fn take(path: &Path) -> Result<Self> {
        Ok(Self::try_take(path)?.ok_or_else(|| StoreError::InUse(path.into()))?)
    }

    /// The folder's path, if that still leads to it. A lock holds a folder and not its name, which
    /// someone else may have taken since.
    pub fn path(&self) -> Result<&Path> {
        if Handle::from_path(self.path.join(LOCK)).is_ok_and(|found| found == self.lock) {
            Ok(&self.path)
        } else {
            Err(StoreError::Gone(self.path.clone()).into())
        }
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        files::write(&self.path()?.join(name), bytes)
    }
}

/// Refuses a `folder` that holds anything but what a start cut short leaves behind.
pub fn require_vacant(folder: &Path) -> Result<()> {
    let mut entries = files::entries(folder)?;
    entries.retain(|path| !files::is_partial(path, &[RECORD, MANIFEST]));
    match entries.iter().filter_map(|path| path.file_name()).find(|name| *name != LOCK) {
        Some(name) => {
            Err(StoreError::NotEmpty { folder: folder.into(), holds: name.into() }.into())
        }
        None => Ok(()),
    }
}

/// The comparison that the run in `folder` belongs to, by whatever path that is named.
pub fn comparison_around(folder: &Path) -> Option<PathBuf> {
    let folder = folder.canonicalize().or_else(|_| std::path::absolute(folder)).ok()?;
    let comparison = folder.parent().filter(|parent| parent.ends_with(RUNS))?.parent()?;
    comparison.join(MANIFEST).exists().then(|| comparison.into())
}
