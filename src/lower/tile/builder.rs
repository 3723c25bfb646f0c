//! The state of the nest that is being built: its open loops, and the tiles that each of them already has.

use crate::hardware::{Result, Unsupported};
use crate::lower::bind::{guarded, lookup};
use crate::lower::level::{Level, count, depth};
use crate::lower::nest::{Assign, Block, KernelArray, Memory, QUAD, Statement};
use crate::lower::proof::Trips;
use crate::lower::region::Region;
use crate::lower::view::View;
use crate::schedule::{Capabilities, Pipeline, Schedule, Staging};
use crate::workload::{DType, Expr, Index, Range, Read, Rewrite, TensorId, Var};

/// Fused stages may nest this deep, and a kernel may have this many tiles.
const MAX_NESTING: usize = 48;
pub const MAX_TILES: usize = 512;
/// The variables in a read, counted as often as they appear. Each fused reshape multiplies the size of an index.
const MAX_INDEX_VARS: usize = 100;

/// Gives a stage's expression as a statement over a block can use it.
pub type Evaluate<'a> = fn(&mut NestBuilder<'a>, &Expr, &[(Var, Index)], &Block) -> Result<Expr>;

pub struct NestBuilder<'a> {
    pub pipeline: &'a Pipeline,
    pub schedule: &'a Schedule,
    pub capabilities: &'a Capabilities,
    pub arrays: &'a mut Vec<KernelArray>,
    /// There may be no more arrays than this.
    pub last_array: usize,
    pub invocations: Vec<Var>,
    pub subgroups: bool,
    pub prefetches: bool,
    /// The kernel's body, then that of each open loop.
    pub scopes: Vec<LoopScope>,
    pub context: Context,
    /// Where the root stage's elements are tuples, the tiles of all their members but the first.
    pub members: Vec<TensorId>,
}

#[derive(Clone, Copy)]
pub struct Context {
    /// Nothing is hoisted out of this scope.
    pub floor: usize,
    pub nesting: usize,
    /// Whether tiles may be staged in shared memory here.
    pub staging: bool,
    /// Whether invocations may cooperate here, on a reduction or in a quad.
    pub sharing: bool,
    /// The tensor whose scratch memory is being filled, and which is read from where it was before.
    pub filling: Option<TensorId>,
}

#[derive(Default)]
pub struct LoopScope {
    /// Fills of workgroup memory. They come first, so that one barrier serves them all.
    pub fills: Vec<Statement>,
    pub body: Vec<Statement>,
    tiles: Vec<(TileContents, TensorId)>,
}

/// What a tile holds, so that it is computed once however often it is read.
#[derive(PartialEq)]
struct TileContents {
    memory: Memory,
    read: Read,
}

impl LoopScope {
    /// Whether invocations wait for each other inside it.
    pub fn synchronises(&self) -> bool {
        use Statement::{Barrier, Shuffle, Spread};
        let waits = |statement: &Statement| matches!(statement, Barrier | Shuffle { .. } | Spread { .. });
        !self.fills.is_empty() || Statement::walk(&self.body).any(waits)
    }

    /// Its statements, with the barriers that its fills need.
    pub fn finish(self, repeats: bool) -> Vec<Statement> {
        let LoopScope { fills: mut statements, body, .. } = self;
        let staged = !statements.is_empty();
        statements.extend(staged.then_some(Statement::Barrier));
        statements.extend(body);
        statements.extend((staged && repeats).then_some(Statement::Barrier));
        statements
    }
}

impl NestBuilder<'_> {
    pub fn push(&mut self, statement: Statement) {
        let innermost = self.scopes.len() - 1;
        self.scopes[innermost].body.push(statement);
    }

    /// Opens a loop, unless it would run once.
    pub fn open_loop(&mut self, level: Level, trips: impl Into<Index>) -> Trips {
        let trips = trips.into();
        let var = level.var(self.scopes.len() - 1, trips.range().max);
        self.scopes.extend((trips != 1.into()).then(LoopScope::default));
        (var, trips)
    }

    pub fn close_loop(&mut self, (var, trips): Trips, guards: Vec<Index>) {
        if let Some(scope) = self.scopes.pop_if(|_| trips != 1.into()) {
            self.push(Statement::Loop { var, trips, guards, body: scope.finish(true) });
        }
    }

    /// The invocation's number within its workgroup.
    pub fn local(&self) -> Index {
        Level::Local.var(0, count(&self.invocations)).into()
    }

    /// A new array for the values of `like`, with a dimension for each variable of a block.
    pub fn allocate(&mut self, like: TensorId, memory: Memory, block: &Block) -> TensorId {
        let KernelArray { name, dtype, .. } = &self.arrays[like.0];
        let (name, dtype, width) = (name.clone(), dtype.widened(), block.width());
        self.arrays.push(KernelArray {
            name,
            dtype,
            memory,
            view: View::row_major(&block.shape()),
            width,
            layout: None,
        });
        TensorId(self.arrays.len() - 1)
    }

    /// Gives every element of a register tile a value.
    pub fn define(&mut self, target: TensorId, block: &Block, value: Expr) {
        self.push(Statement::Assign(Assign::new(target, block.indices(), block, value)));
    }

    /// A new register tile, named after `like`, that holds a value.
    pub fn register_tile(&mut self, like: TensorId, block: &Block, value: Expr) -> TensorId {
        let tile = self.allocate(like, Memory::Registers, block);
        self.define(tile, block, value);
        tile
    }

    /// Redirects reads to a tile that covers them, which `make` provides if there is none yet.
    pub fn read_from_tile(
        &mut self,
        reads: &mut [&mut Read],
        memory: Memory,
        cover: impl FnOnce(&View, &[&[Index]]) -> Region,
        make: impl FnOnce(&mut Self, &Read, &Block) -> Result<TensorId>,
    ) -> Result<()> {
        let tensor = reads[0].tensor;
        let mut uses = 0;
        reads[0].indices.iter().for_each(|index| index.for_each_var(&mut |_| uses += 1));
        if self.context.nesting >= MAX_NESTING
            || self.arrays.len() >= self.last_array
            || uses > MAX_INDEX_VARS
        {
            let name = &self.arrays[tensor.0].name;
            return Err(Unsupported(format!("too many stages are fused around `{name}`")));
        }
        let indices: Vec<_> = reads.iter().map(|read| read.indices.as_slice()).collect();
        let Region { block, coordinates, places } = cover(&self.arrays[tensor.0].view, &indices);
        let scope = depth(&coordinates).max(self.context.floor);
        let read = Read { tensor, indices: coordinates, fallback: reads[0].fallback.clone() };
        let contents = TileContents { memory, read };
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
            **read = Read::new(tile, indices);
        }
        Ok(())
    }

    /// What the schedule asks for, if it can be done for this read.
    pub fn staging(&self, read: &Read) -> Staging {
        let scheduled = &self.schedule[read.tensor.0];
        let uses = |wanted: &dyn Fn(Var) -> bool| read.indices.iter().any(|index| index.uses(wanted));
        let possible = match scheduled.staging {
            Staging::None => false,
            Staging::Workgroup => self.context.staging,
            Staging::Box | Staging::Panels => {
                self.context.filling != Some(read.tensor) && !read.indices.iter().any(Index::has_gather)
            }
            Staging::Quad => {
                let innermost = self.invocations.last().filter(|var| var.extent % QUAD == 0);
                self.context.sharing
                    && (scheduled.root || scheduled.reduction.is_none())
                    && innermost.is_some_and(|&innermost| !uses(&|var| var == innermost))
                    && uses(&|var| Level::of(var) == Level::Unrolled)
            }
        };
        if possible { scheduled.staging } else { Staging::None }
    }
}

/// Restates a stage's expression in the variables of the nest, and gives its guarded reads their guards.
pub struct Binder<'a> {
    pub builder: &'a NestBuilder<'a>,
    pub bindings: &'a [(Var, Index)],
}

impl Rewrite for Binder<'_> {
    fn index(&self, index: &Index) -> Index {
        index.substitute(&|var| lookup(self.bindings, var))
    }

    fn read(&mut self, mut read: Read) -> Expr {
        let Some(fallback) = read.fallback.take() else { return Expr::Read(read) };
        let NestBuilder { schedule, arrays, .. } = self.builder;
        // Staging and padding put a constant fallback in memory, which takes its guard away.
        if let Some(constant) = padding(&fallback, arrays[read.tensor.0].dtype.widened())
            && (schedule[read.tensor.0].root
                || matches!(self.builder.staging(&read), Staging::Workgroup | Staging::Box))
        {
            return Expr::Read(Read { fallback: Some(constant.into()), ..read });
        }
        guarded(arrays[read.tensor.0].view.guards(&read.indices), Expr::Read(read), *fallback)
    }
}

/// A fallback as a constant that an array of a type can hold, if it is one.
fn padding(fallback: &Expr, dtype: DType) -> Option<Expr> {
    let whole = match fallback {
        Expr::Const(_) if !dtype.is_integer() => return Some(fallback.clone()),
        Expr::Const(number) if number.fract() == 0.0 => *number as i64,
        Expr::Int(index) if dtype.is_integer() => index.as_constant()?,
        _ => return None,
    };
    Range::of(whole).fits(dtype).then(|| Expr::Int(whole.into()))
}
