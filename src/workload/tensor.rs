//! A checked workload, and the tensors that it consists of.

use serde::{Deserialize, Serialize};

use super::{Array, Bounds, DType, Expr, Index, Range, Size, State, TensorId, Var};

/// A checked computation. Every read is in range wherever it is evaluated, every extent is
/// positive, and every index without a gather fits an `i32`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    /// The named sizes in declaration order, after overrides. Those that follow a ranged one are left out.
    pub sizes: Vec<(String, Size)>,
    /// In declaration order, so a tensor reads only earlier ones.
    pub tensors: Vec<Tensor>,
    /// The name of each variable, by [`Var::id`]. Every binding has an id of its own.
    pub variable_names: Vec<String>,
    pub bounds: Bounds,
    pub states: Vec<State>,
    /// Its text, if it has ranged sizes. It is read again for each bucket.
    pub ranged_text: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub name: String,
    /// The most that each extent can be.
    pub shape: Vec<i64>,
    /// The extents in a run, at which the elements are dense.
    pub extents: Vec<Index>,
    pub dtype: DType,
    /// What the elements of an input or a weight are promised to lie in. No proof that a read is in range relies on it.
    pub range: Option<Range>,
    pub role: Role,
    /// Absent for inputs and weights.
    pub definition: Option<Definition>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// One variable for each dimension.
    pub axes: Vec<Var>,
    /// Computed in the arithmetic of the tensor's type, and then converted to that type.
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Input,
    Weight,
    Temporary,
    Output,
    /// Outlives a run, which appends rows to it. Only a plan and a program have this: see [`State`].
    State,
    /// Of the one buffer that gives kernels the lengths of the ranged sizes, as i32s.
    Lengths,
}

impl Definition {
    /// Its value at these indices.
    pub fn at(&self, indices: &[Index]) -> Expr {
        self.body.at(&self.axes, indices)
    }
}

impl Tensor {
    pub fn elements(&self) -> i64 {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> u64 {
        self.dtype.bytes_of(self.elements())
    }

    /// Test values that keep its promise.
    pub fn clamped(&self, values: Array) -> Array {
        let Some(Range { min, max }) = self.range else { return values };
        Array::from_values(
            self.dtype,
            (0..values.len()).map(|at| values.get(at).clamp(min as f64, max as f64)),
        )
    }

    /// The arithmetic in computing every element once.
    pub fn operations(&self) -> f64 {
        self.definition.as_ref().map_or(0.0, |definition| definition.body.operations())
            * self.elements() as f64
    }
}

impl Workload {
    pub fn tensor(&self, id: TensorId) -> &Tensor {
        &self.tensors[id.0]
    }

    /// In declaration order.
    pub fn outputs(&self) -> impl Iterator<Item = (TensorId, &Tensor)> {
        let numbered = self.tensors.iter().enumerate().map(|(id, tensor)| (TensorId(id), tensor));
        numbered.filter(|(_, tensor)| tensor.role == Role::Output)
    }

    /// The arithmetic in one run that computes every tensor once.
    pub fn operations(&self) -> f64 {
        self.tensors.iter().map(Tensor::operations).sum()
    }

    /// The same, without repeating what does not change along an axis, such as a dequantised weight.
    pub fn distinct_operations(&self) -> f64 {
        let own = |tensor: &Tensor| {
            let Definition { axes, body } = tensor.definition.as_ref()?;
            Some(body.operations_among(Some(axes)) * tensor.elements() as f64)
        };
        self.tensors.iter().filter_map(own).sum()
    }
}
