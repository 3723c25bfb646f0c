//! An assignment, point by point of its block: into a register tile, or into memory.

use super::evaluate::{At, Lanes};
use super::{Unroller, order};
use crate::lower::code::{Instruction, ValueId};
use crate::lower::level::{count, digits_of};
use crate::lower::nest::{Assign, Memory};
use crate::workload::Index;

impl Unroller<'_> {
    pub fn assign(&mut self, assign: &Assign) {
        let (target, block) = (&self.arrays[assign.target.0], &assign.block);
        let (address, width) = (target.view.address(&assign.indices), assign.store_width(target));
        let points = match self.lane {
            Some(_) => order::thrifty(assign, self.arrays),
            None => (0..count(&block.vars)).map(|point| digits_of(&block.vars, point)).collect(),
        };
        let run =
            self.lane.filter(|_| target.memory != Memory::Registers).and_then(|_| assign.store_run(target));
        self.elements.clear();
        for values in &points {
            let at = At { values, vector: block.vector, lanes: block.width() };
            if block.vector.and_then(|var| at.value(var)).is_some_and(|lane| lane % block.lanes != 0) {
                continue;
            }
            if let Some(run) = run {
                self.store_transposed(assign, &at, run);
                continue;
            }
            let value = self.expr(&assign.value, target.scalar(), &at);
            if target.memory == Memory::Registers {
                self.write_register(assign, at.fix(&address, Lanes::One(0)).offset(), value);
            } else if self.lane.is_some() {
                self.store_vector(assign, &at, value);
            } else {
                for lane in (0..block.width()).step_by(width as usize) {
                    let value = if width > 1 {
                        self.values.widen(value, width)
                    } else {
                        self.values.lane(value, lane as usize)
                    };
                    let lane = Lanes::One(lane);
                    self.store(
                        assign,
                        width,
                        &at.fix(&address, lane),
                        &at.fix_all(&assign.guards, lane),
                        value,
                    );
                }
            }
        }
        // Not left until they are needed: by then the workgroup memory they read may be overwritten.
        if assign.update.is_some() {
            for value in self.tiles[&assign.target].clone() {
                self.emit(value);
            }
        }
    }

    fn write_register(&mut self, assign: &Assign, address: i64, mut value: ValueId) {
        let array = &self.arrays[assign.target.0];
        let held = self
            .tiles
            .entry(assign.target)
            .or_insert_with(|| vec![value; (array.elements() / array.width) as usize]);
        let slot = &mut held[(address / array.width) as usize];
        if let Some(op) = assign.update {
            value = self.values.accumulate(op, *slot, value);
        }
        *slot = value;
        if assign.update.is_some() && self.lane.is_some() {
            self.emit(value);
        }
    }

    pub fn store(&mut self, assign: &Assign, width: i64, address: &Index, guards: &[Index], value: ValueId) {
        let guard = self.all_non_negative(guards);
        let guard = match self.values.as_bool(guard) {
            Some(false) => return,
            Some(true) => None,
            None => Some(self.emit(guard)),
        };
        let index = self.index(&address.split_multiples(width).0);
        let store = Instruction::Store {
            array: assign.target,
            value: self.emit(value),
            index: self.emit(index),
            guard,
        };
        self.push(store);
        self.bind(assign.target, width);
    }
}
