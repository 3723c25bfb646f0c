//! Lowers a schedule to the loop IR, by these passes in order:
//!
//! 1. `split` rewrites each split reduction as two stages.
//! 2. `tile` builds a loop nest for each root stage, whose statements work on whole register tiles.
//! 3. `layout` adds the padded and blocked copies of inputs and weights.
//! 4. `prefetch` asks for memory early, where a loop would wait for it or leave it idle.
//! 5. `unroll` turns register tiles into named values and vectors.
//!
//! A search needs the first four for every point, and they take time in proportion to the number of stages, whatever
//! the tile sizes. Only the points that are measured are unrolled.

pub(crate) mod bind;
mod code;
mod layout;
pub(crate) mod level;
mod limits;
mod mapping;
pub(crate) mod nest;
mod prefetch;
mod print;
pub(crate) mod proof;
mod region;
mod split;
mod tile;
mod unroll;
mod view;

pub use code::{Binding, Instruction, IntegerOp, Kernel, Lowered, Op, SsaValue, Type, ValueId};
pub use limits::check_resources;
pub use nest::{KernelArray, Memory, Nests, Scalar, WeightLayouts};
pub use unroll::unroll;

use crate::hardware::Result;
pub use crate::schedule::DotProduct;
use crate::schedule::{Capabilities, Pipeline, Schedule};
use crate::workload::Within;

/// Runs the passes before unrolling, and shows `dump` the result of each. The inputs, weights and outputs, in order, may
/// lie within larger buffers.
pub fn build(
    pipeline: &Pipeline,
    schedule: Schedule,
    capabilities: &Capabilities,
    places: &[Option<Within>],
    dump: &mut impl FnMut(&str, &Nests),
) -> Result<Nests> {
    let (pipeline, schedule) = split::split_reductions(pipeline, schedule, capabilities);
    let mut nests = tile::tile(&pipeline, &schedule, capabilities)?;
    dump("tile", &nests);
    layout::move_within(&mut nests, places);
    layout::lay_out(&mut nests, &pipeline, &schedule, capabilities)?;
    dump("lay out", &nests);
    if nests.run.iter().any(|nest| nest.prefetches) {
        prefetch::pipeline(&mut nests);
        dump("pipeline", &nests);
    }
    if capabilities.has_prefetch {
        prefetch::prefetch(&mut nests, capabilities);
        dump("prefetch", &nests);
    }
    Ok(nests)
}
