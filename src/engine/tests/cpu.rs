//! The fused gradients against burn's autodiff, on seeded odd shapes.

use super::distance;
use crate::data::{Data, Images};
use crate::device::Hardware;
use crate::engine::autodiff::AutodiffEngine;
use crate::engine::cpu::CpuEngine;
use crate::engine::gradients::{Gradients, pieces};
use crate::model::{Activation, Architecture, Layers, Mlp, Network, Weights};
use crate::random::{Dropout, Random, Stream};
use crate::task::Task;
use burn::tensor::Device;
use fearless_simd::Level;
use std::sync::Arc;

pub struct Case {
    pub data: Data,
    weights: Weights,
    architecture: Arc<Architecture>,
    batch_size: usize,
    order: Vec<usize>,
}

impl Case {
    /// `widths` are the hidden layers' and then the number of classes.
    pub fn new(seed: u64, size: [usize; 2], widths: &[usize], batch_size: usize) -> Self {
        let mut random = Random::new(seed, Stream::Split);
        let (area, classes) = (size[0] * size[1], widths[widths.len() - 1]);
        // A full batch, a short one, and a few images that are only scored.
        let count = batch_size + batch_size.div_ceil(3) + 5;
        let lit = [0.05, 0.3, 1.0][random.below(3)];
        let pixels = (0..count * area)
            .map(|_| if random.uniform(0.0, 1.0) < lit { random.below(256) as u8 } else { 0 })
            .collect();
        let labels = [0, classes - 1]
            .into_iter()
            .chain((2..count).map(|_| random.below(classes)))
            .map(|label| label as u8)
            .collect();
        let mut order: Vec<usize> = (0..count).collect();
        random.shuffle(&mut order);
        let (hidden, dropout) = (
            Layers::dense(&widths[..widths.len() - 1]).unwrap(),
            if seed % 4 == 3 { 0.3 } else { 0.0 },
        );
        let architecture =
            Architecture::new(&hidden, Activation::ALL[seed as usize % 3], dropout, size, classes)
                .unwrap();
        Self {
            data: Data::new(Images { size, pixels, labels }, None).unwrap(),
            weights: Weights::initial(&architecture.parameters, seed),
            architecture: architecture.into(),
            batch_size,
            order,
        }
    }

    fn random(seed: u64) -> Self {
        let mut random = Random::new(seed, Stream::Weights);
        let mut pick = |choices: &[usize]| choices[random.below(choices.len())];
        let size = [pick(&[1, 3, 8, 16, 28]), pick(&[2, 5, 16, 17, 28])];
        let mut widths: Vec<usize> = (0..pick(&[0, 1, 1, 2, 3]))
            .map(|_| pick(&[1, 7, 16, 20, 23, 33, 35, 41, 50, 64, 65, 130]))
            .collect();
        widths.push(pick(&[2, 3, 10, 16, 17, 62, 70, 256]));
        Self::new(seed, size, &widths, pick(&[1, 2, 15, 33, 128, 129, 256, 300, 1100]))
    }

    /// Hidden units and logits that get inputs of ±100.
    pub fn saturated(seed: u64) -> Self {
        let mut case = Self::new(seed, [3, 5], &[9, 4], 10);
        for bias in case.weights.matrices[1..].iter_mut().step_by(2) {
            bias[..2].copy_from_slice(&[100.0, -100.0]);
        }
        case
    }

    fn mlp(&self) -> Mlp {
        self.architecture.as_mlp().unwrap()
    }

    /// Every gradient of every batch, then the totals.
    fn results(&self, engine: &mut dyn Gradients, device: &Device) -> Vec<Vec<f64>> {
        let model = Network::new(self.architecture.clone(), &self.weights, device);
        let parts = [0..self.order.len() - 5, self.order.len() - 5..self.order.len()];
        let mut results = Vec::new();
        engine.begin(self.order.clone());
        for (batch, t) in pieces(parts[0].clone(), self.batch_size).zip(1..) {
            let gradients = engine.gradients(&model, batch, Dropout::key(0, t));
            results.extend(gradients.into_iter().map(|own| own.into_data().iter().collect()));
        }
        engine.score(&model, parts[1].clone());
        let scores = engine.scores().unwrap();
        for part in parts.map(|part| &scores[part]) {
            results.push(vec![part.iter().map(|score| f64::from(score.loss)).sum()]);
            results.push(vec![part.iter().filter(|score| score.correct).count() as f64]);
        }
        results
    }

    pub fn assert_equals_plain(&self, engine: &mut dyn Gradients, device: &Device) {
        let plain = self.results(
            &mut AutodiffEngine::new(self.data.clone(), Task::Classify, &Hardware::cpu()),
            &Device::flex(),
        );
        let fused = self.results(engine, device);
        assert_eq!(fused.len(), plain.len());
        for (index, (fused, plain)) in fused.iter().zip(&plain).enumerate() {
            let (error, size) = (distance(fused, plain), distance(plain, &vec![0.0; plain.len()]));
            let case = (self.mlp(), self.batch_size);
            assert!(
                error <= 2e-5 * size + 1e-7,
                "result {index} of {case:?} is off by {error} in {size}"
            );
        }
    }
}

/// The best instruction set that this processor has, and those below it.
fn levels() -> Vec<Level> {
    let mut levels = vec![Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        Level::new()
            .as_avx2()
            .map(Level::Avx2)
            .into_iter()
            .chain(Level::new().as_sse4_2().map(Level::Sse4_2)),
    );
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

#[test]
fn cpu_gradients_equal_autodiff_with_every_instruction_set() {
    for case in (0..60).map(Case::random).chain((0..3).map(Case::saturated)) {
        for level in levels() {
            case.assert_equals_plain(
                &mut CpuEngine::with_level(case.data.clone(), case.mlp(), level),
                &Device::flex(),
            );
        }
    }
}

#[test]
fn cpu_gradients_have_the_same_bits_on_any_number_of_threads() {
    let pools = [1, 2, 3, 7]
        .map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for case in (100..130).map(Case::random) {
        let results = pools.each_ref().map(|pool| {
            pool.install(|| {
                case.results(&mut CpuEngine::new(case.data.clone(), case.mlp()), &Device::flex())
            })
        });
        assert!(results.iter().all(|result| *result == results[0]), "{:?}", case.weights.widths());
    }
}

/// Stored runs with dropout go on with these masks. `tests/fixtures/epochs.py` has the same rule.
#[test]
fn dropout_masks_stay_as_they_were_released() {
    let mask = Dropout::new(0.5, Dropout::key(0, 7)).unwrap().mask(1, 3);
    assert_eq!((0..32).fold(0u32, |bits, unit| 2 * bits + u32::from(mask(unit) > 0.0)), 0x9a506c9c);
}
