//! NumPy's `.npy` files.

use std::error::Error;
use std::path::Path;
use std::{fs, io};

use half::f16;
use npyz::{AutoSerialize, Deserialize, NpyFile, TypeChar, WriteOptions, WriterBuilder};

use super::progress::word;
use crate::workload::{Array, DType};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Reads a tensor in any order and byte order. A float tensor takes floats of any width and an
/// integer tensor integers, so long as they fit.
pub fn read(path: &Path, dtype: DType, shape: &[i64]) -> Result<Array> {
    let bytes = fs::read(path)?;
    let file = NpyFile::new(&bytes[..])
        .map_err(|error| format!("it is not a .npy file as numpy.save writes them ({error})"))?;
    if file.shape() != unsigned(shape) {
        return Err(format!("its shape is {:?}, but the tensor's is {shape:?}", file.shape()).into());
    }
    let strides = file.strides().to_vec();
    let stored = values(file, dtype)?;
    let largest = match dtype {
        DType::F32 => f32::MAX.into(),
        DType::F16 => f16::MAX.into(),
        DType::I32 => f64::from(i32::MAX),
    };
    let smallest = if dtype == DType::I32 { i32::MIN.into() } else { -largest };
    if let Some(value) =
        stored.iter().find(|value| value.is_finite() && !(smallest..=largest).contains(value))
    {
        return Err(format!("it holds {value:e}, which does not fit an {}", word(dtype)).into());
    }
    let row_major = (0..stored.len() as u64).map(|mut rest| {
        let mut at = 0;
        for (&extent, stride) in shape.iter().zip(&strides).rev() {
            at += rest % extent as u64 * stride;
            rest /= extent as u64;
        }
        stored[at as usize]
    });
    Ok(Array::from_values(dtype, row_major))
}

fn values(file: NpyFile<&[u8]>, dtype: DType) -> Result<Vec<f64>> {
    fn widen<T: Deserialize>(file: NpyFile<&[u8]>, convert: fn(T) -> f64) -> Result<Vec<f64>> {
        let values = file.data()?.map(|element| element.map(convert)).collect::<io::Result<_>>();
        values.map_err(|error| format!("it is damaged or cut short ({error})").into())
    }
    let element = match file.dtype() {
        npyz::DType::Plain(element) => Some((element.type_char(), element.size_field())),
        _ => None,
    };
    match (dtype == DType::I32, element) {
        (false, Some((TypeChar::Float, 2))) => widen::<f16>(file, f64::from),
        (false, Some((TypeChar::Float, 4))) => widen::<f32>(file, f64::from),
        (false, Some((TypeChar::Float, 8))) => widen::<f64>(file, f64::from),
        (true, Some((TypeChar::Int, 1))) => widen::<i8>(file, f64::from),
        (true, Some((TypeChar::Int, 2))) => widen::<i16>(file, f64::from),
        (true, Some((TypeChar::Int, 4))) => widen::<i32>(file, f64::from),
        (true, Some((TypeChar::Int, 8))) => widen::<i64>(file, |value| value as f64),
        (true, Some((TypeChar::Uint, 1))) => widen::<u8>(file, f64::from),
        (true, Some((TypeChar::Uint, 2))) => widen::<u16>(file, f64::from),
        (true, Some((TypeChar::Uint, 4))) => widen::<u32>(file, f64::from),
        (true, Some((TypeChar::Uint, 8))) => widen::<u64>(file, |value| value as f64),
        _ => {
            let numpy = match dtype {
                DType::F32 => "float32",
                DType::F16 => "float16",
                DType::I32 => "int32",
            };
            let (found, wanted) = (file.dtype().descr(), word(dtype));
            Err(format!(
                "its dtype is {found}, but the tensor is {wanted}: save it with .astype(\"{numpy}\")"
            )
            .into())
        }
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
    };
    written.expect("the shape is the array's own");
    bytes
}

fn unsigned(shape: &[i64]) -> Vec<u64> {
    shape.iter().map(|&extent| extent as u64).collect()
}
