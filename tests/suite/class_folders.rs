//! A folder of pictures for each class.

use crate::readers::{assert_refused, load};
use crate::report::assert_is_svg;
use crate::support::{Scratch, csv, mnist, rows};
use gradrace::data::Images;
use image::DynamicImage;
use image::imageops::{FilterType, resize};

const NAMES: [&str; 10] =
    ["zero", "one", "two", "three", "four", "five", "six", "=7,<b>", "eight", "nine"];

fn save(scratch: &Scratch, folder: &str, images: &Images, class: impl Fn(u8) -> String) {
    for (index, &label) in images.labels.iter().enumerate() {
        let (path, grey) = (
            scratch.write(&format!("{folder}/{}/{index}.png", class(label)), ""),
            images.picture(index),
        );
        match index % 3 {
            0 => DynamicImage::from(grey).into_rgb8().save(path),
            1 => resize(&grey, 84, 56, FilterType::Nearest).save(path),
            _ => grey.save(path),
        }
        .unwrap();
    }
}

#[test]
fn pictures_in_numbered_folders_give_the_run_of_their_rows() {
    let (scratch, images) = (Scratch::new(), mnist(0..60));
    save(&scratch, "unpacked/digits", &images, |label| label.to_string());
    scratch.write("unpacked/digits/3/Thumbs.db", "not a picture");
    scratch.write("unpacked/digits/.ipynb_checkpoints/0.png", "hidden");
    scratch.write("unpacked/digits/notes.csv", "file,seen\n0.png,yes\n");
    scratch.write("rows.csv", csv(&rows(&images)));
    let outcome = scratch.ok("train --data unpacked --epochs 2 --out a");
    assert!(
        outcome.stderr.contains("20 of its pictures were brought to 28×28"),
        "{}",
        outcome.stderr
    );
    scratch.ok("train --data rows.csv --epochs 2 --out b");
    assert_eq!(scratch.json("a/run.json")["data_hash"], scratch.json("b/run.json")["data_hash"]);

    scratch.write("unpacked/digits/3/empty.png", "");
    assert_refused(scratch.path("unpacked"), &["empty.png"]);
}

#[test]
fn class_names_travel_with_the_model() {
    let (scratch, name) = (Scratch::new(), |label: u8| NAMES[usize::from(label)].to_owned());
    save(&scratch, "set/training", &mnist(0..500), name);
    save(&scratch, "set/val", &mnist(500..540), name);
    // With no 3, 6 or 8, so that its folders alone would be numbered in another way.
    save(&scratch, "set/testing", &mnist(60_000..60_008), name);
    let outcome = scratch.ok("train --data set --epochs 15 --batch-size 32 --out run --json");
    assert!(outcome.stderr.contains("500 training, 40 validation and 8 test"));
    assert_eq!(outcome.json()[14]["test_accuracy"], 1.0);

    std::fs::rename(scratch.path("run/model.safetensors"), scratch.path("model")).unwrap();
    let score = scratch.ok("eval model --data set/testing --json --out seen").json().remove(0);
    assert!(score["accuracy"] == 1.0 && score["names"][1] == "eight", "{score}");
    for drawing in ["confusion", "mistakes", "weights"] {
        assert_is_svg(&scratch.text(&format!("seen/{drawing}.svg")));
    }
    assert!(scratch.text("seen/confusion.svg").contains(">=7,&lt;b&gt;<"));
    let files = "set/testing/two/1.png 'set/testing/=7,<b>/0.png'";
    assert!(scratch.ok(&format!("predict model {files}")).stdout.contains("1.png: two ("));
    assert_eq!(scratch.ok(&format!("predict model {files} --json")).json()[0]["name"], "two");
    assert_eq!(
        scratch.ok(&format!("predict model {files} --csv")).stdout,
        "ImageId,Label\n1,two\n2,\"'=7,<b>\"\n"
    );

    save(&scratch, "other", &mnist(600..604), |_| "ten".into());
    scratch.fails("eval model --data other", 1, "its class \"ten\" is none of");
    scratch.fails("train --test-data other", 1, "name each class by its number");
    scratch.fails("predict model other", 1, "other/*/*.png");
    assert_eq!(load(scratch.path("set")).unwrap().names.len(), 10);
}
