//! Schedule to loop IR, and that IR's features.

mod bind;
mod code;
mod descent;
mod features;
mod grid;
mod guess;
mod layout;
mod limits;
mod nest;
mod panels;
mod prefetch;
mod print;
mod reduce;
mod region;
mod scratch;
mod space;
mod split;
mod stage;
mod tally;
mod tile;
mod unroll;
mod view;

pub use code::{Binding, Instruction, IntegerOp, Kernel, Lowered, Op, Scalar, Type, Value, ValueId};
pub use features::Yardstick;
pub use nest::{Array, Memory};
pub use space::KernelSpace;

use crate::hardware::Hardware;
use crate::schedule::{Graph, Schedule};
use crate::workload::{Role, Window};
use nest::Nests;
use tally::Tally;

/// A schedule, or a whole workload, does not fit the device.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(pub String);

/// The passes that a search needs of every point. They take time in proportion to the number of
/// stages, whatever the tile sizes, and [`unroll::unroll`] finishes the job for those it measures.
fn plan(
    graph: &Graph,
    schedule: Schedule,
    hardware: &Hardware,
    dump: &mut impl FnMut(&str, &Nests),
) -> Result<(Nests, Vec<Tally>), Unfit> {
    let (graph, schedule) = split::split_reductions(graph, schedule, hardware);
    let mut nests = tile::tile(&graph, &schedule, hardware)?;
    dump("tile", &nests);
    layout::lay_out(&mut nests, &graph, &schedule, hardware)?;
    dump("lay out", &nests);
    limits::check_resources(&nests, hardware)?;
    let tallies: Vec<_> = nests.run.iter().map(|nest| Tally::of(nest, &nests, hardware)).collect();
    limits::check_code_size(&tallies, hardware)?;
    Ok((nests, tallies))
}

/// The same passes for a point that has been through them, with its tensors moved into windows.
fn plan_within(
    graph: &Graph,
    schedule: Schedule,
    hardware: &Hardware,
    windows: &[Option<Window>],
) -> Result<Nests, Unfit> {
    let (graph, schedule) = split::split_reductions(graph, schedule, hardware);
    let mut nests = tile::tile(&graph, &schedule, hardware)?;
    for (id, window) in nests.interface.iter().zip(windows).filter(|(_, window)| window.is_some()) {
        // The larger buffer is a network's own, and so is whole vectors.
        let array = &mut nests.arrays[id.0];
        (array.view.window, array.memory) = (*window, Memory::Buffer(Role::Temporary));
    }
    layout::lay_out(&mut nests, &graph, &schedule, hardware)?;
    Ok(nests)
}
