//! Staging among invocations: those that need the same elements fetch them once between them, into shared memory or
//! across a quad.

use std::mem;

use super::builder::{Context, Evaluate, NestBuilder};
use crate::hardware::{Result, VECTOR};
use crate::lower::bind::{Bindings, below, bound, restated};
use crate::lower::level::{Level, count, is_unrolled};
use crate::lower::nest::{Assign, Block, Memory, QUAD, Statement, storage_type};
use crate::lower::region::Region;
use crate::lower::view::View;
use crate::schedule::{LoopAxis, ceil_div};
use crate::workload::{Expr, Index, Read, TensorId, Var};

/// A workgroup fills a tile in a loop if that takes more rounds than this.
const MAX_UNROLLED_ROUNDS: i64 = 4;
/// The same for a tile that is prefetched, which it can be only outside a loop.
const MAX_PREFETCHED_ROUNDS: i64 = 32;

/// Computes elements of a stage into a new register tile.
type Compute<'a> = fn(&mut NestBuilder<'a>, &Read, &Block) -> Result<TensorId>;

impl<'a> NestBuilder<'a> {
    pub fn read_from_workgroup(&mut self, reads: &mut [&mut Read], value: Evaluate<'a>) -> Result<()> {
        let is_inner = |var| matches!(Level::of(var), Level::Invocation | Level::Step | Level::Unrolled);
        let cover = |view: &View, reads: &[&[Index]]| Region::cover(view, reads, is_inner, &Block::default());
        let make = |nest: &mut Self, read: &Read, sides: &Block| nest.fill(read, sides, value);
        self.read_from_tile(reads, Memory::Workgroup, cover, make)?;
        for read in reads {
            let tile = &mut self.arrays[read.tensor.0];
            let (_, outer) = tile.view.address(&read.indices).partition(|atom, _| is_unrolled(atom));
            if outer.common_factor() % VECTOR != 0 {
                tile.width = 1;
            }
        }
        Ok(())
    }

    /// Has the invocations take turns to bring elements into workgroup memory.
    fn fill(&mut self, elements: &Read, sides: &Block, value: Evaluate<'a>) -> Result<TensorId> {
        // Rows are whole vectors, unless that would waste much of a short one.
        let mut padded = sides.clone();
        if let Some(row) =
            padded.vars.last_mut().filter(|row| row.extent % VECTOR == 0 || row.extent > 2 * VECTOR)
        {
            row.extent = ceil_div(row.extent, VECTOR) * VECTOR;
            (padded.vector, padded.lanes) = (Some(*row), VECTOR);
        }
        let target = self.allocate(elements.tensor, Memory::Workgroup, &padded);
        if self.capabilities.has_shared_f16 && !self.arrays[target.0].dtype.is_integer() {
            self.arrays[target.0].dtype =
                storage_type(self.arrays[elements.tensor.0].dtype, elements.fallback.as_deref());
        }

        let scope = self.scopes.len() - 1;
        let outside = mem::take(&mut self.scopes[scope]);
        self.context = Context { floor: scope, staging: false, sharing: false, ..self.context };
        let (width, total, invocations) =
            (self.arrays[target.0].width, count(&padded.vars), count(&self.invocations));
        let rounds = ceil_div(total.min(1 << 40), width * invocations);
        let most = if self.prefetches { MAX_PREFETCHED_ROUNDS } else { MAX_UNROLLED_ROUNDS };
        let unrolled = if rounds <= most { rounds } else { 1 };
        let (round, mut block) = (self.open_loop(Level::Serial, rounds / unrolled), Block::default());
        let position = ((block.push(unrolled) + round.0) * invocations + self.local()) * width
            + block.push_vector(width, VECTOR);
        let guards = below(&position, total).into_iter().collect();
        let indices = bound(&padded.vars, &LoopAxis(padded.vars.clone()).unravel(position));
        let bindings: Bindings = sides.vars.iter().copied().zip(indices.iter().cloned()).collect();
        let value = value(self, &Expr::Read(elements.clone()), &bindings, &block)?;
        self.push(Statement::Assign(Assign { target, indices, block, update: None, value, guards }));
        self.close_loop(round, Vec::new());
        let fill = mem::replace(&mut self.scopes[scope], outside).body;
        self.scopes[scope].fills.extend(fill);
        Ok(target)
    }

    pub fn read_from_quad(&mut self, reads: &mut [&mut Read], compute: Compute<'a>) -> Result<()> {
        let is_inner = |var| Level::of(var) == Level::Unrolled;
        let cover = |view: &View, reads: &[&[Index]]| Region::cover(view, reads, is_inner, &Block::default());
        let make = |nest: &mut Self, read: &Read, whole: &Block| nest.spread(read, whole, compute);
        self.read_from_tile(reads, Memory::Registers, cover, make)
    }

    /// Cuts a register tile in quarters along the side that wastes least.
    fn spread(&mut self, elements: &Read, whole: &Block, compute: Compute<'a>) -> Result<TensorId> {
        let fetched = |side: Var| count(&whole.vars) / side.extent * ceil_div(side.extent, QUAD);
        let side =
            whole.vars.iter().copied().min_by_key(|&side| fetched(side)).expect("the read is unrolled");
        let (mut quarter, mut bindings) = (Block::default(), Bindings::new());
        let length = ceil_div(side.extent, QUAD);
        let own = self.invocations.last().map(|&var| Index::from(var).div_mod(QUAD).1);
        for &var in &whole.vars {
            let start = own.clone().filter(|_| var == side).unwrap_or_default() * length;
            bindings.push((var, start + quarter.push(if var == side { length } else { var.extent })));
        }
        let part = Read { indices: restated(&elements.indices, &bindings), ..elements.clone() };
        let from = if self.schedule[part.tensor.0].root {
            let from = self.allocate(part.tensor, Memory::Registers, &quarter);
            self.define(from, &quarter, Expr::Read(part));
            from
        } else {
            compute(self, &part, &quarter)?
        };
        let to = self.allocate(elements.tensor, Memory::Registers, whole);
        self.push(Statement::Spread { from, to, dimension: Level::number(side) });
        Ok(to)
    }
}
