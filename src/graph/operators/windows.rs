//! Operators that slide a window: convolutions and pools.

use super::context::{OpContext, axes_with, require, unsupported};
use super::shapes::reshaped;
use crate::graph::Result;
use crate::graph::constant::ElementType;
use crate::workload::build::*;
use crate::workload::{BinaryOp, Index, ReduceOp, TensorId};

/// How a window moves along one dimension.
struct SlidingWindow {
    input: Index,
    taps: i64,
    stride: i64,
    dilation: i64,
    /// Before and after the input.
    pads: [Index; 2],
}

impl SlidingWindow {
    /// One for each of the input's dimensions after the batch and the channels, with the pads as given.
    fn all(op: &OpContext, input: &[Index], window: &[i64]) -> Result<Vec<SlidingWindow>> {
        let rank = window.len();
        let list = |name, count, least| {
            let list = op.integers(name).unwrap_or(vec![least; count]);
            let suits = list.len() == count && list.iter().all(|&value| value >= least);
            require(suits, || format!("the {name} {list:?} do not suit a window of {window:?}"))
                .map(|()| list)
        };
        let suits = rank > 0 && input.len() == rank + 2 && window.iter().all(|&taps| taps > 0);
        require(suits, || format!("a window of {window:?} does not suit an input of {input:?}"))?;
        let (strides, dilations, pads) =
            (list("strides", rank, 1)?, list("dilations", rank, 1)?, list("pads", 2 * rank, 0)?);
        let slide = |at: usize| SlidingWindow {
            input: input[at + 2].clone(),
            taps: window[at],
            stride: strides[at],
            dilation: dilations[at],
            pads: [pads[at].into(), pads[at + rank].into()],
        };
        Ok((0..rank).map(slide).collect())
    }

    /// The window's extent, with its dilation.
    fn reach(&self) -> i64 {
        (self.taps - 1) * self.dilation + 1
    }

    /// Shares out a total padding, if `auto_pad` asks for that.
    fn pad_automatically(&mut self, op: &OpContext, total: Index) {
        let total = Index::binary(BinaryOp::Max, total, 0.into());
        let half = total.div_mod(2).0;
        match op.text("auto_pad", "NOTSET").as_str() {
            "SAME_UPPER" => self.pads = [half.clone(), total - half],
            "SAME_LOWER" => self.pads = [total - &half, half],
            _ => {}
        }
    }

    /// How many positions the window takes, which is the output's extent.
    fn stops(&mut self, op: &OpContext) -> Result<Index> {
        let same = self.input.ceil_div(self.stride);
        self.pad_automatically(op, (same.clone() - 1) * self.stride + self.reach() - &self.input);
        if op.text("auto_pad", "NOTSET").starts_with("SAME") {
            return Ok(same);
        }
        let (slack, end) =
            (if op.flag("ceil_mode") { self.stride - 1 } else { 0 }, self.input.clone() + &self.pads[0]);
        let beyond = self.pads[1].offset() - self.reach() + slack;
        let room = end.clone() + beyond;
        require(room.range().min >= 0, || {
            format!("a window of {} does not fit an extent of {}", self.reach(), self.input.range().min)
        })?;
        let stops = room.div_mod(self.stride).0 + 1;
        // Rounding up adds no window that starts after the input.
        let early = Index::binary(BinaryOp::Max, end.ceil_div(self.stride), stops.clone() - 1);
        Ok(if slack > 0 && beyond >= 0 { Index::binary(BinaryOp::Min, early, stops) } else { stops })
    }
}

/// The window's extent along each dimension.
fn taps(slides: &[SlidingWindow]) -> Vec<i64> {
    slides.iter().map(|slide| slide.taps).collect()
}

/// The indices of the input under a tap. `first` is the output's first spatial axis.
fn under_tap(slides: &[SlidingWindow], channel: Ast, first: usize, tap: &[Ast]) -> Vec<Ast> {
    let position = |(at, slide): (usize, &SlidingWindow)| {
        axis(first + at) * slide.stride + &tap[at] * slide.dilation - &slide.pads[0]
    };
    [axis(0), channel].into_iter().chain(slides.iter().enumerate().map(position)).collect()
}

/// Sums over the window's taps, and over `depth` input channels.
fn sum_over_window(slides: &[SlidingWindow], depth: i64, term: impl FnOnce(&[Ast], &Ast) -> Ast) -> Ast {
    sum(&[taps(slides), vec![depth]].concat(), |all| term(&all[..slides.len()], &all[slides.len()]))
}

pub fn convolution(op: &mut OpContext) -> Result<TensorId> {
    let filters = op.fixed_operand(1)?.1.first().copied().unwrap_or_default();
    convolve(op, [op.input(0)?, op.input(1)?], op.element(0)?, 0.0.into(), |op, total, filter| {
        biased(op, total, filter, filters)
    })
}

/// `finish` is given each sum, and the number of its filter.
pub fn convolve(
    op: &mut OpContext,
    [input, weight]: [TensorId; 2],
    element: ElementType,
    padding: Ast,
    finish: impl FnOnce(&OpContext, Ast, Ast) -> Result<Ast>,
) -> Result<TensorId> {
    let (dims, kernel) = (op.graph[input].extents.clone(), op.fixed_shape(weight)?);
    let mut slides = SlidingWindow::all(op, &dims, kernel.get(2..).unwrap_or_default())?;
    let (groups, filters, depth) = (op.integer("group", 1), kernel[0], kernel[1]);
    require(groups > 0 && dims[1] == (groups * depth).into() && filters % groups == 0, || {
        format!("weights of {kernel:?} in {groups} groups do not suit an input of {dims:?}")
    })?;
    let stops: Vec<_> = slides.iter_mut().map(|slide| slide.stops(op)).collect::<Result<_>>()?;
    // Groups of several filters get an axis of their own, so that no index divides.
    let (channels, filter) = match filters / groups {
        each if groups == 1 || each == 1 => (vec![filters], axis(1)),
        each => (vec![groups, each], axis(1) * each + axis(2)),
    };
    let total = sum_over_window(&slides, depth, |tap, k| {
        let channel = if groups == 1 { k.clone() } else { axis(1) * depth + k };
        let element = read_or(input, &under_tap(&slides, channel, 1 + channels.len(), tap), padding);
        element * read(weight, &[&[filter.clone(), k.clone()], tap].concat())
    });
    let result =
        op.define_as(element, &[&dims[..1], &sized(&channels), &stops].concat(), finish(op, total, filter)?)?;
    lay_out_channels_last(op, result, channels.len(), weight, [1, 0]);
    let shape = [&dims[..1], &[filters.into()], &stops[..]].concat();
    if channels.len() == 1 { Ok(result) } else { reshaped(op, result, &shape) }
}

pub fn transposed_convolution(op: &mut OpContext) -> Result<TensorId> {
    let ((input, dims), (weight, kernel)) = (op.operand(0)?, op.fixed_operand(1)?);
    let mut slides = SlidingWindow::all(op, &dims, kernel.get(2..).unwrap_or_default())?;
    let groups = op.integer("group", 1);
    require(groups > 0 && dims[1] == kernel[0].into() && kernel[0] % groups == 0, || {
        format!("weights of {kernel:?} in {groups} groups do not suit an input of {dims:?}")
    })?;
    if op.integers("output_shape").is_some() {
        return Err(unsupported("`output_shape`"));
    }
    let (depth, each, extra) =
        (kernel[0] / groups, kernel[1], op.integers("output_padding").unwrap_or_default());
    let mut shape = vec![dims[0].clone(), (each * groups).into()];
    for (at, slide) in slides.iter_mut().enumerate() {
        let whole = (slide.input.clone() - 1) * slide.stride + slide.reach() + *extra.get(at).unwrap_or(&0);
        slide.pad_automatically(op, whole.clone() - slide.input.clone() * slide.stride);
        shape.push(whole - &slide.pads[0] - &slide.pads[1]);
    }
    let total = sum_over_window(&slides, depth, |tap, k| {
        let channel = axis(1) / each * depth + k;
        let (mut indices, mut tests) = (vec![axis(0), channel.clone()], Vec::new());
        for (at, slide) in slides.iter().enumerate() {
            let spread = axis(at + 2) + &slide.pads[0] - &tap[at] * slide.dilation;
            indices.push(&spread / slide.stride);
            tests.push((spread % slide.stride).compare(Relation::Equal, 0));
        }
        let is_on_element = tests.into_iter().reduce(Ast::and).expect("a window has a dimension");
        let element = select(is_on_element, read_or(input, &indices, 0.0), 0.0);
        element * read(weight, &[&[channel, axis(1) % each], tap].concat())
    });
    let result = op.define(&shape, biased(op, total, axis(1), each * groups)?)?;
    lay_out_channels_last(op, result, 1, weight, [0, 1]);
    Ok(result)
}

/// Adds the bias of a filter, if the node has one.
fn biased(op: &OpContext, total: Ast, filter: Ast, filters: i64) -> Result<Ast> {
    let Ok((bias, dims)) = op.operand(2) else { return Ok(total) };
    require(dims == [filters.into()], || format!("a bias of {dims:?} does not suit {filters} filters"))?;
    Ok(total + read(bias, &[filter]))
}

/// Vectors then run along the filters, whatever the image's size. The layers around follow suit.
fn lay_out_channels_last(
    op: &mut OpContext,
    result: TensorId,
    channels: usize,
    weight: TensorId,
    last: [usize; 2],
) {
    let rank = op.graph[result].shape.len();
    op.graph[result].order = [0].into_iter().chain(1 + channels..rank).chain(1..=channels).collect();
    if op.graph[weight].constant().is_some() {
        op.graph[weight].order = (2..op.graph[weight].shape.len()).chain(last).collect();
    }
}

pub fn pool(op: &mut OpContext) -> Result<TensorId> {
    let (input, dims) = op.operand(0)?;
    let mut slides = SlidingWindow::all(op, &dims, &op.integers("kernel_shape").unwrap_or_default())?;
    let stops: Vec<_> = slides.iter_mut().map(|slide| slide.stops(op)).collect::<Result<_>>()?;
    let element = |tap: &[Ast], padding: Ast| read_or(input, &under_tap(&slides, axis(1), 2, tap), padding);
    let body = if op.node.operator == "MaxPool" {
        let dtype = op.element(0)?.dtype();
        let least = if dtype.is_integer() { dtype.range().min.into() } else { f32::MIN.into() };
        reduce(ReduceOp::Max, &taps(&slides), |tap| element(tap, least))
    } else {
        let counts_pads = op.flag("count_include_pad");
        let count =
            |(at, slide): (usize, &SlidingWindow)| counted_taps(slide, at + 2, &stops[at], counts_pads);
        let total = sum(&taps(&slides), |tap| element(tap, 0.0.into()));
        match slides.iter().enumerate().filter_map(count).reduce(|a, b| a * b) {
            Some(count) => total / count,
            None => total,
        }
    };
    op.define(&[&dims[..2], &stops].concat(), body)
}

/// How many of an average's taps along an axis count, unless that is always one.
fn counted_taps(slide: &SlidingWindow, along: usize, stops: &Index, counts_pads: bool) -> Option<Ast> {
    let SlidingWindow { ref input, taps, stride, dilation, pads: [ref before, ref after] } = *slide;
    let end = before.clone() + input - 1;
    let (first, last) = if counts_pads { (0.into(), end + after) } else { (before.clone(), end) };
    if first == 0.into() && (last.clone() - (stops.clone() - 1) * stride - slide.reach() + 1).range().min >= 0
    {
        return (taps > 1).then(|| taps.into());
    }
    // A division in a float value does not floor, so the remainder is taken off first.
    let floored = |gap: Ast| (&gap - &gap % dilation) / dilation;
    let (early, late) =
        (floored(axis(along) * stride - first), floored(Ast::from(last) - axis(along) * stride));
    Some(max(min(late + 1, taps) + min(early, 0), 1))
}

pub fn local_response(op: &mut OpContext) -> Result<TensorId> {
    let ((input, shape), size) = (op.operand(0)?, op.integer("size", 0));
    require(shape.len() > 1 && size > 0, || format!("a window of {size} channels does not suit {shape:?}"))?;
    let neighbour =
        |k: &[Ast]| read_or(input, &axes_with(shape.len(), 1, axis(1) + &k[0] - (size - 1) / 2), 0.0);
    let (alpha, beta, bias) = (op.float("alpha", 1e-4), op.float("beta", 0.75), op.float("bias", 1.0));
    let energy = bias + Ast::from(alpha) / size * sum(&[size], |k| pow(neighbour(k), 2.0));
    let energy = op.define(&shape, energy)?;
    // Nearly every model has this exponent, and roots are ten times quicker than a power.
    op.pointwise([input, energy], |[x, energy]| {
        x * if beta == 0.75 { rsqrt(energy) * sqrt(rsqrt(energy)) } else { pow(energy, -beta) }
    })
}
