//! Fetches the next panel of a weight during the work on this one. Otherwise the first pass over a panel waits for
//! memory, and the later ones leave memory idle.

use super::prefetcher::{Prefetcher, iteration};
use crate::lower::level::count;
use crate::lower::nest::{Assign, Block, Statement};
use crate::schedule::ceil_div;
use crate::workload::{Atom, DType, Read, Var};

/// How many words ahead to fetch a weight that is only streamed. The processor's own prefetcher stops at the end of each page.
const DISTANCE: i64 = 1024;
/// A stream whose elements are used fewer times than this waits for memory anyway, and asking only slows it.
const MIN_USES: i64 = 4;

impl Prefetcher<'_> {
    pub fn fetch_weights(&self, statements: &mut Vec<Statement>, loops: &[Var]) {
        let is_weight = |read: &&Read| self.packed.contains(&read.tensor) && self.is_large(read.tensor);
        let mut prefetches = Vec::new();
        for statement in statements.iter_mut() {
            match statement {
                Statement::Loop { var, body, .. } => self.fetch_weights(body, &[loops, &[*var]].concat()),
                Statement::Assign(Assign { update: Some(_), value, block, .. }) => prefetches.extend(
                    value.reads().filter(is_weight).flat_map(|read| self.ahead_of(read, block, loops)),
                ),
                _ => {}
            }
        }
        statements.splice(..0, prefetches);
    }

    /// A panel is what the loops read inside the innermost ones that repeat it. Each repeat fetches its share of the next.
    fn ahead_of(&self, read: &Read, block: &Block, loops: &[Var]) -> Vec<Statement> {
        let view = &self.arrays[read.tensor.0].view;
        let address = view.address(&read.indices);
        let part = |vars: &[Var]| {
            address.partition(|atom, _| matches!(atom, Atom::Var(var) if vars.contains(var))).0
        };
        let moves = |var: &&Var| address.uses(|used| used == **var);
        let (outer, inner) = loops.split_at(loops.len() - loops.iter().rev().take_while(moves).count());
        let repeats = &outer[outer.len() - outer.iter().rev().take_while(|var| !moves(var)).count()..];
        let (step, origin) = (part(&block.vars).range().max + 1, part(outer));
        let panel = step * count(inner);

        let packed = Some(self.arrays[read.tensor.0].dtype)
            .filter(|dtype| dtype.is_narrow())
            .map_or(1, DType::per_word);
        let is_streamed =
            3 * self.bytes(read.tensor, panel) > self.capabilities.cache_bytes[1] || repeats.is_empty();
        let (first, share) = if is_streamed {
            (
                part(loops) + DISTANCE * packed,
                if count(&block.vars) * packed >= MIN_USES * step { step } else { 0 },
            )
        } else {
            let (share, is_last) = (ceil_div(step, count(repeats)), origin.as_constant().is_some());
            // Past the end, each prefetch would walk the page tables.
            let (_, next) = (origin + panel).div_mod(view.elements());
            (next + iteration(repeats.iter().chain(inner)) * share, if is_last { 0 } else { share })
        };
        self.fetch(read.tensor, &first, if inner.is_empty() { 0 } else { share }, 2)
    }
}
