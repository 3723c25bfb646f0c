//! Checks that a program's nests are within the limits of its target. `Capabilities` gives the reason for each limit.

use super::level::count;
use super::nest::{KernelArray, Memory, Nest, Nests, Statement, workgroup_bytes};
use crate::hardware::{Result, Unsupported};
use crate::schedule::Capabilities;
use crate::workload::Role;

pub fn check_resources(nests: &Nests, capabilities: &Capabilities) -> Result<()> {
    for id in &nests.interface {
        check_buffer(&nests.arrays[id.0], capabilities)?;
    }
    for nest in nests.prepare.iter().chain(&nests.run) {
        let output = &nests.arrays[nest.output.0];
        check_buffer(output, capabilities)?;
        let mut needs = needs(nest, nests, capabilities).into_iter();
        if let Some((what, needed, limit)) = needs.find(|(_, needed, limit)| needed > limit) {
            let name = &output.name;
            return Err(Unsupported(format!("`{name}` needs {needed} {what}, and the limit is {limit}")));
        }
    }
    Ok(())
}

/// Each resource, how much of it a kernel needs, and how much there is.
fn needs(
    nest: &Nest,
    Nests { arrays, .. }: &Nests,
    capabilities: &Capabilities,
) -> [(&'static str, i64, i64); 7] {
    let lengths = arrays.iter().filter(|array| array.memory == Memory::Buffer(Role::Lengths));
    let arrays = Vec::from_iter(nest.arrays().into_iter().map(|id| &arrays[id.0]).chain(lengths));
    let buffers = arrays.iter().filter(|array| matches!(array.memory, Memory::Buffer(_))).count();
    let registers = |elements: i64, width: i64| elements / width.min(capabilities.register_lanes());
    let tiles = arrays.iter().filter(|array| array.memory == Memory::Registers);
    let tile = tiles.map(|tile| registers(tile.elements(), tile.width)).max().unwrap_or(0);
    let blocks = Statement::assigns(&nest.body).into_iter().map(|assign| &assign.block);
    let unrolled = blocks.map(|block| registers(count(&block.vars), block.width())).max().unwrap_or(0);
    let staged =
        if capabilities.has_shared_memory { "bytes of workgroup memory" } else { "bytes of scratch memory" };
    [
        ("invocations in a workgroup", count(&nest.invocations), capabilities.max_invocations),
        ("workgroups", count(&nest.workgroups), capabilities.max_workgroups),
        ("storage buffers", buffers as i64, capabilities.max_buffers),
        (staged, workgroup_bytes(arrays.iter().copied()), capabilities.max_workgroup_bytes),
        ("registers in a tile", tile, capabilities.max_tile_registers),
        ("loop iterations in one invocation", iterations(&nest.body), capabilities.max_iterations),
        ("unrolled steps", unrolled, capabilities.max_unrolled_steps),
    ]
}

/// Counts the test that ends each loop too.
fn iterations(statements: &[Statement]) -> i64 {
    let of_loop = |statement: &Statement| match statement {
        Statement::Loop { var, body, .. } => var.extent.saturating_mul(1 + iterations(body)).min(1 << 40) + 1,
        _ => 0,
    };
    statements.iter().map(of_loop).sum()
}

/// Every element's index must also fit an i32.
fn check_buffer(array: &KernelArray, capabilities: &Capabilities) -> Result<()> {
    let limit = (capabilities.max_buffer_bytes as u64).min(array.dtype.bytes_of(i32::MAX.into()));
    if array.bytes() > limit {
        let (name, bytes) = (&array.name, array.bytes());
        return Err(Unsupported(format!(
            "`{name}` is too big for the device: it needs {bytes} bytes, and a buffer holds at most {limit}"
        )));
    }
    Ok(())
}
