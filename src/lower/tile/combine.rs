//! Combines the partial results of a reduction, across the lanes of vectors and then across invocations.

use super::builder::NestBuilder;
use super::keyed::Accumulator;
use crate::lower::level::count;
use crate::lower::nest::{Assign, Block, Memory, Statement};
use crate::workload::{DType, Expr, Read, ReduceOp, TensorId, Var, gcd};

/// The partial results that an invocation combines at each level of a tree.
const RADIX: i64 = 8;

impl NestBuilder<'_> {
    /// A new one, named after `like`, that holds the identity.
    pub fn accumulator(&mut self, like: TensorId, dtype: DType, op: ReduceOp, block: &Block) -> Accumulator {
        let tile = self.register_tile(like, block, op.identity(dtype.arithmetic()));
        self.arrays[tile.0].dtype = dtype;
        Accumulator { tile, op, block: block.clone() }
    }

    pub fn identity(&self, Accumulator { tile, op, .. }: &Accumulator) -> Expr {
        op.identity(self.arrays[tile.0].dtype.arithmetic())
    }

    /// Takes in a term at each point of `block`, which starts with the accumulator's variables.
    pub fn accumulate(&mut self, into: &Accumulator, value: Expr, block: Block) {
        let (target, indices, update) = (into.tile, into.block.indices(), Some(into.op));
        self.push(Statement::Assign(Assign { target, indices, block, update, value, guards: Vec::new() }));
    }

    /// The whole result for a tile. The accumulator's block has one more variable if its lanes run along the reduction.
    pub fn combine(&mut self, partial: &Accumulator, tile: &Block, sharers: &[Var]) -> Accumulator {
        let (op, has_lanes, mut result) =
            (partial.op, partial.block.vars.len() > tile.vars.len(), partial.tile);
        if has_lanes && self.capabilities.has_lane_permutes {
            result = self.allocate(partial.tile, Memory::Registers, tile);
            self.push(Statement::Fold { from: partial.tile, to: result, op });
        } else if has_lanes {
            let block = Block::scalar(partial.block.vars.clone());
            result = self.reduce_block(op, tile, Read::new(partial.tile, block.indices()), block);
        }
        Accumulator { tile: self.exchange(result, op, tile, sharers), op, block: tile.clone() }
    }

    /// A new tile that reduces `term` over the variables of `block` that are not the tile's.
    fn reduce_block(&mut self, op: ReduceOp, tile: &Block, term: Read, block: Block) -> TensorId {
        let total = self.accumulator(term.tensor, self.arrays[term.tensor.0].dtype.widened(), op, tile);
        self.accumulate(&total, Expr::Read(term), block);
        total.tile
    }

    /// Leaves every sharer with the combination of all their partial results.
    fn exchange(&mut self, mut partial: TensorId, op: ReduceOp, tile: &Block, sharers: &[Var]) -> TensorId {
        // Runs of sharers in the invocation's number, innermost first, as a stride and an extent.
        let (mut runs, mut stride) = (Vec::<(i64, i64)>::new(), 1);
        for var in self.invocations.iter().rev() {
            match runs.last_mut() {
                _ if !sharers.contains(var) => {}
                Some((start, extent)) if *start * *extent == stride => *extent *= var.extent,
                _ => runs.push((stride, var.extent)),
            }
            stride *= var.extent;
        }
        // This assumes that consecutive invocations form a subgroup. WebGPU does not promise that, so it rests on the
        // check that every candidate passes on its device.
        if let (Some(size), true, Some(run @ (1, _))) =
            (self.capabilities.subgroup_size, self.subgroups, runs.first_mut())
        {
            let lanes = gcd(run.1, size);
            if lanes > 1 {
                *run = (lanes, run.1 / lanes);
                self.push(Statement::Shuffle { tile: partial, op, lanes });
            }
        }

        let mut levels = Vec::new();
        for (mut stride, mut extent) in runs {
            while let Some(radix) =
                (2..=RADIX).rev().chain(RADIX + 1..=extent).find(|radix| extent % radix == 0)
            {
                levels.push((stride, radix));
                (stride, extent) = (stride * radix, extent / radix);
            }
        }
        if levels.is_empty() {
            return partial;
        }
        let mut slots = Block::scalar(tile.vars.clone());
        slots.push(count(&self.invocations));
        let exchange = self.allocate(partial, Memory::Workgroup, &slots);
        let slot_of = |invocation| [tile.indices(), vec![invocation]].concat();
        for (level, &(stride, radix)) in levels.iter().enumerate() {
            let (indices, value) = (slot_of(self.local()), Expr::Read(Read::new(partial, tile.indices())));
            self.push(Statement::Assign(Assign::new(exchange, indices, tile, value)));
            self.push(Statement::Barrier);
            let (own, mut block) = (self.local().div_mod(stride).0.div_mod(radix).1, tile.clone());
            let partner = self.local() + (block.push(radix) - own) * stride;
            partial = self.reduce_block(op, tile, Read::new(exchange, slot_of(partner)), block);
            if level + 1 < levels.len() || self.scopes.len() > 1 {
                self.push(Statement::Barrier);
            }
        }
        partial
    }
}
