//! A result's rates of arithmetic and of memory traffic, beside what its device can reach.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Tuned;
use crate::graph::Network;
use crate::kernel_space::KernelSpace;
use crate::measure::{Job, Measurer};
use crate::space::Space;
use crate::subject::{Problem, Subject};
use crate::workload::{self, Index, Role, TensorId};

/// A longer chain would wait for its own results.
const DEGREE: usize = 3;
const SAMPLES: usize = 3;
/// The floats in a row of the product that measures the bandwidth.
const ROW: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Throughput {
    /// A second. A template has a count of operations only if it has a `reference`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operations: Option<f64>,
    /// A second, counting each tensor that is given or returned once.
    pub bytes: f64,
    /// The greater of those two's shares of the device's peak, if its peaks could be measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub roofline_share: Option<f64>,
}

impl Throughput {
    /// Without a measurer, the peaks are unknown.
    pub(super) async fn of(
        subject: &Subject,
        tuned: &Tuned,
        measurer: Option<&mut impl Measurer>,
    ) -> Option<Throughput> {
        let all_bytes = || subject.shared_buffers().iter().map(|buffer| buffer.bytes).sum();
        let (operations, bytes) = match (subject.network().ok()?, subject) {
            (Some(network), _) => {
                let lengths = Vec::from_iter(
                    tuned.buckets.last().into_iter().flat_map(|own| own.lengths.values().copied()),
                );
                let (operations, bytes) = work(&network, &lengths)?;
                (Some(operations), bytes)
            }
            (_, Subject::Workload(workload)) => (Some(workload.distinct_operations()), all_bytes()),
            (_, Subject::Template(template)) => (template.domain.operations(), all_bytes()),
            _ => return None,
        };
        let peaks = async {
            let measurer = measurer?;
            let arithmetic = if let Some(operations) = operations {
                operations / arithmetic_peak(measurer).await?
            } else {
                0.0
            };
            Some(arithmetic.max(bytes as f64 / bandwidth(measurer, bytes).await?))
        };
        let each_run = Throughput { operations, bytes: bytes as f64, roofline_share: peaks.await };
        Some(each_run.times(1.0 / tuned.best.seconds))
    }

    pub(super) fn times(self, factor: f64) -> Throughput {
        Throughput {
            operations: self.operations.map(|operations| operations * factor),
            bytes: self.bytes * factor,
            roofline_share: self.roofline_share.map(|share| share * factor),
        }
    }
}

/// The operations of a run at these lengths, and the bytes of the inputs, weights, outputs and state that it touches whole.
pub(super) fn work(network: &Network, lengths: &[i64]) -> Option<(f64, u64)> {
    let narrowed = if lengths.is_empty() { None } else { Some(network.narrowed(lengths).ok()?) };
    let (run, mut touched) = (narrowed.as_ref().unwrap_or(network), BTreeMap::new());
    for layer in &run.plan.layers {
        // Only before its lengths are fixed does a task show what the past looks up.
        let workload = &network.workloads[layer.task];
        let ports = workload.tensors.iter().enumerate().filter(|(_, own)| own.role != Role::Temporary);
        for ((id, own), operand) in ports.zip(&layer.operands) {
            let definitions = workload.tensors.iter().filter_map(|own| own.definition.as_ref());
            let mut accesses = definitions
                .flat_map(|own| own.body.accesses())
                .filter(|access| access.tensor == TensorId(id));
            let is_looked_up = |index: &Index| index.has_gather() || index.has_past();
            let whole = &run.plan.tensors[operand.tensor];
            let is_read = accesses.any(|access| !access.indices.iter().any(is_looked_up));
            if whole.role != Role::Temporary
                && (is_read || (own.role, whole.role) == (Role::Output, Role::Output))
            {
                touched.insert(operand.tensor, whole.bytes());
            }
        }
    }
    let operations = run.plan.layers.iter().map(|layer| run.workloads[layer.task].distinct_operations());
    Some((operations.sum(), touched.values().sum()))
}

/// Horner's rule: a chain of multiply-adds that loads nothing. It is given with its count of operations.
pub fn multiply_adds(points: i64, terms: i64) -> (String, f64) {
    let polynomial = (0..DEGREE).fold("w[k]".to_string(), |inner, _| format!("({inner} * x[i] + 0.5)"));
    let text = format!(
        "input x[{points}], w[{terms}]\noutput y[i < {points}] = sum[k < {terms}]({polynomial} * x[i])"
    );
    (text, (points * terms * (2 * DEGREE as i64 + 2)) as f64)
}

/// In operations a second.
async fn arithmetic_peak(measurer: &mut impl Measurer) -> Option<f64> {
    let (text, operations) = multiply_adds(if fills_a_gpu(measurer) { 1 << 20 } else { 1 << 13 }, 256);
    Some(operations / least_seconds(measurer, &text, None).await?)
}

/// The bytes a second at which a plain product reads so many of weights. Few may stay in a cache, as a kernel's own would.
pub(super) async fn bandwidth(measurer: &mut impl Measurer, bytes: u64) -> Option<f64> {
    let rows = (bytes / (4 * ROW)).clamp(64, if fills_a_gpu(measurer) { 1 << 14 } else { 1 << 10 });
    let text = format!(
        "input x[{ROW}]\nweight W[{rows}, {ROW}]\noutput y[n < {rows}] = sum[k < {ROW}](W[n, k] * x[k])"
    );
    let own = 4 * ROW * rows;
    Some(own as f64 / least_seconds(measurer, &text, Some(bytes).filter(|&bytes| bytes > 2 * own)).await?)
}

fn fills_a_gpu(measurer: &impl Measurer) -> bool {
    measurer.hardware().gpu().is_some() && !measurer.hardware().software
}

/// Of a workload's default schedule.
async fn least_seconds(measurer: &mut impl Measurer, text: &str, cold_bytes: Option<u64>) -> Option<f64> {
    let workload = workload::parse(text, &[]).expect("it is valid");
    measurer
        .switch_to(&Job {
            subject: Subject::from(&workload),
            text,
            cold_bytes,
            seed: 0,
            inputs: &Rc::default(),
        })
        .ok()?;
    let (space, mut least) = (KernelSpace::new(&workload, measurer.hardware()).ok()?, f64::INFINITY);
    let mut kernel = measurer.load(&space.program(&space.default_point()).ok()?, None).await.ok()?;
    for _ in 0..SAMPLES {
        least = least.min(measurer.time(&mut kernel).await.ok()?);
    }
    Some(least)
}
