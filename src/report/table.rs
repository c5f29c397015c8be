//! A table of text, and its forms for the terminal, Markdown and LaTeX.

use super::prose::wrapped;
use comfy_table::presets::{ASCII_MARKDOWN, NOTHING};
use serde::Serialize;

/// Ends a figure that is the best of its kind, and one with no clear difference from that.
pub const BEST: &str = " *";
pub const TIED: &str = " =";
/// Between columns in a terminal.
const GAP: usize = 2;
/// The least room that a terminal's first column is squeezed to.
const NAME_ROOM: usize = 14;

/// Cells of text under a header.
#[derive(Serialize)]
pub struct Table {
    /// What it shows.
    pub caption: String,
    /// A line break in a heading is a hint that only the terminal takes.
    pub header: Vec<String>,
    /// Each as long as the header.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    fn cells(&self) -> impl Iterator<Item = &Vec<String>> {
        std::iter::once(&self.header).chain(&self.rows)
    }

    /// In columns as wide as their cells.
    pub fn terminal(&self) -> String {
        format!("{}\n{}", self.caption, columns(self.cells().cloned()))
    }

    /// For a terminal of `width` columns. Long cells wrap, and columns that still do not fit go
    /// below, with the first one again.
    pub fn within(&self, width: usize) -> String {
        let lines = |column: usize| self.cells().flat_map(move |row| row[column].lines());
        let room = |column| lines(column).map(|line| line.chars().count()).max().unwrap_or(0);
        let least = room(0).min(NAME_ROOM);
        let mut parts: Vec<Vec<(usize, usize)>> = Vec::new();
        let used = |part: &[(usize, usize)]| part.iter().map(|(_, room)| room + GAP).sum::<usize>();
        for column in 1..self.header.len() {
            let own = (column, room(column).min(width - least - GAP));
            match parts.last_mut() {
                Some(part) if least + used(part) + used(&[own]) <= width => part.push(own),
                _ => parts.push(vec![own]),
            }
        }
        let part = |part: &Vec<(usize, usize)>| {
            let rooms = [&[(0, width - used(part))], &part[..]].concat();
            let fitted = |cell: &str, room| {
                cell.lines().flat_map(|line| wrapped(line, room)).collect::<Vec<_>>().join("\n")
            };
            columns(self.cells().map(|row| {
                rooms.iter().map(|&(column, room)| fitted(&row[column], room)).collect()
            }))
        };
        let lines = wrapped(&self.caption, width).into_iter().chain(parts.iter().map(part));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// As a Markdown table.
    pub fn markdown(&self) -> String {
        let mut cells =
            self.cells().map(|row| Vec::from_iter(row.iter().map(|cell| markdown_text(cell))));
        let mut table = comfy_table::Table::new();
        table
            .load_style(ASCII_MARKDOWN)
            .set_header(cells.next().unwrap_or_default())
            .add_rows(cells);
        format!("{}\n\n{table}", markdown_text(&self.caption))
    }

    /// One `tabular` for the booktabs package, with the best in bold and those tied with it underlined.
    pub fn latex(&self) -> String {
        let figure = |cell: &String| match (cell.strip_suffix(BEST), cell.strip_suffix(TIED)) {
            (Some(best), _) => format!("\\textbf{{{}}}", latex_text(best)),
            (_, Some(tied)) => format!("\\underline{{{}}}", latex_text(tied)),
            _ => latex_text(cell),
        };
        // The braces keep a row that starts with `[` or `*` from being read as an option of `\\`.
        let line = |cells: Vec<String>| format!("{{}}{} \\\\\n", cells.join(" & "));
        let row = |row: &Vec<String>| {
            line([latex_text(&row[0])].into_iter().chain(row[1..].iter().map(figure)).collect())
        };
        let heading = |heading: &String| match Vec::from_iter(heading.lines().map(latex_text))[..] {
            [ref upper, ref lower] => {
                format!("\\shortstack[r]{{{upper}\\strut\\\\{{}}{lower}\\strut}}")
            }
            _ => latex_text(heading),
        };
        let about = format!(
            "Needs \\usepackage{{booktabs}}. Bold stands for *, and underlining for =. {}",
            self.caption
        );
        format!(
            "{}\\begin{{tabular}}{{l{}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n",
            // TeX reads ^^M as a line's end.
            String::from_iter(
                wrapped(&about.replace('^', " "), 98).iter().map(|line| format!("% {line}\n"))
            ),
            "r".repeat(self.header.len() - 1),
            line(self.header.iter().map(heading).collect()),
            String::from_iter(self.rows.iter().map(row))
        )
    }
}

/// The first row is the header.
fn columns(mut rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(NOTHING).set_header(rows.next().unwrap_or_default()).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, GAP as u16)));
    table.trim_fmt()
}

pub fn markdown_text(text: &str) -> String {
    let escaped = |c: char| match c {
        '<' => "&lt;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '|' | '&' | '#' | '~' | '$' => format!("\\{c}"),
        c if c.is_control() => " ".into(),
        c => c.to_string(),
    };
    text.chars().map(escaped).collect()
}

/// From α on. pdfLaTeX has them in maths alone.
const GREEK: &str = r"\alpha \beta \gamma \delta \epsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o
    \pi \rho \varsigma \sigma \tau \upsilon \phi \chi \psi \omega";

fn latex_text(text: &str) -> String {
    let escaped = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '<' | '>' | '|' => format!("${c}$"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '"' => "\\texttt{\\char34}".into(),
        '±' => "$\\pm$".into(),
        '−' => "$-$".into(),
        'α'..='ω' => {
            format!("${}$", Vec::from_iter(GREEK.split_whitespace())[c as usize - 'α' as usize])
        }
        '₀'..='₉' => format!("$_{}$", c as usize - '₀' as usize),
        c if c.is_control() => " ".into(),
        c => c.to_string(),
    };
    text.chars().map(escaped).collect::<String>().replace("--", "-{}-")
}
