//! A network as its file or its builder describes it: operators, joined by the names of tensors.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::Result;
use super::constant::{Constant, ElementType};
use super::decoder::DerivedInput;
use crate::workload::{Extent, Index, Size, Sizes, limits, ranged};

#[derive(Clone, Default)]
pub struct Model {
    pub opset: i64,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub nodes: Vec<Node>,
    pub constants: FxHashMap<String, Constant>,
    /// The shapes of the weights whose values were not supplied.
    pub missing_weights: BTreeMap<String, Vec<i64>>,
    /// The sizes of those named dimensions that need not be given.
    pub default_sizes: Vec<(String, Size)>,
    /// If it is to be imported as a decoder, the most tokens that its cache holds.
    pub context: Option<i64>,
    pub derived: Vec<DerivedInput>,
}

#[derive(Clone)]
pub struct Port {
    pub name: String,
    pub element: ElementType,
    /// An output need not declare them.
    pub dimensions: Option<Vec<Dimension>>,
}

#[derive(Clone)]
pub enum Dimension {
    Fixed(i64),
    Named(String),
}

#[derive(Clone, Default)]
pub struct Node {
    pub name: String,
    pub operator: String,
    /// An empty name leaves out an optional tensor. What its branches capture comes last.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: BTreeMap<String, Attribute>,
}

#[derive(Clone)]
pub enum Attribute {
    Integers(Vec<i64>),
    Floats(Vec<f32>),
    Text(String),
    Tensor(Constant),
    Graph(Branch),
}

/// A graph within a node. Its nodes are in order, and may read the tensors around it by name.
#[derive(Clone)]
pub struct Branch {
    pub nodes: Vec<Node>,
    pub constants: FxHashMap<String, Constant>,
    pub outputs: Vec<String>,
}

impl Branch {
    /// The tensors that it takes from around it.
    pub fn captured(&self) -> impl Iterator<Item = &str> {
        let own = BTreeSet::from_iter(
            self.nodes.iter().flat_map(|node| &node.outputs).chain(self.constants.keys()).map(String::as_str),
        );
        let read =
            self.nodes.iter().flat_map(Node::given_inputs).chain(self.outputs.iter().map(String::as_str));
        read.filter(move |name| !own.contains(name))
    }
}

impl Node {
    pub fn float(&self, attribute: &str) -> Option<f32> {
        let Attribute::Floats(values) = self.attributes.get(attribute)? else { return None };
        values.first().copied()
    }

    /// How messages name it.
    pub fn label(&self) -> String {
        format!("{} `{}`", self.operator, self.name)
    }

    pub fn given_inputs(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().map(String::as_str).filter(|name| !name.is_empty())
    }
}

impl Model {
    /// Keeps the nodes that the outputs need, each after those that it reads, and otherwise in their order.
    pub fn sort(&mut self) -> Result<()> {
        let producers = self.producers()?;
        let sources = |names: &mut dyn Iterator<Item = &str>, reader: &dyn Fn() -> String| {
            let source = |name| {
                let unknown =
                    || format!("{} reads `{name}`, which nothing defines: export the model again", reader());
                producers.get(name).copied().ok_or_else(unknown).transpose()
            };
            names.filter_map(source).collect::<Result<BTreeSet<_>>>()
        };
        let outputs = &mut self.outputs.iter().map(|output| output.name.as_str());
        let mut pending = Vec::from_iter(sources(outputs, &|| "the graph's output".into())?);
        let (mut reads, mut readers) = (BTreeMap::new(), vec![Vec::new(); self.nodes.len()]);
        while let Some(at) = pending.pop() {
            if let std::collections::btree_map::Entry::Vacant(entry) = reads.entry(at) {
                let node = &self.nodes[at];
                let found = entry.insert(sources(&mut node.given_inputs(), &|| node.label())?);
                found.iter().for_each(|&source| readers[source].push(at));
                pending.extend(&*found);
            }
        }

        let mut ready =
            BTreeSet::from_iter(reads.extract_if(.., |_, unmet| unmet.is_empty()).map(|(at, _)| at));
        let mut order = Vec::new();
        while let Some(at) = ready.pop_first() {
            order.push(at);
            for reader in &readers[at] {
                if reads.get_mut(reader).is_some_and(|unmet| unmet.remove(&at) && unmet.is_empty()) {
                    reads.remove(reader);
                    ready.insert(*reader);
                }
            }
        }
        if let Some(&stuck) = reads.keys().next() {
            // Every stuck node waits for another, so a walk this long ends on the cycle itself.
            let within = (0..reads.len()).fold(stuck, |at, _| *reads[&at].first().expect("it waits"));
            return Err(format!(
                "the graph has a cycle: {} depends on itself; export the model again",
                self.nodes[within].label()
            ));
        }
        self.nodes = order.into_iter().map(|at| std::mem::take(&mut self.nodes[at])).collect();
        Ok(())
    }

    /// The node that makes each tensor, or none for an input or a weight.
    fn producers(&self) -> Result<FxHashMap<&str, Option<usize>>> {
        let inputs =
            self.inputs.iter().chain(self.derived.iter().map(|input| &input.port)).map(|input| &input.name);
        let given =
            inputs.chain(self.constants.keys()).chain(self.missing_weights.keys()).map(|name| (name, None));
        let made = self.nodes.iter().enumerate();
        let made = made.flat_map(|(at, node)| node.outputs.iter().map(move |name| (name, Some(at))));
        let mut producers = FxHashMap::default();
        for (name, producer) in given.chain(made).filter(|(name, _)| !name.is_empty()) {
            if producers.insert(name.as_str(), producer).is_some() {
                return Err(format!("the tensor `{name}` is defined twice: export the model again"));
            }
        }
        Ok(producers)
    }

    /// How often each tensor is read, by nodes and as an output.
    pub fn uses(&self) -> FxHashMap<String, usize> {
        let outputs = self.outputs.iter().map(|output| output.name.as_str());
        let mut uses = FxHashMap::default();
        for name in self.nodes.iter().flat_map(Node::given_inputs).chain(outputs) {
            *uses.entry(name.into()).or_default() += 1;
        }
        uses
    }

    /// The names of the inputs' dynamic dimensions, in order.
    pub fn dynamic_dimensions(&self) -> Vec<&str> {
        let dimensions = self.inputs.iter().flat_map(|input| input.dimensions.iter().flatten());
        let names = dimensions.filter_map(|dimension| match dimension {
            Dimension::Named(name) => Some(name.as_str()),
            Dimension::Fixed(_) => None,
        });
        indexmap::IndexSet::<_>::from_iter(names).into_iter().collect()
    }

    /// The size of each dynamic dimension.
    pub fn sizes(&self, given: &Sizes) -> Result<Vec<(String, Size)>> {
        let names = self.dynamic_dimensions();
        for (name, size) in given {
            if !names.contains(&name.as_str()) {
                let known = if names.is_empty() { "none".into() } else { names.join(", ") };
                return Err(format!("there is no dynamic dimension `{name}` to fix: the model has {known}"));
            }
            size.check(name)?;
            if size.ends()[0] < 1 {
                return Err(format!("the dimension `{name}` must be at least 1, not {size}"));
            }
        }
        if ranged(given).count() > limits::RANGED_SIZES {
            return Err(format!("at most {} dimensions can be ranges: fix the others", limits::RANGED_SIZES));
        }
        let size = |name: &&str| {
            let (name, size) = self.default_sizes.iter().chain(given).rfind(|(known, _)| known == name)?;
            Some((name.clone(), Size::between(size.ends()[0], size.ends()[1])))
        };
        match names.iter().filter(|name| size(name).is_none()).collect::<Vec<_>>()[..] {
            [] => Ok(names.iter().filter_map(size).collect()),
            _ if self.is_decoder() && given.is_empty() => {
                Err("the model is a decoder: give the most tokens that its cache should hold, as in --context 2048".into())
            }
            ref unfixed => Err(format!(
                "the model has dynamic dimensions that are not fixed: give their sizes, as in{}. A size may be a range, such as 1..=512",
                String::from_iter(unfixed.iter().map(|name| format!(" --size {name}=1")))
            )),
        }
    }
}

impl Port {
    /// `None` if it is undeclared, or rests on a name that has no size.
    pub fn shape(&self, sizes: &Sizes) -> Option<Vec<Index>> {
        let extent = |dimension: &Dimension| match dimension {
            Dimension::Fixed(extent) => Some((*extent).into()),
            Dimension::Named(name) => Extent::Size(name.clone()).index(sizes),
        };
        self.dimensions.as_ref()?.iter().map(extent).collect()
    }
}
