//! How fast a decoder takes a prompt and generates, and how much of the memory's bandwidth that uses.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::graph::Network;
use crate::kernel_space::KernelSpace;
use crate::measure::{Job, Measurer};
use crate::space::Space;
use crate::subject::{Problem, Subject};
use crate::tuning::{BucketReport, Generation};
use crate::workload::{self, Index, Role, TensorId, Workload};

/// It reads each weight once, as a token does.
const PROBE: &str = "input x[2048]\nweight W[4096, 2048]\noutput y[n < 4096] = sum[k < 2048](W[n, k] * x[k])";
const PROBE_BYTES: f64 = (4 * 4096 * 2048) as f64;
const PROBE_SAMPLES: usize = 5;

/// `None` unless it is a decoder. Without a measurer, the bandwidth is unknown.
pub async fn generation(
    network: &Network,
    buckets: &[BucketReport],
    measurer: Option<&mut impl Measurer>,
) -> Option<Generation> {
    network.appended_rows().filter(|_| !network.plan.is_workload)?;
    let (step, prompt) = (buckets.first()?, buckets.last()?);
    let (past, tokens) = (step.lengths[0], prompt.lengths.get_index(1).map_or(1, |(_, &tokens)| tokens));
    let token_bytes = bytes_read(&network.narrowed(&[past, 1]).ok()?, &network.workloads);
    Some(Generation {
        past,
        prompt_tokens: tokens,
        prompt_rate: tokens as f64 / prompt.seconds,
        decoding_rate: 1.0 / step.seconds,
        token_bytes,
        bandwidth: match measurer {
            // The probe is untuned, so on a slow device the decoder may be the better one.
            Some(measurer) => {
                bandwidth(measurer).await.map(|probed| probed.max(token_bytes as f64 / step.seconds))
            }
            None => None,
        },
    })
}

/// The weights and the state that a run reads whole. `ranged` has the same tasks, before their lengths were fixed.
fn bytes_read(Network { plan, .. }: &Network, ranged: &[Rc<Workload>]) -> u64 {
    let mut read = BTreeMap::new();
    for layer in &plan.layers {
        let workload = &ranged[layer.task];
        let ports = workload.tensors.iter().enumerate().filter(|(_, own)| own.role != Role::Temporary);
        for ((id, _), operand) in ports.zip(&layer.operands) {
            let (whole, definitions) = (
                &plan.tensors[operand.tensor],
                workload.tensors.iter().filter_map(|own| own.definition.as_ref()),
            );
            let mut accesses = definitions
                .flat_map(|own| own.body.accesses())
                .filter(|access| access.tensor == TensorId(id));
            let is_looked_up = |index: &Index| index.has_gather() || index.has_past();
            if matches!(whole.role, Role::Weight | Role::State)
                && accesses.any(|access| !access.indices.iter().any(is_looked_up))
            {
                read.insert(operand.tensor, whole.bytes());
            }
        }
    }
    read.values().sum()
}

/// In bytes a second.
async fn bandwidth(measurer: &mut impl Measurer) -> Option<f64> {
    let workload = workload::parse(PROBE, &[]).expect("it is valid");
    let job = Job {
        subject: Subject::from(&workload),
        text: PROBE,
        cold_bytes: Some(1 << 30),
        seed: 0,
        inputs: &Rc::default(),
    };
    measurer.switch_to(&job).ok()?;
    let (space, mut least) = (KernelSpace::new(&workload, measurer.hardware()).ok()?, f64::INFINITY);
    for point in [space.default_point()].into_iter().chain(space.seed_points().into_iter().take(2)) {
        let mut kernel = measurer.load(&space.program(&point).ok()?, None).await.ok()?;
        for _ in 0..PROBE_SAMPLES {
            least = least.min(measurer.time(&mut kernel).await.ok()?);
        }
    }
    Some(PROBE_BYTES / least)
}
