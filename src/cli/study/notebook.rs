//! A study's results so far, a file for each, from which it resumes.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cli::Error;
use crate::cli::files::OutputDirectory;

pub struct Notebook(OutputDirectory);

impl Notebook {
    pub fn open(path: PathBuf) -> Result<Notebook, Error> {
        OutputDirectory::create(path).map(Notebook)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// One that is damaged is worked out again.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path().join(format!("{name}.json"))).ok()?).ok()
    }

    pub fn write<T: Serialize>(&self, name: &str, result: T) -> Result<T, Error> {
        self.0.write(&format!("{name}.json"), serde_json::json!(result).to_string()).map(|()| result)
    }

    pub fn entry<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.read(name).map_or_else(|| self.write(name, work()?), Ok)
    }
}
