//! The language's functions on vectors of f32, written in line, since a call spills every vector register. They have the
//! formulas of `../c/functions.c`, which explains them.
#![expect(clippy::excessive_precision, reason = "the coefficients are as they were fitted")]

use std::f32::consts::{FRAC_2_PI, LN_2, LOG2_E};

use super::value::{Ints, Value, op};
use crate::workload::UnaryOp;

/// Functions of JavaScript that a module imports, by their number of operands. They serve rare values, one lane at a time.
pub const IMPORTS: [(&str, usize); 3] = [("sin", 1), ("cos", 1), ("fmod", 2)];
const FMOD: u32 = 2;

const INFINITY: f32 = f32::INFINITY;
/// Adding this rounds a small float to a whole number, and leaves that in its lowest bits.
const ROUNDER: f32 = 12_582_912.0;
/// The bits of √½.
const LEAST_SIGNIFICAND: Ints = Ints(0x3f35_04f3);

const fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((127 + exponent) as u32) << 23)
}

pub fn unary(op: UnaryOp, x: Value) -> Value {
    match op {
        UnaryOp::Neg => -x,
        UnaryOp::Abs => abs(x),
        UnaryOp::Floor => op!(f32x4_floor, x),
        UnaryOp::Round => op!(f32x4_nearest, x),
        UnaryOp::IsNan => x.ne(x) & 1.0,
        UnaryOp::Sqrt => op!(f32x4_sqrt, x),
        UnaryOp::Rsqrt => x.of(1.0) / op!(f32x4_sqrt, x),
        UnaryOp::Exp => exp(x),
        UnaryOp::Expm1 => {
            let tail = polynomial(x, &[1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5]);
            abs(x).lt(0.35).select((x * x).mul_add(tail, x), exp(x) - 1.0)
        }
        UnaryOp::Log => {
            let (exponent, significand) = split(x);
            log(x, exponent, significand - 1.0)
        }
        UnaryOp::Log1p => {
            let sum = x + 1.0;
            let (exponent, significand) = split(sum);
            log(sum, exponent, op!(i32x4_eq, exponent, Ints(0)).select(x, significand - 1.0))
        }
        UnaryOp::Sigmoid => x.of(1.0) / (exp(-x) + 1.0),
        UnaryOp::Tanh => tanh(x),
        UnaryOp::Erf => erf(x),
        UnaryOp::Sin => wave(x, 0),
        UnaryOp::Cos => wave(x, 1),
    }
}

/// It keeps a NaN in either operand: a truth's bits are those of a NaN.
pub fn min<'f>(a: Value<'f>, b: Value<'f>) -> Value<'f> {
    a.at_most(b) | b.ne(b)
}

pub fn max<'f>(a: Value<'f>, b: Value<'f>) -> Value<'f> {
    a.at_least(b) | b.ne(b)
}

pub fn fmod<'f>(x: Value<'f>, y: Value<'f>) -> Value<'f> {
    (0..4).fold(x, |result, lane| {
        let rest = op!(call(FMOD), op!(f32x4_extract_lane(lane), x), op!(f32x4_extract_lane(lane), y));
        op!(f32x4_replace_lane(lane), result, rest)
    })
}

pub fn from_halves(bits: Value) -> Value {
    let size = op!(i32x4_shl, bits & Ints(0x7fff), 13);
    let special = op!(i32x4_ge_s, size, Ints(0x0f80_0000)) & INFINITY;
    (size * power_of_two(112)) | special | (op!(i32x4_shl, bits, 16) & -0.0)
}

pub fn to_halves(x: Value) -> Value {
    let size = x.of(65536.0).at_most(abs(x));
    let large = (size & INFINITY).at_least(power_of_two(-14)) * power_of_two(13);
    let bits = op!(i32x4_shr_s, (size + large - large) * power_of_two(-112), 13);
    bits | (x.ne(x) & Ints(0x7e00)) | op!(i32x4_shr_u, x & -0.0, 16)
}

fn abs(x: Value) -> Value {
    x & Ints(i32::MAX)
}

/// The highest power's coefficient comes first.
fn polynomial<'f>(x: Value<'f>, coefficients: &[f32]) -> Value<'f> {
    coefficients[1..].iter().fold(x.of(coefficients[0]), |sum, &coefficient| sum.mul_add(x, coefficient))
}

fn exp(x: Value) -> Value {
    let x = x.at_least(-88.0);
    let shifted = x.at_most(88.3).mul_add(LOG2_E, ROUNDER + 127.0);
    let n = shifted - (ROUNDER + 127.0);
    // A product that is rounded must be exact, so the constant is then taken in two parts.
    let parts: &[_] = if x.function.has_relaxed_simd { &[LN_2] } else { &[0.693359375, -2.12194440e-4] };
    let r = parts.iter().fold(x, |rest, &part| n.mul_add(-part, rest));
    let near = polynomial(r, &[0.00829030935, 0.0418979716, 0.166676365, 0.499991492, 0.999999707, 1.0]);
    near * op!(i32x4_shl, shifted, 23)
}

/// The `n` and the `m` near one for which a positive `x` is 2ⁿ m.
fn split(x: Value) -> (Value, Value) {
    let is_tiny = x.lt(f32::MIN_POSITIVE);
    let bits = is_tiny.select(x * power_of_two(24), x);
    let n = op!(i32x4_shr_s, op!(i32x4_sub, abs(bits), LEAST_SIGNIFICAND), 23);
    (op!(i32x4_sub, n, is_tiny & Ints(24)), op!(i32x4_sub, bits, op!(i32x4_shl, n, 23)))
}

/// Of an `x` that is 2ⁿ (1 + f).
fn log<'f>(x: Value<'f>, n: Value<'f>, f: Value<'f>) -> Value<'f> {
    let s = f / (f + 2.0);
    let near = s * polynomial(s * s, &[2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    let edge = x.eq(0.0).select(-INFINITY, x | x.lt(0.0));
    (x.gt(0.0) & x.lt(INFINITY)).select(op!(f32x4_convert_i32x4_s, n).mul_add(LN_2, near), edge)
}

fn tanh(x: Value) -> Value {
    let x = x.at_least(-9.0).at_most(9.0);
    let z = x * x;
    let above = polynomial(z, &[1.34196343e-8, 2.06611294e-5, 0.00349898799, 0.133839741, 1.0]);
    let below = polynomial(z, &[7.80465314e-7, 0.000329102506, 0.0258901753, 0.467172951, 1.0]);
    (x * above / below).at_least(-1.0).at_most(1.0)
}

fn erf(x: Value) -> Value {
    let size = abs(x).at_most(3.925);
    let z = size * size;
    let above =
        polynomial(z, &[2.04602228e-6, 2.84844747e-4, 3.77259505e-3, 5.27694375e-2, 0.190594776, 1.12837915]);
    let below = polynomial(z, &[3.8047785e-5, 1.16386905e-3, 1.49832877e-2, 0.114183147, 0.502242953, 1.0]);
    (size * above / below + (size.gt(3.9) & 1.0)).at_most(1.0) | (x & -0.0)
}

/// sin(x + quarters π / 2). The quarters are also the number of the import that takes large angles.
fn wave(x: Value, quarters: u32) -> Value {
    let shifted = x.mul_add(FRAC_2_PI, ROUNDER);
    let n = shifted - ROUNDER;
    let r = [1.5703125, 4.83751297e-4, 7.54978995e-8f32].iter().fold(x, |rest, &part| n.mul_add(-part, rest));
    let (z, quadrant) = (r * r, op!(i32x4_add, shifted, Ints(quarters as i32)));
    let odd = (r * z).mul_add(polynomial(z, &[1.0 / 362880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0]), r);
    let even = polynomial(z, &[1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0]);
    let size = op!(i32x4_eq, quadrant & Ints(1), Ints(0)).select(odd, even);
    let result = size ^ (op!(i32x4_shl, quadrant, 30) & -0.0);
    x.function.begin_if(op!(v128_any_true, abs(x).gt(8192.0)).place);
    for lane in 0..4 {
        let exact = op!(call(quarters), op!(f32x4_extract_lane(lane), x));
        result.set(op!(f32x4_replace_lane(lane), result, exact));
    }
    x.function.end_if();
    result
}

/// The logarithm and the exponential are in f64, two lanes at a time, so that a power which is an f32 is that f32.
pub fn pow<'f>(x: Value<'f>, y: Value<'f>) -> Value<'f> {
    let base = abs(x);
    let (n, m) = split(base);
    let [low, high] = [[0, 1, 2, 3], [2, 3, 2, 3]].map(|lanes| {
        let [n, m, y] = [n, m, y].map(|vector| vector.shuffle(vector, lanes));
        pow_in_doubles(op!(f64x2_convert_low_i32x4_s, n), op!(f64x2_promote_low_f32x4, m), y)
    });
    let [whole, near] = [0, 1].map(|at| low[at].shuffle(high[at], [0, 1, 4, 5]));
    let is_finite = base.lt(INFINITY);
    let is_usual = abs(whole).lt(160.0) & base.gt(0.0) & is_finite;
    let whole = op!(i32x4_trunc_sat_f32x4_s, whole);
    let half = op!(i32x4_shr_s, whole, 1);
    let scaled = |value: Value<'f>, twos| value * op!(i32x4_shl, op!(i32x4_add, twos, Ints(127)), 23);
    let usual = [half, op!(i32x4_sub, whole, half)].into_iter().fold(near, scaled);
    let edge = op!(i32x4_eq, base.gt(1.0), y.gt(0.0)) & INFINITY;
    let size = base.eq(1.0).select(base, is_usual.select(usual, edge));
    let [is_fraction, is_not_even] = [y, y * 0.5].map(|number| op!(f32x4_nearest, number).ne(number));
    let sign = op!(v128_andnot, is_not_even, is_fraction) & x & -0.0;
    let is_nan = x.ne(x) | y.ne(y) | (x.lt(0.0) & is_finite & is_fraction);
    (y.eq(0.0) | x.eq(1.0)).select(1.0, size | sign | is_nan)
}

/// The whole `w` and the `p` near one for which (2ⁿ m)ʸ is 2ʷ p, as f32 in the first two lanes.
fn pow_in_doubles<'f>(n: Value<'f>, m: Value<'f>, y: Value<'f>) -> [Value<'f>; 2] {
    let double = |number: f64| n.of(bytemuck::cast::<_, [i32; 4]>([number; 2]));
    let series = |x: Value<'f>, divisors: &[f64]| {
        let step = |sum, divisor: &f64| op!(f64x2_add, op!(f64x2_mul, sum, x), double(1.0 / divisor));
        divisors[1..].iter().fold(double(1.0 / divisors[0]), step)
    };
    let s = op!(f64x2_div, op!(f64x2_sub, m, double(1.0)), op!(f64x2_add, m, double(1.0)));
    let half_log = op!(f64x2_mul, s, series(op!(f64x2_mul, s, s), &[13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0]));
    let log2 = op!(f64x2_add, op!(f64x2_mul, half_log, double(2.0 * std::f64::consts::LOG2_E)), n);
    let twos = op!(f64x2_mul, op!(f64x2_promote_low_f32x4, y), log2);
    let whole = op!(f64x2_nearest, twos);
    let r = op!(f64x2_mul, op!(f64x2_sub, twos, whole), double(std::f64::consts::LN_2));
    let near = series(r, &[362880.0, 40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0]);
    [whole, near].map(|wide| op!(f32x4_demote_f64x2_zero, wide))
}
