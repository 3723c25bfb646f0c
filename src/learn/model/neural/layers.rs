//! The two architectures.

use super::tape::Function::{Relu, Sigmoid, Tanh, Times};
use super::tape::{Node, Step, Tape};
use crate::learn::data::CONTEXT;
use crate::learn::model::Kind;

const PERCEPTRON_WIDTH: usize = 128;

// The paper's Table 4 gives the first three, and no widths.
const LAYERS: usize = 3;
const HEADS: usize = 2;
const UNROLLINGS: usize = 2;
/// Of a token. Each direction of a layer fills half.
const WIDTH: usize = 64;
const STATE: usize = WIDTH / 2;
/// A kernel's features are cut into this many tokens, and those of its task and device are one more.
const TOKENS: usize = 3;

/// The name and shape of each weight, in the order of their nodes.
pub type Shapes = Vec<(String, Vec<usize>)>;

/// Takes a batch of rows to a column.
pub struct Layers {
    pub shapes: Shapes,
    encoder: Option<Bilstm>,
    /// With a ReLU between each two.
    dense: Vec<Linear>,
}

struct Linear {
    weight: Node,
    bias: Node,
}

/// Its gates are side by side: the input's, the forgetting one, the cell's and the output's.
struct Lstm {
    from_token: Linear,
    from_state: Linear,
}

struct Bilstm {
    /// Each with its first column and its number of them.
    embeddings: Vec<(usize, usize, Linear)>,
    /// Forwards and backwards.
    layers: Vec<[Lstm; 2]>,
    query: Linear,
    update: Linear,
}

impl Layers {
    pub fn new(kind: Kind, columns: usize) -> Layers {
        let mut shapes = Shapes::new();
        let (encoder, widths) = match kind {
            Kind::Bilstm => (Some(Bilstm::new(columns, &mut shapes)), vec![WIDTH, WIDTH, 1]),
            _ => (None, vec![columns, PERCEPTRON_WIDTH, PERCEPTRON_WIDTH, PERCEPTRON_WIDTH, 1]),
        };
        let layer =
            |at: usize| Linear::new(&format!("dense.{at}.*"), widths[at - 1], widths[at], &mut shapes);
        Layers { encoder, dense: (1..widths.len()).map(layer).collect(), shapes }
    }

    pub fn apply(&self, tape: &mut Tape, rows: Node) -> Node {
        let encoded = self.encoder.as_ref().map_or(rows, |encoder| encoder.apply(tape, rows));
        self.dense[1..].iter().fold(self.dense[0].apply(tape, encoded), |values, layer| {
            let values = tape.take(Step::Apply(Relu, values));
            layer.apply(tape, values)
        })
    }
}

impl Linear {
    /// The name's star stands for `weight` and for `bias`.
    fn new(name: &str, inputs: usize, outputs: usize, shapes: &mut Shapes) -> Linear {
        shapes.push((name.replace('*', "weight"), vec![outputs, inputs]));
        shapes.push((name.replace('*', "bias"), vec![outputs]));
        Linear { weight: Node(shapes.len() - 2), bias: Node(shapes.len() - 1) }
    }

    fn apply(&self, tape: &mut Tape, input: Node) -> Node {
        tape.take(Step::Affine { input, weight: self.weight, bias: self.bias })
    }
}

impl Lstm {
    fn new(name: &str, shapes: &mut Shapes) -> Lstm {
        Lstm {
            from_token: Linear::new(&format!("{name}.*_ih_l0"), WIDTH, 4 * STATE, shapes),
            from_state: Linear::new(&format!("{name}.*_hh_l0"), STATE, 4 * STATE, shapes),
        }
    }

    /// Its state after each token.
    fn states(&self, tape: &mut Tape, tokens: &[Node]) -> Vec<Node> {
        let half = tape.take(Step::Columns { of: tokens[0], first: 0, count: STATE });
        let [mut state, mut cell] = [tape.take(Step::Apply(Times(0.0), half)); 2];
        let read = |&token: &Node| {
            let sum = Step::Add(self.from_token.apply(tape, token), self.from_state.apply(tape, state));
            let gates = tape.take(sum);
            let [input, forget, news, output] =
                [(0, Sigmoid), (1, Sigmoid), (2, Tanh), (3, Sigmoid)].map(|(at, function)| {
                    let gate = tape.take(Step::Columns { of: gates, first: at * STATE, count: STATE });
                    tape.take(Step::Apply(function, gate))
                });
            let (kept, added) =
                (tape.take(Step::Multiply(forget, cell)), tape.take(Step::Multiply(input, news)));
            cell = tape.take(Step::Add(kept, added));
            let bounded = tape.take(Step::Apply(Tanh, cell));
            state = tape.take(Step::Multiply(output, bounded));
            state
        };
        tokens.iter().map(read).collect()
    }
}

impl Bilstm {
    fn new(columns: usize, shapes: &mut Shapes) -> Bilstm {
        let features = columns - CONTEXT.len();
        let mut edges = Vec::from_iter((0..=TOKENS).map(|token| token * features / TOKENS).chain([columns]));
        edges.dedup();
        let embedding = |pair: &[usize]| {
            let (first, count) = (pair[0], pair[1] - pair[0]);
            (first, count, Linear::new(&format!("embedding.{first}.*"), count, WIDTH, shapes))
        };
        let embeddings = edges.windows(2).map(embedding).collect();
        let layer =
            |at: usize| ["forwards", "backwards"].map(|way| Lstm::new(&format!("{way}.{at}"), shapes));
        let layers = (0..LAYERS).map(layer).collect();
        let [query, update] = ["query.*", "update.*"].map(|name| Linear::new(name, WIDTH, WIDTH, shapes));
        Bilstm { embeddings, layers, query, update }
    }

    fn apply(&self, tape: &mut Tape, rows: Node) -> Node {
        let embed = |&(first, count, ref layer): &(usize, usize, Linear)| {
            let part = tape.take(Step::Columns { of: rows, first, count });
            layer.apply(tape, part)
        };
        let mut tokens = Vec::from_iter(self.embeddings.iter().map(embed));
        for [forwards, backwards] in &self.layers {
            let reversed = Vec::from_iter(tokens.iter().rev().copied());
            let (ahead, behind) = (forwards.states(tape, &tokens), backwards.states(tape, &reversed));
            for ((token, ahead), behind) in tokens.iter_mut().zip(ahead).zip(behind.into_iter().rev()) {
                // Without this shortcut, three layers learn little in the time allowed.
                let both = tape.take(Step::Join(vec![ahead, behind]));
                *token = tape.take(Step::Add(*token, both));
            }
        }
        self.summarise(tape, &tokens)
    }

    /// Reads the tokens again and again, each time with a query made from what has been read.
    fn summarise(&self, tape: &mut Tape, tokens: &[Node]) -> Node {
        let total = sum(tape, tokens);
        (0..UNROLLINGS).fold(tape.take(Step::Apply(Times(1.0 / tokens.len() as f32), total)), |summary, _| {
            let query = self.query.apply(tape, summary);
            let heads = (0..HEADS).map(|head| attend(tape, query, tokens, head)).collect();
            let read = tape.take(Step::Join(heads));
            let update = self.update.apply(tape, read);
            let update = tape.take(Step::Apply(Tanh, update));
            tape.take(Step::Add(summary, update))
        })
    }
}

/// One head's columns of the tokens, weighted by their likeness to the query's.
fn attend(tape: &mut Tape, query: Node, tokens: &[Node], head: usize) -> Node {
    let count = WIDTH / HEADS;
    let mut own = |of: &Node| tape.take(Step::Columns { of: *of, first: head * count, count });
    let (query, tokens) = (own(&query), Vec::from_iter(tokens.iter().map(own)));
    let query = tape.take(Step::Apply(Times(1.0 / (count as f32).sqrt()), query));
    let score = |&token: &Node| {
        let products = tape.take(Step::Multiply(token, query));
        tape.take(Step::Total(products))
    };
    let scores = tokens.iter().map(score).collect();
    let scores = tape.take(Step::Join(scores));
    let shares = tape.take(Step::Softmax(scores));
    let weighted = |(first, &token): (usize, &Node)| {
        let share = tape.take(Step::Columns { of: shares, first, count: 1 });
        tape.take(Step::Multiply(token, share))
    };
    let weighted = Vec::from_iter(tokens.iter().enumerate().map(weighted));
    sum(tape, &weighted)
}

fn sum(tape: &mut Tape, terms: &[Node]) -> Node {
    terms[1..].iter().fold(terms[0], |total, &term| tape.take(Step::Add(total, term)))
}
