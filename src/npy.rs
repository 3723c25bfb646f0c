//! NumPy's `.npy` files.

use std::error::Error;
use std::io;

use half::f16;
use npyz::{AutoSerialize, Deserialize, NpyFile, TypeChar, WriteOptions, WriterBuilder};

use crate::workload::{Array, DType};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub struct NpyArray {
    shape: Vec<u64>,
    /// Row-major.
    pub values: Vec<f64>,
    /// NumPy's name for the type.
    dtype: String,
    is_integer: bool,
}

/// Reads floats or integers of any width, in any order and byte order.
pub fn values(bytes: &[u8]) -> Result<NpyArray> {
    fn widen<T: Deserialize>(file: NpyFile<&[u8]>, convert: fn(T) -> f64) -> Result<Vec<f64>> {
        let values = file.data()?.map(|element| element.map(convert)).collect::<io::Result<_>>();
        values.map_err(|error| format!("it is damaged or cut short ({error})").into())
    }
    let file = NpyFile::new(bytes)
        .map_err(|error| format!("it is not a .npy file as numpy.save writes them ({error})"))?;
    let (shape, strides, dtype) = (file.shape().to_vec(), file.strides().to_vec(), file.dtype().descr());
    let element = match file.dtype() {
        npyz::DType::Plain(element) => Some((element.type_char(), element.size_field())),
        _ => None,
    };
    let stored = match element {
        Some((TypeChar::Float, 2)) => widen::<f16>(file, f64::from),
        Some((TypeChar::Float, 4)) => widen::<f32>(file, f64::from),
        Some((TypeChar::Float, 8)) => widen::<f64>(file, f64::from),
        Some((TypeChar::Bool, 1)) => widen::<bool>(file, f64::from),
        Some((TypeChar::Int, 1)) => widen::<i8>(file, f64::from),
        Some((TypeChar::Int, 2)) => widen::<i16>(file, f64::from),
        Some((TypeChar::Int, 4)) => widen::<i32>(file, f64::from),
        Some((TypeChar::Int, 8)) => widen::<i64>(file, |value| value as f64),
        Some((TypeChar::Uint, 1)) => widen::<u8>(file, f64::from),
        Some((TypeChar::Uint, 2)) => widen::<u16>(file, f64::from),
        Some((TypeChar::Uint, 4)) => widen::<u32>(file, f64::from),
        Some((TypeChar::Uint, 8)) => widen::<u64>(file, |value| value as f64),
        _ => Err(format!(
            "its dtype is {dtype}, which is neither a float nor an integer: convert it with .astype"
        )
        .into()),
    }?;
    let row_major = (0..stored.len() as u64).map(|mut rest| {
        let mut at = 0;
        for (&extent, stride) in shape.iter().zip(&strides).rev() {
            at += rest % extent * stride;
            rest /= extent;
        }
        stored[at as usize]
    });
    let is_integer = !matches!(element, Some((TypeChar::Float, _)));
    Ok(NpyArray { values: row_major.collect(), shape, dtype, is_integer })
}

/// Reads the values of a tensor. A float tensor takes floats and an integer tensor integers, so long as they fit.
pub fn tensor(bytes: &[u8], dtype: DType, shape: &[i64]) -> Result<Array> {
    let contents = values(bytes)?;
    let numpy = match dtype {
        DType::F32 => "float32",
        DType::F16 => "float16",
        DType::I32 => "int32",
        DType::U32 => "uint32",
        DType::I16 => "int16",
        DType::I8 | DType::I4 => "int8",
        DType::U8 | DType::U4 => "uint8",
        DType::Bool => "bool",
    };
    if contents.shape != unsigned(shape) {
        return Err(format!("its shape is {:?}, but the tensor's is {shape:?}", contents.shape).into());
    }
    if contents.is_integer != dtype.is_integer() {
        let found = contents.dtype;
        let remedy = format!("save it with .astype(\"{numpy}\")");
        return Err(format!("its dtype is {found}, but the tensor is {dtype}: {remedy}").into());
    }
    let (smallest, largest) = match dtype {
        DType::F32 => (f32::MIN.into(), f32::MAX.into()),
        DType::F16 => (f16::MIN.into(), f16::MAX.into()),
        _ => (dtype.range().min as f64, dtype.range().max as f64),
    };
    match contents.values.iter().find(|value| value.is_finite() && !(smallest..=largest).contains(value)) {
        Some(value) => Err(format!("it holds {value:e}, which does not fit the type {dtype}").into()),
        None => Ok(Array::from_values(dtype, contents.values.into_iter())),
    }
}

pub fn encode(array: &Array, shape: &[i64]) -> Vec<u8> {
    fn write<T: AutoSerialize + Copy>(elements: &[T], shape: &[u64], bytes: &mut Vec<u8>) -> io::Result<()> {
        let mut writer = WriteOptions::new().default_dtype().shape(shape).writer(bytes).begin_nd()?;
        writer.extend(elements.iter().copied())?;
        writer.finish()
    }
    let (shape, mut bytes) = (unsigned(shape), Vec::new());
    let written = match array {
        Array::F32(elements) => write(elements, &shape, &mut bytes),
        Array::F16(elements) => write(elements, &shape, &mut bytes),
        Array::I32(elements) => write(elements, &shape, &mut bytes),
        Array::U32(elements) => write(elements, &shape, &mut bytes),
        Array::I16(elements) => write(elements, &shape, &mut bytes),
        Array::I8(elements) | Array::I4(elements) => write(elements, &shape, &mut bytes),
        Array::U8(elements) | Array::U4(elements) => write(elements, &shape, &mut bytes),
        Array::Bool(elements) => {
            write(&Vec::from_iter(elements.iter().map(|&byte| byte != 0)), &shape, &mut bytes)
        }
    };
    written.expect("the shape is the array's own");
    bytes
}

fn unsigned(shape: &[i64]) -> Vec<u64> {
    shape.iter().map(|&extent| extent as u64).collect()
}

/// `None` if it is no such file.
pub fn shape(bytes: &[u8]) -> Option<Vec<i64>> {
    NpyFile::new(bytes).ok()?.shape().iter().map(|&extent| extent.try_into().ok()).collect()
}
