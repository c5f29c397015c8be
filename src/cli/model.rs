//! The options that name a saved model, and say how to read it and its input.

use super::advice::flags;
use super::output::note;
use clap::ValueHint;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use gradrace::classify::{
    Assumptions, Calibration, CalibrationSet, Classifier, Orientation, Strictness,
};
use gradrace::data::{Contents, LabelColumn, Reader, Reading};
use gradrace::model::{Activation, Layers};
use gradrace::report::percent;
use gradrace::store;
use gradrace::{At, Error, Result};
use std::path::{Path, PathBuf};

const FOR_PYTORCH: &str = "For PyTorch's files";

/// A parser that gives help and completions the `names` of a type's values.
pub fn one_of<T>(names: &[&'static str]) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names.to_vec()).try_map(|name| name.parse::<T>())
}

#[derive(Clone, clap::Args)]
pub struct ArrangementOptions {
    /// The names of the file's layers from first to last, as in encoder.0,head.0. Needed only if their order is unclear
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = FOR_PYTORCH)]
    layers: Option<Vec<String>>,
    /// Whether the model expects upright or sideways images. A model trained on torchvision's EMNIST expects sideways images
    #[arg(long, value_name = "WAY", value_parser = one_of::<Orientation>(&["upright", "sideways"]), help_heading = FOR_PYTORCH)]
    orientation: Option<Orientation>,
}

impl ArrangementOptions {
    pub fn over(&self, base: Assumptions) -> Assumptions {
        Assumptions { layers: self.layers.clone(), orientation: self.orientation, ..base }
    }
}

#[derive(clap::Args)]
pub struct ModelOptions {
    /// A run folder, or a safetensors file from gradrace or PyTorch
    #[arg(value_hint = ValueHint::AnyPath)]
    model: PathBuf,
    /// Use the pixels as they are. A picture of another size is only resized
    #[arg(long)]
    as_is: bool,
    /// Which column of a table has the label: first, last, its name, or its number from 1
    #[arg(long, value_name = "COLUMN", help_heading = "Data")]
    label_column: Option<String>,
    /// Labelled images like those it was trained on. They are used to find the settings below that you do not give [default: MNIST]
    #[arg(long, value_name = "PATH", help_heading = FOR_PYTORCH)]
    trained_on: Option<PathBuf>,
    /// Its hidden layers, as in conv32x3-pool2-128. Needed only if it has convolutions
    #[arg(long = "model", value_name = "LAYERS", help_heading = FOR_PYTORCH)]
    model_layers: Option<Layers>,
    /// The activation after each hidden layer
    #[arg(long, value_name = "NAME", value_parser = one_of::<Activation>(&["tanh", "relu", "sigmoid"]), help_heading = FOR_PYTORCH)]
    activation: Option<Activation>,
    /// The mean that was subtracted from its pixels (on a scale from 0 to 1)
    #[arg(long, value_name = "X", allow_hyphen_values = true, help_heading = FOR_PYTORCH)]
    mean: Option<f64>,
    /// The standard deviation that they were then divided by
    #[arg(long, value_name = "X", help_heading = FOR_PYTORCH)]
    std: Option<f64>,
    /// The label of the first output
    #[arg(long, value_name = "N", help_heading = FOR_PYTORCH)]
    first_label: Option<u8>,
    #[command(flatten)]
    arrangement: ArrangementOptions,
}

/// A model, and how its input is to be read.
pub struct Loaded {
    pub model: Classifier,
    /// The run that the model is from, if it is in its folder.
    pub record: Option<store::Record>,
    pub strictness: Strictness,
    /// Whether its run may have read its images sideways, and no flag says.
    pub may_be_sideways: bool,
    label_column: Option<LabelColumn>,
}

impl Loaded {
    pub fn reader(&self) -> Reader<'_> {
        // Only the first reading gives such models the pixels that they know.
        let is_first = self.may_be_sideways || self.model.description.normalization.is_of_bits();
        Reader {
            label_column: self.label_column.as_ref(),
            reading: if is_first { Reading::First } else { Reading::default() },
            size: Some(self.model.description.size),
            convert: None,
            training: self
                .model
                .description
                .profile
                .as_ref()
                .map(|own| own.preparation)
                .unwrap_or_default(),
        }
    }
}

impl ModelOptions {
    /// `scored` is labelled data that may tell how a bare file is to be used.
    pub fn load(&self, scored: Option<&Path>) -> Result<Loaded> {
        let is_folder = self.model.is_dir();
        let path = if is_folder { self.model.join(store::MODEL) } else { self.model.clone() };
        if is_folder && !path.exists() {
            return Err(Error::Failed(format!(
                "{} has no saved model; name the folder of a run (a comparison's are under runs/)",
                self.model.display()
            )));
        }
        if gradrace::picture::is_picture(&path) {
            return Err(Error::Usage(format!(
                "{} is a picture; the model comes first",
                path.display()
            )));
        }
        let (label_column, Self { activation, mean, std, first_label, .. }) =
            (self.label_column.clone().map(LabelColumn), self);
        let typed = Assumptions {
            model: self.model_layers.clone(),
            activation: *activation,
            mean: *mean,
            std: *std,
            first_label: *first_label,
            ..Assumptions::default()
        };
        let set = |data: &Path| {
            let reader = Reader { label_column: label_column.as_ref(), ..Reader::default() };
            let (mut contents, part) = reader.for_studying(data)?;
            contents.relabel(&[]).at(data)?;
            let set = CalibrationSet::new(part_name(data, part), &contents.images);
            Ok(CalibrationSet {
                names: contents.names.into(),
                preparation: contents.preparation,
                ..set
            })
        };
        // A pipe can be read only once.
        let scored = scored.filter(|path| path.is_dir() || path.is_file());
        let sets = || self.trained_on.as_deref().or(scored).into_iter().map(set).collect();
        let model = Classifier::load(&path, &self.arrangement.over(typed), sets)?;
        if self.trained_on.is_some() && model.calibration.is_none() {
            return Err(Error::Usage(format!(
                "{} has its own settings; --trained-on is for PyTorch's files",
                path.display()
            )));
        }
        model.calibration.iter().for_each(|calibration| note_calibration(&path, calibration));

        let run = path
            .parent()
            .filter(|folder| model.calibration.is_none() && store::Record::is_in(folder));
        let record = run.map(store::Record::read).transpose()?;
        let may_be_sideways = self.arrangement.orientation.is_none()
            && record.as_ref().is_some_and(|record| record.settings().source.may_be_sideways());
        Ok(Loaded {
            model,
            record,
            may_be_sideways,
            strictness: if self.as_is { Strictness::AsIs } else { Strictness::Checked },
            label_column,
        })
    }
}

/// How to speak of `path`, or of one `part` of it.
pub fn part_name(path: &Path, part: Option<gradrace::data::Part>) -> String {
    let path = path.display();
    part.map_or_else(|| path.to_string(), |part| format!("the {part} part of {path}"))
}

pub fn note_reading(path: &Path, contents: &Contents) {
    contents.notes.iter().for_each(|text| note!("{}: {text}", path.display()));
}

/// Says what was taken for a file that does not describe itself, and on what grounds.
pub fn note_calibration(path: &Path, Calibration { usage, evidence, open, .. }: &Calibration) {
    let (path, taken) = (path.display(), flags(&usage.settings()));
    let Some(evidence) = evidence else {
        if !open.is_empty() {
            note!(
                "{path} has no settings in it, and does badly on both the training images and MNIST, so it is treated as untrained: {taken}"
            );
        }
        return;
    };
    let (images, accuracy) = (&evidence.set.name, percent(evidence.accuracy));
    match &evidence.better {
        Some((better, best)) => {
            note!(warning: "with these flags {path} gets {accuracy} of {images} right, but {} with {}",
                percent(*best),
                flags(&better.settings())
            )
        }
        None if open.is_empty()
            && usage.orientation == Orientation::Upright
            && usage.first_label == 0 => {}
        None => note!(
            "{path} has no settings in it; using {taken}, which gives the best accuracy on {images} ({accuracy})"
        ),
    }
}
