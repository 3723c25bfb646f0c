//! Builds a loop nest for each root stage, with the stages fused into it.
//!
//! Placement follows demand. When a statement reads a stage that has no buffer, or a tensor that is
//! staged, the region read is computed in the outermost loop that determines it. So an epilogue's
//! reduction lands beside its register tile, a row's maximum outside the loop along the row, and a
//! staged tile inside the reduction loop.

use std::sync::Arc;

use super::Unfit;
use super::bind::{Bindings, bound, reads_mut};
use super::grid::Grid;
use super::level::{Level, count, depth};
use super::nest::{Array, Assign, Block, Memory, Nests, Statement};
use super::region::{Region, are_near};
use super::view::View;
use crate::hardware::{Hardware, VECTOR};
use crate::schedule::{Formula, Graph, Schedule, Stage, StageSchedule, Staging};
use crate::workload::{Expr, Index, Read, TensorId, Var};

/// Fused stages may nest this deep, and a kernel may have this many tiles.
const MAX_NESTING: usize = 48;
const MAX_TILES: usize = 512;
/// Counted as often as they appear. Each fused reshape multiplies the size of an index.
const MAX_INDEX_VARS: usize = 100;

pub fn tile(graph: &Graph, schedule: &Schedule, hardware: &Hardware) -> Result<Nests, Unfit> {
    let buffer = |(stage, scheduled): (&Arc<Stage>, &StageSchedule)| Array {
        name: stage.name.clone(),
        dtype: stage.dtype,
        memory: Memory::Buffer(stage.role),
        view: View::row_major(&stage.shape),
        width: if scheduled.vector_loads { VECTOR } else { 1 },
    };
    let mut arrays: Vec<_> = graph.stages.iter().zip(schedule).map(buffer).collect();
    let mut run = Vec::new();
    for &id in &graph.order {
        let Some(tiling) = &schedule[id.0].tiling else { continue };
        let mut grid = Grid::new(tiling, hardware);
        let indices = bound(&graph.stage(id).axes, &grid.bindings);
        let mut builder = Builder {
            graph,
            schedule,
            hardware,
            last_array: arrays.len() + MAX_TILES,
            arrays: &mut arrays,
            invocations: grid.invocations.clone(),
            subgroups: tiling.subgroups,
            scopes: (0..=grid.loops.len()).map(|_| Scope::default()).collect(),
            context: Context { floor: 0, nesting: 0, staging: true, sharing: true, filling: None },
        };
        let mut read = Read { tensor: id, indices: indices.clone(), fallback: None };
        builder.read_from_registers(&mut [&mut read], &grid.block)?;
        builder.push(grid.store(id, indices, Expr::Read(read)));
        while let Some(var) = grid.loops.pop() {
            builder.close_loop(var, Vec::new());
        }
        let body = builder.scopes.pop().map(|scope| scope.finish(false)).unwrap_or_default();
        run.push(grid.nest(id, body));
    }
    let interface = (0..graph.stages.len()).map(TensorId).filter(|&id| graph.stage(id).is_in_interface());
    Ok(Nests { arrays, interface: interface.collect(), prepare: Vec::new(), run })
}

pub struct Builder<'a> {
    pub graph: &'a Graph,
    pub schedule: &'a Schedule,
    pub hardware: &'a Hardware,
    pub arrays: &'a mut Vec<Array>,
    last_array: usize,
    pub invocations: Vec<Var>,
    pub subgroups: bool,
    /// The kernel's body, then that of each open loop.
    pub scopes: Vec<Scope>,
    pub context: Context,
}

#[derive(Clone, Copy)]
pub struct Context {
    /// Nothing is hoisted out of this scope.
    pub floor: usize,
    pub nesting: usize,
    pub staging: bool,
    pub sharing: bool,
    /// The tensor whose scratch memory is being filled, and which is read from where it was before.
    pub filling: Option<TensorId>,
}

#[derive(Default)]
pub struct Scope {
    /// Fills of workgroup memory. They come first, so that one barrier serves them all.
    pub fills: Vec<Statement>,
    pub body: Vec<Statement>,
    tiles: Vec<(Contents, TensorId)>,
}

/// What a tile holds, so that it is computed once however often it is read.
#[derive(PartialEq)]
struct Contents {
    memory: Memory,
    read: Read,
}

impl Scope {
    /// Whether invocations wait for each other inside it.
    pub fn synchronises(&self) -> bool {
        let mut found = !self.fills.is_empty();
        Statement::walk(&self.body, &mut |statement| {
            found |= matches!(
                statement,
                Statement::Barrier | Statement::Shuffle { .. } | Statement::Spread { .. }
            );
        });
        found
    }

    fn finish(self, repeats: bool) -> Vec<Statement> {
        let Scope { fills: mut statements, body, .. } = self;
        let staged = !statements.is_empty();
        statements.extend(staged.then_some(Statement::Barrier));
        statements.extend(body);
        statements.extend((staged && repeats).then_some(Statement::Barrier));
        statements
    }
}

impl Builder<'_> {
    pub fn push(&mut self, statement: Statement) {
        let innermost = self.scopes.len() - 1;
        self.scopes[innermost].body.push(statement);
    }

    /// Opens a loop, unless it would run once.
    pub fn open_loop(&mut self, level: Level, extent: i64) -> Var {
        let var = level.var(self.scopes.len() - 1, extent);
        self.scopes.extend((extent > 1).then(Scope::default));
        var
    }

    pub fn close_loop(&mut self, var: Var, guards: Vec<Index>) {
        if let Some(scope) = self.scopes.pop_if(|_| var.extent > 1) {
            self.push(Statement::Loop { var, guards, body: scope.finish(true) });
        }
    }

    pub fn local(&self) -> Index {
        Level::Local.var(0, count(&self.invocations)).into()
    }

    /// A new array for the values of `like`, with a dimension for each variable of a block.
    pub fn allocate(&mut self, like: TensorId, memory: Memory, block: &Block) -> TensorId {
        let shape: Vec<_> = block.vars.iter().map(|var| var.extent).collect();
        let Array { name, dtype, .. } = &self.arrays[like.0];
        let (name, dtype, width) = (name.clone(), dtype.widened(), block.width());
        self.arrays.push(Array { name, dtype, memory, view: View::row_major(&shape), width });
        TensorId(self.arrays.len() - 1)
    }

    /// Gives every element of a register tile a value.
    pub fn define(&mut self, target: TensorId, block: &Block, value: Expr) {
        let (indices, block) = (block.indices(), block.clone());
        self.push(Statement::Assign(Assign {
            target,
            indices,
            block,
            update: None,
            value,
            guards: Vec::new(),
        }));
    }

    /// A stage's expression as a statement over `block` can use it. Whatever tiles it reads are
    /// computed first.
    pub fn value(&mut self, expr: &Expr, bindings: &[(Var, Index)], block: &Block) -> Result<Expr, Unfit> {
        let mut value = self.bind(expr, bindings);
        let mut reads = Vec::new();
        reads_mut(&mut value, &mut reads);
        reads.retain(|read| self.staging(read) != Staging::None || !self.schedule[read.tensor.0].root);
        while !reads.is_empty() {
            let mut group = vec![reads.remove(0)];
            let first = group[0].clone();
            group.extend(reads.extract_if(.., |read| {
                read.tensor == first.tensor
                    && read.fallback == first.fallback
                    && are_near(&read.indices, &first.indices)
            }));
            match self.staging(&first) {
                Staging::None => self.read_from_registers(&mut group, block)?,
                Staging::Workgroup => self.read_from_workgroup(&mut group)?,
                Staging::Quad => self.read_from_quad(&mut group)?,
                Staging::Box => self.read_from_box(&mut group, block)?,
                Staging::Panels => {
                    group.into_iter().try_for_each(|read| self.read_from_panels(read, block))?
                }
            }
        }
        Ok(value)
    }

    fn read_from_registers(&mut self, reads: &mut [&mut Read], reader: &Block) -> Result<(), Unfit> {
        let is_inner = |var| Level::of(var) == Level::Unrolled;
        let cover = |view: &View, reads: &[&[Index]]| Region::cover(view, reads, is_inner, reader);
        self.read_from_tile(reads, Memory::Registers, cover, Builder::compute)
    }

    /// Redirects reads to a tile that covers them, which `make` provides if there is none yet.
    pub fn read_from_tile(
        &mut self,
        reads: &mut [&mut Read],
        memory: Memory,
        cover: impl FnOnce(&View, &[&[Index]]) -> Region,
        make: fn(&mut Self, &Read, &Block) -> Result<TensorId, Unfit>,
    ) -> Result<(), Unfit> {
        let tensor = reads[0].tensor;
        let mut uses = 0;
        reads[0].indices.iter().for_each(|index| index.for_each_var(&mut |_| uses += 1));
        if self.context.nesting >= MAX_NESTING
            || self.arrays.len() >= self.last_array
            || uses > MAX_INDEX_VARS
        {
            return Err(Unfit(format!("too many stages are fused around `{}`", self.arrays[tensor.0].name)));
        }
        let indices: Vec<_> = reads.iter().map(|read| read.indices.as_slice()).collect();
        let Region { block, coordinates, places } = cover(&self.arrays[tensor.0].view, &indices);
        let scope = depth(&coordinates).max(self.context.floor);
        let contents = Contents {
            memory,
            read: Read { tensor, indices: coordinates, fallback: reads[0].fallback.clone() },
        };
        let known = self.scopes[scope].tiles.iter().find(|(known, _)| *known == contents);
        let tile = match known {
            Some(&(_, tile)) => tile,
            None => {
                let (inner_scopes, context) = (self.scopes.split_off(scope + 1), self.context);
                self.context.nesting += 1;
                let tile = make(self, &contents.read, &block)?;
                self.context = context;
                self.scopes[scope].tiles.push((contents, tile));
                self.scopes.extend(inner_scopes);
                tile
            }
        };
        for (read, indices) in reads.iter_mut().zip(places) {
            **read = Read { tensor: tile, indices, fallback: None };
        }
        Ok(())
    }

    /// Computes elements of a stage into registers.
    pub fn compute(&mut self, elements: &Read, block: &Block) -> Result<TensorId, Unfit> {
        let stage = self.graph.stage(elements.tensor);
        let bindings: Bindings = stage.axes.iter().copied().zip(elements.indices.iter().cloned()).collect();
        let body = match &stage.formula {
            Formula::Map(body) => body,
            Formula::Reduce(reduction) => return self.reduce(elements.tensor, reduction, &bindings, block),
            Formula::Given | Formula::Derived(_) => unreachable!("what is given is in a buffer"),
        };
        let value = self.value(body, &bindings, block)?;
        let value = match stage.dtype {
            dtype if dtype == dtype.widened() => value,
            narrow => Expr::Convert(narrow.arithmetic(), narrow, value.into()),
        };
        let tile = self.allocate(elements.tensor, Memory::Registers, block);
        self.define(tile, block, value);
        Ok(tile)
    }
}
