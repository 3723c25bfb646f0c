//! Telling close kernels apart on a noisy, drifting machine, by fresh samples taken side by side.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::statistics::{TrimmedMean, median};
use super::{Lab, TrialId};
use crate::space::Rng;

/// A trial that was measured this many times slower than another may still be the faster.
pub const WITHIN_NOISE: f64 = 1.15;
pub const SCREENING_ROUNDS: u32 = 3;
/// The most new trials that meet an incumbent at once.
pub const CHALLENGERS: usize = 4;
/// The numbers of pairs at which a test looks at its evidence. The first settles only plain gains.
const LOOKS: [u32; 4] = [4, 8, 12, 20];
/// A test gives up at a late look whose p-value is above this.
const FUTILE: f64 = 0.3;

#[derive(Clone, Copy)]
pub struct Test {
    pub pairs: u32,
    pub speedup: f64,
    pub p: f64,
    pub passed: bool,
}

/// The fastest of the entrants over some shuffled rounds, or `None` if they all fail. Ties go to
/// the earlier one. The winner was picked by these samples, so they cannot also prove it faster.
pub async fn race<L: Lab>(
    lab: &mut L,
    rng: &mut Rng,
    entrants: &[TrialId],
    rounds: u32,
) -> Result<Option<TrialId>, L::Halt> {
    // Each entrant's times, as ratios to the median of their rounds.
    let mut field: Vec<(TrialId, Vec<f64>)> = entrants.iter().map(|&trial| (trial, Vec::new())).collect();
    for round in 0..rounds {
        if field.len() < 2 {
            break;
        }
        let mut order: Vec<_> = field.iter_mut().collect();
        order.shuffle(rng);
        let times = lab.compare(&order.iter().map(|(trial, _)| *trial).collect::<Vec<_>>()).await?;
        let typical = median(&times).min(f64::MAX);
        order.into_iter().zip(times).for_each(|((_, ratios), time)| ratios.push(time / typical));
        field.retain(|(trial, _)| lab.trials()[*trial].seconds.is_finite());
        if round >= (rounds / 3).max(1) {
            let lead = field.iter().map(|(_, ratios)| median(ratios)).fold(f64::MAX, f64::min);
            field.retain(|(_, ratios)| median(ratios) <= lead * WITHIN_NOISE);
        }
    }
    let standing = |ratios: &[f64]| if ratios.is_empty() { 1.0 } else { median(ratios) };
    Ok(field.iter().min_by(|(_, a), (_, b)| standing(a).total_cmp(&standing(b))).map(|(trial, _)| *trial))
}

/// A one-sided paired t-test that the challenger is faster, passed at any look with `p <= level`.
/// It is `None` if either kernel fails.
pub async fn test<L: Lab>(
    lab: &mut L,
    rng: &mut Rng,
    challenger: TrialId,
    incumbent: TrialId,
    level: f64,
) -> Result<Option<Test>, L::Halt> {
    let mut gains = Vec::new();
    let mut outcome = None;
    for pairs in LOOKS {
        while gains.len() < pairs as usize {
            let (order, sign) =
                if rng.random() { ([incumbent, challenger], 1.0) } else { ([challenger, incumbent], -1.0) };
            let times = lab.compare(&order).await?;
            if times.contains(&f64::INFINITY) {
                return Ok(None);
            }
            gains.push(sign * libm::log(times[0] / times[1]));
        }
        let gain = TrimmedMean::of(&gains);
        let p = gain.p_value();
        outcome = Some(Test { pairs, speedup: libm::exp(gain.mean), p, passed: p <= level });
        // Two spikes can ruin the p-value of a few pairs, so until there are more, wins are counted.
        let wins = gains.iter().filter(|&&gain| gain > 0.0).count() as u32;
        let is_futile = 2 * wins < pairs || (pairs >= LOOKS[2] && p > FUTILE);
        if p <= level || is_futile {
            break;
        }
    }
    Ok(outcome)
}
