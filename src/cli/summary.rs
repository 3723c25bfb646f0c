//! What a person reads at the end of a tuning.

use std::path::Path;

use super::progress::{decisions, duration, total_seconds};
use crate::subject::Kind;
use crate::trial::Verdict;
use crate::tuning::{BucketReport, Generation, Speedup, TaskReport, Throughput, Tuned};

/// What a tuning left on the disk.
pub struct Written<'a> {
    pub out: &'a Path,
    pub log: Option<&'a Path>,
    pub has_random_weights: bool,
    /// The time of an earlier export that stays, as it is faster.
    pub kept_seconds: Option<f64>,
    pub fallback_seconds: Option<f64>,
}

pub fn summary(tuned: &Tuned, kind: Kind, written: &Written) -> String {
    let Written { out, log, has_random_weights, kept_seconds, fallback_seconds } = *written;
    let Tuned { best, hardware, trials, .. } = tuned;
    let (seconds, spread) = (duration(best.seconds), duration(best.spread));
    let mut rows = vec![("Best", format!("{seconds} ± {spread} on {}", hardware.label()))];
    if let Some((Speedup { ratio, low, high }, default)) = tuned.speedup.zip(tuned.default_seconds) {
        let default = duration(default) + if hardware.emulated { " (emulated)" } else { "" };
        let gain = format!("{ratio:.2}x ({low:.2} to {high:.2}) over the default schedule's {default}");
        rows.push(("Speed-up", gain));
    }
    rows.extend(tuned.throughput.filter(|_| !hardware.emulated).map(|own| ("Rates", rates(own))));
    let at_length = |BucketReport { sizes, lengths, seconds, default_seconds }: &BucketReport| {
        let lengths = lengths
            .iter()
            .zip(sizes.values())
            .map(|((name, length), size)| format!("{name} = {length} (of {size})"));
        let gain = default_seconds.map(|default| format!(", {:.2}x", default / seconds)).unwrap_or_default();
        format!("{}{gain} at {}", duration(*seconds), Vec::from_iter(lengths).join(", "))
    };
    let by_length = Vec::from_iter(tuned.buckets.iter().map(at_length)).join(&format!("\n{:10}", ""));
    rows.extend((!by_length.is_empty()).then_some(("Lengths", by_length)));
    if let Some(Generation { past, prompt_tokens, prompt_rate, decoding_rate, token_bytes, bandwidth }) =
        tuned.generation
    {
        let read = decoding_rate * token_bytes as f64;
        let share = bandwidth.map(|most| format!(", {:.0}% of the memory's bandwidth", 100.0 * read / most));
        rows.push((
            "Prompt",
            format!("{prompt_rate:.0} tokens a second, for {prompt_tokens} tokens after {past}"),
        ));
        rows.push((
            "Decoding",
            format!(
                "{decoding_rate:.1} tokens a second after {past}: {:.1} GB/s{}",
                read / 1e9,
                share.unwrap_or_default()
            ),
        ));
    }
    rows.extend(fallback_seconds.map(|seconds| {
        (
            "Fallback",
            format!(
                "{} here, for devices without the features or limits that the best needs",
                duration(seconds)
            ),
        )
    }));
    rows.extend(best.provisional.then(|| {
        ("Warning", "no device was left to time it afresh, so these are the search's own times".into())
    }));
    rows.extend(best.noisy.then(|| {
        let percent = 100.0 * best.spread / best.seconds;
        let advice = "Close other programs, and tune again with --fresh";
        (
            "Warning",
            format!(
                "the machine was too noisy to trust these times, which varied by {percent:.0}%. {advice}"
            ),
        )
    }));
    let why_unchecked = match kind {
        Kind::Workload => Some("unchecked, as the reference was too costly to compute, or not finite"),
        Kind::Template => Some("unchecked, as the reference changes no output to a finite value"),
        Kind::Network | Kind::Recording => None,
    };
    rows.extend(match (&best.verdict, &tuned.check) {
        (Verdict::Passed, check) => check.as_ref().map(|check| ("Check", format!("passed: {check}"))),
        (Verdict::Unchecked, Some(reason)) => Some(("Warning", format!("unchecked: {reason}"))),
        (Verdict::Unchecked, None) => why_unchecked.map(|why_unchecked| ("Warning", why_unchecked.into())),
    });
    rows.extend(
        has_random_weights.then(|| ("Warning", "the weights are random, so the outputs mean nothing".into())),
    );
    let failures = tuned.failures.iter().map(|(kind, count)| format!(", {count} {kind}"));
    rows.push(("Trials", format!("{trials} in all{}", failures.collect::<String>())));
    rows.push(match kind {
        Kind::Network => (
            "Heaviest",
            heaviest(&tuned.tasks[tuned.tasks.len() - tuned.tasks.len() / tuned.buckets.len().max(1)..]),
        ),
        _ => ("Schedule", decisions(&best.parameters)),
    });
    rows.extend(log.map(|log| ("Log", log.display().to_string())));
    let kept = kept_seconds.map(|seconds| {
        format!(" keeps its earlier export, whose {} this unfinished search did not beat", duration(seconds))
    });
    rows.push(("Export", format!("{}{}", out.display(), kept.unwrap_or_default())));
    rows.iter().map(|(label, value)| format!("{label:9} {value}")).collect::<Vec<_>>().join("\n")
}

/// A line for each of the tasks that take longest.
fn heaviest(tasks: &[TaskReport]) -> String {
    const SHOWN: usize = 8;
    let (all, mut sorted) = (tasks.iter().map(total_seconds).sum::<f64>(), Vec::from_iter(tasks));
    sorted.sort_by(|a, b| total_seconds(b).total_cmp(&total_seconds(a)));
    let line = |task: &&TaskReport| {
        let TaskReport { operators, signature, layers, default_seconds, seconds, .. } = task;
        let (share, gain) = (100.0 * total_seconds(task) / all, default_seconds / seconds);
        format!("{share:3.0}%, {gain:.2}x: {} of {operators}, {signature}", layers.len())
    };
    Vec::from_iter(sorted.iter().take(SHOWN).map(line)).join(&format!("\n{:10}", ""))
}

fn rates(Throughput { operations, bytes, roofline_share }: Throughput) -> String {
    let billions = |rate: f64| format!("{:.*}", if rate < 1e9 { 3 } else { 1 }, rate / 1e9);
    let parts = [
        operations.map(|operations| format!("{} GFLOP/s", billions(operations))),
        Some(format!("{} GB/s", billions(bytes))),
        roofline_share.map(|share| format!("{:.0}% of this device's roofline", 100.0 * share)),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}
