//! One tensor of a model while it is imported: its type, where its values come from, and its layout.

use std::rc::Rc;

use super::constant::{Constant, ElementType, elements};
use super::size_arithmetic::Fraction;
use crate::workload::{DType, Definition, Index, TensorId};

pub struct GraphTensor {
    pub origin: Rc<Origin>,
    /// The most that each extent can be, and what it is in a run.
    pub shape: Vec<i64>,
    pub extents: Vec<Index>,
    /// Its elements, if they are computed from lengths, as those of a shape are.
    pub sizes: Option<Vec<Fraction>>,
    /// What it is dequantised from, if it is.
    pub quantised: Option<Quantised>,
    /// It is a sum of integers times their scales, so its last bits already differ from those of the model's own formula.
    pub is_rescaled: bool,
    /// It is a table of embeddings that a product reads too, so a copy in another layout would double it.
    pub is_tied: bool,
    /// Its type in the model.
    pub element: ElementType,
    /// The type that stores it in a kernel.
    pub dtype: DType,
    pub source: TensorSource,
    /// Its dimensions in the order of its memory, outermost first. It is empty until that is chosen.
    pub order: Vec<usize>,
    /// If all its elements are used as indices, the least extent that they index.
    pub indexes: Option<i64>,
}

/// The node that a tensor comes from, or the name of an input or a weight.
pub struct Origin {
    pub name: String,
    pub operator: String,
}

impl Origin {
    /// The origin of an input or a weight.
    pub fn given(name: &str) -> Rc<Origin> {
        Rc::new(Origin { name: name.into(), operator: String::new() })
    }
}

/// Integers that stand for `(value - zero) * scale`.
#[derive(Clone, Copy)]
pub struct Quantised {
    pub values: TensorId,
    /// These two have one element, one for each position along the axis, or one for each block along it.
    pub scale: TensorId,
    pub zero: Option<TensorId>,
    pub axis: usize,
    /// The length of a block, or zero.
    pub block: i64,
}

pub enum TensorSource {
    Input,
    Constant(Constant),
    Concat {
        axis: usize,
        parts: Vec<TensorId>,
    },
    /// What a decoder's cache held before the run. Nothing reads it but through a `State`.
    Past,
    /// The past, and after it `rows` along an axis.
    State {
        axis: usize,
        rows: TensorId,
    },
    Computed(Definition),
}

impl GraphTensor {
    pub fn elements(&self) -> i64 {
        elements(&self.shape)
    }

    pub fn is_ranged(&self) -> bool {
        self.extents.iter().any(Index::has_length)
    }

    /// An element of a constant, or of a tensor that is computed from lengths.
    pub fn known(&self, at: usize) -> Option<Fraction> {
        match self.constant() {
            Some(constant) if constant.element.is_integer() => Some(Index::from(constant.integer(at)).into()),
            Some(constant) => Fraction::of_float(constant.float(at)),
            None => self.sizes.as_ref()?.get(at).cloned(),
        }
    }

    pub fn constant(&self) -> Option<&Constant> {
        if let TensorSource::Constant(constant) = &self.source { Some(constant) } else { None }
    }

    pub fn definition(&self) -> Option<&Definition> {
        if let TensorSource::Computed(definition) = &self.source { Some(definition) } else { None }
    }

    /// An element's place in its memory.
    pub fn address(&self, indices: &[Index]) -> Index {
        let inward = |address: Index, &at: &usize| address * self.shape[at] + indices[at].clone();
        self.order.iter().fold(Index::default(), inward).recombined()
    }

    /// The dimensions in `order` whose extent is more than one.
    pub fn long_dimensions(&self, order: &[usize]) -> Vec<usize> {
        order.iter().copied().filter(|&at| self.shape[at] > 1).collect()
    }
}
