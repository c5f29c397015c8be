//! Data sets: the embedded MNIST, readers for other files, the split, and what images are like.

mod archive;
mod array;
mod augment;

mod class_folders;

mod contents;
mod discover;
mod embedded;
mod form;
mod idx;
mod images;
mod input;
mod measures;
mod numpy;
mod overlap;
pub(crate) mod picture_file;
mod pixels;
mod profile;
mod reader;
mod source;
mod split;
mod table;
mod turn;

pub(crate) use augment::augment;
pub use contents::{Contents, EmptyRow, Part, Reading};
pub use embedded::{mnist_sample, mnist_test};
pub use form::{Form, Strokes};
pub(crate) use images::chance_accuracy;
pub use images::{Classes, Images, MAX_IMAGES, MAX_PIXELS, Normalization};
pub use measures::Levels;
pub(crate) use measures::{Body, Silhouette, extremes, quantile};
pub use pixels::PixelScale;
pub use profile::{Preparation, Profile};
pub use reader::Reader;
pub use source::Source;
pub use split::{Data, Split};
pub use table::LabelColumn;
pub(crate) use turn::{Turn, plain_difference};
