//! The activations and their slopes.

use crate::kernels::Activation;
use cubecl::prelude::*;

#[cube]
pub fn activate(x: f32, #[comptime] activation: Option<Activation>) -> f32 {
    if comptime!(activation == Some(Activation::Tanh)) {
        // Some drivers' tanh overflows to NaN past 44. In f32 it is 1 well before 20.
        bounded(x, 20.0f32).tanh()
    } else if comptime!(activation == Some(Activation::Sigmoid)) {
        1.0f32 / (1.0f32 + (-bounded(x, 80.0f32)).exp())
    } else if comptime!(activation == Some(Activation::Relu)) {
        select(x < 0.0f32, 0.0f32, x)
    } else {
        x
    }
}

/// Unlike `clamp`, this lets NaN through, so that divergence shows in the loss.
#[cube]
fn bounded(x: f32, limit: f32) -> f32 {
    select(x > limit, limit, select(x < -limit, -limit, x))
}

/// The activation's slope where it gave `y`.
#[cube]
pub fn slope(y: f32, #[comptime] activation: Activation) -> f32 {
    match activation {
        Activation::Tanh => 1.0f32 - y * y,
        Activation::Sigmoid => y * (1.0f32 - y),
        Activation::Relu => select(y > 0.0f32, 1.0f32, 0.0f32),
    }
}
