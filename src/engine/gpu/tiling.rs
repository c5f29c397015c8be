//! Chooses tiles by a fixed rule, and cuts them to fit their products.

use super::bounds::Bounds;
use super::shape::{ProductShape, Transposition, shapes};
use crate::engine::Layout;
use crate::engine::layout::ProductRole;
use crate::engine::layout::Tile;
use crate::model::Mlp;
use serde::Serialize;

/// The invocations of a workgroup that WebGPU guarantees.
pub const MAX_THREADS: usize = 256;
/// Invocations across a tile, unless it needs whole rows.
const MAX_ACROSS: usize = 16;

/// From tall register blocks, which load least for each multiply-add, to sums cut into slices,
/// which give even one small run enough invocations for a large GPU.
/// Blocks two quads wide leave room for only 4 to 6 waves a SIMD on AMD, too few to hide a load.
const STRAIGHT: [Tile; 7] = [
    Tile::new([8, 1, 8, 1, 7]),
    Tile::new([4, 1, 8, 2, 5]),
    Tile::new([4, 1, 4, 4, 7]),
    Tile::new([4, 1, 2, 9, 8]),
    Tile::new([4, 1, 1, 19, 11]),
    Tile::new([2, 1, 1, 19, 11]),
    Tile::new([1, 1, 1, 32, 11]),
];
const TRANSPOSED_LEFT: [Tile; 7] = [
    Tile::new([2, 1, 14, 1, 16]),
    Tile::new([1, 1, 14, 1, 32]),
    Tile::new([1, 1, 7, 2, 16]),
    Tile::new([1, 1, 4, 4, 32]),
    Tile::new([1, 1, 2, 8, 32]),
    Tile::new([1, 1, 1, 16, 16]),
    Tile::new([1, 1, 1, 32, 8]),
];

const BRIEF: [Tile; 2] = [Tile::new([4, 1, 2, 2, 8]), Tile::new([1, 1, 2, 2, 16])];

/// The tiles that the rule chooses among for the products of `role`.
pub fn candidates(role: ProductRole) -> &'static [Tile] {
    if role == ProductRole::Gradient { &TRANSPOSED_LEFT } else { &STRAIGHT }
}

/// The first tile with which the `planned` runs keep the device busy, or else the one that comes nearest.
pub fn choose(shape: ProductShape, bounds: Bounds, planned: usize) -> Tile {
    let outer = shape.form == Transposition::TransposedLeft;
    if bounds.brief {
        return BRIEF[usize::from(outer)];
    }
    let tiles = if outer { TRANSPOSED_LEFT } else { STRAIGHT };
    let (invocations, memory) = (bounds.invocations.div_ceil(planned.max(1)), bounds.memory);
    let shortfall = |&tile: &Tile| {
        let tiling = Tiling::new(tile, shape, memory);
        invocations.saturating_sub(tiling.groups * tiling.across * tiling.down * tiling.slices)
    };
    tiles.into_iter().min_by_key(shortfall).expect("there are tiles")
}

/// The products of `role`, with the layout's tiles.
pub fn tilings(role: ProductRole, mlp: &Mlp, layout: &Layout) -> Vec<Tiling> {
    let products = shapes(role, mlp, layout.slab_of(role)).into_iter().zip(&layout.tiles[&role]);
    products.map(|(shape, &tile)| Tiling::new(tile, shape, layout.memory)).collect()
}

/// A tile fitted to a product, as product.wgsl reads it. Sizes are in the [`ProductShape`]'s units.
#[derive(Clone, Debug, Serialize)]
pub struct Tiling {
    form: Transposition,
    all_rows: usize,
    all_terms: usize,
    all_columns: usize,
    height: usize,
    quads: usize,
    down: usize,
    across: usize,
    slices: usize,
    turns: usize,
    /// Of one workgroup.
    pub rows: usize,
    columns: usize,
    pub tiles_across: usize,
    pub groups: usize,
    /// The terms between two barriers, and how many such there are.
    chunk: usize,
    passes: usize,
    /// Whether the right factor goes through workgroup memory too. That pays if it is used often.
    stages_right: bool,
    /// Pitches in workgroup memory are odd, so that rows start in different banks.
    left_pitch: usize,
    right_at: usize,
    sum_pitch: usize,
    /// In quads.
    pub memory: usize,
    pub threads: usize,
}

/// The size of the fewest even parts of `count` that are at most `most`.
fn balanced(count: usize, most: usize) -> usize {
    count.div_ceil(count.div_ceil(most))
}

impl Tiling {
    /// `memory` is in bytes, and at least WebGPU's 16 KiB, in which the smallest tile always fits.
    pub fn new(mut tile: Tile, shape: ProductShape, memory: usize) -> Self {
        loop {
            let (tiling, staging_decides) = Self::unbounded(tile, shape);
            if 16 * tiling.memory <= memory {
                return tiling;
            }
            let Self { height, quads, down, slices, turns, .. } = tiling;
            tile = Tile::new([height, quads, down, slices, turns]);
            match () {
                _ if staging_decides && turns > 1 => tile.turns -= 1,
                _ if slices > 1 => tile.slices -= 1,
                _ if down > 1 => tile.down -= 1,
                _ => tile.height -= 1,
            }
        }
    }

    /// Also whether the factors take more memory than the sums do.
    fn unbounded(tile: Tile, shape: ProductShape) -> (Self, bool) {
        let (height, quads) = (tile.height.min(shape.rows), tile.quads.min(shape.columns));
        let [blocks_down, blocks_across] =
            [shape.rows.div_ceil(height), shape.columns.div_ceil(quads)];
        let across =
            if shape.head.is_some() { blocks_across } else { balanced(blocks_across, MAX_ACROSS) };
        let down = balanced(blocks_down, tile.down.min(MAX_THREADS / across));
        let slices = tile.slices.min(MAX_THREADS / (across * down));
        let terms = balanced(shape.terms, slices * tile.turns);
        let turns = terms.div_ceil(slices);
        let slices = terms.div_ceil(turns);

        let (rows, columns, chunk) = (height * down, quads * across, slices * turns);
        let (tall, depth, left_pitch) = if shape.form == Transposition::TransposedLeft {
            (4, 1, chunk)
        } else {
            (1, 4, chunk | 1)
        };
        let (stages_right, right_at, sum_pitch) = (down > 2, rows * left_pitch, columns | 1);
        let staging = right_at + if stages_right { depth * chunk * columns } else { 0 };
        let sums = if slices > 1 { slices * tall * rows * sum_pitch } else { 0 };
        let sums = sums.max(shape.head.map_or(0, |more| rows * (sum_pitch + more)));
        let tiles_across = blocks_across.div_ceil(across);
        let tiling = Self {
            form: shape.form,
            all_rows: shape.rows,
            all_terms: shape.terms,
            all_columns: shape.columns,
            height,
            quads,
            down,
            across,
            slices,
            turns,
            rows,
            columns,
            tiles_across,
            groups: tiles_across * blocks_down.div_ceil(down),
            chunk,
            passes: shape.terms.div_ceil(chunk),
            stages_right,
            left_pitch,
            right_at,
            sum_pitch,
            memory: staging.max(sums),
            threads: (across * down * slices).next_multiple_of(32),
        };
        (tiling, staging > sums)
    }

    /// Of one workgroup.
    pub fn multiply_adds(&self) -> usize {
        16 * self.rows * self.columns * self.all_terms
    }

    /// The quads that one workgroup gives.
    pub fn results(&self) -> usize {
        self.rows * self.columns * if self.form == Transposition::TransposedLeft { 4 } else { 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::super::shape::ROLES;
    use super::*;

    #[test]
    fn every_tile_fits_every_product_within_webgpus_guarantees() {
        let largest = Tile::try_from("16,4,64,64,64".to_owned()).unwrap();
        let tiles = [&STRAIGHT[..], &TRANSPOSED_LEFT, &BRIEF, &[largest]].concat();
        let models: [&[usize]; 4] =
            [&[1, 2], &[784, 128, 64], &[784, 1000, 1000, 256], &[1 << 20, 3, 70_001, 10]];
        for (widths, images) in
            models.into_iter().flat_map(|widths| [1, 100, 1 << 14].map(|images| (widths, images)))
        {
            let mlp = Mlp { widths: widths.into(), task: Default::default(), dropout: 0.0 };
            for shape in ROLES.into_iter().flat_map(|role| shapes(role, &mlp, images)) {
                for t in tiles.iter().map(|&tile| Tiling::new(tile, shape, 16 << 10)) {
                    assert!(t.threads <= MAX_THREADS && t.memory <= 1024, "{t:?}");
                    assert!(t.groups / t.tiles_across * t.rows >= shape.rows, "{t:?}");
                    assert!(t.tiles_across * t.columns >= shape.columns, "{t:?}");
                    assert!(shape.head.is_none() || t.tiles_across == 1, "{t:?}");
                }
            }
        }
    }
}
