//! A network from the disk, or by its built-in name.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bytes::Bytes;

use super::console::say;
use super::files::{self, unusable};
use crate::error::Error;
use crate::file_kind::describe_unsupported;
use crate::graph::{self, Imported, MissingFiles, Model, Network, onnx, warnings, zoo};
use crate::workload::Sizes;

/// Protocol Buffers' own limit, past which weights are external.
const MAX_MODEL_BYTES: u64 = 2 << 30;

/// Gives `None` if the target is not a network. The files of its external weights are added to `inputs`.
pub fn load(
    target: &Path,
    (sizes, context): (&Sizes, Option<i64>),
    needs_weights: bool,
    inputs: &mut Vec<PathBuf>,
) -> Result<Option<Imported>, Error> {
    let (refusal, mut missing) = (|cause| unusable("cannot import", target, cause), MissingFiles::default());
    let model = match target.to_str().and_then(zoo::build) {
        Some(model) => model,
        None if files::extension(target) == "onnx" => {
            files::refuse_unsupported(target)?;
            read(target, &mut missing, inputs).map_err(|cause| refusal(missing.explain(cause)))?
        }
        None if context.is_some() => {
            return Err(unusable("cannot give a context to", target, "it is no .onnx model"));
        }
        None => return Ok(None),
    };
    if let Some(statement) = missing.statement().filter(|_| needs_weights) {
        return Err(refusal(format!(
            "{statement}. Put the weights beside the model, or add --random-weights to tune it for its speed alone"
        )));
    }
    let imported = graph::import(Model { context, ..model }, sizes).map_err(refusal)?;
    let (name, plan) = (target.display(), &imported.network.plan);
    say(format_args!("{name} has {} layers, in {} tasks", plan.layers.len(), plan.tasks.len()));
    warnings(&imported).iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(Some(imported))
}

/// For the commands that study only networks.
pub fn network(imported: &Option<Imported>, path: &Path) -> Result<Rc<Network>, Error> {
    let refusal = || unusable("cannot study", path, "it is neither a built-in network nor an .onnx file");
    Ok(imported.as_ref().ok_or_else(refusal)?.network.clone())
}

fn read(path: &Path, missing: &mut MissingFiles, inputs: &mut Vec<PathBuf>) -> graph::Result<Model> {
    if fs::metadata(path).map_err(|error| error.to_string())?.len() > MAX_MODEL_BYTES {
        return Err(format!("it is longer than the limit of {MAX_MODEL_BYTES} bytes"));
    }
    // A download cache links a model and its data into another folder, where they lie side by side.
    let folders = [path.into(), path.canonicalize().unwrap_or_default()]
        .map(|path| path.with_file_name(".").canonicalize());
    let is_beside = |file: &Path| folders.iter().flatten().any(|folder| file.starts_with(folder));
    let mut known = BTreeMap::new();
    let mut external = |name: &str| {
        if !known.contains_key(name) {
            let file = match path.with_file_name(name).canonicalize() {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    missing.note(name);
                    Ok(None)
                }
                Ok(real) if !real.is_file() || !is_beside(&real) => {
                    return Err(format!(
                        "its external data, `{name}`, is outside the model's folder, or is no file"
                    ));
                }
                real => real.and_then(fs::read).map(|file| Some(Bytes::from(file))),
            };
            let file = file.map_err(|error| format!("cannot read `{name}`: {error}"))?;
            // Weights can look like anything, so only a pointer to them is refused.
            let pointer = file.as_ref().filter(|bytes| bytes.starts_with(b"version https://git-lfs."));
            if let Some(what) = pointer.and_then(|bytes| describe_unsupported(name, bytes)) {
                return Err(format!("cannot read `{name}`: {what}"));
            }
            inputs.push(path.with_file_name(name));
            known.insert(name.to_string(), file);
        }
        Ok(known[name].clone())
    };
    onnx::read(fs::read(path).map_err(|error| error.to_string())?.into(), &mut external)
}
