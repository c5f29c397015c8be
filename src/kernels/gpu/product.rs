//! Every matrix product of a step, with what follows it fused in.
//!
//! An invocation keeps a block of sums in registers, and [`Tiling`] says how large. Where the sums
//! are cut into slices, those meet in workgroup memory, in a fixed order. Pixels are multiplied as
//! they are, and standardised afterwards: `x·W = scale·(p·W) + shift·colsum(W)`.

use super::activation::{activate, slope};
use super::buffer::{Gpu, arg};
use super::pixels::Rows;
use super::tiling::Tiling;
use crate::kernels::Activation;
use cubecl::prelude::*;
use cubecl::server::Handle;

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
    tiling: Tiling,
    stride: usize,
    columns: usize,
}

impl Plan {
    fn is_gradient(self) -> bool {
        matches!(self.finish, Finish::Gradient { .. })
    }
}

impl Product<'_> {
    pub fn launch(self, gpu: &Gpu) {
        let [rows, terms, columns] = self.shape;
        let Left { rows: left, bytes } = self.left;
        // The other products unroll four terms at a time, and would take twice as long to compile.
        let tallest =
            if matches!(self.finish, Finish::Gradient { .. }) && bytes.is_some() { 32 } else { 16 };
        let tiling = Tiling::choose(self.shape, gpu.capacity.invocations, tallest);
        let (scale, shift) = bytes.unwrap_or((1.0, 0.0));
        // SAFETY: the kernel clamps the rows, terms and columns that it reads to `shape`, and
        // checks the ones that it writes.
        unsafe {
            product::launch_unchecked(
                &gpu.client,
                CubeCount::Static(
                    columns.div_ceil(tiling.columns()) as u32,
                    rows.div_ceil(tiling.rows()) as u32,
                    1,
                ),
                CubeDim::new_1d(tiling.invocations() as u32),
                arg(&left.buffer),
                arg(self.right),
                arg(self.extra),
                arg(self.output),
                left.start,
                rows,
                terms,
                scale,
                shift,
                Plan {
                    finish: self.finish,
                    bytes: bytes.is_some(),
                    tiling,
                    stride: left.stride,
                    columns,
                },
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
    let height = comptime!(plan.tiling.height);
    let across = comptime!(plan.tiling.across);
    let down = comptime!(plan.tiling.down);
    let slices = comptime!(plan.tiling.slices);
    let unit = UNIT_POS as usize;
    // Neighbouring invocations read neighbouring words of `left`: along a row that is the next
    // slice, and in its transpose the next block of rows.
    let (mut slice, mut block) = (unit / across % slices, unit / across / slices);
    if comptime!(plan.is_gradient()) {
        slice = unit / across / down;
        block = unit / across % down;
    }
    let tile_top = CUBE_POS_Y as usize * comptime!(plan.tiling.rows());
    let tile_left = CUBE_POS_X as usize * comptime!(plan.tiling.columns());
    let (top, column) = (tile_top + height * block, tile_left + unit % across);

    // One for each row, and then the column sums of `right`.
    let mut sums = Array::<Four>::new(comptime!(height + 1));
    #[unroll]
    for row in 0..comptime!(height + 1) {
        sums[row] = Four::new(0.0f32);
    }
    if top < rows {
        if comptime!(plan.is_gradient()) {
            sum_over_images(&mut sums, left, right, start, top, column, slice, terms, plan);
        } else {
            sum_over_inputs(&mut sums, left, right, start, top, column, slice, rows, terms, plan);
        }
    }

    // Read back by a loop, this keeps the code that follows from being unrolled for every sum.
    let mut own = Array::<f32>::new(comptime!(4 * height));
    #[unroll]
    for row in 0..height {
        let mut four = sums[row];
        if comptime!(plan.bytes) {
            four = four * Four::new(scale) + sums[height] * Four::new(shift);
        }
        if comptime!(plan.is_gradient()) {
            four = select(top + row + 1 == rows, sums[height], four);
        }
        #[unroll]
        for part in 0..4usize {
            own[4 * row + part] = four.extract(part);
        }
    }

    if comptime!(slices == 1) {
        for cell in 0..comptime!(4 * height) {
            store(extra, output, own[cell], top + cell / 4, column + cell % 4 * across, rows, plan);
        }
    } else {
        // [slice][row of the tile][column of the tile]
        let width = comptime!(plan.tiling.columns());
        let tile = comptime!(plan.tiling.rows() * width);
        let mut partial = Shared::<[f32]>::new_slice(comptime!(slices * tile));
        #[unroll]
        for cell in 0..comptime!(4 * height) {
            partial[slice * tile
                + (height * block + cell / 4) * width
                + cell % 4 * across
                + unit % across] = own[cell];
        }
        sync_cube();
        for cell in range_stepped(unit, tile.runtime(), comptime!(plan.tiling.invocations())) {
            let mut sum = 0.0f32;
            for slice in 0..slices {
                sum += partial[slice * tile + cell];
            }
            store(
                extra,
                output,
                sum,
                tile_top + cell / width,
                tile_left + cell % width,
                rows,
                plan,
            );
        }
    }
}

/// The sums of `leftᵀ·right`, whose rows are inputs and whose terms are images.
#[cube]
fn sum_over_images(
    sums: &mut Array<Four>,
    left: &[u32],
    right: &[f32],
    start: usize,
    top: usize,
    column: usize,
    slice: usize,
    terms: usize,
    #[comptime] plan: Plan,
) {
    let height = comptime!(plan.tiling.height);
    for term in range_stepped(slice, terms, comptime!(plan.tiling.slices)) {
        let deltas = four_columns(right, term * comptime!(plan.columns), 1usize, column, plan);
        sums[height] += deltas;
        #[unroll]
        for quad in 0..comptime!(height / 4) {
            let inputs =
                four_inputs(left, start + term * comptime!(plan.stride), top + 4 * quad, plan);
            #[unroll]
            for next in 0..4usize {
                sums[4 * quad + next] += Four::new(inputs.extract(next)) * deltas;
            }
        }
    }
}

/// The sums of `left·right`, or of `left·rightᵀ` going backward, four terms at a time.
#[cube]
fn sum_over_inputs(
    sums: &mut Array<Four>,
    left: &[u32],
    right: &[f32],
    start: usize,
    top: usize,
    column: usize,
    slice: usize,
    rows: usize,
    terms: usize,
    #[comptime] plan: Plan,
) {
    let height = comptime!(plan.tiling.height);
    for term in range_stepped(4 * slice, terms, comptime!(4 * plan.tiling.slices)) {
        let mut weights = Array::<Four>::new(4usize);
        #[unroll]
        for next in 0..4usize {
            let k = clamp_max(term + next, terms - 1);
            let four = if comptime!(matches!(plan.finish, Finish::Backward(_))) {
                four_columns(right, k, terms, column, plan)
            } else {
                four_columns(right, k * comptime!(plan.columns), 1usize, column, plan)
            };
            weights[next] = select(term + next < terms, four, Four::new(0.0f32));
            sums[height] += weights[next];
        }
        #[unroll]
        for row in 0..height {
            let inputs = four_inputs(
                left,
                start + clamp_max(top + row, rows - 1) * comptime!(plan.stride),
                term,
                plan,
            );
            let mut sum = sums[row];
            #[unroll]
            for next in 0..4usize {
                sum += Four::new(inputs.extract(next)) * weights[next];
            }
            sums[row] = sum;
        }
    }
}

/// Inputs `first..first + 4` of the row at word `at`. Those past its end are some finite number.
#[cube]
fn four_inputs(left: &[u32], at: usize, first: usize, #[comptime] plan: Plan) -> Four {
    let last_word = comptime!(plan.stride - 1).runtime();
    let mut four = Four::new(0.0f32);
    if comptime!(plan.bytes) {
        let mut shifts = Vector::<u32, Const<4>>::new(0u32);
        #[unroll]
        for next in 1..4usize {
            shifts.insert(next, comptime!(8 * next as u32).runtime());
        }
        let word = Vector::<u32, Const<4>>::new(left[at + clamp_max(first / 4, last_word)]);
        four = Four::cast_from((word >> shifts) & Vector::new(255u32));
    } else {
        #[unroll]
        for next in 0..4usize {
            four.insert(next, f32::reinterpret(left[at + clamp_max(first + next, last_word)]));
        }
    }
    four
}

/// This invocation's four columns of `right`, whose columns lie `step` apart from `at` on.
#[cube]
fn four_columns(
    right: &[f32],
    at: usize,
    step: usize,
    column: usize,
    #[comptime] plan: Plan,
) -> Four {
    let mut four = Four::new(0.0f32);
    #[unroll]
    for part in 0..4usize {
        let own = clamp_max(
            column + comptime!(part * plan.tiling.across),
            comptime!(plan.columns - 1).runtime(),
        );
        four.insert(part, right[at + own * step]);
    }
    four
}

#[cube]
fn store(
    extra: &mut [f32],
    output: &mut [f32],
    sum: f32,
    row: usize,
    column: usize,
    rows: usize,
    #[comptime] plan: Plan,
) {
    let index = row * comptime!(plan.columns) + column;
    if row < rows && column < comptime!(plan.columns) {
        match comptime!(plan.finish) {
            Finish::Forward(activation) => {
                output[index] = activate(sum + extra[column], activation)
            }
            Finish::Backward(activation) => output[index] = sum * slope(extra[index], activation),
            Finish::Gradient { accumulate } => {
                if row + 1 == rows {
                    if accumulate { extra[column] += sum } else { extra[column] = sum }
                } else if accumulate {
                    output[index] += sum
                } else {
                    output[index] = sum
                }
            }
        }
    }
}
