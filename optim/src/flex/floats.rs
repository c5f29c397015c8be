//! The floats inside a burn-flex tensor.

use burn::backend::Flex;
use burn::backend::flex::{FlexTensor, Layout};
use burn::tensor::{Bytes, DType, Shape, Tensor};
use std::ops::Range;

const CACHE_LINE: usize = 64;

/// An `f32` tensor whose elements lie row by row.
#[derive(Clone)]
pub struct Floats {
    tensor: FlexTensor,
    /// Where they lie in its storage. burn takes longer to say than a bias takes to update.
    span: Range<usize>,
}

impl Floats {
    /// # Panics
    /// If the tensor is on another backend.
    pub fn of<const D: usize>(tensor: Tensor<D>) -> Self {
        Self::new(tensor.try_into_primitive::<Flex>().expect("the tensor is on the CPU backend"))
    }

    fn new(tensor: FlexTensor) -> Self {
        match tensor.layout().contiguous_offsets() {
            Some((start, end)) => Self { tensor, span: start..end },
            None => Self::new(tensor.to_contiguous()),
        }
    }

    /// They start on a cache line: vectors that straddle two take twice as long to update.
    pub fn zeros(shape: Shape) -> Self {
        let storage = vec![0f32; shape.num_elements() + CACHE_LINE / 4];
        let offset = storage.as_ptr().align_offset(CACHE_LINE);
        let strides = Layout::contiguous(shape.clone()).strides().to_vec();
        Self::new(FlexTensor::new(
            Bytes::from_elems(storage),
            Layout::new(shape, strides, offset),
            DType::F32,
        ))
    }

    /// Its shape.
    pub fn shape(&self) -> &Shape {
        self.tensor.layout().shape()
    }

    /// Its elements, row by row.
    pub fn values(&self) -> &[f32] {
        &self.tensor.storage()[self.span.clone()]
    }

    /// Copies first if anything else holds the tensor, or it starts within a cache line.
    pub fn values_mut(&mut self) -> &mut [f32] {
        if !self.tensor.is_unique() || self.values().as_ptr().align_offset(CACHE_LINE) != 0 {
            let mut copy = Self::zeros(self.shape().clone());
            copy.values_mut().copy_from_slice(self.values());
            *self = copy;
        }
        &mut self.tensor.storage_mut()[self.span.clone()]
    }

    /// The same memory as a burn tensor.
    pub fn into_tensor<const D: usize>(self) -> Tensor<D> {
        Tensor::from_primitive::<Flex>(self.tensor)
    }
}
