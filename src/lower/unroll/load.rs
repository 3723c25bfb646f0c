//! The value of a read: from a register, or from the vectors of memory that hold it.

use super::{At, Unroller};
use crate::lower::code::{Op, Type, ValueId};
use crate::lower::level::{count, is_lane};
use crate::lower::nest::Memory;
use crate::workload::{Index, Read, TensorId};

impl Unroller<'_> {
    pub fn read(&mut self, read: &Read, at: &At) -> ValueId {
        let mut point = 0i64;
        let mut seen = Vec::new();
        for index in &read.indices {
            index.for_each_var(&mut |var| {
                if let Some(value) = at.value(var).filter(|_| !seen.contains(&var)) {
                    seen.push(var);
                    point = point * var.extent + value;
                }
            });
        }
        if let Some(&known) = self.elements.get(&(read as *const Read, point)) {
            return known;
        }
        let copies = count(&seen) / if seen.iter().any(|&var| Some(var) == at.vector) { at.lanes } else { 1 };
        let stays = self.most_hoisted.is_some_and(|most| copies > most);
        self.floor = if stays { (self.epoch, self.depth()) } else { (0, 0) };
        let value = self.read_transposed(read, at).unwrap_or_else(|| {
            self.in_lanes(at, &read.indices, |this, lanes| {
                let fallback = read
                    .fallback
                    .as_deref()
                    .map(|fallback| this.expr(fallback, this.arrays[read.tensor.0].scalar(), at));
                this.element(read.tensor, &at.fix_all(&read.indices, lanes), fallback)
            })
        });
        self.floor = (0, 0);
        self.elements.insert((read, point), value);
        value
    }

    pub fn element(&mut self, id: TensorId, coordinates: &[Index], fallback: Option<ValueId>) -> ValueId {
        let scalar = self.arrays[id.0].scalar();
        if let Some(lane) = self.lane.filter(|_| coordinates.iter().any(|index| index.uses(is_lane))) {
            return self.vector(id, coordinates, fallback, Type { scalar, lanes: lane.extent });
        }
        let array = &self.arrays[id.0];
        let address = array.view.address(coordinates);
        if array.memory == Memory::Registers {
            let held = self.tiles[&id][(address.offset() / array.width) as usize];
            return self.values.lane(held, (address.offset() % array.width) as usize);
        }
        let element = self.unaligned(id, &address);
        let Some(fallback) = fallback else { return element };
        let inside = self.all_non_negative(&array.view.guards(coordinates));
        self.values.select(inside, element, fallback)
    }

    /// An element by its address. Where its lane is only known at run time, it is selected from a
    /// window of vectors in steps that neighbouring elements share.
    fn unaligned(&mut self, id: TensorId, address: &Index) -> ValueId {
        let width = self.arrays[id.0].width;
        let (base, shift) = (address.clone() - address.offset()).div_mod(width);
        let bits: Vec<_> =
            (0..width.ilog2()).map(|bit| (1 << bit, shift.div_mod(1 << bit).0.div_mod(2).1)).collect();
        self.shifted(id, &base, address.offset(), &bits)
    }

    fn shifted(&mut self, id: TensorId, base: &Index, offset: i64, bits: &[(i64, Index)]) -> ValueId {
        let Some(((weight, bit), lower)) = bits.split_last() else {
            let width = self.arrays[id.0].width;
            let vector = self.load(id, &(base.clone() + offset.div_euclid(width)));
            return self.values.lane(vector, offset.rem_euclid(width) as usize);
        };
        if let Some(known) = bit.as_constant() {
            return self.shifted(id, base, offset + known * weight, lower);
        }
        let is_set = self.non_negative(&(bit.clone() - 1));
        let [moved, kept] = [*weight, 0].map(|step| self.shifted(id, base, offset + step, lower));
        self.values.select(is_set, moved, kept)
    }

    fn load(&mut self, id: TensorId, index: &Index) -> ValueId {
        let array = &self.arrays[id.0];
        let length = array.view.elements().saturating_add(array.width - 1) / array.width;
        let (clamped, index) = match index.as_constant() {
            Some(known) => (false, self.values.int(known.clamp(0, length - 1))),
            None => (!index.range().is_within(length), self.index(index)),
        };
        let (epoch, depth) =
            if array.memory == Memory::Workgroup { self.barrier.max(self.floor) } else { self.floor };
        self.values.at_depth(
            depth,
            Op::Load { array: id, clamped, epoch },
            &[index],
            Type { scalar: array.scalar(), lanes: array.width },
        )
    }
}
