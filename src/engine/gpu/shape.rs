//! The matrix products of a network. Floats go in quads, the last of a row padded with zeros.

use crate::engine::layout::ProductRole;
use crate::model::Mlp;
use crate::task::Task;
use serde::Serialize;

/// The widest hidden layer, and the most classes, that one workgroup takes from pixels to loss.
const NARROW: [usize; 2] = [128, 64];

pub const ROLES: [ProductRole; 7] = {
    use ProductRole::*;
    [Forward, Backward, Gradient, Score, Gram, Square, Apply]
};

pub fn quads(floats: usize) -> usize {
    floats.div_ceil(4)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Transposition {
    /// A·B. A term is a quad.
    Straight,
    /// Aᵀ·B. A term is one float, and rows go in fours.
    TransposedLeft,
    /// A·Bᵀ. A term is a quad.
    TransposedRight,
}

#[derive(Clone, Copy, Debug)]
pub struct ProductShape {
    pub form: Transposition,
    pub rows: usize,
    pub terms: usize,
    /// In quads.
    pub columns: usize,
    /// For the product that ends in the softmax, whose workgroups need whole rows: the further quads of
    /// workgroup memory for each row.
    pub head: Option<usize>,
}

/// The layer whose product ends in the loss: the last, or in a classifier a narrow one before it.
pub fn head_layer(Mlp { widths, task, .. }: &Mlp) -> usize {
    match &widths[..] {
        [_, .., hidden, classes]
            if *task == Task::Classify && *hidden <= NARROW[0] && *classes <= NARROW[1] =>
        {
            widths.len() - 3
        }
        _ => widths.len() - 2,
    }
}

/// A role's products on `images` at once, from the first layer on.
pub fn shapes(role: ProductRole, mlp: &Mlp, images: usize) -> Vec<ProductShape> {
    let (widths, has_softmax) = (&mlp.widths, mlp.task == Task::Classify);
    let (layers, head) = (widths.len() - 1, head_layer(mlp));
    let count = match role {
        ProductRole::Forward | ProductRole::Score => head + 1,
        // The softmax's kernel takes the deltas back through the last layer.
        ProductRole::Backward => (layers - 1).saturating_sub(has_softmax.into()),
        ProductRole::Gradient => layers,
        ProductRole::Gram | ProductRole::Square | ProductRole::Apply => layers - 1,
    };
    let shape = |layer: usize| {
        let (inputs, outputs) = (widths[layer], widths[layer + 1]);
        let (height, width) = (quads(inputs), quads(outputs));
        let side = height.min(width);
        let (form, rows, terms, columns) = match role {
            ProductRole::Forward | ProductRole::Score => {
                (Transposition::Straight, images, height, width)
            }
            ProductRole::Backward => {
                (Transposition::TransposedRight, images, quads(widths[layer + 2]), width)
            }
            // The bias is one more row, whose input is 1.
            ProductRole::Gradient => (Transposition::TransposedLeft, height + 1, images, width),
            ProductRole::Gram if inputs >= outputs => {
                (Transposition::TransposedLeft, side, inputs, side)
            }
            ProductRole::Gram => (Transposition::TransposedRight, 4 * side, width, side),
            ProductRole::Square => (Transposition::Straight, 4 * side, side, side),
            ProductRole::Apply => (Transposition::Straight, inputs, side, width),
        };
        let is_head = matches!(role, ProductRole::Forward | ProductRole::Score)
            && layer == head
            && has_softmax;
        let logits = if head + 1 < layers { quads(widths[layers]) } else { 0 };
        ProductShape { form, rows, terms, columns, head: is_head.then_some(logits + 1) }
    };
    (0..count).map(shape).collect()
}
