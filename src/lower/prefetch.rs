//! Has a CPU fetch the next panel of a weight while it works on this one. Otherwise the first pass over a panel waits for
//! memory, and the later ones leave memory idle.

use super::nest::{Array, Assign, Block, Nests, Statement, count};
use crate::hardware::Cpu;
use crate::schedule::{Leaf, ceil_div};
use crate::workload::{Atom, Index, Read, TensorId, Var};

/// A smaller weight is not worth the instructions.
const LEAST_BYTES: u64 = 64 << 10;
/// In elements, where a weight is only streamed. The processor's own prefetcher stops at the end of each page.
const LEAD: i64 = 1024;
/// A stream whose elements are used fewer times than this waits for memory anyway, and asking only slows it.
const LEAST_USES: i64 = 4;

pub fn prefetch_weights(nests: &mut Nests, cpu: &Cpu) {
    let Nests { arrays, prepare, run, .. } = nests;
    let packed = prepare.iter().map(|nest| nest.output).filter(|id| arrays[id.0].bytes() >= LEAST_BYTES);
    let prefetcher = Prefetcher { arrays, weights: packed.collect(), cpu };
    for nest in run {
        prefetcher.insert(&mut nest.body, &nest.workgroups);
    }
}

struct Prefetcher<'a> {
    arrays: &'a [Array],
    weights: Vec<TensorId>,
    cpu: &'a Cpu,
}

impl Prefetcher<'_> {
    fn insert(&self, statements: &mut Vec<Statement>, loops: &[Var]) {
        let mut prefetches = Vec::new();
        for statement in statements.iter_mut() {
            match statement {
                Statement::Loop { var, body, .. } => self.insert(body, &[loops, &[*var]].concat()),
                Statement::Assign(Assign { update: Some(_), value, block, .. }) => {
                    Leaf::for_each(value, &mut |leaf| {
                        let weight = leaf.read().filter(|read| self.weights.contains(&read.tensor));
                        prefetches
                            .extend(weight.into_iter().flat_map(|read| self.ahead_of(read, block, loops)));
                    })
                }
                _ => {}
            }
        }
        statements.splice(..0, prefetches);
    }

    /// A panel is what the loops read inside the innermost ones that repeat it. Each repeat fetches its share of the next.
    fn ahead_of(&self, read: &Read, block: &Block, loops: &[Var]) -> Vec<Statement> {
        let array = &self.arrays[read.tensor.0];
        let (address, element_bytes) = (array.view.address(&read.indices), array.dtype.bytes() as i64);
        let part = |vars: &[Var]| {
            address.partition(|atom, _| matches!(atom, Atom::Var(var) if vars.contains(var))).0
        };
        let moves = |var: &&Var| address.uses(|used| used == **var);
        let (outer, inner) = loops.split_at(loops.len() - loops.iter().rev().take_while(moves).count());
        let repeats = &outer[outer.len() - outer.iter().rev().take_while(|var| !moves(var)).count()..];
        let (step, origin) = (part(&block.vars).range().max + 1, part(outer));
        let panel = step * count(inner);

        let (first, share) = if 3 * panel * element_bytes > self.cpu.cache_bytes[1].into()
            || repeats.is_empty()
        {
            (part(loops) + LEAD, if count(&block.vars) >= LEAST_USES * step { step } else { 0 })
        } else {
            let iteration =
                repeats.iter().chain(inner).fold(Index::default(), |number, &var| number * var.extent + var);
            let (share, is_last) = (ceil_div(step, count(repeats)), origin.as_constant().is_some());
            // Past the end, each prefetch would walk the page tables.
            let (_, next) = (origin + panel).div_mod(array.view.elements());
            (next + iteration * share, if is_last { 0 } else { share })
        };
        let line = i64::from(self.cpu.cache_line_bytes) / element_bytes;
        let prefetch = |at| Statement::Prefetch { array: read.tensor, address: first.clone() + at * line };
        (0..if inner.is_empty() { 0 } else { ceil_div(share, line) }).map(prefetch).collect()
    }
}
