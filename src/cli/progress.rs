//! A comparison's progress: a bar and the standings on a terminal, and a line for each run elsewhere.

use super::advice;
use super::output::{note, note_diverted, progress_bar};
use super::standings::Standings;
use gradrace::compare::Event;
use gradrace::report::write_curves;
use gradrace::store::SavedRun;
use gradrace::train::Metric;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use std::sync::{Mutex, PoisonError};

const TEMPLATE: &str = "{bar:36} {prefix} {percent}%, {eta} left{msg}";

pub struct ProgressView(Mutex<(Option<Phase>, Standings)>);

struct Phase {
    bar: ProgressBar,
    ended: usize,
    runs: usize,
}

impl ProgressView {
    pub fn new(metric: Metric) -> Self {
        Self(Mutex::new((None, Standings::new(metric))))
    }

    pub fn show(&self, event: Event) {
        // The numbers are safe either way, and a full disk will stop the next run.
        let drawn =
            if let Event::Ended { run, .. } = event { write_curves(run) } else { Ok(Vec::new()) };
        let (phase, standings) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match (event, &mut *phase) {
            (Event::Phase { runs, epochs, later, so_far }, _) => {
                *phase = None;
                match later {
                    0 => note!(progress: "{runs} runs to do"),
                    _ => note!(progress: "{runs} runs to do, and about {later} more after them"),
                }
                standings.restart(so_far);
                let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
                let bar = progress_bar(epochs * (runs + later) / runs)
                    .with_style(style)
                    .with_prefix(format!("0/{runs} runs,"))
                    .with_message(standings.lines());
                *phase = Some(Phase { bar, ended: 0, runs });
            }
            (Event::Epoch, Some(Phase { bar, .. })) => bar.inc(1),
            (Event::Ended { run, spared, entrant }, Some(Phase { bar, ended, runs })) => {
                *ended += 1;
                bar.dec_length(spared as u64);
                standings.add(entrant, run);
                bar.set_prefix(format!("{ended}/{runs} runs,"));
                bar.set_message(standings.lines());
                if bar.is_hidden() {
                    note!(progress: "{ended}/{runs}  {}{}{}; {} left", entrant.problem, if entrant.problem.is_empty() { "" } else { ": " }, outcome(run, standings.metric),
                        HumanDuration(bar.eta())
                    );
                }
                bar.suspend(|| {
                    drawn.map_or_else(
                        |error| note!(warning: "{}", advice::message(&error)),
                        note_diverted,
                    )
                });
            }
            _ => {}
        }
    }
}

fn outcome(run: &SavedRun, metric: Metric) -> String {
    let result = match (run.record.diverged_at, run.best_on_validation(metric)) {
        (Some(epoch), _) => {
            let place = run.record.divergence.as_ref().map(|own| format!(" ({own})"));
            format!("diverged in epoch {epoch}{}", place.unwrap_or_default())
        }
        _ if run.has_failed() => "ended at chance".into(),
        (None, Some(best)) => format!("{} {}", metric.on("validation"), metric.format(best)),
        (None, None) => "done".into(),
    };
    format!("{} seed {}: {result}", run.record.settings().optim, run.record.settings().seed)
}
