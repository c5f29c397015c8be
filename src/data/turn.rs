//! The ways in which a whole set can lie otherwise than the training images: turned, mirrored or inverted.

use super::{Images, chance_accuracy};
use crate::error::Result;

/// The images that each way is tried on.
const TRIED: usize = 500;
/// How much more of them another way must get right, beyond luck.
const PLAIN_GAIN: f64 = 0.2;

/// One of a square's symmetries. Its bits transpose it, mirror it, and turn it over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn(u8);

impl Turn {
    /// Rows and columns swapped.
    pub const SIDEWAYS: Self = Self(1);

    /// Each of square `images` after the turn.
    pub fn of_each(self, images: &Images) -> Images {
        let side = images.size[0];
        let flipped =
            |place: usize, bit: u8| if self.0 & bit == 0 { place } else { side - 1 - place };
        let source = |index: usize| {
            let (row, column) = (flipped(index / side, 4), flipped(index % side, 2));
            if self.0 & 1 == 0 { row * side + column } else { column * side + row }
        };
        let pixels =
            images.each().flat_map(|image| (0..image.len()).map(move |at| image[source(at)]));
        Images { size: images.size, pixels: pixels.collect(), labels: images.labels.clone() }
    }

    fn name(self) -> &'static str {
        match self.0 {
            1 => "sideways, with rows and columns swapped",
            2 => "mirrored",
            4 | 6 => "upside down",
            _ => "turned on their side",
        }
    }
}

/// Says so if `answers` gets plainly more of the labelled `images` right when they lie another way.
pub fn plain_difference(
    images: &Images,
    answers: impl Fn(&Images) -> Result<Vec<u8>>,
) -> Result<Option<String>> {
    let sample = images.sample(TRIED);
    let accuracy = |own: &Images| {
        let right = answers(own)?.iter().zip(&sample.labels).filter(|(a, b)| a == b).count();
        Result::<_>::Ok(right as f64 / sample.count() as f64)
    };
    let least = accuracy(&sample)?.max(chance_accuracy(sample.labels.iter().copied()));
    let mut best = (least + PLAIN_GAIN + (sample.count() as f64).sqrt().recip(), None);
    if best.0 >= 1.0 {
        return Ok(None);
    }
    let turns = (1..8).map(Turn).filter(|_| images.size[0] == images.size[1]);
    let inverted =
        Images { pixels: sample.pixels.iter().map(|pixel| !pixel).collect(), ..sample.clone() };
    for (name, changed) in
        turns.map(|turn| (turn.name(), turn.of_each(&sample))).chain([("inverted", inverted)])
    {
        let own = accuracy(&changed)?;
        best = if own > best.0 { (own, Some(name)) } else { best };
    }
    Ok(best.1.map(|way| {
        format!("seem to be {way}, unlike the training images; they are scored as they are")
    }))
}

/// A classifier that needs no training: the label of the nearest of `known`, which are labelled.
pub(super) fn nearest_labels(known: &Images, images: &Images) -> Vec<u8> {
    let distance = |a: &[u8], b: &[u8]| {
        a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).fold(0, u32::wrapping_add)
    };
    let nearest =
        |image: &[u8]| known.each().zip(&known.labels).min_by_key(|(own, _)| distance(own, image));
    images.each().filter_map(|image| Some(*nearest(image)?.1)).collect()
}
