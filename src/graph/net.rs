//! A network as tensor expressions, with every shape known and every constant folded.

use std::rc::Rc;

use super::Result;
use super::model::{Constant, elements};
use crate::workload::Rewrite;
use crate::workload::{
    self, Array, DType, Definition, Expr, Index, Interpreter, Read, TensorId, Var, Workload,
};

/// A larger rearrangement of a constant is left to the kernel that reads it, and makes no copy.
const MOST_REARRANGED: i64 = 1 << 16;
/// Folding one tensor takes at most this many operations, which is a few seconds.
const MOST_FOLDED: f64 = 5e7;

#[derive(Default)]
pub struct Net {
    /// A tensor reads only earlier ones.
    pub tensors: Vec<Tensor>,
    variables: u32,
}

pub struct Tensor {
    pub maker: Rc<Maker>,
    pub shape: Vec<i64>,
    pub dtype: DType,
    pub source: Source,
    /// Its dimensions in the order of its memory, outermost first. It is empty until that is chosen.
    pub order: Vec<usize>,
    /// The least extent that all its elements are indices into.
    pub indexes: Option<i64>,
}

/// The node that a tensor comes from, or the name of an input or a weight.
pub struct Maker {
    pub name: String,
    pub operator: String,
}

pub enum Source {
    Input,
    Constant(Constant),
    Concat { axis: usize, parts: Vec<TensorId> },
    Computed(Definition),
}

impl std::ops::Index<TensorId> for Net {
    type Output = Tensor;

    fn index(&self, id: TensorId) -> &Tensor {
        &self.tensors[id.0]
    }
}

impl std::ops::IndexMut<TensorId> for Net {
    fn index_mut(&mut self, id: TensorId) -> &mut Tensor {
        &mut self.tensors[id.0]
    }
}

impl Net {
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = TensorId> + use<> {
        (0..self.tensors.len()).map(TensorId)
    }

    pub fn add(&mut self, maker: &Rc<Maker>, shape: &[i64], dtype: DType, source: Source) -> TensorId {
        self.tensors.push(Tensor {
            maker: maker.clone(),
            shape: shape.into(),
            dtype,
            source,
            order: Vec::new(),
            indexes: None,
        });
        TensorId(self.tensors.len() - 1)
    }

    pub fn constant(&mut self, maker: &Rc<Maker>, constant: Constant) -> TensorId {
        self.add(maker, &constant.shape.clone(), constant.dtype, Source::Constant(constant))
    }

    /// A tensor with a body in the workload language. The operands are `A`, `B` and so on, and the axes are
    /// `i0`, `i1` and so on.
    pub fn define(
        &mut self,
        maker: &Rc<Maker>,
        shape: &[i64],
        dtype: DType,
        operands: &[TensorId],
        body: &str,
    ) -> Result<TensorId> {
        if shape.contains(&0) {
            return Ok(self.constant(maker, Constant::new(shape, dtype, [])));
        }
        if let Some(&empty) = operands.iter().find(|&&id| self[id].elements() == 0) {
            return Err(format!("an operand of {:?} is empty, which is not supported", self[empty].shape));
        }
        let declare = |(id, name): (&TensorId, char)| {
            format!("input {name}{:?}{}\n", self[*id].shape, suffix(self[*id].dtype))
        };
        let inputs: String = operands.iter().zip('A'..).map(declare).collect();
        let axes: Vec<_> = shape.iter().enumerate().map(|(at, extent)| format!("i{at} < {extent}")).collect();
        let text = format!("{inputs}output Y[{}]{} = {body}", axes.join(", "), suffix(dtype));
        let mut workload = workload::parse(&text, &[]).map_err(|error| error.message)?;
        if let Some(array) = self.folded(&workload, operands) {
            return Ok(
                self.constant(maker, Constant { shape: shape.into(), dtype, bytes: array.to_bytes().into() })
            );
        }
        let definition =
            workload.tensors.pop().and_then(|output| output.definition).expect("it is defined last");
        let mut adoption = Adoption { net: self, operands };
        let axes = definition.axes.iter().map(|&axis| adoption.declared(axis)).collect();
        let definition = Definition { axes, body: adoption.expr(&definition.body) };
        self.variables += workload.variable_names.len() as u32;
        Ok(self.add(maker, shape, dtype, Source::Computed(definition)))
    }

    /// The same elements in a buffer of their own, whatever the original is.
    pub fn copy(&mut self, maker: &Rc<Maker>, original: TensorId, dtype: DType) -> TensorId {
        let shape = self[original].shape.clone();
        let axes: Vec<_> =
            shape.iter().zip(self.variables..).map(|(&extent, id)| Var { id, extent }).collect();
        self.variables += axes.len() as u32;
        let indices = axes.iter().map(|&axis| axis.into()).collect();
        let body = Expr::Read(Read { tensor: original, indices, fallback: None });
        self.add(maker, &shape, dtype, Source::Computed(Definition { axes, body }))
    }

    fn folded(&self, workload: &Workload, operands: &[TensorId]) -> Option<Array> {
        let constants: Vec<_> = operands.iter().map(|&id| self[id].constant()).collect::<Option<_>>()?;
        let (_, output) = workload.outputs().next()?;
        let work = output.operations();
        let has_inputs = matches!(self.tensors[0].source, Source::Input);
        if has_inputs && (work > MOST_FOLDED || (work == 0.0 && output.elements() > MOST_REARRANGED)) {
            return None;
        }
        let arrays: Vec<_> = constants.into_iter().map(Constant::array).collect();
        Interpreter::new(workload, &arrays).outputs().pop()
    }
}

/// Takes a definition into the net.
struct Adoption<'a> {
    net: &'a Net,
    operands: &'a [TensorId],
}

impl Rewrite for Adoption<'_> {
    fn declared(&self, var: Var) -> Var {
        Var { id: var.id + self.net.variables, ..var }
    }

    fn tensor(&self, id: TensorId) -> TensorId {
        self.operands[id.0]
    }

    /// A scalar goes into the code, where it is free.
    fn read(&mut self, mut read: Read) -> Expr {
        let tensor = &self.net[read.tensor];
        if read.indices.iter().zip(&tensor.shape).all(|(index, &extent)| index.range().is_within(extent)) {
            read.fallback = None;
        }
        let scalar = tensor.constant().filter(|_| tensor.elements() == 1 && read.fallback.is_none());
        match scalar.map(|scalar| scalar.values()[0] as f32) {
            Some(value) if !value.is_nan() => Expr::Const(value.clamp(f32::MIN, f32::MAX)),
            _ => Expr::Read(read),
        }
    }
}

impl Tensor {
    pub fn elements(&self) -> i64 {
        elements(&self.shape)
    }

    pub fn constant(&self) -> Option<&Constant> {
        if let Source::Constant(constant) = &self.source { Some(constant) } else { None }
    }

    pub fn definition(&self) -> Option<&Definition> {
        if let Source::Computed(definition) = &self.source { Some(definition) } else { None }
    }

    /// An element's place in its memory.
    pub fn address(&self, indices: &[Index]) -> Index {
        let inward = |address: Index, &at: &usize| address * self.shape[at] + indices[at].clone();
        self.order.iter().fold(Index::default(), inward).recombined()
    }

    /// Those of its dimensions that are longer than one, in some order.
    pub fn long_dimensions(&self, order: &[usize]) -> Vec<usize> {
        order.iter().copied().filter(|&at| self.shape[at] > 1).collect()
    }
}

/// What follows a tensor's brackets in the workload language.
pub fn suffix(dtype: DType) -> &'static str {
    match dtype {
        DType::F32 => "",
        DType::F16 => ": f16",
        DType::I32 => ": i32",
    }
}
