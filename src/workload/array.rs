//! The elements of a tensor, on the host.

use half::f16;

use super::DType;

/// Row-major elements. The shape is the tensor's to know.
#[derive(Clone, Debug, PartialEq)]
pub enum Array {
    F32(Vec<f32>),
    F16(Vec<f16>),
    I32(Vec<i32>),
    U32(Vec<u32>),
    I16(Vec<i16>),
    I8(Vec<i8>),
    U8(Vec<u8>),
    /// These two have a byte for each element here.
    I4(Vec<i8>),
    U4(Vec<u8>),
    Bool(Vec<u8>),
}

/// Evaluates the same code for the elements of an array of any type.
macro_rules! with_elements {
    ($array:expr, $data:ident => $code:expr) => {
        match $array {
            Array::F32($data) => $code,
            Array::F16($data) => $code,
            Array::I32($data) => $code,
            Array::U32($data) => $code,
            Array::I16($data) => $code,
            Array::I8($data) | Array::I4($data) => $code,
            Array::U8($data) | Array::U4($data) | Array::Bool($data) => $code,
        }
    };
}

impl Array {
    /// Converts as a store does: rounding to a float, truncating to an integer.
    pub fn from_values(dtype: DType, values: impl Iterator<Item = f64>) -> Array {
        match dtype {
            DType::F32 => Array::F32(values.map(|value| value as f32).collect()),
            DType::F16 => Array::F16(values.map(f16::from_f64).collect()),
            DType::I32 => Array::I32(values.map(|value| dtype.truncate(value) as i32).collect()),
            DType::U32 => Array::U32(values.map(|value| dtype.truncate(value) as u32).collect()),
            DType::I8 => Array::I8(values.map(|value| dtype.truncate(value) as i8).collect()),
            DType::U8 => Array::U8(values.map(|value| dtype.truncate(value) as u8).collect()),
            DType::I16 => Array::I16(values.map(|value| dtype.truncate(value) as i16).collect()),
            DType::I4 => Array::I4(values.map(|value| dtype.truncate(value) as i8).collect()),
            DType::U4 => Array::U4(values.map(|value| dtype.truncate(value) as u8).collect()),
            DType::Bool => Array::Bool(values.map(|value| dtype.truncate(value) as u8).collect()),
        }
    }

    /// What the buffer of a run's lengths holds.
    pub fn of_lengths(lengths: &[i64]) -> Array {
        Array::I32(lengths.iter().map(|&length| length as i32).collect())
    }

    /// Reads little-endian elements, ignoring a partial one at the end.
    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Array {
        fn decode<T, const N: usize>(bytes: &[u8], element: impl Fn([u8; N]) -> T) -> Vec<T> {
            bytes.as_chunks().0.iter().copied().map(element).collect()
        }
        match dtype {
            DType::F32 => Array::F32(decode(bytes, f32::from_le_bytes)),
            DType::F16 => Array::F16(decode(bytes, f16::from_le_bytes)),
            DType::I32 => Array::I32(decode(bytes, i32::from_le_bytes)),
            DType::U32 => Array::U32(decode(bytes, u32::from_le_bytes)),
            DType::I8 => Array::I8(decode(bytes, i8::from_le_bytes)),
            DType::U8 => Array::U8(bytes.into()),
            DType::I16 => Array::I16(decode(bytes, i16::from_le_bytes)),
            DType::I4 => {
                Array::I4(decode(bytes, |[byte]| [(byte << 4) as i8 >> 4, byte as i8 >> 4]).into_flattened())
            }
            DType::U4 => Array::U4(decode(bytes, |[byte]| [byte & 15, byte >> 4]).into_flattened()),
            DType::Bool => Array::Bool(bytes.into()),
        }
    }

    /// The first elements of a buffer.
    pub fn from_start(dtype: DType, bytes: &[u8], elements: usize) -> Array {
        let mut array = Array::from_bytes(dtype, &bytes[..dtype.bytes_of(elements as i64) as usize]);
        with_elements!(&mut array, data => data.truncate(elements));
        array
    }

    /// The elements in little-endian order.
    pub fn to_bytes(&self) -> Vec<u8> {
        let bytes = with_elements!(self, data => Vec::from_iter(data.iter().map(|element| element.to_le_bytes())).into_flattened());
        let packed = |pair: &[u8]| pair[0] & 15 | pair.get(1).unwrap_or(&0) << 4;
        if self.dtype().bits() == 4 { bytes.chunks(2).map(packed).collect() } else { bytes }
    }

    pub fn dtype(&self) -> DType {
        match self {
            Array::F32(_) => DType::F32,
            Array::F16(_) => DType::F16,
            Array::I32(_) => DType::I32,
            Array::U32(_) => DType::U32,
            Array::I8(_) => DType::I8,
            Array::U8(_) => DType::U8,
            Array::I16(_) => DType::I16,
            Array::I4(_) => DType::I4,
            Array::U4(_) => DType::U4,
            Array::Bool(_) => DType::Bool,
        }
    }

    pub fn len(&self) -> usize {
        with_elements!(self, data => data.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One element, exactly.
    #[inline]
    pub fn get(&self, at: usize) -> f64 {
        with_elements!(self, data => data[at].into())
    }
}
