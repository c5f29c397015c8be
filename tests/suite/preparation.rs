//! Input is prepared as a model's training files were, and changed only for a plain cause.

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
fn mnists_form_is_measured_as_it_is_defined() {
    let profile = MNIST.profile();
    let (form, wanted) = (profile.form.unwrap(), Form::MNIST);
    assert_eq!(Form { strokes: None, ..form }, Form { strokes: None, ..wanted });
    assert_eq!(form.strokes.unwrap().width, wanted.strokes.unwrap().width);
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
fn a_labelled_set_is_scored_as_it_is_with_a_word_if_it_is_inverted_or_sideways() {
    let (scratch, test) = (trained_on(&mnist(0..600)), mnist(60_000..60_200));
    for (images, word) in [
        (sideways(&test), "sideways"),
        (shaded(&test, |pixel| !pixel), "inverted"),
        (shaded(&test, |pixel| pixel / 16), ""),
        (scenes(40, 0), ""),
        (garments(40, 0), ""),
    ] {
        scratch.write_idx("other/test", &images);
        let scored = scratch.ok("eval run --data other --json").json().remove(0);
        let trained =
            scratch.ok("train --data set --test-data other --epochs 12 --batch-size 32 --json");
        assert_eq!(scored["accuracy"], trained.json()[11]["test_accuracy"]);
        let compared = scratch
            .ok("compare --data set --test-data other --epochs 1 --seeds 1 --optim sgd")
            .stdout;
        for said in [scored["warning"].to_string(), trained.stderr, compared] {
            assert!(
                said.contains(word) && said.contains("seem to be") != word.is_empty(),
                "{word}: {said}"
            );
        }
    }
    scratch.write_idx("other/test", &shaded(&test, |_| 0));
    scratch.fails("predict run other", 1, "blank");
}

/// Saves `images` in a folder for each class, each at the size that `side` gives it.
fn class_folders(
    scratch: &Scratch,
    folder: &str,
    images: &Images,
    ending: &str,
    side: &dyn Fn(usize) -> [u32; 2],
) -> String {
    let save = |index: usize| {
        let (name, [width, height]) =
            (format!("{folder}/{}/{index}.{ending}", images.labels[index]), side(index));
        std::fs::create_dir_all(scratch.path(&name).parent().unwrap()).unwrap();
        resize(&images.picture(index), width, height, FilterType::Triangle)
            .save(scratch.path(&name))
            .unwrap();
        name + " "
    };
    (0..images.count()).map(save).collect()
}

#[test]
fn one_file_gets_one_answer_from_training_eval_and_predict() {
    let (digits, test) = (mnist(0..300), mnist(60_000..60_040));
    let mut random = Random::new(0, Stream::Split);
    let noisy = shaded(&digits, |pixel| (f64::from(pixel) + 40.0 * random.normal()) as u8);
    let shifted =
        Images { pixels: [&test.pixels[3 * 28..], &[0; 3 * 28]].concat(), ..test.clone() };
    let kinds = [
        [digits.clone(), test.clone()],
        [noisy, test.clone()],
        [digits.clone(), shifted],
        [&digits, &test].map(|images| shaded(images, |pixel| !pixel)),
        [&digits, &test].map(|images| shaded(images, |pixel| pixel / 16)),
        [scenes(100, 0), scenes(40, 1)],
        [garments(100, 0), garments(40, 1)],
    ];
    let same: &dyn Fn(usize) -> [u32; 2] = &|_| [28, 28];
    let mixed: &dyn Fn(usize) -> [u32; 2] =
        &|index| [30 + index as u32 * 37 % 50, 30 + index as u32 * 11 % 50];
    let endings = ["png", "pgm", "bmp", "tiff", "webp"].into_iter().cycle();
    let cases = kinds
        .iter()
        .flat_map(|kind| [[same, same], [mixed, mixed], [same, mixed]].map(|sizes| (kind, sizes)));
    for (number, (([train, test], [train_size, test_size]), ending)) in
        cases.zip(endings).enumerate()
    {
        let scratch = Scratch::new();
        class_folders(&scratch, ["set/train", "set"][number % 2], train, ending, train_size);
        let files = class_folders(&scratch, "set/test", test, ending, test_size);
        let logged = scratch
            .ok("train --data set --epochs 3 --batch-size 20 --out run --json")
            .json()
            .remove(2);
        let scored = scratch.ok("eval run --data set/test --json").json().remove(0);
        assert_eq!(
            [&scored["loss"], &scored["accuracy"]],
            [&logged["test_loss"], &logged["test_accuracy"]],
            "case {number}"
        );

        let found = answers(&scratch, &format!("run {files}"));
        let mut confusion = vec![
            vec![0; scored["labels"].as_array().unwrap().len()];
            scored["labels"].as_array().unwrap().len()
        ];
        for ([answer, _], &label) in found.iter().zip(&test.labels) {
            confusion[usize::from(label)][answer.as_u64().unwrap() as usize] += 1;
        }
        assert_eq!(scored["confusion"], serde_json::json!(confusion), "case {number}");
        if number % 3 == 0 {
            scratch.write("rows.csv", bare_rows(test));
            assert_eq!(answers(&scratch, "run rows.csv"), found, "case {number}");
        }
    }
}

#[test]
fn class_folders_one_level_down_are_not_taken_for_one_class() {
    let scratch = Scratch::new();
    class_folders(&scratch, "nested/all", &mnist(0..60), "png", &|_| [28, 28]);
    class_folders(&scratch, "nested", &mnist(60..61), "png", &|_| [28, 28]);
    scratch.fails("train --data nested", 1, "nested/all has 10 folders");
    scratch.ok("train --data nested/all --epochs 1");
}

/// The rows of `images` as a table, with `label` and `pixel` for their cells.
fn table(images: &Images, label: impl Fn(u8) -> String, pixel: impl Fn(u8) -> f64) -> String {
    let row = |(image, own): (&[u8], &u8)| {
        image.iter().map(|&own| format!("{:.4},", pixel(own))).collect::<String>()
            + &label(*own)
            + "\n"
    };
    let header = (0..784).map(|at| format!("p{at},")).collect::<String>() + "glyph\n";
    header + &images.each().zip(&images.labels).map(row).collect::<String>()
}

#[test]
fn words_as_labels_and_any_one_scale_give_the_run_of_plain_numbers() {
    let (scratch, train) = (Scratch::new(), mnist(0..120));
    let dim = shaded(&mnist(60_000..60_020), |pixel| 20 + pixel / 2);
    let mut seen = Vec::new();
    let scales: [fn(u8) -> f64; 4] = [
        |own| own.into(),
        |own| (f64::from(own) - 33.0) / 70.0,
        |own| f64::from(own) - 128.0,
        |own| f64::from(own) * 257.0,
    ];
    for (number, scale) in scales.into_iter().enumerate() {
        let name = |label: u8| format!("kind {label}");
        scratch.write("set/train.csv", table(&train, name, scale));
        // It has no black and no white, so only the training file can show its scale.
        scratch.write("set/test.csv", table(&dim, name, scale));
        let logged = scratch
            .ok(&format!("train --data set --epochs 2 --out {number} --json"))
            .json()
            .remove(1);
        assert_eq!(
            scratch.ok(&format!("eval {number} --data set/test.csv --json")).json()[0]["loss"],
            logged["test_loss"]
        );
        seen.push(scratch.json(&format!("{number}/run.json"))["data_hash"].clone());
    }
    assert!(seen.iter().all(|hash| *hash == seen[0]), "{seen:?}");
    assert!(scratch.ok("predict 3 set/test.csv").stdout.contains(": kind "));
    scratch.write("slip.csv", scratch.text("set/train.csv").replacen("kind 5", "Kind 5.", 1));
    scratch.fails("train --data slip.csv", 1, "spell them alike");
    scratch.write("one.csv", format!("kind,values\n1,{}\n", "0 255 ".repeat(392)));
    scratch.fails("train --data one.csv", 1, "holds many numbers");
}

#[test]
fn the_built_in_images_can_be_written_and_are_then_the_same_set() {
    let scratch = Scratch::new();
    scratch.ok("mnist own");
    scratch.fails("mnist own", 1, "exists");
    let source = gradrace::data::Source { data: Some(scratch.path("own")), ..Default::default() };
    assert_eq!(source.load().unwrap().hash(), MNIST.hash());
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
        (190..290, 0, "look better than it is"),
    ] {
        let outcome = train(test);
        assert!(outcome.code == Some(code) && outcome.stderr.contains(words), "{}", outcome.stderr);
    }
    assert!(!train(199..300).stderr.contains("are training images"));
    scratch.fails("compare --test-data train.csv", 1, "200 of the 200 test images");
}

#[test]
fn a_column_of_notes_with_gaps_is_passed_over() {
    let scratch = Scratch::new();
    let path =
        scratch.write("notes.csv", "note,p1,p2,p3,p4\nseen,0,9,9,0\n,9,0,0,9\n300,0,0,9,9\n");
    let images = gradrace::data::Reader::default().for_predicting(&path).unwrap().images;
    assert!(images.pixels == [0, 9, 9, 0, 9, 0, 0, 9, 0, 0, 9, 9] && !images.is_labelled());
}
