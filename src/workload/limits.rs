//! How large a workload may be. The limits bound the stack and the time of every later pass.

pub const TEXT_BYTES: usize = 128 * 1024;
pub const NAME_LENGTH: usize = 64;
/// Sizes and tensors together. Every statement defines one, so this bounds statements too.
pub const DEFINITIONS: usize = 512;
/// The dimensions of a tensor, and the variables of one reduction.
pub const RANK: usize = 8;
/// The sizes that are ranges.
pub const RANGED_SIZES: usize = 8;
/// The depth of one expression's tree, in which `a + b + c` is three deep.
pub const NESTING: usize = 256;
/// The depths of expressions, added up along any chain of tensors that read one another.
pub const CHAIN_DEPTH: usize = 512;
/// The elements of a tensor, and the terms of a reduction with those around it.
pub const ELEMENTS: i64 = i32::MAX as i64;
/// The elements of an intermediate tensor. Past [`ELEMENTS`] it cannot be stored, so its readers compute it.
pub const INTERMEDIATE_ELEMENTS: i64 = 1 << 40;
/// The arithmetic in one run, as [`Workload::operations`](super::Workload::operations) counts them.
pub const OPERATIONS: f64 = 1e14;
/// The steps that proving all of a workload's reads in range may take.
pub const PROOF_STEPS: usize = 2_000_000;
