//! Small valid workloads that use the whole language, with finite and well-conditioned results.

mod selections;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::workload;

const MOST_OPERATIONS: f64 = 200_000.0;
const MOST_ELEMENTS: i64 = 16_384;
const EXTENTS: [i64; 22] = [1, 1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 12, 13, 16, 16, 17, 24, 31, 32, 40, 64, 67];

/// The text of a workload. The same seed gives the same text everywhere.
pub fn random_workload(seed: u64) -> String {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let stages = *[1, 1, 1, 2, 2, 3, 3, 4].choose(&mut rng).unwrap();
    loop {
        let text = Generator::new(rng.random()).workload(stages);
        let parsed = workload::parse(&text, &[]).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let is_small = parsed.tensors.iter().all(|tensor| tensor.elements() <= MOST_ELEMENTS);
        if is_small && parsed.operations() <= MOST_OPERATIONS {
            return text;
        }
    }
}

#[derive(Clone)]
struct Tensor {
    name: String,
    shape: Vec<i64>,
}

/// An integer expression that stays within `0..extent`: a variable, or something made of them.
#[derive(Clone)]
struct Axis {
    text: String,
    extent: i64,
}

/// The axes and the body of a computed tensor.
type Stage = (Vec<Axis>, String);

struct Generator {
    rng: Xoshiro256PlusPlus,
    lines: Vec<String>,
    /// Those that a later stage may read.
    tensors: Vec<Tensor>,
    names: usize,
}

impl Generator {
    fn new(seed: u64) -> Generator {
        Generator {
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            lines: Vec::new(),
            tensors: Vec::new(),
            names: 0,
        }
    }

    fn workload(mut self, stages: usize) -> String {
        let mut source = self.random_input();
        for stage in 1..=stages {
            source = self.stage(&source, stage == stages);
            if self.chance(0.2) {
                source = self.tensors.choose(&mut self.rng).unwrap().clone();
            }
        }
        if self.chance(0.05) {
            self.random_input();
        }
        self.lines.join("\n") + "\n"
    }

    fn stage(&mut self, source: &Tensor, is_last: bool) -> Tensor {
        let (mut axes, mut body) = match self.rng.random_range(0..25) {
            _ if source.shape.is_empty() => self.elementwise(source),
            0..=4 => self.contraction(source),
            5..=8 => self.window(source),
            9..=10 => self.stencil(source),
            11..=12 => self.row_reduction(source),
            13 => self.normalisation(source),
            14..=15 => self.reindexing(source),
            16 => self.gather(source),
            17..=19 => self.filtered_reduction(source),
            20 => self.ranking(source),
            21 => self.attention(source),
            _ => self.elementwise(source),
        };
        if self.chance(0.35) {
            body = self.combined(body, &axes, 1);
        }
        if self.chance(0.25) {
            axes.shuffle(&mut self.rng);
        }
        let dtype = self.pick(&["", "", "", "", "", "", "", "", "", "", ": f16", ": i32"]);
        if dtype == ": i32" {
            body = format!("3 * ({body})");
        }
        let role = if is_last || self.chance(0.2) { "output " } else { "" };
        let tensor = Tensor { name: self.name("T"), shape: extents(&axes) };
        self.lines.push(format!("{role}{}[{}]{dtype} = {body}", tensor.name, bindings(&axes)));
        self.tensors.push(tensor.clone());
        tensor
    }

    fn elementwise(&mut self, source: &Tensor) -> Stage {
        let mut axes = self.axes(&source.shape);
        let value = read(source, &axes);
        if axes.len() < 4 && self.chance(0.3) {
            axes.push(self.random_axis());
        }
        let body = self.combined(value, &axes, 2);
        (axes, body)
    }

    /// Matrix products of every kind: batched, transposed, with a vector, or causal.
    fn contraction(&mut self, source: &Tensor) -> Stage {
        let all = self.axes(&source.shape);
        let (mut axes, summed) = self.split(&all);
        let mut others = summed.clone();
        others.extend(axes.iter().filter(|_| self.rng.random_bool(0.2)).cloned());
        if axes.len() < 4 && self.chance(0.85) {
            axes.push(self.random_axis());
            others.extend(axes.last().cloned());
        }
        others.shuffle(&mut self.rng);
        let (mut left, right) = (read(source, &all), self.operand(&others));
        if self.chance(0.15) {
            left = self.function(&left);
        }
        let term = match (self.rng.random_range(0..10), axes.first()) {
            (0, _) => format!("abs({left} - {right})"),
            (1, Some(row)) => format!("if {} <= {} then {left} * {right} else 0", summed[0].text, row.text),
            _ => format!("{left} * {right}"),
        };
        let op = self.pick(&["sum", "sum", "sum", "sum", "sum", "sum", "max", "min"]);
        (axes, self.reduction(op, &summed, &term))
    }

    /// Convolution or pooling over the last dimensions, with stride, dilation and padding.
    fn window(&mut self, source: &Tensor) -> Stage {
        let windowed = self.rng.random_range(1..=source.shape.len().min(2));
        let (outer, inner) = source.shape.split_at(source.shape.len() - windowed);
        let mut axes = self.axes(outer);
        let mut indices = texts(&axes);
        let is_pooling = self.chance(0.25);
        let (mut taps, mut filter_axes) = (Vec::new(), Vec::new());
        if !is_pooling && !axes.is_empty() {
            if self.chance(0.7) {
                taps.extend(axes.pop());
                axes.push(self.random_axis());
            }
            filter_axes.extend(axes.last().cloned());
        }
        let mut is_padded = false;
        for &extent in inner {
            let (width, stride) = (self.pick(&[1, 2, 3, 3, 3, 4, 5]), self.pick(&[1, 1, 1, 2, 2, 3]));
            let dilation = self.pick(&[1, 1, 1, 2]);
            let reach = (width - 1) * dilation;
            let padding = if reach >= extent || self.chance(0.6) { (reach + 1) / 2 } else { 0 };
            let (position, tap) =
                (self.axis((extent + 2 * padding - reach - 1) / stride + 1), self.axis(width));
            indices.push(format!("{stride} * {} + {dilation} * {} - {padding}", position.text, tap.text));
            is_padded |= padding > 0;
            axes.push(position);
            taps.push(tap);
        }
        let value = if is_padded { self.padded(source, &indices, &axes) } else { read_at(source, &indices) };
        if is_pooling {
            let op = self.pick(&["max", "max", "min", "sum"]);
            return (axes, self.reduction(op, &taps, &value));
        }
        filter_axes.extend(taps.clone());
        let term = format!("{value} * {}", self.operand(&filter_axes));
        (axes, self.reduction("sum", &taps, &term))
    }

    /// Neighbours written out one by one.
    fn stencil(&mut self, source: &Tensor) -> Stage {
        let axes = self.axes(&source.shape);
        let mut body = read(source, &axes);
        for _ in 0..self.rng.random_range(1..=5) {
            let shifted =
                axes.iter().map(|axis| format!("{} + {}", axis.text, self.pick(&[-2, -1, 0, 0, 0, 1, 4])));
            let shifted: Vec<String> = shifted.collect();
            body += &format!(" + {} * {}", self.constant(), self.padded(source, &shifted, &axes));
        }
        (axes, body)
    }

    /// One reduction, two side by side, or one inside another.
    fn row_reduction(&mut self, source: &Tensor) -> Stage {
        let all = self.axes(&source.shape);
        let (axes, reduced) = self.split(&all);
        let value = read(source, &all);
        let body = match self.rng.random_range(0..4) {
            0 => {
                let squares = format!("{value} * {value}");
                format!(
                    "{} - {}",
                    self.any_reduction(&reduced, &value),
                    self.any_reduction(&reduced, &squares)
                )
            }
            1 => {
                let inner = [self.random_axis()];
                let factor = self.operand(&[reduced[0].clone(), inner[0].clone()]);
                let nested = self.any_reduction(&inner, &format!("{value} * {factor}"));
                self.any_reduction(&reduced, &format!("{nested} + {value}"))
            }
            _ => self.any_reduction(&reduced, &value),
        };
        (axes, body)
    }

    /// Like softmax or layer normalisation: the source is read again beside a reduction of it.
    fn normalisation(&mut self, source: &Tensor) -> Stage {
        let axes = self.axes(&source.shape);
        let (kept, reduced) = self.split(&axes);
        let (value, is_softmax) = (read(source, &axes), self.chance(0.5));
        let summary = Tensor { name: self.name("T"), shape: extents(&kept) };
        let (op, term) =
            if is_softmax { ("max", value.clone()) } else { ("sum", format!("{value} * {value}")) };
        let reduction = self.reduction(op, &reduced, &term);
        self.lines.push(format!("{}[{}] = {reduction}", summary.name, bindings(&kept)));
        let row = read(&summary, &kept);
        self.tensors.push(summary);
        (
            axes,
            if is_softmax { format!("exp({value} - {row})") } else { format!("{value} * rsqrt({row} + 1)") },
        )
    }

    /// Flips, rotations, slices, reshapes, diagonals and concatenations.
    fn reindexing(&mut self, source: &Tensor) -> Stage {
        let mut axes = self.axes(&source.shape);
        let mut indices = texts(&axes);
        let at = self.rng.random_range(0..axes.len());
        let (next, Axis { text: i, extent: n }) = ((at + 1) % axes.len(), axes[at].clone());
        let (j, m) = (axes[next].text.clone(), axes[next].extent);
        match self.rng.random_range(0..6) {
            0 if next != at => {
                (indices[at], indices[next]) = (format!("{i} / {m}"), format!("{i} % {m}"));
                axes[at].extent = n * m;
                axes.remove(next);
            }
            1 if next != at => {
                indices[next] = i;
                axes[at].extent = n.min(m);
                axes.remove(next);
            }
            2 if n >= 4 && axes.len() < 4 => {
                let low = self.pick(&[2, 3, 4]);
                axes[at].extent = n / low;
                axes.push(self.axis(low));
                indices[at] = format!("{low} * {i} + {}", axes[axes.len() - 1].text);
            }
            3 => {
                let mut tail = axes.clone();
                tail[at] = Axis { text: format!("{i} - {n}"), extent: self.pick(&EXTENTS) };
                axes[at].extent += tail[at].extent;
                return (
                    axes,
                    format!("if {i} < {n} then {} else {}", read_at(source, &indices), self.operand(&tail)),
                );
            }
            4 => {
                indices[at] = format!("{i} - {j}");
                return (
                    axes,
                    format!("if {j} <= {i} then {} else {}", read_at(source, &indices), self.constant()),
                );
            }
            _ => indices[at] = self.scrambled(&axes[at], &axes[next]),
        }
        (axes, read_at(source, &indices))
    }

    /// Another index into the same extent.
    fn scrambled(&mut self, Axis { text: i, extent: n }: &Axis, Axis { text: j, .. }: &Axis) -> String {
        match self.rng.random_range(0..8) {
            0 | 1 => format!("{n} - 1 - {i}"),
            2 => format!("({i} - {}) % {n}", self.rng.random_range(1..6)),
            3 => format!("{i} / {}", self.rng.random_range(2..5)),
            4 => format!("max({i} - 2, 0)"),
            5 => format!("min({i} + {j}, {n} - 1)"),
            6 => format!("{i} * {j} % {n}"),
            _ => format!("{i} / ({j} + 1)"),
        }
    }

    fn gather(&mut self, source: &Tensor) -> Stage {
        let mut axes = self.axes(&source.shape);
        let mut indices = texts(&axes);
        let at = self.rng.random_range(0..axes.len());
        axes[at] = self.random_axis();
        let mut id_axes = vec![axes[at].clone()];
        let bag = (self.chance(0.3)).then(|| [self.random_axis()]);
        id_axes.extend(bag.iter().flatten().cloned());
        let id = read(&self.input(extents(&id_axes), ": i32"), &id_axes);
        let value = if self.chance(0.3) {
            indices[at] = format!("min(max({id}, 0), {} - 1)", source.shape[at]);
            read_at(source, &indices)
        } else {
            indices[at] = id;
            self.padded(source, &indices, &axes)
        };
        (axes, bag.map_or_else(|| value.clone(), |bag| self.any_reduction(&bag, &value)))
    }

    /// A read that may be out of range, with a fallback or inside a guard.
    fn padded(&mut self, tensor: &Tensor, indices: &[String], scope: &[Axis]) -> String {
        let value = read_at(tensor, indices);
        let fallback = match self.rng.random_range(0..8) {
            0 => format!("({})", self.value(scope, 1)),
            1 | 2 => self.constant(),
            _ => "0".into(),
        };
        let tests = |test: fn(&String, &i64) -> String| -> Vec<String> {
            indices.iter().zip(&tensor.shape).map(|(index, extent)| test(index, extent)).collect()
        };
        match self.rng.random_range(0..8) {
            0 => {
                let inside = tests(|i, n| format!("{i} >= 0 && {i} < {n}")).join(" && ");
                format!("(if {inside} then {value} else {fallback})")
            }
            1 => {
                let outside = tests(|i, n| format!("{i} < 0 || {i} >= {n}")).join(" || ");
                format!("(if {outside} then {fallback} else {value})")
            }
            _ => format!("({value} ?? {fallback})"),
        }
    }

    fn value(&mut self, scope: &[Axis], depth: u32) -> String {
        let leaf = match (self.rng.random_range(0..10), scope.choose(&mut self.rng)) {
            (0, _) => self.constant(),
            (1, Some(axis)) => format!("({} / {})", axis.text, axis.extent),
            (2, Some(axis)) => format!("({} % 3)", axis.text),
            _ => {
                let some: Vec<Axis> = scope.iter().filter(|_| self.rng.random_bool(0.6)).cloned().collect();
                self.operand(&some)
            }
        };
        if depth > 0 && self.chance(0.5) { self.combined(leaf, scope, depth - 1) } else { leaf }
    }

    /// An expression with `a` in it, once.
    fn combined(&mut self, a: String, scope: &[Axis], depth: u32) -> String {
        if self.chance(0.35) {
            return self.function(&a);
        }
        let b = self.value(scope, depth);
        match self.rng.random_range(0..12) {
            0..=2 => format!("(({a}) + {b})"),
            3 => format!("({b} - ({a}))"),
            4 | 5 => format!("(({a}) * {b})"),
            6 => format!("(({a}) / (1 + abs({b})))"),
            7 => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            8 => format!("(({}) * ({a}) + {b})", self.condition(scope, 1)),
            9 => format!("pow(0.5 + sigmoid({a}), tanh({b}))"),
            _ => format!("(if {} then {a} else {b})", self.condition(scope, 1)),
        }
    }

    /// Every function, kept inside its domain and away from overflow.
    fn function(&mut self, argument: &str) -> String {
        let forms = [
            "exp(min(#, 2))",
            "log(1 + abs(#))",
            "sqrt(0.5 + abs(#))",
            "rsqrt(1 + abs(#))",
            "tanh(#)",
            "erf(#)",
            "sigmoid(#)",
            "sin(#)",
            "cos(#)",
            "abs(#)",
            "floor(0.3 + (#))",
            "pow(0.5 * (#), 2)",
            "pow(tanh(#), 3)",
            "max(#, 0)",
            "max(#, 0)",
            "(-(#))",
        ];
        self.pick(&forms).replace('#', argument)
    }

    fn condition(&mut self, scope: &[Axis], depth: u32) -> String {
        let relation = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        match (self.rng.random_range(0..8), scope.choose(&mut self.rng), scope.choose(&mut self.rng)) {
            (0, ..) if depth > 0 => format!("!({})", self.condition(scope, depth - 1)),
            (1, ..) if depth > 0 => {
                let (a, b) = (self.condition(scope, depth - 1), self.condition(scope, depth - 1));
                format!("({a} {} {b})", self.pick(&["&&", "||"]))
            }
            (2 | 3, Some(i), Some(j)) if i.text != j.text => format!("{} {relation} {}", i.text, j.text),
            (2..=4, Some(i), _) => format!("{} {relation} {}", i.text, i.extent / 2),
            (5, Some(i), _) => format!("{} % 2 {relation} 1", i.text),
            _ => format!("{} {relation} 0.3", self.operand(scope)),
        }
    }

    fn any_reduction(&mut self, axes: &[Axis], term: &str) -> String {
        let op = self.pick(&["sum", "sum", "max", "min"]);
        self.reduction(op, axes, term)
    }

    /// Most sums are scaled back, so that a chain of them keeps values near one.
    fn reduction(&mut self, op: &str, axes: &[Axis], term: &str) -> String {
        let terms: i64 = extents(axes).iter().product();
        let scale =
            if op == "sum" && self.chance(0.6) { format!(" * rsqrt({terms})") } else { String::new() };
        format!("{op}[{}]({term}){scale}", bindings(axes))
    }

    /// A read of an earlier tensor that has the right shape, or of a new input.
    fn operand(&mut self, axes: &[Axis]) -> String {
        let shape = extents(axes);
        let fitting: Vec<Tensor> =
            self.tensors.iter().filter(|tensor| tensor.shape == shape).cloned().collect();
        let tensor = match fitting.choose(&mut self.rng) {
            Some(tensor) if self.chance(0.6) => tensor.clone(),
            _ => self.typed_input(shape),
        };
        read(&tensor, axes)
    }

    fn random_input(&mut self) -> Tensor {
        let shape = (0..self.pick(&[1, 2, 2, 2, 2, 3, 3, 4])).map(|_| self.pick(&EXTENTS)).collect();
        self.typed_input(shape)
    }

    fn typed_input(&mut self, shape: Vec<i64>) -> Tensor {
        let dtype = if self.chance(0.12) { self.pick(&[": f16", ": f16", ": i32"]) } else { "" };
        let tensor = self.input(shape, dtype);
        self.tensors.push(tensor.clone());
        tensor
    }

    fn input(&mut self, shape: Vec<i64>, dtype: &str) -> Tensor {
        let (role, name) = (self.pick(&["input", "input", "weight"]), self.name("X"));
        self.lines.push(format!("{role} {name}{shape:?}{dtype}"));
        Tensor { name, shape }
    }

    /// The axes that stay, and one or more to reduce over.
    fn split(&mut self, axes: &[Axis]) -> (Vec<Axis>, Vec<Axis>) {
        let certain = if self.chance(0.6) { axes.len() - 1 } else { self.rng.random_range(0..axes.len()) };
        axes.iter().cloned().partition(|axis| axis.text != axes[certain].text && self.chance(0.85))
    }

    fn axes(&mut self, shape: &[i64]) -> Vec<Axis> {
        shape.iter().map(|&extent| self.axis(extent)).collect()
    }

    fn random_axis(&mut self) -> Axis {
        let extent = self.pick(&EXTENTS);
        self.axis(extent)
    }

    fn axis(&mut self, extent: i64) -> Axis {
        Axis { text: self.name("i"), extent }
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn constant(&mut self) -> String {
        self.pick(&["1", "2", "0.5", "-1", "-0.75", "1.25"]).into()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }
}

fn extents(axes: &[Axis]) -> Vec<i64> {
    axes.iter().map(|axis| axis.extent).collect()
}

fn texts(axes: &[Axis]) -> Vec<String> {
    axes.iter().map(|axis| axis.text.clone()).collect()
}

fn bindings(axes: &[Axis]) -> String {
    axes.iter().map(|axis| format!("{} < {}", axis.text, axis.extent)).collect::<Vec<_>>().join(", ")
}

fn read(tensor: &Tensor, axes: &[Axis]) -> String {
    read_at(tensor, &texts(axes))
}

fn read_at(tensor: &Tensor, indices: &[String]) -> String {
    format!("{}[{}]", tensor.name, indices.join(", "))
}
