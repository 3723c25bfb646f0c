//! The values of ONNX's tensors, wherever they are kept.

use bytes::Bytes;
use half::f16;

use super::{External, proto};
use crate::graph::Result;
use crate::graph::model::{Constant, elements};
use crate::workload::{DType, limits};

const FLOAT: i32 = 1;
const INT32: i32 = 6;
const INT64: i32 = 7;
pub const BOOL: i32 = 9;
const FLOAT16: i32 = 10;
const DOUBLE: i32 = 11;

const NAMES: &str = "undefined float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64 complex128 bfloat16";

/// How an element of an input, an output or a cast is held.
pub fn dtype(element: i32) -> Result<DType> {
    match element {
        FLOAT => Ok(DType::F32),
        FLOAT16 => Ok(DType::F16),
        INT32 | INT64 | BOOL => Ok(DType::I32),
        _ => {
            let name =
                NAMES.split(' ').nth(element as usize).map_or(format!("number {element}"), String::from);
            Err(format!("its type is {name}, and only float, float16, int32, int64 and bool are supported"))
        }
    }
}

/// `None` if it is in a file that was not supplied.
pub fn constant(tensor: proto::Tensor, external: &mut External) -> Result<Option<Constant>> {
    let proto::Tensor { shape, element, .. } = &tensor;
    let dtype = if *element == DOUBLE { DType::F32 } else { dtype(*element)? };
    if shape.iter().any(|extent| !(0..=limits::ELEMENTS).contains(extent))
        || elements(shape) > limits::ELEMENTS
    {
        return Err(format!("its shape is {shape:?}, and the limit is {} elements", limits::ELEMENTS));
    }
    let width = match *element {
        BOOL => 1,
        INT64 | DOUBLE => 8,
        _ => dtype.bytes(),
    };
    let length = elements(shape) as u64 * width;
    let raw = match tensor.is_external.then(|| stored_outside(&tensor, length, external)).transpose()? {
        Some(None) if dtype == DType::I32 => {
            return Err("its file is missing, and only floats can be replaced by random ones".into());
        }
        Some(None) => return Ok(None),
        Some(Some(raw)) => raw,
        None => tensor.raw.clone(),
    };
    let convert = |values: &mut dyn Iterator<Item = f64>| Constant::new(shape, dtype, values);
    let longs = raw.as_chunks::<8>().0.iter().copied();
    let constant = match (*element, raw.is_empty()) {
        (FLOAT | FLOAT16 | INT32, false) => Constant { shape: shape.clone(), dtype, bytes: raw },
        (BOOL, false) => convert(&mut raw.iter().map(|&truth| truth.min(1).into())),
        (INT64, false) => convert(&mut longs.map(|bytes| i64::from_le_bytes(bytes) as f64)),
        (_, false) => convert(&mut longs.map(f64::from_le_bytes)),
        (FLOAT, true) => convert(&mut tensor.floats.iter().map(|&float| float.into())),
        (FLOAT16, true) => convert(&mut tensor.words.iter().map(|&bits| f16::from_bits(bits as u16).into())),
        (INT64, true) => convert(&mut tensor.longs.iter().map(|&long| long as f64)),
        (DOUBLE, true) => convert(&mut tensor.doubles.iter().copied()),
        (_, true) => convert(&mut tensor.words.iter().map(|&word| word.into())),
    };
    if constant.bytes.len() as u64 != elements(shape) as u64 * dtype.bytes() {
        let found = constant.bytes.len() as u64 / dtype.bytes();
        return Err(format!("its shape is {shape:?}, but it has {found} values"));
    }
    Ok(Some(constant))
}

fn stored_outside(tensor: &proto::Tensor, length: u64, external: &mut External) -> Result<Option<Bytes>> {
    let entry = |key| tensor.external.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
    let path =
        entry("location").filter(|path| !path.is_empty()).ok_or("it is external, but names no file")?;
    // Judged alike on every system, since a model moves between them.
    if path.starts_with(['/', '\\']) || path.contains(':') || path.split(['/', '\\']).any(|part| part == "..")
    {
        return Err(format!("its external data, `{path}`, is outside the model's folder"));
    }
    let offset = entry("offset").unwrap_or("0");
    let start: u64 = offset.parse().map_err(|_| format!("its offset, `{offset}`, is not a whole number"))?;
    let Some(file) = external(path.trim_start_matches("./"))? else { return Ok(None) };
    match start.saturating_add(length) {
        end if end <= file.len() as u64 => Ok(Some(file.slice(start as usize..end as usize))),
        end => Err(format!("`{path}` is cut short: it has {} bytes, and {end} are needed", file.len())),
    }
}
