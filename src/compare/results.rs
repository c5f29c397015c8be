//! Saved runs, grouped by optimizer, from any mix of run and comparison folders.

use super::{Comparison, DEFAULT_TARGET, MANIFEST, Search};
use crate::error::{Result, fail};
use crate::optim::Spec;
use crate::train::{Experiment, RECORD, SavedRun, Status};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Where a spec's rate came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// There was no tuning.
    Given,
    /// Where a search began. It is shown beside the winner, and gets no verdict.
    Default,
    Tuned,
    DefaultAndTuned,
}

impl Role {
    /// `label` with what a reader must know about its rate.
    pub fn describe(self, label: &str) -> String {
        match self {
            Self::Given => label.into(),
            Self::Default => format!("{label} (untuned)"),
            Self::Tuned => format!("{label} (tuned)"),
            Self::DefaultAndTuned => format!("{label} (tuned: unchanged)"),
        }
    }
}

/// One optimizer's runs, which differ only in their seed.
pub struct Group {
    /// The spec as it was typed, with any settings that set it apart from the other groups.
    pub label: String,
    pub spec: Spec,
    pub role: Role,
    pub runs: Vec<SavedRun>,
}

pub struct Results {
    pub groups: Vec<Group>,
    pub searches: Vec<Search>,
    pub target: f64,
    pub notes: Vec<String>,
    /// The words after `gradrace` of each command that went into these.
    pub commands: Vec<Vec<String>>,
}

impl Group {
    pub fn experiment(&self) -> &Experiment {
        &self.runs[0].record.experiment
    }

    /// The runs that did not diverge.
    pub fn sound_runs(&self) -> impl Iterator<Item = &SavedRun> + Clone {
        self.runs.iter().filter(|run| run.result().is_some())
    }

    fn takes(&self, other: &Self) -> bool {
        self.experiment()
            .differences(other.experiment())
            .all(|difference| difference.name == "seed")
    }
}

impl Results {
    pub fn read(folders: &[PathBuf]) -> Result<Self> {
        let mut all = folders.iter().map(|folder| Self::read_one(folder));
        let Some(mut results) = all.next().transpose()? else {
            fail!("there is no folder to report on")
        };
        for more in all {
            results.absorb(more?);
        }
        if results.groups.is_empty() {
            fail!(
                "there is nothing to report yet: a run needs one saved epoch, and a comparison one run that has ended"
            );
        }
        results.mark_differences();
        Ok(results)
    }

    fn read_one(folder: &Path) -> Result<Self> {
        if folder.join(MANIFEST).exists() {
            let plan = Comparison::read(folder)?.plan(folder)?;
            let mut results = plan.results;
            if !plan.jobs.is_empty() {
                results.notes.push(format!(
                    "{} is incomplete: {} runs have not ended, and are left out.",
                    folder.display(),
                    plan.jobs.len()
                ));
            }
            results.groups.retain(|group| !group.runs.is_empty());
            return Ok(results);
        }
        if !folder.join(RECORD).exists() {
            fail!(
                "{} is not a run or a comparison: it has no {RECORD} or {MANIFEST}. For the folders inside it, add /*",
                folder.display()
            );
        }
        let mut run = SavedRun::read(folder)?;
        let (settings, done) = (run.record.settings().clone(), run.history.len());
        let mut notes = Vec::new();
        if run.record.status == Status::Unfinished {
            notes.push(format!(
                "{} is unfinished: it has done {done} of {} epochs.",
                folder.display(),
                settings.epochs
            ));
            run.record.experiment.settings.epochs = done;
        }
        let has_begun = done > 0 || run.record.status == Status::Diverged;
        let label = settings.optim.to_string();
        let commands = vec![
            [
                vec!["train".into(), "--optim".into(), label.clone()],
                run.record.hardware_arguments(),
                settings.arguments(),
            ]
            .concat(),
        ];
        let group = Group { label, spec: settings.optim, role: Role::Given, runs: vec![run] };
        Ok(Self {
            groups: has_begun.then_some(group).into_iter().collect(),
            searches: Vec::new(),
            target: DEFAULT_TARGET,
            notes,
            commands,
        })
    }

    fn absorb(&mut self, more: Self) {
        for group in more.groups {
            let Some(known) = self.groups.iter_mut().find(|known| known.takes(&group)) else {
                self.groups.push(group);
                continue;
            };
            for run in group.runs {
                let seed = run.record.settings().seed;
                if known.runs.iter().any(|other| other.record.settings().seed == seed) {
                    self.notes.push(format!(
                        "{} has seed {seed} more than once; it counts once.",
                        known.label
                    ));
                } else {
                    known.runs.push(run);
                }
            }
        }
        self.searches.extend(more.searches);
        self.notes.extend(more.notes);
        self.commands.extend(more.commands);
    }

    /// Says which settings the groups do not share, and adds them to the labels.
    fn mark_differences(&mut self) {
        let mut values: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (name, value) in self.groups.iter().flat_map(|group| group.experiment().values()) {
            let seen = values.entry(name).or_default();
            if !seen.contains(&value) {
                seen.push(value);
            }
        }
        values.retain(|name, seen| seen.len() > 1 && !["optim", "seed"].contains(name));
        if values.is_empty() {
            return;
        }
        let list: Vec<String> =
            values.iter().map(|(name, seen)| format!("{name} ({})", seen.join(" or "))).collect();
        self.notes.push(format!(
            "The settings differ in {}, so a difference may not be the optimizers' doing.",
            list.join(", ")
        ));
        for group in &mut self.groups {
            let own = group.experiment().values().filter(|(name, _)| values.contains_key(name));
            let own: Vec<String> = own.map(|(name, value)| format!("{name} {value}")).collect();
            group.label = format!("{} ({})", group.label, own.join(", "));
        }
    }
}
