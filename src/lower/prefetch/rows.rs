//! Several passes over a row, as in a softmax, leave memory idle in those that find it in the cache. The longest such
//! pass fetches what the later ones will touch, and what the earlier ones will of the next row.

use super::prefetcher::{Prefetcher, iteration};
use crate::lower::level::count;
use crate::lower::nest::{Assign, Memory, Statement};
use crate::schedule::ceil_div;
use crate::workload::{Index, Role, TensorId, Var};

/// More at once would fill the core's queue of misses, and stall it.
const MAX_LINES: usize = 8;

/// A loop, and the large buffers that no loop before it has touched.
struct Pass {
    position: usize,
    work: f64,
    /// Each with its elements, if they lie together.
    fresh: Vec<(TensorId, Option<Stretch>)>,
}

/// Adjacent elements of an array.
struct Stretch {
    origin: Index,
    length: i64,
}

impl Prefetcher<'_> {
    pub fn fetch_rows(&self, statements: &mut [Statement], outer: &[Var]) {
        let mut loops = 0;
        for statement in statements.iter_mut() {
            if let Statement::Loop { var, body, .. } = statement {
                self.fetch_rows(body, &[outer, &[*var]].concat());
                loops += 1;
            }
        }
        let Some(&row) = outer.last().filter(|_| loops > 1) else { return };
        let passes = self.passes(statements, outer);
        let idle = passes.iter().filter(|pass| pass.fresh.is_empty());
        let Some(longest) = idle.max_by(|a, b| a.work.total_cmp(&b.work)) else { return };

        let mut wanted = Vec::new();
        for Pass { position, fresh, .. } in &passes {
            for (array, stretch) in fresh {
                // What does not move with the row is still in the cache.
                let moving = stretch.as_ref().filter(|stretch| stretch.origin.uses(|var| var == row));
                let Some(Stretch { origin, length }) = moving else { continue };
                let next = Index::from(row) + i64::from(*position < longest.position);
                wanted.push((*array, origin.substitute(&|var| (var == row).then(|| next.clone())), *length));
            }
        }
        let bytes: i64 = wanted.iter().map(|(array, _, length)| self.bytes(*array, *length)).sum();
        let mut caches = (1..=2).zip(self.capabilities.cache_bytes);
        let Some((cache, _)) = caches.find(|&(_, room)| 2 * bytes <= room) else {
            return;
        };
        let (body, inner) = innermost(&mut statements[longest.position]);
        for (array, origin, length) in wanted {
            let share = ceil_div(length, count(&inner));
            let prefetches = self.fetch(array, &(origin + iteration(&inner) * share), share, cache);
            body.splice(..0, prefetches.into_iter().take(MAX_LINES));
        }
    }

    fn passes(&self, statements: &[Statement], outer: &[Var]) -> Vec<Pass> {
        let mut passes = Vec::<Pass>::new();
        for (position, statement) in statements.iter().enumerate() {
            let Statement::Loop { .. } = statement else { continue };
            let mut fresh = Vec::new();
            for assign in Statement::assigns(std::slice::from_ref(statement)) {
                let reads = assign.value.reads().map(|read| (read.tensor, &read.indices));
                for (array, indices) in reads.chain([(assign.target, &assign.indices)]) {
                    let mut known = passes.iter().flat_map(|pass| &pass.fresh).chain(&fresh);
                    if self.is_streamed(array) && !known.any(|(known, _)| *known == array) {
                        fresh.push((array, stretch(&self.arrays[array.0].view.address(indices), outer)));
                    }
                }
            }
            passes.push(Pass { position, work: work(statement), fresh });
        }
        passes
    }

    fn is_streamed(&self, array: TensorId) -> bool {
        let is_fixed = |role| role == Role::Weight || self.packed.contains(&array);
        matches!(self.arrays[array.0].memory, Memory::Buffer(role) if !is_fixed(role)) && self.is_large(array)
    }
}

/// The elements that an address reaches while the outer loops stand still, unless there are gaps between them.
fn stretch(address: &Index, outer: &[Var]) -> Option<Stretch> {
    let is_inner = |var| !outer.contains(&var);
    let (moving, origin) = address.partition(|atom, _| Index::from(atom.clone()).uses(is_inner));
    let mut inner = Vec::new();
    moving.for_each_var(&mut |var| inner.extend((!inner.contains(&var)).then_some(var)));
    let (range, is_plain) = (moving.range(), !moving.uses(|var| !is_inner(var)) && !address.has_gather());
    let length = range.max - range.min + 1;
    (is_plain && length <= count(&inner)).then(|| Stretch { origin: origin + range.min, length })
}

fn work(statement: &Statement) -> f64 {
    match statement {
        Statement::Loop { var, body, .. } => var.extent as f64 * body.iter().map(work).sum::<f64>(),
        Statement::Assign(Assign { block, value, .. }) => count(&block.vars) as f64 * value.operations(),
        _ => 0.0,
    }
}

/// The body in which a loop does most of its work, and the loops around that.
fn innermost(statement: &mut Statement) -> (&mut Vec<Statement>, Vec<Var>) {
    let Statement::Loop { var, body, .. } = statement else { unreachable!("a pass is a loop") };
    let busiest = (0..body.len()).max_by(|&a, &b| work(&body[a]).total_cmp(&work(&body[b])));
    match busiest.filter(|&at| matches!(body[at], Statement::Loop { .. })) {
        Some(at) => {
            let (inside, loops) = innermost(&mut body[at]);
            (inside, [&[*var], &loops[..]].concat())
        }
        None => (body, vec![*var]),
    }
}
