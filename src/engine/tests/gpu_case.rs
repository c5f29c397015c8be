//! Small cohorts, trained on the GPU's kernels and by burn's autodiff and `Optimizer`.

use super::distance;
use crate::data::{Data, Images};
use crate::device::Hardware;
use crate::engine::gpu::{Bounds, GpuEngine};
use crate::engine::{Cohort, Engine, Epoch, Layout, Member, Report, Snapshot, TrainConfig};
use crate::model::{Activation, Layers, Weights};
use crate::optim::Spec;
use crate::random::{Random, Stream};
use crate::train::Settings;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

/// Held to WebGPU's guaranteed limits, so that a kernel which needs more fails here. Without an
/// adapter the tests are skipped, but not in CI.
pub fn gpu() -> Option<&'static Hardware> {
    static GPU: LazyLock<crate::Result<Hardware>> = LazyLock::new(Hardware::wgpu_baseline);
    let skip = |error: &&crate::Error| {
        assert!(std::env::var_os("CI").is_none(), "{error}");
        // Not `eprintln!`, which the test harness would hide.
        let _ = writeln!(std::io::stderr(), "SKIPPED: {error}");
    };
    GPU.as_ref().inspect_err(skip).ok()
}

pub struct Case {
    pub data: Data,
    pub config: TrainConfig,
}

/// A member's epochs, and where they left it.
pub struct Outcome {
    pub reports: Vec<Report>,
    pub end: Snapshot,
}

impl Case {
    /// One epoch on random images: a full batch and a short one, and some to validate and test on.
    pub fn new(widths: &[usize], activation: Activation, batch_size: usize) -> Self {
        Self::with_counts(
            widths,
            activation,
            batch_size,
            [batch_size + batch_size.div_ceil(3), 7, 11],
        )
    }

    pub fn with_counts(
        widths: &[usize],
        activation: Activation,
        batch_size: usize,
        counts: [usize; 3],
    ) -> Self {
        let (area, classes, mut random) =
            (widths[0], widths[widths.len() - 1], Random::new(0, Stream::Split));
        let mut images = |count: usize| {
            let pixels = (0..count * area).map(|_| random.below(256) as u8).collect();
            let labels = [0, classes - 1].into_iter().chain((2..).map(|_| random.below(classes)));
            Images {
                size: [1, area],
                pixels,
                labels: labels.take(count).map(|label| label as u8).collect(),
            }
        };
        let data =
            Data::new(images(counts[0] + counts[1]), (counts[2] > 0).then(|| images(counts[2])))
                .unwrap();
        let settings = Settings {
            epochs: 1,
            batch_size,
            val_size: Some(counts[1]),
            activation: Some(activation),
            model: Layers::dense(&widths[1..widths.len() - 1]).unwrap(),
            ..Settings::default()
        };
        Self { config: TrainConfig::new(&settings, &data).unwrap(), data }
    }

    /// The same images with other settings.
    pub fn with(&self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = self.config.settings.clone();
        change(&mut settings);
        Self { config: TrainConfig::new(&settings, &self.data).unwrap(), data: self.data.clone() }
    }

    pub fn member(&self, spec: &Spec, seed: u64) -> Member {
        let weights = Weights::initial(&self.config.architecture.parameters, seed);
        Member {
            method: spec.method().unwrap(),
            lr: spec.lr(),
            seed,
            split: Arc::new(self.data.split(self.config.counts[1], seed).unwrap()),
            start: Snapshot::initial(weights),
            best_epoch: None,
        }
    }

    /// With seeds 0, 1, 2, 0 and so on.
    pub fn members(&self, specs: &[&str]) -> Vec<Member> {
        specs
            .iter()
            .zip(0..)
            .map(|(spec, index)| self.member(&spec.parse().unwrap(), index % 3))
            .collect()
    }

    /// `None` if there is no adapter.
    pub fn engine(&self, change: impl FnOnce(Bounds) -> Bounds) -> Option<GpuEngine> {
        Some(GpuEngine::within(&self.data, gpu()?, change).unwrap())
    }

    pub fn layout(&self, engine: &GpuEngine) -> Layout {
        engine.layout(&self.config, 1, 1)
    }

    pub fn train(&self, engine: &GpuEngine, layout: &Layout, members: &[Member]) -> Vec<Outcome> {
        finish(engine.cohort(&self.config, layout, members).unwrap(), members.len())
    }

    /// Trains the members, and holds each to the plain engine on the CPU.
    pub fn assert_equals_plain(
        &self,
        engine: &GpuEngine,
        layout: &Layout,
        members: &[Member],
    ) -> Vec<Outcome> {
        let plain = Engine::new(&self.data, &Hardware::cpu(), true).unwrap();
        let wanted = finish(plain.cohort(&self.config, None, members).unwrap(), members.len());
        let outcomes = self.train(engine, layout, members);
        for (index, ((outcome, wanted), member)) in
            outcomes.iter().zip(&wanted).zip(members).enumerate()
        {
            let what = format!("member {index} of {:?} in {layout:?}", self.config);
            outcome.assert_near(wanted, &member.start.weights, &what);
        }
        outcomes
    }
}

/// Trains until every member has ended.
pub fn finish(mut cohort: Box<dyn Cohort>, members: usize) -> Vec<Outcome> {
    let mut histories: Vec<Vec<Report>> = (0..members).map(|_| Vec::new()).collect();
    loop {
        let reports = cohort.epoch(&AtomicBool::new(false)).unwrap().unwrap();
        if reports.iter().all(|report| matches!(report, Report::Ended)) {
            let ends = cohort.snapshots(&Vec::from_iter(0..members)).unwrap();
            return histories
                .into_iter()
                .zip(ends)
                .map(|(reports, end)| Outcome { reports, end })
                .collect();
        }
        for (history, report) in histories.iter_mut().zip(reports) {
            history.extend(Some(report).filter(|report| !matches!(report, Report::Ended)));
        }
    }
}

fn doubles(floats: &[f32]) -> Vec<f64> {
    floats.iter().copied().map(f64::from).collect()
}

/// The weights that are stepped, those that are scored, the best ones, and the states by name.
pub fn numbers_of(snapshot: &Snapshot) -> Vec<Vec<f32>> {
    let weights = [Some(&snapshot.weights), snapshot.scored.as_ref(), Some(&snapshot.best)];
    let mut states = snapshot.state.0.tensors.clone();
    states.sort_by(|a, b| a.0.cmp(&b.0));
    let states = states.into_iter().map(|(_, data)| data.iter().collect());
    weights.into_iter().flatten().flat_map(|own| own.matrices.clone()).chain(states).collect()
}

impl Outcome {
    /// Each tensor may be off by 1e-4 of how far it has moved from `start`, or for a state from zero.
    fn assert_near(&self, wanted: &Self, start: &Weights, what: &str) {
        let shape = |of: &Self| {
            (of.end.epochs, of.reports.len(), of.end.scored.is_some(), of.end.state.0.tensors.len())
        };
        assert_eq!(shape(self), shape(wanted), "{what}");
        let (ours, theirs) = (numbers_of(&self.end), numbers_of(&wanted.end));
        let weights = theirs.len() - self.end.state.0.tensors.len();
        for (index, (ours, wanted)) in ours.iter().zip(&theirs).enumerate() {
            let zeros = vec![0.0; wanted.len()];
            let origin = if index < weights {
                &start.matrices[index % start.matrices.len()]
            } else {
                &zeros
            };
            let [ours, wanted, origin] = [ours, wanted, origin].map(|own| doubles(own));
            let (error, moved) = (distance(&ours, &wanted), distance(&wanted, &origin));
            assert!(error <= 1e-4 * moved, "tensor {index}: {error:e} in {moved:e}, for {what}");
        }
        for pair in self.reports.iter().zip(&wanted.reports) {
            match pair {
                (Report::Diverged, Report::Diverged) => {}
                (ours @ Report::Trained { .. }, wanted @ Report::Trained { .. }) => {
                    let (ours, wanted) = (figures(ours), figures(wanted));
                    let is_near =
                        |(ours, wanted): (&f64, &f64)| (ours - wanted).abs() <= 1e-4 * wanted.abs();
                    assert!(
                        ours.len() == wanted.len() && ours.iter().zip(&wanted).all(is_near),
                        "{ours:?} and {wanted:?}, for {what}"
                    );
                }
                _ => panic!("only one diverged, for {what}"),
            }
        }
    }

    /// To the bit.
    #[track_caller]
    pub fn assert_same_end(&self, other: &Self) {
        assert!(
            self.end.epochs == other.end.epochs && numbers_of(&self.end) == numbers_of(&other.end)
        );
        let totals = |of: &Self| figures(of.reports.last().unwrap())[..5].to_vec();
        assert_eq!(totals(self), totals(other));
    }
}

/// The epoch's figures, and then the trace.
fn figures(report: &Report) -> Vec<f64> {
    let Report::Trained { epoch, trace } = report else { panic!("it diverged") };
    let traced = trace.iter().flat_map(|step| {
        doubles(&[&[step.step as f32, step.loss], step.norms.as_flattened()].concat())
    });
    let Epoch { train_loss, val_loss, val_accuracy, test_loss, test_accuracy, .. } = *epoch;
    [Some(train_loss), val_loss, val_accuracy, test_loss, test_accuracy]
        .map(Option::unwrap_or_default)
        .into_iter()
        .chain(traced)
        .collect()
}
