//! How fast a decoder takes a prompt and generates, and how much of the memory's bandwidth that uses.

use crate::graph::Network;
use crate::measure::Measurer;
use crate::tuning::throughput::{bandwidth, work};
use crate::tuning::{BucketReport, Generation};

/// `None` unless it is a decoder. Without a measurer, the bandwidth is unknown.
pub async fn generation(
    network: &Network,
    buckets: &[BucketReport],
    measurer: Option<&mut impl Measurer>,
) -> Option<Generation> {
    network.appended_rows().filter(|_| !network.plan.is_workload)?;
    let (step, prompt) = (buckets.first()?, buckets.last()?);
    let (past, tokens) = (step.lengths[0], prompt.lengths.get_index(1).map_or(1, |(_, &tokens)| tokens));
    let (_, token_bytes) = work(network, &[past, 1])?;
    let probed = async { bandwidth(measurer?, token_bytes).await };
    Some(Generation {
        past,
        prompt_tokens: tokens,
        prompt_rate: tokens as f64 / prompt.seconds,
        decoding_rate: 1.0 / step.seconds,
        token_bytes,
        // The probe is untuned, so on a slow device the decoder may be the better one.
        bandwidth: probed.await.map(|probed| probed.max(token_bytes as f64 / step.seconds)),
    })
}
