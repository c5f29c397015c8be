//! Optimizers that train on MNIST side by side while the page watches, and their models at work.

use super::scene::{self, Optimizers};
use crate::classify::{Classifier, Strictness};
use crate::data::{Images, Part};
use crate::device::Hardware;
use crate::error::{Error, Result, refuse};
use crate::optim::Spec;
use crate::report::{colours, live_curves, percent};
use crate::train::{Epoch, Settings, Status, Trainer, on_threads};
use image::GrayImage;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Each choice of `--model`, and what the page calls it.
pub const MODELS: [(&str, &str); 4] = [
    ("conv8x5-pool2-conv16x5-pool2", "Small convolutional"),
    ("conv24x5-pool2-conv32x3-pool2-256", "Larger convolutional"),
    ("50", "One hidden layer"),
    ("none", "No hidden layer"),
];
const MAX_EPOCHS: usize = 200;
/// Short epochs make the curves grow smoothly.
const EPOCH_SIZE: usize = 5000;
/// Training stops if the page has not asked about it for so long, as when its tab has closed.
const PATIENCE: Duration = Duration::from_secs(3);
/// The side of a drawing, in pixels.
const SIDE: u32 = 112;

#[derive(Deserialize)]
pub struct Scene {
    #[serde(flatten)]
    optimizers: Optimizers,
    model: String,
    epochs: usize,
}

/// What the page asks about a job.
#[derive(Deserialize)]
pub struct Question {
    job: u64,
    /// How many changes it has seen.
    #[serde(default)]
    seen: usize,
    #[serde(default)]
    width: f64,
    /// A drawing to read, dark on light. If there is none, the test image `example` is read.
    pixels: Option<Vec<u8>>,
    #[serde(default)]
    example: usize,
}

/// The one job at a time.
#[derive(Default)]
pub struct Training {
    /// Made when it is first needed.
    trainer: Mutex<Option<Arc<Trainer>>>,
    job: Mutex<Option<Arc<Job>>>,
}

struct Job {
    number: u64,
    epochs: usize,
    stop: AtomicBool,
    asked: Mutex<Instant>,
    runs: Mutex<Vec<Run>>,
    changed: Condvar,
}

struct Run {
    optim: Spec,
    history: Vec<Epoch>,
    /// In words for the page, once it has ended.
    ending: Option<String>,
    model: Option<Arc<Classifier>>,
}

fn held<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Scene {
    fn settings(&self) -> Result<Settings> {
        if !(1..=MAX_EPOCHS).contains(&self.epochs) {
            refuse!(epochs: "must be from 1 to {MAX_EPOCHS} here");
        }
        if MODELS.iter().all(|own| own.0 != self.model) {
            refuse!("the playground has no such model");
        }
        let (model, epochs) = (self.model.parse()?, self.epochs);
        Ok(Settings {
            model,
            epochs,
            epoch_size: Some(EPOCH_SIZE),
            val_size: Some(2000),
            ..Settings::default()
        })
    }
}

/// The command that trains the same runs.
pub fn command(scene: &Scene) -> Result<String> {
    let words = ["compare", "--seeds", "1", "--backend", "cpu"].map(String::from);
    Ok(scene::command(
        [words.into(), scene.settings()?.arguments()].concat(),
        scene.optimizers.specs()?.iter().flatten(),
    ))
}

impl Training {
    fn trainer(&self) -> Result<Arc<Trainer>> {
        Ok(match &mut *held(&self.trainer) {
            Some(trainer) => trainer.clone(),
            empty => empty
                .insert(
                    Trainer::new(Settings::default().source.load()?, Hardware::cpu(), false)?
                        .into(),
                )
                .clone(),
        })
    }

    /// Stops any job before it, and gives the new one's number.
    pub fn start(&self, scene: &Scene) -> Result<u64> {
        let (shared, trainer) = (scene.settings()?, self.trainer()?);
        let settings = |optim| Settings { optim, ..shared.clone() };
        let all = scene
            .optimizers
            .specs()?
            .into_iter()
            .map(|optim| Ok(settings(optim?)))
            .collect::<Result<Vec<_>>>()?;
        if all.is_empty() {
            refuse!("add an optimizer first");
        }
        all.iter().try_for_each(|own| trainer.check(own).map(drop))?;
        let run = |own: &Settings| Run {
            optim: own.optim.clone(),
            history: Vec::new(),
            ending: None,
            model: None,
        };
        let mut current = held(&self.job);
        let job = Arc::new(Job {
            number: current.as_ref().map_or(1, |last| last.number + 1),
            epochs: shared.epochs,
            stop: AtomicBool::new(false),
            asked: Instant::now().into(),
            runs: Mutex::new(all.iter().map(run).collect()),
            changed: Condvar::new(),
        });
        current.replace(job.clone()).inspect(|last| last.stop.store(true, Ordering::Relaxed));
        let threads = (rayon::current_num_threads() / all.len()).max(1);
        for (place, settings) in all.into_iter().enumerate() {
            let (job, trainer) = (job.clone(), trainer.clone());
            std::thread::spawn(move || {
                if let Err(error) = on_threads(threads, || job.train(place, &settings, &trainer)) {
                    job.change(place, |run| run.ending = Some(error.to_string()));
                }
            });
        }
        Ok(job.number)
    }

    fn job(&self, number: u64) -> Option<Arc<Job>> {
        held(&self.job).clone().filter(|job| job.number == number)
    }

    pub fn stop(&self) {
        held(&self.job).iter().for_each(|job| job.stop.store(true, Ordering::Relaxed));
    }

    /// Whether it was the current job.
    pub fn stop_job(&self, question: Question) -> bool {
        self.job(question.job).inspect(|job| job.stop.store(true, Ordering::Relaxed)).is_some()
    }

    pub fn stop_if_unwatched(&self) {
        let unwatched = held(&self.job).clone().filter(|job| held(&job.asked).elapsed() > PATIENCE);
        unwatched.inspect(|job| job.stop.store(true, Ordering::Relaxed));
    }

    /// Waits a little for news, so that the page needs no timer, which a hidden tab would slow down.
    pub fn progress(&self, question: Question) -> Value {
        let Some(job) = self.job(question.job) else { return Value::Null };
        *held(&job.asked) = Instant::now();
        let changes = |runs: &[Run]| {
            runs.iter()
                .map(|run| run.history.len() + usize::from(run.ending.is_some()))
                .sum::<usize>()
        };
        let waited = job.changed.wait_timeout_while(held(&job.runs), PATIENCE / 10, |runs| {
            changes(runs) == question.seen
        });
        let runs = waited.unwrap_or_else(PoisonError::into_inner).0;
        let row = |(run, colour): (&Run, &str)| {
            let accuracy = run.history.last().and_then(|own| own.test_accuracy).map(percent);
            json!({ "label": run.optim.label(), "colour": colour, "epochs": run.history.len(), "accuracy": accuracy, "ending": run.ending })
        };
        let lines = Vec::from_iter(runs.iter().map(|run| (&run.optim, &run.history[..])));
        let colours = colours(&Vec::from_iter(runs.iter().map(|run| &run.optim)));
        json!({
            "seen": changes(&runs),
            "running": runs.iter().any(|run| run.ending.is_none()),
            "rows": Vec::from_iter(runs.iter().zip(colours).map(row)),
            "curves": live_curves(&lines, job.epochs, [question.width.clamp(280.0, 1000.0), 280.0]),
        })
    }

    /// What the job's models see in a drawing or a test image, and what each answers.
    pub fn read(&self, question: Question) -> Result<Value> {
        let of_job = |job: Arc<Job>| {
            Vec::from_iter(
                held(&job.runs)
                    .iter()
                    .filter_map(|run| Some((run.optim.label(), run.model.clone()?))),
            )
        };
        let models = self.job(question.job).map(of_job).unwrap_or_default();
        let Some((_, first)) = models.first() else {
            refuse!("train a model first, or stop the training")
        };
        let seen = match question.pixels {
            Some(pixels) => {
                let drawing = GrayImage::from_raw(SIDE, SIDE, pixels)
                    .ok_or_else(|| Error::Usage(format!("a drawing has {SIDE}×{SIDE} pixels")))?;
                let pixels = first.prepare_picture(&drawing, Strictness::Checked)?.0.into_raw();
                Images { size: first.description.size, pixels, labels: Vec::new() }
            }
            None => {
                let data = &self.trainer()?.data;
                data.images.select(
                    data.rows(Part::Test).skip(question.example % data.test_count()).take(1),
                )
            }
        };
        let answer = |(label, model): &(String, Arc<Classifier>)| {
            let own = *model.predict(seen.clone()).ok()?.first()?;
            Some(
                json!({ "label": label, "digit": own.label, "probability": percent(own.probability.into()) }),
            )
        };
        Ok(
            json!({ "answers": Vec::from_iter(models.iter().filter_map(answer)), "seen": seen.pixels }),
        )
    }
}

impl Job {
    fn change(&self, place: usize, change: impl FnOnce(&mut Run)) {
        change(&mut held(&self.runs)[place]);
        self.changed.notify_all();
    }

    fn train(&self, place: usize, settings: &Settings, trainer: &Trainer) -> Result<()> {
        let trained = trainer.train(settings, &self.stop, |epoch| {
            self.change(place, |run| run.history.push(*epoch))
        })?;
        let ending = match (trained.status, trained.divergence) {
            (_, Some(divergence)) => divergence.to_string(),
            (Status::Diverged, _) => "diverged".into(),
            (Status::Unfinished, _) => "stopped".into(),
            (Status::Ok, _) => "done".into(),
        };
        let model = Classifier {
            weights: trained.weights,
            description: settings.description(&trainer.data)?,
            calibration: None,
        };
        self.change(place, |run| {
            (run.ending, run.model) =
                (Some(ending), (!run.history.is_empty()).then(|| model.into()))
        });
        Ok(())
    }
}
