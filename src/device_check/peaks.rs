//! A device's peaks, measured by tuning two workloads that each strain one thing.

use serde::Serialize;

use super::{Allowance, Finding, Status, switch};
use crate::measure::Measurer;
use crate::record::Record;
use crate::tuning::{self, Error, Event, Host, Options, multiply_adds};

const TERMS: i64 = 1024;
const ARITHMETIC_TRIALS: u32 = 24;
const MEMORY_TRIALS: u32 = 8;

/// Each for a second.
#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Peaks {
    pub operations: f64,
    /// Read and written.
    pub bytes: f64,
}

/// The searches end after `seconds`, or when the host asks. It is told nothing.
pub async fn measure_peaks(
    measurer: &mut impl Measurer,
    seconds: Option<f64>,
    host: &dyn Host,
) -> Result<Peaks, Error> {
    // Enough to fill a GPU, and to overflow the caches.
    let (points, floats) = match measurer.hardware() {
        hardware if hardware.software || hardware.emulated => (1 << 13, 1 << 22),
        hardware if hardware.gpu().is_none() => (1 << 15, 1 << 24),
        _ => (1 << 20, 1 << 25),
    };
    let mut rate = async |text: String, trials, amount: f64| {
        let workload = switch(measurer, &text, 0)?;
        let options =
            Options { trials: Some(trials), time: seconds.map(|both| both / 2.0), ..Options::default() };
        let tuned =
            tuning::tune(&workload, std::slice::from_mut(measurer), &options, &[], &mut Quiet(host)).await?;
        Ok::<_, Error>(amount / tuned.best.seconds)
    };
    let copy = format!("input x[{floats}]\noutput y[i < {floats}] = x[i] + 1");
    let (arithmetic, operations) = multiply_adds(points, TERMS);
    Ok(Peaks {
        operations: rate(arithmetic, ARITHMETIC_TRIALS, operations).await?,
        bytes: rate(copy, MEMORY_TRIALS, 8.0 * floats as f64).await?,
    })
}

pub(super) async fn report(measurer: &mut impl Measurer, allowance: &Allowance<'_>) -> Finding {
    match measure_peaks(measurer, Some(allowance.left().max(1e-3)), allowance.host).await {
        Ok(Peaks { operations, bytes }) => {
            let summary = format!(
                "{:.1} GFLOP/s of multiply-adds, and {:.1} GB/s in a copy",
                operations / 1e9,
                bytes / 1e9
            );
            Finding::new(Status::Passed, summary)
        }
        Err(error) => Finding::new(Status::Failed, error.to_string()),
    }
}

struct Quiet<'a>(&'a dyn Host);

impl Host for Quiet<'_> {
    fn append(&mut self, _: &Record) -> Result<(), String> {
        Ok(())
    }

    fn report(&mut self, _: Event) {}

    fn should_stop(&self) -> bool {
        self.0.should_stop()
    }
}
