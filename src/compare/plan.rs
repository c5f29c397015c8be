//! A comparison's folder, and which of its runs are still to do.
//!
//! The run folders are the only state. Whoever made them, and in whatever order, the same request
//! leads to the same plan.

use super::tuning::{self, Search};
use super::{Group, MANIFEST, Results, Role};
use crate::data::Data;
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::optim::Spec;
use crate::train::{Experiment, RECORD, Record, SavedRun, Settings, Status};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

const MAX_SEEDS: u64 = 10_000;

/// `compare.json`: what was asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    format: u32,
    pub optims: Vec<Spec>,
    /// How many, counting up from the settings' seed.
    pub seeds: u64,
    pub tune: bool,
    /// The validation accuracy to time the runs to.
    pub target: f64,
    /// What all runs share. Each has its own optimizer and seed.
    pub shared: Experiment,
}

/// One run to make.
pub struct Job {
    pub folder: PathBuf,
    pub settings: Settings,
}

pub struct Plan {
    /// The runs that can start now. None when the comparison is complete.
    pub jobs: Vec<Job>,
    /// Runs that are sure to follow once those have ended.
    pub later: usize,
    pub results: Results,
}

pub fn checked_target(target: f64) -> Result<f64> {
    if !(0.0..=1.0).contains(&target) {
        refuse!("--target is a fraction from 0 to 1, such as 0.96, not {target}");
    }
    Ok(target)
}

impl Comparison {
    pub fn new(
        optims: Vec<Spec>,
        seeds: u64,
        tune: bool,
        target: f64,
        settings: &Settings,
        data: &Data,
    ) -> Result<Self> {
        let shared = Experiment::new(settings, data)?;
        let has_validation = shared.settings.val_size != Some(0);
        if !(1..=MAX_SEEDS).contains(&seeds) {
            refuse!("--seeds must be from 1 to {MAX_SEEDS}, not {seeds}");
        }
        if !has_validation && (tune || data.test_count() == 0) {
            refuse!(
                "{} needs a validation set; raise --val-size",
                if tune { "--tune" } else { "with no test set, compare" }
            );
        }
        let mut seen = HashSet::new();
        if let Some(twice) = optims.iter().find(|spec| !seen.insert(spec.to_string())) {
            refuse!("--optim {twice} is given twice");
        }
        if let Some(spec) = optims.iter().find(|spec| tune && spec.lr() == 0.0) {
            refuse!("--tune cannot search around the rate 0 of {spec}");
        }
        Ok(Self {
            format: files::FORMAT,
            optims,
            seeds,
            tune,
            target: checked_target(target)?,
            shared,
        })
    }

    pub fn read(folder: &Path) -> Result<Self> {
        files::read_versioned(&folder.join(MANIFEST))
    }

    /// Takes `folder`, which must be vacant or hold a comparison with the same shared settings.
    pub fn claim(&self, folder: &Path) -> Result<Lock> {
        if folder.join(MANIFEST).exists() {
            Self::read(folder)?.shared.require_same(&self.shared, &["optim", "seed"], folder)?;
        } else {
            files::require_vacant(folder)?;
        }
        let lock = Lock::take(folder)?;
        files::write_json(&folder.join(MANIFEST), self)?;
        Ok(lock)
    }

    /// The command's words that ask for this comparison.
    pub fn arguments(&self) -> Vec<String> {
        let mut words: Vec<String> =
            self.optims.iter().flat_map(|spec| ["--optim".into(), spec.to_string()]).collect();
        words.extend(["--seeds".into(), self.seeds.to_string()]);
        words.extend(self.tune.then(|| "--tune".into()));
        if self.target != super::DEFAULT_TARGET {
            words.extend(["--target".into(), self.target.to_string()]);
        }
        words.extend(self.shared.settings.arguments());
        words
    }

    pub fn plan(&self, folder: &Path) -> Result<Plan> {
        let mut survey = Survey { comparison: self, folder, missing: Vec::new() };
        let first = self.shared.settings.seed;
        let seeds: Vec<u64> = (0..self.seeds).map(|offset| first.wrapping_add(offset)).collect();
        let (mut groups, mut searches, mut later): (Vec<Group>, _, _) = (Vec::new(), Vec::new(), 0);

        for spec in &self.optims {
            let mut entries =
                vec![(spec.clone(), if self.tune { Role::Default } else { Role::Given })];
            if self.tune {
                match Search::of(spec, |trial| survey.runs(trial, &tuning::seeds(first)))? {
                    Some(search) if search.winner == *spec => {
                        entries[0].1 = Role::DefaultAndTuned;
                        searches.push(search);
                    }
                    Some(search) => {
                        entries.push((search.winner.clone(), Role::Tuned));
                        searches.push(search);
                    }
                    None => later += seeds.len(),
                }
            }
            for (spec, role) in entries {
                let label = spec.to_string();
                match groups.iter_mut().find(|group| group.label == label) {
                    // Two searches can end on one spec.
                    Some(group) if group.role != role => group.role = Role::DefaultAndTuned,
                    Some(_) => {}
                    None => {
                        groups.push(Group { label, runs: survey.runs(&spec, &seeds)?, spec, role })
                    }
                }
            }
        }

        let (mut jobs, mut seen) = (survey.missing, HashSet::new());
        jobs.retain(|job| seen.insert(job.folder.clone()));
        // Seed by seed, so that every optimizer is timed under the same load.
        jobs.sort_by_key(|job| job.settings.seed);
        let hardware = groups
            .iter()
            .find_map(|group| group.runs.first())
            .map(|run| run.record.hardware_arguments());
        let results = Results {
            groups,
            searches,
            target: self.target,
            notes: Vec::new(),
            commands: vec![
                [vec!["compare".into()], hardware.unwrap_or_default(), self.arguments()].concat(),
            ],
        };
        Ok(Plan { jobs, later, results })
    }
}

/// Reads the runs that a plan needs, and notes the ones that are missing.
struct Survey<'a> {
    comparison: &'a Comparison,
    folder: &'a Path,
    missing: Vec<Job>,
}

impl Survey<'_> {
    /// The runs of `spec` that have ended.
    fn runs(&mut self, spec: &Spec, seeds: &[u64]) -> Result<Vec<SavedRun>> {
        let (shared, mut runs) = (&self.comparison.shared, Vec::new());
        for &seed in seeds {
            let folder = self.folder.join("runs").join(format!("{}-seed{seed}", spec.file_name()));
            let settings = Settings { optim: spec.clone(), seed, ..shared.settings.clone() };
            if folder.join(RECORD).exists() && Record::read(&folder)?.status != Status::Unfinished {
                let run = SavedRun::read(&folder)?;
                run.record.experiment.require_same(
                    &Experiment { settings, ..shared.clone() },
                    &[],
                    &folder,
                )?;
                runs.push(run);
            } else {
                self.missing.push(Job { folder, settings });
            }
        }
        Ok(runs)
    }
}
