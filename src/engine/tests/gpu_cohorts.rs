//! Many runs in the same launches.

use super::gpu_case::{Case, Outcome, finish, gpu, numbers_of};
use crate::engine::gpu::{Bounds, GpuEngine};
use crate::engine::{Layout, Member, Report, TrainConfig, best_epoch};
use crate::model::Activation::{Relu, Tanh};
use crate::optim::{Rule, Spec, Step, Value};
use crate::{DeviceError, Error};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;

const SPECS: [&str; 4] = ["adam:lr=0.05", "schedulefree:lr=0.05", "sgd:lr=0.3", "adam:lr=0.1"];

fn case() -> Case {
    Case::with_counts(&[9, 6, 3], Relu, 8, [36, 20, 11])
        .with(|own| (own.epochs, own.dropout) = (4, 0.1))
}

/// An engine that these tests share for its compiled kernels, and what it makes of `SPECS`.
fn trained() -> Option<&'static (GpuEngine, Vec<Outcome>)> {
    static TRAINED: LazyLock<Option<(GpuEngine, Vec<Outcome>)>> = LazyLock::new(|| {
        let (case, engine) = (case(), case().engine(|bounds| bounds)?);
        let outcomes =
            case.assert_equals_plain(&engine, &case.layout(&engine), &case.members(&SPECS));
        Some((engine, outcomes))
    });
    TRAINED.as_ref()
}

#[test]
fn a_run_has_the_same_bits_alone_and_beside_one_that_diverges() {
    let (case, Some((engine, together))) = (case(), trained()) else { return };
    let layout = case.layout(engine);
    case.train(engine, &layout, &case.members(&SPECS[..1]))[0].assert_same_end(&together[0]);

    let members = case.members(&[SPECS[0], SPECS[1], "sgd:lr=1e30", SPECS[3]]);
    let outcomes = case.assert_equals_plain(engine, &layout, &members);
    assert!(matches!(outcomes[2].reports[..], [Report::Diverged]));
    // Before the first step, a state is not stored, which stands for zeros.
    let (end, start) = (numbers_of(&outcomes[2].end), numbers_of(&members[2].start));
    assert!(end.starts_with(&start) && end[start.len()..].concat().iter().all(|&own| own == 0.0));
    [0, 1, 3].into_iter().for_each(|member| outcomes[member].assert_same_end(&together[member]));
}

#[test]
fn a_run_that_diverges_later_keeps_its_epoch_before() {
    let (case, Some((engine, _))) = (case(), trained()) else { return };
    let mut members = case.members(&SPECS);
    let rule = Spec::of_rule_text(
        "late.rule",
        "settings lr = 0.3\nw = w - lr * (1 + 1e38 * (t > 11)) * g",
    );
    members[2] = case.member(&rule.unwrap(), 2);
    let outcomes = case.assert_equals_plain(engine, &case.layout(engine), &members);
    assert!(matches!(
        outcomes[2].reports[..],
        [Report::Trained { .. }, Report::Trained { .. }, Report::Diverged]
    ));
}

#[test]
fn members_stopped_at_different_epochs_resume_to_the_same_bits() {
    let (case, Some((engine, whole))) = (case(), trained()) else { return };
    let (layout, mut members) = (case.layout(engine), case.members(&SPECS));
    let mut cohort = engine.cohort(&case.config, &layout, &case.members(&SPECS)).unwrap();
    // Members 0 and 3 share a seed. Each is taken while the next epoch is under way, the last after a stop.
    for (epochs, member) in [(1, 3), (2, 1), (3, 0)] {
        cohort.epoch(&AtomicBool::new(false)).unwrap();
        if epochs == 3 {
            assert!(cohort.epoch(&AtomicBool::new(true)).unwrap().is_none());
        }
        let epoch = |report: &Report| match report {
            Report::Trained { epoch, .. } => *epoch,
            _ => panic!("it diverged"),
        };
        let history = Vec::from_iter(whole[member].reports[..epochs].iter().map(epoch));
        members[member].best_epoch = best_epoch(&history).copied();
        members[member].start = cohort.snapshots(&[member]).unwrap().remove(0);
    }
    let resumed = case.train(engine, &layout, &members);
    assert_eq!(Vec::from_iter(resumed.iter().map(|outcome| outcome.reports.len())), [1, 2, 4, 3]);
    resumed.iter().zip(whole).for_each(|(resumed, whole)| resumed.assert_same_end(whole));
}

#[test]
fn a_trace_changes_no_bit_and_thins_out_for_each_member_by_its_own_steps() {
    let (mut case, Some((engine, untraced))) = (case(), trained()) else { return };
    case.config.settings.trace = true;
    let layout = case.layout(engine);
    let traced = case.assert_equals_plain(engine, &layout, &case.members(&SPECS));
    traced.iter().zip(untraced).for_each(|(traced, untraced)| traced.assert_same_end(untraced));

    // Steps 1,021 to 1,030 and 1,026 to 1,030.
    let mut members = case.members(&SPECS[..2]);
    (members[0].start.epochs, members[1].start.epochs, case.config.settings.epochs) =
        (204, 205, 206);
    case.assert_equals_plain(engine, &layout, &members);
}

#[test]
fn with_nothing_held_out_the_last_step_is_still_checked() {
    let case = Case::with_counts(&[9, 6, 3], Relu, 8, [8, 0, 0]);
    let Some(engine) = case.engine(|bounds| bounds) else { return };
    let outcomes = case.assert_equals_plain(
        &engine,
        &case.layout(&engine),
        &case.members(&["sgd", "sgd:lr=1e30"]),
    );
    assert!(matches!(outcomes[1].reports[..], [Report::Diverged]));
}

#[test]
fn a_cohort_past_the_buffers_is_refused_and_its_halves_train() {
    let (case, Some((_, whole))) = (case(), trained()) else { return };
    let engine = case.engine(|bounds| Bounds { buffer: 40_000, ..bounds }).unwrap();
    let (layout, members) = (case.layout(&engine), case.members(&SPECS));
    let methods = Vec::from_iter(members.iter().map(|member| member.method.clone()));
    assert_eq!(engine.capacity(&case.config, &layout, &methods), 2);
    let refusal = engine.cohort(&case.config, &layout, &members).err();
    assert!(matches!(refusal, Some(Error::Device(DeviceError::OutOfMemory))));
    let halves = members.chunks(2).flat_map(|half| case.train(&engine, &layout, half));
    halves.zip(whole).for_each(|(half, whole)| half.assert_same_end(whole));
}

#[test]
fn a_step_is_two_launches_and_one_for_each_further_kind_and_nothing_compiles_twice() {
    let case = case();
    let Some(engine) = case.engine(|bounds| Bounds { idle: true, ..bounds }) else { return };
    // The launches of an epoch of 36 steps, less those of one of 18.
    let launches_a_step = |model: &str, members: &dyn Fn(&Case) -> Vec<Member>| {
        let [many, few] = [1, 2].map(|batch_size| {
            let case = case.with(|own| {
                (own.model, own.batch_size, own.epochs) = (model.parse().unwrap(), batch_size, 1)
            });
            let before = engine.usage().launches;
            case.train(
                &engine,
                &case.with(|own| own.batch_size = 2).layout(&engine),
                &members(&case),
            );
            engine.usage().launches - before
        });
        (many - few) as f64 / 18.0
    };
    assert_eq!(launches_a_step("6", &|case| case.members(&["adam"; 120])), 2.0);
    assert_eq!(
        launches_a_step("6", &|case| case.members(&["adam", "sgd", "adagrad", "adam:lr=1"])),
        4.0
    );
    assert_eq!(launches_a_step("130-130", &|case| case.members(&["sgd"])), 5.0);

    let (layout, config) =
        (case.layout(&engine), case.with(|own| own.schedule = "cosine".parse().unwrap()).config);
    let first = engine.cohort(&config, &layout, &case.members(&["radam"])).unwrap();
    let before = engine.usage();
    finish(first, 1);
    // One for each epoch, and one for the snapshots.
    assert_eq!(engine.usage().read_backs - before.read_backs, 5);
    case.train(&engine, &layout, &case.members(&["radam:lr=0.1", "radam:beta1=0.5"]));
    assert_eq!(engine.usage().kernels, before.kernels);
}

/// SGD, with a decay at this one step.
#[derive(Clone, Copy)]
struct DecaysAt(f64);

impl Rule<0> for DecaysAt {
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, _: [V; 0]) -> (V, [V; 0]) {
        (if step.t == self.0 { weight * 0.5 } else { weight } - grad * step.lr, [])
    }
}

#[test]
fn a_branch_that_shows_only_in_training_is_an_error() {
    let case = Case::with_counts(&[9, 3], Tanh, 1, [50, 7, 11]);
    let Some(engine) = case.engine(|bounds| bounds) else { return };
    let members = [case.member(&Spec::of_rule("decays", 0.1, DecaysAt(40.0)).unwrap(), 0)];
    let error = engine
        .cohort(&case.config, &case.layout(&engine), &members)
        .unwrap()
        .epoch(&AtomicBool::new(false))
        .err();
    assert!(matches!(error, Some(Error::Device(DeviceError::RuleChanges { step: 40 }))));
}

#[test]
fn what_is_past_the_devices_limits_has_no_room() {
    let case = Case::new(&[784, 50, 10], Tanh, 30);
    let Some(engine) = case.engine(|bounds| bounds) else { return };
    let (adam, layout) =
        (["adam".parse::<Spec>().unwrap().method().unwrap()], case.layout(&engine));
    let room = |config: &TrainConfig, layout: &Layout| engine.capacity(config, layout, &adam);
    // 128 MiB over seven copies of the padded parameters.
    assert_eq!(room(&case.config, &layout), (128 << 20) / (7 * 4 * (785 * 52 + 53 * 12)));
    assert_eq!(room(&case.config, &Layout { memory: 32 << 10, ..layout.clone() }), 0);
    assert_eq!(room(&case.config, &Layout { slab: 0, ..layout.clone() }), 0);
    assert_eq!(room(&case.config, &Layout { tiles: [].into(), ..layout.clone() }), 0);
    let wide = case.with(|own| own.model = "10000".parse().unwrap()).config;
    assert_eq!(room(&wide, &engine.layout(&wide, 1, 1)), 0);

    let six_shards = GpuEngine::within(&case.data, gpu().unwrap(), |bounds| Bounds {
        shard: 11 * 784,
        ..bounds
    });
    assert!(matches!(six_shards.err(), Some(Error::Device(DeviceError::OutOfMemory))));
}

#[derive(Clone, Copy)]
struct OrthogonalisesTwice;

impl Rule<0> for OrthogonalisesTwice {
    fn update<V: Value>(&self, step: Step, weight: V, grad: V, _: [V; 0]) -> (V, [V; 0]) {
        (weight - (grad.orthogonal() + weight.orthogonal()) * step.lr, [])
    }
}

#[test]
fn a_rule_that_orthogonalises_twice_is_left_to_burns_kernels() {
    let (case, Some((engine, _))) = (case(), trained()) else { return };
    let twice = Spec::of_rule("twice", 0.1, OrthogonalisesTwice).unwrap().method().unwrap();
    assert_eq!(engine.capacity(&case.config, &case.layout(engine), &[twice]), 0);
}
