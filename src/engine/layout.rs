//! What decides the order of a run's sums on a GPU. It is stored with the run, so that resuming
//! gives the same bits.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::{self, Display};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The most images of a batch that one launch takes.
    pub slab: usize,
    /// The same when scoring.
    pub score_slab: usize,
    /// The bytes of memory that a workgroup may use.
    pub memory: usize,
    /// For each product of a role, from the first layer on.
    pub tiles: BTreeMap<ProductRole, Vec<Tile>>,
}

#[cfg(feature = "wgpu")]
impl Layout {
    pub fn slab_of(&self, role: ProductRole) -> usize {
        if role == ProductRole::Score { self.score_slab } else { self.slab }
    }
}

/// What a matrix product is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProductRole {
    Forward,
    Backward,
    Gradient,
    /// Forward, on the held-out images.
    Score,
    // The three products of a Newton-Schulz iteration.
    Gram,
    Square,
    Apply,
}

/// How a workgroup shares out a product, written `height,quads,down,slices,turns`. Each is a most:
/// the product's shape and the workgroup's memory may cut it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Tile {
    /// An invocation sums this many rows,
    pub(crate) height: usize,
    /// by this many quads of columns.
    pub(crate) quads: usize,
    /// Invocations down the tile.
    pub(crate) down: usize,
    /// Invocations that share the terms of each sum.
    pub(crate) slices: usize,
    /// Terms that each takes between two barriers.
    pub(crate) turns: usize,
}

impl Tile {
    pub(crate) const fn new([height, quads, down, slices, turns]: [usize; 5]) -> Self {
        Self { height, quads, down, slices, turns }
    }
}

impl Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { height, quads, down, slices, turns } = self;
        write!(f, "{height},{quads},{down},{slices},{turns}")
    }
}

impl From<Tile> for String {
    fn from(tile: Tile) -> Self {
        tile.to_string()
    }
}

impl TryFrom<String> for Tile {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let numbers: Option<Vec<usize>> = text.split(',').map(|n| n.parse().ok()).collect();
        match numbers.as_deref() {
            Some(
                &[height @ 1..=16, quads @ 1..=4, down @ 1..=64, slices @ 1..=64, turns @ 1..=64],
            ) => Ok(Self::new([height, quads, down, slices, turns])),
            _ => Err(format!("`{text}` is not a tile: five numbers, from 1 up to 16,4,64,64,64")),
        }
    }
}
