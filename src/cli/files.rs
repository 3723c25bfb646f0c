//! The user's files and directories, with errors that name them.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use super::Error;

/// A byte-order mark selects UTF-16, and bytes of other encodings do no harm inside a comment.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let bytes = fs::read(path).map_err(|error| unusable("cannot read", path, error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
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
