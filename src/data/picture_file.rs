//! A picture file as upright, opaque grey.

use super::quantile;
use image::imageops::{FilterType, resize, thumbnail};
use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageError, ImageFormat, ImageReader};
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use zune_jpeg::zune_core::options::DecoderOptions;

/// The formats that no table begins like: a header such as `P1,P2` would pass for a PNM picture.
const KNOWN: [ImageFormat; 6] = [
    ImageFormat::Png,
    ImageFormat::Jpeg,
    ImageFormat::Gif,
    ImageFormat::WebP,
    ImageFormat::Tiff,
    ImageFormat::Bmp,
];
const PNM_ENDINGS: [&str; 4] = ["pgm", "pbm", "ppm", "pnm"];
const ENDINGS: [&str; 9] = ["png", "jpg", "jpeg", "gif", "webp", "tif", "tiff", "bmp", "heic"];
/// Twice the largest phone cameras' default.
const MAX_PIXELS: u64 = 100_000_000;

/// By the file's contents, whatever its name. Only a PNM picture goes by its name.
pub fn is_picture(path: &Path) -> bool {
    // Looking into a pipe would use it up.
    if !path.is_file() {
        return false;
    }
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(32).read_to_end(&mut start));
    // iPhones' HEIC, which the image library does not know.
    start.get(4..8) == Some(b"ftyp")
        || is_named_as_pnm(path)
        || image::guess_format(&start).is_ok_and(|format| KNOWN.contains(&format))
}

/// Whether the file is meant as a picture, though it may be missing, empty or something else.
pub fn is_named_as_picture(path: &Path) -> bool {
    ends_in(path, &ENDINGS) || is_named_as_pnm(path)
}

pub fn is_named_as_pnm(path: &Path) -> bool {
    ends_in(path, &PNM_ENDINGS)
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// Height and width.
pub fn size_of(picture: &GrayImage) -> [usize; 2] {
    [picture.height() as usize, picture.width() as usize]
}

/// The whole of `picture` at this height and width.
pub fn resized(picture: &GrayImage, size: [usize; 2]) -> GrayImage {
    if size_of(picture) == size {
        return picture.clone();
    }
    let [height, width] = size.map(|side| side as u32);
    // Averaging boxes is much faster, as good when they are large, and exact on an enlarged image.
    let in_boxes = |own: u32, wanted: u32| own.is_multiple_of(wanted) || own > 4 * wanted;
    if in_boxes(picture.width(), width) && in_boxes(picture.height(), height) {
        thumbnail(picture, width, height)
    } else {
        resize(picture, width, height, FilterType::Triangle)
    }
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the picture is cut off or damaged ({})", cause.to_string().trim())
}

/// The image library fills in what a JPEG lacks with grey, and offers no way to hear of it.
fn require_whole_jpeg(bytes: &[u8]) -> Result<(), zune_jpeg::errors::DecodeErrors> {
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = zune_jpeg::JpegDecoder::new_with_options(
        Cursor::new(bytes),
        options.set_strict_mode(false),
    );
    // Cameras bend the rules in the headers, where it does no harm.
    decoder.decode_headers()?;
    decoder.set_options(options.set_strict_mode(true));
    decoder.decode().map(drop)
}

pub fn grey(path: &Path) -> Result<GrayImage, String> {
    let explain = |cause| match cause {
        ImageError::Unsupported(_) => {
            "gradrace reads pictures in PNG, JPEG, PGM, BMP, TIFF and WebP; save it as one of those"
                .to_owned()
        }
        cause => damaged(cause),
    };
    let reader = ImageReader::open(path)
        .and_then(ImageReader::with_guessed_format)
        .map_err(|cause| cause.to_string())?;
    let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder().map_err(explain)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        return Err(format!(
            "at {width}×{height} it is past the limit of {} megapixels",
            MAX_PIXELS / 1_000_000
        ));
    }
    if is_jpeg {
        let bytes = std::fs::read(path).map_err(|cause| cause.to_string())?;
        require_whole_jpeg(&bytes).map_err(damaged)?;
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let picture = DynamicImage::from_decoder(decoder).map_err(explain)?;
    let mut grey = DynamicImage::from(if picture.color().has_alpha() {
        opaque(picture)
    } else {
        picture.into_luma8()
    });
    grey.apply_orientation(orientation);
    Ok(grey.into_luma8())
}

/// Fills the clear parts with the paper's shade or, if there is only ink, with the opposite of that.
fn opaque(picture: DynamicImage) -> GrayImage {
    let picture = picture.into_luma_alpha8();
    let strongest = picture.pixels().map(|pixel| pixel[1]).max().unwrap_or(0);
    let solid: Vec<u8> =
        picture.pixels().filter(|pixel| pixel[1] > strongest / 2).map(|pixel| pixel[0]).collect();
    let [darkest, usual, lightest] =
        [0.001, 0.5, 0.999].map(|share| quantile(solid.iter().copied(), share));
    let covered = solid.len() as f64 / picture.pixels().len() as f64;
    let has_paper = covered > 0.7 || (covered > 0.2 && lightest - darkest > 100);
    let ground = match usual {
        paper if has_paper => u32::from(paper),
        0..128 => 255,
        _ => 0,
    };
    imageproc::map::map_pixels(&picture, |image::LumaA([shade, alpha])| {
        let (shade, alpha) = (u32::from(shade), u32::from(alpha));
        image::Luma([((shade * alpha + ground * (255 - alpha) + 127) / 255) as u8])
    })
}
