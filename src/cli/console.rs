//! The process's stdout and stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use indicatif::MultiProgress;

use crate::error::Error;

/// The progress bars, which are hidden while a line is written.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Writes a line to stderr. Unlike `eprintln!`, it carries on if nobody is listening.
pub fn say(line: impl Display) {
    let write = || _ = io::stderr().write_all(format!("{line}\n").as_bytes());
    // Hiding a bar panics once its terminal has closed.
    if io::stderr().is_terminal() { BARS.suspend(write) } else { write() }
}

pub fn try_print(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

/// Writes a line to stdout. A reader that has left, such as `head`, is no error.
pub fn print(line: impl Display) -> Result<(), Error> {
    match try_print(line) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Other(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}
