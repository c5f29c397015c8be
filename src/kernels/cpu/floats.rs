//! The floats inside a burn-flex tensor.

use super::matrix::CACHE_LINE;
use burn::backend::Flex;
use burn::backend::flex::{FlexTensor, Layout};
use burn::tensor::{Bytes, DType, Shape, Tensor};

/// An `f32` tensor whose elements lie row by row.
#[derive(Clone)]
pub struct Floats(FlexTensor);

impl Floats {
    pub fn of<const D: usize>(tensor: Tensor<D>) -> Self {
        let tensor = tensor.try_into_primitive::<Flex>().expect("the tensor is on the CPU backend");
        Self(if tensor.is_contiguous() { tensor } else { tensor.to_contiguous() })
    }

    /// They start on a cache line: vectors that straddle two take twice as long to update.
    pub fn zeros(shape: Shape) -> Self {
        let storage = vec![0f32; shape.num_elements() + CACHE_LINE / 4];
        let offset = storage.as_ptr().align_offset(CACHE_LINE);
        let strides = Layout::contiguous(shape.clone()).strides().to_vec();
        Self(FlexTensor::new(
            Bytes::from_elems(storage),
            Layout::new(shape, strides, offset),
            DType::F32,
        ))
    }

    pub fn values(&self) -> &[f32] {
        self.0.as_slice().expect("the tensor is contiguous f32")
    }

    /// Copies first if anything else holds the tensor.
    pub fn values_mut(&mut self) -> &mut [f32] {
        if !self.0.is_unique() {
            let mut copy = Self::zeros(self.0.layout().shape().clone());
            copy.values_mut().copy_from_slice(self.values());
            *self = copy;
        }
        let (start, count) = (self.0.layout().start_offset(), self.0.layout().num_elements());
        &mut self.0.storage_mut()[start..][..count]
    }

    pub fn into_tensor<const D: usize>(self) -> Tensor<D> {
        Tensor::from_primitive::<Flex>(self.0)
    }
}
