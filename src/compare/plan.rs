//! Which of a comparison's runs are still to do, and what those that have ended add up to.

use super::cell::{self, Cell};
use super::comparison::Comparison;
use super::problem::Problem;
use super::request::{Request, Tuning};
use super::results::{Entrant, Group, Results, Role};
use super::run_index::{Job, Purpose, RunIndex};
use super::search::range::is_free;
use super::search::space::Space;
use super::search::{self, Length, Outcome, Protocol, Runner, Search};
use super::vary;
use crate::error::Result;
use crate::optim::{SearchRange, Spec};
use crate::store::SavedRun;
use crate::train::Experiment;
use std::collections::HashSet;

/// Added to the seeds on which a grid's chosen cells meet. Tuning's lie half way.
const MEETING_SEEDS: u64 = 2_000_000;

pub struct Plan {
    /// The runs that can start now. None when the comparison is complete.
    pub jobs: Vec<Job>,
    /// About how many runs follow once those have ended.
    pub later: usize,
    pub results: Results,
}

impl Plan {
    pub fn of(comparison: &Comparison, index: RunIndex) -> Result<Self> {
        let request = comparison.request();
        let hardware = comparison.arithmetic().map(|arithmetic| arithmetic.arguments());
        let command =
            [vec!["compare".into()], hardware.unwrap_or_default(), request.arguments()].concat();
        let metric = comparison.metric();
        let results = Results {
            metric,
            target: request.target,
            baseline: request.baseline.clone(),
            commands: comparison.function().is_none().then_some(command).into_iter().collect(),
            ..Results::default()
        };
        let plan = Self { jobs: Vec::new(), later: 0, results };
        let (protocol, wanted) = (comparison.protocol, HashSet::new());
        let mut planner =
            Planner { request, protocol, index, wanted, plan, cell_groups: Vec::new() };
        for problem in &comparison.problems {
            let place = problem.shown(&request.vary).into_iter().find(|(key, _)| key == "data");
            let place = place.map_or(String::new(), |(_, name)| format!("{name}: "));
            problem
                .doubts
                .iter()
                .for_each(|doubt| planner.plan.results.note(format!("{place}{doubt}")));
            for (place, spec) in request.optims.iter().enumerate() {
                let space = comparison.spaces.get(place).map_or(&[][..], Vec::as_slice);
                planner.enter(&Entry { problem, spec, space })?;
                let warnings = problem.experiment(spec, 0).settings.warnings(problem.steps);
                warnings.into_iter().for_each(|warning| planner.plan.results.note(warning));
            }
        }

        let Planner { index, wanted, mut plan, cell_groups, .. } = planner;
        if request.optims.len() == 1 && !request.varies("task") {
            plan.results.values = cell::as_rivals(&plan.results.cells, &cell_groups, metric);
        }
        if protocol == Protocol::FixedRanges && request.chooses() && request.optims.len() > 1 {
            plan.results.note("This folder uses an older search, in which defaults and luck can favour an optimizer. For a fairer search, use a new folder.".into());
        }
        // Seed by seed, so that every optimizer is timed under the same load. And in one order
        // whatever the request, so that two cohorts never each wait for a folder of the other's.
        plan.jobs.sort_by_cached_key(|Job { experiment, entrant, .. }| {
            let settings = &experiment.settings;
            (
                experiment.data_hash.clone(),
                entrant.problem.clone(),
                settings.seed,
                settings.optim.canonical(),
            )
        });
        if let count @ 1.. = index.others(&wanted) {
            plan.results.notes.push(format!(
                "{count} other runs in the comparison's folder are no longer part of it, or have other settings, and are left out."
            ));
        }
        let runs = plan.results.groups.iter().flat_map(|group| &group.runs);
        let untraced = runs.filter(|run| request.settings.trace && !run.record.settings().trace);
        if let count @ 1.. = untraced.count() {
            plan.results.notes.push(format!(
                "{count} runs were made with no trace. To trace them, use a new folder."
            ));
        }
        Ok(plan)
    }
}

/// One optimizer as it was given, in one problem.
struct Entry<'a> {
    problem: &'a Problem,
    spec: &'a Spec,
    space: &'a [SearchRange],
}

/// Takes from the index the runs that a plan needs, and notes the ones that are missing.
struct Planner<'a> {
    request: &'a Request,
    protocol: Protocol,
    index: RunIndex,
    wanted: HashSet<u128>,
    plan: Plan,
    /// Each cell's runs, in the order of the results' cells.
    cell_groups: Vec<Group>,
}

impl Planner<'_> {
    /// Tunes each of the entry's cells, and enters the best of them on validation.
    fn enter(&mut self, entry: &Entry) -> Result<()> {
        let Request { optims, seeds, tune, vary: axes, settings, .. } = self.request;
        let is_scanned = self.protocol == Protocol::Scanned;
        let (cells, metric) =
            (vary::cells(entry.spec, axes, is_scanned)?, self.plan.results.metric);
        let is_grid = !cells[0].1.is_empty();
        // Rivals meet on seeds that had no part in any choice.
        let meets_anew =
            is_scanned && optims.len() > 1 && axes.iter().any(|axis| !axis.is_setting());
        let meeting = settings.seed.wrapping_add(if meets_anew { MEETING_SEEDS } else { 0 });
        let first_seed = if is_grid { settings.seed } else { meeting };
        // A trace is kept in a run's folder.
        let purpose = if is_grid && !settings.trace { Purpose::Cell } else { Purpose::Final };

        let (mut candidates, mut is_whole): (Vec<(Cell, Group)>, _) = (Vec::new(), true);
        for (start, choices) in cells {
            let search =
                tune.as_ref().map(|tuning| self.search(entry, &start, tuning)).transpose()?;
            let winner =
                search.as_ref().map_or(Some(&start), |own| Some(&own.as_ref()?.winner)).cloned();
            let role = match tune {
                _ if is_grid => Role::Chosen,
                None => Role::Given,
                Some(_) if winner.as_ref() == Some(&start) => Role::DefaultAndTuned,
                Some(_) if !self.request.shows_untuned() => Role::Tuned,
                Some(_) => {
                    let untuned = self.group(entry, &start, Role::Default, purpose, first_seed);
                    self.add(untuned);
                    Role::Tuned
                }
            };
            let Some(winner) = winner else {
                is_whole = false;
                continue;
            };
            let mut group = self.group(entry, &winner, role, purpose, first_seed);
            group.search = search.flatten();
            for spec in group.search.iter().flat_map(|search| &search.contenders) {
                let trial = entry.problem.experiment(spec, search::seeds::<1>(settings.seed)[0]);
                group.contenders.extend(self.index.ended(trial.key()).cloned());
            }
            is_whole &= group.runs.len() == *seeds as usize;
            let mut values = [entry.problem.shown(axes), choices].concat();
            values.sort_by_key(|(key, _)| axes.iter().position(|axis| axis.key == *key));
            if !group.runs.is_empty() {
                candidates.push((Cell::of(&group, entry.spec, values, metric), group));
            }
        }

        let best = cell::best(candidates.iter().map(|(cell, _)| cell), metric);
        for (place, (cell, group)) in candidates.into_iter().enumerate() {
            let chosen = Some(place) == best;
            match (chosen, first_seed == meeting) {
                (true, true) => self.add(group.clone()),
                (true, false) if is_whole => {
                    let anew = self.group(entry, &group.spec, group.role, Purpose::Final, meeting);
                    self.add(Group { runs: anew.runs, ..group.clone() });
                }
                _ => {}
            }
            if !axes.is_empty() {
                self.plan.results.cells.push(Cell { chosen, ..cell });
                self.cell_groups.push(group);
            }
        }
        self.plan.later += if !is_whole && first_seed != meeting { *seeds as usize } else { 0 };
        Ok(())
    }

    /// The search from `start`. `None` until its runs have ended.
    fn search(&mut self, entry: &Entry, start: &Spec, tuning: &Tuning) -> Result<Option<Search>> {
        let (request, protocol) = (self.request, self.protocol);
        let (first_seed, metric, mut asked) =
            (request.settings.seed, self.plan.results.metric, HashSet::new());
        let problem = entry.problem.name(&request.vary);
        let name = format!("{} trials", entry.spec.label());
        let entrant = Entrant { name, problem: problem.clone(), is_search: true };
        let mut outcome = |spec: &Spec, seed: u64, length: Length| {
            let mut experiment = entry.problem.experiment(spec, seed);
            if length == Length::Short {
                experiment.settings.epochs = entry.problem.short_epochs();
            }
            asked.insert(experiment.key());
            let run = self.run(experiment, &entrant, Purpose::Trial)?;
            Some(if protocol == Protocol::Scanned {
                Outcome::of(run, metric)
            } else {
                Outcome::as_stored(run, metric)
            })
        };
        let full = |spec: &Spec, seed: u64| outcome(spec, seed, Length::Full);
        let search = match (protocol, tuning) {
            (Protocol::FixedRanges, Tuning::Rate) => {
                Search::of_rate(start, metric, first_seed, full)?
            }
            (Protocol::FixedRanges, _) => {
                Search::of_keys(start, metric, entry.space, tuning.trials(), first_seed, full)?
            }
            (Protocol::Scanned, _) => {
                let rate = Vec::from_iter(start.ranges().into_iter().take(1));
                let ranges = if *tuning == Tuning::Rate { &rate } else { entry.space };
                let is_typed = |key: &str| {
                    request.ranges().iter().any(|own| own.key == key && own.is_for(entry.spec))
                };
                let ask = &mut |spec: &Spec, length| {
                    outcome(spec, search::seeds::<1>(first_seed)[0], length)
                };
                let runner = Runner::new(ask, entry.problem.shared.settings.epochs);
                Space::new(start, ranges, is_typed).search(
                    runner,
                    metric,
                    tuning.trials(),
                    first_seed,
                )?
            }
        };
        let Some(search) = search else {
            self.plan.later += tuning.runs().saturating_sub(asked.len()) + request.seeds as usize;
            return Ok(None);
        };
        let is_left = |key: &&String| {
            is_free(start, key)
                && search.space.iter().all(|range| range.key != **key)
                && !key.ends_with("_lr")
        };
        // A built-in rule leaves out what papers do not tune.
        let settings = start.settings();
        let left = Vec::from_iter(settings.keys().filter(is_left).map(String::as_str));
        if search.space.is_empty() {
            self.plan.results.note(format!(
                "{start} has a fixed value for every setting that would be searched, so it is not tuned."
            ));
        } else if *tuning != Tuning::Rate && start.stored().rule.is_some() && !left.is_empty() {
            self.plan.results.note(format!(
                "{} has no tune line for {}, so the search did not change that.",
                start.name(),
                left.join(", ")
            ));
        }
        let search = Search { problem, ..search };
        self.plan.results.searches.push(search.clone());
        Ok(Some(search))
    }

    fn add(&mut self, group: Group) {
        self.plan.results.groups.extend((!group.runs.is_empty()).then_some(group));
    }

    /// The runs of `spec` on the seeds from `first_seed` on, as far as they have ended.
    fn group(
        &mut self,
        entry: &Entry,
        spec: &Spec,
        role: Role,
        purpose: Purpose,
        first_seed: u64,
    ) -> Group {
        let (problem, name) = (entry.problem.name(&self.request.vary), entry.spec.label());
        let entrant = Entrant::of(spec, &name, role, &problem);
        let seeds = (0..self.request.seeds).map(|offset| first_seed.wrapping_add(offset));
        let runs = seeds.filter_map(|seed| {
            self.run(entry.problem.experiment(spec, seed), &entrant, purpose).cloned()
        });
        let runs = runs.collect();
        Group { problem, name, role, steps: entry.problem.steps, ..Group::new(spec, runs) }
    }

    fn run(
        &mut self,
        mut experiment: Experiment,
        entrant: &Entrant,
        purpose: Purpose,
    ) -> Option<&SavedRun> {
        experiment.settings.trace &= purpose == Purpose::Final;
        let key = experiment.key();
        if self.wanted.insert(key) && self.index.ended(key).is_none() {
            self.plan.jobs.push(self.index.job(experiment, purpose, entrant.clone()));
        }
        self.index.ended(key)
    }
}
