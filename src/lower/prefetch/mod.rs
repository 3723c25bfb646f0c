//! Asks for memory while a device is busy with arithmetic, where it would not do so itself.

mod prefetcher;
mod rows;
mod staged;
mod weights;

use super::nest::Nests;
use crate::schedule::Capabilities;
use prefetcher::Prefetcher;

/// Loads staged tiles into registers ahead, where the schedule asks for that.
pub fn pipeline(Nests { arrays, run, .. }: &mut Nests) {
    for nest in run.iter_mut().filter(|nest| nest.prefetches) {
        staged::fetch_staged_tiles(&mut nest.body, arrays);
    }
}

/// Adds prefetch instructions.
pub fn prefetch(Nests { arrays, prepare, run, .. }: &mut Nests, capabilities: &Capabilities) {
    let packed = prepare.iter().map(|nest| nest.output).collect();
    let prefetcher = Prefetcher { arrays, packed, capabilities };
    for nest in run {
        let tasks = Vec::from_iter(nest.workgroups.iter().map(|&var| (var, var.extent.into())));
        prefetcher.fetch_weights(&mut nest.body, &tasks);
        prefetcher.fetch_rows(&mut nest.body, &nest.workgroups);
    }
}
