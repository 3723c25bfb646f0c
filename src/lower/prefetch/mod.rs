//! Asks for memory while a device is busy with arithmetic, where it would not do so itself.

mod prefetcher;
mod rows;
mod staged;
mod weights;

use super::nest::Nests;
use crate::schedule::Capabilities;
use prefetcher::Prefetcher;

pub fn prefetch(nests: &mut Nests, capabilities: &Capabilities) {
    let Nests { arrays, prepare, run, .. } = nests;
    for nest in run.iter_mut().filter(|nest| nest.prefetches) {
        staged::fetch_staged_tiles(&mut nest.body, arrays);
    }
    if !capabilities.has_prefetch {
        return;
    }
    let packed = prepare.iter().map(|nest| nest.output).collect();
    let prefetcher = Prefetcher { arrays, packed, capabilities };
    for nest in run {
        let tasks = Vec::from_iter(nest.workgroups.iter().map(|&var| (var, var.extent.into())));
        prefetcher.fetch_weights(&mut nest.body, &tasks);
        prefetcher.fetch_rows(&mut nest.body, &nest.workgroups);
    }
}
