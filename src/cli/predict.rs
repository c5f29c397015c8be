//! `gradrace predict`

use super::advice;
use super::model::{Loaded, ModelOptions, note_reading};
use super::output::{note, say, to_json};
use gradrace::classify::Prediction;
use gradrace::data::{EmptyRow, Images};
use gradrace::picture;
use gradrace::report::{csv_line, percent};
use gradrace::{At, Error, Result};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Previews of one table.
const MOST_PREVIEWS: usize = 100;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  gradrace predict checkpoints/adadelta-seed0 seven.jpg --preview seen
  gradrace predict checkpoints/adadelta-seed0 test.csv --csv > submission.csv")]
pub struct Args {
    /// Print a JSON object for each image
    #[arg(long)]
    json: bool,
    /// Print Kaggle's ImageId,Label table
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Save what the model saw in this folder, as PNG files. For a table, only the first 100 rows are saved
    #[arg(long, value_name = "DIR")]
    preview: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
    /// Pictures that each show one character or object, or tables of images
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

#[derive(serde::Serialize)]
struct Line<'a> {
    file: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<usize>,
    #[serde(flatten)]
    prediction: Option<Prediction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    loss: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
}

/// What one file gave.
struct Answers {
    /// Each with its row, from 1. A picture has none.
    found: Vec<(Option<usize>, Prediction)>,
    /// The numbers that the file takes up, answered or not.
    places: usize,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let loaded = args.model.load(None)?;
    if args.csv {
        say!(
            "ImageId,{}",
            if loaded.model.description.task.has_accuracy() { "Label" } else { "Loss" }
        );
    }
    let (mut status, mut before) = (ExitCode::SUCCESS, 0);
    for (path, later) in args.files.iter().zip((0..args.files.len()).rev()) {
        let is_picture = picture::is_picture(path);
        let answers =
            if is_picture { args.picture(&loaded, path) } else { args.table(&loaded, path) };
        let answers = match answers {
            Ok(answers) => answers,
            Err(error) => {
                status = ExitCode::FAILURE;
                note!(error: "{}", advice::message(&error));
                // A picture keeps its number, but there is no telling how many a table would have taken.
                if args.csv && later > 0 && !is_picture && !picture::is_named_as_picture(path) {
                    note!(error: "the files after it are not read, since their ImageIds would depend on its rows"
                    );
                    return Ok(ExitCode::FAILURE);
                }
                Answers { found: Vec::new(), places: 1 }
            }
        };
        let (file, description) = (path.to_string_lossy(), &loaded.model.description);
        let line = |&(row, prediction): &(Option<usize>, Prediction)| {
            let (answer, sureness) = match description.task.has_accuracy() {
                true => {
                    (description.title(prediction.label), percent(prediction.probability.into()))
                }
                false => {
                    (format!("{:.4}", prediction.loss), "the loss of its reconstruction".into())
                }
            };
            if args.csv {
                csv_line(&[&(before + row.unwrap_or(1)).to_string(), &answer])
            } else if args.json {
                let labelled = description.task.has_accuracy().then_some(prediction);
                let (loss, name) = match labelled {
                    Some(own) => (None, description.name(own.label)),
                    None => (Some(prediction.loss), None),
                };
                to_json(&Line { file: &file, row, prediction: labelled, loss, name })
            } else {
                let row = row.map_or(String::new(), |row| format!(" row {row}"));
                format!("{file}{row}: {answer} ({sureness})")
            }
        };
        // In blocks, since each `say!` is a system call.
        for answers in answers.found.chunks(1000) {
            say!("{}", Vec::from_iter(answers.iter().map(line)).join("\n"));
        }
        before += answers.places;
    }
    Ok(status)
}

fn note_change(path: &Path, change: Option<picture::Change>) {
    change.iter().for_each(|own| note!("{}: {own}; --as-is leaves it alone", path.display()));
}

/// A pattern for the pictures in `folder`, or in its folders, if it has any.
fn pictures_in(folder: &Path) -> Option<PathBuf> {
    let entries =
        |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let ending = |folder: &Path| {
        entries(folder)
            .find(|path| picture::is_picture(path))
            .map(|path| Path::new("*").with_extension(path.extension().unwrap_or_default()))
    };
    let deeper = || entries(folder).find_map(|inner| Some(Path::new("*").join(ending(&inner)?)));
    ending(folder).or_else(deeper).map(|pattern| folder.join(pattern))
}

impl Args {
    fn picture(&self, loaded: &Loaded, path: &Path) -> Result<Answers> {
        let Loaded { model, strictness, .. } = loaded;
        if loaded.may_be_sideways {
            let problem =
                "the model was trained on EMNIST images that were not turned upright, so it may expect sideways images"
                    .into();
            return Err(Error::Undecided { path: path.into(), problem, name: "orientation" });
        }
        let (prepared, change) =
            model.prepare_picture(&picture::read(path)?, *strictness).at(path)?;
        note_change(path, change);
        let pixels = prepared.into_raw();
        let images = Images { size: model.description.size, pixels, labels: Vec::new() };
        self.save_preview(loaded, &images, 0, path, "")?;
        let found = model.predict(images).at(path)?.into_iter().map(|answer| (None, answer));
        Ok(Answers { found: found.collect(), places: 1 })
    }

    fn table(&self, loaded: &Loaded, path: &Path) -> Result<Answers> {
        let read = loaded.reader().for_predicting(path);
        // An answer for a picture goes by its file's name, which a row of a set has lost.
        if !read.as_ref().is_ok_and(|contents| contents.names.is_empty())
            && let Some(pattern) = pictures_in(path)
        {
            return Err(format!(
                "it is a folder; name the pictures in it, as in {}",
                pattern.display()
            ))
            .at(path);
        }
        let (contents, file) = (read?, path.display());
        note_reading(path, &contents);
        let (empty, count) = (contents.empty_rows, contents.images.count());
        let row = |index: usize| index + 1 + empty.partition_point(|empty| empty.after <= index);
        if let Some(EmptyRow { line, after }) = empty.first() {
            let more = if empty.len() > 1 {
                format!(", as are {} more", empty.len() - 1)
            } else {
                String::new()
            };
            note!(
                "{file}: row {line} is empty{more}; an empty row keeps its number and gets no answer, so the next image is number {}",
                row(*after)
            );
        }

        let mut images = contents.images;
        note_change(path, loaded.model.prepare(&mut images, loaded.strictness).at(path)?);
        for index in 0..count.min(MOST_PREVIEWS) {
            self.save_preview(loaded, &images, index, path, &format!("-row{}", row(index)))?;
        }
        let rows = (0..count).map(|index| Some(row(index)));
        let found = rows.zip(loaded.model.predict(images).at(path)?).collect();
        Ok(Answers { found, places: count + empty.len() })
    }

    fn save_preview(
        &self,
        loaded: &Loaded,
        images: &Images,
        index: usize,
        path: &Path,
        suffix: &str,
    ) -> Result<()> {
        let name = format!("{}{suffix}", path.file_stem().unwrap_or_default().display());
        let Some(folder) = &self.preview else { return Ok(()) };
        if !loaded.model.description.task.has_accuracy() {
            let rebuilt = loaded.model.reconstruct(&images.select(index..index + 1))?;
            picture::save(&rebuilt, 0, folder, &format!("{name}-reconstruction"))?;
        }
        picture::save(images, index, folder, &name)
    }
}
