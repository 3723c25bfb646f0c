//! A weight's values, in the order that its layers read them.

use std::borrow::Cow;

use super::constant::{Constant, elements};

/// Enough to estimate the moments of any tensor.
const SAMPLES: usize = 1024;

/// A weight is rearranged only when it is asked for, so that a model is not in memory twice.
pub struct Weight {
    pub(super) constant: Constant,
    pub(super) order: Vec<usize>,
}

impl Weight {
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        let Constant { shape, element, bytes } = &self.constant;
        if self.order.iter().filter(|&&dimension| shape[dimension] > 1).is_sorted() {
            return Cow::Borrowed(bytes);
        }
        let (width, mut count) = (element.bits() / 8, 0);
        let step = |&at: &usize| (shape[at] as usize, elements(&shape[at + 1..]) as usize);
        let mut arranged = vec![0; bytes.len()];
        walk(&Vec::from_iter(self.order.iter().map(step)), 0, &mut |at| {
            match width {
                0 => arranged[count / 2] |= (bytes[at / 2] >> (at % 2 * 4) & 15) << (count % 2 * 4),
                _ => arranged[count * width..][..width].copy_from_slice(&bytes[at * width..][..width]),
            }
            count += 1;
        });
        arranged.into()
    }

    /// The mean and the standard deviation.
    pub(super) fn moments(&self) -> (f32, f32) {
        let count = self.constant.len();
        let sample =
            Vec::from_iter((0..count).step_by((count / SAMPLES) | 1).map(|at| self.constant.float(at)));
        let finite = || sample.iter().filter(|value| value.is_finite());
        let mean = finite().sum::<f64>() / sample.len() as f64;
        let variance = finite().map(|value| (value - mean).powi(2)).sum::<f64>() / sample.len() as f64;
        (mean as f32, variance.sqrt() as f32)
    }
}

/// Visits the offsets of a strided array, where each step is an extent and a stride.
fn walk(steps: &[(usize, usize)], start: usize, visit: &mut impl FnMut(usize)) {
    match steps {
        [] => visit(start),
        [(extent, stride), inner @ ..] => (0..*extent).for_each(|at| walk(inner, start + at * stride, visit)),
    }
}
