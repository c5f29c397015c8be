//! `gradrace train`

use super::advice;
use super::compute::{Compute, Work};
use super::options::{Training, rated, spec_help};
use super::output::{argument, note, note_diverted, progress_bar, say, say_json};
use super::signals::{INTERRUPTED, stop_flag};

use gradrace::optim::Spec;
use gradrace::report::{percent, shell_line, significant, write_curves};
use gradrace::store::{self, Record, Run, SavedRun};
use gradrace::train::{Epoch, Metric, Status, Trainer, best_epoch};
use gradrace::{Error, Result, StoreError};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;

#[derive(clap::Args)]
#[command(after_help = spec_help("  gradrace train --problem digits
  gradrace train --optim adam:lr=0.003 --hidden 500,300 --activation relu
  gradrace train --optim adam --model conv16x5-pool2-128 --epochs 2
  gradrace train --resume checkpoints/adadelta-seed0 --epochs 100"))]
pub struct Args {
    /// The optimizer (see below) [default: adadelta]
    #[arg(long, value_name = "SPEC")]
    optim: Option<Spec>,
    /// A new or empty folder for the run [default: a new one under checkpoints/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Resume the run in this folder. Give --epochs to train it for longer
    #[arg(long, value_name = "DIR", conflicts_with = "out")]
    resume: Option<PathBuf>,
    /// For job lists: start the run in --out, resume it if it is there, or do nothing if it has ended
    #[arg(long, requires = "out")]
    ensure: bool,
    /// Print a JSON object for each epoch, and one for the result
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    training: Training,
    #[command(flatten)]
    compute: Compute,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let stop = stop_flag()?;
    let ensured = args.out.as_ref().filter(|folder| args.ensure && Record::is_in(folder));
    let earlier =
        args.resume.as_ref().or(ensured).map(|folder| Record::read(folder)).transpose()?;
    let resumed = earlier.as_ref().filter(|_| args.resume.is_some()).map(Record::settings);
    let begun = earlier.as_ref().map(Record::settings);
    let mut settings = args.training.over(resumed.cloned().unwrap_or_default(), begun)?;
    settings.optim = match (&args.optim, args.training.lr) {
        (None, Some(lr)) if resumed.is_none() => settings.optim.with_lr(lr)?,
        (typed, _) => rated(typed.clone().unwrap_or(settings.optim), args.training.lr)?,
    };

    let work = Work {
        settings: &settings,
        runs: 1,
        recorded: resumed.map(|resumed| &resumed.source),
        began_on: earlier.as_ref().map(Record::arithmetic),
    };
    args.compute.run(&work, |trainer, hardware| {
        let run = match (&args.resume, &args.out) {
            (Some(folder), _) => Some(Run::resume(folder, &settings, trainer)?),
            (_, Some(folder)) if args.ensure => {
                Run::create_or_resume(folder, &settings, trainer, &stop)?
            }
            (_, Some(folder)) => Some(Run::create(folder, &settings, trainer)?),
            _ => {
                settings.require_rate_is_read()?;
                trainer.check(&settings)?;
                let name = format!("{}-seed{}", settings.optim.file_name(), settings.seed);
                Some(Run::create(
                    &store::fresh_folder("checkpoints".as_ref(), &name)?,
                    &settings,
                    trainer,
                )?)
            }
        };
        let Some(run) = run else { return Ok(ExitCode::from(INTERRUPTED)) };
        note!("{hardware}");
        introduce(run.saved(), trainer)?;
        follow(&args, run, trainer, &stop)
    })
}

/// Trains, with a line for each epoch, and says how it ended.
fn follow(args: &Args, mut run: Run, trainer: &Trainer, stop: &AtomicBool) -> Result<ExitCode> {
    let (folder, epochs) = (run.folder()?.to_owned(), run.saved().record.settings().epochs);
    let bar = progress_bar(epochs).with_position(run.saved().history.len() as u64);
    let trained = run.train(trainer, stop, |epoch| {
        bar.inc(1);
        bar.suspend(|| {
            if args.json { say_json(epoch) } else { say!("{}", epoch_line(epoch, epochs)) }
        });
    });
    drop(bar);
    let (saved, go_on) =
        (run.saved(), shell_line(["gradrace", "train", "--resume", &argument(&folder)]));
    let done = saved.history.len();
    let status = trained.map_err(|error| match error {
        Error::Store(StoreError::Gone(_)) => error,
        _ => Error::Failed(format!(
            "{}\nThe checkpoint has {done} epochs. To go on from there:\n  {go_on}",
            advice::message(&error)
        )),
    })?;
    note_diverted(write_curves(saved)?);
    let at_chance = status == Status::Ok && saved.has_failed();
    if args.json {
        say_json(&result_json(saved, &folder, at_chance));
    }
    match status {
        Status::Unfinished => {
            note!(advice: "Interrupted. {done} of {epochs} epochs are saved. To go on:\n  {go_on}");
            return Ok(ExitCode::from(INTERRUPTED));
        }
        Status::Diverged if args.ensure => note!("{}", divergence(saved, &folder)),
        Status::Diverged => return Err(Error::Failed(divergence(saved, &folder))),
        Status::Ok if args.json => {}
        Status::Ok => conclude(&saved.history, &folder),
    }
    trainer.data.doubts.iter().for_each(|doubt| note!(warning: "{doubt}"));
    if at_chance {
        note!(warning: "the run ended at chance: it does no better than giving every image the same answer. Try another learning rate or more epochs, and check the data"
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn introduce(run: &SavedRun, trainer: &Trainer) -> Result<()> {
    let (settings, data) = (run.record.settings(), &trainer.data);

    let [training, validation, test] = data.counts(settings.val_size.unwrap_or_default());
    note!(
        "{} on {}\n{training} training, {validation} validation and {test} test images",
        settings.optim,
        settings.architecture(data)?,
    );
    let labels = &data.images.labels[..data.train_count];
    let unseen =
        (data.classes.first..=data.classes.last).filter(|label| !labels.contains(label)).count();
    if unseen > 0 && settings.task.has_accuracy() {
        note!(warning: "the labels run from {}, but {unseen} of those have no training image",
            data.classes
        );
    }
    for warning in settings.warnings(Some(settings.steps(data))) {
        note!(warning: "{warning}");
    }
    if !run.history.is_empty() {
        note!("{} of {} epochs are done already", run.history.len(), settings.epochs);
    }
    Ok(())
}

fn loss_text(loss: f64) -> String {
    if loss < 1000.0 { format!("{loss:.4}") } else { significant(loss, 4) }
}

fn epoch_line(epoch: &Epoch, epochs: usize) -> String {
    let parts = [
        Some(format!("epoch {:>1$}/{epochs}", epoch.epoch, epochs.to_string().len())),
        Some(format!("loss {}", loss_text(epoch.train_loss))),
        epoch.val_loss.map(|loss| format!("val loss {}", loss_text(loss))),
        epoch.val_accuracy.map(|accuracy| format!("val {}", percent(accuracy))),
        epoch
            .test_accuracy
            .map(|accuracy| format!("test {}", percent(accuracy)))
            .or(epoch.test_loss.map(|loss| format!("test loss {}", loss_text(loss)))),
        Some(format!("{:.3} s", epoch.seconds)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("  ")
}

fn conclude(history: &[Epoch], folder: &Path) {
    let scores = |epoch: &Epoch| {
        let metric = if epoch.val_accuracy.or(epoch.test_accuracy).is_some() {
            Metric::Accuracy
        } else {
            Metric::Loss
        };
        let sets = [("validation", metric.on_validation(epoch)), ("test", metric.on_test(epoch))];
        let sets = sets
            .into_iter()
            .filter_map(|(set, own)| Some(format!(", {} {}", metric.on(set), metric.format(own?))));
        format!("training loss {}{}", loss_text(epoch.train_loss), sets.collect::<String>())
    };
    let seconds: f64 = history.iter().map(|epoch| epoch.seconds).sum();
    if let Some(last) = history.last() {
        say!("Ended after epoch {} ({seconds:.2} s):\n  {}", last.epoch, scores(last));
    }
    if let Some(best) = best_epoch(history) {
        say!("Best on validation was epoch {}:\n  {}", best.epoch, scores(best));
    }
    say!("The model, metrics.csv and curves.svg are in {}", folder.display());
}

fn divergence(run: &SavedRun, folder: &Path) -> String {
    let (optim, found) = (&run.record.settings().optim, run.record.divergence.as_ref());
    let what = found.map_or("the loss stopped being finite".into(), ToString::to_string);
    let has_rate = optim.lr() > 0.0 && !optim.unused().contains(&"lr".into());
    let advice = match found.is_some_and(|own| own.blames_rate) && has_rate {
        true => format!(
            "; try a lower learning rate than {}, such as --lr {}",
            significant(optim.lr(), 3),
            significant(optim.lr() / 10.0, 1)
        ),
        false => String::new(),
    };
    format!(
        "in epoch {}, {what}{advice}. {} keeps the last good checkpoint, after epoch {}",
        run.record.diverged_at.unwrap_or_default(),
        folder.display(),
        run.history.len()
    )
}

fn result_json(run: &SavedRun, folder: &Path, at_chance: bool) -> serde_json::Value {
    let last = run.history.last();
    serde_json::json!({
        "status": run.record.status,
        "folder": folder.to_string_lossy(),
        "backend": run.record.backend,
        "device": run.record.device,
        "epochs": run.history.len(),
        "val_accuracy": last.and_then(|epoch| epoch.val_accuracy),
        "test_accuracy": last.and_then(|epoch| epoch.test_accuracy),
        "val_loss": last.and_then(|epoch| epoch.val_loss),
        "test_loss": last.and_then(|epoch| epoch.test_loss),
        "at_chance": at_chance,
        "best_epoch": best_epoch(&run.history).map(|epoch| epoch.epoch),
        "divergence": run.record.divergence,
    })
}
