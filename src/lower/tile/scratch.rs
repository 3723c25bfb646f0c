//! Staging in scratch memory: before its own loops, a task fills a box or panels with all that they will read of a tensor.

use std::cmp::Reverse;

use super::builder::{Evaluate, NestBuilder};
use super::span::Span;
use crate::hardware::Result;
use crate::lower::bind::{bound, lookup, restated};
use crate::lower::level::{Level, along_memory};
use crate::lower::mapping::AxisMapping;
use crate::lower::nest::{Block, Memory, storage_type, working_type};
use crate::lower::region::Region;
use crate::lower::view::View;
use crate::schedule::{Tile, ceil_div};
use crate::workload::{Atom, BinaryOp, Bounds, Expr, Index, Limit, Read, TensorId, Var};

/// A row that is whole vectors, and no more than this many, is copied without a loop.
const MAX_UNROLLED_VECTORS: i64 = 4;
/// Rows that are a multiple of this many elements apart would crowd into few sets of the cache.
const ALIASING_PITCH: i64 = 256;

impl<'a> NestBuilder<'a> {
    pub fn read_from_box(&mut self, reads: &mut [&mut Read], at: &Block, value: Evaluate<'a>) -> Result<()> {
        let padded = reads[0].fallback.is_some();
        let cover = |view: &View, reads: &[&[Index]]| bounding_box(view, reads, padded, at);
        let make = |nest: &mut Self, read: &Read, sides: &Block| nest.fill_box(read, sides, value);
        self.read_from_tile(reads, Memory::Workgroup, cover, make)
    }

    pub fn read_from_panels(&mut self, read: &mut Read, reader: &Block, value: Evaluate<'a>) -> Result<()> {
        let dtype = self.arrays[read.tensor.0].dtype;
        let cover = |_: &View, reads: &[&[Index]]| Region::by_use(reads[0], dtype, is_within_task, reader);
        let make = |nest: &mut Self, read: &Read, sides: &Block| nest.fill_scratch(read, sides, value);
        self.read_from_tile(&mut [read], Memory::Workgroup, cover, make)
    }

    fn fill_box(&mut self, elements: &Read, sides: &Block, value: Evaluate<'a>) -> Result<TensorId> {
        let (target, lanes) = (self.fill_scratch(elements, sides, value)?, self.capabilities.lanes);
        if let [_, .., row] = &mut self.arrays[target.0].view.digits[..]
            && row.extent > lanes
        {
            row.extent = ceil_div(row.extent, lanes) * lanes;
            row.extent += if row.extent % ALIASING_PITCH == 0 { 2 * lanes } else { 0 };
        }
        Ok(target)
    }

    fn fill_scratch(&mut self, elements: &Read, sides: &Block, value: Evaluate<'a>) -> Result<TensorId> {
        let target = self.allocate(elements.tensor, Memory::Workgroup, sides);
        let dtype = self.arrays[elements.tensor.0].dtype;
        if dtype.is_narrow() {
            self.arrays[target.0].dtype =
                working_type(storage_type(dtype, elements.fallback.as_deref()), self.capabilities);
        }
        let mut tiles: Vec<_> =
            sides.vars.iter().map(|&side| self.fill_tile(elements, sides, side)).collect();
        let source = &self.arrays[elements.tensor.0].view;
        tiles.sort_by_cached_key(|tile| Reverse(source.stride(&elements.indices, tile.axis.0[0])));
        let row = tiles.last().map(|row| row.axis.0[0]);
        if self.pipeline.stage(elements.tensor).is_local {
            tiles.sort_by_cached_key(|tile| self.scheduled_tile(elements, tile.axis.0[0]).map(|(at, _)| at));
        }

        // A side that spans a ranged dimension is filled as far as that reaches, unless padding follows.
        let mut bounds = Bounds::default();
        let can_overrun = self.pipeline.stays_in_scratch(self.pipeline.stage(elements.tensor));
        for (index, extent) in
            elements.indices.iter().zip(&source.ranged).filter(|_| elements.fallback.is_none())
        {
            let side =
                sides.vars.iter().find(|&&side| *index == side.into() && side.extent == extent.range().max);
            let Some(&side) = side else { continue };
            let vectors = tiles.iter().find(|tile| can_overrun && tile.vector && tile.axis.0 == [side]);
            let least = vectors.map_or(0, |tile| tile.registers);
            bounds.declare(side.id, &Index::binary(BinaryOp::Max, extent.clone(), least.into()));
        }
        let mut mapping =
            AxisMapping::shifted_inwards(&tiles, &bounds, self.capabilities.lanes, self.scopes.len() - 1);
        if let Some(row) = row {
            self.skip_unused(&mut mapping, elements, row);
        }
        mapping.loops.iter().for_each(|(_, trips)| _ = self.open_loop(Level::Serial, trips.clone()));
        self.context.filling = Some(elements.tensor);
        let value = value(self, &Expr::Read(elements.clone()), &mapping.bindings, &mapping.block)?;
        self.push(mapping.store(target, bound(&sides.vars, &mapping.bindings), value));
        mapping.loops.into_iter().rev().for_each(|open| self.close_loop(open, Vec::new()));
        Ok(target)
    }

    /// Keeps the loop along a row to the elements that their stage's predicate lets be used.
    fn skip_unused(&self, mapping: &mut AxisMapping, elements: &Read, row: Var) {
        let stage = self.pipeline.stage(elements.tensor);
        let bindings = Vec::from_iter(stage.axes.iter().copied().zip(elements.indices.iter().cloned()));
        let limit = |guard: &Index| {
            let Limit { at, is_lower } = Limit::of(guard, row).filter(|limit| !limit.at.has_gather())?;
            Some(Limit { at: at.substitute(&|var| lookup(&mapping.bindings, var)), is_lower })
        };
        let limits = Vec::from_iter(restated(&stage.predicate, &bindings).iter().filter_map(limit));
        let position = bound(&[row], &mapping.bindings).remove(0);
        let is_along = |var: &Var| position.uses(|used| used == *var);
        if let Some(at) =
            mapping.loops.iter().position(|(var, _)| is_along(var)).filter(|_| !limits.is_empty())
        {
            let is_inner = |var| {
                Level::of(var) == Level::Unrolled || mapping.loops[at..].iter().any(|(own, _)| *own == var)
            };
            let span = Span::of(&limits, &row.extent.into(), is_inner).some;
            mapping.keep_to(
                at,
                span,
                mapping.block.vars.iter().copied().find(is_along).map_or(1, |var| var.extent),
            );
        }
    }

    /// The tile that a stage's schedule gives to a side of its box, and its position among the others.
    fn scheduled_tile(&self, elements: &Read, side: Var) -> Option<(usize, &'a Tile)> {
        let dimension = elements.indices.iter().position(|index| index.uses(|var| var == side))?;
        let axis = *self.pipeline.stage(elements.tensor).axes.get(dimension)?;
        self.schedule[elements.tensor.0]
            .fill
            .as_ref()?
            .tiles
            .iter()
            .enumerate()
            .find(|(_, tile)| tile.axis.0 == [axis])
    }

    /// A stage is computed in its own register tiles, and what is in memory is copied by the row, or by the square if
    /// it is transposed on the way.
    fn fill_tile(&self, elements: &Read, sides: &Block, side: Var) -> Tile {
        let lanes = self.capabilities.lanes;
        let (address, row) =
            (self.arrays[elements.tensor.0].view.address(&elements.indices), sides.vars.last());
        let along = row.and_then(|&row| {
            along_memory(&address, row).filter(|along| along.extent.min(row.extent) >= lanes)
        });
        let is_short = side.extent % lanes == 0 && side.extent <= MAX_UNROLLED_VECTORS * lanes;
        let (registers, vector) = match &self.schedule[elements.tensor.0].fill {
            Some(_) => self
                .scheduled_tile(elements, side)
                .map_or((1, false), |(_, tile)| (tile.registers, tile.vector)),
            None if sides.vars.last() != Some(&side) => (if along == Some(side) { lanes } else { 1 }, false),
            None if along.is_none() && is_short => (side.extent, true),
            None => (lanes, true),
        };
        let vector = vector && side.extent >= lanes;
        let registers = registers.min(if vector { side.extent / lanes * lanes } else { side.extent });
        Tile { registers, vector, serial: side.extent, ..Tile::single(&[side]) }
    }
}

fn is_within_task(var: Var) -> bool {
    Level::of(var) != Level::Workgroup
}

/// Its sides are the tensor's dimensions, with the one along the reader's vectors last.
fn bounding_box(view: &View, reads: &[&[Index]], padded: bool, reader: &Block) -> Region {
    let along_vector = |&dimension: &usize| reads[0][dimension].uses(|var| Some(var) == reader.vector);
    let mut dimensions: Vec<_> = (0..view.intervals.len()).collect();
    dimensions.sort_by_cached_key(along_vector);
    let (mut block, mut coordinates) = (Block::default(), vec![Index::default(); dimensions.len()]);
    let mut places = vec![Vec::new(); reads.len()];
    for dimension in dimensions {
        let moves = |atom: &Atom, _| Index::from(atom.clone()).uses(is_within_task);
        let (moving, fixed) = reads[0][dimension].partition(moves);
        let (fixed, offsets) =
            (fixed.clone() - fixed.offset(), reads.iter().map(|read| read[dimension].offset()));
        let mut first = moving.range().min + offsets.clone().min().unwrap_or(0);
        let mut last = moving.range().max + offsets.max().unwrap_or(0);
        // All the loops that walk a whole dimension then share one box, their tails included.
        if fixed.terms().is_empty() && !moving.terms().is_empty() {
            let end = view.intervals[dimension].extent - 1;
            (first, last) = if padded { (first.min(0), last.max(end)) } else { (0, end) };
        }
        let origin = fixed + first;
        if last > first {
            places
                .iter_mut()
                .zip(reads)
                .for_each(|(place, read)| place.push(read[dimension].clone() - origin.clone()));
        }
        coordinates[dimension] = origin + block.push(last - first + 1);
    }
    Region { block, coordinates, places }
}
