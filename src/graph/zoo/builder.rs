//! Writes an image classifier's graph, layer by layer.

use crate::graph::constant::{Constant, ElementType};
use crate::graph::model::{Attribute, Dimension, Model, Node, Port};

const CLASSES: i64 = 1000;

pub struct ModelBuilder(Model);

/// A tensor of images.
#[derive(Clone)]
pub struct Image {
    name: String,
    pub channels: i64,
}

/// A convolution, which by default has a bias and keeps the image's size.
#[derive(Clone, Copy)]
pub struct Conv {
    filters: i64,
    window: [i64; 2],
    pads: [i64; 2],
    stride: i64,
    groups: i64,
    has_bias: bool,
}

pub fn conv(filters: i64, side: i64) -> Conv {
    Conv::oblong(filters, side, side)
}

impl Conv {
    pub fn oblong(filters: i64, height: i64, width: i64) -> Conv {
        let pads = [height / 2, width / 2];
        Conv { filters, window: [height, width], pads, stride: 1, groups: 1, has_bias: true }
    }

    pub fn stride(self, stride: i64) -> Conv {
        Conv { stride, ..self }
    }

    pub fn pad(self, pad: i64) -> Conv {
        Conv { pads: [pad; 2], ..self }
    }

    pub fn depthwise(self) -> Conv {
        Conv { groups: self.filters, ..self }
    }

    pub fn unbiased(self) -> Conv {
        Conv { has_bias: false, ..self }
    }
}

#[derive(Clone, Copy)]
pub enum Pooling {
    Max,
    /// The last window may hang over the edge.
    MaxRoundingUp,
    Average,
}

impl ModelBuilder {
    /// `layers` takes the input to the classes' scores.
    pub fn classifier(side: i64, layers: impl FnOnce(&mut ModelBuilder, Image) -> Image) -> Model {
        let dimensions =
            [Dimension::Named("batch".into())].into_iter().chain([3, side, side].map(Dimension::Fixed));
        let port =
            |name: &str, dimensions| Port { name: name.into(), element: ElementType::Float, dimensions };
        let mut builder = ModelBuilder(Model {
            opset: 17,
            inputs: vec![port("input", Some(dimensions.collect()))],
            outputs: vec![port("output", None)],
            default_sizes: vec![("batch".into(), 1.into())],
            ..Model::default()
        });
        layers(&mut builder, Image { name: "input".into(), channels: 3 });
        builder.0.nodes.last_mut().expect("there are layers").outputs = vec!["output".into()];
        builder.0
    }

    fn node(
        &mut self,
        operator: &str,
        inputs: &[&str],
        channels: i64,
        attributes: &[(&str, &[i64])],
    ) -> Image {
        let name = format!("{}{}", operator.to_lowercase(), self.0.nodes.len() + 1);
        let attributes = attributes.iter().map(|&(key, list)| (key.into(), Attribute::Integers(list.into())));
        self.0.nodes.push(Node {
            name: name.clone(),
            operator: operator.into(),
            inputs: inputs.iter().map(|&input| input.into()).collect(),
            outputs: vec![name.clone()],
            attributes: attributes.collect(),
        });
        Image { name, channels }
    }

    fn weight(&mut self, shape: &[i64]) -> String {
        let name = format!("weight{}", self.0.missing_weights.len() + 1);
        self.0.missing_weights.insert(name.clone(), shape.into());
        name
    }

    fn constant(&mut self, constant: Constant) -> String {
        let name = format!("constant{}", self.0.constants.len() + 1);
        self.0.constants.insert(name.clone(), constant);
        name
    }

    /// A convolution with no activation.
    pub fn linear(&mut self, x: &Image, conv: Conv) -> Image {
        let Conv { filters, window: [height, width], pads, stride, groups, has_bias } = conv;
        let weight = self.weight(&[filters, x.channels / groups, height, width]);
        let bias = if has_bias { self.weight(&[filters]) } else { String::new() };
        let attributes =
            [("pads", &[pads, pads].concat()[..]), ("strides", &[stride; 2]), ("group", &[groups])];
        self.node("Conv", &[&x.name, &weight, &bias], filters, &attributes)
    }

    /// Each convolution is followed by a ReLU.
    pub fn convs(&mut self, x: &Image, convs: &[Conv]) -> Image {
        convs.iter().fold(x.clone(), |x, &conv| {
            let x = self.linear(&x, conv);
            self.relu(&x)
        })
    }

    pub fn relu(&mut self, x: &Image) -> Image {
        self.node("Relu", &[&x.name], x.channels, &[])
    }

    pub fn relu6(&mut self, x: &Image) -> Image {
        let [least, most] = [0.0, 6.0].map(|bound| self.constant(Constant::floats(&[], [bound])));
        self.node("Clip", &[&x.name, &least, &most], x.channels, &[])
    }

    pub fn norm_and_relu(&mut self, x: &Image) -> Image {
        let [gain, bias, mean, variance] = [(); 4].map(|()| self.weight(&[x.channels]));
        let x = self.node("BatchNormalization", &[&x.name, &gain, &bias, &mean, &variance], x.channels, &[]);
        self.relu(&x)
    }

    pub fn pool(&mut self, x: &Image, pool: Pooling, side: i64, stride: i64, pad: i64) -> Image {
        let (operator, flag) = match pool {
            Pooling::Max => ("MaxPool", ("ceil_mode", &[0][..])),
            Pooling::MaxRoundingUp => ("MaxPool", ("ceil_mode", &[1][..])),
            Pooling::Average => ("AveragePool", ("count_include_pad", &[1][..])),
        };
        let attributes =
            [("kernel_shape", &[side; 2][..]), ("strides", &[stride; 2]), ("pads", &[pad; 4]), flag];
        self.node(operator, &[&x.name], x.channels, &attributes)
    }

    pub fn add(&mut self, a: &Image, b: &Image) -> Image {
        self.node("Add", &[&a.name, &b.name], a.channels, &[])
    }

    pub fn concat(&mut self, parts: &[Image]) -> Image {
        let names: Vec<_> = parts.iter().map(|part| part.name.as_str()).collect();
        self.node("Concat", &names, parts.iter().map(|part| part.channels).sum(), &[("axis", &[1])])
    }

    pub fn half_of_channels(&mut self, x: &Image, which: i64) -> Image {
        let half = x.channels / 2;
        let attributes = [("starts", &[which * half][..]), ("ends", &[(which + 1) * half]), ("axes", &[1])];
        self.node("Slice", &[&x.name], half, &attributes)
    }

    /// Interleaves the two halves of the channels.
    pub fn shuffle(&mut self, x: &Image, side: i64) -> Image {
        let halves = self.node("Reshape", &[&x.name], 0, &[("shape", &[-1, 2, x.channels / 2, side, side])]);
        let pairs = self.node("Transpose", &[&halves.name], 0, &[("perm", &[0, 2, 1, 3, 4])]);
        self.node("Reshape", &[&pairs.name], x.channels, &[("shape", &[-1, x.channels, side, side])])
    }

    /// `side` is the image's height and width.
    pub fn flatten(&mut self, x: &Image, side: i64) -> Image {
        self.node("Flatten", &[&x.name], x.channels * side * side, &[])
    }

    pub fn mean(&mut self, x: &Image) -> Image {
        let x = self.node("GlobalAveragePool", &[&x.name], x.channels, &[]);
        self.flatten(&x, 1)
    }

    /// Dense layers of these widths, each with a ReLU, and then one that gives the scores.
    pub fn scores(&mut self, x: &Image, hidden: &[i64]) -> Image {
        let width = hidden.first().copied().unwrap_or(CLASSES);
        let (weight, bias) = (self.weight(&[width, x.channels]), self.weight(&[width]));
        let x = self.node("Gemm", &[&x.name, &weight, &bias], width, &[("transB", &[1])]);
        let [_, rest @ ..] = hidden else { return x };
        let x = self.relu(&x);
        self.scores(&x, rest)
    }

    pub fn mean_and_scores(&mut self, x: &Image) -> Image {
        let x = self.mean(x);
        self.scores(&x, &[])
    }
}
