//! Estimates that one spiked sample cannot spoil.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// A stable sort in the order of `total_cmp`. Sorts by cached keys of one type share their code, which keeps the wasm small.
pub fn sort_by_float<T, F: Into<f64>>(items: &mut [T], key: impl Fn(&T) -> F) {
    items.sort_by_cached_key(|item| {
        let bits = key(item).into().to_bits();
        if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }
    });
}

/// Of an even number it is the lower middle one, since disturbances only ever add time.
pub fn median(values: &[f64]) -> f64 {
    sorted(values)[(values.len() - 1) / 2]
}

/// The standard deviation, estimated from the interquartile range.
pub fn spread(values: &[f64]) -> f64 {
    let sorted = sorted(values);
    let quartile = (sorted.len() - 1) / 4;
    (sorted[sorted.len() - 1 - quartile] - sorted[quartile]) / 1.349
}

/// The 20%-trimmed mean, with Tukey and McLaughlin's t-test.
pub struct TrimmedMean {
    pub mean: f64,
    standard_error: f64,
    distribution: StudentsT,
}

impl TrimmedMean {
    /// Of two or more finite values.
    pub fn of(values: &[f64]) -> TrimmedMean {
        let sorted = sorted(values);
        let cut = sorted.len() / 5;
        let kept = &sorted[cut..sorted.len() - cut];
        let winsorised: Vec<_> =
            sorted.iter().map(|value| value.clamp(kept[0], kept[kept.len() - 1])).collect();
        let centre = mean(&winsorised);
        let squares: f64 = winsorised.iter().map(|value| (value - centre) * (value - centre)).sum();
        let count = kept.len() as f64;
        TrimmedMean {
            mean: mean(kept),
            // Identical samples, as from a coarse clock, must not divide by zero.
            standard_error: (squares / (count * (count - 1.0))).sqrt().max(1e-9),
            distribution: StudentsT::new(0.0, 1.0, count - 1.0).expect("there are two or more values"),
        }
    }

    /// The chance of a mean this far above zero, were the true mean zero.
    pub fn p_value(&self) -> f64 {
        self.distribution.sf(self.mean / self.standard_error)
    }

    /// The chance of a mean this far from zero on either side.
    pub fn two_sided_p_value(&self) -> f64 {
        2.0 * self.distribution.sf(self.mean.abs() / self.standard_error)
    }

    /// Half the width of the 95% confidence interval.
    pub fn margin(&self) -> f64 {
        self.distribution.inverse_cdf(0.975) * self.standard_error
    }
}

/// A plain mean, with half the width of its 95% confidence interval.
pub struct Interval {
    pub mean: f64,
    /// Absent for a single value.
    pub margin: Option<f64>,
}

impl Interval {
    pub fn of(values: &[f64]) -> Interval {
        let (mean, count) = (mean(values), values.len() as f64);
        let squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
        let margin = |t: StudentsT| t.inverse_cdf(0.975) * (squares / (count * (count - 1.0))).sqrt();
        Interval { mean, margin: StudentsT::new(0.0, 1.0, count - 1.0).ok().map(margin) }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sort_by_float(&mut sorted, |&value| value);
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_values_get_the_plain_t_test() {
        // The mean is 2.5 with a standard error of 0.6455, so t is 3.873 on 3 degrees of freedom.
        let estimate = TrimmedMean::of(&[1.0, 2.0, 3.0, 4.0]);
        assert!((estimate.p_value() - 0.01523).abs() < 1e-4);
        assert!((estimate.margin() - 2.0543).abs() < 1e-3);
        assert!((Interval::of(&[1.0, 2.0, 3.0, 4.0]).margin.unwrap() - 2.0543).abs() < 1e-3);
        assert_eq!(Interval::of(&[1.0]).margin, None);
    }

    #[test]
    fn a_clear_loss_has_the_tiny_p_value_of_an_equal_gain() {
        let [gain, loss] =
            [1.0, -1.0].map(|sign| TrimmedMean::of(&Vec::from_iter((100..130).map(|n| sign * n as f64))));
        assert!(gain.p_value() > 0.0 && gain.p_value() < f64::EPSILON);
        assert!((loss.two_sided_p_value() / gain.p_value() - 2.0).abs() < 1e-9);
    }

    #[test]
    fn a_spike_changes_no_estimate() {
        let estimates = |last| {
            let values = [1.0, 2.0, 3.0, 4.0, 5.0, last];
            (median(&values), spread(&values), TrimmedMean::of(&values).p_value())
        };
        assert_eq!(estimates(6.0), estimates(600.0));
    }

    #[test]
    fn identical_values_are_decided() {
        assert!(TrimmedMean::of(&[0.1; 4]).p_value() < 1e-6);
        assert_eq!(TrimmedMean::of(&[0.0; 4]).p_value(), 0.5);
    }
}
