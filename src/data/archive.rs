//! `.npz` archives of NumPy arrays: which of them are images and labels, and of which part.

use super::array::Array;
use super::contents::Parts;
use super::numpy::read_npy;
use super::{Part, Reading};
use crate::error::{At, Result, fail};
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use zip::ZipArchive;

/// In order of trust, where an archive has several.
pub const IMAGE_NAMES: [&str; 10] =
    ["x", "images", "imgs", "image", "img", "pixels", "data", "features", "inputs", "input"];
pub const LABEL_NAMES: [&str; 8] =
    ["y", "labels", "label", "targets", "target", "lbls", "lbl", "class"];

pub struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// The arrays' names, in the archive's order.
    names: Vec<String>,
    path: PathBuf,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let zip = ZipArchive::new(BufReader::new(File::open(path).at(path)?))
            .map_err(|cause| {
                format!("the archive is cut off or damaged ({cause}); download it again")
            })
            .at(path)?;
        let files = zip.file_names().flatten();
        let names: Vec<String> =
            files.filter_map(|name| Some(name.strip_suffix(".npy")?.to_owned())).collect();
        if names.is_empty() {
            fail!(
                "{} is a zip archive or a workbook with no NumPy arrays; unpack it, or save it as CSV",
                path.display()
            );
        }
        Ok(Self { zip, names, path: path.to_owned() })
    }

    /// The array called `name`, and how to refer to it in an error.
    fn array(&mut self, name: &str) -> Result<(Array, PathBuf)> {
        let place = self.path.join(name);
        let entry = self.zip.by_name(&format!("{name}.npy")).at(&place)?;
        Ok((read_npy(entry).at(&place)?, place))
    }

    /// The one array of an archive such as KMNIST's.
    pub fn only_array(mut self) -> Result<Array> {
        if let [name] = &self.names.clone()[..] {
            return Ok(self.array(name)?.0);
        }
        fail!(
            "{} holds several arrays ({}) but should hold only one",
            self.path.display(),
            self.names.join(", ")
        )
    }

    /// The names of the images and of the labels that are marked as being of `part`.
    fn named(&self, part: Option<Part>, reading: Reading) -> [Option<String>; 2] {
        let is_known = |name: &&String| {
            let keras = ["x_train", "y_train", "x_test", "y_test"];
            reading != Reading::First || keras.contains(&name.to_lowercase().as_str())
        };
        [&IMAGE_NAMES[..], &LABEL_NAMES].map(|words| {
            let rank = |name: &String| {
                let (own_part, rest) = Part::in_name(name);
                // A bare `train` holds images, and `train_set_x` is `train_x`.
                let rest = if rest.is_empty() { "x" } else { rest.trim_start_matches("set") };
                let rank = words.iter().position(|word| *word == rest && own_part == part)?;
                Some((rank, name.clone()))
            };
            self.names.iter().filter(is_known).filter_map(rank).min().map(|(_, name)| name)
        })
    }

    /// Each part's images, with their labels if they have any.
    pub fn parts(mut self, reading: Reading) -> Result<Parts> {
        let mut named = Part::ALL.map(|part| self.named(Some(part), reading));
        if named[0][0].is_none() {
            named[0] = self.named(None, reading);
        }
        if named.iter().flatten().all(Option::is_none) && self.names.len() <= 2 {
            named[0] = [0, 1].map(|index| self.names.get(index).cloned());
        }
        let mut parts = Parts::default();
        for (part, [images, labels]) in parts.iter_mut().zip(named) {
            let Some(images) = images else { continue };
            let mut images = self.array(&images)?;
            let mut labels = labels.map(|labels| self.array(&labels)).transpose()?;
            // With no names to go by, as in `arr_0` and `arr_1`, the images are the larger.
            if let Some(labels) = &mut labels
                && labels.0.values.len() > images.0.values.len()
                && self.names.len() == 2
            {
                std::mem::swap(labels, &mut images);
            }
            let (images, images_place) = (images.0.into_images(&images.1)?, images.1);
            *part = Some(match labels {
                Some((labels, place)) => labels.label(&place, images, &images_place)?,
                None => images,
            });
        }
        if parts.iter().all(Option::is_none) {
            fail!(
                "{} holds {}, but gradrace looks for x_train and y_train, X and y, test_images and test_labels, or the like",
                self.path.display(),
                self.names.join(", ")
            );
        }
        Ok(parts)
    }
}
