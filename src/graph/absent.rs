//! Random weights for a graph that came without its own. They keep each layer's output near unit
//! scale, so that the network's output still depends on its input.

use std::f64::consts::TAU;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;

use super::Result;
use super::constant::{Constant, Element};
use super::model::{Attribute, Model, Node, elements};

/// A small file must not be able to ask for all the memory.
const MOST_ELEMENTS: i64 = 1 << if cfg!(target_arch = "wasm32") { 28 } else { 30 };
/// The standard deviation of a bias, and of a gain around one.
const SLIGHT: f64 = 0.05;

/// An estimate of how a tensor's values lie.
#[derive(Clone, Copy)]
struct Spread {
    mean: f64,
    variance: f64,
}

const UNIT: Spread = Spread { mean: 0.0, variance: 1.0 };

impl Spread {
    fn mean_square(self) -> f64 {
        self.mean * self.mean + self.variance
    }

    /// As if they were normal.
    fn rectified(self) -> Spread {
        let (Spread { mean, variance }, square) = (self, self.mean_square());
        let kept = 0.5 + 0.5 * libm::erf(mean / (2.0 * variance).sqrt());
        let edge = (variance / TAU).sqrt() * libm::exp(-0.5 * mean * mean / variance);
        let after = mean * kept + edge;
        Spread { mean: after, variance: square * kept + mean * edge - after * after }
    }
}

/// The model's nodes are sorted.
pub fn fill(model: &mut Model) -> Result<()> {
    let mut absent = std::mem::take(&mut model.absent);
    if absent.values().map(|shape| elements(shape)).sum::<i64>() > MOST_ELEMENTS {
        return Err(format!(
            "its weights are absent, and the limit on random ones is {MOST_ELEMENTS} in all"
        ));
    }
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let (mut spreads, mut originals) = (FxHashMap::default(), FxHashMap::default());
    let mut draw = |name: &str, shape: Vec<i64>, (mean, deviation)| {
        let bytes = uniform(elements(&shape), mean, deviation, &mut rng).into();
        model.constants.insert(name.into(), Constant { shape, element: Element::Float, bytes });
    };
    for node in &model.nodes {
        let spread = |name: &str| spreads.get(name).copied();
        let first = node.given_inputs().find_map(spread).unwrap_or(UNIT);
        for (position, name) in node.inputs.iter().enumerate() {
            let name = originals.get(name).copied().unwrap_or(name);
            if let ("Identity", [output]) = (node.operator.as_str(), &node.outputs[..]) {
                originals.insert(output, name);
            } else if let Some(shape) = absent.remove(name) {
                let moments = moments(node, position, &shape, first.mean_square());
                draw(name, shape, moments);
            }
        }
        let after = spread_after(node, first, node.given_inputs().filter_map(spread).collect());
        spreads.extend(node.outputs.iter().map(|name| (name.as_str(), after)));
    }
    absent.into_iter().for_each(|(name, shape)| draw(&name, shape, (0.0, SLIGHT)));
    Ok(())
}

/// The bytes of f32s with this mean and standard deviation.
pub fn uniform(count: i64, mean: f64, deviation: f64, rng: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    let (middle, width) = (mean as f32, (deviation * 12f64.sqrt()) as f32);
    let values = (0..count).map(|_| (middle + width * (rng.random::<f32>() - 0.5)).to_le_bytes());
    values.collect::<Vec<_>>().into_flattened()
}

/// The mean and standard deviation that suit an operand, where the node's input has this mean square.
fn moments(node: &Node, position: usize, shape: &[i64], power: f64) -> (f64, f64) {
    let is_transposed =
        matches!(node.attributes.get("transB"), Some(Attribute::Integers(flag)) if flag == &[1]);
    let terms = match (node.operator.as_str(), position, shape) {
        ("Conv", 1, [_, inner @ ..]) => elements(inner),
        ("ConvTranspose", 1, [channels, _, window @ ..]) => channels * elements(window),
        ("Gemm", 1, [_, inner]) if is_transposed => *inner,
        ("Gemm" | "MatMul", 1, [.., inner, _]) | ("Gemm" | "MatMul", 0, [.., inner]) => *inner,
        ("Gather", ..) => return (0.0, 1.0),
        ("Mul" | "Div", ..) | ("BatchNormalization", 4, _) => return (1.0, SLIGHT),
        (operator, 1, _) if operator.ends_with("Normalization") => return (1.0, SLIGHT),
        _ => return (0.0, SLIGHT),
    };
    (0.0, (terms as f64 * power).recip().sqrt())
}

fn spread_after(node: &Node, first: Spread, all: Vec<Spread>) -> Spread {
    let sum = |part: fn(&Spread) -> f64| all.iter().map(part).sum::<f64>();
    let (mean, variance, count) = (sum(|each| each.mean), sum(|each| each.variance), all.len() as f64);
    match node.operator.as_str() {
        "Conv" | "ConvTranspose" | "Gemm" | "MatMul" | "Gather" | "LayerNormalization" => UNIT,
        "Relu" | "Clip" | "LeakyRelu" | "PRelu" | "HardSwish" | "Gelu" => first.rectified(),
        "Add" | "Sum" if count > 0.0 => Spread { mean, variance },
        "Concat" if count > 0.0 => Spread { mean: mean / count, variance: variance / count },
        "MaxPool" => Spread { mean: first.mean + 0.5 * first.variance.sqrt(), ..first },
        _ => first,
    }
}
