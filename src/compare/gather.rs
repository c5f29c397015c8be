//! Results from any mix of run and comparison folders, without training.

use super::comparison::Comparison;
use super::plan::Plan;
use super::results::{Group, Results};
use super::run_index::RunIndex;
use super::search::stored_rates;
use super::target;
use crate::error::{Result, StoreError, fail, refuse};
use crate::store::{Record, SavedRun, comparison_around};
use crate::train::{Metric, Status};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

impl Results {
    /// Runs that differ only in their seed become one group. Fails if there are no results at all.
    pub fn read(folders: &[PathBuf]) -> Result<Self> {
        Self::read_as(folders, None, None)
    }

    /// The same, with a `metric` and a `target` in place of the first comparison's own.
    pub fn read_as(
        folders: &[PathBuf],
        metric: Option<Metric>,
        target: Option<f64>,
    ) -> Result<Self> {
        let mut results = Self::default();
        let (mut tuning_seeds, mut left_out, mut first) = (HashMap::new(), 0, None);
        for folder in folders {
            if let Some(comparison) = Comparison::read(folder)? {
                first.get_or_insert((comparison.metric(), comparison.request().target));
                let chooses = comparison.request().chooses();
                if chooses && metric.is_some_and(|own| own != comparison.metric()) {
                    refuse!(metric: "cannot change for {}: its settings were chosen by {}", folder.display(), comparison.metric());
                }
                results.absorb(of_comparison(&comparison.by(metric), folder)?);
                continue;
            }
            if !Record::is_in(folder) {
                return Err(StoreError::NoResults(folder.clone()).into());
            }
            let run = SavedRun::read(folder)?;
            // Format 1 kept tuning's runs among the final ones. They chose the rate, so they would flatter it.
            let around = comparison_around(folder).filter(|_| folders.len() > 1);
            if let Some(around) = around.clone().filter(|around| !tuning_seeds.contains_key(around))
            {
                let seed =
                    Comparison::read(&around)?.map(|comparison| comparison.request().settings.seed);
                tuning_seeds
                    .insert(around, Vec::from_iter(seed.into_iter().flat_map(stored_rates::seeds)));
            }
            if around
                .is_some_and(|around| tuning_seeds[&around].contains(&run.record.settings().seed))
            {
                left_out += 1;
            } else {
                results.absorb(of_run(run, folder));
            }
        }
        if left_out > 0 {
            results.notes.push(format!(
                "{left_out} of these runs were used for tuning, so they are left out."
            ));
        }
        if results.groups.is_empty() {
            fail!(
                "there is nothing to report yet: a run needs one saved epoch, and a comparison needs one finished run after tuning"
            );
        }
        let tasks = || results.groups.iter().map(Group::task);
        let stored = first.filter(|(own, _)| Metric::for_tasks(Some(*own), tasks()).is_ok());
        let metric = Metric::for_tasks(metric.or(stored.map(|(own, _)| own)), tasks())?;
        let target = target.or(stored.filter(|(own, _)| *own == metric).and_then(|(_, own)| own));
        target::check(target, metric)?;
        Ok(Self { metric, target, ..results }.annotated())
    }
}

fn of_comparison(comparison: &Comparison, folder: &Path) -> Result<Results> {
    let Plan { jobs, mut results, .. } = Plan::of(comparison, RunIndex::read(folder)?)?;
    if !jobs.is_empty() {
        results.notes.push(format!(
            "{} is incomplete: {} runs have not ended, and are left out.",
            folder.display(),
            jobs.len()
        ));
    }
    Ok(results)
}

fn of_run(mut run: SavedRun, folder: &Path) -> Results {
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
            run.record.arithmetic().arguments(),
            settings.arguments(),
        ]
        .concat(),
    ];
    let group = Group::new(&settings.optim, vec![run]);
    let groups = has_begun.then_some(group).into_iter().collect();
    Results { groups, notes, commands, ..Results::default() }
}
