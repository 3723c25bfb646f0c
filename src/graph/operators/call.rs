//! One node as its operator sees it: operands, attributes, and the means to define its results.

use std::fmt::Display;
use std::rc::Rc;

use crate::graph::Result;
use crate::graph::constant::{Constant, Element};
use crate::graph::model::{Attribute, Node};
use crate::graph::net::{Maker, Net};
use crate::workload::TensorId;

pub struct Call<'a> {
    pub net: &'a mut Net,
    pub node: &'a Node,
    pub maker: Rc<Maker>,
    pub opset: i64,
    pub inputs: Vec<Option<TensorId>>,
    /// The shape of each output, where the graph declares it.
    pub declared: Vec<Option<Vec<i64>>>,
}

impl Call<'_> {
    pub fn optional(&self, position: usize) -> Option<TensorId> {
        self.inputs.get(position).copied().flatten()
    }

    pub fn input(&self, position: usize) -> Result<TensorId> {
        self.optional(position).ok_or(format!("its input number {} is missing", position + 1))
    }

    /// An input with its shape.
    pub fn operand(&self, position: usize) -> Result<(TensorId, Vec<i64>)> {
        self.input(position).map(|id| (id, self.net[id].shape.clone()))
    }

    pub fn element(&self, position: usize) -> Result<Element> {
        self.input(position).map(|id| self.net[id].element)
    }

    /// The values of an input that must be known before the network runs.
    pub fn known(&self, position: usize, what: &str) -> Result<Option<Vec<f64>>> {
        let values = |id| {
            let unknown = || {
                format!(
                    "its `{what}` is known only when the model runs, and must be a constant: export the model with that value fixed"
                )
            };
            self.net[id].constant().map(Constant::values).ok_or_else(unknown)
        };
        self.optional(position).map(values).transpose()
    }

    /// Integers that are an attribute in older opsets, and an input in newer ones.
    pub fn list(&self, position: usize, name: &str) -> Result<Option<Vec<i64>>> {
        let given = self
            .known(position, name)?
            .map(|values| values.iter().map(|&value| narrow(value as i64)).collect());
        Ok(given.or_else(|| self.integers(name)))
    }

    pub fn integers(&self, name: &str) -> Option<Vec<i64>> {
        if let Some(Attribute::Integers(values)) = self.node.attributes.get(name) {
            Some(values.iter().copied().map(narrow).collect())
        } else {
            None
        }
    }

    pub fn floats(&self, name: &str) -> Option<Vec<f32>> {
        if let Some(Attribute::Floats(values)) = self.node.attributes.get(name) {
            Some(values.clone())
        } else {
            None
        }
    }

    pub fn integer(&self, name: &str, usual: i64) -> i64 {
        self.integers(name).and_then(|values| values.first().copied()).unwrap_or(usual)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.integer(name, 0) != 0
    }

    /// As the language spells it.
    pub fn float(&self, name: &str, usual: f32) -> String {
        literal(self.floats(name).and_then(|values| values.first().copied()).unwrap_or(usual).into())
    }

    pub fn text(&self, name: &str, usual: &str) -> String {
        if let Some(Attribute::Text(text)) = self.node.attributes.get(name) {
            text.clone()
        } else {
            usual.into()
        }
    }

    /// It has the type of its first operand.
    pub fn define(&mut self, shape: &[i64], operands: &[TensorId], body: &str) -> Result<TensorId> {
        self.define_as(self.net[operands[0]].element, shape, operands, body)
    }

    pub fn define_as(
        &mut self,
        element: Element,
        shape: &[i64],
        operands: &[TensorId],
        body: &str,
    ) -> Result<TensorId> {
        self.net.define(&self.maker, shape, element, operands, body)
    }

    /// A tensor whose elements are another's, at these indices.
    pub fn view(&mut self, shape: &[i64], of: TensorId, indices: &[String]) -> Result<TensorId> {
        self.define(shape, &[of], &read('A', indices))
    }

    pub fn constant(&mut self, constant: Constant) -> TensorId {
        self.net.constant(&self.maker, constant)
    }

    /// A formula in which `A`, `B` and so on stand for the operands, broadcast against each other.
    pub fn pointwise(
        &mut self,
        element: Option<Element>,
        operands: &[TensorId],
        formula: &str,
    ) -> Result<TensorId> {
        let shapes: Vec<_> = operands.iter().map(|&id| self.net[id].shape.clone()).collect();
        let shape = shapes.iter().try_fold(Vec::new(), |shape, other| broadcast(&shape, other))?;
        let body = shapes.iter().zip('A'..).fold(formula.to_string(), |body, (own, name)| {
            body.replace(name, &read(name, &broadcast_axes(own, shape.len())))
        });
        self.define_as(element.unwrap_or(self.net[operands[0]].element), &shape, operands, &body)
    }
}

pub fn literal(value: f64) -> String {
    format!("({:?})", value as f32).to_lowercase()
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

pub fn inconsistent(shapes: &str) -> String {
    format!(
        "its shapes are inconsistent: {shapes}. Check the sizes given, and that ONNX Runtime runs the model at them"
    )
}

/// The names of a definition's axes.
pub fn axes(rank: usize) -> Vec<String> {
    (0..rank).map(|axis| format!("i{axis}")).collect()
}

/// Those with one replaced.
pub fn axes_with(rank: usize, axis: usize, index: impl Display) -> Vec<String> {
    let mut indices = axes(rank);
    indices[axis] = index.to_string();
    indices
}

pub fn read(name: char, indices: &[String]) -> String {
    format!("{name}[{}]", indices.join(", "))
}

/// The indices of an operand that is broadcast to a rank.
pub fn broadcast_axes(shape: &[i64], rank: usize) -> Vec<String> {
    let index = |(&extent, axis): (&i64, usize)| if extent == 1 { "0".into() } else { format!("i{axis}") };
    shape.iter().zip(rank - shape.len()..).map(index).collect()
}

pub fn broadcast(a: &[i64], b: &[i64]) -> Result<Vec<i64>> {
    let extent = |shape: &[i64], from_last| shape.iter().rev().nth(from_last).copied().unwrap_or(1);
    let joint = |from_last| match (extent(a, from_last), extent(b, from_last)) {
        (1, extent) | (extent, 1) => Ok(extent),
        (one, other) if one == other => Ok(one),
        _ => Err(inconsistent(&format!("{a:?} and {b:?} do not broadcast"))),
    };
    (0..a.len().max(b.len())).rev().map(joint).collect()
}

/// A negative one counts from the end.
pub fn axis(given: i64, rank: usize) -> Result<usize> {
    let counted = usize::try_from(if given < 0 { given + rank as i64 } else { given });
    counted
        .ok()
        .filter(|&axis| axis < rank)
        .ok_or(format!("there is no axis {given} among {rank} dimensions"))
}

/// Several, which are distinct.
pub fn distinct_axes(given: &[i64], rank: usize) -> Result<Vec<usize>> {
    let axes: Vec<_> = given.iter().map(|&given| axis(given, rank)).collect::<Result<_>>()?;
    let repeats = (0..axes.len().min(rank + 1)).any(|at| axes[..at].contains(&axes[at]));
    if repeats { Err(format!("the axes {given:?} repeat one")) } else { Ok(axes) }
}

pub fn require(holds: bool, shapes: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(inconsistent(&shapes())) }
}
