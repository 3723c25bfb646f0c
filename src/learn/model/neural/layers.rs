//! The two architectures.

use candle_core::{D, Module, Result, Tensor};
use candle_nn::{LSTM, LSTMConfig, Linear, RNN, VarBuilder, linear, lstm, ops};

use crate::learn::data::CONTEXT;
use crate::learn::model::Kind;

const PERCEPTRON_WIDTH: usize = 128;

// The paper's Table 4 gives the first three, and no widths.
const LAYERS: usize = 3;
const HEADS: usize = 2;
const UNROLLINGS: usize = 2;
/// Of a token. Each direction of a layer fills half.
const WIDTH: usize = 64;
/// A kernel's features are cut into this many tokens, and those of its task and device are one more.
const TOKENS: usize = 3;

/// Takes a batch of rows to a column.
pub struct Layers {
    encoder: Option<Bilstm>,
    /// With a ReLU between each two.
    dense: Vec<Linear>,
}

struct Bilstm {
    /// Each with its first column and its number of them.
    embeddings: Vec<(usize, usize, Linear)>,
    /// Forwards and backwards.
    layers: Vec<[LSTM; 2]>,
    query: Linear,
    update: Linear,
}

impl Layers {
    pub fn new(kind: Kind, columns: usize, weights: &VarBuilder) -> Result<Layers> {
        let (encoder, widths) = match kind {
            Kind::Bilstm => (Some(Bilstm::new(columns, weights)?), vec![WIDTH, WIDTH, 1]),
            _ => (None, vec![columns, PERCEPTRON_WIDTH, PERCEPTRON_WIDTH, PERCEPTRON_WIDTH, 1]),
        };
        let layer = |at: usize| linear(widths[at - 1], widths[at], weights.pp("dense").pp(at));
        Ok(Layers { encoder, dense: (1..widths.len()).map(layer).collect::<Result<_>>()? })
    }
}

impl Module for Layers {
    fn forward(&self, rows: &Tensor) -> Result<Tensor> {
        let first = self.dense[0].forward(&self.encoder.as_ref().forward(rows)?)?;
        self.dense[1..].iter().try_fold(first, |values, layer| layer.forward(&values.relu()?))
    }
}

impl Bilstm {
    fn new(columns: usize, weights: &VarBuilder) -> Result<Bilstm> {
        let features = columns - CONTEXT.len();
        let mut edges = Vec::from_iter((0..=TOKENS).map(|token| token * features / TOKENS).chain([columns]));
        edges.dedup();
        let embedding = |pair: &[usize]| {
            let (first, count) = (pair[0], pair[1] - pair[0]);
            Ok((first, count, linear(count, WIDTH, weights.pp("embedding").pp(first))?))
        };
        let layer = |at: usize| {
            let cell = |way| lstm(WIDTH, WIDTH / 2, LSTMConfig::default(), weights.pp(way).pp(at));
            Ok([cell("forwards")?, cell("backwards")?])
        };
        Ok(Bilstm {
            embeddings: edges.windows(2).map(embedding).collect::<Result<_>>()?,
            layers: (0..LAYERS).map(layer).collect::<Result<_>>()?,
            query: linear(WIDTH, WIDTH, weights.pp("query"))?,
            update: linear(WIDTH, WIDTH, weights.pp("update"))?,
        })
    }

    /// Reads the tokens again and again, each time with a query made from what has been read.
    fn attend(&self, tokens: &Tensor) -> Result<Tensor> {
        let (batch, count, _) = tokens.dims3()?;
        let memory = tokens.reshape((batch, count, HEADS, WIDTH / HEADS))?;
        (0..UNROLLINGS).try_fold(tokens.mean(1)?, |summary, _| {
            let query = self.query.forward(&summary)?.reshape((batch, 1, HEADS, WIDTH / HEADS))?;
            let scores =
                (memory.broadcast_mul(&query)?.sum_keepdim(D::Minus1)? / ((WIDTH / HEADS) as f64).sqrt())?;
            let read = memory.broadcast_mul(&ops::softmax(&scores, 1)?)?.sum(1)?.reshape((batch, WIDTH))?;
            summary + self.update.forward(&read)?.tanh()?
        })
    }
}

impl Module for Bilstm {
    fn forward(&self, rows: &Tensor) -> Result<Tensor> {
        let embed = |(first, count, layer): &(usize, usize, Linear)| {
            layer.forward(&rows.narrow(1, *first, *count)?.contiguous()?)
        };
        let mut tokens = self.embeddings.iter().map(embed).collect::<Result<Vec<_>>>()?;
        for [forwards, backwards] in &self.layers {
            let (ahead, behind) = (states(forwards, tokens.iter())?, states(backwards, tokens.iter().rev())?);
            let both = ahead.iter().zip(behind.iter().rev()).map(|(a, b)| Tensor::cat(&[a, b], 1));
            // Without this shortcut, three layers learn little in the time allowed.
            tokens = tokens.iter().zip(both).map(|(token, both)| token + both?).collect::<Result<_>>()?;
        }
        self.attend(&Tensor::stack(&tokens, 1)?.contiguous()?)
    }
}

/// A cell's output after each token.
fn states<'a>(cell: &LSTM, tokens: impl Iterator<Item = &'a Tensor>) -> Result<Vec<Tensor>> {
    let (mut outputs, mut last) = (Vec::new(), None);
    for token in tokens {
        let before = last.map_or_else(|| cell.zero_state(token.dim(0)?), Ok)?;
        let state = cell.step(token, &before)?;
        outputs.push(state.h().clone());
        last = Some(state);
    }
    Ok(outputs)
}
