//! The runs in a comparison's folder, found by their identity and not by their names.
//!
//! They are the only state. Whoever made them, and in whatever order, one request leads to one plan.

use super::results::Entrant;
use crate::device::Arithmetic;
use crate::engine::Layout;
use crate::error::{At, Result};
use crate::files::{self, PARTIAL};
use crate::store::names::RUNS;
use crate::store::{SavedRun, run_folders};
use crate::train::{Experiment, Status};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

/// The folder of the runs that serve a choice, a record each.
const TRIALS: &str = "trials";
/// Leaves room for a seed, a mark and the endings within the 255 bytes that file systems allow.
const MAX_NAME: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// A run of a search, which never looks at the test set.
    Trial,
    /// One of several cells of an optimizer.
    Cell,
    Final,
}

/// One run to make.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub experiment: Experiment,
    pub place: Destination,
    /// If it has begun on a GPU.
    pub layout: Option<Layout>,
    pub entrant: Entrant,
    #[serde(default)]
    pub skips_test: bool,
}

/// Where a run goes, from the comparison's folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Destination {
    /// With its models, and checkpoints on the way.
    Folder(PathBuf),
    /// Its results alone, once it has ended.
    Record(PathBuf),
}

pub struct RunIndex {
    runs: HashMap<u128, SavedRun>,
    /// The names under `runs/` that are spoken for.
    taken: HashSet<PathBuf>,
}

impl RunIndex {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut runs = Vec::new();
        for path in files::entries(&folder.join(TRIALS))?
            .iter()
            .filter(|path| path.extension() == Some("json".as_ref()))
        {
            runs.push(files::read_versioned::<SavedRun>(path)?);
        }
        for path in run_folders(folder)? {
            runs.push(SavedRun::read(&path)?);
        }
        let taken = runs.iter().filter_map(within_comparison).collect();
        // Of two copies of a run, one that has ended counts.
        runs.sort_by_key(|run| run.record.status != Status::Unfinished);
        Ok(Self {
            runs: runs.into_iter().map(|run| (run.record.experiment.key(), run)).collect(),
            taken,
        })
    }

    /// The run whose experiment has this key, if it has ended.
    pub fn ended(&self, key: u128) -> Option<&SavedRun> {
        self.runs.get(&key).filter(|run| run.record.status != Status::Unfinished)
    }

    /// The run where it has begun, or else in a place of its own.
    pub fn job(&mut self, experiment: Experiment, purpose: Purpose, entrant: Entrant) -> Job {
        let (key, settings) = (experiment.key(), &experiment.settings);
        let is_safe = |own: char| own.is_ascii_alphanumeric() || "-.".contains(own);
        let within = entrant.problem.replace(['=', ' '], "").replace(|own| !is_safe(own), "_");
        let start = [settings.optim.file_name(), within].join("-");
        let start = start.trim_end_matches('-');
        let (name, mark) = (format!("{start:.MAX_NAME$}-seed{}", settings.seed), key as u32);
        let has_folder = purpose == Purpose::Final && experiment.function.is_none();
        let place = match (self.runs.get(&key).and_then(within_comparison), has_folder) {
            (Some(begun), _) => Destination::Folder(begun),
            (None, false) => {
                Destination::Record(Path::new(TRIALS).join(format!("{name}-{mark:08x}.json")))
            }
            (None, true) => {
                let [plain, marked] = [name.clone(), format!("{name}-{mark:08x}")]
                    .map(|name| Path::new(RUNS).join(name));
                Destination::Folder(if self.taken.insert(plain.clone()) { plain } else { marked })
            }
        };
        Job {
            experiment,
            place,
            layout: self.runs.get(&key).and_then(|run| run.record.layout.clone()),
            entrant,
            skips_test: purpose == Purpose::Trial,
        }
    }

    /// How many run folders are none of `wanted`.
    pub fn others(&self, wanted: &HashSet<u128>) -> usize {
        self.runs.iter().filter(|(key, run)| run.folder.is_some() && !wanted.contains(key)).count()
    }

    /// What most of the runs were made with.
    pub fn usual_arithmetic(&self) -> Option<Arithmetic> {
        let mut all: Vec<Arithmetic> =
            self.runs.values().map(|run| run.record.arithmetic()).collect();
        all.sort_by_key(Arithmetic::to_string);
        all.chunk_by(PartialEq::eq).max_by_key(|same| same.len()).map(|same| same[0])
    }

    /// Clears out half-written records, once no trial is left to write one.
    pub fn sweep_trials(folder: &Path) -> Result<()> {
        for path in files::entries(&folder.join(TRIALS))?
            .iter()
            .filter(|path| path.extension() == Some(PARTIAL.as_ref()))
        {
            std::fs::remove_file(path).at(path)?;
        }
        Ok(())
    }
}

fn within_comparison(run: &SavedRun) -> Option<PathBuf> {
    Some(Path::new(RUNS).join(run.folder.as_ref()?.file_name()?))
}
