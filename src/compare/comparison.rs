//! `compare.json`: all that a folder has been asked for. It can grow, but never shrinks.

use super::problem::Problem;
use super::request::{Request, Tuning};
use super::run_index::RunIndex;
use super::search::{Protocol, range};
use super::target;
use super::vary::Vary;
use crate::data::Data;
use crate::device::{Arithmetic, Backend};
use crate::error::{Error, Result, StoreError, refuse};
use crate::files::{self, damaged};
use crate::optim::{SearchRange, Spec, StoredSpec};
use crate::settings::{Setting, require_read};
use crate::store::names::{LOCK, MANIFEST, RUNS};
use crate::store::{Folder, format_1, require_same, require_vacant};
use crate::train::{Experiment, Metric, Settings};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A request that has been checked against its data.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// Its settings are resolved, unless some are varied: each problem then resolves its own.
    request: Request,
    pub(super) problems: Vec<Problem>,
    /// Where each optimizer's trials lie, as it was when they began. Empty unless keys are tuned.
    pub(super) spaces: Vec<Vec<SearchRange>>,
    pub(super) protocol: Protocol,
    /// What all its runs are made with. Unknown for one in format 1 that has no runs yet.
    arithmetic: Option<Arithmetic>,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    optims: Vec<StoredSpec>,
    seeds: u64,
    tune: Option<Tuning>,
    #[serde(default)]
    spaces: Vec<Vec<SearchRange>>,
    #[serde(default)]
    vary: Vec<Vary>,
    #[serde(default)]
    protocol: Protocol,
    #[serde(default)]
    baseline: Option<String>,
    #[serde(default)]
    metric: Option<Metric>,
    target: Option<f64>,
    backend: Option<Backend>,
    #[serde(default)]
    reference: bool,
    shared: Experiment,
    #[serde(default)]
    steps: Option<usize>,
    #[serde(default)]
    doubts: Vec<String>,
    /// Empty if `shared` is the only one.
    #[serde(default)]
    problems: Vec<Problem>,
}

impl Comparison {
    /// Fails if the request makes no sense for `data`, which is that of its
    /// [`first_settings`](Request::first_settings). Any other data
    /// sets that it varies are read.
    pub fn new(request: &Request, data: &Data, arithmetic: Arithmetic) -> Result<Self> {
        request.check()?;
        let given = Settings {
            optim: request.optims[0].clone(),
            ..request.settings.with_absolute_paths()?
        };
        let is_typed = |axis: &&Vary| {
            let key = if axis.key == "hidden" { "model" } else { &axis.key };
            let mut own = Settings::TABLE.iter().filter(|setting| setting.flag() == key);
            axis.is_setting() && own.any(|own| own.get(&given) != own.get(&Settings::default()))
        };
        if let Some(Vary { key, .. }) = request.vary.iter().find(is_typed) {
            refuse!(vary: "{key} is also given one value; leave one of the two out");
        }
        let is_set = |own: &&Setting| {
            own.is_set_by_problems() && own.get(&given) != own.get(&Settings::default())
        };
        if let Some(own) =
            Settings::TABLE.iter().find(is_set).filter(|_| request.has_named_problems())
        {
            refuse!(vary: "has named problems, which set {} themselves; to change it, vary it with one value", own.flag());
        }
        let problems = Problem::all(&given, &request.optims, &request.vary, data)?;
        let metric = Metric::for_tasks(request.metric, problems.iter().map(Problem::task))?;
        target::check(request.target, metric)?;
        let is_varied = request.vary.iter().any(Vary::is_setting);
        let settings = if is_varied { given } else { problems[0].shared.settings.clone() };
        let request = Request { settings, ..request.clone() };
        let spaces = spaces(&request, |_| None)?;
        Ok(Self {
            request,
            problems,
            spaces,
            protocol: Protocol::Scanned,
            arithmetic: Some(arithmetic),
        })
    }

    /// A comparison on the user's function of this `name`, which another program calls. `hash`
    /// tells it from other functions. Fails if the request has settings for a built-in model.
    pub fn of_function(request: &Request, name: &str, hash: &str) -> Result<Self> {
        request.check()?;
        let Settings { epochs, seed, .. } = request.settings;
        let settings =
            Settings { optim: request.optims[0].clone(), epochs, seed, ..Settings::default() };
        let set =
            Settings::TABLE.iter().find(|own| own.get(&request.settings) != own.get(&settings));
        let varied = request.vary.iter().find(|axis| axis.is_setting()).map(|axis| &*axis.key);
        if let Some(name) = set.map(|own| own.name).or(varied) {
            refuse!("{name} is for the built-in models; set it inside your function");
        }
        settings.check_ranges()?;
        let request = Request {
            metric: request.metric.or(Some(Metric::Loss)),
            settings: settings.clone(),
            ..request.clone()
        };
        target::check(request.target, request.metric.unwrap_or_default())?;
        let shared = Experiment {
            settings,
            data_hash: hash.into(),
            init_hash: None,
            function: Some(name.into()),
        };
        let problems =
            vec![Problem { choices: Vec::new(), shared, steps: None, doubts: Vec::new() }];
        Ok(Self {
            spaces: spaces(&request, |_| None)?,
            request,
            problems,
            protocol: Protocol::Scanned,
            arithmetic: None,
        })
    }

    /// The name of the user's function, if that is its problem.
    pub fn function(&self) -> Option<&str> {
        self.problems[0].shared.function.as_deref()
    }

    /// What its runs are compared by.
    pub fn metric(&self) -> Metric {
        Metric::for_tasks(self.request.metric, self.problems.iter().map(Problem::task))
            .unwrap_or(Metric::Loss)
    }

    /// The same comparison by another `metric`, if one is given.
    pub(super) fn by(mut self, metric: Option<Metric>) -> Self {
        self.request.metric = metric.or(self.request.metric);
        self
    }

    /// All that it was asked for.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// What its runs are computed with, if that is known.
    pub fn arithmetic(&self) -> Option<Arithmetic> {
        self.arithmetic
    }

    /// Fails if it could not be made in a new folder, as [`joined`](Self::joined) would there.
    pub fn check(&self) -> Result<()> {
        self.require_sense()?;
        self.require_effect(|_| true)
    }

    fn require_sense(&self) -> Result<()> {
        let Request { optims, tune, vary, .. } = &self.request;
        self.request.check()?;
        self.request.require_use()?;
        let chooses = optims.len() > 1 && vary.iter().any(|axis| !axis.is_setting());
        let is_blind = |problem: &Problem| problem.shared.settings.val_size == Some(0);
        if (tune.is_some() || chooses)
            && self.metric() != Metric::TrainLoss
            && self.problems.iter().any(is_blind)
        {
            refuse!(val_size: "must be above 0: an optimizer's keys are chosen on a validation set");
        }
        Ok(())
    }

    /// Refuses to search, sweep or schedule what the rule of one of `optims` never reads.
    fn require_effect(&self, optims: impl Fn(&Spec) -> bool) -> Result<()> {
        let Request { tune, vary, .. } = &self.request;
        for (place, spec) in self.request.optims.iter().enumerate().filter(|(_, spec)| optims(spec))
        {
            for problem in &self.problems {
                problem.experiment(spec, 0).settings.require_rate_is_read()?;
            }
            let searched = self.spaces.get(place).into_iter().flatten().map(|range| &*range.key);
            for key in searched.chain((*tune == Some(Tuning::Rate)).then_some("lr")) {
                require_read(spec, key, "searching it")?;
            }
            for axis in vary.iter().filter(|axis| axis.is_for(spec)) {
                require_read(spec, &axis.key, "varying it")?;
            }
        }
        Ok(())
    }

    /// The comparison in `folder`, if there is one.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(MANIFEST);
        if !path.exists() {
            return Ok(None);
        }
        let mut json = files::read_versioned(&path)?;
        format_1::upgrade_manifest(&mut json)
            .ok_or("it is not a comparison's")
            .map_err(damaged(&path))?;
        let manifest: Manifest = serde_json::from_value(json).map_err(damaged(&path))?;
        let Manifest {
            optims,
            seeds,
            tune,
            spaces,
            vary,
            protocol,
            baseline,
            metric,
            target,
            shared,
            steps,
            doubts,
            mut problems,
            ..
        } = manifest;
        let optims = optims
            .into_iter()
            .map(Spec::restore)
            .collect::<Result<_, _>>()
            .map_err(damaged(&path))?;
        let mut settings = shared.settings.clone();
        if manifest.format < 3 && vary.iter().any(|axis| axis.key == "activation") {
            // It had the default spelled out.
            settings.activation = None;
        }
        let request = Request { optims, seeds, tune, vary, baseline, metric, target, settings };
        request.check().map_err(damaged(&path))?;
        if matches!(request.tune, Some(Tuning::Keys { .. })) && spaces.len() != request.optims.len()
        {
            return Err(damaged(&path)("it lacks the ranges of its searches").into());
        }
        if problems.is_empty() {
            problems.push(Problem { choices: Vec::new(), shared, steps, doubts });
        }
        let arithmetic = match manifest.backend {
            Some(backend) => Some(Arithmetic { backend, reference: manifest.reference }),
            None => RunIndex::read(folder)?.usual_arithmetic(),
        };
        Ok(Some(Self { request, problems, spaces, protocol, arithmetic }))
    }

    pub(super) fn write(&self, folder: &Folder) -> Result<()> {
        let Request { optims, seeds, tune, vary, baseline, metric, target, settings } =
            self.request.clone();
        let varied = self.problems.iter().filter(|problem| !problem.choices.is_empty());
        let manifest = Manifest {
            format: files::FORMAT,
            optims: optims.iter().map(Spec::stored).collect(),
            seeds,
            tune,
            spaces: self.spaces.clone(),
            vary,
            protocol: self.protocol,
            baseline,
            steps: self.problems[0].steps,
            doubts: self.problems[0].doubts.clone(),
            metric,
            target,
            backend: self.arithmetic.map(|arithmetic| arithmetic.backend),
            reference: self.arithmetic.is_some_and(|arithmetic| arithmetic.reference),
            shared: Experiment { settings, ..self.problems[0].shared.clone() },
            problems: varied.cloned().collect(),
        };
        folder.write(MANIFEST, files::json(&manifest))
    }

    /// This comparison with all that `folder` was asked for before: its optimizers, seeds, trials and
    /// values. Fails if the folder holds something else, or a comparison with other settings or axes.
    pub fn joined(&self, folder: &Path) -> Result<Self> {
        let Some(stored) = Self::read(folder)? else {
            // One that has lost its manifest still has its lock and its runs.
            if ![LOCK, RUNS].iter().all(|name| folder.join(name).exists()) {
                require_vacant(folder)?;
            }
            self.check()?;
            return Ok(self.clone());
        };
        if stored.function().is_some() != self.function().is_some() {
            let problem = |own: &Self| {
                own.function()
                    .map_or("a built-in model".into(), |name| format!("the Python function {name}"))
            };
            return Err(conflict(folder, "problem", [&stored, self].map(problem)));
        }
        let (had, asked) = (&stored.request, &self.request);
        let vary = Vary::joined(&had.vary, &asked.vary);
        // Other problems or cells would leave the stored ones out of the report.
        if vary != asked.vary || vary.len() > had.vary.len() {
            let listed = |axes: &[Vary]| words(axes.iter().map(Vary::to_string).collect());
            return Err(conflict(
                folder,
                "vary",
                [&had.vary, &asked.vary].map(|axes| listed(axes)),
            ));
        }
        if had.chooses() && stored.metric() != self.metric() {
            return Err(conflict(
                folder,
                "metric",
                [&stored, self].map(|own| own.metric().to_string()),
            ));
        }
        for old in &stored.problems {
            let is_kept =
                |new: &&Problem| new.name(&vary) == old.name(&vary) || new.choices == old.choices;
            if let Some(new) = self.problems.iter().find(is_kept) {
                require_same(&old.shared, &new.shared, &["optim"], folder)?;
            }
        }
        if let Some((had, asked)) = stored.arithmetic.zip(self.arithmetic) {
            require_arithmetic(had, asked, folder)?;
        }

        let request = Request {
            optims: joined_optims(&had.optims, &asked.optims, folder)?,
            seeds: had.seeds.max(asked.seeds),
            tune: joined_tuning(had.tune.clone(), asked.tune.clone(), folder)?,
            ..asked.clone()
        };
        let spaces = spaces(&request, |index| stored.spaces.get(index).cloned())?;
        if !spaces.starts_with(&stored.spaces) {
            let listed =
                |own: &Request| words(own.ranges().iter().map(|range| range.to_string()).collect());
            return Err(conflict(folder, "range", [had, asked].map(listed)));
        }
        let protocol = if had.chooses() { stored.protocol } else { self.protocol };
        let is_newly_tuned = had.tune.is_none() && request.tune.is_some();
        let whole = Self { request, spaces, protocol, ..self.clone() };
        whole.require_sense()?;
        whole.require_effect(|spec| is_newly_tuned || !had.optims.contains(spec))?;
        Ok(whole)
    }
}

/// Each optimizer's space, starting from the `stored` one at its place, or else from its rule's.
fn spaces(
    request: &Request,
    stored: impl Fn(usize) -> Option<Vec<SearchRange>>,
) -> Result<Vec<Vec<SearchRange>>> {
    let searched =
        request.optims.iter().filter(|_| matches!(request.tune, Some(Tuning::Keys { .. })));
    let own = |(index, spec)| {
        let start = stored(index).unwrap_or_else(|| range::declared(spec));
        let mut space = range::changed(start, spec, request.ranges())?;
        space.retain(|range| !request.varies(&range.key));
        Ok(space)
    };
    searched.enumerate().map(own).collect()
}

/// Those that it `had` keep their places.
fn joined_optims(had: &[Spec], asked: &[Spec], folder: &Path) -> Result<Vec<Spec>> {
    let is_asked = |spec: &Spec| asked.iter().any(|other| other.to_string() == spec.to_string());
    let mut optims = had.to_vec();
    for spec in asked {
        // Another spelling or label takes the place of the old one. Typing a key would fix it.
        let typed = |spec: &Spec| std::collections::BTreeSet::from_iter(spec.typed_keys());
        let is_it = |known: &&mut Spec| {
            known.label() == spec.label()
                || (**known == *spec && typed(known) == typed(spec) && !is_asked(known))
        };
        match optims.iter_mut().find(is_it) {
            Some(known) if known != spec => {
                return Err(
                    StoreError::Changed { folder: folder.into(), name: spec.label() }.into()
                );
            }
            Some(known) => *known = spec.clone(),
            None => optims.push(spec.clone()),
        }
    }
    Ok(optims)
}

fn joined_tuning(
    had: Option<Tuning>,
    asked: Option<Tuning>,
    folder: &Path,
) -> Result<Option<Tuning>> {
    match (had, asked) {
        (
            Some(Tuning::Keys { trials, mut ranges }),
            Some(Tuning::Keys { trials: more, ranges: new }),
        ) => {
            let new: Vec<_> = new.into_iter().filter(|range| !ranges.contains(range)).collect();
            ranges.extend(new);
            Ok(Some(Tuning::Keys { trials: trials.max(more), ranges }))
        }
        (Some(had), Some(asked)) if had != asked => {
            let kind = |tuning| if tuning == Tuning::Rate { "lr" } else { "over all keys" }.into();
            Err(conflict(folder, "tune", [had, asked].map(kind)))
        }
        (had, asked) => Ok(asked.or(had)),
    }
}

fn words(words: Vec<String>) -> String {
    if words.is_empty() { "none".into() } else { words.join(" ") }
}

fn conflict(folder: &Path, name: &str, [had, asked]: [String; 2]) -> Error {
    StoreError::Conflict { folder: folder.into(), name: name.into(), had, asked }.into()
}

/// Backends round differently, so a comparison keeps to one.
pub(super) fn require_arithmetic(had: Arithmetic, asked: Arithmetic, folder: &Path) -> Result<()> {
    if had == asked {
        return Ok(());
    }
    Err(conflict(folder, "backend", [had, asked].map(|arithmetic| arithmetic.to_string())))
}
