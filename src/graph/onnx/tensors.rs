//! The values of ONNX's tensors, wherever they are kept.

use bytes::Bytes;
use half::f16;

use super::proto;
use crate::file_kind::describe_unsupported;
use crate::graph::Result;
use crate::graph::constant::{Constant, ElementType, elements};
use crate::workload::limits;

const DOUBLE: i32 = 11;

/// Gives a file by its path within the model's folder, or `None` if there is no such file.
pub type External<'a> = dyn FnMut(&str) -> Result<Option<Bytes>> + 'a;

/// `None` if it is in a file that was not supplied. Doubles become floats.
pub fn constant(tensor: proto::TensorProto, external: &mut External) -> Result<Option<Constant>> {
    let (shape, is_double) = (&tensor.shape, tensor.element == DOUBLE);
    let element = if is_double { ElementType::Float } else { ElementType::from_onnx(tensor.element)? };
    if shape.iter().any(|extent| !(0..=limits::ELEMENTS).contains(extent))
        || elements(shape) > limits::ELEMENTS
    {
        return Err(format!("its shape is {shape:?}, and the limit is {} elements", limits::ELEMENTS));
    }
    let length = (elements(shape) as u64 * if is_double { 64 } else { element.bits() as u64 }).div_ceil(8);
    let raw = match tensor.is_external.then(|| stored_outside(&tensor, length, external)).transpose()? {
        Some(None) if element.is_integer() => {
            let file = entry(&tensor, "location").unwrap_or_default();
            return Err(format!(
                "`{file}` is missing, and random numbers cannot stand in for integers: put it beside the model"
            ));
        }
        Some(None) => return Ok(None),
        Some(Some(raw)) => raw,
        None => tensor.raw.clone(),
    };
    let words = tensor.words.iter();
    let constant = match (element, raw.is_empty()) {
        (_, true) if is_double => Constant::floats(shape, tensor.doubles.iter().copied()),
        (_, false) if is_double => {
            Constant::floats(shape, raw.as_chunks().0.iter().copied().map(f64::from_le_bytes))
        }
        (_, false) => Constant { shape: shape.clone(), element, bytes: raw },
        (ElementType::Float, _) => Constant::floats(shape, tensor.floats.iter().map(|&float| float.into())),
        (ElementType::Half, _) => {
            Constant::new(shape, element, words.map(|&bits| f16::from_bits(bits as u16).into()))
        }
        (ElementType::Int4 | ElementType::Uint4, _) => {
            Constant { shape: shape.clone(), element, bytes: words.map(|&pair| pair as u8).collect() }
        }
        (ElementType::Int64, _) => Constant::integers(shape, element, tensor.longs.iter().copied()),
        (ElementType::Uint32, _) => {
            Constant::integers(shape, element, tensor.unsigned.iter().map(|&number| number as i64))
        }
        _ => Constant::integers(shape, element, words.map(|&word| word.into())),
    };
    if constant.bytes.len() as u64 != (elements(shape) as u64 * element.bits() as u64).div_ceil(8) {
        let found = constant.bytes.len() * 8 / element.bits();
        return Err(format!("its shape is {shape:?}, but it has {found} values"));
    }
    Ok(Some(constant))
}

fn entry<'a>(tensor: &'a proto::TensorProto, key: &str) -> Option<&'a str> {
    tensor.external.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
}

fn stored_outside(
    tensor: &proto::TensorProto,
    length: u64,
    external: &mut External,
) -> Result<Option<Bytes>> {
    let path = entry(tensor, "location")
        .filter(|path| !path.is_empty())
        .ok_or("it is external, but names no file")?;
    // Judged alike on every system, since a model moves between them.
    if path.starts_with(['/', '\\']) || path.contains(':') || path.split(['/', '\\']).any(|part| part == "..")
    {
        return Err(format!("its external data, `{path}`, is outside the model's folder"));
    }
    let offset = entry(tensor, "offset").unwrap_or("0");
    let start: u64 = offset.parse().map_err(|_| format!("its offset, `{offset}`, is not a whole number"))?;
    let Some(file) = external(path.trim_start_matches("./"))? else { return Ok(None) };
    match start.saturating_add(length) {
        end if end <= file.len() as u64 => Ok(Some(file.slice(start as usize..end as usize))),
        end => Err(match str::from_utf8(&file).ok().and_then(|_| describe_unsupported(path, &file)) {
            Some(what) => format!("`{path}` has no weights: {what}"),
            None => format!("`{path}` is cut short: it has {} bytes, and {end} are needed", file.len()),
        }),
    }
}
