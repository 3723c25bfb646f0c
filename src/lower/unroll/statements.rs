//! Unrolls each kind of statement. Variables carry register tiles round loops.

use super::state::Unroller;
use super::values::INT;
use crate::lower::code::{Instruction, Op, Type, ValueId};
use crate::lower::nest::{QUAD, Scalar, Statement};
use crate::lower::proof::Trips;
use crate::schedule::ceil_div;
use crate::workload::{Index, ReduceOp, TensorId};

impl Unroller<'_> {
    pub fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Loop { var, trips, guards, body } => {
                    self.repeat((*var, trips.clone()), guards, body)
                }
                Statement::Assign(assign) => self.assign(assign),
                Statement::Shuffle { tile, op, lanes } => self.shuffle(*tile, *op, *lanes),
                Statement::Spread { from, to, dimension } => self.spread(*from, *to, *dimension),
                Statement::Fold { from, to, op } => self.fold(*from, *to, *op),
                Statement::Prefetch { array, address, cache } => {
                    let index = self.index(address);
                    self.emit(index);
                    self.push(Instruction::Prefetch { array: *array, index, cache: *cache });
                    self.bind(*array, 1);
                }
                Statement::Barrier => {
                    self.push(Instruction::Barrier);
                    self.epoch += 1;
                    self.barrier = (self.epoch, self.depth());
                }
            }
        }
    }

    fn shuffle(&mut self, tile: TensorId, op: ReduceOp, lanes: i64) {
        let mut held = self.tiles[&tile].clone();
        for mask in (0..lanes.ilog2()).map(|bit| 1 << bit) {
            for value in &mut held {
                let other =
                    self.values.lanewise(Op::ShuffleXor(mask), &[*value], self.arrays[tile.0].scalar());
                *value = self.values.binary(op.combiner(), *value, other);
            }
        }
        self.tiles.insert(tile, held);
    }

    fn spread(&mut self, from: TensorId, to: TensorId, dimension: usize) {
        let shape = self.arrays[to.0].shape();
        let (side, inner) = (shape[dimension], shape[dimension + 1..].iter().product::<i64>());
        let length = ceil_div(side, QUAD);
        let whole = (0..shape.iter().product()).map(|at: i64| {
            let (outer, along) = (at / inner / side, at / inner % side);
            let part = self.tiles[&from][((outer * length + along % length) * inner + at % inner) as usize];
            self.values.quad_broadcast(part, (along / length) as u32, self.arrays[to.0].scalar())
        });
        let whole = whole.collect();
        self.tiles.insert(to, whole);
    }

    fn fold(&mut self, from: TensorId, to: TensorId, op: ReduceOp) {
        let (held, width) = (self.tiles[&from].clone(), self.arrays[from.0].width);
        let row = |vectors: &[ValueId]| {
            let mut vectors = vectors.to_vec();
            while let [_, _, ..] = vectors[..] {
                vectors = vectors
                    .chunks(2)
                    .map(|pair| self.values.binary(op.combiner(), pair[0], pair[1]))
                    .collect();
            }
            let vector = self.values.widen(vectors[0], width);
            if self.values.scalar(vector).is_integer() {
                let lanes = Vec::from_iter((0..width as usize).map(|lane| self.values.lane(vector, lane)));
                return lanes[1..]
                    .iter()
                    .fold(lanes[0], |all, &lane| self.values.binary(op.combiner(), all, lane));
            }
            self.values.make(Op::Across(op), &[vector], Type { scalar: Scalar::Float, lanes: 1 })
        };
        let rows = held.chunks(held.len() / self.arrays[to.0].elements() as usize).map(row).collect();
        self.tiles.insert(to, rows);
    }

    fn repeat(&mut self, open: Trips, guards: &[Index], body: &[Statement]) {
        let written = Statement::assigns(body).into_iter().map(|assign| assign.target);
        let mut carried = Vec::from_iter(written.filter(|tile| self.tiles.contains_key(tile)));
        carried.dedup();
        // The later members of a tuple depend on the old value of the first, so that is set last.
        carried.reverse();
        let (needed, all, none) = (self.all_non_negative(guards), self.index(&open.1), self.values.int(0));
        let trips = self.values.select(needed, all, none);
        self.emit(trips);
        self.save(&carried);

        self.scopes.push(Vec::new());
        self.restore(&carried);
        let counter = self.values.at_depth(self.depth(), Op::Counter(self.epoch), &[], INT);
        self.vars.insert(open.0, counter);
        self.loops.push(open);
        self.atoms.clear();
        let outer_tiles: Vec<_> = self.tiles.keys().copied().collect();
        self.statements(body);
        self.loops.pop();
        self.atoms.clear();
        self.save(&carried);
        self.tiles.retain(|tile, _| outer_tiles.contains(tile));
        let body = self.scopes.pop().unwrap_or_default();

        self.push(Instruction::Loop { counter, trips, body });
        self.restore(&carried);
        // What was loaded after a barrier in the loop has gone out of scope with it.
        if self.barrier.1 > self.depth() {
            self.barrier = (self.epoch, self.depth());
        }
    }

    /// Puts what tiles hold into their variables.
    fn save(&mut self, tiles: &[TensorId]) {
        for tile in tiles {
            let is_new = !self.carriers.contains_key(tile);
            let first = *self.carriers.entry(*tile).or_insert(self.variables.len());
            for (variable, value) in (first..).zip(self.tiles[tile].clone()) {
                let value = self.values.widen(value, self.arrays[tile.0].width);
                self.emit(value);
                if is_new {
                    self.variables.push(*tile);
                    self.push(Instruction::Declare { variable, value });
                } else if !matches!(self.values.get(value).op, Op::Variable { variable: held, .. } if held == variable)
                {
                    self.push(Instruction::Set { variable, value });
                }
            }
        }
    }

    /// From here on, tiles hold whatever their variables do.
    fn restore(&mut self, tiles: &[TensorId]) {
        self.epoch += 1;
        let (epoch, depth) = (self.epoch, self.depth());
        for tile in tiles {
            let ty = Type { scalar: self.arrays[tile.0].scalar(), lanes: self.arrays[tile.0].width };
            for (variable, value) in
                (self.carriers[tile]..).zip(self.tiles.get_mut(tile).into_iter().flatten())
            {
                *value = self.values.at_depth(depth, Op::Variable { variable, epoch }, &[], ty);
            }
        }
    }
}
