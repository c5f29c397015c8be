//! The three questions, asked of one problem's runs.

use super::results::{Group, Results, Role};
use super::row::{Place, Row};
use super::scoring::Scoring;
use super::summary::Summary;
use super::target;
use super::verdict::{Scores, detectable_gap};
use super::wording::{self, Contest};
use crate::store::SavedRun;
use serde::Serialize;

/// The answers for one problem.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    /// The training settings that `--vary` gave its runs. Empty if it gave none.
    pub problem: String,
    /// Which optimizer ends best.
    pub verdict: String,
    /// The other answers.
    #[serde(flatten)]
    pub details: Details,
}

/// What stands beside a verdict.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Details {
    /// Which optimizer gets to the target first.
    pub speed_verdict: Option<String>,
    /// Which gains least from tuning.
    pub tuning_verdict: Option<String>,
    /// What these seeds can show, and what they cannot.
    pub caveat: Option<String>,
    /// The set that is compared: `test`, `validation` if there is no test set, or `training`.
    pub scored_on: &'static str,
    /// The metric's value on validation that runs are timed to.
    pub target: Option<f64>,
    /// The true gap in the metric that would get a verdict 4 times in 5.
    pub detectable_gap: Option<f64>,
}

impl Summary {
    /// Adds the rows, pairs and answers of one of the problems.
    pub(super) fn add_problem(&mut self, results: &Results, problem: &str) {
        let (metric, groups) = (self.metric, results.groups_of(problem));
        let scoring = Scoring::of(metric, groups.clone().flat_map(|group| &group.runs));
        let rivals = Vec::from_iter(groups.clone().filter(|group| group.role != Role::Default));
        let runs = rivals.iter().flat_map(|group| &group.runs);
        let bests = runs.filter_map(|run| Scoring::validation(metric).score(run)).collect();
        let target = results.target.or_else(|| target::from_results(bests, metric));
        let row = |group: &Group| Row {
            untuned: results.untuned(group).map(|own| Row::of(own, scoring, target).into()),
            ..Row::of(group, scoring, target)
        };
        let rows = Vec::from_iter(rivals.iter().map(|group| row(group)));
        let contest = |scores: &dyn Fn(&Group) -> Scores| {
            Contest::new(
                problem,
                rows.iter().zip(rivals.iter().map(|group| scores(group))).collect(),
            )
        };

        let ending = contest(&|group| {
            let failure = metric.of_failure(group.runs[0].record.chance);
            let scores = group.runs.iter().map(|run| (seed(run), scoring.score(run)));
            Scores::of_metric(&group.label, metric, failure, scores)
        });
        let seeds = ending.pairs.iter().map(|pair| pair.seeds).max();
        let obstacle = wording::obstacle(&rows, seeds);
        let (seeds, has_verdicts) = (seeds.unwrap_or(0), obstacle.is_none());
        let can_time = has_verdicts && rivals.iter().all(|group| group.can_choose_by(metric));
        // Scored by 1 / epochs, so that never is 0.
        let speed = target.filter(|_| can_time).map(|target| {
            let pace = |run: &SavedRun| Some(1.0 / run.time_to(metric, target)?.0 as f64);
            let paces = |group: &Group| {
                Scores::new(&group.label, group.runs.iter().map(|run| (seed(run), pace(run))))
            };
            (contest(&paces), target)
        });
        // Scored by 1 less the gain. A tuned run that fails is no sign of needing little.
        let gains = contest(&|tuned| {
            let untuned = results.untuned(tuned).map_or(&[][..], |own| &own.runs);
            let kept = tuned.runs.iter().filter_map(|run| {
                let twin = untuned.iter().find(|twin| seed(twin) == seed(run))?;
                let both = scoring.score(run).zip(scoring.score(twin));
                Some((seed(run), both.map(|(with, without)| 1.0 - metric.merit(with - without))))
            });
            Scores::new(&tuned.label, kept)
        });
        let has_gains = has_verdicts && gains.pairs.iter().any(|pair| pair.verdict.is_some());
        let (scored_on, detectable_gap) = (scoring.set(), detectable_gap(&ending.pairs));
        self.problems.push(Finding {
            problem: problem.into(),
            verdict: obstacle.unwrap_or_else(|| wording::ending(&ending, metric, scored_on, seeds)),
            details: Details {
                speed_verdict: speed
                    .as_ref()
                    .map(|(own, target)| wording::speed(own, metric, *target)),
                tuning_verdict: has_gains.then(|| wording::tuning(&gains, metric)),
                caveat: has_verdicts
                    .then(|| wording::caveat(seeds, detectable_gap, metric, scored_on)),
                scored_on,
                target,
                detectable_gap,
            },
        });
        self.optimizers.extend(groups.map(row));
        self.ranking.extend(ending.rows.iter().map(|&row| {
            let place = (row.failed == row.runs).then_some(Place::Failed).or(ending.place(row));
            Row { place, ..row.clone() }
        }));
        self.pairs.extend(ending.pairs);
        self.speed_pairs.extend(speed.into_iter().flat_map(|(own, _)| own.pairs));
    }
}

fn seed(run: &SavedRun) -> u64 {
    run.record.settings().seed
}
