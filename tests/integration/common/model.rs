//! Writes small ONNX models, and computes imported ones with the reference interpreter.

use prost::Message;
use rand::SeedableRng;
use stormdrop::graph::onnx::{self, proto};
use stormdrop::graph::{self, Imported, Operand, PlanTensor};
use stormdrop::space::Rng;
use stormdrop::workload::{Array, DType, Interpreter, Role};

#[derive(Clone, Default)]
pub struct Graph(pub proto::GraphProto);

pub type Attributes<'a> = &'a [(&'a str, &'a [i64])];

impl Graph {
    /// An extent of -1 is the dynamic dimension `batch`.
    pub fn input(mut self, name: &str, shape: &[i64]) -> Graph {
        self.0.inputs.push(port(name, Some(shape)));
        self
    }

    pub fn output(mut self, name: &str) -> Graph {
        self.0.outputs.push(port(name, None));
        self
    }

    /// Random, and of a size that keeps a product's values near one.
    pub fn weight(mut self, name: &str, shape: &[i64]) -> Graph {
        let (mean, terms) = if shape.len() == 1 { (1.0, 25) } else { (0.0, shape[1..].iter().product()) };
        let rng = &mut Rng::seed_from_u64(self.0.initializers.len() as u64);
        let raw = graph::uniform(shape.iter().product(), mean, (terms as f64).powf(-0.5), rng).into();
        let (name, shape) = (name.into(), shape.into());
        self.0.initializers.push(proto::TensorProto { name, shape, element: 1, raw, ..Default::default() });
        self
    }

    pub fn integers(mut self, name: &str, values: &[i64]) -> Graph {
        let (name, shape, longs) = (name.into(), vec![values.len() as i64], values.into());
        self.0.initializers.push(proto::TensorProto { name, shape, element: 7, longs, ..Default::default() });
        self
    }

    pub fn bytes(mut self, name: &str, shape: &[i64], values: &[u8]) -> Graph {
        let (name, shape, raw) = (name.into(), shape.into(), values.to_vec().into());
        self.0.initializers.push(proto::TensorProto { name, shape, element: 2, raw, ..Default::default() });
        self
    }

    pub fn floats(mut self, name: &str, shape: &[i64], values: &[f32]) -> Graph {
        let (name, shape, floats) = (name.into(), shape.into(), values.into());
        self.0.initializers.push(proto::TensorProto {
            name,
            shape,
            element: 1,
            floats,
            ..Default::default()
        });
        self
    }

    /// Gives an input or an output another of ONNX's types than float.
    pub fn typed(mut self, name: &str, element: i32) -> Graph {
        for port in self.0.inputs.iter_mut().chain(&mut self.0.outputs).filter(|port| port.name == name) {
            port.kind.as_mut().unwrap().tensor.as_mut().unwrap().element = element;
        }
        self
    }

    /// As in `y = Conv x w`.
    pub fn node(mut self, line: &str, attributes: Attributes) -> Graph {
        let [output, "=", operator, ref inputs @ ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let attribute = |&(name, values): &(&str, &[i64])| proto::AttributeProto {
            name: name.into(),
            integers: values.into(),
            kind: 7,
            ..Default::default()
        };
        self.0.nodes.push(proto::NodeProto {
            inputs: inputs.iter().map(|&input| input.into()).collect(),
            outputs: vec![output.into()],
            operator: operator.into(),
            attributes: attributes.iter().map(attribute).collect(),
            ..Default::default()
        });
        self
    }

    /// Moves every float weight out of the model, and gives the file that has them.
    pub fn externalise(&mut self, location: &str) -> Vec<u8> {
        let mut file = Vec::new();
        for tensor in self.0.initializers.iter_mut().filter(|tensor| tensor.element == 1) {
            let entries = [("location", location.into()), ("offset", file.len().to_string())];
            tensor.external = entries.map(|(key, value)| proto::EntryProto { key: key.into(), value }).into();
            tensor.is_external = true;
            file.extend(std::mem::take(&mut tensor.raw));
        }
        file
    }

    pub fn file(&self) -> Vec<u8> {
        let opsets = vec![proto::Opset { domain: String::new(), version: 17 }];
        proto::ModelProto { graph: Some(self.0.clone()), opsets }.encode_to_vec()
    }

    pub fn imported(&self) -> Imported {
        import(self.file()).unwrap()
    }
}

pub fn port(name: &str, shape: Option<&[i64]>) -> proto::ValueInfoProto {
    let dimension = |&extent: &i64| match extent {
        -1 => proto::DimensionProto { extent: None, name: "batch".into() },
        _ => proto::DimensionProto { extent: Some(extent), name: String::new() },
    };
    let shape =
        shape.map(|shape| proto::TensorShapeProto { dimensions: shape.iter().map(dimension).collect() });
    let tensor = Some(proto::TensorType { element: 1, shape });
    proto::ValueInfoProto { name: name.into(), kind: Some(proto::TypeProto { tensor }) }
}

/// With no external files.
pub fn import(file: Vec<u8>) -> Result<Imported, String> {
    graph::import(onnx::read(file.into(), &mut |_| Ok(None))?, &[])
}

/// Has a batch norm, two layers of one task, a residual, a concatenation and a softmax.
pub fn classifier() -> Graph {
    let padded: Attributes = &[("pads", &[1; 4])];
    let graph = Graph::default().input("image", &[1, 3, 10, 9]).weight("stem", &[8, 3, 3, 3]);
    ["gain", "bias", "mean", "variance"]
        .into_iter()
        .fold(graph, |graph, name| graph.weight(name, &[8]))
        .node("a = Conv image stem", padded)
        .node("b = BatchNormalization a gain bias mean variance", &[])
        .node("c = Relu b", &[])
        .weight("first", &[8, 1, 3, 3])
        .node("d = Conv c first", &[("pads", &[1; 4]), ("group", &[8])])
        .weight("second", &[8, 1, 3, 3])
        .node("e = Conv d second", &[("pads", &[1; 4]), ("group", &[8])])
        .weight("wide", &[8, 8, 3, 3])
        .node("f = Conv e wide", padded)
        .node("g = Add f c", &[])
        .node("h = HardSwish g", &[])
        .weight("narrow", &[4, 8, 1, 1])
        .node("i = Conv c narrow", &[])
        .node("j = Concat h i", &[("axis", &[1])])
        .node("k = MaxPool j", &[("kernel_shape", &[3, 3]), ("strides", &[3, 3])])
        .node("l = Flatten k", &[])
        .weight("dense", &[7, 108])
        .node("m = Gemm l dense", &[("transB", &[1])])
        .node("scores = Softmax m", &[])
        .output("scores")
}

pub fn random_inputs(Imported { network, .. }: &Imported, seed: u64) -> Vec<Array> {
    let rng = &mut Rng::seed_from_u64(seed);
    let inputs = network.plan.tensors.iter().filter(|tensor| tensor.role == Role::Input);
    let draw = |input: &PlanTensor| graph::uniform(input.shape.iter().product(), 0.0, 1.0, rng);
    inputs.map(draw).map(|bytes| Array::from_bytes(DType::F32, &bytes)).collect()
}

/// The values of each output.
pub fn evaluate(Imported { network, weights, .. }: &Imported, inputs: &[Array]) -> Vec<Vec<f64>> {
    let (mut inputs, mut weights, tensors) = (inputs.iter(), weights.iter(), &network.plan.tensors);
    let first_values = |tensor: &PlanTensor| match tensor.role {
        Role::Input => values(inputs.next().unwrap()),
        Role::Weight => values(&Array::from_bytes(tensor.dtype, &weights.next().unwrap().bytes())),
        _ => vec![f64::NAN; tensor.shape.iter().product::<i64>() as usize],
    };
    let mut memory: Vec<_> = tensors.iter().map(first_values).collect();
    let places = |Operand { tensor, window }: Operand| {
        let all = 0..tensors[tensor].shape.iter().product::<i64>();
        let is_inside = move |at: &i64| {
            window.is_none_or(|window| {
                (window.offset..window.offset + window.run).contains(&(at % window.pitch))
            })
        };
        all.filter(is_inside).map(|at| at as usize)
    };
    for layer in &network.plan.layers {
        let (&result, operands) = layer.operands.split_last().unwrap();
        let read = |&operand: &Operand| {
            let whole = &memory[operand.tensor];
            Array::from_values(tensors[operand.tensor].dtype, places(operand).map(|at| whole[at]))
        };
        let operands: Vec<_> = operands.iter().map(read).collect();
        let computed = Interpreter::new(&network.workloads[layer.task], &operands).outputs().remove(0);
        places(result).zip(values(&computed)).for_each(|(at, value)| memory[result.tensor][at] = value);
    }
    memory
        .into_iter()
        .zip(tensors)
        .filter(|(_, tensor)| tensor.role == Role::Output)
        .map(|both| both.0)
        .collect()
}

pub fn values(array: &Array) -> Vec<f64> {
    (0..array.len()).map(|at| array.get(at)).collect()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], context: &str) {
    assert_within(1e-4, found, expected, context);
}

/// The tolerance is of the expected values' scale.
#[track_caller]
pub fn assert_within(tolerance: f64, found: &[f64], expected: &[f64], context: &str) {
    assert_eq!(found.len(), expected.len(), "{context}");
    let scale =
        expected.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        let is_same = found == expected || (found.is_nan() && expected.is_nan());
        assert!(
            is_same || (found - expected).abs() <= tolerance * scale,
            "{context}[{at}]: {found}, not {expected}"
        );
    }
}
