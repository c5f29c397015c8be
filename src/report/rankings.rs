//! The tables that say how the optimizers stand.

use super::pivot::distinct;
use super::table::{BEST, TIED, Table};
use crate::compare::{Finding, Overall, Pair, Place, Role, Row, Search, Summary};
use crate::optim::SearchRange;
use crate::text::significant;
use crate::train::Metric;

const NONE: &str = "-";

/// A heading, and how to fill its column.
type TableColumn<'a, T> = (String, Box<dyn Fn(&T) -> String + 'a>);

fn column<'a, T>(heading: &str, cell: impl Fn(&T) -> String + 'a) -> TableColumn<'a, T> {
    (heading.into(), Box::new(cell))
}

fn table<'a, T: 'a>(
    caption: String,
    columns: Vec<TableColumn<T>>,
    items: impl Iterator<Item = &'a T>,
) -> Table {
    Table {
        caption,
        rows: items.map(|item| columns.iter().map(|(_, cell)| cell(item)).collect()).collect(),
        header: columns.into_iter().map(|(heading, _)| heading).collect(),
    }
}

/// The score with half its interval, and a mark if it is the best or tied with that.
fn score(row: &Row, metric: Metric) -> String {
    let margin = row.score.margin().map(|margin| format!(" ± {}", metric.format_gap(margin)));
    let figure = metric.format(row.score.mean) + &margin.unwrap_or_default();
    match row.place {
        Some(Place::Failed) => "failed".into(),
        Some(Place::Leads | Place::Baseline) => figure + BEST,
        Some(Place::Tied) => figure + TIED,
        _ => figure,
    }
}

fn about_scores(summary: &Summary, scored_on: &str) -> String {
    let has = |place| summary.ranking.iter().any(|row| row.place == Some(place));
    format!(
        "Mean {} at {}, with its 95% interval.{}",
        summary.metric.on(scored_on),
        summary.metric.best_epoch_text(),
        match (has(Place::Baseline), has(Place::Leads)) {
            (true, _) => " * is the baseline, and = means no clear difference from it.",
            (_, true) => " * is the best mean, and = means no clear difference from it.",
            _ => "",
        }
    )
}

/// What the rows are.
fn contestant(summary: &Summary) -> &'static str {
    if summary.problems.iter().any(|finding| finding.varied.is_some()) {
        "value"
    } else {
        "optimizer"
    }
}

fn has_even_seeds(summary: &Summary) -> bool {
    summary.ranking.iter().all(|row| row.runs == summary.ranking[0].runs)
}

/// The one table that a reader needs: the ranking, or the optimizers by the problems.
pub fn main(summary: &Summary) -> Table {
    match &summary.problems[..] {
        [only] => ranked(summary, only),
        _ => by_problem(summary),
    }
}

fn ranked(summary: &Summary, finding: &Finding) -> Table {
    let (ranking, metric) = (summary.ranking_of(&finding.problem), summary.metric);
    let any = |has: fn(&Row) -> bool| ranking.clone().any(has);
    let is_tuned = any(|own| own.untuned.is_some());
    let unless_failed =
        |own: &Row, text| if own.place == Some(Place::Failed) { NONE.into() } else { text };
    let name = |own: &Row| match own.role {
        Role::Given if is_tuned => Role::Default.describe(&own.name),
        Role::Chosen => own.role.describe(&own.name),
        _ => own.name.clone(),
    };
    let mut columns = vec![
        column(if is_tuned { "tuned optimizer" } else { contestant(summary) }, name),
        column(&metric.on(finding.details.scored_on), |own| score(own, metric)),
        column("last\nepoch", |own| unless_failed(own, metric.format(own.last_score.mean))),
    ];
    if is_tuned {
        columns.push(column("untuned", |own: &Row| {
            own.untuned.as_ref().map_or(NONE.into(), |own| metric.format(own.score.mean))
        }));
    }
    let mut caption = about_scores(summary, finding.details.scored_on);
    if let Some(target) = finding.details.target.filter(|_| any(|own| own.missed_target.is_some()))
    {
        let epochs = |own: &Row| match (own.median_epochs_to_target, own.missed_target) {
            (_, None) => NONE.into(),
            (None, _) => "never".into(),
            (Some(epochs), Some(0)) => epochs.to_string(),
            (Some(epochs), Some(missed)) => format!("{epochs} ({missed} missed)"),
        };
        let seconds = |own: &Row| {
            own.median_seconds_to_target.map_or(NONE.into(), |time| significant(time, 2))
        };
        let goal =
            metric.format_round(target) + if metric == Metric::TrainLoss { "" } else { " val." };
        columns.extend([
            column(&format!("epochs to\n{goal}"), epochs),
            column("seconds\nto target", seconds),
        ]);
        caption += " Times are medians.";
        if any(|own| own.median_epochs_to_target.is_some() && own.missed_target > Some(0)) {
            caption += " Runs that never reach the target are counted as missed.";
        }
    }
    if !has_even_seeds(summary) {
        columns.push(column("seeds", |own: &Row| own.runs.to_string()));
    }
    if any(|own| own.failed > 0) {
        columns.push(column("failed", |own: &Row| format!("{}/{}", own.failed, own.runs)));
    }
    table(prefixed(&finding.problem, &caption), columns, ranking)
}

/// `text`, after the name of its problem if that has one.
pub fn prefixed(problem: &str, text: &str) -> String {
    if problem.is_empty() { text.into() } else { format!("{problem}: {text}") }
}

/// The best mean rank first, if there is one.
pub fn names(summary: &Summary) -> Vec<String> {
    let ranked = summary.overall.iter().map(|own| &own.name);
    distinct(ranked.chain(summary.ranking.iter().map(|own| &own.name)).cloned())
}

/// Each optimizer over all the problems, if there are several.
pub fn overall(summary: &Summary) -> Option<Table> {
    let (rows, count) = (&summary.overall, summary.problems.len());
    let mut caption = format!("Over all {count} problems.");
    let mut columns = vec![
        column("optimizer", |own: &Overall| own.name.clone()),
        column("mean\nrank", |own: &Overall| format!("{:.2}", own.mean_rank)),
    ];
    if rows.iter().any(|own| own.wins.is_some()) {
        let baseline = &rows.iter().find(|own| own.wins.is_none())?.name;
        let shown = |count: Option<usize>| count.map_or(NONE.into(), |count| count.to_string());
        columns.extend([
            column("wins", move |own: &Overall| shown(own.wins)),
            column("ties", move |own: &Overall| shown(own.ties)),
            column("losses", move |own: &Overall| shown(own.losses)),
            column("times fewer\nsteps", |own: &Overall| {
                own.speedup.map_or(NONE.into(), |own| significant(own, 2))
            }),
        ]);
        caption += &format!(" Wins, ties, losses and steps are against {baseline}.");
    }
    columns.push(column("seconds\na step", |own: &Overall| {
        own.seconds_per_step.map_or(NONE.into(), |own| significant(own, 2))
    }));
    (!rows.is_empty()).then(|| table(caption, columns, rows.iter()))
}

fn by_problem(summary: &Summary) -> Table {
    let names = names(summary);
    let mut columns = vec![column(contestant(summary), String::clone)];
    for Finding { problem, .. } in &summary.problems {
        columns.push(column(&problem.replace(", ", ",\n"), move |name: &String| {
            summary.ranking_of(problem).find(|own| own.name == *name).map_or(NONE.into(), |own| {
                match has_even_seeds(summary) {
                    true => score(own, summary.metric),
                    false => format!("({} seeds) {}", own.runs, score(own, summary.metric)),
                }
            })
        }));
    }
    table(about_scores(summary, summary.scored_on), columns, names.iter())
}

/// Each problem's ranking, if [`main`] is not that already.
pub fn of_each_problem(summary: &Summary) -> Vec<Table> {
    let findings = summary.problems.iter().filter(|_| summary.problems.len() > 1);
    findings.map(|finding| ranked(summary, finding)).collect()
}

/// Every pair's difference, problem by problem.
pub fn pairs(summary: &Summary) -> Vec<Table> {
    let metric = summary.metric;
    // A pair has how much better the first is, and the table has the plain difference.
    let points = |gain: f64| {
        let gap = metric.merit(gain);
        format!("{}{}", if gap < 0.0 { "" } else { "+" }, metric.format_gap(gap))
    };
    let of_problem = |Finding { problem, details, .. }: &Finding| {
        let name = |optim: &str| {
            summary
                .ranking_of(problem)
                .find(|own| own.optim == optim)
                .map_or(optim.into(), |own| own.name.clone())
        };
        let verdict = |pair: &Pair| match pair.verdict.as_deref() {
            None if pair.seeds == 0 => "none: other seeds".into(),
            None => "none: one seed".into(),
            Some(Pair::TIE) => "no clear difference".into(),
            Some(better) => format!("{} is better", name(better)),
        };
        let interval = |pair: &Pair| {
            let ends = if metric == Metric::Accuracy {
                pair.low.zip(pair.high)
            } else {
                pair.high.zip(pair.low)
            };
            ends.map_or(NONE.into(), |(low, high)| format!("{} to {}", points(low), points(high)))
        };
        let columns = vec![
            column("pair", |pair: &Pair| format!("{} − {}", name(&pair.a), name(&pair.b))),
            column("difference", |pair: &Pair| pair.difference.map_or(NONE.into(), points)),
            column("95% interval", interval),
            column("corrected p", |pair: &Pair| {
                pair.p_holm.map_or(NONE.into(), |p| significant(p, 2))
            }),
            column("verdict", verdict),
        ];
        let caption = format!(
            "Differences in {} at {}{}, paired by seed. A verdict needs p under 0.05, corrected for the number of optimizers.",
            metric.on(details.scored_on),
            metric.best_epoch_text(),
            metric.gap_unit().replace(' ', ", in "),
        );
        table(
            prefixed(problem, &caption),
            columns,
            summary.pairs.iter().filter(|pair| pair.problem == *problem),
        )
    };
    summary.problems.iter().map(of_problem).filter(|table| !table.rows.is_empty()).collect()
}

fn searcher(search: &Search) -> String {
    prefixed(&search.problem, &search.optim.label())
}

/// What tuning chose, if there was any.
pub fn winners(summary: &Summary) -> Option<Table> {
    let columns = vec![
        column("optimizer", searcher),
        column("spec", |search: &Search| search.winner.to_string()),
    ];
    let caption = "The tuned settings. They were chosen on the validation set, with a seed that the final runs never use.";
    Some(table(caption.into(), columns, summary.tuning.iter()))
        .filter(|table| !table.rows.is_empty())
}

/// The same for a paper, with only the keys that were searched.
pub fn tuned(summary: &Summary) -> Option<Table> {
    let values = |search: &Search| {
        let settings = search.winner.settings();
        let value = |range: &SearchRange| {
            Some(format!("{}={}", range.key, number(settings.get(&range.key)?.as_f64()?)))
        };
        Vec::from_iter(search.space.iter().filter_map(value)).join(", ")
    };
    let columns = vec![column("optimizer", searcher), column("tuned settings", values)];
    Some(table(winners(summary)?.caption, columns, summary.tuning.iter()))
}

fn number(value: f64) -> String {
    // A sum or a product can end in stray digits.
    let value: f64 = format!("{value:.11e}").parse().unwrap_or(value);
    if value != 0.0 && value.abs() < 1e-3 { format!("{value:e}") } else { value.to_string() }
}

/// Where tuning looked, and what that cost.
pub fn searches(summary: &Summary) -> Option<Table> {
    let space = |search: &Search| {
        let ranges = search
            .space
            .iter()
            .map(|range| format!("{}={}..{}", range.key, number(range.low), number(range.high)));
        ranges.collect::<Vec<_>>().join(", ")
    };
    let failed =
        |search: &Search| search.trials.iter().filter(|trial| trial.failed > 0).count().to_string();
    let columns = vec![
        column("optimizer", searcher),
        column("ranges", space),
        column("trials", |search: &Search| search.trials.len().to_string()),
        column("failed", failed),
        column("runs", |search: &Search| search.runs.to_string()),
        column("seconds", |search: &Search| format!("{:.1}", search.seconds)),
    ];
    let caption = "The ranges that each search covered. A search can go past a default range, but never past one from --range.";
    Some(table(caption.into(), columns, summary.tuning.iter()))
        .filter(|table| !table.rows.is_empty())
}
