//! Student's t intervals and tests, and Holm's correction.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

/// A mean over seeds. With one seed there is no interval.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// The lower end of its 95% interval.
    pub low: Option<f64>,
    /// The upper end.
    pub high: Option<f64>,
    /// The number of seeds.
    pub n: usize,
    /// The two-sided p-value for a mean of zero.
    #[serde(skip)]
    pub p: Option<f64>,
}

impl Estimate {
    /// `None` if there are no values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        Self::with_luck(values, 0.0)
    }

    /// Of values that all share an error with the deviation `luck`, which more of them cannot lower.
    pub(super) fn with_luck(values: impl IntoIterator<Item = f64>, luck: f64) -> Option<Self> {
        let values: Vec<f64> = values.into_iter().collect();
        let (n, mean) = (values.len(), values.iter().mean());
        let Ok(t) = StudentsT::new(0.0, 1.0, n.checked_sub(1)? as f64) else {
            return Some(Self { mean, low: None, high: None, n, p: None });
        };
        let error = (values.iter().std_dev() / (n as f64).sqrt()).hypot(luck);
        let margin = t.inverse_cdf(0.975) * error;
        let p = if mean == 0.0 {
            1.0
        } else if error < 1e-9 * mean.abs() {
            // Accuracies are counts, so a few seeds can agree exactly by chance. The t-test would call that certain; this is the sign test.
            0.5f64.powi(n as i32 - 1)
        } else {
            2.0 * t.sf((mean / error).abs())
        };
        Some(Self { mean, low: Some(mean - margin), high: Some(mean + margin), n, p: Some(p) })
    }

    /// Half the interval's width.
    pub fn margin(&self) -> Option<f64> {
        Some(self.high? - self.mean)
    }
}

/// Holm's (1979) adjusted p-values: the chance of any false verdict among those under α is at most α.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut highest) = (p_values.to_vec(), 0.0f64);
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(p_values[index] * (p_values.len() - rank) as f64);
        adjusted[index] = highest.min(1.0);
    }
    adjusted
}

/// Of values that may be infinite. `None` if there are none.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some((values[last / 2] + values[last.div_ceil(2)]) / 2.0)
}

/// The true mean at which a two-sided t-test at level `alpha`, of `n` values with the deviation
/// `spread`, has this `power`.
pub fn detectable_mean(spread: f64, n: usize, alpha: f64, power: f64) -> Option<f64> {
    let t = StudentsT::new(0.0, 1.0, n.checked_sub(1)? as f64).ok()?;
    // The test passes if mean / error > critical · s / spread, which is about normal.
    let (critical, freedom) = (t.inverse_cdf(1.0 - alpha / 2.0), t.freedom());
    let scatter = (1.0 + critical.powi(2) / (2.0 * freedom)).sqrt();
    let shift = critical * (1.0 - 0.25 / freedom) + Normal::standard().inverse_cdf(power) * scatter;
    Some(shift * spread / (n as f64).sqrt())
}

/// The place of the greatest of `values`, or of equals the first.
pub fn first_best<T: PartialOrd>(values: impl IntoIterator<Item = T>) -> Option<usize> {
    let best = values
        .into_iter()
        .enumerate()
        .reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map(|(place, _)| place)
}
