//! Gradient-boosted regression trees. They use only exactly rounded arithmetic in a fixed order,
//! so they come out the same on every platform.

const TREES: usize = 48;
const DEPTH: u32 = 4;
const BINS: usize = 16;
const LEARNING_RATE: f32 = 0.2;
/// Added to every leaf's weight, which shrinks what rests on few examples.
const RIDGE: f32 = 0.5;
/// Each tree is denied one feature in this many, so that correlated features all get used.
const FEATURE_CYCLE: usize = 3;

pub struct Example<'a> {
    pub features: &'a [f32],
    pub target: f32,
    pub weight: f32,
}

/// A sum of trees, fitted by weighted least squares.
#[derive(Default)]
pub struct Trees {
    roots: Vec<usize>,
    nodes: Vec<Node>,
}

enum Node {
    Leaf(f32),
    Split { feature: usize, threshold: f32, below: usize, above: usize },
}

/// One feature of all the examples, in bins of about equal population.
struct Column {
    feature: usize,
    /// Bin `n` holds what is at most threshold `n`; the last bin has no threshold.
    thresholds: Vec<f32>,
    bins: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    weighted_error: f32,
    weight: f32,
}

impl Trees {
    pub fn fit(examples: &[Example]) -> Trees {
        let features = examples.first().map_or(0, |example| example.features.len());
        let columns: Vec<_> = (0..features).filter_map(|feature| Column::new(examples, feature)).collect();
        let mut errors: Vec<_> = examples
            .iter()
            .map(|example| Sums { weighted_error: example.target * example.weight, weight: example.weight })
            .collect();
        let rows: Vec<_> = (0..examples.len()).collect();
        let mut trees = Trees::default();
        for tree in 0..TREES {
            let allowed = columns.iter().filter(|column| (column.feature + tree) % FEATURE_CYCLE != 0);
            let root = trees.grow(&allowed.collect::<Vec<_>>(), &rows, &mut errors, DEPTH);
            trees.roots.push(root);
        }
        trees
    }

    pub fn predict(&self, features: &[f32]) -> f32 {
        let leaf = |mut node: usize| loop {
            match self.nodes[node] {
                Node::Leaf(value) => return value,
                Node::Split { feature, threshold, below, above } => {
                    node = if features[feature] <= threshold { below } else { above };
                }
            }
        };
        self.roots.iter().copied().map(leaf).sum()
    }

    /// Adds a subtree for these rows, and takes what it explains out of their errors.
    fn grow(&mut self, columns: &[&Column], rows: &[usize], errors: &mut [Sums], depth: u32) -> usize {
        let total = rows.iter().fold(Sums::default(), |total, &row| total.plus(errors[row]));
        let split = (depth > 0 && rows.len() >= 4).then(|| best_split(columns, rows, errors, total));
        let node = if let Some((column, bin)) = split.flatten() {
            let (below, above): (Vec<_>, Vec<_>) =
                rows.iter().partition(|&&row| usize::from(column.bins[row]) <= bin);
            Node::Split {
                feature: column.feature,
                threshold: column.thresholds[bin],
                below: self.grow(columns, &below, errors, depth - 1),
                above: self.grow(columns, &above, errors, depth - 1),
            }
        } else {
            let value = LEARNING_RATE * total.weighted_error / (total.weight + RIDGE);
            rows.iter().for_each(|&row| errors[row].weighted_error -= value * errors[row].weight);
            Node::Leaf(value)
        };
        self.nodes.push(node);
        self.nodes.len() - 1
    }
}

/// The column, and the last bin of its lower side, that remove the most squared error.
fn best_split<'a>(
    columns: &[&'a Column],
    rows: &[usize],
    errors: &[Sums],
    total: Sums,
) -> Option<(&'a Column, usize)> {
    let (mut best, mut most) = (None, total.explained() + 1e-4);
    for &column in columns {
        let mut histogram = [Sums::default(); BINS];
        for &row in rows {
            let bin = &mut histogram[usize::from(column.bins[row])];
            *bin = bin.plus(errors[row]);
        }
        let mut below = Sums::default();
        for (bin, &sums) in histogram[..column.thresholds.len()].iter().enumerate() {
            below = below.plus(sums);
            let explained = below.explained() + total.minus(below).explained();
            if explained > most {
                (best, most) = (Some((column, bin)), explained);
            }
        }
    }
    best
}

impl Column {
    /// `None` for a feature that never varies.
    fn new(examples: &[Example], feature: usize) -> Option<Column> {
        let values = || examples.iter().map(|example| example.features[feature]);
        let mut sorted: Vec<_> = values().collect();
        sorted.sort_unstable_by(f32::total_cmp);
        let mut distinct = sorted.clone();
        distinct.dedup();
        // Quantiles would lose the rare value of a flag.
        let mut edges = match distinct.len() {
            ..=BINS => distinct.clone(),
            _ => (1..BINS).map(|bin| sorted[bin * sorted.len() / BINS]).collect(),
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
        Sums {
            weighted_error: self.weighted_error + other.weighted_error,
            weight: self.weight + other.weight,
        }
    }

    fn minus(self, other: Sums) -> Sums {
        Sums {
            weighted_error: self.weighted_error - other.weighted_error,
            weight: self.weight - other.weight,
        }
    }

    /// The squared error that one leaf for these rows would remove.
    fn explained(self) -> f32 {
        self.weighted_error * self.weighted_error / (self.weight + RIDGE)
    }
}
