//! A table of text, and its forms for the terminal, Markdown and LaTeX.

use super::prose::{COLUMNS, packed, wrapped};
use comfy_table::presets::{ASCII_MARKDOWN, NOTHING};
use serde::Serialize;

/// Ends a figure that is the best of its kind, and one with no clear difference from that.
pub const BEST: &str = " *";
pub const TIED: &str = " =";
/// Between columns in a terminal.
const GAP: usize = 2;
/// The least room that a terminal's first column is squeezed to.
const NAME_ROOM: usize = 14;

/// The characters that fit a column of 5.5 inches at 10 points, with room for bold ones.
const PRINT_ROOM: usize = 70;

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

    /// For a terminal of 80 columns.
    pub fn terminal(&self) -> String {
        let parts = self.within(COLUMNS).into_iter().map(|rows| columns(rows.into_iter()));
        Vec::from_iter(wrapped(&self.caption, COLUMNS).into_iter().chain(parts)).join("\n")
    }

    /// The characters of the longest line in `column`.
    fn room(&self, column: usize) -> usize {
        self.cells()
            .flat_map(|row| row[column].lines())
            .map(|line| line.chars().count())
            .max()
            .unwrap_or(0)
    }

    /// As tables of at most `width` characters, each with its header first. Long cells wrap, and
    /// columns that still do not fit go to the next table, with the first one again.
    fn within(&self, width: usize) -> Vec<Vec<Vec<String>>> {
        let words = self.cells().flat_map(|row| row[0].split_inclusive([' ', ',', ':', '/']));
        let longest = words.map(|word| word.trim_end().chars().count()).fold(NAME_ROOM, usize::max);
        // Beside a single column there is room for whole names.
        let least = self
            .room(0)
            .min(if self.header.len() > 2 { longest } else { usize::MAX })
            .min(width / 2 - GAP);
        let mut parts: Vec<Vec<(usize, usize)>> = Vec::new();
        let used = |part: &[(usize, usize)]| part.iter().map(|(_, room)| room + GAP).sum::<usize>();
        for column in 1..self.header.len() {
            let own = (column, self.room(column).min(width - least - GAP));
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
            let row = |row: &Vec<String>| {
                rooms.iter().map(|&(column, room)| fitted(&row[column], room)).collect()
            };
            self.cells().map(row).collect()
        };
        parts.iter().map(part).collect()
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

    /// A `tabular` for the booktabs package, with the best in bold and those tied with it underlined.
    /// In a wide table each interval goes under its mean, and columns that still do not fit make another.
    pub fn latex(&self) -> String {
        let is_wide = (0..self.header.len()).map(|column| self.room(column) + GAP).sum::<usize>()
            > PRINT_ROOM;
        let stacked =
            |cell: &String| if is_wide { cell.replace(" ± ", "\n± ") } else { cell.clone() };
        let rows = self.rows.iter().map(|row| row.iter().map(stacked).collect()).collect();
        let narrow = |line: &str| {
            packed(
                line.split_inclusive([' ', '=', ',', ':']).map(String::from).collect(),
                if is_wide { NAME_ROOM - 2 } else { PRINT_ROOM },
            )
        };
        let header = self
            .header
            .iter()
            .map(|own| Vec::from_iter(own.lines().flat_map(narrow)).join("\n"))
            .collect();
        let parts = Self { caption: String::new(), header, rows }.within(PRINT_ROOM);
        let about = format!(
            "Needs \\usepackage{{booktabs}}. Bold stands for *, and underlining for =. {}",
            self.caption
        );
        // TeX reads ^^M as a line's end.
        let comment = String::from_iter(
            wrapped(&about.replace('^', " "), 98).iter().map(|line| format!("% {line}\n")),
        );
        comment + &Vec::from_iter(parts.iter().map(|rows| tabular(rows))).join("\n\\medskip\n")
    }
}

/// The first row is the header.
fn tabular(rows: &[Vec<String>]) -> String {
    let is_text = |column: usize| {
        column == 0 || rows[1..].iter().any(|row| row[column].trim_end_matches(TIED).contains('='))
    };
    let sides =
        Vec::from_iter((0..rows[0].len()).map(|column| if is_text(column) { 'l' } else { 'r' }));
    let cell = |(cell, &side): (&String, &char)| {
        let marks = [(BEST, "\\textbf"), (TIED, "\\underline")].into_iter().filter(|_| side == 'r');
        let (text, command) = marks
            .filter_map(|(mark, own)| Some((cell.strip_suffix(mark)?, Some(own))))
            .next()
            .unwrap_or((cell, None));
        let mut lines = Vec::from_iter(text.lines().map(latex_text));
        if let Some((first, command)) = lines.first_mut().zip(command) {
            *first = format!("{command}{{{first}}}");
        }
        match lines.len() {
            ..2 => lines.concat(),
            _ => format!("\\shortstack[{side}]{{{}\\strut}}", lines.join("\\strut\\\\{}")),
        }
    };
    // The braces keep a row that starts with `[` or `*` from being read as an option of `\\`.
    let line = |row: &Vec<String>| {
        format!("{{}}{} \\\\\n", Vec::from_iter(row.iter().zip(&sides).map(cell)).join(" & "))
    };
    format!(
        "\\begin{{tabular}}{{@{{}}{}@{{}}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n",
        String::from_iter(&sides),
        line(&rows[0]),
        String::from_iter(rows[1..].iter().map(line))
    )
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
