//! Where a tensor's elements lie in memory. Every access goes through a view, so a layout is only another view.

use super::bind::below;
use crate::workload::{Index, Var, Window, product};

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// The coordinates that have a place, with one interval for each dimension. Padding widens them.
    pub intervals: Vec<Interval>,
    /// Outermost first. A blocked dimension has two.
    pub digits: Vec<Digit>,
    /// Where it lies, if that is within a larger buffer.
    pub window: Option<Window>,
    /// The elements before it in its buffer, if it is appended to state.
    pub start: Index,
    /// The extents in a run, unless they are fixed. The elements are then row-major, and dense at these.
    pub ranged: Vec<Index>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub start: i64,
    pub extent: i64,
}

/// One digit of an address in mixed radix: `(coordinate - start) / step % extent`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digit {
    pub dimension: usize,
    pub step: i64,
    pub extent: i64,
}

impl View {
    pub fn row_major(shape: &[i64]) -> View {
        View::of_intervals(shape.iter().map(|&extent| Interval { start: 0, extent }).collect())
    }

    pub fn of_intervals(intervals: Vec<Interval>) -> View {
        let digit =
            |(dimension, interval): (usize, &Interval)| Digit { dimension, step: 1, extent: interval.extent };
        View {
            digits: intervals.iter().enumerate().map(digit).collect(),
            intervals,
            window: None,
            start: Index::default(),
            ranged: Vec::new(),
        }
    }

    pub fn shape(&self) -> Vec<i64> {
        self.digits.iter().map(|digit| digit.extent).collect()
    }

    /// The elements of the whole buffer.
    pub fn elements(&self) -> i64 {
        let own = self.digits.iter().fold(1i64, |count, digit| count.saturating_mul(digit.extent));
        self.window
            .map_or(own, |window| own / window.run * window.pitch)
            .saturating_add(self.start.range().max)
    }

    /// The same in a run.
    pub fn elements_in_run(&self) -> Index {
        if self.ranged.is_empty() {
            return self.start.clone() + (self.elements() - self.start.range().max);
        }
        let own = product(&self.ranged);
        self.window.map_or(own.clone(), |window| own.div_mod(window.run).0 * window.pitch) + &self.start
    }

    /// The elements between two coordinates of a dimension, were the view row-major.
    pub fn pitch(&self, dimension: usize) -> i64 {
        self.intervals[dimension + 1..]
            .iter()
            .fold(1, |pitch, interval| pitch.saturating_mul(interval.extent))
    }

    /// How far a variable's first step moves a read, were the view row-major.
    pub fn stride(&self, read: &[Index], moved: Var) -> i64 {
        let change = |index: &Index| index.probe(&|var| (var == moved).into()) - index.probe(&|_| 0);
        let moves = read.iter().enumerate().map(|(at, index)| change(index).saturating_mul(self.pitch(at)));
        moves.fold(0, i64::saturating_add).saturating_abs()
    }

    pub fn address(&self, coordinates: &[Index]) -> Index {
        let mut address = self.start.clone() + self.window.map_or(0, |window| window.offset);
        if !self.ranged.is_empty() {
            let mut stride = Index::from(1);
            for (coordinate, extent) in coordinates.iter().zip(&self.ranged).rev() {
                let window = self.window.filter(|window| stride.as_constant() == Some(window.run));
                stride = window.map_or(stride, |window| window.pitch.into());
                address = address + coordinate.expanded_product(&stride);
                stride = stride.expanded_product(extent);
            }
            return address.recombined();
        }
        let mut stride = 1;
        for digit in self.digits.iter().rev() {
            stride = self.window.filter(|window| window.run == stride).map_or(stride, |window| window.pitch);
            let interval = self.intervals[digit.dimension];
            let coordinate = &coordinates[digit.dimension];
            if digit.step == 1 && digit.extent >= interval.extent {
                address.add_scaled(coordinate, stride);
                address = address - interval.start * stride;
            } else {
                let (blocks, _) = (coordinate.clone() - interval.start).div_mod(digit.step);
                let is_top = digit.step * digit.extent >= interval.extent;
                address.add_scaled(&if is_top { blocks } else { blocks.div_mod(digit.extent).1 }, stride);
            }
            stride = stride.saturating_mul(digit.extent);
        }
        address.recombined()
    }

    /// Non-negative exactly where the coordinates have a place. Those that ranges prove are left out.
    pub fn guards(&self, coordinates: &[Index]) -> Vec<Index> {
        let mut guards = Vec::new();
        for (at, (coordinate, &Interval { start, extent })) in
            coordinates.iter().zip(&self.intervals).enumerate()
        {
            if coordinate.range().min < start {
                guards.push(coordinate.clone() - start);
            }
            guards.extend(below(coordinate, self.ranged.get(at).cloned().unwrap_or((start + extent).into())));
        }
        guards
    }
}
