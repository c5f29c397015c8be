//! The crate's error type.

use std::path::PathBuf;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum Error {
    /// A spec starts with neither a built-in name nor a path that ends in `.rule`.
    #[error(
        "there is no optimizer `{name}`; there are {}, or a file whose name ends in .rule",
        known.join(", ")
    )]
    UnknownOptimizer { name: String, known: Vec<&'static str> },
    /// A spec sets a key that its rule lacks.
    #[error("{rule} has no setting `{key}`; it has {}", known.join(", "))]
    UnknownKey { rule: String, key: String, known: Vec<String> },
    /// A key has a value that the rule cannot use.
    #[error("{rule}'s {key} {problem}")]
    Value { rule: String, key: String, problem: String },
    /// Keys whose values do not go together.
    #[error("{rule}: {problem}")]
    Conflict { rule: String, problem: String },
    /// A spec, a schedule, a warm-up or a function is not written as one.
    #[error("{0}")]
    Syntax(String),
    /// A rule file cannot be read.
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    /// A rule file has a mistake, on a line counted from 1 or as a whole.
    #[error("{file}{}: {problem}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
    RuleFile { file: String, line: Option<usize>, problem: String },
    /// A stored spec names an optimizer whose code is in another program.
    #[error(
        "{name} is an optimizer of the program that stored it, and only that can train with it"
    )]
    Elsewhere { name: String },
}

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;
