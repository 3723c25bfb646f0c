//! `stormdrop tune`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::files::{OutputDirectory, unusable};
use super::interrupt::Interrupt;
use super::progress::{Progress, summary};
use super::workers::{self, Place};
use super::{Error, open_device, print, say, target};
use crate::agent::Remote;
use crate::agent::protocol::Open;
use crate::emit::{DEFAULT_PREFIX, Export};
use crate::record::{LogFile, Record};
use crate::tuning::{self, Event, GpuMeasurer, Host, Measurer, Options, Strategy, Tuned, parse_time};
use crate::workload::Workload;

#[derive(clap::Args)]
#[command(after_help = format!("Built-in workloads: {}", target::built_in_names()))]
pub struct Arguments {
    /// A built-in workload or a .drop file
    target: PathBuf,
    /// webgpu, cpu, cuda or an agent's address; repeat it for several agents of the same hardware
    #[arg(long = "device", value_name = "DEVICE", default_value = "webgpu")]
    devices: Vec<String>,
    #[command(flatten)]
    workers: workers::Arguments,
    /// Override one of the workload's sizes
    #[arg(long = "size", value_name = "NAME=N", value_parser = parse_size)]
    sizes: Vec<(String, i64)>,
    /// dpansor (the storm, then the raindrop), ansor (the storm) or droplet (the raindrop)
    #[arg(long, value_name = "NAME", default_value_t)]
    strategy: Strategy,
    /// The most candidates to measure in all; 0 exports the default schedule [default: 300]
    #[arg(long, value_name = "N")]
    trials: Option<u32>,
    /// The trials of the storm [default: those that the raindrop leaves]
    #[arg(long, value_name = "K")]
    explore: Option<u32>,
    /// The most trials of the raindrop [default: a third of all, up to 100]
    #[arg(long, value_name = "N")]
    exploit: Option<u32>,
    /// Stop searching after this long, such as 90s, 5m or 1h
    #[arg(long, value_parser = parse_time)]
    time: Option<f64>,
    /// Seeds the search and the test inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Append each trial to this file, and resume from it if it exists
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// A log from another size or device, to suggest starting points
    #[arg(long = "prior", value_name = "FILE")]
    priors: Vec<PathBuf>,
    /// Where to write the export [default: stormdrop-out/TARGET]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What the names of a C or CUDA export's functions start with
    #[arg(long, value_name = "NAME", default_value = DEFAULT_PREFIX, value_parser = parse_prefix)]
    prefix: String,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

struct Terminal {
    log: Option<LogFile>,
    progress: Progress,
    interrupt: Interrupt,
}

impl Host for Terminal {
    async fn append(&mut self, record: &Record) -> Result<(), String> {
        self.log.as_mut().map_or(Ok(()), |log| log.append(record)).map_err(|error| error.to_string())
    }

    fn report(&mut self, event: Event) {
        self.progress.show(event);
    }

    fn should_stop(&self) -> bool {
        self.interrupt.requested()
    }
}

pub async fn tune(arguments: Arguments) -> Result<(), Error> {
    let progress = Progress::new();
    let interrupt = Interrupt::listen(progress.stopping_notice())
        .map_err(|error| Error::Other(format!("cannot listen for Ctrl-C: {error}")))?;

    let places = arguments.devices.iter().map(|device| Place::read(device)).collect::<Result<Vec<_>, _>>()?;
    let (workload, text) = target::load(&arguments.target, &arguments.sizes)?;
    let options = arguments.options()?;
    let terminal = Terminal { log: None, progress, interrupt };
    if places == [Place::Here("webgpu")] && !arguments.workers.are_given() {
        let measurer =
            GpuMeasurer::new(open_device().await?, &workload, options.seed).map_err(tuning::Error::from)?;
        return tune_on(&mut [measurer], &workload, &options, &arguments, terminal).await;
    }
    let connecting = async {
        let (device, dials) = arguments.workers.dials(&places).await?;
        let open = Open::new(&device, arguments.workers.threads, &text, &workload, options.seed);
        Ok::<_, Error>(Remote::connect(dials, open).await?)
    };
    let mut remotes = tuning::unless_stopped(connecting, &terminal).await??;
    tune_on(&mut remotes, &workload, &options, &arguments, terminal).await
}

async fn tune_on(
    measurers: &mut [impl Measurer],
    workload: &Workload,
    options: &Options,
    arguments: &Arguments,
    mut terminal: Terminal,
) -> Result<(), Error> {
    // Before the log is opened, which may be inside it.
    let out = OutputDirectory::create(arguments.out())?;
    let open_log = |path| LogFile::open(path).map_err(|error| unusable("cannot use the log", path, error));
    let (log, history) = arguments.log.as_deref().map(open_log).transpose()?.unzip();

    terminal.log = log;
    let tuned = tuning::tune(workload, measurers, options, &history.unwrap_or_default(), &mut terminal).await;
    drop(terminal);
    let tuned = tuned?;

    let (Tuned { program, hardware, best, .. }, prefix) = (&tuned, &arguments.prefix);
    for (name, text) in
        (Export { program, hardware, sizes: &workload.sizes, seconds: Some(best.seconds), prefix }).files()
    {
        out.write(&name, text)?;
    }
    let summary = summary(&tuned, out.path());
    if arguments.json {
        say(summary);
        print(to_json(&tuned, out.path()))
    } else {
        print(summary)
    }
}

impl Arguments {
    fn options(&self) -> Result<Options, Error> {
        let mut priors = Vec::new();
        for path in &self.priors {
            priors
                .extend(LogFile::read(path).map_err(|error| unusable("cannot use the prior", path, error))?);
        }
        let Arguments { strategy, trials, explore, exploit, time, seed, .. } = *self;
        let options = Options { strategy, trials, explore, exploit, time, seed, priors };
        options.validate()?;
        Ok(options)
    }

    fn out(&self) -> PathBuf {
        let by_target = || Path::new("stormdrop-out").join(self.target.file_stem().unwrap_or_default());
        self.out.clone().unwrap_or_else(by_target)
    }
}

impl From<tuning::Error> for Error {
    fn from(error: tuning::Error) -> Error {
        if error.is_bad_input() {
            Error::BadInput(error.to_string())
        } else {
            Error::Other(error.to_string())
        }
    }
}

fn parse_prefix(text: &str) -> Result<String, &'static str> {
    let is_identifier = text.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_identifier.then(|| text.into()).ok_or("expected a C identifier, such as conv1")
}

fn parse_size(text: &str) -> Result<(String, i64), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=N, such as M=256")?;
    let value =
        value.trim().parse().map_err(|_| format!("`{value}` is not a whole number of a usable size"))?;
    Ok((name.trim().into(), value))
}

/// The program is left out, as the export has it.
fn to_json(tuned: &Tuned, out: &Path) -> serde_json::Value {
    let mut result = json!(tuned);
    result["out"] = json!(out.to_string_lossy());
    result.as_object_mut().and_then(|result| result.remove("program"));
    result
}
