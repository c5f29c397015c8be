//! A data set ready for training, and its seeded split.

use super::{Classes, Images, Normalization, Part, Preparation, Profile};
use crate::error::{Result, fail, refuse};
use crate::random::{Random, Stream};

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use xxhash_rust::xxh3::Xxh3;

/// Labelled images with their encoding. Clones share the pixels.
#[derive(Clone, Debug)]
pub struct Data {
    /// The training file's images, then any of the set's own for validation, then the test file's.
    pub images: Arc<Images>,
    /// The images of the training file, with any that will be held out.
    pub train_count: usize,
    /// The images that the set itself puts aside for validation.
    pub own_val_count: usize,
    /// What pixels are standardised by.
    pub normalization: Normalization,
    /// The labels of the training images.
    pub classes: Classes,
    /// The classes' names, or none if they have only numbers.
    pub names: Arc<[String]>,
    /// What the readers did that the files' owner may not expect.
    pub notes: Arc<[String]>,
    /// What a reader of the scores should know about the validation and test images.
    pub doubts: Arc<[String]>,
    pub(super) preparation: Preparation,
    hash: Arc<OnceLock<String>>,
    profile: Arc<OnceLock<Arc<Profile>>>,
}

/// The three parts of a run's images, as rising rows of [`Data::images`].
pub struct Split {
    /// To learn from.
    pub train: Vec<usize>,
    /// To choose on.
    pub validation: Vec<usize>,
    /// To score on.
    pub test: Vec<usize>,
}

impl Data {
    /// Takes the classes and the normalisation from `train` alone.
    ///
    /// # Errors
    /// If `train` has one class, or `test` has another size or other labels.
    pub fn new(train: Images, test: Option<Images>) -> Result<Self> {
        Self::with_validation(train, None, test)
    }

    /// As [`new`](Self::new), for a set that has its own images for validation.
    pub fn with_validation(
        mut train: Images,
        validation: Option<Images>,
        test: Option<Images>,
    ) -> Result<Self> {
        let (train_count, classes) = (train.count(), Classes::of(&train.labels));
        if classes.count() < 2 {
            fail!("every training image has label {}; training needs two classes", classes.first);
        }
        let normalization = Normalization::of(&train.pixels);
        let own_val_count = validation.as_ref().map_or(0, Images::count);
        for (part, images) in [(Part::Validation, validation), (Part::Test, test)] {
            let Some(Images { size, pixels, labels }) = images else { continue };
            let ([height, width], found) = (train.size, Classes::of(&labels));
            if size != train.size {
                fail!(
                    "the training images are {width}×{height}, but the {part} images are {}×{}",
                    size[1],
                    size[0]
                );
            }
            if !classes.contains(found) {
                fail!("the training labels run from {classes}, but the {part} labels from {found}");
            }
            if train.pixels.try_reserve_exact(pixels.len()).is_err() {
                fail!("there is not enough memory for the images");
            }
            train.pixels.extend(pixels);
            train.labels.extend(labels);
        }
        let data = Self::for_model(Arc::new(train), normalization, classes);
        Ok(Self { train_count, own_val_count, ..data })
    }

    /// Test images alone, encoded as a trained model expects them.
    pub fn for_model(images: Arc<Images>, normalization: Normalization, classes: Classes) -> Self {
        let (train_count, own_val_count, names, notes, doubts, preparation, hash, profile) =
            Default::default();
        Self {
            images,
            train_count,
            own_val_count,
            normalization,
            classes,
            names,
            notes,
            doubts,
            preparation,
            hash,
            profile,
        }
    }

    /// Where the set's own `part` lies in [`images`](Self::images).
    pub fn rows(&self, part: Part) -> Range<usize> {
        let ends =
            [0, self.train_count, self.train_count + self.own_val_count, self.images.count()];
        ends[part as usize]..ends[part as usize + 1]
    }

    /// The same images, standardised in another way.
    pub fn normalized(&self, normalization: Normalization) -> Self {
        Self { normalization, ..self.clone() }
    }

    /// The number of test images.
    pub fn test_count(&self) -> usize {
        self.rows(Part::Test).len()
    }

    /// What the training images are like.
    pub fn profile(&self) -> Arc<Profile> {
        let measured = || Profile {
            preparation: self.preparation,
            ..Profile::of(&self.images, self.train_count)
        };
        self.profile.get_or_init(|| measured().into()).clone()
    }

    /// The network output that is right for image `row`.
    pub fn class_of(&self, row: usize) -> usize {
        usize::from(self.images.labels[row] - self.classes.first)
    }

    /// Names the contents, whatever kind of file they came from.
    pub fn hash(&self) -> &str {
        self.hash.get_or_init(|| {
            let mut hasher = Xxh3::new();
            for number in [self.images.size[0], self.images.size[1], self.train_count] {
                hasher.update(&(number as u64).to_le_bytes());
            }
            if self.own_val_count > 0 {
                hasher.update(&(self.own_val_count as u64).to_le_bytes());
            }
            hasher.update(&self.images.pixels);
            hasher.update(&self.images.labels);
            format!("{:032x}", hasher.digest128())
        })
    }

    /// The set's own validation images, or else a sixth of the training images and at most 10,000.
    pub fn default_val_size(&self) -> usize {
        if self.own_val_count > 0 { self.own_val_count } else { (self.train_count / 6).min(10_000) }
    }

    /// How many of `val_size` validation images come out of the training file. Asking for as many
    /// as the set has of its own takes those.
    fn held_out(&self, val_size: usize) -> usize {
        if val_size == self.own_val_count { 0 } else { val_size }
    }

    /// The numbers of training, validation and test images in a [`split`](Self::split).
    pub fn counts(&self, val_size: usize) -> [usize; 3] {
        [self.train_count.saturating_sub(self.held_out(val_size)), val_size, self.test_count()]
    }

    /// Fails if holding out `val_size` images leaves none to train on.
    pub fn require_room_for(&self, val_size: usize) -> Result<()> {
        if self.held_out(val_size) >= self.train_count {
            refuse!(val_size: "{val_size} leaves none of the {} images to train on; try {}",
                self.train_count,
                self.default_val_size()
            );
        }
        Ok(())
    }

    /// Holds `val_size` random training images out, or takes the set's own for validation. Each part keeps the file's order.
    pub fn split(&self, val_size: usize, seed: u64) -> Result<Split> {
        self.require_room_for(val_size)?;
        let mut validation: Vec<usize> = (0..self.train_count).collect();
        Random::new(seed, Stream::Split).shuffle(&mut validation);
        let mut train = validation.split_off(self.held_out(val_size));
        if val_size == self.own_val_count {
            validation.extend(self.rows(Part::Validation));
        }
        train.sort_unstable();
        validation.sort_unstable();
        Ok(Split { train, validation, test: self.rows(Part::Test).collect() })
    }
}
