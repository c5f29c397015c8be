//! Scratch folders, small data sets, and running the command.

use gradrace::data::{Data, Images, Source};
use gradrace::model::ModelFile;
use serde_json::Value;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const BINARY: &str = env!("CARGO_BIN_EXE_gradrace");

pub static MNIST: LazyLock<Data> = LazyLock::new(|| Source::default().load().unwrap());

pub fn mnist(rows: std::ops::Range<usize>) -> Images {
    let Images { size, pixels, labels } = &*MNIST.images;
    Images {
        size: *size,
        pixels: pixels[rows.start * 784..rows.end * 784].to_vec(),
        labels: labels[rows].to_vec(),
    }
}

/// `images` with each pixel changed.
pub fn shaded(images: &Images, change: impl FnMut(u8) -> u8) -> Images {
    Images { pixels: images.pixels.iter().copied().map(change).collect(), ..images.clone() }
}

/// Images of 28×28 with their rows and columns swapped.
pub fn sideways(images: &Images) -> Images {
    let pixel = |at: usize| images.pixels[at / 784 * 784 + at % 28 * 28 + at % 784 / 28];
    Images { pixels: (0..images.pixels.len()).map(pixel).collect(), ..images.clone() }
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn numbers(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap()
}

pub fn weights(path: impl AsRef<Path>) -> Vec<f64> {
    ModelFile::read(path.as_ref()).unwrap().weights.values().map(f64::from).collect()
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

/// Says that a test cannot run here. In CI, where everything is installed, that is a failure.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    // Not `eprintln!`, which the test harness would hide.
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {}: {reason}",
        std::thread::current().name().unwrap_or("")
    );
}

pub fn has_program(name: &str) -> bool {
    let found = Command::new(name).arg("--version").output().is_ok();
    if !found {
        skip(&format!("{name} is not installed"));
    }
    found
}

pub fn idx(shape: &[usize], values: &[u8]) -> Vec<u8> {
    let sides = shape.iter().flat_map(|&side| (side as u32).to_be_bytes());
    [0, 0, 8, shape.len() as u8].into_iter().chain(sides).chain(values.iter().copied()).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Each image as its label and then its pixels.
pub fn rows(images: &Images) -> Vec<Vec<String>> {
    let row = |index: usize| {
        [&[images.labels[index]], images.image(index)].concat().iter().map(u8::to_string).collect()
    };
    (0..images.count()).map(row).collect()
}

pub fn csv(rows: &[Vec<String>]) -> String {
    rows.iter().map(|row| row.join(",") + "\n").collect()
}

/// A folder that commands run in.
pub struct Scratch(tempfile::TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    pub fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With 1,200 training and 300 test images of MNIST in `small`.
    pub fn with_small_data() -> Self {
        let scratch = Self::new();
        scratch.write_idx("small/train", &mnist(0..1200));
        scratch.write_idx("small/t10k", &mnist(60_000..60_300));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn write_idx(&self, prefix: &str, images: &Images) {
        let [height, width] = images.size;
        self.write(
            &format!("{prefix}-images-idx3-ubyte"),
            idx(&[images.count(), height, width], &images.pixels),
        );
        self.write(&format!("{prefix}-labels-idx1-ubyte"), idx(&[images.count()], &images.labels));
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        read_json(self.path(name))
    }

    /// A CSV file's rows, by column name.
    pub fn table(&self, name: &str) -> Vec<std::collections::HashMap<String, String>> {
        csv::Reader::from_path(self.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    /// `words` are split as a shell would. Training is on the CPU unless they say otherwise.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(shlex::split(words).unwrap()).current_dir(self.0.path());
        if (words.starts_with("train") || words.starts_with("compare"))
            && !words.contains("--backend")
        {
            command.args(["--backend", "cpu"]);
        }
        command
    }

    pub fn run(&self, words: &str) -> Outcome {
        Outcome::of(self.command(words).output().unwrap())
    }

    /// Runs a shell script, with the binary as `$GRADRACE`.
    pub fn shell(&self, script: &str) -> Outcome {
        Outcome::of(
            Command::new("sh")
                .args(["-c", script])
                .env("GRADRACE", BINARY)
                .current_dir(self.0.path())
                .output()
                .unwrap(),
        )
    }

    #[track_caller]
    pub fn ok(&self, words: &str) -> Outcome {
        let outcome = self.run(words);
        assert_eq!(outcome.code, Some(0), "{words}: {}", outcome.stderr);
        outcome
    }

    /// Expects this exit status, and a message with `cause` in it.
    #[track_caller]
    pub fn fails(&self, words: &str, code: i32, cause: &str) {
        let outcome = self.run(words);
        assert!(outcome.stderr.contains(cause), "{words}: wanted {cause:?} in {}", outcome.stderr);
        assert_eq!(outcome.code, Some(code), "{words}: {}", outcome.stderr);
    }

    /// Expects two run folders to hold the same models and, but for the times, the same metrics.
    #[track_caller]
    pub fn assert_same_run(&self, a: &str, b: &str) {
        for file in ["model.safetensors", "best.safetensors"] {
            assert!(
                self.bytes(&format!("{a}/{file}")) == self.bytes(&format!("{b}/{file}")),
                "{file} of {a} and {b}"
            );
        }
        let metrics = |run: &str| {
            self.text(&format!("{run}/metrics.csv"))
                .lines()
                .map(|line| line.rsplit_once(',').unwrap().0.to_owned())
                .collect::<Vec<_>>()
        };
        assert_eq!(metrics(a), metrics(b));
    }
}

/// A spec's text, with the name of a rule file taken from `examples/rules`.
pub fn example_rule(spec: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/rules/");
    format!("{}{spec}", if spec.contains(".rule") { folder } else { "" })
}
