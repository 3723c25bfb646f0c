//! The command line.

mod files;
mod interrupt;
mod npy;
mod progress;
mod run;
mod target;
mod tune;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::device::webgpu::Device;

/// Finds the fastest kernel for a tensor computation on the device in front of you.
#[derive(Parser)]
#[command(name = "stormdrop", version)]
enum Command {
    /// Search for the fastest kernel, and export it
    Tune(tune::Arguments),
    /// Run an export on .npy files
    Run(run::Arguments),
}

/// Why a command failed, which decides the exit code.
#[derive(Debug)]
enum Error {
    BadInput(String),
    Other(String),
}

pub fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Tune(arguments) => pollster::block_on(tune::tune(arguments)),
        Command::Run(arguments) => pollster::block_on(run::run(arguments)),
    };
    let (message, code) = match result {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Error::BadInput(message)) => (message, 2),
        Err(Error::Other(message)) => (message, 1),
    };
    say(format_args!("error: {}", message.trim_end()));
    ExitCode::from(code)
}

async fn open_device() -> Result<Device, Error> {
    Device::open(None).await.map_err(|error| Error::Other(error.to_string()))
}

/// Writes a line to stderr. Unlike `eprintln!`, it carries on if nobody is listening.
fn say(line: impl Display) {
    _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Writes a line to stdout. A reader that has left, such as `head`, is no error.
fn print(line: impl Display) -> Result<(), Error> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Other(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}
