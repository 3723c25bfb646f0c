//! The source of a CUDA export: the kernels, and the three functions that launch them.

use std::collections::BTreeSet;

use crate::emit::Export;
use crate::emit::interface::{functions, header, tensor_table};
use crate::program::Launch;

const INTERFACE: &str = include_str!("interface.cu");
const LOAD: &str = include_str!("load.cu");
const LENGTHS: &str = include_str!("lengths.cu");

/// The texts of `kernel.cu` and `kernel.h`.
pub fn files(export: &Export) -> (String, String) {
    let (Export { program, prefix, .. }, notice) = (export, export.notice());
    // Two exports must be able to link into one program, and a kernel's name is global.
    let entries =
        BTreeSet::from_iter(program.prepare.iter().chain(&program.launches).map(|launch| &launch.entry));
    let renames: String = entries.iter().map(|entry| format!("#define {entry} {prefix}_{entry}\n")).collect();
    let (prepare, runs) = (steps("prepare", &program.prepare), program.runs());
    let names = String::from_iter((0..runs.len()).map(|bucket| format!("run{bucket}_steps, ")));
    let runs =
        String::from_iter(runs.iter().enumerate().map(|(bucket, own)| steps(&format!("run{bucket}"), own)));
    let is_ranged = export.is_ranged();
    let (kernels, tensors, interface) =
        (&program.source, tensor_table(program), functions(export, [INTERFACE, LOAD, LENGTHS]));
    let source = format!(
        "/* A kernel tuned by Stormdrop. Compile it with: nvcc -O3 -arch=native -c kernel.cu */
{notice}
#ifndef __CUDACC_RTC__
{renames}#endif

{kernels}
#ifndef __CUDACC_RTC__
{tensors}
{prepare}
{runs}
/* One for each bucket of lengths. */
static bool (*const runs[])(void **) = {{{names}}};
static const bool IS_RANGED = {is_ranged};

{interface}#endif
"
    );
    (source, header(export, "in device memory, aligned to 16 bytes"))
}

fn steps(name: &str, launches: &[Launch]) -> String {
    let steps = String::from_iter(launches.iter().map(step));
    format!("static bool {name}_steps(void **buffers) {{\n{steps}  return buffers != nullptr;\n}}\n")
}

fn step(Launch { entry, workgroups: [blocks, ..], invocations, bindings, .. }: &Launch) -> String {
    let arguments: Vec<_> = bindings.iter().map(|binding| format!("&buffers[{binding}]")).collect();
    format!(
        "  {{\n    void *arguments[] = {{{}}};\n    \
         if (cudaLaunchKernel((const void *){entry}, dim3({blocks}), dim3({invocations}), arguments, 0, 0) != cudaSuccess) return false;\n  }}\n",
        arguments.join(", ")
    )
}
