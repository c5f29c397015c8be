//! The three questions, asked of one problem's runs.

use super::contest::Contest;
use super::results::{Group, Results, Role};
use super::row::{Place, Row};
use super::scoring::Scoring;
use super::sensitivity::Sensitivity;
use super::summary::Summary;
use super::target;
use super::verdict::{Power, Scores};
use super::wording;
use crate::store::SavedRun;
use serde::Serialize;

/// The answers for one problem.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    /// The training settings that `--vary` gave its runs. Empty if it gave none.
    pub problem: String,
    /// The model, the data and the length of its runs.
    pub trained: String,
    /// Which optimizer ends best.
    pub verdict: String,
    /// The other answers.
    #[serde(flatten)]
    pub details: Details,
    /// The setting whose values are compared, if they are not optimizers.
    pub varied: Option<String>,
    /// The verdict in a few words, for an overview.
    #[serde(skip)]
    pub(super) conclusions: Vec<String>,
    /// The verdict's sentences about what held a search back.
    #[serde(skip)]
    pub(super) limits: Vec<String>,
}

/// What stands beside a verdict.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Details {
    /// Which optimizer gets to the target first.
    pub speed_verdict: Option<String>,
    /// Which is least sensitive to its rate.
    pub tuning_verdict: Option<String>,
    /// The figures behind that, the widest range first.
    pub sensitivity: Vec<Sensitivity>,
    /// What these seeds can show, and what they cannot.
    pub caveat: Option<String>,
    /// The set that is compared: `test`, `validation` if there is no test set, or `training`.
    pub scored_on: &'static str,
    /// The metric's value on validation that runs are timed to.
    pub target: Option<f64>,
    /// The true gap in the metric that would get a verdict 4 times in 5.
    pub detectable_gap: Option<f64>,
    /// About how many seeds would do, if these are too few.
    pub seeds_needed: Option<usize>,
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
        let baseline = rows.iter().find(|row| Some(&row.name) == results.baseline.as_ref());
        let contest = |scores: &dyn Fn(&Group) -> Scores| {
            Contest::new(
                problem,
                rows.iter().zip(rivals.iter().map(|group| scores(group))).collect(),
                baseline,
            )
        };

        let ending = contest(&|group| {
            let failed = group.runs.iter().find(|run| run.has_failed()).unwrap_or(&group.runs[0]);
            let failure = metric.of_failure(failed.record.chance);
            let scores = group.runs.iter().map(|run| (seed(run), scoring.score(run)));
            let luck = luck(group, |run| run.best_on_validation(metric));
            Scores::of_metric(&group.label, metric, failure, scores).with_luck(luck)
        });
        let seeds = ending.pairs.iter().map(|pair| pair.seeds).max();
        let obstacle = wording::obstacle(&rows, seeds);
        let has_verdicts = obstacle.is_none();
        let can_time = has_verdicts && rivals.iter().all(|group| group.can_choose_by(metric));
        // Scored by 1 / epochs, so that never is 0.
        let speed = target.filter(|_| can_time).map(|target| {
            let pace = |run: &SavedRun| Some(1.0 / run.time_to(metric, target)?.0 as f64);
            let paces = |group: &Group| {
                Scores::new(&group.label, group.runs.iter().map(|run| (seed(run), pace(run))))
                    .with_luck(luck(group, pace))
            };
            (contest(&paces), target)
        });
        let searches =
            rivals.iter().filter_map(|group| Some((&*group.name, group.search.as_ref()?)));
        let sensitivity = Sensitivity::all(searches, metric);
        let is_unswept = |name: &&str| sensitivity.iter().all(|own| own.name != *name);
        let unswept = Vec::from_iter(rivals.iter().map(|group| &*group.name).filter(is_unswept));

        let (scored_on, varied) =
            (scoring.set(), rivals.first().and_then(|own| own.varied.clone()));
        let tests = ending.pairs.iter().filter(|pair| pair.p.is_some()).count();
        let power = has_verdicts
            .then(|| Power::of(ending.deciding(), tests, metric, ending.reference().score.mean))
            .flatten();
        let too_few = power.and_then(|power| wording::too_few(&power, metric));
        let answer = obstacle
            .unwrap_or_else(|| wording::ending(&ending, metric, scored_on, varied.as_deref()));
        let limits = wording::limits(rivals.iter().copied());
        self.problems.push(Finding {
            problem: problem.into(),
            trained: wording::trained(&rivals),
            verdict: [Vec::from_iter(too_few.clone()), vec![answer], limits.clone()]
                .concat()
                .join(" "),
            details: Details {
                speed_verdict: speed
                    .as_ref()
                    .map(|(own, target)| wording::speed(own, metric, *target)),
                tuning_verdict: wording::sensitivity(&sensitivity, &unswept, metric),
                sensitivity,
                caveat: has_verdicts.then(|| wording::caveat(power.as_ref(), metric, scored_on)),
                scored_on,
                target,
                detectable_gap: power.and_then(|power| power.detectable),
                seeds_needed: too_few.and(power).map(|power| power.needed),
            },
            conclusions: wording::conclusions(has_verdicts.then_some(&ending), varied.as_deref()),
            varied,
            limits,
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

/// How far another search's result might lie from this one's: the root mean square distance in
/// `score` from the best trial to the next best ones. A missing score counts as 0.
fn luck(group: &Group, score: impl Fn(&SavedRun) -> Option<f64>) -> f64 {
    let scores = Vec::from_iter(group.contenders.iter().map(|run| score(run).unwrap_or(0.0)));
    let [best, others @ ..] = &scores[..] else { return 0.0 };
    (others.iter().map(|own| (own - best).powi(2)).sum::<f64>() / others.len().max(1) as f64).sqrt()
}

fn seed(run: &SavedRun) -> u64 {
    run.record.settings().seed
}
