//! Which files of a directory are an export that Stormdrop wrote.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use flate2::CrcReader;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::switch::{NAMES, RECEIPT, final_path};
use crate::cli::{files, weights};
use crate::emit::{FALLBACK_FILE, MANIFEST_FILE, Manifest, WEIGHTS_FILE, source_file};
use crate::hardware::{Hardware, Target};
use crate::program::KERNEL_MARK;
use crate::subject::Kind;
use crate::tuning::{WINNERS_FILE, Winners};

const BANNER: &str = " A kernel tuned by Stormdrop. ";

/// A record of what was written, by which a later run detects that a file was edited.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    /// The hash of the workload that was tuned.
    pub workload: String,
    pub checksums: BTreeMap<String, u32>,
}

/// The export that a directory holds.
#[derive(Default)]
pub struct ExistingExport {
    /// Those of its files that are as they were written.
    pub intact: Vec<&'static str>,
    /// The rest, which were changed or deleted.
    pub changed: Vec<&'static str>,
    manifest: Value,
    workload: Option<String>,
}

pub fn checksum(path: &Path) -> io::Result<u32> {
    let mut reader = CrcReader::new(File::open(path)?);
    io::copy(&mut reader, &mut io::sink()).map(|_| reader.crc().sum())
}

/// The names of the files that an export may have.
pub fn names(kind: Kind, target: &Target) -> Vec<&'static str> {
    let source = source_file(target);
    let companions: &[_] = match target {
        Target::WebGpu(_) => &[WINNERS_FILE, "kernel.js", FALLBACK_FILE],
        Target::Wasm(_) => &[WINNERS_FILE, "kernel.js"],
        _ => &[WINNERS_FILE, "kernel.h"],
    };
    match kind {
        Kind::Recording => vec![MANIFEST_FILE],
        Kind::Template => vec![MANIFEST_FILE, source],
        Kind::Workload => [&[MANIFEST_FILE, source], companions].concat(),
        Kind::Network => [&[MANIFEST_FILE, source, WEIGHTS_FILE], companions].concat(),
    }
}

impl ExistingExport {
    pub fn find(out: &Path) -> ExistingExport {
        let is_file = |path: &Path| fs::symlink_metadata(path).is_ok_and(|found| found.is_file());
        let text = |name| {
            Some(final_path(out, name))
                .filter(|path| is_file(path))
                .and_then(|path| files::read_text(&path).ok())
        };
        let manifest =
            text(MANIFEST_FILE).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let receipt = text(RECEIPT).and_then(|text| serde_json::from_str::<Receipt>(&text).ok());
        let mut listed: Vec<_> = match &receipt {
            Some(receipt) => NAMES.into_iter().filter(|name| receipt.checksums.contains_key(*name)).collect(),
            None => described(&manifest).unwrap_or_default(),
        };
        let is_intact = |name: &str| match &receipt {
            Some(receipt) => checksum(&out.join(name)).is_ok_and(|sum| sum == receipt.checksums[name]),
            None => looks_generated(out, name, &manifest),
        };
        // A repository keeps the winners without the rest, and released exports have none.
        listed.retain(|&name| name != WINNERS_FILE);
        let (mut intact, changed): (Vec<_>, _) =
            listed.into_iter().partition(|name| is_file(&out.join(name)) && is_intact(name));
        intact.extend(text(WINNERS_FILE).and_then(|text| Winners::read(&text).ok()).map(|_| WINNERS_FILE));
        ExistingExport { intact, changed, manifest, workload: receipt.map(|receipt| receipt.workload) }
    }

    /// The export's time, if it is whole and could stand in for the export with this manifest.
    pub fn seconds_if_equivalent(&self, manifest: &Value, workload: &str) -> Option<f64> {
        let device = |manifest: &Value| {
            let hardware = Hardware::deserialize(&manifest["device"]).ok()?;
            Some((hardware.fingerprint(), hardware.gpu().copied()))
        };
        let ports = |manifest: &Value| {
            let tensors = manifest["tensors"].as_array()?.iter();
            Some(Vec::from_iter(tensors.filter(|tensor| tensor["role"] != "temporary").cloned()))
        };
        let is_same_workload = match &self.workload {
            Some(own) => own == workload,
            None => ports(manifest).is_some() && ports(manifest) == ports(&self.manifest),
        };
        let is_alike =
            ["sizes", "prefix", "weightsChecksum"].iter().all(|key| self.manifest[key] == manifest[key]);
        let is_equivalent = is_same_workload && is_alike && device(&self.manifest) == device(manifest);
        self.manifest["time"].as_f64().filter(|_| is_equivalent && self.changed.is_empty())
    }
}

/// The files of an export without a receipt, such as the page's, if this is its manifest.
fn described(manifest: &Value) -> Option<Vec<&'static str>> {
    let device = Hardware::deserialize(&manifest["device"]).ok()?;
    let kind = match manifest["kind"].as_str() {
        Some("template") => Kind::Template,
        Some("recording") => Kind::Recording,
        _ if manifest["carriesWeights"] == true => Kind::Network,
        _ => Kind::Workload,
    };
    let mut names = names(kind, &device.target);
    names.retain(|&name| name != FALLBACK_FILE || manifest["fallback"].is_object());
    (manifest["format"].is_u64() && manifest["schedule"].is_object()).then_some(names)
}

fn looks_generated(out: &Path, name: &str, manifest: &Value) -> bool {
    let text = || files::read_text(&out.join(name)).unwrap_or_default();
    match name {
        MANIFEST_FILE => true,
        // A template's result is the user's text, so nothing shows whether they have worked on it since.
        _ if manifest["kind"] == "template" => false,
        WEIGHTS_FILE => Manifest::deserialize(manifest).is_ok_and(|own| weights::verified(out, &own).is_ok()),
        "kernel.wat" => text().starts_with("(module"),
        "kernel.wgsl" | FALLBACK_FILE => text().contains(KERNEL_MARK),
        _ => text().lines().take(2).any(|line| line.contains(BANNER)),
    }
}
