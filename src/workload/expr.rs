//! Value expressions and conditions.

use super::{Arithmetic, DType, Index, TensorId, Var};

/// A value in the [`Arithmetic`] of its place, which is that of its tensor, or of the nearest conversion or comparison
/// around it. An integer that is read or converted goes into any arithmetic, and a float only into its own.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Const(f32),
    Int(Index),
    Read(Read),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    If(Box<Condition>, Box<Expr>, Box<Expr>),
    Reduce(ReduceOp, Vec<Var>, Box<Expr>),
    /// What is computed in an arithmetic, as a tensor of a type would hold it.
    Convert(Arithmetic, DType, Box<Expr>),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
}

/// Integers have only `Neg` and `Abs`.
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
    /// To the nearest whole number, and a tie to the even one.
    Round,
    Log1p,
    Expm1,
    /// One or zero.
    IsNan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// Of integers, it floors.
    Div,
    /// As in C: a negative base is allowed with a whole exponent, and `pow(x, 0)` is 1.
    Pow,
    /// Like `Max`, it is NaN if either operand is.
    Min,
    Max,
    /// The exact remainder, with the sign of the dividend.
    Fmod,
    /// The remainder of the floored quotient. This and the rest are of integers only.
    Mod,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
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

impl Expr {
    /// This value of an arithmetic, as the body of a tensor of a type.
    pub fn stored(self, from: Arithmetic, dtype: DType) -> Expr {
        if from == dtype.arithmetic() { self } else { Expr::Convert(from, dtype, self.into()) }
    }

    /// One where a condition holds, and zero elsewhere.
    pub fn truth(condition: Condition) -> Expr {
        Expr::If(condition.into(), Expr::Int(1.into()).into(), Expr::Int(0.into()).into())
    }
}

impl Comparison {
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Comparison::Less => a < b,
            Comparison::LessOrEqual => a <= b,
            Comparison::Equal => a == b,
            Comparison::NotEqual => a != b,
        }
    }
}

impl UnaryOp {
    pub fn of_float(self, x: f64) -> f64 {
        match self {
            UnaryOp::Neg => -x,
            UnaryOp::Exp => libm::exp(x),
            UnaryOp::Log => libm::log(x),
            UnaryOp::Sqrt => libm::sqrt(x),
            UnaryOp::Rsqrt => 1.0 / libm::sqrt(x),
            UnaryOp::Tanh => libm::tanh(x),
            UnaryOp::Erf => libm::erf(x),
            UnaryOp::Sigmoid => 1.0 / (1.0 + libm::exp(-x)),
            UnaryOp::Sin => libm::sin(x),
            UnaryOp::Cos => libm::cos(x),
            UnaryOp::Abs => x.abs(),
            UnaryOp::Floor => libm::floor(x),
            UnaryOp::Round => libm::rint(x),
            UnaryOp::Log1p => libm::log1p(x),
            UnaryOp::Expm1 => libm::expm1(x),
            UnaryOp::IsNan => x.is_nan().into(),
        }
    }

    pub fn of_integer(self, number: i64) -> i64 {
        if self == UnaryOp::Neg { number.wrapping_neg() } else { number.wrapping_abs() }
    }
}

impl BinaryOp {
    #[inline]
    pub fn of_floats(self, a: f64, b: f64) -> f64 {
        match self {
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            BinaryOp::Mul => a * b,
            BinaryOp::Div => a / b,
            BinaryOp::Pow => libm::pow(a, b),
            BinaryOp::Min | BinaryOp::Max if a.is_nan() || b.is_nan() => f64::NAN,
            BinaryOp::Min => a.min(b),
            BinaryOp::Max => a.max(b),
            BinaryOp::Fmod => libm::fmod(a, b),
            _ => unreachable!("{self:?} is of integers"),
        }
    }

    /// In 64 bits, whose low ones are those of narrower arithmetic. What divides by zero is zero, and a power
    /// with a negative exponent is truncated.
    pub fn of_integers(self, a: i64, b: i64) -> i64 {
        let shift = u32::try_from(b).unwrap_or(u32::MAX);
        let is_rounded_up = || a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
        match self {
            BinaryOp::Add => a.wrapping_add(b),
            BinaryOp::Sub => a.wrapping_sub(b),
            BinaryOp::Mul => a.wrapping_mul(b),
            BinaryOp::Div | BinaryOp::Mod | BinaryOp::Fmod if b == 0 => 0,
            BinaryOp::Div => a.wrapping_div(b) - i64::from(is_rounded_up()),
            BinaryOp::Mod => a.wrapping_rem(b) + if is_rounded_up() { b } else { 0 },
            BinaryOp::Fmod => a.wrapping_rem(b),
            BinaryOp::Pow if b < 0 => {
                if a.unsigned_abs() == 1 {
                    a.pow(b as u32 % 2)
                } else {
                    0
                }
            }
            BinaryOp::Pow => a.wrapping_pow(shift),
            BinaryOp::Min => a.min(b),
            BinaryOp::Max => a.max(b),
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            BinaryOp::Xor => a ^ b,
            BinaryOp::ShiftLeft => a.unbounded_shl(shift),
            BinaryOp::ShiftRight => a.unbounded_shr(shift),
        }
    }
}
