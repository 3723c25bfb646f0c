//! Where the terms of a reduction are limited by the elements' own indices, or by numbers that are read, its loops visit only the span
//! between those limits. Only its edges, which some elements of a tile take and others do not, need guards.

use crate::lower::level::Level;
use crate::workload::{BinaryOp, Index, Limit, Var, gcd};

/// A part of a limit that may be larger than this says nothing.
const MAX_REACH: i64 = 1 << 30;

/// A pass over part of a reduction's main axis, and all of the others.
pub struct Sweep {
    pub start: Index,
    pub trips: Index,
    pub depth: i64,
    pub unroll: i64,
    /// Some of its terms may be outside the limits, or past the end.
    pub is_edge: bool,
}

/// The first position and the end, of the terms that some element of a tile takes, and of those that they all take.
pub struct Span {
    pub some: [Index; 2],
    all: [Index; 2],
    /// The most by which those differ.
    spread: i64,
}

impl Span {
    /// `is_inner` tells the variables that run over the tile.
    pub fn of(limits: &[Limit], length: &Index, is_inner: impl Fn(Var) -> bool) -> Span {
        let whole = [0.into(), length.clone()];
        let mut span = Span { some: whole.clone(), all: whole.clone(), spread: 0 };
        for Limit { at, is_lower } in limits {
            let (inner, outer) = at.partition(|atom, _| Index::from(atom.clone()).uses(&is_inner));
            let reach = inner.range();
            let [least, most] = match reach.min < -MAX_REACH || reach.max > MAX_REACH {
                true => whole.clone(),
                false => [reach.min, reach.max].map(|end| Limit::clamped(&(outer.clone() + end), length)),
            };
            let (side, op, some, all) =
                if *is_lower { (0, BinaryOp::Max, least, most) } else { (1, BinaryOp::Min, most, least) };
            let tighter = |own: &Index, other| {
                if *own == whole[side] { other } else { Index::binary(op, own.clone(), other) }
            };
            (span.some[side], span.all[side]) =
                (tighter(&span.some[side], some), tighter(&span.all[side], all));
            span.spread = span.spread.max(reach.max.saturating_sub(reach.min).min(length.range().max));
        }
        span
    }

    /// A trip takes `turn` times a sweep's depth and unrolling. Those of the edges are one and `lanes`.
    pub fn sweeps(self, turn: i64, depth: i64, unroll: i64, lanes: i64) -> Vec<Sweep> {
        let Span { some: [first, last], all: [from, to], spread } = self;
        let (step, edge_step) = (turn * depth * unroll, turn * lanes);
        let edge = |start: Index, end: Index| {
            let trips = (end - &start).ceil_div(edge_step);
            let trips = Index::binary(
                BinaryOp::Min,
                trips,
                Index::from(spread + step + edge_step - 2).ceil_div(edge_step),
            );
            Sweep { start, trips, depth: 1, unroll: lanes, is_edge: true }
        };
        // A row that is read from a tensor is mostly short, and is not worth aligning.
        let start = if first == from && from.has_gather() { from } else { from.ceil_div(step) * step };
        let head = (first != start).then(|| {
            edge(
                first.div_mod(edge_step).0 * edge_step,
                Index::binary(BinaryOp::Min, start.clone(), last.clone()),
            )
        });
        let trips = Index::binary(BinaryOp::Max, (to - &start).div_mod(step).0, 0.into());
        let tail = (spread > 0 || step > 1).then(|| edge(start.clone() + trips.clone() * step, last));
        head.into_iter().chain([Sweep { start, trips, depth, unroll, is_edge: false }]).chain(tail).collect()
    }
}

/// An index that is known not to pass `last`, in a form whose range shows that, and whose alignment still shows.
pub fn at_most(index: Index, last: &Index) -> Index {
    let factor = gcd(index.common_factor(), index.offset()).max(1);
    Index::binary(BinaryOp::Min, index.div_mod(factor).0, last.div_mod(factor).0) * factor
}

/// Whether a variable tells apart the elements of one workgroup's tile.
pub fn is_within_workgroup(var: Var) -> bool {
    matches!(Level::of(var), Level::Unrolled | Level::Invocation | Level::Local)
}
