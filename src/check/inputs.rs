//! Test data for a workload's inputs and weights.

use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use crate::workload::{Array, Condition, DType, Expr, Index, Limit, Subexpr, Tensor, TensorId, Workload};

/// Nothing is near zero, so that every term of a sum is missed if it is dropped.
const MAGNITUDES: Range<f64> = 0.25..2.0;
/// The largest integer drawn for a tensor that indexes nothing.
const LARGEST_PLAIN_INTEGER: f64 = 8.0;
/// One gathered index in this many is just out of range, to reach fallbacks, guards and clamps.
const STRAY_PERIOD: usize = 8;

/// One way to fill the float tensors.
#[derive(Clone, Copy)]
pub struct Distribution {
    pub trend: Trend,
    pub sign: Sign,
    pub scale: f64,
}

#[derive(Clone, Copy)]
pub enum Trend {
    Random,
    /// As `Random`, but an integer that indexes nothing may be any of its type.
    Wide,
    /// The magnitudes grow along every dimension.
    Growing,
    Shrinking,
}

impl Trend {
    fn is_random(self) -> bool {
        matches!(self, Trend::Random | Trend::Wide)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Mixed,
    Positive,
    Negative,
}

pub fn draw(workload: &Workload, distribution: Distribution, seed: u64) -> Vec<Array> {
    let mut rng = Rng::seed_from_u64(seed);
    let given = workload.tensors.iter().enumerate().zip(index_extents(workload));
    given
        .filter(|((_, tensor), _)| tensor.definition.is_none())
        .map(|((id, tensor), extent)| {
            tensor.clamped(match tensor.dtype {
                DType::F32 | DType::F16 => floats(tensor, distribution, &mut rng),
                _ if distribution.trend.is_random() && holds_offsets(workload, TensorId(id)) => {
                    offsets(tensor, extent.unwrap_or(1), &mut rng)
                }
                _ if extent.is_some() || distribution.trend.is_random() => {
                    integers(tensor, extent, distribution, &mut rng)
                }
                // A ramp of integers needs a step for each element.
                _ => floats(
                    tensor,
                    Distribution { scale: distribution.scale * 63.0, ..distribution },
                    &mut rng,
                ),
            })
        })
        .collect()
}

fn floats(tensor: &Tensor, Distribution { trend, sign, scale }: Distribution, rng: &mut Rng) -> Array {
    let ramp = if trend.is_random() { Vec::new() } else { ramp(&tensor.shape) };
    let values = (0..tensor.elements() as usize).map(|at| {
        let share = match trend {
            Trend::Random | Trend::Wide => rng.random(),
            Trend::Growing => f64::from(ramp[at]),
            Trend::Shrinking => 1.0 - f64::from(ramp[at]),
        };
        let is_negative = if sign == Sign::Mixed { rng.random() } else { sign == Sign::Negative };
        let magnitude = MAGNITUDES.start + share * (MAGNITUDES.end - MAGNITUDES.start);
        magnitude * [scale, -scale][usize::from(is_negative)]
    });
    Array::from_values(tensor.dtype, values)
}

/// Values from 0 to 1 that rise along every dimension. The first and last steps along each are
/// large, so that the ends stand out from rounding however long it is.
fn ramp(shape: &[i64]) -> Vec<f32> {
    let mut values = vec![0.0];
    for &extent in shape {
        let height = move |position: i64| match position {
            0 => 0.0,
            _ if position == extent - 1 => 1.0,
            _ => 0.25 + 0.5 * position as f32 / (extent - 1) as f32,
        };
        let row = |base: f32| (0..extent).map(move |position| base + height(position) / shape.len() as f32);
        values = values.into_iter().flat_map(row).collect();
    }
    values
}

fn integers(tensor: &Tensor, extent: Option<i64>, distribution: Distribution, rng: &mut Rng) -> Array {
    // At a small scale they come down to a mask's zeros and ones.
    let largest = (LARGEST_PLAIN_INTEGER * distribution.scale.min(1.0)).ceil() as i64;
    let own = tensor.dtype.range();
    let values = (1..=tensor.elements() as usize).map(|count| match (extent, distribution.sign) {
        (Some(extent), Sign::Mixed) if count % STRAY_PERIOD == 0 => [-1, extent][count / STRAY_PERIOD % 2],
        (Some(extent), _) => rng.random_range(0..extent.min(own.max + 1)),
        (None, _) if matches!(distribution.trend, Trend::Wide) => {
            rng.random_range(own.min..=own.max) >> [0, rng.random_range(0..32)][count % 2]
        }
        (None, Sign::Mixed) => rng.random_range(own.min.max(-largest)..=own.max.min(largest)),
        (None, Sign::Positive | Sign::Negative) => rng.random_range(1..=largest),
    });
    Array::from_values(tensor.dtype, values.map(|value| tensor.dtype.wrap(value) as f64))
}

/// Whether its elements are where runs of a reduction's terms begin, and also where they end, as a sparse matrix's rows do.
fn holds_offsets(workload: &Workload, id: TensorId) -> bool {
    let bodies = workload.tensors.iter().filter_map(|tensor| Some(&tensor.definition.as_ref()?.body));
    bodies.flat_map(Expr::reductions).any(|(over, term)| {
        let guards = term.walk().filter_map(|part| match part {
            Subexpr::Condition(Condition::NonNegative(guard)) => Some(guard),
            _ => None,
        });
        let limits = guards.flat_map(|guard| over.iter().filter_map(|&var| Limit::of(guard, var)));
        let mut sides = [false; 2];
        limits.for_each(|limit| {
            limit.at.for_each_gather(&mut |read| sides[usize::from(limit.is_lower)] |= read.tensor == id)
        });
        sides == [true; 2]
    })
}

/// They rise from just below zero to just past the extent. Unsorted, each run would take a sixth of all the terms.
fn offsets(tensor: &Tensor, extent: i64, rng: &mut Rng) -> Array {
    let inner = (2..tensor.elements()).map(|_| rng.random_range(0..=extent));
    let mut values =
        Vec::from_iter([extent + 1, -1].into_iter().chain(inner).take(tensor.elements() as usize));
    values.sort_unstable();
    let own = tensor.dtype.range();
    Array::from_values(tensor.dtype, values.into_iter().map(|value| value.clamp(own.min, own.max) as f64))
}

/// Whether some input or weight holds integers that are values, and not indices.
pub fn has_plain_integers(workload: &Workload) -> bool {
    let is_plain = |(tensor, extent): (&Tensor, Option<i64>)| {
        tensor.definition.is_none()
            && tensor.dtype.is_integer()
            && tensor.dtype != DType::Bool
            && extent.is_none()
    };
    workload.tensors.iter().zip(index_extents(workload)).any(is_plain)
}

/// For each tensor whose elements are used as indices, the least extent that they index. A length, as in `j < length[b]`,
/// counts as an index into the range of `j`.
fn index_extents(workload: &Workload) -> Vec<Option<i64>> {
    let mut extents = IndexExtents { workload, extents: vec![None; workload.tensors.len()] };
    for (id, tensor) in workload.tensors.iter().enumerate().rev() {
        let Some(definition) = &tensor.definition else { continue };
        let own_extent = extents.extents[id];
        for part in definition.body.walk() {
            match part {
                Subexpr::Value(Expr::Int(index)) => extents.index(index, own_extent),
                Subexpr::Value(Expr::Read(read)) => extents.read(read.tensor, &read.indices, own_extent),
                Subexpr::Condition(Condition::NonNegative(index)) => {
                    extents.index(index, compared_extent(index))
                }
                _ => {}
            }
        }
    }
    extents.extents
}

/// The extent of `j` in `j < length[b]`.
fn compared_extent(index: &Index) -> Option<i64> {
    let (variable_part, _) = index.partition(|atom, _| !atom.has_gather());
    let range = variable_part.range();
    (range.max > range.min).then_some(range.max - range.min + 1)
}

struct IndexExtents<'a> {
    workload: &'a Workload,
    extents: Vec<Option<i64>>,
}

impl IndexExtents<'_> {
    /// Notes a read whose result is used as an index into `extent`, if into anything.
    fn read(&mut self, id: TensorId, indices: &[Index], extent: Option<i64>) {
        self.extents[id.0] = self.extents[id.0].into_iter().chain(extent).min();
        for (index, &extent) in indices.iter().zip(&self.workload.tensor(id).shape) {
            self.index(index, Some(extent));
        }
    }

    fn index(&mut self, index: &Index, extent: Option<i64>) {
        index.for_each_gather(&mut |gather| self.read(gather.tensor, &gather.indices, extent));
    }
}
