//! What a reader hands back, and the words for the parts of a data set.

use super::{Classes, Images, Preparation};
use serde::{Deserialize, Serialize};

/// The rules that files are read by. A run records its own, so that it keeps the pixels it began on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reading {
    /// That of records which name none. It knows no validation sets and only Keras's names in an
    /// archive, leaves archives of EMNIST sideways and bytes of 0 and 1 dark, and doubts no test set.
    First,
    /// That of format 2. It knows no words as labels and no PGM pictures, takes any folder for a
    /// class, and scales every test picture whole.
    Second,
    /// That of format 3.
    #[default]
    Third,
}

/// A part of a data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// What the model learns from.
    Train,
    /// What epochs and settings are chosen on.
    Validation,
    /// What the result is scored on.
    Test,
}

impl Part {
    pub(super) const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];
    /// Each word stands before any that it begins with.
    const WORDS: [(&str, Self); 9] = [
        ("training", Self::Train),
        ("train", Self::Train),
        ("validation", Self::Validation),
        ("valid", Self::Validation),
        ("val", Self::Validation),
        ("dev", Self::Validation),
        ("testing", Self::Test),
        ("test", Self::Test),
        ("t10k", Self::Test),
    ];

    pub(super) fn of_word(word: &str) -> Option<Self> {
        Self::WORDS.iter().find(|(known, _)| *known == word).map(|&(_, part)| part)
    }

    /// The part that a name such as `x_train` or `testSet` begins or ends with, and its other
    /// letters and digits in lower case.
    pub(super) fn in_name(name: &str) -> (Option<Self>, String) {
        let name = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let split = |&(word, part): &(&str, Self)| {
            let rest = name.strip_prefix(word).or(name.strip_suffix(word))?;
            Some((Some(part), rest.to_owned()))
        };
        Self::WORDS.iter().find_map(split).unwrap_or((None, name))
    }
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(["training", "validation", "test"][*self as usize])
    }
}

/// A data set's contents, by [`Part`].
pub(super) type Parts = [Option<Contents>; 3];

/// A row of a table that has separators and nothing else, between rows of pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EmptyRow {
    /// As an editor counts.
    pub line: u64,
    /// How many images stand before it.
    pub after: usize,
}

/// Images, with what else their file says.
#[derive(Clone, Debug, PartialEq)]
pub struct Contents {
    /// The images.
    pub images: Images,
    /// The names of the labels from 0 on. Empty if the labels are plain numbers.
    pub names: Vec<String>,
    /// A table's rows that have no image.
    pub empty_rows: Vec<EmptyRow>,
    /// What the reader did that the file's owner may not expect.
    pub notes: Vec<String>,
    /// What it did to bring the files to bytes of one size.
    pub preparation: Preparation,
}

impl From<Images> for Contents {
    fn from(images: Images) -> Self {
        let (names, empty_rows, notes, preparation) = Default::default();
        Self { images, names, empty_rows, notes, preparation }
    }
}

impl Contents {
    /// Reads its numbers on the scale of the `training` files, where that is one of their own. A file
    /// that lacks black or white cannot show that scale by itself.
    pub(super) fn share_scale(&mut self, training: Preparation) {
        if let (Some(own), Some(theirs)) = (self.preparation.scale, training.scale) {
            own.convert(&mut self.images.pixels, theirs);
        }
    }

    /// Gives each class the label that it has among `known` names. With none known, names that are
    /// all numbers become those labels, and others stay.
    ///
    /// # Errors
    /// If a class is not among the `known`.
    pub fn relabel(&mut self, known: &[String]) -> Result<(), String> {
        let labels: Vec<u8> = if known.is_empty() {
            let numbers = self.names.iter().map(|name| name.parse().ok());
            let Some(numbers) = numbers.collect() else { return Ok(()) };
            numbers
        } else {
            let find = |name: &String| match known.iter().position(|other| other == name) {
                Some(label) => Ok(label as u8),
                None => Err(format!("its class {name:?} is none of {}", known.join(", "))),
            };
            self.names.iter().map(find).collect::<Result<_, _>>()?
        };
        if !self.names.is_empty() {
            self.images.labels.iter_mut().for_each(|label| *label = labels[usize::from(*label)]);
            self.names = known.to_vec();
        }
        Ok(())
    }

    /// [`relabel`](Self::relabel), for `classes` whose order cannot be told from these names.
    pub(crate) fn match_classes(
        &mut self,
        classes: Classes,
        known: &[String],
    ) -> Result<(), String> {
        self.relabel(known)?;
        match self.names.first().filter(|_| known.is_empty()) {
            Some(name) => Err(format!(
                "its classes have names such as {name:?}, but the training labels are the numbers {classes}; name each class by its number"
            )),
            None => Ok(()),
        }
    }
}
