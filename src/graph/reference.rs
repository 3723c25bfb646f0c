//! A model evaluated on the host, one operator at a time, with no fusion, layout or kernel.

use rustc_hash::FxHashMap;

use super::constant::{Constant, ElementType};
use super::model::{Model, Port};
use super::tensor::Origin;
use super::tensor_graph::TensorGraph;
use super::{Result, operators};
use crate::workload::{Array, Size, narrowed};

/// What a network's program is compared with.
pub struct Reference {
    pub(super) model: Model,
    pub(super) sizes: Vec<(String, Size)>,
}

impl Reference {
    /// Whether it rounds floats to integers anywhere.
    pub fn rounds(&self) -> bool {
        self.model.nodes.iter().any(|node| operators::rounded_input(node).is_some())
    }

    /// Inputs and outputs are in the model's order, and `lengths` are those of its ranged sizes. An error says what is wrong
    /// with the inputs, such as an index out of range. A decoder must have no past, and gives the logits of every token.
    pub fn evaluate(&self, inputs: &[Array], lengths: &[i64]) -> Result<Vec<Array>> {
        self.evaluate_moved(inputs, lengths, None)
    }

    /// `moved` changes the floats that decide how activations are rounded to integers, as another order of operations might.
    pub fn evaluate_moved(
        &self,
        inputs: &[Array],
        lengths: &[i64],
        moved: Option<&dyn Fn(f64) -> f64>,
    ) -> Result<Vec<Array>> {
        let Model { constants, nodes, opset, .. } = &self.model;
        // With the model's type, since a computed half is kept as a float.
        let mut known: FxHashMap<&str, (Constant, ElementType)> = constants
            .iter()
            .map(|(name, constant)| (name.as_str(), (constant.clone(), constant.element)))
            .collect();
        for (port, array) in self.model.inputs.iter().zip(inputs) {
            let shape = port.shape(&narrowed(&self.sizes, lengths)).expect("the model was imported");
            let shape = Vec::from_iter(shape.iter().map(|extent| extent.offset()));
            let values = (0..array.len()).map(|at| array.get(at));
            known.insert(&port.name, (Constant::new(&shape, port.element, values), port.element));
        }
        for input in &self.model.derived {
            let graph = &mut TensorGraph::folding_all();
            let id = input.define(graph, &[0, 1].map(|at| lengths[at].into()))?;
            known.insert(
                &input.port.name,
                (graph[id].constant().expect("all is folded").clone(), input.port.element),
            );
        }
        let mut uses = self.model.uses();
        for node in nodes {
            let mut graph = TensorGraph::folding_all();
            let is_computed = node.inputs.first().is_some_and(|first| !constants.contains_key(first));
            let rounded = moved.zip(operators::rounded_input(node).filter(|_| is_computed));
            let mut operand = |name: &String| {
                let (mut constant, element) = known.get(name.as_str())?.clone();
                if let Some((moved, _)) = rounded.filter(|(_, rounded)| rounded == name) {
                    constant = Constant::floats(&constant.shape, constant.values().into_iter().map(moved));
                }
                Some(graph.constant_as(&Origin::given(name), constant, element))
            };
            let operands = node.inputs.iter().map(&mut operand).collect();
            let results = operators::apply(&mut graph, node, operands, *opset, &FxHashMap::default())?;
            for (name, id) in node.outputs.iter().zip(results).filter(|(name, _)| uses.contains_key(*name)) {
                known.insert(name, (graph[id].constant().expect("all is folded").clone(), graph[id].element));
            }
            for name in node.given_inputs() {
                let left = uses.get_mut(name).expect("it is used here");
                *left -= 1;
                if *left == 0 {
                    known.remove(name);
                }
            }
        }
        let output = |Port { name, element, .. }: &Port| {
            let constant =
                known[name.as_str()].0.exported().map_err(|cause| format!("the output `{name}` {cause}"))?;
            Ok(Array::from_values(element.dtype(), (0..constant.len()).map(|at| constant.float(at))))
        };
        self.model.outputs.iter().map(output).collect()
    }
}
