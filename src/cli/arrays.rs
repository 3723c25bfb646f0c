//! Arguments that give a tensor's values.

use std::fs;
use std::path::PathBuf;

use crate::npy;
use crate::subject::{GivenShape, Port};
use crate::workload::Array;

pub const SYNTAX: &str = "NAME=FILE.npy";

pub fn parse(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text.split_once('=').ok_or("expected NAME=FILE.npy, such as A=a.npy")?;
    Ok((name.into(), path.into()))
}

/// The header is spaced unlike NumPy's, which tells a later run that it may replace the file.
pub fn encode(array: &Array, shape: &[i64]) -> Vec<u8> {
    let mut bytes = npy::encode(array, shape);
    if shape.is_empty() {
        let at = bytes.windows(5).position(|end| end == b"(), }").expect("a scalar's header ends so");
        bytes[at..at + 5].copy_from_slice(b"()}  ");
    }
    bytes
}

pub fn read(path: &PathBuf, Port { name, dtype, shape, .. }: Port) -> Result<Array, String> {
    let array = fs::read(path).map_err(Into::into).and_then(|bytes| npy::tensor(&bytes, dtype, shape));
    array.map_err(|cause| format!("cannot read `{name}` from {}: {cause}", path.display()))
}

/// `None` for a file that `read` refuses.
pub fn shape(path: &PathBuf) -> Option<GivenShape> {
    npy::shape(&fs::read(path).ok()?).map(GivenShape::Whole)
}
