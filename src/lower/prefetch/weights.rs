//! Fetches the next panel of a weight during the work on this one. Otherwise the first pass over a panel waits for
//! memory, and the later ones leave memory idle.

use super::prefetcher::{Prefetcher, iteration};
use crate::lower::level::count;
use crate::lower::nest::{Assign, Block, Statement};
use crate::lower::proof::Trips;
use crate::schedule::ceil_div;
use crate::workload::{Atom, BinaryOp, DType, Index, Read, Var};

/// How many words ahead to fetch a weight that is only streamed. The processor's own prefetcher stops at the end of each page.
const DISTANCE: i64 = 1024;
/// A stream whose elements are used fewer times than this waits for memory anyway, and asking only slows it.
const MIN_USES: i64 = 4;

impl Prefetcher<'_> {
    pub fn fetch_weights(&self, statements: &mut Vec<Statement>, loops: &[Trips]) {
        let is_weight = |read: &&Read| self.packed.contains(&read.tensor) && self.is_large(read.tensor);
        let mut prefetches = Vec::new();
        for statement in statements.iter_mut() {
            match statement {
                Statement::Loop { var, trips, body, .. } => {
                    self.fetch_weights(body, &[loops, &[(*var, trips.clone())]].concat())
                }
                Statement::Assign(Assign { update: Some(_), value, block, .. }) => prefetches.extend(
                    value.reads().filter(is_weight).flat_map(|read| self.ahead_of(read, block, loops)),
                ),
                _ => {}
            }
        }
        statements.splice(..0, prefetches);
    }

    /// A panel is what the loops read inside the innermost ones that repeat it. Each repeat fetches its share of the next.
    fn ahead_of(&self, read: &Read, block: &Block, open: &[Trips]) -> Vec<Statement> {
        let loops = &Vec::from_iter(open.iter().map(|(var, _)| *var));
        let view = &self.arrays[read.tensor.0].view;
        let address = view.address(&read.indices);
        let part = |vars: &[Var]| {
            address.partition(|atom, _| matches!(atom, Atom::Var(var) if vars.contains(var))).0
        };
        let moves = |var: &&Var| address.uses(|used| used == **var);
        let (outer, inner) = loops.split_at(loops.len() - loops.iter().rev().take_while(moves).count());
        let repeats =
            &open[outer.len() - outer.iter().rev().take_while(|var| !moves(var)).count()..outer.len()];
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
            let times = |a: Index, b: &Index| Index::binary(BinaryOp::Mul, a, b.clone());
            let (repeat, total) =
                repeats.iter().fold((0.into(), 1.into()), |(repeat, total), (var, trips)| {
                    (times(repeat, trips) + *var, times(total, trips))
                });
            let share = Index::binary(BinaryOp::Div, total.clone() + (step - 1), total.clone());
            // At a shorter length than the typical one, each repeat has more to fetch.
            let fewest = total.as_constant().unwrap_or(total.probe(&|_| 0) / 2 + 1);
            // Past the end, each prefetch would walk the page tables.
            let (_, next) = (origin.clone() + panel).div_mod(view.elements());
            let first = next + times(repeat * count(inner) + iteration(inner), &share);
            (first, if origin.as_constant().is_some() { 0 } else { ceil_div(step, fewest) })
        };
        self.fetch(read.tensor, &first, if inner.is_empty() { 0 } else { share }, 2)
    }
}
