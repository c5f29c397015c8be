//! Many runs under one protocol, and what they say about which optimizer is better.

mod execute;
mod plan;
mod results;
mod statistics;
mod summary;
mod tuning;
mod verdict;

pub use execute::{Event, execute};
pub use plan::{Comparison, Job, Plan, checked_target};
pub use results::{Group, Results, Role};
pub use statistics::{Estimate, holm};
pub use summary::{Row, Summary};
pub use tuning::{Search, Trial};
pub use verdict::Pair;

pub const MANIFEST: &str = "compare.json";
pub const DEFAULT_TARGET: f64 = 0.96;
