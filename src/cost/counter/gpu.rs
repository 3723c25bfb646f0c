//! What a statement's loads and stores cost a warp.

use super::state::{ACCESS_CODE, AccessGroup, Counter, Dependence};
use crate::lower::level::Level;
use crate::lower::nest::{Assign, Memory};
use crate::workload::Index;

/// The bytes that a GPU fetches together.
const LINE: i64 = 128;

impl Counter<'_> {
    pub fn warp_accesses(&mut self, assign: &Assign, loads: Vec<AccessGroup>, store: Option<AccessGroup>) {
        loads.iter().for_each(|group| self.access(group, false, self.arrays[group.array.0].width));
        if let Some(group) = store {
            self.access(&group, true, assign.store_width(&self.arrays[assign.target.0]));
        }
    }

    fn access(&mut self, group: &AccessGroup, store: bool, width: i64) {
        let (array, base, offsets) = (&self.arrays[group.array.0], &group.base, group.distinct_offsets());
        let (element_bytes, mut varies) = (array.dtype.bytes_of(1) as i64, Dependence::of_index(base));
        let is_packed = array.dtype.is_narrow() && !store;
        let width = if is_packed { array.dtype.per_word() } else { width };
        if store {
            varies.depth = self.depth();
        }
        let wanted = offsets.len() as f64;
        let aligned = base.common_factor() % width == 0;
        let reach = if aligned { 0 } else { width - 1 };
        let mut vectors: Vec<_> =
            offsets.iter().flat_map(|at| [at.div_euclid(width), (at + reach).div_euclid(width)]).collect();
        vectors.sort_unstable();
        vectors.dedup();
        let (instructions, elements) =
            (vectors.len() as f64, (vectors.len() as i64 * if is_packed { 1 } else { width }) as f64);
        let selects = wanted * if !aligned { 2.5 } else { f64::from(is_packed && group.word == 1) }
            + if group.guarded { wanted } else { 0.0 };

        let code = elements * if store { ACCESS_CODE / 2.0 } else { ACCESS_CODE };
        let runs = self.operations(varies, code + selects * 2.0);
        if varies.depth < self.depth() {
            self.hoisted += wanted * self.copies(varies);
        }
        self.counts.selects += runs * selects;
        let transactions = self.transactions(base, array.memory, element_bytes, width);
        if matches!(array.memory, Memory::Buffer(_)) {
            let used = self.nest.invocations.iter().filter(|&&var| base.uses(|used| used == var));
            let distinct = match base.uses(|var| Level::of(var) == Level::Local) {
                true => self.counts.invocations,
                false => used.map(|var| var.extent as f64).product(),
            };
            self.counts.traffic += runs * wanted * distinct * array.dtype.bits() as f64 / 8.0;
            let step = base.probe(&|var| (Level::depth(var) == varies.depth && varies.depth > 0).into())
                - base.probe(&|_| 0);
            self.counts.far_loads +=
                if step.abs() * element_bytes >= LINE { runs * instructions } else { 0.0 };
        }
        let accesses = match (array.memory, store) {
            (Memory::Buffer(_), false) => &mut self.counts.buffer_loads,
            (Memory::Buffer(_), true) => &mut self.counts.buffer_stores,
            (_, false) => &mut self.counts.workgroup_loads,
            (_, true) => &mut self.counts.workgroup_stores,
        };
        accesses.instructions += runs * instructions;
        accesses.elements += runs * elements;
        accesses.transactions += runs * instructions * transactions;
    }

    /// The cache lines, or turns at the banks of shared memory, that one instruction of the first warp needs.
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
