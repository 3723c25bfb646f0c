//! What an operator is given: its node's inputs and attributes, and the means to define its outputs.

use std::rc::Rc;

use crate::graph::Result;
use crate::graph::constant::{Constant, ElementType};
use crate::graph::model::{Attribute, Node};
use crate::graph::tensor::Origin;
use crate::graph::tensor_graph::TensorGraph;
use crate::workload::build::{Ast, axes, axis, read, sized};
use crate::workload::{Index, TensorId};

pub struct OpContext<'a> {
    pub graph: &'a mut TensorGraph,
    pub node: &'a Node,
    pub origin: Rc<Origin>,
    pub opset: i64,
    pub inputs: Vec<Option<TensorId>>,
    /// The shape of each output, where the graph declares it.
    pub declared: Vec<Option<Vec<Index>>>,
}

impl OpContext<'_> {
    pub fn optional(&self, position: usize) -> Option<TensorId> {
        self.inputs.get(position).copied().flatten()
    }

    pub fn input(&self, position: usize) -> Result<TensorId> {
        self.optional(position).ok_or(format!("its input number {} is missing", position + 1))
    }

    /// An input with its shape.
    pub fn operand(&self, position: usize) -> Result<(TensorId, Vec<Index>)> {
        self.input(position).map(|id| (id, self.graph[id].extents.clone()))
    }

    /// The same for an input, such as a filter, whose shape must not be ranged.
    pub fn fixed_operand(&self, position: usize) -> Result<(TensorId, Vec<i64>)> {
        Ok((self.input(position)?, self.fixed_shape(self.input(position)?)?))
    }

    pub fn fixed_shape(&self, id: TensorId) -> Result<Vec<i64>> {
        self.graph[id].extents.iter().map(|extent| fixed(extent, "the shape of this operand")).collect()
    }

    pub fn element(&self, position: usize) -> Result<ElementType> {
        self.input(position).map(|id| self.graph[id].element)
    }

    /// The values of an input that must be known before the network runs.
    pub fn constant_input(&self, position: usize, what: &str) -> Result<Option<Vec<f64>>> {
        let values = |id| {
            let unknown = || {
                format!(
                    "its `{what}` is known only when the model runs, and must be a constant: export the model with that value fixed"
                )
            };
            self.graph[id].constant().map(Constant::values).ok_or_else(unknown)
        };
        self.optional(position).map(values).transpose()
    }

    /// The same for an input that is one number.
    pub fn constant_scalar(&self, position: usize, what: &str) -> Result<Option<f64>> {
        Ok(self.constant_input(position, what)?.and_then(|values| values.first().copied()))
    }

    /// Integers that are an attribute in older opsets, and an input in newer ones.
    pub fn list(&self, position: usize, name: &str) -> Result<Option<Vec<i64>>> {
        let given = self
            .constant_input(position, name)?
            .map(|values| values.iter().map(|&value| narrow(value as i64)).collect());
        Ok(given.or_else(|| self.integers(name)))
    }

    /// As [`Self::list`], for integers that may depend on ranged sizes.
    pub fn sizes(&self, position: usize, name: &str) -> Result<Option<Vec<Index>>> {
        let known = self.optional(position).and_then(|id| self.graph[id].sizes.as_ref());
        let narrowed = |size: Index| size.as_constant().map_or(size, |number| narrow(number).into());
        match known.and_then(|sizes| sizes.iter().map(|size| size.whole().map(narrowed)).collect()) {
            Some(sizes) => Ok(Some(sizes)),
            None => Ok(self.list(position, name)?.map(|numbers| sized(&numbers))),
        }
    }

    pub fn integers(&self, name: &str) -> Option<Vec<i64>> {
        let Attribute::Integers(values) = self.node.attributes.get(name)? else { return None };
        Some(values.iter().copied().map(narrow).collect())
    }

    pub fn integer(&self, name: &str, default: i64) -> i64 {
        self.integers(name).and_then(|values| values.first().copied()).unwrap_or(default)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.integer(name, 0) != 0
    }

    pub fn float(&self, name: &str, default: f32) -> f32 {
        self.node.float(name).unwrap_or(default)
    }

    pub fn text(&self, name: &str, default: &str) -> String {
        let Some(Attribute::Text(text)) = self.node.attributes.get(name) else { return default.into() };
        text.clone()
    }

    /// Defines a tensor of the first input's type, whose element at [`axes`] is `body`.
    pub fn define(&mut self, shape: &[Index], body: Ast) -> Result<TensorId> {
        self.define_as(self.element(0)?, shape, body)
    }

    pub fn define_as(&mut self, element: ElementType, shape: &[Index], body: Ast) -> Result<TensorId> {
        self.graph.define(&self.origin, shape, element, body)
    }

    /// Defines a tensor whose elements are another's, at these indices.
    pub fn view(&mut self, shape: &[Index], of: TensorId, indices: &[Ast]) -> Result<TensorId> {
        self.define_as(self.graph[of].element, shape, read(of, indices))
    }

    pub fn constant(&mut self, constant: Constant) -> TensorId {
        self.graph.constant(&self.origin, constant)
    }

    /// Applies a formula to each element of the first input.
    pub fn unary(&mut self, formula: impl FnOnce(&Ast, &Self) -> Ast) -> Result<TensorId> {
        let (input, shape) = self.operand(0)?;
        self.define(&shape, formula(&read(input, &axes(shape.len())), self))
    }

    /// Applies a formula to the elements of the first two inputs, broadcast against each other.
    pub fn binary(&mut self, formula: impl FnOnce(&Ast, &Ast) -> Ast) -> Result<TensorId> {
        self.pointwise([self.input(0)?, self.input(1)?], |[a, b]| formula(a, b))
    }

    /// Applies a formula to the elements of some tensors, broadcast against each other. The result has the first one's type.
    pub fn pointwise<const N: usize>(
        &mut self,
        operands: [TensorId; N],
        formula: impl FnOnce([&Ast; N]) -> Ast,
    ) -> Result<TensorId> {
        self.pointwise_as(self.graph[operands[0]].element, operands, formula)
    }

    pub fn pointwise_as<const N: usize>(
        &mut self,
        element: ElementType,
        operands: [TensorId; N],
        formula: impl FnOnce([&Ast; N]) -> Ast,
    ) -> Result<TensorId> {
        let shape =
            operands.iter().try_fold(Vec::new(), |shape, &id| broadcast(&shape, &self.graph[id].extents))?;
        let elements = operands.map(|id| read(id, &broadcast_axes(&self.graph[id].extents, shape.len())));
        self.define_as(element, &shape, formula(elements.each_ref()))
    }
}

/// Extents, axes and strides saturate, so that sums and products of a few cannot overflow.
fn narrow(integer: i64) -> i64 {
    integer.clamp(i32::MIN.into(), i32::MAX.into())
}

pub fn unsupported(what: &str) -> String {
    format!(
        "{what} is not supported: export the model without it, or cut this node out with onnx.utils.extract_model"
    )
}

pub fn fixed(extent: &Index, what: &str) -> Result<i64> {
    extent.as_constant().ok_or_else(|| {
        format!("{what} cannot follow a ranged size, but is {extent:?}: give that size one value")
    })
}

pub fn inconsistent(shapes: &str) -> String {
    format!(
        "its shapes are inconsistent: {shapes}. Check the sizes given, and that ONNX Runtime runs the model at them"
    )
}

/// The axes of a definition, with one replaced by an index.
pub fn axes_with(rank: usize, replaced: usize, index: impl Into<Ast>) -> Vec<Ast> {
    let mut indices = axes(rank);
    indices[replaced] = index.into();
    indices
}

/// The indices of an operand that is broadcast to a rank.
pub fn broadcast_axes(shape: &[Index], rank: usize) -> Vec<Ast> {
    let index = |(extent, at): (&Index, usize)| if extent.is_one() { 0.into() } else { axis(at) };
    shape.iter().zip(rank - shape.len()..).map(index).collect()
}

pub fn broadcast(a: &[Index], b: &[Index]) -> Result<Vec<Index>> {
    let extent = |shape: &[Index], from_last| shape.iter().rev().nth(from_last).cloned().unwrap_or(1.into());
    let joint = |from_last| match (extent(a, from_last), extent(b, from_last)) {
        (one, other) if one.is_one() => Ok(other),
        (one, other) if one == other || other.is_one() => Ok(one),
        _ => Err(inconsistent(&format!("{a:?} and {b:?} do not broadcast"))),
    };
    (0..a.len().max(b.len())).rev().map(joint).collect()
}

/// The position of an axis that a model gives. A negative one counts from the end.
pub fn resolve_axis(given: i64, rank: usize) -> Result<usize> {
    let counted = usize::try_from(if given < 0 { given + rank as i64 } else { given }).ok();
    counted.filter(|&axis| axis < rank).ok_or(format!("there is no axis {given} among {rank} dimensions"))
}

/// As [`resolve_axis`], for several that must be distinct.
pub fn resolve_axes(given: &[i64], rank: usize) -> Result<Vec<usize>> {
    let axes: Vec<_> = given.iter().map(|&given| resolve_axis(given, rank)).collect::<Result<_>>()?;
    let repeats = (0..axes.len().min(rank + 1)).any(|at| axes[..at].contains(&axes[at]));
    if repeats { Err(format!("the axes {given:?} repeat one")) } else { Ok(axes) }
}

/// Refuses a node unless a condition on its shapes holds.
pub fn require(holds: bool, shapes: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(inconsistent(&shapes())) }
}
