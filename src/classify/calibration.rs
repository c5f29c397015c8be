//! Works out how a file that does not describe itself is meant to be used.

use super::candidate::Candidate;
use super::usage::{Assumptions, CalibrationSet, Orientation, Usage};
use crate::data::{Normalization, chance_accuracy};
use crate::error::{At, Error, Result, refuse};
use crate::model::{Layers, Weights};
use std::path::Path;

/// The numbers of outputs for EMNIST's splits that have letters.
const EMNIST_OUTPUTS: [usize; 5] = [26, 27, 37, 47, 62];
/// The most ways that a refusal offers.
const OFFERED: usize = 6;

/// How well a model reads the images that it reads best.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// Those images.
    pub set: CalibrationSet,
    /// The fraction of them that it reads rightly.
    pub accuracy: f64,
    /// A way that does plainly better than the one that was asked for, and its accuracy.
    pub better: Option<(Usage, f64)>,
}

/// How a model is to be used, and why.
#[derive(Clone, Debug)]
pub struct Calibration {
    /// The model's layers before the last.
    pub layers: Layers,
    /// The height and width of the images that it takes.
    pub size: [usize; 2],
    /// The way that was chosen.
    pub usage: Usage,
    /// `None` if no way reads any of the sets. What was not given is then only the default.
    pub evidence: Option<Evidence>,
    /// The fields of [`Assumptions`] that matter and were not given.
    pub open: Vec<&'static str>,
}

impl Assumptions {
    /// Finds what is not known of the `weights` from `path`, by the set that they read best.
    /// `usual` is the normalisation to fall back on, and to prefer to any that is nearly the same.
    ///
    /// # Errors
    /// [`Error::Unsettled`] if the model reads a set, but no one way is plainly its own.
    pub(crate) fn work_out(
        &self,
        path: &Path,
        weights: &Weights,
        usual: Normalization,
        sets: &[CalibrationSet],
    ) -> Result<Calibration> {
        if let Some(mean) = self.mean.filter(|mean| !mean.is_finite()) {
            refuse!(mean: "must be finite, not {mean}");
        }
        if let Some(std) = self.std.filter(|std| !(std.is_finite() && *std > 0.0)) {
            refuse!(std: "must be finite and above 0, not {std}");
        }
        let (layers, size) = self.fit(path, weights, sets)?;
        let activation = (weights.parameters.len() > 2).then(|| layers.usual_activation());
        let default = Usage {
            activation,
            normalization: usual,
            first_label: 0,
            orientation: Orientation::Upright,
        };
        let unknown = [
            ("activation", activation.is_some() && self.activation.is_none()),
            ("mean", self.mean.is_none()),
            ("std", self.std.is_none()),
        ];
        let mut open: Vec<_> =
            unknown.into_iter().filter_map(|(name, is_open)| is_open.then_some(name)).collect();

        let (mut heard, mut failure) = (Vec::new(), None);
        for set in sets {
            let candidates = self.candidates(weights, &layers, default, set).into_iter();
            let candidates: Vec<Candidate> = candidates
                .filter_map(|candidate| candidate.map_err(|error| failure = Some(error)).ok())
                .collect();
            // Two standard errors go for luck, which the best of many tries has had.
            let luck = (set.images.count() as f64).sqrt().recip();
            let accuracy = candidates.iter().map(Candidate::accuracy).fold(0.0, f64::max) - luck;
            let chance = chance_accuracy(set.images.labels.iter().copied());
            if accuracy > chance + (1.0 - chance) / 4.0 {
                heard.push((accuracy, set, candidates));
            }
        }
        let Some((_, set, candidates)) = heard.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            if self.orientation.is_none()
                && size == [28; 2]
                && EMNIST_OUTPUTS.contains(&weights.outputs())
            {
                open.push("orientation");
            }
            let calibration =
                Calibration { layers, size, usage: self.over(default), evidence: None, open };
            return failure.map_or(Ok(calibration), |error| Err(error).at(path));
        };

        let (usage, evidence) = self.choose(path, self.over(default), set, &candidates, &open)?;
        Ok(Calibration { layers, size: set.images.size, usage, evidence: Some(evidence), open })
    }

    /// `default` is the way that would be taken with no evidence.
    fn choose(
        &self,
        path: &Path,
        default: Usage,
        set: &CalibrationSet,
        candidates: &[Candidate],
        open: &[&str],
    ) -> Result<(Usage, Evidence)> {
        let allowed = candidates.iter().filter(|own| self.over(own.usage) == own.usage);
        let (fitting, all) =
            (Candidate::contenders(allowed.clone()), Candidate::contenders(candidates.iter()));
        // A model is upright unless it plainly reads better sideways, as one of symmetric things does not.
        let upright = fitting.iter().find(|own| own.usage.orientation == Orientation::Upright);
        let (Some(&chosen), Some(best)) = (upright.or(fitting.first()), all.first()) else {
            let [height, width] = set.images.size;
            return Err(if self.orientation == Some(Orientation::Sideways) && height != width {
                "only square images can lie sideways"
            } else {
                "its outputs are not finite; its weights are too large, as after a run that diverged"
            })
            .at(path);
        };
        let better = best.outclasses(chosen).then(|| (best.usage, best.accuracy()));
        let is_rival = |own: &&Candidate| {
            own.usage.orientation == chosen.usage.orientation && !chosen.rules_out(own)
        };
        let mut rivals: Vec<&Candidate> = allowed.filter(is_rival).collect();
        rivals.sort_by(|a, b| b.accuracy().total_cmp(&a.accuracy()));
        let is_settled =
            chosen.usage == default || rivals.iter().all(|own| own.agrees_with(chosen));
        if !open.is_empty() && (better.is_some() || !is_settled) {
            let offered = if better.is_some() { all } else { rivals };
            let ways =
                offered.iter().take(OFFERED).map(|own| (own.usage.settings(), own.accuracy()));
            return Err(Error::Unsettled {
                path: path.into(),
                images: set.name.clone(),
                ways: ways.collect(),
            });
        }
        // Of ways that answer alike, the more usual one stands earlier.
        let is_rival = |own: &&Candidate| rivals.iter().any(|rival| rival.usage == own.usage);
        let chosen = candidates
            .iter()
            .filter(is_rival)
            .find(|own| own.agrees_with(chosen))
            .unwrap_or(chosen);
        let evidence = Evidence { set: set.clone(), accuracy: chosen.accuracy(), better };
        Ok((chosen.usage, evidence))
    }
}
