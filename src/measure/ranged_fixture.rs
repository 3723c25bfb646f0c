//! The data of a kernel with ranged sizes: those of the same subject with fixed sizes, at several lengths.

use std::borrow::Cow;

use super::fixture::{Fixture, Outputs};
use crate::program::POISON;
use crate::subject::{SharedBuffer, Subject};
use crate::trial::{Failure, FailureKind, Verdict};
use crate::workload::{Array, extreme_lengths, typical_lengths};

pub struct RangedFixture {
    /// The first has the typical lengths, at which kernels are timed.
    runs: Vec<FixedRun>,
    /// Each case, as a position among the runs and a case of that run's fixture.
    cases: Vec<(usize, usize)>,
}

struct FixedRun {
    lengths: Vec<i64>,
    buffers: Vec<SharedBuffer>,
    fixture: Fixture,
}

impl RangedFixture {
    /// A workload is checked at both ends too. A network's ends are left to its final check.
    pub fn new(subject: &Subject, seed: u64) -> Result<RangedFixture, String> {
        let (sizes, mut runs) = (subject.sizes(), Vec::<FixedRun>::new());
        let ends = extreme_lengths(&sizes).into_iter().filter(|_| matches!(subject, Subject::Workload(_)));
        for lengths in [typical_lengths(&sizes)].into_iter().chain(ends) {
            let fixed = subject.at(&lengths)?;
            let fixture = match (&fixed, runs.first()) {
                (_, Some(first)) if first.lengths == lengths => continue,
                (Subject::Workload(workload), Some(_)) => Fixture::brief(workload, seed),
                _ => Fixture::new(&fixed, seed, &Default::default())?,
            };
            runs.push(FixedRun { lengths, buffers: fixed.shared_buffers(), fixture });
        }
        let cases = runs
            .iter()
            .enumerate()
            .flat_map(|(at, run)| (0..run.fixture.cases()).map(move |case| (at, case)));
        Ok(RangedFixture { cases: cases.collect(), runs })
    }

    pub fn cases(&self) -> usize {
        self.cases.len()
    }

    /// An input is no longer than its run needs, so that a read past its end can be caught.
    pub fn contents(&self, case: usize, at: usize) -> Option<Cow<'_, [u8]>> {
        let (run, case) = (&self.runs[self.cases[case].0], self.cases[case].1);
        if at < run.buffers.len() {
            run.fixture.contents(case, at)
        } else {
            Some(Array::of_lengths(&run.lengths).to_bytes().into())
        }
    }

    /// Outputs have room for the longest lengths, and what this run has no use for must still be poisoned.
    pub fn verify(&mut self, case: usize, outputs: &Outputs) -> Result<Verdict, Failure> {
        let (FixedRun { lengths, buffers, fixture }, case) =
            (&mut self.runs[self.cases[case].0], self.cases[case].1);
        let located = |failure: Failure| Failure {
            message: format!("{}, at the lengths {lengths:?}", failure.message),
            ..failure
        };
        for (at, bytes) in outputs {
            let (SharedBuffer { name, bytes: used, .. }, poison) = (&buffers[*at], POISON.to_le_bytes());
            if (*used as usize..bytes.len()).any(|at| bytes[at] != poison[at % poison.len()]) {
                return Err(located(Failure::new(
                    FailureKind::WrongResult,
                    format!("`{name}` was written past its end"),
                )));
            }
        }
        fixture.verify(case, outputs).map_err(located)
    }
}
