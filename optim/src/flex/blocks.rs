//! The interpreter: it runs each instruction of a pass on a block of elements at a time.

use super::floats::Floats;
use super::lanes::Lanes;
use super::pass::Pass;
use super::pieces::{BLOCK, LANES, padded};
use crate::forms::Threads;
use crate::formula::{Binary, Op, Unary};
use crate::value::Value;
use fearless_simd::{Level, Simd, dispatch};
use std::cell::Cell;

const VECTORS: usize = BLOCK / LANES;

/// Cells, since an instruction may write where it reads.
type Register<S> = [Cell<Lanes<S>>; VECTORS];

/// A piece of a tensor. Only one that changes is borrowed to be written, which may copy it.
enum Slice<'a> {
    Read(&'a [f32]),
    Write(&'a mut [f32]),
}

impl Slice<'_> {
    #[inline(always)]
    fn values(&self) -> &[f32] {
        match self {
            Self::Read(values) => values,
            Self::Write(values) => values,
        }
    }
}

/// Runs `pass` over `tensors`, and gives its sums. They are added block by block, in order.
pub fn run(pass: &Pass, threads: Threads, tensors: &mut [Floats]) -> Vec<f64> {
    let mut totals = vec![0.0; pass.sums.len()];
    if pass.registers == 0 {
        return totals;
    }
    let length = tensors[0].values().len();
    let piece = threads.piece(length);
    let mut tasks: Vec<_> = (0..length.div_ceil(piece))
        .map(|_| (Vec::with_capacity(tensors.len()), Vec::new()))
        .collect();
    for (index, tensor) in tensors.iter_mut().enumerate() {
        let columns = tasks.iter_mut().map(|(columns, _)| columns);
        if pass.stores.iter().any(|&(_, target)| target == index) {
            let pieces = tensor.values_mut().chunks_mut(piece).map(Slice::Write);
            columns.zip(pieces).for_each(|(columns, piece)| columns.push(piece));
        } else {
            let pieces = tensor.values().chunks(piece).map(Slice::Read);
            columns.zip(pieces).for_each(|(columns, piece)| columns.push(piece));
        }
    }
    threads.each(&mut tasks, |(columns, sums)| {
        *sums = dispatch!(Level::new(), simd => run_piece(simd, pass, columns));
    });
    for (index, sum) in tasks.iter().flat_map(|(_, sums)| sums).enumerate() {
        totals[index % pass.sums.len()] += f64::from(*sum);
    }
    totals
}

/// Gives the sums of each block in turn.
#[inline(always)]
fn run_piece<S: Simd>(simd: S, pass: &Pass, columns: &mut [Slice]) -> Vec<f32> {
    let mut storage = vec![Lanes::splat(simd, 0.0); pass.registers * VECTORS];
    let registers = Cell::from_mut(&mut storage[..]).as_slice_of_cells().as_chunks::<VECTORS>().0;
    for &(register, number) in &pass.constants {
        for vector in &registers[register] {
            vector.set(Lanes::splat(simd, number));
        }
    }
    let length = columns[0].values().len();
    let mut sums = Vec::with_capacity(pass.sums.len() * length.div_ceil(BLOCK));
    for start in (0..length).step_by(BLOCK) {
        for &(register, tensor) in &pass.loads {
            load(simd, &columns[tensor].values()[start..], &registers[register]);
        }
        for &(register, op) in &pass.ops {
            execute(op, registers, &registers[register]);
        }
        for &(register, tensor) in &pass.stores {
            if let Slice::Write(values) = &mut columns[tensor] {
                store(&registers[register], &mut values[start..]);
            }
        }
        for &register in &pass.sums {
            sums.push(sum(&registers[register], length - start));
        }
    }
    sums
}

#[inline(always)]
fn load<S: Simd>(simd: S, from: &[f32], register: &Register<S>) {
    let end;
    let block = match from.first_chunk::<BLOCK>() {
        Some(block) => block,
        None => {
            end = padded(from);
            &end
        }
    };
    for (vector, values) in register.iter().zip(block.as_chunks().0) {
        vector.set(Lanes::load(simd, values));
    }
}

#[inline(always)]
fn store<S: Simd>(register: &Register<S>, to: &mut [f32]) {
    match to.first_chunk_mut() {
        Some(block) => store_block(register, block),
        None => {
            let mut block = [0.0; BLOCK];
            store_block(register, &mut block);
            to.copy_from_slice(&block[..to.len()]);
        }
    }
}

#[inline(always)]
fn store_block<S: Simd>(register: &Register<S>, block: &mut [f32; BLOCK]) {
    for (vector, values) in register.iter().zip(block.as_chunks_mut().0) {
        vector.get().store(values);
    }
}

/// Of the first `count` elements.
#[inline(always)]
fn sum<S: Simd>(register: &Register<S>, count: usize) -> f32 {
    if count < BLOCK {
        let mut block = [0.0; BLOCK];
        store_block(register, &mut block);
        return block[..count].iter().map(|&x| f64::from(x)).sum::<f64>() as f32;
    }
    let mut sum = register[0].get();
    for vector in &register[1..] {
        sum = sum + vector.get();
    }
    let mut lanes = sum.to_array();
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] += lanes[lane + half];
        }
    }
    lanes[0]
}

#[inline(always)]
fn execute<S: Simd>(op: Op, registers: &[Register<S>], result: &Register<S>) {
    /// A loop of its own for each listed function, so that none chooses within the block.
    macro_rules! looped {
        ($function:ident in $($known:path),*; $at:ident => $value:expr) => {
            match $function {
                $($known => for $at in 0..VECTORS {
                    let $function = $known;
                    result[$at].set($value);
                },)*
                _ => for $at in 0..VECTORS {
                    result[$at].set($value);
                },
            }
        };
    }
    match op {
        Op::Unary(function, a) => {
            use Unary::*;
            let a = &registers[a];
            looped!(function in Neg, Abs, Sign, Sqrt; at => a[at].get().unary(function));
        }
        Op::Binary(function, a, b) => {
            use Binary::*;
            let (a, b) = (&registers[a], &registers[b]);
            looped!(
                function in Add, Sub, Mul, Div, Min, Max, Less, LessOrEqual, Equal;
                at => a[at].get().binary(function, b[at].get())
            );
        }
        Op::Select([condition, a, b]) => {
            let (condition, a, b) = (&registers[condition], &registers[a], &registers[b]);
            for at in 0..VECTORS {
                result[at].set(condition[at].get().select(a[at].get(), b[at].get()));
            }
        }
        _ => unreachable!("a pass holds only what is element-wise"),
    }
}
