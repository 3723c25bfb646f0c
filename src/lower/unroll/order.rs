//! The order of a block's points, for a compiler that keeps to it. The order decides how many loaded values are alive at
//! once, and so whether accumulators spill.

use rustc_hash::FxHashMap;

use crate::lower::level::{Level, count, digits_of};
use crate::lower::nest::{Assign, KernelArray, Memory};
use crate::workload::{Index, Var};

/// With more variables than this, there are too many orders to try.
const MAX_PERMUTED: usize = 5;

/// The first point of each vector, with the loops nested in the way that keeps fewest values alive.
pub fn fewest_live_values(assign: &Assign, arrays: &[KernelArray]) -> Vec<Vec<i64>> {
    let mut nesting = assign.block.vars.clone();
    if assign.update.is_none() {
        return points(assign, &nesting);
    }
    // A reduction's own steps wait for each other, so among equals they are outermost.
    let is_in_tile = |var| assign.indices.iter().any(|index| index.uses(|used| used == var));
    nesting.sort_by_cached_key(|&var| is_in_tile(var).then(|| -assign.block.steps(var)));
    let loads = assign.value.reads().filter(|read| arrays[read.tensor.0].memory != Memory::Registers);
    let addresses = Vec::from_iter(loads.map(|read| arrays[read.tensor.0].view.address(&read.indices)));
    let (fixed, free) = nesting.split_at(nesting.len().saturating_sub(MAX_PERMUTED));
    let orders = permutations(free).into_iter().map(|free| points(assign, &[fixed, &free].concat()));
    orders.min_by_key(|points| most_alive(points, &addresses)).unwrap_or_default()
}

fn points(assign: &Assign, nesting: &[Var]) -> Vec<Vec<i64>> {
    let steps: Vec<_> = nesting.iter().map(|&var| Var { extent: assign.block.steps(var), ..var }).collect();
    let point = |number| {
        let mut values = vec![0; nesting.len()];
        for ((var, steps), step) in nesting.iter().zip(&steps).zip(digits_of(&steps, number)) {
            values[Level::number(*var)] = step * (var.extent / steps.extent);
        }
        values
    };
    (0..count(&steps)).map(point).collect()
}

fn most_alive(points: &[Vec<i64>], addresses: &[Index]) -> i32 {
    let mut lives = FxHashMap::default();
    for (time, point) in points.iter().enumerate() {
        let value = |var| if Level::of(var) == Level::Unrolled { point[Level::number(var)] } else { 0 };
        for (read, address) in addresses.iter().enumerate() {
            lives.entry((read, address.probe(&value))).or_insert((time, time)).1 = time;
        }
    }
    // A value that is used once is an operand straight from memory.
    let mut changes = vec![0; points.len() + 1];
    for (first, last) in lives.into_values().filter(|(first, last)| first < last) {
        changes[first] += 1;
        changes[last + 1] -= 1;
    }
    let alive = changes.into_iter().scan(0, |alive, change| {
        *alive += change;
        Some(*alive)
    });
    alive.max().unwrap_or(0)
}

/// The given order is first.
fn permutations(vars: &[Var]) -> Vec<Vec<Var>> {
    if vars.is_empty() {
        return vec![Vec::new()];
    }
    let starting_with = |first: usize| {
        let rest = permutations(&[&vars[..first], &vars[first + 1..]].concat());
        rest.into_iter().map(move |rest| [&vars[first..=first], &rest].concat())
    };
    (0..vars.len()).flat_map(starting_with).collect()
}
