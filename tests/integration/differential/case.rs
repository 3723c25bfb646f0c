//! A case as the generator wrote it, and the comparison with its expected outputs.

use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use stormdrop::graph::Network;
use stormdrop::measure::Run;
use stormdrop::npy;
use stormdrop::workload::{Array, Role};

/// A tensor of no more elements than this is shown whole.
const SHOWN: usize = 8;

#[derive(Deserialize)]
pub struct Case {
    pub operators: Vec<String>,
    /// The nodes, for people.
    text: String,
    inputs: Vec<Tensor>,
    constants: Vec<Tensor>,
    outputs: Vec<Tensor>,
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Deserialize)]
struct Tensor {
    name: String,
    dtype: String,
    shape: Vec<usize>,
}

impl Case {
    pub fn read(folder: &Path) -> Case {
        let case = serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
        Case { folder: folder.into(), ..case }
    }

    /// In the types that the network holds them in.
    pub fn run_of(&self, network: &Network, lengths: Vec<i64>) -> Run {
        let inputs = network.plan.tensors.iter().filter(|tensor| tensor.role == Role::Input);
        let inputs = inputs
            .map(|input| Array::from_values(input.dtype, self.values(&input.name).into_iter()))
            .collect();
        let fixed = network.narrowed(&lengths).unwrap();
        let outputs = fixed.plan.tensors.iter().filter(|tensor| tensor.role == Role::Output);
        Run {
            output_elements: outputs.map(|output| output.shape.iter().product::<i64>() as usize).collect(),
            lengths,
            inputs,
        }
    }

    pub fn elements(&self) -> usize {
        self.outputs.iter().map(Tensor::elements).sum()
    }

    pub fn stable_elements(&self, device: &str) -> usize {
        let tolerances = self.outputs.iter().flat_map(|output| self.tolerances(output, device));
        tolerances.filter(|tolerance| tolerance.is_finite()).count()
    }

    /// Describes the first wrong element.
    pub fn compare(&self, found: &[Array], device: &str) -> Result<(), String> {
        let lengths = Vec::from_iter(found.iter().map(Array::len));
        if self.outputs.iter().map(Tensor::elements).ne(lengths.iter().copied()) {
            return Err(format!("its outputs have {lengths:?} elements"));
        }
        for (output, found) in self.outputs.iter().zip(found) {
            let (expected, tolerances) = (self.values(&output.name), self.tolerances(output, device));
            let is_wrong = |&at: &usize| !agree(found.get(at), expected[at], tolerances[at]);
            let wrong = Vec::from_iter((0..found.len()).filter(is_wrong));
            if let Some(&at) = wrong.first() {
                let (name, index, count) = (&output.name, output.index(at), wrong.len());
                let (found, expected) = (output.show(found.get(at)), output.show(expected[at]));
                return Err(format!(
                    "{name}{index:?} is {found}, not {expected} ± {:.1e} ({count} wrong){}",
                    tolerances[at],
                    self.operands_at(&index, &output.shape)
                ));
            }
        }
        Ok(())
    }

    /// The element of each input and constant that broadcasts to this one.
    fn operands_at(&self, index: &[usize], shape: &[usize]) -> String {
        let element = |leaf: &Tensor| {
            let skipped = shape.len().checked_sub(leaf.shape.len())?;
            let mut axes = leaf.shape.iter().zip(&shape[skipped..]).zip(&index[skipped..]);
            let at = axes.try_fold(0, |at, ((&own, &extent), place)| {
                (own == 1 || own == extent).then(|| at * own + place % own)
            })?;
            Some(format!(", {} = {}", leaf.name, leaf.show(self.values(&leaf.name)[at])))
        };
        self.inputs.iter().chain(&self.constants).filter_map(element).collect()
    }

    /// An element that is left out has an infinite one.
    fn tolerances(&self, output: &Tensor, device: &str) -> Vec<f64> {
        self.values(&format!("{}.{device}", output.name))
    }

    fn values(&self, name: &str) -> Vec<f64> {
        npy::values(&fs::read(self.folder.join(format!("{name}.npy"))).unwrap()).unwrap().values
    }
}

fn agree(found: f64, expected: f64, tolerance: f64) -> bool {
    tolerance.is_infinite()
        || found == expected
        || found.is_nan() && expected.is_nan()
        || (found - expected).abs() <= tolerance
}

impl Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.text.replace('\n', "\n  "))?;
        for (role, tensors) in
            [("input", &self.inputs), ("constant", &self.constants), ("output", &self.outputs)]
        {
            for tensor @ Tensor { name, dtype, shape } in tensors {
                let values =
                    Vec::from_iter(self.values(name).iter().take(SHOWN).map(|&value| tensor.show(value)));
                let more = if tensor.elements() > SHOWN { " …" } else { "" };
                write!(out, "\n  {role} {name}: {dtype}{shape:?} = {}{more}", values.join(" "))?;
            }
        }
        Ok(())
    }
}

impl Tensor {
    fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    fn index(&self, at: usize) -> Vec<usize> {
        let place = |axis: usize| at / self.shape[axis + 1..].iter().product::<usize>() % self.shape[axis];
        (0..self.shape.len()).map(place).collect()
    }

    fn show(&self, value: f64) -> String {
        if self.dtype.starts_with("float") { format!("{:?}", value as f32) } else { value.to_string() }
    }
}
