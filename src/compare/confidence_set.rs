//! Which optimizers are clearly not the best: the model confidence set of Hansen, Lunde and Nason
//! (2011), with t-tests and Bonferroni's bound in place of their bootstrap, which needs many seeds.

use super::verdict::{Pair, Scores};

/// Up to this many optimizers, their pairs are few enough to be tested alone.
const FEW: usize = 3;

/// For each of `rivals`, the p-value at which it leaves the set. `pairs` are all of theirs, and
/// `places` has the two rivals of each.
///
/// The one with the strongest evidence against it leaves, and the rest are tested again. Evidence is
/// a loss to any one in the set, or to their mean. The latter takes one test an optimizer, and not
/// one a pair.
pub fn p_values(
    rivals: &[Scores],
    pairs: &[Pair],
    places: &[(usize, usize)],
    leader: usize,
) -> Vec<f64> {
    let count = rivals.len();

    let mut losses = vec![Vec::new(); count];
    for (&(a, b), pair) in places.iter().zip(pairs) {
        let (winner, loser) = if pair.difference > Some(0.0) { (a, b) } else { (b, a) };
        losses[loser].extend(pair.p.map(|p| (winner, p)));
    }

    let (mut set, mut found, mut highest) = (vec![true; count], vec![1.0; count], 0.0f64);
    for size in (2..=count).rev() {
        let members = || (0..count).filter(|&own| set[own]);
        let against = |own: usize| {
            let to_one = losses[own].iter().filter(|(winner, _)| set[*winner]).map(|(_, p)| *p);
            let to_one = to_one.fold(1.0, f64::min) * (size * (size - 1) / 2) as f64;
            if size <= FEW {
                return to_one;
            }
            let others = members().filter(|&other| other != own).map(|other| &rivals[other]);
            let to_mean = rivals[own].p_below_mean(&Vec::from_iter(others)) * size as f64;
            2.0 * to_one.min(to_mean)
        };
        let tested = members().filter(|&own| own != leader).map(|own| (own, against(own)));
        let Some((worst, p)) = tested.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, p)| *p < 1.0)
        else {
            break;
        };
        highest = highest.max(p);
        (set[worst], found[worst]) = (false, highest);
    }
    found
}
