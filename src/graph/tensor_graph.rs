//! A network as tensor expressions, with every shape known and every constant folded.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Result;
use super::constant::{Constant, ElementType};
use super::evaluate::evaluate;
use super::size_arithmetic::{self, Fraction};
use super::tensor::{GraphTensor, Origin, TensorSource};
use crate::workload::build::{self, Ast, Built};
use crate::workload::{
    Arithmetic, Bounds, Condition, DType, Definition, Expr, Index, Range, Read, Rewrite, TensorAccess,
    TensorId, Var,
};

/// A larger rearrangement of a constant is left to the kernel that reads it, and makes no copy.
const MOST_REARRANGED: i64 = 1 << 16;
/// A larger constant of narrow integers stays narrow, and is widened or dequantised by the kernel that reads it.
const MOST_EXPANDED: i64 = 1 << 8;
/// Folding one tensor takes at most this many operations, which is a few seconds.
const MOST_FOLDED: f64 = 5e7;

#[derive(Default)]
pub struct TensorGraph {
    /// A tensor reads only earlier ones.
    pub tensors: Vec<GraphTensor>,
    /// How many variables have been numbered.
    variables: u32,
    pub bounds: Bounds,
    /// The rearrangements of constants that were left to their readers.
    deferred: BTreeSet<TensorId>,
    folds_all: bool,
    has_state: bool,
}

impl std::ops::Index<TensorId> for TensorGraph {
    type Output = GraphTensor;

    fn index(&self, id: TensorId) -> &GraphTensor {
        &self.tensors[id.0]
    }
}

impl std::ops::IndexMut<TensorId> for TensorGraph {
    fn index_mut(&mut self, id: TensorId) -> &mut GraphTensor {
        &mut self.tensors[id.0]
    }
}

impl TensorGraph {
    /// A graph that computes whatever depends on constants alone, however long that takes.
    pub fn folding_all() -> TensorGraph {
        TensorGraph { folds_all: true, ..TensorGraph::default() }
    }

    pub fn has_state(&self) -> bool {
        self.has_state
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = TensorId> + use<> {
        (0..self.tensors.len()).map(TensorId)
    }

    pub fn add(
        &mut self,
        origin: &Rc<Origin>,
        extents: &[Index],
        element: ElementType,
        source: TensorSource,
    ) -> TensorId {
        let dtype = match &source {
            TensorSource::Input | TensorSource::Past | TensorSource::State { .. } => element.dtype(),
            TensorSource::Constant(constant) => constant.element.dtype(),
            TensorSource::Concat { .. } | TensorSource::Computed(_) if element.is_integer() => {
                element.dtype()
            }
            TensorSource::Concat { .. } | TensorSource::Computed(_) => DType::F32,
        };
        let (shape, order) = (extents.iter().map(|extent| extent.range().max).collect(), Vec::new());
        let (origin, extents) = (origin.clone(), extents.into());
        self.tensors.push(GraphTensor {
            origin,
            shape,
            extents,
            sizes: None,
            quantised: None,
            is_rescaled: false,
            is_tied: false,
            element,
            dtype,
            source,
            order,
            indexes: None,
        });
        TensorId(self.tensors.len() - 1)
    }

    pub fn constant(&mut self, origin: &Rc<Origin>, constant: Constant) -> TensorId {
        let element = constant.element;
        self.constant_as(origin, constant, element)
    }

    /// Adds a constant whose type in the model differs from its own: float16 is kept as f32 until a cast or an output rounds it.
    pub fn constant_as(&mut self, origin: &Rc<Origin>, constant: Constant, element: ElementType) -> TensorId {
        self.add(origin, &build::sized(&constant.shape), element, TensorSource::Constant(constant))
    }

    /// Adds a tensor whose element at [`build::axes`] is `body`, and folds it if it depends on constants alone.
    pub fn define(
        &mut self,
        origin: &Rc<Origin>,
        shape: &[Index],
        element: ElementType,
        body: Ast,
    ) -> Result<TensorId> {
        if shape.contains(&0.into()) {
            let shape = Vec::from_iter(shape.iter().map(|extent| extent.range().max));
            return Ok(self.constant(origin, Constant::new(&shape, element, [])));
        }
        let type_of = |id: TensorId| match &self[id] {
            GraphTensor { shape, .. } if shape.contains(&0) => Err(format!(
                "an operand of {shape:?} is empty, which is not supported: check the sizes given"
            )),
            GraphTensor { source: TensorSource::Past, origin, .. } => Err(format!(
                "it reads `{}` before appending to it, so that cannot be kept in place",
                origin.name
            )),
            GraphTensor { extents, dtype, .. } => Ok((&extents[..], *dtype)),
        };
        let Built { definition, operands, variables, bounds } =
            build::definition(shape, element.dtype().widened(), body, type_of)?;
        self.bounds.0.extend(bounds.0.into_iter().map(|(id, bound)| (id + self.variables, bound)));
        let mut insertion = Insertion { graph: self, operands: &operands };
        let axes = definition.axes.iter().map(|&axis| insertion.declared(axis)).collect();
        let body = match insertion.expr(&definition.body) {
            // Narrow integers are computed in 32 bits, and wrap round at every operator.
            body if element.dtype().is_narrow() && !matches!(body, Expr::Read(_) | Expr::Convert(..)) => {
                Expr::Convert(Arithmetic::Signed, element.dtype(), body.into())
            }
            body => body,
        };
        self.variables += variables as u32;
        let id = self.add(origin, shape, element, TensorSource::Computed(Definition { axes, body }));
        self.fold(id);
        let follows_lengths =
            |body: &Expr| body.has_length() || body.accesses().any(|read| self[read.tensor].sizes.is_some());
        if self[id].definition().is_some_and(|own| follows_lengths(&own.body))
            && let Some(sizes) = size_arithmetic::elements(self, id)
        {
            self.note_sizes(id, sizes);
        }
        Ok(id)
    }

    /// Adds a copy of a tensor. It is never folded, so it gets a buffer of its own.
    pub fn copy(&mut self, origin: &Rc<Origin>, original: TensorId, dtype: DType) -> TensorId {
        let (shape, axes) = (self[original].extents.clone(), self.new_axes(original));
        let indices = axes.iter().map(|&axis| axis.into()).collect();
        let body = Expr::Read(Read::new(original, indices));
        let body = body.stored(self[original].dtype.arithmetic(), dtype);
        let source = TensorSource::Computed(Definition { axes, body });
        let copy = self.add(origin, &shape, self[original].element, source);
        self[copy].dtype = dtype;
        copy
    }

    /// Makes a constant a view of another, which has the same elements in these dimensions of its own.
    pub fn alias(&mut self, id: TensorId, original: TensorId, dimensions: &[usize]) {
        let axes = self.new_axes(id);
        let body = Expr::Read(Read::new(original, dimensions.iter().map(|&at| axes[at].into()).collect()));
        (self[id].source, self[id].order) = (TensorSource::Computed(Definition { axes, body }), Vec::new());
    }

    /// Makes a concatenation a tensor that is computed, by choosing among its parts.
    pub fn compute_concat(&mut self, id: TensorId) {
        let axes =
            if matches!(self[id].source, TensorSource::Concat { .. }) { self.new_axes(id) } else { return };
        let TensorSource::Concat { axis, parts } = &self[id].source else { return };
        let mut start = self[id].extents[*axis].clone();
        let reads = parts.iter().rev().map(|&part| {
            let mut indices = Vec::from_iter(axes.iter().map(|&own| Index::from(own)));
            start = start.clone() - &self[part].extents[*axis];
            indices[*axis] = indices[*axis].clone() - &start;
            (indices[*axis].clone(), Expr::Read(Read::new(part, indices)))
        });
        let choose = |(within, later): (Index, Expr), (own, read): (Index, Expr)| {
            (own, Expr::If(Condition::NonNegative(within).into(), later.into(), read.into()))
        };
        let (_, body) = reads.reduce(choose).expect("there are parts");
        self[id].source = TensorSource::Computed(Definition { axes, body });
    }

    pub fn new_axes(&mut self, like: TensorId) -> Vec<Var> {
        self[like].extents.clone().iter().map(|extent| self.new_variable(extent)).collect()
    }

    pub fn new_variable(&mut self, bound: &Index) -> Var {
        self.variables += 1;
        self.bounds.declare(self.variables - 1, bound)
    }

    /// Adds the state that is a decoder's past followed by new rows. Those lie along the outermost axis of its memory.
    pub fn append(&mut self, origin: &Rc<Origin>, [past, new]: [TensorId; 2], axis: usize) -> TensorId {
        let (element, mut extents) = (self[past].element, self[new].extents.clone());
        let rows = self.copy(origin, new, element.dtype());
        extents[axis] = self[past].extents[axis].clone() + &extents[axis];
        let state =
            self.add(&self[past].origin.clone(), &extents, element, TensorSource::State { axis, rows });
        let order =
            Vec::from_iter([axis].into_iter().chain((0..extents.len()).filter(|&other| other != axis)));
        (self[rows].order, self[state].order, self.has_state) = (order.clone(), order, true);
        state
    }

    /// Records what a tensor holds in terms of lengths. If no element depends on one, it becomes a constant.
    pub fn note_sizes(&mut self, id: TensorId, sizes: Vec<Fraction>) {
        let number = |size: &Fraction| Some(size.numerator.as_constant()? as f64 / size.denominator as f64);
        match sizes.iter().map(number).collect::<Option<Vec<_>>>() {
            Some(values) => {
                let constant = Constant::new(&self[id].shape, self[id].element, values);
                (self[id].dtype, self[id].source) =
                    (constant.element.dtype(), TensorSource::Constant(constant));
            }
            None => self[id].sizes = Some(sizes),
        }
    }

    /// Makes a constant of a tensor that depends on constants alone, if that is worth its time and memory.
    fn fold(&mut self, id: TensorId) {
        let (body, count) = (&self[id].definition().expect("it is computed").body, self[id].elements());
        let is_known = |tensor| self[tensor].constant().is_some() || self.deferred.contains(&tensor);
        let work = body.operations() * count as f64;
        let reduces_ranged =
            body.reductions().flat_map(|(vars, _)| vars).any(|&var| self.bounds.is_ranged(var));
        if self[id].is_ranged()
            || reduces_ranged
            || body.has_length()
            || !body.accesses().all(|access| is_known(access.tensor))
        {
            return;
        }
        let expands = |access: TensorAccess| {
            self[access.tensor].dtype.is_narrow() && self[access.tensor].dtype.bits() < self[id].dtype.bits()
        };
        if !self.folds_all
            && count > MOST_EXPANDED
            && body.largest_reduction().is_none()
            && body.accesses().any(expands)
        {
            return;
        }
        if self.folds_all || work <= MOST_FOLDED && (work > 0.0 || count <= MOST_REARRANGED) {
            self.compute(id);
        } else if work == 0.0 && count as f64 <= MOST_FOLDED {
            self.deferred.insert(id);
        }
    }

    /// Makes constants of a tensor and of the deferred tensors that it depends on.
    fn compute(&mut self, id: TensorId) {
        let (mut pending, mut needed) = (vec![id], BTreeSet::from([id]));
        while let Some(next) = pending.pop() {
            let read = self.tensors[next.0].definition().expect("it is computed").body.accesses();
            pending.extend(
                read.map(|access| access.tensor)
                    .filter(|tensor| self.deferred.remove(tensor) && needed.insert(*tensor)),
            );
        }
        for id in needed {
            let constant =
                evaluate(&self.tensors, self[id].definition().expect("it is computed"), self[id].element);
            (self[id].dtype, self[id].source) = (constant.element.dtype(), TensorSource::Constant(constant));
        }
    }
}

/// Renumbers a new definition's variables and tensors for the graph, and simplifies its reads.
struct Insertion<'a> {
    graph: &'a TensorGraph,
    operands: &'a [TensorId],
}

impl Rewrite for Insertion<'_> {
    fn declared(&self, var: Var) -> Var {
        Var { id: var.id + self.graph.variables, ..var }
    }

    fn tensor(&self, id: TensorId) -> TensorId {
        self.operands[id.0]
    }

    /// Drops a fallback that is never taken, and turns a constant scalar into a literal.
    fn read(&mut self, mut read: Read) -> Expr {
        let tensor = &self.graph[read.tensor];
        if read
            .indices
            .iter()
            .zip(&tensor.extents)
            .all(|(index, extent)| self.graph.bounds.keeps_within(index, extent))
        {
            read.fallback = None;
        }
        let scalar = tensor.constant().filter(|_| tensor.elements() == 1 && read.fallback.is_none());
        match scalar.map(|scalar| (scalar, tensor.dtype)) {
            Some((scalar, DType::F32 | DType::F16)) => Expr::Const(scalar.float(0) as f32),
            Some((scalar, DType::U32)) => {
                Expr::Convert(Arithmetic::Unsigned, DType::U32, Expr::Int(scalar.integer(0).into()).into())
            }
            Some((scalar, _)) if Range::of(scalar.integer(0)).fits(DType::I32) => {
                Expr::Int(scalar.integer(0).into())
            }
            _ => Expr::Read(read),
        }
    }
}
