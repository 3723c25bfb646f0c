//! A CPU's panels: a tensor copied whole, in the very order in which a kernel's loops read it.

use super::Unfit;
use super::bind::{bound, lookup, reads_mut};
use super::grid::Grid;
use super::layout::check_growth;
use super::nest::{Array, Memory, Nest, Nests, Statement};
use super::region::Region;
use super::stage::storage_type;
use super::view::View;
use crate::hardware::Hardware;
use crate::schedule::{Layout, Stage, Tiling};
use crate::workload::{Index, Read, Role, TensorId};

/// Points each read of a tensor at a copy made for it, and gives the nests that fill the copies.
pub fn pack(nests: &mut Nests, id: TensorId, stage: &Stage, hardware: &Hardware) -> Result<Vec<Nest>, Unfit> {
    let mut copies: Vec<(Read, Nest)> = Vec::new();
    for assign in nests.run.iter_mut().flat_map(|nest| Statement::assigns_mut(&mut nest.body)) {
        let mut reads = Vec::new();
        reads_mut(&mut assign.value, &mut reads);
        reads.retain(|read| read.tensor == id && !read.indices.iter().any(Index::has_gather));
        for read in reads {
            let Region { block, coordinates, mut places } =
                Region::by_use(&read.indices, |_| true, &assign.block);
            if block.vars.is_empty() {
                continue;
            }
            let source = Read { indices: coordinates, ..read.clone() };
            let known = copies.iter().find(|(known, _)| *known == source).map(|(_, nest)| nest.output);
            let tensor = known.unwrap_or(TensorId(nests.arrays.len()));
            if known.is_none() {
                let given = &nests.arrays[id.0];
                let view = View::row_major(&block.vars.iter().map(|var| var.extent).collect::<Vec<_>>());
                check_growth(given, &view, Layout::Panels)?;
                nests.arrays.push(Array {
                    name: format!("{}.panels", given.name).into(),
                    dtype: storage_type(given.dtype, read.fallback.as_deref()),
                    memory: Memory::Buffer(Role::Temporary),
                    view,
                    width: 1,
                });
                let grid = Grid::new(&Tiling::plain(&block.vars, true, hardware), hardware);
                let indices =
                    source.indices.iter().map(|index| index.substitute(&|var| lookup(&grid.bindings, var)));
                let value = stage.copied(Read { indices: indices.collect(), ..source.clone() });
                let place = bound(&block.vars, &grid.bindings);
                copies.push((source, grid.copy(tensor, place, value)));
            }
            *read = Read { tensor, indices: places.remove(0), fallback: None };
        }
    }
    Ok(copies.into_iter().map(|(_, nest)| nest).collect())
}
