//! Loops, and the variables that carry register tiles round them.

use super::Unroller;
use super::values::INT;
use crate::lower::code::{Instruction, Op, Type};
use crate::lower::nest::Statement;
use crate::workload::{Index, TensorId, Var};

impl Unroller<'_> {
    pub fn repeat(&mut self, var: Var, guards: &[Index], body: &[Statement]) {
        let updated = Statement::assigns(body).into_iter().filter(|assign| assign.update.is_some());
        let mut carried: Vec<_> =
            updated.map(|assign| assign.target).filter(|tile| self.tiles.contains_key(tile)).collect();
        carried.dedup();
        let (needed, all, none) =
            (self.all_non_negative(guards), self.values.int(var.extent), self.values.int(0));
        let trips = self.values.select(needed, all, none);
        self.emit(trips);
        self.save(&carried);

        self.scopes.push(Vec::new());
        self.restore(&carried);
        let counter = self.values.at_depth(self.depth(), Op::Counter(self.epoch), &[], INT);
        self.vars.insert(var, counter);
        self.atoms.clear();
        let outer_tiles: Vec<_> = self.tiles.keys().copied().collect();
        self.statements(body);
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
