//! Names for workloads and programs that are the same on every platform.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

use super::canonical::Canonical;
use crate::program::Program;
use crate::space::Parameters;
use crate::workload::{Extent, Role, Size, Sizes, Tensor, Workload, describe_shape, ranged};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct WorkloadId {
    /// Of the parsed tensors, so comments and layout leave it alone and sizes change it.
    pub hash: String,
    /// For people, as in `A[8, 4], B[4] -> C[8]`.
    pub signature: String,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "{ [name: string]: Size }"))]
    pub sizes: BTreeMap<String, Size>,
    /// It was timed as a network's layer runs, with its weights out of the caches.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cold_weights: bool,
}

impl WorkloadId {
    pub fn of(workload: &Workload) -> WorkloadId {
        let list = |roles: &[Role]| {
            let tensors = workload.tensors.iter().filter(|tensor| roles.contains(&tensor.role));
            let described = |Tensor { name, shape, extents, .. }: &Tensor| {
                format!("{name}{}", describe_shape(&Extent::of_shape(extents, &workload.sizes), shape))
            };
            Vec::from_iter(tensors.map(described)).join(", ")
        };
        WorkloadId {
            hash: hash(format_args!("{}", Canonical(workload))),
            signature: format!(
                "{} -> {}{}",
                list(&[Role::Input, Role::Weight]),
                list(&[Role::Output]),
                ranges(&workload.sizes)
            ),
            sizes: workload.sizes.iter().cloned().collect(),
            cold_weights: false,
        }
    }
}

/// What a signature says of ranged sizes, as in `, T = 1..=512`.
pub fn ranges(sizes: &Sizes) -> String {
    ranged(sizes).map(|(name, size)| format!(", {name} = {size}")).collect()
}

/// Covers the launches too, since one source can run on different grids.
pub fn source_hash(program: &Program) -> String {
    let grids: Vec<_> =
        program.prepare.iter().chain(&program.launches).map(|launch| launch.workgroups).collect();
    hash(format_args!("{}{grids:?}", program.source))
}

/// Stands in for the source hash of a schedule that gave no source.
pub fn unlowered_hash(parameters: &Parameters) -> String {
    hash(format_args!("{}", Canonical(parameters)))
}

/// 64-bit FNV-1a. The standard library's hashers may change between releases.
struct Fnv(u64);

impl Fnv {
    const EMPTY: Fnv = Fnv(0xcbf2_9ce4_8422_2325);

    fn add(&mut self, bytes: &[u8]) {
        self.0 =
            bytes.iter().fold(self.0, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    }
}

impl Write for Fnv {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.add(text.as_bytes());
        Ok(())
    }
}

pub fn hash(text: fmt::Arguments) -> String {
    let mut fnv = Fnv::EMPTY;
    fnv.write_fmt(text).expect("hashing cannot fail");
    format!("{:016x}", fnv.0)
}

pub fn hash_of_bytes(bytes: &[u8]) -> u64 {
    let mut fnv = Fnv::EMPTY;
    fnv.add(bytes);
    fnv.0
}
