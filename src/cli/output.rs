//! Printing that never panics. Results go to standard output, and all else to standard error.

use gradrace::store::Diverted;
use gradrace::{Error, Result};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::sync::OnceLock;

static FAILURE: OnceLock<std::io::Error> = OnceLock::new();

/// A reader that has gone, as `head` does, is no reason to lose a run: the work goes on.
pub fn write_result(line: std::fmt::Arguments) {
    if let Err(cause) = writeln!(std::io::stdout(), "{line}")
        && cause.kind() != ErrorKind::BrokenPipe
    {
        let _ = FAILURE.set(cause);
    }
}

pub fn require_delivered<T>(outcome: T) -> Result<T> {
    FAILURE.get().map_or(Ok(outcome), |cause| {
        Err(Error::Failed(format!("cannot write to standard output: {cause}")))
    })
}

macro_rules! say {
    ($($line:tt)*) => { $crate::cli::output::write_result(format_args!($($line)*)) };
}

/// Whether a program has asked for messages as JSON objects on standard output.
pub fn has_listener() -> bool {
    std::env::var_os("GRADRACE_JSON_MESSAGES").is_some()
}

/// `kind` is `note`, `progress`, `advice`, `warning` or `error`.
pub fn tell(kind: &str, text: std::fmt::Arguments) {
    if has_listener() {
        return say_json(&serde_json::json!({ "message": text.to_string(), "kind": kind }));
    }
    let line = if matches!(kind, "warning" | "error") {
        format!("{kind}: {text}\n")
    } else {
        format!("{text}\n")
    };
    // In a log, each message stays one line that can be searched for.
    let line = if std::io::stderr().is_terminal() {
        gradrace::report::paragraph(&line) + "\n"
    } else {
        line
    };
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// A note, or with `kind:` before it another kind of message.
macro_rules! note {
    ($kind:ident: $($line:tt)*) => { $crate::cli::output::tell(stringify!($kind), format_args!($($line)*)) };
    ($($line:tt)*) => { $crate::cli::output::tell("note", format_args!($($line)*)) };
}

pub(super) use {note, say};

pub fn note_diverted(files: Vec<Diverted>) {
    for Diverted { theirs, ours } in files {
        note!(
            "{} is not as gradrace wrote it, so it is kept, and the new one is {}",
            theirs.display(),
            ours.display()
        );
    }
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("results have string keys")
}

pub fn say_json(value: &impl serde::Serialize) {
    say!("{}", to_json(value));
}

/// Drawn on a terminal only, and cleared when dropped.
pub fn progress_bar(length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {msg} {percent}%, {eta} left")
        .expect("the template is valid");
    ProgressBar::new(length as u64)
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear)
}

/// `path` for a command line, where a leading `-` would make it a flag.
pub fn argument(path: &Path) -> String {
    let text = path.display().to_string();
    if text.starts_with('-') { format!("./{text}") } else { text }
}
