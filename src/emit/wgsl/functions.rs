//! The functions that WGSL lacks, or lets a device compute too loosely.

use crate::lower::Op;
use crate::workload::{BinaryOp, UnaryOp};

/// A function that the module defines. Its parameters are `x`, `y` and `z`.
pub enum Helper {
    /// A name and a body, in which `T` is a float or a vector.
    Generic(&'static str, &'static str),
    /// For one lane at a time: the start of a call, and the definition that it needs.
    Scalar(&'static str, &'static str),
}

pub fn function(op: Op) -> Option<Helper> {
    use Helper::{Generic, Scalar};
    Some(match op {
        Op::Dot(_) => {
            Helper::Generic("dot_bytes", "return z + dot4I8Packed(bitcast<u32>(x), bitcast<u32>(y));")
        }
        Op::Binary(BinaryOp::Div) => Generic("divide", DIVIDE),
        Op::Binary(BinaryOp::Pow) => Generic("power", POW),
        Op::Binary(BinaryOp::Fmod) => Scalar("remainder(", REMAINDER),
        Op::Unary(UnaryOp::Erf) => Generic("erf", ERF),
        Op::Unary(UnaryOp::Tanh) => Generic("tanh", TANH),
        Op::Unary(UnaryOp::Sigmoid) => Generic("sigmoid", SIGMOID),
        Op::Unary(UnaryOp::Log) => Generic("logarithm", LOG),
        Op::Unary(UnaryOp::Log1p) => Generic("log1p_", LOG1P),
        Op::Unary(UnaryOp::Expm1) => Generic("expm1_", EXPM1),
        Op::Unary(UnaryOp::Sin) => Scalar("sine(0u, ", SINE),
        Op::Unary(UnaryOp::Cos) => Scalar("sine(1u, ", SINE),
        Op::Unary(UnaryOp::IsNan) => Scalar("is_nan(", IS_NAN),
        Op::RoundToF16 => Scalar("round_to_half(", ROUND_TO_HALF),
        _ => return None,
    })
}

/// A GPU multiplies by a reciprocal, and may fall just short of a whole quotient.
const DIVIDE: &str = "let near = x / y;
  let whole = round(near);
  return select(near, whole, fma(whole, y, -x) == T(0.0));";

/// The built-in has no value for a base that is not positive, and misses whole powers such as 49.
const POW: &str = "var product = T(1.0);
  var square = x;
  var rest = abs(y);
  for (var bit = 0; bit < 7; bit++) {
    product = select(product, product * square, fract(rest * 0.5) != T(0.0));
    square *= square;
    rest = floor(rest * 0.5);
  }
  let size = abs(x);
  let is_whole = floor(y) == y;
  let edge = select(size, 1.0 / size, y < T(0.0));
  let far = select(pow(select(x, size, is_whole), y), edge, (size == T(0.0)) | (size == T(1.0)) | (size > T(3.4028234e38)));
  let is_odd = is_whole & (floor(y * 0.5) != y * 0.5);
  let small = select(product, 1.0 / product, y < T(0.0));
  return select(select(far, -far, is_odd & (x < T(0.0))), small, is_whole & (abs(y) < T(128.0)));";

/// The same rational function as a CPU's.
const ERF: &str = "let z = x * x;
  let above = ((((2.04602228e-6 * z + 2.84844747e-4) * z + 3.77259505e-3) * z + 5.27694375e-2) * z + 0.190594776) * z + 1.12837915;
  let below = ((((3.8047785e-5 * z + 1.16386905e-3) * z + 1.49832877e-2) * z + 0.114183147) * z + 0.502242953) * z + 1.0;
  return select(clamp(x * above / below, T(-1.0), T(1.0)), sign(x), abs(x) > T(3.9));";

/// Metal's overflows on the way, and others cancel near zero.
const TANH: &str = "let z = x * x;
  let small = x + x * z * (z * (z * -0.0539682540 + 0.133333333) - 0.333333333);
  return select(tanh(clamp(x, T(-15.0), T(15.0))), small, abs(x) < T(0.2));";

const SIGMOID: &str = "return select(1.0 / (1.0 + exp(min(-x, T(87.0)))), T(0.0), x < T(-87.0));";

/// The built-in may be finite at zero. Near one it has an absolute error, so there this is twice the inverse tanh of `s`.
const LOG: &str = "let s = (x - 1.0) / (x + 1.0);
  let z = s * s;
  let far = select(log(x), -1.0 / abs(x), x == T(0.0));
  return select(far, s * (((0.285714286 * z + 0.4) * z + 0.666666667) * z + 2.0), abs(x - 1.0) < T(0.25));";

const LOG1P: &str = "let s = x / (x + 2.0);
  let z = s * s;
  let far = select(log(1.0 + x), -1.0 / (1.0 + x), x == T(-1.0));
  return select(far, s * (((0.285714286 * z + 0.4) * z + 0.666666667) * z + 2.0), abs(x) < T(0.25));";

const EXPM1: &str = "let tail = ((((1.98412698e-4 * x + 1.38888889e-3) * x + 8.33333333e-3) * x + 4.16666667e-2) * x + 0.166666667) * x + 0.5;
  return select(exp(x) - 1.0, x + x * x * tail, abs(x) < T(0.35));";

/// By its bits, since a compiler may assume that `x == x`.
const IS_NAN: &str = "fn is_nan(x: f32) -> f32 {
  return f32((bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u);
}";

/// The built-in conversions may round either way, flush small values, or be optimised away.
const ROUND_TO_HALF: &str = "fn round_to_half(x: f32) -> f32 {
  let size = bitcast<u32>(x) & 0x7fffffffu;
  var rounded = (size + 0xfffu + ((size >> 13u) & 1u)) & 0xffffe000u;
  rounded = select(rounded, bitcast<u32>(round(abs(x) * 16777216.0) * 5.9604645e-8), size < 0x38800000u);
  rounded = select(rounded, max(size, 0x7f800000u), size >= 0x477ff000u);
  return bitcast<f32>(rounded | (bitcast<u32>(x) & 0x80000000u));
}";

/// Long division of the significands, eight bits at a time.
const REMAINDER: &str = "fn remainder(x: f32, y: f32) -> f32 {
  let bits = bitcast<vec2u>(vec2f(x, y)) & vec2u(0x7fffffffu);
  if (bits.x >= 0x7f800000u || bits.y > 0x7f800000u || bits.y == 0u) { return bitcast<f32>(bits.x | 0x7fc00000u); }
  if (bits.x < bits.y) { return x; }
  let exponents = max(bits >> vec2u(23u), vec2u(1u));
  let digits = bits - ((exponents - 1u) << vec2u(23u));
  var rest = digits.x % digits.y;
  for (var gap = exponents.x - exponents.y; gap > 0u; gap -= min(gap, 8u)) {
    rest = (rest << min(gap, 8u)) % digits.y;
  }
  let size = f32(rest) * 1.1920929e-7 * bitcast<f32>(exponents.y << 23u);
  return select(size, -size, x < 0.0);
}";

/// The built-ins are only promised 11 bits, and only within half a turn of zero. As Payne and Hanek do, this multiplies
/// by just those bits of 1 / 2π that give the fraction of a turn.
const SINE: &str = "fn sine(quarters: u32, x: f32) -> f32 {
  var turns = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u);
  let bits = bitcast<u32>(x);
  let digits = (bits & 0x7fffffu) | 0x800000u;
  let start = max((bits >> 23u) & 0xffu, 118u) - 118u;
  let word = start / 32u;
  let shift = start % 32u;
  let high = (turns[word] << shift) | ((turns[word + 1u] >> 1u) >> (31u - shift));
  let low = (turns[word + 1u] << shift) | ((turns[word + 2u] >> 1u) >> (31u - shift));
  let carry = (((digits >> 8u) * (low >> 16u)) >> 8u) + (((digits & 0xffu) * (low >> 16u)) >> 16u) + (((digits >> 8u) * (low & 0xffffu)) >> 24u);
  let phase = select(digits * high + carry, 0u - (digits * high + carry), x < 0.0);
  let is_small = abs(x) < 0.75;
  let r = select(f32(bitcast<i32>(phase << 2u)) * 3.65729520e-10, x, is_small);
  let quadrant = select((phase + 0x20000000u) >> 30u, 0u, is_small) + quarters;
  let z = r * r;
  let odd = r + r * z * (((2.75573192e-6 * z - 1.98412698e-4) * z + 8.33333333e-3) * z - 0.166666667);
  let even = 1.0 + z * (((2.48015873e-5 * z - 1.38888889e-3) * z + 4.16666667e-2) * z - 0.5);
  let size = select(odd, even, (quadrant & 1u) != 0u);
  return select(select(size, -size, (quadrant & 2u) != 0u), bitcast<f32>(bits | 0x400000u), start == 137u);
}";
