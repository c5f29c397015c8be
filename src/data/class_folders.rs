//! A folder of pictures for each class, as torchvision's `ImageFolder` takes them.

use super::array::checked_len;
use super::picture_file::{
    grey, is_named_as_picture, is_named_as_pnm, is_picture, resized, size_of,
};
use super::pixels::reserve;
use super::{Contents, Images, Part, Preparation, Reading};
use crate::error::{At, Result, fail};
use crate::files::entries;
use image::GrayImage;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

/// Folders within folders that are looked into.
const MAX_DEPTH: usize = 4;
/// Larger pictures are scaled down, and so are those that have no size in common.
const MAX_AREA: usize = 256 * 256;
const USUAL_SIZE: [usize; 2] = [28, 28];
/// Pictures whose size is looked at, and pictures decoded at one time.
const BATCH: usize = 256;

/// Brings a picture to the size and form of other images, if it can.
pub type Convert<'a> = &'a (dyn Fn(&GrayImage) -> Option<GrayImage> + Sync);

/// Each class's name and its pictures, in the order of the names.
pub struct ClassFolders(Vec<(String, Vec<PathBuf>)>);

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, " ")
}

/// The folders and the pictures in `folder`, less what is hidden.
fn list(folder: &Path, reading: Reading) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let is_shown = |path: &PathBuf| !name_of(path).starts_with('.') && name_of(path) != "__MACOSX";
    let (folders, mut files): (Vec<_>, Vec<_>) =
        entries(folder)?.into_iter().filter(is_shown).partition(|path| path.is_dir());
    files.retain(|path| is_named_as_picture(path) || is_picture(path));
    files.retain(|path| reading >= Reading::Third || !is_named_as_pnm(path));
    Ok((folders, files))
}

fn pictures_under(folder: &Path, depth: usize, reading: Reading) -> Result<Vec<PathBuf>> {
    let (folders, mut pictures) = list(folder, reading)?;
    for folder in folders.iter().filter(|_| depth > 0) {
        pictures.extend(pictures_under(folder, depth - 1, reading)?);
    }
    Ok(pictures)
}

/// The class folders of each [`Part`] under `folder`. With no folders for parts, all is training.
pub fn find(folder: &Path, reading: Reading) -> Result<[Option<ClassFolders>; 3]> {
    find_within(folder, MAX_DEPTH, reading)
}

fn find_within(folder: &Path, depth: usize, reading: Reading) -> Result<[Option<ClassFolders>; 3]> {
    let mut parts = [None, None, None];
    let (folders, _) = list(folder, reading)?;
    let mut others = folders.clone();
    if let [wrapper] = &folders[..]
        && depth > 0
        && Part::in_name(&name_of(wrapper)).0.is_none()
        && list(wrapper, reading)?.1.is_empty()
    {
        return find_within(wrapper, depth - 1, reading);
    }
    // A class may be called `train` too, but then it holds pictures and not folders of them.
    for folder in folders.iter().filter(|_| depth > 0) {
        if let (Some(part), _) = Part::in_name(&name_of(folder))
            && let Some(classes) =
                find_within(folder, depth - 1, reading)?.into_iter().flatten().next()
        {
            others.retain(|other| other != folder);
            if parts[part as usize].replace(classes).is_some() {
                fail!("{} is a second folder of {part} images; keep one of them", folder.display());
            }
        }
    }
    // The training classes may stand beside the folders of other parts.
    if parts[0].is_none() && (reading >= Reading::Third || others == folders) {
        let mut classes = Vec::new();
        for folder in &others {
            classes.push((folder.clone(), pictures_under(folder, depth, reading)?));
        }
        classes.retain(|(_, pictures)| !pictures.is_empty());
        if reading >= Reading::Third {
            require_one_level(&classes)?;
        }
        let classes =
            Vec::from_iter(classes.into_iter().map(|(folder, own)| (name_of(&folder), own)));
        // `train` and `test` alone are parts whose labels are somewhere else.
        let is_class = |(name, _): &(String, _)| Part::of_word(&name.to_lowercase()).is_none();
        parts[0] = classes.iter().any(is_class).then_some(ClassFolders(classes));
    }
    Ok(parts)
}

/// Refuses a class whose pictures are all in several folders that may be the real classes. They are
/// only groups within it if every class has such folders, under names of its own.
fn require_one_level(classes: &[(PathBuf, Vec<PathBuf>)]) -> Result<()> {
    let inner = |(folder, pictures): &(PathBuf, Vec<PathBuf>)| {
        let name = |path: &PathBuf| {
            Some(path.parent()?.strip_prefix(folder).ok()?.iter().next()?.to_owned())
        };
        pictures.iter().map(name).collect::<Option<HashSet<_>>>().unwrap_or_default()
    };
    let inner = Vec::from_iter(classes.iter().map(inner));
    let Some(place) = inner.iter().position(|names| names.len() > 1) else { return Ok(()) };
    let are_own = HashSet::<_>::from_iter(inner.iter().flatten()).len()
        == inner.iter().map(HashSet::len).sum::<usize>();
    if classes.len() > 1 && are_own && inner.iter().all(|names| !names.is_empty()) {
        return Ok(());
    }
    fail!(
        "{} has {} folders of pictures, which may be the classes. If they are, name that folder; if it is one class, move its pictures into it",
        classes[place].0.display(),
        inner[place].len()
    );
}

/// Sorts `2.png` before `10.png`.
fn natural(path: &Path) -> Vec<(usize, Vec<u8>)> {
    let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
    let key = |run: &[u8]| {
        let zeros = run.iter().take_while(|&&byte| byte == b'0').count();
        (
            if run[0].is_ascii_digit() { run.len() - zeros } else { usize::MAX },
            run[zeros..].to_vec(),
        )
    };
    stem.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(key).collect()
}

impl ClassFolders {
    /// The pictures with their labels. Pictures that were numbered across the classes come in that
    /// order, which is that of the set they were saved from. Otherwise they come class by class.
    fn files(&self) -> Vec<(&Path, u8)> {
        let classes = self.0.iter().zip(0..=255);
        let mut files: Vec<_> = classes
            .flat_map(|((_, paths), label)| {
                paths.iter().map(move |path| (natural(path), &**path, label))
            })
            .collect();
        let by_name =
            files.iter().map(|(key, ..)| key).collect::<HashSet<_>>().len() == files.len();
        let class = |label: u8| (!by_name).then(|| natural(self.0[usize::from(label)].0.as_ref()));
        files.sort_by_cached_key(|(key, _, label)| (class(*label), key.clone()));
        files.into_iter().map(|(_, path, label)| (path, label)).collect()
    }

    /// Reads the pictures at `size`, or at the one that most have. `convert` is for those of
    /// another size, in place of plain scaling.
    pub fn read(
        &self,
        folder: &Path,
        size: Option<[usize; 2]>,
        convert: Option<Convert>,
    ) -> Result<Contents> {
        if self.0.len() > 256 {
            fail!("{} has {} classes, past the limit of 256", folder.display(), self.0.len());
        }
        let files = self.files();
        let size = size.unwrap_or_else(|| common_size(&files));
        let mut pixels = Vec::new();
        checked_len(&[files.len(), size[0], size[1]])
            .and_then(|len| reserve(&mut pixels, len))
            .at(folder)?;
        let read = |&(path, _): &(&Path, u8)| {
            let picture = grey(path).at(path)?;
            let sized = || {
                convert
                    .and_then(|convert| convert(&picture))
                    .unwrap_or_else(|| resized(&picture, size))
            };
            Ok(if size_of(&picture) == size { (picture, false) } else { (sized(), true) })
        };
        let mut changed = 0;
        for batch in files.chunks(BATCH) {
            for picture in batch.par_iter().map(read).collect::<Vec<Result<_>>>() {
                let (picture, was_changed) = picture?;
                pixels.extend_from_slice(&picture);
                changed += usize::from(was_changed);
            }
        }
        let is_grouped = files.iter().any(|(path, label)| {
            path.parent().map(name_of).as_ref() != Some(&self.0[usize::from(*label)].0)
        });
        let grouped = is_grouped.then(|| {
            format!("it has {} classes, and the folders within them are not classes", self.0.len())
        });
        let note = format!("{changed} of its pictures were brought to {}×{}", size[1], size[0]);
        Ok(Contents {
            names: self.0.iter().map(|(name, _)| name.clone()).collect(),
            notes: Vec::from_iter((changed > 0).then_some(note).into_iter().chain(grouped)),
            preparation: Preparation { is_resized: changed > 0, scale: None },
            ..Images { size, pixels, labels: files.iter().map(|&(_, label)| label).collect() }
                .into()
        })
    }
}

fn common_size(files: &[(&Path, u8)]) -> [usize; 2] {
    let mut counts = BTreeMap::new();
    for index in super::images::spread(files.len(), BATCH) {
        let reader = image::ImageReader::open(files[index].0);
        let reader = reader.and_then(image::ImageReader::with_guessed_format);
        // A bad file gets its error when it is read.
        if let Ok(Ok((width, height))) = reader.map(image::ImageReader::into_dimensions) {
            *counts.entry([height as usize, width as usize]).or_insert(0) += 1;
        }
    }
    let is_common = |([height, width], count): &([usize; 2], usize)| {
        count * 2 > files.len().min(BATCH) && height * width <= MAX_AREA
    };
    counts.into_iter().find(is_common).map_or(USUAL_SIZE, |(size, _)| size)
}
