//! Input is brought to the form of a model's own training images, or refused if it is nothing like them.

use crate::random::{Random, Stream};
use crate::support::{MNIST, Scratch, csv, mnist, rows, shaded, sideways};
use gradrace::data::{Form, Images, Normalization, Profile};
use image::imageops::{FilterType, crop_imm, invert, resize};
use serde_json::Value;

/// Two classes of whole scenes with no plain ground, a little like X-rays: a bright band on a slope.
fn scenes(count: usize, seed: u64) -> Images {
    let (mut random, mut pixels) = (Random::new(seed, Stream::Split), Vec::new());
    let labels: Vec<u8> = (0..count).map(|index| (index % 2) as u8).collect();
    for &label in &labels {
        let (base, band) =
            (random.uniform(40.0, 90.0), 9.0 + 8.0 * f64::from(label) + random.normal());
        pixels.extend((0..784).map(|at| {
            let (x, y) = (f64::from(at % 28), f64::from(at / 28));
            (base + 3.0 * y + 70.0 * (-(x - band).powi(2) / 60.0).exp() + 3.0 * random.normal())
                as u8
        }));
    }
    Images { size: [28, 28], pixels, labels }
}

/// Shaded things that reach from edge to edge on black, as Fashion-MNIST's do.
fn garments(count: usize, seed: u64) -> Images {
    let (mut random, mut pixels) = (Random::new(seed, Stream::Split), Vec::new());
    let labels: Vec<u8> = (0..count).map(|index| (index % 2) as u8).collect();
    for &label in &labels {
        let half = 5 + random.below(3);
        pixels.extend((0..784usize).map(|at| {
            let (along, across) = if label == 0 { (at / 28, at % 28) } else { (at % 28, at / 28) };
            if (14 - half..14 + half).contains(&across) {
                (90 + 5 * along + random.below(30)) as u8
            } else {
                0
            }
        }));
    }
    Images { size: [28, 28], pixels, labels }
}

fn bare_rows(images: &Images) -> String {
    csv(&rows(images).into_iter().map(|row| row[1..].to_vec()).collect::<Vec<_>>())
}

/// Saves each image, after `change`, and gives the files' names.
fn pictures(
    scratch: &Scratch,
    images: &Images,
    change: impl Fn(image::GrayImage) -> image::GrayImage,
) -> String {
    let save = |index: usize| {
        change(images.picture(index)).save(scratch.path(&format!("{index}.png"))).unwrap();
        format!("{index}.png ")
    };
    (0..images.count()).map(save).collect()
}

fn answers(scratch: &Scratch, words: &str) -> Vec<[Value; 2]> {
    let lines = scratch.ok(&format!("predict {words} --json")).json();
    lines.iter().map(|line| [line["label"].clone(), line["probability"].clone()]).collect()
}

fn right(answers: &[[Value; 2]], images: &Images) -> usize {
    answers.iter().zip(&images.labels).filter(|([found, _], label)| found == *label).count()
}

fn trained_on(images: &Images) -> Scratch {
    let scratch = Scratch::new();
    scratch.write_idx("set/train", images);
    scratch.ok("train --data set --epochs 12 --batch-size 32 --out run");
    scratch
}

/// A digit as large dark ink on white.
fn on_paper(digit: image::GrayImage) -> image::GrayImage {
    let mut large = resize(&digit, 150, 150, FilterType::Triangle);
    invert(&mut large);
    large
}

#[test]
fn mnists_form_is_measured_as_it_is_defined_and_its_test_images_fit() {
    let profile = MNIST.profile();
    let (form, wanted) = (profile.form.unwrap(), Form::MNIST);
    assert_eq!(Form { strokes: None, ..form }, Form { strokes: None, ..wanted });
    assert_eq!(form.strokes.unwrap().width, wanted.strokes.unwrap().width);
    let test = mnist(60_000..70_000);
    for count in [20, 300, 60_000] {
        let profile = Profile::of(&MNIST.images, count);
        assert!(
            test.pixels.chunks(784).all(|image| profile.misfit(image, test.size).is_none()),
            "{count}"
        );
        for class in 0..10 {
            let own = test.select((0..1000).filter(|&row| test.labels[row] == class));
            assert_eq!(profile.misfit_of_set(&own), None, "class {class} against {count}");
        }
    }
}

#[test]
fn the_same_pixels_give_the_same_answer_as_a_picture_and_as_a_row() {
    let (digits, test) = (mnist(0..600), mnist(60_000..60_012));
    let sets = [
        [&digits, &test].map(|images| shaded(images, |pixel| !pixel)),
        [&digits, &test].map(|images| shaded(images, |pixel| pixel / 16)),
        [scenes(200, 0), scenes(12, 1)],
        [garments(200, 0), garments(12, 1)],
    ];
    for (index, [train, test]) in sets.iter().enumerate() {
        let scratch = trained_on(train);
        scratch.write("rows.csv", bare_rows(test));
        let wanted = answers(&scratch, "run rows.csv --as-is");
        assert!(right(&wanted, test) >= 9, "set {index}");
        assert_eq!(answers(&scratch, "run rows.csv"), wanted, "set {index}");
        for side in [28, 84] {
            let files =
                pictures(&scratch, test, |own| resize(&own, side, side, FilterType::Nearest));
            assert_eq!(answers(&scratch, &format!("run {files}")), wanted, "set {index} at {side}");
        }
    }
}

#[test]
fn a_photo_is_brought_to_the_form_of_the_training_images() {
    let (digits, test) = (mnist(0..1500), mnist(60_000..60_020));
    let tiny = |index: usize| {
        let cropped = crop_imm(&digits.picture(index), 3, 3, 22, 22).to_image();
        resize(&cropped, 8, 8, FilterType::Triangle).into_raw().into_iter().map(|pixel| pixel / 15)
    };
    let tiny =
        Images { size: [8, 8], pixels: (0..1500).flat_map(tiny).collect(), ..digits.clone() };
    for train in [shaded(&digits, |pixel| !pixel), shaded(&digits, |pixel| 90 + pixel / 3), tiny] {
        let scratch = trained_on(&train);
        let files = pictures(&scratch, &test, on_paper);
        assert!(
            right(&answers(&scratch, &format!("run {files}")), &test) >= 16,
            "{:?}",
            train.size
        );
    }
    let (scratch, test) = (trained_on(&garments(200, 0)), garments(6, 1));
    let files = pictures(&scratch, &test, |own| {
        let mut sheet = image::GrayImage::from_pixel(300, 220, [255].into());
        image::imageops::replace(&mut sheet, &on_paper(own), 110, 20);
        sheet
    });
    assert_eq!(right(&answers(&scratch, &format!("run {files}")), &test), 6);
}

#[test]
fn a_model_that_records_nothing_gets_the_form_that_its_mean_and_deviation_imply() {
    let digits = mnist(0..300);
    let levels = |images: &Images| {
        let form = Profile::implied_by(Normalization::of(&images.pixels)).form;
        form.map(|form| (form.levels.ground, form.levels.ink, form.strokes.is_some()))
    };
    assert_eq!(levels(&digits), Some((0, 255, true)));
    assert_eq!(levels(&shaded(&digits, |pixel| !pixel)), Some((255, 0, true)));
    assert_eq!(levels(&shaded(&digits, |pixel| pixel / 16)), Some((0, 15, true)));
    assert_eq!(levels(&scenes(50, 0)), None);
}

#[test]
fn rows_in_other_shades_are_read_as_their_pictures_are() {
    let (scratch, test) = (trained_on(&mnist(0..600)), mnist(60_000..60_012));
    scratch.write("plain.csv", bare_rows(&test));
    let labels =
        |answers: Vec<[Value; 2]>| answers.into_iter().map(|[label, _]| label).collect::<Vec<_>>();
    let wanted = labels(answers(&scratch, "run plain.csv"));
    for change in [|pixel: u8| 90 + pixel / 3, |pixel: u8| !pixel, |pixel: u8| pixel / 16] {
        let changed = shaded(&test, change);
        scratch.write("rows.csv", bare_rows(&changed));
        let found = answers(&scratch, "run rows.csv");
        assert_eq!(
            found,
            answers(&scratch, &format!("run {}", pictures(&scratch, &changed, |own| own)))
        );
        assert_eq!(labels(found), wanted);
    }
}

#[test]
fn images_of_another_kind_are_refused_everywhere() {
    let (digits, test, mut random) =
        (mnist(0..600), mnist(60_000..60_200), Random::new(0, Stream::Split));
    let scratch = trained_on(&digits);
    let others = [
        (shaded(&test, |_| random.below(256) as u8), true),
        (scenes(40, 0), true),
        (garments(40, 0), true),
        (sideways(&test), true),
        (shaded(&test, |_| 0), true),
        // `predict` can bring these to the right form, but a score must be of the pixels as they are.
        (shaded(&test, |pixel| !pixel), false),
        (shaded(&test, |pixel| pixel / 16), false),
        (Images { labels: mnist(0..200).labels, ..test.clone() }, false),
    ];
    for (images, is_unreadable) in others {
        scratch.write_idx("other/test", &images);
        scratch.fails("eval run --data other", 1, "--as-is");
        scratch.ok("eval run --data other --as-is");
        scratch.fails(
            "train --data set --test-data other",
            1,
            "do not look like the training images",
        );
        let outcome = scratch.run("predict run other");
        assert_eq!(
            (outcome.code == Some(1), outcome.stdout.is_empty()),
            (is_unreadable, is_unreadable)
        );
    }
    scratch.fails(
        "compare --data set --test-data other",
        1,
        "do not look like the training images",
    );

    let mut mixed = mnist(60_000..60_003);
    mixed.pixels[784..2 * 784].copy_from_slice(&garments(1, 0).pixels);
    scratch.write("mixed.csv", bare_rows(&mixed));
    let outcome = scratch.run("predict run mixed.csv --csv");
    assert_eq!((outcome.code, &*outcome.stdout), (Some(1), "ImageId,Label\n1,7\n3,1\n"));

    let scratch = trained_on(&scenes(200, 0));
    for change in [|own| own, on_paper] {
        scratch.fails(
            &format!("predict run {}", pictures(&scratch, &mnist(0..1), change)),
            1,
            "does not look like",
        );
    }
}

#[test]
fn a_test_set_that_is_largely_the_training_set_is_refused() {
    let scratch = Scratch::new();
    scratch.write("train.csv", csv(&rows(&mnist(0..200))));
    let train = |test: std::ops::Range<usize>| {
        scratch.write_idx("other/test", &MNIST.images.select(test.rev()));
        scratch.run("train --data train.csv --test-data other --epochs 1")
    };
    for (test, code, words) in [
        (0..200, 1, "200 of the 200 test images"),
        (140..240, 1, "60 of the 100"),
        (190..290, 0, "flatters"),
    ] {
        let outcome = train(test);
        assert!(outcome.code == Some(code) && outcome.stderr.contains(words), "{}", outcome.stderr);
    }
    assert!(!train(199..300).stderr.contains("are training images"));
    scratch.fails("compare --test-data train.csv", 1, "200 of the 200 test images");
}
