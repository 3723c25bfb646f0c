//! A scatter is two kernels: one fills its buffer with the identity, and the other combines each term into its own element.
//! Invocations do that atomically. A task of one invocation owns all the elements that its terms can reach.

use crate::lower::bind::{Bindings, below, bound, lookup};
use crate::lower::mapping::AxisMapping;
use crate::schedule::{Capabilities, Reduction, ReductionTiling, Stage, Tile, Tiling, plain_tiling};
use crate::workload::{Bounds, Index, Var, gcd};

/// A row is combined at most this many vectors at a time.
const MAX_VECTORS: i64 = 4;

/// The loops over a scatter's terms. Its bindings cover the stage's axes too.
pub fn mapping(
    stage: &Stage,
    reduction: &Reduction,
    tiling: &ReductionTiling,
    bounds: &Bounds,
    capabilities: &Capabilities,
) -> AxisMapping {
    let (Reduction { over, targets, .. }, mut bounds) = (reduction, bounds.clone());
    let is_target = |axis: &Var| targets.iter().any(|(own, _)| own == axis);
    let (outer, inner) =
        stage.axes.split_at(stage.axes.iter().position(is_target).expect("there is a target"));
    let (main, whole) = (tiling.main.axis.0[0], tiling.main.axis.length(&bounds));
    let length = whole.ceil_div(tiling.split);
    let within_part = bounds.declare(u32::MAX - 1, &length);
    let over = over.iter().map(|&var| if var == main { within_part } else { var });
    let loops = Vec::from_iter(
        outer.iter().copied().chain(over).chain(inner.iter().copied().filter(|axis| !is_target(axis))),
    );

    let tiles = match capabilities.has_invocations() {
        true => plain_tiling(&loops, &bounds, false, capabilities),
        false => {
            let moves_target = |var| targets.iter().any(|(_, index)| index.uses(|used| used == var));
            let row = loops
                .last()
                .filter(|&&last| inner.contains(&last) && !moves_target(last) && !bounds.is_ranged(last));
            owning_tiles(&loops, outer.len(), row.copied(), capabilities.lanes)
        }
    };
    let mut mapping = AxisMapping::new(&tiles, &bounds, capabilities);
    let part =
        if tiling.split > 1 { bound(&outer[..1], &mapping.bindings).remove(0) } else { Index::default() };
    let position = part.expanded_product(&length) + bound(&[within_part], &mapping.bindings).remove(0);
    mapping.guards.extend(below(&position, whole).filter(|_| tiling.split > 1));
    mapping.bindings.push((main, position));
    let restated =
        |(axis, index): &(Var, Index)| (*axis, index.substitute(&|var| lookup(&mapping.bindings, var)));
    let targets: Bindings = targets.iter().map(restated).collect();
    mapping.bindings.extend(targets);
    mapping
}

/// A task for each point of the first so many loops. Every tile divides its axis.
fn owning_tiles(loops: &[Var], outer: usize, row: Option<Var>, lanes: i64) -> Tiling {
    let tile = |(at, &var): (usize, &Var)| {
        let vector = Some(var) == row && var.extent % lanes == 0;
        let registers = if vector { gcd(var.extent, MAX_VECTORS * lanes) } else { 1 };
        Tile { registers, vector, serial: if at < outer { 1 } else { var.extent }, ..Tile::single(&[var]) }
    };
    Tiling::of(loops.iter().enumerate().map(tile).collect())
}
