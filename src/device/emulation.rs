//! Whether this process runs under a user-mode emulator such as qemu.

use std::ffi::OsString;
use std::{env, fs};

/// The emulator's command up to the program's name, which is empty if the system starts it by itself.
/// qemu disguises `/proc/self`, but not `/proc/thread-self`.
pub fn emulator() -> Option<Vec<OsString>> {
    let real = fs::read_link("/proc/thread-self/exe").ok()?;
    if !real.file_name()?.to_string_lossy().starts_with("qemu") {
        return None;
    }
    let line = fs::read_to_string("/proc/thread-self/cmdline").ok()?;
    let words: Vec<_> = line.split_terminator('\0').collect();
    if words.first()?.contains("binfmt") {
        return Some(Vec::new());
    }
    let options = words.get(1..words.len().saturating_sub(env::args_os().len()))?;
    Some([real.into()].into_iter().chain(options.iter().map(OsString::from)).collect())
}
