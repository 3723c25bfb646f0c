//! The operations on values, and what each computes.

use serde::{Deserialize, Serialize};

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
    /// Gives one or zero.
    IsNan,
}

/// The terms of an index are sorted by these, so their order shows in generated source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// A quotient of integers is floored.
    Div,
    /// The remainder of the floored quotient, of integers only.
    Mod,
    /// As in C: a negative base is allowed with a whole exponent, and `pow(x, 0)` is 1.
    Pow,
    /// Like `Max`, it is NaN if either operand is.
    Min,
    Max,
    /// The exact remainder, with the sign of the dividend.
    Fmod,
    /// This and the rest are of integers only.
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

/// A function of the language has the name of its operation, in lower case.
pub fn function_name(op: impl std::fmt::Debug) -> String {
    format!("{op:?}").to_lowercase()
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

    /// Computes in 64 bits, whose low ones are those of narrower arithmetic. A division by zero gives zero, and a power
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
            BinaryOp::Pow if b < 0 && a.unsigned_abs() == 1 => a.pow(b as u32 % 2),
            BinaryOp::Pow if b < 0 => 0,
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
