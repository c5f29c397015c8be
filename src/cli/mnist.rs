//! `gradrace mnist`

use gradrace::data::{Images, mnist_sample, mnist_test};
use gradrace::{At, Result};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the four files. Existing files are never replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> Result<ExitCode> {
    std::fs::create_dir_all(&folder).at(&folder)?;
    for (part, Images { size, pixels, labels }) in
        [("train", mnist_sample(usize::MAX)), ("t10k", mnist_test())]
    {
        let shape = [labels.len(), size[0], size[1]].map(|side| (side as u32).to_be_bytes());
        for (what, sides, values) in [("images", 3, pixels), ("labels", 1, labels)] {
            let path = folder.join(format!("{part}-{what}-idx{sides}-ubyte"));
            let bytes = [&[0, 0, 8, sides as u8], shape[..sides].as_flattened(), &values].concat();
            std::fs::File::create_new(&path)
                .and_then(|mut file| file.write_all(&bytes))
                .at(&path)?;
        }
    }
    super::output::note!("MNIST's four files are in {}", folder.display());
    Ok(ExitCode::SUCCESS)
}
