//! `stormdrop export`.

use std::path::PathBuf;

use super::console::{print, say};
use super::export::{self, ExportDirectory};
use super::files::{self, unusable};
use super::target::{self, TargetOptions};
use super::tune::parse_prefix;
use crate::error::Error;
use crate::tuning::Winners;

const UNCHECKED: &str = "warning: these are not the very kernels that were checked, as the target or Stormdrop's \
    version has changed. Tune again to check them";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  stormdrop export model.onnx model/winners.json --out model")]
pub struct Arguments {
    /// The workload or the model that was tuned; a model may have other weights of the same shapes
    target: PathBuf,
    /// The winners.json of its export
    winners: PathBuf,
    /// Where to write the export [default: stormdrop-out/TARGET]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn rebuild(Arguments { target, winners: path, out }: Arguments) -> Result<(), Error> {
    let refusal = |cause: String| unusable("cannot use the winners", &path, cause);
    let winners = Winners::read(&files::read_text(&path)?).map_err(refusal)?;
    parse_prefix(&winners.prefix).map_err(|cause| refusal(format!("its `prefix` is wrong: {cause}")))?;
    if !winners.device.is_plausible() {
        return Err(refusal("its `device` describes no real one".into()));
    }
    let (sizes, context) = winners.sizes();
    let context = context.filter(|_| files::extension(&target) == "onnx");
    let options =
        TargetOptions { sizes, context, needs_weights: !winners.random_weights, ..TargetOptions::default() };
    let loaded = options.load(&target)?;

    let out = out.map_or_else(|| target::default_out(&target, ""), Ok)?;
    let mut out = ExportDirectory::claim(out, loaded.inputs.clone())?;
    out.check(&export::names(loaded.subject.kind(), &winners.device.target))?;
    let weights = loaded.imported.as_ref().map(|imported| out.stage_weights(imported)).transpose()?;
    let rebuilt = winners.rebuild(&loaded.subject, weights.map(|(_, weights)| weights));
    let rebuilt = rebuilt.map_err(|cause| refusal(format!("{cause}. Tune {} itself", target.display())))?;
    out.replace(&rebuilt.files, &loaded.subject.id().hash)?;
    if !rebuilt.is_as_checked {
        say(UNCHECKED);
    }
    print(format_args!("Exported to {}, for {}", out.path().display(), winners.device.label()))
}
