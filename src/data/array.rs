//! Arrays of bytes, as the binary formats hold them, and the images they make.

use super::input::explain;
use super::pixels::{past_the_limit, reserve};
use super::{Contents, Images, MAX_IMAGES, MAX_PIXELS, PixelScale, Preparation};
use crate::error::{At, Result, fail};
use std::io::Read;
use std::path::Path;

#[derive(PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<u8>,
    /// If the values were not bytes.
    pub scale: Option<PixelScale>,
}

/// The number of values in an array of `shape`, if that is within the limits.
pub fn checked_len(shape: &[usize]) -> Result<usize, String> {
    let len = shape.iter().try_fold(1usize, |len, &side| len.checked_mul(side));
    match len {
        Some(0) => Err("it holds no images".into()),
        Some(len) if len <= MAX_PIXELS && shape.first().is_some_and(|&n| n <= MAX_IMAGES) => {
            Ok(len)
        }
        _ => Err(format!("its header claims an array of shape {shape:?}, {}", past_the_limit())),
    }
}

/// Reads `len` bytes, which must be all that is left.
pub fn read_rest(mut reader: impl Read, len: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    reserve(&mut bytes, len)?;
    let read = reader.by_ref().take(len as u64).read_to_end(&mut bytes).map_err(explain)?;
    if read < len {
        return Err(format!("the file is cut off after {read} of {len} bytes; download it again"));
    }
    // Reading on to the end also checks an archive's checksum.
    match reader.read(&mut [0]).map_err(explain)? {
        0 => Ok(bytes),
        _ => Err(format!("it goes on past the {len} bytes that its header claims")),
    }
}

pub const NOT_ONE_HOT: &str = "one-hot labels are a single 1 among zeros, and these are not";

/// The place of the single 1 among at most 256 zeros.
pub fn one_hot(marks: impl Iterator<Item = f64>) -> Option<u8> {
    let mut lit = marks.enumerate().filter(|&(_, mark)| mark != 0.0);
    match (lit.next(), lit.next()) {
        (Some((place, 1.0)), None) => place.try_into().ok(),
        _ => None,
    }
}

pub fn square_side(area: usize) -> Option<usize> {
    Some(area.isqrt()).filter(|side| *side > 1 && side * side == area)
}

impl Array {
    fn image_size(&self) -> Option<[usize; 2]> {
        match self.shape[..] {
            [_, height, width, 1] | [_, 1, height, width] | [_, height, width] => {
                Some([height, width])
            }
            [_, area] => square_side(area).map(|side| [side, side]),
            _ => None,
        }
    }

    pub fn into_images(self, path: &Path) -> Result<Contents> {
        match self.image_size() {
            Some(size) => Ok(Contents {
                preparation: Preparation { scale: self.scale, is_resized: false },
                ..Images { size, pixels: self.values, labels: Vec::new() }.into()
            }),
            None if self.shape.len() == 1 => fail!(
                "{} holds labels but should hold images; are the image and label files swapped?",
                path.display()
            ),
            None => fail!(
                "{} holds an array of shape {:?}, not grey images as [count, height, width]{}",
                path.display(),
                self.shape,
                if self.shape.len() == 4 { "; take the mean over any colours" } else { "" }
            ),
        }
    }

    /// The array whose values were stored with the first index moving fastest.
    pub fn from_fortran_order(shape: Vec<usize>, stored: &[u8]) -> Result<Self, String> {
        // Where each value of the first image is stored. The next image's is one further on.
        let (mut places, mut stride) = (vec![0], shape[0]);
        for &side in &shape[1..] {
            let along = |&place: &usize| (0..side).map(move |index| place + index * stride);
            places = places.iter().flat_map(along).collect();
            stride *= side;
        }
        let mut values = Vec::new();
        reserve(&mut values, stored.len())?;
        for image in 0..shape[0] {
            values.extend(places.iter().map(|place| stored[place + image]));
        }
        Ok(Self { shape, values, scale: None })
    }

    /// The array as a label for each image, whether it holds those or one-hot rows.
    fn into_labels(self) -> Result<Vec<u8>, String> {
        match self.shape[..] {
            [_] | [_, 1] => Ok(self.values),
            [_, classes @ 2..=256] => {
                let label = |(row, number): (&[u8], usize)| {
                    // As pixels, the ones may have become 255.
                    let marks =
                        row.iter().map(|&mark| f64::from(if mark == 255 { 1 } else { mark }));
                    one_hot(marks).ok_or_else(|| format!("row {number}: {NOT_ONE_HOT}"))
                };
                self.values.chunks(classes).zip(1..).map(label).collect()
            }
            _ => Err(format!(
                "it holds an array of shape {:?}, not one label for each image; are the image and label files swapped?",
                self.shape
            )),
        }
    }

    /// Gives `contents`, read from `images_path`, this array as their labels.
    pub fn label(
        self,
        path: &Path,
        mut contents: Contents,
        images_path: &Path,
    ) -> Result<Contents> {
        let (labels, images) = (self.into_labels().at(path)?, &mut contents.images);
        if labels.len() != images.count() {
            fail!(
                "{} has {} images, but {} has {} labels; they must come from the same set",
                images_path.display(),
                images.count(),
                path.display(),
                labels.len()
            );
        }
        images.labels = labels;
        Ok(contents)
    }
}
