//! Lists of the values that are not zero, and products that visit those alone.

use super::map::{Grid, load, splat, store, vectors};
use crate::engine::cpu::matrix::LANES;
use fearless_simd::{Level, dispatch, prelude::*};

/// A value, and the row of some matrix that it multiplies.
#[derive(Clone, Copy, Default, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
pub struct Entry {
    pub row: u32,
    pub value: f32,
}

/// The values of feature maps that are not zero, place by place.
#[derive(Default)]
pub struct Nonzeros {
    /// Longer than what is in use, so that whole vectors can be stored.
    pub entries: Vec<Entry>,
    pub keys: Vec<u32>,
    /// Where each place's start, and then where the last one's end.
    pub starts: Vec<usize>,
}

impl Nonzeros {
    pub fn clear(&mut self) {
        self.starts.clear();
        self.starts.push(0);
    }

    pub fn len(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Adds those at `places`, or with `zeros_too` all the values there. From a place, a vector's
    /// offset in the map and its channels, `label` gives each lane's row and key.
    #[inline(always)]
    pub fn extend<S: Simd>(
        &mut self,
        simd: S,
        (values, grid): (&[f32], Grid),
        places: &[u32],
        zeros_too: bool,
        label: impl Fn(usize, usize, S::u32s) -> [S::u32s; 2],
    ) {
        let (lanes, mut count) = (S::u32s::LEN, self.len());
        let room = (count + places.len() * grid.pitch).max(self.keys.len());
        self.entries.resize(room, Entry::default());
        self.keys.resize(room, 0);
        let (entries, keys): (&mut [u32], _) =
            (bytemuck::cast_slice_mut(&mut self.entries), &mut self.keys[..]);
        let numbers = S::u32s::from_fn(
            simd,
            #[inline(always)]
            |lane| lane as u32,
        );
        // NaN differs from everything.
        let left_out = splat(simd, if zeros_too { f32::NAN } else { 0.0 });
        for &place in places {
            for channel in vectors(simd, grid.pitch) {
                let (at, channels) =
                    (place as usize * grid.pitch + channel, numbers + channel as u32);
                let (values, [rows, own]) =
                    (load(simd, values, at), label(place as usize, at, channels));
                let wanted = !values.simd_eq(left_out) & channels.simd_lt(grid.channels as u32);
                let (low, high) =
                    rows.compress(wanted).interleave(values.compress(wanted).bitcast::<S::u32s>());
                let pairs = &mut entries[2 * count..][..2 * lanes];
                low.store_slice(&mut pairs[..lanes]);
                high.store_slice(&mut pairs[lanes..]);
                own.compress(wanted).store_slice(&mut keys[count..count + lanes]);
                count += wanted.to_bitmask().count_ones() as usize;
            }
            self.starts.push(count);
        }
    }
}

/// Several lists that are filled side by side.
#[derive(Default)]
pub struct Buckets {
    entries: Vec<Entry>,
    ends: Vec<usize>,
    room: usize,
}

impl Buckets {
    #[inline(always)]
    pub fn reset(&mut self, buckets: usize, room: usize) {
        // An odd distance keeps their ends in different sets of the cache.
        self.room = room | 9;
        self.entries.resize((buckets * self.room).max(self.entries.len()), Entry::default());
        self.ends.clear();
        self.ends.extend((0..buckets).map(|bucket| bucket * self.room));
    }

    #[inline(always)]
    pub fn extend(&mut self, new: impl Iterator<Item = (usize, Entry)>) {
        let (entries, ends) = (&mut self.entries[..], &mut self.ends[..]);
        for (bucket, entry) in new {
            let end = ends[bucket];
            (entries[end], ends[bucket]) = (entry, end + 1);
        }
    }

    #[inline(always)]
    pub fn get(&self, bucket: usize) -> &[Entry] {
        &self.entries[bucket * self.room..self.ends[bucket]]
    }
}

/// Which floats of a matrix's row go to which of the sums.
pub struct Columns {
    /// Where each group of vectors starts in a row and in the sums, filled up to whole strips by repeating the last.
    groups: Vec<[usize; 2]>,
    /// The vectors of a group, and the groups of a strip, which is summed at once.
    shape: [usize; 2],
    /// Past the last float, in a row and in the sums.
    reach: [usize; 2],
    lanes: usize,
}

macro_rules! with_shapes {
    ($($shape:tt)*) => {
        const SHAPES: &[[usize; 2]] = &[$($shape),*];

        impl Columns {
            /// `sums += Σ value · matrix[row · stride..]` over the `entries`.
            #[inline(always)]
            pub fn add_rows(&self, level: Level, entries: &[Entry], matrix: &[f32], stride: usize, sums: &mut [f32]) {
                match self.shape {
                    $($shape => dispatch!(level, simd => self.strips::<_, { $shape[0] }, { $shape[1] }>(simd, entries, matrix, stride, sums)),)*
                    _ => unreachable!("`new` chooses among these"),
                }
            }
        }
    };
}
with_shapes!([1, 3] [1, 5] [2, 5] [3, 3] [4, 3] [5, 2] [6, 2] [6, 3] [5, 5] [12, 2]);

impl Columns {
    /// For stretches of `len` floats, each with its start in a row and in the sums.
    pub fn new(starts: impl Iterator<Item = [usize; 2]> + Clone, len: usize, lanes: usize) -> Self {
        let (vectors, registers) = (len / lanes, if lanes == LANES { 28 } else { 12 });
        let count = starts.clone().count() * vectors;
        let fits =
            |&&[size, groups]: &&[usize; 2]| vectors % size == 0 && size * groups <= registers;
        let instructions = |&&[size, groups]: &&[usize; 2]| {
            count.div_ceil(size * groups) * (groups * (size + 1) + 8)
        };
        let shape = *SHAPES
            .iter()
            .filter(fits)
            .min_by_key(instructions)
            .expect("single vectors always fit");
        let split = |starts: [usize; 2]| {
            (0..len).step_by(shape[0] * lanes).map(move |at| starts.map(|own| own + at))
        };
        let mut groups = Vec::from_iter(starts.flat_map(split));
        // Within a strip a repeated group does no harm, since both start from the same sums.
        groups.resize(groups.len().next_multiple_of(shape[1]), groups[groups.len() - 1]);
        let reach = [0, 1]
            .map(|part| groups.iter().fold(0, |most, own| own[part].max(most)) + shape[0] * lanes);
        Self { groups, shape, reach, lanes }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are the formula's")]
    fn strips<S: Simd, const SIZE: usize, const GROUPS: usize>(
        &self,
        simd: S,
        entries: &[Entry],
        matrix: &[f32],
        stride: usize,
        sums: &mut [f32],
    ) {
        let (lanes, len) = (S::f32s::LEN, SIZE * S::f32s::LEN);
        assert!(lanes == self.lanes);
        let last_start = matrix[self.reach[0]..].len();
        for &strip in self.groups.as_chunks::<GROUPS>().0 {
            let mut totals = [[splat(simd, 0.0); SIZE]; GROUPS];
            for g in 0..GROUPS {
                let sums = &sums[strip[g][1]..][..len];
                for v in 0..SIZE {
                    totals[g][v] = load(simd, sums, v * lanes);
                }
            }
            for &Entry { row, value } in entries {
                let start = row as usize * stride;
                assert!(start <= last_start);
                for g in 0..GROUPS {
                    // SAFETY: no group ends past the reach, and the row has that within the matrix.
                    let group = unsafe {
                        matrix.get_unchecked(start + strip[g][0]..start + strip[g][0] + len)
                    };
                    for v in 0..SIZE {
                        totals[g][v] = load(simd, group, v * lanes).mul_add(value, totals[g][v]);
                    }
                }
            }
            for g in 0..GROUPS {
                let sums = &mut sums[strip[g][1]..][..len];
                for v in 0..SIZE {
                    store(simd, totals[g][v], sums, v * lanes);
                }
            }
        }
    }
}
