//! Passes over a whole output. They run on every trial, so their inner loops have no early exit and
//! compile to vector code.

use crate::program::POISON;
use crate::statistics::sort_by_float;
use crate::workload::Array;

/// Elements are tested in runs of this many, and each run gives at most one suspect, which the interpreter then computes.
const RUN: usize = 256;
/// Relative differences up to these are taken as rounding, without asking the interpreter.
const F32_AGREEMENT: f32 = 1.0 / 16_384.0;
const F16_AGREEMENT: f32 = 1.0 / 256.0;

/// The elements that hold what their buffer was filled with.
pub fn poisoned(output: &Array) -> Vec<usize> {
    match output {
        Array::F32(data) => positions(data, |element| element.to_bits() == POISON),
        Array::F16(data) => positions(data, |element| element.to_bits() == POISON as u16),
        Array::I32(data) => positions(data, |element| element == POISON as i32),
        Array::U32(data) => positions(data, |element| element == POISON),
        Array::I16(data) => positions(data, |element| element == POISON as i16),
        // Too many right ones would be among them. One that was not written is left to the comparisons.
        Array::I4(_) | Array::U4(_) => Vec::new(),
        Array::I8(data) => positions(data, |element| POISON.to_le_bytes().contains(&(element as u8))),
        Array::U8(data) | Array::Bool(data) => {
            positions(data, |element| POISON.to_le_bytes().contains(&element))
        }
    }
}

fn positions<T: Copy>(data: &[T], test: impl Fn(T) -> bool) -> Vec<usize> {
    let is_anywhere = data.iter().fold(false, |found, &element| found | test(element));
    if is_anywhere { (0..data.len()).filter(|&at| test(data[at])).collect() } else { Vec::new() }
}

/// Where `output` is not finite or differs from `accepted` by more than rounding, worst first.
/// Differences are relative, but elements count as no smaller than `small`.
pub fn suspects(output: &Array, accepted: &Array, small: f32) -> Vec<usize> {
    let excess = |a: f32, b: f32, agreement: f32| (a - b).abs() / (b.abs() + small) - agreement;
    let mut suspects = match (output, accepted) {
        (Array::F32(a), Array::F32(b)) => worst_of_each_run(a, b, |a, b| excess(a, b, F32_AGREEMENT)),
        (Array::F16(a), Array::F16(b)) => {
            worst_of_each_run(a, b, |a, b| excess(a.to_f32(), b.to_f32(), F16_AGREEMENT))
        }
        (Array::I32(a), Array::I32(b)) => worst_of_each_run(a, b, |a, b| a.abs_diff(b) as f32),
        (Array::U32(a), Array::U32(b)) => worst_of_each_run(a, b, |a, b| a.abs_diff(b) as f32),
        (Array::I16(a), Array::I16(b)) => worst_of_each_run(a, b, |a, b| a.abs_diff(b).into()),
        (Array::I8(a), Array::I8(b)) | (Array::I4(a), Array::I4(b)) => {
            worst_of_each_run(a, b, |a, b| a.abs_diff(b).into())
        }
        (Array::U8(a), Array::U8(b)) | (Array::U4(a), Array::U4(b)) | (Array::Bool(a), Array::Bool(b)) => {
            worst_of_each_run(a, b, |a, b| a.abs_diff(b).into())
        }
        _ => unreachable!("both have their tensor's type"),
    };
    sort_by_float(&mut suspects, |&(severity, _)| -severity);
    suspects.into_iter().map(|(_, at)| at).collect()
}

/// Each with its severity. `excess` is positive or NaN for a suspect.
fn worst_of_each_run<T: Copy>(
    output: &[T],
    accepted: &[T],
    excess: impl Fn(T, T) -> f32,
) -> Vec<(f32, usize)> {
    let mut suspects = Vec::new();
    for (run, (ours, theirs)) in output.chunks(RUN).zip(accepted.chunks(RUN)).enumerate() {
        let pairs = ours.iter().zip(theirs);
        if pairs.clone().fold(true, |agree, (&a, &b)| agree & (excess(a, b) <= 0.0)) {
            continue;
        }
        let severities = pairs.map(|(&a, &b)| match excess(a, b) {
            // Where neither is finite the reference seldom is, so these wait until last.
            _ if excess(a, a).is_nan() && excess(b, b).is_nan() => f32::MIN_POSITIVE,
            excess if excess.is_nan() => f32::INFINITY,
            excess => excess,
        });
        suspects.extend(severities.zip(run * RUN..).max_by(|a, b| a.0.total_cmp(&b.0)));
    }
    suspects
}
