//! Loads and stores of each type.
//!
//! The runtime leaves [`MARGIN`] bytes unused at each end of the memory. So an access may have a constant offset without
//! its base becoming negative, and a masked load may read a whole vector and discard a part of it.

use wasm_encoder::{InstructionSink, MemArg};

use super::function::Opcode;
use super::functions::{from_halves, to_halves};
use super::value::{Ints, Value, op};
use crate::workload::DType;

/// `engine.js` has the same number.
pub const MARGIN: i64 = 1 << 20;
pub const MAX_OFFSET: i64 = MARGIN / 2;

#[derive(Clone, Copy)]
pub struct Address<'f> {
    pub base: Value<'f>,
    pub offset: i64,
    /// For an element of four bits, a number that is odd if it is in the high half of its byte.
    pub parity: Value<'f>,
}

/// Writes an instruction that accesses so many bytes at an address. A store of a lane takes the first.
macro_rules! access {
    ($name:ident $(($lane:literal))?, $address:expr, $bytes:literal $(, $value:expr)?) => {
        $address.access(
            (stringify!($name), concat!("" $(, " ", $lane)?)),
            $bytes,
            &|sink, argument| _ = sink.$name(argument $(, $lane)?),
            [$($value)?].into_iter().next(),
        )
    };
}

impl<'f> Address<'f> {
    pub fn new(base: Value<'f>, offset: i64) -> Address<'f> {
        Address { base, offset, parity: base.of(0) }
    }

    pub fn load_word(self) -> Value<'f> {
        access!(i32_load, self, 4)
    }

    pub fn load_word_in_every_lane(self) -> Value<'f> {
        access!(v128_load32_splat, self, 4)
    }

    /// One element, or a vector of them.
    pub fn load(self, dtype: DType, is_vector: bool) -> Value<'f> {
        match (dtype, is_vector) {
            (DType::F32 | DType::I32 | DType::U32, true) => access!(v128_load, self, 16),
            (DType::F32, false) => self.load_word_in_every_lane(),
            (DType::I32 | DType::U32, false) => self.load_word(),
            (DType::F16, true) => from_halves(access!(v128_load16x4_u, self, 8)),
            (DType::F16, false) => from_halves(access!(i32_load16_u, self, 2).splat()),
            (DType::I16, true) => access!(v128_load16x4_s, self, 8),
            (DType::I16, false) => access!(i32_load16_s, self, 2),
            (DType::I8, true) => op!(i32x4_extend_low_i16x8_s, self.load_pairs(dtype)),
            (DType::I8, false) => access!(i32_load8_s, self, 1),
            (DType::U8 | DType::Bool, true) => op!(i32x4_extend_low_i16x8_u, self.load_pairs(dtype)),
            (DType::U8 | DType::Bool, false) => access!(i32_load8_u, self, 1),
            (DType::I4 | DType::U4, _) => {
                // Lanes cannot be shifted by counts of their own, but they can be multiplied.
                let word = op!(i32_shr_u, self.load_word(), self.nibble_shift()).splat();
                let top = op!(i32x4_mul, word, [1 << 28, 1 << 24, 1 << 20, 1 << 16]);
                let all =
                    if dtype == DType::I4 { op!(i32x4_shr_s, top, 28) } else { op!(i32x4_shr_u, top, 28) };
                if is_vector { all } else { all.lane(0) }
            }
        }
    }

    /// Two bytes for each lane, widened to its halves.
    pub fn load_pairs(self, dtype: DType) -> Value<'f> {
        if dtype == DType::I8 { access!(v128_load8x8_s, self, 8) } else { access!(v128_load8x8_u, self, 8) }
    }

    pub fn store(self, dtype: DType, lanes: i64, value: Value<'f>) {
        if dtype.bits() == 4 {
            return self.store_nibbles(lanes, value);
        }
        let value = if dtype == DType::F16 { to_halves(value) } else { value };
        let narrowed = |size: usize| {
            value.shuffle_bytes(value, std::array::from_fn(|at| ((at / size * 4 + at % size) % 16) as u8))
        };
        match (dtype.bits(), lanes) {
            (8, 1) => access!(i32_store8, self, 1, value.lane(0)),
            (8, _) => access!(v128_store32_lane(0), self, 4, narrowed(1)),
            (16, 1) => access!(i32_store16, self, 2, value.lane(0)),
            (16, _) => access!(v128_store64_lane(0), self, 8, narrowed(2)),
            (_, 1) if value.is_vector() => access!(v128_store32_lane(0), self, 4, value),
            (_, 1) => access!(i32_store, self, 4, value),
            (_, 2) => access!(v128_store64_lane(0), self, 8, value),
            _ => access!(v128_store, self, 16, value),
        };
    }

    /// Another thread may write the other half of the first byte, or of the last.
    fn store_nibbles(self, lanes: i64, value: Value<'f>) {
        let (nibbles, shift) = (value.splat() & Ints(15), self.nibble_shift());
        let placed = |lane: u8| op!(i32_shl, nibbles.lane(lane), 4 * i32::from(lane));
        let all = (1..lanes as u8).fold(placed(0), |all, lane| op!(i32_or, all, placed(lane)));
        let [all, mask] = [all, all.of((1 << (4 * lanes)) - 1)].map(|bits| op!(i32_shl, bits, shift));
        let others = op!(i32_xor, mask, -1);
        for byte in 0..=lanes as i32 / 2 {
            let address = Address { offset: self.offset + i64::from(byte), ..self };
            access!(i32_atomic_rmw8_and_u, address, 1, op!(i32_shr_u, others, 8 * byte));
            access!(i32_atomic_rmw8_or_u, address, 1, op!(i32_shr_u, all, 8 * byte));
        }
    }

    fn nibble_shift(self) -> Value<'f> {
        op!(i32_shl, op!(i32_and, self.parity, 1), 2)
    }

    /// Gives what it loads. A store has no result, and gives its own value.
    fn access(
        self,
        (name, lane): (&str, &str),
        bytes: u32,
        encode: &dyn Fn(&mut InstructionSink, MemArg),
        value: Option<Value<'f>>,
    ) -> Value<'f> {
        let argument = MemArg {
            offset: self.offset as u64,
            align: bytes.ilog2(),
            target: Default::default(),
            ordering: None,
        };
        let text = if self.offset == 0 { lane.into() } else { format!(" offset={}{lane}", self.offset) };
        let opcode = &Opcode { name, immediates: &text, encode: &|sink| encode(sink, argument) };
        match value {
            None => self.base.apply(opcode, &[self.base.place]),
            Some(value) if name.contains("rmw") => self.base.apply(opcode, &[self.base.place, value.place]),
            Some(value) => {
                self.base.function.write(None, Some(opcode), &[self.base.place, value.place]);
                value
            }
        }
    }
}
