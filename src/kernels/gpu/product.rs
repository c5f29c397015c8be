//! Every matrix product of a step, with what follows it fused in.
//!
//! These products have small outputs and long sums: 256×50 sums of 784 terms would occupy a corner
//! of a large card. So a workgroup cuts the sums into *slices* as well. Each invocation keeps 4×4
//! partial sums in registers, and the slices meet in workgroup memory, in a fixed order.

use super::buffer::{GROUP, Gpu, arg};
use super::pixels::Rows;
use crate::kernels::Activation;
use cubecl::prelude::*;
use cubecl::server::Handle;

/// Invocations side by side, which read neighbouring columns. Each takes every eighth of a tile's.
const ACROSS: usize = 8;
const TILE_COLUMNS: usize = 4 * ACROSS;
/// About one for each multiprocessor of the largest cards.
const ENOUGH_GROUPS: usize = 128;

/// Which product it is, and what becomes of the sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finish {
    /// `activation(left·right + extra)`, with `extra` the bias.
    Forward(Option<Activation>),
    /// `left·rightᵀ` times the activation's slope at the outputs `extra`.
    Backward(Activation),
    /// `[left 1]ᵀ·right`. Its last row, the bias's gradient, goes to `extra`.
    Gradient { accumulate: bool },
}

/// The left factor, with a row for each image.
pub struct Left {
    rows: Rows,
    /// For packed bytes, the `(scale, shift)` that makes them inputs.
    bytes: Option<(f32, f32)>,
}

impl Left {
    pub fn pixels(rows: &Rows, scale_and_shift: (f32, f32)) -> Self {
        Self { rows: Rows { buffer: rows.buffer.clone(), ..*rows }, bytes: Some(scale_and_shift) }
    }

    pub fn floats(buffer: &Handle, width: usize) -> Self {
        Self { rows: Rows { buffer: buffer.clone(), start: 0, stride: width }, bytes: None }
    }
}

pub struct Product<'a> {
    pub left: Left,
    pub right: &'a Handle,
    pub extra: &'a Handle,
    pub output: &'a Handle,
    /// Rows of the result, terms in each sum, and columns of the result.
    pub shape: [usize; 3],
    pub finish: Finish,
}

/// What a kernel is compiled for. Sizes that change with the batch are arguments instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Plan {
    finish: Finish,
    bytes: bool,
    slices: usize,
    stride: usize,
    columns: usize,
}

impl Plan {
    fn tile_rows(self) -> usize {
        4 * GROUP / ACROSS / self.slices
    }

    fn is_gradient(self) -> bool {
        matches!(self.finish, Finish::Gradient { .. })
    }
}

impl Product<'_> {
    pub fn launch(self, gpu: &Gpu) {
        let [rows, terms, columns] = self.shape;
        let Left { rows: left, bytes } = self.left;
        let mut plan = Plan {
            finish: self.finish,
            bytes: bytes.is_some(),
            slices: 1,
            stride: left.stride,
            columns,
        };
        let groups = |plan: Plan| [columns.div_ceil(TILE_COLUMNS), rows.div_ceil(plan.tile_rows())];
        while groups(plan).iter().product::<usize>() < ENOUGH_GROUPS
            && plan.tile_rows() > 4
            && plan.slices < terms
        {
            plan.slices *= 2;
        }
        let [across, down] = groups(plan);
        let (scale, shift) = bytes.unwrap_or((1.0, 0.0));
        // SAFETY: the kernel clamps the rows, terms and columns that it reads to `shape`, and
        // checks the ones that it writes.
        unsafe {
            product::launch_unchecked(
                &gpu.client,
                CubeCount::Static(across as u32, down as u32, 1),
                CubeDim::new_1d(GROUP as u32),
                arg(&left.buffer),
                arg(self.right),
                arg(self.extra),
                arg(self.output),
                left.start,
                rows,
                terms,
                scale,
                shift,
                plan,
            );
        }
    }
}

type Four = Vector<f32, Const<4>>;

#[cube(launch_unchecked)]
fn product(
    left: &[u32],
    right: &[f32],
    extra: &mut [f32],
    output: &mut [f32],
    start: usize,
    rows: usize,
    terms: usize,
    scale: f32,
    shift: f32,
    #[comptime] plan: Plan,
) {
    let slices = comptime!(plan.slices);
    let stride = comptime!(plan.stride);
    let columns = comptime!(plan.columns);
    let tile_rows = comptime!(plan.tile_rows());
    let unit = UNIT_POS as usize;
    // Neighbouring invocations read neighbouring words of `left`: along a row that is the next
    // slice, and in its transpose the next four rows of the result.
    let (mut slice, mut quad) = (unit / ACROSS % slices, unit / ACROSS / slices);
    if comptime!(plan.is_gradient()) {
        slice = unit / ACROSS / comptime!(tile_rows / 4);
        quad = unit / ACROSS % comptime!(tile_rows / 4);
    }
    let top = CUBE_POS_Y as usize * tile_rows + 4 * quad;
    let column = CUBE_POS_X as usize * TILE_COLUMNS + unit % ACROSS;

    let mut sums = Array::<Four>::new(4usize);
    #[unroll]
    for row in 0..4usize {
        sums[row] = Four::new(0.0f32);
    }
    if top < rows && column < columns {
        if comptime!(plan.is_gradient()) {
            let inputs = rows - 1;
            let mut term = slice;
            while term < terms {
                let x = four_inputs(
                    left,
                    start + term * stride,
                    top,
                    inputs,
                    scale,
                    shift,
                    1.0f32,
                    comptime!(plan.bytes),
                );
                let deltas = four_columns(right, term * columns, 1usize, column, columns);
                #[unroll]
                for row in 0..4usize {
                    sums[row] += Four::new(x.extract(row)) * deltas;
                }
                term += slices;
            }
        } else {
            let mut term = 4 * slice;
            while term < terms {
                let mut weights = Array::<Four>::new(4usize);
                #[unroll]
                for next in 0..4usize {
                    let k = clamp_max(term + next, terms - 1);
                    if comptime!(matches!(plan.finish, Finish::Backward(_))) {
                        weights[next] = four_columns(right, k, terms, column, columns);
                    } else {
                        weights[next] = four_columns(right, k * columns, 1usize, column, columns);
                    }
                }
                #[unroll]
                for row in 0..4usize {
                    let at = start + clamp_max(top + row, rows - 1) * stride;
                    let x = four_inputs(
                        left,
                        at,
                        term,
                        terms,
                        scale,
                        shift,
                        0.0f32,
                        comptime!(plan.bytes),
                    );
                    #[unroll]
                    for next in 0..4usize {
                        sums[row] += Four::new(x.extract(next)) * weights[next];
                    }
                }
                term += 4 * slices;
            }
        }
    }

    // [slice][row of the tile][column of the tile]
    let tile = comptime!(tile_rows * TILE_COLUMNS);
    let mut partial = Shared::<[f32]>::new_slice(comptime!(16 * GROUP));
    #[unroll]
    for row in 0..4usize {
        #[unroll]
        for part in 0..4usize {
            partial
                [slice * tile + (4 * quad + row) * TILE_COLUMNS + part * ACROSS + unit % ACROSS] =
                sums[row].extract(part);
        }
    }
    sync_cube();

    let mut cell = unit;
    while cell < tile {
        let row = CUBE_POS_Y as usize * tile_rows + cell / TILE_COLUMNS;
        let column = CUBE_POS_X as usize * TILE_COLUMNS + cell % TILE_COLUMNS;
        if row < rows && column < columns {
            let mut sum = 0.0f32;
            for slice in 0..slices {
                sum += partial[slice * tile + cell];
            }
            store(
                extra,
                output,
                sum,
                row * columns + column,
                column,
                row + 1 == rows,
                comptime!(plan.finish),
            );
        }
        cell += GROUP;
    }
}

/// Inputs `first..first + 4` of the row at word `at`, with `beyond` for those past `count`.
#[cube]
fn four_inputs(
    left: &[u32],
    at: usize,
    first: usize,
    count: usize,
    scale: f32,
    shift: f32,
    beyond: f32,
    #[comptime] bytes: bool,
) -> Four {
    let mut four = Four::new(0.0f32);
    if bytes {
        // The class ends each row, so there is a word here even when `first` is `count`.
        let word = left[at + first / 4];
        #[unroll]
        for next in 0..4usize {
            let pixel = f32::cast_from((word >> comptime!(8 * next as u32)) & 255u32);
            four.insert(next, select(first + next < count, pixel * scale + shift, beyond));
        }
    } else {
        #[unroll]
        for next in 0..4usize {
            let value = f32::reinterpret(left[at + clamp_max(first + next, count - 1)]);
            four.insert(next, select(first + next < count, value, beyond));
        }
    }
    four
}

/// This invocation's four columns of `right`, which lie `step` apart from `at` on.
#[cube]
fn four_columns(
    right: &[f32],
    at: usize,
    step: usize,
    column: usize,
    #[comptime] columns: usize,
) -> Four {
    let mut four = Four::new(0.0f32);
    #[unroll]
    for part in 0..4usize {
        if comptime!(part * ACROSS < columns) {
            four.insert(
                part,
                right[at
                    + clamp_max(column + part * ACROSS, comptime!(columns - 1).runtime()) * step],
            );
        }
    }
    four
}

#[cube]
fn store(
    extra: &mut [f32],
    output: &mut [f32],
    sum: f32,
    index: usize,
    column: usize,
    last_row: bool,
    #[comptime] finish: Finish,
) {
    match finish {
        Finish::Forward(activation) => output[index] = activate(sum + extra[column], activation),
        Finish::Backward(activation) => output[index] = sum * slope(extra[index], activation),
        Finish::Gradient { accumulate } => {
            if last_row {
                if accumulate { extra[column] += sum } else { extra[column] = sum }
            } else if accumulate {
                output[index] += sum
            } else {
                output[index] = sum
            }
        }
    }
}

#[cube]
fn activate(x: f32, #[comptime] activation: Option<Activation>) -> f32 {
    if comptime!(activation == Some(Activation::Tanh)) {
        // Some drivers' tanh overflows to NaN past 44. In f32 it is 1 well before 20.
        bounded(x, 20.0f32).tanh()
    } else if comptime!(activation == Some(Activation::Sigmoid)) {
        1.0f32 / (1.0f32 + (-bounded(x, 80.0f32)).exp())
    } else if comptime!(activation == Some(Activation::Relu)) {
        select(x < 0.0f32, 0.0f32, x)
    } else {
        x
    }
}

/// Unlike `clamp`, this lets NaN through, so that divergence shows in the loss.
#[cube]
fn bounded(x: f32, limit: f32) -> f32 {
    select(x > limit, limit, select(x < -limit, -limit, x))
}

/// The activation's slope where it gave `y`.
#[cube]
pub fn slope(y: f32, #[comptime] activation: Activation) -> f32 {
    match activation {
        Activation::Tanh => 1.0f32 - y * y,
        Activation::Sigmoid => y * (1.0f32 - y),
        Activation::Relu => select(y > 0.0f32, 1.0f32, 0.0f32),
    }
}
