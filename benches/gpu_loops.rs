//! Prints a line of JSON for each timing of the GPU's loop, for gpu.py.

use gradrace::device::{Backend, Hardware};
use gradrace::train::{Settings, time_gpu};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [mode, hidden, seeds, rates, epochs, device @ ..] = &words[..] else {
        return Err("usage: gpu_loops loop|host|tiles HIDDEN SEEDS RATES EPOCHS [DEVICE]".into());
    };
    let model = hidden.replace(',', "-").parse()?;
    let settings = Settings { model, epochs: epochs.parse()?, ..Settings::default() };
    let device = device.first().map(|index| index.parse()).transpose()?;
    let (grid, hardware) =
        ([seeds.parse()?, rates.parse()?], Hardware::open(Backend::Wgpu, device)?);
    Ok(time_gpu(mode, &settings, grid, &hardware, |timing| println!("{timing}"))?)
}
