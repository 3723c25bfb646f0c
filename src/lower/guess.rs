//! Formulas for a kernel's time. They choose the default schedule and order the first candidates;
//! after that, measurements correct them.

use super::tally::{Tally, WARP};

/// In about a nanosecond.
pub fn guess(tally: &Tally, software: bool) -> f64 {
    if software { on_software(tally) } else { on_hardware(tally) }
}

/// A software adapter runs a few invocations in the lanes of a CPU's vectors. It gathers every
/// element that it loads, so loads cost far more than arithmetic, and a barrier switches stacks.
pub fn on_software(tally: &Tally) -> f64 {
    const LANES: f64 = 4.0;
    const CORES: f64 = 4.0;
    let accesses = [tally.buffer_loads, tally.workgroup_loads, tally.buffer_stores, tally.workgroup_stores];
    let steps = 40.0
        + tally.arithmetic
        + 9.0 * tally.special
        + 1.5 * (tally.integer + tally.selects + tally.shuffles)
        + 8.0 * (accesses[0].elements + accesses[2].elements)
        + 25.0 * (accesses[1].elements + accesses[3].elements)
        + 5.0 * accesses.iter().map(|access| access.instructions).sum::<f64>()
        + 2.0 * tally.far_loads
        + 800.0 * tally.barriers
        + (6.0 + tally.accumulators) * tally.iterations;
    let workgroup = 300.0 + (tally.invocations / LANES).ceil() * steps + 10.0 * tally.workgroup_bytes;
    // Compiling takes most of a trial, so code has to earn its place: this is a thousandth of it.
    let compiling = 30.0 * (tally.code + tally.workgroup_bytes);
    50_000.0 + compiling + (tally.workgroups / CORES).ceil() * workgroup
}

/// A middling GPU: the slowest of arithmetic, the first cache, memory and latency decides.
pub fn on_hardware(tally: &Tally) -> f64 {
    const CORES: f64 = 32.0;
    const WARPS_ISSUED: f64 = 4.0;
    const RESIDENT_WARPS: f64 = 48.0;
    const RESIDENT_WORKGROUPS: f64 = 16.0;
    const REGISTER_FILE: f64 = 2048.0;
    /// Beyond this many, some GPUs spill.
    const REGISTERS: f64 = 128.0;
    const WORKGROUP_MEMORY: f64 = 65_536.0;
    const BYTES_A_CYCLE: f64 = 16.0;
    const LATENCY: f64 = 300.0;

    // Some GPUs run 64 invocations in step, so a smaller workgroup idles on them.
    let warps = (tally.invocations / WARP as f64).ceil().max(2.0);
    let per_core = (tally.workgroups / CORES).max(1.0);
    let accesses = [tally.buffer_loads, tally.buffer_stores, tally.workgroup_loads, tally.workgroup_stores];
    let instructions = 20.0
        + tally.arithmetic * 0.6
        + 6.0 * tally.special
        + tally.integer
        + tally.selects
        + 3.0 * tally.iterations
        + 2.0 * accesses.iter().map(|access| access.instructions).sum::<f64>();
    let cache = 2.0 * (accesses[0].transactions + accesses[1].transactions)
        + accesses[2].transactions
        + accesses[3].transactions
        + 0.25 * accesses.iter().map(|access| access.elements).sum::<f64>()
        + tally.shuffles
        + 2.0 * tally.barriers;

    let registers = 24.0 + tally.live + (tally.code / 40.0).min(48.0);
    let resident = (RESIDENT_WARPS.min(REGISTER_FILE / registers) / warps)
        .min(WORKGROUP_MEMORY / tally.workgroup_bytes.max(1.0))
        .clamp(1.0, RESIDENT_WORKGROUPS);
    let chain =
        2.0 * instructions + LATENCY * (1.0 + tally.waits) + 50.0 * tally.barriers + 20.0 * tally.shuffles;
    let bounds = [
        per_core * warps * instructions / WARPS_ISSUED,
        per_core * warps * cache,
        per_core * tally.traffic / BYTES_A_CYCLE,
        (per_core / resident).max(1.0) * chain,
    ];
    let spills = (registers / REGISTERS).max(1.0);
    let long_code = 1.0 + tally.code / 40_000.0;
    4_000.0 + bounds.iter().map(|bound| bound * bound).sum::<f64>().sqrt() * spills * spills * long_code
}
