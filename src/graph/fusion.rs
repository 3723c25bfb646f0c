//! Groups tensors into layers, of which only the last tensor needs a buffer.
//!
//! A layer is a product (a convolution, a matrix product or overlapping windows) with the elementwise
//! work around it, or reductions along rows with theirs, as in a softmax. Attention is one layer too: a product,
//! its softmax, and the product that this weights. So is a large product of few terms, such as a depthwise convolution, with the
//! product that reads it pointwise. Like the schedules' rules, these read expressions and no operator's name.
//!
//! A network with state runs a token at a time, where a launch costs more than most of its work. There a product also takes
//! in the normalisation before it, and a second product of the same input, as in gating.

use std::collections::BTreeSet;

use super::tensor::TensorSource;
use super::tensor_graph::TensorGraph;
use crate::workload::{Atom, BinaryOp, Definition, Expr, Index, TensorAccess, TensorId, UnaryOp};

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
    /// The tensor that its product multiplies by weights, if the layer may grow further.
    input: Option<TensorId>,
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
    let inputs = if graph.has_state() { inputs(graph, &patterns) } else { vec![None; patterns.len()] };
    let mut readers = vec![Readers::None; graph.tensors.len()];
    outputs.iter().for_each(|output| readers[output.0] = Readers::Several);
    let (mut groups, mut concats) = (Vec::<OpenGroup>::new(), Vec::new());
    for id in graph.ids().rev() {
        let definition = match (&graph[id].source, readers[id.0]) {
            (TensorSource::Input | TensorSource::Past | TensorSource::Constant(_), _)
            | (_, Readers::None) => continue,
            (TensorSource::Computed(definition), _) => definition,
            (TensorSource::State { rows, .. }, _) => {
                readers[rows.0] = Readers::Several;
                continue;
            }
            (TensorSource::Concat { parts, .. }, _) => {
                parts.iter().for_each(|part| readers[part.0] = Readers::Several);
                concats.push(id);
                continue;
            }
        };
        // Work on a product that is stored anyway is not free in that one's layer.
        let is_stored = |access: TensorAccess| {
            inputs[access.tensor.0].is_none() || readers[access.tensor.0] == Readers::Several
        };
        let is_plain = graph.has_state()
            && patterns[id.0] == Pattern::Epilogue
            && inputs[id.0].is_some()
            && definition.body.accesses().all(is_stored);
        let pattern = if is_plain { Pattern::Plain } else { patterns[id.0] };
        let at = match readers[id.0] {
            Readers::Group(at)
                if groups[at].admits(graph, id, pattern, terms[id.0])
                    || groups[at].grows(graph, id, pattern, inputs[id.0]) =>
            {
                at
            }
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
                (group.scores, group.has_product, group.input) = (None, true, inputs[id.0]);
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

    /// Whether it takes a tensor in to save a launch. `input` is that of the tensor's own product.
    fn grows(&self, graph: &TensorGraph, id: TensorId, pattern: Pattern, input: Option<TensorId>) -> bool {
        let suits = match pattern {
            Pattern::Product | Pattern::Epilogue => {
                input == self.input && graph[id].elements() == graph[self.members[0]].elements()
            }
            Pattern::Reduction | Pattern::Statistic | Pattern::Normalised => true,
            Pattern::Softmax | Pattern::Plain => false,
        };
        suits && self.input.is_some() && self.members.len() < MOST_MEMBERS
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

/// For each product with weights, and for elementwise work on one, the tensor that they multiply.
fn inputs(graph: &TensorGraph, patterns: &[Pattern]) -> Vec<Option<TensorId>> {
    let mut inputs: Vec<Option<TensorId>> = Vec::new();
    for (tensor, pattern) in graph.tensors.iter().zip(patterns) {
        let read =
            tensor.definition().into_iter().flat_map(|own| own.body.accesses()).map(|access| access.tensor);
        let mut read = read.filter(|&id| graph[id].constant().is_none());
        inputs.push(match pattern {
            Pattern::Product => read.next().filter(|_| read.next().is_none()),
            Pattern::Epilogue => read.find_map(|id| inputs[id.0]),
            _ => None,
        });
    }
    inputs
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
    // A part of a product, such as the queries among the merged heads, cannot share its layer.
    let is_part = |id: TensorId| {
        graph.has_state() && axes.iter().map(|axis| axis.extent).product::<i64>() < graph[id].elements()
    };
    let operands: Vec<_> = variable
        .map(|access| if is_part(access.tensor) { Pattern::Plain } else { patterns[access.tensor.0] })
        .collect();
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
