//! `gradrace benchmark`

use super::output::{say, say_json};
use gradrace::device::{AdapterKind, Backend, Hardware, adapters, preferred};
use gradrace::report::percent;
use gradrace::train::{Settings, time_gpu};
use gradrace::{Error, Result};
use serde_json::Value;
use std::process::ExitCode;

const CASES: [&str; 6] =
    ["50:1:1:60", "50:5:3:30", "50:5:24:10", "50:5:204:3", "500,300:1:1:20", "1000,1000:1:1:10"];

#[derive(clap::Args)]
pub struct Args {
    /// Which GPU, by its number in `gradrace devices`
    #[arg(long, value_name = "N")]
    device: Option<usize>,
    /// One case to time: Adadelta on MNIST, with one run for each seed and rate. Can be repeated [default: six cases, from 1 to 1020 runs]
    #[arg(long, value_name = "HIDDEN:SEEDS:RATES:EPOCHS", default_values = CASES, hide_default_value = true)]
    case: Vec<Case>,
    /// For developers: print JSON with the times of the whole loop, of the CPU's share or of each tile size, or with the kernels' code
    #[arg(long, value_name = "PART", value_parser = ["loop", "host", "tiles", "kernels"])]
    json: Option<String>,
}

#[derive(Clone)]
struct Case {
    settings: Settings,
    /// The seeds and the rates.
    grid: [usize; 2],
}

impl std::str::FromStr for Case {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = || {
            let (hidden, rest) = text.split_once(':')?;
            let count = |own: &str| own.parse().ok().filter(|own| (1..=1000).contains(own));
            let [seeds, rates, epochs] =
                rest.split(':').map(count).collect::<Option<Vec<usize>>>()?.try_into().ok()?;
            let model = hidden.replace(',', "-").parse().ok()?;
            (seeds * rates <= 4096).then(|| Self {
                settings: Settings { model, epochs, ..Settings::default() },
                grid: [seeds, rates],
            })
        };
        parts().ok_or("give widths and three numbers from 1 to 1000, for up to 4096 runs, as in 500,300:5:3:10".into())
    }
}

pub fn run(Args { device, case, json }: Args) -> Result<ExitCode> {
    if device.is_none() && json.is_none() {
        let adapters = adapters();
        if adapters[preferred(&adapters)?].kind == AdapterKind::Software {
            return Err(Error::Failed(
                "there is no hardware GPU to time; `gradrace devices` says how to get one".into(),
            ));
        }
    }
    let hardware = Hardware::open(Backend::Wgpu, device)?;
    if json.is_none() {
        say!(
            "gradrace {} on {}, {}\n",
            env!("CARGO_PKG_VERSION"),
            hardware.name,
            std::env::consts::OS
        );
        say!(
            "| hidden | runs | epochs | ms an epoch | ms a run-epoch | host's ms an epoch | test accuracy |"
        );
        say!("{}|", "| --- ".repeat(7));
    }
    for Case { settings, grid } in &case {
        let row = |line: Value| {
            let [ms, host, accuracy] = ["ms", "host_ms", "accuracy"]
                .map(|key| line["timing"][key].as_f64().unwrap_or(f64::NAN));
            let (Settings { model, epochs, .. }, runs) = (settings, grid[0] * grid[1]);
            say!(
                "| {model} | {runs} | {epochs} | {ms:.2} | {:.3} | {host:.2} | {} |",
                ms / runs as f64,
                percent(accuracy)
            );
        };
        let emit = |line: Value| if json.is_some() { say_json(&line) } else { row(line) };
        time_gpu(json.as_deref().unwrap_or("loop"), settings, *grid, &hardware, emit)?;
    }
    Ok(ExitCode::SUCCESS)
}
