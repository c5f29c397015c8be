//! Finds the files of a data set in a folder, by their names.

use crate::error::{At, Result, fail};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Enough for torchvision's `data/MNIST/raw` with Kaggle's extra folder.
const MAX_DEPTH: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Train,
    Test,
}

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
    pub fn from_name(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let words: Vec<&str> =
            name.split(['-', '_', '.', ' ']).filter(|word| *word != "gz").collect();
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        let is_array = has(&["ubyte", "int", "idx", "idx1", "idx2", "idx3", "npy", "npz"]);
        let holds = match *words.last()? {
            _ if name.starts_with('.') => return None,
            "md5" | "sha256" | "txt" | "zip" | "part" => return None,
            "csv" | "tsv" => Holds::Both,
            _ if is_array && has(&["images", "imgs"]) => Holds::Images,
            _ if is_array && has(&["labels"]) => Holds::Labels,
            "npz" => Holds::Both,
            _ => return None,
        };
        let part_word = words.iter().position(|word| ["train", "test", "t10k"].contains(word));
        let (part, prefix) = match part_word {
            Some(at) if words[at] == "train" => (Part::Train, words[..at].join("-")),
            Some(at) => (Part::Test, words[..at].join("-")),
            None if holds == Holds::Both => (Part::Train, name.clone()),
            None => return None,
        };
        // Kaggle wraps each file in a folder of the same name.
        let mut folder = path.parent()?;
        if Self::from_name(folder)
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
    pub fn with_siblings(&self) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        collect(&self.set.0, 1, &mut files)?;
        files.retain(|file| file.set == self.set);
        Ok(files)
    }
}

fn collect(folder: &Path, depth: usize, files: &mut Vec<DataFile>) -> Result<()> {
    let listed = Path::new(".").join(folder);
    let mut paths = Vec::new();
    for entry in listed.read_dir().at(folder)? {
        paths.push(folder.join(entry.at(folder)?.file_name()));
    }
    paths.sort();
    for path in paths {
        if !path.is_dir() {
            files.extend(DataFile::from_name(&path));
        } else if depth > 0 && path.read_dir().is_ok() && !path.join("run.json").exists() {
            collect(&path, depth - 1, files)?;
        }
    }
    Ok(())
}

/// The files of the one data set under `folder`.
pub fn in_folder(folder: &Path) -> Result<Vec<DataFile>> {
    let mut files = Vec::new();
    collect(folder, MAX_DEPTH, &mut files)?;
    // Beside files named for training or testing, a table such as `sample_submission.csv` is no data set.
    let is_stray = |file: &DataFile| {
        [".csv", ".tsv", ".csv.gz"].iter().any(|ending| file.set.1.ends_with(ending))
    };
    if !files.iter().all(is_stray) {
        files.retain(|file| !is_stray(file));
    }
    let sets: BTreeMap<_, _> =
        files.iter().map(|file| (&file.set, file.path.display().to_string())).collect();
    match sets.len() {
        1 => Ok(files),
        0 => fail!(
            "{} holds no data set; gradrace looks for files named like train-images-idx3-ubyte.gz, mnist_train.csv or mnist.npz",
            folder.display()
        ),
        count => fail!(
            "{} holds {count} data sets ({}); name the folder or a file of the one you want",
            folder.display(),
            sets.into_values().take(8).collect::<Vec<_>>().join(" and ")
        ),
    }
}
