//! The files of an export, and what its manifest describes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{c, cuda};
use crate::hardware::{Hardware, Target};
use crate::program::{Buffer, Launch, Program};
use crate::space::Parameters;
use crate::workload::Role;

pub const MANIFEST_FILE: &str = "manifest.json";
pub const WEIGHTS_FILE: &str = "weights.bin";
pub const DEFAULT_PREFIX: &str = "kernel";
const SCRIPT_FILE: &str = "kernel.js";
const HEADER_FILE: &str = "kernel.h";

/// Raised when an older reader would misread a manifest. `runtime.js` has the same number.
pub const FORMAT: u64 = 1;
const RUNTIME: &str = include_str!("runtime.js");

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    format: u64,
    target: String,
    pub device: Hardware,
    sizes: BTreeMap<String, i64>,
    schedule: Parameters,
    /// In seconds.
    time: Option<f64>,
    /// What the names of the three functions start with, in C and CUDA.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cflags: Vec<String>,
    /// They are in [`WEIGHTS_FILE`], one after another.
    #[serde(default)]
    pub carries_weights: bool,
    needs_f16: bool,
    needs_subgroup_size: Option<u32>,
    tensors: Vec<Buffer>,
    prepare: Vec<Launch>,
    launches: Vec<Launch>,
}

pub struct Export<'a> {
    pub program: &'a Program,
    pub hardware: &'a Hardware,
    pub sizes: &'a [(String, i64)],
    /// The time of one run, where it was measured.
    pub seconds: Option<f64>,
    /// An identifier.
    pub prefix: &'a str,
    /// As a network's does.
    pub carries_weights: bool,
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
    #[error("{MANIFEST_FILE} is inconsistent: {0}")]
    Inconsistent(String),
}

/// The file that has the kernels.
pub fn source_file(target: &Target) -> &'static str {
    match target {
        Target::WebGpu(_) | Target::Recording => "kernel.wgsl",
        Target::Cuda(_) => "kernel.cu",
        Target::Cpu(_) => "kernel.c",
    }
}

impl Export<'_> {
    /// By name.
    pub fn files(&self) -> BTreeMap<String, String> {
        let Export { program, hardware, prefix, .. } = *self;
        let manifest = Manifest {
            format: FORMAT,
            target: hardware.target.name().into(),
            device: hardware.clone(),
            sizes: self.sizes.iter().cloned().collect(),
            schedule: program.schedule.clone(),
            time: self.seconds,
            prefix: (!matches!(hardware.target, Target::WebGpu(_))).then(|| prefix.into()),
            cflags: hardware.cpu().map(c::cflags).unwrap_or_default(),
            carries_weights: self.carries_weights,
            needs_f16: program.needs_f16,
            needs_subgroup_size: program.needs_subgroup_size,
            tensors: program.buffers.clone(),
            prepare: program.prepare.clone(),
            launches: program.launches.clone(),
        };
        let (name, (source, companion)) = match &hardware.target {
            Target::WebGpu(_) => {
                let script = script(&serde_json::json!(manifest).to_string(), &program.source);
                (SCRIPT_FILE, (program.source.clone(), script))
            }
            Target::Cuda(_) => (HEADER_FILE, cuda::files(self)),
            Target::Cpu(cpu) => (HEADER_FILE, c::files(self, cpu)),
            Target::Recording => unreachable!("nothing is generated for a recording"),
        };
        let json = serde_json::to_string_pretty(&manifest).expect("a manifest's keys are strings");
        BTreeMap::from([
            (source_file(&hardware.target).into(), source),
            (name.into(), companion),
            (MANIFEST_FILE.into(), json + "\n"),
        ])
    }
}

/// Both texts go in as string literals, so that no name in them can become code.
fn script(manifest: &str, source: &str) -> String {
    let [manifest, source] = [manifest, source].map(serde_json::Value::from);
    let runtime = RUNTIME.replace("\nexport ", "\n");
    format!(
        "// A kernel tuned by Stormdrop. Its interface is at the end of this file.

{runtime}
const source = {source};

/** @type {{Manifest}} */
export const manifest = JSON.parse({manifest});

/** The features and limits to pass to `adapter.requestDevice`. */
export const deviceDescriptor = deviceDescriptorFor(manifest);

/**
 * Compiles the kernel and uploads its weights. A network's are the bytes of {WEIGHTS_FILE}, which
 * is fetched from beside this file unless they are given.
 * @param {{GPUDevice}} device
 * @param {{Tensors | Uint8Array | ArrayBuffer}} [weights]
 */
export async function create(device, weights) {{
  if (manifest.carriesWeights) weights ??= await fetchWeights(new URL(\"{WEIGHTS_FILE}\", import.meta.url));
  return createKernel(manifest, source, device, weights);
}}
"
    )
}

impl Manifest {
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

    /// What it describes, given the text of its [`source_file`].
    pub fn program(&self, source: &str) -> Result<Program, ImportError> {
        let program = Program {
            schedule: self.schedule.clone(),
            source: source.to_owned(),
            buffers: self.tensors.clone(),
            prepare: self.prepare.clone(),
            launches: self.launches.clone(),
            needs_f16: self.needs_f16,
            needs_subgroup_size: self.needs_subgroup_size,
        };
        check_tensors(&program.buffers)
            .and_then(|()| check_launches(&program, source_file(&self.device.target)))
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
            .try_fold(dtype.bytes(), |bytes, &extent| bytes.checked_mul(extent.try_into().ok()?))
            .and_then(|bytes| bytes.checked_next_multiple_of(4));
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::hardware::Gpu;
    use crate::space;
    use crate::workload::DType;

    fn program() -> Program {
        let tensor = |name: &str, role| Buffer {
            contents: None,
            name: name.into(),
            role,
            dtype: DType::F16,
            shape: vec![3],
            bytes: 8,
        };
        let launch = |entry: &str, bindings| Launch {
            interface: Default::default(),
            entry: entry.into(),
            workgroups: [2, 1, 1],
            invocations: 64,
            workgroup_bytes: 0,
            bindings,
        };
        Program {
            schedule: Parameters::from([("tile.i".into(), space::Value::Number(8))]),
            source: "// `${x}` \"quoted\"\nfn pack() {}\nfn main() {}\n".into(),
            buffers: vec![
                tensor("__proto__", Role::Weight),
                tensor("Y", Role::Output),
                Buffer { bytes: 16, ..tensor("packed", Role::Temporary) },
            ],
            prepare: vec![launch("pack", vec![0, 2])],
            launches: vec![launch("main", vec![2, 1])],
            needs_f16: true,
            needs_subgroup_size: Some(4),
        }
    }

    fn files() -> BTreeMap<String, String> {
        let hardware = Hardware {
            name: "An adapter".into(),
            driver: "A driver".into(),
            software: false,
            emulated: false,
            target: Target::WebGpu(Gpu::default()),
        };
        let (program, sizes) = (&program(), &[("N".into(), 3)]);
        Export {
            program,
            hardware: &hardware,
            sizes,
            seconds: Some(0.25),
            prefix: "",
            carries_weights: false,
        }
        .files()
    }

    fn import(manifest: &str, source: &str) -> Result<Program, ImportError> {
        Manifest::read(manifest)?.program(source)
    }

    fn manifest() -> Value {
        serde_json::from_str(&files()[MANIFEST_FILE]).unwrap()
    }

    #[test]
    fn an_export_imports_as_the_same_program() {
        let files = files();
        assert_eq!(import(&files[MANIFEST_FILE], &files["kernel.wgsl"]).unwrap(), program());
    }

    #[test]
    fn the_manifest_says_what_was_tuned_and_where() {
        let manifest = manifest();
        assert_eq!(manifest["device"]["name"], "An adapter");
        assert_eq!(manifest["sizes"], json!({"N": 3}));
        assert_eq!(manifest["schedule"], json!({"tile.i": 8}));
        assert_eq!(manifest["time"], 0.25);
    }

    #[test]
    fn the_script_holds_the_shader_as_a_string() {
        let files = files();
        let line = files[SCRIPT_FILE].lines().find_map(|line| line.strip_prefix("const source = "));
        let source: String = serde_json::from_str(line.unwrap().trim_end_matches(';')).unwrap();
        assert_eq!(source, program().source);
    }

    #[test]
    fn the_runtime_reads_this_format() {
        assert!(RUNTIME.contains(&format!("const FORMAT = {FORMAT};")));
        assert!(RUNTIME.contains(&format!("const KERNEL_MARK = {:?};", crate::program::KERNEL_MARK)));
    }

    #[test]
    fn a_damaged_manifest_is_refused_with_the_cause() {
        for (pointer, value, cause) in [
            ("", json!({"format": 2}), "has format 2"),
            ("", json!({"format": 1}), "missing field"),
            ("", json!("text"), "expected an object"),
            ("/device/target", json!("abacus"), "unknown variant `abacus`"),
            ("/tensors/0", manifest()["tensors"][1].clone(), "two tensors are called `Y`"),
            ("/tensors/1/bytes", json!(4), "`Y` of shape [3] cannot have 4 bytes"),
            ("/tensors/1/shape", json!([-3]), "`Y` of shape [-3]"),
            ("/tensors/1/shape", json!([i64::MAX, i64::MAX]), "cannot have 8 bytes"),
            ("/prepare/0/entry", json!("pac"), "no entry point `pac`"),
            ("/launches/0/workgroups/1", json!(0), "no workgroups"),
            ("/launches/0/bindings/0", json!(3), "binds tensor 3"),
            ("/launches", json!([]), "no launch writes the output `Y`"),
        ] {
            let mut manifest = manifest();
            *manifest.pointer_mut(pointer).unwrap() = value;
            let message = import(&manifest.to_string(), &program().source).unwrap_err().to_string();
            assert!(message.contains(cause), "{pointer}: {message}");
        }
        assert!(matches!(import("{\"format\": 1, \"tar", ""), Err(ImportError::Corrupt(_))));
    }
}
