//! Each class's mean image, small and without its levels: enough to tell whether other images show
//! the same kind of thing, the same way up.

use super::{Images, Turn};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The most cells along a sketch's side.
const SIDE: usize = 14;

/// An image in coarse cells, with mean 0 and length 1, so that a dot product is a correlation.
#[derive(Clone, Debug, PartialEq)]
pub struct Sketch(Vec<f32>);

fn grid(size: [usize; 2]) -> [usize; 2] {
    size.map(|side| side.min(SIDE))
}

impl Sketch {
    pub fn of(image: &[u8], size: [usize; 2]) -> Self {
        let ([height, width], [rows, columns]) = (size, grid(size));
        let (mut cells, mut band) = (Vec::with_capacity(rows * columns), vec![0u32; width]);
        for row in 0..rows {
            let lines = row * height / rows..(row + 1) * height / rows;
            band.fill(0);
            for line in image[lines.start * width..lines.end * width].chunks_exact(width) {
                band.iter_mut().zip(line).for_each(|(sum, &pixel)| *sum += u32::from(pixel));
            }
            cells.extend((0..columns).map(|column| {
                let cell = &band[column * width / columns..(column + 1) * width / columns];
                cell.iter().map(|&sum| u64::from(sum)).sum::<u64>() as f32
                    / (cell.len() * lines.len()) as f32
            }));
        }
        Self::from_cells(cells)
    }

    fn from_cells(mut cells: Vec<f32>) -> Self {
        let mean = cells.iter().sum::<f32>() / cells.len() as f32;
        cells.iter_mut().for_each(|cell| *cell -= mean);
        let scale = dot(&cells, &cells).sqrt().max(1e-3).recip();
        cells.iter_mut().for_each(|cell| *cell *= scale);
        Self(cells)
    }

    /// Of a square sketch.
    pub fn turned(&self, turn: Turn) -> Self {
        Self(turn.of(&self.0).collect())
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Eight sums side by side vectorise, and keep one order on every processor.
    let mut sums = [0.0; 8];
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// The class whose sketch is most like an image's, and their correlation.
#[derive(Clone, Copy, Default)]
pub struct Nearest {
    pub label: u8,
    pub likeness: f32,
}

fn nearest(classes: impl Iterator<Item = (u8, f32)>) -> Option<Nearest> {
    classes.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(label, likeness)| Nearest { label, likeness })
}

/// By label. Stored as a byte a cell, in base 64.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<u8, String>", into = "BTreeMap<u8, String>")]
pub struct ClassMeans(BTreeMap<u8, (Vec<u8>, Sketch)>);

impl ClassMeans {
    /// The sketches of labelled `images`, and what each image would get if it had been left out.
    pub fn of(images: &Images) -> (Self, Vec<Nearest>) {
        let each: Vec<(Sketch, u8)> = (0..images.count())
            .map(|index| (Sketch::of(images.image(index), images.size), images.labels[index]))
            .collect();
        let mut sums: BTreeMap<u8, Vec<f32>> = BTreeMap::new();
        for (Sketch(cells), label) in &each {
            let sum = sums.entry(*label).or_insert_with(|| vec![0.0; cells.len()]);
            sum.iter_mut().zip(cells).for_each(|(sum, cell)| *sum += cell);
        }
        let squares: Vec<f32> = sums.values().map(|sum| dot(sum, sum)).collect();
        let left_out = |(Sketch(cells), own): &(Sketch, u8)| {
            let likeness = |((&label, sum), square): ((&u8, &Vec<f32>), &f32)| {
                let (product, part) =
                    (dot(cells, sum), if label == *own { dot(cells, cells) } else { 0.0 });
                let rest = if label == *own { square - 2.0 * product + part } else { *square };
                (label, (product - part) / rest.max(1e-2).sqrt())
            };
            nearest(sums.iter().zip(&squares).map(likeness)).unwrap_or_default()
        };
        let found = each.iter().map(left_out).collect();
        let bytes = |sum: &[f32]| {
            let largest = sum.iter().fold(1e-3, |largest: f32, cell| largest.max(cell.abs()));
            sum.iter().map(|cell| (128.0 + 127.0 * cell / largest).round() as u8).collect()
        };
        (Self::from_bytes(sums.iter().map(|(&label, sum)| (label, bytes(sum)))), found)
    }

    fn from_bytes(classes: impl Iterator<Item = (u8, Vec<u8>)>) -> Self {
        let class = |(label, bytes): (u8, Vec<u8>)| {
            let sketch = Sketch::from_cells(bytes.iter().copied().map(f32::from).collect());
            (label, (bytes, sketch))
        };
        Self(classes.map(class).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Whether they are sketches of images of this size.
    pub fn fit(&self, size: [usize; 2]) -> bool {
        self.0.values().all(|(bytes, _)| bytes.len() == grid(size).iter().product::<usize>())
    }

    /// `None` if there are no sketches.
    pub fn nearest(&self, Sketch(cells): &Sketch) -> Option<Nearest> {
        nearest(self.0.iter().map(|(&label, (_, Sketch(own)))| (label, dot(cells, own))))
    }
}

impl From<ClassMeans> for BTreeMap<u8, String> {
    fn from(ClassMeans(classes): ClassMeans) -> Self {
        let encoded =
            |(label, (bytes, _)): (u8, (Vec<u8>, _))| (label, data_encoding::BASE64.encode(&bytes));
        classes.into_iter().map(encoded).collect()
    }
}

impl TryFrom<BTreeMap<u8, String>> for ClassMeans {
    type Error = data_encoding::DecodeError;

    fn try_from(classes: BTreeMap<u8, String>) -> Result<Self, Self::Error> {
        let decoded = |(label, text): (u8, String)| {
            Ok((label, data_encoding::BASE64.decode(text.as_bytes())?))
        };
        Ok(Self::from_bytes(
            classes.into_iter().map(decoded).collect::<Result<Vec<_>, _>>()?.into_iter(),
        ))
    }
}
