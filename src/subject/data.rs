//! The user's own inputs, and the outputs that they expect of them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Kind, Subject};
use crate::workload::{
    Array, BinaryOp, DType, Extent, LENGTHS, Role, Sizes, context, describe_shape, infer_lengths, ranged,
    typical_lengths,
};

/// By the names of their tensors.
pub type Arrays = BTreeMap<String, Array>;

/// What a file says of its array's shape: all of it, or only how many elements it has.
pub enum GivenShape {
    Whole(Vec<i64>),
    Elements(i64),
}

#[derive(Clone, Default)]
pub struct Data {
    /// Those of the ranged sizes that the arrays have.
    pub lengths: Vec<i64>,
    /// A workload's weights are among them. Those that are left out are drawn at random.
    pub inputs: Rc<Arrays>,
    pub expected: Arrays,
}

/// A tensor that the caller of a kernel gives or gets.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    pub name: &'a str,
    pub role: Role,
    pub dtype: DType,
    pub shape: &'a [i64],
    /// Its elements are indices, which are valid from `-n` to `n - 1`.
    pub indexes: Option<i64>,
}

pub struct SharedBuffer {
    pub name: String,
    pub bytes: u64,
    pub is_output: bool,
}

impl Data {
    /// Each file is given with the name of its tensor.
    pub fn read<F>(
        subject: &Subject,
        inputs: &[(String, F)],
        expected: &[(String, F)],
        (shape, decode): (impl Fn(&F) -> Option<GivenShape>, impl Fn(&F, Port) -> Result<Array, String>),
    ) -> Result<Data, String> {
        if matches!(subject.kind(), Kind::Template | Kind::Recording) && inputs.len() + expected.len() > 0 {
            return Err(
                "only a workload or a model takes inputs and expected outputs; a template names its own \
                        in its `buffer` and `expect` lines"
                    .into(),
            );
        }
        let subject = subject.as_exported()?;
        let (sizes, extents) = (subject.sizes(), subject.extents());
        let files = Vec::from_iter(inputs.iter().chain(expected));
        let found = lengths_of(&sizes, extents.iter().map(|(name, own)| (*name, &own[..])), &files, shape)?;
        let mut lengths = Vec::from_iter(
            found.into_iter().zip(typical_lengths(&sizes)).map(|(found, typical)| found.unwrap_or(typical)),
        );
        if context(&sizes).is_some() {
            // They are those of a first run.
            lengths[0] = 0;
        }
        let subject = subject.at(&lengths)?;
        let (given, outputs) = subject.ports();
        let data = Data {
            lengths,
            inputs: read_arrays("input", &given, inputs, &decode)?.into(),
            expected: read_arrays("output", &outputs, expected, &decode)?,
        };
        match given.iter().find(|port| !data.expected.is_empty() && !data.inputs.contains_key(port.name)) {
            Some(Port { name, .. }) => {
                Err(format!("expected outputs need all the inputs that they come from: give `{name}` too"))
            }
            None => Ok(data),
        }
    }
}

/// The lengths that follow from some files, given the extents of the tensors that they are named after.
pub fn lengths_of<'a, F>(
    sizes: &Sizes,
    tensors: impl Iterator<Item = (&'a str, &'a [Extent])>,
    files: &[&(String, F)],
    shape: impl Fn(&F) -> Option<GivenShape>,
) -> Result<Vec<Option<i64>>, String> {
    let mut known = Vec::new();
    for (name, extents) in tensors.filter(|(_, extents)| !extents.is_empty()) {
        match files.iter().find(|(own, _)| own == name).and_then(|(_, file)| shape(file)) {
            Some(GivenShape::Whole(shape)) if shape.len() == extents.len() => {
                known.extend(extents.iter().zip(shape).map(|(extent, value)| (name, extent.clone(), value)))
            }
            Some(GivenShape::Whole(shape)) => {
                return Err(format!(
                    "`{name}` has the shape {shape:?}, but the tensor's is {}",
                    describe_shape(extents, &[])
                ));
            }
            Some(GivenShape::Elements(count)) => {
                let product =
                    extents.iter().cloned().reduce(|a, b| Extent::Op(BinaryOp::Mul, a.into(), b.into()));
                known.extend(product.map(|product| (name, product, count)));
            }
            None => {}
        }
    }
    infer_lengths(sizes, &known)
}

/// `role` is what messages call the ports.
pub fn read_arrays<F>(
    role: &str,
    ports: &[Port],
    files: &[(String, F)],
    decode: impl Fn(&F, Port) -> Result<Array, String>,
) -> Result<Arrays, String> {
    let mut arrays = Arrays::new();
    for (name, file) in files {
        let port = ports.iter().find(|port| port.name == name).ok_or_else(|| {
            let names = Vec::from_iter(ports.iter().map(|port| port.name)).join(", ");
            format!("there is no {role} `{name}`; it has {}", if names.is_empty() { "none" } else { &names })
        })?;
        if arrays.contains_key(name) {
            return Err(format!("`{name}` is given more than once"));
        }
        let array = decode(file, *port)?;
        port.check_indices(&array)?;
        arrays.insert(name.clone(), array);
    }
    Ok(arrays)
}

impl Port<'_> {
    pub fn elements(&self) -> usize {
        self.shape.iter().product::<i64>() as usize
    }

    pub fn bytes(&self) -> u64 {
        self.dtype.bytes_of(self.elements() as i64)
    }

    /// The coordinates of the element at a row-major offset.
    pub fn position(&self, at: usize) -> Vec<usize> {
        let mut stride = self.elements();
        let along = |&extent: &i64| {
            stride /= extent as usize;
            at / stride % extent as usize
        };
        self.shape.iter().map(along).collect()
    }

    fn check_indices(&self, array: &Array) -> Result<(), String> {
        let Some(extent) = self.indexes.map(|extent| extent as f64) else { return Ok(()) };
        let Some(at) = (0..array.len()).find(|&at| !(-extent..extent).contains(&array.get(at))) else {
            return Ok(());
        };
        let (name, index, position, last) = (self.name, array.get(at), self.position(at), extent - 1.0);
        Err(format!(
            "the input `{name}` has the index {index} at {position:?}, and its indices must be from -{extent} to {last}"
        ))
    }
}

impl Subject {
    /// The inputs, weights and outputs of a workload or a network, in declaration order.
    fn tensors(&self) -> impl Iterator<Item = Port<'_>> {
        let all = match self {
            Subject::Workload(workload) => Vec::from_iter(workload.tensors.iter().map(|tensor| Port {
                name: &tensor.name,
                role: tensor.role,
                dtype: tensor.dtype,
                shape: &tensor.shape,
                indexes: None,
            })),
            Subject::Network(network) => Vec::from_iter(network.plan.tensors.iter().map(Port::from)),
            Subject::Template(_) | Subject::Recording(_) => Vec::new(),
        };
        all.into_iter().filter(|port| port.role != Role::Temporary)
    }

    /// The name of each input, weight and output in declaration order, with its extents if some are ranged.
    pub fn extents(&self) -> Vec<(&str, Vec<Extent>)> {
        match self {
            Subject::Workload(workload) => {
                let tensors = workload.tensors.iter().filter(|tensor| tensor.role != Role::Temporary);
                tensors.map(|own| (&*own.name, Extent::of_shape(&own.extents, &workload.sizes))).collect()
            }
            Subject::Network(network) => {
                let tensors = network.plan.tensors.iter().filter(|tensor| tensor.role != Role::Temporary);
                tensors.map(|own| (&*own.name, own.extents.clone())).collect()
            }
            Subject::Template(_) | Subject::Recording(_) => Vec::new(),
        }
    }

    /// As the caller of its export sees it, for whom state is neither an input nor an output.
    pub fn as_exported(&self) -> Result<Subject, String> {
        let network = match self {
            Subject::Workload(workload) if context(&workload.sizes).is_some() => {
                self.network().map_err(|error| error.0)?
            }
            _ => None,
        };
        Ok(network.map_or(self.clone(), Subject::Network))
    }

    /// What a caller gives, which for a network is no weight, and the outputs. Both are in declaration order.
    pub fn ports(&self) -> (Vec<Port<'_>>, Vec<Port<'_>>) {
        let has_weights = matches!(self, Subject::Network(network) if !network.plan.is_workload);
        let is_callers =
            |port: &Port| port.role != Role::State && !(port.role == Role::Weight && has_weights);
        self.tensors().filter(is_callers).partition(|port| port.role != Role::Output)
    }

    /// The buffers that all of its kernels share. A program's buffers begin with these.
    pub fn shared_buffers(&self) -> Vec<SharedBuffer> {
        let shared =
            |(name, bytes, is_output): (&str, _, _)| SharedBuffer { name: name.into(), bytes, is_output };
        match self {
            Subject::Template(template) => template.domain.shared_buffers().map(shared).collect(),
            _ => {
                let tensors = self.tensors().map(|port| (port.name, port.bytes(), port.role == Role::Output));
                let count = ranged(&self.sizes()).count() as i64;
                tensors
                    .chain((count > 0).then(|| (LENGTHS, DType::I32.bytes_of(count), false)))
                    .map(shared)
                    .collect()
            }
        }
    }
}

impl<'a> From<&'a crate::graph::PlanTensor> for Port<'a> {
    fn from(tensor: &'a crate::graph::PlanTensor) -> Port<'a> {
        let (name, shape) = (&tensor.name, &tensor.shape);
        Port { name, role: tensor.role, dtype: tensor.dtype, shape, indexes: tensor.indexes }
    }
}
