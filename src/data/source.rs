//! From the paths that a run names, or none for the embedded MNIST, to its data.

use super::images::spread;
use super::turn::{nearest_labels, plain_difference};
use super::{
    Classes, Contents, Data, LabelColumn, Part, Profile, Reader, Reading, mnist_sample, mnist_test,
    overlap,
};
use crate::error::{At, Result, fail};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Where a run's images come from. The default is the embedded MNIST.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// A file or folder of images.
    pub data: Option<PathBuf>,
    /// Takes the place of any test set that `data` has.
    pub test_data: Option<PathBuf>,
    /// Which column of a table has the labels.
    pub label_column: Option<LabelColumn>,
    /// The version of the rules that files are read by.
    #[serde(default = "first_reading")]
    pub reading: Reading,
}

fn first_reading() -> Reading {
    Reading::First
}

impl Source {
    /// Whether it takes an archive of EMNIST as that is stored, which is usually sideways.
    pub fn may_be_sideways(&self) -> bool {
        let Some(path) = self.data.as_ref().filter(|_| self.reading == Reading::First) else {
            return false;
        };
        let files = if path.is_dir() {
            crate::files::entries(path).unwrap_or_default()
        } else {
            vec![path.clone()]
        };
        files.iter().filter_map(|file| file.file_name()).any(|name| {
            let name = name.to_string_lossy().to_lowercase();
            name.contains("emnist") && name.ends_with(".npz")
        })
    }

    /// # Errors
    /// If a file is damaged or has no labels, or if the validation or test images could give no
    /// fair score, since they are largely the training images.
    pub fn load(&self) -> Result<Data> {
        let reader = Reader {
            label_column: self.label_column.as_ref(),
            reading: self.reading,
            ..Reader::default()
        };
        let own_path = self.data.as_deref().unwrap_or("the embedded MNIST".as_ref());
        let test_path = self.test_data.as_deref().unwrap_or(own_path);
        let (mut train, mut validation, mut test) = self.own_parts(reader)?;
        train.relabel(&[]).at(own_path)?;
        let (size, preparation) = (train.images.size, train.preparation);
        [&mut validation, &mut test]
            .into_iter()
            .flatten()
            .for_each(|own| own.share_scale(preparation));
        let profile = LazyLock::new(|| Profile {
            preparation,
            ..Profile::of(&train.images, train.images.count())
        });
        let convert = |picture: &_| Some(profile.to_size(picture, size).ok()?.0);
        let convert = (self.reading >= Reading::Third).then_some(&convert as _);
        let reader = Reader { size: Some(size), convert, training: preparation, ..reader };
        // Pictures of another size could not be prepared until the training images were known.
        if !preparation.is_resized
            && validation.iter().chain(&test).any(|own| own.preparation.is_resized)
        {
            (_, validation, test) = self.own_parts(reader)?;
        }
        if self.test_data.is_some() {
            test = Some(labelled(reader.for_scoring(test_path)?.0, test_path)?);
        }

        drop(profile);
        let mut notes = notes_of(&train, own_path);
        let classes = Classes::of(&train.images.labels);
        for (contents, path) in [(&mut validation, own_path), (&mut test, test_path)] {
            if let Some(contents) = contents {
                contents.match_classes(classes, &train.names).at(path)?;
                notes.extend(notes_of(contents, path));
            }
        }
        let [validation, test] = [validation, test].map(|part| part.map(|part| part.images));
        let mut data = Data::with_validation(train.images, validation, test).at(test_path)?;
        let mut doubts = Vec::new();
        if self.reading != Reading::First && (self.data.is_some() || self.test_data.is_some()) {
            let parts = [(Part::Validation, own_path), (Part::Test, test_path)];
            for ((part, path), copies) in parts.into_iter().zip(overlap::copies(&data)) {
                doubts.extend(doubts_of(&data, part, copies).at(path)?);
            }
        }
        notes.dedup();
        (data.names, data.notes, data.doubts) = (train.names.into(), notes.into(), doubts.into());
        data.preparation = preparation;
        Ok(data)
    }

    fn own_parts(&self, reader: Reader) -> Result<(Contents, Option<Contents>, Option<Contents>)> {
        let Some(path) = &self.data else {
            let (train, test) = rayon::join(|| mnist_sample(usize::MAX), mnist_test);
            return Ok((train.into(), None, Some(test.into())));
        };
        // Kaggle's test.csv has no labels, so it is no test set.
        let scored = |part: Option<Contents>| part.filter(|part| part.images.is_labelled());
        match reader.parts(path)? {
            [Some(train), validation, test] => {
                Ok((labelled(train, path)?, scored(validation), scored(test)))
            }
            [None, Some(only), None] => Ok((labelled(only, path)?, None, None)),
            [None, None, Some(only)] if !path.is_dir() => Ok((labelled(only, path)?, None, None)),
            [None, ..] => fail!("{} holds a test set but no training set", path.display()),
        }
    }
}

fn notes_of(contents: &Contents, path: &Path) -> Vec<String> {
    contents.notes.iter().map(|note| format!("{}: {note}", path.display())).collect()
}

fn labelled(contents: Contents, path: &Path) -> Result<Contents> {
    if !contents.images.is_labelled() {
        fail!(
            "{} has no label column, nor an array or file of labels, so it cannot be trained on or scored; if a column is the label, name it with --label-column",
            path.display()
        );
    }
    Ok(contents)
}

/// What to say beside the score of `part`, of which `copies` are training images. Fails if most are.
fn doubts_of(data: &Data, part: Part, copies: usize) -> Result<Vec<String>> {
    let rows = data.rows(part);
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let overlap = format!("{copies} of the {} {part} images are training images", rows.len());
    if copies * 2 >= rows.len() {
        fail!(
            "{overlap}, so their score would show only what the model has memorised; use images that it does not train on"
        );
    }
    // Fewer of large images, since each meets each.
    let most = (200 * 28 / data.images.area().isqrt()).clamp(40, 200);
    let [known, own] = [data.rows(Part::Train), rows.clone()]
        .map(|rows| data.images.select(spread(rows.len(), most).map(move |at| rows.start + at)));
    let difference = plain_difference(&own, |images| Ok(nearest_labels(&known, images)))?;
    let flatters = (copies * 20 >= rows.len())
        .then(|| format!("{overlap}, which makes their score look better than it is."));
    Ok(flatters
        .into_iter()
        .chain(difference.map(|own| format!("The {part} images {own}.")))
        .collect())
}
