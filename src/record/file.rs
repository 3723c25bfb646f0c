//! A log in a file.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::{Log, LogError, Record};

/// A log that is open for appending, and locked against other tunings.
pub struct LogFile(File);

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Format(#[from] LogError),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("another tuning is writing to it")]
    InUse,
}

impl LogFile {
    /// Opens or creates a log and gives its records. A torn last line is cut off; a file with
    /// any other fault is left as it is.
    pub fn open(path: &Path) -> Result<(LogFile, Vec<Record>), FileError> {
        // Not in append mode, in which Windows refuses to shorten a file.
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        if !file.metadata()?.is_file() {
            return Err(FileError::NotAFile);
        }
        // Some network file systems have no locks, which is no reason to refuse them.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(FileError::InUse);
        }
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        let Log { records, intact_bytes } = Log::read(&text)?;
        if intact_bytes < text.len() {
            file.set_len(intact_bytes as u64)?;
            file.seek(SeekFrom::End(0))?;
        }
        if !records.is_empty() && !text[..intact_bytes].ends_with(b"\n") {
            file.write_all(b"\n")?;
        }
        Ok((LogFile(file), records))
    }

    /// The records of a log that is only to be read.
    pub fn read(path: &Path) -> Result<Vec<Record>, FileError> {
        Ok(Log::read(&fs::read(path)?)?.records)
    }

    /// The record is on the disk when this returns: a bad kernel can take the machine down.
    pub fn append(&mut self, record: &Record) -> io::Result<()> {
        self.0.write_all(record.to_line().as_bytes())?;
        self.0.sync_data()
    }
}
