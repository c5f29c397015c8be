//! Fitting a line by least squares. A point is `[slope, intercept]`.

use super::Point;
use crate::random::{Random, Stream};

/// Fitting a line to noisy samples.
#[derive(Clone)]
pub struct Regression {
    /// `[x, y]`
    pub samples: Vec<Point>,
    /// Samples a step.
    pub batch_size: usize,
    /// Decides the samples and their order.
    pub seed: u64,
    /// The closed-form solution.
    pub best: Point,
    best_loss: f64,
    x_mean: f64,
    x_variance: f64,
}

impl Regression {
    /// The number of samples.
    pub const SAMPLES: usize = 1000;

    /// Points on `y = 3x − 10` for `x` from 0 to 10, with normal noise of deviation 5.
    pub fn new(seed: u64, batch_size: usize) -> Self {
        let mut random = Random::new(seed, Stream::Split);
        let sample = |_| {
            let x = random.uniform(0.0, 10.0);
            [x, 3.0 * x - 10.0 + 5.0 * random.normal()]
        };
        let samples: Vec<Point> = (0..Self::SAMPLES).map(sample).collect();
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            samples.iter().map(|&[x, y]| of(x, y)).sum::<f64>() / samples.len() as f64
        };
        let (x_mean, y_mean) = (mean(&|x, _| x), mean(&|_, y| y));
        let x_variance = mean(&|x, _| (x - x_mean).powi(2));
        let slope = mean(&|x, y| (x - x_mean) * (y - y_mean)) / x_variance;
        let intercept = y_mean - slope * x_mean;
        let best_loss = mean(&|x, y| (slope * x + intercept - y).powi(2));
        let batch_size = batch_size.clamp(1, Self::SAMPLES);
        Self { samples, batch_size, seed, best: [slope, intercept], best_loss, x_mean, x_variance }
    }

    /// The mean squared error over all samples, from their moments.
    pub fn loss(&self, [slope, intercept]: Point) -> f64 {
        let (tilt, lift) = (slope - self.best[0], intercept - self.best[1]);
        self.best_loss + tilt * tilt * self.x_variance + (tilt * self.x_mean + lift).powi(2)
    }

    /// Gives the gradient on a new random batch at each call. Every optimizer sees the same batches.
    pub fn batch_gradients(&self) -> impl FnMut(Point) -> Point {
        let (mut random, mut samples) =
            (Random::new(self.seed, Stream::Epoch(0)), self.samples.clone());
        move |[slope, intercept]| {
            let mut sum = [0.0; 2];
            for drawn in 0..self.batch_size {
                samples.swap(drawn, drawn + random.below(Self::SAMPLES - drawn));
                let [x, y] = samples[drawn];
                let error = slope * x + intercept - y;
                sum = [sum[0] + 2.0 * error * x, sum[1] + 2.0 * error];
            }
            sum.map(|total| total / self.batch_size as f64)
        }
    }
}
