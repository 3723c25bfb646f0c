//! Replaces all the files of an export in one step, in a directory that may hold other files.
//!
//! No system call renames several files, so for a moment each name is a symbolic link through one link, `current`:
//!
//! 1. The earlier files are hard-linked into `old`, and `current` leads there.
//! 2. Each name becomes a link to `current/NAME`, which changes nothing that a reader sees.
//! 3. One rename points `current` at `new`.
//! 4. [`finish_switch`] puts the files themselves in place of the links, which again changes nothing.
//!
//! Wherever this stops, the names give one export whole, and [`finish_switch`] tidies up.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::emit::{FALLBACK_FILE, MANIFEST_FILE, WEIGHTS_FILE};
use crate::tuning::WINNERS_FILE;

/// Within the directory, where Stormdrop keeps what is no part of the export.
pub const STATE: &str = ".stormdrop";
pub const RECEIPT: &str = "receipt.json";
/// Every name that an export's file may have.
pub const NAMES: [&str; 10] = [
    "kernel.c",
    "kernel.cu",
    "kernel.h",
    "kernel.js",
    "kernel.wat",
    "kernel.wgsl",
    FALLBACK_FILE,
    MANIFEST_FILE,
    WEIGHTS_FILE,
    WINNERS_FILE,
];
const OLD: &str = "old";
const NEW: &str = "new";
const CURRENT: &str = "current";
/// Where a link is made, since only a rename can put it in another's place.
const LINK: &str = "link";

/// Where the new export's files are written first.
pub fn staging(out: &Path) -> PathBuf {
    out.join(STATE).join(NEW)
}

/// Keeps the export from being replaced while it is held, where the file system has locks.
pub fn lock_for_reading(out: &Path) -> Option<File> {
    File::open(out.join(STATE)).ok().filter(|state| state.lock_shared().is_ok())
}

/// The files named `new`, which are staged and on the disk, take the place of those named `old`.
pub fn replace(out: &Path, old: &[&str], new: &[&str]) -> io::Result<()> {
    let state = out.join(STATE);
    let _readers_wait = File::open(&state).map(|state| (state.lock(), state));
    match link_old(&state, out, old) {
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) => {
            move_in(out, old, new)?;
        }
        linked => {
            linked?;
            for name in
                NAMES.into_iter().chain([RECEIPT]).filter(|name| old.contains(name) || new.contains(name))
            {
                put_link(&state, &link_target(name), &final_path(out, name))?;
            }
            sync(&[&state, out]);
            put_link(&state, NEW.as_ref(), &state.join(CURRENT))?;
            sync(&[&state]);
        }
    }
    finish_switch(out)
}

/// Turns links back into the files that they lead to, and removes whatever was staged.
pub fn finish_switch(out: &Path) -> io::Result<()> {
    let state = out.join(STATE);
    for name in NAMES.into_iter().chain([RECEIPT]) {
        let (final_path, file) = (final_path(out, name), state.join(CURRENT).join(name));
        let is_link = if_present(fs::symlink_metadata(&final_path))?.is_some_and(|found| found.is_symlink());
        if is_link && fs::read_link(&final_path)? == link_target(name) {
            if file.try_exists()? { fs::rename(file, final_path) } else { fs::remove_file(final_path) }?;
        }
    }
    if staging(out).exists() {
        sync(&[&state, out]);
    }
    // This does not follow a link.
    [CURRENT, LINK, OLD, NEW]
        .iter()
        .try_for_each(|name| if_present(fs::remove_dir_all(state.join(name))).map(drop))
}

fn link_old(state: &Path, out: &Path, old: &[&str]) -> io::Result<()> {
    fs::create_dir(state.join(OLD))?;
    old.iter().try_for_each(|name| fs::hard_link(final_path(out, name), state.join(OLD).join(name)))?;
    symlink(OLD.as_ref(), &state.join(CURRENT))?;
    sync(&[&state.join(OLD), &state.join(NEW), state]);
    Ok(())
}

/// For a file system without links. The manifest is removed first and written last, so that no mixture is ever an export.
fn move_in(out: &Path, old: &[&str], new: &[&str]) -> io::Result<()> {
    let order = [RECEIPT].into_iter().chain(NAMES.into_iter().filter(|name| *name != MANIFEST_FILE));
    let order = order.chain([MANIFEST_FILE]);
    for name in order.clone().rev().filter(|name| old.contains(name)) {
        fs::remove_file(final_path(out, name))?;
    }
    order
        .filter(|name| new.contains(name))
        .try_for_each(|name| fs::rename(staging(out).join(name), final_path(out, name)))
}

pub fn final_path(out: &Path, name: &str) -> PathBuf {
    if name == RECEIPT { out.join(STATE).join(name) } else { out.join(name) }
}

/// What the link at a name's place points to.
fn link_target(name: &str) -> PathBuf {
    Path::new(if name == RECEIPT { "" } else { STATE }).join(CURRENT).join(name)
}

fn put_link(state: &Path, link_target: &Path, final_path: &Path) -> io::Result<()> {
    symlink(link_target, &state.join(LINK)).and_then(|()| fs::rename(state.join(LINK), final_path))
}

#[cfg(unix)]
fn symlink(link_target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(link_target, link)
}

/// Windows allows symbolic links only to some users.
#[cfg(not(unix))]
fn symlink(_: &Path, _: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

/// Keeps the steps in order across a power cut, on the file systems that can sync a directory.
fn sync(directories: &[&Path]) {
    directories.iter().for_each(|path| _ = File::open(path).and_then(|directory| directory.sync_all()));
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
