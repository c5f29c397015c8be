//! The general engine: any layers and any task, by burn's tensor operations and autodiff. The fused
//! kernels are tested against it.

use super::gradients::{Gradients, ImageScore, pieces};
use crate::data::{Data, Images, Normalization, augment};
use crate::device::{Backend, Hardware};
use crate::error::Result;
use crate::model::{Masks, Network, read_floats};
use crate::task::Task;
use burn::module::Module;
use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor, TensorData};
use rayon::prelude::*;
use std::ops::Range;

/// The floats of a slab's widest layer. On a GPU that is half of WebGPU's smallest binding limit.
const GPU_SLAB: usize = 16 << 20;
/// On the CPU it fits a core's cache, and threads take a slab each.
const CPU_SLAB: usize = 1 << 18;

pub struct AutodiffEngine {
    data: Data,
    task: Task,
    augment: bool,
    device: Device,
    is_gpu: bool,
    order: Vec<usize>,
    /// For each slab so far, `[image, (loss, probability, predicted)]`.
    unread: Vec<Tensor<2>>,
    scores: Vec<ImageScore>,
}

/// A network's input for `images`.
pub fn standardised(images: &Images, normalization: Normalization, device: &Device) -> Tensor<2> {
    let (scale, shift) = normalization.scale_and_shift();
    let inputs = images.pixels.iter().map(|&pixel| scale * f32::from(pixel) + shift);
    Tensor::from_data(TensorData::new(inputs.collect(), [images.count(), images.area()]), device)
}

impl AutodiffEngine {
    pub fn new(data: Data, task: Task, augment: bool, hardware: &Hardware) -> Self {
        let (device, is_gpu) = (hardware.device.clone(), hardware.backend == Backend::Wgpu);
        Self {
            data,
            task,
            augment,
            device,
            is_gpu,
            order: Vec::new(),
            unread: Vec::new(),
            scores: Vec::new(),
        }
    }

    /// Each image's loss, and its row of `unread`.
    fn forward(
        &self,
        network: &Network,
        slab: Range<usize>,
        masks: Option<Masks>,
    ) -> [Tensor<2>; 2] {
        let rows = &self.order[slab];
        let mut images = self.data.images.select(rows.iter().copied());
        if let Some(Masks { key, first_image }) = masks.filter(|_| self.augment) {
            let all = &self.data.images;
            for ((changed, &row), place) in
                images.pixels.chunks_mut(all.area()).zip(rows).zip(first_image..)
            {
                augment(all.image(row), all.size, key, place, changed);
            }
        }
        let device =
            if masks.is_some() { self.device.clone().autodiff() } else { self.device.clone() };
        let logits =
            network.forward_with(standardised(&images, self.data.normalization, &device), masks);
        let losses = self.task.losses(logits.clone(), &images, self.data.classes);
        let (logits, loss) = (logits.inner(), losses.clone().inner());
        let answer = match self.task.has_accuracy() {
            true => [softmax(logits.clone(), 1).max_dim(1), logits.argmax(1).float()],
            false => [loss.zeros_like(), loss.zeros_like()],
        };
        [losses, Tensor::cat([&[loss], &answer[..]].concat(), 1)]
    }

    /// Does `work` on each slab of `positions`, and sums its gradients in the slabs' order. That
    /// order, and so the result, is the same for any number of threads.
    fn by_slab(
        &mut self,
        network: &Network,
        positions: Range<usize>,
        work: impl Fn(&Self, Range<usize>) -> (Tensor<2>, Vec<Tensor<2>>) + Sync,
    ) -> Vec<Tensor<2>> {
        let (floats, at_once) =
            if self.is_gpu { (GPU_SLAB, 1) } else { (CPU_SLAB, rayon::current_num_threads()) };
        let slabs =
            Vec::from_iter(pieces(positions, (floats / network.architecture.widest()).max(1)));
        let mut sums: Vec<Tensor<2>> = Vec::new();
        for slabs in slabs.chunks(at_once) {
            // A lone item stays on this thread, which a GPU needs.
            let done: Vec<_> = slabs.par_iter().map(|slab| work(self, slab.clone())).collect();
            for (scores, gradients) in done {
                self.unread.push(scores);
                sums = match sums.is_empty() {
                    true => gradients,
                    false => sums.into_iter().zip(gradients).map(|(sum, own)| sum + own).collect(),
                };
            }
        }
        sums
    }
}

impl Gradients for AutodiffEngine {
    fn begin(&mut self, order: Vec<usize>) {
        (self.order, self.unread, self.scores) = (order, Vec::new(), Vec::new());
    }

    fn gradients(&mut self, network: &Network, batch: Range<usize>, key: u32) -> Vec<Tensor<2>> {
        self.by_slab(network, batch.clone(), |engine, slab| {
            let masks = Masks { key, first_image: slab.start - batch.start };
            let network = network.clone().train();
            let [losses, scores] = engine.forward(&network, slab, Some(masks));
            let grads = (losses.sum() / batch.len() as f64).backward();
            let of =
                |own: Tensor<2>| own.grad(&grads).expect("the loss depends on every parameter");
            (scores, network.tensors().map(of).collect())
        })
    }

    fn score(&mut self, network: &Network, positions: Range<usize>) {
        self.by_slab(network, positions, |engine, slab| {
            let [_, scores] = engine.forward(network, slab, None);
            (scores, Vec::new())
        });
    }

    fn scores(&mut self) -> Result<&[ImageScore]> {
        let values = read_floats(Tensor::cat(std::mem::take(&mut self.unread), 0))?;
        let rows = values.as_chunks().0.iter().zip(&self.order[self.scores.len()..]);
        self.scores.extend(rows.map(|(&[loss, probability, predicted], &row)| {
            let correct = predicted as usize == self.data.class_of(row);
            ImageScore { loss, probability, predicted: predicted as u8, correct }
        }));
        Ok(&self.scores)
    }
}
