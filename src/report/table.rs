//! A comparison's tables, and their forms for the terminal, Markdown and LaTeX.

use super::{percent, significant};
use crate::compare::{Estimate, Pair, Row, Search, Summary};
use comfy_table::presets::{ASCII_MARKDOWN, NOTHING};
use serde::Serialize;

const NONE: &str = "-";

#[derive(Serialize)]
pub struct Table {
    pub caption: String,
    /// A line break in a heading is a hint that only the terminal takes.
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// The optimizers, their pairs and the searches, as far as there are any.
    pub fn all(summary: &Summary) -> Vec<Self> {
        let (set, target) = (summary.scored_on, percent(summary.target).replace(".00%", "%"));
        let tables = [
            Self::new(
                "Means over seeds, ± half the 95% interval.",
                &format!(
                    "optimizer|{set} accuracy\nat last epoch|{set} accuracy\nat best val. epoch|training\nloss|epochs to\n{target} val.|seconds to\n{target} val."
                ),
                summary.optimizers.iter().map(optimizer_row),
            ),
            Self::new(
                &format!(
                    "Differences in {set} accuracy at the last epoch, in points, paired by seed. A verdict needs p under 0.05, corrected for the number of pairs."
                ),
                "pair|difference|95% interval|corrected p|verdict",
                summary.pairs.iter().map(pair_row),
            ),
            Self::new(
                "The searches: chosen on validation alone, with seeds that the runs above never use.",
                "optimizer|untuned\nrate|tuned\nrate|rates tried|runs|epochs|seconds",
                summary.tuning.iter().map(search_row),
            ),
        ];
        tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
    }

    fn new(caption: &str, header: &str, rows: impl Iterator<Item = Vec<String>>) -> Self {
        Self {
            caption: caption.into(),
            header: header.split('|').map(Into::into).collect(),
            rows: rows.collect(),
        }
    }

    fn cells(&self, escape: fn(&str) -> String) -> impl Iterator<Item = Vec<String>> {
        std::iter::once(&self.header)
            .chain(&self.rows)
            .map(move |row| row.iter().map(|cell| escape(cell)).collect())
    }

    pub fn terminal(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(NOTHING).set_header(&self.header).add_rows(&self.rows);
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        format!("{}\n{}", self.caption, table.trim_fmt())
    }

    pub fn markdown(&self) -> String {
        let (mut table, mut cells) = (comfy_table::Table::new(), self.cells(markdown_text));
        table
            .load_style(ASCII_MARKDOWN)
            .set_header(cells.next().unwrap_or_default())
            .add_rows(cells);
        format!("{}\n\n{table}", markdown_text(&self.caption))
    }

    pub fn latex(&self) -> String {
        // The braces keep a row that starts with `[` from being read as an option of `\\`.
        let lines: Vec<String> =
            self.cells(latex_text).map(|row| format!("{{}}{} \\\\\n", row.join(" & "))).collect();
        format!(
            "{}\n\n\\begin{{tabular}}{{l{}}}\n\\hline\n{}\\hline\n{}\\hline\n\\end{{tabular}}",
            latex_text(&self.caption),
            "r".repeat(self.header.len() - 1),
            lines[0],
            lines[1..].concat()
        )
    }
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

pub fn latex_text(text: &str) -> String {
    let escaped = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '<' | '>' | '|' => format!("${c}$"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '±' => "$\\pm$".into(),
        '−' => "$-$".into(),
        c if c.is_control() => " ".into(),
        c => c.to_string(),
    };
    text.chars().map(escaped).collect()
}

fn optimizer_row(row: &Row) -> Vec<String> {
    let accuracy = |estimate: Option<Estimate>| match estimate {
        _ if row.diverged == row.runs => "diverged".into(),
        None => NONE.into(),
        Some(estimate) => {
            percent(estimate.mean)
                + &estimate
                    .margin()
                    .map_or(String::new(), |margin| format!(" ± {:.2}", 100.0 * margin))
        }
    };
    let to_target = |estimate: Option<Estimate>, write: fn(f64) -> String| match (
        estimate,
        row.missed_target,
    ) {
        (_, None) => NONE.into(),
        (None, Some(missed)) => format!("{missed}/{} missed", row.runs),
        (Some(estimate), Some(0)) => write(estimate.mean),
        (Some(estimate), Some(missed)) => {
            format!("{}, {missed}/{} missed", write(estimate.mean), row.runs)
        }
    };
    let diverged = if row.diverged > 0 {
        format!(" [{}/{} diverged]", row.diverged, row.runs)
    } else {
        String::new()
    };
    vec![
        row.role.describe(&row.optim) + &diverged,
        accuracy(row.accuracy),
        accuracy(row.accuracy_at_best),
        row.train_loss.map_or(NONE.into(), |loss| significant(loss.mean, 3)),
        to_target(row.epochs_to_target, |epochs| format!("{epochs:.1}")),
        to_target(row.seconds_to_target, |seconds| significant(seconds, 2)),
    ]
}

fn pair_row(pair: &Pair) -> Vec<String> {
    let points = |fraction: f64| format!("{:+.2}", 100.0 * fraction);
    vec![
        format!("{} − {}", pair.a, pair.b),
        pair.difference.map_or(NONE.into(), points),
        pair.low
            .zip(pair.high)
            .map_or(NONE.into(), |(low, high)| format!("{} to {}", points(low), points(high))),
        pair.p_holm.map_or(NONE.into(), |p| significant(p, 2)),
        match pair.verdict.as_deref() {
            None if pair.seeds == 0 => "none: other seeds or other data".into(),
            None => "none: one seed".into(),
            Some(Pair::TIE) => "no clear difference".into(),
            Some(better) => format!("{better} is better"),
        },
    ]
}

fn search_row(search: &Search) -> Vec<String> {
    let rate = |lr: f64| if lr < 1e-4 { format!("{lr:e}") } else { lr.to_string() };
    let trials = &search.trials;
    let diverged: usize = trials.iter().map(|trial| trial.diverged).sum();
    vec![
        search.optim.to_string(),
        rate(search.optim.lr()),
        rate(search.winner.lr()),
        format!(
            "{}, from {} to {}",
            trials.len(),
            rate(trials[0].lr),
            rate(trials[trials.len() - 1].lr)
        ),
        search.runs.to_string()
            + &if diverged > 0 { format!(" ({diverged} diverged)") } else { String::new() },
        search.epochs.to_string(),
        format!("{:.1}", search.seconds),
    ]
}
