//! Copies inputs and weights into the layouts that the schedule asks for. How the nests read a tensor decides the shape
//! of its copy. A weight is copied once, and an input in every run.

use std::fmt::Debug;
use std::sync::Arc;

use super::bind::{bound, reads_mut, restated};
use super::level::{Level, depth};
use super::mapping::AxisMapping;
use super::nest::{Block, KernelArray, Memory, Nest, Nests, Statement, storage_type, working_type};
use super::region::Region;
use super::view::{Digit, Interval, View};
use crate::hardware::{Result, Unsupported};
use crate::schedule::{Capabilities, Layout, Pipeline, Schedule, Stage, ceil_div, plain_tiling};
use crate::workload::{Atom, Bounds, Expr, Index, Read, Role, TensorId, Var, Within};

/// A copy may be this many times the size of its tensor, or any size up to [`SMALL`] elements.
const MAX_GROWTH: i64 = 4;
const SMALL: i64 = 1 << 16;

pub fn move_within(nests: &mut Nests, places: &[Option<Within>]) {
    for (id, place) in nests.interface.iter().zip(places) {
        let array = &mut nests.arrays[id.0];
        match place {
            // The larger buffer is a network's own, and so is whole vectors.
            Some(Within::Concatenation(window)) => {
                (array.view.window, array.memory) = (Some(*window), Memory::Buffer(Role::Temporary))
            }
            Some(Within::State(start)) => array.view.start = start.clone(),
            None => {}
        }
    }
}

pub fn lay_out(
    nests: &mut Nests,
    pipeline: &Pipeline,
    schedule: &Schedule,
    capabilities: &Capabilities,
) -> Result<()> {
    let mut copies = Vec::new();
    for (id, layout) in schedule.iter().enumerate().map(|(id, stage)| (TensorId(id), stage.layout)) {
        if layout == Layout::RowMajor {
            continue;
        }
        let is_weight = nests.arrays[id.0].memory == Memory::Buffer(Role::Weight);
        if layout == Layout::Panels && !capabilities.has_invocations() {
            let packing = pack_panels(nests, id, pipeline.stage(id), capabilities)?;
            if is_weight { &mut nests.prepare } else { &mut copies }.extend(packing);
            continue;
        }
        let mut reads = Vec::new();
        for assign in nests.run.iter().flat_map(|nest| Statement::assigns(&nest.body)) {
            let own = assign.value.reads().filter(|read| read.tensor == id);
            reads.extend(own.map(|read| (read, &assign.block)));
        }
        let (given, Some(&(first, block))) = (&nests.arrays[id.0], reads.first()) else { continue };
        let (view, padding) = match layout {
            Layout::Padded => {
                let guarded: Vec<_> =
                    reads.iter().map(|(read, _)| *read).filter(|read| read.fallback.is_some()).collect();
                let padding = guarded.first().and_then(|read| read.fallback.clone());
                (in_words(padded(&given.view, &guarded, capabilities.lanes), first, block), padding)
            }
            _ => (blocked(given, first, block.vector, layout), None),
        };
        let (width, described) = (given.width, describe(pipeline.stage(id), padding.as_deref(), &view));
        let copy = KernelArray {
            width,
            layout: described,
            ..copy_of(given, view, layout, padding.as_deref(), capabilities)?
        };

        // The copy takes over the id that the nests read, and the caller's buffer gets a new one.
        let source = TensorId(nests.arrays.len());
        let read = Read { tensor: source, indices: Vec::new(), fallback: padding };
        let nest = copy_nest(id, pipeline.stage(id), &copy.view, read, capabilities);
        let given = KernelArray { width: 1, ..std::mem::replace(&mut nests.arrays[id.0], copy) };
        if is_weight { &mut nests.prepare } else { &mut copies }.push(nest);
        nests.arrays.push(given);
        nests.interface.iter_mut().filter(|buffer| **buffer == id).for_each(|buffer| *buffer = source);
    }
    nests.run.splice(..0, copies);
    Ok(())
}

/// Where a workgroup is one invocation, each read of a tensor gets a copy in the order in which its loops read it.
/// Gives the nests that fill the copies.
fn pack_panels(
    nests: &mut Nests,
    id: TensorId,
    stage: &Stage,
    capabilities: &Capabilities,
) -> Result<Vec<Nest>> {
    let mut copies: Vec<(Read, Nest)> = Vec::new();
    for assign in nests.run.iter_mut().flat_map(|nest| Statement::assigns_mut(&mut nest.body)) {
        let mut reads = Vec::new();
        reads_mut(&mut assign.value, &mut reads);
        reads.retain(|read| {
            read.tensor == id && !read.indices.iter().any(|index| index.has_gather() || index.has_length())
        });
        for read in reads {
            let Region { block, coordinates, mut places } =
                Region::by_use(&read.indices, stage.dtype, |_| true, &assign.block);
            if block.vars.is_empty() {
                continue;
            }
            let source = Read { indices: coordinates, ..read.clone() };
            let known = copies.iter().find(|(known, _)| *known == source).map(|(_, nest)| nest.output);
            let tensor = known.unwrap_or(TensorId(nests.arrays.len()));
            if known.is_none() {
                let (view, padding) = (View::row_major(&block.shape()), read.fallback.as_deref());
                let (given, address) =
                    (&nests.arrays[id.0], nests.arrays[id.0].view.address(&source.indices));
                let layout = describe(stage, padding, &walk(&block.vars, &address));
                nests.arrays.push(KernelArray {
                    layout,
                    ..copy_of(given, view, Layout::Panels, padding, capabilities)?
                });
                let mapping = AxisMapping::new(
                    &plain_tiling(&block.vars, &Bounds::default(), true, capabilities),
                    &Bounds::default(),
                    capabilities,
                );
                let indices = restated(&source.indices, &mapping.bindings);
                let value = stage.copied(Read { indices, ..source.clone() });
                let place = bound(&block.vars, &mapping.bindings);
                copies.push((source, mapping.copy(tensor, place, value)));
            }
            *read = Read::new(tensor, places.remove(0));
        }
    }
    Ok(copies.into_iter().map(|(_, nest)| nest).collect())
}

/// See [`KernelArray::layout`].
fn describe(stage: &Stage, padding: Option<&Expr>, order: &dyn Debug) -> Option<Arc<str>> {
    Some(format!("{:?} {:?} {padding:?} {order:?}", stage.shape, stage.computation).into())
}

/// How the loops of a copy walk its source. Loops that one could replace are joined, so that equal walks compare equal.
fn walk(vars: &[Var], address: &Index) -> (Vec<(i64, i64)>, Index) {
    let (linear, rest) = address.partition(|atom, _| matches!(atom, Atom::Var(_)));
    let mut steps =
        Vec::from_iter(vars.iter().map(|&var| (var.extent, linear.probe(&|own| (own == var).into()))));
    steps.dedup_by(|inner, outer| {
        let continues = !rest.uses(|_| true) && outer.1 == inner.0 * inner.1;
        *outer = if continues { (outer.0 * inner.0, inner.1) } else { *outer };
        continues
    });
    (steps, rest)
}

fn copy_of(
    given: &KernelArray,
    view: View,
    layout: Layout,
    padding: Option<&Expr>,
    capabilities: &Capabilities,
) -> Result<KernelArray> {
    let (name, layout) = (&given.name, layout.name());
    if view.elements() > SMALL.max(MAX_GROWTH * given.view.elements()) {
        return Err(Unsupported(format!("`{name}` would grow too much in the {layout} layout")));
    }
    let (name, dtype) = (format!("{name}.{layout}").into(), storage_type(given.dtype, padding));
    let dtype =
        if given.memory == Memory::Buffer(Role::Weight) { dtype } else { working_type(dtype, capabilities) };
    Ok(KernelArray { name, dtype, memory: Memory::Buffer(Role::Temporary), view, width: 1, layout: None })
}

/// Covers every coordinate that the reads reach, with rows of whole vectors.
fn padded(view: &View, reads: &[&Read], lanes: i64) -> View {
    let mut intervals = view.intervals.clone();
    for (dimension, interval) in intervals.iter_mut().enumerate() {
        let ranges = reads.iter().map(|read| read.indices[dimension].range());
        let (first, last) = ranges.fold((0, interval.extent - 1), |(first, last), range| {
            (range.min.min(first), range.max.max(last))
        });
        *interval = Interval { start: first, extent: last.saturating_sub(first).min(1 << 40) + 1 };
    }
    if let Some(row) = intervals.last_mut() {
        row.extent = ceil_div(row.extent, lanes) * lanes;
    }
    View::of_intervals(intervals)
}

/// Where a dot product's word runs along an outer dimension, as a convolution's channels may, puts its elements side by side.
fn in_words(mut view: View, read: &Read, block: &Block) -> View {
    let Some(word) = block.dot.and(block.word) else { return view };
    let mut outer = view.digits.iter_mut().rev().skip(1);
    if let Some(digit) = outer.find(|digit| read.indices[digit.dimension].uses(|var| var == word)) {
        let inner = Digit { extent: word.extent, ..*digit };
        (digit.step, digit.extent) = (word.extent, ceil_div(digit.extent, word.extent));
        view.digits.push(inner);
    }
    view
}

/// Cuts each dimension into the runs that one statement reads. A block of them is contiguous, and
/// blocks follow in the order of the loops.
fn blocked(
    KernelArray { view, dtype, .. }: &KernelArray,
    read: &Read,
    vector: Option<Var>,
    layout: Layout,
) -> View {
    let uses = |dimension: usize, wanted: &dyn Fn(Var) -> bool| read.indices[dimension].uses(wanted);
    let (mut outer, mut inner) = (Vec::new(), Vec::new());
    for (dimension, interval) in view.intervals.iter().enumerate() {
        let step = unrolled_run(&read.indices[dimension]).min(interval.extent);
        outer.push(Digit { dimension, step, extent: ceil_div(interval.extent, step) });
        inner.push(Digit { dimension, step: 1, extent: step });
    }
    outer.sort_by_cached_key(|digit| {
        let dimension = digit.dimension;
        let is_spread = uses(dimension, &|var| matches!(Level::of(var), Level::Invocation | Level::Local));
        (layout == Layout::Interleaved && is_spread, depth(&read.indices[dimension..=dimension]))
    });
    // Narrow integers are loaded a word at a time, and a word best serves one lane.
    inner.sort_by_cached_key(|digit| uses(digit.dimension, &|var| Some(var) == vector) != dtype.is_narrow());
    let digits = outer.into_iter().chain(inner).filter(|digit| digit.extent > 1);
    View { digits: digits.collect(), ..View::of_intervals(view.intervals.clone()) }
}

/// How many adjacent coordinates the unrolled variables reach.
fn unrolled_run(index: &Index) -> i64 {
    let next = |run: i64| {
        index.terms().iter().find_map(|(atom, coefficient)| match atom {
            Atom::Var(var) if Level::of(*var) == Level::Unrolled && *coefficient == run => {
                Some(run * var.extent)
            }
            _ => None,
        })
    };
    std::iter::successors(Some(1), |&run| next(run)).last().unwrap_or(1)
}

/// Walks the copy in the order of its memory.
fn copy_nest(
    target: TensorId,
    stage: &Stage,
    view: &View,
    mut source: Read,
    capabilities: &Capabilities,
) -> Nest {
    let axes: Vec<_> = view.shape().into_iter().zip(0..).map(|(extent, id)| Var { id, extent }).collect();
    let mapping = AxisMapping::new(
        &plain_tiling(&axes, &Bounds::default(), true, capabilities),
        &Bounds::default(),
        capabilities,
    );
    source.indices = view.intervals.iter().map(|interval| interval.start.into()).collect();
    for (digit, value) in view.digits.iter().zip(bound(&axes, &mapping.bindings)) {
        source.indices[digit.dimension].add_scaled(&value, digit.step);
    }
    mapping.copy(target, source.indices.clone(), stage.copied(source))
}
