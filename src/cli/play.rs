//! `gradrace play`

use super::output::{note, say};
use super::signals::{INTERRUPTED, stop_flag};
use gradrace::Result;
use gradrace::play::Playground;
use std::process::ExitCode;

/// The same everywhere, so that a link works on a student's machine too.
const USUAL_PORT: u16 = 7878;

#[derive(clap::Args)]
#[command(
    after_help = "In the page you can race optimizers over a landscape, train them on MNIST, and edit a rule file. Only this computer can open it. Stop it with Ctrl-C."
)]
pub struct Args {
    /// The port to listen on; 0 takes any free one [default: 7878, or a free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address, and do not open a browser
    #[arg(long)]
    no_open: bool,
}

pub fn run(Args { port, no_open }: Args) -> Result<ExitCode> {
    let stop = stop_flag()?;
    let playground = port.map_or_else(
        || Playground::new(USUAL_PORT).or_else(|_| Playground::new(0)),
        Playground::new,
    )?;
    say!("{}", playground.address());
    note!("The playground is at that address. Stop it with Ctrl-C.");
    if !no_open && open::that_detached(playground.address()).is_err() {
        note!("No browser could be started, so open the address yourself.");
    }
    playground.serve(&stop);
    Ok(ExitCode::from(INTERRUPTED))
}
