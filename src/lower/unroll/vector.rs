//! A CPU's vectors, which are loaded and stored at any alignment, and masked where they may stray.

use super::Unroller;
use super::evaluate::{At, Lanes};
use crate::lower::code::{Op, Scalar, Type, ValueId};
use crate::lower::level::{Level, is_lane, lane_stride};
use crate::lower::nest::{Assign, Memory};
use crate::workload::{Index, ReduceOp, TensorId};

impl Unroller<'_> {
    /// The elements at coordinates that depend on the lane.
    pub fn vector(
        &mut self,
        id: TensorId,
        coordinates: &[Index],
        fallback: Option<ValueId>,
        ty: Type,
    ) -> ValueId {
        let array = &self.arrays[id.0];
        match (array.memory, lane_stride(&array.view.address(coordinates))) {
            (Memory::Registers, Some((1, first)))
                if array.width == ty.lanes && first.offset() % ty.lanes == 0 =>
            {
                self.tiles[&id][(first.offset() / ty.lanes) as usize]
            }
            (Memory::Buffer(_) | Memory::Workgroup, Some((1, first))) => {
                self.adjacent(id, &first, &array.view.guards(coordinates), fallback, ty)
            }
            (Memory::Buffer(_) | Memory::Workgroup, Some((-2 | -1 | 2, _))) => self
                .picked(id, coordinates, fallback, ty)
                .unwrap_or_else(|| self.gathered(id, coordinates, fallback, ty)),
            _ => self.gathered(id, coordinates, fallback, ty),
        }
    }

    fn gathered(
        &mut self,
        id: TensorId,
        coordinates: &[Index],
        fallback: Option<ValueId>,
        ty: Type,
    ) -> ValueId {
        self.per_lane(ty.lanes, |this, lane| {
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
        ty: Type,
    ) -> ValueId {
        let (inside, index) = (self.all_non_negative(guards), self.index(first));
        if self.values.as_bool(inside) == Some(true) {
            let (epoch, depth) = self.floor;
            return self.values.at_depth(depth, Op::Load { array: id, clamped: false, epoch }, &[index], ty);
        }
        let mask = self.values.widen(inside, ty.lanes);
        let loaded = self.values.make(Op::MaskedLoad(id), &[index, mask], ty);
        match fallback.filter(|&fallback| self.values.get(fallback).op != Op::Float(0)) {
            Some(fallback) => self.values.select(mask, loaded, fallback),
            None => loaded,
        }
    }

    /// Lanes a short step apart along one dimension, out of two vectors that end where they do.
    fn picked(
        &mut self,
        id: TensorId,
        coordinates: &[Index],
        fallback: Option<ValueId>,
        ty: Type,
    ) -> Option<ValueId> {
        let mut moving = (0..coordinates.len()).filter(|&at| coordinates[at].uses(is_lane));
        let (dimension, None) = (moving.next()?, moving.next()) else { return None };
        let (step, start) =
            lane_stride(&coordinates[dimension]).filter(|(step, _)| matches!(step, -2 | -1 | 2))?;
        if fallback.is_some_and(|fallback| self.values.get(fallback).ty.lanes > 1) {
            return None;
        }
        let reach = step * (ty.lanes - 1);
        let [low, high] = [reach.min(0), reach.max(0) - (ty.lanes - 1)].map(|offset| {
            let mut window = coordinates.to_vec();
            window[dimension] = start.clone() + offset + Level::Lane.var(0, ty.lanes);
            let loaded = self.vector(id, &window, fallback, ty);
            self.values.widen(loaded, ty.lanes)
        });
        Some(self.values.make(Op::Pick { first: -reach.min(0), step }, &[low, high], ty))
    }

    /// Stores a vector whole where its lanes are adjacent, and otherwise one by one.
    pub fn store_vector(&mut self, assign: &Assign, at: &At, value: ValueId) {
        let (view, guards) = (&self.arrays[assign.target.0].view, at.fix_all(&assign.guards, Lanes::One(0)));
        if let Some((1, first)) = lane_stride(&view.address(&at.fix_all(&assign.indices, Lanes::All))) {
            let value = self.values.widen(value, at.lanes);
            return self.store(assign, 1, &first, &guards, value);
        }
        for lane in 0..at.lanes {
            let value = self.values.lane(value, lane as usize);
            self.store(
                assign,
                1,
                &view.address(&at.fix_all(&assign.indices, Lanes::One(lane))),
                &guards,
                value,
            );
        }
    }

    pub fn fold(&mut self, from: TensorId, to: TensorId, op: ReduceOp) {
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
}
