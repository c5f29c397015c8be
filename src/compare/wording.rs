//! Verdicts as sentences, which stay short however many optimizers there are.

use super::contest::Contest;
use super::finding::Finding;
use super::overall::Overall;
use super::results::Group;
use super::row::{Place, Row};
use super::sensitivity::Sensitivity;
use super::verdict::{MOST_SEEDS, Power};
use crate::text::significant;
use crate::train::Metric;

/// The most optimizers that a list names.
const NAMED: usize = 3;
/// One range of rates must be this many times as wide as another to count as wider.
const WIDER: f64 = 10.0;

/// Why there can be no verdict. `seeds` is the most that any pair shares.
pub fn obstacle(rows: &[Row], seeds: Option<usize>) -> Option<String> {
    let why = match seeds {
        _ if rows.iter().all(|row| row.diverged == row.runs) => {
            "every run diverged. To see where, run `gradrace train` with the same settings"
        }
        _ if rows.iter().all(|row| row.failed == row.runs) => {
            "every run diverged or ended at chance. Try other learning rates"
        }
        None => "a comparison needs two optimizers",
        Some(0) => "no two of these optimizers ran with the same seed",
        Some(1) => {
            "one seed cannot tell a real difference from the noise between seeds. Use 10 seeds"
        }
        Some(_) => return None,
    };
    Some(format!("No verdict: {why}."))
}

fn seeds_text(needed: usize) -> String {
    format!("{} {needed}", if needed < MOST_SEEDS { "about" } else { "more than" })
}

/// That the seeds are too few, if they are.
pub fn too_few(power: &Power, metric: Metric) -> Option<String> {
    let Power { seeds, needed, worthwhile, .. } = *power;
    let gap = metric.format_gap(worthwhile) + metric.gap_unit();
    (needed > seeds).then(|| {
        format!(
            "{seeds} seeds are too few to detect a difference of {gap}. That needs {}.",
            seeds_text(needed)
        )
    })
}

/// Which ends best. `varied` is the setting whose values compete, if they are not optimizers.
pub fn ending(contest: &Contest, metric: Metric, scored_on: &str, varied: Option<&str>) -> String {
    let [ahead, behind, tied] =
        [Place::Ahead, Place::Behind, Place::Tied].map(|place| contest.names(Some(place)));
    let Row { name, runs, score, .. } = contest.reference();
    let is_even = contest.rows.iter().all(|row| row.runs == *runs);
    let basis =
        metric.on(scored_on) + &if is_even { format!(" over {runs} seeds") } else { String::new() };
    let score = format!("{} {basis}", metric.format(score.mean));
    let or_count = |names: &[&str], which: &str| match names.len() {
        count if count > NAMED => which.replace('N', &count.to_string()),
        _ => listed(names),
    };
    let beaten = or_count(
        &behind,
        if tied.is_empty() && contest.winner().is_some() { "the other N" } else { "N others" },
    );
    let mut text = match (&tied[..], &behind[..]) {
        ([], []) if ahead.is_empty() => format!("{name} has {score}."),
        _ if contest.baseline.is_some() => {
            format!(
                "The baseline {name} has {score}. Compared with it, {}.",
                against(contest, ["better", "worse"])
            )
        }
        (_, []) => {
            let all = [&[&**name], &tied[..]].concat();
            format!(
                "There is no clear difference between {} in {basis}.",
                or_count(&all, "the N optimizers")
            )
        }
        ([], _) => format!("{name} is better than {beaten}, with {score}."),
        _ => format!(
            "{name} leads with {score}. It beats {beaten}, and has no clear difference from {}.",
            listed(&tied)
        ),
    };
    if let Some(key) = varied {
        let matters = if ahead.is_empty() && behind.is_empty() {
            "does not clearly matter"
        } else {
            "matters"
        };
        text = format!("{key} {matters}. {text}");
    }
    let mut apart = contest.names(None);
    apart.retain(|own| own != name);
    if !apart.is_empty() {
        text += &format!(
            " It shares fewer than two seeds with {}, so they cannot be compared.",
            listed(&apart)
        );
    }
    if !is_even {
        let counts = contest.rows.iter().map(|row| format!("{} for {}", row.runs, row.name));
        text += &format!(
            " The number of seeds is {}. Each pair is compared on the seeds that both have.",
            joined(counts.collect())
        );
    }
    text
}

/// How the others stand to the baseline, in the words for being `ahead` and `behind`.
fn against(contest: &Contest, [ahead, behind]: [&str; 2]) -> String {
    let clause = |(place, word): (Place, &str)| match &contest.names(Some(place))[..] {
        [] => None,
        [one] => Some(format!("{one} is {word}")),
        many => Some(format!("{} are {word}", listed(many))),
    };
    let places =
        [(Place::Ahead, ahead), (Place::Behind, behind), (Place::Tied, "not clearly different")];
    Vec::from_iter(places.into_iter().filter_map(clause)).join("; ")
}

/// What kept the searches of `groups` from their best.
pub fn limits<'a>(groups: impl Iterator<Item = &'a Group>) -> Vec<String> {
    let limit = |group: &Group| match (group.search.as_ref()?, &group.name) {
        (search, name) if search.has_failed() => {
            Some(format!("All of {name}'s trials failed, so it ran untuned."))
        }
        (search, _) if search.limited_by.is_empty() => None,
        (search, name) => Some(format!(
            "The result of {name} is limited by --range: its best {} is at the edge of the range.",
            joined(search.limited_by.clone())
        )),
    };
    groups.filter_map(limit).collect()
}

pub fn speed(contest: &Contest, metric: Metric, target: f64) -> String {
    let goal = format!("{} {}", metric.format_round(target), metric.on("validation"));
    let mut rows = contest.rows.clone();
    let median = |row: &Row| row.median_epochs_to_target.unwrap_or(f64::INFINITY);
    rows.sort_by(|a, b| median(a).total_cmp(&median(b)));
    let epochs = |count: f64| format!("{count} epoch{}", if count == 1.0 { "" } else { "s" });
    let takes = |(index, row): (usize, &&Row)| match (&row.name, row.median_epochs_to_target) {
        (name, Some(count)) if index == 0 => format!("{name} takes {}", epochs(count)),
        (name, Some(count)) => format!("{name} takes {count}"),
        (name, None) => format!("{name} does not reach it"),
    };
    let named = if rows.len() > NAMED + 1 { NAMED } else { rows.len() };
    let rest = rows.get(named).map(|next| match next.median_epochs_to_target {
        Some(count) => format!("the other {} take {count} or more", rows.len() - named),
        None => format!("the other {} do not reach it", rows.len() - named),
    });
    let from = |first| {
        joined(
            rows[..named].iter().enumerate().skip(first).map(takes).chain(rest.clone()).collect(),
        )
    };
    match (&rows[0].name, rows[0].median_epochs_to_target, contest.baseline) {
        (_, None, _) => format!("No optimizer reaches {goal} in most of its runs."),
        (_, _, Some(own)) if contest.place(own).is_some() => {
            format!(
                "To reach {goal}, {}. Compared with it, {}.",
                takes((0, &own)),
                against(contest, ["faster", "slower"])
            )
        }
        (name, Some(count), _) if contest.winner().is_some_and(|own| own.name == *name) => {
            format!("{name} reaches {goal} first, in {}; {}.", epochs(count), from(1))
        }
        _ => format!("No optimizer is clearly the first to reach {goal}: {}.", from(0)),
    }
}

/// Which is least sensitive to its rate. `all` has the widest first, and `unswept` the other names.
pub fn sensitivity(all: &[Sensitivity], unswept: &[&str], metric: Metric) -> Option<String> {
    let (first, others) = all.split_first()?;
    let is_narrower =
        |own: &Sensitivity| !own.is_open && WIDER * own.factor().max(1.0) <= first.factor();
    let headline = match others {
        [] => String::new(),
        _ if others.iter().all(is_narrower) => {
            format!("{} is the least sensitive to its rate. ", first.name)
        }
        _ => "No optimizer is clearly the least sensitive to its rate. ".into(),
    };
    let near = Vec::from_iter(all.iter().filter(|own| own.rates.is_some()));
    let factor = |own: &&Sensitivity| {
        let digits = significant(own.factor(), 2);
        format!("{}{digits} for {}", if own.is_open { "at least " } else { "" }, own.name)
    };
    let rest = (near.len() > NAMED).then(|| format!("less for the other {}", near.len() - NAMED));
    let mut text = format!(
        "{headline}Among the rates that give {} {} or better, the highest divided by the lowest is {}.",
        metric.format(first.near),
        metric.on("validation"),
        joined(near.iter().take(NAMED).map(factor).chain(rest).collect())
    );
    let far = Vec::from_iter(all.iter().filter(|own| own.rates.is_none()).map(|own| &*own.name));
    for (names, what) in
        [(&far[..], "No rate gives that result for"), (unswept, "Other rates were not tried for")]
    {
        if !names.is_empty() {
            text += &format!(" {what} {}.", listed(names));
        }
    }
    Some(text)
}

pub fn caveat(power: Option<&Power>, metric: Metric, scored_on: &str) -> String {
    let trials = match power.is_some_and(|own| own.needs_trials) {
        true => "That comes mostly from the luck of the searches, so more trials would help most. ",
        false => "",
    };
    let power = power.and_then(|own| Some((own.seeds, own.detectable?))).map_or(
        String::new(),
        |(seeds, gap)| match metric.format_gap(gap) + metric.gap_unit() {
            _ if metric == Metric::Accuracy && gap > 0.5 => {
                format!("With {seeds} seeds, even large differences may be missed. ")
            }
            gap => format!("With {seeds} seeds, differences under about {gap} may be missed. "),
        },
    );
    format!(
        "{power}{trials}The intervals show the variation between seeds, and not between {scored_on} sets."
    )
}

/// What the runs of `groups` trained.
pub fn trained(groups: &[&Group]) -> String {
    let mut all = Vec::new();
    for group in groups {
        let experiment = group.experiment();
        let done = group
            .runs
            .iter()
            .map(|run| run.history.len())
            .max()
            .filter(|_| experiment.function.is_some());
        let own = experiment.description(done.unwrap_or(experiment.settings.epochs));
        all.extend((!all.contains(&own) && (all.is_empty() || done.is_none())).then_some(own));
    }
    listed(&Vec::from_iter(all.iter().map(String::as_str)))
}

/// The best mean rank, and the record of the best other optimizer against the `baseline`. The table has the rest.
pub fn standings(overall: &[Overall], baseline: &str, metric: Metric) -> Option<String> {
    let best = overall.first()?.mean_rank;
    let leaders =
        Vec::from_iter(overall.iter().filter(|own| own.mean_rank == best).map(|own| &*own.name));
    let record = |own: &Overall| {
        let count = |count: usize, [one, more]: [&str; 2]| {
            format!("{count} {}", if count == 1 { one } else { more })
        };
        let counts = [
            count(own.wins?, ["win", "wins"]),
            count(own.ties?, ["tie", "ties"]),
            count(own.losses?, ["loss", "losses"]),
        ];
        let noun = metric.noun();
        let steps = match own.speedup.map(|own| (own > 1.0, format!("{:.1}", own.max(own.recip()))))
        {
            None => String::new(),
            Some((_, factor)) if factor == "1.0" => {
                format!(" It needs about as many steps for the same {noun}.")
            }
            Some((true, factor)) => {
                format!(" It needs {factor} times fewer steps for the same {noun}.")
            }
            Some((false, factor)) => {
                format!(" It needs {factor} times more steps for the same {noun}.")
            }
        };
        Some(format!(" Against {baseline}, {} has {}.{steps}", own.name, joined(counts.into())))
    };
    let records = overall.iter().find_map(record)?;
    let verb = if leaders.len() == 1 { "has" } else { "share" };
    Some(format!("{} {verb} the best mean rank, {best:.2}.{records}", listed(&leaders)))
}

/// Sums up several problems by their `standings`, or else by their findings' own conclusions.
/// It also tells of any lack of seeds, and of any limits of their searches.
pub fn overview(findings: &[Finding], standings: Option<String>) -> String {
    let mut counts: Vec<(&str, usize)> = Vec::new();
    for conclusion in findings.iter().flat_map(|finding| &finding.conclusions) {
        match counts.iter_mut().find(|(known, _)| known == conclusion) {
            Some((_, count)) => *count += 1,
            None => counts.push((conclusion, 1)),
        }
    }
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let total = findings.len();
    let text = match counts[..] {
        [(NO_WINNER, _)] => format!("No optimizer is clearly best in any of the {total} problems."),
        [(only, count)] if count == total => format!("{only} in each of the {total} problems."),
        _ if findings.iter().all(|own| own.varied.is_some()) => {
            joined(counts.iter().map(|(own, _)| own.to_string()).collect()) + "."
        }
        _ => format!(
            "Of {total} problems, {}.",
            joined(counts.iter().map(|(own, count)| format!("{own} in {count}")).collect())
        ),
    };
    let short = Vec::from_iter(findings.iter().filter_map(|finding| finding.details.seeds_needed));
    let first = short.iter().max().map(|most| {
        format!(
            "In {} of the {total} problems the seeds are too few to detect a small difference. That needs {}.", short.len(), seeds_text(*most)
        )
    });
    let limits = findings
        .iter()
        .flat_map(|own| own.limits.iter().map(|limit| format!("{}: {limit}", own.problem)));
    // A lack of seeds comes first only where "no difference" could be read as "equal".
    let sentences = if standings.is_some() { [standings, first] } else { [first, Some(text)] };
    Vec::from_iter(sentences.into_iter().flatten().chain(limits)).join(" ")
}

const NO_WINNER: &str = "none is clearly best";

/// What a problem's `contest` adds to an [`overview`]. It is `None` if there is no verdict.
pub fn conclusions(contest: Option<&Contest>, varied: Option<&str>) -> Vec<String> {
    let Some(contest) = contest else { return vec!["there is no verdict".into()] };
    let (reference, mut clear) = (&contest.reference().name, Vec::new());
    for (place, word) in [(Place::Ahead, "better"), (Place::Behind, "worse")] {
        clear.extend(
            contest
                .names(Some(place))
                .iter()
                .map(|name| format!("{name} is {word} than {reference}")),
        );
    }
    vec![match (varied, contest.baseline, contest.winner()) {
        (Some(key), ..) if clear.is_empty() => format!("{key} does not clearly matter"),
        (Some(key), ..) => format!("{key} matters"),
        (_, Some(_), _) if clear.is_empty() => format!("none differs clearly from {reference}"),
        (_, Some(_), _) => return clear,
        (.., Some(winner)) => format!("{} is best", winner.name),
        _ => NO_WINNER.into(),
    }]
}

/// `a, b and c`, or `a, b and 5 more`.
pub fn listed(names: &[&str]) -> String {
    let named = if names.len() > NAMED { NAMED - 1 } else { names.len() };
    let more = (named < names.len()).then(|| format!("{} more", names.len() - named));
    joined(names[..named].iter().map(|&name| name.into()).chain(more).collect())
}

fn joined(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
