//! Builds a loop nest for each root stage, with the stages fused into it.
//!
//! Placement follows demand. When a statement reads a stage that has no buffer, or a tensor that is
//! staged, the region read is computed in the outermost loop that determines it. So an epilogue's
//! reduction lands beside its register tile, a row's maximum outside the loop along the row, and a
//! staged tile inside the reduction loop.

use std::mem;
use std::sync::Arc;

use super::Unfit;
use super::nest::{Array, Assign, Block, Level, Memory, Nest, Nests, Statement, count, depth};
use super::region::{Region, are_near};
use super::view::View;
use crate::hardware::{Hardware, VECTOR};
use crate::schedule::{Formula, Graph, LoopAxis, Schedule, Stage, StageSchedule, Tiling, ceil_div};
use crate::workload::{Atom, Condition, DType, Expr, Index, Read, Role, TensorId, UnaryOp, Var};

/// Fused stages may nest this deep, and a kernel may have this many tiles.
const MAX_NESTING: usize = 48;
const MAX_TILES: usize = 512;
/// A workgroup fills a tile in a loop if that takes more rounds than this.
const MAX_UNROLLED_ROUNDS: i64 = 4;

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
        let mut grid = Grid::new(tiling);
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
            context: Context { floor: 0, nesting: 0, staging: true, sharing: true },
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
    let interface =
        (0..graph.stages.len()).map(TensorId).filter(|&id| graph.stage(id).role != Role::Temporary);
    Ok(Nests { arrays, interface: interface.collect(), prepare: Vec::new(), run })
}

/// A stage's variables in terms of a nest's.
pub type Bindings = Vec<(Var, Index)>;

/// The value of each variable. One that is not bound has an extent of one.
pub fn bound(vars: &[Var], bindings: &[(Var, Index)]) -> Vec<Index> {
    vars.iter().map(|&var| lookup(bindings, var).unwrap_or_default()).collect()
}

pub fn lookup(bindings: &[(Var, Index)], var: Var) -> Option<Index> {
    bindings.iter().find(|(known, _)| *known == var).map(|(_, index)| index.clone())
}

/// `position < extent` as a guard, unless ranges prove it.
pub fn below(position: &Index, extent: i64) -> Option<Index> {
    (position.range().max >= extent).then(|| -position.clone() + (extent - 1))
}

/// `value` where every guard is non-negative.
pub fn guarded(guards: Vec<Index>, value: Expr, otherwise: Expr) -> Expr {
    match guards.into_iter().map(Condition::NonNegative).reduce(|a, b| Condition::And(a.into(), b.into())) {
        Some(condition) => Expr::If(condition.into(), value.into(), otherwise.into()),
        None => value,
    }
}

/// A kernel's spatial axes, spread over workgroups, loops, invocations and registers.
pub struct Grid {
    workgroups: Vec<Var>,
    loops: Vec<Var>,
    invocations: Vec<Var>,
    block: Block,
    pub bindings: Bindings,
    guards: Vec<Index>,
}

impl Grid {
    pub fn new(tiling: &Tiling) -> Grid {
        let (mut workgroups, mut loops, mut invocations) = (Vec::new(), Vec::new(), Vec::new());
        let (mut block, mut bindings, mut guards) = (Block::default(), Vec::new(), Vec::new());
        let vector_axis = tiling.tiles.iter().rposition(|tile| tile.registers % VECTOR == 0);
        for (axis, tile) in tiling.tiles.iter().enumerate() {
            let (extent, size) = (tile.axis.extent(), tile.invocations * tile.registers);
            let tiles = ceil_div(extent, size);
            let groups = ceil_div(tiles, tile.serial);
            let serial = ceil_div(tiles, groups);
            let vectorised = vector_axis == Some(axis);
            // An invocation has runs of this many adjacent elements.
            let run = match (tiling.strided && tile.invocations > 1, vectorised) {
                (false, _) => tile.registers,
                (true, true) => VECTOR,
                (true, false) => 1,
            };
            let position = Level::Workgroup.push(&mut workgroups, groups) * (serial * size)
                + Level::Serial.push(&mut loops, serial) * size
                + block.push(tile.registers / run) * (tile.invocations * run)
                + Level::Invocation.push(&mut invocations, tile.invocations) * run
                + if vectorised { block.push_vector(run) } else { block.push(run) };
            guards.extend(below(&position, extent));
            bindings.extend(tile.axis.unravel(position));
        }
        guards.extend(below(&Level::Invocation.push(&mut invocations, tiling.sharers), 1));
        Grid { workgroups, loops, invocations, block, bindings, guards }
    }

    pub fn store(&self, target: TensorId, indices: Vec<Index>, value: Expr) -> Statement {
        let (block, guards) = (self.block.clone(), self.guards.clone());
        Statement::Assign(Assign { target, indices, block, update: None, value, guards })
    }

    pub fn nest(self, output: TensorId, body: Vec<Statement>) -> Nest {
        Nest { output, workgroups: self.workgroups, invocations: self.invocations, body }
    }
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
    floor: usize,
    nesting: usize,
    pub staging: bool,
    pub sharing: bool,
}

#[derive(Default)]
pub struct Scope {
    /// Fills of workgroup memory. They come first, so that one barrier serves them all.
    fills: Vec<Statement>,
    body: Vec<Statement>,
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
            found |= matches!(statement, Statement::Barrier | Statement::Shuffle { .. });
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

    /// A new array named after `like`, with a dimension for each variable of a block.
    pub fn allocate(&mut self, like: TensorId, memory: Memory, block: &Block) -> TensorId {
        let shape: Vec<_> = block.vars.iter().map(|var| var.extent).collect();
        let (name, width) =
            (self.arrays[like.0].name.clone(), if block.vector.is_some() { VECTOR } else { 1 });
        self.arrays.push(Array { name, dtype: DType::F32, memory, view: View::row_major(&shape), width });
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
        reads.retain(|read| self.is_staged(read.tensor) || !self.schedule[read.tensor.0].root);
        while !reads.is_empty() {
            let mut group = vec![reads.remove(0)];
            let first = group[0].clone();
            group.extend(reads.extract_if(.., |read| {
                read.tensor == first.tensor
                    && read.fallback == first.fallback
                    && are_near(&read.indices, &first.indices)
            }));
            if self.is_staged(first.tensor) {
                self.read_from_workgroup(&mut group)?;
            } else {
                self.read_from_registers(&mut group, block)?;
            }
        }
        Ok(value)
    }

    fn is_staged(&self, tensor: TensorId) -> bool {
        self.context.staging && self.schedule[tensor.0].staged
    }

    fn bind(&self, expr: &Expr, bindings: &[(Var, Index)]) -> Expr {
        let bind = |expr| Box::new(self.bind(expr, bindings));
        let bind_index = |index: &Index| index.substitute(&|var| lookup(bindings, var));
        match expr {
            Expr::Const(_) => expr.clone(),
            Expr::Int(index) => Expr::Int(bind_index(index)),
            Expr::Read(Read { tensor, indices, fallback }) => {
                let mut read = Read {
                    tensor: *tensor,
                    indices: indices.iter().map(bind_index).collect(),
                    fallback: None,
                };
                let Some(fallback) = fallback.as_deref().map(bind) else { return Expr::Read(read) };
                // Staging and padding put a constant fallback in memory, which takes its guard away.
                if matches!(*fallback, Expr::Const(_))
                    && (self.schedule[tensor.0].root || self.is_staged(*tensor))
                {
                    read.fallback = Some(fallback);
                    return Expr::Read(read);
                }
                guarded(self.arrays[tensor.0].view.guards(&read.indices), Expr::Read(read), *fallback)
            }
            Expr::Unary(op, operand) => Expr::Unary(*op, bind(operand)),
            Expr::Binary(op, a, b) => Expr::Binary(*op, bind(a), bind(b)),
            Expr::If(condition, a, b) => Expr::If(self.bind_condition(condition, bindings), bind(a), bind(b)),
            Expr::Reduce(..) => unreachable!("a graph's expressions hold no reduction"),
        }
    }

    fn bind_condition(&self, condition: &Condition, bindings: &[(Var, Index)]) -> Box<Condition> {
        let bind = |condition| self.bind_condition(condition, bindings);
        Box::new(match condition {
            Condition::NonNegative(index) => {
                Condition::NonNegative(index.substitute(&|var| lookup(bindings, var)))
            }
            Condition::Compare(op, a, b) => {
                Condition::Compare(*op, self.bind(a, bindings), self.bind(b, bindings))
            }
            Condition::And(a, b) => Condition::And(bind(a), bind(b)),
            Condition::Or(a, b) => Condition::Or(bind(a), bind(b)),
            Condition::Not(operand) => Condition::Not(bind(operand)),
        })
    }

    fn read_from_registers(&mut self, reads: &mut [&mut Read], reader: &Block) -> Result<(), Unfit> {
        let is_inner = |var| Level::of(var) == Level::Unrolled;
        self.read_from_tile(reads, Memory::Registers, is_inner, reader.vector, Builder::compute)
    }

    fn read_from_workgroup(&mut self, reads: &mut [&mut Read]) -> Result<(), Unfit> {
        let is_inner = |var| matches!(Level::of(var), Level::Invocation | Level::Step | Level::Unrolled);
        self.read_from_tile(reads, Memory::Workgroup, is_inner, None, Builder::fill)?;
        for read in reads {
            let tile = &mut self.arrays[read.tensor.0];
            let (_, outer) = tile
                .view
                .address(&read.indices)
                .partition(|atom, _| matches!(atom, Atom::Var(var) if Level::of(*var) == Level::Unrolled));
            if outer.common_factor() % VECTOR != 0 {
                tile.width = 1;
            }
        }
        Ok(())
    }

    /// Redirects reads to a tile that covers them, which `make` provides if there is none yet.
    fn read_from_tile(
        &mut self,
        reads: &mut [&mut Read],
        memory: Memory,
        is_inner: impl Fn(Var) -> bool,
        vector: Option<Var>,
        make: fn(&mut Self, &Read, &Block) -> Result<TensorId, Unfit>,
    ) -> Result<(), Unfit> {
        let tensor = reads[0].tensor;
        if self.context.nesting >= MAX_NESTING || self.arrays.len() >= self.last_array {
            return Err(Unfit(format!("too many stages are fused around `{}`", self.arrays[tensor.0].name)));
        }
        let indices: Vec<_> = reads.iter().map(|read| read.indices.as_slice()).collect();
        let Region { block, coordinates, places } =
            Region::cover(&self.arrays[tensor.0].view, &indices, is_inner, vector);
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
    fn compute(&mut self, elements: &Read, block: &Block) -> Result<TensorId, Unfit> {
        let stage = self.graph.stage(elements.tensor);
        let bindings: Bindings = stage.axes.iter().copied().zip(elements.indices.iter().cloned()).collect();
        let body = match &stage.formula {
            Formula::Map(body) => body,
            Formula::Reduce(reduction) => return self.reduce(elements.tensor, reduction, &bindings, block),
            Formula::Given => unreachable!("what is given is in a buffer"),
        };
        let value = self.value(body, &bindings, block)?;
        let value = match stage.dtype {
            DType::F32 => value,
            DType::F16 => Expr::Unary(UnaryOp::RoundToF16, value.into()),
            DType::I32 => Expr::Unary(UnaryOp::Truncate, value.into()),
        };
        let tile = self.allocate(elements.tensor, Memory::Registers, block);
        self.define(tile, block, value);
        Ok(tile)
    }

    /// Has the invocations take turns to bring elements into workgroup memory.
    fn fill(&mut self, elements: &Read, sides: &Block) -> Result<TensorId, Unfit> {
        // Rows are whole vectors, unless that would waste much of a short one.
        let mut padded = sides.clone();
        if let Some(row) =
            padded.vars.last_mut().filter(|row| row.extent % VECTOR == 0 || row.extent > 2 * VECTOR)
        {
            row.extent = ceil_div(row.extent, VECTOR) * VECTOR;
            padded.vector = Some(*row);
        }
        let target = self.allocate(elements.tensor, Memory::Workgroup, &padded);
        if self.hardware.f16 {
            self.arrays[target.0].dtype =
                storage_type(self.arrays[elements.tensor.0].dtype, elements.fallback.as_deref());
        }

        let scope = self.scopes.len() - 1;
        let outside = mem::take(&mut self.scopes[scope]);
        self.context = Context { floor: scope, staging: false, sharing: false, ..self.context };
        let (width, total, invocations) =
            (self.arrays[target.0].width, count(&padded.vars), count(&self.invocations));
        let rounds = ceil_div(total.min(1 << 40), width * invocations);
        let unrolled = if rounds <= MAX_UNROLLED_ROUNDS { rounds } else { 1 };
        let (round, mut block) = (self.open_loop(Level::Serial, rounds / unrolled), Block::default());
        let position =
            ((block.push(unrolled) + round) * invocations + self.local()) * width + block.push_vector(width);
        let guards = below(&position, total).into_iter().collect();
        let indices = bound(&padded.vars, &LoopAxis(padded.vars.clone()).unravel(position));
        let bindings: Bindings = sides.vars.iter().copied().zip(indices.iter().cloned()).collect();
        let value = self.value(&Expr::Read(elements.clone()), &bindings, &block)?;
        self.push(Statement::Assign(Assign { target, indices, block, update: None, value, guards }));
        self.close_loop(round, Vec::new());
        let fill = mem::replace(&mut self.scopes[scope], outside).body;
        self.scopes[scope].fills.extend(fill);
        Ok(target)
    }
}

/// The narrowest float type that holds both a tensor's elements and its padding exactly.
pub fn storage_type(dtype: DType, padding: Option<&Expr>) -> DType {
    let fits = |padding: &Expr| matches!(*padding, Expr::Const(value) if half::f16::from_f32(value).to_f32() == value);
    if dtype == DType::F16 && padding.is_none_or(fits) { DType::F16 } else { DType::F32 }
}

fn reads_mut<'a>(expr: &'a mut Expr, reads: &mut Vec<&'a mut Read>) {
    match expr {
        Expr::Const(_) | Expr::Int(_) => {}
        Expr::Read(read) => reads.push(read),
        Expr::Unary(_, operand) | Expr::Reduce(_, _, operand) => reads_mut(operand, reads),
        Expr::Binary(_, a, b) => [a, b].into_iter().for_each(|operand| reads_mut(operand, reads)),
        Expr::If(condition, a, b) => {
            condition_reads_mut(condition, reads);
            [a, b].into_iter().for_each(|side| reads_mut(side, reads));
        }
    }
}

fn condition_reads_mut<'a>(condition: &'a mut Condition, reads: &mut Vec<&'a mut Read>) {
    match condition {
        Condition::NonNegative(_) => {}
        Condition::Compare(_, a, b) => [a, b].into_iter().for_each(|side| reads_mut(side, reads)),
        Condition::And(a, b) | Condition::Or(a, b) => {
            [a, b].into_iter().for_each(|side| condition_reads_mut(side, reads))
        }
        Condition::Not(operand) => condition_reads_mut(operand, reads),
    }
}
