//! Which of a statement's accesses miss a CPU's caches.
//!
//! Lines are reused across a loop if one iteration's fit the cache. So at each level, the outermost
//! such loop brings each of its lines in once, every time that it runs.

use super::state::{AccessGroup, Counter};
use crate::lower::level::Level;
use crate::lower::nest::Memory;
use crate::workload::{Role, TensorId, Var, gcd};

/// The share of a cache that can be counted on.
const USABLE: f64 = 0.75;
/// Addresses this many bytes apart share a set of the first cache.
const WAY: i64 = 4096;
/// What starting a run costs at each level, in lines, until a prefetcher picks it up.
const RUN_UP: [f64; 3] = [0.5, 3.0, 3.0];

/// The cycles that arithmetic waits for a line of a weight from beyond the second cache, unless it is prefetched.
const WAIT: f64 = 8.0;
/// The same for the start of a run that misses each level.
const RESTART: [f64; 3] = [1.5, 25.0, 0.0];

/// What some loops touch of one array.
#[derive(Clone, Copy)]
struct Footprint {
    runs: f64,
    lines_in_run: f64,
    /// How many times fuller than the others the sets are that its runs fall in.
    crowding: f64,
}

impl Counter<'_> {
    pub fn count_misses<'g>(&mut self, groups: impl Iterator<Item = &'g AccessGroup>) {
        let loops: Vec<_> = self.workgroups.iter().chain(&self.loops).copied().collect();
        let footprints: Vec<_> = groups.map(|group| (group.array, self.footprints(group, &loops))).collect();
        let share = self.trips() / self.loops.iter().map(|var| var.extent as f64).product::<f64>();
        for (level, capacity) in self.capabilities.cache_bytes.into_iter().enumerate() {
            let fits = |&outside: &usize| {
                let lines = footprints.iter().map(|(_, footprints)| {
                    let Footprint { runs, lines_in_run, crowding } = footprints[outside];
                    runs * lines_in_run * if level < 2 { crowding } else { 1.0 }
                });
                lines.sum::<f64>() * self.capabilities.cache_line_bytes as f64 <= USABLE * capacity as f64
            };
            let outside = (0..=loops.len()).find(fits).unwrap_or(loops.len()).saturating_sub(1);
            let repeats: f64 = loops[..outside].iter().map(|var| var.extent as f64).product();
            for (array, footprints) in &footprints {
                let Footprint { runs, lines_in_run, .. } = footprints[outside];
                let (misses, runs) = (self.misses.entry(*array).or_default(), share * repeats * runs);
                misses.lines[level] = misses.lines[level].max(runs * (lines_in_run + RUN_UP[level]));
                misses.runs[level] = misses.runs[level].max(runs);
            }
        }
    }

    /// Sums the misses of all arrays. It leaves out the levels that hold all of a thread's data from one run to the next.
    pub fn total_misses(&mut self) {
        let Some(model) = self.core else { return };
        let buffers =
            self.misses.keys().map(|id| &self.arrays[id.0]).filter(|array| array.memory != Memory::Workgroup);
        let bytes = buffers.map(|array| array.bytes() as f64).sum::<f64>() / model.threads;
        // A temporary goes from one core's cache to another's, however small it is.
        let output = &self.arrays[self.nest.output.0];
        let handed_over = if output.memory == Memory::Buffer(Role::Temporary) { output.bytes() } else { 0 };
        self.counts.core.misses[1] =
            2.0 * handed_over as f64 / self.capabilities.cache_line_bytes as f64 / self.counts.workgroups;
        let mut misses: Vec<_> = self.misses.iter().collect();
        misses.sort_by_cached_key(|(id, _)| id.0);
        for (level, capacity) in self.capabilities.cache_bytes.into_iter().enumerate() {
            if bytes + self.counts.workgroup_bytes > USABLE * capacity as f64 {
                let all: f64 = misses.iter().map(|(_, misses)| misses.lines[level]).sum();
                let runs: f64 = misses.iter().map(|(_, misses)| misses.runs[level]).sum();
                self.counts.core.misses[level] += all / self.counts.workgroups;
                self.counts.core.cycles += RESTART[level] * runs / self.counts.workgroups;
            }
        }
        // Between two runs, other kernels usually push the weights out.
        let is_weight = |id: &TensorId| self.arrays[id.0].memory == Memory::Buffer(Role::Weight);
        let unprefetched = misses.iter().filter(|(id, _)| self.unprefetched.contains(id) || is_weight(id));
        let lines: f64 = unprefetched.map(|(_, misses)| misses.lines[1]).sum();
        self.counts.core.cycles += WAIT * lines / self.counts.workgroups;
    }

    /// The footprint of all the loops, then of those inside the first, and so on to that of the block alone.
    fn footprints(&self, group: &AccessGroup, loops: &[Var]) -> Vec<Footprint> {
        let stride = |moved: Var| {
            (group.base.probe(&|var| (var.id == moved.id).into()) - group.base.probe(&|_| 0)).abs()
        };
        let mut steps = offset_steps(group.distinct_offsets());
        let irregular = self.block.iter().copied().chain([Level::Lane.var(0, self.capabilities.lanes)]);
        steps.extend(irregular.map(|var| (stride(var), var.extent)));
        let (element, line) =
            (self.arrays[group.array.0].dtype.bits(), 8 * self.capabilities.cache_line_bytes);
        let mut footprints = vec![footprint(&mut steps, element, line)];
        for &var in loops.iter().rev() {
            steps.push((stride(var), var.extent));
            footprints.push(footprint(&mut steps, element, line));
        }
        footprints.reverse();
        footprints
    }
}

/// Strides and counts whose lattice has about the shape of the offsets.
fn offset_steps(mut offsets: Vec<i64>) -> Vec<(i64, i64)> {
    let mut steps = Vec::new();
    while let [first, second, ..] = offsets[..] {
        let is_even = |&(&offset, at): &(&i64, i64)| offset == first + at * (second - first);
        let count = offsets.iter().zip(0..).take_while(is_even).count();
        steps.push((second - first, count as i64));
        offsets = offsets.into_iter().step_by(count).collect();
    }
    steps
}

/// `element` and `line` are in bits.
fn footprint(steps: &mut [(i64, i64)], element: i64, line: i64) -> Footprint {
    steps.sort_unstable();
    let (mut run, mut runs, mut period) = (element, 1.0, 0);
    // The stride of the last step that repeated the run, and how many times it did.
    let mut rows = (0, 0);
    for &(stride, count) in steps.iter().filter(|(stride, count)| *stride > 0 && *count > 1) {
        let stride = stride.saturating_mul(element);
        if runs == 1.0 && stride <= run.max(line) {
            run = run.saturating_add(stride.saturating_mul(count - 1));
        } else if rows.0 > 0 && stride % rows.0 == 0 && stride / rows.0 < rows.1 {
            // A stencil's rows overlap.
            let more = rows.1 + stride / rows.0 * (count - 1);
            (runs, rows.1) = (runs * more as f64 / rows.1 as f64, more);
        } else {
            (runs, rows, period) = (runs * count as f64, (stride, count), gcd(period, stride));
        }
    }
    let lines_in_run = (run as f64 / line as f64).ceil();
    let spacing = if period > 0 { gcd(period, 8 * WAY) / line } else { 1 };
    Footprint { runs, lines_in_run, crowding: (spacing as f64 / lines_in_run).max(1.0) }
}
