//! `stormdrop experiment`: Ansor with a large budget against DPAnsor with small ones, on whole networks.

use std::path::PathBuf;
use std::rc::Rc;

use super::interrupt::{Interrupt, RESUMABLE};
use super::model;
use super::study_files::{ReportFiles, StudyDirectory};
use super::target::TargetOptions;
use super::terminal::Terminal;
use crate::error::Error;
use crate::measure::Simulation;
use crate::study::dpansor::{Experiment, report::report};

#[derive(clap::Args)]
pub struct Arguments {
    /// Built-in networks or .onnx files
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    options: TargetOptions,
    /// Ansor's trials for each model
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    baseline: u32,
    /// Each K: the trials of DPAnsor's storm, for each task
    #[arg(long, value_name = "K", value_delimiter = ',', default_value = "1,10,25,50,100,200,300,1000", value_parser = clap::value_parser!(u16).range(1..))]
    explore: Vec<u16>,
    /// N: the trials of its raindrop, for each task
    #[arg(long, value_name = "N", default_value_t = 100)]
    exploit: u16,
    /// Seeds the searches and the test inputs
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Where to write the table, the plot, and the logs that it resumes from
    #[arg(long, value_name = "DIR", default_value = "stormdrop-out/experiment")]
    out: PathBuf,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn experiment(arguments: Arguments) -> Result<(), Error> {
    let Arguments { models, options, baseline, explore, exploit, seed, out, json } = arguments;
    let explores = explore.into_iter().map(usize::from).collect();
    let experiment = Experiment { baseline: baseline as usize, explores, exploit: exploit.into(), seed };
    let interrupt = Interrupt::listen(RESUMABLE)?;
    let files = ReportFiles::claim(&out, &["table.md", "experiment.json", "plot.svg"])?;
    let (mut directory, mut results) = (StudyDirectory::new(out, &interrupt), Vec::new());
    for (at, path) in models.iter().enumerate() {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if models[..at].iter().any(|earlier| earlier.file_stem() == path.file_stem()) {
            return Err(Error::BadInput(format!("two models are called `{name}`")));
        }
        results.push(if options.devices == ["simulated"] {
            let imported = model::load(path, (&options.sizes, options.context), false, &mut Vec::new())?;
            let simulation = Simulation::new(seed);
            let clock = simulation.clock.clone();
            directory.clock = Rc::new(move || clock.get());
            experiment.run(&name, model::network(&imported, path)?, &mut [simulation], &directory).await?
        } else {
            let target = options.load(path)?;
            let network = model::network(&target.imported, path)?;
            let mut measurers = target.open(seed, &Terminal::new(&interrupt, drop)).await?;
            experiment.run(&name, network, &mut measurers, &directory).await?
        });
    }
    files.publish(&report(&results), json)
}
