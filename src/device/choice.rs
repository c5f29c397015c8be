//! Which backend will finish a whole job first, by a fixed rule.

use super::adapters::{Adapter, AdapterKind, preferred};
use super::backend::Backend;
use crate::error::DeviceError;

/// The size of a whole job.
#[derive(Clone, Debug)]
pub struct Workload {
    /// For each layer, in one image's forward pass.
    pub multiply_adds: Vec<f64>,
    /// The number of weights.
    pub weights: f64,
    /// Images a step.
    pub batch_size: usize,
    /// Images to train on, to validate on and to test on.
    pub counts: [usize; 3],
    /// The run's number of epochs.
    pub epochs: usize,
    /// The number of runs.
    pub runs: usize,
    /// The CPU's threads that the job would keep busy.
    pub threads: usize,
}

/// The backend that `auto` takes.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The backend.
    pub backend: Backend,
    /// For wgpu, the adapter's number.
    pub adapter: Option<usize>,
    /// One clause.
    pub why: String,
}

/// What a processor is taken to manage.
#[derive(Clone, Copy)]
struct Pace {
    /// Seconds before the first step.
    start: f64,
    /// Seconds for each layer of each step, however many runs share it.
    layer: f64,
    /// Multiply-adds a second, counted as if no pixel were blank.
    rate: f64,
    /// The multiply-adds that take as long as updating a weight.
    update: f64,
}

// Of one thread, from the epochs timed in docs/performance.md.
const AVX512: Pace = Pace { start: 0.0, layer: 0.0, rate: 160e9, update: 48.0 };
const OTHER_CPU: Pace = Pace { rate: 80e9, ..AVX512 };
// Assumed, since no card has been timed, and meant to be slower than most.
const DISCRETE: Pace = Pace { start: 2.0, layer: 20e-6, rate: 1e12, update: 128.0 };
const OTHER_GPU: Pace = Pace { layer: 50e-6, rate: 100e9, update: 64.0, ..DISCRETE };

impl Pace {
    fn seconds(self, job: &Workload, workers: usize) -> f64 {
        let layers = &job.multiply_adds;
        let (first, forward) = (layers.first().unwrap_or(&0.0), layers.iter().sum::<f64>());
        let [train, validation, test] = job.counts.map(|count| count as f64);
        let steps = (train / job.batch_size.max(1) as f64).ceil();
        // Forward, the gradient, and but for the first layer backward.
        let work = train * (3.0 * forward - first)
            + (validation + test) * forward
            + steps * self.update * job.weights;
        let epoch = steps * layers.len() as f64 * self.layer
            + job.runs as f64 * work / (self.rate * workers as f64);
        self.start + job.epochs as f64 * epoch
    }
}

/// `adapters` is called only if a GPU could win.
pub(super) fn choose_among(job: &Workload, adapters: impl FnOnce() -> Vec<Adapter>) -> Choice {
    #[cfg(target_arch = "x86_64")]
    let is_wide = fearless_simd::Level::new().as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    let is_wide = false;
    decide(job, if is_wide { AVX512 } else { OTHER_CPU }, || {
        let adapters = adapters();
        preferred(&adapters).map(|index| (index, adapters[index].kind))
    })
}

fn decide(
    job: &Workload,
    cpu: Pace,
    gpu: impl FnOnce() -> Result<(usize, AdapterKind), DeviceError>,
) -> Choice {
    let on_cpu = |why: &str| Choice { backend: Backend::Cpu, adapter: None, why: why.into() };
    let beats_cpu = |gpu: Pace| gpu.seconds(job, 1) < cpu.seconds(job, job.threads.max(1));
    if !beats_cpu(DISCRETE) {
        return on_cpu("the job is too small to pay for starting a GPU");
    }
    match gpu() {
        Err(error) => on_cpu(&error.to_string()),
        Ok((_, AdapterKind::Software)) => on_cpu("there is no hardware GPU"),
        Ok((_, kind)) if kind != AdapterKind::Discrete && !beats_cpu(OTHER_GPU) => {
            on_cpu("it should finish before this machine's GPU would")
        }
        Ok((index, _)) => {
            let why = "it should finish a job of this size before the CPU would".into();
            Choice { backend: Backend::Wgpu, adapter: Some(index), why }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{AdapterKind::*, Backend::*, *};

    fn main_job(runs: usize, threads: usize) -> Workload {
        let (multiply_adds, counts) = (vec![39_200.0, 500.0], [50_000, 10_000, 10_000]);
        Workload {
            multiply_adds,
            weights: 39_700.0,
            batch_size: 256,
            counts,
            epochs: 60,
            runs,
            threads,
        }
    }

    fn taken(job: &Workload, cpu: Pace, kind: AdapterKind) -> Backend {
        let choice = decide(job, cpu, || Ok((3, kind)));
        assert_eq!(choice.adapter, (choice.backend == Wgpu).then_some(3));
        choice.backend
    }

    #[test]
    fn a_job_that_ends_before_a_gpu_could_start_looks_for_none() {
        for job in [main_job(1, 2), Workload { epochs: 1, ..main_job(15, 2) }] {
            assert_eq!(decide(&job, OTHER_CPU, || panic!("it looked")).backend, Cpu);
        }
    }

    #[test]
    fn many_runs_and_wide_models_go_to_a_card() {
        assert_eq!(taken(&main_job(30, 4), AVX512, Discrete), Wgpu);
        assert_eq!(
            taken(
                &Workload {
                    multiply_adds: vec![784e3, 1e6, 1e4],
                    weights: 1_794e3,
                    ..main_job(1, 4)
                },
                AVX512,
                Discrete
            ),
            Wgpu
        );
    }

    #[test]
    fn tiny_steps_and_many_cores_keep_a_job_on_the_cpu() {
        assert_eq!(taken(&Workload { batch_size: 1, ..main_job(1, 1) }, AVX512, Discrete), Cpu);
        assert_eq!(taken(&main_job(120, 64), AVX512, Discrete), Cpu);
    }

    #[test]
    fn a_lesser_gpu_has_to_beat_the_cpu_too_and_software_never_does() {
        assert_eq!(taken(&main_job(30, 4), OTHER_CPU, Integrated), Cpu);
        assert_eq!(taken(&main_job(30, 1), OTHER_CPU, Integrated), Wgpu);
        assert_eq!(taken(&main_job(1000, 1), OTHER_CPU, Software), Cpu);
        let choice = decide(&main_job(1000, 1), OTHER_CPU, || Err(DeviceError::NoAdapter));
        assert_eq!((choice.backend, choice.why.as_str()), (Cpu, "wgpu found no adapter"));
    }
}
