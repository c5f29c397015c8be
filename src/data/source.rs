//! From a path, or none for the embedded MNIST, to images.

use super::array::Array;
use super::discover::{self, DataFile, Holds, Part};
use super::input::{Format, Input};
use super::numpy::{self, Archive};
use super::{Data, Images, LabelColumn, idx, table};
use crate::error::{At, Result, fail};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const MNIST_TRAIN: [&[u8]; 2] = [
    include_bytes!("../../data/train-images-idx3-ubyte.gz"),
    include_bytes!("../../data/train-labels-idx1-ubyte.gz"),
];
const MNIST_TEST: [&[u8]; 2] = [
    include_bytes!("../../data/t10k-images-idx3-ubyte.gz"),
    include_bytes!("../../data/t10k-labels-idx1-ubyte.gz"),
];

/// Where a run's images come from. The default is the embedded MNIST.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub data: Option<PathBuf>,
    /// Takes the place of any test set that `data` has.
    pub test_data: Option<PathBuf>,
    pub label_column: Option<LabelColumn>,
}

impl Source {
    pub fn load(&self) -> Result<Data> {
        let label = self.label_column.as_ref();
        let (train, own_test) = match &self.data {
            None => {
                let (train, test) = rayon::join(|| embedded(MNIST_TRAIN), || embedded(MNIST_TEST));
                (train?, Some(test?))
            }
            Some(path) => match read_parts(path, label)? {
                // Kaggle's test.csv has no labels, so it is no test set.
                [Some(train), test] => (labelled(train, path)?, test.filter(Images::is_labelled)),
                [None, Some(only)] if !path.is_dir() => (labelled(only, path)?, None),
                [None, _] => fail!("{} holds a test set but no training set", path.display()),
            },
        };
        let test = match &self.test_data {
            Some(path) => Some(labelled(read_for_scoring(Some(path), label)?, path)?),
            None => own_test,
        };
        let data = Data::new(train, test);
        match self.test_data.as_ref().or(self.data.as_ref()) {
            Some(path) => data.at(path),
            None => data,
        }
    }
}

/// The test images at `path`, or its only images; with no path, MNIST's test set. They may lack labels.
pub fn read_for_scoring(path: Option<&Path>, label: Option<&LabelColumn>) -> Result<Images> {
    let Some(path) = path else { return embedded(MNIST_TEST) };
    let [train, test] = read_parts(path, label)?;
    test.or(train).ok_or("it holds no images").at(path)
}

pub(crate) fn labelled(images: Images, path: &Path) -> Result<Images> {
    if !images.is_labelled() {
        fail!(
            "{} has no label column, so it cannot be trained on or scored; `gradrace predict` can read it",
            path.display()
        );
    }
    Ok(images)
}

fn embedded(files: [&'static [u8]; 2]) -> Result<Images> {
    let name = Path::new("the embedded MNIST");
    let [images, labels] = files.map(|file| read_array(Input::new(file, name)?, name));
    labels?.label(name, images?.into_images(name)?, name)
}

/// The training images and the test images at `path`.
fn read_parts(path: &Path, label: Option<&LabelColumn>) -> Result<[Option<Images>; 2]> {
    if path.is_dir() {
        return read_set(&discover::in_folder(path)?, label);
    }
    let input = Input::open(path)?;
    match DataFile::from_name(path) {
        Some(file) if file.holds != Holds::Both => {
            let mut files = file.with_siblings()?;
            files.retain(|other| file.part == Part::Train || other.part == Part::Test);
            read_set(&files, label)
        }
        _ => read_whole(input, path, label),
    }
}

/// Reads a file that needs no other.
fn read_whole(
    input: Input,
    path: &Path,
    label: Option<&LabelColumn>,
) -> Result<[Option<Images>; 2]> {
    let images = match input.format {
        Format::Zip => return Archive::open(path)?.parts(),
        Format::Text => table::read(input, path, label)?,
        Format::Idx | Format::Npy => read_array(input, path)?.into_images(path)?,
    };
    Ok([Some(upright(images, path)), None])
}

fn read_set(files: &[DataFile], label: Option<&LabelColumn>) -> Result<[Option<Images>; 2]> {
    let mut parts = [None, None];
    for part in [Part::Train, Part::Test] {
        let copies =
            |holds| files.iter().filter(move |file| (file.part, file.holds) == (part, holds));
        let whole = read_copies(copies(Holds::Both), |input, path| read_whole(input, path, label))?;
        match whole {
            Some(([train, Some(test)], _)) => parts = [train.or(parts[0].take()), Some(test)],
            Some(([only, None], _)) => parts[part as usize] = only,
            None => {}
        }
        match (
            read_copies(copies(Holds::Images), read_array)?,
            read_copies(copies(Holds::Labels), read_array)?,
        ) {
            (Some((images, images_path)), Some((labels, labels_path))) => {
                let images = upright(images.into_images(images_path)?, images_path);
                parts[part as usize] = Some(labels.label(labels_path, images, images_path)?);
            }
            (Some((_, path)), None) => fail!("{} has no labels file beside it", path.display()),
            (None, Some((_, path))) => fail!("{} has no images file beside it", path.display()),
            (None, None) => {}
        }
    }
    Ok(parts)
}

/// Reads a file that may be there twice, packed and unpacked. The copies must agree.
fn read_copies<'a, T: PartialEq>(
    mut copies: impl Iterator<Item = &'a DataFile>,
    read: impl Fn(Input, &Path) -> Result<T>,
) -> Result<Option<(T, &'a Path)>> {
    let Some(DataFile { path, .. }) = copies.next() else { return Ok(None) };
    let contents = read(Input::open(path)?, path)?;
    for DataFile { path: other, .. } in copies {
        if read(Input::open(other)?, other)? != contents {
            fail!(
                "{} and {} are from two data sets; keep one of them",
                path.display(),
                other.display()
            );
        }
    }
    Ok(Some((contents, path)))
}

fn read_array(input: Input, path: &Path) -> Result<Array> {
    match input.format {
        Format::Idx => idx::read(input.reader).at(path),
        Format::Npy => numpy::read_npy(input.reader).at(path),
        Format::Zip => Archive::open(path)?.only_array(),
        Format::Text => fail!("{} is not an IDX file, though it is named like one", path.display()),
    }
}

/// EMNIST stores its images transposed, and only the file's name tells.
fn upright(mut images: Images, path: &Path) -> Images {
    if path
        .file_name()
        .is_some_and(|name| name.to_string_lossy().to_lowercase().starts_with("emnist"))
    {
        images.transpose();
    }
    images
}
