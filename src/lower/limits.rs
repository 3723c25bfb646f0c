//! Which schedules a device can run.

use std::collections::BTreeSet;

use super::Unfit;
use super::level::count;
use super::nest::{Array, Block, Memory, Nest, Nests, Statement};
use super::tally::Tally;
use crate::hardware::{Cpu, Hardware, Limits, Target};
use crate::schedule::Leaf;
use crate::workload::TensorId;

/// The scalars in one register tile, and the points that one statement is unrolled over.
const MAX_TILE: i64 = 512;
const MAX_UNROLLED: i64 = 4096;
/// Mesa's software driver silently leaves a shader's loops after 65,535 in all. The bound also
/// keeps a single workgroup, which no probe can shorten, away from a GPU's watchdog.
const MAX_ITERATIONS: i64 = 60_000;
/// In the units of [`Tally::code`]. SwiftShader compiles this much in about 0.7 s, which is most
/// of a trial, and a kernel several times larger can kill a browser's GPU process.
const MAX_CODE: f64 = 6_000.0;
/// A CPU's register tile may overflow the register file this many times.
const MAX_SPILLING: i64 = 3;
const MAX_SCRATCH_BYTES: i64 = 8 << 20;
/// gcc compiles this much in about half a second.
const MAX_CPU_CODE: f64 = 2_500.0;

/// Of one read's values. If more left a loop, they would only be copied to the stack and loaded from there.
pub fn most_hoisted(cpu: &Cpu) -> i64 {
    cpu.vector_registers() * 3 / 4
}

pub fn check_resources(nests: &Nests, hardware: &Hardware) -> Result<(), Unfit> {
    for id in &nests.interface {
        check_buffer(&nests.arrays[id.0], hardware)?;
    }
    for nest in nests.prepare.iter().chain(&nests.run) {
        let output = &nests.arrays[nest.output.0];
        check_buffer(output, hardware)?;
        let arrays: Vec<_> = arrays_of(nest).into_iter().map(|id| &nests.arrays[id.0]).collect();
        let needs = match &hardware.target {
            Target::WebGpu(gpu) | Target::Cuda(gpu) => needs_of_gpu(nest, &arrays, &gpu.limits),
            Target::Cpu(cpu) => needs_of_cpu(nest, &arrays, cpu),
            Target::Recording => unreachable!("nothing is generated for a recording"),
        };
        if let Some((what, needed, limit)) = needs.into_iter().find(|(_, needed, limit)| needed > limit) {
            return Err(Unfit(format!("`{}` needs {needed} {what}, and the limit is {limit}", output.name)));
        }
    }
    Ok(())
}

/// A resource, how much of it a kernel needs, and how much there is.
type Need = (&'static str, i64, i64);

fn needs_of_gpu(nest: &Nest, arrays: &[&Array], limits: &Limits) -> Vec<Need> {
    let buffers = arrays.iter().filter(|array| matches!(array.memory, Memory::Buffer(_))).count();
    let grid = i64::from(limits.max_compute_workgroups_per_dimension).pow(2).min(i32::MAX.into());
    let staged = workgroup_bytes(arrays.iter().copied());
    vec![
        ("invocations in a workgroup", count(&nest.invocations), limits.invocations().into()),
        ("workgroups", count(&nest.workgroups), grid),
        ("storage buffers", buffers as i64, limits.max_storage_buffers_per_shader_stage.into()),
        ("bytes of workgroup memory", staged, limits.max_compute_workgroup_storage_size.into()),
        ("registers in a tile", largest_tile(arrays, Array::elements), MAX_TILE),
        ("loop iterations in one invocation", iterations(&nest.body), MAX_ITERATIONS),
        ("unrolled steps", most_unrolled(nest, |block| count(&block.vars)), MAX_UNROLLED),
    ]
}

fn needs_of_cpu(nest: &Nest, arrays: &[&Array], cpu: &Cpu) -> Vec<Need> {
    let registers = largest_tile(arrays, |array| array.elements() / array.width);
    vec![
        ("bytes of scratch memory", workgroup_bytes(arrays.iter().copied()), MAX_SCRATCH_BYTES),
        ("registers in a tile", registers, MAX_SPILLING * cpu.vector_registers()),
        (
            "unrolled steps",
            most_unrolled(nest, |block| count(&block.vars) / block.width()),
            MAX_CPU_CODE as i64,
        ),
    ]
}

fn largest_tile(arrays: &[&Array], size: fn(&Array) -> i64) -> i64 {
    arrays.iter().copied().filter(|array| array.memory == Memory::Registers).map(size).max().unwrap_or(0)
}

fn most_unrolled(nest: &Nest, steps: fn(&Block) -> i64) -> i64 {
    Statement::assigns(&nest.body).into_iter().map(|assign| steps(&assign.block)).max().unwrap_or(0)
}

/// Counts the test that ends each loop too.
fn iterations(statements: &[Statement]) -> i64 {
    let of_loop = |statement: &Statement| match statement {
        Statement::Loop { var, body, .. } => var.extent.saturating_mul(1 + iterations(body)).min(1 << 40) + 1,
        _ => 0,
    };
    statements.iter().map(of_loop).sum()
}

/// A kernel that unrolls nothing is as small as its workload allows, so it always passes.
pub fn check_code_size(tallies: &[Tally], hardware: &Hardware) -> Result<(), Unfit> {
    let (limit, width) = hardware.cpu().map_or((MAX_CODE, 1), |cpu| (MAX_CPU_CODE, cpu.lanes()));
    match tallies.iter().find(|tally| tally.code > limit && tally.unrolled > width as f64) {
        Some(tally) => {
            Err(Unfit(format!("a kernel unrolls to {:.0} operations, and the limit is {limit}", tally.code)))
        }
        None => Ok(()),
    }
}

/// As WebGPU counts it: each array is rounded up to 16 bytes.
pub fn workgroup_bytes<'a>(arrays: impl Iterator<Item = &'a Array>) -> i64 {
    let staged = arrays.filter(|array| array.memory == Memory::Workgroup);
    staged.map(|array| array.bytes().min(1 << 40).next_multiple_of(16) as i64).sum()
}

fn check_buffer(array: &Array, hardware: &Hardware) -> Result<(), Unfit> {
    let limit = hardware
        .gpu()
        .map_or(u64::MAX, |gpu| gpu.limits.buffer_bytes())
        .min(i32::MAX as u64 * array.dtype.bytes());
    if array.bytes() > limit {
        let (name, bytes) = (&array.name, array.bytes());
        return Err(Unfit(format!(
            "`{name}` is too big for the device: it needs {bytes} bytes, and a buffer holds at most {limit}"
        )));
    }
    Ok(())
}

pub fn arrays_of(nest: &Nest) -> BTreeSet<TensorId> {
    let mut arrays = BTreeSet::new();
    for assign in Statement::assigns(&nest.body) {
        arrays.insert(assign.target);
        Leaf::for_each(&assign.value, &mut |leaf| leaf.for_each_tensor(&mut |id| _ = arrays.insert(id)));
    }
    arrays
}
