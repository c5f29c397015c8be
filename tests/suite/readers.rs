//! The same pixels in every form that they come in, and every way that a file can be wrong.

use crate::random::{Random, Stream};
use crate::support::{Scratch, csv, gzip, idx, mnist, rows, sideways};
use gradrace::data::{Classes, Data, Images, LabelColumn, Source};
use std::io::{Cursor, Write};
use std::path::PathBuf;

pub fn load(path: PathBuf) -> gradrace::Result<Data> {
    Source { data: Some(path), ..Source::default() }.load()
}

#[track_caller]
pub fn assert_refused(path: PathBuf, causes: &[&str]) {
    let message = load(path).unwrap_err().to_string();
    assert!(causes.iter().all(|cause| message.contains(cause)), "wanted {causes:?} in: {message}");
}

pub fn npy(kind: &str, shape: &[usize], bytes: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|side| format!("{side},")).collect();
    let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), bytes]
        .concat()
}

pub fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in arrays {
        zip.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(array).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn idx_folders_and_numpy_archives_in_every_layout_give_the_same_data() {
    let (scratch, train, test) = (Scratch::new(), mnist(0..40), mnist(40..50));
    for (name, images) in [("train", &train), ("t10k", &test)] {
        let (count, emnist_name) = (images.count(), name.replace("t10k", "test"));
        let table: Vec<u8> = images
            .labels
            .iter()
            .flat_map(|&label| [label.into(), 7, 1000].map(i32::to_be_bytes))
            .flatten()
            .collect();
        let files = [
            ("images", 3, idx(&[count, 28, 28], &images.pixels)),
            ("labels", 1, idx(&[count], &images.labels)),
        ];
        for (holds, rank, bytes) in &files {
            let standard = format!("{name}-{holds}-idx{rank}-ubyte");
            scratch.write(&format!("misnamed/{standard}"), gzip(bytes));
            scratch.write(&format!("unpacked/{standard}.gz"), bytes);
            scratch.write(&format!("torchvision/MNIST/raw/{standard}"), bytes);
            scratch.write(&format!("torchvision/MNIST/raw/{standard}.gz"), gzip(bytes));
            scratch.write(&format!("kaggle/{standard}/{standard}"), bytes);
            scratch.write(&format!("kaggle/{name}-{holds}.idx{rank}-ubyte"), bytes);
        }
        scratch.write_idx(&format!("emnist/emnist-digits-{emnist_name}"), &sideways(images));
        scratch
            .write(&format!("qmnist/qmnist-{emnist_name}-images-idx3-ubyte.gz"), gzip(&files[0].2));
        scratch.write(
            &format!("qmnist/qmnist-{emnist_name}-labels-idx2-int.gz"),
            gzip(&[&[0, 0, 12], &idx(&[count, 3], &table)[3..]].concat()),
        );
        scratch.write(
            &format!("kmnist/kmnist-{emnist_name}-imgs.npz"),
            npz(&[("arr_0", npy("|u1", &[count, 28, 28], &images.pixels))]),
        );
        scratch.write(
            &format!("kmnist/kmnist-{emnist_name}-labels.npz"),
            npz(&[("arr_0", npy("|u1", &[count], &images.labels))]),
        );
        scratch.write(&format!("tables/mnist_{emnist_name}.csv"), csv(&rows(images)));
    }
    let floats: Vec<u8> =
        test.pixels.iter().flat_map(|&pixel| (f32::from(pixel) / 255.0).to_le_bytes()).collect();
    let longs: Vec<u8> =
        test.labels.iter().flat_map(|&label| i64::from(label).to_be_bytes()).collect();
    let arrays = [
        ("x_train", npy("|u1", &[40, 28, 28], &train.pixels)),
        ("y_train", npy("|u1", &[40], &train.labels)),
        ("x_test", npy("<f4", &[10, 784], &floats)),
        ("y_test", npy(">i8", &[10], &longs)),
    ];
    scratch.write("keras/mnist.npz", npz(&arrays));

    let wanted = Data::new(train, Some(test)).unwrap();
    for form in "misnamed unpacked torchvision kaggle emnist qmnist kmnist tables keras keras/mnist.npz misnamed/train-images-idx3-ubyte".split(' ') {
        assert_eq!(load(scratch.path(form)).unwrap().hash(), wanted.hash(), "{form}");
    }
    scratch.ok("train --data emnist --epochs 2 --out a");
    scratch
        .ok("train --data tables/mnist_train.csv --test-data keras/mnist.npz --epochs 2 --out b");
    scratch.assert_same_run("a", "b");
}

#[test]
fn tables_as_people_save_them_give_the_same_data() {
    let (scratch, images) = (Scratch::new(), mnist(0..30));
    let plain = rows(&images);
    let changed = |change: &dyn Fn(usize, &mut Vec<String>)| {
        let mut rows = plain.clone();
        rows.iter_mut().enumerate().for_each(|(index, row)| change(index, row));
        csv(&rows)
    };
    let scaled = |digits: usize| {
        changed(&|_, row| {
            row[1..].iter_mut().for_each(|cell| {
                *cell = format!("{:.digits$}", cell.parse::<f64>().unwrap() / 255.0)
            })
        })
    };
    let mapped = |map: &dyn Fn(f64) -> f64| {
        changed(&|_, row| {
            row[1..].iter_mut().for_each(|cell| {
                *cell = format!("{:.4}", map(cell.parse::<f64>().unwrap() / 255.0))
            })
        })
    };
    let marks = |label: &str, off: &str, on: &str| -> Vec<String> {
        (0..10).map(|class| if class.to_string() == label { on } else { off }.into()).collect()
    };
    let one_hot = |off: &str, on: &str| {
        changed(&|_, row| {
            let label = row.remove(0);
            row.extend(marks(&label, off, on));
        })
    };
    // What pandas makes of a first image that it takes for a header.
    let eaten = &rows(&mnist(30..31))[0];
    let rename = |(at, cell): (usize, &String)| match eaten[..at]
        .iter()
        .filter(|own| *own == cell)
        .count()
    {
        0 => cell.clone(),
        repeat => format!("{cell}.{repeat}"),
    };
    let renamed: Vec<String> = eaten.iter().enumerate().map(rename).collect();
    let (text, last) = (csv(&plain), changed(&|_, row| row.rotate_left(1)));
    let names = |prefix: &str, count: usize| {
        (0..count).map(|index| format!("{prefix}{index}")).collect::<Vec<_>>().join(",")
    };
    let headed = format!("label,{}\n{text}", names("pixel", 784));
    let utf16: Vec<u8> = format!("\u{feff}{}", headed.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let forms: Vec<Vec<u8>> = vec![
        text.trim_end().into(),
        gzip(headed.as_bytes()),
        last.clone().into(),
        format!("{},\"Class\"\n{last}", names("p", 784)).into(),
        format!("{}\n{text}", names("", 785)).into(),
        format!("{}\n{last}", names("V", 785)).into(),
        format!(
            ",label,{}\n{}",
            names("", 784),
            changed(&|index, row| row.insert(0, index.to_string()))
        )
        .into(),
        format!("\u{feff}{}", text.replace(',', ";").replace('\n', "\r\n")).into(),
        format!(
            "My digits, 2024; v2\n\n{}",
            headed.replace('\n', &format!("\n\n{}\n", ",".repeat(784)))
        )
        .into(),
        format!("sep=;\n{}", scaled(4).replace(',', ";").replace('.', ",")).into(),
        text.replace('\n', ",\r").into(),
        text.replace(',', ", ").into(),
        text.replace(',', " ").into(),
        changed(&|_, row| {
            row.iter_mut()
                .for_each(|cell| *cell = format!("\"{:e}\"", cell.parse::<f64>().unwrap()))
        })
        .into(),
        scaled(17).into(),
        mapped(&|share| 2.0 * share - 1.0).replace(',', " ").into(),
        mapped(&|share| share - 0.5).into(),
        mapped(&|share| (share - 0.1307) / 0.3081).into(),
        one_hot("0", "1").into(),
        changed(&|_, row| _ = row.splice(..1, marks(&row[0], "0.0", "1.0"))).into(),
        format!("{},{}\n{}", names("pixel", 784), names("label_", 10), one_hot("False", "True"))
            .into(),
        format!("{}\n{text}", renamed.join(",")).into(),
        utf16,
        format!("{},0\n{last}", names("", 784)).into(),
        headed
            .lines()
            .map(|line| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n")
            .collect::<String>()
            .into(),
        headed.replace('\n', ",checked\n").into(),
    ];
    for (index, form) in forms.iter().enumerate() {
        let found = load(scratch.write("table.csv", form))
            .unwrap_or_else(|error| panic!("form {index}: {error}"));
        assert!(*found.images == images, "form {index}");
    }
}

#[test]
fn a_table_sorted_by_class_with_its_label_last_is_read_right() {
    let mut sorted = rows(&mnist(0..600));
    sorted.sort_by_key(|row| row[0].clone());
    let labels: Vec<u8> = sorted.iter().map(|row| row[0].parse().unwrap()).collect();
    sorted.iter_mut().for_each(|row| row.rotate_left(1));
    // A lit corner, as Fashion-MNIST has now and then.
    sorted[3][0] = "5".into();
    let data = load(Scratch::new().write("sorted.csv", csv(&sorted))).unwrap();
    assert!(
        data.images.labels == labels
            && data.images.image(3)[0] == 5
            && data.default_val_size() == 100
    );
}

#[test]
fn an_ambiguous_label_column_is_asked_for() {
    let scratch = Scratch::new();
    let path = scratch.write("table.csv", "a,b,c,d,e\n1,9,9,9,2\n2,8,8,8,3\n");
    scratch.fails(
        "train --data table.csv",
        1,
        "is the label; say which is the label with --label-column",
    );
    for (column, labels) in [("first", [1, 2]), ("last", [2, 3]), ("E", [2, 3]), ("2", [9, 8])] {
        let source = Source {
            data: Some(path.clone()),
            label_column: Some(LabelColumn(column.into())),
            ..Source::default()
        };
        assert_eq!(source.load().unwrap().images.labels, labels);
    }
}

#[test]
fn size_classes_and_normalisation_come_from_the_data_and_travel_with_the_model() {
    let scratch = Scratch::new();
    let labels: Vec<u8> = (0..620).map(|index| 1 + (index % 62) as u8).collect();
    let pixels = labels
        .iter()
        .flat_map(|&label| (1..=63).map(move |pixel| if pixel == label { 255 } else { 51 }))
        .collect();
    let images = Images { size: [7, 9], pixels, labels };
    scratch.write_idx("letters/train", &images);
    scratch.write_idx("letters/test", &images);
    let data = load(scratch.path("letters")).unwrap();
    assert_eq!(
        (data.classes, data.normalization.mean, data.normalization.std),
        (Classes { first: 1, last: 62 }, 0.2127, 0.1)
    );

    scratch.ok("train --data letters --epochs 30 --batch-size 16 --out run");
    let evaluation =
        scratch.ok("eval run/model.safetensors --data letters --json").json().remove(0);
    assert!(evaluation["accuracy"] == 1.0 && evaluation["labels"][61] == 62);
    assert_eq!(scratch.ok("predict run letters --json").json()[4]["label"], 5);
}

#[test]
fn each_bad_file_is_named_with_its_row_and_its_cause() {
    let (scratch, images) = (Scratch::new(), mnist(0..20));
    let (pixels, labels, text) =
        (idx(&[20, 28, 28], &images.pixels), idx(&[20], &images.labels), csv(&rows(&images)));
    let broken = |row: usize, change: &dyn Fn(&mut Vec<String>)| {
        let mut rows = rows(&images);
        change(&mut rows[row - 1]);
        csv(&rows)
    };
    let ragged = broken(7, &|row| _ = row.pop());
    let files: [(Vec<u8>, &str); 21] = [
        ("0,0,0,0.5,0,1\n0,0,0,0.5,1,1\n".into(), "row 2: one-hot"),
        ("label,a,b,c,d\n1,0,-0.1,0.5,1\n".into(), "run from -0.1 to 1"),
        (broken(3, &|row| row[4] = "-1".into()).into(), "row 3, column 5: pixel -1"),
        (b"\n<!DOCTYPE html><html>".into(), "web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0".into(), "Git LFS pointer"),
        (b"PAR1\x15\x04".into(), "Parquet"),
        (Vec::new(), "empty"),
        (b"hello\n".into(), "not a table"),
        (gzip(text.as_bytes())[..900].into(), "cut off"),
        (npz(&[("x_train", npy("|u1", &[20, 28, 28], &images.pixels))])[..900].into(), "cut off"),
        (npz(&["a", "b", "c"].map(|name| (name, npy("|u1", &[1], &[0])))), "looks for x_train"),
        (npz(&[("x_train", npy("|u1", &[1 << 40, 28, 28], &[]))]), "past the limit"),
        (ragged.clone().into(), "row 7 has 784 values"),
        (ragged.replace('\n', "\r\n\r\n").into(), "row 13 has 784 values"),
        (text[..text.len() - 101].into(), "row 20 has"),
        (broken(1, &|row| row[4] = "1O".into()).into(), r#"row 1, column 5: "1O" is not a number"#),
        (broken(3, &|row| row[4] = String::new()).into(), "row 3, column 5: the cell is empty"),
        (broken(3, &|row| row[4] = "256".into()).into(), "row 3, column 5: pixel 256"),
        (broken(3, &|row| row[4] = "0.5".into()).into(), "row 3, column 5: pixel 0.5"),
        (
            csv(&rows(&images).into_iter().map(|row| row[1..].to_vec()).collect::<Vec<_>>()).into(),
            "no label column",
        ),
        (gzip(&b"0,".repeat(5 << 20)), "longer than the limit"),
    ];
    for (bytes, cause) in files {
        assert_refused(scratch.write("the-file.gz", bytes), &["the-file.gz", cause]);
    }

    let pairs: [(&[u8], &[u8], &str); 7] = [
        (&labels, &pixels, "swapped"),
        (&pixels, &pixels, "swapped"),
        (&pixels, &idx(&[19], &images.labels[1..]), "has 19 labels"),
        (&pixels[..5000], &labels, "cut off"),
        (&gzip(&pixels)[..900], &labels, "cut off"),
        (&gzip(&[&pixels[..], &[0; 99]].concat()), &labels, "goes on past"),
        (&idx(&[4_000_000_000, 4_000_000_000, 28], &[]), &labels, "past the limit"),
    ];
    for (pixels, labels, cause) in pairs {
        scratch.write("set/train-images-idx3-ubyte", pixels);
        scratch.write("set/train-labels-idx1-ubyte", labels);
        assert_refused(scratch.path("set"), &["-ubyte", cause]);
    }
    scratch.write_idx("two/MNIST/raw/train", &images);
    scratch.write_idx("two/FashionMNIST/raw/train", &images);
    assert_refused(scratch.path("two"), &["2 data sets", "two/MNIST", "two/FashionMNIST"]);
}

#[test]
fn readers_never_panic_on_damaged_files() {
    let (scratch, images) = (
        Scratch::new(),
        Images { size: [2, 2], pixels: (0..24).collect(), labels: vec![0, 1, 2, 0, 1, 2] },
    );
    scratch.write_idx("set/train", &images);
    let (table, array) = (csv(&rows(&images)), npy("<f8", &[1, 2, 2], &[0; 32]));
    let model =
        std::fs::read(crate::support::fixture("format-1/runs/adam-seed0/model.safetensors"))
            .unwrap();
    let seeds = [
        ("set/train-images-idx3-ubyte", idx(&[6, 2, 2], &images.pixels)),
        ("set/train-labels-idx1-ubyte", [&[0, 0, 12], &idx(&[6, 1], &[0; 24])[3..]].concat()),
        ("table", format!("title\nlabel,a,b,c,d\n{table}").into_bytes()),
        ("table", gzip(table.as_bytes())),
        ("table", table.into_bytes()),
        ("array", array.clone()),
        ("archive", npz(&[("x_train", array), ("y_train", npy("|u1", &[1], &[1]))])),
        ("model", model),
    ];
    let (mut random, mut refused) = (Random::new(0, Stream::Split), 0);
    for (name, original) in &seeds {
        for _ in 0..1500 {
            let mut bytes = original.clone();
            for _ in 0..=random.below(3) {
                let at = random.below(bytes.len().min(500));
                match random.below(5) {
                    0 => bytes.truncate(at + 1),
                    1 => bytes.insert(at, b",;\n\r\"-.0919e "[random.below(13)]),
                    2 => bytes[at] = b"0129,\xff\0"[random.below(7)],
                    _ => bytes[at] = random.below(256) as u8,
                }
            }
            let path = scratch.write(name, bytes);
            refused += usize::from(if *name == "model" {
                gradrace::model::ModelFile::read(&path).is_err()
            } else {
                load(path).is_err()
            });
        }
        scratch.write(name, original);
    }
    assert!((6000..12_000).contains(&refused), "{refused}");
}
