//! `gradrace devices`

use super::output::{say, say_json};
use gradrace::Result;
use gradrace::device::{Hardware, adapters, preferred};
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
    let auto = preferred(&adapters);
    for (index, adapter) in adapters.iter().enumerate() {
        if args.json {
            say_json(
                &json!({ "device": index, "name": adapter.name, "api": adapter.api, "kind": adapter.kind, "auto": auto == Some(index) }),
            );
        } else {
            say!("device {index}: {adapter}");
        }
    }
    let why = match adapters.len() {
        0 if cfg!(not(feature = "wgpu")) => "this build has no wgpu",
        0 => "wgpu found no adapter",
        _ => "a software adapter is slower",
    };
    match auto {
        _ if args.json => {}
        Some(index) => say!("--backend auto takes device {index}"),
        None => say!("--backend auto takes cpu ({}): {why}", Hardware::cpu().name),
    }
    Ok(ExitCode::SUCCESS)
}
