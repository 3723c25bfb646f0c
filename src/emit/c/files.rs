//! The source of a CPU's export: the kernels, a pool of threads, and the three functions.

use crate::emit::Export;
use crate::emit::interface::{functions, header, tensor_table};
use crate::hardware::{Cpu, Isa};
use crate::program::Launch;

/// Defines `pool_start`, `pool_share` and `pool_stop`. It needs `_GNU_SOURCE`.
pub const POOL: &str = concat!(include_str!("cores.c"), include_str!("pool.c"));
const INTERFACE: &str = include_str!("interface.c");
const PROCESSOR: &str = include_str!("processor.c");
/// For a kernel with NEON's vectors that is compiled for a processor which also has SVE.
const WITHOUT_SVE: &str = "#undef __ARM_FEATURE_SVE\n";
const LOAD: &str = include_str!("load.c");
const LENGTHS: &str = include_str!("lengths.c");

/// What gcc or clang needs to compile a kernel as it was timed.
pub fn cflags(cpu: &Cpu) -> Vec<String> {
    let is_a64fx = cpu.cache_line_bytes == Cpu::A64FX.cache_line_bytes;
    let architecture = match cpu.isa {
        Isa::Sse2 | Isa::Neon => String::new(),
        // The generic tuning splits unaligned loads, and some others split multiply-adds.
        Isa::Avx2 => "-mavx2 -mfma -mf16c -mtune=haswell".into(),
        Isa::Avx512 => "-march=skylake-avx512 -mprefer-vector-width=512".into(),
        Isa::Sve if is_a64fx => format!("-mcpu=a64fx -msve-vector-bits={}", cpu.vector_bits),
        Isa::Sve => format!("-march=armv8.2-a+sve -msve-vector-bits={}", cpu.vector_bits),
    };
    let common = "-O2 -ffp-contract=fast -fno-math-errno -fno-tree-vectorize -pthread";
    common.split(' ').chain(architecture.split_whitespace()).map(String::from).collect()
}

/// The same for a user's kernel, which relies on the compiler to vectorise it.
pub fn template_cflags(cpu: &Cpu) -> Vec<String> {
    let kept =
        cflags(cpu).into_iter().filter(|flag| !["-O2", "-fno-tree-vectorize"].contains(&flag.as_str()));
    ["-O3", "-fopenmp-simd"].map(String::from).into_iter().chain(kept).collect()
}

/// The texts of `kernel.c` and `kernel.h`.
pub fn files(export: &Export, cpu: &Cpu) -> (String, String) {
    let (Export { program, .. }, notice) = (export, export.notice());
    let (prepare, runs) = (steps("prepare", &program.prepare), program.runs());
    let names = String::from_iter((0..runs.len()).map(|bucket| format!("run{bucket}_steps, ")));
    let runs =
        String::from_iter(runs.iter().enumerate().map(|(bucket, own)| steps(&format!("run{bucket}"), own)));
    let uses_byte_dot =
        u8::from(["dot_mixed_bytes(", "dot_signed_bytes("].iter().any(|call| program.source.contains(call)));
    let is_ranged = u8::from(export.is_ranged());
    let launches = program.prepare.iter().chain(&program.launches);
    let most_bindings = launches.clone().map(|launch| launch.bindings.len()).max().unwrap_or(1);
    let scratch_bytes = launches.map(|launch| launch.workgroup_bytes).max().unwrap_or(0);
    let (kernels, threads, flags) = (&program.source, cpu.threads, cflags(cpu).join(" "));
    let (tensors, interface) = (tensor_table(program), functions(export, [INTERFACE, LOAD, LENGTHS]));
    let without_sve = if cpu.isa == Isa::Neon { WITHOUT_SVE } else { "" };
    let source = format!(
        "/* A kernel tuned by Stormdrop. Compile it with: {flags} */
{notice}
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef KERNEL_THREADS
#define KERNEL_THREADS {threads}
#endif
#define SCRATCH_BYTES {scratch_bytes}
#define MOST_BINDINGS {most_bindings}
#define IS_RANGED {is_ranged}
#define USES_BYTE_DOT {uses_byte_dot}
#define LINKAGE static

{PROCESSOR}{without_sve}{kernels}
{POOL}
{tensors}
struct step {{
  tasks_function *tasks;
  long count;
  /* Positions among the tensors, up to a -1. */
  int bindings[MOST_BINDINGS + 1];
}};
{prepare}{runs}/* One for each bucket of lengths. */
static const struct step *const runs[] = {{{names}}};

{interface}"
    );
    (source, header(export, "at any 4-byte alignment"))
}

fn steps(name: &str, launches: &[Launch]) -> String {
    let steps = String::from_iter(launches.iter().map(step));
    format!("static const struct step {name}_steps[] = {{\n{steps}  {{NULL, 0, {{-1}}}},\n}};\n")
}

fn step(Launch { entry, workgroups: [tasks, ..], bindings, .. }: &Launch) -> String {
    let positions: String = bindings.iter().map(|position| format!("{position}, ")).collect();
    format!("  {{{entry}, {tasks}, {{{positions}-1}}}},\n")
}
