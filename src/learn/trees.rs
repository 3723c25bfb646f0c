//! Gradient-boosted regression trees. They use only exactly rounded arithmetic in a fixed order,
//! so they come out the same on every platform.

use serde::{Deserialize, Serialize};

/// Each tree is denied one feature in this many, so that correlated features all get used.
pub const FEATURE_CYCLE: usize = 3;

pub struct Example<'a> {
    pub features: &'a [f32],
    pub target: f32,
    pub weight: f32,
}

/// The leaf with most to gain splits first, until one of these limits is met.
#[derive(Clone, Copy)]
pub struct TreeLimits {
    depth: u32,
    leaves: usize,
    bins: usize,
    learning_rate: f32,
    /// Added to every leaf's weight, which shrinks what rests on few examples.
    ridge: f32,
}

impl TreeLimits {
    /// For the few hundred trials of a search, which refits them every round.
    const QUICK: TreeLimits =
        TreeLimits { depth: 4, leaves: usize::MAX, bins: 16, learning_rate: 0.2, ridge: 0.5 };
    /// As XGBoost grows them.
    pub const BY_DEPTH: TreeLimits =
        TreeLimits { depth: 6, leaves: usize::MAX, bins: 64, learning_rate: 0.05, ridge: 5.0 };
    /// As LightGBM does.
    pub const BY_LEAF: TreeLimits = TreeLimits { depth: u32::MAX, leaves: 31, ..TreeLimits::BY_DEPTH };
}

/// A sum of trees, fitted by weighted least squares. Each begins with its root.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trees(Vec<Vec<Node>>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Node {
    Leaf(f32),
    /// A feature, a threshold, and the node for what is at most that. The next node is for the rest.
    Split(usize, f32, usize),
}

/// Adds trees one at a time, each for what the earlier ones get wrong.
pub struct Booster {
    pub trees: Trees,
    limits: TreeLimits,
    columns: Vec<Column>,
    errors: Vec<Sums>,
}

/// One feature of all the examples, in bins of about equal population.
struct Column {
    feature: usize,
    /// Bin `n` holds what is at most threshold `n`; the last bin has no threshold.
    thresholds: Vec<f32>,
    bins: Vec<u8>,
}

/// A leaf of a growing tree.
struct Leaf {
    node: usize,
    depth: u32,
    rows: Vec<usize>,
    total: Sums,
    split: Option<Split>,
}

#[derive(Clone, Copy)]
struct Split {
    column: usize,
    /// The last of the lower side.
    bin: usize,
    gain: f32,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    /// The residuals, each times its example's weight.
    residual: f32,
    weight: f32,
}

impl Trees {
    pub fn fit(examples: &[Example]) -> Trees {
        const TREES: usize = 48;
        let mut booster = Booster::new(examples, TreeLimits::QUICK);
        (0..TREES).for_each(|_| booster.add_tree());
        booster.trees
    }

    /// Five decimals of each leaf are far finer than a timing, and make a file a third smaller when it is compressed.
    pub fn rounded(&self) -> Trees {
        let round = |node: &Node| match *node {
            Node::Leaf(value) => Node::Leaf((value * 1e5).round() / 1e5),
            split => split,
        };
        Trees(self.0.iter().map(|tree| tree.iter().map(round).collect()).collect())
    }

    pub fn predict(&self, features: &[f32]) -> f32 {
        self.predict_with_last(self.0.len(), features)
    }

    pub fn predict_with_last(&self, count: usize, features: &[f32]) -> f32 {
        let leaf = |tree: &Vec<Node>| {
            let mut node = 0;
            loop {
                match tree[node] {
                    Node::Leaf(value) => return value,
                    Node::Split(feature, threshold, below) => {
                        node = below + usize::from(features[feature] > threshold);
                    }
                }
            }
        };
        self.0[self.0.len() - count..].iter().map(leaf).sum()
    }

    /// Whether trees from a file end in finite leaves, given this many features.
    pub fn are_sound(&self, features: usize) -> bool {
        self.0.iter().all(|tree| {
            let is_sound = |(at, node): (usize, &Node)| match *node {
                Node::Leaf(value) => value.is_finite(),
                Node::Split(feature, _, below) => feature < features && at < below && below < tree.len() - 1,
            };
            !tree.is_empty() && tree.iter().enumerate().all(is_sound)
        })
    }
}

impl Booster {
    pub fn new(examples: &[Example], limits: TreeLimits) -> Booster {
        let features = examples.first().map_or(0, |example| example.features.len());
        let error = |&Example { target, weight, .. }: &Example| Sums { residual: target * weight, weight };
        let columns = (0..features).filter_map(|at| Column::new(examples, at, limits.bins)).collect();
        Booster { trees: Trees::default(), limits, columns, errors: examples.iter().map(error).collect() }
    }

    pub fn add_tree(&mut self) {
        let mut nodes = vec![Node::Leaf(0.0)];
        let mut leaves = vec![self.new_leaf(0, 0, (0..self.errors.len()).collect())];
        while leaves.len() < self.limits.leaves {
            let splits = leaves.iter().enumerate().filter_map(|(at, leaf)| Some((at, leaf.split?)));
            let Some((at, Split { column, bin, .. })) = splits.max_by(|a, b| a.1.gain.total_cmp(&b.1.gain))
            else {
                break;
            };
            let (Leaf { node, depth, rows, .. }, column) = (leaves.swap_remove(at), &self.columns[column]);
            nodes[node] = Node::Split(column.feature, column.thresholds[bin], nodes.len());
            let (below, above) = rows.iter().partition(|&&row| usize::from(column.bins[row]) <= bin);
            for rows in [below, above] {
                leaves.push(self.new_leaf(nodes.len(), depth + 1, rows));
                nodes.push(Node::Leaf(0.0));
            }
        }
        for Leaf { node, rows, total, .. } in leaves {
            let value = self.limits.learning_rate * total.residual / (total.weight + self.limits.ridge);
            rows.iter().for_each(|&row| self.errors[row].residual -= value * self.errors[row].weight);
            nodes[node] = Node::Leaf(value);
        }
        self.trees.0.push(nodes);
    }

    fn new_leaf(&self, node: usize, depth: u32, rows: Vec<usize>) -> Leaf {
        let total = rows.iter().fold(Sums::default(), |total, &row| total.plus(self.errors[row]));
        let split = (depth < self.limits.depth && rows.len() >= 4).then(|| self.best_split(&rows, total));
        Leaf { node, depth, rows, total, split: split.flatten() }
    }

    /// The one that removes the most squared error.
    fn best_split(&self, rows: &[usize], total: Sums) -> Option<Split> {
        let explained = |sums: Sums| sums.residual * sums.residual / (sums.weight + self.limits.ridge);
        let (mut best, mut most) = (None, explained(total) + 1e-4);
        let mut histogram = vec![Sums::default(); self.limits.bins];
        for (at, column) in self.columns.iter().enumerate() {
            if (column.feature + self.trees.0.len()).is_multiple_of(FEATURE_CYCLE) {
                continue;
            }
            histogram.fill(Sums::default());
            for &row in rows {
                let bin = &mut histogram[usize::from(column.bins[row])];
                *bin = bin.plus(self.errors[row]);
            }
            let mut below = Sums::default();
            for (bin, &sums) in histogram[..column.thresholds.len()].iter().enumerate() {
                below = below.plus(sums);
                let both = explained(below) + explained(total.minus(below));
                if both > most {
                    (best, most) = (Some(Split { column: at, bin, gain: both - explained(total) }), both);
                }
            }
        }
        best
    }
}

impl Column {
    /// `None` for a feature that never varies.
    fn new(examples: &[Example], feature: usize, bins: usize) -> Option<Column> {
        let values = || examples.iter().map(|example| example.features[feature]);
        let mut sorted: Vec<_> = values().collect();
        sorted.sort_unstable_by(f32::total_cmp);
        let mut distinct = sorted.clone();
        distinct.dedup();
        // Quantiles would lose the rare value of a flag.
        let mut edges = if distinct.len() <= bins {
            distinct.clone()
        } else {
            (1..bins).map(|bin| sorted[bin * sorted.len() / bins]).collect()
        };
        edges.dedup();
        let halfway_to_next = |edge: f32| {
            let next = distinct.get(distinct.partition_point(|&value| value <= edge))?;
            Some(edge.midpoint(*next))
        };
        let thresholds: Vec<_> = edges.into_iter().filter_map(halfway_to_next).collect();
        let bins = values().map(|value| thresholds.partition_point(|&edge| edge < value) as u8).collect();
        (!thresholds.is_empty()).then_some(Column { feature, thresholds, bins })
    }
}

impl Sums {
    fn plus(self, other: Sums) -> Sums {
        Sums { residual: self.residual + other.residual, weight: self.weight + other.weight }
    }

    fn minus(self, other: Sums) -> Sums {
        Sums { residual: self.residual - other.residual, weight: self.weight - other.weight }
    }
}
