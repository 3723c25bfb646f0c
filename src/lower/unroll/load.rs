//! The value of an index, and of the element at some indices. Each needs the other, since an index may be read from a tensor.
//!
//! Where vectors need no alignment, adjacent lanes are one load, masked if it may leave its tensor, and a step of two is
//! a permutation of two loads. Elsewhere an element is selected from the aligned vectors that may hold it.

use super::state::Unroller;
use super::values::INT;
use crate::lower::code::{IntegerOp, Op, Type, ValueId};
use crate::lower::level::{LaneRuns, Level, MAX_SHUFFLED_LANES, is_lane, lane_runs, lane_stride};
use crate::lower::nest::{Memory, Scalar};
use crate::lower::proof::is_non_negative;
use crate::workload::{Atom, BinaryOp, DType, Index, Role, TensorId};

/// An array, and the last index that it has in this run if a load may pass that.
type Source = (TensorId, Option<ValueId>);

impl Unroller<'_> {
    pub fn per_lane(&mut self, lanes: i64, mut scalar: impl FnMut(&mut Self, i64) -> ValueId) -> ValueId {
        let lanes: Vec<_> = (0..lanes).map(|lane| scalar(self, lane)).collect();
        self.values.pack(&lanes)
    }

    pub fn all_non_negative(&mut self, guards: &[Index]) -> ValueId {
        let mut conditions: Vec<_> = guards.iter().map(|guard| self.non_negative(guard)).collect();
        conditions.sort_by_cached_key(|&condition| self.values.depth(condition));
        let always = self.values.bool(true);
        conditions.into_iter().fold(always, |all, condition| self.values.logic(Op::And, all, condition))
    }

    pub fn non_negative(&mut self, index: &Index) -> ValueId {
        let range = index.range();
        if range.max < 0 || is_non_negative(index, &self.loops) {
            return self.values.bool(range.max >= 0);
        }
        // Vectors have no division of integers.
        if let Some(undivided) = index.undivided(is_lane) {
            return self.non_negative(&undivided);
        }
        let (a, b, negated) = index.sides();
        let [a, b] = [a, b].map(|side| (self.index(&side), side.range()));
        let holds = self.values.at_least(a, b);
        if negated { self.values.not(holds) } else { holds }
    }

    /// Sums from the outermost term in, so that partial sums hoist, and adds the constant last.
    pub fn index(&mut self, index: &Index) -> ValueId {
        let term = |(atom, coefficient): &(Atom, i64)| {
            let atom = self.atom(atom);
            self.values.with_constant(IntegerOp::Mul, atom, *coefficient)
        };
        let mut terms: Vec<_> = index.terms().iter().map(term).collect();
        terms.sort_by_cached_key(|&term| self.values.depth(term));
        terms.push(self.values.int(index.offset()));
        let zero = self.values.int(0);
        terms.into_iter().fold(zero, |sum, term| self.values.integer(IntegerOp::Add, sum, term))
    }

    fn operation(&mut self, op: BinaryOp, [a, b]: &[Index; 2]) -> ValueId {
        let (range, offset) = (a.range(), a.offset());
        if (a.has_gather() || b.has_gather()) && range.with(b.range()).needs_unsigned() {
            let [a, b] = [a, b].map(|operand| {
                let value = self.index(operand);
                self.values.convert(value, Scalar::Unsigned)
            });
            let result = self.values.binary(op, a, b);
            return self.values.convert(result, Scalar::Int);
        }
        // Simplifying has made the offset positive, which could overflow a gathered value where the workload's own would not.
        if let (BinaryOp::Div | BinaryOp::Mod, Some(divisor)) = (op, b.as_constant())
            && a.has_gather()
            && offset != 0
            && !range.fits(DType::I32)
        {
            let (quotient, remainder) = (a.clone() - offset).div_mod(divisor);
            let (carry, remainder) = (remainder + offset).div_mod(divisor);
            return self.index(&if op == BinaryOp::Div { quotient + carry } else { remainder });
        }
        let (a, b) = (self.index(a), self.index(b));
        self.values.index_op(op, a, range, b)
    }

    fn atom(&mut self, atom: &Atom) -> ValueId {
        if let Some(&known) = self.atoms.get(atom) {
            return known;
        }
        let value = match atom {
            Atom::Var(var) => return self.vars[var],
            Atom::Length(length) => {
                let lengths =
                    self.arrays.iter().position(|array| array.memory == Memory::Buffer(Role::Lengths));
                let load = Op::Load {
                    array: TensorId(lengths.expect("a ranged size has a length")),
                    clamped: false,
                    epoch: 0,
                };
                let index = self.values.int(length.number as i64);
                self.values.make(load, &[index], INT)
            }
            Atom::Op(op, operands) => self.operation(*op, operands),
            Atom::Gather(gather) => {
                let fallback = gather.fallback.as_ref().map(|fallback| self.index(fallback));
                let fallback =
                    fallback.map(|value| self.values.convert(value, self.arrays[gather.tensor.0].scalar()));
                let element = self.element(gather.tensor, &gather.indices, fallback);
                let element = self.values.convert(element, Scalar::Int);
                // Proofs rely on its type's range, which an unwritten element of a wider array may be outside.
                let is_wider =
                    self.arrays[gather.tensor.0].dtype != gather.dtype || gather.dtype == DType::Bool;
                if is_wider && fallback.is_none() {
                    let least = self.values.with_constant(IntegerOp::Max, element, gather.dtype.range().min);
                    self.values.with_constant(IntegerOp::Min, least, gather.dtype.range().max)
                } else {
                    element
                }
            }
        };
        self.atoms.insert(atom.clone(), value);
        value
    }

    pub fn element(&mut self, id: TensorId, coordinates: &[Index], fallback: Option<ValueId>) -> ValueId {
        if self.lane.is_some() && coordinates.iter().any(|index| index.uses(is_lane)) {
            return self.vector(id, coordinates, fallback);
        }
        let array = &self.arrays[id.0];
        let address = array.view.address(coordinates);
        if array.memory == Memory::Registers {
            let held = self.tiles[&id][(address.offset() / array.width) as usize];
            return self.values.lane(held, (address.offset() % array.width) as usize);
        }
        let is_inside = |guard: &Index| is_non_negative(guard, &self.loops);
        let may_overrun =
            !array.view.ranged.is_empty() && !array.view.guards(coordinates).iter().all(is_inside);
        let element = if array.dtype.is_narrow() && !self.capabilities.has_unaligned_vectors {
            let (word, position) = address.div_mod(array.dtype.per_word());
            let (word, position) = (self.aligned_word(id, &word, may_overrun), self.index(&position));
            self.values.field(word, position, array.dtype)
        } else {
            self.unaligned(id, &address, may_overrun)
        };
        let Some(fallback) = fallback else { return element };
        let inside = self.all_non_negative(&array.view.guards(coordinates));
        self.values.select(inside, element, fallback)
    }

    /// The elements at coordinates that depend on the lane.
    fn vector(&mut self, id: TensorId, coordinates: &[Index], fallback: Option<ValueId>) -> ValueId {
        let (array, lanes) = (&self.arrays[id.0], self.capabilities.lanes);
        match (array.memory, lane_stride(&array.view.address(coordinates))) {
            (Memory::Registers, Some((1, first))) if array.width == lanes && first.offset() % lanes == 0 => {
                self.tiles[&id][(first.offset() / lanes) as usize]
            }
            (Memory::Buffer(_) | Memory::Workgroup, Some((1, first))) => {
                self.adjacent(id, &first, &array.view.guards(coordinates), fallback)
            }
            (Memory::Buffer(_) | Memory::Workgroup, Some((run, first)))
                if array.dtype.is_narrow()
                    && run == array.dtype.per_word()
                    && first.common_factor() % run == 0
                    && array.view.ranged.is_empty()
                    && array.view.elements() % run == 0
                    && array.view.guards(coordinates).is_empty() =>
            {
                let (position, (epoch, depth)) = (first.offset().rem_euclid(run), self.floor);
                let index = self.index(&(first - position));
                let words = self.values.at_depth(
                    depth,
                    Op::LoadWords { array: id, run, epoch },
                    &[index],
                    Type { lanes, ..INT },
                );
                let position = self.values.int(position);
                self.values.field(words, position, array.dtype)
            }
            (Memory::Buffer(_) | Memory::Workgroup, Some((-2 | -1 | 2, _)))
                if self.capabilities.has_lane_permutes =>
            {
                self.picked(id, coordinates, fallback)
                    .unwrap_or_else(|| self.gathered(id, coordinates, fallback))
            }
            (Memory::Buffer(_) | Memory::Workgroup, None) if self.capabilities.has_lane_permutes => self
                .shuffled(id, coordinates, fallback)
                .unwrap_or_else(|| self.gathered(id, coordinates, fallback)),
            _ => self.gathered(id, coordinates, fallback),
        }
    }

    /// Lanes out of the few vectors that hold them.
    fn shuffled(
        &mut self,
        id: TensorId,
        coordinates: &[Index],
        fallback: Option<ValueId>,
    ) -> Option<ValueId> {
        let (view, lane) = (&self.arrays[id.0].view, self.lane?);
        let LaneRuns { starts, places } = lane_runs(&view.address(coordinates), lane.extent)?;
        let elements = view.elements_in_run();
        let mut whole = None;
        for (run, start) in starts.into_iter().enumerate() {
            let address = start.clone() + lane;
            let loaded = self.adjacent(id, &start, &[elements.clone() - &address - 1, address], None);
            let mut order = [0; MAX_SHUFFLED_LANES];
            for (at, &(own, place)) in places.iter().enumerate() {
                order[at] = if own == run { (lane.extent + place) as u8 } else { at as u8 };
            }
            whole = Some(self.values.make(
                Op::Shuffle(order),
                &[whole.unwrap_or(loaded), loaded],
                self.values.get(loaded).ty,
            ));
        }
        let Some(fallback) = fallback else { return whole };
        let inside = self.all_non_negative(&view.guards(coordinates));
        Some(self.values.select(inside, whole?, fallback))
    }

    fn gathered(&mut self, id: TensorId, coordinates: &[Index], fallback: Option<ValueId>) -> ValueId {
        let (array, lanes) = (&self.arrays[id.0], self.capabilities.lanes);
        // It pays by testing all lanes at once. Without a test, scalar loads are quicker.
        if let Some(fallback) = fallback
            && let address = array.view.address(coordinates)
            && array.is_gathered_at_once(&address, self.capabilities)
        {
            let last = self.index(&(array.view.elements_in_run() - 1));
            let index = self.clamped(&address, last);
            let index = self.values.widen(index, lanes);
            let loaded = self.values.make(Op::Gather(id), &[index], Type { scalar: array.scalar(), lanes });
            let inside = self.all_non_negative(&array.view.guards(coordinates));
            return self.values.select(inside, loaded, fallback);
        }
        self.per_lane(lanes, |this, lane| {
            let at_lane = |index: &Index| index.substitute(&|var| is_lane(var).then(|| lane.into()));
            let fallback = fallback.map(|fallback| this.values.lane(fallback, lane as usize));
            this.element(id, &coordinates.iter().map(at_lane).collect::<Vec<_>>(), fallback)
        })
    }

    fn adjacent(
        &mut self,
        id: TensorId,
        first: &Index,
        guards: &[Index],
        fallback: Option<ValueId>,
    ) -> ValueId {
        let ty = Type { scalar: self.arrays[id.0].scalar(), lanes: self.capabilities.lanes };
        let inside = self.all_non_negative(guards);
        if let Some(fallback) = fallback.filter(|_| self.values.as_bool(inside) == Some(false)) {
            return self.values.widen(fallback, ty.lanes);
        }
        if self.values.as_bool(inside) == Some(true) {
            let (index, (epoch, depth)) = (self.index(first), self.floor);
            return self.values.at_depth(depth, Op::Load { array: id, clamped: false, epoch }, &[index], ty);
        }
        let of_all_lanes = Vec::from_iter(guards.iter().filter(|guard| !guard.uses(is_lane)).cloned());
        let is_near = self.all_non_negative(&of_all_lanes);
        let (index, mask) = (self.within(id, first, is_near), self.values.widen(inside, ty.lanes));
        let is_whole = inside == is_near;
        let loaded = match is_whole {
            true => self.values.make(Op::Load { array: id, clamped: false, epoch: 0 }, &[index], ty),
            false => self.values.make(Op::MaskedLoad(id), &[index, mask], ty),
        };
        match fallback.filter(|&fallback| is_whole || self.values.get(fallback).op != Op::Float(0)) {
            Some(fallback) => self.values.select(mask, loaded, fallback),
            None => loaded,
        }
    }

    /// A vector's address if `is_used`, and otherwise some address in the array: a masked load from a page that is not mapped
    /// takes hundreds of cycles. Addresses that differ by a small constant share the choice.
    fn within(&mut self, id: TensorId, address: &Index, is_used: ValueId) -> ValueId {
        if self.values.as_bool(is_used) == Some(true) {
            return self.index(address);
        }
        let view = &self.arrays[id.0].view;
        let room = if view.ranged.is_empty() { view.elements() - self.capabilities.lanes } else { 0 };
        let offset = address.offset().rem_euclid(room.max(1));
        let (base, start) = (self.index(&(address.clone() - offset)), self.values.int(0));
        let base = self.values.select(is_used, base, start);
        self.values.with_constant(IntegerOp::Add, base, offset)
    }

    /// Lanes a short step apart along one dimension, out of two vectors that end where they do.
    fn picked(&mut self, id: TensorId, coordinates: &[Index], fallback: Option<ValueId>) -> Option<ValueId> {
        let mut moving = (0..coordinates.len()).filter(|&at| coordinates[at].uses(is_lane));
        let (dimension, None) = (moving.next()?, moving.next()) else { return None };
        let (step, start) =
            lane_stride(&coordinates[dimension]).filter(|(step, _)| matches!(step, -2 | -1 | 2))?;
        if fallback.is_some_and(|fallback| self.values.get(fallback).ty.lanes > 1) {
            return None;
        }
        let ty = Type { scalar: self.arrays[id.0].scalar(), lanes: self.capabilities.lanes };
        let reach = step * (ty.lanes - 1);
        let [low, high] = [reach.min(0), reach.max(0) - (ty.lanes - 1)].map(|offset| {
            let mut window = coordinates.to_vec();
            window[dimension] = start.clone() + offset + Level::Lane.var(0, ty.lanes);
            let loaded = self.vector(id, &window, fallback);
            self.values.widen(loaded, ty.lanes)
        });
        Some(self.values.make(Op::Pick { first: -reach.min(0), step }, &[low, high], ty))
    }

    /// A word of narrow integers, by its position, where vectors must be aligned.
    pub fn aligned_word(&mut self, id: TensorId, position: &Index, may_overrun: bool) -> ValueId {
        let array = &self.arrays[id.0];
        let last = (may_overrun && !array.view.ranged.is_empty())
            .then(|| self.index(&(array.view.elements_in_run() - 1).div_mod(array.dtype.per_word()).0));
        self.load((id, last), position, array.dtype.per_word())
    }

    /// An element by its address. Where its lane is only known at run time, it is selected from a
    /// window of vectors in steps that neighbouring elements share. `may_overrun` is about ranged extents only.
    fn unaligned(&mut self, id: TensorId, address: &Index, may_overrun: bool) -> ValueId {
        let width = self.arrays[id.0].width;
        let (base, shift) = (address.clone() - address.offset()).div_mod(width);
        let bits: Vec<_> =
            (0..width.ilog2()).map(|bit| (1 << bit, shift.div_mod(1 << bit).0.div_mod(2).1)).collect();
        let view = &self.arrays[id.0].view;
        let is_clamped = may_overrun || !view.ranged.is_empty() && shift.as_constant().is_none();
        let last = is_clamped.then(|| self.index(&(view.elements_in_run() - 1).div_mod(width).0));
        self.shifted((id, last), &base, address.offset(), &bits)
    }

    fn shifted(
        &mut self,
        from @ (id, _): Source,
        base: &Index,
        offset: i64,
        bits: &[(i64, Index)],
    ) -> ValueId {
        let Some(((weight, bit), lower)) = bits.split_last() else {
            let width = self.arrays[id.0].width;
            let vector = self.load(from, &(base.clone() + offset.div_euclid(width)), width);
            return self.values.lane(vector, offset.rem_euclid(width) as usize);
        };
        if let Some(known) = bit.as_constant() {
            return self.shifted(from, base, offset + known * weight, lower);
        }
        let is_set = self.non_negative(&(bit.clone() - 1));
        let [moved, kept] = [*weight, 0].map(|step| self.shifted(from, base, offset + step, lower));
        self.values.select(is_set, moved, kept)
    }

    /// As an unsigned number, a negative index is past the last too.
    fn clamped(&mut self, index: &Index, last: ValueId) -> ValueId {
        let [index, last] =
            [self.index(index), last].map(|value| self.values.convert(value, Scalar::Unsigned));
        let within = self.values.integer(IntegerOp::Min, index, last);
        self.values.convert(within, Scalar::Int)
    }

    /// The index counts in units of so many elements.
    fn load(&mut self, (id, last): Source, index: &Index, unit: i64) -> ValueId {
        let array = &self.arrays[id.0];
        let length = array.view.elements().saturating_add(unit - 1) / unit;
        let (clamped, index) = match (index.as_constant(), last) {
            (_, Some(last)) => (false, self.clamped(index, last)),
            (Some(known), None) => (false, self.values.int(known.clamp(0, length - 1))),
            (None, None) => {
                (array.view.ranged.is_empty() && !index.range().is_within(length), self.index(index))
            }
        };
        let (epoch, depth) =
            if array.memory == Memory::Workgroup { self.barrier.max(self.floor) } else { self.floor };
        let ty = Type { scalar: array.scalar(), lanes: array.width };
        self.values.at_depth(depth, Op::Load { array: id, clamped, epoch }, &[index], ty)
    }
}
