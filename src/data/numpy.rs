//! NumPy's `.npy` arrays and `.npz` archives of them, such as Keras's `mnist.npz`.

use super::Images;
use super::array::{Array, Pixels, as_byte, checked_len, read_rest};
use super::input::explain;
use crate::error::{At, Result, fail};
use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar};
use std::fs::File;
use std::io::{BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use zip::ZipArchive;

/// NumPy's own limit. The parser would allocate whatever length a file claims.
const MAX_HEADER: u32 = 10_000;

pub fn read_npy(reader: impl Read) -> Result<Array, String> {
    let mut reader = BufReader::new(reader);
    let header = read_header(&mut reader)?;
    let shape: Vec<usize> = header.shape().iter().map(|&side| side as usize).collect();
    let len = checked_len(&shape)?;
    let DType::Plain(kind) = header.dtype() else {
        return Err("it holds records, not plain numbers".into());
    };
    if header.order() == Order::Fortran && shape.len() > 1 {
        return Err("it is in Fortran order; save numpy.ascontiguousarray of it".into());
    }
    let are_labels = len == shape[0];
    macro_rules! convert {
        ($number:ty) => {{
            let file = NpyFile::with_header(header, reader);
            let numbers = file.data::<$number>().map_err(|cause| cause.to_string())?;
            to_bytes(numbers.map(|number| number.map(|number| number as f64)), are_labels)?
        }};
    }
    let values = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Uint, 1) => read_rest(reader, len)?,
        (TypeChar::Int, 1) => convert!(i8),
        (TypeChar::Int, 2) => convert!(i16),
        (TypeChar::Int, 4) => convert!(i32),
        (TypeChar::Int, 8) => convert!(i64),
        (TypeChar::Float, 4) => convert!(f32),
        (TypeChar::Float, 8) => convert!(f64),
        _ => return Err(format!("it holds values of type {kind}; save them as uint8")),
    };
    Ok(Array { shape, values })
}

fn read_header(reader: &mut impl Read) -> Result<NpyHeader, String> {
    let mut start = [0; 12];
    reader.read_exact(&mut start).map_err(explain)?;
    let [.., version, _, a, b, c, d] = start;
    let length = u32::from_le_bytes(if version == 1 { [a, b, 0, 0] } else { [a, b, c, d] });
    if length > MAX_HEADER {
        return Err(format!("the file is damaged (its header claims {length} bytes)"));
    }
    NpyHeader::from_reader(Cursor::new(start).chain(reader)).map_err(explain)
}

fn to_bytes(
    numbers: impl Iterator<Item = std::io::Result<f64>>,
    are_labels: bool,
) -> Result<Vec<u8>, String> {
    let mut numbers = numbers.map(|number| number.map_err(explain));
    if are_labels {
        let label = |(number, row): (Result<f64, String>, usize)| {
            let label = number?;
            as_byte(label).ok_or_else(|| format!("row {row}: label {label} is not from 0 to 255"))
        };
        return numbers.zip(1..).map(label).collect();
    }
    let mut pixels = Pixels::default();
    numbers.try_for_each(|number| pixels.push(number?))?;
    Ok(pixels.finish())
}

pub struct Archive {
    zip: ZipArchive<BufReader<File>>,
    path: PathBuf,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let zip = ZipArchive::new(BufReader::new(File::open(path).at(path)?))
            .map_err(|cause| {
                format!("the archive is cut off or damaged ({cause}); download it again")
            })
            .at(path)?;
        let archive = Self { zip, path: path.to_owned() };
        if archive.arrays().is_empty() {
            fail!(
                "{} is a zip archive or a workbook with no NumPy arrays; unpack it, or save it as CSV",
                path.display()
            );
        }
        Ok(archive)
    }

    fn arrays(&self) -> Vec<String> {
        let names = self.zip.file_names().flatten();
        names.filter_map(|name| Some(name.strip_suffix(".npy")?.to_owned())).collect()
    }

    /// The array called `name`, in either case, and how to refer to it in an error.
    fn array(&mut self, name: &str) -> Result<Option<(Array, PathBuf)>> {
        let Some(name) = self.arrays().into_iter().find(|found| found.eq_ignore_ascii_case(name))
        else {
            return Ok(None);
        };
        let place = self.path.join(&name);
        let entry = self.zip.by_name(&format!("{name}.npy")).at(&place)?;
        Ok(Some((read_npy(entry).at(&place)?, place)))
    }

    /// The one array of an archive such as KMNIST's.
    pub fn only_array(mut self) -> Result<Array> {
        if let [name] = &self.arrays()[..]
            && let Some((array, _)) = self.array(name)?
        {
            return Ok(array);
        }
        fail!(
            "{} holds several arrays ({}) where one belongs",
            self.path.display(),
            self.arrays().join(", ")
        )
    }

    fn part(&mut self, part: &str) -> Result<Option<Images>> {
        let Some((images, images_place)) = self.array(&format!("x_{part}"))? else {
            return Ok(None);
        };
        let images = images.into_images(&images_place)?;
        match self.array(&format!("y_{part}"))? {
            Some((labels, place)) => labels.label(&place, images, &images_place).map(Some),
            None => Ok(Some(images)),
        }
    }

    /// The training and test images, under Keras's names.
    pub fn parts(mut self) -> Result<[Option<Images>; 2]> {
        match [self.part("train")?, self.part("test")?] {
            [None, None] => fail!(
                "{} holds {}, but gradrace looks for x_train, y_train, x_test and y_test",
                self.path.display(),
                self.arrays().join(", ")
            ),
            parts => Ok(parts),
        }
    }
}
