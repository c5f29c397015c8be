//! Numbers that say what one image is like.

use std::ops::Range;

/// The value that the share `share` of `values` lies below. The default if there are none.
pub fn quantile<T: Copy + Default + PartialOrd>(
    values: impl IntoIterator<Item = T>,
    share: f64,
) -> T {
    let mut values: Vec<T> = values.into_iter().collect();
    let Some(last) = values.len().checked_sub(1) else { return T::default() };
    let order = |a: &T, b: &T| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
    *values.select_nth_unstable_by((last as f64 * share) as usize, order).1
}

/// The pixels along an image's four edges.
fn border(image: &[u8], [height, width]: [usize; 2]) -> impl Iterator<Item = u8> + Clone {
    let sides = image.chunks_exact(width).flat_map(move |row| [row[0], row[width - 1]]);
    image[..width].iter().chain(&image[(height - 1) * width..]).copied().chain(sides)
}

/// The darkest and the lightest pixel.
pub fn extremes(image: &[u8]) -> [u8; 2] {
    // As one fold over a pair, this is not vectorised.
    [image.iter().copied().fold(255, u8::min), image.iter().copied().fold(0, u8::max)]
}

/// The shade of a plain ground, and that of what stands on it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Levels {
    /// The background's shade.
    pub ground: u8,
    /// The shade that is furthest from that.
    pub ink: u8,
}

impl Levels {
    /// White on black.
    pub const MNIST: Self = Self { ground: 0, ink: 255 };

    /// The border's usual shade, and the shade that is furthest from it.
    pub fn of(image: &[u8], size: [usize; 2]) -> Self {
        let (ground, [darkest, lightest]) = (quantile(border(image, size), 0.5), extremes(image));
        Self { ground, ink: if ground - darkest > lightest - ground { darkest } else { lightest } }
    }

    /// The distance between the two.
    pub fn contrast(self) -> u8 {
        self.ground.abs_diff(self.ink)
    }

    /// How far `pixel` is on the way from the ground to the ink, from 0 to 1.
    pub fn share(self, pixel: u8) -> f32 {
        let way = if self.ink < self.ground {
            self.ground.saturating_sub(pixel)
        } else {
            pixel.saturating_sub(self.ground)
        };
        (f32::from(way) * f32::from(self.contrast().max(1)).recip()).min(1.0)
    }

    /// The pixel with this [`share`](Self::share).
    pub fn pixel(self, share: f32) -> u8 {
        (f32::from(self.ground) + share * (f32::from(self.ink) - f32::from(self.ground))).round()
            as u8
    }

    /// Whether next to none of the image's border is near this ground.
    pub fn is_missing_from(self, image: &[u8], size: [usize; 2]) -> bool {
        let is_near = |pixel: &u8| pixel.abs_diff(self.ground) <= self.contrast() / 8;
        10 * border(image, size).filter(is_near).count() < border(image, size).count()
    }

    /// Whether at least two fifths of the image's border are ground.
    pub fn is_ground_of(self, image: &[u8], size: [usize; 2]) -> bool {
        let is_ground = |pixel: &u8| pixel.abs_diff(self.ground) <= self.contrast() / 16;
        5 * border(image, size).filter(is_ground).count() >= 2 * border(image, size).count()
    }
}

/// From the first line that is lit to the last.
fn lit_range<T>(lines: &[T], is_lit: impl Fn(&T) -> bool) -> Range<usize> {
    let start = lines.iter().position(&is_lit).unwrap_or(0);
    start..lines.iter().rposition(&is_lit).map_or(0, |last| last + 1)
}

/// A pixel with less ink than this share may be noise.
const FAINT: f32 = 0.15;

/// Where the ink on a plain ground lies. Pairs are for the vertical, then the horizontal, in pixels.
#[derive(Clone, Copy, Debug)]
pub struct Silhouette {
    /// The sides of the box around the ink. 0 if there is none.
    pub sides: [usize; 2],
    /// The centre of mass.
    pub centre: [f32; 2],
    /// Whether an empty column runs through the box.
    pub is_split: bool,
}

impl Silhouette {
    pub fn of(image: &[u8], [height, width]: [usize; 2], levels: Levels) -> Self {
        // For each row and each column, all its ink, and that which is more than faint.
        let mut rows = [Vec::with_capacity(height), Vec::with_capacity(height)];
        let (mut columns, mut shares) = ([vec![0.0; width], vec![0.0; width]], vec![0.0; width]);
        for row in image.chunks_exact(width) {
            for ((rows, columns), floor) in rows.iter_mut().zip(&mut columns).zip([0.0, FAINT]) {
                for ((share, column), &pixel) in shares.iter_mut().zip(columns).zip(row) {
                    *share = (levels.share(pixel) - floor).max(0.0);
                    *column += *share;
                }
                rows.push(shares.iter().sum::<f32>());
            }
        }
        let is_lit = |sum: &f32| *sum > FAINT;
        let lines = [&rows, &columns];
        let [down, across] = lines.map(|[_, clear]| lit_range(clear, is_lit));
        let centre = lines.map(|[all, _]| {
            let moment: f32 = all.iter().enumerate().map(|(place, sum)| place as f32 * sum).sum();
            moment / all.iter().sum::<f32>().max(f32::MIN_POSITIVE)
        });
        let sides = [down.len(), across.len()];
        Self { sides, centre, is_split: !columns[1][across].iter().all(is_lit) }
    }

    /// The share of the box that a silhouette of this `area` covers.
    pub fn covered_by(self, area: f32) -> f32 {
        area / (self.sides[0] * self.sides[1]).max(1) as f32
    }

    pub fn long_side(self) -> usize {
        self.sides[0].max(self.sides[1])
    }
}

/// What the ink on a plain ground is made of, in pixels.
#[derive(Clone, Copy, Debug)]
pub struct Body {
    /// The width of its strokes, where each pixel counts by its share of ink.
    pub stroke: f32,
    /// The area of all that is more than faint.
    pub area: f32,
}

impl Body {
    pub fn of(image: &[u8], [height, width]: [usize; 2], levels: Levels) -> Self {
        // With a margin of ground, so that the image's edge is an outline too.
        let mut shares = vec![0.0; (height + 2) * (width + 1)];
        for (padded, row) in shares.chunks_mut(width + 1).skip(1).zip(image.chunks_exact(width)) {
            padded.iter_mut().zip(row).for_each(|(share, &pixel)| *share = levels.share(pixel));
        }
        let neighbours = shares.iter().zip(&shares[1..]).zip(&shares[width + 1..]);
        let step = |((own, right), below): ((&f32, &f32), &f32)| {
            ((own - right) * (own - right) + (own - below) * (own - below)).sqrt()
        };
        let outline = neighbours.map(step).sum::<f32>().max(f32::MIN_POSITIVE);
        Self {
            // A stroke's width is its area over half its outline.
            stroke: 2.0 * shares.iter().sum::<f32>() / outline,
            area: shares.iter().filter(|&&share| share > FAINT).count() as f32,
        }
    }
}
