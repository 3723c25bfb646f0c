//! Programs that are timed side by side, each once in every round.

use crate::error::Error;
use crate::measure::Measurer;
use crate::program::Program;
use crate::statistics::median;
use crate::tuning::Host;
use crate::tuning::network::NetworkTuner;

/// Gives each whole network's time in each round.
pub async fn time_networks(
    tuner: &NetworkTuner,
    programs: &[Program],
    measurers: &mut [impl Measurer],
    host: &impl Host,
) -> Result<Vec<Vec<f64>>, Error> {
    let timings =
        tuner.race(&tuner.assembly.network, programs, NetworkTuner::PATIENT, measurers, host).await?;
    let failed = |failure| Error::Other(format!("a whole network failed: {failure}"));
    timings.into_iter().map(|timings| Ok(timings.map_err(failed)?.1)).collect()
}

/// Takes out the device's drift, by dividing each sample by the median of its round.
/// Gives each program's median ratio, and the median round's time, to which the ratios are relative.
pub fn without_drift(samples: &[Vec<f64>]) -> (Vec<f64>, f64) {
    let of_round = |round| median(&Vec::from_iter(samples.iter().map(|own| own[round])));
    let rounds = Vec::from_iter((0..samples[0].len()).map(of_round));
    let ratio = |own: &Vec<f64>| median(&Vec::from_iter(own.iter().zip(&rounds).map(|(own, all)| own / all)));
    (samples.iter().map(ratio).collect(), median(&rounds))
}
