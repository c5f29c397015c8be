//! Files that are written whole or not at all, and names that overwrite nothing.

use crate::error::{At, Result, StoreError};
use serde::{Serialize, de::DeserializeOwned};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// The version of every stored format: run folders, model files and comparisons.
pub const FORMAT: u32 = 3;

/// The extension of a file while it is written.
pub const PARTIAL: &str = "partial";

/// Replaces `path` so that a reader, or a crash, sees the old file or the new one, never a part.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let (parent, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default());
    let written = || {
        // A name of its own, since some clusters' locks do not reach from one node to another.
        let mut partial = tempfile::Builder::new()
            .prefix(&format!("{}.", name.display()))
            .suffix(&format!(".{PARTIAL}"))
            .make_in(parent, |path| File::create_new(path))?;
        partial.write_all(bytes.as_ref())?;
        sync(partial.as_file())?;
        fs::rename(partial.into_temp_path(), path)
    };
    written().at(path)
}

/// Creates `path` where no lock keeps other processes from doing the same. Any one's bytes will do.
pub fn write_once(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).at(parent)?;
    write(path, bytes).or_else(|error| if path.exists() { Ok(()) } else { Err(error) })
}

/// Hands the file's contents to the disk.
pub fn sync(file: &File) -> io::Result<()> {
    // There the standard library empties the whole drive's cache, which is slow and fails on network shares.
    #[cfg(target_vendor = "apple")]
    // SAFETY: the descriptor is open for as long as `file` is borrowed.
    return match unsafe { libc::fsync(std::os::fd::AsRawFd::as_raw_fd(file)) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    };
    #[cfg(not(target_vendor = "apple"))]
    file.sync_data()
}

/// Whether `path` is a write of one of `names` that was cut short, or is going on.
pub fn is_partial(path: &Path, names: &[&str]) -> bool {
    let own = path.file_name().unwrap_or_default().to_string_lossy();
    let is_of = |name: &&str| own.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'));
    path.extension() == Some(PARTIAL.as_ref()) && names.iter().any(is_of)
}

/// All such files in `folder`.
pub fn partials(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    Vec::from_iter(entries(folder).into_iter().flatten().filter(|path| is_partial(path, names)))
}

/// Indented, for people to read too.
pub fn json(value: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string_pretty(value).expect("what is stored has string keys") + "\n").into()
}

/// `rows` under `header`, which is there even if they are none.
pub fn csv(header: &str, rows: impl IntoIterator<Item: Serialize>) -> Vec<u8> {
    let mut table = csv::WriterBuilder::new()
        .has_headers(false)
        .from_writer(format!("{header}\n").into_bytes());
    for row in rows {
        table.serialize(row).expect("the rows are flat and of one length");
    }
    table.into_inner().expect("memory can be written to")
}

pub fn require_known_format(format: u64, path: &Path) -> Result<()> {
    if format > FORMAT.into() {
        return Err(StoreError::NewerFormat { path: path.into(), format }.into());
    }
    Ok(())
}

/// Names the file whose contents make no sense.
pub fn damaged<E: ToString>(path: &Path) -> impl Fn(E) -> StoreError {
    move |cause| StoreError::Damaged { path: path.into(), cause: cause.to_string() }
}

/// Reads JSON that has a `format` field, refusing one from a later release.
pub fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_versioned(&fs::read(path).at(path)?, path)
}

/// The same, for JSON that has been read from `path`.
pub fn parse_versioned<T: DeserializeOwned>(json: &[u8], path: &Path) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Version {
        format: u64,
    }
    let Version { format } = serde_json::from_slice(json).map_err(damaged(path))?;
    require_known_format(format, path)?;
    Ok(serde_json::from_slice(json).map_err(damaged(path))?)
}

/// What `folder` holds, in the order of the names. Nothing if it is not there.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.at(folder)?,
    };
    let mut paths =
        entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>().at(folder)?;
    paths.sort();
    Ok(paths)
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
