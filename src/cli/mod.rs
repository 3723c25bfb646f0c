//! The command line.

mod agent;
mod arrays;
mod check;
mod compare;
mod console;
mod dataset;
mod devices;
mod experiment;
mod export;
mod files;
mod interrupt;
mod model;
mod output;
mod prior;
mod progress;
mod rebuild;
mod restriction;
mod resume;
mod run;
mod study;
mod study_files;
mod summary;
mod target;
mod terminal;
mod tune;
mod weights;
mod workers;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::agent::worker;
use crate::error::Error;
use console::{print, say};
use dataset::{collect, inspect, merge, train};

const EXAMPLES: &str = "\
Examples:
  stormdrop tune matmul --device cpu --out matmul               Tune a built-in workload
  stormdrop tune model.onnx --device cpu --time 1m --out model  Tune a model for a minute
  stormdrop run model --input x=x.npy --out results             Run its export on your data
  stormdrop export model.onnx winners.json --out model          Make that export again, with no device

`stormdrop tune --help` lists the options and the built-in workloads.";

/// Finds the fastest kernel for a tensor computation on the device in front of you.
#[derive(Parser)]
#[command(name = "stormdrop", version, after_help = EXAMPLES)]
enum Command {
    /// Search for the fastest kernel, and export it
    Tune(tune::Arguments),
    /// Run an export on .npy files
    Run(run::Arguments),
    /// Make an export again from its winners.json, with no device
    Export(rebuild::Arguments),
    /// List what this machine can tune on, and why not the rest
    Devices(devices::Arguments),
    /// Test that kernels are right on a device and that its clock is, and write a report
    Check(check::Arguments),
    /// Measure kernels for a page or another machine, over WebSocket
    Agent(agent::Arguments),
    /// Print the script that lets a shell complete these commands
    Completions { shell: clap_complete::Shell },
    /// Race strategies on one target over several seeds
    Compare(compare::Arguments),
    /// Repeat the DPAnsor paper's experiment on networks
    Experiment(experiment::Arguments),
    /// Collect, merge and inspect data sets, and train a cost model on one
    #[command(subcommand)]
    Dataset(dataset::Command),
    /// Repeat the transfer-learning paper's study on a data set
    Study(study::Arguments),
    /// Measure kernels on request, over stdin and stdout; this is what --launch starts
    Worker,
    /// A worker's child
    #[command(hide = true)]
    Runner,
}

pub fn main() -> ExitCode {
    let (message, code) = match pollster::block_on(dispatch(Command::parse())) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Error::BadInput(message)) => (message, 2),
        Err(Error::Other(message)) => (message, 1),
    };
    say(format_args!("error: {}", message.trim_end()));
    ExitCode::from(code)
}

async fn dispatch(command: Command) -> Result<(), Error> {
    match command {
        Command::Tune(arguments) => tune::tune(arguments).await?,
        Command::Compare(arguments) => compare::compare(arguments).await?,
        Command::Experiment(arguments) => experiment::experiment(arguments).await?,
        Command::Dataset(dataset::Command::Collect(arguments)) => collect::collect(arguments).await?,
        Command::Dataset(dataset::Command::Merge(arguments)) => merge::merge(&arguments)?,
        Command::Dataset(dataset::Command::Inspect(arguments)) => inspect::inspect(&arguments)?,
        Command::Dataset(dataset::Command::Train(arguments)) => train::train(&arguments)?,
        Command::Study(arguments) => study::study(arguments).await?,
        Command::Run(arguments) => run::run(arguments).await?,
        Command::Agent(arguments) => agent::serve(arguments)?,
        Command::Devices(arguments) => devices::list(arguments).await?,
        Command::Check(arguments) => check::check(arguments).await?,
        Command::Export(arguments) => rebuild::rebuild(arguments)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "stormdrop", &mut script);
            print(String::from_utf8_lossy(&script).trim_end())?;
        }
        Command::Worker => worker::supervise().await,
        Command::Runner => worker::run().await,
    }
    Ok(())
}
