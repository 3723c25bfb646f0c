//! Schedule to loop IR, and that IR's features.

mod bind;
mod code;
mod descent;
mod features;
mod grid;
mod guess;
mod layout;
mod level;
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
use crate::workload::Window;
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
    let nests = build(graph, schedule, hardware, &[], dump)?;
    limits::check_resources(&nests, hardware)?;
    let tallies: Vec<_> = nests.run.iter().map(|nest| Tally::of(nest, &nests, hardware)).collect();
    limits::check_code_size(&tallies, hardware)?;
    Ok((nests, tallies))
}

/// The inputs, weights and outputs, in order, may lie in windows of larger buffers.
fn build(
    graph: &Graph,
    schedule: Schedule,
    hardware: &Hardware,
    windows: &[Option<Window>],
    dump: &mut impl FnMut(&str, &Nests),
) -> Result<Nests, Unfit> {
    let (graph, schedule) = split::split_reductions(graph, schedule, hardware);
    let mut nests = tile::tile(&graph, &schedule, hardware)?;
    dump("tile", &nests);
    layout::move_into_windows(&mut nests, windows);
    layout::lay_out(&mut nests, &graph, &schedule, hardware)?;
    dump("lay out", &nests);
    if let Some(cpu) = hardware.cpu() {
        prefetch::prefetch(&mut nests, cpu);
        dump("prefetch", &nests);
    }
    Ok(nests)
}
