//! `stormdrop tune`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::json;

use super::console::{print, say, try_print};
use super::export::{self, ExportDirectory, STATE};
use super::files::{self, unusable};
use super::interrupt::Interrupt;
use super::output::{Content, OutputFile};
use super::progress::Progress;
use super::resume::{self, DefaultLogs, TrialFilter};
use super::summary::{Written, summary};
use super::target::LoadedSubject;
use super::terminal::Terminal;
use super::{arrays, prior, run, target};
use crate::emit::{self, DEFAULT_PREFIX, MANIFEST_FILE, Manifest};
use crate::error::Error;
use crate::hardware::Hardware;
use crate::measure::{Measurer, Run};
use crate::record::Record;
use crate::recording::{self, Format};
use crate::subject::{Data, Kind};
use crate::tuning::network::time_left;
use crate::tuning::{self, Event, FinalCheck, Options, Stop, Strategy, Tuned, read_schedules, read_sizes};
use crate::workload::Array;

/// The most reasons that are given for a log's trials not counting.
const REASONS: usize = 3;
/// A model that takes this many times its time limit gets an explanation.
const OVERRUN: f64 = 1.1;
const STOPPING: &str = "Stopping to export the best so far. Interrupt again to quit at once.";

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
    /// Stop searching after this long, such as 90s, 5m or 1h; for a model, finish in this time
    #[arg(long, value_parser = tuning::parse_time)]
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
    /// Append each trial to this file, and resume from it if it exists [default: a file in DIR/.stormdrop]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Start anew instead of resuming; the earlier log is kept under another name
    #[arg(long)]
    fresh: bool,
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
    /// Before that, print each event as a line of JSON
    #[arg(long, requires = "json")]
    events: bool,
}

pub async fn tune(mut arguments: Arguments) -> Result<(), Error> {
    let (start, progress) = (Instant::now(), RefCell::new(Progress::new()));
    let interrupt = Interrupt::listen(STOPPING)?;
    arguments.target.options.needs_weights = !arguments.random_weights;
    let mut target = arguments.target.load()?;
    let mut options = arguments.options(&mut target)?;
    let (subject, imported, kind) = (&target.subject, target.imported.as_ref(), target.subject.kind());
    let data = Data::read(subject, &arguments.inputs, &arguments.expected, (arrays::shape, arrays::read))
        .map_err(Error::BadInput)?;
    let tuned_as = if subject.is_ranged() { Kind::Network } else { kind };
    if tuned_as == Kind::Network && !arguments.recordings.is_empty() {
        let message = "a recording is of one space, and a network has one for each task, as a range has for each bucket: use --log";
        return Err(Error::BadInput(message.into()));
    }
    let prints_events = arguments.events;
    let mut terminal = Terminal::new(&interrupt, |event| {
        // The program that was following the tuning has gone.
        if prints_events && try_print(json!(event)).is_err() {
            interrupt.request();
        }
        progress.borrow_mut().show(event, tuned_as);
    });
    options.inputs = tuning::inputs_for_trials(subject, &data.inputs, target.is_on_agent(), &mut terminal)?;
    // Before the log is opened, which may be inside it, and before any wait for the device.
    let (mut out, recordings) = arguments.claim_outputs(&target)?;
    let mut measurers = target.open_with(&options, &terminal).await?;
    let hardware = measurers[0].hardware().clone();
    arguments.check_outputs(&out, kind, &hardware)?;

    if imported.is_some() {
        progress.borrow().step("Evaluating the model, for the final check");
    }
    let check = FinalCheck::new(subject, imported.map(|imported| &imported.reference), &data, options.seed)?;
    let filter = TrialFilter::new(subject, &hardware);
    let given = (&arguments.prior.files[..], &*data.inputs, target.restriction);
    let defaults = filter.default_logs(out.path().join(STATE), &options, given)?;
    let (log, history) = arguments.open_log(&filter, defaults, &mut terminal, &mut progress.borrow_mut())?;
    if tuned_as == Kind::Network {
        options.time = options.time.map(|limit| time_left(limit, start.elapsed().as_secs_f64()));
    }
    let tuned = tuning::tune_any(subject, &mut measurers, &options, &history, &mut terminal).await;
    // The final check needs their memory.
    drop(measurers);
    let mut tuned = tuned.map_err(|error| target.explain(error))?;

    let (weights_file, weights) = imported.map(|imported| out.stage_weights(imported)).transpose()?.unzip();
    if let Some(check) = check {
        progress.borrow().step("Running the export, for the final check");
        let run = async |tuned: &Tuned, runs: &[Run]| {
            let files = tuned.export(subject, DEFAULT_PREFIX, weights);
            let run = || run_export(&files, runs, weights_file.as_deref());
            match run().await {
                // The terminal's signal also ends the compiler.
                Err(_) if interrupt.requested() => run().await,
                outputs => outputs,
            }
        };
        tuned = check.verify(tuned, run, &mut terminal).await?;
    }
    let mut records = { terminal }.records;
    drop(progress);
    let (files, workload) = (tuned.export(subject, &arguments.prefix, weights), &tuned.workload.hash);
    let is_unfinished = matches!(tuned.stop, Stop::Requested | Stop::DeviceLost);
    let earlier = is_unfinished.then(|| out.earlier_seconds(&files, workload)).flatten();
    let kept_seconds = earlier.filter(|&earlier| earlier < tuned.best.seconds);
    if kept_seconds.is_none() {
        out.replace(&files, workload).inspect_err(|_| {
            log.iter()
                .for_each(|log| say(format_args!("The search is not lost: it is in {}", log.display())));
        })?;
    }
    records.retain(|record| record.is_of(&tuned.workload, &tuned.hardware));
    for (file, (_, format)) in recordings.iter().zip(&arguments.recordings) {
        file.write(recording::write(&records, *format).map_err(Error::Other)?)?;
    }
    let elapsed = start.elapsed().as_secs_f64();
    if let Some(limit) = arguments.time.filter(|limit| kind == Kind::Network && elapsed > OVERRUN * limit) {
        let over = elapsed - limit;
        say(format_args!("This went {over:.1} s over --time, since no check of the model is ever left out."));
    }

    let has_random_weights = weights.is_some_and(|weights| weights.are_random);
    let fallback_seconds = tuned.needed_fallback(subject).map(|fallback| fallback.seconds);
    let written =
        Written { out: out.path(), log: log.as_deref(), has_random_weights, kept_seconds, fallback_seconds };
    let summary = summary(&tuned, tuned_as, &written);
    let printed = if arguments.json {
        say(&summary);
        print(to_json(&tuned, &written, &summary))
    } else {
        print(summary)
    };
    // A closed terminal refuses the result, and nobody is there to miss it.
    printed.or_else(|error| if interrupt.has_hung_up() { Ok(()) } else { Err(error) })
}

/// Runs the very files that would be written, as `stormdrop run` would.
async fn run_export(
    files: &BTreeMap<String, String>,
    runs: &[Run],
    weights: Option<&Path>,
) -> Result<Vec<Vec<Array>>, String> {
    let manifest = Manifest::read(&files[MANIFEST_FILE]).map_err(|error| error.to_string())?;
    let source = emit::source_file(&manifest.device.target);
    let program = manifest.program(source, &files[source]).map_err(|error| error.to_string())?;
    let outputs = run::execute(&manifest, &program, (runs, weights), source.as_ref()).await;
    outputs.map_err(|(Error::BadInput(cause) | Error::Other(cause))| cause)
}

impl Arguments {
    /// Also gives the target the sizes that its schedules were made for.
    fn options(&self, target: &mut LoadedSubject) -> Result<Options, Error> {
        let Arguments { strategy, trials, explore, exploit, time, seed, .. } = *self;
        let mut options = Options { strategy, trials, explore, exploit, time, seed, ..Options::default() };
        if let Some(path) = &self.schedule {
            let (text, refusal) =
                (files::read_text(path)?, |cause| unusable("cannot use the schedule", path, cause));
            options.schedules = read_schedules(&text).map_err(refusal)?;
            let taken =
                target.take_sizes(&read_sizes(&text).map_err(refusal)?, &self.target.options.sizes)?;
            if !taken.is_empty() {
                let taken = Vec::from_iter(taken.iter().map(|(name, size)| format!("{name}={size}")));
                say(format_args!("Sizes from {}: {}", path.display(), taken.join(" ")));
            }
        }
        options.prior = self.prior.read()?.into();
        options.winograd = self.winograd;
        options.validate()?;
        Ok(options)
    }

    /// This and `check_outputs` refuse early what would fail, or destroy a file, after the search.
    fn claim_outputs(&self, target: &LoadedSubject) -> Result<(ExportDirectory, Vec<OutputFile>), Error> {
        let arrays = self.inputs.iter().chain(&self.expected).map(|(_, path)| path);
        let given = self.log.iter().chain(&self.schedule).chain(&self.prior.files).chain(arrays);
        let mut reserved = Vec::from_iter(target.inputs.iter().chain(given).cloned());
        let paths = self.recordings.iter().map(|(path, _)| path);
        let claim = |path: &PathBuf| OutputFile::claim_unless_input(&reserved, path, Content::Recording);
        let recordings = paths.clone().map(claim).collect::<Result<_, _>>()?;
        reserved.extend(paths.cloned());
        let out = self.out.clone().map_or_else(|| target::default_out(&self.target.target, ""), Ok)?;
        Ok((ExportDirectory::claim(out, reserved)?, recordings))
    }

    fn check_outputs(&self, out: &ExportDirectory, kind: Kind, hardware: &Hardware) -> Result<(), Error> {
        match self.recordings.first().filter(|_| hardware.emulated) {
            Some((path, _)) => Err(unusable("cannot write", path, "an emulator's times make no recording")),
            None => out.check(&export::names(kind, &hardware.target)).map(drop),
        }
    }

    /// Gives the log's path and the records to go on from, and says what becomes of earlier trials.
    fn open_log(
        &self,
        filter: &TrialFilter,
        defaults: Option<DefaultLogs>,
        terminal: &mut Terminal<impl FnMut(Event)>,
        progress: &mut Progress,
    ) -> Result<(Option<PathBuf>, Vec<Record>), Error> {
        let defaults = defaults.filter(|_| self.log.is_none());
        if self.fresh {
            for log in self.log.iter().cloned().chain(defaults.iter().flat_map(DefaultLogs::on_this_device)) {
                if let Some(aside) = resume::set_aside(&log)? {
                    say(format!("Starting anew. The earlier log is now {}", aside.display()));
                }
            }
        }
        let chosen = defaults.as_ref().map(|defaults| defaults.choose(filter)).transpose()?;
        let Some(log) = chosen.or(self.log.clone()) else { return Ok((None, Vec::new())) };
        let mut history = terminal.open_log(&log)?;
        if defaults.is_some() {
            resume::forget_failed_workloads(&mut history);
        }
        let reasons = match defaults {
            Some(logs) if history.is_empty() && !self.fresh => filter.reasons(&logs.on_other_devices()),
            _ => filter.reasons(&history),
        };
        for reason in reasons.iter().take(REASONS) {
            say(format!("Some logged trials do not count here: {reason}"));
        }
        if let logged @ 1.. = filter.count(&history)
            && self.trials != Some(0)
        {
            say(format!("Resuming from {}. Add --fresh to start anew.", log.display()));
            progress.logged = Some(logged);
        }
        Ok((Some(log), history))
    }
}

pub fn parse_prefix(text: &str) -> Result<String, &'static str> {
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

/// The program is left out, since it is in the export.
fn to_json(tuned: &Tuned, written: &Written, summary: &str) -> serde_json::Value {
    let mut result = json!(tuned);
    result["randomWeights"] = json!(written.has_random_weights);
    result["summary"] = json!(summary);
    result["out"] = json!(written.out.to_string_lossy());
    result["log"] = json!(written.log.map(|log| log.to_string_lossy()));
    result["keptEarlier"] = json!(written.kept_seconds.is_some());
    result.as_object_mut().and_then(|result| result.remove("program"));
    result
}
