//! `gradrace eval`

use super::model::{ModelOptions, note_reading, part_name};
use super::output::{note, note_diverted, say, say_json};

use gradrace::data::{Reader, mnist_test};
use gradrace::report::{confusion_table, percent, write_evaluation};
use gradrace::{At, Result};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gradrace eval checkpoints/adadelta-seed0 --out pictures")]
pub struct Args {
    /// Save pictures in this folder: the mistakes (or an autoencoder's reconstructions) and the first layer's weights
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The images to score. For a whole data set, its test part is used [default: the run's test set, or MNIST's]
    #[arg(long, visible_alias = "test-data", value_name = "PATH", help_heading = "Data")]
    data: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let loaded = args.model.load(args.data.as_deref())?;
    let model = &loaded.model;
    let (images, name) = match (&args.data, &loaded.record) {
        (Some(path), _) => {
            let profile = model.profile(loaded.strictness);
            let convert =
                |picture: &_| Some(profile?.to_size(picture, model.description.size).ok()?.0);
            let (contents, part) =
                Reader { convert: Some(&convert), ..loaded.reader() }.for_scoring(path)?;
            note_reading(path, &contents);
            (model.labelled(contents).at(path)?, part_name(path, part))
        }
        (None, Some(record)) => (record.test_images()?, "the run's test set".into()),
        (None, None) => (mnist_test(), "MNIST's test set".into()),
    };
    let images = Arc::new(images);
    let evaluation = model.evaluate(&images).at(Path::new(&name))?;

    if evaluation.at_chance {
        note!(warning: "the model is at chance: it does no better than giving every image the same answer"
        );
    }
    if args.json {
        say_json(&evaluation);
    } else {
        let accuracy = evaluation.accuracy.map(|own| format!("accuracy {}, ", percent(own)));
        say!(
            "{}loss {:.4} on {} images of {name}",
            accuracy.as_deref().unwrap_or(""),
            evaluation.loss,
            evaluation.count
        );
        accuracy.inspect(|_| say!("\n{}", confusion_table(&evaluation).terminal()));
    }
    if let Some(warning) = &evaluation.warning {
        let is_sideways = warning.contains("sideways");
        note!(warning: "{warning}{}", if is_sideways { "; if the model takes images that way, as from torchvision's EMNIST, give --orientation sideways" } else { "" });
    }
    if let Some(folder) = args.out {
        let (names, diverted) = write_evaluation(model, &images, &evaluation, &folder)?;
        note_diverted(diverted);
        note!("{} has {}", folder.display(), names.join(", "));
    }
    Ok(ExitCode::SUCCESS)
}
