//! Copies inputs and weights into the layouts that the schedule asks for, shaped by how the nests
//! read them.

use super::bind::bound;
use super::grid::Grid;
use super::level::{Level, depth};
use super::nest::{Array, Memory, Nest, Nests, Statement};
use super::stage::storage_type;
use super::view::{Digit, Span, View};
use super::{Unfit, panels};
use crate::hardware::Hardware;
use crate::schedule::{Graph, Layout, Leaf, Schedule, Stage, Tiling, ceil_div};
use crate::workload::{Atom, Index, Read, Role, TensorId, Var, Window};

/// A copy may be this many times the size of its tensor, or any size up to [`SMALL`] elements.
const MAX_GROWTH: i64 = 4;
const SMALL: i64 = 1 << 16;

pub fn move_into_windows(nests: &mut Nests, windows: &[Option<Window>]) {
    for (id, window) in nests.interface.iter().zip(windows).filter(|(_, window)| window.is_some()) {
        // The larger buffer is a network's own, and so is whole vectors.
        let array = &mut nests.arrays[id.0];
        (array.view.window, array.memory) = (*window, Memory::Buffer(Role::Temporary));
    }
}

pub fn lay_out(
    nests: &mut Nests,
    graph: &Graph,
    schedule: &Schedule,
    hardware: &Hardware,
) -> Result<(), Unfit> {
    let mut copies = Vec::new();
    for (id, layout) in schedule.iter().enumerate().map(|(id, stage)| (TensorId(id), stage.layout)) {
        if layout == Layout::RowMajor {
            continue;
        }
        let is_weight = nests.arrays[id.0].memory == Memory::Buffer(Role::Weight);
        if layout == Layout::Panels && hardware.cpu().is_some() {
            let packing = panels::pack(nests, id, graph.stage(id), hardware)?;
            if is_weight { &mut nests.prepare } else { &mut copies }.extend(packing);
            continue;
        }
        let mut reads = Vec::new();
        for assign in nests.run.iter().flat_map(|nest| Statement::assigns(&nest.body)) {
            Leaf::for_each(&assign.value, &mut |leaf| {
                reads.extend(
                    leaf.read().filter(|read| read.tensor == id).map(|read| (read, assign.block.vector)),
                );
            });
        }
        let (given, Some(&(first, vector))) = (&nests.arrays[id.0], reads.first()) else { continue };
        let (view, padding) = match layout {
            Layout::Padded => {
                let guarded: Vec<_> =
                    reads.iter().map(|(read, _)| *read).filter(|read| read.fallback.is_some()).collect();
                (
                    padded(&given.view, &guarded, hardware.lanes()),
                    guarded.first().and_then(|read| read.fallback.clone()),
                )
            }
            _ => (blocked(&given.view, first, vector, layout), None),
        };
        check_growth(given, &view, layout)?;

        // The copy takes over the id that the nests read, and the caller's buffer gets a new one.
        let source = TensorId(nests.arrays.len());
        let copy = Array {
            name: format!("{}.{}", given.name, layout.name()).into(),
            dtype: storage_type(given.dtype, padding.as_deref()),
            memory: Memory::Buffer(Role::Temporary),
            view,
            width: given.width,
        };
        let nest = copy_nest(
            (id, graph.stage(id)),
            &copy.view,
            Read { tensor: source, indices: Vec::new(), fallback: padding },
            hardware,
        );
        let given = Array { width: 1, ..std::mem::replace(&mut nests.arrays[id.0], copy) };
        if is_weight { &mut nests.prepare } else { &mut copies }.push(nest);
        nests.arrays.push(given);
        nests.interface.iter_mut().filter(|buffer| **buffer == id).for_each(|buffer| *buffer = source);
    }
    nests.run.splice(..0, copies);
    Ok(())
}

pub fn check_growth(given: &Array, copy: &View, layout: Layout) -> Result<(), Unfit> {
    if copy.elements() > SMALL.max(MAX_GROWTH * given.view.elements()) {
        return Err(Unfit(format!("`{}` would grow too much in the {} layout", given.name, layout.name())));
    }
    Ok(())
}

/// Spans every coordinate that the reads reach, with rows of whole vectors.
fn padded(view: &View, reads: &[&Read], lanes: i64) -> View {
    let mut spans = view.spans.clone();
    for (dimension, span) in spans.iter_mut().enumerate() {
        let ranges = reads.iter().map(|read| read.indices[dimension].range());
        let (first, last) = ranges
            .fold((0, span.extent - 1), |(first, last), range| (range.min.min(first), range.max.max(last)));
        *span = Span { start: first, extent: last.saturating_sub(first).min(1 << 40) + 1 };
    }
    if let Some(row) = spans.last_mut() {
        row.extent = ceil_div(row.extent, lanes) * lanes;
    }
    View::spanning(spans)
}

/// Cuts each dimension into the runs that one statement reads. A block of them is contiguous, and
/// blocks follow in the order of the loops.
fn blocked(view: &View, read: &Read, vector: Option<Var>, layout: Layout) -> View {
    let uses = |dimension: usize, wanted: &dyn Fn(Var) -> bool| read.indices[dimension].uses(wanted);
    let (mut outer, mut inner) = (Vec::new(), Vec::new());
    for (dimension, span) in view.spans.iter().enumerate() {
        let step = unrolled_run(&read.indices[dimension]).min(span.extent);
        outer.push(Digit { dimension, step, extent: ceil_div(span.extent, step) });
        inner.push(Digit { dimension, step: 1, extent: step });
    }
    outer.sort_by_key(|digit| {
        let across_invocations =
            uses(digit.dimension, &|var| matches!(Level::of(var), Level::Invocation | Level::Local));
        (
            layout == Layout::Interleaved && across_invocations,
            depth(&read.indices[digit.dimension..=digit.dimension]),
        )
    });
    inner.sort_by_key(|digit| uses(digit.dimension, &|var| Some(var) == vector));
    let digits = outer.into_iter().chain(inner).filter(|digit| digit.extent > 1);
    View { spans: view.spans.clone(), digits: digits.collect(), window: None }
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
    (target, stage): (TensorId, &Stage),
    view: &View,
    mut source: Read,
    hardware: &Hardware,
) -> Nest {
    let axes: Vec<_> = view.shape().into_iter().zip(0..).map(|(extent, id)| Var { id, extent }).collect();
    let grid = Grid::new(&Tiling::plain(&axes, true, hardware), hardware);
    source.indices = view.spans.iter().map(|span| span.start.into()).collect();
    for (digit, value) in view.digits.iter().zip(bound(&axes, &grid.bindings)) {
        source.indices[digit.dimension].add_scaled(&value, digit.step);
    }
    grid.copy(target, source.indices.clone(), stage.copied(source))
}
