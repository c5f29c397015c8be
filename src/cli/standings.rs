//! Who is ahead while a comparison runs, on validation.

use gradrace::compare::{Entrant, Results};
use gradrace::store::SavedRun;
use gradrace::train::Metric;
use std::collections::BTreeMap;

/// With the bar and the lines above it, they fit a terminal of 24 rows.
const ROWS: usize = 15;
const NAME_ROOM: usize = 44;

/// Each entrant's runs so far.
pub struct Standings {
    pub metric: Metric,
    tallies: BTreeMap<Entrant, Tally>,
}

/// Each run's merit at its best epoch on validation, and whether it failed.
type Tally = Vec<(f64, bool)>;

impl Standings {
    pub fn new(metric: Metric) -> Self {
        Self { metric, tallies: BTreeMap::new() }
    }

    /// Takes the final runs from `results`. The searches that it does not have yet stay.
    pub fn restart(&mut self, results: &Results) {
        self.tallies.retain(|entrant, _| entrant.is_search && results.searches.is_empty());
        for group in &results.groups {
            let entrant = Entrant::of(&group.spec, &group.name, group.role, &group.problem);
            group.runs.iter().for_each(|run| self.add(&entrant, run));
        }
    }

    pub fn add(&mut self, entrant: &Entrant, run: &SavedRun) {
        let failure = run.has_failed().then(|| self.metric.of_failure(run.record.chance));
        if let Some(value) = run.best_on_validation(self.metric).or(failure) {
            let tally = self.tallies.entry(entrant.clone()).or_default();
            tally.push((self.metric.merit(value), failure.is_some()));
        }
    }

    /// The best first, each line with its line break before it.
    pub fn lines(&self) -> String {
        let mut ranked: Vec<_> = self
            .tallies
            .iter()
            .map(|(entrant, tally)| (score(entrant, tally), entrant, tally))
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let room = self
            .tallies
            .keys()
            .map(|entrant| name(entrant).chars().count())
            .max()
            .unwrap_or(0)
            .min(NAME_ROOM);
        let line = |(score, entrant, tally): (f64, &Entrant, &Tally)| {
            let failed = match tally.iter().filter(|(_, failed)| *failed).count() {
                0 => String::new(),
                count => format!(", {count} failed"),
            };
            let (name, kind) = (name(entrant), if entrant.is_search { "best" } else { "mean" });
            format!(
                "\n  {name:room$.room$}  {:>6}  {kind} of {}{failed}",
                self.metric.format(self.metric.merit(score)),
                tally.len()
            )
        };
        let heading =
            (!ranked.is_empty()).then(|| format!("\nSo far, in {}:", self.metric.on("validation")));
        let more = (ranked.len() > ROWS).then(|| format!("\n  and {} more", ranked.len() - ROWS));
        heading.into_iter().chain(ranked.into_iter().take(ROWS).map(line)).chain(more).collect()
    }
}

fn name(Entrant { name, problem, .. }: &Entrant) -> String {
    if problem.is_empty() { name.clone() } else { format!("{name}, {problem}") }
}

fn score(entrant: &Entrant, tally: &Tally) -> f64 {
    let merits = tally.iter().map(|(merit, _)| *merit);
    if entrant.is_search {
        merits.fold(f64::MIN, f64::max)
    } else {
        merits.sum::<f64>() / tally.len() as f64
    }
}
