//! A column of labels, which may be numbers or words.

use crate::data::pixels::as_byte;
use std::collections::BTreeSet;

/// Collects a column's cells, whose kind shows only at the end.
#[derive(Default)]
pub struct Labels {
    /// Each cell's number, or its word.
    cells: Vec<Result<u8, String>>,
    /// What to say of the first word, if the words turn out to be mistakes.
    first_word: Option<String>,
}

impl Labels {
    /// Takes a cell's `number`, or why it has none. `place` says where a cause lies.
    pub fn push(
        &mut self,
        number: Result<f64, String>,
        text: impl Fn() -> String,
        place: impl Fn(String) -> String,
    ) -> Result<(), String> {
        let cell = match number {
            Ok(label) => Ok(as_byte(label).ok_or_else(|| {
                place(format!("label {label} is not a whole number from 0 to 255"))
            })?),
            Err(cause) if text().is_empty() => return Err(place(cause)),
            Err(cause) => {
                self.first_word.get_or_insert_with(|| place(cause));
                Err(text().replace(char::is_control, " "))
            }
        };
        self.cells.push(cell);
        Ok(())
    }

    /// The labels, and the classes' names in sorted order if any is a word. With `may_be_notes`,
    /// words that hardly repeat are no labels.
    pub fn finish(self, may_be_notes: bool) -> Result<(Vec<u8>, Vec<String>), String> {
        let Some(mistake) = self.first_word else {
            return Ok((self.cells.into_iter().flatten().collect(), Vec::new()));
        };
        // A few words among numbers are mistakes, or stand for missing values.
        if self.cells.iter().filter(|cell| cell.is_err()).count() * 2 <= self.cells.len() {
            return Err(mistake);
        }
        let texts = Vec::from_iter(
            self.cells.into_iter().map(|cell| cell.map_or_else(|word| word, |own| own.to_string())),
        );
        let names = Vec::from_iter(BTreeSet::from_iter(&texts).into_iter().cloned());
        if may_be_notes && 2 * names.len() > texts.len() {
            return Ok(Default::default());
        } else if names.len() > 256 {
            return Err(format!(
                "its labels are {} different words, past the limit of 256 classes",
                names.len()
            ));
        }
        let letters =
            |word: &String| word.to_lowercase().replace(|own: char| !own.is_alphanumeric(), "");
        let lone = names
            .iter()
            .filter(|name| name.len() > 1 && texts.iter().filter(|text| text == name).count() == 1);
        for (slip, other) in lone.flat_map(|slip| names.iter().map(move |other| (slip, other))) {
            if slip != other && letters(slip) == letters(other) {
                return Err(format!(
                    "one row has the label {slip:?}, and others {other:?}; spell them alike"
                ));
            }
        }
        Ok((
            texts.iter().map(|text| names.partition_point(|name| name < text) as u8).collect(),
            names,
        ))
    }
}
