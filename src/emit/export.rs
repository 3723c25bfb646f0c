//! The files of an export.

use std::collections::BTreeMap;

use super::{Manifest, c, cuda, script};
use crate::hardware::{Hardware, Target};
use crate::program::{Program, Weights};
use crate::workload::{Extent, Size, Sizes, context};

pub const MANIFEST_FILE: &str = "manifest.json";
pub const WEIGHTS_FILE: &str = "weights.bin";
pub const FALLBACK_FILE: &str = "fallback.wgsl";
pub const DEFAULT_PREFIX: &str = "kernel";
const SCRIPT_FILE: &str = "kernel.js";
const HEADER_FILE: &str = "kernel.h";

#[derive(Clone, Copy)]
pub struct Export<'a> {
    pub program: &'a Program,
    pub hardware: &'a Hardware,
    pub sizes: &'a Sizes,
    /// The time of one run, where it was measured.
    pub seconds: Option<f64>,
    /// An identifier.
    pub prefix: &'a str,
    /// The weights that the export carries, as a network's does.
    pub weights: Option<Weights>,
    /// The position of each input whose elements are indices, and the extent that they index.
    pub indexes: &'a [(usize, i64)],
    /// Of the inputs, weights and outputs in turn, for those whose shapes are ranged.
    pub extents: &'a [Vec<Extent>],
    /// The rows that a run appends, if there is state. The first ranged size is then the past.
    pub appends: Option<&'a Extent>,
    /// A program for the devices that cannot run the first, and its time.
    pub fallback: Option<(&'a Program, f64)>,
}

/// The file that has the kernels.
pub fn source_file(target: &Target) -> &'static str {
    match target {
        Target::WebGpu(_) | Target::Recording => "kernel.wgsl",
        Target::Cuda(_) => "kernel.cu",
        Target::Cpu(_) => "kernel.c",
        Target::Wasm(_) => "kernel.wat",
    }
}

impl Export<'_> {
    /// By name.
    pub fn files(&self) -> BTreeMap<String, String> {
        let Export { program, hardware, fallback, .. } = *self;
        let (manifest, fallback) = (Manifest::of(self), fallback.map(|(program, _)| program.source.as_str()));
        let compact = || serde_json::to_string(&manifest).expect("its keys are strings");
        let (name, (source, companion)) = match &hardware.target {
            Target::WebGpu(_) => {
                let script = script::for_webgpu(&compact(), &program.source, fallback);
                (SCRIPT_FILE, (self.notice() + &program.source, self.notice() + &script))
            }
            Target::Wasm(_) => {
                (SCRIPT_FILE, (program.source.clone(), self.notice() + &script::for_wasm(&compact())))
            }
            Target::Cuda(_) => (HEADER_FILE, cuda::files(self)),
            Target::Cpu(cpu) => (HEADER_FILE, c::files(self, cpu)),
            Target::Recording => unreachable!("nothing is generated for a recording"),
        };
        let json = serde_json::to_string_pretty(&manifest).expect("a manifest's keys are strings");
        let mut files = BTreeMap::from([
            (source_file(&hardware.target).into(), source),
            (name.into(), companion),
            (MANIFEST_FILE.into(), json + "\n"),
        ]);
        let fallback = fallback.filter(|_| matches!(hardware.target, Target::WebGpu(_)));
        files.extend(fallback.map(|source| (FALLBACK_FILE.into(), self.notice() + source)));
        files
    }

    pub(super) fn is_ranged(&self) -> bool {
        self.sizes.iter().any(|(_, size)| size.is_ranged())
    }

    pub(super) fn context(&self) -> Option<i64> {
        context(self.sizes)
    }

    /// The sizes that its caller knows. A decoder takes as many tokens as its context, and runs them in pieces.
    pub(super) fn callers_sizes(&self) -> Vec<(String, Size)> {
        let widened = |(name, size): &(String, Size)| match self.context().filter(|_| self.weights.is_some())
        {
            Some(context) if size.is_ranged() => (name.clone(), Size::Ranged(1, context)),
            _ => (name.clone(), *size),
        };
        self.sizes.iter().filter(|(_, size)| !size.is_past()).map(widened).collect()
    }

    /// A comment for the top of each source, which all their languages spell alike.
    pub(super) fn notice(&self) -> String {
        match self.weights {
            Some(Weights { are_random: true, .. }) => {
                format!("/* The weights in {WEIGHTS_FILE} are random, so the outputs mean nothing. */\n")
            }
            _ => String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::emit::ImportError;
    use crate::hardware::Gpu;
    use crate::program::{Buffer, Launch};
    use crate::space::{self, Parameters};
    use crate::workload::{DType, Role};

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
            ..Program::default()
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
        let (program, sizes) = (&program(), &[("N".into(), 3.into())]);
        Export {
            program,
            hardware: &hardware,
            sizes,
            seconds: Some(0.25),
            prefix: "",
            weights: None,
            indexes: &[],
            extents: &[],
            appends: None,
            fallback: None,
        }
        .files()
    }

    fn import(manifest: &str, source: &str) -> Result<Program, ImportError> {
        Manifest::read(manifest)?.program("kernel.wgsl", source)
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
        assert!(files()[SCRIPT_FILE].contains(&format!("= {}.map(", json!([program().source, ""]))));
    }

    #[test]
    fn a_damaged_manifest_is_refused_with_the_cause() {
        for (pointer, value, cause) in [
            ("", json!({"format": 4}), "has format 4"),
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
