//! The loop IR before unrolling: each statement works on a whole register tile.
//!
//! Reads are speculative. Where a tile runs past a tensor's edge, or a condition is false, they
//! give some other element of the same array, and a guard or a condition discards the result. So no branch
//! surrounds a barrier, and an extent that tiles do not divide costs the hot loop one `min` for each load.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::level::{Level, along_memory};
use super::view::View;
use crate::hardware::VECTOR;
use crate::schedule::{Capabilities, DotProduct, ceil_div};
use crate::workload::{Arithmetic, Atom, DType, Expr, Index, ReduceOp, Role, TensorId, Var, gcd};

/// The fewest invocations that a subgroup has.
pub const QUAD: i64 = 4;

#[derive(Clone, Debug)]
pub struct Nests {
    /// The pipeline's stages under their own ids, then the lengths if there are any, then copies and tiles.
    pub arrays: Vec<KernelArray>,
    /// The caller's inputs, weights and outputs, in declaration order, and then the lengths.
    pub interface: Vec<TensorId>,
    pub prepare: Vec<Nest>,
    pub run: Vec<Nest>,
}

#[derive(Clone, Debug)]
pub struct KernelArray {
    pub name: Arc<str>,
    pub dtype: DType,
    pub memory: Memory,
    pub view: View,
    /// The elements that one load gives.
    pub width: i64,
    /// For a copy in another layout, a text that says which element lies where. Equal texts mean equal copies.
    pub layout: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Buffer(Role),
    /// The shared memory of a workgroup, or the scratch memory of a task.
    Workgroup,
    Registers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Float,
    /// Overflow is undefined, and a CPU's scalars have 64 bits, as addresses need.
    Int,
    /// It has 32 bits, and wraps round.
    Unsigned,
    Bool,
}

impl From<Arithmetic> for Scalar {
    fn from(arithmetic: Arithmetic) -> Scalar {
        match arithmetic {
            Arithmetic::Float => Scalar::Float,
            Arithmetic::Signed => Scalar::Int,
            Arithmetic::Unsigned => Scalar::Unsigned,
        }
    }
}

impl Scalar {
    pub fn is_integer(self) -> bool {
        matches!(self, Scalar::Int | Scalar::Unsigned)
    }
}

/// One kernel, which fills one buffer.
#[derive(Clone, Debug)]
pub struct Nest {
    pub output: TensorId,
    /// The digits of the workgroup's number, outermost first.
    pub workgroups: Vec<Var>,
    /// The digits of the invocation's number, outermost first.
    pub invocations: Vec<Var>,
    /// A workgroup does nothing unless these are non-negative: the grid is that of the longest lengths.
    pub guards: Vec<Index>,
    pub body: Vec<Statement>,
    /// See `Tiling::prefetch`.
    pub prefetches: bool,
}

#[derive(Clone, Debug)]
pub enum Statement {
    /// Skipped unless every guard is non-negative. Its trips are its variable's extent, or fewer at some lengths.
    Loop { var: Var, trips: Index, guards: Vec<Index>, body: Vec<Statement> },
    /// Fills or updates a register tile, or stores one.
    Assign(Assign),
    /// Combines each element of a register tile across aligned runs of `lanes` invocations.
    Shuffle { tile: TensorId, op: ReduceOp, lanes: i64 },
    /// Joins the register tiles of a quad's invocations, in order along a dimension, for each of them.
    Spread { from: TensorId, to: TensorId, dimension: usize },
    /// Combines the vectors that end each row of a register tile, and then their lanes.
    Fold { from: TensorId, to: TensorId, op: ReduceOp },
    /// Asks for an element that will soon be used, in this level of the cache. It may be past the end.
    Prefetch { array: TensorId, address: Index, cache: u8 },
    /// Waits for the workgroup's other invocations.
    Barrier,
}

/// Writes `target[indices]` for each point of a block at which every guard is non-negative.
#[derive(Clone, Debug)]
pub struct Assign {
    pub target: TensorId,
    pub indices: Vec<Index>,
    pub block: Block,
    /// Combines the value with what is there. In a buffer, it does so atomically if a workgroup can have several invocations.
    pub update: Option<ReduceOp>,
    /// It has no reduction, and each fallback is a constant.
    pub value: Expr,
    /// Never for registers.
    pub guards: Vec<Index>,
}

/// The variables that a statement is unrolled over, numbered by position.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub vars: Vec<Var>,
    /// Runs across the lanes of vectors, so its extent is a multiple of theirs.
    pub vector: Option<Var>,
    pub lanes: i64,
    /// Runs along a reduction, over the elements that are best kept together in one word.
    pub word: Option<Var>,
    /// If the value is a product whose sum along `word` is one dot product, the types in which that takes its factors.
    pub dot: Option<[DType; 2]>,
}

impl Block {
    pub fn scalar(vars: Vec<Var>) -> Block {
        Block { vars, ..Block::default() }
    }

    /// The points that are computed at once.
    pub fn width(&self) -> i64 {
        if self.vector.is_some() { self.lanes } else { 1 }
    }

    /// The steps of a variable once vectors take several at a time.
    pub fn steps(&self, var: Var) -> i64 {
        if self.vector == Some(var) { var.extent / self.lanes } else { var.extent }
    }

    pub fn push(&mut self, extent: i64) -> Index {
        Level::Unrolled.push(&mut self.vars, extent)
    }

    /// As [`Block::push`], and vectors run along the new variable if they fit it.
    pub fn push_vector(&mut self, extent: i64, lanes: i64) -> Index {
        let index = self.push(extent);
        if extent % lanes == 0 {
            (self.vector, self.lanes) = (self.vars.last().copied(), lanes);
        }
        index
    }

    pub fn shape(&self) -> Vec<i64> {
        self.vars.iter().map(|var| var.extent).collect()
    }

    pub fn indices(&self) -> Vec<Index> {
        self.vars.iter().map(|&var| var.into()).collect()
    }
}

impl KernelArray {
    pub fn shape(&self) -> Vec<i64> {
        self.view.shape()
    }

    /// Whether one instruction loads the lanes of an address that is read from a tensor.
    pub fn is_gathered_at_once(&self, address: &Index, capabilities: &Capabilities) -> bool {
        capabilities.has_vector_gathers
            && matches!(self.memory, Memory::Buffer(_))
            && self.dtype.bits() == 32
            && address.has_gather()
    }

    /// Whether one load gives the word, or the vector of words, that a dot product takes of a read.
    pub fn holds_words(
        &self,
        indices: &[Index],
        along: Var,
        vector: Option<Var>,
        capabilities: &Capabilities,
    ) -> bool {
        let address = self.view.address(indices);
        let (step, rest) = address.partition(|atom, _| *atom == Atom::Var(along));
        let (lane, first) = rest.partition(|atom, _| vector.is_some_and(|var| *atom == Atom::Var(var)));
        let (bits, is_vector) = (self.dtype.bits() * along.extent, !lane.terms().is_empty());
        let suits = match capabilities.has_unaligned_vectors {
            true if is_vector => {
                lane.terms()[0].1 == along.extent && (bits == 32 || (bits, along.extent) == (16, 2))
            }
            true => bits == 32,
            false => bits == 32 && gcd(rest.common_factor(), rest.offset()) % along.extent == 0,
        };
        suits
            && self.dtype.is_narrow()
            && step == along.into()
            && !first.uses(|var| var == along || Some(var) == vector)
    }

    /// What its elements are loaded as.
    pub fn scalar(&self) -> Scalar {
        self.dtype.arithmetic().into()
    }

    /// A caller's buffer is whole words, and our own arrays are whole vectors.
    pub fn elements(&self) -> i64 {
        let unit = match self.memory {
            Memory::Buffer(Role::Temporary) => VECTOR.max(self.dtype.per_word()),
            Memory::Buffer(_) => self.dtype.per_word(),
            Memory::Workgroup | Memory::Registers => self.width,
        };
        ceil_div(self.view.elements().min(1 << 60), unit) * unit
    }

    pub fn bytes(&self) -> u64 {
        self.dtype.bytes_of(self.elements())
    }
}

/// As WebGPU counts it: each array is rounded up to 16 bytes.
pub fn workgroup_bytes<'a>(arrays: impl Iterator<Item = &'a KernelArray>) -> i64 {
    let staged = arrays.filter(|array| array.memory == Memory::Workgroup);
    staged.map(|array| array.bytes().min(1 << 40).next_multiple_of(16) as i64).sum()
}

/// The narrowest type that holds both a tensor's elements and its padding exactly.
pub fn storage_type(dtype: DType, padding: Option<&Expr>) -> DType {
    let fits = |padding: &Expr| match padding {
        Expr::Const(value) => half::f16::from_f32(*value).to_f32() == *value,
        Expr::Int(index) => index.range().fits(dtype),
        _ => false,
    };
    if dtype != dtype.widened() && padding.is_none_or(fits) { dtype } else { dtype.widened() }
}

/// The type of an array of our own that is filled in every run. It has whole bytes, so that no store need be atomic, and
/// it is what the target's dot product takes.
pub fn working_type(dtype: DType, capabilities: &Capabilities) -> DType {
    match dtype {
        _ if dtype.is_narrow() && capabilities.dot == DotProduct::Pairs => DType::I16,
        DType::I4 | DType::U4 => DType::I8,
        _ => dtype,
    }
}

/// The name and the layout of each weight or copy of one that a run reads. Vectors are left out: a second copy of one costs little.
pub type WeightLayouts = BTreeSet<(Arc<str>, Option<Arc<str>>)>;

impl Nests {
    pub fn weight_layouts(&self) -> WeightLayouts {
        let is_fixed = |id: &TensorId| {
            self.arrays[id.0].memory == Memory::Buffer(Role::Weight)
                || self.prepare.iter().any(|nest| nest.output == *id)
        };
        let is_vector = |&id: &TensorId| {
            let copying = self.prepare.iter().filter(|nest| nest.output == id);
            let given = copying.flat_map(Nest::arrays).find(|&other| other != id).unwrap_or(id);
            self.arrays[given.0].view.intervals.len() < 2
        };
        let read = self.run.iter().flat_map(Nest::arrays).filter(|id| is_fixed(id) && !is_vector(id));
        read.map(|id| (self.arrays[id.0].name.clone(), self.arrays[id.0].layout.clone())).collect()
    }
}

impl Nest {
    /// Those that it reads or writes.
    pub fn arrays(&self) -> BTreeSet<TensorId> {
        let assigns = Statement::assigns(&self.body);
        let read = assigns.iter().flat_map(|assign| assign.value.accesses()).map(|access| access.tensor);
        read.chain(assigns.iter().map(|assign| assign.target)).collect()
    }
}

impl Assign {
    pub fn new(target: TensorId, indices: Vec<Index>, block: &Block, value: Expr) -> Assign {
        Assign { target, indices, block: block.clone(), update: None, value, guards: Vec::new() }
    }

    /// For a store that is transposed in registers: a variable [`along_memory`], and how many of its steps one store writes.
    pub fn store_run(&self, target: &KernelArray) -> Option<(Var, i64)> {
        let var = along_memory(&target.view.address(&self.indices), self.block.vector?)?;
        let run = gcd(var.extent, self.block.lanes);
        let is_guarded = self.guards.iter().any(|guard| guard.uses(|used| used == var));
        (run > 1 && !is_guarded && target.dtype == DType::F32).then_some((var, run))
    }

    /// The elements that one aligned store writes: a vector, where its lanes are adjacent, aligned and
    /// guarded alike.
    pub fn store_width(&self, target: &KernelArray) -> i64 {
        let Some(vector) = self.block.vector else { return 1 };
        let moves_by = |index: &Index, coefficient, remainder| {
            let (lane, rest) = index.partition(|atom, _| *atom == Atom::Var(vector));
            lane == Index::from(vector) * coefficient
                && !rest.uses(|var| var == vector)
                && rest.common_factor() % VECTOR == 0
                && rest.offset().rem_euclid(VECTOR) == remainder
        };
        let guarded_alike =
            |guard: &Index| !guard.uses(|var| var == vector) || moves_by(guard, -1, VECTOR - 1);
        let fits = match target.memory {
            Memory::Buffer(_) => {
                target.elements() % VECTOR == 0 && (!target.dtype.is_narrow() || target.dtype.bits() == 8)
            }
            Memory::Workgroup | Memory::Registers => target.width == VECTOR,
        };
        let whole = fits
            && moves_by(&target.view.address(&self.indices), 1, 0)
            && self.guards.iter().all(guarded_alike);
        if whole { VECTOR } else { 1 }
    }
}

impl Statement {
    /// Each statement, followed by those inside it.
    pub fn walk(statements: &[Statement]) -> impl Iterator<Item = &Statement> {
        let mut pending = Vec::from_iter(statements.iter().rev());
        std::iter::from_fn(move || {
            let statement = pending.pop()?;
            if let Statement::Loop { body, .. } = statement {
                pending.extend(body.iter().rev());
            }
            Some(statement)
        })
    }

    pub fn assigns(statements: &[Statement]) -> Vec<&Assign> {
        let all = Statement::walk(statements);
        all.filter_map(|own| if let Statement::Assign(assign) = own { Some(assign) } else { None }).collect()
    }

    pub fn assigns_mut(statements: &mut [Statement]) -> Vec<&mut Assign> {
        fn of_statement(statement: &mut Statement) -> Vec<&mut Assign> {
            match statement {
                Statement::Loop { body, .. } => Statement::assigns_mut(body),
                Statement::Assign(assign) => vec![assign],
                _ => Vec::new(),
            }
        }
        statements.iter_mut().flat_map(of_statement).collect()
    }
}
