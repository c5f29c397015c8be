//! NumPy's files as people save them, a set's own validation images, and runs that read them before.

use crate::readers::{assert_refused, load, npy, npz};
use crate::support::{Scratch, csv, mnist, rows, shaded, sideways};
use gradrace::data::{Data, Images, Reading, Source};
use gradrace::device::Hardware;
use gradrace::store::Run;
use gradrace::train::{Settings, Trainer};

fn pixels(images: &Images) -> Vec<u8> {
    npy("|u1", &[images.count(), 28, 28], &images.pixels)
}

fn labels(images: &Images) -> Vec<u8> {
    npy("|u1", &[images.count(), 1], &images.labels)
}

/// An archive of `parts`, where `%` in `names` stands for a part's word.
fn archive(names: [&str; 2], parts: &[(&str, &Images)]) -> Vec<u8> {
    let arrays = parts.iter().flat_map(|(word, images)| {
        names.map(|name| name.replace('%', word)).into_iter().zip([pixels(images), labels(images)])
    });
    let (names, arrays): (Vec<_>, Vec<_>) = arrays.unzip();
    npz(&names.iter().map(String::as_str).zip(arrays).collect::<Vec<_>>())
}

fn in_fortran_order(array: Vec<u8>) -> Vec<u8> {
    let at = array.windows(5).position(|word| word == b"False").unwrap();
    [&array[..at], b"True ", &array[at + 5..]].concat()
}

#[test]
fn arrays_under_any_usual_name_order_and_type_give_the_same_data() {
    let (scratch, images) = (Scratch::new(), mnist(0..30));
    let (x, y) = (|| pixels(&images), || labels(&images));
    let columns: Vec<u8> =
        (0..30 * 784).map(|at| images.image(at % 30)[at / 30 % 28 * 28 + at / 840]).collect();
    let marks = |on: &[u8], off: &[u8]| -> Vec<u8> {
        (0..300)
            .flat_map(|at| if usize::from(images.labels[at / 10]) == at % 10 { on } else { off })
            .copied()
            .collect()
    };
    let each = |encode: &dyn Fn(u8) -> Vec<u8>| {
        images.pixels.iter().flat_map(|&pixel| encode(pixel)).collect::<Vec<_>>()
    };
    let signed = each(&|pixel| (f32::from(pixel) / 127.5 - 1.0).to_le_bytes().into());
    let halves =
        each(&|pixel| burn::tensor::f16::from_f32(f32::from(pixel) / 255.0).to_le_bytes().into());
    let forms = [
        vec![("X", x()), ("y", y())],
        vec![("labels", y()), ("images", x()), ("ids", npy("|u1", &[30], &[9; 30]))],
        vec![("trainX", x()), ("trainY", y())],
        vec![("arr_0", x()), ("arr_1", y())],
        vec![("arr_0", y()), ("arr_1", x())],
        vec![("data", in_fortran_order(npy("|u1", &[30, 28, 28], &columns))), ("target", y())],
        vec![("x", x()), ("y", npy("<f4", &[30, 10], &marks(&1f32.to_le_bytes(), &[0; 4])))],
        vec![("x", x()), ("y", npy("|b1", &[30, 10], &marks(&[1], &[0])))],
        vec![("x", npy("<f4", &[30, 1, 28, 28], &signed)), ("y", y())],
        vec![("x", npy("<f2", &[30, 784], &halves)), ("y", y())],
        vec![("x", npy(">u2", &[30, 784], &each(&|pixel| vec![0, pixel]))), ("y", y())],
    ];
    for (index, form) in forms.iter().enumerate() {
        let found = load(scratch.write("set.npz", npz(form)))
            .unwrap_or_else(|error| panic!("form {index}: {error}"));
        assert!(*found.images == images, "form {index}");
    }
    scratch.write("loose/X_train.npy", x());
    scratch.write("loose/y_train.npy", y());
    assert!(*load(scratch.path("loose")).unwrap().images == images);

    let several = npz(&[("x", x()), ("y", npy("|u1", &[30, 10], &[1; 300]))]);
    assert_refused(scratch.write("set.npz", several), &["row 1", "one-hot"]);
}

#[test]
fn pixels_of_0_and_1_are_black_and_white_in_every_form() {
    let (scratch, bits) = (Scratch::new(), shaded(&mnist(0..30), |pixel| pixel / 128));
    scratch.write_idx("idx/train", &bits);
    scratch.write("bits.csv", csv(&rows(&bits)));
    scratch.write("bytes.npz", archive(["x", "y"], &[("", &bits)]));
    scratch.write(
        "flags.npz",
        npz(&[("x", npy("|b1", &[30, 784], &bits.pixels)), ("y", labels(&bits))]),
    );
    for form in ["idx", "bits.csv", "bytes.npz", "flags.npz"] {
        assert!(
            *load(scratch.path(form)).unwrap().images == shaded(&bits, |bit| 255 * bit),
            "{form}"
        );
    }
}

#[test]
fn emnist_comes_upright_in_every_form_even_if_it_was_turned_before() {
    let (scratch, upright) = (Scratch::new(), mnist(0..60));
    for stored in [&sideways(&upright), &upright] {
        scratch.write_idx("idx/emnist-digits-train", stored);
        scratch.write("emnist-digits-train.csv", csv(&rows(stored)));
        scratch.write("my_EMNIST.npz", archive(["x_%", "y_%"], &[("train", stored)]));
        for form in ["idx", "emnist-digits-train.csv", "my_EMNIST.npz"] {
            assert!(*load(scratch.path(form)).unwrap().images == upright, "{form}");
        }
    }
}

#[test]
fn a_sets_own_validation_images_are_used_and_never_trained_on() {
    let (scratch, [train, validation, test]) =
        (Scratch::new(), [0..120, 120..150, 150..190].map(mnist));
    let parts = [("train", &train), ("val", &validation), ("test", &test)];
    scratch.write("medical.npz", archive(["%_images", "%_labels"], &parts));
    for (word, images) in parts {
        scratch.write(&format!("tables/digits_{word}.csv"), csv(&rows(images)));
    }
    let data = load(scratch.path("medical.npz")).unwrap();
    let split = data.split(data.default_val_size(), 3).unwrap();
    let found = [split.train, split.validation, split.test];
    assert_eq!(found, [0..120, 120..150, 150..190].map(Vec::from_iter));
    assert_eq!(data.normalization, Data::new(train.clone(), None).unwrap().normalization);

    let train = |words: &str| scratch.ok(&format!("train --epochs 2 --json {words}"));
    let outcome = train("--data medical.npz --out a");
    assert!(outcome.stderr.contains("120 training, 30 validation and 40 test"));
    assert_eq!(scratch.ok("eval a --json").json()[0]["loss"], outcome.json()[1]["test_loss"]);
    train("--data tables --out b");
    scratch.assert_same_run("a", "b");
    assert!(
        train("--data medical.npz --val-size 20")
            .stderr
            .contains("100 training, 20 validation and 40 test")
    );
}

#[test]
fn a_run_whose_record_names_no_reading_keeps_the_pixels_that_it_had() {
    let (scratch, [train, validation, test]) =
        (Scratch::new(), [0..120, 120..150, 150..190].map(mnist));
    let [turned, turned_test] = [&train, &test].map(sideways);
    let [bits, test_bits] = [&train, &test].map(|images| shaded(images, |pixel| pixel / 128));
    let sets = [
        ("own-val", &train, &test),
        ("emnist", &turned, &turned_test),
        ("bits", &bits, &test_bits),
        ("same", &train, &train),
    ];
    for (name, train, test) in sets {
        let parts = [("train", train), ("val", &validation), ("test", test)];
        let path = scratch.write(&format!("{name}.npz"), archive(["x_%", "y_%"], &parts));
        let source = Source { data: Some(path), reading: Reading::First, ..Source::default() };
        let data = source.load().unwrap();
        assert_eq!(data.hash(), Data::new(train.clone(), Some(test.clone())).unwrap().hash());

        let trainer = Trainer::new(data, Hardware::cpu(), false).unwrap();
        let whole = format!("{name}-whole");
        for (folder, epochs) in [(name, 1), (&whole, 3)] {
            let settings = Settings { epochs, source: source.clone(), ..Settings::default() };
            let mut run = Run::create(&scratch.path(folder), &settings, &trainer).unwrap();
            run.train(&trainer, &false.into(), |_| {}).unwrap();
        }
        let mut record = scratch.json(&format!("{name}/run.json"));
        record.as_object_mut().unwrap().remove("reading").unwrap();
        scratch.write(&format!("{name}/run.json"), record.to_string());

        let lines = scratch.ok(&format!("train --resume {name} --epochs 3 --json")).json();
        scratch.assert_same_run(name, &whole);
        scratch.ok(&format!("train --ensure --data {name}.npz --epochs 3 --out {name}"));
        for data in [String::new(), format!("--data {name}.npz")] {
            let score = scratch.ok(&format!("eval {name} {data} --json")).json().remove(0);
            assert_eq!(score["loss"], lines[1]["test_loss"], "{name} {data}");
        }
    }
}
