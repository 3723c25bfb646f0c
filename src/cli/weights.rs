//! A model's `weights.bin`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use super::Error;
use super::files::{OutputDirectory, unusable};
use crate::emit::{Manifest, WEIGHTS_FILE};
use crate::graph::Imported;
use crate::program::{Buffer, Checksum, Weights};
use crate::workload::Role;

/// The file under a provisional name, so that a program which fails its check leaves an earlier export whole.
pub struct Staged {
    pub path: PathBuf,
    pub weights: Weights,
}

impl Staged {
    pub fn write(imported: &Imported, out: &OutputDirectory) -> Result<Staged, Error> {
        let mut staged = Staged {
            path: out.path().join(format!("{WEIGHTS_FILE}.partial")),
            weights: Weights { checksum: Checksum::EMPTY, are_random: imported.random_weights > 0 },
        };
        let write = |file| {
            let mut file = BufWriter::new(file);
            for bytes in imported.weights.iter().map(|weight| weight.bytes()) {
                staged.weights.checksum = staged.weights.checksum.with(&bytes);
                file.write_all(&bytes)?;
            }
            file.flush()
        };
        File::create(&staged.path).and_then(write).map_err(|error| unwritable(&staged.path, error))?;
        Ok(staged)
    }

    pub fn keep(self) -> Result<(), Error> {
        let path = self.path.with_file_name(WEIGHTS_FILE);
        fs::rename(&self.path, &path).map_err(|error| unwritable(&path, error))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    Error::Other(format!("cannot write {}: {error}", path.display()))
}

/// The file of an export, if it holds the manifest's weights.
pub fn verified(export: &Path, manifest: &Manifest) -> Result<PathBuf, Error> {
    let path = export.join(WEIGHTS_FILE);
    let unreadable = |error| unusable("cannot read", &path, error);
    let tensors = manifest.tensors.iter().map(|tensor| &tensor.buffer);
    let weights = tensors.filter(|tensor| tensor.role == Role::Weight);
    let (needed, found) = (
        weights.clone().map(Buffer::exact_bytes).sum::<u64>(),
        fs::metadata(&path).map_err(unreadable)?.len(),
    );
    if needed != found {
        return Err(unusable(
            "cannot use",
            &path,
            format_args!("it has {found} bytes, and the weights take {needed}"),
        ));
    }
    if let Some(wanted) = &manifest.weights_checksum {
        let (mut file, mut checksum) = (File::open(&path).map_err(unreadable)?, Checksum::EMPTY);
        for weight in weights {
            checksum = checksum.with(&read_next(&mut file, weight).map_err(unreadable)?);
        }
        if checksum.to_string() != *wanted {
            let cause = format!(
                "it is another model's, or damaged: its checksum is {checksum}, and not {wanted}. Use the file that was exported with this kernel"
            );
            return Err(unusable("cannot use", &path, cause));
        }
    }
    Ok(path)
}

pub fn read_next(file: &mut File, weight: &Buffer) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; weight.exact_bytes() as usize];
    file.read_exact(&mut bytes).map(|()| bytes)
}
