//! The stages that a rewrite speeds up: filtered reductions, rankings and attention.

use rand::RngExt;

use super::{Axis, Generator, Stage, Tensor, bindings, extents, read, read_at, texts};

impl Generator {
    /// Scans, bands, rows of a sparse matrix, scatters, and the phases of a transposed convolution.
    pub(super) fn filtered_reduction(&mut self, source: &Tensor) -> Stage {
        let (mut axes, at, term) = self.along_one_axis(source);
        let value = read(source, &replaced(&axes, at, &term));
        if self.chance(0.4) {
            axes[at] = self.random_axis();
        }
        let (i, k) = (&axes[at].text, &term.text);
        let filter = match self.rng.random_range(0..8) {
            0..=2 => format!("{k} {} {i}", self.pick(&["<", "<=", ">", ">="])),
            3 => format!("{k} <= {i} && {k} > {i} - {}", self.pick(&[2, 9, 20])),
            4 => {
                let starts = self.input(vec![axes[at].extent + 1], ": i32").name;
                format!("{starts}[{i}] <= {k} && {k} < {starts}[{i} + 1]")
            }
            5 => format!("({i} + 1 - {k}) % {} == 0", self.pick(&[2, 3])),
            _ => format!("{}[{k}] == {i}", self.input(vec![term.extent], ": i32").name),
        };
        let reduction = format!("[{} if {filter}]({value})", bindings(&[term]));
        // The extreme of no terms is infinite.
        (axes, self.pick(&["sum#", "sum#", "max(max#, -2)", "min(min#, 2)"]).replace('#', &reduction))
    }

    /// The elements at which an input is greatest or least.
    pub(super) fn ranking(&mut self, source: &Tensor) -> Stage {
        let (mut axes, at, candidate) = self.along_one_axis(source);
        axes[at].extent = self.pick(&[1, 1, 3, 8, 67]).min(candidate.extent);
        let dtype = self.pick(&["", "", ": i32", ": u8"]);
        let key = read(&self.input(source.shape.clone(), dtype), &replaced(&axes, at, &candidate));
        let (op, order) = (self.pick(&["argmax", "argmin"]), self.name("T"));
        let ranking = format!("{op}[{}]({key}, {})", bindings(&[candidate]), axes[at].text);
        self.lines.push(format!("{order}[{}]: i32 = {ranking}", bindings(&axes)));
        let mut indices = texts(&axes);
        indices[at] = format!("{order}[{}]", indices.join(", "));
        (axes, format!("({} ?? 0)", read_at(source, &indices)))
    }

    /// A mean of the source that a softmax weights, perhaps under a causal mask.
    pub(super) fn attention(&mut self, source: &Tensor) -> Stage {
        let (mut axes, at, key) = self.along_one_axis(source);
        let value = read(source, &replaced(&axes, at, &key));
        axes[at] = self.random_axis();
        let (pair, depth) = ([axes[at].clone(), key], self.random_axis());
        let [query, key] = pair.clone().map(|axis| {
            let axes = [axis, depth.clone()];
            read(&self.input(extents(&axes), ""), &axes)
        });
        let mut score = self.reduction("sum", &[depth], &format!("{query} * {key}"));
        if self.chance(0.5) {
            score = format!("if {} <= {} then {score} else -inf", pair[1].text, pair[0].text);
        }
        let scores = Tensor { name: self.name("T"), shape: extents(&pair) };
        let (peak, row, over) = (self.name("T"), &pair[0].text, bindings(&pair[1..]));
        self.lines.push(format!("{}[{}] = {score}", scores.name, bindings(&pair)));
        self.lines.push(format!("{peak}[{}] = max[{over}]({})", bindings(&pair[..1]), read(&scores, &pair)));
        let weight = format!("exp({} - {peak}[{row}])", read(&scores, &pair));
        (axes, format!("sum[{over}]({weight} * {value}) / sum[{over}]({weight})"))
    }

    /// A tensor's axes, the position of one of them, and a second variable for that one.
    fn along_one_axis(&mut self, source: &Tensor) -> (Vec<Axis>, usize, Axis) {
        let at = self.rng.random_range(0..source.shape.len());
        (self.axes(&source.shape), at, self.axis(source.shape[at]))
    }
}

fn replaced(axes: &[Axis], at: usize, other: &Axis) -> Vec<Axis> {
    [&axes[..at], std::slice::from_ref(other), &axes[at + 1..]].concat()
}
