//! Repacks MNIST's pixels, four fifths of which are zero, into a form that unpacks faster than gzip.

use flate2::read::GzDecoder;
use std::io::{Read, Result};
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=data");
    let unzipped = |name: &str, header: usize| -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for part in ["train", "t10k"] {
            let start = bytes.len();
            GzDecoder::new(fs::File::open(format!("data/{part}-{name}-ubyte.gz"))?)
                .read_to_end(&mut bytes)?;
            bytes.drain(start..start + header);
        }
        Ok(bytes)
    };
    let (pixels, mut masks, mut ink) = (unzipped("images-idx3", 16)?, Vec::new(), Vec::new());
    for eight in pixels.chunks(8) {
        let mut mask = 0;
        for (bit, &pixel) in eight.iter().enumerate().filter(|own| *own.1 != 0) {
            mask |= 1 << bit;
            ink.push(pixel);
        }
        masks.push(mask);
    }
    // The last of it is read as a whole vector.
    ink.extend([0; 16]);
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(folder.join("masks"), masks)?;
    fs::write(folder.join("ink"), ink)?;
    fs::write(folder.join("labels"), unzipped("labels-idx1", 8)?)
}
