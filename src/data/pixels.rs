//! Pixels on any scale, as bytes.

use super::{MAX_IMAGES, MAX_PIXELS, Normalization, extremes};

const SCALES: &str = "pixels are whole numbers from 0 to 255, or from 0 to 1 or −1 to 1, or up to 256 evenly spaced values in any other range";
/// Black and white after MNIST's standardisation.
const STANDARDISED: [f64; 2] = {
    let Normalization { mean, std } = Normalization::MNIST;
    [-mean / std, (1.0 - mean) / std]
};
/// How far rounding may have moved the end of a scale.
const SLACK: f64 = 0.005;
/// A fraction is held as a whole number of these steps to 1: 32 for each of a byte's.
const STEPS: f64 = 255.0 * 32.0;

pub fn past_the_limit() -> String {
    format!("past the limit of {MAX_IMAGES} images or {} MiB of pixels", MAX_PIXELS >> 20)
}

/// Makes room for `more` values, with an error where `Vec` would abort.
pub fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<(), String> {
    values.try_reserve_exact(more).map_err(|_| "there is not enough memory to hold it".into())
}

/// `number` as a label, or as a pixel on the scale of 0 to 255.
pub fn as_byte(number: f64) -> Option<u8> {
    let byte = number as u8;
    (f64::from(byte) == number).then_some(byte)
}

/// Pixels that are all 0 or 1 are black and white.
pub fn stretch_bits(pixels: &mut [u8]) {
    if pixels.iter().all(|&pixel| pixel <= 1) {
        pixels.iter_mut().for_each(|pixel| *pixel *= 255);
    }
}

/// The numbers that stood for black and for white in a file.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct PixelScale {
    ends: [f64; 2],
    /// Whether it is one that many files share, such as 0 to 1, and not the file's own extremes.
    is_usual: bool,
}

impl PixelScale {
    /// Puts `bytes` that were read on this scale on the `other`, unless this one is plainly its own.
    pub(super) fn convert(self, bytes: &mut [u8], other: Self) {
        let ([black, white], [from, to]) = (self.ends, other.ends);
        let is_apart = !self.is_usual && (from - black).max(white - to) > (to - from) / 4.0;
        if other.is_usual || is_apart || self.is_usual && extremes(bytes) == [0, 255] {
            return;
        }
        let byte = |own: usize| {
            (255.0 * (black + (white - black) * own as f64 / 255.0 - from) / (to - from)).round()
                as u8
        };
        let table: [u8; 256] = std::array::from_fn(byte);
        bytes.iter_mut().for_each(|own| *own = table[usize::from(*own)]);
    }
}

/// Collects pixels, whose scale shows only as they come.
pub enum Pixels {
    Whole {
        bytes: Vec<u8>,
        highest: u8,
    },
    Fractions {
        steps: Vec<i16>,
        lowest: f64,
        highest: f64,
    },
    /// With the place and the value of the first pixel that fitted no usual scale.
    Other {
        values: Vec<f32>,
        first: (usize, f64),
    },
}

impl Default for Pixels {
    fn default() -> Self {
        Self::Whole { bytes: Vec::new(), highest: 0 }
    }
}

impl Pixels {
    #[inline]
    pub fn push(&mut self, number: f64) -> Result<(), String> {
        let index = match self {
            Self::Whole { bytes, .. } => extend(bytes)?,
            Self::Fractions { steps, .. } => extend(steps)?,
            Self::Other { values, .. } => extend(values)?,
        };
        self.set(index, number)
    }

    #[inline]
    pub fn set(&mut self, index: usize, number: f64) -> Result<(), String> {
        match (&mut *self, as_byte(number)) {
            (Self::Whole { bytes, highest }, Some(byte)) => {
                (bytes[index], *highest) = (byte, byte.max(*highest));
                Ok(())
            }
            _ => self.set_fraction(index, number),
        }
    }

    fn set_fraction(&mut self, index: usize, number: f64) -> Result<(), String> {
        if !number.is_finite() {
            return Err(misfit(number));
        }
        if let Self::Whole { bytes, highest: highest @ 0..=1 } = self {
            let steps = mapped(bytes, |bit| i16::from(bit) * STEPS as i16)?;
            *self = Self::Fractions { steps, lowest: 0.0, highest: f64::from(*highest) };
        }
        let mut values = match self {
            Self::Whole { bytes, .. } => mapped(bytes, f32::from)?,
            Self::Fractions { steps, lowest, highest } => {
                let top = if is_standardised(*lowest) { STANDARDISED[1] } else { 1.0 };
                if (-1.0 - SLACK..=top + SLACK).contains(&number) {
                    steps[index] = (number * STEPS).floor() as i16;
                    (*lowest, *highest) = (lowest.min(number), highest.max(number));
                    return Ok(());
                }
                mapped(steps, of_step)?
            }
            Self::Other { values, .. } => {
                values[index] = number as f32;
                return Ok(());
            }
        };
        values[index] = number as f32;
        *self = Self::Other { values, first: (index, number) };
        Ok(())
    }

    /// The place of the first pixel that fitted no usual scale.
    pub fn first_unusual(&self) -> Option<usize> {
        if let Self::Other { first, .. } = self { Some(first.0) } else { None }
    }

    /// The bytes, and their scale if they were not bytes.
    pub fn finish(self) -> Result<(Vec<u8>, Option<PixelScale>), String> {
        let (steps, lowest, highest) = match self {
            Self::Whole { mut bytes, .. } => {
                stretch_bits(&mut bytes);
                bytes.shrink_to_fit();
                return Ok((bytes, None));
            }
            Self::Fractions { steps, lowest, highest } => (steps, lowest, highest),
            Self::Other { values, first } => return on_own_scale(&values, misfit(first.1)),
        };
        // A few negative cells mark missing values, and are no scale.
        let is_signed = || steps.iter().filter(|&&step| step < 0).count() * 200 >= steps.len();
        let ends @ [black, white] = match (lowest + SLACK, highest - SLACK) {
            (0.0.., _) => [0.0, 1.0],
            (_, 1.0..) if is_standardised(lowest) => STANDARDISED,
            (-0.5..-0.25, ..=0.5) if is_signed() => [-0.5, 0.5],
            (..-0.5, ..=1.0) if is_signed() => [-1.0, 1.0],
            _ => {
                return on_own_scale(
                    &mapped(&steps, of_step)?,
                    format!("its pixels run from {lowest} to {highest}; {SCALES}"),
                );
            }
        };
        let byte = |step: i16| {
            (((f64::from(step) + 0.5) / STEPS - black) / (white - black) * 255.0 + 0.5) as u8
        };
        Ok((mapped(&steps, byte)?, Some(PixelScale { ends, is_usual: true })))
    }
}

fn misfit(number: f64) -> String {
    format!("pixel {number} does not fit; {SCALES}")
}

fn of_step(step: i16) -> f32 {
    f32::from(step) / STEPS as f32
}

fn mapped<A: Copy, B>(values: &[A], map: impl Fn(A) -> B) -> Result<Vec<B>, String> {
    let mut mapped = Vec::new();
    reserve(&mut mapped, values.len())?;
    mapped.extend(values.iter().copied().map(map));
    Ok(mapped)
}

/// The lowest of `values` as black and the highest as white, if they lie on up to 256 even levels.
/// Otherwise, as with a mistyped cell, it gives the `refusal`.
fn on_own_scale(values: &[f32], refusal: String) -> Result<(Vec<u8>, Option<PixelScale>), String> {
    let span = |[low, high]: [f32; 2], &own: &f32| [low.min(own), high.max(own)];
    let [black, white] = values.iter().fold([f32::MAX, f32::MIN], span);
    // One odd value among usual ones marks missing pixels, or is a slip.
    let unusual =
        values.iter().filter(|&&own| as_byte(own.into()).is_none() && !(0.0..1.0).contains(&own));
    let [least, most] = unusual.fold([f32::MAX, f32::MIN], span);
    let level = |own: f32, steps: u8| (own - black) / (white - black) * f32::from(steps);
    let fits = |steps: u8| values.iter().all(|&own| (level(own, steps) + 0.15).fract() < 0.3);
    if least >= most || !(1..=255).rev().any(fits) {
        return Err(refusal);
    }
    let scale = PixelScale { ends: [black.into(), white.into()], is_usual: false };
    Ok((mapped(values, |own| (level(own, 255) + 0.5) as u8)?, Some(scale)))
}

fn is_standardised(lowest: f64) -> bool {
    (lowest - STANDARDISED[0]).abs() <= SLACK
}

/// Adds a value and gives its index. The room doubles, but never past the limit.
#[inline]
fn extend<T: Default>(values: &mut Vec<T>) -> Result<usize, String> {
    if values.len() == values.capacity() {
        match (MAX_PIXELS - values.len()).min(values.len().max(1 << 16)) {
            0 => return Err(format!("the file goes on {}", past_the_limit())),
            more => reserve(values, more)?,
        }
    }
    values.push(T::default());
    Ok(values.len() - 1)
}
