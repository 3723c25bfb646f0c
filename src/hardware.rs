//! What a device is: its identity, limits and features.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The lanes of a vector on a GPU.
pub const VECTOR: i64 = 4;

/// Why a device cannot run a schedule, or a whole workload.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

pub type Result<T> = std::result::Result<T, Unsupported>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Hardware {
    /// The adapter or processor, as a person would name it.
    pub name: String,
    /// The browser, native driver or compiler, and its version. Each changes timings.
    pub driver: String,
    /// A GPU adapter that runs on the CPU, so its times say nothing about a GPU.
    pub software: bool,
    /// An emulator runs the kernels, so their times say nothing at all.
    pub emulated: bool,
    #[serde(flatten)]
    // Spelt out, or the declaration would be an interface that extends a union.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Target"))]
    pub target: Target,
}

/// The language that a device takes, and what its kernels must fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "target", rename_all = "lowercase")]
pub enum Target {
    WebGpu(Gpu),
    Cuda(Gpu),
    Cpu(Cpu),
    Wasm(Engine),
    /// There is no device: times are replayed from a table.
    Recording,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
#[serde(rename_all = "camelCase")]
pub struct Gpu {
    pub f16: bool,
    /// The least number of invocations in a subgroup, where the device has subgroups.
    pub subgroup_size: Option<u32>,
    pub limits: Limits,
    /// Only CUDA tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(optional))]
    pub multiprocessors: Option<Multiprocessors>,
}

/// A GPU's cores, and what each of them holds at once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Multiprocessors {
    pub count: u32,
    /// The f32 multiply-adds that one starts in a cycle.
    pub lanes: u32,
    pub invocations: u32,
    pub workgroups: u32,
    pub registers: u32,
    pub workgroup_bytes: u32,
}

impl Multiprocessors {
    /// Assumed of a GPU that does not tell. Stored features depend on these.
    pub const TYPICAL: Multiprocessors = Multiprocessors {
        count: 32,
        lanes: 128,
        invocations: 1536,
        workgroups: 16,
        registers: 65_536,
        workgroup_bytes: 65_536,
    };
}

/// What the WebGPU device that will run a kernel has, where that is less than the adapter offers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Restriction {
    pub limits: Limits,
    pub f16: bool,
    pub subgroups: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Cpu {
    pub isa: Isa,
    pub vector_bits: u32,
    /// The cycles before the result of a multiply-add can be used.
    pub fma_latency: u32,
    pub threads: u32,
    /// One thread's share of each level of cache, in bytes. It is zero for a level that is absent.
    pub cache_bytes: [u32; 3],
    pub cache_line_bytes: u32,
    /// It has an instruction for dot products of bytes: VNNI, or Arm's `sdot`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub byte_dot: bool,
}

/// A JavaScript engine, which compiles wasm for the processor under it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Engine {
    /// As far as wasm can use it: with vectors of 128 bits.
    #[serde(flatten)]
    pub cpu: Cpu,
    /// It has multiply-adds, and dot products of bytes.
    pub relaxed_simd: bool,
}

/// A CPU's vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Isa {
    Sse2,
    /// With FMA.
    Avx2,
    Avx512,
    Neon,
    Sve,
}

/// The limits of a GPU that bear on a kernel, under their WebGPU names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub max_compute_workgroup_storage_size: u32,
    pub max_compute_invocations_per_workgroup: u32,
    pub max_compute_workgroup_size_x: u32,
    pub max_compute_workgroups_per_dimension: u32,
    pub max_storage_buffers_per_shader_stage: u32,
    pub max_storage_buffer_binding_size: u64,
    pub max_buffer_size: u64,
}

impl Default for Limits {
    /// What every WebGPU device has.
    fn default() -> Limits {
        Limits {
            max_compute_workgroup_storage_size: 16 << 10,
            max_compute_invocations_per_workgroup: 256,
            max_compute_workgroup_size_x: 256,
            max_compute_workgroups_per_dimension: 65_535,
            max_storage_buffers_per_shader_stage: 8,
            max_storage_buffer_binding_size: 128 << 20,
            max_buffer_size: 256 << 20,
        }
    }
}

impl Gpu {
    pub fn restricted(&self, Restriction { limits, f16, subgroups }: &Restriction) -> Gpu {
        let (f16, subgroup_size) = (self.f16 && *f16, self.subgroup_size.filter(|_| *subgroups));
        Gpu { f16, subgroup_size, limits: self.limits.least(limits), ..*self }
    }
}

impl Restriction {
    pub const FEATURES: [&str; 2] = ["shader-f16", "subgroups"];

    /// As in `requestDevice`, a limit that is not given has its default, and a feature is absent.
    /// Those that have no bearing on a kernel are ignored.
    pub fn new(limits: &BTreeMap<String, u64>, features: &[String]) -> Result<Restriction> {
        let mut all = serde_json::json!(Limits::default());
        for (name, &limit) in limits {
            match all.get_mut(name) {
                Some(_) if limit == 0 => return Err(Unsupported(format!("{name} must be at least 1"))),
                Some(value) => *value = limit.into(),
                None => {}
            }
        }
        let limits = Limits::deserialize(all).map_err(|error| Unsupported(error.to_string()))?;
        let [f16, subgroups] = Restriction::FEATURES.map(|name| features.iter().any(|given| given == name));
        Ok(Restriction { limits, f16, subgroups })
    }
}

impl Limits {
    fn least(&self, other: &Limits) -> Limits {
        macro_rules! least {
            ($($limit:ident),*) => { Limits { $($limit: self.$limit.min(other.$limit)),* } };
        }
        least!(
            max_compute_workgroup_storage_size,
            max_compute_invocations_per_workgroup,
            max_compute_workgroup_size_x,
            max_compute_workgroups_per_dimension,
            max_storage_buffers_per_shader_stage,
            max_storage_buffer_binding_size,
            max_buffer_size
        )
    }

    pub fn invocations(&self) -> u32 {
        self.max_compute_invocations_per_workgroup.min(self.max_compute_workgroup_size_x)
    }

    pub fn buffer_bytes(&self) -> u64 {
        self.max_storage_buffer_binding_size.min(self.max_buffer_size)
    }
}

impl Cpu {
    /// Fujitsu's A64FX, with one thread on each core of its four groups of twelve.
    pub const A64FX: Cpu = Cpu {
        isa: Isa::Sve,
        vector_bits: 512,
        fma_latency: 9,
        threads: 48,
        cache_bytes: [64 << 10, (8 << 20) / 12, 0],
        cache_line_bytes: 256,
        byte_dot: true,
    };

    pub fn lanes(&self) -> i64 {
        (self.vector_bits / 32).into()
    }

    pub fn vector_registers(&self) -> i64 {
        if matches!(self.isa, Isa::Sse2 | Isa::Avx2) { 16 } else { 32 }
    }
}

impl Engine {
    /// Half of all the memory that kernels have.
    pub const MAX_BUFFER_BYTES: u64 = 1 << 30;
}

impl Target {
    /// As `--device` and a manifest spell it.
    pub fn name(&self) -> &'static str {
        match self {
            Target::WebGpu(_) => "webgpu",
            Target::Cuda(_) => "cuda",
            Target::Cpu(_) => "cpu",
            Target::Wasm(_) => "wasm",
            Target::Recording => "recording",
        }
    }
}

impl Hardware {
    /// Two devices have the same fingerprint exactly when a time measured on one holds on the other.
    pub fn fingerprint(&self) -> String {
        let threads = self.cpu().map(|cpu| format!(" | {} threads", cpu.threads)).unwrap_or_default();
        let emulated = if self.emulated { " | emulated" } else { "" };
        format!("{} | {}{threads}{emulated}", self.name, self.driver)
    }

    /// Its name, with any caveat about its times.
    pub fn label(&self) -> String {
        let is_replayed = self.target == Target::Recording;
        let caveats = [
            (self.software, ", a software adapter"),
            (self.emulated, ", emulated"),
            (is_replayed, ", replayed"),
        ];
        let that_hold = caveats.into_iter().filter(|(holds, _)| *holds);
        that_hold.fold(self.name.clone(), |label, (_, caveat)| label + caveat)
    }

    /// Whether kernels can be generated for it. A description from a file may have been edited.
    pub fn is_plausible(&self) -> bool {
        match &self.target {
            Target::Cpu(cpu) | Target::Wasm(Engine { cpu, .. }) => {
                [cpu.threads, cpu.fma_latency, cpu.cache_bytes[0]].iter().all(|&count| count > 0)
                    && (128..=2048).contains(&cpu.vector_bits)
                    && cpu.vector_bits.is_multiple_of(128)
                    && cpu.cache_line_bytes >= 16
            }
            Target::WebGpu(gpu) | Target::Cuda(gpu) => {
                gpu.limits.invocations() > 0 && gpu.subgroup_size != Some(0)
            }
            Target::Recording => false,
        }
    }

    pub fn gpu(&self) -> Option<&Gpu> {
        match &self.target {
            Target::WebGpu(gpu) | Target::Cuda(gpu) => Some(gpu),
            Target::Cpu(_) | Target::Wasm(_) | Target::Recording => None,
        }
    }

    pub fn cpu(&self) -> Option<&Cpu> {
        if let Target::Cpu(cpu) | Target::Wasm(Engine { cpu, .. }) = &self.target { Some(cpu) } else { None }
    }

    /// The f32s in a vector.
    pub fn lanes(&self) -> i64 {
        self.cpu().map_or(VECTOR, Cpu::lanes)
    }

    pub fn subgroup_size(&self) -> Option<u32> {
        self.gpu()?.subgroup_size
    }
}
