//! Gradients, for every shape and tile. SGD's momentum holds their sum.

use super::gpu_case::Case;
use crate::device::AdapterKind;
use crate::engine::gpu::{Bounds, candidates};
use crate::engine::{
    Layout,
    layout::{ProductRole, Tile},
};
use crate::model::Activation::{Relu, Sigmoid, Tanh};

use crate::optim::Spec;
use crate::task::Task;

const SGD: &str = "sgd:lr=0.5,momentum=0.9";

#[test]
fn gradients_equal_autodiff_on_odd_shapes() {
    for case in [
        Case::new(&[35, 3], Tanh, 33),
        Case::new(&[1, 1, 2], Sigmoid, 1),
        Case::new(&[117, 70, 19, 33, 256], Relu, 61),
        Case::new(&[6, 133, 5], Tanh, 9),
        Case::new(&[33, 22, 128, 61], Sigmoid, 75),
    ] {
        let Some(engine) = case.engine(|bounds| bounds) else { return };
        case.assert_equals_plain(&engine, &case.layout(&engine), &case.members(&[SGD, SGD]));
    }
}

#[test]
fn every_tile_gives_the_same_gradients() {
    // Most tiles take several workgroups and several chunks over this, and all have a ragged edge.
    let case = Case::new(&[139, 50, 10], Tanh, 131);
    let Some(engine) = case.engine(|bounds| bounds) else { return };
    // Stored layouts may have these, which are no longer chosen.
    let stored = [Tile::new([8, 2, 16, 1, 4]), Tile::new([2, 2, 16, 1, 16])];
    for index in 0..=candidates(ProductRole::Forward).len() {
        let mut layout = case.layout(&engine);
        for (role, stored) in [ProductRole::Forward, ProductRole::Gradient].into_iter().zip(stored)
        {
            layout.tiles.get_mut(&role).unwrap()[0] =
                candidates(role).get(index).copied().unwrap_or(stored);
        }
        case.assert_equals_plain(&engine, &layout, &case.members(&[SGD]));
    }
}

#[test]
fn a_cards_own_tiles_stay_within_their_buffers() {
    let case = Case::new(&[139, 50, 10], Tanh, 131);
    let Some(engine) = case.engine(|own| Bounds {
        checked: true,
        brief: false,
        ..own.for_kind(AdapterKind::Discrete)
    }) else {
        return;
    };
    let layout = engine.layout(&case.config, 1000, 1);
    case.assert_equals_plain(&engine, &layout, &case.members(&["adam:lr=0.01"]));
    // With as many kinds as runs, a gradient's launch has one run.
    let gradient = |planned, kinds| {
        engine.layout(&case.config, planned, kinds).tiles[&ProductRole::Gradient].clone()
    };
    assert!(gradient(1000, 1000) == gradient(1, 1) && gradient(1000, 1) != gradient(1, 1));
}

#[test]
fn a_large_gpus_unrolled_kernels_give_the_same_gradients() {
    let case = Case::new(&[5, 66, 19, 3], Relu, 21);
    let Some(engine) = case.engine(|bounds| bounds.for_kind(AdapterKind::Discrete)) else { return };
    case.assert_equals_plain(&engine, &engine.layout(&case.config, 1000, 1), &case.members(&[SGD]));
}

#[test]
fn the_largest_images_are_summed_to_their_end() {
    let case = Case::with_counts(&[1 << 20, 2], Tanh, 2, [2, 0, 2]);
    let Some(engine) = case.engine(|bounds| bounds) else { return };
    case.assert_equals_plain(&engine, &case.layout(&engine), &case.members(&["sgd:lr=1e-4"]));
}

#[test]
fn saturated_activations_give_no_nan_and_a_tie_goes_to_the_first_class() {
    for activation in [Tanh, Sigmoid] {
        let case = Case::new(&[15, 9, 4], activation, 10);
        let Some(engine) = case.engine(|bounds| bounds) else { return };
        let mut members = case.members(&[SGD, "sgd:lr=0"]);
        for bias in members[0].start.weights.matrices[1..].iter_mut().step_by(2) {
            bias[..2].copy_from_slice(&[100.0, -100.0]);
        }
        members[1].start.weights.matrices.iter_mut().for_each(|values| values.fill(0.0));
        case.assert_equals_plain(&engine, &case.layout(&engine), &members);
    }
}

#[test]
fn shards_slabs_and_short_submissions_change_nothing() {
    let case =
        Case::new(&[35, 130, 3], Relu, 40).with(|own| (own.dropout, own.trace) = (0.3, true));
    // Five shards of 15 images, and a workgroup to a submission.
    let Some(engine) = case.engine(|bounds| Bounds { shard: 15 * 36, submission: 1, ..bounds })
    else {
        return;
    };
    let layout = Layout { slab: 17, score_slab: 4, ..case.layout(&engine) };
    case.assert_equals_plain(&engine, &layout, &case.members(&[SGD, "adam"]));
    assert_eq!(engine.usage().submissions, engine.usage().launches);
}

#[test]
fn an_autoencoders_gradients_losses_and_best_epoch_equal_autodiff() {
    for (widths, kind) in [
        (&[35, 3][..], AdapterKind::Software),
        (&[139, 20, 5, 20, 3], AdapterKind::Software),
        (&[301, 9, 3], AdapterKind::Discrete),
    ] {
        let case = Case::new(widths, Relu, 21)
            .with(|own| (own.task, own.epochs, own.trace) = (Task::Autoencoder, 3, true));
        let Some(engine) = case.engine(|own| Bounds { checked: true, ..own.for_kind(kind) }) else {
            return;
        };
        // The second climbs, so its best epoch is its first.
        let mut members = case.members(&["sgd:lr=0.02,momentum=0.9"]);
        members.push(case.member(
            &Spec::of_rule_text("up.rule", "settings lr = 0.003\nw += lr * g").unwrap(),
            1,
        ));
        let outcomes = case.assert_equals_plain(&engine, &case.layout(&engine), &members);
        assert!(outcomes[1].end.best != outcomes[1].end.weights);
    }
}
