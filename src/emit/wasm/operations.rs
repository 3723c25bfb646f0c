//! The instructions for each operation of the loop IR that does not touch memory.
//!
//! A scalar float is held in every lane of a vector. That costs no more, and makes a broadcast free.
//! A scalar integer or truth is an i32.

use std::array::from_fn;

use super::function::Place;
use super::functions;
use super::value::{Value, op};
use crate::lower::{DotProduct, IntegerOp, Op, Scalar, Type};
use crate::workload::{BinaryOp, Comparison};

/// `ty` is the result's type, and `from` that of the first operand.
pub fn compute<'f>(op: Op, ty: Type, from: Type, operands: &[Value<'f>]) -> Value<'f> {
    let [a, b, c] = from_fn(|at| operands[at % operands.len()]);
    let integers = |vector: Value<'f>| if ty.lanes > 1 { vector } else { vector.lane(0) };
    match op {
        Op::Runtime | Op::RoundToF32 => a,
        Op::RoundToF16 => functions::from_halves(functions::to_halves(a)),
        Op::Convert => match (from.scalar, ty.scalar) {
            (Scalar::Float, Scalar::Int) => integers(op!(i32x4_trunc_sat_f32x4_s, a)),
            (Scalar::Float, _) => integers(op!(i32x4_trunc_sat_f32x4_u, a)),
            (Scalar::Int, Scalar::Float) => op!(f32x4_convert_i32x4_s, a.splat()),
            (_, Scalar::Float) => op!(f32x4_convert_i32x4_u, a.splat()),
            _ => a,
        },
        Op::Truncate if a.function.has_relaxed_simd => integers(op!(i32x4_relaxed_trunc_f32x4_s, a)),
        Op::Truncate => integers(op!(i32x4_trunc_sat_f32x4_s, a)),
        Op::Nearest => compute(Op::Truncate, ty, from, &[op!(f32x4_nearest, a)]),
        Op::FloatOfBits => (a | f32::INFINITY) & b,
        Op::Unary(op) => functions::unary(op, a),
        Op::Binary(op) => arithmetic(op, a, b),
        Op::Clamp(BinaryOp::Min) => a.at_most(b),
        Op::Clamp(_) => a.at_least(b),
        Op::MultiplyAdd => a.mul_add(b, c),
        Op::Dot(kind) => integers(dot(kind, a.splat(), b.splat(), c.splat())),
        Op::Integer(op) => integer(op, ty.scalar == Scalar::Int, a, b),
        Op::AtLeast => compare(Comparison::LessOrEqual, from, b, a),
        Op::Compare(comparison) => compare(comparison, from, a, b),
        Op::And => integer(IntegerOp::And, false, a, b),
        Op::Or => integer(IntegerOp::Or, false, a, b),
        Op::Not if ty.lanes > 1 => op!(v128_not, a),
        Op::Not => op!(i32_eqz, a),
        Op::Select => a.select(b, c),
        Op::Across(op) => [[2, 3, 0, 1], [1, 0, 3, 2]]
            .into_iter()
            .fold(a, |all, lanes| arithmetic(op.combiner(), all, all.shuffle(all, lanes))),
        Op::Pack => pack(ty.scalar, operands),
        Op::Lane(lane) if ty.scalar == Scalar::Float => a.shuffle(a, [lane as i64; 4]),
        Op::Lane(lane) if ty.scalar == Scalar::Bool => op!(i32_and, a.lane(lane as u8), 1),
        Op::Lane(lane) => a.lane(lane as u8),
        Op::Run(first) => a.shuffle(a, from_fn(|lane| (first + lane as i64) % 4)),
        _ => a.shuffle(b, from_fn(|lane| op.source_of_lane(lane as i64, ty.lanes))),
    }
}

fn arithmetic<'f>(op: BinaryOp, a: Value<'f>, b: Value<'f>) -> Value<'f> {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Min => functions::min(a, b),
        BinaryOp::Max => functions::max(a, b),
        BinaryOp::Pow => functions::pow(a, b),
        BinaryOp::Fmod => functions::fmod(a, b),
        _ => unreachable!("{op:?} is of integers"),
    }
}

fn dot<'f>(kind: DotProduct, a: Value<'f>, b: Value<'f>, total: Value<'f>) -> Value<'f> {
    match kind {
        DotProduct::Pairs => op!(i32x4_add, total, op!(i32x4_dot_i16x8_s, a, b)),
        DotProduct::SevenBits => op!(i32x4_relaxed_dot_i8x16_i7x16_add_s, b, a, total),
        _ => unreachable!("wasm has no {kind:?}"),
    }
}

/// A vector may be shifted by a scalar.
fn integer<'f>(op: IntegerOp, is_signed: bool, a: Value<'f>, b: Value<'f>) -> Value<'f> {
    use IntegerOp::*;
    match (op, a.is_vector(), is_signed) {
        (Add, false, _) => op!(i32_add, a, b),
        (Sub, false, _) => op!(i32_sub, a, b),
        (Mul, false, _) => op!(i32_mul, a, b),
        (And, false, _) => op!(i32_and, a, b),
        (Or, false, _) => op!(i32_or, a, b),
        (Xor, false, _) => op!(i32_xor, a, b),
        (Div, false, true) => op!(i32_div_s, a, b),
        (Div, false, false) => op!(i32_div_u, a, b),
        (Rem, false, true) => op!(i32_rem_s, a, b),
        (Rem, false, false) => op!(i32_rem_u, a, b),
        (ShiftLeft, false, _) => op!(i32_shl, a, b),
        (ShiftRight, false, true) => op!(i32_shr_s, a, b),
        (ShiftRight, false, false) => op!(i32_shr_u, a, b),
        (Min, false, true) => op!(i32_lt_s, a, b).select(a, b),
        (Min, false, false) => a.min_unsigned(b),
        (Max, false, true) => op!(i32_lt_s, a, b).select(b, a),
        (Max, false, false) => op!(i32_lt_u, a, b).select(b, a),
        (Add, true, _) => op!(i32x4_add, a, b),
        (Sub, true, _) => op!(i32x4_sub, a, b),
        (Mul, true, _) => op!(i32x4_mul, a, b),
        (And, true, _) => a & b,
        (Or, true, _) => a | b,
        (Xor, true, _) => a ^ b,
        (Min, true, true) => op!(i32x4_min_s, a, b),
        (Min, true, false) => op!(i32x4_min_u, a, b),
        (Max, true, true) => op!(i32x4_max_s, a, b),
        (Max, true, false) => op!(i32x4_max_u, a, b),
        (ShiftLeft, true, _) if !b.is_vector() => op!(i32x4_shl, a, b),
        (ShiftRight, true, true) if !b.is_vector() => op!(i32x4_shr_s, a, b),
        (ShiftRight, true, false) if !b.is_vector() => op!(i32x4_shr_u, a, b),
        (Div | Rem | ShiftLeft | ShiftRight, true, _) => {
            Value::from_lanes(&|lane| integer(op, is_signed, a.lane(lane), b.lane(lane)))
        }
    }
}

fn compare<'f>(comparison: Comparison, ty: Type, a: Value<'f>, b: Value<'f>) -> Value<'f> {
    use Comparison::*;
    match (comparison, ty.scalar, ty.lanes > 1) {
        (_, Scalar::Float, false) => {
            op!(i32_and, compare(comparison, Type { lanes: 4, ..ty }, a, b).lane(0), 1)
        }
        (Less, Scalar::Float, _) => a.lt(b),
        (LessOrEqual, Scalar::Float, _) => op!(f32x4_le, a, b),
        (Equal, Scalar::Float, _) => a.eq(b),
        (NotEqual, Scalar::Float, _) => a.ne(b),
        (Less, Scalar::Int, false) => op!(i32_lt_s, a, b),
        (Less, _, false) => op!(i32_lt_u, a, b),
        (LessOrEqual, Scalar::Int, false) => op!(i32_le_s, a, b),
        (LessOrEqual, _, false) => op!(i32_le_u, a, b),
        (Equal, _, false) => op!(i32_eq, a, b),
        (NotEqual, _, false) => op!(i32_ne, a, b),
        (Less, Scalar::Int, true) => op!(i32x4_lt_s, a, b),
        (Less, _, true) => op!(i32x4_lt_u, a, b),
        (LessOrEqual, Scalar::Int, true) => op!(i32x4_le_s, a, b),
        (LessOrEqual, _, true) => op!(i32x4_le_u, a, b),
        (Equal, _, true) => op!(i32x4_eq, a, b),
        (NotEqual, _, true) => op!(i32x4_ne, a, b),
    }
}

fn pack<'f>(scalar: Scalar, lanes: &[Value<'f>]) -> Value<'f> {
    // A vector's truth is all ones.
    let bits = |lane: Value<'f>| match lane.place {
        _ if scalar != Scalar::Bool => lane,
        Place::Constant(truth) => lane.of(-truth),
        _ => op!(i32_sub, lane.of(0), lane),
    };
    match *lanes {
        [lane] => bits(lane).splat(),
        [a, b, c, d] if scalar == Scalar::Float => {
            a.shuffle(b, [0, 4, 1, 5]).shuffle(c.shuffle(d, [0, 4, 1, 5]), [0, 1, 4, 5])
        }
        _ => Value::from_lanes(&|lane| bits(lanes[usize::from(lane)])),
    }
}
