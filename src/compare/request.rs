//! What a comparison is asked for.

use super::search::{RATE_RUNS, Range};
use super::vary::{self, Vary};

use crate::error::{Result, refuse};
use crate::optim::Spec;
use crate::train::{Metric, Settings};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// The trials that each optimizer gets.
pub const DEFAULT_TRIALS: usize = 21;
/// The trials of a search for the rate alone.
const RATE_TRIALS: usize = 4;
/// The suite's problems, and the trials that each optimizer gets in each.
const SUITE: ([&str; 4], usize) = (["deep", "autoencoder", "large-batch", "cnn"], 14);
const MAX_SEEDS: u64 = 10_000;
const MAX_TRIALS: usize = 10_000;
const MAX_VALUES: usize = 1000;
const MAX_RUNS: usize = 1_000_000;

/// What a comparison is asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The optimizers.
    pub optims: Vec<Spec>,
    /// How many, counting up from the settings' seed.
    pub seeds: u64,
    /// The search to make first, if any.
    pub tune: Option<Tuning>,
    /// The axes of a grid.
    pub vary: Vec<Vary>,
    /// The label of the optimizer that each is compared with. By default they are ranked.
    pub baseline: Option<String>,
    /// By default accuracy, or for an autoencoder the loss.
    pub metric: Option<Metric>,
    /// The metric's value on validation to time the runs to. By default it comes from the results.
    pub target: Option<f64>,
    /// What all runs share. Each has its own optimizer and seed.
    pub settings: Settings,
}

/// How each optimizer's settings are searched, on validation, before they meet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tuning {
    /// The learning rate alone.
    #[serde(rename = "lr")]
    Rate,
    /// Trials that start from the ranges that each rule declares, or stay within `ranges`.
    #[serde(rename = "keys")]
    Keys {
        /// How many each optimizer gets.
        trials: usize,
        /// Ranges in place of the rules' own.
        ranges: Vec<Range>,
    },
}

impl Default for Tuning {
    fn default() -> Self {
        Self::Keys { trials: DEFAULT_TRIALS, ranges: Vec::new() }
    }
}

impl Tuning {
    pub(super) fn trials(&self) -> usize {
        if let Self::Keys { trials, .. } = *self { trials } else { RATE_TRIALS }
    }

    /// About how many runs one search takes.
    pub(super) fn runs(&self) -> usize {
        self.trials().saturating_add(RATE_RUNS)
    }

    pub(super) fn arguments(&self) -> Vec<String> {
        let Self::Keys { trials, ranges } = self else { return vec!["--tune".into(), "lr".into()] };
        let ranges = ranges.iter().flat_map(|range| ["--range".into(), range.to_string()]);
        ["--tune".into(), "--trials".into(), trials.to_string()].into_iter().chain(ranges).collect()
    }
}

impl Default for Request {
    fn default() -> Self {
        let named = |name: &str| name.parse().expect("it is a named rule");
        Self {
            optims: ["adagrad", "adadelta", "adam"].map(named).into(),
            seeds: 10,
            tune: None,
            vary: Vec::new(),
            baseline: None,
            metric: None,
            target: None,
            settings: Settings::default(),
        }
    }
}

impl Request {
    /// Tunes `optims` on each problem of the suite, and compares their losses with a baseline's: that
    /// of AdamW or Adam if it is among them, or else of the first. With fewer than two optimizers,
    /// usual ones join them.
    pub fn suite(mut optims: Vec<Spec>) -> Self {
        let usual: &[&str] = match &optims[..] {
            [] => &["sgd", "adamw", "muon", "soap"],
            [only] if only.label() != "adamw" => &["adamw"],
            _ => &[],
        };
        optims.extend(usual.iter().map(|name| name.parse().expect("it is a named rule")));
        let named = |name: &str| optims.iter().find(|spec| spec.name() == name);
        let baseline = named("adamw").or(named("adam")).or(optims.first()).map(Spec::label);
        let (problems, trials) = SUITE;
        Self {
            tune: Some(Tuning::Keys { trials, ranges: Vec::new() }),
            vary: vec![Vary {
                key: vary::PROBLEM.into(),
                values: problems.map(String::from).into(),
            }],
            baseline,
            metric: Some(Metric::Loss),
            optims,
            ..Self::default()
        }
    }

    /// Whether it goes through named problems, as the suite does.
    pub fn has_named_problems(&self) -> bool {
        self.varies(vary::PROBLEM)
    }

    /// Whether the untuned specs run beside the tuned ones. The suite spends that time on seeds.
    pub(super) fn shows_untuned(&self) -> bool {
        self.tune.is_some() && !self.has_named_problems()
    }

    /// Of one optimizer in one problem, after any search.
    pub(super) fn final_runs(&self) -> usize {
        self.seeds.min(MAX_SEEDS) as usize * (1 + usize::from(self.shows_untuned()))
    }

    /// About how many runs it takes.
    pub fn runs(&self) -> usize {
        let each = self.tune.as_ref().map_or(0, Tuning::runs).saturating_add(self.final_runs());
        let of_spec = |spec: &Spec| {
            let axes = self.vary.iter().filter(|axis| axis.is_setting() || axis.is_for(spec));
            axes.map(|axis| axis.values.len()).fold(each, usize::saturating_mul)
        };
        self.optims.iter().map(of_spec).fold(0, usize::saturating_add).min(MAX_RUNS + 1)
    }

    /// The settings of its first problem. Fails if an axis has a value that its setting cannot take.
    pub fn first_settings(&self) -> Result<Settings> {
        let axes = self.vary.iter().filter(|axis| axis.is_setting());
        let firsts = axes.filter_map(|axis| Some((axis.key.clone(), axis.values.first()?.clone())));
        vary::set(self.settings.clone(), &Vec::from_iter(firsts))
    }

    /// Whether any of an optimizer's own settings are chosen on validation.
    pub(super) fn chooses(&self) -> bool {
        self.tune.is_some() || self.vary.iter().any(|axis| !axis.is_setting())
    }

    pub(super) fn ranges(&self) -> &[Range] {
        if let Some(Tuning::Keys { ranges, .. }) = &self.tune { ranges } else { &[] }
    }

    pub(super) fn varies(&self, key: &str) -> bool {
        self.vary.iter().any(|axis| axis.key == key)
    }

    /// What can be refused with no data, and whatever a folder holds.
    pub(super) fn check(&self) -> Result<()> {
        let seeds = self.seeds;
        if !(1..=MAX_SEEDS).contains(&seeds) {
            refuse!(seeds: "must be from 1 to {MAX_SEEDS}, not {seeds}");
        }
        if self.optims.is_empty() {
            refuse!(optim: "must name at least one optimizer");
        }
        let mut seen = HashSet::new();
        if let Some(twice) = self.optims.iter().find(|spec| !seen.insert(spec.label())) {
            refuse!(optim: "{} is given twice", twice.label());
        }
        if let Some(name) = self.baseline.as_ref().filter(|name| !seen.contains(*name)) {
            refuse!(baseline: "{name} is not among the optimizers");
        }
        match self.tune {
            Some(Tuning::Keys { trials, .. }) if !(1..=MAX_TRIALS).contains(&trials) => {
                refuse!(trials: "must be from 1 to {MAX_TRIALS}, not {trials}");
            }
            Some(Tuning::Rate) if self.varies("lr") => {
                refuse!(vary: "cannot set the rate that tuning searches");
            }
            _ => {}
        }
        self.check_grid()
    }

    fn check_grid(&self) -> Result<()> {
        if self.runs() > MAX_RUNS {
            refuse!("this asks for over {MAX_RUNS} runs; use fewer values, trials or seeds");
        }
        let mut seen = HashSet::new();
        for axis in &self.vary {
            if !seen.insert(&axis.key) {
                refuse!(vary: "has {} twice; give all its values in one list", axis.key);
            }
            if axis.key == "hidden" && self.varies("model") {
                refuse!(vary: "has both hidden and model, which set the same layers");
            }
            if axis.values.len() > MAX_VALUES {
                refuse!(vary: "takes up to {MAX_VALUES} values of {}", axis.key);
            }
            axis.check()?;
        }
        self.optims.iter().try_for_each(|spec| vary::cells(spec, &self.vary, false).map(drop))
    }

    /// Refuses an axis or a range that would do nothing.
    pub(super) fn require_use(&self) -> Result<()> {
        let optims = || self.optims.iter();
        let is_idle = |axis: &&Vary| !axis.is_setting() && !optims().any(|spec| axis.is_for(spec));
        if let Some(Vary { key, .. }) = self.vary.iter().find(is_idle) {
            if optims().any(|spec| spec.settings().contains_key(key)) {
                refuse!(vary: "{key} would change nothing: a value that you gave in --optim stays fixed");
            }
            let settings = Vary::setting_names();
            refuse!(vary: "{key} is no key of these optimizers, nor one of the settings {settings}");
        }
        let is_idle =
            |range: &&Range| self.varies(&range.key) || !optims().any(|spec| range.is_for(spec));
        if let Some(range) = self.ranges().iter().find(is_idle) {
            refuse!(range: "{range} fits none of these optimizers: it needs one that has this setting and was not given a value for it");
        }
        Ok(())
    }

    /// The command's words that ask for this.
    pub fn arguments(&self) -> Vec<String> {
        let mut words: Vec<String> =
            self.optims.iter().flat_map(|spec| ["--optim".into(), spec.to_string()]).collect();
        words.extend(["--seeds".into(), self.seeds.to_string()]);
        words.extend(self.tune.iter().flat_map(Tuning::arguments));
        words.extend(self.vary.iter().flat_map(|axis| ["--vary".into(), axis.to_string()]));
        words.extend(self.baseline.iter().flat_map(|name| ["--baseline".into(), name.clone()]));
        words.extend(self.metric.iter().flat_map(|metric| ["--metric".into(), metric.to_string()]));
        words.extend(self.target.iter().flat_map(|target| ["--target".into(), target.to_string()]));
        words.extend(self.settings.arguments());
        words
    }
}
