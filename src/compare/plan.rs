//! Which of a comparison's runs are still to do, and what those that have ended add up to.

use super::cell::Cell;
use super::comparison::Comparison;
use super::problem::Problem;
use super::request::{Request, Tuning};
use super::results::{Entrant, Group, Results, Role};
use super::run_index::{Job, Purpose, RunIndex};
use super::scoring::Outcome;
use super::search::Search;
use super::vary;
use crate::error::Result;
use crate::optim::{SearchRange, Spec};
use crate::store::SavedRun;
use std::collections::HashSet;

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
            commands: vec![command],
            ..Results::default()
        };
        let plan = Self { jobs: Vec::new(), later: 0, results };
        let mut planner = Planner { request, index, wanted: HashSet::new(), plan };
        for problem in &comparison.problems {
            for (place, spec) in request.optims.iter().enumerate() {
                let space = comparison.spaces.get(place).map_or(&[][..], Vec::as_slice);
                planner.enter(&Entry { problem, spec, space })?;
            }
        }

        let Planner { index, wanted, mut plan, .. } = planner;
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
                "{count} runs were made with no trace, and only a new folder would make them again."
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

impl Entry<'_> {
    /// What to call `spec`, which was made of it. A tuned rate alone is short enough to be told.
    fn name(&self, request: &Request, spec: &Spec) -> String {
        let is_told = request.tune == Some(Tuning::Rate) && request.vary.is_empty();
        if is_told { spec } else { self.spec }.label()
    }
}

/// Takes from the index the runs that a plan needs, and notes the ones that are missing.
struct Planner<'a> {
    request: &'a Request,
    index: RunIndex,
    wanted: HashSet<u128>,
    plan: Plan,
}

impl Planner<'_> {
    /// Tunes each of the entry's cells, and enters the best of them on validation.
    fn enter(&mut self, entry: &Entry) -> Result<()> {
        let request @ Request { tune, vary: axes, settings, .. } = self.request;
        let (problem, cells) = (entry.problem.name(axes), vary::cells(entry.spec, axes)?);
        let metric = self.plan.results.metric;
        let is_grid = !cells[0].1.is_empty();
        // A trace is kept in a run's folder.
        let purpose = if is_grid && !settings.trace { Purpose::Choosing } else { Purpose::Final };
        let group = |spec: &Spec, role, runs| Group {
            problem: problem.clone(),
            label: spec.to_string(),
            name: entry.name(request, spec),
            spec: spec.clone(),
            role,
            runs,
        };
        let mut candidates: Vec<(Cell, Group)> = Vec::new();
        for (start, choices) in cells {
            let winner = self.tuned(entry, &start)?;
            let role = match tune {
                _ if is_grid => Role::Chosen,
                None => Role::Given,
                Some(_) if winner.as_ref() == Some(&start) => Role::DefaultAndTuned,
                Some(_) => {
                    let runs = self.runs(entry, &start, Role::Default, purpose);
                    self.add(group(&start, Role::Default, runs));
                    Role::Tuned
                }
            };
            let Some(winner) = winner else { continue };
            let runs = self.runs(entry, &winner, role, purpose);
            let mut values = [entry.problem.shown(axes), choices].concat();
            values.sort_by_key(|(key, _)| axes.iter().position(|axis| axis.key == *key));
            if !runs.is_empty() {
                let group = group(&winner, role, runs);
                candidates.push((Cell::of(&group, entry.spec, values, metric), group));
            }
        }
        let merit = |place: usize| candidates[place].0.merit(metric);
        let best = (0..candidates.len())
            .reduce(|best, next| if merit(next) > merit(best) { next } else { best });
        for (place, (cell, group)) in candidates.into_iter().enumerate() {
            let chosen = Some(place) == best;
            if !axes.is_empty() {
                self.plan.results.cells.push(Cell { chosen, ..cell });
            }
            if chosen {
                self.add(group);
            }
        }
        Ok(())
    }

    /// What tuning makes of `start`. `None` until its runs have ended.
    fn tuned(&mut self, entry: &Entry, start: &Spec) -> Result<Option<Spec>> {
        let request = self.request;
        let Some(tuning) = &request.tune else { return Ok(Some(start.clone())) };
        let (first_seed, metric, mut asked) = (request.settings.seed, self.plan.results.metric, 0);
        let problem = entry.problem.name(&request.vary);
        let name = format!("{} trials", entry.spec.label());
        let entrant = Entrant { name, problem: problem.clone(), is_search: true };
        let outcome = |spec: &Spec, seed: u64| {
            asked += 1;
            self.run(entry, spec, seed, &entrant, Purpose::Choosing)
                .map(|run| Outcome::of(run, metric))
        };
        let search = match *tuning {
            Tuning::Rate => Search::of_rate(start, metric, first_seed, outcome)?,
            Tuning::Keys { trials, .. } => {
                Search::of_keys(start, metric, entry.space, trials, first_seed, outcome)?
            }
        };
        let Some(search) = search else {
            self.plan.later += tuning.runs().saturating_sub(asked) + request.seeds as usize;
            return Ok(None);
        };
        if search.space.is_empty() {
            let note =
                format!("{start} gives every key that would be searched, so it is not tuned.");
            self.plan.results.note(note);
        }
        let winner = search.winner.clone();
        self.plan.results.searches.push(Search { problem, ..search });
        Ok(Some(winner))
    }

    fn add(&mut self, group: Group) {
        let groups = &mut self.plan.results.groups;
        let is_it =
            |known: &&mut Group| known.label == group.label && known.problem == group.problem;
        match groups.iter_mut().find(is_it) {
            // Two searches can end on one spec.
            Some(known) if known.role != group.role && self.request.tune.is_some() => {
                known.role = Role::DefaultAndTuned;
            }
            Some(_) => {}
            None if group.runs.is_empty() => {}
            None => groups.push(group),
        }
    }

    /// The runs of `spec` on the comparison's seeds, as far as they have ended.
    fn runs(&mut self, entry: &Entry, spec: &Spec, role: Role, purpose: Purpose) -> Vec<SavedRun> {
        let problem = entry.problem.name(&self.request.vary);
        let entrant = Entrant::of(spec, &entry.name(self.request, spec), role, &problem);
        let first = self.request.settings.seed;
        let seeds = (0..self.request.seeds).map(|offset| first.wrapping_add(offset));
        seeds.filter_map(|seed| self.run(entry, spec, seed, &entrant, purpose).cloned()).collect()
    }

    fn run(
        &mut self,
        entry: &Entry,
        spec: &Spec,
        seed: u64,
        entrant: &Entrant,
        purpose: Purpose,
    ) -> Option<&SavedRun> {
        let mut experiment = entry.problem.experiment(spec, seed);
        experiment.settings.trace &= purpose == Purpose::Final;
        let key = experiment.key();
        if self.wanted.insert(key) && self.index.ended(key).is_none() {
            self.plan.jobs.push(self.index.job(experiment, purpose, entrant.clone()));
        }
        self.index.ended(key)
    }
}
