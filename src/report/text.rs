//! A whole comparison as text, for the terminal and for Markdown.

use super::pivot;
use super::prose::{COLUMNS, wrapped};
use super::rankings::{self, prefixed};
use super::table::markdown_text;
use crate::compare::Summary;

/// Each problem's own verdict, where there are several and it has one.
fn verdicts_by_problem(summary: &Summary) -> Vec<String> {
    let own = summary.problems.iter().filter(|finding| finding.verdict != summary.verdict);
    own.map(|finding| prefixed(&finding.problem, &finding.verdict)).collect()
}

fn verdicts(summary: &Summary) -> Vec<String> {
    summary.answers().chain(&summary.caveat).cloned().collect()
}

/// In 80 columns. The ranking and the verdicts come last, so that they stay on the screen.
pub fn terminal(summary: &Summary) -> String {
    let paragraph = |lines: Vec<String>| {
        Vec::from_iter(lines.iter().flat_map(|line| wrapped(line, COLUMNS))).join("\n")
    };
    let before = rankings::winners(summary).into_iter().chain(pivot::tables(summary));
    let mut parts: Vec<String> = before.map(|table| table.terminal()).collect();
    parts.push(paragraph(summary.notes.iter().map(|note| format!("Note: {note}")).collect()));
    parts.push(rankings::main(summary).terminal());
    parts.push(paragraph(verdicts_by_problem(summary)));
    parts.extend(rankings::overall(summary).map(|table| table.terminal()));
    parts.push(paragraph(verdicts(summary)));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

pub fn markdown(summary: &Summary) -> String {
    let tables = [rankings::main(summary)]
        .into_iter()
        .chain(rankings::overall(summary))
        .chain(pivot::tables(summary))
        .chain(rankings::of_each_problem(summary))
        .chain(rankings::pairs(summary))
        .chain(rankings::winners(summary))
        .chain(rankings::searches(summary));
    // A label could otherwise begin a list.
    let paragraph = |text: &String| {
        let start = text.find(|own: char| !own.is_ascii_digit()).unwrap_or(0);
        let guard = if text[start..].starts_with(['-', '+', '.', ')']) { "\\" } else { "" };
        format!("{}{guard}{}", &text[..start], markdown_text(&text[start..]))
    };
    let trained = summary
        .problems
        .iter()
        .map(|own| prefixed(&own.problem, &format!("Trained: {}.", own.trained)));
    let sentences = [verdicts(summary), verdicts_by_problem(summary), trained.collect()].concat();
    let mut parts: Vec<String> = sentences.iter().map(paragraph).collect();
    parts.extend(tables.map(|table| table.markdown()).chain(summary.notes.iter().map(paragraph)));
    parts.join("\n\n") + "\n"
}
