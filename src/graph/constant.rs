//! Tensors whose values are known, in a model's own types.

use bytes::Bytes;
use half::f16;

use crate::workload::{Array, DType, Range};

const ONNX_TYPES: &str = "undefined float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4";

/// The type that a model gives a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ElementType {
    Float,
    Half,
    Int4,
    Uint4,
    Int8,
    Uint8,
    Int16,
    Int32,
    Uint32,
    Int64,
    Bool,
}

/// The bytes are little-endian and row-major, and are shared with the file that they came in.
#[derive(Clone)]
pub struct Constant {
    pub shape: Vec<i64>,
    pub element: ElementType,
    pub bytes: Bytes,
}

impl ElementType {
    /// The type with this number in `TensorProto.DataType`.
    pub fn from_onnx(number: i32) -> Result<ElementType, String> {
        Ok(match ONNX_TYPES.split(' ').nth(number as usize) {
            Some("float") => ElementType::Float,
            Some("float16") => ElementType::Half,
            Some("int4") => ElementType::Int4,
            Some("uint4") => ElementType::Uint4,
            Some("int16") => ElementType::Int16,
            Some("int8") => ElementType::Int8,
            Some("uint8") => ElementType::Uint8,
            Some("int32") => ElementType::Int32,
            Some("uint32") => ElementType::Uint32,
            Some("int64") => ElementType::Int64,
            Some("bool") => ElementType::Bool,
            other => {
                let name = other.map_or(format!("number {number}"), String::from);
                return Err(format!(
                    "its type is {name}: export the model with only float, float16, int4, uint4, int8, uint8, int16, int32, uint32, int64 and bool"
                ));
            }
        })
    }

    /// How an export holds it. A half that it computes has 32 bits.
    pub fn dtype(self) -> DType {
        match self {
            ElementType::Float => DType::F32,
            ElementType::Half => DType::F16,
            ElementType::Int4 => DType::I4,
            ElementType::Uint4 => DType::U4,
            ElementType::Int16 => DType::I16,
            ElementType::Int8 => DType::I8,
            ElementType::Uint8 => DType::U8,
            ElementType::Uint32 => DType::U32,
            ElementType::Int32 | ElementType::Int64 | ElementType::Bool => DType::I32,
        }
    }

    pub fn is_integer(self) -> bool {
        self.dtype().is_integer()
    }

    /// The size of one element in a constant.
    pub fn bits(self) -> usize {
        match self {
            ElementType::Bool => 8,
            ElementType::Int64 => 64,
            _ => self.dtype().bits() as usize,
        }
    }
}

impl Constant {
    pub fn floats(shape: &[i64], values: impl IntoIterator<Item = f64>) -> Constant {
        Constant::new(shape, ElementType::Float, values)
    }

    pub fn new(shape: &[i64], element: ElementType, values: impl IntoIterator<Item = f64>) -> Constant {
        if element.is_integer() {
            return Constant::integers(shape, element, values.into_iter().map(|value| value as i64));
        }
        let bytes = Array::from_values(element.dtype(), values.into_iter()).to_bytes().into();
        Constant { shape: shape.into(), element, bytes }
    }

    /// Each value keeps the bits that the type has room for.
    pub fn integers(shape: &[i64], element: ElementType, values: impl IntoIterator<Item = i64>) -> Constant {
        let mut bytes = Vec::new();
        for (at, value) in values.into_iter().enumerate() {
            let value = if element == ElementType::Bool { (value != 0).into() } else { value };
            match element.bits() {
                4 if at % 2 == 0 => bytes.push(value as u8 & 15),
                4 => bytes[at / 2] |= (value as u8) << 4,
                bits => bytes.extend(&value.to_le_bytes()[..bits / 8]),
            }
        }
        Constant { shape: shape.into(), element, bytes: bytes.into() }
    }

    pub fn len(&self) -> usize {
        elements(&self.shape) as usize
    }

    fn element<const N: usize>(&self, at: usize) -> [u8; N] {
        self.bytes.as_chunks().0[at]
    }

    #[inline]
    pub fn float(&self, at: usize) -> f64 {
        match self.element {
            ElementType::Float => f32::from_le_bytes(self.element(at)).into(),
            ElementType::Half => f16::from_le_bytes(self.element(at)).into(),
            _ => self.integer(at) as f64,
        }
    }

    pub fn integer(&self, at: usize) -> i64 {
        match self.element {
            ElementType::Float | ElementType::Half => self.float(at) as i64,
            ElementType::Int4 | ElementType::Uint4 => {
                self.element.dtype().wrap((self.bytes[at / 2] >> (at % 2 * 4)).into())
            }
            ElementType::Int16 => i16::from_le_bytes(self.element(at)).into(),
            ElementType::Int8 => (self.bytes[at] as i8).into(),
            ElementType::Uint8 => self.bytes[at].into(),
            ElementType::Bool => (self.bytes[at] != 0).into(),
            ElementType::Int32 => i32::from_le_bytes(self.element(at)).into(),
            ElementType::Uint32 => u32::from_le_bytes(self.element(at)).into(),
            ElementType::Int64 => i64::from_le_bytes(self.element(at)),
        }
    }

    pub fn values(&self) -> Vec<f64> {
        (0..self.len()).map(|at| self.float(at)).collect()
    }

    pub fn all_integers(&self) -> impl Iterator<Item = i64> + '_ {
        (0..self.len()).map(|at| self.integer(at))
    }

    /// Converts to the type that an export holds it in, or says which value does not fit.
    pub fn exported(&self) -> Result<Constant, String> {
        if !matches!(self.element, ElementType::Int64 | ElementType::Bool) {
            return Ok(self.clone());
        }
        match self.all_integers().find(|&value| !Range::of(value).fits(DType::I32)) {
            Some(value) => Err(format!(
                "holds {value}, and an int64 must fit 32 bits where a kernel uses it: give it smaller numbers, or make it a float"
            )),
            None => Ok(Constant::integers(&self.shape, ElementType::Int32, self.all_integers())),
        }
    }
}

/// The number of elements in a shape. It saturates, so that any shape from a file can be compared with a limit.
pub fn elements(shape: &[i64]) -> i64 {
    shape.iter().copied().fold(1, i64::saturating_mul)
}
