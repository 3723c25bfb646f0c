//! Values in a function, on which Rust's operators write instructions. Arithmetic is that of vectors of f32.

use std::fmt::Write;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Sub};

use wasm_encoder::ValType;

use super::function::{Function, Opcode, Place};

#[derive(Clone, Copy)]
pub struct Value<'f> {
    pub function: &'f Function,
    pub place: Place,
}

/// An integer in every lane. An `f32` also stands for a whole vector, and an `i32` for a scalar.
#[derive(Clone, Copy)]
pub struct Ints(pub i32);

pub trait Operand: Copy {
    fn place(self, function: &Function) -> Place;
}

/// Writes an instruction, as in `op!(f32x4_lt, a, 1.0)` or `op!(i32x4_extract_lane(2), a)`, and gives its result.
macro_rules! op {
    ($name:ident $(($immediate:expr))?, $first:expr $(, $operand:expr)*) => {{
        let first: $crate::emit::wasm::value::Value = $first;
        let opcode = $crate::emit::wasm::function::Opcode {
            name: stringify!($name),
            immediates: &("" $(.to_owned() + " " + &$immediate.to_string())?),
            encode: &|sink| _ = sink.$name($($immediate)?),
        };
        first.apply(&opcode, &[first.place $(, first.of($operand).place)*])
    }};
}
pub(super) use op;

impl<'f> Value<'f> {
    /// Another value of the same function.
    pub fn of(self, operand: impl Operand) -> Value<'f> {
        Value { place: operand.place(self.function), ..self }
    }

    pub fn apply(self, opcode: &Opcode, operands: &[Place]) -> Value<'f> {
        let ty = match opcode.name {
            "select" => self.function.type_of(self.place),
            "call" | "f32x4_extract_lane" => ValType::F32,
            "i32x4_extract_lane" | "v128_any_true" => ValType::I32,
            name if name.starts_with("i32_") => ValType::I32,
            _ => ValType::V128,
        };
        let place = self.function.temporary(ty);
        self.function.write(Some(place), Some(opcode), operands);
        Value { place, ..self }
    }

    /// Assigns to its local.
    pub fn set(self, value: impl Operand) {
        self.function.write(Some(self.place), None, &[self.of(value).place]);
    }

    pub fn is_vector(self) -> bool {
        self.function.type_of(self.place) == ValType::V128
    }

    /// An i32 in every lane. A vector stays as it is.
    pub fn splat(self) -> Value<'f> {
        match self.place {
            Place::Constant(number) => self.of(Ints(number)),
            _ if self.is_vector() => self,
            _ => op!(i32x4_splat, self),
        }
    }

    /// The bits of a lane. A scalar stands for all its lanes.
    pub fn lane(self, lane: u8) -> Value<'f> {
        if self.is_vector() { op!(i32x4_extract_lane(lane), self) } else { self }
    }

    /// A vector of the i32 that is computed for each lane.
    pub fn from_lanes(lane: &dyn Fn(u8) -> Value<'f>) -> Value<'f> {
        (1..4).fold(lane(0).splat(), |vector, at| op!(i32x4_replace_lane(at), vector, lane(at)))
    }

    /// Each lane is the one with this number among its own and then another vector's.
    pub fn shuffle(self, other: Value, lanes: [i64; 4]) -> Value<'f> {
        self.shuffle_bytes(other, std::array::from_fn(|at| (4 * lanes[at / 4]) as u8 + at as u8 % 4))
    }

    pub fn shuffle_bytes(self, other: Value, bytes: [u8; 16]) -> Value<'f> {
        let mut text = String::new();
        bytes.iter().for_each(|byte| _ = write!(text, " {byte}"));
        let encode = &|sink: &mut wasm_encoder::InstructionSink| _ = sink.i8x16_shuffle(bytes);
        self.apply(&Opcode { name: "i8x16_shuffle", immediates: &text, encode }, &[self.place, other.place])
    }

    /// Where it holds, the first, and elsewhere the second. A vector's truth is all ones.
    pub fn select(self, then: impl Operand, otherwise: impl Operand) -> Value<'f> {
        self.select_values(self.of(then), self.of(otherwise))
    }

    fn select_values(self, then: Value<'f>, otherwise: Value<'f>) -> Value<'f> {
        match self.is_vector() {
            false => op!(select, then, otherwise, self),
            true if self.function.has_relaxed_simd => op!(i32x4_relaxed_laneselect, then, otherwise, self),
            true => op!(v128_bitselect, then, otherwise, self),
        }
    }

    pub fn mul_add(self, factor: impl Operand, addend: impl Operand) -> Value<'f> {
        self.mul_add_values(self.of(factor), self.of(addend))
    }

    fn mul_add_values(self, factor: Value<'f>, addend: Value<'f>) -> Value<'f> {
        if self.function.has_relaxed_simd {
            op!(f32x4_relaxed_madd, self, factor, addend)
        } else {
            self * factor + addend
        }
    }

    /// The lesser of two unsigned scalars.
    pub fn min_unsigned(self, other: Value<'f>) -> Value<'f> {
        op!(i32_lt_u, self, other).select(self, other)
    }
}

/// Methods that are one instruction on two vectors.
macro_rules! methods {
    ($($(#[$doc:meta])* $method:ident: $name:ident,)*) => {
        impl<'f> Value<'f> {
            $($(#[$doc])* pub fn $method(self, other: impl Operand) -> Value<'f> { op!($name, self, other) })*
        }
    };
}
methods! {
    lt: f32x4_lt,
    gt: f32x4_gt,
    eq: f32x4_eq,
    ne: f32x4_ne,
    /// Like `at_least`, it keeps its own NaN, and not the other's.
    at_most: f32x4_pmin,
    at_least: f32x4_pmax,
}

macro_rules! operators {
    ($($trait:ident $method:ident: $name:ident,)*) => {
        $(impl<'f, T: Operand> $trait<T> for Value<'f> {
            type Output = Value<'f>;

            fn $method(self, other: T) -> Value<'f> { op!($name, self, other) }
        })*
    };
}
operators! {
    Add add: f32x4_add,
    Sub sub: f32x4_sub,
    Mul mul: f32x4_mul,
    Div div: f32x4_div,
    BitAnd bitand: v128_and,
    BitOr bitor: v128_or,
    BitXor bitxor: v128_xor,
}

impl<'f> Neg for Value<'f> {
    type Output = Value<'f>;

    fn neg(self) -> Value<'f> {
        self ^ -0.0
    }
}

impl Operand for Value<'_> {
    fn place(self, _: &Function) -> Place {
        self.place
    }
}

impl Operand for i32 {
    fn place(self, _: &Function) -> Place {
        Place::Constant(self)
    }
}

impl Operand for f32 {
    fn place(self, function: &Function) -> Place {
        Ints(self.to_bits() as i32).place(function)
    }
}

impl Operand for Ints {
    fn place(self, function: &Function) -> Place {
        function.vector([self.0; 4])
    }
}

impl Operand for [i32; 4] {
    fn place(self, function: &Function) -> Place {
        function.vector(self)
    }
}
