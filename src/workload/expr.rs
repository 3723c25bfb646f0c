//! Value expressions and conditions.

use super::{Index, TensorId, Var};

/// An f32 value.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// Always finite.
    Const(f32),
    /// An exact integer, converted.
    Int(Index),
    Read(Read),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    If(Box<Condition>, Box<Expr>, Box<Expr>),
    Reduce(ReduceOp, Vec<Var>, Box<Expr>),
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
    /// Every comparison of integers is written with these: `a < b` is `b - a - 1 >= 0`.
    NonNegative(Index),
    Compare(Comparison, Expr, Expr),
    And(Box<Condition>, Box<Condition>),
    Or(Box<Condition>, Box<Condition>),
    Not(Box<Condition>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Neg,
    Exp,
    Log,
    Sqrt,
    Rsqrt,
    Tanh,
    Erf,
    Sigmoid,
    Sin,
    Cos,
    Abs,
    Floor,
    /// What storing as f16 does to a value. It has no spelling in the language.
    RoundToF16,
    /// What storing as i32 does to a value. It has no spelling in the language.
    Truncate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    /// As in C: a negative base is allowed with a whole exponent, and `pow(x, 0)` is 1.
    Pow,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReduceOp {
    Sum,
    Max,
    Min,
}

impl ReduceOp {
    pub fn combiner(self) -> BinaryOp {
        match self {
            ReduceOp::Sum => BinaryOp::Add,
            ReduceOp::Max => BinaryOp::Max,
            ReduceOp::Min => BinaryOp::Min,
        }
    }

    /// Finite, because WGSL leaves infinities indeterminate.
    pub fn identity(self) -> f32 {
        match self {
            ReduceOp::Sum => 0.0,
            ReduceOp::Max => f32::MIN,
            ReduceOp::Min => f32::MAX,
        }
    }
}
