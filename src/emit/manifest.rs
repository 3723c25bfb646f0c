//! What an export says of itself, and reading that back as a program.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use miniz_oxide::deflate::compress_to_vec_zlib;
use serde::{Deserialize, Serialize};

use super::{Export, MANIFEST_FILE, c};
use crate::hardware::{Hardware, Target};
use crate::program::{BucketStart, Buffer, Launch, Program};
use crate::space::Parameters;
use crate::workload::{Extent, Role, Size, ranged};

/// Raised when an older reader would misread a manifest. `runtime/tensors.js` has the same number.
pub const FORMAT: u64 = 3;
/// What has no state still has this, and what has no ranged size either has the next.
const STATELESS_FORMAT: u64 = 2;
pub const FIXED_FORMAT: u64 = 1;
/// The highest of zlib's levels.
const COMPRESSION: u8 = 9;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    format: u64,
    target: String,
    pub device: Hardware,
    sizes: IndexMap<String, Size>,
    /// The names of the ranged sizes, in the order in which a run gives their lengths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ranged: Vec<String>,
    /// The most rows that its state holds. Kernels take the rows so far before the other lengths.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<i64>,
    /// The rows that a run appends: a number, or a ranged size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    appends: Option<Extent>,
    schedule: Parameters,
    /// In seconds.
    time: Option<f64>,
    /// What the names of the three functions start with, in C and CUDA.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cflags: Vec<String>,
    /// The weights are in [`super::WEIGHTS_FILE`], one after another.
    #[serde(default)]
    pub carries_weights: bool,
    /// An export without one takes any weights of the right size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weights_checksum: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub random_weights: bool,
    needs_f16: bool,
    needs_subgroup_size: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    needs_relaxed_simd: bool,
    /// The wasm, compressed by zlib and then in base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    module: Option<String>,
    pub tensors: Vec<ManifestTensor>,
    prepare: Vec<Launch>,
    launches: Vec<Launch>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    buckets: Vec<BucketStart>,
    /// Of the program for a device that cannot run this one. WGSL has it in [`super::FALLBACK_FILE`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Box<Manifest>>,
}

#[derive(Serialize, Deserialize)]
pub struct ManifestTensor {
    #[serde(flatten)]
    pub buffer: Buffer,
    /// Of an input whose elements are indices: they are valid from `-n` to `n - 1`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indexes: Option<i64>,
    /// Its extents in a run, if some are ranged. `shape` and `bytes` are then the most that they can be.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extents: Vec<Extent>,
}

/// Why an export cannot be run.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("{MANIFEST_FILE} is corrupt: {0}")]
    Corrupt(#[from] serde_json::Error),
    #[error("{MANIFEST_FILE} has format {0}, but this Stormdrop reads format {FORMAT}: use a newer one")]
    Newer(u64),
    #[error("it is the result for a {0}, which has only the best values and no interface of Stormdrop's")]
    NotGenerated(String),
    #[error("it is for wasm, which needs a JavaScript engine: import its kernel.js in a page or under Node")]
    NeedsEngine,
    #[error("{MANIFEST_FILE} is inconsistent: {0}")]
    Inconsistent(String),
}

impl Manifest {
    pub(super) fn of(export: &Export) -> Manifest {
        let Export { program, hardware, prefix, weights, indexes, .. } = *export;
        let (sizes, context) = (export.callers_sizes(), export.context());
        let tensor = |(at, buffer): (usize, &Buffer)| {
            let extents =
                export.extents.get(at).filter(|_| buffer.role != Role::State).cloned().unwrap_or_default();
            let buffer = match Extent::shape(&extents, &sizes).filter(|shape| !shape.is_empty()) {
                Some(shape) => Buffer::new(&buffer.name, buffer.role, buffer.dtype, &shape),
                None => buffer.clone(),
            };
            ManifestTensor {
                buffer,
                indexes: indexes.iter().find(|(input, _)| *input == at).map(|&(_, extent)| extent),
                extents,
            }
        };
        let ranged = Vec::from_iter(ranged(&sizes).map(|(name, _)| name.clone()));
        let callers = |bucket: &BucketStart| BucketStart {
            lengths: bucket.lengths[context.is_some().into()..].into(),
            ..*bucket
        };
        Manifest {
            format: match context {
                Some(_) => FORMAT,
                None if ranged.is_empty() => FIXED_FORMAT,
                None => STATELESS_FORMAT,
            },
            ranged,
            context,
            appends: export.appends.cloned(),
            target: hardware.target.name().into(),
            device: hardware.clone(),
            sizes: sizes.iter().cloned().collect(),
            schedule: program.schedule.clone(),
            time: export.seconds,
            prefix: matches!(hardware.target, Target::Cpu(_) | Target::Cuda(_)).then(|| prefix.into()),
            cflags: if let Target::Cpu(cpu) = &hardware.target { c::cflags(cpu) } else { Vec::new() },
            carries_weights: weights.is_some(),
            weights_checksum: weights.map(|weights| weights.checksum.to_string()),
            random_weights: weights.is_some_and(|weights| weights.are_random),
            needs_f16: program.needs_f16,
            needs_subgroup_size: program.needs_subgroup_size,
            needs_relaxed_simd: program.needs_relaxed_simd,
            module: (!program.binary.is_empty())
                .then(|| BASE64_STANDARD.encode(compress_to_vec_zlib(&program.binary, COMPRESSION))),
            tensors: program.buffers.iter().enumerate().map(tensor).collect(),
            prepare: program.prepare.clone(),
            launches: program.launches.clone(),
            buckets: program.buckets.iter().map(callers).collect(),
            fallback: export.fallback.map(|(program, seconds)| {
                Manifest::of(&Export { program, seconds: Some(seconds), fallback: None, ..*export }).into()
            }),
        }
    }

    pub fn read(text: &str) -> Result<Manifest, ImportError> {
        // The version is read alone, because the rest of a newer manifest may not parse.
        #[derive(Deserialize)]
        #[serde(expecting = "an object")]
        struct Versioned {
            format: u64,
            kind: Option<String>,
        }
        let text = text.trim_start_matches('\u{feff}');
        let Versioned { format, kind } = serde_json::from_str(text)?;
        if format > FORMAT {
            return Err(ImportError::Newer(format));
        }
        kind.map_or_else(|| Ok(serde_json::from_str(text)?), |kind| Err(ImportError::NotGenerated(kind)))
    }

    /// With the ranged ones in the order of their lengths.
    pub fn sizes(&self) -> Vec<(String, Size)> {
        let mut sizes = Vec::from_iter(self.sizes.clone());
        sizes.sort_by_cached_key(|(name, _)| self.ranged.iter().position(|own| own == name));
        sizes
    }

    /// What it describes, given the name and the text of the file that has its kernels.
    pub fn program(&self, file: &str, source: &str) -> Result<Program, ImportError> {
        if self.module.is_some() {
            return Err(ImportError::NeedsEngine);
        }
        let past = Vec::from_iter(self.context.map(|context| Size::Ranged(0, context - 1)));
        let with_past =
            |bucket: &BucketStart| BucketStart { lengths: [&past[..], &bucket.lengths].concat(), ..*bucket };
        let program = Program {
            schedule: self.schedule.clone(),
            source: source.to_owned(),
            buffers: self.tensors.iter().map(|tensor| tensor.buffer.clone()).collect(),
            prepare: self.prepare.clone(),
            launches: self.launches.clone(),
            buckets: self.buckets.iter().map(with_past).collect(),
            needs_f16: self.needs_f16,
            needs_subgroup_size: self.needs_subgroup_size,
            ..Program::default()
        };
        check_tensors(&program.buffers)
            .and_then(|()| check_launches(&program, file))
            .map_err(ImportError::Inconsistent)?;
        Ok(program)
    }
}

fn check_tensors(tensors: &[Buffer]) -> Result<(), String> {
    let mut names = BTreeSet::new();
    for Buffer { name, role, dtype, shape, bytes, .. } in tensors {
        // A network may give one of its inputs as an output.
        if *role != Role::Temporary && !names.insert((name, *role == Role::Output)) {
            return Err(format!("two tensors are called `{name}`"));
        }
        let needed = shape
            .iter()
            .try_fold(dtype.bits() as u64, |bits, &extent| bits.checked_mul(extent.try_into().ok()?))
            .map(|bits| bits.div_ceil(32) * 4);
        // A temporary is rounded up to whole vectors.
        let fits = |needed| needed == *bytes || *role == Role::Temporary && needed < *bytes;
        if !needed.is_some_and(fits) || *bytes == 0 {
            return Err(format!("tensor `{name}` of shape {shape:?} cannot have {bytes} bytes"));
        }
    }
    Ok(())
}

fn check_launches(program: &Program, file: &str) -> Result<(), String> {
    let words: Vec<_> = program.source.split(|c: char| c.is_whitespace() || c == '(').collect();
    let defined = BTreeSet::from_iter(
        words.windows(2).filter(|pair| ["fn", "void"].contains(&pair[0])).map(|pair| pair[1]),
    );
    for Launch { entry, workgroups, bindings, .. } in program.prepare.iter().chain(&program.launches) {
        if !defined.contains(entry.as_str()) {
            return Err(format!("{file} has no entry point `{entry}`"));
        }
        if workgroups.contains(&0) {
            return Err(format!("`{entry}` is launched with no workgroups"));
        }
        let count = program.buffers.len();
        if let Some(binding) = bindings.iter().find(|&&binding| binding >= count) {
            return Err(format!("`{entry}` binds tensor {binding}, but there are only {count}"));
        }
    }
    for (position, tensor) in program.buffers.iter().enumerate() {
        let bound = program.launches.iter().any(|launch| launch.bindings.contains(&position));
        if tensor.role == Role::Output && !bound {
            return Err(format!("no launch writes the output `{}`", tensor.name));
        }
    }
    Ok(())
}
