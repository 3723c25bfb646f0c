//! Resizing by the nearest element or by linear or cubic interpolation.

use super::context::{OpContext, axes_with, require, resolve_axes, unsupported};
use super::ranged_resize::{self, rounding, transformation};
use crate::graph::Result;
use crate::graph::constant::{Constant, ElementType};
use crate::workload::build::{self, axes, cast, read};
use crate::workload::{Index, TensorId};

/// The longest axis that can be made, since each has a table of its sources.
const LONGEST: i64 = 1 << 24;

pub fn resize(op: &mut OpContext) -> Result<TensorId> {
    let (mut result, dims) = op.operand(0)?;
    let mode = op.text("mode", "nearest");
    if op.flag("antialias") || op.text("keep_aspect_ratio_policy", "stretch") != "stretch" {
        return Err(unsupported("`antialias` or `keep_aspect_ratio_policy`"));
    }
    // One axis at a time: each is a view or a blend of a few, and fusion joins them.
    for (axis, extent, scale) in targets(op, &dims)? {
        let mut shape = op.graph[result].extents.clone();
        shape[axis] = extent;
        if shape[axis] == dims[axis] && scale.is_none_or(|scale| scale == 1.0) {
            continue;
        }
        let (Some(before), Some(extent)) = (dims[axis].as_constant(), shape[axis].as_constant()) else {
            result = ranged_resize::along(op, result, &shape, axis, scale)?;
            continue;
        };
        let scale = scale.unwrap_or(extent as f64 / before as f64);
        let sources: Vec<_> =
            (0..extent).map(|at| source(op, at, before, extent, scale)).collect::<Result<_>>()?;
        let inside = sources.iter().map(|place| place.clamp(0.0, before as f64 - 1.0));
        result = match mode.as_str() {
            "nearest" => {
                let nearest = inside.map(|place| round(op, place, scale));
                pick(op, result, &shape, axis, nearest.collect())?
            }
            "linear" | "bilinear" => blend(op, result, &shape, axis, inside.map(linear_taps).collect())?,
            "cubic" => {
                let taps = sources.iter().map(|&place| cubic_taps(op, place, before)).collect();
                blend(op, result, &shape, axis, taps)?
            }
            _ => return Err(unsupported(&format!("the mode `{mode}`"))),
        };
    }
    match op.element(0)? {
        element if element == op.graph[result].element => Ok(result),
        element => op.pointwise_as(element, [result], |[x]| cast(element.dtype(), x)),
    }
}

/// Each resized axis, with its new extent and its scale if the node gives that.
fn targets(op: &OpContext, dims: &[Index]) -> Result<Vec<(usize, Index, Option<f64>)>> {
    let resized = resolve_axes(&op.integers("axes").unwrap_or((0..dims.len() as i64).collect()), dims.len())?;
    let scales = op.constant_input(if op.opset < 11 { 1 } else { 2 }, "scales")?.unwrap_or_default();
    let sizes = op.sizes(3, "sizes")?.unwrap_or_default();
    require(scales.len().max(sizes.len()) == resized.len(), || {
        format!("the scales {scales:?} and the sizes {sizes:?} do not suit {dims:?}")
    })?;
    let target = |(at, axis): (usize, usize)| {
        let extent = match (sizes.get(at), dims[axis].as_constant()) {
            (Some(size), _) => size.clone(),
            (None, Some(before)) => ((before as f32 * scales[at] as f32) as i64).into(),
            (None, None) => {
                ranged_resize::ratio(scales[at]).map(|[p, q]| (dims[axis].clone() * p).div_mod(q).0)?
            }
        };
        require((1..=LONGEST).contains(&extent.range().max), || {
            format!("an extent of {:?} cannot become {extent:?}", dims[axis])
        })?;
        Ok((axis, extent, (at >= sizes.len()).then(|| scales[at])))
    };
    resized.into_iter().enumerate().map(target).collect()
}

/// Where an element of the result lies in the input.
fn source(op: &OpContext, at: i64, before: i64, after: i64, scale: f64) -> Result<f64> {
    let (at, last) = (at as f64, before as f64 - 1.0);
    let place = match transformation(op).as_str() {
        "align_corners" | "pytorch_half_pixel" if after == 1 => 0.0,
        "align_corners" => at * last / (after - 1) as f64,
        "asymmetric" => at / scale,
        "half_pixel" | "pytorch_half_pixel" => (at + 0.5) / scale - 0.5,
        "half_pixel_symmetric" => (before as f64 - after as f64 / scale) / 2.0 + (at + 0.5) / scale - 0.5,
        "tf_half_pixel_for_nn" => (at + 0.5) / scale,
        other => return Err(unsupported(&format!("the transformation `{other}`"))),
    };
    // Rounded, so that a place which should be whole or halfway is so.
    Ok((place as f32).into())
}

fn round(op: &OpContext, place: f64, scale: f64) -> i64 {
    (match rounding(op, scale).as_str() {
        "floor" => place.floor(),
        "ceil" => place.ceil(),
        "round_prefer_ceil" => (place + 0.5).floor(),
        _ => (place - 0.5).ceil(),
    }) as i64
}

/// The elements at these places along an axis. Plain repetition needs no table.
fn pick(
    op: &mut OpContext,
    input: TensorId,
    shape: &[Index],
    axis: usize,
    places: Vec<i64>,
) -> Result<TensorId> {
    let (before, after) = (op.graph[input].shape[axis], places.len() as i64);
    let repeats = (after / before).max(1);
    if places.iter().copied().eq((0..after).map(|at| at / repeats)) {
        return op.view(shape, input, &axes_with(shape.len(), axis, build::axis(axis) / repeats));
    }
    let table = op.constant(Constant::integers(&[after], ElementType::Int32, places));
    // Clamping changes none of them, and proves their range.
    let place = build::min(build::max(read(table, &[build::axis(axis)]), 0), before - 1);
    op.view(shape, input, &axes_with(shape.len(), axis, place))
}

/// The positions that an element of the result blends, each with its weight.
type Taps = Vec<(i64, f64)>;

fn linear_taps(place: f64) -> Taps {
    vec![(place.floor() as i64, 1.0 - place.fract()), (place.ceil() as i64, place.fract())]
}

/// Keys' kernel. A tap outside the input repeats the edge, or with `exclude_outside` gives its weight to the others.
fn cubic_taps(op: &OpContext, place: f64, extent: i64) -> Taps {
    let a = f64::from(op.float("cubic_coeff_a", -0.75));
    let weight = |position: i64| match (position as f64 - place).abs() {
        _ if op.flag("exclude_outside") && !(0..extent).contains(&position) => 0.0,
        x if x <= 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        x => a * (((x - 5.0) * x + 8.0) * x - 4.0),
    };
    let positions = (-1..3).map(|step| place.floor() as i64 + step);
    let total: f64 = positions.clone().map(weight).sum();
    positions.map(|position| (position.clamp(0, extent - 1), weight(position) / total)).collect()
}

/// A weighted sum of taps along an axis. It is computed in floats, whatever the input is.
fn blend(
    op: &mut OpContext,
    input: TensorId,
    shape: &[Index],
    axis: usize,
    taps: Vec<Taps>,
) -> Result<TensorId> {
    let count = taps[0].len();
    let side = |tap: usize| pick(op, input, shape, axis, taps.iter().map(|blend| blend[tap].0).collect());
    let sides: Vec<_> = (0..count).map(side).collect::<Result<_>>()?;
    let weights = (0..count).flat_map(|tap| taps.iter().map(move |blend| blend[tap].1));
    let weights = op.constant(Constant::floats(&[count as i64, taps.len() as i64], weights));
    let term = |(side, tap): (TensorId, i64)| {
        read(side, &axes(shape.len())) * read(weights, &[tap.into(), build::axis(axis)])
    };
    let body = sides.into_iter().zip(0..).map(term).reduce(|a, b| a + b).expect("there are taps");
    let element =
        Some(op.graph[input].element).filter(|element| !element.is_integer()).unwrap_or(ElementType::Float);
    op.define_as(element, shape, body)
}
