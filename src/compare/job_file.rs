//! A plan's runs, written down in parts for other processes and machines.
//!
//! A part has each run's whole identity, a rule file's text included, so nothing that happens to the
//! request or to that file can change it.

use super::comparison::Comparison;
use super::plan::Plan;
use super::run_index::{Job, RunIndex};
use crate::device::{Arithmetic, Backend};
use crate::error::{At, Result, refuse};
use crate::files::{self, damaged};
use crate::store::{Folder, MANIFEST};
use crate::train::{Metric, Settings};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

const PLANS: &str = "plans";
/// Enough to fill a large GPU, and few enough that a large comparison fills several.
const GPU_COHORT: usize = 256;

/// The runs that can start now.
#[derive(Debug)]
pub struct JobFile {
    /// Has a line for each [`JobBatch`]. It is not written if there are none.
    pub file: PathBuf,
    /// The number of batches.
    pub parts: usize,
    /// The runs in all of them.
    pub runs: usize,
    /// About how many runs follow once those have ended.
    pub later: usize,
}

/// Runs for one process to make.
#[derive(Serialize, Deserialize)]
pub struct JobBatch {
    format: u32,
    /// What its runs are computed with.
    pub arithmetic: Arithmetic,
    /// What the comparison is by.
    #[serde(default)]
    pub metric: Metric,
    pub(super) jobs: Vec<Job>,
    /// The comparison's.
    #[serde(skip)]
    pub(super) folder: PathBuf,
}

impl Comparison {
    /// Writes down the runs that `folder` lacks, and changes nothing that it has. By default a part
    /// is one run, or on a GPU one cohort.
    pub fn write_jobs(&self, folder: &Path, most_parts: Option<NonZeroUsize>) -> Result<JobFile> {
        let comparison = self.joined(folder)?;
        let Some(arithmetic) = comparison.arithmetic() else {
            refuse!(backend: "is needed for a plan")
        };
        if !folder.join(MANIFEST).exists() {
            let held = Folder::take(folder)?;
            self.joined(folder)?.write(&held)?;
        }
        let Plan { jobs, later, .. } = Plan::of(&comparison, RunIndex::read(folder)?)?;
        let size = match most_parts {
            Some(parts) => jobs.len().div_ceil(parts.get()),
            None if arithmetic.backend == Backend::Wgpu => {
                jobs.len().div_ceil(jobs.len().div_ceil(GPU_COHORT).max(1))
            }
            None => 1,
        };
        let line = |jobs: &[Job]| {
            let part = JobBatch {
                format: files::FORMAT,
                arithmetic,
                metric: comparison.metric(),
                jobs: jobs.into(),
                folder: PathBuf::new(),
            };
            serde_json::to_string(&part).map(|line| line + "\n")
        };
        let lines = jobs.chunks(size.max(1)).map(line).collect::<Result<Vec<_>, _>>().at(folder)?;
        let text = lines.concat();
        // The parts are to be run from any folder, on any machine that shares this one's files.
        let file = std::path::absolute(folder)
            .at(folder)?
            .join(PLANS)
            .join(format!("{:016x}.jsonl", xxh3_64(text.as_bytes())));
        if !lines.is_empty() {
            files::write_once(&file, text)?;
        }
        Ok(JobFile { file, parts: lines.len(), runs: jobs.len(), later })
    }
}

impl JobBatch {
    /// JobBatch `number`, from 1, of a [`JobFile`]'s file.
    pub fn read(file: &Path, number: NonZeroUsize) -> Result<Self> {
        let line =
            BufReader::new(std::fs::File::open(file).at(file)?).lines().nth(number.get() - 1);
        let line = line.ok_or_else(|| format!("it has no part {number}")).at(file)?.at(file)?;
        let part: Self = files::parse_versioned(line.as_bytes(), file)?;
        if part.jobs.is_empty() {
            return Err(damaged(file)("the part has no runs").into());
        }
        let folder = file.canonicalize().at(file)?.ancestors().nth(2).map(PathBuf::from);
        Ok(Self { folder: folder.ok_or("it is not in a comparison's folder").at(file)?, ..part })
    }

    /// Of its first run.
    pub fn settings(&self) -> &Settings {
        &self.jobs[0].experiment.settings
    }

    /// How many it has.
    pub fn runs(&self) -> usize {
        self.jobs.len()
    }
}
