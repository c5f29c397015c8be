//! `gradrace predict` on pictures, made here from MNIST's test digits.

use crate::random::{Random, Stream};
use crate::support::{MNIST, Scratch, fixture};
use gradrace::picture;
use image::imageops::{FilterType, invert, replace, resize, rotate270};
use image::{DynamicImage, GrayImage, ImageEncoder, Luma, Rgba, RgbaImage};
use std::path::Path;

const DIGITS: usize = 20;

fn model() -> String {
    format!("'{}'", fixture("after-3-adadelta.safetensors").display())
}

fn seen(path: &Path) -> Vec<u8> {
    MNIST.profile().prepare_picture(&picture::read(path).unwrap(), [28, 28]).unwrap().0.into_raw()
}

/// A test digit drawn large, thin and off centre on a 480×360 sheet. `paint` gets the ink from 0 to 1.
fn drawing(digit: usize, mut paint: impl FnMut(u32, u32, f64) -> [u8; 4]) -> DynamicImage {
    let large = resize(&MNIST.images.picture(60_000 + digit), 280, 280, FilterType::CatmullRom);
    let ink = |x: u32, y: u32| {
        large
            .get_pixel_checked(x.wrapping_sub(140), y.wrapping_sub(20))
            .map_or(0.0, |&Luma([ink])| ((f64::from(ink) - 120.0) / 40.0).clamp(0.0, 1.0))
    };
    RgbaImage::from_fn(480, 360, |x, y| Rgba(paint(x, y, ink(x, y)))).into()
}

fn grey(shade: f64) -> [u8; 4] {
    [shade as u8, shade as u8, shade as u8, 255]
}

#[test]
fn digits_are_read_on_any_kind_of_paper() {
    let scratch = Scratch::new();
    let mut noise = Random::new(0, Stream::Split);
    let ruled = |x: u32, y: u32| (y + x / 25) % 40 < 2 || (x + 400 - y / 25) % 40 < 2;
    type Paint<'a> = &'a mut dyn FnMut(u32, u32, f64) -> [u8; 4];
    let papers: [(&str, Paint); 8] = [
        ("white", &mut |_, _, ink| grey(255.0 * (1.0 - ink))),
        ("chalk", &mut |_, _, ink| grey(50.0 + 170.0 * ink)),
        ("black-on-clear", &mut |_, _, ink| [0, 0, 0, (255.0 * ink) as u8]),
        ("white-on-clear", &mut |_, _, ink| [255, 255, 255, (255.0 * ink) as u8]),
        ("dim", &mut |x, _, ink| {
            grey((85.0 + f64::from(x) / 16.0) * (1.0 - 0.5 * ink) + 4.0 * noise.normal())
        }),
        ("shadow", &mut |x, y, ink| {
            grey(if x + y > 450 { 110.0 } else { 220.0 } * (1.0 - 0.6 * ink))
        }),
        ("squared", &mut |x, y, ink| {
            grey(230.0 * (1.0 - 0.7 * ink.max(if ruled(x, y) { 0.8 } else { 0.0 })))
        }),
        ("table-edge", &mut |x, y, ink| {
            grey(if x < 30 || y > 340 { 30.0 } else { 210.0 * (1.0 - 0.8 * ink) })
        }),
    ];
    for (paper, paint) in papers {
        let names: Vec<String> = (0..DIGITS).map(|digit| format!("{paper}{digit}.png")).collect();
        names.iter().enumerate().for_each(|(digit, name)| {
            drawing(digit, &mut *paint).save(scratch.path(name)).unwrap()
        });
        let lines = scratch.ok(&format!("predict {} {} --json", model(), names.join(" "))).json();
        let right = lines
            .iter()
            .zip(&MNIST.images.labels[60_000..])
            .filter(|(line, label)| line["label"] == **label)
            .count();
        // The model itself misses one of these twenty.
        assert!(right >= DIGITS - 2, "{paper}: {right} of {DIGITS}");
    }
}

#[test]
fn a_drawing_gets_mnists_size_position_and_stroke() {
    let scratch = Scratch::new();
    let hairline = |x: u32, y: u32| {
        (y == 40 && (50..200).contains(&x)) || ((40..300).contains(&y) && x == 220 - y / 2)
    };
    GrayImage::from_fn(500, 400, |x, y| Luma([if hairline(x, y) { 0 } else { 255 }]))
        .save(scratch.path("seven.png"))
        .unwrap();
    let pixels = seen(&scratch.path("seven.png"));
    let mass: f64 = pixels.iter().map(|&pixel| f64::from(pixel)).sum();
    let centre = |place: fn(usize) -> usize| {
        (0..784).map(|at| place(at) as f64 * f64::from(pixels[at])).sum::<f64>() / mass
    };
    assert!(
        (centre(|at| at % 28) - 14.0).abs() <= 0.5 && (centre(|at| at / 28) - 14.0).abs() <= 0.5
    );
    assert_eq!(pixels.chunks(28).filter(|row| row.iter().any(|&pixel| pixel > 0)).count(), 20);
    assert!((50.0..120.0).contains(&(mass / 255.0)), "{mass}");
}

#[test]
fn a_picture_cropped_to_its_strokes_is_read_as_it_is_with_a_margin() {
    let scratch = Scratch::new();
    let ring = |margin: u32| {
        let radius = |x: u32, y: u32| {
            (f64::from(x) - f64::from(margin) - 99.5).hypot(f64::from(y) - f64::from(margin) - 99.5)
        };
        GrayImage::from_fn(200 + 2 * margin, 200 + 2 * margin, |x, y| {
            Luma([if (60.0..100.0).contains(&radius(x, y)) { 30 } else { 220 }])
        })
        .save(scratch.path("ring.png"))
        .unwrap();
        seen(&scratch.path("ring.png"))
    };
    let difference: u32 =
        ring(0).into_iter().zip(ring(100)).map(|(a, b)| u32::from(a.abs_diff(b))).sum();
    assert!(difference < 784 * 2, "{difference}");
}

#[test]
fn an_image_in_mnists_form_passes_unchanged() {
    let scratch = Scratch::new();
    let path = scratch.path("digit.png");
    for index in 60_000..70_000 {
        MNIST.images.picture(index).save(&path).unwrap();
        assert!(seen(&path) == MNIST.images.image(index), "image {index}");
    }
    scratch.ok(&format!("predict {} digit.png digit.png --preview .", model()));
    for name in ["digit-2.png", "digit-3.png"] {
        assert_eq!(
            image::open(scratch.path(name)).unwrap().into_bytes(),
            MNIST.images.image(69_999)
        );
    }
}

#[test]
fn a_photo_is_turned_as_its_exif_says() {
    let scratch = Scratch::new();
    let sideways = rotate270(&drawing(0, |_, _, ink| grey(255.0 * (1.0 - ink))).into_luma8());
    let mut jpeg = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut jpeg);
    // A TIFF header and one entry: orientation 6, a quarter turn clockwise.
    encoder
        .set_exif_metadata(
            b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0".into(),
        )
        .unwrap();
    encoder.encode_image(&sideways).unwrap();
    scratch.write("photo.png", jpeg);
    assert!(
        scratch.ok(&format!("predict {} photo.png", model())).stdout.starts_with("photo.png: 7 (")
    );
}

#[test]
fn blank_and_broken_pictures_are_refused_and_the_rest_are_read() {
    let (scratch, mut noise) = (Scratch::new(), Random::new(0, Stream::Split));
    drawing(0, |_, _, ink| grey(255.0 * ink)).save(scratch.path("seven.png")).unwrap();
    drawing(0, |x, _, _| grey(90.0 + f64::from(x) / 8.0 + 5.0 * noise.normal()))
        .save(scratch.path("paper.png"))
        .unwrap();
    drawing(0, |_, y, _| grey(if y % 40 < 2 { 120.0 } else { 240.0 }))
        .save(scratch.path("ruled.png"))
        .unwrap();
    drawing(0, |_, _, _| [0; 4]).save(scratch.path("clear.png")).unwrap();
    GrayImage::new(28, 28).save(scratch.path("black.png")).unwrap();
    GrayImage::new(1, 3000).save(scratch.path("sliver.png")).unwrap();
    scratch.write("cut.png", &scratch.bytes("seven.png")[..300]);
    scratch.write("page.jpg", "<html>");
    let outcome = scratch.run(&format!("predict {} paper.png ruled.png clear.png black.png sliver.png cut.png page.jpg gone.png seven.png", model()));
    assert_eq!(
        (
            outcome.code,
            outcome.stderr.matches("is blank").count(),
            outcome.stderr.matches("error: ").count()
        ),
        (Some(1), 5, 8),
        "{}",
        outcome.stderr
    );
    assert!(outcome.stdout.starts_with("seven.png: 7"));
}

#[test]
fn a_jpeg_that_is_cut_off_anywhere_is_refused() {
    let scratch = Scratch::new();
    drawing(0, |_, _, ink| grey(255.0 * (1.0 - ink)))
        .into_rgb8()
        .save(scratch.path("whole.jpg"))
        .unwrap();
    let whole = scratch.bytes("whole.jpg");
    for percent in [5, 30, 60, 90, 99] {
        let start = &whole[..whole.len() * percent / 100];
        // Some programs close a file that they could not finish, and some fill it with zeros.
        for ending in [&[][..], b"\xff\xd9", &vec![0; whole.len() - start.len()]] {
            let error =
                picture::read(&scratch.write("cut.jpg", [start, ending].concat())).unwrap_err();
            assert!(error.to_string().contains("cut off"), "{percent}%: {error}");
        }
    }
    // Phones put videos and depth maps after the picture.
    assert!(picture::read(&scratch.write("more.jpg", [&whole[..], b"more"].concat())).is_ok());
}

#[test]
fn several_characters_are_not_read_as_one() {
    let scratch = Scratch::new();
    for (digits, step) in [
        (&[1, 3, 4, 0][..], [80, 0]),
        (&[1, 3, 4], [60, 0]),
        (&[2, 5], [50, 0]),
        (&[0, 1], [200, 10]),
        (&[3, 4], [0, 110]),
    ] {
        let mut sheet = GrayImage::new(400, 260);
        for (place, digit) in (0..).zip(digits) {
            let mut layer = GrayImage::new(400, 260);
            let large =
                resize(&MNIST.images.picture(60_000 + digit), 112, 112, FilterType::Triangle);
            replace(&mut layer, &large, 20 + place * step[0], 20 + place * step[1]);
            sheet.iter_mut().zip(layer.iter()).for_each(|(own, &more)| *own = more.max(*own));
        }
        invert(&mut sheet);
        sheet.save(scratch.path("number.png")).unwrap();
        scratch.fails(&format!("predict {} number.png", model()), 1, "several characters");
    }
}

#[test]
fn a_character_in_two_strokes_is_one() {
    let scratch = Scratch::new();
    // A 4 whose hook stops short of its stem.
    let bars = [(100..112, 60..180), (100..195, 168..180), (203..215, 60..260)];
    let is_ink = |x, y| bars.iter().any(|(across, down)| across.contains(&x) && down.contains(&y));
    GrayImage::from_fn(320, 320, |x, y| Luma([if is_ink(x, y) { 20 } else { 235 }]))
        .save(scratch.path("four.png"))
        .unwrap();
    assert!(scratch.ok(&format!("predict {} four.png", model())).stdout.starts_with("four.png: 4"));
}
