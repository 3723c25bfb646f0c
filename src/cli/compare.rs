//! `stormdrop compare`: strategies × seeds on one target.

use std::path::PathBuf;
use std::rc::Rc;

use super::console::say;
use super::interrupt::{Interrupt, RESUMABLE};
use super::study_files::ReportFiles;
use super::terminal::{Terminal, show_warning};
use super::{prior, target};
use crate::error::Error;
use crate::record::hash;
use crate::study::comparison::{Comparison, Variant, report::report};
use crate::study::convergence::Convergence;
use crate::subject::{Kind, Subject};
use crate::tuning::{self, Host, Options, Strategy};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: target::Arguments,
    /// The strategies, each perhaps with trials of its own, as in stormdrop,ansor:1000; dpansor:K+N
    /// gives K to the storm and N to the raindrop
    #[arg(
        long = "strategy",
        visible_alias = "strategies",
        value_name = "NAME[:N]",
        value_delimiter = ',',
        value_parser = parse_variant,
        default_value = "stormdrop,dpansor,ansor,droplet,annealing,genetic,random"
    )]
    variants: Vec<(Strategy, Option<u32>, Option<u32>)>,
    #[command(flatten)]
    prior: prior::Arguments,
    /// The trials of each run
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    trials: u32,
    /// The runs of each strategy
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
    seeds: u32,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    /// Where to write the table, the curves, and the logs that it resumes from [default: stormdrop-out/TARGET-compare]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn compare(arguments: Arguments) -> Result<(), Error> {
    let interrupt = Interrupt::listen(RESUMABLE)?;
    let (target, prior) = (arguments.target.load()?, Rc::new(arguments.prior.read()?));
    // Runs with other priors must not resume from these logs.
    let prior_tag = match &arguments.prior.files[..] {
        [] => String::new(),
        files => format!("-prior{}", hash(format_args!("{files:?}"))),
    };
    let out = arguments
        .out
        .clone()
        .map_or_else(|| target::default_out(&arguments.target.target, "-compare"), Ok)?;
    let files = ReportFiles::claim(&out, &["table.md", "table.csv", "comparison.json", "convergence.svg"])?;
    let mut variants = Vec::new();
    for &(strategy, trials, explore) in &arguments.variants {
        let variant = Variant { strategy, trials: trials.unwrap_or(arguments.trials), explore };
        variants.extend((!variants.contains(&variant)).then_some(variant));
    }
    let tune = async |variant: Variant, options: Options, convergence: &mut Convergence| {
        let (name, trials, seed) = (variant.name(), variant.trials, options.seed);
        say(format_args!("{name}, {trials} trials, seed {seed}"));
        let mut terminal = Terminal::new(&interrupt, |event| {
            show_warning(&event);
            convergence.report(event);
        });
        let mut measurers = target.open(seed, &terminal).await?;
        let log = out.join(format!("{}-{trials}{prior_tag}-seed{seed}.jsonl", name.replace(':', "-")));
        let history =
            if target.subject.kind() == Kind::Recording { vec![] } else { terminal.open_log(&log)? };
        let options = Options { prior: prior.clone(), ..options };
        let tuned = tuning::tune(&target.subject, &mut measurers, &options, &history, &mut terminal).await;
        tuned.map_err(|error| target.explain(error))
    };
    let first = u64::from(arguments.seed);
    let mut comparison = Comparison::run(variants, first..first + u64::from(arguments.seeds), tune).await?;
    if let Subject::Recording(recording) = &target.subject {
        comparison.look_up_winners(recording);
    } else {
        let terminal = Terminal::new(&interrupt, drop);
        let measurer = target.open(0, &terminal).await?.swap_remove(0);
        comparison.time_winners(&target.subject, measurer, &terminal).await?;
    }
    let name = arguments.target.target.file_name().unwrap_or_default().to_string_lossy();
    files.publish(&report(&name, &comparison), arguments.json)
}

/// The strategy, its trials in all, and those of its storm.
fn parse_variant(text: &str) -> Result<(Strategy, Option<u32>, Option<u32>), String> {
    let (name, trials) = text.split_once(':').map_or((text, None), |(name, trials)| (name, Some(trials)));
    let count = |trials: &str, least: u32| {
        let number = trials.parse().ok().filter(|&trials| trials >= least);
        number.ok_or(format!("`{trials}` is no number of trials"))
    };
    let strategy = name.trim().parse()?;
    match trials.and_then(|trials| trials.split_once('+')) {
        None => Ok((strategy, trials.map(|trials| count(trials, 1)).transpose()?, None)),
        Some((explore, exploit)) if strategy == Strategy::Dpansor => {
            let explore: u32 = count(explore, 1)?;
            Ok((strategy, Some(explore.saturating_add(count(exploit, 0)?)), Some(explore)))
        }
        Some(_) => Err(format!("only dpansor takes K+N; give {strategy} one number of trials")),
    }
}
