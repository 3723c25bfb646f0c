//! `stormdrop tune`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::files::{self, OutputDirectory, unusable};
use super::interrupt::Interrupt;
use super::model::Absent;
use super::progress::{Progress, summary};
use super::terminal::Terminal;
use super::weights::Staged;
use super::{Error, arrays, print, prior, run, say, target};
use crate::agent::inputs_for_agent;
use crate::emit::{self, DEFAULT_PREFIX, MANIFEST_FILE, Manifest};
use crate::hardware::Hardware;
use crate::record::Record;
use crate::recording::{self, Format};
use crate::tuning::{
    self, Data, FinalCheck, Kind, Measurer, Options, Strategy, Subject, Tuned, parse_time, read_schedules,
};
use crate::workload::Array;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: target::Arguments,
    /// stormdrop; the paper's dpansor, ansor or droplet; or annealing, genetic, random or grid
    /// [default: stormdrop, or dpansor with --explore or --exploit]
    #[arg(long, value_name = "NAME")]
    strategy: Option<Strategy>,
    /// The most candidates to measure in all; 0 exports the default schedule [default: 300, all for grid,
    /// or 64 for each of a network's tasks]
    #[arg(long, value_name = "N")]
    trials: Option<u32>,
    /// The trials of dpansor's storm, for each task [default: those that the raindrop leaves]
    #[arg(long, value_name = "K")]
    explore: Option<u32>,
    /// The most trials of dpansor's raindrop, for each task [default: a third of all, up to 100]
    #[arg(long, value_name = "N")]
    exploit: Option<u32>,
    /// Stop searching after this long, such as 90s, 5m or 1h
    #[arg(long, value_parser = parse_time)]
    time: Option<f64>,
    /// Measure a schedule made by hand, or a list of them, as JSON; there is no search unless one is asked for
    #[arg(long, value_name = "FILE")]
    schedule: Option<PathBuf>,
    /// Let convolutions use Winograd's transform: faster, but one huge input spoils the outputs near it
    #[arg(long)]
    winograd: bool,
    /// Check and time on these values of an input, or of a workload's weight
    #[arg(long = "input", value_name = arrays::SYNTAX, value_parser = arrays::parse)]
    inputs: Vec<(String, PathBuf)>,
    /// Export nothing unless an output has these values on those inputs
    #[arg(long = "expect", value_name = arrays::SYNTAX, value_parser = arrays::parse)]
    expected: Vec<(String, PathBuf)>,
    /// Export a model whose external weights are missing, with random ones
    #[arg(long)]
    random_weights: bool,
    /// Seeds the search and the test inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Append each trial to this file, and resume from it if it exists
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    #[command(flatten)]
    prior: prior::Arguments,
    /// Write the trials as a recording: FILE.csv, or FILE.json for T4, either perhaps with .gz
    #[arg(long = "record", value_name = "FILE", value_parser = parse_recording)]
    recordings: Vec<(PathBuf, Format)>,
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

pub async fn tune(arguments: Arguments) -> Result<(), Error> {
    let mut progress = Progress::new();
    let interrupt = Interrupt::listen(progress.stopping_notice())?;
    let target = arguments.target.load_with(if arguments.random_weights {
        Absent::Randomise
    } else {
        Absent::Refuse
    })?;
    let (subject, imported) = (&target.subject, target.imported.as_ref());
    let (mut options, kind) = (arguments.options()?, subject.kind());
    let data =
        Data::read(subject, &arguments.inputs, &arguments.expected, arrays::read).map_err(Error::BadInput)?;
    if kind == Kind::Network && !arguments.recordings.is_empty() {
        return Err(Error::BadInput(
            "a recording is of one space, and a network has one for each task: use --log".into(),
        ));
    }
    let mut terminal = Terminal::new(&interrupt, move |event| progress.show(event, kind));
    options.inputs = match target.is_on_agent() {
        true => inputs_for_agent(subject, &data.inputs, &mut terminal)?,
        false => data.inputs.clone(),
    };
    let mut measurers = target.open_with(&options, &terminal).await?;

    // Before the log is opened, which may be inside it.
    let out =
        OutputDirectory::create(arguments.out.clone().unwrap_or_else(|| arguments.target.usual_out("")))?;
    arguments.check_outputs(out.path(), measurers[0].hardware())?;
    let history = terminal.open_log(arguments.log.as_deref())?;
    let check = FinalCheck::new(subject, imported.map(|imported| &imported.reference), &data, options.seed)?;
    let tuned = tuning::tune_any(subject, &mut measurers, &options, &history, &mut terminal).await;
    // The final check needs their memory.
    drop(measurers);
    let mut tuned = tuned.map_err(|error| target.explain(error))?;

    let staged = imported.map(|imported| Staged::write(imported, &out)).transpose()?;
    if let Some(check) = check {
        let run =
            async |tuned: &Tuned, inputs: &[Array]| run_export(subject, tuned, staged.as_ref(), inputs).await;
        tuned = check.verify(tuned, run, &mut terminal).await?;
    }
    let (records, weights) = ({ terminal }.records, staged.as_ref().map(|staged| staged.weights));
    for (name, text) in subject.export(&tuned, &arguments.prefix, weights) {
        out.write(&name, text)?;
    }
    staged.map(Staged::keep).transpose()?;
    arguments.record(records, &tuned)?;
    let is_random = weights.is_some_and(|weights| weights.are_random);
    let summary = summary(&tuned, kind, is_random, out.path());
    if arguments.json {
        say(summary);
        print(to_json(&tuned, is_random, out.path()))
    } else {
        print(summary)
    }
}

/// Runs the very files that would be written, as `stormdrop run` would.
async fn run_export(
    subject: &Subject,
    tuned: &Tuned,
    staged: Option<&Staged>,
    inputs: &[Array],
) -> Result<Vec<Array>, String> {
    let files = subject.export(tuned, DEFAULT_PREFIX, staged.map(|staged| staged.weights));
    let source = emit::source_file(&tuned.hardware.target);
    let manifest = Manifest::read(&files[MANIFEST_FILE]).map_err(|error| error.to_string())?;
    let program = manifest.program(&files[source]).map_err(|error| error.to_string())?;
    let given = (inputs, staged.map(|staged| staged.path.as_path()));
    let outputs = run::execute(&manifest, &program, given, source.as_ref()).await;
    outputs.map_err(|(Error::BadInput(cause) | Error::Other(cause))| cause)
}

impl Arguments {
    fn options(&self) -> Result<Options, Error> {
        let Arguments { strategy, trials, explore, exploit, time, seed, winograd, .. } = *self;
        let read = |path: &PathBuf| {
            read_schedules(&files::read_text(path)?)
                .map_err(|cause| unusable("cannot use the schedule", path, cause))
        };
        let schedules = self.schedule.as_ref().map(read).transpose()?.unwrap_or_default();
        let prior = self.prior.read()?.into();
        let options = Options {
            strategy,
            trials,
            explore,
            exploit,
            time,
            seed,
            winograd,
            prior,
            schedules,
            ..Options::default()
        };
        options.validate()?;
        Ok(options)
    }

    /// Refuses now what would otherwise fail, or destroy something, once the work is done.
    fn check_outputs(&self, out: &Path, hardware: &Hardware) -> Result<(), Error> {
        let exported = [emit::source_file(&hardware.target), MANIFEST_FILE].map(|name| out.join(name));
        let written = exported.iter().chain(self.recordings.iter().map(|(path, _)| path));
        let read = || {
            [&self.target.target].into_iter().chain(&self.log).chain(&self.schedule).chain(&self.prior.files)
        };
        if let Some(path) = written
            .into_iter()
            .find(|written| read().any(|read| read == *written || files::are_same(read, written)))
        {
            return Err(unusable("cannot write", path, "it is one of this run's own inputs"));
        }
        for (path, _) in &self.recordings {
            if hardware.emulated {
                return Err(unusable("cannot write", path, "an emulator's times make no recording"));
            }
            OutputDirectory::create(path.with_file_name("."))?;
        }
        Ok(())
    }

    fn record(&self, mut records: Vec<Record>, tuned: &Tuned) -> Result<(), Error> {
        records.retain(|record| record.is_of(&tuned.workload, &tuned.hardware));
        let write = |(path, format): &(PathBuf, _)| {
            files::write_text(path, &recording::write(&records, *format).map_err(Error::Other)?)
        };
        self.recordings.iter().try_for_each(write)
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

fn parse_recording(text: &str) -> Result<(PathBuf, Format), &'static str> {
    match files::extension(text.as_ref()).as_str() {
        "csv" => Ok((text.into(), Format::Csv)),
        "json" => Ok((text.into(), Format::T4)),
        _ => Err("expected a name that ends in .csv, or in .json for T4, and perhaps then .gz"),
    }
}

/// The program is left out, as the export has it.
fn to_json(tuned: &Tuned, is_random: bool, out: &Path) -> serde_json::Value {
    let mut result = json!(tuned);
    result["randomWeights"] = json!(is_random);
    result["out"] = json!(out.to_string_lossy());
    result.as_object_mut().and_then(|result| result.remove("program"));
    result
}
