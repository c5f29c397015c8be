//! The fused gradients against burn's autodiff, on seeded odd shapes.

use super::distance;
use crate::data::{Data, Images};
use crate::device::Hardware;
use crate::engine::autodiff::AutodiffEngine;
use crate::engine::cpu::CpuEngine;
use crate::engine::gradients::{Gradients, pieces};
use crate::model::{Activation, Architecture, Layers, Network, Weights};
use crate::random::{Dropout, Random, Stream};
use crate::task::Task;
use burn::tensor::Device;
use fearless_simd::Level;
use std::sync::Arc;

pub struct Case {
    pub data: Data,
    weights: Weights,
    architecture: Arc<Architecture>,
    task: Task,
    augment: bool,
    batch_size: usize,
    order: Vec<usize>,
}

impl Case {
    pub fn new(
        seed: u64,
        size: [usize; 2],
        hidden: &Layers,
        classes: usize,
        batch_size: usize,
    ) -> Option<Self> {
        let mut random = Random::new(seed, Stream::Split);
        let area = size[0] * size[1];
        // A full batch, a short one, and a few images that are only scored.
        let count = batch_size + batch_size.div_ceil(3) + 5;
        let lit = [0.01, 0.05, 0.3, 1.0][random.below(4)];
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
        let dropout = if seed % 4 == 3 { 0.3 } else { 0.0 };
        let task = if seed % 5 == 4 { Task::Autoencoder } else { Task::Classify };
        let data = Data::new(Images { size, pixels, labels }, None).unwrap();
        let (activation, outputs) =
            (Activation::ALL[seed as usize % 3], task.outputs(size, data.classes));
        let architecture = Architecture::new(hidden, activation, dropout, size, outputs).ok()?;
        Some(Self {
            data,
            weights: Weights::initial(&architecture.parameters, seed),
            architecture: architecture.into(),
            task,
            augment: seed % 7 == 6,
            batch_size,
            order,
        })
    }

    fn dense(seed: u64) -> Self {
        let mut random = Random::new(seed, Stream::Weights);
        let mut pick = |choices: &[usize]| choices[random.below(choices.len())];
        let size = [pick(&[1, 3, 8, 16, 28]), pick(&[2, 5, 16, 17, 28])];
        let widths: Vec<usize> = (0..pick(&[0, 1, 1, 2, 3]))
            .map(|_| pick(&[1, 7, 16, 20, 23, 33, 35, 41, 50, 64, 65, 130]))
            .collect();
        let classes = pick(&[2, 3, 10, 16, 17, 62, 70, 256]);
        let batch_size = pick(&[1, 2, 15, 33, 128, 129, 256, 300, 1100]);
        Self::new(seed, size, &Layers::dense(&widths).unwrap(), classes, batch_size).unwrap()
    }

    /// Any layers in any order. `None` if they do not fit the images.
    fn convolutional(seed: u64) -> Option<Self> {
        let mut random = Random::new(seed, Stream::Weights);
        let mut pick = |choices: &[usize]| choices[random.below(choices.len())];
        let size = [pick(&[1, 7, 12, 17, 21]), pick(&[5, 12, 16, 19])];
        let mut layers = Vec::from_iter((0..pick(&[1, 2, 3, 4, 5])).map(|_| {
            match pick(&[0, 0, 0, 1, 1, 2, 2, 3]) {
                2 => format!("pool{}", pick(&[1, 2, 2, 2, 3])),
                3 => "drop0.25".into(),
                same => format!(
                    "conv{}x{}{}",
                    pick(&[1, 6, 16, 24, 33, 70]),
                    pick(&[1, 2, 3, 3, 4, 5, 7]),
                    ["", "same"][same]
                ),
            }
        }));
        layers.extend(
            [&[][..], &["16"], &["70", "drop0.5", "drop0.1"], &["130", "9"]][pick(&[0, 1, 2, 3])]
                .iter()
                .map(|own| own.to_string()),
        );
        Self::new(
            seed,
            size,
            &layers.join("-").parse().unwrap(),
            pick(&[2, 10, 17]),
            pick(&[1, 3, 9, 14]),
        )
    }

    /// Shapes that are sure to take each of Winograd's tiles, and a batch of several slabs.
    fn chosen() -> impl Iterator<Item = Self> {
        let cases = [
            ("conv24x3-conv32x3-pool2-drop0.25-32", 5),
            ("conv32x2-conv40x4-pool3", 5),
            ("conv32x5same-conv32x5same-pool2-20", 5),
            ("conv4x3-pool2-conv5x3", 500),
        ];
        cases.into_iter().zip([1, 0, 1, 10]).map(|((layers, batch_size), seed)| {
            Self::new(seed, [16, 19], &layers.parse().unwrap(), 10, batch_size).unwrap()
        })
    }

    /// Hidden units and logits that get inputs of ±100.
    pub fn saturated(seed: u64) -> Self {
        let mut case = Self::new(seed, [3, 5], &Layers::dense(&[9]).unwrap(), 4, 10).unwrap();
        for bias in case.weights.matrices[1..].iter_mut().step_by(2) {
            bias[..2].copy_from_slice(&[100.0, -100.0]);
        }
        case
    }

    fn fused(&self, level: Level) -> Vec<Vec<f64>> {
        self.results(&mut CpuEngine::new(
            self.data.clone(),
            &self.architecture,
            self.task,
            self.augment,
            level,
        ))
    }

    /// Every gradient of every batch, then the totals.
    fn results(&self, engine: &mut dyn Gradients) -> Vec<Vec<f64>> {
        let model = Network::new(self.architecture.clone(), &self.weights, &Device::flex());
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
            results.push(vec![
                part.iter().filter(|score| score.correct && self.task.has_accuracy()).count()
                    as f64,
            ]);
        }
        results
    }

    fn assert_equals_autodiff(&self) {
        let plain = self.results(&mut AutodiffEngine::new(
            self.data.clone(),
            self.task,
            self.augment,
            &Hardware::cpu(),
        ));
        for (level, fused) in levels().into_iter().map(|level| (level, self.fused(level))) {
            assert_eq!(fused.len(), plain.len());
            for (index, (fused, plain)) in fused.iter().zip(&plain).enumerate() {
                let (error, size) =
                    (distance(fused, plain), distance(plain, &vec![0.0; plain.len()]));
                let case = (self.architecture.to_string(), self.batch_size, level);
                assert!(
                    error <= 2e-5 * size + 1e-7,
                    "result {index} of {case:?} is off by {error} in {size}"
                );
            }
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
fn dense_gradients_equal_autodiff_with_every_instruction_set() {
    (0..60)
        .map(Case::dense)
        .chain((0..3).map(Case::saturated))
        .for_each(|case| case.assert_equals_autodiff());
}

#[test]
fn convolutional_gradients_equal_autodiff_with_every_instruction_set() {
    (0..)
        .filter_map(Case::convolutional)
        .take(80)
        .chain(Case::chosen())
        .for_each(|case| case.assert_equals_autodiff());
}

#[test]
fn cpu_gradients_have_the_same_bits_on_any_number_of_threads() {
    let pools = [1, 2, 3, 7]
        .map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let convolutional = (500..).filter_map(Case::convolutional).take(20).chain(Case::chosen());
    for case in (100..130).map(Case::dense).chain(convolutional) {
        let results = pools.each_ref().map(|pool| pool.install(|| case.fused(Level::new())));
        assert!(results.iter().all(|result| *result == results[0]), "{}", case.architecture);
    }
}

/// Stored runs with dropout go on with these masks. `tests/fixtures/epochs.py` has the same rule.
#[test]
fn dropout_masks_stay_as_they_were_released() {
    let mask = Dropout::new(0.5, Dropout::key(0, 7)).unwrap().mask(1, 3);
    assert_eq!((0..32).fold(0u32, |bits, unit| 2 * bits + u32::from(mask(unit) > 0.0)), 0x9a506c9c);
}
