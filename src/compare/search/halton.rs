//! Quasi-random points.

use crate::random::{Random, Stream};

/// Halton's sequence with its digits scrambled. The first points of it, however few, spread evenly
/// along every side of the unit cube.
pub struct Halton {
    /// For each side, a permutation for each digit in its base.
    digits: Vec<Vec<Vec<usize>>>,
}

impl Halton {
    const DIGITS: usize = 20;

    pub fn new(sides: usize, seed: u64) -> Self {
        let mut random = Random::new(seed, Stream::Search);
        let mut permutation = |base: usize| {
            let mut digits: Vec<usize> = (0..base).collect();
            random.shuffle(&mut digits);
            digits
        };
        let primes = (2..).filter(|&number| (2..number).all(|factor| number % factor != 0));
        let side = |base| (0..Self::DIGITS).map(|_| permutation(base)).collect();
        Self { digits: primes.take(sides).map(side).collect() }
    }

    pub fn point(&self, index: usize) -> Vec<f64> {
        let along = |permutations: &Vec<Vec<usize>>| {
            let (mut rest, mut unit, mut sum) = (index, 1.0, 0.0);
            for permutation in permutations {
                unit /= permutation.len() as f64;
                sum += unit * permutation[rest % permutation.len()] as f64;
                rest /= permutation.len();
            }
            sum
        };
        self.digits.iter().map(along).collect()
    }
}
