//! What a device runs: source, buffers and launches.

mod interface;
mod weights;

pub use interface::{Access, Interface, Sampler, Slot, TEXEL_TYPES, Texture, Wrapping};
pub use weights::{Checksum, Weights};

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::hardware::{Gpu, Target};
use crate::space::Parameters;
use crate::workload::{DType, Role, Size};

/// The word that fills every output before a checked run. It is a NaN with an unusual payload both
/// as an f32 and as two f16s. An integer may rightly be equal to it.
pub const POISON: u32 = 0x7fd5_7fd5;

/// Begins each kernel of generated WGSL, which needs only what precedes the first. A compiler reads a whole module
/// for every entry point, so a network's kernels are compiled apart. `runtime/webgpu.js` has the same line.
pub const KERNEL_MARK: &str = "// ---- kernel ----\n";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
#[serde(rename_all = "camelCase")]
pub struct Program {
    /// The decisions that it was made from, from which a worker makes it again.
    pub schedule: Parameters,
    /// One module of WGSL, C, CUDA or wasm's text format. WGSL is as a browser wants it, with each `enable` directive on
    /// a line of its own.
    pub source: String,
    /// The same module as an engine takes it, if it is wasm.
    #[serde(skip)]
    pub binary: Vec<u8>,
    /// Inputs, weights, outputs and state in declaration order, the lengths if any size is ranged, then this program's temporaries.
    pub buffers: Vec<Buffer>,
    /// Run once, when the weights are known: they fill temporaries with re-laid-out weights.
    pub prepare: Vec<Launch>,
    /// One run, in order. It never depends on what outputs or its own temporaries held before.
    pub launches: Vec<Launch>,
    /// With ranged sizes, a run is only the launches of the bucket that has its lengths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buckets: Vec<BucketStart>,
    pub needs_f16: bool,
    /// The source is right only where subgroups have at least this many invocations.
    pub needs_subgroup_size: Option<u32>,
    #[serde(skip)]
    pub needs_relaxed_simd: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Buffer {
    pub name: String,
    pub role: Role,
    pub dtype: DType,
    /// Row-major.
    pub shape: Vec<i64>,
    /// The elements' size, rounded up to a multiple of four.
    pub bytes: u64,
    /// Of a template's arguments, which the program brings with it. They come before the temporaries.
    #[serde(skip)]
    pub contents: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub entry: String,
    /// Any smaller grid is safe to run, and does that share of the work. A CPU's are its tasks.
    pub workgroups: [u32; 3],
    pub invocations: u32,
    pub workgroup_bytes: u32,
    /// The buffer at each binding of group 0. The entry point uses them all, so the automatic
    /// pipeline layout has them all.
    pub bindings: Vec<usize>,
    #[serde(skip)]
    pub interface: Interface,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct BucketStart {
    /// Of each ranged size.
    pub lengths: Vec<Size>,
    /// The position of its first launch. They go on to the next bucket's first.
    pub launch: usize,
}

impl Program {
    /// Whether a device has the features and the limits that it needs. An export's runtime asks the same.
    pub fn fits(&self, target: &Target) -> bool {
        match target {
            Target::WebGpu(gpu) | Target::Cuda(gpu) => self.fits_gpu(gpu),
            Target::Wasm(engine) => engine.relaxed_simd || !self.needs_relaxed_simd,
            Target::Cpu(_) | Target::Recording => true,
        }
    }

    fn fits_gpu(&self, Gpu { f16, subgroup_size, limits, .. }: &Gpu) -> bool {
        let fits = |launch: &Launch| {
            launch.invocations <= limits.invocations()
                && launch.workgroup_bytes <= limits.max_compute_workgroup_storage_size
                && launch.workgroups.iter().all(|&count| count <= limits.max_compute_workgroups_per_dimension)
                && launch.bindings.len() <= limits.max_storage_buffers_per_shader_stage as usize
        };
        (*f16 || !self.needs_f16)
            && self.needs_subgroup_size <= *subgroup_size
            && self.buffers.iter().all(|buffer| buffer.bytes <= limits.buffer_bytes())
            && self.prepare.iter().chain(&self.launches).all(fits)
    }

    /// The launches of each bucket. A program without buckets has one list.
    pub fn runs(&self) -> Vec<&[Launch]> {
        let starts = self.buckets.iter().skip(1).map(|bucket| bucket.launch);
        let edges = Vec::from_iter([0].into_iter().chain(starts).chain([self.launches.len()]));
        edges.windows(2).map(|pair| self.launches.get(pair[0]..pair[1]).unwrap_or_default()).collect()
    }

    /// With only the launches of a run at these lengths, unless they are in no bucket.
    pub fn at(&self, lengths: &[i64]) -> Option<Program> {
        let has_them = |bucket: &BucketStart| {
            bucket.lengths.iter().zip(lengths).all(|(size, &length)| size.contains(length))
        };
        let bucket = self.buckets.iter().position(has_them).or(self.buckets.is_empty().then_some(0))?;
        Some(Program { launches: self.runs()[bucket].into(), buckets: Vec::new(), ..self.clone() })
    }

    /// Whether a launch that prepares binds this buffer: a weight, or its copy in another layout.
    pub fn prepares(&self, buffer: usize) -> bool {
        self.prepare.iter().any(|launch| launch.bindings.contains(&buffer))
    }

    /// The position and the bytes of each buffer that runs read and never change: weights, in any layout. Those of
    /// 32-bit integers are left out, since they are often indices, which decide what else is read.
    pub fn fixed_buffers(&self) -> Vec<(usize, u64)> {
        let bound = BTreeSet::from_iter(self.launches.iter().flat_map(|launch| &launch.bindings));
        let is_fixed = |&at: &usize| self.buffers[at].role == Role::Weight || self.prepares(at);
        let is_data = |&at: &usize| !matches!(self.buffers[at].dtype, DType::I32 | DType::U32);
        bound
            .into_iter()
            .copied()
            .filter(is_fixed)
            .filter(is_data)
            .map(|at| (at, self.buffers[at].bytes))
            .collect()
    }
}

impl Buffer {
    pub fn new(name: &str, role: Role, dtype: DType, shape: &[i64]) -> Buffer {
        let bytes = dtype.bytes_of(shape.iter().product()).next_multiple_of(4);
        Buffer { name: name.into(), role, dtype, shape: shape.into(), bytes, contents: None }
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product::<i64>() as usize
    }

    /// The size of its elements, without rounding up.
    pub fn exact_bytes(&self) -> u64 {
        self.dtype.bytes_of(self.elements() as i64)
    }
}
