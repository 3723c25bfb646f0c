//! The types that elements are stored in, the types that values are computed in, and ranges of integers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A position in [`Workload::tensors`](super::Workload::tensors).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TensorId(pub usize);

/// How elements are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum DType {
    F32,
    F16,
    I32,
    U32,
    I16,
    I8,
    U8,
    /// These two are packed two to a byte, the even element low.
    I4,
    U4,
    /// A byte that is 0 or 1.
    Bool,
}

/// How values are computed. Each kind has 32 bits, and integers wrap round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Float,
    Signed,
    Unsigned,
}

impl DType {
    pub const ALL: [DType; 10] = {
        use DType::*;
        [F32, F16, I32, U32, I16, I8, U8, I4, U4, Bool]
    };

    pub fn named(name: &str) -> Option<DType> {
        DType::ALL.into_iter().find(|dtype| dtype.to_string() == name)
    }

    pub fn bits(self) -> i64 {
        match self {
            DType::I4 | DType::U4 => 4,
            DType::I8 | DType::U8 | DType::Bool => 8,
            DType::F16 | DType::I16 => 16,
            DType::F32 | DType::I32 | DType::U32 => 32,
        }
    }

    /// The elements in a word of 32 bits.
    pub fn per_word(self) -> i64 {
        32 / self.bits()
    }

    /// Whether it is an integer of under 32 bits.
    pub fn is_narrow(self) -> bool {
        self.is_integer() && self.bits() < 32
    }

    /// The size of so many elements.
    pub fn bytes_of(self, elements: i64) -> u64 {
        (elements as u64).saturating_mul(self.bits() as u64).div_ceil(8)
    }

    /// The arithmetic that holds all its values.
    pub fn arithmetic(self) -> Arithmetic {
        match self {
            DType::F32 | DType::F16 => Arithmetic::Float,
            DType::U32 => Arithmetic::Unsigned,
            _ => Arithmetic::Signed,
        }
    }

    /// The type of 32 bits that its values are computed in.
    pub fn widened(self) -> DType {
        self.arithmetic().dtype()
    }

    /// A value of this type as a message shows it: a float with no more digits than an f32 has.
    pub fn format(self, value: f64) -> String {
        if self.is_integer() { value.to_string() } else { format!("{:?}", value as f32) }
    }

    pub fn is_integer(self) -> bool {
        self.arithmetic() != Arithmetic::Float
    }

    /// The values of an integer type.
    pub fn range(self) -> Range {
        let (min, max) = match self {
            DType::I32 => (i32::MIN.into(), i32::MAX.into()),
            DType::U32 => (0, u32::MAX.into()),
            DType::I8 => (i8::MIN.into(), i8::MAX.into()),
            DType::U8 => (0, u8::MAX.into()),
            DType::I16 => (i16::MIN.into(), i16::MAX.into()),
            DType::I4 => (-8, 7),
            DType::U4 => (0, 15),
            DType::Bool => (0, 1),
            DType::F32 | DType::F16 => unreachable!("a float has no range of integers"),
        };
        Range { min, max }
    }

    /// What an integer type keeps of an integer: its low bits, or whether it is other than zero.
    pub fn wrap(self, number: i64) -> i64 {
        let Range { min, max } = self.range();
        if self == DType::Bool {
            i64::from(number != 0)
        } else {
            (number.wrapping_sub(min) & (max - min)) + min
        }
    }

    /// What an integer type keeps of a float. That goes towards zero, stops at the ends of 32 bits, and then wraps.
    pub fn truncate(self, number: f64) -> i64 {
        let Range { min, max } = self.widened().range();
        if self == DType::Bool { (number != 0.0).into() } else { self.wrap((number as i64).clamp(min, max)) }
    }
}

/// Bounds on a value, both inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

impl Range {
    /// Whether its values are all in `0..extent`.
    pub fn is_within(self, extent: i64) -> bool {
        self.min >= 0 && self.max < extent
    }

    pub fn of(number: i64) -> Range {
        Range { min: number, max: number }
    }

    pub fn fits(self, dtype: DType) -> bool {
        self.with(dtype.range()) == dtype.range()
    }

    /// Whether its values fit a u32 but not an i32.
    pub fn needs_unsigned(self) -> bool {
        self.fits(DType::U32) && !self.fits(DType::I32)
    }

    /// The least range that covers both.
    pub fn with(self, other: Range) -> Range {
        Range { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

/// The name of a type in the language.
impl fmt::Display for DType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl Arithmetic {
    pub fn dtype(self) -> DType {
        match self {
            Arithmetic::Float => DType::F32,
            Arithmetic::Signed => DType::I32,
            Arithmetic::Unsigned => DType::U32,
        }
    }
}
