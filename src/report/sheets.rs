//! A comparison's CSV files.

use super::pivot::{self, distinct};
use crate::compare::{Cell, Group, Results, Scoring, Search, Summary, Trial};
use crate::files;
use crate::store::{Drawing, SavedRun};
use crate::text::csv_text;
use crate::train::Metric;

pub fn all(results: &Results, summary: &Summary) -> Vec<Drawing> {
    let mut sheets = vec![("runs.csv".into(), runs(results, summary))];
    if !summary.tuning.is_empty() {
        sheets.push(("trials.csv".into(), trials(&summary.tuning, summary.metric)));
    }
    if summary.tuning.iter().any(|search| !search.sweep.is_empty()) {
        sheets.push(("sensitivity.csv".into(), sweeps(&summary.tuning, summary.metric)));
    }
    if !summary.grid.is_empty() {
        sheets.push(("grid.csv".into(), grid(&summary.grid, summary.metric)));
    }
    sheets
}

fn runs(results: &Results, summary: &Summary) -> Vec<u8> {
    let header = "optim,seed,status,val_accuracy,test_accuracy,train_loss,best_epoch,best_val_accuracy,test_accuracy_at_best,epochs_to_target,seconds_to_target,diverged_at,lr,role,failed,name,problem,val_loss,test_loss,score";
    let row = |group: &Group, run: &SavedRun| {
        let finding = summary.problems.iter().find(|finding| finding.problem == group.problem);
        let reached =
            finding.and_then(|finding| run.time_to(summary.metric, finding.details.target?));
        let (record, last) = (&run.record, run.result());
        let best = last.and(summary.metric.best_epoch(&run.history));
        (
            (csv_text(&group.label), record.settings().seed, record.status),
            last.and_then(|epoch| epoch.val_accuracy),
            last.and_then(|epoch| epoch.test_accuracy),
            last.map(|epoch| epoch.train_loss),
            best.map(|epoch| epoch.epoch),
            best.and_then(|epoch| epoch.val_accuracy),
            best.and_then(|epoch| epoch.test_accuracy),
            reached.map(|(epochs, _)| epochs),
            reached.map(|(_, seconds)| format!("{seconds:.6}")),
            record.diverged_at,
            record.settings().optim.lr(),
            (group.role, run.has_failed(), csv_text(&group.name), csv_text(&group.problem)),
            (last.and_then(|epoch| epoch.val_loss), last.and_then(|epoch| epoch.test_loss)),
            Scoring::of(summary.metric, [run]).score(run),
        )
    };
    let rows =
        results.groups.iter().flat_map(|group| group.runs.iter().map(move |run| row(group, run)));
    files::csv(header, rows)
}

/// The metric's column for choosing, as `metrics.csv` names it.
fn validation_column(metric: Metric) -> String {
    format!("{}_{}", if metric == Metric::TrainLoss { "train" } else { "val" }, metric.noun())
}

fn trials(searches: &[Search], metric: Metric) -> Vec<u8> {
    let keys = distinct(searches.iter().flat_map(|search| &search.space).map(|range| &*range.key));
    let has_problems = searches.iter().any(|search| !search.problem.is_empty());
    let problem = if has_problems { &["problem"][..] } else { &[] };
    let header =
        [&["optim", "trial"], problem, &keys, &[&validation_column(metric)]].concat().join(",");
    let row = |search: &Search, (trial, number): (&Trial, usize)| {
        // A key that this search left alone has its fixed value, if the optimizer has it at all.
        let settings = trial.optim.settings();
        let values: Vec<_> =
            keys.iter().map(|&key| settings.get(key).and_then(|value| value.as_f64())).collect();
        let problem = Vec::from_iter(has_problems.then(|| csv_text(&search.problem)));
        (csv_text(&search.optim.to_string()), number, problem, values, trial.score)
    };
    let rows = searches
        .iter()
        .flat_map(|search| search.trials.iter().zip(1..).map(move |trial| row(search, trial)));
    files::csv(&header, rows)
}

fn sweeps(searches: &[Search], metric: Metric) -> Vec<u8> {
    let row = |search: &Search, trial: &Trial| {
        (csv_text(&search.optim.to_string()), csv_text(&search.problem), trial.lr, trial.score)
    };
    let rows =
        searches.iter().flat_map(|search| search.sweep.iter().map(move |trial| row(search, trial)));
    files::csv(&format!("optim,problem,lr,{}", validation_column(metric)), rows)
}

fn grid(cells: &[Cell], metric: Metric) -> Vec<u8> {
    let keys = pivot::keys(cells);
    let header = format!(
        "optim,{},seeds,{},test_{},low,high",
        keys.join(","),
        validation_column(metric),
        metric.noun()
    );
    let row = |cell: &Cell| {
        let values: Vec<_> = keys.iter().map(|key| cell.value(key).map(csv_text)).collect();
        (
            csv_text(&cell.optim),
            values,
            cell.runs,
            cell.val_score,
            cell.test_score,
            cell.score.low,
            cell.score.high,
        )
    };
    files::csv(&header, cells.iter().map(row))
}
