//! What the GPU's kernels cannot take, and a GPU that fails.

use super::gpu;
use crate::support::{Scratch, distance, mnist};
use gradrace::data::Data;
use gradrace::device::Hardware;

use gradrace::optim::{Rule, Spec, Step, Value};
use gradrace::store::Run;
use gradrace::train::{Settings, Status, Trainer};
use gradrace::{DeviceError, Error};
use std::sync::atomic::AtomicBool;

static GO_ON: AtomicBool = AtomicBool::new(false);

/// SGD, with a decay at this one step.
#[derive(Clone, Copy)]
struct DecaysAt(f64);

impl Rule<0> for DecaysAt {
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, _: [V; 0]) -> (V, [V; 0]) {
        (if step.t == self.0 { weight * 0.5 } else { weight } - grad * step.lr, [])
    }
}

fn linear(optim: Spec, epochs: usize) -> Settings {
    Settings {
        optim,
        epochs,
        model: "none".parse().unwrap(),
        val_size: Some(44),
        ..Settings::default()
    }
}

fn trainer(hardware: &Hardware) -> Trainer {
    Trainer::new(Data::new(mnist(0..300), None).unwrap(), hardware.clone(), false).unwrap()
}

#[test]
fn a_rule_that_branches_on_the_step_trains_by_plain_operations_on_the_same_device() {
    let Some(gpu) = gpu() else { return };
    let settings = linear(Spec::of_rule("decays", 0.1, DecaysAt(2.0)).unwrap(), 3);
    let [on_gpu, on_cpu] = [gpu, &Hardware::cpu()].map(|hardware| {
        let trained = trainer(hardware).train(&settings, &GO_ON, |_| {}).unwrap();
        Vec::from_iter(trained.weights.values().map(f64::from))
    });
    assert!(distance(&on_gpu, &on_cpu) < 1e-5);
}

#[test]
fn a_layer_past_the_devices_limits_is_refused() {
    let Some(_) = gpu() else { return };
    let too_wide = Settings { model: "50000".parse().unwrap(), ..Settings::default() };
    let error = trainer(gpu().unwrap()).check(&too_wide).err();
    assert!(matches!(
        error,
        Some(Error::Device(DeviceError::LayerTooLarge { mebibytes: 128, .. }))
    ));
}

#[test]
fn a_lost_device_is_an_error_that_keeps_the_last_checkpoint() {
    let Some(_) = gpu() else { return };
    let (scratch, hardware) = (Scratch::new(), Hardware::wgpu_baseline().unwrap());
    let (folder, on_gpu) = (scratch.path("run"), trainer(&hardware));
    let settings = |epochs| linear("adadelta".parse().unwrap(), epochs);
    Run::create(&folder, &settings(2), &on_gpu).unwrap().train(&on_gpu, &GO_ON, |_| {}).unwrap();

    let lose = |_: &_| hardware.wgpu_device().unwrap().destroy();
    let error = Run::resume(&folder, &settings(9), &on_gpu)
        .unwrap()
        .train(&on_gpu, &GO_ON, lose)
        .unwrap_err();
    assert!(matches!(error, Error::Device(DeviceError::Lost(_))), "{error}");

    let on_cpu = trainer(&Hardware::cpu());
    let mut run = Run::resume(&folder, &settings(9), &on_cpu).unwrap();
    assert!((2..=3).contains(&run.saved().history.len()));
    assert_eq!(run.train(&on_cpu, &GO_ON, |_| {}).unwrap(), Status::Ok);
}
