//! Operators that slide a window: convolutions and pools.

use super::call::{Call, axes, axes_with, read, require, unsupported};
use super::shapes::reshaped;
use crate::graph::Result;
use crate::workload::TensorId;

/// How a window moves along one dimension.
struct Slide {
    input: i64,
    taps: i64,
    stride: i64,
    dilation: i64,
    /// Before and after the input.
    pads: [i64; 2],
}

impl Slide {
    /// One for each of the input's dimensions after the batch and the channels, with the pads as given.
    fn all(call: &Call, input: &[i64], window: &[i64]) -> Result<Vec<Slide>> {
        let rank = window.len();
        let list = |name, count, least| {
            let list = call.integers(name).unwrap_or(vec![least; count]);
            let suits = list.len() == count && list.iter().all(|&value| value >= least);
            require(suits, || format!("the {name} {list:?} do not suit a window of {window:?}"))
                .map(|()| list)
        };
        let suits = rank > 0 && input.len() == rank + 2 && window.iter().all(|&taps| taps > 0);
        require(suits, || format!("a window of {window:?} does not suit an input of {input:?}"))?;
        let (strides, dilations, pads) =
            (list("strides", rank, 1)?, list("dilations", rank, 1)?, list("pads", 2 * rank, 0)?);
        let slide = |at: usize| Slide {
            input: input[at + 2],
            taps: window[at],
            stride: strides[at],
            dilation: dilations[at],
            pads: [pads[at], pads[at + rank]],
        };
        Ok((0..rank).map(slide).collect())
    }

    fn reach(&self) -> i64 {
        (self.taps - 1) * self.dilation + 1
    }

    /// Shares out a total padding, if `auto_pad` asks for that.
    fn pad_automatically(&mut self, call: &Call, total: i64) {
        match call.text("auto_pad", "NOTSET").as_str() {
            "SAME_UPPER" => self.pads = [total / 2, total - total / 2],
            "SAME_LOWER" => self.pads = [total - total / 2, total / 2],
            _ => {}
        }
    }

    /// The places at which the window stops.
    fn stops(&mut self, call: &Call) -> Result<i64> {
        let last = (self.input - 1) / self.stride * self.stride;
        self.pad_automatically(call, (last + self.reach() - self.input).max(0));
        let slack = if call.flag("ceil_mode") { self.stride - 1 } else { 0 };
        let room = self.input + self.pads[0] + self.pads[1] - self.reach() + slack;
        require(room >= 0, || {
            format!("a window of {} does not fit an extent of {}", self.reach(), self.input)
        })?;
        // Rounding up adds no window that starts after the input.
        let is_late = slack > 0 && room / self.stride * self.stride >= self.input + self.pads[0];
        Ok(room / self.stride + 1 - i64::from(is_late))
    }

    fn position(&self, axis: usize, tap: usize) -> String {
        format!("i{axis} * {} + r{tap} * {} - {}", self.stride, self.dilation, self.pads[0])
    }
}

/// Each tap's variable with its bound.
fn taps(slides: &[Slide]) -> String {
    Vec::from_iter(slides.iter().enumerate().map(|(at, slide)| format!("r{at} < {}", slide.taps))).join(", ")
}

fn tap_names(slides: &[Slide]) -> String {
    Vec::from_iter((0..slides.len()).map(|at| format!("r{at}"))).join(", ")
}

/// Of the input under each tap, where the output's first spatial axis is this one.
fn positions(slides: &[Slide], first: usize) -> String {
    Vec::from_iter(slides.iter().enumerate().map(|(at, slide)| slide.position(first + at, at))).join(", ")
}

pub fn convolution(call: &mut Call) -> Result<TensorId> {
    let ((input, own), (weight, kernel)) = (call.operand(0)?, call.operand(1)?);
    let mut slides = Slide::all(call, &own, kernel.get(2..).unwrap_or_default())?;
    let (groups, filters, depth) = (call.integer("group", 1), kernel[0], kernel[1]);
    require(groups > 0 && own[1] == groups * depth && filters % groups == 0, || {
        format!("weights of {kernel:?} in {groups} groups do not suit an input of {own:?}")
    })?;
    let stops: Vec<_> = slides.iter_mut().map(|slide| slide.stops(call)).collect::<Result<_>>()?;
    // Groups of several filters get an axis of their own, so that no index divides.
    let (channels, filter, channel) = match filters / groups {
        _ if groups == 1 => (vec![filters], "i1".to_string(), "k".to_string()),
        1 => (vec![filters], "i1".into(), format!("i1 * {depth} + k")),
        each => (vec![groups, each], format!("i1 * {each} + i2"), format!("i1 * {depth} + k")),
    };
    let (taps, names, positions) =
        (taps(&slides), tap_names(&slides), positions(&slides, 1 + channels.len()));
    let sum =
        format!("sum[{taps}, k < {depth}]((A[i0, {channel}, {positions}] ?? 0.0) * B[{filter}, k, {names}])");
    let result =
        biased(call, &[&own[..1], &channels, &stops].concat(), [input, weight], &sum, (&filter, filters))?;
    lay_out_channels_last(call, result, channels.len(), weight, [1, 0]);
    if channels.len() == 1 {
        Ok(result)
    } else {
        reshaped(call, result, &[&[own[0], filters], &stops[..]].concat())
    }
}

pub fn transposed_convolution(call: &mut Call) -> Result<TensorId> {
    let ((input, own), (weight, kernel)) = (call.operand(0)?, call.operand(1)?);
    let mut slides = Slide::all(call, &own, kernel.get(2..).unwrap_or_default())?;
    let groups = call.integer("group", 1);
    require(groups > 0 && own[1] == kernel[0] && own[1] % groups == 0, || {
        format!("weights of {kernel:?} in {groups} groups do not suit an input of {own:?}")
    })?;
    if call.integers("output_shape").is_some() {
        return Err(unsupported("`output_shape`"));
    }
    let (depth, each, extra) =
        (own[1] / groups, kernel[1], call.integers("output_padding").unwrap_or_default());
    let (mut shape, mut sources, mut tests) = (vec![own[0], each * groups], Vec::new(), Vec::new());
    for (at, slide) in slides.iter_mut().enumerate() {
        let whole = (slide.input - 1) * slide.stride + slide.reach() + extra.get(at).unwrap_or(&0);
        slide.pad_automatically(call, (whole - slide.input * slide.stride).max(0));
        shape.push(whole - slide.pads[0] - slide.pads[1]);
        let spread = format!("(i{} + {} - r{at} * {})", at + 2, slide.pads[0], slide.dilation);
        sources.push(format!("{spread} / {}", slide.stride));
        tests.push(format!("{spread} % {} == 0", slide.stride));
    }
    let channel = format!("i1 / {each} * {depth} + k");
    let element =
        format!("if {} then A[i0, {channel}, {}] ?? 0.0 else 0.0", tests.join(" && "), sources.join(", "));
    let (taps, names) = (taps(&slides), tap_names(&slides));
    let sum = format!("sum[{taps}, k < {depth}](({element}) * B[{channel}, i1 % {each}, {names}])");
    let result = biased(call, &shape, [input, weight], &sum, ("i1", shape[1]))?;
    lay_out_channels_last(call, result, 1, weight, [0, 1]);
    Ok(result)
}

fn biased(
    call: &mut Call,
    shape: &[i64],
    [input, weight]: [TensorId; 2],
    sum: &str,
    (filter, filters): (&str, i64),
) -> Result<TensorId> {
    let Ok((bias, own)) = call.operand(2) else { return call.define(shape, &[input, weight], sum) };
    require(own == [filters], || format!("a bias of {own:?} does not suit {filters} filters"))?;
    call.define(shape, &[input, weight, bias], &format!("{sum} + C[{filter}]"))
}

/// Vectors then run along the filters, whatever the image's size. The layers around follow suit.
fn lay_out_channels_last(
    call: &mut Call,
    result: TensorId,
    channels: usize,
    weight: TensorId,
    last: [usize; 2],
) {
    let rank = call.net[result].shape.len();
    call.net[result].order = [0].into_iter().chain(1 + channels..rank).chain(1..=channels).collect();
    if call.net[weight].constant().is_some() {
        call.net[weight].order = (2..call.net[weight].shape.len()).chain(last).collect();
    }
}

pub fn pool(call: &mut Call) -> Result<TensorId> {
    let (input, own) = call.operand(0)?;
    let mut slides = Slide::all(call, &own, &call.integers("kernel_shape").unwrap_or_default())?;
    let stops: Vec<_> = slides.iter_mut().map(|slide| slide.stops(call)).collect::<Result<_>>()?;
    let (taps, element) = (taps(&slides), format!("A[i0, i1, {}]", positions(&slides, 2)));
    let body = if call.node.operator == "MaxPool" {
        let dtype = call.element(0)?.dtype();
        let least =
            if dtype.is_integer() { dtype.range().min.to_string() } else { format!("{:?}", f32::MIN) };
        format!("max[{taps}]({element} ?? {least})")
    } else {
        let counts_pads = call.flag("count_include_pad");
        let count = |(at, slide): (usize, &Slide)| counted_taps(slide, at + 2, stops[at], counts_pads);
        let counts: Vec<_> = slides.iter().enumerate().filter_map(count).collect();
        let divisor = if counts.is_empty() { String::new() } else { format!(" / ({})", counts.join(" * ")) };
        format!("sum[{taps}]({element} ?? 0.0){divisor}")
    };
    call.define(&[&own[..2], &stops].concat(), &[input], &body)
}

/// How many of an average's taps along an axis count, unless that is always one.
fn counted_taps(slide: &Slide, axis: usize, stops: i64, counts_pads: bool) -> Option<String> {
    let Slide { input, taps, stride, dilation, pads: [before, after] } = *slide;
    let (first, last) =
        if counts_pads { (0, before + input + after - 1) } else { (before, before + input - 1) };
    if first == 0 && (stops - 1) * stride + slide.reach() - 1 <= last {
        return (taps > 1).then(|| taps.to_string());
    }
    // Whole taps, since a division in a value does not floor.
    let floored = |gap: String| format!("(({gap}) - ({gap}) % {dilation}) / {dilation}");
    let (early, late) =
        (floored(format!("i{axis} * {stride} - {first}")), floored(format!("{last} - i{axis} * {stride}")));
    Some(format!("max(min({late} + 1, {taps}) + min({early}, 0), 1)"))
}

pub fn local_response(call: &mut Call) -> Result<TensorId> {
    let ((input, shape), size) = (call.operand(0)?, call.integer("size", 0));
    require(shape.len() > 1 && size > 0, || format!("a window of {size} channels does not suit {shape:?}"))?;
    let neighbour = read('A', &axes_with(shape.len(), 1, format!("i1 + k - {}", (size - 1) / 2)));
    let (alpha, beta, bias) = (call.float("alpha", 1e-4), call.float("beta", 0.75), call.float("bias", 1.0));
    let energy = format!("{bias} + {alpha} / {size} * sum[k < {size}](pow({neighbour} ?? 0.0, 2.0))");
    call.define(&shape, &[input], &format!("{} * pow({energy}, -{beta})", read('A', &axes(shape.len()))))
}
