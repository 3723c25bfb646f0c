//! Reference values that know how far from them a correct f32 kernel may land.
//!
//! The allowances for built-in functions are those of WGSL's accuracy table, the loosest of our targets.

use half::f16;

use super::{BinaryOp, Comparison, DType, UnaryOp};

/// The relative spacing of f32s. WGSL lets an operation round either way, so it may be off by this.
pub(super) const ULP: f64 = f32::EPSILON as f64;
/// Anything smaller may be flushed to zero.
pub(super) const TINY: f64 = f32::MIN_POSITIVE as f64;
/// Every whole number up to here is an f32.
pub(super) const WHOLE_LIMIT: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
/// The absolute error of `log` and `log2` near one.
const LOG_ERROR: f64 = 1.0 / (1 << 21) as f64;
/// The absolute error of `sin` and `cos` within half a turn of zero.
const WAVE_ERROR: f64 = 1.0 / (1 << 11) as f64;
/// Covers both WGSL's absolute allowance and the error of `sinh / cosh`.
const TANH_ERROR: f64 = 2e-5;
/// Kernels use a polynomial that is off by 5e-7, and evaluate it in f32.
const ERF_ERROR: f64 = 2e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// The largest absolute error that a correct kernel may have.
    pub tolerance: f64,
}

impl Estimate {
    /// Where a kernel may overflow, leave a function's domain, or otherwise give anything.
    pub const UNKNOWN: Estimate = Estimate { value: f64::NAN, tolerance: f64::INFINITY };

    pub fn exact(value: f64) -> Estimate {
        Estimate::new(value, 0.0)
    }

    pub(super) fn new(value: f64, tolerance: f64) -> Estimate {
        let is_finite = value.abs() + tolerance <= f32::MAX.into();
        if is_finite { Estimate { value, tolerance } } else { Estimate::UNKNOWN }
    }

    /// The result of an operation that may round. A certain zero stays certain.
    pub(super) fn rounded(value: f64, error: f64) -> Estimate {
        Estimate::new(value, if error == 0.0 { 0.0 } else { error + TINY })
    }

    pub(super) fn integer(number: i64) -> Estimate {
        let value = number as f64;
        Estimate::new(value, if value.abs() <= WHOLE_LIMIT { 0.0 } else { ULP * value.abs() })
    }

    pub fn is_known(self) -> bool {
        !self.value.is_nan()
    }

    /// Whether a correct kernel could have computed this.
    pub fn allows(self, result: f64) -> bool {
        !self.is_known() || (result - self.value).abs() <= self.tolerance
    }

    /// Arithmetic on such numbers does not round, in any order, while it stays below [`WHOLE_LIMIT`].
    pub(super) fn is_exactly_whole(self) -> bool {
        self.tolerance == 0.0 && self.value == f64::from(self.value as i32)
    }

    /// This value, where a kernel might come out with the other instead.
    pub(super) fn or(self, other: Estimate) -> Estimate {
        let reach = (other.value - self.value).abs() + other.tolerance;
        if reach.is_nan() { Estimate::UNKNOWN } else { Estimate::new(self.value, self.tolerance.max(reach)) }
    }

    fn ends(self) -> [f64; 2] {
        [self.value - self.tolerance, self.value + self.tolerance]
    }

    pub(super) fn stored_as(self, dtype: DType) -> Estimate {
        match dtype {
            DType::F32 => self,
            DType::F16 => self.unary(UnaryOp::RoundToF16),
            DType::I32 => self.unary(UnaryOp::Truncate),
        }
    }

    pub(super) fn unary(self, op: UnaryOp) -> Estimate {
        let size = self.value.abs() + self.tolerance;
        let exp_ulps = 3.0 + 2.0 * size;
        match op {
            UnaryOp::Neg => Estimate { value: -self.value, ..self },
            UnaryOp::Abs => Estimate { value: self.value.abs(), ..self },
            UnaryOp::Exp => self.monotonic(libm::exp, exp_ulps, 0.0),
            UnaryOp::Log => self.monotonic(libm::log, 3.0, LOG_ERROR),
            UnaryOp::Sqrt => self.monotonic(libm::sqrt, 5.0, 0.0),
            UnaryOp::Rsqrt => self.monotonic(|x| 1.0 / libm::sqrt(x), 2.0, 0.0),
            UnaryOp::Tanh => self.monotonic(libm::tanh, 0.0, TANH_ERROR),
            UnaryOp::Erf => self.monotonic(libm::erf, 0.0, ERF_ERROR),
            // Kernels clamp the argument short of overflow, so they never quite reach zero.
            UnaryOp::Sigmoid => self.monotonic(|x| 1.0 / (1.0 + libm::exp(-x)), exp_ulps + 4.0, TINY),
            UnaryOp::Sin | UnaryOp::Cos => {
                let wave = if op == UnaryOp::Sin { libm::sin } else { libm::cos };
                // Reducing the argument to one turn rounds it.
                Estimate::new(wave(self.value), self.tolerance + 2.0 * ULP * size + WAVE_ERROR)
            }
            UnaryOp::Floor => self.monotonic(libm::floor, 0.0, 0.0),
            UnaryOp::Truncate if size > i32::MAX.into() => Estimate::UNKNOWN,
            UnaryOp::Truncate => self.monotonic(libm::trunc, 0.0, 0.0),
            UnaryOp::RoundToF16 => self.round_to_f16(),
        }
    }

    /// Applies a function that kernels compute to within `ulps` and `absolute` together.
    fn monotonic(self, function: fn(f64) -> f64, ulps: f64, absolute: f64) -> Estimate {
        let exact = Estimate::exact(function(self.value));
        let moved = match self.tolerance {
            0.0 => exact,
            _ => self.ends().into_iter().fold(exact, |so_far, end| so_far.or(Estimate::exact(function(end)))),
        };
        moved.loosened(ulps, absolute)
    }

    fn loosened(self, ulps: f64, absolute: f64) -> Estimate {
        let rounding = ulps * ULP * (self.value.abs() + self.tolerance) + absolute;
        Estimate::rounded(self.value, self.tolerance + rounding)
    }

    /// A device may round to either neighbour, and may flush a subnormal f16 to zero.
    fn round_to_f16(self) -> Estimate {
        let size = self.value.abs() + self.tolerance;
        let nearest = f16::from_f64(self.value).to_f64();
        if size > f16::MAX.to_f64() {
            return Estimate::UNKNOWN;
        }
        let smallest = f16::MIN_POSITIVE.to_f64();
        let flush = if size > 0.0 && self.value.abs() - self.tolerance < smallest { smallest } else { 0.0 };
        let moved = self.tolerance + (nearest - self.value).abs();
        let rounding = if moved == 0.0 { 0.0 } else { f16::EPSILON.to_f64() * size };
        Estimate::new(nearest, moved + rounding + flush)
    }

    #[inline]
    pub(super) fn binary(self, op: BinaryOp, other: Estimate) -> Estimate {
        match op {
            BinaryOp::Add => self.add(other),
            BinaryOp::Sub => self.add(Estimate { value: -other.value, ..other }),
            BinaryOp::Mul => self.multiply(other),
            BinaryOp::Div => self.divide(other),
            BinaryOp::Pow => self.power(other),
            BinaryOp::Min => self.extreme(other, f64::min),
            BinaryOp::Max => self.extreme(other, f64::max),
        }
    }

    fn add(self, other: Estimate) -> Estimate {
        let (value, inherited) = (self.value + other.value, self.tolerance + other.tolerance);
        // The size of the operands, not of the result, because a compiler may regroup a chain.
        let size = self.value.abs() + other.value.abs();
        let is_whole = self.is_exactly_whole() && other.is_exactly_whole() && size <= WHOLE_LIMIT;
        if is_whole || (inherited == 0.0 && value == 0.0) {
            return Estimate::exact(value);
        }
        Estimate::rounded(value, inherited + ULP * size)
    }

    fn multiply(self, other: Estimate) -> Estimate {
        let value = self.value * other.value;
        if self.is_exactly_whole() && other.is_exactly_whole() && value.abs() <= WHOLE_LIMIT {
            return Estimate::exact(value);
        }
        let inherited =
            self.tolerance * (other.value.abs() + other.tolerance) + other.tolerance * self.value.abs();
        Estimate::rounded(value, inherited + ULP * value.abs())
    }

    fn divide(self, divisor: Estimate) -> Estimate {
        let least = divisor.value.abs() - divisor.tolerance;
        // WGSL promises nothing unless the divisor and its reciprocal are both normal.
        if !(TINY..=1.0 / TINY).contains(&least) {
            return Estimate::UNKNOWN;
        }
        let value = self.value / divisor.value;
        Estimate::new(value, (self.tolerance + value.abs() * divisor.tolerance) / least).loosened(3.0, 0.0)
    }

    /// Kernels compute `exp2(y * log2(|x|))`.
    fn power(self, exponent: Estimate) -> Estimate {
        if !self.is_known() || !exponent.is_known() {
            return Estimate::UNKNOWN;
        }
        let power = |x, y| Estimate::exact(libm::pow(x, y));
        // Over a box, a power is greatest and least at a corner or where the base is nearest zero.
        let [low, high] = self.ends();
        let mut moved = power(self.value, exponent.value);
        for x in [low, high, 0.0_f64.clamp(low, high)] {
            moved = exponent.ends().into_iter().fold(moved, |so_far, y| so_far.or(power(x, y)));
        }
        let binary_digits = libm::log2((moved.value.abs() + moved.tolerance).max(TINY)).abs();
        moved.loosened(3.0 + exponent.value.abs() * LOG_ERROR / ULP + 6.0 * binary_digits, 0.0)
    }

    /// An operand that cannot win leaves no error behind.
    #[inline]
    fn extreme(self, other: Estimate, pick: fn(f64, f64) -> f64) -> Estimate {
        if !self.is_known() || !other.is_known() {
            return Estimate::UNKNOWN;
        }
        let (value, [a, b], [c, d]) = (pick(self.value, other.value), self.ends(), other.ends());
        Estimate::new(value, (value - pick(a, c)).max(pick(b, d) - value))
    }

    pub(super) fn compare(self, comparison: Comparison, other: Estimate) -> Truth {
        let (gap, doubt) = (other.value - self.value, self.tolerance + other.tolerance);
        let holds = match comparison {
            Comparison::Less => gap > 0.0,
            Comparison::LessOrEqual => gap >= 0.0,
            Comparison::Equal => gap == 0.0,
            Comparison::NotEqual => gap != 0.0,
        };
        Truth { holds, is_certain: doubt == 0.0 || gap.abs() > doubt }
    }
}

/// The outcome of a condition, which near a threshold a correct kernel may see the other way.
#[derive(Clone, Copy)]
pub(super) struct Truth {
    pub holds: bool,
    pub is_certain: bool,
}

impl Truth {
    pub fn and(self, other: Truth) -> Truth {
        let settles = |truth: Truth| truth.is_certain && !truth.holds;
        let is_certain = settles(self) || settles(other) || (self.is_certain && other.is_certain);
        Truth { holds: self.holds && other.holds, is_certain }
    }

    pub fn negated(self) -> Truth {
        Truth { holds: !self.holds, ..self }
    }
}
