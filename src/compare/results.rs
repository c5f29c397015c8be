//! Saved runs, grouped by optimizer.

use super::cell::Cell;
use super::search::Search;
use super::vary::{MNIST, data_name};
use crate::error::{Result, refuse};
use crate::optim::Spec;
use crate::store::SavedRun;
use crate::train::{Experiment, Metric, Task};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Where a spec's keys came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// There was no tuning.
    Given,
    /// Where a search began. It is shown beside the winner, and gets no verdict.
    Default,
    /// The winner of a search.
    Tuned,
    /// Where a search began, and its winner too.
    DefaultAndTuned,
    /// The best of its optimizer's cells in a grid.
    Chosen,
}

impl Role {
    /// `label` with what a reader must know about its keys.
    pub fn describe(self, label: &str) -> String {
        match self {
            Self::Given => label.into(),
            Self::Default => format!("{label} (untuned)"),
            Self::Tuned => format!("{label} (tuned)"),
            Self::DefaultAndTuned => format!("{label} (tuned: unchanged)"),
            Self::Chosen => format!("{label} (best in the grid)"),
        }
    }
}

/// What a run counts toward while a comparison is under way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entrant {
    /// What to call it.
    pub name: String,
    /// The training settings that were varied.
    pub problem: String,
    /// Whether its runs are trials, of which the best matters and not the mean.
    pub is_search: bool,
}

impl Entrant {
    /// For the final runs of `spec`, which is called `name`.
    pub fn of(spec: &Spec, name: &str, role: Role, problem: &str) -> Self {
        let name = if role == Role::Chosen { spec.to_string() } else { role.describe(name) };
        Self { name, problem: problem.into(), is_search: false }
    }
}

/// One optimizer's runs, which differ only in their seed.
#[derive(Clone)]
pub struct Group {
    /// The training settings that were varied, as in `batch-size=32`. Empty if none were.
    pub problem: String,
    /// The spec as it was typed, with any settings that set it apart from the other groups.
    pub label: String,
    /// What tables and plots call it: the label of the spec that was given.
    pub name: String,
    /// The optimizer.
    pub spec: Spec,
    /// Where its settings came from.
    pub role: Role,
    /// At least one.
    pub runs: Vec<SavedRun>,
    /// The search that chose its spec.
    pub search: Option<Search>,
    /// The runs of that search's best trials, the best first.
    pub(super) contenders: Vec<SavedRun>,
    /// The setting of which it is one value, where values of one optimizer compete.
    pub varied: Option<String>,
    /// Of a whole run, where the comparison has recorded that.
    pub(super) steps: Option<usize>,
}

/// The runs of a comparison, or of several folders.
#[derive(Default)]
pub struct Results {
    /// What they are compared by.
    pub metric: Metric,
    /// The final runs.
    pub groups: Vec<Group>,
    /// Each optimizer's search, if they were tuned.
    pub searches: Vec<Search>,
    /// A grid's, if there is one.
    pub cells: Vec<Cell>,
    /// The value on validation to time the runs to, if one was asked for.
    pub target: Option<f64>,
    /// The name of the group that each is compared with. By default they are ranked.
    pub baseline: Option<String>,
    /// Of a grid with one optimizer: its values, which compete in place of `groups` if the grid is
    /// reported by itself.
    pub(super) values: Vec<Group>,
    /// What else a reader should know.
    pub notes: Vec<String>,
    /// The words after `gradrace` of each command that went into these.
    pub commands: Vec<Vec<String>>,
}

impl Group {
    /// The `runs` of a spec as it was given.
    pub(super) fn new(spec: &Spec, runs: Vec<SavedRun>) -> Self {
        Self {
            problem: String::new(),
            label: spec.to_string(),
            name: spec.label(),
            spec: spec.clone(),
            role: Role::Given,
            runs,
            search: None,
            contenders: Vec::new(),
            varied: None,
            steps: None,
        }
    }

    /// That of its first run.
    pub fn experiment(&self) -> &Experiment {
        &self.runs[0].record.experiment
    }

    pub(super) fn task(&self) -> Task {
        self.experiment().settings.task
    }

    /// The runs that did not fail.
    pub fn successful_runs(&self) -> impl Iterator<Item = &SavedRun> + Clone {
        self.runs.iter().filter(|run| !run.has_failed())
    }

    /// Whether its runs have a value of `metric` that is not from the test set.
    pub(super) fn can_choose_by(&self, metric: Metric) -> bool {
        metric == Metric::TrainLoss || self.experiment().settings.val_size != Some(0)
    }

    fn takes(&self, other: &Self) -> bool {
        let mut differences = self.experiment().differences(other.experiment());
        self.problem == other.problem && differences.all(|difference| difference.name == "seed")
    }
}

impl Results {
    /// Their names, in order.
    pub fn problems(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        self.groups.iter().map(|group| &*group.problem).filter(|name| seen.insert(*name)).collect()
    }

    /// The groups of one problem.
    pub fn groups_of<'a>(&'a self, problem: &str) -> impl Iterator<Item = &'a Group> + Clone {
        self.groups.iter().filter(move |group| group.problem == problem)
    }

    /// The group that the search for `tuned` began from.
    pub(super) fn untuned<'a>(&'a self, tuned: &'a Group) -> Option<&'a Group> {
        let start = &tuned.search.as_ref()?.optim;
        let mut own = self.groups_of(&tuned.problem).filter(|group| group.name == tuned.name);
        own.find(|group| group.spec == *start)
    }

    /// The same results with each optimizer compared with the one called `name` alone, or with `none`
    /// ranked. Fails if there is no such optimizer.
    pub fn with_baseline(self, name: &str) -> Result<Self> {
        let spec = name.parse::<Spec>().ok();
        let named = self.groups.iter().find(|group| group.name == name);
        let found = named.or(self.groups.iter().find(|group| Some(&group.spec) == spec.as_ref()));
        if found.is_none() && name != "none" {
            refuse!(baseline: "{name} is not among the optimizers");
        }
        Ok(Self { baseline: found.map(|group| group.name.clone()), ..self })
    }

    /// Adds a note, unless it is there.
    pub(super) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(super) fn absorb(&mut self, more: Self) {
        let before = self.groups.len();
        (self.values, self.baseline) = match before {
            0 => (more.values, more.baseline),
            _ => (Vec::new(), self.baseline.take()),
        };
        for group in more.groups {
            let Some(known) = self.groups[..before].iter_mut().find(|known| known.takes(&group))
            else {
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
        self.cells.extend(more.cells);
        self.notes.extend(more.notes);
        self.commands.extend(more.commands);
    }

    /// With notes on whatever else than the optimizer differs among the runs.
    pub(super) fn annotated(mut self) -> Self {
        let runs = self.groups.iter().flat_map(|group| &group.runs);
        let backends: BTreeSet<String> =
            runs.map(|run| run.record.arithmetic().to_string()).collect();
        if backends.len() > 1 {
            self.notes.push(format!(
                "The runs were made on several backends ({}), so their rounding differs and their times cannot be compared.",
                Vec::from_iter(backends).join(", ")
            ));
        }
        if !self.values.is_empty() {
            return Self { groups: std::mem::take(&mut self.values), baseline: None, ..self };
        }
        for problem in Vec::from_iter(self.problems().into_iter().map(String::from)) {
            self.part_by_data(&problem);
        }
        let tasks = Vec::from_iter(self.groups.iter().map(|own| (own.problem.clone(), own.task())));
        for group in &mut self.groups {
            // The losses of two tasks do not compare.
            if tasks
                .iter()
                .any(|(problem, task)| *problem == group.problem && *task != group.task())
            {
                group.problem = format!("task={}, {}", group.task(), group.problem)
                    .trim_end_matches(", ")
                    .into();
            }
        }
        for problem in Vec::from_iter(self.problems().into_iter().map(String::from)) {
            self.mark_differences(&problem);
        }
        self
    }

    /// Makes a problem of each data set in `problem`, since scores on two do not compare.
    fn part_by_data(&mut self, problem: &str) {
        let mut paths: BTreeMap<String, String> = BTreeMap::new();
        for Experiment { settings, data_hash, function, .. } in
            self.groups_of(problem).map(Group::experiment)
        {
            let path = settings
                .source
                .data
                .as_ref()
                .map_or(function.as_deref().unwrap_or(MNIST).into(), |path| {
                    path.display().to_string()
                });
            // One path can have had other contents, or another test set.
            let path = unique(path, |name| paths.values().all(|known| known != name));
            paths.entry(data_hash.clone()).or_insert(path);
        }
        let all: Vec<String> = paths.values().cloned().collect();
        for group in
            self.groups.iter_mut().filter(|group| all.len() > 1 && group.problem == problem)
        {
            let name = data_name(&paths[&group.experiment().data_hash], &all);
            group.problem = format!("data={name}, {problem}").trim_end_matches(", ").into();
            let is_own =
                |search: &&mut Search| search.problem == problem && search.winner == group.spec;
            if let Some(search) = self.searches.iter_mut().find(is_own) {
                search.problem.clone_from(&group.problem);
            }
        }
    }

    /// Says which settings a problem's groups do not share, and adds them to the labels.
    fn mark_differences(&mut self, problem: &str) {
        let mut values: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (name, value) in self.groups_of(problem).flat_map(|group| group.experiment().values()) {
            let seen = values.entry(name).or_default();
            if !seen.contains(&value) {
                seen.push(value);
            }
        }
        values.retain(|name, seen| seen.len() > 1 && !["optim", "seed"].contains(&name.as_str()));
        let list: Vec<String> =
            values.iter().map(|(name, seen)| format!("{name} ({})", seen.join(" or "))).collect();
        if !list.is_empty() {
            self.note(format!(
                "The settings differ in {}, so a difference in the results may come from that.",
                list.join(", ")
            ));
        }
        let (mut labels, mut names) = (BTreeSet::new(), BTreeSet::new());
        for group in self.groups.iter_mut().filter(|group| group.problem == problem) {
            let own = group.experiment().values().filter(|(name, _)| values.contains_key(name));
            let own: Vec<String> = own.map(|(name, value)| format!("{name} {value}")).collect();
            let mark =
                if own.is_empty() { String::new() } else { format!(" ({})", own.join(", ")) };
            // Folders that are reported together can use one name for two things.
            group.label =
                unique(format!("{}{mark}", group.label), |label| labels.insert(label.to_owned()));
            let is_untuned = group.role == Role::Default;
            group.name = unique(format!("{}{mark}", group.name), |name| {
                names.insert((name.to_owned(), is_untuned))
            });
        }
    }
}

/// `name`, or `name (2)` and so on: the first that `is_free`.
fn unique(name: String, mut is_free: impl FnMut(&str) -> bool) -> String {
    let mut names =
        std::iter::once(name.clone()).chain((2..).map(|count| format!("{name} ({count})")));
    names.find(|name| is_free(name)).expect("the names have no end")
}
