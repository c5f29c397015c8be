//! From a path to the images of each part of its data set.

use super::archive::Archive;
use super::array::Array;
use super::class_folders::{self, Convert};
use super::contents::Parts;
use super::discover::{self, DataFile, Holds};
use super::input::{Format, Input};
use super::pixels::stretch_bits;
use super::{
    Contents, Images, LabelColumn, Part, Preparation, Reading, Silhouette, idx, numpy, table,
};
use crate::error::{At, Result, fail};
use std::path::Path;

/// How to read data files.
#[derive(Clone, Copy, Default)]
pub struct Reader<'a> {
    /// Which column of a table has the labels.
    pub label_column: Option<&'a LabelColumn>,
    /// The version of the rules that files are read by.
    pub reading: Reading,
    /// The size for pictures in class folders, where it is not theirs to decide.
    pub size: Option<[usize; 2]>,
    /// What to do with such a picture of another size, in place of scaling all of it.
    pub convert: Option<Convert<'a>>,
    /// What was done to the training files, if these are not those.
    pub training: Preparation,
}

impl Reader<'_> {
    /// The images in the file at `path`; of a whole set, the test part if there is one, which is
    /// then named. They may lack labels.
    ///
    /// # Errors
    /// If `path` holds no data set, or a damaged one.
    pub fn for_scoring(&self, path: &Path) -> Result<(Contents, Option<Part>)> {
        self.first_of([Part::Test, Part::Validation, Part::Train], path)
    }

    /// As [`for_scoring`](Self::for_scoring), with the training part first.
    pub fn for_studying(&self, path: &Path) -> Result<(Contents, Option<Part>)> {
        self.first_of([Part::Train, Part::Validation, Part::Test], path)
    }

    /// As [`for_scoring`](Self::for_scoring), but a file is read without any labels file beside it.
    pub fn for_predicting(&self, path: &Path) -> Result<Contents> {
        if path.is_dir() {
            return Ok(self.for_scoring(path)?.0);
        }
        let parts = self.whole(Input::open(path)?, path)?;
        parts.into_iter().flatten().last().ok_or("it holds no images").at(path)
    }

    fn first_of(&self, order: [Part; 3], path: &Path) -> Result<(Contents, Option<Part>)> {
        let (mut parts, count) = self.read(path, Some(order))?;
        let take = |part: Part| Some((parts[part as usize].take()?, (count > 1).then_some(part)));
        order.into_iter().find_map(take).ok_or("it holds no images").at(path)
    }

    /// Every part of the set at `path`.
    pub(super) fn parts(&self, path: &Path) -> Result<Parts> {
        Ok(self.read(path, None)?.0)
    }

    /// The parts at `path`, and how many there are. With `order`, only its first may have been read.
    fn read(&self, path: &Path, order: Option<[Part; 3]>) -> Result<(Parts, usize)> {
        let parts = if path.is_dir() {
            let files = discover::in_folder(path, self.reading)?;
            let are_strays = files.iter().all(DataFile::is_stray);
            match discover::one_set(files, path).and_then(|files| self.set(&files)) {
                Err(error) if are_strays => return self.pictures(path, order)?.ok_or(error),
                parts => parts?,
            }
        } else {
            let input = Input::open(path)?;
            match DataFile::from_name(path, self.reading) {
                Some(file) if file.holds != Holds::Both => {
                    // To train on, a training file stands for its whole set.
                    let is_whole = order.is_none() || self.reading == Reading::First;
                    let mut files = file.with_siblings(self.reading)?;
                    files.retain(|other| {
                        other.part == file.part || (is_whole && file.part == Part::Train)
                    });
                    self.set(&files)?
                }
                _ => self.whole(input, path)?,
            }
        };
        let count = parts.iter().flatten().count();
        Ok((parts, count))
    }

    /// `None` if `folder` has no class folders.
    fn pictures(&self, folder: &Path, order: Option<[Part; 3]>) -> Result<Option<(Parts, usize)>> {
        let (found, mut parts, mut size) =
            (class_folders::find(folder, self.reading)?, Parts::default(), self.size);
        let there = order.unwrap_or(Part::ALL).into_iter();
        let there = there.filter_map(|part| Some((part, found[part as usize].as_ref()?)));
        for (part, classes) in there.take(if order.is_some() { 1 } else { 3 }) {
            let mut contents = classes.read(folder, size, self.convert)?;
            stretch_bits(&mut contents.images.pixels);
            size = Some(contents.images.size);
            parts[part as usize] = Some(contents);
        }
        let count = found.iter().flatten().count();
        Ok((count > 0).then_some((parts, count)))
    }

    /// Reads a file that needs no other.
    fn whole(&self, input: Input, path: &Path) -> Result<Parts> {
        let only = match input.format {
            Format::Zip if self.reading == Reading::First => {
                return Archive::open(path)?.parts(self.reading);
            }
            Format::Zip => {
                let parts = Archive::open(path)?.parts(self.reading)?;
                return Ok(parts.map(|part| part.map(|contents| self.settled(contents, path))));
            }
            Format::Text => table::read(input, path, self.label_column, self.reading)?,
            Format::Idx | Format::Npy => read_array(input, path)?.into_images(path)?,
        };
        Ok([Some(self.settled(only, path)), None, None])
    }

    fn set(&self, files: &[DataFile]) -> Result<Parts> {
        let mut parts = Parts::default();
        for part in Part::ALL {
            let copies =
                |holds| files.iter().filter(move |file| (file.part, file.holds) == (part, holds));
            match read_copies(copies(Holds::Both), |input, path| self.whole(input, path))? {
                Some(([only, None, None], _)) => parts[part as usize] = only,
                Some((own, _)) => {
                    parts.iter_mut().zip(own).for_each(|(part, own)| *part = own.or(part.take()));
                }
                None => {}
            }
            let labels = read_copies(copies(Holds::Labels), read_array)?;
            let (images, path) = match (read_copies(copies(Holds::Images), read_array)?, labels) {
                (Some((images, path)), Some((labels, labels_path))) => {
                    (labels.label(labels_path, images.into_images(path)?, path)?, path)
                }
                // As in Kaggle's contests, where the test images are to be predicted.
                (Some((images, path)), None)
                    if path.extension().is_some_and(|own| own == "npy") =>
                {
                    (images.into_images(path)?, path)
                }
                (Some((_, path)), None) => fail!("{} has no labels file beside it", path.display()),
                (None, Some((_, path))) => fail!("{} has no images file beside it", path.display()),
                (None, None) => continue,
            };
            parts[part as usize] = Some(self.settled(images, path));
        }
        Ok(parts)
    }

    /// What is done to the images of every kind of file, so that all kinds give the same run.
    fn settled(&self, mut contents: Contents, path: &Path) -> Contents {
        contents.share_scale(self.training);
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_sideways = if self.reading == Reading::First {
            name.starts_with("emnist")
        } else {
            stretch_bits(&mut contents.images.pixels);
            // EMNIST is published sideways, but people also save it under its name once turned.
            let mut words = name.split(|c: char| !c.is_alphabetic());
            words.any(|word| word.starts_with("emnist")) && !stand_upright(&contents.images)
        };
        if is_sideways {
            contents.images.transpose();
            contents
                .notes
                .push("its images were turned upright, as EMNIST's are stored sideways".into());
        }
        contents
    }
}

/// Whether handwritten characters are plainly taller than they are wide.
fn stand_upright(images: &Images) -> bool {
    let sample = images.sample(500);
    let lean = |index: usize| {
        let image = sample.image(index);
        let [height, width] =
            Silhouette::of(image, sample.size, super::Levels::of(image, sample.size)).sides;
        i32::from(height > width) - i32::from(height < width)
    };
    let lead: i32 = (0..sample.count()).map(lean).sum();
    f64::from(lead) > 2.0 * (sample.count() as f64).sqrt()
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
