//! The types and vector functions that C kernels call.
//!
//! Compiling is most of a trial. So a source includes no header such as `immintrin.h`, has only the helpers that it
//! calls, turns off those of gcc's passes that lowering has made needless, and has the code that prepares a weight
//! optimised lightly. `-O1` would be quicker still, but spills accumulators.

use std::collections::BTreeSet;

use super::list;
use crate::workload::ReduceOp;

/// Paragraphs, each of which defines one thing from those before it.
const LIBRARY: &str =
    concat!(include_str!("vectors.c"), "\n", include_str!("integers.c"), "\n", include_str!("functions.c"));

/// For kernels that choose between scalars, which compiles to jumps.
const NO_JUMP_THREADING: &str = "\
/* Without the passes that are turned off below, gcc 12 carries a comparison round a loop as if it still held. */
#if !defined(__clang__)
#pragma GCC optimize(\"no-thread-jumps\")
#endif";

/// The paragraphs that the kernels use, and those that these use.
pub fn needed_by(kernels: &str, lanes: i64) -> String {
    let across = [ReduceOp::Sum, ReduceOp::Max, ReduceOp::Min].map(|op| across(op, lanes));
    let made = Vec::from_iter(across.into_iter().chain([2, 4, 8].into_iter().flat_map(run)));
    let paragraphs: Vec<_> = LIBRARY.split("\n\n").chain(made.iter().map(String::as_str)).collect();
    let mut used: BTreeSet<_> = words(kernels).chain(["floats"]).collect();
    let mut kept = Vec::new();
    for paragraph in paragraphs.into_iter().rev() {
        if defined_by(paragraph).any(|name| used.contains(name)) {
            used.extend(words(paragraph));
            kept.push(paragraph.trim_end());
        }
    }
    kept.extend(kernels.contains(" ? ").then_some(NO_JUMP_THREADING));
    kept.reverse();
    kept.join("\n\n") + "\n"
}

pub fn across_name(op: ReduceOp) -> String {
    format!("{op:?}_across").to_lowercase()
}

fn across(op: ReduceOp, lanes: i64) -> String {
    let step = |bit: u32| {
        let other = format!("PICK(x, x, {})", list((0..lanes).map(|lane| lane ^ (1i64 << bit))));
        match op {
            ReduceOp::Sum => format!("  x += {other};\n"),
            ReduceOp::Max => format!("  x = most_v(x, {other});\n"),
            ReduceOp::Min => format!("  x = least_v(x, {other});\n"),
        }
    };
    let steps: String = (0..lanes.ilog2()).rev().map(step).collect();
    format!("INLINE float {}(floats x) {{\n{steps}  return x[0];\n}}", across_name(op))
}

/// The type of a part of a vector, and the function that takes one.
fn run(lanes: i64) -> [String; 2] {
    let (bytes, taken) = (4 * lanes, list((0..lanes).map(|lane| format!("x[first + {lane}]"))));
    [
        format!("typedef float run{lanes} __attribute__((vector_size({bytes}), aligned(4), may_alias));"),
        format!(
            "INLINE run{lanes} take_run{lanes}(floats x, int first) {{ return (run{lanes}){{{taken}}}; }}"
        ),
    ]
}

/// The last name before the first bracket of its first definition, and of its other types.
fn defined_by(paragraph: &str) -> impl Iterator<Item = &str> {
    let defines =
        |line: &&str| ["INLINE", "static", "typedef", "#define"].iter().any(|start| line.starts_with(start));
    let types = paragraph.lines().filter(|line| line.starts_with("typedef"));
    let heads =
        paragraph.lines().find(defines).into_iter().chain(types).filter_map(|line| line.split_once('('));
    heads.filter_map(|(head, _)| words(head).filter(|word| *word != "__attribute__").last())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}
