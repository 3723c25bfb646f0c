//! The types of a buffer's elements.

use half::f16;

use crate::workload::DType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    F32,
    F16,
    F64,
    Integer { bytes: usize, is_signed: bool },
}

impl Element {
    pub const NAMES: &str = "f32, f16, f64, i32, u32, i16, u16, i8, u8, i64 and u64";

    pub fn named(name: &str) -> Option<Element> {
        let (kind, bits) = name.split_at_checked(1)?;
        match (kind, bits.parse::<usize>().ok()?) {
            ("f", 16) => Some(Element::F16),
            ("f", 32) => Some(Element::F32),
            ("f", 64) => Some(Element::F64),
            ("i" | "u", bits @ (8 | 16 | 32 | 64)) => {
                Some(Element::Integer { bytes: bits / 8, is_signed: kind == "i" })
            }
            _ => None,
        }
    }

    pub fn of(dtype: DType) -> Element {
        match dtype {
            DType::F32 => Element::F32,
            DType::F16 => Element::F16,
            _ => Element::Integer { bytes: dtype.bits() as usize / 8, is_signed: dtype.range().min < 0 },
        }
    }

    pub fn name(self) -> String {
        let kind = match self {
            Element::Integer { is_signed: true, .. } => 'i',
            Element::Integer { .. } => 'u',
            _ => 'f',
        };
        format!("{kind}{}", 8 * self.bytes())
    }

    pub fn bytes(self) -> usize {
        match self {
            Element::F16 => 2,
            Element::F32 => 4,
            Element::F64 => 8,
            Element::Integer { bytes, .. } => bytes,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Element::Integer { .. })
    }

    pub fn holds(self, value: f64) -> bool {
        let Element::Integer { bytes, is_signed } = self else {
            return !value.is_finite() || self.read(&self.encoded(value)).is_finite();
        };
        let span = (1u128 << (8 * bytes)) as f64;
        let least = if is_signed { -span / 2.0 } else { 0.0 };
        value.fract() == 0.0 && (least..least + span).contains(&value)
    }

    /// Little-endian, in the first [`Element::bytes`].
    pub fn encoded(self, value: f64) -> [u8; 8] {
        let bits = match self {
            Element::F16 => f16::from_f64(value).to_bits().into(),
            Element::F32 => (value as f32).to_bits().into(),
            Element::F64 => value.to_bits(),
            Element::Integer { .. } => value as i128 as u64,
        };
        bits.to_le_bytes()
    }

    /// The element that the bytes begin with.
    pub fn read(self, bytes: &[u8]) -> f64 {
        let bits = bytes[..self.bytes()].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self {
            Element::F16 => f16::from_bits(bits as u16).into(),
            Element::F32 => f32::from_bits(bits as u32).into(),
            Element::F64 => f64::from_bits(bits),
            Element::Integer { is_signed: false, .. } => bits as f64,
            Element::Integer { bytes, .. } => ((bits << (64 - 8 * bytes)) as i64 >> (64 - 8 * bytes)) as f64,
        }
    }
}
