//! A small decoder, with the logits that ONNX Runtime gives. `tests/differential/generator/decoders.py` writes these.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use stormdrop::graph::{self, Imported, Model, onnx};

#[derive(Deserialize)]
pub struct Decoder {
    pub label: String,
    pub context: i64,
    pub layers: usize,
    /// In turn, on one cache. Together they fill the context.
    pub runs: Vec<Piece>,
    /// Of the largest logit.
    tolerance: f64,
    #[serde(skip)]
    pub model: PathBuf,
}

#[derive(Deserialize)]
pub struct Piece {
    pub tokens: Vec<i32>,
    pub logits: Vec<f64>,
}

impl Decoder {
    pub fn read(folder: &Path) -> Decoder {
        let case = serde_json::from_slice(&std::fs::read(folder.join("case.json")).unwrap()).unwrap();
        Decoder { model: folder.join("model.onnx"), ..case }
    }

    /// That of seed 54, for the tests that have no Python.
    pub fn stored() -> Decoder {
        Decoder::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/common/decoder"))
    }

    pub fn onnx(&self) -> Model {
        onnx::read(std::fs::read(&self.model).unwrap().into(), &mut |_| Ok(None)).unwrap()
    }

    pub fn import(&self) -> Result<Imported, String> {
        graph::import(Model { context: Some(self.context), ..self.onnx() }, &[])
    }

    pub fn compare(&self, run: usize, got: &[f64]) -> Result<(), String> {
        let wanted = &self.runs[run].logits;
        let most = self.tolerance * wanted.iter().fold(0.0, |most, logit| logit.abs().max(most));
        let is_right =
            got.len() == wanted.len() && got.iter().zip(wanted).all(|(a, b)| (a - b).abs() <= most);
        is_right.then_some(()).ok_or(format!("run {run} gives {got:.3?}, and not {wanted:.3?}"))
    }
}
