//! Random shifts, turns and scalings of training images.
//!
//! The numbers come from counting, and the arithmetic is exact on every platform. So an image is
//! the same for every optimizer, backend and number of threads.

use crate::random::draws;

/// The most that an image is moved along each axis, as a share of that side.
const SHIFT: f64 = 0.07;
/// The tangent of half the largest turn, which is 11°.
const TURN: f64 = 0.1;
/// The most that it grows or shrinks.
const SCALE: f64 = 0.1;
/// The bits of a position after the point.
const FRACTION: u32 = 16;

/// Makes `changed` from `image`, which has this `place` in the batch of the step with this `key`.
/// Past its edges an image repeats them.
pub fn augment(
    image: &[u8],
    [height, width]: [usize; 2],
    key: u32,
    place: usize,
    changed: &mut [u8],
) {
    let [down, across, turn, scale] = draws(key, place);
    let (tangent, scale) = (TURN * turn, 1.0 + SCALE * scale);
    let [cos, sin] =
        [1.0 - tangent * tangent, 2.0 * tangent].map(|own| scale * own / (1.0 + tangent * tangent));
    let [middle_y, middle_x] = [height, width].map(|side| (side - 1) as f64 / 2.0);
    let fixed = |value: f64| (value * f64::from(1 << FRACTION)).round() as i64;
    // Where the top left pixel comes from.
    let top = fixed(middle_y + SHIFT * down * height as f64 - cos * middle_y - sin * middle_x);
    let left = fixed(middle_x + SHIFT * across * width as f64 - cos * middle_x + sin * middle_y);
    let [cos, sin] = [cos, sin].map(fixed);
    // The pixels before and after a position, and the second one's share in 256ths.
    let around = |position: i64, side: usize| {
        let position = position.clamp(0, (side as i64 - 1) << FRACTION) as usize;
        let (before, share) = (position >> FRACTION, (position >> (FRACTION - 8)) as u8);
        (before, before + usize::from(share > 0), u32::from(share))
    };
    for (row, y) in changed.chunks_mut(width).zip(0..) {
        for (pixel, x) in row.iter_mut().zip(0..) {
            let (above, below, low) = around(top + cos * y + sin * x, height);
            let (before, after, right) = around(left + cos * x - sin * y, width);
            let along = |row: usize| {
                u32::from(image[row * width + before]) * (256 - right)
                    + u32::from(image[row * width + after]) * right
            };
            *pixel = ((along(above) * (256 - low) + along(below) * low + (1 << 15)) >> 16) as u8;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(image: &[u8], size: [usize; 2], place: usize) -> Vec<u8> {
        let mut changed = vec![0; image.len()];
        augment(image, size, 7, place, &mut changed);
        changed
    }

    #[test]
    fn a_plain_image_of_any_shape_stays_plain() {
        for size in [[1, 1], [1, 9], [40, 3], [1, 100_000]] {
            let plain = vec![201; size[0] * size[1]];
            assert!((0..20).all(|place| changed(&plain, size, place) == plain));
        }
    }

    #[test]
    fn a_dot_in_the_middle_moves_up_to_two_pixels_each_way_and_keeps_its_ink() {
        let dot =
            Vec::from_iter((0..784).map(|at| {
                255 * u8::from([at / 28, at % 28].iter().all(|own| (12..16).contains(own)))
            }));
        let centres = Vec::from_iter((0..500).map(|place| {
            let image = changed(&dot, [28, 28], place);
            let sum = |of: fn(usize) -> usize| {
                image
                    .iter()
                    .enumerate()
                    .map(|(at, &ink)| of(at) as f64 * f64::from(ink))
                    .sum::<f64>()
            };
            assert!((0.8..1.27).contains(&(sum(|_| 1) / (16.0 * 255.0))));
            [sum(|at| at / 28), sum(|at| at % 28)].map(|own| own / sum(|_| 1) - 13.5)
        }));
        for axis in 0..2 {
            let moves = || centres.iter().map(|own| own[axis]);
            let [least, most] = [moves().fold(0.0, f64::min), moves().fold(0.0, f64::max)];
            assert!(
                (1.7..2.7).contains(&most) && (1.7..2.7).contains(&-least),
                "{least} to {most}"
            );
            assert!((moves().sum::<f64>() / 500.0).abs() < 0.15);
        }
    }
}
