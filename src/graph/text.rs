//! A group of tensors as a workload's text. Names, shapes and their order are canonical, so equal
//! layers give equal texts, and similar ones have the same decisions.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::fusion::FusionGroup;
use super::tensor::GraphTensor;
use super::tensor_graph::TensorGraph;
use crate::workload::{
    DType, Definition, Expr, Index, Length, Names, Sizes, TensorAccess, TensorId, Var, Window, product,
    ranged,
};

/// The names of a tensor's axes and of a reduction's variables, from the innermost outwards.
const AXES: [&str; 8] = ["c", "x", "y", "z", "n", "m", "l", "j"];
const REDUCED: [&str; 9] = ["k", "s", "r", "q", "p", "t", "u", "v", "w"];
/// A member stays a statement of its own if its indices would name more variables than this in its reader.
const MOST_VARIABLES: usize = 256;

/// How a task declares a tensor.
struct Declared {
    name: String,
    /// Each declared dimension is a run of the tensor's own dimensions.
    dimensions: Vec<Vec<usize>>,
}

struct TaskNames<'a> {
    graph: &'a TensorGraph,
    declarations: BTreeMap<TensorId, Declared>,
    variables: BTreeMap<Var, &'static str>,
}

/// The text of a group's task, and the tensors that stand for its inputs, its weights and its output, in order.
pub fn workload(
    graph: &TensorGraph,
    (group, sizes): (&FusionGroup, &Sizes),
    window: impl Fn(TensorId) -> Option<Window>,
) -> (String, Vec<TensorId>) {
    let statements = statements(graph, group);
    let reads: Vec<_> = statements.iter().flat_map(|(_, definition)| definition.body.accesses()).collect();
    let reads_of = |id| Vec::from_iter(reads.iter().filter(|read| read.tensor == id));
    let mut names = TaskNames { graph, declarations: BTreeMap::new(), variables: BTreeMap::new() };
    let lengths = ranged(sizes).enumerate().map(|(number, (_, size))| match size.is_past() {
        true => format!("past {} < {}\n", Length::name(number), size.ends()[1] + 1),
        false => format!("size {} = {size}\n", Length::name(number)),
    });
    let (mut text, mut declared) = (String::from_iter(lengths), Vec::new());

    for (keyword, letter, is_weight) in [("input", 'X', false), ("weight", 'W', true)] {
        // As an input, a tied weight is read where it lies.
        let of_kind = |id: &TensorId| {
            (graph[*id].constant().is_some() && !graph[*id].is_tied) == is_weight && !reads_of(*id).is_empty()
        };
        for (number, id) in group.operands.iter().copied().filter(of_kind).enumerate() {
            let (name, tensor) = (numbered(letter, number), &graph[id]);
            let dimensions = merged(tensor, &reads_of(id), window(id));
            let shape: Vec<_> = dimensions.iter().map(|run| extent(tensor, run)).collect();
            text += &format!("{keyword} {name}{shape:?}{}{}\n", suffix(tensor.dtype), promise(tensor));
            names.declarations.insert(id, Declared { name, dimensions });
            declared.push(id);
        }
    }
    for (number, (id, Definition { axes, body })) in statements.iter().enumerate() {
        let (keyword, name) =
            if *id == group.result() { ("output ", "Y".into()) } else { ("", numbered('T', number)) };
        let dimensions = needed(&graph[*id], &reads_of(*id));
        names.variables = dimensions.iter().rev().map(|&at| axes[at]).zip(AXES).collect();
        names
            .variables
            .extend(body.reductions().flat_map(|(vars, _)| vars.iter().copied().rev().zip(REDUCED)));
        let bounds = names.bounds(&Vec::from_iter(dimensions.iter().map(|&at| axes[at])));
        text += &format!(
            "{keyword}{name}[{bounds}]{} = {}\n",
            suffix(graph[*id].dtype),
            names.value(body, graph[*id].dtype.arithmetic())
        );
        let dimensions = dimensions.into_iter().map(|dimension| vec![dimension]).collect();
        names.declarations.insert(*id, Declared { name, dimensions });
    }
    declared.push(group.result());
    (text, declared)
}

/// Quantisers offer to keep weights this small, since more dot products can then take them. Tighter ranges would gain
/// nothing, and would stop layers from sharing a task.
fn promise(tensor: &GraphTensor) -> &'static str {
    let weight = tensor.constant().filter(|_| tensor.dtype == DType::I8);
    let is_small = weight.is_some_and(|own| own.all_integers().all(|value| value.abs() <= 64));
    if is_small { " in -64..=64" } else { "" }
}

/// The type annotation that follows a tensor's brackets.
fn suffix(dtype: DType) -> String {
    if dtype == DType::F32 { String::new() } else { format!(": {dtype}") }
}

fn numbered(letter: char, number: usize) -> String {
    if number == 0 { letter.into() } else { format!("{letter}{}", number + 1) }
}

/// Inlines each member that is read once and elementwise, which leaves fewer decisions to tune.
fn statements(graph: &TensorGraph, group: &FusionGroup) -> Vec<(TensorId, Definition)> {
    let definition = |id: TensorId| graph[id].definition().expect("a member is computed");
    let all: Vec<_> = group.members.iter().flat_map(|&member| definition(member).body.accesses()).collect();
    let mut statements: Vec<(TensorId, Definition)> = Vec::new();
    for &member in &group.members {
        let Definition { axes, body } = definition(member);
        let is_elementwise = body.largest_reduction().is_none();
        let body = body.map_reads(|read| {
            let is_single = is_elementwise
                && read.fallback.is_none()
                && all.iter().filter(|other| other.tensor == read.tensor).count() == 1
                && (graph[read.tensor].dtype, graph[read.tensor].elements())
                    == (DType::F32, graph[member].elements());
            let found = statements.iter().position(|(id, _)| *id == read.tensor).filter(|_| is_single);
            let inlined = found.map(|at| (at, statements[at].1.at(&read.indices)));
            match inlined.filter(|(_, value)| value.variables().count() <= MOST_VARIABLES) {
                Some((at, value)) => {
                    statements.remove(at);
                    value
                }
                None => Expr::Read(read),
            }
        });
        statements.push((member, Definition { axes: axes.clone(), body }));
    }
    statements
}

/// The dimensions that a task declares, in the order of memory. An extent of one is kept only if a read may miss it.
fn needed(tensor: &GraphTensor, reads: &[&TensorAccess]) -> Vec<usize> {
    let is_missed =
        |at: usize| reads.iter().any(|read| read.has_fallback && read.indices[at] != Index::default());
    tensor.order.iter().copied().filter(|&at| tensor.shape[at] > 1 || is_missed(at)).collect()
}

/// Joins adjacent dimensions where that undoes a reshape's division.
fn merged(tensor: &GraphTensor, reads: &[&TensorAccess], window: Option<Window>) -> Vec<Vec<usize>> {
    let mut runs: Vec<_> = needed(tensor, reads).into_iter().map(|dimension| vec![dimension]).collect();
    let nonlinear = |run: &[usize]| {
        reads.iter().map(|read| joined(tensor, run, read.indices).nonlinear_terms()).sum::<usize>()
    };
    let gains = |runs: &[Vec<usize>], at: usize| {
        let is_edge_of_window =
            window.is_some_and(|window| extent(tensor, &runs[at..].concat()) == window.run.into());
        !is_edge_of_window
            && !extent(tensor, &runs[at]).has_length()
            && nonlinear(&runs[at - 1..=at].concat()) < nonlinear(&runs[at - 1]) + nonlinear(&runs[at])
    };
    let may_merge = reads.iter().all(|read| !read.has_fallback);
    while let Some(at) = (1..runs.len()).find(|&at| may_merge && gains(&runs, at)) {
        let inner = runs.remove(at);
        runs[at - 1].extend(inner);
    }
    runs
}

fn extent(tensor: &GraphTensor, run: &[usize]) -> Index {
    product(run.iter().map(|&dimension| &tensor.extents[dimension]))
}

fn joined(tensor: &GraphTensor, run: &[usize], indices: &[Index]) -> Index {
    run.iter()
        .fold(Index::default(), |outer, &at| (outer * tensor.shape[at] + indices[at].clone()).recombined())
}

impl Names for TaskNames<'_> {
    fn variable(&self, var: Var) -> Cow<'_, str> {
        self.variables[&var].into()
    }

    fn bound(&self, var: Var) -> Index {
        self.graph.bounds.of(var)
    }

    fn element(&self, id: TensorId, indices: &[Index]) -> (Cow<'_, str>, Vec<Index>) {
        let Declared { name, dimensions } = &self.declarations[&id];
        (name.into(), dimensions.iter().map(|run| joined(&self.graph[id], run, indices)).collect())
    }
}

/// Whether a task would give this name to an input, a weight or its output.
pub fn is_port_of_task(name: &str) -> bool {
    matches!(name.trim_end_matches(|letter: char| letter.is_ascii_digit()), "X" | "W" | "Y")
}
