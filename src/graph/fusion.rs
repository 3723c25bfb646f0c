//! Groups tensors into layers, of which only the last tensor needs a buffer.
//!
//! A layer is a product (a convolution, a matrix product or overlapping windows) with the elementwise
//! work around it, or reductions along rows with theirs, as in a softmax. Attention is one layer too: a product,
//! its softmax, and the product that this weights. So is a large product of few terms, such as a depthwise convolution, with the
//! product that reads it pointwise. Like the schedules' rules, these read expressions and no operator's name.

use std::collections::BTreeSet;

use super::tensor::TensorSource;
use super::tensor_graph::TensorGraph;
use crate::workload::{Atom, BinaryOp, Definition, Expr, Index, TensorId, UnaryOp};

/// Bounds a task's space, and the depth of its expressions.
const MOST_MEMBERS: usize = 20;
/// A product of this many terms or fewer takes about as long to store and read again as to compute, once it is too large for
/// a core's own cache.
const FEW_TERMS: i64 = 25;
const CACHED_BYTES: u64 = 1 << 20;

/// The tensors of one layer.
pub struct FusionGroup {
    /// The tensors that the layer computes, in order. The last is its result.
    pub members: Vec<TensorId>,
    /// The other tensors that they read, by first use.
    pub operands: Vec<TensorId>,
    /// Layers run in the order of these tensors.
    pub position: TensorId,
}

#[derive(Clone, Copy, PartialEq)]
enum Pattern {
    Product,
    /// Elementwise work on a product, which is free in that one's layer.
    Epilogue,
    /// Reduces each element of its operand once.
    Reduction,
    /// Elementwise work on nothing but such reductions.
    Statistic,
    /// Elementwise work with such a statistic.
    Normalised,
    /// Exponentials that are divided by their sum, and elementwise work on nothing else.
    Softmax,
    Plain,
}

/// A group that grows backwards from its result.
#[derive(Default)]
struct OpenGroup {
    /// The result comes first.
    members: Vec<TensorId>,
    has_product: bool,
    has_reduction: bool,
    /// Some index divides, as in a reshape that merges axes.
    has_nonlinear_index: bool,
    /// The elements of the softmax that weights its product, until it has also taken in the product that makes those.
    scores: Option<i64>,
    is_attention: bool,
    /// The elements of the operand that its one product reads pointwise, if that is worth computing on the way.
    operand: Option<i64>,
}

/// Which groups read a tensor.
#[derive(Clone, Copy, PartialEq)]
enum Readers {
    None,
    Group(usize),
    /// Several groups, or one that cannot take it in, so it needs a buffer.
    Several,
}

impl FusionGroup {
    pub fn new(graph: &TensorGraph, members: Vec<TensorId>, position: TensorId) -> FusionGroup {
        let definitions = members.iter().filter_map(|&member| graph[member].definition());
        let read = definitions.flat_map(|own| own.body.accesses()).map(|access| access.tensor);
        let operands = indexmap::IndexSet::<_>::from_iter(read.filter(|tensor| !members.contains(tensor)));
        FusionGroup { operands: operands.into_iter().collect(), members, position }
    }

    pub fn result(&self) -> TensorId {
        self.members[self.members.len() - 1]
    }
}

/// The groups that the outputs need, and the concatenations that those read, last first.
pub fn fuse(graph: &TensorGraph, outputs: &[TensorId]) -> (Vec<FusionGroup>, Vec<TensorId>) {
    let (patterns, terms) = (patterns(graph), terms(graph));
    let mut readers = vec![Readers::None; graph.tensors.len()];
    outputs.iter().for_each(|output| readers[output.0] = Readers::Several);
    let (mut groups, mut concats) = (Vec::<OpenGroup>::new(), Vec::new());
    for id in graph.ids().rev() {
        let definition = match (&graph[id].source, readers[id.0]) {
            (TensorSource::Input | TensorSource::Constant(_), _) | (_, Readers::None) => continue,
            (TensorSource::Computed(definition), _) => definition,
            (TensorSource::Concat { parts, .. }, _) => {
                parts.iter().for_each(|part| readers[part.0] = Readers::Several);
                concats.push(id);
                continue;
            }
        };
        let at = match readers[id.0] {
            Readers::Group(at) if groups[at].admits(graph, id, patterns[id.0], terms[id.0]) => at,
            _ => {
                groups.push(OpenGroup::default());
                groups.len() - 1
            }
        };
        let group = &mut groups[at];
        group.members.push(id);
        match patterns[id.0] {
            Pattern::Softmax if group.has_product => {
                (group.scores, group.is_attention) = (Some(graph[id].elements()), true)
            }
            Pattern::Product => {
                group.operand = fusible_operand(graph, definition).filter(|_| !group.has_product);
                (group.scores, group.has_product) = (None, true);
            }
            _ => {}
        }
        group.has_reduction |= matches!(patterns[id.0], Pattern::Product | Pattern::Reduction);
        for access in definition.body.accesses() {
            group.has_nonlinear_index |= access.indices.iter().any(|index| index.nonlinear_terms() > 0);
            let known = &mut readers[access.tensor.0];
            let is_sole = !access.is_gather && [Readers::None, Readers::Group(at)].contains(known);
            *known = if is_sole { Readers::Group(at) } else { Readers::Several };
        }
    }
    let finish = |OpenGroup { members, .. }| {
        FusionGroup::new(graph, members.iter().copied().rev().collect(), members[0])
    };
    (groups.into_iter().map(finish).collect(), concats)
}

impl OpenGroup {
    fn admits(&self, graph: &TensorGraph, id: TensorId, pattern: Pattern, terms: i64) -> bool {
        let is_as_large = graph[id].elements() == graph[self.members[0]].elements();
        let suits = match pattern {
            Pattern::Product | Pattern::Epilogue if self.is_attention => {
                self.scores == Some(graph[id].elements())
            }
            Pattern::Product | Pattern::Epilogue if self.operand == Some(graph[id].elements()) => {
                terms <= FEW_TERMS
            }
            Pattern::Product | Pattern::Epilogue => {
                !self.has_reduction && !self.has_nonlinear_index && is_as_large
            }
            Pattern::Softmax => !self.is_attention || self.scores.is_some(),
            Pattern::Reduction | Pattern::Statistic | Pattern::Normalised => {
                !self.has_product || self.scores.is_some()
            }
            Pattern::Plain => true,
        };
        suits && self.members.len() < MOST_MEMBERS
    }
}

/// The elements of a large operand that a product reads with no window.
fn fusible_operand(graph: &TensorGraph, product: &Definition) -> Option<i64> {
    let is_pointwise = |index: &Index| matches!(index.terms(), [] | [(Atom::Var(_), 1)]);
    let read = product.body.reads().find(|read| graph[read.tensor].definition().is_some())?;
    let dtype = graph[read.tensor].dtype;
    Some(graph[read.tensor].elements())
        .filter(|&elements| dtype.bytes_of(elements) > CACHED_BYTES && read.indices.iter().all(is_pointwise))
}

/// For each tensor, those of its own reduction, or else of the longest that it is elementwise work on.
fn terms(graph: &TensorGraph) -> Vec<i64> {
    let mut terms: Vec<i64> = Vec::new();
    for tensor in &graph.tensors {
        let of = |Definition { body, .. }: &Definition| {
            body.largest_reduction().or(body.accesses().map(|access| terms[access.tensor.0]).max())
        };
        terms.push(tensor.definition().and_then(of).unwrap_or(0));
    }
    terms
}

fn patterns(graph: &TensorGraph) -> Vec<Pattern> {
    let mut patterns: Vec<Pattern> = Vec::new();
    for tensor in &graph.tensors {
        patterns.push(
            tensor.definition().map_or(Pattern::Plain, |definition| pattern(graph, definition, &patterns)),
        );
    }
    patterns
}

fn pattern(graph: &TensorGraph, Definition { axes, body }: &Definition, patterns: &[Pattern]) -> Pattern {
    if let Some(terms) = body.largest_reduction() {
        let reduced = body.reductions().flat_map(|(_, term)| term.accesses());
        let reduced = BTreeSet::from_iter(reduced.map(|access| access.tensor));
        let steps = axes.iter().fold(terms, |steps, axis| steps.saturating_mul(axis.extent));
        let reads_once =
            reduced.len() <= 1 && reduced.iter().all(|&operand| steps <= graph[operand].elements());
        return if reads_once { Pattern::Reduction } else { Pattern::Product };
    }
    let variable = body.accesses().filter(|access| graph[access.tensor].constant().is_none());
    let operands: Vec<_> = variable.map(|access| patterns[access.tensor.0]).collect();
    let is_statistic = |pattern: &Pattern| matches!(pattern, Pattern::Reduction | Pattern::Statistic);
    match (operands.iter().any(is_statistic), operands.iter().all(is_statistic)) {
        (true, true) => Pattern::Statistic,
        (true, false) if is_softmax(graph, body) => Pattern::Softmax,
        (true, false) => Pattern::Normalised,
        _ if !operands.is_empty() && operands.iter().all(|own| *own == Pattern::Softmax) => Pattern::Softmax,
        _ if operands.contains(&Pattern::Product) || operands.contains(&Pattern::Epilogue) => {
            Pattern::Epilogue
        }
        _ if operands.contains(&Pattern::Normalised) || operands.contains(&Pattern::Softmax) => {
            Pattern::Normalised
        }
        _ => Pattern::Plain,
    }
}

fn is_softmax(graph: &TensorGraph, body: &Expr) -> bool {
    let Expr::Binary(BinaryOp::Div, power, _) = body else { return false };
    let power = power.reads().next().and_then(|read| graph[read.tensor].definition());
    power.is_some_and(|power| matches!(power.body, Expr::Unary(UnaryOp::Exp, _)))
}
