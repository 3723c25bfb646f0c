//! Arguments that give a tensor's values.

use std::fs;
use std::path::PathBuf;

use crate::npy;
use crate::tuning::Port;
use crate::workload::Array;

pub const SYNTAX: &str = "NAME=FILE.npy";

pub fn parse(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text.split_once('=').ok_or("expected NAME=FILE.npy, such as A=a.npy")?;
    Ok((name.into(), path.into()))
}

pub fn read(path: &PathBuf, Port { name, dtype, shape, .. }: Port) -> Result<Array, String> {
    let array = fs::read(path).map_err(Into::into).and_then(|bytes| npy::tensor(&bytes, dtype, shape));
    array.map_err(|cause| format!("cannot read `{name}` from {}: {cause}", path.display()))
}
