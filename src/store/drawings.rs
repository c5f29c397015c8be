//! Reports, tables and pictures, which can be drawn again and again into one folder. Only bytes
//! that gradrace wrote are ever replaced: the folder has a ledger of their hashes.

use super::format_1;
use super::names::{MANIFEST, RECORD};
use crate::error::{At, Result, StoreError};
use crate::files;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_128;

/// A line for each file ever drawn: its set, its hash and its name. It is the folder's lock too.
const LEDGER: &str = ".drawn";
/// Where files go that are probably ours, but from before there was a ledger.
const EARLIER: &str = "earlier";

/// A file's name and contents.
pub type Drawing = (String, Vec<u8>);

/// A file that was written under another name, since someone has made or edited one under its own.
#[derive(Clone, Debug)]
pub struct Diverted {
    /// The file that was kept.
    pub theirs: PathBuf,
    /// The file that was written.
    pub ours: PathBuf,
}

fn entry(set: &str, name: &str, bytes: &[u8]) -> String {
    format!("{set} {:032x} {name}", xxh3_128(bytes))
}

/// Writes `drawings` in place of the `set` that was last drawn into `folder`, after waiting for
/// anyone else who is drawing there.
pub fn draw(folder: &Path, set: &str, drawings: Vec<Drawing>) -> Result<Vec<Diverted>> {
    let ledger_path = folder.join(LEDGER);
    let is_new_to_us = ![LEDGER, RECORD, MANIFEST].iter().any(|name| folder.join(name).exists());
    let is_theirs = |name: &str| folder.join(name).exists() && !format_1::looks_drawn(folder, name);
    // The ledger comes before any file, so it is looked for again in case one has just been drawn.
    if is_new_to_us
        && let Some((name, _)) = drawings.iter().find(|(name, _)| is_theirs(name))
        && !drawings.iter().any(|(name, _)| format_1::looks_drawn(folder, name))
        && !ledger_path.exists()
    {
        return Err(StoreError::NotOurs(folder.join(name)).into());
    }

    fs::create_dir_all(folder).at(folder)?;
    let mut ledger =
        File::options().read(true).append(true).create(true).open(&ledger_path).at(&ledger_path)?;
    let mut known = Vec::new();
    ledger.lock().and_then(|()| ledger.read_to_end(&mut known)).at(&ledger_path)?;
    let known = String::from_utf8_lossy(&known);
    let known: Vec<&str> =
        known.lines().filter(|line| line.split(' ').next() == Some(set)).collect();
    let is_ours = |name: &str| {
        fs::read(folder.join(name)).is_ok_and(|bytes| known.contains(&&*entry(set, name, &bytes)))
    };

    let (mut placed, mut earlier, mut diverted) = (Vec::new(), Vec::new(), Vec::new());
    for (wanted, bytes) in drawings {
        let is_free = |name: &str| {
            !folder.join(name).exists()
                || is_ours(name)
                || fs::read(folder.join(name)).is_ok_and(|found| found == bytes)
        };
        let mut name = wanted.clone();
        if !is_free(&name) && known.is_empty() && format_1::looks_drawn(folder, &name) {
            earlier.push(name.clone());
        } else {
            while !is_free(&name) {
                let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
                name = format!("{stem}.new.{extension}");
            }
        }
        if name != wanted {
            diverted.push(Diverted { theirs: folder.join(wanted), ours: folder.join(&name) });
        }
        placed.push((name, bytes));
    }
    if !earlier.is_empty() {
        let aside = files::fresh_folder(folder, EARLIER)?;
        earlier
            .iter()
            .try_for_each(|name| fs::rename(folder.join(name), aside.join(name)).at(&aside))?;
    }

    // Entered first, so that after a crash both the old bytes and the new are known.
    let entries = placed.iter().map(|(name, bytes)| entry(set, name, bytes));
    let new: String =
        entries.filter(|line| !known.contains(&&**line)).map(|line| format!("\n{line}")).collect();
    ledger.write_all(new.as_bytes()).and_then(|()| files::sync(&ledger)).at(&ledger_path)?;
    for (name, bytes) in &placed {
        files::write(&folder.join(name), bytes)?;
    }
    let drawn_before = known.iter().filter_map(|line| line.splitn(3, ' ').nth(2));
    for name in drawn_before.filter(|name| Path::new(name).file_name() == Some(name.as_ref())) {
        let path = folder.join(name);
        files::partials(folder, &[name]).iter().for_each(|partial| _ = fs::remove_file(partial));
        if placed.iter().all(|(placed, _)| placed != name) && is_ours(name) {
            fs::remove_file(&path).at(&path)?;
        }
    }
    Ok(diverted)
}
