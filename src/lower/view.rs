//! Where a tensor's elements lie in memory.

use crate::workload::{Index, Var, Window};

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// The coordinates that have a place, one span a dimension. Padding widens them.
    pub spans: Vec<Span>,
    /// Outermost first. A blocked dimension has two.
    pub digits: Vec<Digit>,
    /// Where it lies, if that is within a larger buffer.
    pub window: Option<Window>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub start: i64,
    pub extent: i64,
}

/// `(coordinate - start) / step % extent`
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digit {
    pub dimension: usize,
    pub step: i64,
    pub extent: i64,
}

impl View {
    pub fn row_major(shape: &[i64]) -> View {
        View::spanning(shape.iter().map(|&extent| Span { start: 0, extent }).collect())
    }

    pub fn spanning(spans: Vec<Span>) -> View {
        let digit = |(dimension, span): (usize, &Span)| Digit { dimension, step: 1, extent: span.extent };
        View { digits: spans.iter().enumerate().map(digit).collect(), spans, window: None }
    }

    pub fn shape(&self) -> Vec<i64> {
        self.digits.iter().map(|digit| digit.extent).collect()
    }

    /// Those of the whole buffer.
    pub fn elements(&self) -> i64 {
        let own = self.digits.iter().fold(1i64, |count, digit| count.saturating_mul(digit.extent));
        self.window.map_or(own, |window| own / window.run * window.pitch)
    }

    /// The elements between two coordinates of a dimension, were the view row-major.
    pub fn pitch(&self, dimension: usize) -> i64 {
        self.spans[dimension + 1..].iter().fold(1, |pitch, span| pitch.saturating_mul(span.extent))
    }

    /// How far a variable's first step moves a read, were the view row-major.
    pub fn stride(&self, read: &[Index], moved: Var) -> i64 {
        let change = |index: &Index| index.probe(&|var| (var == moved).into()) - index.probe(&|_| 0);
        let moves = read.iter().enumerate().map(|(at, index)| change(index).saturating_mul(self.pitch(at)));
        moves.fold(0, i64::saturating_add).saturating_abs()
    }

    pub fn address(&self, coordinates: &[Index]) -> Index {
        let mut address = Index::from(self.window.map_or(0, |window| window.offset));
        let mut stride = 1;
        for digit in self.digits.iter().rev() {
            stride = self.window.filter(|window| window.run == stride).map_or(stride, |window| window.pitch);
            let span = self.spans[digit.dimension];
            let coordinate = &coordinates[digit.dimension];
            if digit.step == 1 && digit.extent >= span.extent {
                address.add_scaled(coordinate, stride);
                address = address - span.start * stride;
            } else {
                let (blocks, _) = (coordinate.clone() - span.start).div_mod(digit.step);
                let is_top = digit.step * digit.extent >= span.extent;
                address.add_scaled(&if is_top { blocks } else { blocks.div_mod(digit.extent).1 }, stride);
            }
            stride = stride.saturating_mul(digit.extent);
        }
        address.recombined()
    }

    /// Non-negative exactly where the coordinates have a place. Those that ranges prove are left out.
    pub fn guards(&self, coordinates: &[Index]) -> Vec<Index> {
        let mut guards = Vec::new();
        for (coordinate, &Span { start, extent }) in coordinates.iter().zip(&self.spans) {
            let (range, last) = (coordinate.range(), start + extent - 1);
            if range.min < start {
                guards.push(coordinate.clone() - start);
            }
            if range.max > last {
                guards.push(-coordinate.clone() + last);
            }
        }
        guards
    }
}
