//! `gradrace devices`

use super::output::{say, say_json};
use gradrace::Result;
use gradrace::device::{AdapterKind, Hardware, adapters, preferred};
use serde_json::json;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON object for each adapter
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let adapters = adapters();
    let auto = match preferred(&adapters) {
        Ok(index) if adapters[index].kind != AdapterKind::Software => Ok(index),
        Ok(_) => Err("a software adapter is slower".into()),
        Err(error) => Err(error.to_string()),
    };
    for (index, adapter) in adapters.iter().enumerate() {
        if args.json {
            let mut line = json!(adapter);
            (line["device"], line["auto"]) = (json!(index), json!(auto == Ok(index)));
            say_json(&line);
        } else if adapter.address.is_empty() {
            say!("device {index}: {adapter}");
        } else {
            say!("device {index}: {adapter}, at {}", adapter.address);
        }
    }
    let cpu = Hardware::cpu().name;
    match auto {
        _ if args.json => {}
        Ok(index) => say!(
            "--backend auto times a long job on device {index} and on cpu ({cpu}), and takes the faster"
        ),
        Err(why) => say!("--backend auto takes cpu ({cpu}): {why}"),
    }
    if !args.json
        && cfg!(feature = "wgpu")
        && adapters.iter().all(|own| own.kind == AdapterKind::Software)
    {
        say!("If this machine has a GPU: {}", super::advice::NO_GPU);
    }
    Ok(ExitCode::SUCCESS)
}
