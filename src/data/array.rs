//! Arrays of bytes, as the binary formats hold them, and the images they make.

use super::input::explain;
use super::{Images, MAX_IMAGES, MAX_PIXELS};
use crate::error::{Result, fail};
use std::io::Read;
use std::path::Path;

#[derive(PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<u8>,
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

pub fn past_the_limit() -> String {
    format!("past the limit of {MAX_IMAGES} images or {} MiB of pixels", MAX_PIXELS >> 20)
}

/// Makes room for `more` values, with an error where `Vec` would abort.
pub fn reserve(values: &mut Vec<u8>, more: usize) -> Result<(), String> {
    values.try_reserve_exact(more).map_err(|_| "there is not enough memory to hold it".into())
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

/// `number` as a label, or as a pixel on the scale of 0 to 255.
pub fn as_byte(number: f64) -> Option<u8> {
    let byte = number as u8;
    (f64::from(byte) == number).then_some(byte)
}

/// Collects pixels given either as 0–255 or as 0–1. Which it is shows only as they come.
#[derive(Default)]
pub struct Pixels {
    bytes: Vec<u8>,
    scale: Option<Scale>,
}

#[derive(Clone, Copy, PartialEq)]
enum Scale {
    Byte,
    Unit,
}

impl Pixels {
    #[inline]
    pub fn push(&mut self, number: f64) -> Result<(), String> {
        if self.bytes.len() == self.bytes.capacity() {
            self.grow()?;
        }
        self.bytes.push(0);
        self.set(self.bytes.len() - 1, number)
    }

    #[inline]
    pub fn set(&mut self, index: usize, number: f64) -> Result<(), String> {
        self.bytes[index] = match as_byte(number) {
            Some(byte) if self.scale != Some(Scale::Unit) => {
                self.scale = self.scale.or((byte > 1).then_some(Scale::Byte));
                byte
            }
            _ if self.scale != Some(Scale::Byte) && (0.0..=1.0).contains(&number) => {
                self.settle_on_unit_scale();
                (number * 255.0 + 0.5) as u8
            }
            _ => {
                return Err(format!(
                    "pixel {number} does not fit; pixels are all whole numbers from 0 to 255, or all from 0 to 1"
                ));
            }
        };
        Ok(())
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.settle_on_unit_scale();
        self.bytes.shrink_to_fit();
        self.bytes
    }

    /// While the scale is open, every value so far is 0 or 1.
    fn settle_on_unit_scale(&mut self) {
        if self.scale.is_none() {
            self.scale = Some(Scale::Unit);
            self.bytes.iter_mut().for_each(|byte| *byte *= 255);
        }
    }

    /// Doubles, but never past the limit.
    fn grow(&mut self) -> Result<(), String> {
        match (MAX_PIXELS - self.bytes.len()).min(self.bytes.len().max(1 << 16)) {
            0 => Err(format!("the file goes on {}", past_the_limit())),
            more => reserve(&mut self.bytes, more),
        }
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

    pub fn into_images(self, path: &Path) -> Result<Images> {
        match self.image_size() {
            Some(size) => Ok(Images { size, pixels: self.values, labels: Vec::new() }),
            None if self.shape.len() == 1 => fail!(
                "{} holds labels where images belong; are the image and label files swapped?",
                path.display()
            ),
            None => fail!(
                "{} holds an array of shape {:?}, not grey images as [count, height, width]",
                path.display(),
                self.shape
            ),
        }
    }

    /// Gives `images`, read from `images_path`, this array as their labels.
    pub fn label(self, path: &Path, images: Images, images_path: &Path) -> Result<Images> {
        if !matches!(self.shape[..], [_] | [_, 1]) {
            fail!(
                "{} holds an array of shape {:?}, not one label for each image; {}",
                path.display(),
                self.shape,
                if self.shape.len() == 2 {
                    "take the argmax of one-hot labels"
                } else {
                    "are the image and label files swapped?"
                }
            );
        }
        if self.values.len() != images.count() {
            fail!(
                "{} has {} images, but {} has {} labels; they must come from the same set",
                images_path.display(),
                images.count(),
                path.display(),
                self.values.len()
            );
        }
        Ok(Images { labels: self.values, ..images })
    }
}
