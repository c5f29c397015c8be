//! Which backend will finish a job first, from timing a little of it on each.

use super::trainer::Trainer;
use super::workers::{on_threads, side_by_side};
use crate::data::{Data, Split};
use crate::device::{self, AdapterKind, Backend, Hardware};
use crate::engine::{Member, Snapshot, TrainConfig};
use crate::error::Result;
use crate::settings::Settings;
use crate::text::significant;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

/// A job that the CPU ends within so many seconds cannot pay for opening a GPU and compiling for it.
const SHORT: f64 = 8.0;
/// The share of the CPU's whole job that each side's timing may take.
const BUDGET: f64 = 0.015;
/// The most of the CPU's time that a GPU may take, to be clearly faster.
const CLEARLY: f64 = 0.8;
/// The training images of the first timing, and how many times as many each next one has.
const FIRST: usize = 256;
const GROWTH: usize = 4;
/// A timing's epochs. The first compiles, and a GPU begins the last one early, so the middle one counts.
const EPOCHS: usize = 3;

/// What epochs over some of the images showed, in seconds.
#[derive(Clone, Copy, Debug)]
struct Timing {
    /// One such epoch.
    epoch: f64,
    /// The whole job at that pace.
    job: f64,
}

/// The seconds of the whole job, from timings of ever more of its `count` images while `goes_on`
/// allows one of that cost after the estimate so far.
fn estimate(
    count: usize,
    mut time: impl FnMut(usize) -> Result<Timing>,
    goes_on: impl Fn(f64, f64) -> bool,
) -> Result<f64> {
    let (mut images, mut spent) = (FIRST.min(count), 0.0);
    loop {
        let Timing { epoch, job } = time(images)?;
        let more = count.min(images * GROWTH);
        spent += EPOCHS as f64 * epoch;
        if more == images
            || !goes_on(spent + EPOCHS as f64 * epoch * (more as f64 / images as f64), job)
        {
            return Ok(job);
        }
        images = more;
    }
}

/// The GPU that `open` gives if it should have the job, and in any case why. `open` gives `None`
/// where there is no hardware.
fn decide<G>(
    count: usize,
    on_cpu: impl FnMut(usize) -> Result<Timing>,
    open: impl FnOnce() -> Result<Option<G>>,
    on_gpu: impl Fn(&G, usize) -> Result<Timing>,
) -> Result<(Option<G>, String)> {
    let cpu = estimate(count, on_cpu, |cost, job| job > SHORT && cost <= BUDGET * job)?;
    if cpu <= SHORT {
        return Ok((None, "the job is too small for a GPU".into()));
    }
    let timed = |gpu: G| {
        Ok((estimate(count, |images| on_gpu(&gpu, images), |cost, _| cost <= BUDGET * cpu)?, gpu))
    };
    Ok(match open().and_then(|gpu| gpu.map(timed).transpose()) {
        Err(error) => (None, format!("the GPU cannot be used: {error}")),
        Ok(None) => (None, "there is no hardware GPU".into()),
        Ok(Some((own, gpu))) => {
            let [on_cpu, on_gpu] = [cpu, own].map(|seconds| significant(seconds, 2));
            let why = format!(
                "by a short trial, the job takes about {on_cpu} s on the CPU and {on_gpu} s on the GPU"
            );
            ((own < CLEARLY * cpu).then_some(gpu), why)
        }
    })
}

impl Trainer {
    /// Puts `data` on the backend that will finish this many `runs` of `settings` first, and says
    /// why in one clause. Fails if the settings cannot be trained at all.
    pub fn fastest(
        data: Data,
        settings: &Settings,
        runs: usize,
        reference: bool,
    ) -> Result<(Self, String)> {
        let cpu = Self::new(data.clone(), Hardware::cpu(), reference)?;
        cpu.require_room(settings)?;
        let open = || {
            let adapters = device::adapters();
            if adapters.iter().all(|own| own.kind == AdapterKind::Software) {
                return Ok(None);
            }
            let index = device::preferred(&adapters)?;
            let opened = || Self::new(data, Hardware::open(Backend::Wgpu, Some(index))?, reference);
            (adapters[index].kind != AdapterKind::Software).then(opened).transpose()
        };
        let time = |trainer: &Self, images| trainer.time(settings, runs.max(1), images, true);
        let count = TrainConfig::new(settings, &cpu.data)?.counts[0];
        let (gpu, why) = decide(count, |images| time(&cpu, images), open, time)?;
        Ok((gpu.unwrap_or(cpu), why))
    }

    /// About how long this many `runs` take. The timing has ten steps, since some rules do their
    /// heaviest work only that often.
    pub(crate) fn seconds_for(
        &self,
        settings: &Settings,
        runs: usize,
        scores_test: bool,
    ) -> Result<f64> {
        let config = TrainConfig::new(settings, &self.data)?;
        Ok(self
            .time(settings, runs, config.counts[0].min(10 * config.batch_size), scores_test)?
            .job)
    }

    /// Times as many of the `runs` as train at once, on so many training `images`.
    fn time(
        &self,
        settings: &Settings,
        runs: usize,
        images: usize,
        scores_test: bool,
    ) -> Result<Timing> {
        self.require_room(settings)?;
        let whole = TrainConfig::new(settings, &self.data)?;
        let method = whole.method(&settings.optim)?;
        let mut config = whole.clone();
        config.counts = whole.counts.map(|count| (count * images).div_ceil(whole.counts[0]));
        config.counts[2] *= usize::from(scores_test);
        (config.settings.epochs, config.settings.batch_size) =
            (EPOCHS, whole.batch_size.min(images));
        let layout = self.engine.layout(&config, &method, None, [runs, 1]);
        let (workers, size) =
            self.at_once(&config, layout.as_ref(), std::slice::from_ref(&method), runs)?;

        // Which images they are does not matter to the time.
        let [train, validation, test] = config.counts.map(|count| Vec::from_iter(0..count));
        let (split, weights) =
            (Arc::new(Split { train, validation, test }), whole.initial_weights(&self.data)?);
        // At the rate 0 no run diverges and ends early.
        let member = |_| Member {
            method: method.clone(),
            lr: 0.0,
            seed: 0,
            split: split.clone(),
            start: Snapshot::initial(weights.clone()),
            best_epoch: None,
        };
        let slowest = Mutex::new(0.0f64);
        let train = || {
            let members = Vec::from_iter((0..size).map(member));
            let mut cohort = self.engine.cohort(&config, layout.as_ref(), &members)?;
            let mut epoch = || {
                let started = Instant::now();
                cohort.epoch(&AtomicBool::new(false)).map(|_| started.elapsed().as_secs_f64())
            };
            let seconds = [epoch()?, epoch()?, epoch()?];
            let mut slowest = slowest.lock().unwrap_or_else(PoisonError::into_inner);
            *slowest = slowest.max(seconds[1]);
            Ok(())
        };
        let threads = self.threads_for(&config, workers);
        side_by_side(vec![(); workers], workers, |()| {
            on_threads(threads, || self.hardware.guard(train))
        })?;
        let epoch = slowest.into_inner().unwrap_or_else(PoisonError::into_inner);
        let epochs = whole.epochs * runs.div_ceil(workers * size);
        Ok(Timing { epoch, job: epoch * epochs as f64 * whole.counts[0] as f64 / images as f64 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::DeviceError;
    use std::cell::Cell;

    const IMAGES: usize = 50_000;
    const JOB_EPOCHS: f64 = 600.0;

    /// A device that takes `seconds` for the whole job, and adds what timing it costs to `clock`.
    fn device(seconds: f64, clock: &Cell<f64>) -> impl Fn(usize) -> Result<Timing> {
        move |images| {
            let epoch = seconds / JOB_EPOCHS * images as f64 / IMAGES as f64;
            clock.set(clock.get() + EPOCHS as f64 * epoch);
            Ok(Timing { epoch, job: seconds })
        }
    }

    /// Whether the GPU is taken, why, and what the timing cost.
    fn race(cpu: f64, gpu: f64) -> (bool, String, f64) {
        let clock = Cell::new(0.0);
        let (taken, why) = decide(
            IMAGES,
            device(cpu, &clock),
            || Ok(Some(())),
            |(), images| device(gpu, &clock)(images),
        )
        .unwrap();
        (taken.is_some(), why, clock.get())
    }

    #[test]
    fn a_short_job_opens_no_gpu() {
        let clock = Cell::new(0.0);
        let (taken, _) =
            decide::<()>(IMAGES, device(3.0, &clock), || panic!("it looked"), |_, _| panic!())
                .unwrap();
        assert!(taken.is_none() && clock.get() < 0.001);
    }

    #[test]
    fn a_gpu_is_taken_if_clearly_faster_and_the_trial_costs_a_few_percent() {
        for (gpu, is_taken) in [(2.0, true), (70.0, true), (95.0, false), (5000.0, false)] {
            let (taken, why, cost) = race(100.0, gpu);
            assert!(taken == is_taken && cost <= 3.0, "{gpu}: {cost} s");
            assert!(
                why.contains("100 s on the CPU") && why.contains(&significant(gpu, 2)),
                "{why}"
            );
        }
    }

    #[test]
    fn a_gpu_that_fails_to_open_or_to_compile_leaves_the_job_on_the_cpu_with_the_reason() {
        let clock = Cell::new(0.0);
        let lost = || DeviceError::Lost("no shader".into()).into();
        let opens: [&dyn Fn() -> Result<Option<()>>; 2] = [&|| Err(lost()), &|| Ok(Some(()))];
        for open in opens {
            let (taken, why) =
                decide(IMAGES, device(100.0, &clock), open, |(), _| Err(lost())).unwrap();
            assert!(taken.is_none() && why.contains("no shader"), "{why}");
        }
    }

    #[test]
    fn each_backend_can_be_timed_on_part_of_a_job() {
        let data = Data::new(crate::data::mnist_sample(600), None).unwrap();
        let backends = [Backend::Cpu]
            .into_iter()
            .chain((!device::adapters().is_empty()).then_some(Backend::Wgpu));
        for backend in backends {
            let trainer =
                Trainer::new(data.clone(), Hardware::open(backend, None).unwrap(), false).unwrap();
            let Timing { epoch, job } = trainer.time(&Settings::default(), 1, 250, true).unwrap();
            assert!(
                epoch > 0.0 && (job / epoch - 120.0).abs() < 1e-6,
                "{backend}: {epoch} and {job}"
            );
        }
    }
}
