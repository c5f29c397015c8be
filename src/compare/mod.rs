//! Many runs under one protocol, and what they say about which optimizer is better.
//!
//! ```no_run
//! use gradrace::compare::{Request, Summary, compare};
//!
//! let request = Request { optims: vec!["adam".parse()?, "sgd".parse()?], ..Request::default() };
//! let results = compare(&request, "adam-or-sgd".as_ref())?;
//! println!("{}", Summary::of(&results).verdict);
//! # Ok::<(), gradrace::Error>(())
//! ```

mod cell;
mod comparison;
mod confidence_set;
mod contest;
mod execute;
mod finding;
mod function;
mod gather;
mod job_file;
mod overall;
mod plan;
mod problem;

mod request;
mod results;
mod row;
mod run_index;
mod scoring;
mod search;
mod sensitivity;
mod statistics;
mod summary;
mod target;
#[cfg(test)]
mod tests;

mod vary;
mod verdict;
mod wording;

pub use cell::Cell;
pub use comparison::Comparison;
pub use execute::{Event, compare};
pub use finding::{Details, Finding};
pub use function::{FunctionPhase, FunctionRun};
pub use job_file::{JobBatch, JobFile};
pub use overall::Overall;
pub use request::{DEFAULT_TRIALS, Request, Tuning};
pub use results::{Entrant, Group, Results, Role};
pub use row::{Place, Row};
pub(crate) use scoring::Scoring;
pub use search::{Range, Search, Trial};
pub use sensitivity::Sensitivity;
pub use statistics::Estimate;
pub use summary::Summary;
pub use vary::Vary;
pub use verdict::Pair;
