//! What the compiler may ask about a target. A rule asks for the one fact that it depends on, and never for the kind
//! of device, so a new target is one more arm of [`Capabilities::of`] and a back end.
//!
//! Masked loads and fused multiply-adds are not here, since no rule depends on them: a back end that lacks one spells
//! it with other instructions, as C does for SSE2.

use crate::hardware::{Cpu, Engine, Gpu, Hardware, Isa, Multiprocessors, Target, VECTOR};

/// A kernel is a grid of workgroups, each of one or more invocations. On a CPU it has one, and is called a thread's task.
/// A limit that a target does not have is `i64::MAX`.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub heuristics: Heuristics,
    pub machine_model: MachineModel,
    pub tails: Tails,

    pub max_invocations: i64,
    /// The size of a workgroup before tuning.
    pub preferred_invocations: i64,
    pub subgroup_size: Option<i64>,
    /// Neighbouring invocations that access neighbouring elements share one transaction with memory.
    pub coalesces_accesses: bool,
    /// A workgroup has fast memory that its invocations fill together. Otherwise a task has scratch memory.
    pub has_shared_memory: bool,
    /// Shared memory can hold f16.
    pub has_shared_f16: bool,

    /// The f32s in a vector.
    pub lanes: i64,
    /// The registers that a register tile and its operands should fit.
    pub registers: i64,
    /// A register holds a whole vector, and not one scalar.
    pub has_vector_registers: bool,
    /// A vector can be loaded or stored at any element. Otherwise a whole array is declared to hold vectors.
    pub has_unaligned_vectors: bool,
    /// Otherwise integers and indices are computed one lane at a time.
    pub has_integer_vectors: bool,
    /// Single instructions move values between the lanes of vectors.
    pub has_lane_permutes: bool,
    /// One instruction loads a vector of 32-bit elements from an address for each lane.
    pub has_vector_gathers: bool,
    pub dot: DotProduct,
    /// A faster one that takes its place where the factors are small enough.
    pub restricted_dot: Option<DotProduct>,
    /// The next compiler keeps arithmetic in the order that it is given, so that order decides what is spilled.
    pub keeps_instruction_order: bool,
    /// The most values of one read that may leave a loop. More would only be spilled, and loaded again.
    pub max_hoisted_values: i64,

    pub has_prefetch: bool,
    /// One thread's share of each level of cache. It is zero for a level that is absent or unknown.
    pub cache_bytes: [i64; 3],
    pub cache_line_bytes: i64,

    pub max_workgroups: i64,
    /// Of one kernel.
    pub max_buffers: i64,
    pub max_buffer_bytes: i64,
    /// Of shared or scratch memory.
    pub max_workgroup_bytes: i64,
    pub max_tile_registers: i64,
    /// Of all the loops of one invocation together.
    pub max_iterations: i64,
    /// The copies that unrolling may make of one statement.
    pub max_unrolled_steps: i64,
    /// In the units of `KernelCounts::code`. Compiling takes most of a trial, so this bounds a trial's time.
    pub max_code: f64,
}

/// Which tile sizes are offered, and how random points and starting points are made.
#[derive(Clone, Copy, Debug)]
pub enum Heuristics {
    /// For register tiles inside cache tiles, which a few threads share out.
    CacheTiles,
    /// For workgroups of many invocations.
    Workgroups,
}

/// Which counts, features and formula describe a kernel's cost.
#[derive(Clone, Copy, Debug)]
pub enum MachineModel {
    Cores(CoreModel),
    /// Invocations run in step, in warps.
    Warps(Multiprocessors),
    /// A software adapter runs the warps on a CPU.
    SoftwareWarps,
}

#[derive(Clone, Copy, Debug)]
pub struct CoreModel {
    pub threads: f64,
    /// The cycles before the result of a multiply-add can be used.
    pub fma_latency: f64,
    /// One instruction loads a vector of halves or bytes and widens it.
    pub has_widening_loads: bool,
    /// The vector registers that the next compiler keeps for itself.
    pub reserved_registers: f64,
}

/// The instruction that multiplies the integers in two words and adds the products to a third. All of these are exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DotProduct {
    /// Of signed 16-bit integers.
    Pairs,
    SignedBytes,
    /// The first word's are unsigned, and the second's signed.
    MixedBytes,
    /// The same without VNNI. It adds two products in 16 bits, so it is only for factors whose sum cannot saturate those.
    SmallBytes,
    /// Wasm's. The first word's are from 0 to 127, since engines differ on any others, and the second's are signed.
    SevenBits,
}

impl DotProduct {
    /// The products in one.
    pub fn terms(self) -> i64 {
        if self == DotProduct::Pairs { 2 } else { 4 }
    }
}

/// What happens where tiles do not divide an axis.
#[derive(Clone, Copy, Debug)]
pub enum Tails {
    /// Tiles run past the end, where guards discard their elements.
    Guard,
    /// The last tile moves back to end with the axis, and computes some elements twice. Every vector is then whole.
    ShiftInwards,
}

impl Capabilities {
    pub fn of(hardware: &Hardware) -> Capabilities {
        match &hardware.target {
            Target::WebGpu(gpu) | Target::Cuda(gpu) => Capabilities::of_gpu(gpu, hardware.software),
            Target::Cpu(cpu) => Capabilities::of_cpu(cpu),
            Target::Wasm(engine) => Capabilities::of_engine(engine),
            // Nothing is compiled for it, but its logs are read as any others are.
            Target::Recording => Capabilities::of_gpu(&Gpu::default(), false),
        }
    }

    fn of_gpu(Gpu { f16, subgroup_size, limits, multiprocessors }: &Gpu, is_software: bool) -> Capabilities {
        let warps = MachineModel::Warps(multiprocessors.unwrap_or(Multiprocessors::TYPICAL));
        let grid = i64::from(limits.max_compute_workgroups_per_dimension).saturating_pow(2);
        Capabilities {
            heuristics: Heuristics::Workgroups,
            machine_model: if is_software { MachineModel::SoftwareWarps } else { warps },
            tails: Tails::Guard,
            max_invocations: limits.invocations().into(),
            preferred_invocations: if is_software { 16 } else { 64 },
            subgroup_size: subgroup_size.map(i64::from),
            coalesces_accesses: !is_software,
            has_shared_memory: true,
            has_shared_f16: *f16,
            lanes: VECTOR,
            // Beyond this many, some GPUs spill.
            registers: 128,
            has_vector_registers: false,
            has_unaligned_vectors: false,
            has_integer_vectors: false,
            has_lane_permutes: false,
            has_vector_gathers: false,
            dot: DotProduct::SignedBytes,
            restricted_dot: None,
            keeps_instruction_order: false,
            max_hoisted_values: i64::MAX,
            has_prefetch: false,
            cache_bytes: [0; 3],
            cache_line_bytes: 128,
            max_workgroups: grid.min(i32::MAX.into()),
            max_buffers: limits.max_storage_buffers_per_shader_stage.into(),
            max_buffer_bytes: limits.buffer_bytes().try_into().unwrap_or(i64::MAX),
            max_workgroup_bytes: limits.max_compute_workgroup_storage_size.into(),
            max_tile_registers: 512,
            // Mesa's software driver silently leaves a shader's loops after 65,535 in all. The bound also keeps a
            // single workgroup, which no probe can shorten, away from a GPU's watchdog.
            max_iterations: 60_000,
            max_unrolled_steps: 4096,
            // SwiftShader compiles this much in about 0.7 s. Several times more can kill a browser's GPU process.
            max_code: 6_000.0,
        }
    }

    fn of_cpu(cpu: &Cpu) -> Capabilities {
        Capabilities {
            heuristics: Heuristics::CacheTiles,
            machine_model: MachineModel::Cores(CoreModel {
                threads: cpu.threads.into(),
                fma_latency: cpu.fma_latency.into(),
                has_widening_loads: matches!(cpu.isa, Isa::Avx2 | Isa::Avx512),
                reserved_registers: 0.0,
            }),
            tails: Tails::ShiftInwards,
            max_invocations: 1,
            preferred_invocations: 1,
            subgroup_size: None,
            coalesces_accesses: false,
            has_shared_memory: false,
            has_shared_f16: false,
            lanes: cpu.lanes(),
            registers: cpu.vector_registers(),
            has_vector_registers: true,
            has_unaligned_vectors: true,
            has_integer_vectors: true,
            has_lane_permutes: true,
            has_vector_gathers: matches!(cpu.isa, Isa::Avx2 | Isa::Avx512),
            dot: match (cpu.isa, cpu.byte_dot) {
                (Isa::Sve, _) | (Isa::Neon, true) => DotProduct::SignedBytes,
                (_, true) => DotProduct::MixedBytes,
                (_, false) => DotProduct::Pairs,
            },
            restricted_dot: (matches!(cpu.isa, Isa::Avx2 | Isa::Avx512) && !cpu.byte_dot)
                .then_some(DotProduct::SmallBytes),
            keeps_instruction_order: true,
            max_hoisted_values: cpu.vector_registers() * 3 / 4,
            has_prefetch: true,
            cache_bytes: cpu.cache_bytes.map(i64::from),
            cache_line_bytes: cpu.cache_line_bytes.into(),
            max_workgroups: i64::MAX,
            max_buffers: i64::MAX,
            max_buffer_bytes: i64::MAX,
            max_workgroup_bytes: 8 << 20,
            max_tile_registers: 3 * cpu.vector_registers(),
            max_iterations: i64::MAX,
            max_unrolled_steps: 2_500,
            // gcc compiles this much in about half a second.
            max_code: 2_500.0,
        }
    }

    fn of_engine(Engine { cpu, relaxed_simd }: &Engine) -> Capabilities {
        let (threads, fma_latency) = (cpu.threads.into(), cpu.fma_latency.into());
        Capabilities {
            machine_model: MachineModel::Cores(CoreModel {
                threads,
                fma_latency,
                has_widening_loads: true,
                reserved_registers: 2.0,
            }),
            restricted_dot: relaxed_simd.then_some(DotProduct::SevenBits),
            has_prefetch: false,
            max_buffer_bytes: Engine::MAX_BUFFER_BYTES as i64,
            ..Capabilities::of_cpu(cpu)
        }
    }

    /// Whether a workgroup can have more than one.
    pub fn has_invocations(&self) -> bool {
        self.max_invocations > 1
    }

    /// The f32s that one register holds.
    pub fn register_lanes(&self) -> i64 {
        if self.has_vector_registers { self.lanes } else { 1 }
    }
}
