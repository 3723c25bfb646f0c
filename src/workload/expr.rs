//! Value expressions and conditions.

use super::{Arithmetic, BinaryOp, Comparison, DType, Index, ReduceOp, TensorId, UnaryOp, Var};

/// A value carries no type. It is computed in the [`Arithmetic`] of the nearest conversion or comparison around it, or
/// else in that of its tensor. An integer that is read or converted may appear in any arithmetic, but a float only in `Float`.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Const(f32),
    Int(Index),
    Read(Read),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    If(Box<Condition>, Box<Expr>, Box<Expr>),
    Reduce(ReduceOp, Vec<Var>, Box<Expr>),
    /// Computes its operand in an arithmetic, and converts that as a store into a tensor of the type would.
    Convert(Arithmetic, DType, Box<Expr>),
    Rank(Box<Ranking>),
}

/// The value of `var` at which `key` has the place `rank`, counted from zero. `op` is `Max` if the greatest is first, or else `Min`.
/// Equal keys keep their order, and a NaN counts as the infinity that is first.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    pub op: ReduceOp,
    pub var: Var,
    /// That of the key.
    pub arithmetic: Arithmetic,
    pub key: Expr,
    pub rank: Index,
}

impl Ranking {
    /// A key as a number that is less the earlier it ranks.
    pub fn lateness(&self, key: f64) -> f64 {
        match self.op {
            _ if key.is_nan() => f64::NEG_INFINITY,
            // Adding zero makes the two zeros one.
            ReduceOp::Max => -key + 0.0,
            _ => key + 0.0,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Read {
    pub tensor: TensorId,
    pub indices: Vec<Index>,
    /// The value where an index is out of range: the right side of `??`.
    pub fallback: Option<Box<Expr>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// Every comparison of indices is written with these: `a < b` is `b - a - 1 >= 0`.
    NonNegative(Index),
    Compare(Comparison, Arithmetic, Expr, Expr),
    And(Box<Condition>, Box<Condition>),
    Or(Box<Condition>, Box<Condition>),
    Not(Box<Condition>),
}

impl ReduceOp {
    pub fn combiner(self) -> BinaryOp {
        match self {
            ReduceOp::Sum => BinaryOp::Add,
            ReduceOp::Max => BinaryOp::Max,
            ReduceOp::Min => BinaryOp::Min,
        }
    }

    pub fn is_identity(self, expr: &Expr, arithmetic: Arithmetic) -> bool {
        *expr == self.identity(arithmetic) || self == ReduceOp::Sum && *expr == Expr::Int(0.into())
    }

    pub fn identity(self, arithmetic: Arithmetic) -> Expr {
        match (self, arithmetic) {
            (ReduceOp::Sum, Arithmetic::Float) => Expr::Const(0.0),
            (ReduceOp::Max, Arithmetic::Float) => Expr::Const(f32::NEG_INFINITY),
            (ReduceOp::Min, Arithmetic::Float) => Expr::Const(f32::INFINITY),
            (ReduceOp::Sum, _) => Expr::Int(0.into()),
            (ReduceOp::Max, _) => Expr::Int(arithmetic.dtype().range().min.into()),
            (ReduceOp::Min, _) => Expr::Int(arithmetic.dtype().range().max.into()),
        }
    }
}

impl Read {
    /// A read with no fallback.
    pub fn new(tensor: TensorId, indices: Vec<Index>) -> Read {
        Read { tensor, indices, fallback: None }
    }
}

impl Expr {
    /// Makes this value, computed in `from`, the body of a tensor of type `dtype`.
    pub fn stored(self, from: Arithmetic, dtype: DType) -> Expr {
        if from == dtype.arithmetic() { self } else { Expr::Convert(from, dtype, self.into()) }
    }

    /// A reduction of the terms that pass a filter.
    pub fn reduction(
        op: ReduceOp,
        arithmetic: Arithmetic,
        over: Vec<Var>,
        filter: Option<Condition>,
        term: Expr,
    ) -> Expr {
        let term = match filter {
            Some(filter) => Expr::If(filter.into(), term.into(), op.identity(arithmetic).into()),
            None => term,
        };
        Expr::Reduce(op, over, term.into())
    }

    /// One where a condition holds, and zero elsewhere.
    pub fn truth(condition: Condition) -> Expr {
        Expr::If(condition.into(), Expr::Int(1.into()).into(), Expr::Int(0.into()).into())
    }
}
