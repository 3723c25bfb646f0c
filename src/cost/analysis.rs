//! Lowers a point as far as a search needs to: enough to know whether it is valid, and what it will cost.

use super::counter::count_kernel;
use super::counts::KernelCounts;
use super::features;
use crate::hardware::{Result, Unsupported};
use crate::lower::{self, Nests, WeightLayouts};
use crate::schedule::{Capabilities, Form};
use crate::space::{Description, Point};

/// What a network asks of its task's points, beyond what the device does.
#[derive(Clone, Default)]
pub struct Constraints {
    /// Those that other buckets have given the weights.
    pub layouts: Option<WeightLayouts>,
    pub max_launches: Option<usize>,
}

/// The nests of a valid point, and the counts of each. `dump` is shown the result of each pass.
pub fn analyse(
    form: &Form,
    point: &Point,
    capabilities: &Capabilities,
    dump: &mut impl FnMut(&str, &Nests),
) -> Result<(Nests, Vec<KernelCounts>)> {
    let nests = lower::build(&form.pipeline, form.decisions.schedule(point), capabilities, &[], dump)?;
    lower::check_resources(&nests, capabilities)?;
    let kernels = Vec::from_iter(nests.run.iter().map(|nest| count_kernel(nest, &nests, capabilities)));
    // A kernel that unrolls nothing is as small as its workload allows, so it always passes.
    let (limit, lanes) = (capabilities.max_code, capabilities.register_lanes() as f64);
    match kernels.iter().find(|counts| counts.code > limit && counts.unrolled > lanes) {
        Some(KernelCounts { code, .. }) => {
            Err(Unsupported(format!("a kernel unrolls to {code:.0} operations, and the limit is {limit}")))
        }
        None => Ok((nests, kernels)),
    }
}

pub fn describe(
    form: &Form,
    point: &Point,
    capabilities: &Capabilities,
    Constraints { layouts, max_launches }: &Constraints,
) -> Result<Description> {
    let (nests, kernels) = analyse(form, point, capabilities, &mut |_, _| {})?;
    if let Some(most) = max_launches.filter(|&most| kernels.len() > most) {
        return Err(Unsupported(format!("it has {} launches, and the limit is {most}", kernels.len())));
    }
    if layouts.as_ref().is_some_and(|layouts| *layouts != nests.weight_layouts()) {
        return Err(Unsupported("it lays out a weight otherwise than the other buckets do".into()));
    }
    Ok(features::describe(&kernels, capabilities))
}
