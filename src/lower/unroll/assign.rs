//! An assignment, point by point of its block: into a register tile, or into memory.

use super::evaluate::{BlockPoint, Lanes};
use super::order;
use super::state::Unroller;
use crate::lower::code::{Instruction, IntegerOp, Op, Type, ValueId};
use crate::lower::level::{Level, count, digits_of, lane_stride};
use crate::lower::nest::{Assign, Memory, Scalar};
use crate::workload::{DType, Expr, Index, Var};

impl Unroller<'_> {
    pub fn assign(&mut self, assign: &Assign) {
        let (target, block) = (&self.arrays[assign.target.0], &assign.block);
        let (address, width) = (target.view.address(&assign.indices), assign.store_width(target));
        let points = match self.capabilities.keeps_instruction_order {
            true => order::fewest_live_values(assign, self.arrays),
            false => (0..count(&block.vars)).map(|point| digits_of(&block.vars, point)).collect(),
        };
        let can_transpose = self.capabilities.has_lane_permutes
            && target.memory != Memory::Registers
            && assign.update.is_none();
        let run = can_transpose.then(|| assign.store_run(target)).flatten();
        self.elements.clear();
        let mut corrections = vec![None; block.dot.map_or(0, |_| self.tiles[&assign.target].len())];
        for values in &points {
            let at = BlockPoint { values, vector: block.vector, lanes: block.width() };
            if block.vector.and_then(|var| at.value(var)).is_some_and(|lane| lane % block.lanes != 0) {
                continue;
            }
            if let Some(run) = run {
                self.store_transposed(assign, &at, run);
                continue;
            }
            if let Some((along, types)) = block.word.zip(block.dot) {
                self.add_dot_product(assign, (along, types), &at, &mut corrections);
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
                    let guards = at.fix_all(&assign.guards, Lanes::One(lane));
                    self.store(assign, width, &at.fix(&address, Lanes::One(lane)), &guards, value);
                }
            }
        }
        for (slot, correction) in corrections.into_iter().enumerate() {
            self.correct(assign, slot, correction);
        }
        // Not left until they are needed: by then the workgroup memory they read may be overwritten, and a
        // prefetch would be too late.
        if (assign.update.is_some() || self.carriers.contains_key(&assign.target))
            && target.memory == Memory::Registers
        {
            for value in self.tiles[&assign.target].clone() {
                self.emit(value);
            }
        }
    }

    /// A tile's rows or columns have the same corrections, which they share if those are summed apart. That keeps the
    /// factors in registers for longer, unless the next compiler reorders it.
    fn add_dot_product(
        &mut self,
        assign: &Assign,
        (along, types): (Var, [DType; 2]),
        at: &BlockPoint,
        corrections: &mut [Option<ValueId>],
    ) {
        let (Expr::Binary(_, a, b), Some(0)) = (&assign.value, at.value(along)) else { return };
        let (array, words) =
            (&self.arrays[assign.target.0], [a, b].map(|factor| self.word(factor, along, at)));
        let slot =
            (at.fix(&array.view.address(&assign.indices), Lanes::One(0)).offset() / array.width) as usize;
        let total = self.values.widen(self.tiles[&assign.target][slot], array.width);
        let total = self.values.dot(
            self.capabilities.dot,
            [0, 1].map(|side| (words[side], types[side])),
            total,
            &mut corrections[slot],
        );
        self.tiles.entry(assign.target).and_modify(|held| held[slot] = total);
        if self.capabilities.keeps_instruction_order {
            self.correct(assign, slot, corrections[slot].take());
            self.emit(self.tiles[&assign.target][slot]);
        }
    }

    fn correct(&mut self, assign: &Assign, slot: usize, correction: Option<ValueId>) {
        if let Some((correction, held)) = correction.zip(self.tiles.get_mut(&assign.target)) {
            held[slot] = self.values.wrapping(IntegerOp::Add, held[slot], correction);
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
        if assign.update.is_some() && self.capabilities.keeps_instruction_order {
            self.emit(value);
        }
    }

    /// Stores a vector whole where its lanes are adjacent, and otherwise one by one.
    fn store_vector(&mut self, assign: &Assign, at: &BlockPoint, value: ValueId) {
        let value = self.values.uncut(value, self.arrays[assign.target.0].dtype);
        let (view, guards) = (&self.arrays[assign.target.0].view, at.fix_all(&assign.guards, Lanes::One(0)));
        if let Some((1, first)) = lane_stride(&view.address(&at.fix_all(&assign.indices, Lanes::All))) {
            let value = self.values.widen(value, at.lanes);
            return self.store(assign, 1, &first, &guards, value);
        }
        for lane in 0..at.lanes {
            let value = self.values.lane(value, lane as usize);
            let address = view.address(&at.fix_all(&assign.indices, Lanes::One(lane)));
            self.store(assign, 1, &address, &guards, value);
        }
    }

    /// Stores the vectors at this point and at the next steps of a variable, if it is the first of their run.
    fn store_transposed(&mut self, assign: &Assign, at: &BlockPoint, (along, run): (Var, i64)) {
        if at.value(along).is_some_and(|position| position % run != 0) {
            return;
        }
        let vector_at = |step| {
            let mut values = at.values.to_vec();
            values[Level::number(along)] += step;
            self.expr(&assign.value, Scalar::Float, &BlockPoint { values: &values, ..*at })
        };
        let vectors = (0..run).map(vector_at).collect();
        let (rows, guards) =
            (self.values.transpose(vectors, at.lanes), at.fix_all(&assign.guards, Lanes::One(0)));
        for lane in 0..at.lanes {
            let (row, ty) = (rows[(lane % run) as usize], Type { scalar: Scalar::Float, lanes: run });
            let value =
                if run < at.lanes { self.values.make(Op::Run(lane - lane % run), &[row], ty) } else { row };
            let address =
                self.arrays[assign.target.0].view.address(&at.fix_all(&assign.indices, Lanes::One(lane)));
            self.store(assign, 1, &address, &guards, value);
        }
    }

    fn store(&mut self, assign: &Assign, width: i64, address: &Index, guards: &[Index], value: ValueId) {
        let guard = self.all_non_negative(guards);
        let guard = match self.values.as_bool(guard) {
            Some(false) => return,
            Some(true) => None,
            None => Some(self.emit(guard)),
        };
        let index = self.index(&address.split_multiples(width).0);
        let (value, index) = (self.emit(value), self.emit(index));
        self.push(Instruction::Store { array: assign.target, value, index, guard, update: assign.update });
        self.bind(assign.target, width);
    }
}
