//! How numbers, names, commands and CSV cells are written.

/// Implements `Display` and `FromStr` for an enum, with the names that serde gives its variants.
macro_rules! named_by_serde {
    ($type:ty) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                serde_json::from_value(text.to_lowercase().into()).map_err(|cause| {
                    $crate::Error::Usage(cause.to_string().replace("variant", "name"))
                })
            }
        }
    };
}
pub(crate) use named_by_serde;

/// A user's text for a CSV cell. It gets an apostrophe in front if a spreadsheet would take it for
/// a formula.
pub fn csv_text(text: &str) -> String {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    format!("{}{text}", if is_formula { "'" } else { "" })
}

/// One line of CSV from users' texts, without its line break.
pub fn csv_line(cells: &[&str]) -> String {
    let row = Vec::from_iter(cells.iter().map(|cell| csv_text(cell)));
    String::from_utf8_lossy(crate::files::csv("", [row]).trim_ascii()).into()
}

/// `words` as one line for a POSIX shell, with each staying one word of text.
pub fn shell_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let is_plain = |word: &str| {
        !word.is_empty()
            && !word.starts_with('=')
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,+".contains(c))
    };
    let quoted = |word: S| match word.as_ref() {
        plain if is_plain(plain) => plain.to_owned(),
        other => shlex::Quoter::new().allow_nul(true).quote(other).unwrap_or_default().into_owned(),
    };
    words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}

/// About `digits` significant digits, with an exponent only where that is shorter.
pub fn significant(number: f64, digits: i32) -> String {
    match number.abs() {
        0.0 => "0".into(),
        size if (1e-4..1e6).contains(&size) => {
            format!("{number:.*}", (digits - 1 - size.log10().floor() as i32).max(0) as usize)
        }
        _ => format!("{number:.*e}", digits as usize - 1),
    }
}

/// Such as `96.40%`.
pub fn percent(fraction: f64) -> String {
    format!("{:.2}%", 100.0 * fraction)
}
