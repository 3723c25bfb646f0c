//! The user's files and directories, with errors that name them.

use std::fmt::Display;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::Error;
use crate::recording::MAX_BYTES;

/// Unpacks a `.gz`. A byte-order mark selects UTF-16, and bytes of other encodings do no harm inside a comment.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = |file| {
        let reader: Box<dyn Read> =
            if is_gzipped(path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)
    };
    if fs::File::open(path).and_then(read).map_err(|error| unusable("cannot read", path, error))? > MAX_BYTES
    {
        return Err(unusable(
            "cannot read",
            path,
            format_args!("it is longer than the limit of {MAX_BYTES} bytes"),
        ));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Packs a `.gz`.
pub fn write_text(path: &Path, text: &str) -> Result<(), Error> {
    let write = |mut file| {
        if !is_gzipped(path) {
            return Write::write_all(&mut file, text.as_bytes());
        }
        let mut encoder = GzEncoder::new(file, Default::default());
        encoder.write_all(text.as_bytes()).and_then(|()| encoder.try_finish())
    };
    fs::File::create(path)
        .and_then(write)
        .map_err(|error| Error::Other(format!("cannot write {}: {error}", path.display())))
}

fn is_gzipped(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// In lower case, and before any `.gz`.
pub fn extension(path: &Path) -> String {
    let path = if is_gzipped(path) { path.with_extension("") } else { path.into() };
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn are_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

pub fn unusable(what: &str, path: &Path, cause: impl Display) -> Error {
    Error::BadInput(format!("{what} {}: {cause}", path.display()))
}

/// A directory that proved writable before the work began.
pub struct OutputDirectory(PathBuf);

impl OutputDirectory {
    pub fn create(path: PathBuf) -> Result<OutputDirectory, Error> {
        let trial = path.join(format!(".stormdrop-{}", std::process::id()));
        fs::create_dir_all(&path)
            .and_then(|()| fs::write(&trial, ""))
            .and_then(|()| fs::remove_file(&trial))
            .map_err(|error| unusable("cannot write to the directory", &path, error))?;
        Ok(OutputDirectory(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        let path = self.0.join(name);
        fs::write(&path, contents)
            .map_err(|error| Error::Other(format!("cannot write {}: {error}", path.display())))
    }
}
