//! Output files and folders: atomic writes, locks, and folders that overwrite nothing.

use crate::error::{At, Result, fail};
use serde::{Serialize, de::DeserializeOwned};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// The version of every stored format: run folders, model files and comparisons.
pub const FORMAT: u32 = 1;

const LOCK: &str = ".lock";
const PARTIAL: &str = "partial";

/// Replaces `path` so that a reader, or a crash, sees the old file or the new one, never a part.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    // A fixed name, so that what a killed process left is reused and never piles up.
    let partial = path.with_added_extension(PARTIAL);
    let written = File::create(&partial).and_then(|mut file| {
        file.write_all(bytes.as_ref())?;
        file.sync_data()?;
        fs::rename(&partial, path)
    });
    if written.is_err() {
        let _ = fs::remove_file(&partial);
    }
    written.at(path)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value).at(path)? + "\n")
}

/// Writes `rows` as CSV under `header`, which is there even if they are none.
pub fn write_csv(
    path: &Path,
    header: &str,
    rows: impl IntoIterator<Item: Serialize>,
) -> Result<()> {
    let mut table = csv::WriterBuilder::new()
        .has_headers(false)
        .from_writer(format!("{header}\n").into_bytes());
    for row in rows {
        table.serialize(row).at(path)?;
    }
    write(path, table.into_inner().at(path)?)
}

pub fn require_known_format(format: u64, path: &Path) -> Result<()> {
    if format > FORMAT.into() {
        fail!(
            "{} has format {format}, newer than this gradrace reads ({FORMAT}); upgrade gradrace",
            path.display()
        );
    }
    Ok(())
}

/// Reads JSON that has a `format` field, refusing one from a later release.
pub fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Version {
        format: u64,
    }
    let json = fs::read(path).at(path)?;
    let damaged = |cause| format!("it is damaged ({cause})");
    let Version { format } = serde_json::from_slice(&json).map_err(damaged).at(path)?;
    require_known_format(format, path)?;
    serde_json::from_slice(&json).map_err(damaged).at(path)
}

/// Creates `parent/name`, or `parent/name-2` and so on if that is taken.
pub fn fresh_folder(parent: &Path, name: &str) -> Result<PathBuf> {
    fs::create_dir_all(parent).at(parent)?;
    fresh(parent, name, "", |path| fs::create_dir(path)).map(|(path, ())| path)
}

/// Calls `create` on `name`, `name-2` and so on, each with `ending`, until one was not there.
pub fn fresh<T>(
    parent: &Path,
    name: &str,
    ending: &str,
    create: impl Fn(&Path) -> io::Result<T>,
) -> Result<(PathBuf, T)> {
    let (mut path, mut attempt) = (parent.join(format!("{name}{ending}")), 1);
    loop {
        match create(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => attempt += 1,
            created => return created.at(&path).map(|created| (path, created)),
        }
        path = parent.join(format!("{name}-{attempt}{ending}"));
    }
}

/// Refuses a `folder` that holds anything but what a start cut short leaves behind.
pub fn require_vacant(folder: &Path) -> Result<()> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries.at(folder)?,
    };
    for entry in entries {
        let name = entry.at(folder)?.file_name();
        if name != LOCK && !name.to_string_lossy().ends_with(".json.partial") {
            fail!(
                "{} is not empty (it holds {}); give --out a new or empty folder",
                folder.display(),
                name.display()
            );
        }
    }
    Ok(())
}

/// Readies `folder` for drawn files with these `names`, and clears out an earlier set of them. That
/// set is known by `signature` in the first file; anyone else's file of such a name is refused.
pub fn clear_for(folder: &Path, names: &[&str], signature: &str) -> Result<()> {
    fs::create_dir_all(folder).at(folder)?;
    let is_ours =
        fs::read_to_string(folder.join(names[0])).is_ok_and(|text| text.contains(signature));
    for (index, path) in
        names.iter().map(|name| folder.join(name)).enumerate().filter(|(_, path)| path.exists())
    {
        if !is_ours {
            fail!(
                "{} would be replaced, and gradrace did not write it; give --out another folder",
                path.display()
            );
        }
        if index > 0 {
            fs::remove_file(&path).at(&path)?;
        }
    }
    Ok(())
}

/// Sole use of a folder, until dropped. The system releases it if the process is killed.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// `None` while another process has the folder.
    pub fn try_take(folder: &Path) -> Result<Option<Self>> {
        fs::create_dir_all(folder).at(folder)?;
        let file = File::create(folder.join(LOCK)).at(folder)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            taken => taken.at(folder).map(|()| Some(Self { _file: file })),
        }
    }

    pub fn take(folder: &Path) -> Result<Self> {
        match Self::try_take(folder)? {
            Some(lock) => Ok(lock),
            None => fail!(
                "{} is in use by another gradrace process; wait for it to end, or stop it",
                folder.display()
            ),
        }
    }
}
