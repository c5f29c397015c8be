//! The fast paths against the general engine.

mod cpu;
#[cfg(feature = "wgpu")]
mod gpu_case;
#[cfg(feature = "wgpu")]
mod gpu_cohorts;
#[cfg(feature = "wgpu")]
mod gpu_products;
#[cfg(feature = "wgpu")]
mod gpu_rules;

fn distance(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}
