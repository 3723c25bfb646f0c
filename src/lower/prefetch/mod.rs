//! Asks for memory while a core is busy with arithmetic, where its own prefetcher would not.

mod prefetcher;
mod rows;
mod weights;

use super::nest::Nests;
use crate::schedule::Capabilities;
use prefetcher::Prefetcher;

pub fn prefetch(nests: &mut Nests, capabilities: &Capabilities) {
    let Nests { arrays, prepare, run, .. } = nests;
    let packed = prepare.iter().map(|nest| nest.output).collect();
    let prefetcher = Prefetcher { arrays, packed, capabilities };
    for nest in run {
        let tasks = Vec::from_iter(nest.workgroups.iter().map(|&var| (var, var.extent.into())));
        prefetcher.fetch_weights(&mut nest.body, &tasks);
        prefetcher.fetch_rows(&mut nest.body, &nest.workgroups);
    }
}
