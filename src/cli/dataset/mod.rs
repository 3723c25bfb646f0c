//! `stormdrop dataset`.

mod collect;
mod inspect;
pub mod train;

use std::path::{Path, PathBuf};

use super::files::{self, OutputDirectory, unusable};
use super::{Error, prior, say};
use crate::learn::data::{self, Series};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Measure workloads and networks' tasks on a device
    Collect(collect::Arguments),
    /// Join data sets, logs, recordings and Ansor logs into one data set
    Merge(Merge),
    /// Say what data sets hold
    Inspect(inspect::Arguments),
    /// Train a cost model, for --prior
    Train(train::Arguments),
}

#[derive(clap::Args)]
pub struct Merge {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Drop failures, the slowest records and thin tasks, and sample the rest down to 55% of all
    #[arg(long)]
    prune: bool,
    /// The data set to write, perhaps with .gz
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub async fn obey(command: Command) -> Result<(), Error> {
    match command {
        Command::Collect(arguments) => collect::collect(arguments).await,
        Command::Merge(arguments) => merge(&arguments),
        Command::Inspect(arguments) => inspect::inspect(&arguments),
        Command::Train(arguments) => train::train(&arguments),
    }
}

fn merge(Merge { files, prune, out }: &Merge) -> Result<(), Error> {
    check_output(out, files)?;
    let (_, all) = prior::read_measured(files)?;
    write(out, &if *prune { data::prune(&all, data::KEPT) } else { all })
}

/// Refuses now what would otherwise fail, or destroy something, once the work is done.
fn check_output<'a>(out: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<(), Error> {
    if inputs.into_iter().any(|input| input == out || files::are_same(input, out)) {
        return Err(unusable("cannot write", out, "it is one of this run's own inputs"));
    }
    if out.is_dir() {
        return Err(unusable("cannot write", out, "it is a directory"));
    }
    OutputDirectory::create(out.with_file_name(".")).map(drop)
}

fn write(out: &Path, data: &[Series]) -> Result<(), Error> {
    files::write_text(out, &data::write(data))?;
    say(format_args!("Wrote {} records to {}", data::records(data), out.display()));
    Ok(())
}
