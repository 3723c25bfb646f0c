//! Resizing by the nearest element or by linear interpolation.

use super::call::{Call, axes, axes_with, distinct_axes, read, require};
use crate::graph::Result;
use crate::graph::model::Constant;
use crate::workload::{DType, TensorId};

/// Each axis has a table of this many sources at most.
const LONGEST: i64 = 1 << 24;

pub fn resize(call: &mut Call) -> Result<TensorId> {
    let (mut result, own) = call.operand(0)?;
    let mode = call.text("mode", "nearest");
    if call.flag("antialias") || call.text("keep_aspect_ratio_policy", "stretch") != "stretch" {
        return Err("`antialias` and `keep_aspect_ratio_policy` are not supported".into());
    }
    // One axis at a time: each is a view or a blend of two, and fusion joins them.
    for (axis, extent, scale) in targets(call, &own)?.into_iter().filter(|&(.., scale)| scale != 1.0) {
        let sources: Vec<_> =
            (0..extent).map(|at| source(call, at, own[axis], extent, scale)).collect::<Result<_>>()?;
        let mut shape = call.net[result].shape.clone();
        shape[axis] = extent;
        result = match mode.as_str() {
            "nearest" => {
                let nearest = sources.iter().map(|&source| round(call, source, scale));
                pick(call, result, &shape, axis, nearest.collect())?
            }
            "linear" | "bilinear" => blend(call, result, &shape, axis, &sources)?,
            _ => return Err(format!("the mode `{mode}` is not supported")),
        };
    }
    Ok(result)
}

/// Each resized axis, with its new extent and its scale.
fn targets(call: &Call, own: &[i64]) -> Result<Vec<(usize, i64, f64)>> {
    let resized =
        distinct_axes(&call.integers("axes").unwrap_or((0..own.len() as i64).collect()), own.len())?;
    let scales = call.known(if call.opset < 11 { 1 } else { 2 }, "scales")?.unwrap_or_default();
    let sizes = call.list(3, "sizes")?.unwrap_or_default();
    require(scales.len().max(sizes.len()) == resized.len(), || {
        format!("the scales {scales:?} and the sizes {sizes:?} do not suit {own:?}")
    })?;
    let target = |(at, axis): (usize, usize)| {
        let before = own[axis] as f64;
        let extent = sizes.get(at).copied().unwrap_or_else(|| (before as f32 * scales[at] as f32) as i64);
        require((1..=LONGEST).contains(&extent), || format!("an extent of {before} cannot become {extent}"))?;
        Ok((axis, extent, if at < sizes.len() { extent as f64 / before } else { scales[at] }))
    };
    resized.into_iter().enumerate().map(target).collect()
}

/// Where an element of the result lies in the input.
fn source(call: &Call, at: i64, before: i64, after: i64, scale: f64) -> Result<f64> {
    let (at, last, usual) =
        (at as f64, before as f64 - 1.0, if call.opset < 11 { "asymmetric" } else { "half_pixel" });
    let place = match call.text("coordinate_transformation_mode", usual).as_str() {
        "align_corners" | "pytorch_half_pixel" if after == 1 => 0.0,
        "align_corners" => at * last / (after - 1) as f64,
        "asymmetric" => at / scale,
        "half_pixel" | "pytorch_half_pixel" => (at + 0.5) / scale - 0.5,
        "tf_half_pixel_for_nn" => (at + 0.5) / scale,
        other => return Err(format!("the transformation `{other}` is not supported")),
    };
    // Rounded, so that a place which should be whole or halfway is so.
    Ok(f64::from(place as f32).min(last).max(0.0))
}

fn round(call: &Call, place: f64, scale: f64) -> i64 {
    let usual = match call.opset {
        11.. => "round_prefer_floor",
        _ if scale < 1.0 => "ceil",
        _ => "floor",
    };
    (match call.text("nearest_mode", usual).as_str() {
        "floor" => place.floor(),
        "ceil" => place.ceil(),
        "round_prefer_ceil" => (place + 0.5).floor(),
        _ => (place - 0.5).ceil(),
    }) as i64
}

/// The elements at these places along an axis. Plain repetition needs no table.
fn pick(call: &mut Call, input: TensorId, shape: &[i64], axis: usize, places: Vec<i64>) -> Result<TensorId> {
    let before = call.net[input].shape[axis];
    let repeats = (shape[axis] / before).max(1);
    if places.iter().copied().eq((0..shape[axis]).map(|at| at / repeats)) {
        return call.view(shape, input, &axes_with(shape.len(), axis, format!("i{axis} / {repeats}")));
    }
    let table = call.constant(Constant::integers(&[shape[axis]], &places));
    call.define(
        shape,
        &[input, table],
        &read('A', &axes_with(shape.len(), axis, format!("B[i{axis}] % {before}"))),
    )
}

fn blend(call: &mut Call, input: TensorId, shape: &[i64], axis: usize, sources: &[f64]) -> Result<TensorId> {
    let mut side = |round: fn(f64) -> f64| {
        pick(call, input, shape, axis, sources.iter().map(|&place| round(place) as i64).collect())
    };
    let (low, high) = (side(f64::floor)?, side(f64::ceil)?);
    let shares =
        call.constant(Constant::new(&[shape[axis]], DType::F32, sources.iter().map(|place| place.fract())));
    let [a, b] = ['A', 'B'].map(|name| read(name, &axes(shape.len())));
    call.define(shape, &[low, high, shares], &format!("{a} + ({b} - {a}) * C[i{axis}]"))
}
