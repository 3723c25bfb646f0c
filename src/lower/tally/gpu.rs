//! What a statement's loads and stores cost a warp.

use super::{ACCESS_CODE, Counter, Group, Varies};
use crate::lower::level::Level;
use crate::lower::nest::{Assign, Memory};
use crate::workload::Index;

/// The invocations that a GPU runs in step, and the bytes that it fetches together.
pub const WARP: i64 = 32;
const LINE: i64 = 128;

impl Counter<'_> {
    pub fn warp_accesses(&mut self, assign: &Assign, loads: Vec<Group>, store: Option<Group>) {
        loads.into_iter().for_each(|group| self.access(group, false, None));
        if let Some(group) = store {
            self.access(group, true, Some(assign.store_width(&self.arrays[assign.target.0])));
        }
    }

    fn access(
        &mut self,
        Group { array, base, mut offsets, guarded, .. }: Group,
        store: bool,
        width: Option<i64>,
    ) {
        let array = &self.arrays[array.0];
        let (width, element_bytes) = (width.unwrap_or(array.width), array.dtype.bytes() as i64);
        let mut varies = Varies::default();
        base.for_each_var(&mut |var| varies = varies.with(Varies::of(var)));
        if store {
            varies.depth = self.trips.len() - 1;
        }
        offsets.sort_unstable();
        offsets.dedup();
        let wanted = offsets.len() as f64;
        let aligned = base.common_factor() % width == 0;
        let reach = if aligned { 0 } else { width - 1 };
        let mut vectors: Vec<_> =
            offsets.iter().flat_map(|at| [at.div_euclid(width), (at + reach).div_euclid(width)]).collect();
        vectors.sort_unstable();
        vectors.dedup();
        let (instructions, elements) = (vectors.len() as f64, (vectors.len() as i64 * width) as f64);
        let selects = wanted * if aligned { 0.0 } else { 2.5 } + if guarded { wanted } else { 0.0 };

        let code = elements * if store { ACCESS_CODE / 2.0 } else { ACCESS_CODE };
        let runs = self.operations(varies, code + selects * 2.0);
        if varies.depth + 1 < self.trips.len() {
            self.hoisted += wanted * self.copies(varies);
        }
        self.tally.selects += runs * selects;
        let transactions = self.transactions(&base, array.memory, element_bytes, width);
        if matches!(array.memory, Memory::Buffer(_)) {
            let distinct = match base.uses(|var| Level::of(var) == Level::Local) {
                true => self.tally.invocations,
                false => self
                    .nest
                    .invocations
                    .iter()
                    .filter(|&&var| base.uses(|used| used == var))
                    .map(|var| var.extent as f64)
                    .product(),
            };
            self.tally.traffic += runs * wanted * distinct * element_bytes as f64;
            let step = base.probe(&|var| (Level::depth(var) == varies.depth && varies.depth > 0).into())
                - base.probe(&|_| 0);
            self.tally.far_loads +=
                if step.abs() * element_bytes >= LINE { runs * instructions } else { 0.0 };
        }
        let accesses = match (array.memory, store) {
            (Memory::Buffer(_), false) => &mut self.tally.buffer_loads,
            (Memory::Buffer(_), true) => &mut self.tally.buffer_stores,
            (_, false) => &mut self.tally.workgroup_loads,
            (_, true) => &mut self.tally.workgroup_stores,
        };
        accesses.instructions += runs * instructions;
        accesses.elements += runs * elements;
        accesses.transactions += runs * instructions * transactions;
    }

    /// For one instruction of the first warp.
    fn transactions(&self, base: &Index, memory: Memory, element_bytes: i64, width: i64) -> f64 {
        let unit = if memory == Memory::Workgroup { width * element_bytes } else { LINE };
        let place = |(number, digits): (usize, &Vec<i64>)| {
            let address = base.probe(&|var| match Level::of(var) {
                Level::Invocation => digits[Level::number(var)],
                Level::Local => number as i64,
                _ => 0,
            });
            address.saturating_mul(element_bytes).div_euclid(unit)
        };
        let mut places: Vec<_> = self.warp.iter().enumerate().map(place).collect();
        places.sort_unstable();
        places.dedup();
        if memory != Memory::Workgroup {
            return places.len() as f64;
        }
        let mut banks = [0u32; LINE as usize / 2];
        places.iter().for_each(|place| banks[place.rem_euclid(LINE / unit) as usize] += 1);
        banks.into_iter().max().unwrap_or(1).into()
    }
}
