//! Finds the files of a data set in a folder, by their names.

use super::archive::{IMAGE_NAMES, LABEL_NAMES};
use super::{Part, Reading};
use crate::error::{At, Result, fail};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Enough for torchvision's `data/MNIST/raw` with Kaggle's extra folder.
const MAX_DEPTH: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Images,
    Labels,
    /// A table or an archive.
    Both,
}

#[derive(Clone)]
pub struct DataFile {
    pub path: PathBuf,
    pub part: Part,
    pub holds: Holds,
    /// The same for all files of one data set: its folder, its name, and whether it is in one piece.
    set: (PathBuf, String, bool),
}

impl DataFile {
    pub fn from_name(path: &Path, reading: Reading) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let words: Vec<&str> =
            name.split(['-', '_', '.', ' ']).filter(|word| *word != "gz").collect();
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        let is_array = has(&["ubyte", "int", "idx", "idx1", "idx2", "idx3", "npy", "npz"]);
        // An .npy holds one array, so it can be named as an archive's arrays are.
        let is_npy = reading != Reading::First && words.last() == Some(&"npy");
        let holds = match *words.last()? {
            _ if name.starts_with('.') => return None,
            "md5" | "sha256" | "txt" | "zip" | "part" => return None,
            "csv" | "tsv" => Holds::Both,
            _ if is_array && has(&["images", "imgs"]) => Holds::Images,
            _ if (is_array && has(&["labels"])) || (is_npy && has(&LABEL_NAMES)) => Holds::Labels,
            _ if is_npy && has(&IMAGE_NAMES) => Holds::Images,
            _ if is_npy && has_labels_beside(path) => Holds::Images,
            "npz" => Holds::Both,
            _ => return None,
        };
        let is_known = |word| reading != Reading::First || ["train", "test", "t10k"].contains(word);
        let named = words.iter().enumerate().filter(|(_, word)| is_known(*word));
        // `train_val.csv` and `dev_train.csv` are both for training.
        let named = named
            .filter_map(|(at, word)| Some((Part::of_word(word)?, at)))
            .min_by_key(|&(part, _)| part == Part::Validation);
        let set_name = |end: usize| {
            let says_what =
                |word| is_npy && (IMAGE_NAMES.contains(word) || LABEL_NAMES.contains(word));
            words[..end]
                .iter()
                .filter(|word| !says_what(*word))
                .copied()
                .collect::<Vec<_>>()
                .join("-")
        };
        let (part, prefix) = match named {
            Some((part, at)) => (part, set_name(at)),
            None if holds == Holds::Both => (Part::Train, name.clone()),
            None if is_npy => (Part::Train, set_name(words.len() - 1)),
            None => return None,
        };
        // Kaggle wraps each file in a folder of the same name.
        let mut folder = path.parent()?;
        if Self::from_name(folder, reading)
            .is_some_and(|wrapper| (wrapper.part, wrapper.holds) == (part, holds))
        {
            folder = folder.parent()?;
        }
        Some(Self {
            path: path.to_owned(),
            part,
            holds,
            set: (folder.to_owned(), prefix, holds == Holds::Both),
        })
    }

    /// The files of this one's data set, itself included.
    pub fn with_siblings(&self, reading: Reading) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        collect(&self.set.0, 1, reading, &mut files)?;
        files.retain(|file| file.set == self.set);
        Ok(files)
    }

    /// Whether it is a table that is named for no part, as `sample_submission.csv` is.
    pub fn is_stray(&self) -> bool {
        [".csv", ".tsv", ".csv.gz"].iter().any(|ending| self.set.1.ends_with(ending))
    }
}

/// As `NAME.npy` has in `NAME_target.npy`.
fn has_labels_beside(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_there = |word: &&str| {
        ["_", "-"]
            .iter()
            .any(|joint| path.with_file_name(format!("{stem}{joint}{word}.npy")).exists())
    };
    LABEL_NAMES.iter().any(is_there)
}

/// What is in `folder`, by name.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in Path::new(".").join(folder).read_dir().at(folder)? {
        paths.push(folder.join(entry.at(folder)?.file_name()));
    }
    paths.sort();
    Ok(paths)
}

fn collect(folder: &Path, depth: usize, reading: Reading, files: &mut Vec<DataFile>) -> Result<()> {
    for path in entries(folder)? {
        if !path.is_dir() {
            files.extend(DataFile::from_name(&path, reading));
        } else if depth > 0 && path.read_dir().is_ok() && !path.join("run.json").exists() {
            collect(&path, depth - 1, reading, files)?;
        }
    }
    Ok(())
}

/// Every data file under `folder`.
pub fn in_folder(folder: &Path, reading: Reading) -> Result<Vec<DataFile>> {
    let mut files = Vec::new();
    collect(folder, MAX_DEPTH, reading, &mut files)?;
    Ok(files)
}

/// Of the `files` under `folder`, those of its one data set.
pub fn one_set(mut files: Vec<DataFile>, folder: &Path) -> Result<Vec<DataFile>> {
    // Beside files named for training or testing, strays and lone validation files are no data set.
    let is_main = |file: &&DataFile| !file.is_stray() && file.part != Part::Validation;
    let main: Vec<_> = files.iter().filter(is_main).map(|file| file.set.clone()).collect();
    files.retain(|file| main.is_empty() || main.contains(&file.set));
    let sets: BTreeMap<_, _> =
        files.iter().map(|file| (&file.set, file.path.display().to_string())).collect();
    match sets.len() {
        1 => Ok(files),
        0 => fail!(
            "{} holds no data set; gradrace looks for files named like train-images-idx3-ubyte.gz, mnist_train.csv or mnist.npz, and for a folder of pictures for each class",
            folder.display()
        ),
        count => fail!(
            "{} holds {count} data sets ({}); name the folder or a file of the one you want",
            folder.display(),
            sets.into_values().take(8).collect::<Vec<_>>().join(" and ")
        ),
    }
}
