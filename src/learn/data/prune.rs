//! Hardware-aware pruning. The paper names its criteria and not its rule, so the rule is this project's.

use super::{Measurement, Series, records};
use crate::learn::linear::sum_over;

/// The share of a data set that pruning keeps at most, as in the paper.
pub const KEPT: f64 = 0.55;
/// A task with fewer working records on a device is too thin to rank.
const THIN: usize = 16;
/// A record with less than this share of its task's best speed says nothing that the next slowest do not.
const SLOW: f32 = 0.002;
/// Records of neighbouring speeds among which the most varied are kept.
const STRATUM: usize = 64;

/// Drops failures, the slowest records and thin tasks, and samples the rest, until at most this share is left.
pub fn prune(data: &[Series], share: f64) -> Vec<Series> {
    let mut useful: Vec<_> = data.iter().map(fastest_first).collect();
    useful.retain(|series| series.records.len() >= THIN);
    let quotas = quotas(&useful, (share * records(data) as f64) as usize);
    let sampled = useful.iter().zip(quotas).filter(|&(_, quota)| quota > 0);
    sampled.map(|(series, quota)| series.with(sample(&series.records, quota))).collect()
}

/// Without its failures and its slowest.
fn fastest_first(series: &Series) -> Series {
    let mut ranked = Vec::from_iter(series.speeds().into_iter().zip(&series.records));
    ranked.retain(|&(speed, _)| speed >= SLOW);
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    series.with(ranked.into_iter().map(|(_, record)| record.clone()).collect())
}

/// A series gets more for its operations, and less for each other shape of its operator on its device.
fn quotas(data: &[Series], total: usize) -> Vec<usize> {
    let mut shapes = std::collections::BTreeMap::new();
    for Series { task, device, .. } in data {
        *shapes.entry((&task.operator, &device.name)).or_insert(0.0) += 1.0;
    }
    let claim = |Series { task, device, records, .. }: &Series| {
        let siblings: f64 = shapes[&(&task.operator, &device.name)];
        (records.len() as f64 * libm::log(4.0 + task.operations) / siblings.sqrt().sqrt()).sqrt()
    };
    let claims: Vec<_> = data.iter().map(claim).collect();
    let at = |rate: f64| {
        data.iter().zip(&claims).map(move |(series, claim)| series.records.len().min((rate * claim) as usize))
    };
    let (mut low, mut high) = (0.0, 4.0 * total as f64);
    for _ in 0..48 {
        let middle = f64::midpoint(low, high);
        if at(middle).sum::<usize>() <= total { low = middle } else { high = middle }
    }
    at(low).collect()
}

/// Keeps the spread of speeds. A search's trials crowd together, so within a stratum each pick is the one
/// furthest from those before it.
fn sample(ranked: &[Measurement], quota: usize) -> Vec<Measurement> {
    let (mut kept, mut seen) = (Vec::new(), 0);
    for stratum in ranked.chunks(STRATUM) {
        seen += stratum.len();
        let mut left: Vec<_> = stratum.iter().map(|record| (record, f32::INFINITY)).collect();
        while kept.len() < (quota * seen).div_ceil(ranked.len()) {
            let furthest = (0..left.len()).rev().max_by(|&a, &b| left[a].1.total_cmp(&left[b].1));
            let (pick, _) = left.remove(furthest.expect("a quota is within its series"));
            for (record, distance) in &mut left {
                *distance = distance.min(sum_over(&record.features, &pick.features, |a, b| (a - b).abs()));
            }
            kept.push(pick.clone());
        }
    }
    kept
}
