//! A network from the disk, or by its built-in name.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::Path;

use bytes::Bytes;

use super::files::{self, OutputDirectory, unusable};
use super::{Error, say};
use crate::emit::WEIGHTS_FILE;
use crate::graph::{self, Imported, Model, Weight, onnx, zoo};

/// Protocol Buffers' own limit, past which weights are external.
const MOST_BYTES: u64 = 2 << 30;

/// `None` if the target is no network.
pub fn load(target: &Path, sizes: &[(String, i64)]) -> Result<Option<Imported>, Error> {
    let refusal = |cause| unusable("cannot import", target, cause);
    let model = match target.to_str().and_then(zoo::build) {
        Some(model) => model,
        None if files::extension(target) == "onnx" => read(target).map_err(refusal)?,
        None => return Ok(None),
    };
    let imported = graph::import(model, sizes).map_err(refusal)?;
    let (name, plan) = (target.display(), &imported.network.plan);
    say(format_args!("{name} has {} layers, in {} tasks", plan.layers.len(), plan.tasks.len()));
    imported.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(Some(imported))
}

fn read(path: &Path) -> graph::Result<Model> {
    if fs::metadata(path).map_err(|error| error.to_string())?.len() > MOST_BYTES {
        return Err(format!("it is longer than the limit of {MOST_BYTES} bytes"));
    }
    // A download cache links a model and its data into another folder, where they lie side by side.
    let folders = [path.into(), path.canonicalize().unwrap_or_default()]
        .map(|path| path.with_file_name(".").canonicalize());
    let mut known = BTreeMap::new();
    let mut external = |name: &str| {
        if !known.contains_key(name) {
            let file = match path.with_file_name(name).canonicalize() {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                Ok(real)
                    if !real.is_file()
                        || !folders.iter().flatten().any(|folder| real.starts_with(folder)) =>
                {
                    return Err(format!(
                        "its external data, `{name}`, is outside the model's folder, or is no file"
                    ));
                }
                real => real.and_then(fs::read).map(|file| Some(Bytes::from(file))),
            };
            known.insert(name.to_string(), file.map_err(|error| format!("cannot read `{name}`: {error}"))?);
        }
        Ok(known[name].clone())
    };
    onnx::read(fs::read(path).map_err(|error| error.to_string())?.into(), &mut external)
}

pub fn write_weights(weights: &[Weight], out: &OutputDirectory) -> Result<(), Error> {
    let path = out.path().join(WEIGHTS_FILE);
    let write = |file| {
        let mut file = BufWriter::new(file);
        weights.iter().try_for_each(|weight| file.write_all(&weight.bytes())).and_then(|()| file.flush())
    };
    File::create(&path)
        .and_then(write)
        .map_err(|error| Error::Other(format!("cannot write {}: {error}", path.display())))
}
