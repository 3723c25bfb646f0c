//! Temporary directories, named so that those of a killed process can be found.

use std::sync::Mutex;
use std::{env, fs, io};

use tempfile::TempDir;

static MAKING: Mutex<()> = Mutex::new(());

pub fn directory() -> io::Result<TempDir> {
    let _turn = MAKING.lock();
    tempfile::Builder::new().prefix(&prefix(std::process::id())).tempdir()
}

/// For a process that is about to exit while other threads compile: they can make no more.
pub fn remove_own() {
    std::mem::forget(MAKING.lock());
    remove_left_by(std::process::id());
}

pub fn remove_left_by(process: u32) {
    for entry in fs::read_dir(env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix(process)) {
            // A compiler that is still dying may add a file.
            _ = (0..3).any(|_| fs::remove_dir_all(entry.path()).is_ok());
        }
    }
}

fn prefix(process: u32) -> String {
    format!("stormdrop-build-{process}-")
}
