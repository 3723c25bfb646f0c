//! A decoder: a language model that takes the keys and values of earlier tokens. Those become state, its masks and
//! positions follow from the lengths, and only its last token's logits are computed.

use super::Result;
use super::constant::ElementType;
use super::model::{Dimension, Model, Port};
use super::tensor::{Origin, TensorSource};
use super::tensor_graph::TensorGraph;
use crate::workload::build::{Ast, axis};
use crate::workload::{Definition, Expr, Index, Read, Size, Sizes, TensorId, limits};

const TOKENS: &str = "input_ids";
const LOGITS: &str = "logits";
const PAST: &str = "past_key_values";
const PRESENT: &str = "present";
/// The names of its two sizes, unless the model has its own for the tokens.
const PAST_SIZE: &str = "past";
const TOKENS_SIZE: &str = "sequence_length";
/// A longer prompt runs in pieces of this many tokens, so that its activations stay small beside its weights.
const PIECE: i64 = 256;
/// Of a cache, which is `[batch, heads, tokens, size]`.
const TOKEN_AXIS: usize = 2;

/// An input of the file that the export does not ask its caller for.
#[derive(Clone)]
pub struct DerivedInput {
    pub port: Port,
    kind: Derivation,
}

#[derive(Clone, Copy, PartialEq)]
enum Derivation {
    Cache,
    /// No token is padding.
    Mask,
    Positions,
    TokenTypes,
    /// How many tokens' logits are wanted. Zero stands for all.
    KeptLogits,
}

impl Model {
    pub fn is_decoder(&self) -> bool {
        self.inputs.iter().any(|input| input.name.starts_with(PAST))
    }
}

/// Leaves the model one input, and `logits` as its first output. Gives its sizes: the past, and the new tokens.
pub fn adapt(model: &mut Model, context: i64, given: &Sizes) -> Result<Vec<(String, Size)>> {
    if !model.is_decoder() {
        return Err(format!(
            "only a decoder has a context, and it has no `{PAST}` inputs: export it with its cache"
        ));
    }
    if !(2..=limits::ELEMENTS).contains(&context) {
        return Err(format!("the context must be from 2 to {} tokens, not {context}", limits::ELEMENTS));
    }
    let (tokens, others): (Vec<_>, _) = model.inputs.drain(..).partition(|input| input.name == TOKENS);
    let (tokens, [batch, count]) = match &tokens[..] {
        [tokens @ Port { dimensions: Some(both), .. }] if both.len() == 2 => (tokens, [&both[0], &both[1]]),
        _ => return Err(format!("a decoder needs an input `{TOKENS}` of [batch, tokens]")),
    };
    // Sizes are often kept in the order of their names, and the past must stay first.
    let name = match count {
        Dimension::Named(name) if name != &format!("{TOKENS}.1") && name.as_str() > PAST_SIZE => name,
        Dimension::Named(_) => TOKENS_SIZE,
        Dimension::Fixed(count) => {
            return Err(format!("`{TOKENS}` always has {count} tokens: export it with a dynamic length"));
        }
    };
    let mut piece = PIECE;
    for (own, size) in given {
        match size {
            // WebGPU binds a piece's tokens at a multiple of 256 bytes.
            Size::Ranged(1, most) if own == name && (*most >= context || *most > 0 && most % 64 == 0) => {
                piece = *most
            }
            Size::Ranged(0, most) if own == PAST_SIZE && most + 1 == context => {}
            Size::Fixed(1) if matches!(batch, Dimension::Named(batch) if batch == own) => {}
            _ => {
                return Err(format!(
                    "a decoder's sizes follow from its context, so `{own}` cannot be {size}: leave that out"
                ));
            }
        }
    }
    let dimensions = Some(vec![Dimension::Fixed(1), Dimension::Named(name.into())]);
    model.inputs.push(Port { dimensions, ..tokens.clone() });
    model.derived = others.into_iter().map(DerivedInput::of).collect::<Result<_>>()?;

    let caches = model.derived.iter().filter(|input| input.kind == Derivation::Cache);
    let wanted =
        [LOGITS.into()].into_iter().chain(caches.map(|cache| cache.port.name.replacen(PAST, PRESENT, 1)));
    let output = |name: String| {
        let port = model.outputs.iter().find(|port| port.name == name);
        Ok(Port {
            dimensions: None,
            ..port.ok_or(format!("a decoder needs an output `{name}`: export it with its cache"))?.clone()
        })
    };
    model.outputs = wanted.map(output).collect::<Result<_>>()?;
    Ok(vec![
        (PAST_SIZE.into(), Size::Ranged(0, context - 1)),
        (name.into(), Size::Ranged(1, piece.min(context))),
    ])
}

impl DerivedInput {
    fn of(port: Port) -> Result<DerivedInput> {
        let kind = match port.name.as_str() {
            "attention_mask" => Derivation::Mask,
            "position_ids" | "cache_position" => Derivation::Positions,
            "token_type_ids" => Derivation::TokenTypes,
            "logits_to_keep" | "num_logits_to_keep" => Derivation::KeptLogits,
            name if name.starts_with(PAST) && port.dimensions.as_ref().is_some_and(|own| own.len() == 4) => {
                Derivation::Cache
            }
            name => {
                return Err(format!(
                    "its input `{name}` does not follow from the tokens, and is no cache of [batch, heads, tokens, size]: export the decoder without it"
                ));
            }
        };
        Ok(DerivedInput { port, kind })
    }

    /// Adds its tensor, for a run of `count` tokens after `past` others.
    pub fn define(&self, graph: &mut TensorGraph, [past, count]: &[Index; 2]) -> Result<TensorId> {
        let Port { name, element, dimensions } = &self.port;
        let (origin, dimensions) = (Origin::given(name), dimensions.as_deref().unwrap_or_default());
        let ending_in =
            |last: Index| [vec![1.into(); dimensions.len().saturating_sub(1)], vec![last]].concat();
        let (shape, body) = match self.kind {
            Derivation::Mask => (ending_in(past.clone() + count), Ast::from(1)),
            Derivation::Positions => {
                (ending_in(count.clone()), axis(dimensions.len().saturating_sub(1)) + past)
            }
            Derivation::TokenTypes => (ending_in(count.clone()), 0.into()),
            Derivation::KeptLogits => (vec![1.into(); dimensions.len()], 0.into()),
            Derivation::Cache => {
                // Any other named extent is left to the rows that are appended.
                let extent = |(at, dimension): (usize, &Dimension)| match dimension {
                    _ if at == TOKEN_AXIS => past.clone(),
                    Dimension::Fixed(extent) if at > 0 => (*extent).into(),
                    _ => 1.into(),
                };
                let shape = Vec::from_iter(dimensions.iter().enumerate().map(extent));
                if past.has_length() {
                    return Ok(graph.add(&origin, &shape, *element, TensorSource::Past));
                }
                (shape, 0.into())
            }
        };
        graph.define(&origin, &shape, *element, body)
    }
}

/// Given the tensors of an adapted model's outputs, leaves it only one, and gives that: the logits of the last token.
pub fn last_logits(model: &mut Model, graph: &mut TensorGraph, results: &[TensorId]) -> Result<TensorId> {
    for (port, &present) in model.outputs.iter().zip(results).skip(1) {
        let past = port.name.replacen(PRESENT, PAST, 1);
        if !matches!(graph[present].source, TensorSource::State { .. }) || graph[present].origin.name != past
        {
            return Err(format!(
                "`{}` is not `{past}` with rows appended, so it cannot be kept in place: export it with a plain cache",
                port.name
            ));
        }
    }
    model.outputs.truncate(1);
    let logits = &graph[results[0]];
    match &logits.extents[..] {
        [batch, tokens, words]
            if batch.is_one()
                && tokens.has_length()
                && !words.has_length()
                && logits.element != ElementType::Bool =>
        {
            Ok(last_row(graph, results[0], 1))
        }
        shape => Err(format!("`{LOGITS}` has the shape {shape:?}, and not [batch, tokens, words]")),
    }
}

/// A tensor's last position along a dimension. The work that gives it is narrowed too, back to the last reduction.
fn last_row(graph: &mut TensorGraph, id: TensorId, dimension: usize) -> TensorId {
    let own = if graph[id].definition().is_some() {
        id
    } else {
        graph.copy(&graph[id].origin.clone(), id, graph[id].dtype)
    };
    let Definition { mut axes, body } = graph[own].definition().expect("it is computed").clone();
    let mut extents = graph[id].extents.clone();
    let last = std::mem::replace(&mut extents[dimension], 1.into()) - 1;
    let mut body = body.at(&axes[dimension..=dimension], std::slice::from_ref(&last));
    if body.largest_reduction().is_none() && own == id {
        body = body.map_reads(|mut read| {
            let is_last =
                |at: &usize| read.indices[*at] == last && graph[read.tensor].extents[*at] == last.clone() + 1;
            let Some(at) = (0..read.indices.len()).find(is_last) else { return Expr::Read(read) };
            read.indices[at] = 0.into();
            Expr::Read(Read { tensor: last_row(graph, read.tensor, at), ..read })
        });
    }
    axes[dimension] = graph.new_variable(&1.into());
    let row = graph.add(
        &graph[id].origin.clone(),
        &extents,
        graph[id].element,
        TensorSource::Computed(Definition { axes, body }),
    );
    graph[row].dtype = graph[id].dtype;
    row
}
