//! Joins a schedule for each task into one program for the whole network.

use std::collections::BTreeMap;
use std::rc::Rc;

use indexmap::IndexSet;

use super::Network;
use super::memory::Memory;
use crate::emit;
use crate::hardware::{Hardware, Target, Unsupported};
use crate::kernel_space::KernelSpace;
use crate::program::{BucketStart, Program};
use crate::space::{Parameters, Point, Space};
use crate::workload::{Index, context};

/// A default gets the whole of the usual effort if its task has this share of the operations.
const MAJOR_SHARE: f64 = 0.05;
const LEAST_EFFORT: f64 = 0.15;

pub struct Assembly {
    pub network: Rc<Network>,
    /// Of each of the network's workloads.
    pub spaces: Vec<Rc<KernelSpace>>,
}

impl Assembly {
    pub fn new(network: Rc<Network>, hardware: &Hardware) -> Result<Assembly, Unsupported> {
        Assembly::with_forms(network, hardware, false)
    }

    pub fn with_forms(
        network: Rc<Network>,
        hardware: &Hardware,
        winograd: bool,
    ) -> Result<Assembly, Unsupported> {
        let operations =
            |at: usize| network.layers_of(at).count() as f64 * network.workloads[at].operations();
        let count = network.plan.tasks.len();
        let share = |at: usize| {
            operations(at) / (0..count).map(|task| operations(at - at % count + task)).sum::<f64>().max(1.0)
        };
        Assembly::with_effort(network.clone(), hardware, winograd, |at| {
            (share(at) / MAJOR_SHARE).clamp(LEAST_EFFORT, 1.0)
        })
    }

    /// Quick to make, with poor defaults: for schedules that were chosen elsewhere.
    pub fn unrefined(network: Rc<Network>, hardware: &Hardware) -> Result<Assembly, Unsupported> {
        Assembly::with_effort(network, hardware, true, |_| 0.0)
    }

    /// `effort` gives each workload's share of the usual effort on its default schedule. The default of one bucket settles
    /// the layout of a task's weights for them all, unless there is no effort.
    pub fn with_effort(
        network: Rc<Network>,
        hardware: &Hardware,
        winograd: bool,
        effort: impl Fn(usize) -> f64,
    ) -> Result<Assembly, Unsupported> {
        let (count, mut spaces) = (network.plan.tasks.len(), BTreeMap::<usize, Rc<KernelSpace>>::new());
        for task in (0..count).rev() {
            let mut buckets = Vec::from_iter((task..network.workloads.len()).step_by(count));
            if !is_led_by_single_steps(&network, task, hardware) {
                buckets.reverse();
            }
            for (turn, &at) in buckets.iter().enumerate() {
                let (workload, shares_weights) =
                    (&network.workloads[at], buckets.len() > 1 && effort(at) > 0.0);
                let space = match turn.checked_sub(1).filter(|_| shares_weights) {
                    Some(earlier) => spaces[&buckets[earlier]].neighbour(workload, effort(at)),
                    None => match max_launches(&network, at, hardware).filter(|_| effort(at) > 0.0) {
                        Some(most) => KernelSpace::with_few_launches(workload, hardware, effort(at), most),
                        None => KernelSpace::with_effort(workload, hardware, effort(at), winograd),
                    }
                    .map(|space| if shares_weights { space.with_fixed_layouts() } else { space }),
                };
                let layer = &network.layers_of(at).next().expect("a task has one").name;
                spaces.insert(
                    at,
                    space.map_err(|cause| Unsupported(format!("the layer `{layer}`: {cause}")))?.into(),
                );
            }
        }
        Ok(Assembly { spaces: spaces.into_values().collect(), network })
    }

    /// One for each bucket, or itself alone if no size is ranged.
    pub fn by_bucket(&self) -> Result<Vec<Assembly>, Unsupported> {
        let assembly = |(at, spaces): (usize, &[Rc<KernelSpace>])| {
            let narrowed =
                self.network.plan.buckets.get(at).map(|bucket| self.network.narrowed(bucket).map(Rc::new));
            let network = narrowed.unwrap_or_else(|| Ok(self.network.clone())).map_err(Unsupported)?;
            Ok(Assembly { network, spaces: spaces.into() })
        };
        self.spaces.chunks(self.network.plan.tasks.len()).enumerate().map(assembly).collect()
    }

    /// Each task's decisions, after its number from one and a slash.
    pub fn parameters(&self, points: &[Point]) -> Parameters {
        let each = (1..).zip(self.spaces.iter().zip(points)).flat_map(|(number, (space, point))| {
            space.parameters(point).into_iter().map(move |(name, value)| (format!("{number}/{name}"), value))
        });
        each.collect()
    }

    /// `None` unless they are a valid point of each task.
    pub fn points(&self, parameters: &Parameters) -> Option<Vec<Point>> {
        let point = |(task, space): (usize, &Rc<KernelSpace>)| {
            space.point(&Assembly::of_task(parameters, task)).filter(|point| space.describe(point).is_some())
        };
        self.spaces.iter().enumerate().map(point).collect()
    }

    /// Those of a network's parameters that belong to the task at this position.
    pub fn of_task(parameters: &Parameters, task: usize) -> Parameters {
        let prefix = format!("{}/", task + 1);
        let own = parameters.range(prefix.clone()..);
        own.map_while(|(name, value)| Some((name.strip_prefix(&prefix)?.into(), value.clone()))).collect()
    }

    /// Layers share their task's kernels, unless they lie differently within larger buffers.
    pub fn program(&self, points: &[Point]) -> Result<Program, Unsupported> {
        let (plan, mut variants) = (&self.network.plan, IndexSet::new());
        let firsts = (0..self.spaces.len()).step_by(plan.tasks.len());
        let variant_of = firsts
            .flat_map(|first| plan.layers.iter().map(move |layer| (first, layer)))
            .map(|(first, layer)| variants.insert_full((first + layer.task, self.network.places(layer))).0);
        let variant_of: Vec<_> = variant_of.collect();
        let lowered = variants.iter().map(|(at, places)| self.spaces[*at].lower_within(&points[*at], places));
        let (mut program, parts) = emit::programs(&lowered.collect::<Result<Vec<_>, _>>()?);

        let mut memory = Memory::new(plan);
        for (at, variant) in variant_of.into_iter().enumerate() {
            let (part, layer) = (&parts[variant], at % plan.layers.len());
            let (prepare, launches) = memory.serve(layer, part);
            program.prepare.extend(prepare);
            if let Some(bucket) =
                plan.buckets.get(at / plan.layers.len()).filter(|_| layer == 0 && self.network.is_ranged())
            {
                program.buckets.push(BucketStart { lengths: bucket.clone(), launch: program.launches.len() });
            }
            program.launches.extend(launches);
        }
        Ok(Program { schedule: self.parameters(points), buffers: memory.buffers, ..program })
    }
}

/// Whether the shortest bucket chooses a task's layouts, and not the longest. Where there is state, most runs are single steps.
/// But on a CPU those read plain floats as fast in any layout, and a prompt does not.
fn is_led_by_single_steps(network: &Network, task: usize, hardware: &Hardware) -> bool {
    let is_quantised = network.workloads[task].tensors.iter().any(|tensor| tensor.dtype.is_narrow());
    context(&network.plan.sizes).is_some() && (is_quantised || hardware.gpu().is_some())
}

/// A dispatch costs a browser more than most layers' work on one token, and a task's own time does not show that. Only a
/// layer that reads the whole cache gets a second launch, so that it can be split.
fn max_launches(network: &Network, at: usize, hardware: &Hardware) -> Option<usize> {
    let is_step =
        context(&network.plan.sizes).is_some() && !network.plan.is_workload && at < network.plan.tasks.len();
    let reads_cache =
        network.workloads[at].tensors.iter().flat_map(|tensor| &tensor.extents).any(Index::has_past);
    (is_step && matches!(hardware.target, Target::WebGpu(_))).then_some(1 + usize::from(reads_cache))
}
