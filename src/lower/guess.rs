//! Formulas for a kernel's time. They choose the default schedule and order the first candidates;
//! after that, measurements correct them.

use super::tally::{Tally, WARP};
use crate::hardware::{Cpu, Hardware};

/// In about a nanosecond.
pub fn guess(tally: &Tally, hardware: &Hardware) -> f64 {
    match hardware.cpu() {
        Some(cpu) => on_cpu(tally, cpu),
        None if hardware.software => on_software(tally),
        None => on_hardware(tally),
    }
}

/// A core overlaps most of its waiting for memory with its arithmetic.
fn on_cpu(tally: &Tally, cpu: &Cpu) -> f64 {
    const CYCLES_A_MISS: [f64; 3] = [0.7, 5.0, 5.0];
    const CYCLES_A_NANOSECOND: f64 = 3.0;
    let lines: f64 =
        tally.core.misses.iter().zip(CYCLES_A_MISS).map(|(misses, cycles)| misses * cycles).sum();
    let (memory, core) = (lines * f64::from(cpu.cache_line_bytes) / 64.0, tally.core.cycles);
    let task = 10.0 + (memory * memory + core * core).sqrt() + 0.2 * memory;
    // With few tasks, one late thread holds up the rest.
    let turns = (tally.workgroups / f64::from(cpu.threads)).ceil() + 0.05;
    let waking = if tally.workgroups > 1.0 { 600.0 } else { 20.0 };
    // Long code overflows the cache of decoded instructions, and takes long to compile.
    waking + turns * task * (1.0 + tally.code / 20_000.0) / CYCLES_A_NANOSECOND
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
